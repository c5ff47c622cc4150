"""Measures drive against the peer, taking turns on one core, and then how drive scales.

    python scripts/benchmark.py FOLDER_OF_WAYMO_JSON
    python scripts/benchmark.py FOLDER_OF_WAYMO_JSON --against COMMIT
    python scripts/benchmark.py FOLDER_OF_SCENES --against COMMIT --only fresh

A run is 910 steps of random actions, its resample included. Only unmasked agents count. Each
figure is the median over the rounds, and each ratio compares runs of the same round.
With --against, each tree writes a pack of about 3 GB into a temporary folder. With --only fresh,
it is a whole `drive eval` of the folder, and a first reset, that are timed.
"""

import argparse
import contextlib
import functools
import multiprocessing
import os
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

import benchmark_fresh
import earlier
import numpy as np
import peer
from benchmark_cases import CASES, PEER_SIZE, RULES, make
from timing import STEPS, Maker, one_core, play, random_actions, ratio, start, take_turns

from drive import Drive
from drive.env.buffers import aligned_zeros
from drive.scenes.convert import convert

AGENTS = 1024
AGAINST_PEER = (
    *("vector", "vector, float16", "vector, occlusion", "vector, area rule and lane changes"),
    *("rays", "raster", "training's observation", "training's observation, lively towns"),
    *("training's observation, with the route", "every feature", "all on"),
)
# Two cases that each tree plays.
WITHIN_A_TREE = [
    ("vector, occlusion", "vector"),
    ("pack", "vector"),
    ("pack, float16", "vector, float16"),
    ("pack, float16", "vector"),
    ("two workers", "one worker"),
    ("ego cars in Gymnasium", "ego cars in one Drive"),
    ("32 a world", "512 a world"),
]


class Zeroing:
    """The floor: an env that only clears its observations."""

    def __init__(self, like: Drive) -> None:
        self.observations = aligned_zeros(like.observations.shape, np.float32)
        self.masks = np.ones(like.num_agents, bool)
        self.single_action_space = like.single_action_space
        self._bytes = self.observations.view(np.uint8)  # filling bytes is a memset

    def reset(self, seed: int) -> None:
        self._bytes.fill(0)

    def step(self, actions: np.ndarray) -> None:
        self._bytes.fill(0)

    def close(self) -> None:
        del self._bytes


class LearnedTraffic(Drive):
    """Towns with one row and 47 cars of the bundled policy each. Only those cars count."""

    def __init__(self) -> None:
        cars: dict[str, Any] = {"min_agents_per_world": 1, "max_agents_per_world": 1}
        cars |= {"traffic": "pretrained", "traffic_per_world": 47} | RULES
        super().__init__(num_agents=20, num_maps=8, observation="rays", stagger=False, **cars)

    @property
    def counted(self) -> np.ndarray:
        state = self.state()
        return (state["row"] < 0) & (state["speed"] != 0)  # which leaves out the parked ones


class Clocked(Drive):
    """Notes how long each of its steps takes, inside a worker."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.seconds: list[float] = []

    def step(self, actions: Any) -> Any:
        started = time.perf_counter()
        result = super().step(actions)
        self.seconds.append(time.perf_counter() - started)
        return result


def ours(folder: Path | None, case: str = "vector", **changes: Any) -> Any:
    return make(CASES[case], folder, **changes)


def on_kernel(folder: Path, simd: str) -> Drive:
    os.environ["DRIVE_SIMD"] = simd
    try:
        return ours(folder)
    finally:
        del os.environ["DRIVE_SIMD"]


def theirs(build: Path, maps: int) -> Any:
    return peer.load(build).GPUDrive(num_agents=AGENTS, num_maps=maps, resample_frequency=STEPS)


def filled_slots(env: Any) -> str:
    """Partners and road segments that an unmasked agent sees, over one episode."""
    env.reset(seed=0)
    counts = []
    for action in random_actions(env, 0)[:90]:
        obs = env.step(action)[0][env.masks]
        if isinstance(env, Drive):
            blocks = [obs[:, env.observation_layout[name].slice] for name in ("partners", "roads")]
        else:
            blocks = [obs[:, 6 : 6 + 63 * 7], obs[:, 6 + 63 * 7 :]]
        slots = zip(blocks, PEER_SIZE.values(), strict=True)
        counts.append([b.reshape(len(obs), n, -1).any(axis=2).sum(axis=1).mean() for b, n in slots])
    env.close()
    return "{:.0f} partners, {:.0f} road segments".format(*np.mean(counts, axis=0))


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def added_megabytes(maker: Maker) -> float:
    before = resident_megabytes()
    env = maker()
    play(env, 0, 100)
    return resident_megabytes() - before


def against_peer(folder: Path, pack: Path, build: Path, maps: int, rounds: int) -> None:
    sources = {"folder": folder, "scenes": pack}
    makers: dict[str, Maker] = {
        "peer": functools.partial(theirs, build, maps),
        **{
            case: functools.partial(ours, sources.get(CASES[case].source), case)
            for case in AGAINST_PEER
        },
        "cars of learned traffic": LearnedTraffic,
        "vector, AVX2 at most": functools.partial(on_kernel, folder, "avx2"),
        "vector, baseline kernel": functools.partial(on_kernel, folder, "baseline"),
        "only zeroing the buffer": lambda: Zeroing(ours(folder)),
    }
    for name in ("peer", "vector"):
        with multiprocessing.get_context("spawn").Pool(1) as fresh:
            memory = fresh.apply(added_megabytes, (makers[name],))
        print(f"{name}: adds {memory:.0f} MB and sees {filled_slots(makers[name]())}")
    with one_core():
        runs = take_turns(makers, rounds)
    print("\n| Case | Floats | Agent-steps/s | Against the peer | Resample, in median steps |")
    print("|---|---|---|---|---|")
    for name, results in runs.items():
        with contextlib.closing(makers[name]()) as env:
            floats = env.observations.shape[1]
        print(
            f"| {name} | {floats:,} | {median(run.speed for run in results):,.0f} "
            f"| {ratio(results, runs['peer'])} "
            f"| {median(run.resample_cost for run in results):.1f} |"
        )
    print(f"\nWith occlusion, against without: {ratio(runs['vector, occlusion'], runs['vector'])}")


def python_share(env: Drive) -> float:
    """The part of `step` that is spent outside the binding, this stopwatch included."""
    engine = env._open()
    core, inside = engine.core, []

    class Stopwatch:
        def __getattr__(self, name: str) -> Any:
            return getattr(core, name)

        def __setattr__(self, name: str, value: Any) -> None:
            setattr(core, name, value)

        @staticmethod
        def step(*arguments: Any) -> Any:
            started = time.perf_counter()
            infos = core.step(*arguments)
            inside.append(time.perf_counter() - started)
            return infos

    engine.core = Stopwatch()  # type: ignore[assignment]
    total = play(env, 0).seconds.sum()
    return float(1 - sum(inside) / total)


def agent_state_share(env: Drive) -> float:
    """The time of a call after each step, over the time of the steps."""
    run, play_step = start(env, 0)
    spent = 0.0
    for step in range(STEPS):
        play_step(step)
        started = time.perf_counter()
        env.agent_state()
        spent += time.perf_counter() - started
    return float(spent / run.seconds.sum())


def pdm_seconds(env: Drive) -> float:
    """The time that `pdm` takes for a car's step, while it drives."""
    env.reset(seed=0)
    spent, steps = 0.0, 0
    for _ in range(STEPS):
        started = time.perf_counter()
        actions = env.pdm_actions()
        spent += time.perf_counter() - started
        steps += int(env.masks.sum())
        env.step(actions)
    return spent / steps


def planning(folder: Path, rounds: int) -> None:
    ego_cars: dict[str, Any] = {"task": "route", "control_mode": "control_sdc_only"}
    ego_cars |= {"num_agents": 16, "action_type": "continuous", "stagger": False}
    with one_core():
        seconds = median(pdm_seconds(Drive(map_dir=folder, **ego_cars)) for _ in range(rounds))
    print(f"\npdm, for a step of an ego car: {1e3 * seconds:.3f} ms")


def parts_of_a_step(folder: Path, case: str, seed: int) -> list[float]:
    """In seconds: a worker's own step, the wait for a slower worker, and all that is left."""
    with ours(folder, case, env_class=Clocked) as envs:
        whole = play(envs, seed).seconds.mean()
        own = np.array(envs.get_env_attr("seconds"))
    slowest = own.max(axis=0).mean()
    return [own.mean(), slowest - own.mean(), whole - slowest]


def against_commit(
    folder: Path, scenes: Path, commit: str, cases: list[str], pack_size: int, rounds: int
) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        trees = [earlier.ROOT, earlier.built_tree(commit, Path(scratch, "tree"))]
        now, then = earlier.take_turns(
            trees, cases, folder, scenes, Path(scratch), pack_size, rounds
        )

    def speed(runs: earlier.Runs, case: str) -> str:
        return f"{median(run.speed for run in runs[case]):,.0f}"

    print(f"| Case | Agent-steps/s | Those of {commit} | Ratio |\n|---|---|---|---|")
    for case in filter(then.__contains__, now):
        speeds = " | ".join(speed(runs, case) for runs in (now, then))
        print(f"| {case} | {speeds} | {ratio(now[case], then[case])} |")
    print(f"\n| Ratio of speeds | This tree | {commit} |\n|---|---|---|")
    for first, second in WITHIN_A_TREE:
        if first not in now or second not in now:
            continue
        cells = [ratio(runs[first], runs[second]) if first in runs else "" for runs in (now, then)]
        print(f"| {first} against {second} | {' | '.join(cells)} |")


def scaling(folder: Path, rounds: int) -> None:
    pairs: dict[str, tuple[Maker, Maker]] = {
        "two threads against one": (lambda: ours(folder, num_threads=2), lambda: ours(folder)),
        "two workers against one": (
            lambda: ours(folder, "two workers"),
            lambda: ours(folder, "one worker"),
        ),
        "4,096 agents against 16,384": (
            lambda: ours(folder, num_agents=4096),
            lambda: ours(folder, num_agents=16384),
        ),
        "32 agents a world against 512": (
            lambda: ours(folder, "32 a world"),
            lambda: ours(folder, "512 a world"),
        ),
    }
    print("\n| Comparison | Agent-steps/s | Ratio |\n|---|---|---|")
    for name, (first, second) in pairs.items():
        runs = take_turns({"first": first, "second": second}, rounds)
        speeds = " against ".join(f"{median(r.speed for r in side):,.0f}" for side in runs.values())
        print(f"| {name} | {speeds} | {ratio(runs['first'], runs['second'])} |", flush=True)
    print("\n| Microseconds a step | Stepping | Waiting for the slower | Messages and waking |")
    print("|---|---|---|---|")
    cases = "one worker", "two workers"
    parts = [[parts_of_a_step(folder, case, seed) for case in cases] for seed in range(rounds)]
    for case, medians in zip(cases, 1e6 * np.median(parts, axis=0), strict=True):
        print(f"| {case} | {' | '.join(f'{part:.0f}' for part in medians)} |")
    with one_core():
        print(f"\nPython's share of a step: {python_share(ours(folder)):.1%}")
        for name, env in {
            "vector": Drive(map_dir=folder, **RULES),
            "rays": Drive(map_dir=folder, observation="rays", **RULES),
            "towns": Drive(**RULES),
        }.items():
            print(f"agent_state() against a step, {name}: {agent_state_share(env):.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path, help="scenes in Waymo's current JSON dialect")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--archive", type=Path, help="PufferLib's source archive; else downloaded")
    parser.add_argument("--only", choices=["peer", "scaling", "fresh", "pdm"])
    parser.add_argument(
        "--against", metavar="COMMIT", help="only compare with this commit of ours, or a built tree"
    )
    parser.add_argument("--pack-size", type=int, default=10_000, help="scenes, with --against")
    parser.add_argument("--cases", nargs="+", choices=CASES, help="with --against; by default all")
    parser.add_argument(
        "--scenes", type=Path, help="for training's observation; by default the folder"
    )
    args = parser.parse_args()
    folder, training_scenes = args.folder.resolve(), (args.scenes or args.folder).resolve()
    if args.only == "fresh":
        with tempfile.TemporaryDirectory() as scratch:
            commit = args.against or parser.error("--only fresh needs --against")
            tree = earlier.built_tree(commit, Path(scratch, "tree"))
            benchmark_fresh.compare(earlier.ROOT, tree, folder, Path(scratch), args.rounds)
        return
    scenes = sorted(folder.glob("*.json"))
    if not scenes:
        parser.error(f"{folder} holds no .json scenes")
    if args.against:
        cases = args.cases or list(CASES)
        against_commit(folder, training_scenes, args.against, cases, args.pack_size, args.rounds)
        return
    if args.only in (None, "peer"):
        with tempfile.TemporaryDirectory() as build:
            peer.build(Path(build), scenes, args.archive)
            pack = Path(build, "scenes.pack")
            convert([training_scenes], pack, workers=1)
            with contextlib.chdir(build):
                against_peer(folder, pack, Path(build), len(scenes), args.rounds)
    if args.only in (None, "scaling"):
        scaling(folder, args.rounds)
    if args.only in (None, "pdm"):
        planning(folder, args.rounds)


if __name__ == "__main__":
    main()

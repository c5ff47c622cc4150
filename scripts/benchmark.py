"""Measures drive against the peer, taking turns on one core, and then how drive scales.

    python scripts/benchmark.py FOLDER_OF_WAYMO_JSON
    python scripts/benchmark.py FOLDER_OF_WAYMO_JSON --against COMMIT

A run is 910 steps of random actions, its resample included. Only unmasked agents count. Each
figure is the median over the rounds, and each ratio compares runs of the same round.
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

import earlier
import numpy as np
import peer
from timing import STEPS, Maker, one_core, play, random_actions, ratio, start, take_turns

from drive import Drive, make_vec
from drive.env.buffers import aligned_zeros

AGENTS = 1024
PEER_SIZE: dict[str, Any] = {"max_partners": 63, "max_roads": 200}
EVERYTHING = {
    "traffic": "idm",
    "goal_behavior": "new_goal",
    "observe_lanes": True,
    "random_spawn": 0.5,
    "reward_lane_center": -0.01,
    "conditioning": {"reward_vehicle_collision": (-1, 0), "max_speed": (20, 40)},
}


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


def ours(folder: Path | None, **settings: Any) -> Drive:
    settings.setdefault("num_agents", AGENTS)
    return Drive(map_dir=folder, stagger=False, **PEER_SIZE, **settings)


def portable(folder: Path) -> Drive:
    os.environ["DRIVE_SIMD"] = "baseline"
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


def added_megabytes(make: Maker) -> float:
    before = resident_megabytes()
    env = make()
    play(env, 0, 100)
    return resident_megabytes() - before


def against_peer(folder: Path, build: Path, maps: int, rounds: int) -> None:
    makers: dict[str, Maker] = {
        "peer": functools.partial(theirs, build, maps),
        "vector": functools.partial(ours, folder),
        "rays": functools.partial(ours, folder, observation="rays"),
        "vector, every feature on": functools.partial(ours, folder, **EVERYTHING),
        "vector, without AVX2": functools.partial(portable, folder),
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


def python_share(env: Drive) -> float:
    """The part of `step` that is spent outside the binding, this stopwatch included."""
    engine = env._open()
    core, inside = engine.core, []

    class Stopwatch:
        reset = core.reset

        @staticmethod
        def step(*arguments: Any) -> Any:
            started = time.perf_counter()
            infos = core.step(*arguments)
            inside.append(time.perf_counter() - started)
            return infos

    engine.core = Stopwatch  # type: ignore[assignment]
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


def against_commit(folder: Path, commit: str, rounds: int) -> None:
    base = {"map_dir": str(folder), "stagger": False, **PEER_SIZE}
    cases: dict[str, dict[str, Any]] = {
        "vector": {},
        "rays": {"observation": "rays"},
        "every feature on": EVERYTHING,
    }
    with tempfile.TemporaryDirectory() as tree:
        earlier.build(commit, Path(tree))
        print(f"| Case | Agent-steps/s | Against {commit} |\n|---|---|---|")
        for name, settings in cases.items():
            with one_core():
                trees = [earlier.ROOT, Path(tree)]
                pairs = [earlier.take_turns(trees, base | settings, seed) for seed in range(rounds)]
            now, then = map(list, zip(*pairs, strict=True))
            print(
                f"| {name} | {median(run.speed for run in now):,.0f} | {ratio(now, then)} |",
                flush=True,
            )


def town(agents: int, size: int) -> Drive:
    counts = {"min_agents_per_world": agents, "max_agents_per_world": agents}
    return ours(None, num_maps=4, town_size=size, **counts, **EVERYTHING, traffic_per_world=0)


def workers(folder: Path, count: int) -> Any:
    settings: dict[str, Any] = {"map_dir": folder, "stagger": False, **PEER_SIZE}
    return make_vec(count, backend="multiprocessing", num_workers=count, **settings)


def scaling(folder: Path, rounds: int) -> None:
    pairs: dict[str, tuple[Maker, Maker]] = {
        "two threads against one": (lambda: ours(folder, num_threads=2), lambda: ours(folder)),
        "two workers against one": (lambda: workers(folder, 2), lambda: workers(folder, 1)),
        "4,096 agents against 16,384": (
            lambda: ours(folder, num_agents=4096),
            lambda: ours(folder, num_agents=16384),
        ),
        "32 agents a world against 512": (lambda: town(32, 2), lambda: town(512, 8)),
    }
    print("\n| Comparison | Agent-steps/s | Ratio |\n|---|---|---|")
    for name, (first, second) in pairs.items():
        runs = take_turns({"first": first, "second": second}, rounds)
        speeds = " against ".join(f"{median(r.speed for r in side):,.0f}" for side in runs.values())
        print(f"| {name} | {speeds} | {ratio(runs['first'], runs['second'])} |", flush=True)
    with one_core():
        print(f"\nPython's share of a step: {python_share(ours(folder)):.1%}")
        for name, env in {
            "default settings": Drive(map_dir=folder),
            "rays": Drive(map_dir=folder, observation="rays"),
            "towns": Drive(),
        }.items():
            print(f"agent_state() against a step, {name}: {agent_state_share(env):.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path, help="scenes in Waymo's current JSON dialect")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--archive", type=Path, help="PufferLib's source archive; else downloaded")
    parser.add_argument("--only", choices=["peer", "scaling"])
    parser.add_argument("--against", metavar="COMMIT", help="only compare with this commit of ours")
    args = parser.parse_args()
    folder = args.folder.resolve()
    scenes = sorted(folder.glob("*.json"))
    if not scenes:
        parser.error(f"{folder} holds no .json scenes")
    if args.against:
        against_commit(folder, args.against, args.rounds)
        return
    if args.only != "scaling":
        with tempfile.TemporaryDirectory() as build:
            peer.build(Path(build), scenes, args.archive)
            with contextlib.chdir(build):
                against_peer(folder, Path(build), len(scenes), args.rounds)
    if args.only != "peer":
        scaling(folder, args.rounds)


if __name__ == "__main__":
    main()

"""Step the simulator for a long time with random settings and extreme actions.

    python scripts/soak.py FOLDER_OF_SCENES

Between steps it assigns live settings, moves cars and restores snapshots. It fails on a value
that is not finite or lies outside the observation space, on a snapshot that does not bring the env
back, and on memory that grows. Round N of a seed can be run again alone with --first-round N.
"""

import argparse
import contextlib
import ctypes
import gc
import math
import os
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import numpy as np
import psutil
from numpy.typing import NDArray
from tqdm import tqdm

from drive import Drive, Scene, load_scenes
from drive._core import PARAMETERS
from drive.config.env import LIVE_SETTINGS, EnvConfig
from drive.errors import ConfigError, SceneError
from drive.scenes.load import scene_files
from drive.scenes.pack import write_pack
from drive.scenes.towns import generate_town

MAX_GROWTH = 0.05
MIN_ROUNDS = 40  # so that a short soak, too, has varied settings and a memory trend
ROUND_STEPS = 1_000_000
STEPS_PER_ACTION_DRAW = 16
STEPS_PER_INTERFERENCE = 125


class SoakError(Exception):
    pass


def all_scenes(folder: Path | None, towns: int) -> Iterator[Scene]:
    for index in range(towns):
        yield generate_town(0, index, 1 + index % 4, "lively" if index % 3 == 2 else "plain")
    for file in scene_files(folder) if folder else ():
        try:
            yield from load_scenes(file)
        except SceneError as error:
            print(f"left out: {error}", file=sys.stderr)


def draw_number(draws: random.Random, name: str) -> float:
    """The default, an end of the setting's range, or a value between the default and an end."""
    field = EnvConfig.field(name)
    usual, end = getattr(EnvConfig(), name), field.metadata[draws.choice(["low", "high"])]
    return float(draws.choice([usual, usual, end, usual + (end - usual) * draws.random() ** 4]))


def draw_settings(draws: random.Random) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for name, field in EnvConfig.fields().items():
        if get_origin(field.type) is Literal:
            settings[name] = draws.choice(get_args(field.type))
        elif field.type is bool:
            settings[name] = draws.random() < 0.5
        elif field.type is float:
            settings[name] = draw_number(draws, name)
    goals = sorted(settings[f"{end}_goal_distance"] for end in ("min", "max"))
    drivers = sorted(draws.choice([1, 16, 32, 48, 64, 200]) for _ in range(2))
    conditioned = draws.sample(PARAMETERS, draws.choice([0, 0, 1, len(PARAMETERS)]))
    limits = {name: EnvConfig.field(name).metadata for name in conditioned}
    settings |= {
        "num_agents": draws.choice([255, 512, 1024]),
        "episode_length": draws.choices([1, 7, 30, 91, 400], weights=[1, 2, 8, 24, 4])[0],
        "resample_frequency": draws.choice([0, 40, 300, 910]),
        "resample_groups": draws.choice([1, 2, 7]),
        "report_interval": draws.choice([1, 91]),
        "init_steps": draws.choice([0, 0, 10, 89]),
        "random_init_steps": draws.choice([0, 20, 200]),
        "max_partners": draws.choice([0, 1, 4, 7, 9]),
        "max_roads": draws.choice([0, 1, 8, 13]),
        "max_controls": draws.choice([0, 2, 5]),
        "ray_partners": draws.choice([0, 0, 3, 16]),
        "raster_size": draws.choice([8, 13, 33]),
        "min_goal_distance": goals[0],
        "max_goal_distance": goals[1],
        "min_agents_per_world": drivers[0],
        "max_agents_per_world": drivers[1],
        "traffic_per_world": draws.choice([0, 4, 24]),
        "conditioning": {name: (ends["low"], ends["high"]) for name, ends in limits.items()},
        "num_threads": draws.choice([1] * 9 + [2]),
    }
    settings["action_repeat"] = draws.choice([1, 1, 1, 3])
    settings["incident_retries"] = draws.choice([0, 0, 2])
    if settings["task"] == "route":
        settings["goal_behavior"] = "remove"
    # What costs much for each agent-step is kept rare.
    if draws.random() < 0.03:
        settings |= {"max_partners": 63, "max_roads": 200, "max_controls": 16}
    if draws.random() < 0.85:
        settings["control_mode"] = draws.choice(["control_vehicles", "control_agents"])
    kinds = ["replay", "idm", "pretrained", {"idm": 2, "pretrained": 1}]
    settings["traffic"] = draws.choices(kinds, weights=[12, 5, 2, 1])[0]
    return settings


def extreme_actions(env: Drive, rng: np.random.Generator) -> NDArray[Any]:
    if env.action_type == "continuous":
        values = np.array([-1, -1, 1, 1, 1, 0, -0.0, 1e-42, rng.uniform(-1, 1)], np.float32)
        return rng.choice(values, (env.num_agents, 2))
    count = int(env.single_action_space.n)  # type: ignore[attr-defined]
    corners = [0, 12, 78, 84, 90] if count == 91 else [0, 2, 9, 10, 11]
    return rng.choice([*corners, int(rng.integers(count))], env.num_agents)


def check(name: str, values: NDArray[Any], bound: float = sys.float_info.max) -> None:
    """Two passes and no temporary array. A NaN makes both of them NaN."""
    if values.size and not -bound <= float(values.min()) <= float(values.max()) <= bound:
        raise SoakError(f"{name} runs from {values.min()} to {values.max()}")


def check_observations(env: Drive, name: str) -> None:
    """Any byte is a pixel, so of a raster only the values after the picture can be wrong."""
    rows = getattr(env, name)
    if picture := env.observation_layout.get("picture"):
        rows = rows[:, picture.slice.stop :].view(np.float32)
    check(name, rows, 1)


def assign_live_settings(env: Drive, draws: random.Random) -> None:
    """Those that do not go with the others, or that leave no scene with drivers, are refused."""
    values = draw_settings(draws)
    weights = [0, 1e-9, 1, 1e6]
    values["scene_weights"] = {id: draws.choice(weights) for id in env.all_scene_ids}
    for name in values:
        if name in LIVE_SETTINGS and draws.random() < 0.5:
            with contextlib.suppress(ConfigError, SceneError):
                setattr(env, name, values[name])


def move_cars(env: Drive, rng: np.random.Generator) -> None:
    ended = env.terminals | env.truncations  # these show a place that may be on another map
    rows = np.flatnonzero(env.masks & ~ended & (rng.random(env.num_agents) < 0.2))
    state, reach = env.agent_state(), rng.choice([0, 1, 30, 3000])
    names = rng.choice(["x", "y", "heading", "goal_x", "goal_y"], 3)
    values = {name: state[name][rows] + rng.uniform(-reach, reach, len(rows)) for name in names}
    if env.task == "route":
        values = {name: value for name, value in values.items() if "goal" not in name}
    env.set_state(rows, speed=rng.choice([-100, 0, 10, 100], len(rows)), **values)


def check_snapshot(env: Drive, actions: NDArray[Any]) -> None:
    def future() -> list[bytes]:
        outputs = [*env.step(actions)[:4], *env.agent_state().values()]
        return [values.tobytes() for values in outputs]

    snapshot, expected = env.snapshot(), future()
    env.restore(snapshot)
    if future() != expected:
        raise SoakError("the step after a restore differs from the one after the snapshot")


def play(env: Drive, agent_steps: int, draws: random.Random) -> int:
    """Returns the number of unmasked agent-steps. Rounds in which few rows drive end early."""
    rng = np.random.default_rng(draws.getrandbits(64))
    built_in: list[Callable[[], NDArray[Any]] | None] = [env.idm_actions, env.expert_actions]
    driver = draws.choice(built_in + [None] * 22)
    env.reset()
    check_observations(env, "observations")
    done = 0
    for step in range(math.ceil(agent_steps / env.num_agents)):
        if step % STEPS_PER_ACTION_DRAW == 0:
            actions = extreme_actions(env, rng)  # held, so that speeds and angles build up
        done += int(np.count_nonzero(env.masks))
        _, rewards, _, truncations, infos = env.step(driver() if driver else actions)
        check_observations(env, "observations")
        check("rewards", rewards)
        if env.final_observations is not None and truncations.any():
            check_observations(env, "final_observations")
        if not all(math.isfinite(value) for info in infos for value in info.values()):
            raise SoakError(f"the infos are {infos}")
        if step % STEPS_PER_INTERFERENCE == 2:
            for table in env.state(), env.agent_state(), env.episode_stats():
                for name, values in table.items():
                    check(name, values)
            if draws.random() < 0.3:
                assign_live_settings(env, draws)
            if draws.random() < 0.5:
                move_cars(env, rng)
                check_observations(env, "observations")
            check_snapshot(env, actions)
    return done


def private_memory() -> int:
    """Without the pages of the pack, which the system may drop, and what malloc keeps in hand."""
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
    memory = psutil.Process().memory_info()
    return int(memory.rss - getattr(memory, "shared", 0))


def check_memory(sizes: list[int]) -> str:
    """The second quarter of the rounds against the last. The first fills the caches."""
    quarter = len(sizes) // 4
    early = statistics.median(sizes[quarter : 2 * quarter])
    late = statistics.median(sizes[-quarter:])
    figures = f"memory went from {early / 1e6:.1f} MB to {late / 1e6:.1f} MB"
    if late > early * (1 + MAX_GROWTH):
        raise SoakError(figures)
    return figures


def soak(pack: Path, agent_steps: int, seed: int, first_round: int) -> str:
    done, refused, number = 0, 0, first_round
    sizes: list[int] = []
    with tqdm(total=agent_steps, unit=" agent-steps", unit_scale=True, disable=None) as bar:
        while done < agent_steps:
            draws = random.Random(f"{seed} {number}")
            settings = draw_settings(draws)
            os.environ["DRIVE_SIMD"] = draws.choice(["auto"] * 6 + ["avx2", "baseline"])
            try:
                with Drive(map_dir=pack, seed=number, **settings) as env:
                    steps = play(env, min(ROUND_STEPS, agent_steps // MIN_ROUNDS + 1), draws)
            except SceneError as error:
                refused += 1
                if "has a controllable agent" not in str(error) or refused > 20 + len(sizes):
                    raise
            except SoakError as error:
                raise SoakError(f"round {number}: {error}, with {settings}") from None
            else:
                done += steps
                bar.update(steps)
                sizes.append(private_memory())
            number += 1
    return f"{done:,} unmasked agent-steps in {len(sizes):,} rounds; {check_memory(sizes)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path, help="scenes in any formats")
    parser.add_argument("--agent-steps", type=float, default=1e9, help="default one billion")
    parser.add_argument("--towns", type=int, default=32, help="generated towns to add; default 32")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--first-round", type=int, default=0)
    args = parser.parse_args()
    if not 1e5 <= args.agent_steps < math.inf:
        parser.error("--agent-steps must be at least 100000")
    start = time.process_time()
    try:
        with tempfile.TemporaryDirectory() as folder:
            pack = Path(folder, "soak.pack")
            write_pack(pack, all_scenes(args.folder, args.towns))
            print(f"{len(load_scenes(pack)):,} scenes", flush=True)
            result = soak(pack, int(args.agent_steps), args.seed, args.first_round)
    except (SoakError, SceneError) as error:
        sys.exit(f"failed: {error}")
    print(f"passed: {result}; {(time.process_time() - start) / 60:.1f} core-minutes")


if __name__ == "__main__":
    main()

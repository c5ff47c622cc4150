"""Measures the traffic, the reactive driver and the expert; docs/traffic.md has the results.

python scripts/traffic_study.py --towns 16 --maps Town01.xodr --logs scenes.pack
"""

import argparse
import collections
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from drive import Drive, ObjectType, Scene, load_scenes
from drive.errors import SceneError
from drive.evaluation import evaluate
from drive.scenes.towns import generate_town

MOST_CARS = 100
LANE_PER_CAR = 40  # metres; a small map gets fewer cars
STEPS = 3000
LAST_STEPS = 600
BLIND: dict[str, Any] = {
    "max_partners": 0,
    "max_roads": 0,
    "max_controls": 0,
    "resample_frequency": 0,
}


EGO: dict[str, Any] = {"control_mode": "control_sdc_only"}
MOVING = 0.5  # m/s

Scenes = Path | Sequence[Scene]


@dataclass
class Flow:
    kilometres: float
    collisions: int  # counted once for each car involved
    offroad_events: int
    red_lights: int
    stop_signs: int
    wrong_ways: int  # of agents only, as are the stalls
    stalls: int
    moved: float  # share of cars that drove a metre or more in the last steps
    speed: float
    longest_wait: float  # seconds


def cars_for(scene: Scene, **settings: Any) -> int:
    with Drive(map_dir=[scene], num_agents=1, **settings) as env:
        metres = sum(lane["length"] for lane in env.lane_graph(scene.id) if lane["usable"])
    return int(np.clip(metres // LANE_PER_CAR, 1, MOST_CARS))


def measure_flow(scene: Scene, seed: int = 0, as_traffic: bool = False, **settings: Any) -> Flow:
    """Cars of the built-in policy; or all but one of them as the env's own traffic."""
    count = cars_for(scene, **settings)
    rows = 1 if as_traffic else count
    settings = BLIND | {"action_type": "continuous"} | settings
    env = Drive(
        map_dir=[scene],
        seed=seed,
        num_agents=rows,
        min_agents_per_world=rows,
        max_agents_per_world=rows,
        traffic="idm",
        traffic_per_world=count - rows,
        goal_behavior="new_goal",
        episode_length=STEPS + 1,
        **settings,
    )
    env.reset()
    flags = ("collided", "offroad", "ran_red_light", "ran_stop_sign")
    metres, late_metres, wait, longest_wait = np.zeros((4, count))
    before, events = np.zeros((len(flags), count), bool), np.zeros(len(flags), int)
    offences: collections.Counter[str] = collections.Counter()
    for step in range(STEPS):
        env.step(env.idm_actions())
        offences.update(env.events()["kind"].tolist())
        state = env.state()
        numbers = state["id"] - len(scene.tracks)
        spawned = (numbers >= 0) & (numbers < count)  # the locals of a lively town come after them
        cars = numbers[spawned]
        travel = np.abs(state["speed"][spawned]) * env.dt
        metres[cars] += travel
        late_metres[cars] += travel * (step >= STEPS - LAST_STEPS)
        wait[cars] = np.where(travel < 0.3 * env.dt, wait[cars] + env.dt, 0)
        longest_wait = np.maximum(longest_wait, wait)
        now = np.zeros_like(before)
        now[:, cars] = [state[flag][spawned] for flag in flags]
        events += (now & ~before).sum(axis=1)
        before = now
    speed = metres.mean() / (STEPS * env.dt)
    collisions, offroad, lights, signs = events.tolist()
    counts = (collisions, offroad, lights, signs, offences["wrong_way"], offences["stall"])
    moved = float((late_metres >= 1).mean())
    return Flow(metres.sum() / 1000, *counts, moved, speed, longest_wait.max())


read_once = functools.cache(load_scenes)


def is_playable(env: Drive, scene: Scene) -> bool:
    try:
        env.reset(options={"scenes": [scene.id]})
    except SceneError:
        return False
    return True


def whole_scenes(scenes: Scenes, **settings: Any) -> Drive:
    """One world for each scene. A pack is much quicker than a list, as it holds the built maps."""
    listed = read_once(scenes) if isinstance(scenes, Path) else scenes
    alone = settings.get("control_mode") == EGO["control_mode"]
    rows = sum(1 if alone else len(scene.tracks) for scene in listed)
    env = Drive(map_dir=scenes, num_agents=rows, **BLIND | settings)
    env.reset(options={"scenes": [scene.id for scene in listed if is_playable(env, scene)]})
    return env


def first_episodes(env: Drive, act: Callable[[Drive], np.ndarray], key: str) -> np.ndarray:
    """One figure of the first episode of each row."""
    waiting, values = env.masks.copy(), []
    while waiting.any():
        _, _, terminals, truncations, _ = env.step(act(env))
        ended = waiting & (terminals | truncations)
        values += env.episode_stats()[key][ended].tolist()
        waiting &= ~ended
    return np.array(values)


def hits_on_braking_car(scenes: Scenes, traffic: str) -> tuple[int, int]:
    """How often an ego car that brakes to a stop is hit, and in how many trials."""
    settings = EGO | {"action_type": "continuous", "traffic": traffic}
    hits: list[float] = []
    for frame in range(0, 41, 10):
        env = whole_scenes(scenes, init_steps=frame, episode_length=91 - frame, **settings)
        hits += first_episodes(env, brake, "collision_rate").tolist()
    return int(sum(hits)), len(hits)


def brake(env: Drive) -> np.ndarray:
    ego = env.observation_layout["ego"]
    speed = ego.features.index("speed")
    throttle = -env.observations[:, speed] * ego.scales[speed] / (4 * env.dt)
    return np.column_stack([throttle.clip(-1, 1), np.zeros(env.num_agents)])


def traffic_displacement(scenes: Scenes, traffic: str) -> float:
    """The mean distance of moving traffic from its log, while the ego car follows its own."""
    envs = [
        whole_scenes(scenes, action_type="continuous", traffic=kind, **EGO)
        for kind in ("replay", traffic)
    ]
    distances = []
    for _ in range(90):
        for env in envs:
            env.step(env.expert_actions())
        logged, driven = (env.state() for env in envs)
        keys = [state["world"] * 2**16 + state["id"] for state in (logged, driven)]
        _, ours, theirs = np.intersect1d(*keys, return_indices=True)
        moving = (logged["row"][ours] < 0) & (logged["type"][ours] == ObjectType.VEHICLE)
        moving &= np.abs(logged["speed"][ours]) > MOVING
        offsets = [logged[axis][ours] - driven[axis][theirs] for axis in "xy"]
        distances.append(np.hypot(*offsets)[moving])
    return float(np.concatenate(distances).mean())


def moving_cars(scenes: Scenes, traffic: str, seconds: Sequence[int]) -> list[float]:
    """Moving cars per scene at some times, while `idm` takes the ego car from goal to goal."""
    settings = EGO | {"action_type": "continuous", "goal_behavior": "new_goal"}
    env = whole_scenes(scenes, traffic=traffic, episode_length=10 * max(seconds) + 1, **settings)
    worlds, counts = env.masks.sum(), []
    for step in range(10 * max(seconds) + 1):
        if step:
            env.step(env.idm_actions())
        if step / 10 in seconds:
            state = env.state()
            moving = (state["type"] == ObjectType.VEHICLE) & (np.abs(state["speed"]) > MOVING)
            counts.append(float(moving.sum() / worlds))
    return counts


def expert_displacements(scenes: Scenes, **settings: Any) -> np.ndarray:
    """Each driver's mean distance from its log, when it takes the expert's actions."""
    env = whole_scenes(scenes, **settings)
    return first_episodes(env, Drive.expert_actions, "log_displacement")


def print_flows(name: str, flows: Sequence[Flow]) -> None:
    counts = ("collisions", "offroad_events", "red_lights", "stop_signs", "wrong_ways", "stalls")
    totals = " | ".join(str(sum(getattr(flow, key) for flow in flows)) for key in counts)
    print(
        f"| {name} | {len(flows)} | {sum(flow.kilometres for flow in flows):,.0f} | {totals} "
        f"| {max(flow.longest_wait for flow in flows):.0f} "
        f"| {np.mean([flow.speed for flow in flows]):.1f} |",
        flush=True,
    )


def study_flows(towns: int, maps: Sequence[Path], seeds: int) -> None:
    print("| Map | Runs | km | Collisions | Off-road | Red | Stop | Wrong way | Stalls |", end="")
    print(" Longest stand, s | m/s |")
    scenes = [load_scenes(path)[0] for path in maps]
    for model in ("classic", "jerk"):
        for style in ("plain", "lively") if towns else ():
            made = (generate_town(0, index, style=style) for index in range(towns))
            flows = [measure_flow(town, town_style=style, dynamics_model=model) for town in made]
            print_flows(f"{style} towns, {model}", flows)
        for scene in scenes:
            flows = [measure_flow(scene, seed, dynamics_model=model) for seed in range(seeds)]
            print_flows(f"{scene.id}, {model}", flows)


def study_logs(logs: Path) -> None:
    for traffic in ("replay", "idm", "pretrained"):
        summary = evaluate("replay", map_dir=logs, traffic=traffic, **EGO).summary()
        hits, trials = hits_on_braking_car(logs, traffic)
        at_first, later = moving_cars(logs, traffic, [0, 40])
        print(
            f"{traffic} traffic: the recorded ego car collides in {summary['collision_rate']:.1%}, "
            f"with traffic {traffic_displacement(logs, traffic):.3f} m off its logs; "
            f"a braking one is hit in {hits} of {trials} trials; "
            f"{at_first:.1f} cars move at first, and {later:.1f} after 40 s",
            flush=True,
        )
    for name, settings in (("all agents", {}), ("the ego car", EGO)):
        summary = evaluate("idm", map_dir=logs, **settings).summary()
        print(f"idm as {name}: score {summary['score']:.3f}, comfort {summary['comfort']:.3f}")
    for model in ("classic", "jerk"):
        for kind in ("continuous", "discrete"):
            metres = expert_displacements(logs, dynamics_model=model, action_type=kind)
            print(
                f"expert, {model}, {kind}: {len(metres)} agents, "
                f"mean {metres.mean():.3f} m, median {np.median(metres):.3f} m"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--towns", type=int, default=8, help="generated towns of each style")
    parser.add_argument("--maps", type=Path, nargs="*", default=[], help="maps without logs")
    parser.add_argument("--seeds", type=int, default=1, help="runs on each of those")
    parser.add_argument("--logs", type=Path, nargs="*", default=[], help="packs of logged scenes")
    args = parser.parse_args()
    if args.towns or args.maps:
        study_flows(args.towns, args.maps, args.seeds)
    for logs in args.logs:
        print(logs)
        study_logs(logs)


if __name__ == "__main__":
    main()

"""Two scenarios written as code, swept over speeds and gaps to see where a driver stops coping."""

import argparse
import itertools

import numpy as np

from drive import ObjectType, Road, Scene, Tracks
from drive.evaluation import evaluate

TIME = np.arange(151) / 10  # seconds
SPEEDS = (6, 10, 14, 18)  # of the driver at the start, in m/s
GAPS = (3, 6, 10, 15, 25)  # metres from its front bumper to the other at the start
STREET = [
    Road("lane", np.array([(-20, 0), (300, 0)]), speed_limit=18),
    Road("lane", np.array([(-20, 3.5), (300, 3.5)]), speed_limit=18),
    Road("road_edge", np.array([(-20, -2), (300, -2)])),  # the road lies to the left of an edge
    Road("road_edge", np.array([(300, 5.5), (-20, 5.5)])),
]


def cut_in(speed: float, gap: float) -> Scene:
    """A car at a third of the driver's speed moves into its lane within a second."""
    driver = Tracks.from_poses([0], speed=speed, goal=(gap + 25, 0))
    car = Tracks.from_paths(4.5 + gap + speed / 3 * TIME, np.interp(TIME, [0, 1], [3.5, 0]))
    return Scene(f"cut_in-{speed}-{gap}", STREET, Tracks.concatenate([driver, car]))


def jaywalker(speed: float, gap: float) -> Scene:
    """Someone steps into the driver's lane, stands there for four seconds, and walks on."""
    driver = Tracks.from_poses([0], speed=speed, goal=(gap + 25, 0))
    y = np.interp(TIME, [0, 1, 5, 10], [-1.5, 0, 0, 7.5])
    walker = Tracks.from_paths(2.5 + gap, y, type=ObjectType.PEDESTRIAN)
    return Scene(f"jaywalker-{speed}-{gap}", STREET, Tracks.concatenate([driver, walker]))


def outcomes(policy: str, scenes: list[Scene]) -> list[str]:
    episodes = evaluate(policy, map_dir=scenes, episode_length=len(TIME) - 1).episodes()
    happened = [episodes[key] > 0 for key in ("collision_rate", "offroad_rate", "score")]
    return np.select(happened, ["crash", "edge", "ok"], "late").tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policies", nargs="*", default=["coast", "idm", "pretrained"])
    for scenario, policy in itertools.product([cut_in, jaywalker], parser.parse_args().policies):
        scenes = [scenario(speed, gap) for speed in SPEEDS for gap in GAPS]
        table = np.reshape(outcomes(policy, scenes), (len(SPEEDS), len(GAPS)))
        print(f"{scenario.__name__}, {policy}\n{'gap':>6}", *(f"{gap:4} m" for gap in GAPS))
        for speed, row in zip(SPEEDS, table, strict=True):
            print(f"{speed:2} m/s", *(f"{outcome:>6}" for outcome in row))
        print()


if __name__ == "__main__":
    main()

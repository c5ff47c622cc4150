"""A curriculum for `drive train`: the more often a scene is failed, the more often it is drawn."""

import argparse
import tempfile
from collections import Counter
from typing import Any

import numpy as np

from drive import Drive
from drive.train import Update, train

FLOOR = 0.1  # the weight of a scene that is always solved, so that it is not forgotten
MEMORY = 0.95  # the share of a tally that outlasts an update


class Tallying(Drive):
    """Counts the failed episodes and all episodes of each scene, wherever the env runs."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.tally = np.zeros((2, len(self.all_scene_ids)))

    def step(self, actions: Any) -> Any:
        result = super().step(actions)
        last = self.episode_stats()
        timed_out = last["episode_length"] == self.episode_length  # not cut short by a resample
        ended = self.terminals | (self.truncations & timed_out)
        scenes = last["scene"][ended]
        np.add.at(self.tally[0], scenes, 1 - last["score"][ended])
        np.add.at(self.tally[1], scenes, 1)
        return result

    def take_tally(self) -> Any:
        tally, self.tally = self.tally, np.zeros_like(self.tally)
        return tally


class Curriculum:
    """The callback. Outside of `train`, call `reweigh` with any vector of `Tallying` envs."""

    def __init__(self) -> None:
        self.tally: Any = 0
        self.failure: dict[str, float] = {}
        self.in_play: Counter[str] = Counter()

    def __call__(self, update: Update) -> None:
        self.reweigh(update.envs)
        for scene_ids in update.envs.get_env_attr("scene_ids"):
            self.in_play.update(scene_ids)

    def reweigh(self, envs: Any) -> None:
        failed, played = self.tally = MEMORY * self.tally + sum(envs.call("take_tally"))
        rates = (failed + 1) / (played + 1)  # a scene that was never played counts as failed
        [ids] = envs.get_env_attr("all_scene_ids", 0)
        self.failure = dict(zip(ids, rates, strict=True))
        envs.set_env_attr("scene_weights", dict(zip(ids, FLOOR + rates, strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=2_000_000)
    parser.add_argument("--map-dir", help="scenes to train on; default: generated towns")
    parser.add_argument("--out", help="the run's folder; default: keep nothing")
    args = parser.parse_args()
    curriculum = Curriculum()
    with tempfile.TemporaryDirectory() as scratch:
        out = args.out or scratch
        train(out, steps=args.steps, map_dir=args.map_dir, env_class=Tallying, callback=curriculum)
    for scene, rate in sorted(curriculum.failure.items(), key=lambda item: -item[1]):
        share = curriculum.in_play[scene] / curriculum.in_play.total()
        print(f"{scene}: failure rate {rate:.3f}, share of the worlds {share:.3f}")


if __name__ == "__main__":
    main()

"""Trains the bundled policy, in four stages that each start from the weights of the one before.

    python scripts/train_pretrained.py runs/pretrained
    cp runs/pretrained/pretrained.npz drive/policies/pretrained.npz

A stage that was interrupted is resumed, and one that is complete is kept.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from drive import Drive
from drive.config.toml import read_config
from drive.storage.checkpoint import Checkpoint
from drive.train import train


class Deadline(Drive):
    """Changes the reward with the time left, so that the driver hurries only when that runs out."""

    goal_bonus = 4.0  # times the goal's own reward, in the last ten seconds
    haste_surcharge = 0.0  # times the penalties for speeding and discomfort, before those

    def step(self, actions: Any) -> Any:
        short_of_time = self.observations[:, self.observation_layout["time"].slice.start] < 1
        result = super().step(actions)
        terms = dict(zip(self.reward_term_names, self.reward_terms.T, strict=True))
        haste = terms["speed_limit"] + terms["comfort"]
        self.rewards += np.where(
            short_of_time, self.goal_bonus * terms["goal"], self.haste_surcharge * haste
        )
        return result


class Calm(Deadline):
    """Also makes haste dear while there is time."""

    haste_surcharge = 9.0


# Each stage pays less for getting on, or charges more for an incident, than the one before.
CROWDED = {
    "min_agents_per_world": 64,
    "max_agents_per_world": 320,
    "episode_length": 200,
    "resample_episodes": 1,
    "reward_goal": 0.25,
    "reward_progress": 0.001,
    "reward_red_light": -6.0,
    "reward_lane_center": -0.001,
    "reward_speed_limit": -0.0004,
    "reward_comfort": -0.0003,
    "reward_reversing": -0.003,
}
CAUTIOUS = {"episode_length": 280, "reward_progress": 0.0005}


def penalties(collision: float, offroad: float, red_light: float) -> dict[str, float]:
    return {
        "reward_vehicle_collision": collision,
        "reward_offroad_collision": offroad,
        "reward_red_light": red_light,
    }


# What each stage changes in the `pretrained` preset.
STAGES: dict[str, dict[str, Any]] = {
    "basics": {},
    "crowds": {
        "env_class": Deadline,
        "env": CROWDED | {"map_seed": 2},
        "train": {"steps": 170_000_000, "learning_rate": 0.002, "ent_coef": 0.0},
    },
    "calm": {
        "env_class": Calm,
        "env": CROWDED | CAUTIOUS | penalties(-8.0, -10.0, -8.0) | {"map_seed": 3},
        "train": {"steps": 110_000_000, "learning_rate": 0.0015, "ent_coef": -0.002},
    },
    "careful": {
        "env_class": Calm,
        "env": CROWDED | CAUTIOUS | penalties(-14.0, -20.0, -12.0) | {"map_seed": 4},
        "train": {"steps": 110_000_000, "learning_rate": 0.001, "ent_coef": -0.002},
    },
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("out", type=Path, help="gets a run's folder for each stage")
    parser.add_argument("--steps", type=int, help="of each stage, for a short trial")
    parser.add_argument("--towns", type=int, help="of each stage, for a short trial")
    args = parser.parse_args()
    towns = {"num_maps": args.towns} if args.towns else {}
    held = {"action_repeat": read_config("pretrained")["train"]["action_repeat"]}  # also on a class
    previous = None
    for name, stage in STAGES.items():
        run = args.out / name
        resume = (run / "checkpoint.npz").exists()
        changes = stage | {"env": stage.get("env", {}) | towns}
        changes["train"] = held | stage.get("train", {})
        init = None if resume else previous
        train(run, config="pretrained", init=init, resume=resume, steps=args.steps, **changes)
        previous = run
    last = Checkpoint.read(run / "policy.npz")
    last.meta.env_class = None  # It changed only the rewards, so the policy drives on plain Drive.
    last.write(args.out / "pretrained.npz")


if __name__ == "__main__":
    main()

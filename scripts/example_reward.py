"""A reward of your own, worked out from `agent_state()` inside the workers of any back end."""

import argparse
import hashlib
from typing import Any

import numpy as np

from drive import Drive, make_vec


class Cruise(Drive):
    """Adds a reward for heading towards the goal at `target_speed`, clear of any contact."""

    def __init__(self, target_speed: float = 8.0, **keywords: Any) -> None:
        super().__init__(**keywords)
        self.target_speed = target_speed

    def step(self, actions: Any) -> Any:
        driving = self.masks.copy()  # before the step, so that an episode's last step counts
        result = super().step(actions)
        cars = self.agent_state()
        bearing = np.arctan2(cars["goal_y"] - cars["y"], cars["goal_x"] - cars["x"])
        closing = cars["speed"] * np.cos(bearing - cars["heading"])
        bonus = 0.1 * (1 - np.abs(closing / self.target_speed - 1))
        earns = driving & ~np.logical_or(cars["collided"], cars["offroad"])
        self.rewards[earns] += bonus[earns]
        return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["serial", "multiprocessing", "ray"], default="serial")
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()

    generator, digest = np.random.default_rng(0), hashlib.sha256()
    settings: dict[str, Any] = {"num_agents": 64, "num_maps": 2, "observation": "rays"}
    with make_vec(4, arguments.backend, arguments.workers, env_class=Cruise, **settings) as envs:
        for target_speed in (8.0, 1.0):
            envs.set_env_attr("target_speed", target_speed)
            envs.reset(seed=0, options={"stagger": True})
            total = 0.0
            for _ in range(100):
                actions = generator.integers(39, 91, envs.num_agents)  # your policy goes here
                observations, rewards, *_ = envs.step(actions)
                digest.update(observations.tobytes() + rewards.tobytes())
                total += float(rewards.mean())
            print(f"target speed {target_speed:g} m/s: reward per row {total:.3f}")
    print(f"digest, the same on every back end: {digest.hexdigest()[:16]}")


if __name__ == "__main__":
    main()

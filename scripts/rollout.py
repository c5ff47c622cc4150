"""A rollout with a policy of your own. Copy this file and change `policy`.

python scripts/rollout.py [MAP_DIR]
"""

import sys

import numpy as np

from drive import Drive
from drive.stats import EpisodeMeans


def policy(env: Drive) -> np.ndarray:
    """Hold 8 m/s and steer for a point on the route, blind to everyone else."""

    def feature(block_name: str, name: str) -> np.ndarray:
        block = env.observation_layout[block_name]
        index = block.features.index(name)
        return env.observations[:, block.slice][:, index] * block.scales[index]

    throttle = (8 - feature("ego", "speed")) / 4
    steering = np.arctan2(feature("lane", "near_y"), feature("lane", "near_x")) / 0.6
    return np.column_stack([throttle, steering]).clip(-1, 1)


def main() -> None:
    map_dir = sys.argv[1] if len(sys.argv) > 1 else None
    episodes = EpisodeMeans()
    with Drive(
        map_dir=map_dir, num_agents=256, action_type="continuous", observe_lanes=True
    ) as env:
        env.reset(seed=0, options={"stagger": False})
        for _ in range(2 * env.episode_length):
            _observations, _rewards, _terminals, _truncations, infos = env.step(policy(env))
            episodes.add(infos)
    means = episodes.means()
    print(f"{means['n']} episodes, score {means['score']:.3f}")


if __name__ == "__main__":
    main()

"""A curriculum through `set_env_attr`: goals shrink and contact costs more while envs run."""

import numpy as np

from drive import make_vec
from drive.stats import EpisodeMeans

# Goal radius in metres, and the reward for a step in contact.
STAGES = [(30.0, 0.0), (10.0, -0.1), (2.0, -0.5)]
STEPS_PER_STAGE = 273


def main() -> None:
    generator = np.random.default_rng(0)
    with make_vec(4, "multiprocessing", num_agents=128, num_maps=4, observation="rays") as envs:
        envs.reset()
        for radius, contact in STAGES:
            envs.set_env_attr("goal_radius", radius)
            envs.set_env_attr("reward_vehicle_collision", contact)
            envs.set_env_attr("reward_offroad_collision", contact)
            episodes = EpisodeMeans()
            for _ in range(STEPS_PER_STAGE):
                actions = generator.integers(39, 91, envs.num_agents)  # your policy goes here
                episodes.add(envs.step(actions)[-1])
            means = episodes.means()
            print(
                f"goal_radius {envs.get_env_attr('goal_radius', 0)[0]:g}: "
                f"completion {means['completion_rate']:.3f}, return {means['episode_return']:.3f}"
            )


if __name__ == "__main__":
    main()

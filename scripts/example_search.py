"""Drive by branching search: try manoeuvres from a `snapshot`, and keep the start of the best."""

from drive import Drive

COAST = 45
# An action is 13 * acceleration + steering.
CHOICES = [13 * acceleration + steering for acceleration in (1, 3, 6) for steering in range(2, 11)]
COMMIT, LOOK_AHEAD = 3, 12  # steps
EPISODES = 8


def hold(env: Drive, action: int, steps: int) -> tuple[float, bool]:
    """The reward for repeating an action, and whether the episode ended."""
    total = 0.0
    for _ in range(steps):
        _, rewards, terminals, truncations, _ = env.step([action])
        total += float(rewards[0])
        if terminals[0] or truncations[0]:
            return total, True
    return total, False


def search(env: Drive) -> int:
    here = env.snapshot()

    def value(action: int) -> float:
        reward, _ = hold(env, action, LOOK_AHEAD)
        env.restore(here)
        return reward

    return max(CHOICES, key=value)


def main() -> None:
    env = Drive(
        num_agents=1,
        num_maps=4,
        control_mode="control_sdc_only",
        traffic="idm",
        observation="rays",
        reward_progress=0.02,
        resample_frequency=0,
    )
    for name, policy in {"coast": lambda env: COAST, "search": search}.items():
        scores = []
        for seed in range(EPISODES):
            env.reset(seed=seed)
            ended = False
            while not ended:
                _, ended = hold(env, policy(env), COMMIT)
            scores.append(env.episode_stats()["score"][0])
        print(f"{name}: score {sum(scores) / EPISODES:.3f}")


if __name__ == "__main__":
    main()

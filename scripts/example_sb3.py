"""Train Stable-Baselines3's PPO on the Gymnasium env, and compare it with its untrained self."""

import argparse

import gymnasium
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecEnv


def make_env() -> gymnasium.Env:
    return gymnasium.make(
        "drive:Drive-v0",
        observation="rays",
        num_maps=4,
        traffic_per_world=8,
        reward_progress=0.05,
        collision_behavior="remove",
        offroad_behavior="remove",
    )


def mean_return(model: PPO, envs: VecEnv) -> float:
    envs.seed(1000)  # the same episodes each time, and others than in training
    mean, _ = evaluate_policy(model, envs, n_eval_episodes=64, deterministic=False)
    assert isinstance(mean, float)
    return mean


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=200_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    torch.set_num_threads(1)  # more only slow a network this small

    training, testing = make_vec_env(make_env, 32), make_vec_env(make_env, 16)
    model = PPO(
        "MlpPolicy",
        training,
        n_steps=64,
        batch_size=512,
        n_epochs=4,
        learning_rate=0.002,
        gamma=0.98,
        seed=arguments.seed,
        device="cpu",
    )
    print(f"mean return before: {mean_return(model, testing):.3f}")
    model.learn(arguments.steps)
    print(f"mean return after: {mean_return(model, testing):.3f}")


if __name__ == "__main__":
    main()

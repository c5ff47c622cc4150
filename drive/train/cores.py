"""How a run uses the machine: as several ranks, or as one whose envs step in worker processes."""

import dataclasses
import math
import multiprocessing
import os
import sys
from typing import Any

import torch

from drive.config.run import RunConfig
from drive.errors import ConfigError
from drive.terminal.console import warn
from drive.train import ranks
from drive.train.plan import Plan, under_launcher
from drive.workers.parallel import available_cores

# Every rank adds its minibatch to one gradient step, and larger steps teach little more.
MOST_RANKS = 8
STEPS_PER_RANK = 5_000_000  # beyond two ranks; a shorter run would be over in a few updates


def fitted_to_machine(plan: Plan) -> Plan:
    """With its number of ranks. If they cannot be forks, one process does the work of all."""
    count = rank_count(plan.config)
    config = dataclasses.replace(plan.config, train=plan.config.train.replace(ranks=count))
    plan = dataclasses.replace(plan, config=config)
    if ranks.on_gpu(config.train.device):
        if count == 1 and not under_launcher():
            return plan
    elif count == 1 or not _may_need_autograd(config) or _forks_can_learn():
        return plan
    else:
        warn(
            "torch lets no fork of this process learn any more, so the network has one core: "
            "start each run in a process of its own"
        )
    cores = available_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    workers = min(cores // config.env.num_threads, count * config.vec.num_envs)
    return dataclasses.replace(plan, merged_ranks=count, env_workers=max(workers, 1))


def rank_count(config: RunConfig) -> int:
    wanted, obstacle = config.train.ranks, _why_one_rank(config)
    if under_launcher():
        return 1
    if obstacle and wanted > 1:
        raise ConfigError(f"train.ranks is {wanted}, but {obstacle}: set it to 0 or 1")
    if obstacle or wanted:
        return max(wanted, 1)
    useful = max((config.train.steps or math.inf) / STEPS_PER_RANK, 2)
    return max(int(min(available_cores() / config.env.num_threads, useful, MOST_RANKS)), 1)


def _why_one_rank(config: RunConfig) -> str | None:
    if sys.platform != "linux":
        return "only on Linux are ranks started without torchrun"
    if multiprocessing.current_process().daemon:
        return "a daemonic process cannot start others"
    if config.vec.backend != "serial":
        return f"the {config.vec.backend} back end has workers of its own"
    if config.train.threads > 1:
        return "torch's threads do not survive a fork, so train.threads must be 1"
    return None


def _may_need_autograd(config: RunConfig) -> bool:
    """It does not if the policy is a `FusedMlp`, and so is the anchor that it would clone."""
    env, policy = config.env, config.policy
    kind = policy.network, policy.lstm, env.action_type, env.observation
    return kind != ("mlp", False, "discrete", "rays")


def _forks_can_learn() -> bool:
    """Beside a GPU, torch refuses a backward pass in the fork of a process that has made one."""
    if not (child := os.fork()):
        try:
            torch.zeros((), requires_grad=True).backward()
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def cores_in_use(config: RunConfig, rank_count: int, workers: int) -> int:
    """With so many `workers` in each rank's vector."""
    busy = rank_count * max(workers * config.env.num_threads, config.train.threads)
    on_this_machine = not under_launcher() and config.vec.backend != "ray"
    return min(busy, available_cores()) if on_this_machine else busy


def vec_settings(plan: Plan) -> dict[str, Any]:
    """The `[vec]` table for the envs of this process."""
    vec = plan.config.vec
    envs = vec.num_envs * plan.merged_ranks
    if not plan.env_workers or vec.backend != "serial":
        return vec.to_dict()
    # Two halves take turns, so that one steps while the network acts for the other.
    half = None if envs % 2 else envs // 2
    return vec.to_dict() | {
        "num_envs": envs,
        "backend": "multiprocessing",
        "num_workers": vec.num_workers or plan.env_workers,
        "batch_size": vec.batch_size or half,
    }

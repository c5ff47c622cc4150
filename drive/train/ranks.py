"""The processes that `torchrun` starts. Without it there is one."""

import os
from typing import Any, Self

import numpy as np
import torch
import torch.distributed as dist
from numpy.typing import NDArray

from drive.errors import ConfigError


class Ranks:
    """Every rank must make the same calls in the same order."""

    def __init__(self, device: str) -> None:
        if device == "cuda" and not torch.cuda.is_available():
            raise ConfigError("device is 'cuda', but torch finds no GPU")
        self.device = torch.device("cpu")
        if device != "cpu" and torch.cuda.is_available():
            index, gpus = int(os.environ.get("LOCAL_RANK", 0)), torch.cuda.device_count()
            if index >= gpus:
                raise ConfigError(f"local rank {index} has no GPU of its own: torch finds {gpus}")
            self.device = torch.device("cuda", index)
            torch.cuda.set_device(self.device)
        self.rank, self.count = 0, 1
        # Some schedulers set WORLD_SIZE for every job; only a launcher gives a rank as well.
        if "RANK" in os.environ and int(os.environ.get("WORLD_SIZE", 1)) > 1:
            dist.init_process_group("nccl" if self.device.type == "cuda" else "gloo")
            self.rank, self.count = dist.get_rank(), dist.get_world_size()

    def add_up(self, tensor: torch.Tensor) -> None:
        """Replace a tensor on `device` by its sum over the ranks."""
        if self.count > 1:
            dist.all_reduce(tensor)

    def sums(self, *numbers: Any) -> NDArray[np.float64]:
        tensor = torch.tensor(numbers, dtype=torch.float64, device=self.device)
        self.add_up(tensor)
        return tensor.cpu().numpy()

    def gather(self, value: Any) -> list[Any]:
        """Each rank's value, in rank order."""
        values = [value] * self.count
        if self.count > 1:
            dist.all_gather_object(values, value)
        return values

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self.count > 1:
            dist.destroy_process_group()

"""The processes that `torchrun` starts. Without it there is one."""

import contextlib
import datetime
import os
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import torch
import torch.distributed as dist
from numpy.typing import NDArray

from drive.errors import ConfigError, DriveError, WorkerError

# The others wait while the first rank validates, which can outlast NCCL's ten minutes.
_PATIENCE = datetime.timedelta(hours=2)


class Ranks:
    """Every rank must make the same calls in the same order.

    So work that can fail on one rank alone belongs in `together` or `deferring`.
    """

    def __init__(self, device: str) -> None:
        self.device = _own_device(device)
        self.rank, self.count = 0, 1
        self._deferred: Exception | None = None
        self._shared: Exception | None = None  # the failure that all ranks know of
        with contextlib.ExitStack() as stack:
            if self.device.type == "cuda":
                stack.enter_context(torch.cuda.device(self.device))
            # Some schedulers set WORLD_SIZE for every job; only a launcher gives a rank as well.
            if "RANK" in os.environ and int(os.environ.get("WORLD_SIZE", 1)) > 1:
                if not dist.is_initialized():  # a group of the caller's stays the caller's
                    backend = "nccl" if self.device.type == "cuda" else "gloo"
                    dist.init_process_group(backend, timeout=_PATIENCE)
                    stack.callback(dist.destroy_process_group)
                self.rank, self.count = dist.get_rank(), dist.get_world_size()
            self._resources = stack.pop_all()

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

    @contextlib.contextmanager
    def deferring(self) -> Iterator[None]:
        """Keep a failure for the next `together`, so that this rank stays in step until then."""
        try:
            yield
        except Exception as error:
            if self.count == 1:
                raise
            self._deferred = self._deferred or error

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        """Wait for every rank at the end of the block. If one has failed, all raise."""
        with self.deferring():
            yield
        own, self._deferred = self._deferred, None
        failures = self.gather(own and _sendable(own, self.rank))
        self._shared = own or next(filter(None, failures), None)
        if self._shared:
            raise self._shared

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with self._resources:
            # A rank that leaves while the first is saving can abort, and torchrun then ends the
            # others. After an error that only this rank knows of, nobody would join the wait.
            if self.count > 1 and (error is None or error is self._shared):
                dist.barrier(device_ids=[self.device.index] if self.device.type == "cuda" else None)


def _own_device(wanted: str) -> torch.device:
    if wanted == "cpu" or not torch.cuda.is_available():
        if wanted == "cuda":
            raise ConfigError("device is 'cuda', but torch finds no GPU")
        return torch.device("cpu")
    index, gpus = int(os.environ.get("LOCAL_RANK", 0)), torch.cuda.device_count()
    if index >= gpus:
        raise ConfigError(f"local rank {index} has no GPU of its own: torch finds {gpus}")
    return torch.device("cuda", index)


def _sendable(error: Exception, rank: int) -> Exception:
    """What the other ranks raise. Errors that the command prints as a line keep their kind."""
    if isinstance(error, DriveError | OSError):
        return error
    return WorkerError(f"rank {rank} raised {type(error).__name__}: {error}")

"""The processes that train one policy together."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray

from drive.errors import ConfigError, DriveError, WorkerError
from drive.train.links import Link, TorchLink
from drive.train.plan import under_launcher


class Ranks:
    """Every rank must make the same calls in the same order.

    So work that can fail on one rank alone belongs in `together` or `deferring`.
    """

    def __init__(self, device: str, link: Link | None = None) -> None:
        self.device = _own_device(device)
        self._deferred: Exception | None = None
        self._shared: Exception | None = None  # the failure that all ranks know of
        with contextlib.ExitStack() as stack:
            if self.device.type == "cuda":
                stack.enter_context(torch.cuda.device(self.device))
            self._link = TorchLink(stack) if under_launcher() else link
            self.rank, self.count = (self._link.rank, self._link.count) if self._link else (0, 1)
            self._resources = stack.pop_all()

    def add_up(self, tensor: torch.Tensor) -> None:
        """Replace a tensor on `device` by its sum over the ranks."""
        if self._link:
            self._link.add_up(tensor)

    def sums(self, *numbers: Any) -> NDArray[np.float64]:
        """Over the ranks, without a wait for the device."""
        return np.array(self.gather(numbers), np.float64).sum(axis=0)

    def gather(self, value: Any) -> list[Any]:
        """Each rank's value, in rank order."""
        return self._link.gather(value) if self._link else [value]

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
            if error is None or error is self._shared:
                self.gather(None)


def on_gpu(wanted: str) -> bool:
    return _own_device(wanted).type != "cpu"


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

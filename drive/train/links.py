"""How ranks exchange values: through torch.distributed, or as forks of one process."""

import contextlib
import datetime
import itertools
import mmap
import multiprocessing
from collections.abc import Iterator
from multiprocessing.connection import Connection
from typing import Any, Protocol

import numpy as np
import torch
import torch.distributed as dist

from drive.errors import WorkerError

# The others wait while the first rank validates, which can outlast NCCL's ten minutes.
_PATIENCE = datetime.timedelta(hours=2)
_SLOT_BYTES = 2**20  # a larger tensor is summed in pieces
_groups = itertools.count()


class Link(Protocol):
    rank: int
    count: int

    def add_up(self, tensor: torch.Tensor) -> None: ...
    def gather(self, value: Any) -> list[Any]: ...


class TorchLink:
    """Between the processes that `torchrun` starts."""

    def __init__(self, resources: contextlib.ExitStack) -> None:
        if not dist.is_initialized():  # a group of the caller's stays the caller's
            # Objects go by gloo, where they need not wait for the GPU.
            has_nccl = torch.cuda.is_available() and dist.is_nccl_available()
            backend = "cpu:gloo,cuda:nccl" if has_nccl else "gloo"
            store, rank, count = next(dist.rendezvous("env://", timeout=_PATIENCE))
            # The launcher's store still holds the addresses of this process's earlier groups.
            store = dist.PrefixStore(f"drive-{next(_groups)}", store)
            dist.init_process_group(backend, None, _PATIENCE, count, rank, store)
            resources.callback(dist.destroy_process_group)
        self.rank, self.count = dist.get_rank(), dist.get_world_size()

    def add_up(self, tensor: torch.Tensor) -> None:
        with _losing_ranks():
            dist.all_reduce(tensor)

    def gather(self, value: Any) -> list[Any]:
        values = [value] * self.count
        with _losing_ranks():
            dist.all_gather_object(values, value)
        return values


class RankLostError(WorkerError):
    """Another rank has left, or was killed."""


@contextlib.contextmanager
def _losing_ranks() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:  # Gloo has no type of its own.
        reason = str(error).partition("\n")[0]
        raise RankLostError(f"the link to another rank has failed: {reason}") from error


class ForkLink:
    """Shared memory, and a pipe from the first rank to each other one.

    It is made before the forks, and then each process calls `become`.
    """

    def __init__(self, count: int) -> None:
        self.rank, self.count = 0, count
        self._pairs = [multiprocessing.Pipe() for _ in range(count - 1)]
        self._pipes: list[Connection] = []
        memory = mmap.mmap(-1, 2 * count * _SLOT_BYTES)
        # Two sets of slots take turns, so that a quick rank overwrites none that is still read.
        self._slots = torch.from_numpy(np.frombuffer(memory, np.uint8)).view(2, count, -1)
        self._turn = 0

    def become(self, rank: int) -> None:
        """Ends that belong to others are closed, so that a death shows as the end of a pipe."""
        self.rank = rank
        self._pipes = [self._pairs[rank - 1][1]] if rank else [pair[0] for pair in self._pairs]
        for pair in self._pairs:
            for end in pair:
                if end not in self._pipes:
                    end.close()

    def close(self) -> None:
        for pair in self._pairs:
            for end in pair:
                end.close()

    def add_up(self, tensor: torch.Tensor) -> None:
        """In the order of the ranks, so that all get the same bits."""
        for piece in tensor.view(-1).split(_SLOT_BYTES // tensor.element_size()):
            self._turn ^= 1
            slots = self._slots[self._turn].view(tensor.dtype)[:, : len(piece)]
            slots[self.rank] = piece
            self.gather(None)
            piece.copy_(slots[0])
            for slot in slots[1:]:
                piece += slot

    def gather(self, value: Any) -> list[Any]:
        try:
            if self.rank:
                self._pipes[0].send(value)
                return list(self._pipes[0].recv())
            values = [value, *(pipe.recv() for pipe in self._pipes)]
            for pipe in self._pipes:
                pipe.send(values)
            return values
        except (EOFError, ConnectionError):
            raise RankLostError(
                "one of the training processes has ended; if memory ran out, lower train.ranks"
            ) from None

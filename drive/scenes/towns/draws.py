"""Random draws that are the same under every NumPy version."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import chain, repeat
from typing import TypeVar

import numpy as np

T = TypeVar("T")


class Draws:
    """Built on PCG64's raw output, which NumPy keeps fixed; its distributions may change."""

    def __init__(self, map_seed: int, index: int) -> None:
        bits = np.random.PCG64(np.random.SeedSequence(map_seed, spawn_key=(index,)))
        batches = (((bits.random_raw(512) >> np.uint64(11)) / 2.0**53).tolist() for _ in repeat(0))
        self._share: Callable[[], float] = chain.from_iterable(batches).__next__

    def uniform(self, low: float = 0.0, high: float = 1.0) -> float:
        return low + (high - low) * self._share()

    def within(self, bound: float) -> float:
        return self.uniform(-bound, bound)

    def below(self, count: int) -> int:
        return int(self.uniform(0, count))

    def chance(self, probability: float) -> bool:
        return self._share() < probability

    def perhaps(self, probability: float) -> bool:
        """Like `chance`, but what is switched off takes no draw, and so changes nothing else."""
        return probability > 0 and self.chance(probability)

    def pick(self, items: Sequence[T]) -> T:
        return items[self.below(len(items))]

    def shuffled(self, items: Iterable[T]) -> list[T]:
        return sorted(items, key=lambda _: self.uniform())

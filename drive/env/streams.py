"""An env's random numbers: a generator for each purpose, from its seed and its stream."""

import numpy as np

SCENES, STAGGER = 0, 1  # children of an env's seed sequence


def generator(seed: int, stream: int, child: int, position: int) -> np.random.PCG64:
    """Use only its raw words: NumPy keeps those, unlike its distributions, the same for good."""
    words = np.random.PCG64(np.random.SeedSequence(seed, spawn_key=(stream, child)))
    words.advance(position)
    return words


def below(word: int, bound: int) -> int:
    """A raw word as a whole number that is uniform in [0, bound)."""
    return word * bound >> 64

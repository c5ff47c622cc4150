"""The stagger, by which the envs of one training run never all change their maps together."""

from drive.env.streams import STAGGER, below, generator


def staggers_at_reset(enabled: bool, frequency: int, is_first: bool, asked: bool | None) -> bool:
    """Whether a reset starts `tick` at a random value, and not at 0.

    Only an env's first reset does, unless that reset's `options["stagger"]` says otherwise.
    `enabled` is the setting `stagger`, and `frequency` the steps between resamples.
    """
    return enabled and frequency > 0 and (is_first if asked is None else asked)


def stagger_tick(seed: int, stream: int, draw: int, frequency: int) -> int:
    """An env's `draw`-th stagger since it was seeded: uniform in [0, frequency)."""
    return below(int(generator(seed, stream, STAGGER, draw).random_raw()), frequency)

"""How long episodes and draws last, once the scenes are known."""

from typing import NamedTuple

from drive._core import Rules
from drive.config.env import EnvConfig
from drive.env.pool import Pool
from drive.errors import ConfigError

MOST_TICKS = 10**9


class Timing(NamedTuple):
    episode_length: int  # ticks of the longest episode
    resample_frequency: int  # ticks between draws, or 0 to keep the first

    def check_reports(self) -> None:
        """For the commands that report statistics."""
        if 0 < self.resample_frequency < self.episode_length:
            raise ConfigError(
                f"no episode could ever be reported: resample_frequency "
                f"({self.resample_frequency}) cuts all short of episode_length "
                f"({self.episode_length}). Raise it, or leave it out"
            )


def timing_of(config: EnvConfig, pool: Pool) -> Timing:
    longest = config.episode_length or max(map(Rules(config).episode_length, pool.log_frames))
    frequency = config.resample_frequency
    if frequency is None:
        steps = config.resample_episodes * config.steps_for(longest)
        steps = max(steps, config.resample_groups)  # Each group needs a step of its own.
        frequency = min(steps * config.action_repeat, MOST_TICKS)
    return Timing(longest, frequency)

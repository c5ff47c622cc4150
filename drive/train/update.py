"""What a callback is given after each update."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass
class Update:
    """One update of a run, as one rank sees it."""

    metrics: dict[str, Any]  # this update's line of metrics.jsonl, over all ranks
    infos: list[dict[str, Any]]  # what this rank's envs returned while the batch was played
    envs: Any  # this rank's vector, for `get_env_attr`, `set_env_attr` and `call`
    rank: int
    stopped: bool = False

    def stop(self) -> None:
        """End the run after this update, on every rank. It is saved, and can be resumed."""
        self.stopped = True


Callback = Callable[[Update], object]

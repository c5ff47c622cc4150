"""Optional copies of the metrics log: TensorBoard and Weights & Biases."""

import contextlib
import importlib
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from drive.config.run import RunConfig, TrainConfig
from drive.errors import DriveError, MissingExtraError
from drive.train.plan import storable_tables

Log = Callable[[Mapping[str, Any]], None]


def check_loggers(config: TrainConfig) -> None:
    for package, wanted in (("tensorboard", config.tensorboard), ("wandb", config.wandb != "off")):
        try:
            if wanted:
                importlib.import_module(package)
        except ImportError:
            raise MissingExtraError(f"train.{package} needs: pip install {package}") from None


@contextlib.contextmanager
def open_loggers(config: RunConfig, folder: Path, steps: int) -> Iterator[Log]:
    """A function that logs a row of metrics, for a run that goes on from `steps`."""
    with contextlib.ExitStack() as stack:
        board = own_run = callers_run = None
        if config.train.tensorboard:
            from torch.utils.tensorboard import SummaryWriter

            board = SummaryWriter(str(folder / "tensorboard"), purge_step=steps + 1)
            stack.callback(board.close)
        if config.train.wandb != "off":
            callers_run = importlib.import_module("wandb").run
            if callers_run is None:
                own_run = stack.enter_context(_start_wandb(config, folder))

        def log(row: Mapping[str, Any]) -> None:
            known = {key: value for key, value in row.items() if value is not None}
            if board:
                for key, value in known.items():
                    board.add_scalar(key, value, row["steps"])
            if own_run:
                own_run.log(known, step=row["steps"])
            if callers_run:  # it counts steps in its own way, and would drop rows below its count
                callers_run.log(known)

        yield log


def _start_wandb(config: RunConfig, folder: Path) -> Any:
    """Each resume is a run of its own, in the folder's group."""
    wandb = importlib.import_module("wandb")
    group = f"{folder.absolute().name}-{zlib.crc32(bytes(folder.absolute())):08x}"
    try:
        return wandb.init(
            mode=config.train.wandb,
            dir=folder,
            group=group,
            config=storable_tables(config),
            settings=wandb.Settings(silent=True, console="off"),
        )
    except wandb.Error as error:
        raise DriveError(f"Weights & Biases: {error}") from None

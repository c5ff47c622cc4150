"""A run's folder. A failed write never stops training, nor harms what is already there."""

import contextlib
import json
import tempfile
from pathlib import Path
from typing import Any, Self

from drive.config.run import RunConfig
from drive.config.toml import Tables, differences, write_config
from drive.errors import ConfigError, DriveError, FormatError
from drive.files import atomic_write
from drive.files.lock import locked
from drive.storage.checkpoint import (
    CHECKPOINT_FILE,
    CONFIG_FILE,
    CURVE_FILE,
    KEPT_FOLDER,
    METRICS_FILE,
    POLICY_FILE,
    RUN_FILES,
    Checkpoint,
)
from drive.terminal.console import warn
from drive.train.curve import draw_curve

LOCK_FILE = ".lock"
RUNS = Path("runs")
_DRAFTS = [f".{name}.*.partial" for name in RUN_FILES] + [f"{KEPT_FOLDER}/.*.npz.*.partial"]
Row = dict[str, Any]


def check_unused(path: Path) -> None:
    if path.exists() and not path.is_dir():
        raise ConfigError(f"{path} is a file; --out names a folder")
    for name in RUN_FILES:
        if (path / name).exists():
            advice = "add --resume to carry on, or " if name == CHECKPOINT_FILE else ""
            raise ConfigError(f"{path} already holds a {name}: {advice}choose another --out")


def claim_numbered() -> Path:
    """Make the next of runs/1, runs/2 ... Of runs that start together, only one can make each."""
    RUNS.mkdir(exist_ok=True)
    number = max((int(run.name) for run in RUNS.iterdir() if run.name.isdecimal()), default=0)
    while True:
        number += 1
        with contextlib.suppress(FileExistsError):
            (RUNS / str(number)).mkdir()
            return RUNS / str(number)


def read_resumable(path: Path) -> Checkpoint:
    if not (path / CHECKPOINT_FILE).is_file():
        raise ConfigError(f"{path} holds no {CHECKPOINT_FILE}: leave out --resume to start a run")
    checkpoint = Checkpoint.read(path / CHECKPOINT_FILE)
    if checkpoint.meta.config is None:
        raise FormatError(f"{path / CHECKPOINT_FILE}: holds only a policy, so cannot be resumed")
    return checkpoint


def _keep_config(file: Path, tables: Tables) -> None:
    """A file that already says so stays as it is, with the user's comments."""
    try:
        if not file.exists() or differences(file, tables):
            write_config(file, tables)
    except UnicodeEncodeError:
        file.unlink(missing_ok=True)  # the next resume would take an outdated one for an edit
        warn(f"{CONFIG_FILE} is not written: TOML cannot hold a path that is not UTF-8")


class RunFolder:
    """Held by one process at a time."""

    def __init__(self, path: Path, config: RunConfig, start: Checkpoint, resumed: bool) -> None:
        self.path, self._config = path, config
        path.mkdir(parents=True, exist_ok=True)
        self._lock = contextlib.ExitStack()
        try:
            taken = ConfigError(f"{path} is in use by another drive train")
            file = self._lock.enter_context((path / LOCK_FILE).open("a"))
            self._lock.enter_context(locked(file, taken))
            # Another run may have come and gone while this one was loading its scenes.
            if not resumed:
                check_unused(path)
            elif read_resumable(path).meta.position != start.meta.position:
                raise ConfigError(f"{path} was changed by another drive train: resume again")
            for draft in (draft for pattern in _DRAFTS for draft in path.glob(pattern)):
                draft.unlink()  # left by a kill
            # The checkpoint is first: whatever else a killed run leaves, it can be resumed.
            start.write(path / CHECKPOINT_FILE)
            _keep_config(path / CONFIG_FILE, start.meta.config or {})
            self.rows = self._rows_up_to(start.meta.position.updates)
            self._rewrite_metrics()
        except BaseException:
            self._lock.close()
            raise

    def _rows_up_to(self, update: int) -> list[Row]:
        """Later rows describe work that was lost, and the last line may be cut short."""
        rows = []
        with contextlib.suppress(FileNotFoundError):
            for line in (self.path / METRICS_FILE).read_bytes().splitlines():
                with contextlib.suppress(ValueError, KeyError, TypeError):
                    if (row := json.loads(line))["update"] <= update:
                        rows.append(row)
        return rows

    def _rewrite_metrics(self) -> None:
        with atomic_write(self.path / METRICS_FILE) as file:
            file.writelines(f"{json.dumps(row)}\n".encode() for row in self.rows)
        self._metrics_whole = True

    def log(self, row: Row) -> None:
        self.rows.append(row)
        if self._metrics_whole:
            try:
                with (self.path / METRICS_FILE).open("a") as file:
                    file.write(f"{json.dumps(row)}\n")
            except OSError:
                self._metrics_whole = False  # made up for by the next save

    def save(self, checkpoint: Checkpoint, last: bool = False) -> None:
        try:
            checkpoint.write(self.path / CHECKPOINT_FILE)
        except OSError as error:
            if last:
                raise self._rescue(checkpoint, error) from None
            warn(f"{error}; the previous checkpoint stands, and training goes on")
            return
        try:
            policy = checkpoint.policy_only()
            policy.write(self.path / POLICY_FILE)
            if self._config.train.keep_policies:
                policy.write(self.path / KEPT_FOLDER / f"{policy.meta.position.steps:012}.npz")
            if not self._metrics_whole:
                self._rewrite_metrics()
            draw_curve(self.rows, self.path / CURVE_FILE)
        except OSError as error:
            warn(f"{error}; the checkpoint itself is saved")

    def _rescue(self, checkpoint: Checkpoint, error: OSError) -> DriveError:
        try:
            elsewhere = Path(tempfile.mkdtemp(prefix="drive-")) / CHECKPOINT_FILE
            checkpoint.write(elsewhere)
        except OSError:
            return DriveError(f"{error}; the previous checkpoint stands: make room and --resume")
        return DriveError(f"{error}; saved as {elsewhere} instead: move it to {self.path}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._lock.close()

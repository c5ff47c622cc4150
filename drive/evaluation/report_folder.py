"""The files of a report, and how they are told from others of the same names."""

import re
from pathlib import Path

from drive.errors import ConfigError
from drive.files import PathLike, check_writable, user_path

INDEX, SCENES = "index.html", "scenes.csv"
_REPLAY_NAME = re.compile(r"worst-([1-9]\d*)\.html")
_PAGE = rb'<!doctype html>.*%b.*<script id="data" type="application/json">'
# How each begins, in every release.
_BEGINNINGS = {INDEX: _PAGE % rb"<title>Evaluation of ", SCENES: rb"scene,n,(driving_)?score,"}
_REPLAY_BEGINNING = _PAGE % rb"<canvas "
_HEAD_BYTES = 1 << 16


def replay_name(rank: int) -> str:
    """A scene's id may be anything, so it names no file."""
    return f"worst-{rank}.html"


def report_files(folder: PathLike, replays: int) -> list[Path]:
    """The page, the CSV, and those of the first `replays` replays that are there already."""
    folder = user_path(folder)
    earlier = [path for rank, path in _replays(folder).items() if rank <= replays]
    return [folder / INDEX, folder / SCENES, *earlier]


def check_report(folder: PathLike, replays: int) -> None:
    """Refuse a folder in which a report would replace what no report wrote."""
    check_writable(folder, folder=True)
    for path in report_files(folder, replays):
        if path.exists() and not _is_of_a_report(path):
            raise ConfigError(
                f"{path}: is not part of a report, and would be replaced: choose another folder"
            )


def remove_replays_after(folder: Path, last: int) -> None:
    for rank, path in _replays(folder).items():
        if rank > last and _is_of_a_report(path):
            path.unlink()


def _replays(folder: Path) -> dict[int, Path]:
    matches = ((_REPLAY_NAME.fullmatch(path.name), path) for path in folder.glob("worst-*.html"))
    return {int(match[1]): path for match, path in matches if match}


def _is_of_a_report(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    return bool(re.match(_BEGINNINGS.get(path.name, _REPLAY_BEGINNING), head, re.DOTALL))

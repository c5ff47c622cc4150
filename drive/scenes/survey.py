"""Listing the scenes of many files for a batch job, which reports a bad file and goes on."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeVar

from drive.errors import MissingExtraError, SceneError
from drive.scenes.load import (
    Finder,
    PathLike,
    Source,
    files_at,
    naming,
    no_scenes_error,
    sources_in,
)
from drive.scenes.readers.formats import Format
from drive.workers.parallel import available_cores

Result = TypeVar("Result")

_SCENES_PER_WORKER = 16  # fewer are read sooner than a process starts


class Failure(NamedTuple):
    file: str
    error: str  # names the file too


@dataclass
class Survey:
    sources: list[Source] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    strays: list[tuple[Path, str]] = field(default_factory=list)  # each with what it is

    def workers(self) -> int:
        """As many as are of use."""
        return max(1, min(available_cores(), len(self.sources) // _SCENES_PER_WORKER))


def survey(paths: Iterable[PathLike], skip: Callable[[Path], bool] = lambda _: False) -> Survey:
    """Find the scenes without reading them. Only a path that cannot be listed raises."""
    found = Survey()
    for path in paths:
        before = len(found.sources) + len(found.failures)
        strays, finder = [], Finder()
        for file in files_at(path):
            if skip(file):
                continue
            try:
                kind = finder.identify(file)
                if isinstance(kind, Format):
                    found.sources.extend(sources_in(file.absolute(), kind))  # keeps those before
                else:
                    strays.append((file, kind))
            except SceneError as error:
                found.failures.append(Failure(str(file.absolute()), str(error)))
        if len(found.sources) + len(found.failures) == before:
            found.failures.append(Failure(str(path), str(no_scenes_error(path, strays))))
        else:
            found.strays += strays
    used = {file for source in found.sources if not source.index for file in source.files()}
    found.strays = [(file, what) for file, what in found.strays if file.absolute() not in used]
    return found


def or_failure(function: Callable[[Source], Result], source: Source) -> Result | Failure:
    """Whatever goes wrong with one scene must not end a job that runs for hours."""
    try:
        with naming(source):
            return function(source)
    except MissingExtraError:  # it would fail every file of the format
        raise
    except SceneError as error:
        return Failure(str(source.path), str(error))
    except Exception as error:
        return Failure(str(source.path), f"{source}: {type(error).__name__}: {error}")

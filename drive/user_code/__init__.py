"""The user's classes and functions, named as `package.module:attribute` or `file.py:attribute`."""

import contextlib
import functools
import hashlib
import importlib
import importlib.util
import os
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from drive.errors import ConfigError, DriveError
from drive.files import user_path


class UserCodeError(DriveError):
    """The user's code raised. Commands print `user_traceback()` before the message."""

    _sent_traceback = ""  # pickling drops `__cause__`, so a worker sends it as text

    def user_traceback(self) -> str:
        if self._sent_traceback or self.__cause__ is None:
            return self._sent_traceback
        return "".join(traceback.format_exception(self.__cause__))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args, vars(self) | {"_sent_traceback": self.user_traceback()}


class _NotFoundError(ConfigError):
    """There is no such module or file, so none of the user's code has run."""


@contextlib.contextmanager
def running(what: str) -> Iterator[None]:
    """Report an exception as that of the user's code called `what`.

    What that code prints goes to standard error, as standard output is for a command's result.
    """
    before, sys.stdout = sys.stdout, sys.stderr
    try:
        yield
    except (UserCodeError, _NotFoundError):
        raise
    except (Exception, SystemExit) as error:  # a script may parse our arguments, and exit
        raise UserCodeError(f"{what} raised {type(error).__name__}: {error}") from error
    finally:
        if before is not sys.stderr:  # unlike `redirect_stdout`, safe when threads overlap
            sys.stdout = before


@contextlib.contextmanager
def noting(what: str) -> Iterator[None]:
    """For an object that was passed in Python, whose owner may catch its exceptions by type."""
    try:
        yield
    except Exception as error:
        error.add_note(f"Raised by {what}")
        raise


def is_reference(text: str) -> bool:
    module, colon, attribute = text.rpartition(":")
    return bool(colon) and _is_dotted(attribute) and (module.endswith(".py") or _is_dotted(module))


def from_anywhere(reference: str) -> str:
    """The same reference, with a file's path made absolute."""
    module, _, attribute = reference.rpartition(":")
    return f"{user_path(module).absolute()}:{attribute}" if module.endswith(".py") else reference


def load_attribute(reference: str, setting: str) -> Any:
    """Import what `reference` names. `setting` is where the user gave it, for messages."""
    if not is_reference(reference):
        raise ConfigError(
            f"{setting} must be package.module:attribute or file.py:attribute, not {reference!r}"
        )
    name, _, attribute = reference.rpartition(":")
    with running(f"{setting} {reference}: importing {name}"):
        module = _run_file(name, setting) if name.endswith(".py") else _import(name, setting)
    try:
        return functools.reduce(getattr, attribute.split("."), module)
    except AttributeError:
        raise ConfigError(f"{setting} {reference}: {name} has no attribute {attribute!r}") from None


def _is_dotted(text: str) -> bool:
    return all(part.isidentifier() for part in text.split("."))


def _search_too(folder: Path) -> None:
    """Last on the path, so that a file of the user's hides no installed package."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def _import(name: str, setting: str) -> ModuleType:
    _search_too(Path.cwd())  # as `python -m` does, and an installed command does not
    importlib.invalidate_caches()
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):  # one that the user's module imports
            raise
        raise _NotFoundError(f"{setting}: there is no module {error.name!r}") from None


def _run_file(file: str, setting: str) -> ModuleType:
    """Once for each process. The file may import its neighbours, as a script may."""
    path = user_path(file).resolve()
    if not path.is_file():
        raise _NotFoundError(f"{setting}: there is no file {file}")
    name = f"_user_{hashlib.sha256(os.fsencode(path)).hexdigest()[:12]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        _search_too(path.parent)
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]

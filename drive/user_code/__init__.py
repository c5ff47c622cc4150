"""The user's classes and functions, named as `package.module:attribute` or `file.py:attribute`."""

import contextlib
import functools
import hashlib
import importlib
import os
import sys
import traceback
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from drive.errors import ConfigError, DriveError
from drive.files import user_path
from drive.user_code.modules import OwnModules, imported_by_program


class UserCodeError(DriveError):
    """The user's code raised. Commands print `user_traceback()` before the message."""

    _sent_traceback = ""  # pickling drops `__cause__`, so a worker sends it as text

    def user_traceback(self) -> str:
        if self._sent_traceback or self.__cause__ is None:
            return self._sent_traceback
        return "".join(traceback.format_exception(self.__cause__))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args, vars(self) | {"_sent_traceback": self.user_traceback()}


class RefusalError(ConfigError):
    """The user's code cannot be used. The message names it and says why, so needs no traceback."""


@contextlib.contextmanager
def running(what: str) -> Iterator[None]:
    """Report an exception as that of the user's code called `what`.

    What that code prints goes to standard error, as standard output is for a command's result.
    """
    before, sys.stdout = sys.stdout, sys.stderr
    try:
        yield
    except (UserCodeError, RefusalError):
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


class UserCode:
    """What a reference names, run from its files as they are now, with modules of its own.

    Only a module that the program has imported itself is taken as it is. A pickle holds the
    source, so a worker runs the same code whatever happens to the files. `setting` is where the
    user gave the reference, for messages.
    """

    def __init__(self, reference: str, setting: str, modules: OwnModules | None = None) -> None:
        if not is_reference(reference):
            raise ConfigError(
                f"{setting} must be package.module:attribute or file.py:attribute, "
                f"not {reference!r}"
            )
        name, _, attribute = reference.rpartition(":")
        self._reference, self._setting = from_anywhere(reference), setting
        self._script = user_path(name).resolve() if name.endswith(".py") else None
        self.modules = modules or OwnModules(self._script.parent if self._script else None)
        self.is_programs = not (modules or self._script) and imported_by_program(name)
        self.in_main = name == "__main__"
        with running(f"{setting} {reference}: importing {name}"), self.in_use():
            module = self._import(name)
        self.file: str | None = getattr(module, "__file__", None)
        try:
            self.value: Any = functools.reduce(getattr, attribute.split("."), module)
        except AttributeError:
            raise ConfigError(
                f"{setting} {reference}: {name} has no attribute {attribute!r}"
            ) from None

    def in_use(self) -> contextlib.AbstractContextManager[None]:
        """Surrounds a call of the code, so that it finds its own modules by any means."""
        return contextlib.nullcontext() if self.is_programs else self.modules.in_use()

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self._reference, self._setting, self.modules)

    def _import(self, name: str) -> ModuleType:
        importlib.invalidate_caches()
        if self._script:
            if not (str(self._script) in self.modules.sources or self._script.is_file()):
                raise RefusalError(f"{self._setting}: there is no file {name}")
            digest = hashlib.sha256(os.fsencode(self._script)).hexdigest()
            return self.modules.run_file(f"_user_{digest[:12]}", self._script)
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError as error:
            if not f"{name}.".startswith(f"{error.name}."):  # The user's module imports this one.
                raise
            raise RefusalError(f"{self._setting}: there is no module {error.name!r}") from None


@functools.lru_cache(maxsize=8)
def _reopen(reference: str, setting: str, modules: OwnModules) -> UserCode:
    """A worker on Ray unpickles the code for every task, and should import it once."""
    return UserCode(reference, setting, modules)


_classes: dict[tuple[str, tuple[str, ...]], OwnModules] = {}


def load_attribute(reference: str, setting: str) -> Any:
    """For classes, of which many objects are made: imported again only after an edit."""
    name = from_anywhere(reference).rpartition(":")[0]
    key = name, () if name.endswith(".py") else tuple(map(os.path.abspath, ["", *sys.path]))
    known = _classes.get(key)
    code = UserCode(reference, setting, known if known and not known.edited() else None)
    if not code.is_programs:
        _classes[key] = code.modules
        code.modules.publish()
    return code.value


def _is_dotted(text: str) -> bool:
    return all(part.isidentifier() for part in text.split("."))

"""Modules of its own for each piece of the user's code, so that two `params.py` never meet.

Python has one `sys.modules` and one `sys.path`. While a piece runs, they hold its modules and its
folders in place of the program's. Libraries are shared.
"""

import builtins
import contextlib
import importlib.util
import os
import sys
import threading
import uuid
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, ClassVar

from drive.user_code.origins import folder_of, is_installed, spec_of, users_modules


class OwnModules:
    """`sources` has the bytes of each file that was imported, by its path.

    A script finds the files in `beside` first. Other code looks in the current folder last.
    """

    _turn = threading.RLock()
    _current: ClassVar["OwnModules | None"] = None

    def __init__(self, beside: Path | None) -> None:
        path = [os.path.abspath(entry) for entry in sys.path]  # noqa: PTH100
        self._home = str(beside or Path.cwd())
        self._path = [self._home, *path] if beside else [*path, self._home]
        self._identity = uuid.uuid4()
        self.sources: dict[str, bytes] = {}
        self._modules: dict[str, ModuleType] = {}
        self._others: tuple[int, list[str]] = (
            0,
            [],
        )  # The size of `sys.modules`, and whom to hide.

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        if OwnModules._current is self:  # Its own threads must not wait for it.
            yield
            return
        with self._turn:
            if self._others[0] != len(sys.modules):
                self._others = len(sys.modules), list(users_modules(self._home))
                _add_libraries(self._path, sys.path)
            if _Finder not in sys.meta_path:
                sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder)
            hidden = _take([*self._others[1], *self._modules])
            sys.modules.update(self._modules)
            outer, path, count = OwnModules._current, sys.path, len(sys.modules)
            OwnModules._current, sys.path = self, self._path
            try:
                yield
            finally:
                imported = count != len(sys.modules)
                self._modules = _take(
                    list(users_modules(self._home) if imported else self._modules)
                )
                OwnModules._current, self._path, sys.path = outer, sys.path, path
                sys.modules.update(hidden)
                if imported:
                    _add_libraries(path, self._path)

    def run_file(self, name: str, file: Path) -> ModuleType:
        if name not in sys.modules:
            spec = importlib.util.spec_from_file_location(
                name, file, loader=_Loader(name, file, self)
            )
            assert spec and spec.loader
            sys.modules[name] = self._modules[name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[name])
        return sys.modules[name]

    def edited(self) -> bool:
        files = {Path(file): source for file, source in self.sources.items()}
        return any(not file.is_file() or file.read_bytes() != was for file, was in files.items())

    def publish(self) -> None:
        """Let `pickle` find their classes, under the names that the program does not use."""
        with self._turn:
            for name, module in self._modules.items():
                if not imported_by_program(name.partition(".")[0]):
                    sys.modules[name] = _published[name] = module

    def import_statement(self, *arguments: Any, **keywords: Any) -> ModuleType:
        """Their `__import__`, for code that is called without `in_use`, such as a method."""
        with self.in_use():
            return builtins.__import__(*arguments, **keywords)

    def find(self, name: str, within: Sequence[str] | None) -> ModuleSpec | None:
        if within is None:  # A file of the user's hides no library.
            elsewhere = PathFinder.find_spec(
                name, [each for each in sys.path if each != self._home]
            )
            if elsewhere and elsewhere.has_location and not folder_of(elsewhere):
                return elsewhere
        spec = PathFinder.find_spec(name, within)
        top = spec_of(sys.modules.get(name.partition(".")[0])) if within else spec
        if spec and spec.origin and type(spec.loader) is SourceFileLoader and folder_of(top):
            spec.loader = _Loader(name, Path(spec.origin), self)
        return spec

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_modules": {}, "_others": (0, [])}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, OwnModules) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)


_published: dict[str, ModuleType] = {}


def imported_by_program(name: str) -> bool:
    return sys.modules.get(name) not in (None, _published.get(name))


class _Finder:
    @staticmethod
    def find_spec(name: str, within: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        return OwnModules._current.find(name, within) if OwnModules._current else None


class _Loader(SourceFileLoader):
    """Reads a file once, and never its bytecode, which misses an edit within the same second."""

    def __init__(self, name: str, file: Path, owner: OwnModules) -> None:
        super().__init__(name, str(file))
        self._owner = owner

    def get_code(self, name: str | None) -> CodeType:
        sources = self._owner.sources
        if self.path not in sources:
            sources[self.path] = self.get_data(self.path)
        return compile(sources[self.path], self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._owner.import_statement}
        super().exec_module(module)


def _take(names: list[str]) -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in names if name in sys.modules}


def _add_libraries(path: list[str], other: list[str]) -> None:
    """Some libraries lengthen the path as they are imported, and a worker has its own."""
    path += [entry for entry in other if entry not in path and is_installed(entry)]

"""Telling the user's modules, which they edit, from libraries, which a process imports once."""

import functools
import inspect
import sys
import sysconfig
import time
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from pathlib import Path
from types import ModuleType

import cloudpickle

_LIBRARIES = (Path(sysconfig.get_path("stdlib")), Path(__file__).parents[1])
_STARTED = time.time() - time.process_time()  # The process is at least as old as this.


@functools.cache
def is_installed(folder: str) -> bool:
    path = Path(folder)
    return (
        any(map(path.is_relative_to, _LIBRARIES))
        or not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
        or any(path.glob("*.dist-info"))
    )


def spec_of(module: object) -> ModuleSpec | None:
    return inspect.getattr_static(module, "__spec__", None)  # This wakes no lazy module.


def folder_of(spec: ModuleSpec | None) -> str | None:
    """The folder in which a top-level module or package was found, if that is the user's."""
    if spec is None or spec.name == "drive":
        return None
    file = [spec.origin] if spec.has_location and spec.origin else []
    folders = [str(Path(place).parent) for place in spec.submodule_search_locations or file]
    return folders[0] if folders and not any(map(is_installed, folders)) else None


def users_modules(home: str | None = None) -> dict[str, ModuleType]:
    """Those of `sys.modules`. A package with compiled parts is a library, except in `home`."""
    modules = sys.modules.copy()
    folders = {name: folder_of(spec_of(modules[name])) for name in modules if "." not in name}
    folders["__main__"] = folders["__mp_main__"] = None
    packages = {name: top for name in modules if folders.get(top := name.partition(".")[0])}
    compiled = {
        top
        for name, top in packages.items()
        if isinstance(getattr(spec_of(modules[name]), "loader", None), ExtensionFileLoader)
        and folders[top] != home
    }
    return {name: modules[name] for name, top in packages.items() if top not in compiled}


def program_was_edited() -> bool:
    """Whether a worker that imported the program's modules might find other code in them."""
    specs = map(spec_of, users_modules().values())
    files = (Path(spec.origin) for spec in specs if spec and spec.has_location and spec.origin)
    return any(file.exists() and file.stat().st_ctime > _STARTED for file in files)


def dumps_with_code(value: object) -> bytes:
    """A pickle that holds the user's functions and classes themselves, instead of their names."""
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = {
        module
        for name, module in users_modules().items()
        if getattr(module, "__name__", None) == name and name not in registered
    }
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(value)
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)

"""Builds the peer for benchmarks: PufferDrive's first version, from PufferLib's source archive.

Everything goes into a folder that the caller throws away. It needs Linux on x86-64, a C compiler,
and PufferLib itself (drive install-training).
"""

import contextlib
import importlib
import io
import os
import subprocess
import sys
import sysconfig
import tarfile
import types
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from drive.puffer import import_pufferlib
from drive.puffer.installer import PUFFERLIB_VERSION, build_environment

PACKAGE = "pufferlib.ocean.gpudrive"
SOURCE = Path(f"pufferlib-{PUFFERLIB_VERSION}")


def download(folder: Path) -> Path:
    options = ["--quiet", "--no-deps", "--no-build-isolation", "--dest", str(folder)]
    command = [sys.executable, "-m", "pip", "download", *options, f"pufferlib=={PUFFERLIB_VERSION}"]
    with build_environment() as env:
        subprocess.run(command, env=env, check=True, cwd=folder, stdout=sys.stderr)
    return folder / f"{SOURCE}.tar.gz"


def build(folder: Path, scenes: Sequence[Path], archive: Path | None) -> None:
    """Compile the peer as its own setup.py would, and convert JSON scenes with its converter."""
    with tarfile.open(archive or download(folder)) as source:
        wanted = ("/ocean/gpudrive/", "/ocean/env_binding.h", "/raylib-")
        members = [member for member in source if any(part in member.name for part in wanted)]
        source.extractall(folder, members, filter="data")
    code = folder / SOURCE / PACKAGE.replace(".", "/")
    [raylib] = (folder / SOURCE).glob("raylib-*")
    includes = [raylib / "include", np.get_include(), sysconfig.get_path("include")]
    flags = ["-O2", "-flto", "-shared", "-fPIC", "-w", "-DNDEBUG", "-DPLATFORM_DESKTOP"]
    inputs = [code / "binding.c", raylib / "lib/libraylib.a", *(f"-I{path}" for path in includes)]
    command = [os.environ.get("CC", "cc"), *flags, *map(str, inputs), "-lm"]
    subprocess.run([*command, "-o", str(code / "binding.so")], check=True)

    maps = folder / "resources/gpudrive/binaries"
    maps.mkdir(parents=True)
    with contextlib.redirect_stdout(io.StringIO()):
        for number, scene in enumerate(scenes):
            load(folder).load_map(str(scene), str(maps / f"map_{number:03d}.bin"))


def load(folder: Path) -> Any:
    """The peer's module. Its env finds its maps only while `folder` is the current one."""
    import_pufferlib()
    for name in (PACKAGE.rpartition(".")[0], PACKAGE):  # the installed copy was built without them
        package = types.ModuleType(name)
        package.__path__ = [str(folder / SOURCE / name.replace(".", "/"))]
        sys.modules.setdefault(name, package)
    return importlib.import_module(f"{PACKAGE}.gpudrive")

"""Install the unmodified PufferLib 3.0.0 beside the Python that runs this script.

A plain `pip install pufferlib` downgrades NumPy and Gymnasium, brings two logging services, and
downloads raylib and Box2D for games that drive does not use. This leaves all of that out.
"""

import contextlib
import importlib.metadata
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

VERSION = "3.0.0"
TORCH = "torch==2.13.0"
NEEDED = {
    "torch": TORCH,
    "gym": "gym==0.23",
    **{name: name for name in ("numpy", "gymnasium", "setuptools", "wheel")},
    **{name: name for name in ("psutil", "rich", "rich_argparse", "pyro-ppl")},
    "matplotlib": "matplotlib>=3.8",  # for `drive train`, whose extra this script stands in for
}
# PufferLib's extension is tied to the torch that it was built with, which this file names.
STAMP = Path(sys.prefix, ".pufferlib-torch")


def installed(name: str) -> str | None:
    try:
        return importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        return None


def python(*arguments: str, env: dict[str, str] | None = None, quiet: bool = False) -> bool:
    """Whether that Python command succeeds. Importing PufferLib litters its folder."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, *arguments]
        return not subprocess.run(command, env=env, cwd=folder, capture_output=quiet).returncode


def pip_install(*arguments: str, env: dict[str, str] | None = None) -> None:
    if not python("-m", "pip", "install", "--quiet", *arguments, env=env):
        sys.exit(f"pip could not install {' '.join(arguments)}")


def path_without_nvcc(scratch: Path) -> str:
    """PATH with each folder that holds nvcc replaced by links to its other programs."""
    folders = []
    for number, folder in enumerate(map(Path, os.get_exec_path())):
        if shutil.which("nvcc", path=folder):
            stand_in = scratch / f"bin{number}"
            stand_in.mkdir()
            for program in folder.absolute().iterdir():
                if program.name != "nvcc":
                    (stand_in / program.name).symlink_to(program)
            folder = stand_in
        folders.append(str(folder))
    return os.pathsep.join(folders)


@contextlib.contextmanager
def build_environment() -> Iterator[dict[str, str]]:
    """The variables under which PufferLib's setup.py runs."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        # With NO_OCEAN, PufferLib's setup.py reads this name without having defined it.
        patch = "import builtins\nbuiltins.c_extension_paths = []\n"
        (scratch / "sitecustomize.py").write_text(patch)
        path = os.pathsep.join(filter(None, [name, os.environ.get("PYTHONPATH")]))
        env = os.environ | {"NO_OCEAN": "1", "PYTHONPATH": path}
        if not python("-c", "import torch; assert torch.version.cuda", quiet=True):
            env["PATH"] = path_without_nvcc(scratch)  # or it builds kernels that cannot load
        yield env


def build() -> None:
    options = "--no-build-isolation", "--no-deps", "--no-cache-dir", "--force-reinstall"
    with build_environment() as env:
        pip_install(*options, f"pufferlib=={VERSION}", env=env)


def works(quiet: bool) -> bool:
    check = "import torch, pufferlib.vector, pufferlib.pufferl"
    return installed("pufferlib") == VERSION and python("-c", check, quiet=quiet)


def main() -> None:
    if missing := [wanted for name, wanted in NEEDED.items() if not installed(name)]:
        print(f"Installing {' '.join(missing)}", flush=True)
        pip_install(*missing)
    torch = str(installed("torch"))
    if installed("pufferlib") == VERSION and STAMP.exists() and STAMP.read_text() == torch:
        return
    if not works(quiet=True):
        print(f"Building PufferLib {VERSION} against torch {torch}, about a minute", flush=True)
        build()
        if not works(quiet=True) and not works(quiet=False):
            sys.exit("PufferLib was installed, but cannot be imported")
    if os.access(STAMP.parent, os.W_OK):
        STAMP.write_text(torch)


if __name__ == "__main__":
    main()

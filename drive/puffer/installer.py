"""Installs the unmodified PufferLib 3.0.0 beside the running Python, for its trainer and vectors.

A plain `pip install pufferlib` downgrades NumPy and Gymnasium, brings two logging services, and
downloads raylib and Box2D for games that drive does not use. This leaves all of that out.
"""

import contextlib
import importlib.metadata
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

PUFFERLIB_VERSION = "3.0.0"
# The `train` extra, and what else PufferLib builds with and imports. A package that is installed
# stays as it is, unless it is older than this.
REQUIREMENTS = [
    *("torch>=2.4", "matplotlib>=3.8"),
    *("gym>=0.23", "psutil", "pyro-ppl", "rich", "rich-argparse", "setuptools", "wheel"),
]
# Where one of these has to be installed, it is the release that the tests run with.
TESTED = {"torch": "torch==2.13.0", "gym": "gym==0.23"}


def install_training() -> str:
    """Install what is missing, and describe the result. Raises ChildProcessError if that fails."""
    if wanted := unmet_requirements():
        _say(f"Installing {' '.join(wanted)}")
        install(*wanted)
    both = f"PufferLib {PUFFERLIB_VERSION} with torch {_installed('torch')}"
    # PufferLib's extension is tied to the torch that it was built with, so only a trial tells.
    if _installed("pufferlib") != PUFFERLIB_VERSION or _try_pufferlib().returncode:
        _say(f"Building {both}, which needs a C++ compiler and about a minute")
        options = "--no-build-isolation", "--no-deps", "--no-cache-dir", "--force-reinstall"
        with build_environment() as env:
            install(*options, f"pufferlib=={PUFFERLIB_VERSION}", env=env)
        if (trial := _try_pufferlib()).returncode:
            _say(trial.stderr)
            raise ChildProcessError(f"{both} was installed, but cannot be imported: see above")
    return f"{both} is ready"


def unmet_requirements() -> list[str]:
    """What to install in place of the packages that are missing or too old."""
    unmet = []
    for requirement in REQUIREMENTS:
        name, _, oldest = requirement.partition(">=")
        version = _installed(name)
        if version is None or _numbers(version) < _numbers(oldest):
            unmet.append(TESTED.get(name, requirement))
    if TESTED["torch"] in unmet and _installed("triton"):
        # The old torch brought it. A new CPU build would leave it in place, and fail to import it.
        unmet.append("triton>=3")
    return unmet


def install(*arguments: str, env: dict[str, str] | None = None) -> None:
    """`pip install`, also in an environment without pip, such as uv makes."""
    command = [sys.executable, "-m", "pip", "install"]
    if not importlib.util.find_spec("pip"):
        if uv := shutil.which("uv"):
            command = [uv, "pip", "install", "--python", sys.executable]
        elif _python("-m", "ensurepip").returncode:
            raise ChildProcessError(f"{sys.executable} has no pip, and uv is not on PATH")
    if subprocess.run([*command, "--quiet", *arguments], env=env).returncode:
        raise ChildProcessError(f"could not install {' '.join(arguments)}: see above")


@contextlib.contextmanager
def build_environment() -> Iterator[dict[str, str]]:
    """The variables under which PufferLib's setup.py runs."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        # With NO_OCEAN, PufferLib's setup.py reads this name without having defined it.
        patch = "import builtins\nbuiltins.c_extension_paths = []\n"
        (scratch / "sitecustomize.py").write_text(patch)
        env = os.environ | {
            "NO_OCEAN": "1",
            "PYTHONPATH": os.pathsep.join(filter(None, [name, os.environ.get("PYTHONPATH")])),
            # Debug information for torch's headers would slow the build.
            "CPPFLAGS": f"-g0 {os.environ.get('CPPFLAGS', '')}",
        }
        if not _can_build_for_gpu():
            env["PATH"] = _path_without_nvcc(scratch)  # PufferLib tries whenever it finds nvcc
        yield env


def _can_build_for_gpu() -> bool:
    """Torch compiles CUDA only for a GPU that it sees, with an nvcc of its own major version."""
    if not shutil.which("nvcc"):
        return False
    check = "import torch; assert torch.cuda.is_available(); print(torch.version.cuda)"
    cuda = _numbers(_python("-c", check).stdout)
    return bool(cuda) and f"release {cuda[0]}." in subprocess.getoutput("nvcc --version")


def _path_without_nvcc(scratch: Path) -> str:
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


def _try_pufferlib() -> subprocess.CompletedProcess[str]:
    return _python("-c", "import torch, pufferlib.vector, pufferlib.pufferl")


def _python(*arguments: str) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as folder:  # importing PufferLib litters the current one
        command = [sys.executable, *arguments]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def _installed(name: str) -> str | None:
    try:
        return importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        return None


def _numbers(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)]


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)

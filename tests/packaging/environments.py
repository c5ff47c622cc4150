"""New virtual environments, apart from the clone and from the one that runs the tests."""

import json
import os
import re
import shutil
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
CORE_TESTS = ["tests/env", "tests/storage", "tests/adapters", "tests/stored", "tests/scenes/towns"]
# These spend nearly all their time inside the C core, and `make test` runs them.
LEFT_OUT = [
    "tests/env/traffic",
    *(f"tests/env/test_{name}" for name in ("surface", "raster", "blame", "comfort", "contact")),
    "tests/env/test_lifecycle.py::test_memory_is_flat",
    "tests/env/test_real_scenes.py::test_the_bytes_depend_on_no_instruction_set",
]
TEST_TOOLS = ["pytest", "hypothesis", "shapely", "defusedxml", "pettingzoo"]


def run(*command, cwd=None, status=0, **extra_variables):
    # Without CI, tests that need PufferLib are skipped.
    hidden = ("CI", "PYTHONPATH", "PYTHONDONTWRITEBYTECODE", "VIRTUAL_ENV")
    variables = {k: v for k, v in os.environ.items() if k not in hidden and "PYTEST" not in k}
    result = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=variables | extra_variables,
        capture_output=True,
        text=True,
    )
    output = f"{result.stdout[-6000:]}\n{result.stderr[-3000:]}"
    assert result.returncode == status, f"{command}\n{output}"
    return result


def copy_sources(target):
    """The files that a commit of the working tree would hold."""
    listing = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listing.stdout.split("\0"):
        if (ROOT / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, target / name)
    return target


def _candidates(version, scratch):
    name = f"python{version}"
    yield sys.executable
    yield shutil.which(name)
    for finder in (["pyenv", "whence", "--path", name], ["uv", "python", "find", version]):
        if shutil.which(finder[0]):
            yield from subprocess.run(finder, capture_output=True, text=True).stdout.splitlines()
    if shutil.which("micromamba"):
        run("micromamba", "create", "-yq", "-p", scratch, "-c", "conda-forge", f"python={version}")
        yield scratch / "bin" / name


def find_python(version, scratch):
    check = f"import ensurepip, platform; assert platform.python_version().startswith('{version}.')"
    for python in filter(None, _candidates(version, scratch)):
        if not subprocess.run([python, "-c", check], capture_output=True).returncode:
            return python
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"found no Python {version}")


class Environment:
    def __init__(self, folder, version):
        self.folder, self.python = folder, folder / "venv/bin/python"
        run(find_python(version, folder / "conda"), "-m", "venv", folder / "venv")

    def install(self, *requirements):
        run(self.python, "-m", "pip", "install", "--no-compile", *requirements, cwd=self.folder)

    def drive(self, *words, **options):
        return run(self.python.with_name("drive"), *words, cwd=self.folder, **options)

    def versions(self):
        folders = list(map(str, self.folder.glob("venv/lib/*/site-packages")))
        return {each.name.lower(): each.version for each in distributions(path=folders)}

    def check_first_use(self):
        """Imports, rolls out and replays, from a read-only folder."""
        assert not {"torch", "pufferlib", "cython"} & set(self.versions())
        drive, here = self.python.with_name("drive"), self.folder / "read-only"
        here.mkdir(0o555)
        before = here.stat().st_mtime_ns
        imported = run(self.python, "-c", "import drive", cwd=here)
        assert imported.stdout == imported.stderr == ""

        small = "--config", "pretrained", "--policy", "pretrained", "--env.num-maps", 2
        result = run(drive, "rollout", *small, "--steps", 160, "--json", cwd=here)
        assert json.loads(result.stdout)["digest"]
        run(drive, "render", *small, "--out", self.folder / "replay.html", cwd=here)
        viewer = (ROOT / "drive/view/web/viewer.js").read_text(encoding="utf-8")
        assert viewer.strip() in (self.folder / "replay.html").read_text(encoding="utf-8")
        assert here.stat().st_mtime_ns == before  # root could write in spite of the mode

    def run_core_tests(self, *others):
        """Against the installed package: the copy has no sources to import by mistake."""
        tree = copy_sources(self.folder / "tree")
        shutil.rmtree(tree / "drive")
        ignored = (f"--deselect={start}" for start in LEFT_OUT)
        result = run(self.python, "-m", "pytest", "-q", *CORE_TESTS, *others, *ignored, cwd=tree)
        print(self.versions(), result.stdout)
        return int(re.search(r"(\d+) passed", result.stdout)[1])


class UvEnvironment(Environment):
    """Has no pip. The tests' own uv must be on PATH."""

    def __init__(self, folder, version):
        self.folder, self.python = folder, folder / "venv/bin/python"
        run("uv", "venv", "--python", find_python(version, folder / "conda"), folder / "venv")

    def install(self, *requirements):
        run("uv", "pip", "install", "--python", self.python, *requirements, cwd=self.folder)

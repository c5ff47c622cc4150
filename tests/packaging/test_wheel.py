"""The source archive and the wheel built from it, and installing the rest from that wheel."""

import json
import os
import shlex
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.packaging.environments import TEST_TOOLS, Environment, UvEnvironment, copy_sources, run

pytestmark = pytest.mark.packaging
OLDEST = ["numpy==1.26.*", "gymnasium==0.29.1"]


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    return copy_sources(tmp_path_factory.mktemp("sources"))


@pytest.fixture(scope="module")
def names(sources):
    return {path.relative_to(sources).as_posix() for path in sources.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    return Environment(tmp_path_factory.mktemp("oldest"), "3.11")


@pytest.fixture(scope="module")
def dist(sources, names, environment):
    """`build` makes the archive first, and the wheel from that."""
    builder = environment.folder / "builder"  # kept out of the environment under test
    environment.install("--target", builder, "build")
    run(environment.python, "-m", "build", "--outdir", sources / "dist", sources, cwd=builder)
    return sources / "dist"


@pytest.fixture
def with_wheel(dist, tmp_path, monkeypatch):
    """Makes an environment of that kind, and installs the wheel in it."""
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)  # for uv
    if links := os.environ.get("PIP_FIND_LINKS"):
        monkeypatch.setenv("UV_FIND_LINKS", links)

    def make(kind, *others, extra=""):
        [wheel] = dist.glob("*.whl")
        environment = kind(tmp_path, "3.11")
        environment.install(f"{wheel}{extra}", *others)
        return environment

    yield make
    shutil.rmtree(tmp_path / "venv")  # up to 6 GB


def test_the_archive_holds_everything(dist, names):
    [path] = dist.glob("*.tar.gz")
    with tarfile.open(path) as archive:
        held = {name.partition("/")[2] for name in archive.getnames()}
    assert names - held == {".ci/run", ".gitignore"}


def test_the_wheel_holds_everything(dist, names):
    [path] = dist.glob("*.whl")
    with zipfile.ZipFile(path) as wheel:
        held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    wanted = {name for name in names if name.startswith("drive/") and not name.endswith(".pyx")}
    presets = {n.replace("configs/", "drive/presets/") for n in names if n.startswith("configs/")}
    [extension] = [name for name in held if name.endswith(".so")]
    assert held - {extension, "drive/_core.pyx"} == wanted | presets


def test_the_wheel_works_with_the_oldest_dependencies(dist, environment):
    environment.install(*dist.glob("*.whl"), *OLDEST)
    environment.check_first_use()
    environment.install(*TEST_TOOLS, *OLDEST)
    assert environment.run_core_tests() > 200


def test_the_advice_for_a_missing_extra_works_without_a_clone_or_pip(with_wheel):
    environment = with_wheel(UvEnvironment)
    adapter = environment.python, "-c", "import drive.adapters.pettingzoo_env"
    advice = run(*adapter, cwd=environment.folder, status=1).stderr.rpartition(": run ")[2]
    run(*shlex.split(advice), cwd=environment.folder, VIRTUAL_ENV=str(environment.folder / "venv"))
    run(*adapter, cwd=environment.folder)


@pytest.mark.parametrize("uv_on_path", [True, False])
def test_the_installer_needs_no_pip(with_wheel, uv_on_path):
    environment = with_wheel(UvEnvironment)
    code = "from drive.puffer.installer import install; install('psutil')"
    path = os.environ["PATH"] if uv_on_path else str(environment.python.parent)
    run(environment.python, "-c", code, cwd=environment.folder, PATH=path)
    assert "psutil" in environment.versions()
    assert ("pip" in environment.versions()) != uv_on_path


@pytest.mark.install_training
@pytest.mark.parametrize(
    ("kind", "extra", "before", "torch_after"),
    [
        pytest.param(Environment, "", [], "2.13.0", id="pip"),
        pytest.param(UvEnvironment, "", [], "2.13.0", id="uv"),
        pytest.param(Environment, "[train]", ["torch==2.14.1"], "2.14.1", id="extra-cuda"),
        pytest.param(UvEnvironment, "", ["torch==2.4.0", *OLDEST], "2.4.0", id="oldest"),
        pytest.param(UvEnvironment, "", ["torch==2.3.1"], "2.13.0", id="too-old"),
    ],
)
def test_from_the_wheel_to_a_trained_policy(with_wheel, kind, extra, before, torch_after):
    """On Linux the index's torch is a CUDA build, so this also covers nvcc without a GPU."""
    environment = with_wheel(kind, *before, extra=extra)
    train = "train", "--steps", 2000, "--env.num-maps", 2, "--env.num-agents", 32, "--out", "run"
    assert "run drive install-training" in environment.drive(*train, status=1).stderr

    kept = environment.versions()
    environment.drive("install-training")
    after = environment.versions()
    assert after["torch"].partition("+")[0] == torch_after
    assert {name: after[name] for name in ("numpy", "gymnasium")}.items() <= kept.items()
    assert ("pip" in after) == ("pip" in kept)
    assert environment.drive("install-training").stderr == ""  # nothing left to do

    assert json.loads(environment.drive(*train, "--json").stdout)["steps"] >= 2000
    environment.drive("rollout", "--policy", "run", "--env.num-maps", 2, "--steps", 10)

"""The source archive and the wheel built from it, and installing the rest from that wheel."""

import json
import os
import shlex
import shutil
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path

import pytest

from tests.packaging.environments import (
    ROOT,
    TEST_TOOLS,
    Environment,
    UvEnvironment,
    copy_sources,
    run,
)

pytestmark = pytest.mark.packaging
# These lean on what old releases lack: NumPy's large integers, and functions sent to workers.
OLDEST_ONLY = ["tests/evaluation/test_sim_agents.py", "tests/vector/test_subclasses.py"]
TRAIN = "train", "--steps", 2000, "--env.num-maps", 2, "--env.num-agents", 32, "--out", "run"


def oldest(*extras):
    """The first release that pyproject.toml allows of each dependency, and of these extras'."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    lists = [project["dependencies"], *(project["optional-dependencies"][name] for name in extras)]
    return [requirement.replace(">=", "==") for each in lists for requirement in each]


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
    environment.install(*dist.glob("*.whl"), *oldest())
    environment.check_first_use()
    environment.install(*TEST_TOOLS, *oldest("waymo", "opendrive", "pettingzoo"))
    assert environment.run_core_tests(*OLDEST_ONLY) > 200


def test_the_train_extra_trains_without_pufferlib_or_a_compiler(with_wheel):
    environment = with_wheel(Environment, "torch==2.13.0", extra="[train]")
    assert "pufferlib" not in environment.versions()
    words = *TRAIN, "--train.ranks", 2, "--json"
    trained = environment.drive(*words, PATH=str(environment.python.parent))
    assert json.loads(trained.stdout)["steps"] >= 2000
    assert (environment.folder / "run/learning_curve.png").exists()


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
        pytest.param(UvEnvironment, "", ["torch==2.4.0", *oldest()], "2.4.0", id="oldest"),
        pytest.param(UvEnvironment, "", ["torch==2.3.1"], "2.13.0", id="too-old"),
    ],
)
def test_from_the_wheel_to_a_trained_policy(with_wheel, kind, extra, before, torch_after):
    """On Linux the index's torch is a CUDA build, so this also covers nvcc without a GPU."""
    environment = with_wheel(kind, *before, extra=extra)
    trainer = "import drive.puffer as p; p.import_pufferlib('pufferlib.pufferl')"
    missing = run(environment.python, "-c", trainer, cwd=environment.folder, status=1)
    assert "run drive install-training" in missing.stderr

    kept = environment.versions()
    environment.drive("install-training")
    after = environment.versions()
    assert after["torch"].partition("+")[0] == torch_after
    assert {name: after[name] for name in ("numpy", "gymnasium")}.items() <= kept.items()
    assert ("pip" in after) == ("pip" in kept)
    assert environment.drive("install-training").stderr == ""  # nothing left to do

    run(environment.python, "-c", trainer, cwd=environment.folder)
    assert json.loads(environment.drive(*TRAIN, "--json").stdout)["steps"] >= 2000
    environment.drive("rollout", "--policy", "run", "--env.num-maps", 2, "--steps", 10)

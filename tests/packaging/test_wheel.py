"""The source archive and the wheel built from it, beside the oldest supported dependencies."""

import tarfile
import zipfile

import pytest

from tests.packaging.environments import TEST_TOOLS, Environment, copy_sources, run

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

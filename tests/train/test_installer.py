"""What the installer decides. tests/packaging has it install for real."""

import shutil
import sys
import tomllib

import pytest

from drive.errors import MissingExtraError, require
from drive.puffer.installer import REQUIREMENTS, build_environment, unmet_requirements
from tests.helpers.running import ROOT, python


def test_the_installer_brings_the_train_extra():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert set(project["optional-dependencies"]["train"]) <= set(REQUIREMENTS)


@pytest.mark.parametrize(
    ("version", "replaced"),
    [("1.13.1", True), ("2.3.1+cu121", True), ("2.4.0a0+git1", False), ("2.10.0+cpu", False)],
)
def test_only_a_torch_that_is_too_old_is_replaced(tmp_path, monkeypatch, version, replaced):
    record = tmp_path / f"torch-{version}.dist-info"
    record.mkdir()
    (record / "METADATA").write_text(f"Name: torch\nVersion: {version}\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert ("torch==2.13.0" in unmet_requirements()) == replaced


@pytest.mark.slow
def test_without_a_gpu_the_build_sees_every_program_but_nvcc(tmp_path, monkeypatch):
    for name in ("nvcc", "c++"):
        (tmp_path / name).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with build_environment() as env:
        assert shutil.which("c++", path=env["PATH"])
        assert not shutil.which("nvcc", path=env["PATH"])


@pytest.mark.parametrize(
    ("module", "extra", "advice"),
    [
        ("torch", "train", "pip install 'torch>=2.4' .*"),
        ("shapely", "opendrive", "pip install 'defusedxml>=0.7' 'shapely>=2'"),
    ],
)
def test_advice_needs_neither_a_clone_nor_drive_on_an_index(monkeypatch, module, extra, advice):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(MissingExtraError, match=f"{advice}$"):
        require(module, extra, "This")


@pytest.mark.slow
def test_pufferlibs_trainer_does_not_take_nvcc_for_a_gpu_kernel(pufferlib, tmp_path):
    import torch

    if torch.cuda.is_available():
        pytest.skip("the kernel may have been built")
    (tmp_path / "nvcc").touch(0o755)
    code = "import drive.puffer as p; print(p.import_pufferlib('pufferlib.pufferl').ADVANTAGE_CUDA)"
    result = python("-c", code, PATH=str(tmp_path))
    assert result.stdout == "False\n", result.stderr


@pytest.mark.slow
def test_importing_pufferlibs_trainer_leaves_ctrl_c_alone(pufferlib):
    code = (
        "import signal, drive.puffer as p; signal.signal(signal.SIGINT, print); "
        "p.import_pufferlib('pufferlib.pufferl'); assert signal.getsignal(signal.SIGINT) is print"
    )
    result = python("-c", code)
    assert result.returncode == 0, result.stderr

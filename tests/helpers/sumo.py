"""Maps made by SUMO's own programs, with the manual's recipe."""

import os
import re
import shlex
import shutil
import subprocess

import pytest

from drive import load_scenes
from tests.helpers.running import ROOT

MANUAL = ROOT / "docs" / "opendrive.md"


@pytest.fixture
def netconvert(tmp_path):
    """Run the command of the manual, on another source or with more options."""
    if not shutil.which("netconvert"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("SUMO's netconvert is not installed")
    command = re.search(r"^netconvert .*?[^\\]$", MANUAL.read_text(), re.M | re.S)[0]

    def convert(*options, replace=("", "")):
        words = shlex.split(command.replace("\\\n", "").replace(*replace))
        subprocess.run([*words, *options], cwd=tmp_path, check=True, capture_output=True)
        return load_scenes(tmp_path / "city.xodr")[0]

    return convert


def _from_network(netconvert, path):
    return netconvert(replace=("--osm-files city.osm", shlex.join(["--sumo-net-file", str(path)])))


@pytest.fixture
def cologne(netconvert, data_dir):
    return _from_network(netconvert, data_dir / "sumo" / "cologne8.net.xml")


@pytest.fixture
def sumo_grid(netconvert, tmp_path):
    command = (
        "netgenerate --grid --grid.number 3 -L 2 --tls.guess --xml-validation never -o net.xml"
    )
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    return _from_network(netconvert, tmp_path / "net.xml")

"""The user's policies and networks, through the commands."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from drive.scenes.pack import write_pack
from tests.helpers import view_scenes as scenes
from tests.helpers.commands import drive
from tests.helpers.running import ROOT

SOURCE = """
import numpy as np

print("none of this is in the JSON")
coast = lambda observations: print("nor this") or np.full(len(observations), 45)
short = lambda observations: [45]

def faulty(observations):
    return {}["speed"]
"""
SCENES = ("--map-dir", "a.pack")
OUTPUTS = {"rollout": "out.npz", "eval": "out.csv", "render": "out.html"}
GRU = f"{ROOT}/scripts/example_network.py:Gru"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "own_package").mkdir()
    for name in ("own.py", "own_package/inner.py"):
        (tmp_path / name).write_text(SOURCE)
    write_pack(
        tmp_path / "a.pack",
        [scenes.scene(id, scenes.CRASHES, scenes.PARKED, scenes.ARRIVES) for id in "ab"],
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    yield tmp_path
    for name in ("own", "own_package", "own_package.inner"):
        sys.modules.pop(name, None)


def page_data(path):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', path.read_text())[1])


def replayed_elsewhere(report):
    """The data of the page that the report's first command makes, in a shell in another folder."""
    data = page_data(report / "index.html")
    command = f"{data['command']} {data['scenes'][0]['flag']}"
    command = command.replace("drive render", f"{sys.executable} -m drive render")
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    subprocess.run(command, shell=True, cwd=report, env=environment, check=True)
    return page_data(report / "replay.html")


@pytest.mark.parametrize("command", OUTPUTS)
def test_a_function_plays_as_the_built_in_that_it_copies(capsys, command):
    words = [
        command,
        *SCENES,
        *(["--steps", 91, "--env.num_agents", 4] if command == "rollout" else []),
        "--policy",
    ]
    results = [drive(capsys, *words, name)[1] for name in ("coast", "own:coast", "own.py:coast")]
    assert len({(result["n"], result["distance"]) for result in results}) == 1
    assert results[1]["policy"] == "own:coast"


@pytest.mark.parametrize("command", OUTPUTS)
@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--policy", "nowhere:coast"], 2, "no module 'nowhere'"),
        (["--policy", "own:nothing"], 2, "no attribute 'nothing'"),
        (["--policy", "own:short"], 2, "policy own:short returned .* shape"),
        (["--policy", "own:faulty"], 1, r'(?s)return \{\}\["speed"\].*own:faulty raised KeyError'),
        (["--policy.network", GRU], 2, "Gru is not used"),
    ],
)
def test_bad_policies_are_named_and_nothing_is_written(capsys, command, flags, status, message):
    result = drive(capsys, command, *SCENES, *flags, "--out", OUTPUTS[command])
    assert result[0] == status and re.search(message, result[2])
    assert not Path(OUTPUTS[command]).exists()


def test_a_policys_module_is_no_output(capsys, folder):
    assert drive(capsys, "eval", *SCENES, "--others", "own:coast", "--out", "own.py")[0] == 2
    assert (folder / "own.py").read_text() == SOURCE


@pytest.mark.slow
def test_a_fault_of_the_others_comes_back_from_a_worker(capsys):
    flags = ["--others", "own:faulty", "--workers", 2, "--trajectories", "t.npz"]
    status, _, error = drive(capsys, "eval", *SCENES, *flags)
    assert status == 1 and 'return {}["speed"]' in error and not Path("t.npz").exists()


@pytest.mark.slow
def test_a_reports_command_finds_both_policies_from_another_folder(capsys, folder):
    words = ["eval", *SCENES, "--policy", "own:coast", "--others", "own_package.inner:coast"]
    assert drive(capsys, *words, "--report", "r", "--workers", 2)[:2] == drive(capsys, *words)[:2]
    again, worst = replayed_elsewhere(folder / "r"), page_data(folder / "r" / "worst-1.html")
    assert again["objects"] == worst["objects"] and again["episodes"] == 1


@pytest.mark.slow
def test_ray_plays_the_others_too(capsys, ray_address):
    words = ["eval", *SCENES, "--policy", "idm", "--others", "own:coast"]
    assert drive(capsys, *words, "--ray", ray_address)[:2] == (0, drive(capsys, *words)[1])


@pytest.mark.slow
def test_a_gru_is_trained_and_reported_alike_on_one_worker_and_two(train, capsys, folder):
    assert train(folder / "run", "--policy.network", GRU)[0] == 0
    words = ["eval", *SCENES, "--policy", folder / "run", "--env.episode_length", 20]
    status, _, error = drive(capsys, *words)
    assert status == 2 and "add --policy.network" in error
    words += ["--policy.network", GRU]
    one, two = (drive(capsys, *words, "--workers", n, "--report", n)[1] for n in (1, 2))
    assert one == two and one["n"] == 4
    for name in ("index.html", "worst-1.html"):
        assert (folder / "1" / name).read_bytes() == (folder / "2" / name).read_bytes()
    assert GRU in page_data(folder / "1" / "index.html")["command"]
    for role in ("--others", "--baseline"):
        assert drive(capsys, *words, "--policy", "idm", role, "run")[0] == 0
    for command in ("rollout", "render"):
        assert drive(capsys, command, *words[1:], "--steps", 3)[0] == 0

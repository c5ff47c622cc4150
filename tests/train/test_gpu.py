"""The path that a GPU takes, on a stand-in for one."""

import json

import pytest

from tests.helpers.running import python

pytestmark = pytest.mark.slow
HORIZON = 16


@pytest.fixture(scope="module")
def probe(torch, small_config, tmp_path_factory):
    done = python("-m", "tests.train.gpu_probe", tmp_path_factory.mktemp("gpu"), small_config)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout) | {"shown": done.stderr}


@pytest.mark.parametrize("name", ["mlp", "bfloat16", "continuous", "set", "cnn", "lstm", "cores"])
def test_the_weights_are_the_cpus_and_the_host_waits_once_a_step_and_an_update(probe, name):
    run = probe[name]
    assert run["same"] and run["device"] == "standin:0"
    assert (run["downloads"], run["blocking uploads"]) == (HORIZON * run["batches"] + 1, 0)


@pytest.mark.parametrize("name", ["cores", "resumed"])
def test_one_process_takes_on_all_ranks_and_steps_their_envs_on_all_cores(probe, name):
    assert [probe[name][key] for key in ("envs", "workers", "batches", "cores")] == [4, 3, 2, 3]
    assert "training on standin:0 in float32, with 3 cores" in probe["shown"]


def test_a_process_that_has_learnt_beside_a_gpu_can_train_on_the_cpu_again(probe):
    assert [probe[name]["envs"] for name in ("first", "second", "usual")] == [2, 4, 2]
    assert probe["second"]["steps"] >= 1400 and "so the network has one core" in probe["shown"]

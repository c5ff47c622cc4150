"""Ranks that a run starts by itself."""

import os
import signal

import pytest

import drive.train
from drive.config.run import RunConfig
from drive.config.toml import read_config
from drive.errors import ConfigError, WorkerError
from drive.storage.checkpoint import Checkpoint
from tests.helpers.training import metrics, weights

pytestmark = pytest.mark.usefixtures("torch")


@pytest.fixture
def run(small_config, tmp_path, monkeypatch):
    monkeypatch.setattr("drive.train.folder.draw_curve", lambda rows, path: None)

    def run(name, ranks=2, **keywords):
        out = tmp_path / name
        return drive.train.train(out, config=small_config, train={"ranks": ranks}, **keywords)

    return run


@pytest.mark.parametrize(
    ("cores", "tables", "count"),
    [
        (1, {}, 1),
        (3, {}, 3),
        (64, {}, 8),
        (64, {"train": {"steps": 1000}}, 2),
        (64, {"train": {"steps": 20_000_000}}, 4),
        (1, {"train": {"ranks": 12}}, 12),
        (6, {"env": {"num_threads": 2}}, 3),
        (6, {"train": {"threads": 2}}, 1),
        (6, {"vec": {"backend": "multiprocessing"}}, 1),
    ],
)
def test_the_default_is_a_rank_for_each_core(monkeypatch, cores, tables, count):
    from drive.train.cores import rank_count

    monkeypatch.setattr("drive.train.cores.available_cores", lambda: cores)
    config = RunConfig.resolve(read_config("default"), {"train": {"device": "cpu"}}, tables)
    assert rank_count(config) == count


def test_ranks_that_cannot_be_started_are_refused(run):
    with pytest.raises(ConfigError, match=r"train\.ranks is 2, but the multiprocessing back end"):
        run("a", vec={"backend": "multiprocessing"})


def test_a_tensor_larger_than_the_shared_memory_is_summed(torch):
    from drive.train.links import ForkLink

    link, values = ForkLink(2), torch.arange(700_001.0)
    if not (child := os.fork()):
        try:
            link.become(1)
            link.add_up(2 * values)
        finally:
            os._exit(0)
    link.become(0)
    link.add_up(values)
    os.waitpid(child, 0)
    link.close()
    assert torch.equal(values, 3 * torch.arange(700_001.0))


@pytest.mark.slow
def test_a_seed_and_a_count_give_the_same_weights_and_ranks_share_no_stream(run, tmp_path):
    def note(update):
        (tmp_path / str(update.rank)).write_text(str(update.envs.get_env_attr("stream")))

    result = run("a", 3, steps=4000, callback=note)
    assert [(tmp_path / rank).read_text() for rank in "012"] == ["[0, 1]", "[2, 3]", "[4, 5]"]
    assert result["steps"] == metrics(tmp_path / "a")[-1]["steps"] >= 4000
    assert read_config(tmp_path / "a/config.toml")["train"]["ranks"] == 3
    run("b", 3, steps=4000)
    run("c", 2, steps=4000)
    a, b, c = (weights(tmp_path / name / "policy.npz") for name in "abc")
    assert a == b != c
    assert run("a", 2, steps=6000, resume=True)["steps"] >= 6000


@pytest.mark.parametrize(
    ("fail", "message"),
    [
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "rank 2 was killed by signal 9"),
        (lambda: 1 / 0, "rank 2 raised ZeroDivisionError"),
    ],
)
@pytest.mark.slow
def test_a_rank_that_fails_ends_the_run_and_it_is_saved(run, tmp_path, fail, message):
    def callback(update):
        if (update.rank, update.metrics["update"]) == (2, 2):
            fail()

    with pytest.raises(WorkerError, match=message):
        run("a", 3, steps=10**9, callback=callback)
    assert Checkpoint.read(tmp_path / "a/checkpoint.npz").meta.position.updates == 2

"""What a resume makes of the run's config.toml."""

import pytest

from drive.config.toml import read_config
from drive.errors import ConfigError
from drive.storage.checkpoint import Checkpoint
from drive.train import train as train_in_python
from tests.helpers.training import metrics


@pytest.fixture
def run(train, tmp_path):
    train(tmp_path / "run", "--steps", 1, "--train.anneal_lr", "false")
    return tmp_path / "run"


def edit(run, *changes):
    text = (run / "config.toml").read_text()
    for old, new in changes:
        assert text.count(old) == 1
        text = text.replace(old, new)
    (run / "config.toml").write_text(text)
    return text


def test_an_edit_acts_and_is_kept_with_its_comment(run):
    text = edit(
        run,
        ("learning_rate = 0.005", "learning_rate = 0.001  # calmer"),
        ("reward_goal = 1.0", "reward_goal = 3"),
        ("\nsteps = 1\n", "\nsteps = 1200\n"),
    )
    seen = []
    note = lambda update: seen.extend(update.envs.get_env_attr("reward_goal"))  # noqa: E731
    assert train_in_python(run, resume=True, callback=note)["steps"] >= 1200
    assert set(seen) == {3} and metrics(run)[-1]["learning_rate"] == 0.001
    assert (run / "config.toml").read_text() == text

    train_in_python(run, resume=True, steps=2000)
    assert metrics(run)[-1]["learning_rate"] == 0.001
    assert read_config(run / "config.toml")["train"]["steps"] == 2000


def test_a_line_may_be_added_or_deleted(run):
    edit(run, ("\nsteps = 1\n", "\nminutes = 0.001\n"))
    train_in_python(run, resume=True)
    stored = Checkpoint.read(run / "checkpoint.npz").meta.config["train"]
    assert (stored["steps"], stored["minutes"]) == (None, 0.001)


def test_episodes_between_draws_replace_the_stored_frequency(run):
    seen = []
    note = lambda update: seen.extend(update.envs.get_env_attr("resample_frequency"))  # noqa: E731
    train_in_python(run, resume=True, steps=900, env={"resample_episodes": 3}, callback=note)
    assert set(seen) == {90}


@pytest.mark.parametrize(
    ("old", "new", "flags", "message"),
    [
        ("hidden_size = 16", "hidden_size = 32", {}, "trained with hidden_size = 16"),
        ("gamma = 0.999", "gama = 0.9", {}, r"config\.toml: \[train\] .* did you mean 'gamma'"),
        ("gamma = 0.999", "gamma = ", {}, "not valid TOML"),
        ("gamma = 0.999", "", {}, "lacks gamma"),
        ("gamma = 0.999", "gamma = 0.9", {"train": {"gamma": 0.999}}, "gamma was changed to 0.9,"),
        ("\nsteps = 1\n", "\nsteps = 9\n", {"minutes": 1}, "steps was changed to 9"),
        ("resample_episodes = 2", "resample_episodes = 3", {}, "no effect beside"),
        ("[vec]", '[vec]\nenv_class = "absent:Env"', {}, "never imports code"),
        ('network = "mlp"', 'network = "absent:Net"', {}, "never imports code"),
    ],
)
def test_an_edit_that_cannot_act_is_refused_and_kept(run, old, new, flags, message):
    edit(run, (old, new))
    files = {path: path.read_bytes() for path in run.iterdir()}
    with pytest.raises(ConfigError, match=message):
        train_in_python(run, resume=True, **flags)
    assert files == {path: path.read_bytes() for path in run.iterdir()}

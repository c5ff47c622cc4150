import codecs
import json

import numpy as np
import pytest

from drive import Drive
from drive.cli import main
from drive.errors import FormatError
from drive.scenes.pack import write_pack
from drive.storage.rollout import read_rollout
from tests.helpers.running import ROOT, python
from tests.helpers.scenes import racers
from tests.helpers.view_scenes import run_json

SMALL = ["--env.num-agents", "24", "--env.num-maps", "3", "--env.town-size", "2", "--steps", "30"]
SHORT = ["--env.episode_length=10", "--env.stagger", "false"]
CONFIG = """version = 1
[env]  # Zürich
episode_length = 10
reward_goal = 2
stagger = false
"""


@pytest.fixture
def rollout(capsys):
    def rollout(*arguments):
        assert main(["rollout", "--json", *SMALL, *map(str, arguments)]) == 0
        return json.loads(capsys.readouterr().out)

    return rollout


@pytest.mark.slow
def test_json_is_one_object_with_the_info_keys_and_a_repeatable_digest(rollout):
    result = rollout(*SHORT, "--seed", 1)
    assert (result["n"], result["episode_length"], result["agent_steps"]) == (72, 10, 720)
    rates = ("score", "completion_rate", "collision_rate", "offroad_rate")
    assert all(0 <= result[key] <= 1 for key in rates)
    other = python("-m", "drive", "rollout", "--json", *SMALL, *SHORT, "--seed=1")
    assert json.loads(other.stdout)["digest"] == result["digest"]
    assert rollout(*SHORT, "--seed", 1, "--env.num-threads", 2)["digest"] == result["digest"]
    assert rollout(*SHORT, "--seed", 2)["digest"] != result["digest"]


def test_a_run_too_short_to_score_says_so(rollout, capsys):
    result = rollout()
    assert (result["n"], result["score"]) == (0, None)
    assert main(["rollout", *SMALL]) == 0
    assert "no episode was scored" in capsys.readouterr().out


@pytest.mark.parametrize(("flags", "steps"), [("", 910), ("dt=0.5", 190), ("episode_length=7", 70)])
def test_the_steps_follow_the_episodes_length(capsys, flags, steps):
    words = ["rollout", "--json", *SMALL[:-2], *(f"--env.{flag}" for flag in flags.split())]
    assert main(words) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["steps"], result["n"] > 0) == (steps, True)


def test_scores_of_a_known_scene(rollout, tmp_path):
    write_pack(tmp_path / "race.pack", [racers(3, 500)] * 3)
    result = rollout(
        *SHORT, "--map-dir", tmp_path / "race.pack", "--policy", "coast", "--env.reward-goal", -4
    )
    assert (result["score"], result["episode_return"]) == (0.5, -2)
    assert result["agent_steps"] == 3 * 12 * (3 + 10)


@pytest.mark.parametrize("policy", ["random", "idm"])
def test_a_saved_rollout_can_be_replayed_from_its_own_metadata(rollout, tmp_path, policy):
    rollout(*SHORT, "--seed", 3, "--policy", policy, "--out", tmp_path / "new" / "run.npz")
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["run.npz"]
    with np.load(tmp_path / "new" / "run.npz") as archive:
        saved = dict(archive)
    metadata = json.loads(str(saved["metadata"]))
    env = Drive(seed=metadata["seed"], **metadata["settings"])
    env.reset()
    assert (saved["version"], len(saved["actions"])) == (2, 30)
    for step, actions in enumerate(saved["actions"]):
        for name in ("observations", "masks"):
            assert np.array_equal(saved[name][step], getattr(env, name))
        state = env.state()
        driven = state["row"] >= 0
        rows = state["row"][driven]
        for name in ("world", "id", "x", "y", "z", "heading", "speed"):
            assert np.array_equal(saved[name][step, rows], state[name][driven])
        scenes = saved["scene_ids"][saved["scene"][step, rows]]
        assert scenes.tolist() == [env.scene_ids[world] for world in state["world"][driven]]
        env.step(actions)
        for name in ("rewards", "reward_terms", "terminals", "truncations"):
            assert np.array_equal(saved[name][step], getattr(env, name))


def test_every_version_is_read_as_the_current_one(rollout, tmp_path):
    rollout("--out", tmp_path / "new.npz")
    new, old = map(
        read_rollout, (tmp_path / "new.npz", ROOT / "tests/stored/samples/rollout-1.npz")
    )
    assert (set(old), old["version"], old["id"].shape) == (set(new), 2, old["masks"].shape)
    np.savez(tmp_path / "later.npz", **new | {"version": 3})
    with pytest.raises(FormatError, match="upgrade drive"):
        read_rollout(tmp_path / "later.npz")


@pytest.mark.parametrize(
    "data",
    [
        CONFIG.encode(),
        codecs.BOM_UTF8 + CONFIG.replace("\n", "\r\n").encode(),
        CONFIG.replace("\n", "\r\n").encode("utf-16"),
    ],
)
def test_a_config_file_equals_its_flags_however_it_was_saved(rollout, tmp_path, data):
    (tmp_path / "my.toml").write_bytes(data)
    expected = rollout(*SHORT, "--env.reward-goal", 2)["digest"]
    assert rollout("--config", tmp_path / "my.toml")["digest"] == expected


def test_flags_override_and_complete_a_config_file(rollout, tmp_path):
    path = tmp_path / "my.toml"
    path.write_text(f"{CONFIG}min_goal_distance = 90\nfixed_conditioning.reward_goal = 1", "utf-8")
    flags = ["--env.max-goal-distance", 99, "--env.conditioning", "{reward_goal = [0, 2]}"]
    assert rollout("--config", path, "--env.episode-length", 5, *flags)["episode_length"] == 5


def test_a_configs_map_dir_is_relative_to_the_file(rollout, tmp_path):
    write_pack(tmp_path / "race.pack", [racers(3)] * 3)
    (tmp_path / "my.toml").write_text(f'{CONFIG}map_dir = "race.pack"', "utf-8")
    assert rollout("--config", tmp_path / "my.toml", "--policy", "coast")["episode_return"] == 2


def test_paths_may_start_at_the_home_folder(rollout, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my.toml").write_text(CONFIG, "utf-8")
    rollout("--config=~/my.toml", "--out=~/run.npz", "--steps", 2, "--env.stagger", 0)
    assert {path.name for path in tmp_path.iterdir()} == {"my.toml", "run.npz"}


def test_flags_before_the_command_are_explained(capsys):
    assert main(["--json", "rollout"]) == 2
    assert "drive rollout --json" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "config", "message"),
    [
        (["--env.num-agent", "3"], None, "did you mean 'num_agents'"),
        (["--env.dt", "fast"], None, "dt must be a number"),
        (["--env.dt", "nan"], None, "dt must be finite"),
        (["--env.stagger", "maybe"], None, "true or false"),
        (["--env.seed", "1"], None, "--seed"),
        (["--num_agents", "3"], None, "did you mean --env.num-agents?"),
        (["--map_dir=x"], None, "did you mean --map-dir?"),
        (["--step", "3"], None, "did you mean --steps?"),
        (["--env.dt"], None, "needs a value"),
        (["--train.gamma", "1"], None, "no effect"),
        (["--env.resample_frequency", "90"], None, "no episode could ever be reported"),
        (["--env.resample_frequency", "91", "--env.dt", "0.05"], None, "episode_length (182)"),
        (["--steps", "0"], None, "--steps"),
        (["--seed", "-1"], None, "--seed"),
        (["--policy", "nobody"], None, "nobody"),
        (["--map-dir", "nowhere"], None, "nowhere"),
        (["--config", "nothing"], None, "no such file or preset"),
        (["--config", "a", "--config", "b"], None, "--config takes one file"),
        (["--map-dir", "a", "--env.map_dir", "{b = 1}"], None, "cannot go with another"),
        (["--out", "."], None, "folder"),
        (["--out", ""], None, "output path is empty"),
        (["--out", "my.toml/run.npz"], b"", "my.toml is not a folder"),
        ([], b"[env]\ndt = ", "my.toml: not valid TOML"),
        ([], b"[env]\ndt = 7", "my.toml: [env] dt must be at most"),
        ([], b"[env]\nnum_agent = 7", "my.toml: [env] unknown setting"),
        ([], b"[evn]", "did you mean 'env'"),
        ([], b"dt = 0.1", "under a table"),
        ([], b"version = 2", "version 2"),
        ([], b"# \xfc", "not UTF-8"),
        ([], b'[env]\nmap_dir = "~no-such-user/maps"', "no-such-user"),
    ],
)
def test_bad_input_gets_one_line(arguments, config, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    if config is not None:
        (tmp_path / "my.toml").write_bytes(config)
        arguments = ["--config", "my.toml", *arguments]
    assert main(["rollout", "--json", *SMALL, *arguments]) != 0
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert message in err
    assert {path.name for path in tmp_path.iterdir()} <= {"my.toml"}


def test_resample_episodes_as_a_flag_replaces_the_frequency_of_a_file(tmp_path, capsys):
    (config := tmp_path / "a.toml").write_text(
        "[env]\nnum_agents = 4\nnum_maps = 1\ntown_size = 1\nstagger = false\n"
        "episode_length = 5\nresample_frequency = 100\n"
    )
    command = ["rollout", "--config", config, "--steps", 20]
    assert run_json(capsys, *command)["resample_count"] == 0
    assert run_json(capsys, *command, "--env.resample_episodes", 2)["resample_count"] == 2

"""Playing the user's env class in `eval`, `render` and `rollout`."""

import functools
import json
import re
import shlex

import numpy as np
import pytest

from drive import Drive
from drive.env.lens import Lens
from drive.errors import ConfigError
from drive.evaluation import evaluate
from drive.policies import Policy, load_policy
from drive.policies.load import PRETRAINED, as_policy
from drive.storage.checkpoint import Checkpoint
from drive.storage.rollout import read_rollout
from drive.view import record
from tests.helpers import env_classes as own
from tests.helpers.commands import drive
from tests.helpers.scene_files import write_json

OWN = own.__name__
TOWNS = {"num_maps": 2, "town_size": 1, "episode_length": 40, "max_agents_per_world": 12}
FLAGS = [f"--env.{key}={value}" for key, value in TOWNS.items()]
LANES = {"observe_lanes": True}  # On a class, a built-in baseline has the policy's observation.
play = functools.partial(evaluate, **TOWNS)


@pytest.fixture
def run(tmp_path):
    """The bundled policy, as if it had been trained on a class."""
    checkpoint = Checkpoint.read(PRETRAINED)
    checkpoint.meta.env_class = f"{OWN}:Hiding"
    checkpoint.write(tmp_path / "run.npz")
    return str(tmp_path / "run.npz")


@pytest.mark.parametrize(
    ("policy", "more"),
    [
        ("pretrained", {}),
        ("pretrained", {"action_repeat": 3, "others": "idm", "baseline": "idm", **LANES}),
        ("idm", {"others": "pretrained", "traffic": "idm"}),
        ("pdm", {"episode_length": 10}),
        ("random", {}),
    ],
)
def test_a_class_that_changes_nothing_scores_as_drive_does(policy, more):
    plain, summary = (play(policy, env_class=kind, **more).summary() for kind in (None, own.Same))
    for each in filter(None, [summary, summary.get("baseline")]):
        assert each.pop("env_class") == f"{OWN}:Same"
    assert summary == plain


@pytest.mark.parametrize("repeat", [1, 2])
def test_the_core_network_sees_what_the_class_shows(repeat):
    bundled = load_policy("pretrained")

    def start(env, seed):
        return lambda: bundled(own.hide(env.observations.copy(), env.observation_layout))

    blinded = play(Policy("blinded", start, bundled.env_settings), action_repeat=repeat).totals
    assert blinded != play(bundled, action_repeat=repeat).totals
    for kind in (own.Hiding, own.HidingInPlace):
        assert play(bundled, env_class=kind, action_repeat=repeat).totals == blinded


@pytest.mark.parametrize("kind", [own.Clocked, own.Picture])
def test_a_policy_gets_the_observations_of_a_vector(kind):
    seen = []

    def start(env, seed):
        def act():
            assert env.observations[0] in env.single_observation_space
            seen.append(env.observations == env.see(Drive.recv(env._env)[0]).astype(space.dtype))
            return env.idm_actions()

        space = env.single_observation_space
        return act

    assert play(Policy("watching", start), env_class=kind).summary()["n"] and np.all(seen[0])
    assert len(seen) > 40 and all(map(np.all, seen))
    with pytest.raises(ConfigError, match=f"pretrained was trained on .* this {kind.__name__} "):
        play("pretrained", env_class=kind)
    assert "<html" in record("idm", env_class=kind, **TOWNS).html


def outcome(summary):
    return {key: summary[key] for key in ("score", "collision_rate", "episode_return")}


def test_a_baseline_and_a_replay_play_the_class_too():
    alone = play("pretrained", env_class=own.Hiding)
    compared = play("idm", baseline="pretrained", env_class=own.Hiding).summary()["baseline"]
    assert outcome(compared) == outcome(alone.summary())
    for scene, totals in alone.totals.items():
        assert (
            record("pretrained", scene, env_class=own.Hiding, **TOWNS)._recording.totals == totals
        )


@pytest.mark.parametrize("kind", [own.Hiding, own.HidingInPlace])
def test_a_policy_that_is_started_by_hand_sees_what_the_class_returns(kind, run):
    policy = load_policy(run)
    env = kind(num_agents=24, **TOWNS, **policy.env_settings)
    seen, _ = env.reset()
    started = [each.start(env, 0) for each in (policy, as_policy(policy.function))]
    differed = False
    for _ in range(20):
        actions = policy(seen)
        assert all((act() == actions).all() for act in started)
        differed |= (policy(Lens(env, {}).observations()) != actions).any()
        seen, *_ = env.step(actions)
    assert differed


def test_others_of_your_own_see_the_class_unless_they_ask_for_another_view():
    shapes = set()

    def note(observations):
        shapes.add(observations.shape[1:])
        return np.full(len(observations), 45)

    play(note, others=note, baseline="idm", env_class=own.Picture)
    assert shapes == {(2, 4, 5)}
    rays = Policy("rays", as_policy(note).start, {"observation": "rays"})
    play(note, others=rays, env_class=own.Picture)
    assert shapes == {(2, 4, 5), Drive(observation="rays", **TOWNS).single_observation_space.shape}
    with pytest.raises(ConfigError, match=r"Same shows all its rows alike, .* policy pretrained"):
        play(note, others=note, baseline="pretrained", env_class=own.Same)


def test_a_class_need_not_know_the_view_of_the_built_in_drivers(tmp_path):
    class OnlyRays(own.Seeing):
        def see(self, observations):
            assert "object_rays" in self.observation_layout
            return observations

    assert play("pretrained", baseline="idm", env_class=OnlyRays).summary()["baseline"]["n"]
    write_json(tmp_path / "street.json")
    logged = {"map_dir": tmp_path, "realism": True}
    plain, coasting = (evaluate("coast", env_class=it, **logged) for it in (None, own.Coasting))
    assert coasting.realism == plain.realism


def test_a_trained_policy_does_not_observe_past_the_class():
    with pytest.raises(ConfigError, match="trained with observation = 'rays'"):
        play("pretrained", env_class=own.Hiding, observation="vector")


@pytest.mark.parametrize("others", [None, "idm"])
def test_the_class_has_its_say_on_the_actions_of_the_policy_alone(others):
    coasting = play("pretrained", env_class=own.Coasting, others=others)
    assert coasting.totals == play("coast", others=others).totals


def test_ends_and_settings_of_the_class_leave_the_results_true():
    assert play("idm", env_class=own.Impatient).totals == play("idm").totals
    slow, plain = play("idm", env_class=own.Slow, baseline="blind"), play("idm", max_speed=5.0)
    assert slow.totals == plain.totals
    assert (
        slow.summary()["rules"] == slow.summary()["baseline"]["rules"] == plain.summary()["rules"]
    )


def test_a_scene_plays_the_same_whatever_came_before():
    env = Drive(**TOWNS)
    towns = list(map(env.scene, env.all_scene_ids))
    first, second = (
        list(play("pretrained", env_class=own.Noisy, map_dir=order).totals.items())
        for order in (towns, towns[::-1])
    )
    assert first == second[::-1]


@pytest.mark.slow
def test_workers_and_ray_play_a_class_that_they_cannot_import(tmp_path, ray_address):
    class Local(own.Noisy):
        pass

    (tmp_path / "mine.py").write_text(f"from {OWN} import Noisy\nclass Mine(Noisy): pass")
    here = play("pretrained", env_class=own.Noisy).totals
    assert play("pretrained", env_class=Local, workers=2).totals == here
    named = f"{tmp_path}/mine.py:Mine"
    assert play("pretrained", env_class=named, ray_address=ray_address).totals == here


@pytest.mark.parametrize(
    ("name", "status", "message"),
    [
        ("ThreeActions", 2, "ThreeActions has the actions Discrete(3)"),
        ("Box", 2, "must be a subclass of Drive, not <class 'gymnasium.spaces.box.Box'>"),
        ("Absent", 2, "has no attribute 'Absent'"),
        ("Undeclared", 2, "Undeclared.reset gave observations of shape"),
        ("Broken", 1, "Broken raised ZeroDivisionError"),
    ],
)
@pytest.mark.parametrize("command", ["eval", "render", "rollout"])
def test_a_bad_class_is_named(capsys, tmp_path, command, name, status, message):
    flags = "--policy=coast", f"--env-class={OWN}:{name}", "--out", tmp_path / "out.html"
    got, _, shown = drive(capsys, command, *flags, *FLAGS)
    assert got == status and message in shown and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("kind", "message"),
    [(own.Skipping, "call that of Drive once"), (own.OwnRows, "must pass num_agents on")],
)
def test_a_class_that_would_leave_episodes_unscored_is_refused(kind, message):
    with pytest.raises(ConfigError, match=f"{kind.__name__}.* {message}"):
        play("coast", env_class=kind)


@pytest.mark.parametrize("command", ["eval", "render", "rollout"])
def test_a_run_needs_its_class_or_plain_drive_by_name(capsys, run, tmp_path, command):
    def result(policy, *flags):
        words = command, "--policy", policy, "--out", tmp_path / "out.html", *FLAGS, *flags
        status, printed, shown = drive(capsys, *words, "--env.num_agents=16")
        varying = "policy", "agent_steps_per_second"
        return shown if status else {key: printed[key] for key in printed if key not in varying}

    assert f"add --env-class {OWN}:Hiding" in result(run)
    plain, hidden = result(run, "--env-class=drive:Drive"), result(run, f"--env-class={OWN}:Hiding")
    assert hidden.pop("env_class") == f"{OWN}:Hiding"
    assert hidden != plain == result("pretrained")


def test_a_run_needs_its_class_in_every_seat(run):
    wrapped = Policy("wrapped", lambda env, seed: load_policy(run).start(env, seed))
    for seat in ({"others": run}, {"baseline": run}, {"others": wrapped}):
        with pytest.raises(ConfigError, match="never imports code"):
            play("idm", **seat)

    def places(others, kind=None):
        replay = record("idm", others=others, env_class=kind, **TOWNS)
        return replay._recording.frames[10].objects["x"].tolist()

    assert places(run, Drive) == places("pretrained") != places("coast")
    assert places(run, own.Coasting) == places("coast")


def test_a_config_names_the_class_from_its_own_folder(capsys, run, tmp_path):
    (tmp_path / "mine.py").write_text(f"from {OWN} import Hiding")
    (tmp_path / "mine.toml").write_text('[vec]\nenv_class = "mine.py:Hiding"')
    words = "eval", "--policy", run, "--config", tmp_path / "mine.toml", *FLAGS
    assert drive(capsys, *words)[1]["env_class"] == f"{tmp_path}/mine.py:Hiding"
    assert "env_class" not in drive(capsys, *words, "--env-class=drive:Drive")[1]


def test_an_export_names_the_class(capsys, run, tmp_path):
    pytest.importorskip("onnx")
    _, printed, _ = drive(capsys, "export", "--policy", run, "--out", tmp_path / "run.onnx")
    assert printed["env_class"] == f"{OWN}:Hiding"


def test_the_traffic_takes_such_a_run_only_on_plain_drive(run):
    for traffic in (run, {"idm": 1, run: 1}):
        with pytest.raises(ConfigError, match=re.escape(f"accept that as {run}@Drive")):
            Drive(traffic=traffic, **TOWNS)
    with pytest.raises(ConfigError, match="the traffic sees and acts as plain Drive does"):
        play("idm", traffic=run, env_class=own.Hiding)
    bundled = play("idm", traffic="pretrained").totals
    assert play("idm", traffic=f"{run}@Drive").totals == bundled
    assert play("idm", traffic=run, env_class=Drive).totals == bundled


def test_a_rollout_saves_what_the_class_returns(capsys, tmp_path):
    def saved(name):
        flags = "--steps=45", "--env.num_agents=8", "--out", tmp_path / "out.npz"
        assert drive(capsys, "rollout", f"--env-class={name}", *flags, *FLAGS)[0] == 0
        return read_rollout(tmp_path / "out.npz")

    plain, picture, paid = map(saved, ["drive:Drive", f"{OWN}:Picture", f"{OWN}:Impatient"])
    drawn = own.Picture.see(None, np.concatenate(plain["observations"]))
    np.testing.assert_array_equal(
        picture["observations"], drawn.reshape(45, 8, 2, 4, 5), strict=True
    )
    np.testing.assert_array_equal(paid["rewards"], plain["rewards"] + 1)
    assert json.loads(str(picture["metadata"]))["env_class"] == f"{OWN}:Picture"


def test_the_class_is_an_input_and_in_the_command_of_a_report(capsys, tmp_path):
    file = tmp_path / "mine.py"
    file.write_text(f"from {OWN} import Coasting")
    flags = "--policy=random", f"--env-class={file}:Coasting", *FLAGS
    assert drive(capsys, "eval", *flags, "--out", file)[0] == 2
    assert drive(capsys, "eval", *flags, "--report", tmp_path / "report", "--replays=1")[0] == 0
    page = (tmp_path / "report/index.html").read_text()
    assert f" on {file}:Coasting" in page
    status, _, shown = drive(capsys, "eval", *flags, "--sim-agents", tmp_path / "out.bin")
    assert status == 2 and shlex.join(["--env-class", "drive:Drive"]) in shown

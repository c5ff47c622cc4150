"""Training on the user's env class, with an observation of any shape."""

import numpy as np
import pytest

import drive.train
from drive import Drive
from drive.errors import ConfigError
from drive.evaluation import evaluate
from drive.evaluation.figures import FIGURES
from drive.policies import load_policy
from drive.scenes.pack import write_pack
from drive.storage.checkpoint import Checkpoint
from drive.train.plan import make_plan
from tests.helpers import env_classes as own
from tests.helpers.training import SMALL, metrics, yard

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("torch")]

OWN = own.__name__
TOWNS = {"map_dir": None, "num_maps": 1, "town_size": 1}


def validated(run):
    [row] = [row for row in metrics(run) if "eval_score" in row]
    return {key: row[f"eval_{key}"] for key in FIGURES if f"eval_{key}" in row}


def test_validation_plays_the_class(tmp_path):
    env = Drive(num_agents=1, **TOWNS)
    write_pack(tmp_path / "town.pack", [env.scene(env.all_scene_ids[0])])
    settings = {"eval_map_dir": tmp_path / "town.pack", "learning_rate": 0.0, "ranks": 1}
    small, run = {"num_agents": 8, **TOWNS}, tmp_path / "run"
    drive.train.train(
        run, init="pretrained", steps=1, env=small, train=settings, env_class=own.Hiding
    )
    hidden, plain = (
        evaluate(run / "best.npz", map_dir=tmp_path / "town.pack", env_class=kind).summary()
        for kind in (own.Hiding, Drive)
    )
    assert validated(run).items() <= hidden.items()
    assert hidden["distance"] != plain["distance"]


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("Clocked", ["--train.anchor=idm", "--train.anchor_weight=0.1", "--policy.lstm=true"]),
        ("Picture", []),
        ("Picture", ["--policy.network=tests.train.own_classes:Convolving"]),
    ],
)
def test_any_shape_is_trained_resumed_and_scored(train, tmp_path, name, flags):
    named, yards = f"--env-class={OWN}:{name}", tmp_path / "yards.pack"
    write_pack(yards, [yard(50), yard(51)])
    validation = "--train.eval_map_dir", yards, "--train.eval_count=1"
    status, result, shown = train(tmp_path, named, *flags, *validation, "--steps=400")
    assert status == 0, shown
    network = "tests.train.own_classes:Convolving" if "network" in str(flags) else None
    policy, kind = load_policy(tmp_path / "best.npz", network=network), getattr(own, name)
    length = SMALL["env"]["episode_length"]
    scored = evaluate(policy, env_class=kind, map_dir=yards, episode_length=length).summary()
    assert validated(tmp_path).items() <= scored.items()

    for refused in (None, Drive, own.Hiding):
        with pytest.raises(ConfigError, match=name):
            evaluate(policy, env_class=refused, map_dir=yards)
    status, _, shown = train(tmp_path, "--resume", *flags, "--env-class=drive:Drive")
    assert status == 2 and "of Drive's own shape" in shown
    with pytest.raises(ConfigError, match=r"cannot drive the traffic|--others"):
        Drive(traffic=f"{tmp_path}@Drive")
    assert train(tmp_path, "--resume", named, *flags, "--steps=1200")[1]["steps"] > result["steps"]


def test_a_run_goes_on_without_its_class_only_on_request(train, tmp_path):
    run, plain = tmp_path / "run", "--env-class=drive:Drive"
    assert train(run, f"--env-class={OWN}:Hiding", "--steps=1")[0] == 0
    anchor = ["--train.anchor", run, "--train.anchor_weight=1"]
    uses = (["--init", run], anchor, ["--env.traffic", run], ["--resume"])
    for number, flags in enumerate(uses):
        out = run if flags == ["--resume"] else tmp_path / str(number)
        status, _, shown = train(out, *flags, "--steps=1")
        assert status == 2 and f"{OWN}:Hiding" in shown
        assert train(out, *flags, plain, "--steps=1")[0] == 0
        assert Checkpoint.read(out / "policy.npz").meta.env_class is None


def test_a_teacher_is_watched_through_the_class():
    from drive.config.env import EnvConfig
    from drive.env.layout import observation_layout
    from drive.env.pool import open_pool
    from drive.train.demonstrations import Teacher

    config = EnvConfig(**TOWNS, episode_length=20, observation="rays", observe_lanes=True)
    pool = open_pool(config)
    for name in ("idm", "pretrained"):
        plain, hidden = (
            Teacher(name, config, pool, 0, kind).demonstrate(pool.ids, 1)
            for kind in (None, own.Hiding)
        )
        np.testing.assert_array_equal(hidden.actions, plain.actions)
        assert (hidden.observations != plain.observations).any()
        own.hide(plain.observations, observation_layout(config))
        np.testing.assert_array_equal(hidden.observations, plain.observations)


@pytest.mark.parametrize("observe_time", [False, True])
def test_without_final_observations_the_same_cuts_are_bootstrapped(make_trainer, observe_time):
    def bootstrapped(kind):
        env = {"observe_time": observe_time, "episode_length": 6, "resample_frequency": 9}
        env |= {key: 0.0 for key in drive.config.env.EnvConfig.fields() if "reward_" in key}
        trainer = make_trainer(env=env, vec={"env_class": kind}, train={"mirror": False})
        trainer.collect()
        assert (trainer.vec.final_observations is None) == (kind is own.Clocked)
        return trainer.experience.rewards != 0

    plain = bootstrapped(own.Same)
    assert plain.any() and (bootstrapped(own.Clocked) == plain).all()


def test_the_class_is_stepped_on_every_tick_and_unmirrored_unless_asked(train, tmp_path):
    def repeat(**tables):
        return make_plan(None, False, None, tables, {}).config.played_env().action_repeat

    vec = {"env_class": own.Same}
    assert repeat(vec=vec) == 1 < repeat() == repeat(vec={"env_class": Drive})
    assert repeat(vec=vec, train={"action_repeat": 3}) == 3
    status, _, shown = train(tmp_path, f"--env-class={OWN}:Picture", "--train.mirror=true")
    assert status == 2 and "cannot be mirrored" in shown

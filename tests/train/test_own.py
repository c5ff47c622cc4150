"""Training with what the user brings: a network, an env, weights, held-out scenes, a callback."""

import functools
import shlex

import numpy as np
import pytest

import drive.train
from drive.config.toml import read_config
from drive.errors import ConfigError
from drive.evaluation import evaluate
from drive.policies import load_policy
from drive.policies.load import PRETRAINED
from drive.scenes.pack import write_pack
from drive.storage.checkpoint import Checkpoint
from drive.train.plan import make_plan
from tests.helpers.running import ROOT
from tests.helpers.training import metrics, weights, yard

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("torch")]

OWN = "tests.train.own_classes"
GRU = f"{ROOT}/scripts/example_network.py:Gru"


@pytest.fixture
def held_out(tmp_path):
    write_pack(tmp_path / "held_out.pack", [yard(index) for index in range(50, 54)])
    return tmp_path / "held_out.pack"


def test_a_gru_is_trained_and_scores_the_same_on_two_workers(train, held_out, tmp_path):
    flags = "--policy.network", GRU, "--env.reward_progress", 1, "--steps", 4000  # so that it moves
    assert train(tmp_path / "run", *flags)[0] == 0
    policy = load_policy(tmp_path / "run", network=GRU)
    one, two = (evaluate(policy, map_dir=held_out, workers=count) for count in (1, 2))
    assert one == two and one.summary()["distance"] > 0
    with pytest.raises(ConfigError, match="has memory"):
        policy(np.zeros((1, 3)))


def test_a_checkpoint_imports_nothing_and_says_what_to_type(train, tmp_path):
    file, run = tmp_path / "my nets.py", tmp_path / "run"
    file.write_text(f"from {OWN} import Normed, Unrewarded")
    flags = ["--policy.network", f"{file}:Normed", "--env-class", f"{file}:Unrewarded"]
    assert train(run, *flags)[0] == 0
    with pytest.raises(ConfigError, match=r"network='.*my nets\.py:Normed'"):
        load_policy(run)
    for given, missing in ((flags[:2], flags[2:]), (flags[2:], flags[:2])):
        status, _, shown = train(run, "--resume", *given)
        assert status == 2 and shlex.join(missing) in shown
    status, _, shown = train(tmp_path / "warm", "--init", run, *flags[2:])
    assert status == 2 and shlex.join(flags[:2]) in shown
    assert train(run, "--resume", *flags, "--steps", 2500)[1]["steps"] >= 2500
    with pytest.raises(ConfigError, match="does not fit the stored weights"):
        load_policy(run, network=GRU)


def test_a_class_in_the_stored_settings_alone_is_not_imported_either(train, tmp_path):
    train(tmp_path, "--steps", 1)
    checkpoint = Checkpoint.read(tmp_path / "checkpoint.npz")
    checkpoint.meta.config["policy"]["network"] = f"{OWN}:Broken"
    checkpoint.write(tmp_path / "checkpoint.npz")
    (tmp_path / "config.toml").unlink()
    status, _, shown = train(tmp_path, "--resume")
    assert status == 2 and "never imports code" in shown


def test_buffers_are_kept_frozen_weights_stay_and_dropout_is_seeded(train, tmp_path):
    for name, steps in (("a", 1500), ("b", 1500), ("short", 1)):
        train(tmp_path / name, "--policy.network", f"{OWN}:Normed", "--steps", steps)
    assert weights(tmp_path / "a/policy.npz") == weights(tmp_path / "b/policy.npz")
    long, short = (Checkpoint.read(tmp_path / n / "policy.npz").weights for n in ("a", "short"))
    same = [name for name in long if np.array_equal(long[name], short[name])]
    assert same == ["body.mask", "body.frozen.weight", "body.frozen.bias"]
    assert long["body.head.0.num_batches_tracked"].dtype == np.int64
    policy = load_policy(tmp_path / "a", network=f"{OWN}:Normed")
    seen = np.random.default_rng(0).uniform(-1, 1, (70, long["body.frozen.weight"].shape[1]))
    np.testing.assert_array_equal(policy(seen)[:3], policy(seen[:3]))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--policy.network", "gru"], "one of 'auto', 'mlp', 'set', 'cnn', package.module:Class"),
        (["--policy.network", f"{OWN}:Missing"], "has no attribute 'Missing'"),
        (["--policy.network", f"{OWN}:Unrewarded"], "subclass of torch.nn.Module"),
        (["--policy.network", "torch.nn:Linear"], "must take one argument"),
        (["--policy.network", f"{OWN}:Flat"], "forward must return features"),
        (["--policy.network", f"{OWN}:Forgetful"], "[rows, 4], not torch.float32 of shape [3, 8]"),
        (["--policy.network", f"{OWN}:Broken"], "return 1 / 0"),
        (["--policy.network", f"{OWN}:Halved"], "scale must be float32, not torch.bfloat16"),
        (["--env-class", "tests.helpers.env_classes:ThreeActions"], "has the actions Discrete(3)"),
        (["--vec.env_class", f"{OWN}:Flat"], "subclass of Drive"),
        (["--init", "idm"], "init needs weights"),
        (["--init", "pretrained"], "pretrained was trained with ray_partners = 4"),
        (
            [
                *("--init=pretrained", "--env.ray_partners=4"),
                *("--env.observe_lanes=true", "--env.observe_route=true", "--env.max_controls=0"),
            ],
            "pretrained was trained with hidden_size = 160",
        ),
        (["--train.eval_map_dir", "no/such/folder"], "no/such/folder"),
    ],
)
def test_bad_input_is_named_and_leaves_no_folder(train, tmp_path, flags, message):
    status, _, shown = train(tmp_path / "run", *flags)
    assert status != 0 and message in shown and not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--vec.env_class", f"{OWN}:UndefinedReward"], "row 3 a reward of nan"),
        (["--policy.network", f"{OWN}:Undefined"], "the network's outputs are not finite"),
    ],
)
def test_a_nan_ends_the_run(train, tmp_path, flags, message):
    status, _, shown = train(tmp_path, *flags)
    assert status == 1 and message in shown


def test_validation_keeps_the_scenes_that_it_opened(small_config, held_out, tmp_path):
    settings = {"eval_map_dir": held_out, "eval_count": 1}
    remove = lambda update: held_out.unlink(missing_ok=True)  # noqa: E731
    drive.train.train(tmp_path / "run", config=small_config, train=settings, callback=remove)
    assert ["eval_score" in row for row in metrics(tmp_path / "run")][-2:] == [False, True]


@pytest.mark.parametrize("config", [None, "vector"])
def test_a_warm_start_brings_its_weights_and_what_they_need(yards, tmp_path, capsys, config):
    tables = {"env": {"num_agents": 8}, "train": {"learning_rate": 0.0, "device": "cpu"}}
    drive.train.train(tmp_path, config=config, init="pretrained", map_dir=yards, steps=1, **tables)
    assert weights(tmp_path / "policy.npz") == weights(PRETRAINED)
    stored = read_config(tmp_path / "config.toml")
    assert stored["env"]["observe_lanes"] and not stored["train"]["mirror"]
    assert ("init overrules the preset" in capsys.readouterr().err) == bool(config)


def test_a_config_file_may_name_a_bundled_policy(tmp_path):
    file = tmp_path / "run.toml"
    file.write_text('[train]\ninit = "pretrained"\nanchor = "pretrained"\nanchor_weight = 1')
    plan = make_plan(None, False, file, {}, {"train": {"steps": 1}})
    assert plan.config.train.init == plan.config.train.anchor == "pretrained"
    assert plan.init.meta.env["ray_partners"] == 4


def test_validation_is_spread_over_the_run_and_changes_no_weight(train, held_out, tmp_path):
    run, flags = tmp_path / "run", ["--steps", 3000, "--policy.network", f"{OWN}:Normed"]
    train(tmp_path / "plain", *flags)
    train(run, *flags, "--train.eval_map_dir", held_out, "--train.eval_count", 3, draw=True)
    assert weights(run / "policy.npz") == weights(tmp_path / "plain/policy.npz")
    scored = [row for row in metrics(run) if "eval_score" in row]
    assert len(scored) == 3 and scored[-1] == metrics(run)[-1]


@pytest.mark.parametrize(
    "rules",
    [
        {},
        {"episode_length": 200},
        {"dt": 0.05, "episode_length": 60},
        {"max_speed": 3.0, "goal_radius": 9.0},
    ],
)
def test_validation_gives_what_eval_does_with_the_same_settings(tmp_path, rules):
    env = drive.Drive(num_agents=1, num_maps=1)
    env.reset()
    write_pack(tmp_path / "town.pack", [env.scene(env.scene_ids[0])])
    settings = {"eval_map_dir": tmp_path / "town.pack", "learning_rate": 0.0, "ranks": 1}
    small, run = {"num_agents": 8, "num_maps": 1, "map_seed": 1} | rules, tmp_path / "run"
    result = drive.train.train(run, init="pretrained", steps=1, env=small, train=settings)
    score = functools.partial(evaluate, run / "best.npz", map_dir=tmp_path / "town.pack")
    assert result["best_eval_score"] == score(**rules).summary()["score"]
    assert (result["best_eval_score"] != score().summary()["score"]) == bool(rules)


def test_the_users_env_is_mirrored_only_on_request():
    def mirrored(config, **tables):
        return make_plan(None, False, config, tables, {}).config.train.mirror

    own = {"env_class": f"{OWN}:Unrewarded"}
    assert mirrored(None) and mirrored(None, vec=own, train={"mirror": True})
    assert not mirrored(None, vec=own) and not mirrored("vector", vec=own)


def test_a_worse_policy_does_not_replace_the_best(tmp_path):
    env = drive.Drive(num_agents=1, num_maps=1)
    env.reset()
    write_pack(tmp_path / "towns.pack", [env.scene(env.scene_ids[0])])
    run, small = tmp_path / "run", {"num_agents": 8, "num_maps": 1}
    settings = {"eval_map_dir": tmp_path / "towns.pack", "learning_rate": 0.0, "device": "cpu"}
    first = drive.train.train(run, init="pretrained", steps=1, env=small, train=settings)
    ruin = {"learning_rate": 1.0, "anneal_lr": False, "eval_count": 1}
    second = drive.train.train(run, resume=True, steps=4000, train=ruin)
    assert weights(run / "best.npz") == weights(PRETRAINED)
    best = evaluate(run / "best.npz", map_dir=tmp_path / "towns.pack").summary()["score"]
    assert best == first["best_eval_score"] == second["best_eval_score"]
    assert metrics(run)[-1]["eval_score"] < best


def test_a_callback_reads_steers_and_stops_a_run(small_config, yards, tmp_path):
    from tests.train.own_classes import Normed, Unrewarded

    seen = []

    def callback(update):
        seen.append(update)
        assert update.envs.call("kind") == ["Unrewarded"] * 2
        assert update.envs.get_env_attr("reward_goal", 0) == [len(seen)]
        update.envs.set_env_attr("reward_goal", len(seen) + 1)
        if len(seen) == 3:
            update.stop()

    own = {"network": Normed, "env_class": Unrewarded, "steps": 10**9}
    scenes = {"map_dir": [yards, yard(50)], "reward_goal": 1.0}
    result = drive.train.train(tmp_path, config=small_config, callback=callback, env=scenes, **own)
    assert [update.metrics for update in seen] == metrics(tmp_path)
    assert sum(info["n"] for update in seen for info in update.infos) == result["n"] > 0
    assert result["updates"] == 3 and not result["interrupted"]
    assert result["half"] == 0.5 and not {"text", "array", "undefined"} & set(result)

    with pytest.raises(ConfigError, match="give map_dir again"):
        drive.train.train(tmp_path, resume=True, **own)
    with pytest.raises(ZeroDivisionError):
        drive.train.train(tmp_path, resume=True, callback=lambda _: 1 / 0, env=scenes, **own)
    assert Checkpoint.read(tmp_path / "checkpoint.npz").meta.position.updates == 4


@pytest.mark.parametrize("weighted", [False, True])
def test_mixtures_survive_the_config_and_a_resume(
    small_config, yards, held_out, tmp_path, weighted
):
    sources = {yards: 1.0, str(held_out): 3.0} if weighted else [yards, held_out]
    env = {"map_dir": sources, "scene_weights": {"yard-3": 0.0, "yard-51": 5.0}}
    seen = []

    def note(update):
        seen.append([update.envs.get_env_attr(key, 0) for key in env])

    run = functools.partial(drive.train.train, steps=1, callback=note)
    run(tmp_path / "a", config=small_config, env=env)
    run(tmp_path / "b", config=tmp_path / "a/config.toml")
    assert weights(tmp_path / "a/policy.npz") == weights(tmp_path / "b/policy.npz")
    run(tmp_path / "a", resume=True, steps=700)
    assert len(seen) >= 3 and all(each == seen[0] for each in seen)
    assert seen[0][1] == [env["scene_weights"]] and len(seen[0][0][0]) == 2

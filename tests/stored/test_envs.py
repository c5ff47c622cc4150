"""The snapshots and pickled envs of every release open whole, and go on under their own rules."""

import dataclasses
import pickle

import numpy as np
import pytest

from drive import Drive
from drive.config.bundled import BUNDLED
from drive.errors import FormatError
from drive.storage.checkpoint import Checkpoint
from drive.storage.snapshot import Snapshot
from tests.stored import early, facts
from tests.stored.facts import OLD_RULES, SAMPLES, noted, read_back, with_scenes
from tests.stored.scenes import crossroads

SNAPSHOTS, EARLY_SNAPSHOTS = facts.samples("snapshot", ".bin"), early.samples("snapshot", "bin")
RELEASED = SNAPSHOTS + facts.samples("env", ".pickle")
EARLY = EARLY_SNAPSHOTS + early.samples("env", "pickle")
# A pickle holds its traffic's weights, but a snapshot goes on with those that are bundled today.
WITH_THEIR_OWN_DRIVERS = [path for path in RELEASED if not path.match("*-pretrained.bin")]
WITH_OLD_DEFAULTS = [SAMPLES / "snapshot-1.bin", SAMPLES / "snapshot-0.2.0-defaults.bin"]


@pytest.fixture(autouse=True)
def beside_the_packs(monkeypatch):
    monkeypatch.chdir(SAMPLES)


def keywords(path):
    return early.keywords(path) if path in EARLY else noted(path)["keywords"]


def opened(path):
    if path.suffix == ".pickle":
        return pickle.loads(path.read_bytes())
    env = Drive(**with_scenes(keywords(path)))
    env.restore(path.read_bytes())
    return env


@pytest.mark.parametrize("path", RELEASED)
def test_it_shows_what_it_showed_then(path):
    env, then = opened(path), noted(path)
    now, pool = facts.env_facts(env), env._open().pool
    # The id of a town has grown to tell its size and style, and it still answers to the old one.
    ids = then["attributes"]["scene_ids"]
    then["attributes"]["scene_ids"] = [pool.ids[pool.index(id)] for id in ids]
    for name, sums in now.pop("sums").items():  # of roads that are now rounded to 0.1 mm
        assert sums == pytest.approx(then["sums"][name], abs=1e-3), name
    for part, found in now.items():
        assert {name: found[name] for name in then[part]} == then[part], part


@pytest.mark.parametrize("path", EARLY)
def test_an_early_one_shows_what_it_showed_then(path):
    env, then = opened(path), early.noted(path)
    for name in ("row", "x", "y", "speed", "goal_x"):
        assert env.state()[name].tolist() == then[name], name
    for name in ("tick", "seed", "reward_goal"):
        assert getattr(env, name) == then[name], name
    rules = {name: keywords(path).get(name, old) for name, old in OLD_RULES.items()}
    assert read_back(env, rules) == rules


@pytest.mark.parametrize("path", WITH_THEIR_OWN_DRIVERS)
def test_all_go_on_where_they_were_going(path):
    """Drivers may improve, but one that has lost its route or its manoeuvre is metres off."""
    env = opened(path)
    facts.positions_ahead(env)
    state = env.state()
    for world, id, x, y in noted(path)["ahead"]:
        [at] = np.flatnonzero((state["world"] == world) & (state["id"] == id))
        assert np.hypot(state["x"][at] - x, state["y"][at] - y) < 0.5, (world, id)


@pytest.mark.parametrize("path", RELEASED)
def test_episodes_under_way_keep_their_statistics(path):
    env, so_far = opened(path), noted(path)["so_far"]
    returns, lengths = np.array(so_far["episode_return"]), np.array(so_far["episode_length"])
    waiting, compared = lengths > 0, 0
    env.goal_radius = 10.0  # so that some arrive before the next resample
    while waiting.any():
        resamples = env.resample_count
        _, rewards, terminals, truncations, _ = env.step(env.idm_actions())
        returns, lengths = returns + rewards, lengths + 1
        ended = waiting & (terminals | truncations)
        waiting &= ~ended
        if env.resample_count == resamples:  # an episode that a resample cuts has no statistics
            stats = env.episode_stats()
            assert stats["episode_length"][ended].tolist() == lengths[ended].tolist()
            assert stats["episode_return"][ended] == pytest.approx(returns[ended], abs=1e-3)
            compared += ended.sum()
    assert compared > 0


@pytest.mark.parametrize("path", RELEASED + EARLY)
def test_it_steps_through_episodes_and_a_resample(path):
    """The reactive driver needs sound lanes and routes to reach its goals."""
    env = opened(path)
    rules, resamples = read_back(env, OLD_RULES), env.resample_count
    steps = env.resample_frequency - env.tick + 2 * env.episode_length
    infos = [info for _ in range(steps) for info in env.step(env.idm_actions())[-1]]
    assert env.resample_count > resamples
    assert max(info["distance"] for info in infos) > 10
    if env.episode_length * env.dt > 9:  # seconds that the logs took to their goals
        assert sum(info["goals"] * info["n"] for info in infos) >= 3
    assert max(info["episode_length"] for info in infos) <= rules["episode_length"]
    assert np.isfinite(env.observations).all()
    assert read_back(env, OLD_RULES) == rules


@pytest.mark.parametrize("path", RELEASED + EARLY)
def test_it_keeps_its_rules_when_it_is_stored_again(path):
    env = opened(path)
    assert facts.env_facts(pickle.loads(pickle.dumps(env))) == facts.env_facts(env)


@pytest.mark.parametrize("path", WITH_OLD_DEFAULTS)
def test_a_default_that_has_changed_gives_way_to_the_snapshot(path):
    env = Drive(**keywords(path))
    assert (env.offroad_rule, env.lane_changes) == ("area", True)
    env.restore(path.read_bytes())
    assert read_back(env, OLD_RULES) == OLD_RULES


@pytest.mark.parametrize("path", WITH_OLD_DEFAULTS)
@pytest.mark.parametrize(
    "name, value",
    [
        ("offroad_rule", "area"),
        ("lane_changes", True),
        ("episode_length", 120),
        ("resample_frequency", 455),
    ],
)
def test_a_rule_that_was_chosen_does_not_give_way(path, name, value):
    env = Drive(**keywords(path), **{name: value})
    env.reset()
    before = env.snapshot()
    with pytest.raises(FormatError, match=name):
        env.restore(path.read_bytes())
    assert (getattr(env, name), env.snapshot()) == (value, before)


def test_a_snapshot_with_pretrained_traffic_outlives_the_bundled_weights(monkeypatch, tmp_path):
    path = SAMPLES / "snapshot-0.2.0-pretrained.bin"
    bundled = Checkpoint.read(BUNDLED["pretrained"])
    weights = {name: array * np.float32(0.9) for name, array in bundled.weights.items()}
    dataclasses.replace(bundled, weights=weights).write(tmp_path / "retrained.npz")
    monkeypatch.setitem(BUNDLED, "pretrained", tmp_path / "retrained.npz")
    env = opened(path)
    assert facts.env_facts(env)["state"] == noted(path)["state"]
    digests = (
        Snapshot.decode(data).opponents[0].digest for data in (env.snapshot(), path.read_bytes())
    )
    assert len(set(digests)) == 2
    assert facts.positions_ahead(env)


@pytest.mark.parametrize("path", SNAPSHOTS + EARLY_SNAPSHOTS)
def test_a_snapshot_is_refused_on_other_scenes(path):
    settings = keywords(path)
    others = [crossroads(pace=0.5), crossroads("slow crossroads", pace=1.2)]
    env = Drive(**settings | ({"map_dir": others} if "map_dir" in settings else {"map_seed": 1}))
    with pytest.raises(FormatError, match="other maps"):
        env.restore(path.read_bytes())


@pytest.mark.parametrize("path", [SAMPLES / "snapshot-1.bin", SAMPLES / "snapshot-1-pack.bin"])
def test_version_1_from_before_the_first_reset_is_refused_on_other_scenes(path):
    settings = with_scenes(keywords(path))
    env = Drive(**settings)
    unstarted = Snapshot.decode(env.snapshot())
    unstarted.scenes = Snapshot.decode(path.read_bytes()).scenes
    env.restore(unstarted.encode())
    other = SAMPLES / "pack-1-1.pack" if "map_dir" in settings else [crossroads()]
    with pytest.raises(FormatError, match="other maps"):
        Drive(**settings | {"map_dir": other}).restore(unstarted.encode())

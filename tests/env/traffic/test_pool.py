"""A pool of opponents as the traffic."""

import copy
import gc
import pickle

import gymnasium
import msgspec
import numpy as np
import pytest

from drive import Drive, make_vec
from drive.config.env import EnvConfig
from drive.config.toml import read_config
from drive.env import opponents
from drive.errors import ConfigError, FormatError
from drive.storage.snapshot import Snapshot
from tests.helpers.commands import drive
from tests.helpers.opponents import RAYS, TOWN, parked_and_moving, write_mlp
from tests.helpers.running import COAST, digest, follow, hold, play, started

BY_DRIVER, BY_NETWORK = 2, 3
LONG = TOWN | {"episode_length": 5000, "resample_frequency": 0, "goal_behavior": "new_goal"}


@pytest.fixture
def paths(tmp_path):
    """Three policies that differ in what they see, in how they move and in size."""
    jerk = {"dynamics_model": "jerk", "max_partners": 3, "max_roads": 40}
    return [
        str(write_mlp(tmp_path / "small.npz", 1, widths=(9, 9), **RAYS)),
        str(write_mlp(tmp_path / "jerk.npz", 2, mirror=True, widths=(500, 24), **jerk)),
        str(write_mlp(tmp_path / "steady.npz", 3, action_type="continuous", **RAYS)),
    ]


def drivers(env):
    """The name of the policy of each car of the traffic."""
    stored = Snapshot.decode(env.snapshot())
    names = np.array(["idm", *(each.name for each in stored.opponents)])
    traffic = np.isin(stored.column("actor.controller", "<i4"), (BY_DRIVER, BY_NETWORK))
    return names[stored.column("car.learner.opponent", "<i4")[traffic]]


def obstructed():
    """Car 1 has to leave its log, as car 0 stands in its way."""
    scene = parked_and_moving(1)
    scene.tracks.y[0] = 0.3
    return scene


def after_reset(env):
    env.reset(seed=0, options={"stagger": False})
    return digest(env, 20)


def test_cars_draw_by_the_weights_and_no_other_draw_changes(paths):
    many = TOWN | {"num_agents": 400}
    env = started(**many, traffic={"idm": 1, paths[0]: 3, paths[1]: 4, paths[2]: 0})
    shares = [np.mean(drivers(env) == name) for name in ("idm", *paths)]
    assert shares[:3] == pytest.approx([1 / 8, 3 / 8, 4 / 8], abs=0.04)
    assert shares[3] == 0
    np.testing.assert_equal(env.state(), started(**many, traffic="idm").state())


def test_each_car_drives_as_under_its_policy_alone(paths):
    def way(traffic, seed=0):
        env = play(obstructed(), traffic=traffic)
        env.reset(seed=seed, options={"scenes": env.all_scene_ids})
        return follow(env, 1, 40)["x"].tobytes()

    pool = dict.fromkeys(["idm", *paths], 1)
    alone = {way(path) for path in paths}
    assert len(alone) == 3
    assert alone < {way(pool, seed) for seed in range(25)}


@pytest.mark.parametrize("name", ["idm", "pretrained"])
def test_a_single_policy_is_a_pool_of_one(name):
    single, pool = (started(**TOWN, traffic=it) for it in (name, {name: 7}))
    assert (single.traffic, pool.traffic) == (name, {name: 7})
    assert digest(single) == digest(pool)


def test_neither_order_nor_history_nor_threads_change_a_run(paths):
    pool = {"idm": 1, paths[0]: 2, paths[1]: 1}
    env = started(**TOWN, traffic=paths[2], num_threads=2)
    env.traffic = dict(reversed(pool.items()))
    assert after_reset(env) == after_reset(started(**TOWN, traffic=pool))


def test_cars_under_way_keep_their_policy_and_later_ones_draw_anew(paths):
    env, same = (started(**LONG, traffic={"idm": 1, "pretrained": 1}) for _ in range(2))
    env.traffic = paths[1]
    assert env.traffic == paths[1]
    assert set(drivers(env)) == {"idm", "pretrained"}
    assert digest(env, 5) == digest(same, 5)
    env.reset()
    assert set(drivers(env)) == {paths[1]}


def test_a_logged_car_keeps_its_policy_while_it_still_follows_its_log(paths):
    def way(later):
        env = play(obstructed(), traffic=paths[0])
        env.traffic = later
        return follow(env, 1, 40)["x"].tobytes()

    assert way("idm") == way(paths[0])


def test_a_path_that_is_assigned_again_is_read_again(paths):
    env = started(**TOWN, traffic={paths[0]: 1})
    first = after_reset(env)
    write_mlp(paths[0], 9, **RAYS)
    env.reward_goal = 1.0
    assert after_reset(env) == first
    env.traffic = env.traffic
    assert first != after_reset(env) == after_reset(started(**TOWN, traffic=paths[0]))


def test_snapshots_and_copies_hold_the_pool_and_those_who_have_retired(paths):
    env = started(**TOWN | {"episode_length": 25}, traffic={"idm": 1, paths[0]: 1, paths[1]: 1})
    hold(env, steps=5)
    write_mlp(paths[0], 9, **RAYS)
    env.traffic = pool = {paths[0]: 1, "pretrained": 2}
    saved, copies = env.snapshot(), [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    expected = digest(env, 40)
    for path in paths:
        write_mlp(path, 10, **RAYS)
    env.traffic = "idm"
    env.reset()
    fresh = Drive(**TOWN | {"episode_length": 25}, traffic=paths[0])
    for other in (env, fresh):
        other.restore(saved)
    for other in (env, fresh, *copies):
        assert (other.traffic, other.snapshot()) == (pool, saved)
        assert digest(other, 40) == expected


@pytest.mark.parametrize(
    "damage",
    [
        lambda stored: stored.opponents.pop(),  # It has retired, and still drives.
        lambda stored: stored.opponents.reverse(),
        lambda stored: stored.opponents[0].network.layers.pop(0),
        lambda stored: stored.opponents[0].network.layers.append((b"abcd", b"")),
        lambda stored: stored.opponents[0].network.settings.update(nonsense=1),
        lambda stored: stored.settings.update(traffic={"idm": -1}),
        lambda stored: setattr(stored.opponents[0], "network", None),
    ],
)
def test_a_snapshot_with_a_damaged_pool_is_refused(paths, damage):
    source, env = started(**TOWN, traffic=paths[0]), started(**TOWN, traffic="idm")
    source.traffic = paths[1]
    stored, before = Snapshot.decode(source.snapshot()), env.snapshot()
    damage(stored)
    with pytest.raises(FormatError, match="the snapshot"):
        env.restore(stored.encode())
    assert env.snapshot() == before


def test_a_snapshot_of_the_last_release_needs_an_env_that_has_its_weights(paths):
    stored = Snapshot.decode(started(**TOWN, traffic=paths[0]).snapshot())
    stored.settings["traffic"] = "/moved/since.npz"
    stored.opponents[0] = msgspec.structs.replace(
        stored.opponents[0], name="/moved/since.npz", network=None
    )
    env = Drive(**TOWN, traffic=paths[0])
    env.restore(stored.encode())
    assert env.traffic == paths[0]
    with pytest.raises(FormatError, match=r"other weights for the traffic.*since\.npz"):
        Drive(**TOWN, traffic=paths[1]).restore(stored.encode())


@pytest.mark.parametrize("retries", [0, 1])
def test_a_retired_policy_is_kept_for_cars_that_the_world_may_go_back_to(paths, retries):
    env = started(**TOWN | {"num_agents": 4}, traffic=paths[0], incident_retries=retries)
    stored = Snapshot.decode(env.snapshot())
    status, [actors] = stored.column("actor.status", "<i4").copy(), stored.actor_counts
    status[4:actors] = 0  # All of the traffic has left.
    stored.columns["actor.status"] = status.tobytes()
    env.restore(stored.encode())
    env.traffic = "idm"
    assert len(Snapshot.decode(env.snapshot()).opponents) == retries


def test_policies_that_drive_no_car_are_let_go(paths):
    env = started(**TOWN | {"episode_length": 3, "resample_frequency": 0}, traffic="idm")
    gc.collect()
    before = len(opponents._networks)
    for seed in range(60):
        env.traffic = {"idm": 1, write_mlp(paths[0], seed, widths=(9, 9), **RAYS): 1}
        hold(env)
        assert len(opponents._networks) <= before + 3
    assert len(Snapshot.decode(env.snapshot()).opponents) <= 3


@pytest.mark.parametrize(
    ("traffic", "words"),
    [
        ({"pretrained": 1, "gone.npz": 0}, "there is no .*gone.npz"),
        ({"idm": 1, __file__: 1}, "test_pool.py"),
        ({"idm": -1}, "the weight of idm in traffic"),
        ({"idm": np.nan}, "the weight of idm in traffic"),
        ({"idm": 0}, "a weight above 0"),
        ({}, "a weight above 0"),
        ({3: 1}, "not 3"),
        ({"a.npz": 1, "./a.npz": 1}, "the same path twice"),
        ({"idm": 1, "replay": 1}, "'replay' cannot be in a pool"),
        ("replay", "structural"),
    ],
)
def test_a_bad_pool_is_refused_by_name_and_changes_nothing(paths, traffic, words):
    env = started(**TOWN, traffic={"idm": 1, paths[0]: 1})
    before = env.traffic, env.snapshot()
    with pytest.raises((ConfigError, FormatError), match=words):
        env.traffic = traffic
    assert (env.traffic, env.snapshot()) == before


def test_replayed_traffic_stays_so_and_a_pool_is_not_edited_in_place():
    with pytest.raises(ConfigError, match="structural"):
        Drive(**TOWN).traffic = {"idm": 1}
    env = Drive(**TOWN, traffic={"idm": 1})
    with pytest.raises(ConfigError, match="in place"):
        env.traffic["pretrained"] = 1
    env.traffic |= {"pretrained": 2}
    assert env.traffic == {"idm": 1, "pretrained": 2}


def test_it_is_live_through_vectors(paths):
    seen, pool = [], {"idm": 1, paths[0]: 1, paths[1]: 1}
    for backend, first in [("serial", pool), ("multiprocessing", {paths[2]: 1})]:
        with make_vec(2, backend=backend, traffic=first, **TOWN) as envs:
            envs.traffic = pool
            with pytest.raises(ConfigError, match=r"gone\.npz"):
                envs.set_env_attr("traffic", {"gone.npz": 1})
            assert envs.traffic == pool
            envs.reset()
            seen.append([envs.step(np.full(16, COAST))[0].tobytes() for _ in range(10)])
    assert seen[0] == seen[1]


def test_it_is_live_in_the_gymnasium_vector(paths):
    seen, pool = [], {"idm": 1, paths[1]: 1}
    for first in ("idm", pool):
        envs = gymnasium.make_vec("drive:Drive-v0", 3, traffic=first, num_maps=1, town_size=1)
        envs.unwrapped.traffic = pool
        envs.reset(seed=0)
        seen.append([envs.step(np.full(3, COAST))[0].tobytes() for _ in range(5)])
        envs.close()
    assert seen[0] == seen[1]


def test_configs_and_flags_take_a_pool(tmp_path, paths, capsys):
    (tmp_path / "run.toml").write_text('[env.traffic]\nidm = 1\n"small.npz" = 2')
    pool, flag = {"idm": 1, paths[0]: 2}, f'{{idm = 1, "{paths[0]}" = 2}}'
    assert read_config(tmp_path / "run.toml")["env"]["traffic"] == pool
    assert EnvConfig.parse("traffic", flag) == pool
    small = ["--env.traffic", flag, "--env.num-agents", "4", "--env.num-maps", "1"]
    assert drive(capsys, "rollout", *small, "--steps", "3", "--out", tmp_path / "out.npz")[0] == 0
    assert drive(capsys, "eval", *small, "--policy", "coast", "--json")[0] == 0
    status, _, errors = drive(capsys, "rollout", *small, "--out", paths[0])
    assert (status, "small.npz" in errors) == (2, True)

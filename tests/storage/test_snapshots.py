import copy
import pickle
import struct

import msgspec
import numpy as np
import pytest

from drive import Drive, Road, load_scenes
from drive.config.env import LIVE_SETTINGS
from drive.env import stores
from drive.errors import FormatError
from drive.scenes.pack import write_pack
from drive.scenes.towns import generate_town
from drive.storage.snapshot import Snapshot
from tests.helpers.running import BRIEF, VARIANTS, digest, hold, outputs, play, started
from tests.helpers.scenes import jumble, numbered, racers, ring


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("steps", [0, 12, 31])
def test_restored_pickled_and_copied_envs_run_in_lockstep(variant, steps):
    env = started(seed=1, stream=2, stagger=False, **VARIANTS[variant])
    digest(env, steps)
    env.reward_goal, env.goal_radius, env.reward_lane_center = 3.0, 5.0, -0.3
    data = env.snapshot()
    other = started(seed=9, num_threads=2, stagger=False, **VARIANTS[variant])
    digest(other, 5)
    other.restore(data)
    twins = [other, pickle.loads(pickle.dumps(env)), copy.deepcopy(env)]
    expected = digest(env, 30)
    env.restore(data)
    for twin in [env, *twins]:
        assert twin.snapshot() == data
        assert [getattr(twin, k) for k in LIVE_SETTINGS] == [getattr(env, k) for k in LIVE_SETTINGS]
        assert digest(twin, 30) == expected


def test_later_resets_agree_after_a_restore():
    env, twin = started(seed=3, **BRIEF), Drive(**BRIEF)
    twin.restore(env.snapshot())
    for options in ({"stagger": True}, None, {"scenes": env.scene_ids[:1]}):
        env.reset(options=options)
        twin.reset(options=options)
        assert outputs(twin) == outputs(env)


def test_pending_statistics_and_picked_scenes_survive():
    env = play(racers(2, 6), num_agents=5, episode_length=6)
    assert hold(env, steps=4)["infos"] == []
    twin = pickle.loads(pickle.dumps(env))
    assert twin.masks.tolist() == [False, True, False, False, False]
    [info] = hold(twin, steps=2)["infos"]
    assert (info["n"], info["episode_length"]) == (2, 4)


def test_logged_reactive_traffic_survives():
    env = play(jumble(4, frames=40), traffic="idm", random_init_steps=10, episode_length=30)
    digest(env, 7)
    assert digest(copy.deepcopy(env), 40) == digest(env, 40)


def test_a_pack_a_list_and_a_pickle_from_another_folder_hold_the_same_maps(tmp_path, monkeypatch):
    scenes = [jumble(1), ring()]
    write_pack(tmp_path / "two.pack", scenes)
    monkeypatch.chdir(tmp_path)
    settings = {"num_agents": 30, "resample_frequency": 6}
    sources = ["two.pack", load_scenes("two.pack"), scenes]
    pickles = [pickle.dumps(started(map_dir=source, **settings)) for source in sources]
    monkeypatch.chdir("/")
    envs = [pickle.loads(data) for data in pickles]
    envs[0].restore(envs[2].snapshot())
    assert len({digest(env, 20) for env in envs}) == 1


def test_an_env_can_be_pickled_before_its_first_reset():
    twin = pickle.loads(pickle.dumps(Drive(seed=4, stream=1, **BRIEF)))
    twin.reset()
    assert outputs(twin) == outputs(started(seed=4, stream=1, **BRIEF))


def refuses(env, data, match):
    before = env.snapshot(), outputs(env)
    with pytest.raises(FormatError, match=match):
        env.restore(data)
    assert (env.snapshot(), outputs(env)) == before


@pytest.mark.parametrize(
    "change", [{"num_agents": 95}, {"dt": 0.2}, {"traffic": "idm"}, {"resample_frequency": 26}]
)
def test_other_structural_settings_are_refused(change):
    refuses(started(**BRIEF), started(**BRIEF | change).snapshot(), *change)


def test_other_maps_are_refused():
    refuses(started(**BRIEF), started(**BRIEF | {"num_maps": 2}).snapshot(), "other maps")
    scenes, moved = numbered(2), numbered(2)
    moved[1].tracks.length += 0.5
    env = started(map_dir=scenes, num_agents=2)
    refuses(env, started(map_dir=moved, num_agents=2).snapshot(), "other maps")


def test_damaged_and_foreign_bytes_are_refused():
    env = started(**BRIEF)
    data = env.snapshot()
    hold(env, steps=3)
    refuses(env, "text", "bytes")
    refuses(env, b"", "not a snapshot")
    refuses(env, data[:-1], "cut short")
    refuses(env, data[:900] + bytes([data[900] ^ 1]) + data[901:], "damaged")
    refuses(env, data[:8] + struct.pack("<I", 99) + data[12:], "version 99.*upgrade")


@pytest.mark.parametrize(
    "change",
    [
        {"tick": 25},
        {"worlds": []},
        {"worlds": [[(0, 0, 2**40, False)]]},
        {"columns": {}},
        {"actor_counts": [1]},
        {"reward_terms": ["unheard of"]},
        {"buffers": {}},
    ],
)
def test_a_whole_snapshot_that_makes_no_sense_is_refused(change):
    env, twin = started(**BRIEF), started(**BRIEF)
    stored = msgspec.structs.replace(Snapshot.decode(env.snapshot()), **change)
    refuses(env, stored.encode(), "damaged")
    assert digest(env, 30) == digest(twin, 30)


def changed(env, **columns):
    """A snapshot with some columns replaced, or left out for None."""
    stored = Snapshot.decode(env.snapshot())
    merged = stored.columns | {name.replace("__", "."): each for name, each in columns.items()}
    stored.columns = {name: each for name, each in merged.items() if each is not None}
    return stored.encode()


def test_a_missing_column_takes_its_default_and_a_bad_one_is_named():
    env = started(**VARIANTS["everything"])
    digest(env, 5)
    stored = Snapshot.decode(env.snapshot())
    speeds = stored.column("actor.speed", "<f4")
    refuses(env, changed(env, actor__speed=(speeds * np.nan).tobytes()), "actor.speed")
    refuses(env, changed(env, actor__speed=speeds[1:].tobytes()), "actor.speed")
    refuses(env, changed(env, actor__mood=b""), "actor.mood, of a later release")
    env.restore(changed(env, car__driver__pace=None))
    assert set(Snapshot.decode(env.snapshot()).column("car.driver.pace", "<f4")) == {1}


def test_routes_that_do_not_fit_the_map_are_planned_anew_from_the_poses():
    settings = BRIEF | {"observe_lanes": True, "traffic": "idm", "episode_length": 150}
    env = started(**settings | {"resample_frequency": 0})
    for _ in range(20):
        env.step(env.idm_actions())
    before = env.agent_state()
    lanes = Snapshot.decode(env.snapshot()).column("car.route.lanes", "<i4")
    env.restore(changed(env, car__route__lanes=(lanes + 7).tobytes()))
    after = env.agent_state()
    assert np.array_equal(before["x"], after["x"])
    assert (before["lane"] == after["lane"])[env.masks].mean() > 0.8
    infos = [info for _ in range(130) for info in env.step(env.idm_actions())[-1]]
    assert np.average([i["score"] for i in infos], weights=[i["n"] for i in infos]) > 0.5


def test_a_pack_and_the_scenes_read_from_it_are_the_same_scenes(tmp_path):
    write_pack(tmp_path / "a.pack", [jumble(1), ring()])
    settings = {"num_agents": 30, "observe_lanes": True}
    packed = started(map_dir=tmp_path / "a.pack", **settings)
    digest(packed, 5)
    listed = Drive(map_dir=list(load_scenes(tmp_path / "a.pack")), **settings)
    listed.restore(packed.snapshot())
    for env in packed, listed:
        hold(env, steps=10)
    np.testing.assert_allclose(listed.state()["x"], packed.state()["x"], atol=1e-2)
    packed.restore(listed.snapshot())


def test_a_town_that_has_changed_is_refused(monkeypatch):
    settings = {"num_agents": 4, "num_maps": 1, "town_size": 1, "map_seed": 77}
    with started(**settings) as env:
        data = env.snapshot()
    Drive(map_dir=[generate_town(77, 0, 1)], num_agents=4).restore(data)

    def with_another_kerb(*arguments):
        town = generate_town(*arguments)
        town.roads.append(Road("road_edge", [(0, 0), (1, 1)]))
        return town

    monkeypatch.setattr(stores, "generate_town", with_another_kerb)
    monkeypatch.setattr(stores, "_built_town", stores._built_town.__wrapped__)
    refuses(started(**settings), data, "other maps")

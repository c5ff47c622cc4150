import copy
import pickle
import struct

import msgspec
import pytest

from drive import Drive, load_scenes
from drive.config.env import LIVE_SETTINGS
from drive.errors import FormatError
from drive.scenes.pack import write_pack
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
    env = play(racers(2, 6), num_agents=5)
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
    refuses(env, data[:8] + struct.pack("<I", 2) + data[12:], "version 2")


@pytest.mark.parametrize(
    "change",
    [
        {"tick": 25},
        {"worlds": []},
        {"worlds": [[(3, 0, 1, False)]]},
        {"worlds": [[(0, 0, 2**40, False)]]},
        {"core": b""},
        {"buffers": {}},
    ],
)
def test_a_whole_snapshot_that_makes_no_sense_is_refused(change):
    env, twin = started(**BRIEF), started(**BRIEF)
    stored = msgspec.structs.replace(Snapshot.decode(env.snapshot()), **change)
    refuses(env, stored.encode(), "damaged")
    assert digest(env, 30) == digest(twin, 30)

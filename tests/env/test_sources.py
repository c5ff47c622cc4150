"""Several sources, weights, and keeping what was opened."""

import copy
import gc
import pickle
from collections import Counter

import numpy as np
import pytest

from drive import Drive, load_scenes
from drive._core import MAP_VERSION
from drive.config.env import EnvConfig
from drive.config.toml import read_config, write_config
from drive.env import stores
from drive.env.pool import open_pool
from drive.errors import ConfigError, FormatError, SceneError
from drive.scenes.pack import write_pack
from tests.helpers.running import digest, hold, outputs, started
from tests.helpers.scene_files import street, write_json
from tests.helpers.scenes import jumble, numbered, posed, racers, ring

BLIND = {"max_roads": 0, "max_partners": 0}


def drawn(env):
    env.reset()
    counts = Counter(env.scene_ids)
    return {id: count / counts.total() for id, count in counts.items()}


@pytest.fixture
def packs(tmp_path):
    scenes = [jumble(seed) for seed in range(4)] + [ring()]
    for index, scene in enumerate(scenes):
        scene.id = str(index)
    (tmp_path / "parts").mkdir()
    paths = [tmp_path / "parts/a.pack", tmp_path / "parts/b.pack", tmp_path / "all.pack"]
    for path, part in zip(paths, [scenes[:2], scenes[2:], scenes], strict=True):
        write_pack(path, part)
    return paths


def test_several_packs_stay_mapped_and_give_the_bytes_of_one(packs, monkeypatch):
    a, b, whole = packs
    monkeypatch.delattr("drive.scenes.pack.decode_scene")
    sources = [whole, [a, b], a.parent, [str(a), load_scenes(b)]]
    for count in None, 3:
        settings = {"num_agents": 40, "resample_frequency": 7, "num_maps": count}
        assert len({digest(started(map_dir=each, **settings), 20) for each in sources}) == 1


def test_paths_and_scenes_mix_in_a_list(packs):
    env = started(map_dir=[racers(9), packs[0], ring()], num_agents=40)
    assert env.all_scene_ids == ["racers", "0", "1", "ring"]
    assert digest(pickle.loads(pickle.dumps(env)), 5) == digest(env, 5)


def test_a_sources_weight_is_its_share_whatever_its_size(tmp_path):
    scenes = numbered(10)
    write_pack(tmp_path / "few.pack", scenes[:1])
    write_pack(tmp_path / "many.pack", scenes[1:])
    write_config(tmp_path / "c.toml", {"env": {"map_dir": {"few.pack": 3, "many.pack": 1}}})
    env = Drive(**read_config(tmp_path / "c.toml")["env"], num_agents=4000, **BLIND)
    assert drawn(env)["0"] == pytest.approx(0.75, abs=0.03)
    env.scene_weights = {"1": 8.0}
    shares = drawn(env)
    assert (shares["0"], shares["1"]) == pytest.approx((0.75, 0.125), abs=0.03)
    other = Drive(map_dir=dict.fromkeys(env.map_dir, 1), num_agents=4000, **BLIND)
    with pytest.raises(FormatError, match="other maps"):
        other.restore(env.snapshot())


def test_draws_follow_the_weights_and_equal_ones_change_nothing():
    settings = {"map_dir": numbered(4), "num_agents": 4000, **BLIND}
    shares = drawn(Drive(**settings, scene_weights={"0": 0, "1": 6, "2": np.float32(3)}))
    assert shares == pytest.approx({"1": 0.6, "2": 0.3, "3": 0.1}, abs=0.03)
    equal = dict.fromkeys("0123", 0.3)
    assert started(**settings, scene_weights=equal).scene_ids == started(**settings).scene_ids


def test_a_heavy_scene_without_drivers_does_not_take_the_draws(tmp_path):
    write_pack(tmp_path / "a.pack", [posed([0], goal=(0, 0), id="parked"), *numbered(3)])
    env = Drive(map_dir=tmp_path / "a.pack", num_agents=4000, **BLIND)
    env.scene_weights = {"0": 1e-30, "1": 3e-30, "2": 0}
    assert drawn(env) == pytest.approx({"0": 0.25, "1": 0.75}, abs=0.03)


def test_skipped_scenes_are_remembered_until_spawning_gives_them_drivers():
    empty = ring()
    empty.id, empty.tracks = "parked", posed([0], goal=(0, 0)).tracks
    empty.spawn_drivers = False
    env = Drive(map_dir=[empty, *numbered(1)], num_agents=2)
    env.scene_weights = {"parked": 0}
    assert list(env.skipped_scenes) == ["parked"]
    env.random_spawn = 0.5
    assert env.skipped_scenes == {}


@pytest.mark.parametrize("kind", [int, np.int64, np.float32])
def test_weights_read_back_as_a_plain_dict(kind):
    env = Drive(map_dir=numbered(2), num_agents=2)
    env.scene_weights = {np.str_("1"): kind(2), "0": kind(0)}
    assert repr(env.scene_weights) == "{'1': 2.0, '0': 0.0}"
    assert drawn(env) == {"1": 1}


def test_weights_act_from_the_next_draw_and_are_part_of_a_snapshot(tmp_path):
    write_pack(tmp_path / "a.pack", numbered(6))
    settings = {"map_dir": tmp_path / "a.pack", "num_agents": 30, "resample_frequency": 10}
    env, twin = started(**settings, stagger=False), Drive(**settings, stagger=False)
    hold(env, steps=9)  # by now the next scenes were drawn ahead
    env.scene_weights = dict.fromkeys("01234", 0)
    twin.restore(env.snapshot())
    for each in env, twin:
        hold(each)
        assert set(each.scene_ids) == {"5"}


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"0": -1.0}, r"scene_weights\['0'\] must be at least 0"),
        ({"0": np.nan}, r"scene_weights\['0'\] must be finite"),
        ({"0": 10**400}, "must be at most"),
        ({"0": "1"}, "must be a number"),
        ({0: 1.0}, "keyed by scene ids"),
        ({"parkd": 1.0}, "unknown scene in scene_weights: 'parkd'; did you mean 'parked'"),
        ({"0": 0, "parked": 0}, "all 0"),
        ({"0": 0}, "with a weight above 0 has a controllable agent"),
    ],
)
def test_bad_weights_are_named_and_change_nothing(weights, message):
    env = started(map_dir=[*numbered(1), posed([0], goal=(0, 0), id="parked")], num_agents=2)
    before = env.snapshot(), outputs(env)
    with pytest.raises((ConfigError, SceneError), match=message):
        env.scene_weights = weights
    assert (env.snapshot(), outputs(env)) == before


@pytest.mark.parametrize("shares", [{"a": 0}, {"a": -1}, {"a": np.inf}, {}, {3: 1}])
def test_bad_shares_are_refused(shares):
    with pytest.raises(ConfigError, match="map_dir"):
        Drive(map_dir=shares)


def test_a_world_outlives_the_density_that_it_was_drawn_with():
    env = started(map_dir=[ring(200)], num_agents=40, traffic="idm", resample_frequency=8)
    env.max_agents_per_world, env.traffic_per_world = 4, 1
    assert digest(copy.deepcopy(env), 20) == digest(env, 20)
    assert (len(env.scene_ids), len(env.state()["id"])) == (10, 50)


def test_an_env_keeps_what_it_opened_and_the_next_one_sees_the_edit(tmp_path):
    path = write_json(tmp_path / "s.json", street())
    [original] = load_scenes(path)
    first = Drive(map_dir=tmp_path, num_agents=2)
    edited = street()
    edited["roads"].pop()
    write_json(path, edited)
    first.scene(original.id).roads.clear()
    kept = first.scene(original.id)
    assert [r.points.tobytes() for r in kept.roads] == [r.points.tobytes() for r in original.roads]
    assert len(Drive(map_dir=tmp_path).scene(original.id).roads) == len(original.roads) - 1


def test_a_pool_serves_other_envs_and_is_refused_elsewhere_once_replaced(packs):
    a, b, _ = packs
    pool = open_pool(EnvConfig(map_dir=a))
    sent, expected = pickle.dumps(pool), digest(started(map_dir=a, num_agents=9), 3)
    assert pickle.loads(sent).ids == pool.ids
    b.replace(a)
    assert digest(started(map_dir=pool, num_agents=9), 3) == expected
    with pytest.raises(SceneError, match=r"a\.pack was changed or replaced"):
        pickle.loads(sent)


def test_a_scene_that_files_hold_twice_is_known_as_a_copy(tmp_path):
    [scene] = load_scenes(write_json(tmp_path / "a.json", street()))
    scene.save(tmp_path / "b.pack")
    scene.tracks.x += 1
    scene.save(tmp_path / "c.pack")
    pool = open_pool(EnvConfig(map_dir=tmp_path))
    assert [pool.copy_of(index) for index in range(3)] == [None, scene.id, None]


def test_a_pack_of_another_layout_is_rebuilt_as_it_is_drawn_and_says_so_once(
    packs, monkeypatch, capsys
):
    settings = {"num_agents": 40, "resample_frequency": 7}
    expected = digest(started(map_dir=list(load_scenes(packs[2])), **settings), 20)
    monkeypatch.setattr("drive.scenes.pack.MAP_VERSION", MAP_VERSION + 1)
    for _ in range(2):
        assert digest(started(map_dir=packs[2], **settings), 20) == expected
    assert capsys.readouterr().err.count("drive convert") == 1


def test_towns_are_let_go(monkeypatch):
    monkeypatch.setattr(stores, "MOST_TOWNS_HELD", 3)
    for count, held in (3, 3), (4, 0):
        env = started(
            map_seed=91, num_maps=count, town_size=1, num_agents=40, max_agents_per_world=1
        )
        assert len(env._engine.pool.stores[0]._maps) == held
        env.close()
        gc.collect()
        stored = (each for each in gc.get_objects() if type(each) is stores.TownStore)
        assert not any(each.towns.map_seed == 91 for each in stored)

"""Towns among the other sources of `map_dir`, and the ids that tell them apart."""

import itertools
import json
import pickle
from collections import Counter

import numpy as np
import pytest

from drive import Drive
from drive.cli import main
from drive.config.toml import read_config
from drive.env import stores
from drive.errors import ConfigError, FormatError
from drive.scenes.maps import build_map, build_town_map
from drive.scenes.pack.codec import content_digest
from drive.scenes.towns import generate_town, town_id
from tests.helpers.scenes import ring

SMALL = {"num_agents": 8, "town_size": 1}


@pytest.fixture(autouse=True)
def beside_a_pack(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ring().save("ring.pack")


def ids_of(map_dir, **settings):
    return Drive(map_dir=map_dir, **SMALL | settings).all_scene_ids


def test_towns_share_an_id_only_if_they_are_the_same():
    keys = itertools.product((0, 1), (1,), (1, 3), ("plain", "lively"), (1, 2))
    towns = {key: generate_town(*key) for key in keys}
    assert all(town.id == town_id(*key) for key, town in towns.items())
    pairs = {(town.id, content_digest(town)) for town in towns.values()}
    assert len(pairs) == len({id for id, _ in pairs}) == 12


@pytest.mark.parametrize(
    ("name", "settings", "count", "style"),
    [
        ("towns", {}, 64, "plain"),
        ("towns", {"town_style": "lively", "num_maps": 100}, 100, "lively"),
        ("towns:lively", {"num_maps": 2}, 2, "lively"),
        ("towns:plain:5", {"town_style": "lively"}, 5, "plain"),
        ("towns:5", {"num_maps": 3}, 3, "plain"),
    ],
)
def test_a_name_gives_the_style_and_the_count(name, settings, count, style):
    assert ids_of(name, map_seed=7, **settings) == [town_id(7, k, 1, style) for k in range(count)]


@pytest.mark.parametrize("name", ["towns:busy", "towns:lively:0", "towns:5:lively"])
def test_a_misspelt_name_is_explained(name):
    with pytest.raises(ConfigError, match=f"'{name}' names no towns.*towns:lively:200"):
        ids_of(["ring.pack", name])


def test_a_mixture_draws_towns_by_their_weight():
    mixture = {"ring.pack": 1, "towns:plain:2": 3, "towns:lively:1": 0}
    env = Drive(map_dir=mixture, **SMALL | {"num_agents": 400}, max_agents_per_world=1,
                min_agents_per_world=1)  # fmt: skip
    env.reset()
    drawn = Counter(env.scene_ids)
    assert set(drawn) == {ring().id, "town-0-0-size1", "town-0-1-size1"}
    assert 70 < drawn[ring().id] < 130


def test_a_list_builds_only_the_towns_that_it_draws(monkeypatch):
    built, build = [], stores._built_town
    monkeypatch.setattr(stores, "_built_town", lambda *key: built.append(key) or build(*key))
    Drive(map_dir=[ring(), "towns"], map_seed=123, **SMALL).reset()
    assert 0 < len(built) <= SMALL["num_agents"]


def test_an_env_on_a_mixture_is_stored_and_goes_on(tmp_path, monkeypatch):
    env = Drive(map_dir={"ring.pack": 1, "towns": 9}, **SMALL)
    env.reset()
    stored = pickle.dumps(env)
    (tmp_path / "elsewhere" / "towns").mkdir(parents=True)
    monkeypatch.chdir("elsewhere")
    copy = pickle.loads(stored)
    assert copy.all_scene_ids == env.all_scene_ids
    assert np.array_equal(copy.step(copy.idm_actions())[0], env.step(env.idm_actions())[0])
    with pytest.raises(FormatError, match="other maps"):
        Drive(**SMALL | {"town_size": 2}).restore(Drive(**SMALL).snapshot())


def test_a_folder_called_towns_is_still_that_folder(tmp_path):
    (tmp_path / "towns").mkdir()
    ring().save("towns/ring.pack")
    assert ids_of("towns") == ids_of("./towns") == [ring().id]
    assert ids_of("towns:1") == ["town-0-0-size1"]


def test_a_config_file_looks_for_that_folder_beside_itself(tmp_path):
    config = tmp_path / "configs" / "mixed.toml"
    config.parent.mkdir()
    config.write_text('[env.map_dir]\n"towns" = 1\n"towns:lively:1" = 1\n')
    assert len(ids_of(read_config(config)["env"]["map_dir"])) == 65
    (config.parent / "towns").mkdir()
    ring().save(config.parent / "towns" / "ring.pack")
    assert ids_of(read_config(config)["env"]["map_dir"]) == [ring().id, town_id(0, 0, 1, "lively")]


def test_flags_take_the_names(capsys):
    words = "eval --policy idm --map-dir ring.pack --map-dir towns:2 --env.town_size 1 --json"
    assert main([*words.split(), "--workers", "1", "--csv", "scenes.csv"]) == 0
    assert json.loads(capsys.readouterr().out)["scenes"] == 3


@pytest.mark.parametrize("words", ["info", "convert --out new.pack"])
def test_commands_that_read_files_say_so(words, capsys):
    assert main([*words.split(), "--map-dir", "ring.pack", "--map-dir", "towns"]) != 0
    assert "reads files: leave the generated towns out" in capsys.readouterr().err


def test_a_town_answers_to_its_seed_and_index():
    env = Drive(num_maps=2, scene_weights={"town-0-0": 0}, **SMALL | {"num_agents": 64})
    env.reset()
    assert set(env.scene_ids) == {"town-0-1-size1"}
    first, second = (
        env.reset(seed=1, options={"scenes": [id]})[0].copy()
        for id in ("town-0-0", "town-0-0-size1")
    )
    assert np.array_equal(first, second)


def test_a_short_name_that_fits_two_towns_is_refused():
    with pytest.raises(ConfigError, match="'town-0-0-lively-v2-size1' or 'town-0-0-size1'"):
        Drive(map_dir=["towns:plain", "towns:lively"], **SMALL).lane_graph("town-0-0")


@pytest.mark.parametrize(("style", "version"), [("plain", 2), ("lively", 1), ("lively", 2)])
def test_a_town_has_the_same_map_without_being_checked_and_laid_on_its_roads(style, version):
    towns = [generate_town(0, index, 3, style, version) for index in range(8)]
    assert any(road.points[:, 2].any() for town in towns for road in town.roads)  # an overpass
    for town in towns:
        assert build_town_map(town) == build_map(town)

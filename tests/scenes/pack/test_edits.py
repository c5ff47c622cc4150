"""The scenes of a pack can be edited as those of a list can."""

import pickle

import pytest

from drive import load_scenes
from drive.scenes.pack import write_pack
from tests.helpers.running import digest, started
from tests.helpers.scenes import numbered


@pytest.fixture
def pack(tmp_path):
    write_pack(tmp_path / "a.pack", numbered(20))
    return load_scenes(tmp_path / "a.pack")


def test_edits_are_kept_played_pickled_and_saved(pack, tmp_path):
    listed = numbered(20)
    for scenes in pack, listed:
        for scene in scenes:
            scene.tracks.x += 1
        scenes[3].tracks.y += 2
        scenes[-1].id = "last"
    write_pack(tmp_path / "b.pack", pack)
    sources = [listed, pack, pickle.loads(pickle.dumps(pack)), tmp_path / "b.pack"]
    assert len({digest(started(map_dir=each, num_agents=60), 2) for each in sources}) == 1
    assert load_scenes(pack.path)[0].tracks.x[0, 0] == 0


def test_a_scene_that_is_held_may_be_edited_much_later(pack):
    first = pack[0]
    assert len([scene.id for scene in pack]) == 20
    first.ego_index = 0
    del first
    assert [scene.ego_index for scene in pack] == [0] + [None] * 19


def test_parts_that_are_held_without_their_scenes_may_be_edited(tmp_path):
    write_pack(tmp_path / "many.pack", numbered(300))
    pack = load_scenes(tmp_path / "many.pack")
    for lengths in [scene.tracks.length[:] for scene in pack]:
        lengths[:] = 7
    assert [scene.tracks.length[0] for scene in pack] == [7] * 300
    assert set(started(map_dir=pack, num_agents=60).state()["length"]) == {7}


def test_reading_alone_is_no_edit(pack):
    assert len([scene.id for scene in pack]) == 20
    assert not pack.edits() and len(pickle.dumps(pack)) < 1000

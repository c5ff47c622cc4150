import pickle
import resource
import zlib
from pathlib import Path

import msgspec
import numpy as np
import pytest

from drive import Drive
from drive._core import MAP_VERSION
from drive.errors import SceneError
from drive.scenes.load import load_scenes
from drive.scenes.maps import build_map
from drive.scenes.pack import Pack, is_pack, pack_scene, write_pack
from drive.scenes.scene import Road, Scene, Tracks
from tests.helpers.packs import write_raw
from tests.helpers.scene_files import assert_same
from tests.helpers.scenes import jumble, numbered, ring


@pytest.fixture
def path(tmp_path, scene):
    write_pack(tmp_path / "two.pack", [scene, Scene("vide é", scene.roads)])
    return tmp_path / "two.pack"


def test_every_field_comes_back(tmp_path, scene):
    scene.roads[0].links, scene.roads[0].speed_limit, scene.roads[0].width = (101,), 13.9, 3.3
    scene.roads[1].links = ()
    scene.roads[2].points += np.random.default_rng(0).random((2, 3))
    scene.signals[0].cyclic = scene.spawn_drivers = True
    scene.tracks.source_id[0] = -(2**63)
    scene.save(tmp_path / "new" / "one")
    (loaded,) = load_scenes(tmp_path / "new" / "one")
    assert_same(loaded, scene, 5.01e-5)
    assert_same(loaded.tracks, scene.tracks)
    loaded.tracks.x += 1
    loaded.roads[0].points += 1
    loaded.signals[0].states[0] = 0


def test_hand_made_scenes_in_any_number_types_come_back(tmp_path):
    scene = Scene("mine", [Road("lane", [(0.1, 0.7), (30.3, 0)], np.int32(4))])
    scene.tracks, scene.ego_index = Tracks.from_poses([3, 12], goal=[25, 0]), np.int64(1)
    edited = pickle.loads(pickle.dumps(scene))
    edited.tracks.x = edited.tracks.x.astype(np.int16)
    edited.tracks.goal = np.asfortranarray(edited.tracks.goal.astype(">f4"))
    write_pack(tmp_path / "p", [edited, Scene("bare")])
    assert_same(list(Pack(tmp_path / "p")), [scene, Scene("bare")])


@pytest.mark.parametrize("source", [ring(), *map(jumble, range(3))])
def test_a_pack_its_scenes_and_their_sources_give_the_same_map(tmp_path, source):
    source.save(tmp_path / "p")
    pack = load_scenes(tmp_path / "p")
    assert pack.map_bytes(0) == build_map(pack[0]) == build_map(source)
    assert pack_scene(pack[0]) == pack_scene(source)


def test_a_folder_may_hold_more_packs_than_files_may_be_open(tmp_path):
    most = max(int(path.name) for path in Path("/dev/fd").iterdir()) + 30
    for scene in numbered(2 * most):
        scene.save(tmp_path / f"{scene.id}.pack")
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, limits[1]))
    try:
        env = Drive(map_dir=tmp_path, num_agents=200)
        env.reset()
        assert len(env.all_scene_ids) == len(load_scenes(tmp_path)) == 2 * most
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_it_is_a_sequence_with_aligned_maps_that_are_not_copied(path, scene):
    pack = load_scenes(path)
    assert isinstance(pack, Pack)
    assert pack.ids == [each.id for each in pack] == ["5eed", "vide é"]
    assert [pack[-1].id, *(each.id for each in pack[::-1])] == ["vide é", "vide é", "5eed"]
    assert pack.map_bytes(0) == build_map(scene)
    assert pack.map_checksums[0] == zlib.crc32(build_map(scene))
    first, again = (np.frombuffer(pack.map_bytes(1), np.uint8) for _ in range(2))
    assert first.ctypes.data == again.ctypes.data
    assert first.ctypes.data % 64 == 0
    assert not first.flags.writeable
    with pytest.raises(IndexError, match="holds 2 scenes"):
        pack[2]


def test_a_pickle_holds_the_path_and_notices_a_replaced_pack(path, scene, monkeypatch):
    monkeypatch.chdir(path.parent)
    pack = Pack(path.name)
    data = pickle.dumps(pack)
    monkeypatch.chdir("/")
    assert len(data) < 1000
    assert pickle.loads(data).ids == pack.ids
    write_pack(path, [scene])
    assert pack[1].id == "vide é"
    with pytest.raises(SceneError, match="replaced"):
        pickle.loads(data)


def test_a_refused_write_leaves_the_old_pack(path, scene):
    before = path.read_bytes()
    for scenes in ([], [scene, Scene("bad", ego_index=0)]):
        with pytest.raises(SceneError):
            write_pack(path, scenes)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_damage_anywhere_but_in_padding_is_found(path):
    good = path.read_bytes()
    places = [*range(64), *range(64, len(good), 211), *range(len(good) - 61, len(good))]
    for place in places:
        path.write_bytes(good[:place] + bytes([good[place] ^ 16]) + good[place + 1 :])
        try:
            pack = Pack(path)
            [(pack[index], pack.map_bytes(index)) for index in range(2)]
        except SceneError as error:
            assert str(error).startswith(f"{path}: ")
        else:
            assert 64 < place < len(good) - 64
            assert not any(good[place : place // 64 * 64 + 64])


def test_a_damaged_scene_leaves_the_others_usable(path):
    good = path.read_bytes()
    path.write_bytes(good[:70] + bytes([good[70] ^ 1]) + good[71:])
    pack = Pack(path)
    assert pack[0].id == "5eed"
    assert len(pack.map_bytes(1))
    for _ in range(2):
        with pytest.raises(SceneError, match=r"map of scene 0 \(5eed\) fails its checksum"):
            pack.map_bytes(0)


@pytest.mark.parametrize("length", [8, 63, 64, 1000, -1])
def test_a_cut_pack_is_refused(path, length):
    path.write_bytes(path.read_bytes()[:length])
    assert is_pack(path)
    with pytest.raises(SceneError, match=r"two\.pack: the pack is cut"):
        load_scenes(path)


def test_a_newer_pack_is_refused(path):
    good = path.read_bytes()
    path.write_bytes(good[:8] + b"\4" + good[9:])
    with pytest.raises(SceneError, match="version 4, newer than version 3"):
        Pack(path)


def test_the_table_tells_how_long_the_logs_are_without_any_map(tmp_path):
    write_pack(path := tmp_path / "p", [jumble(0, frames=12), jumble(1, frames=30), ring()])
    table = Pack(path).header.table_offset
    data = path.read_bytes()
    path.write_bytes(data[:64] + bytes(table - 64) + data[table:])
    assert Pack(path).log_frames(2) == [12, 30]


def test_maps_of_another_version_are_rebuilt(tmp_path, scene):
    old = pack_scene(scene)._replace(map=b"another layout")
    pack = Pack(write_raw(tmp_path / "p", old, MAP_VERSION + 1))
    assert pack.map_bytes(0) == pack_scene(scene).map
    assert pack.packed(0).map == build_map(scene)


@pytest.mark.parametrize(
    "lie",
    [
        {"offset": 2**64 - 64},
        {"offset": 0},
        {"offset": 65},
        {"map_size": 2**32 - 1},
        {"id": "a\nb"},
    ],
)
def test_a_table_that_lies_is_refused(tmp_path, scene, lie):
    with pytest.raises(SceneError, match="table does not fit"):
        Pack(write_raw(tmp_path / "p", pack_scene(scene), **lie))


@pytest.mark.parametrize(
    ("lie", "cause"),
    [
        ({"objects": 2**40}, "objects exceed"),
        ({"steps": 90}, "does not have the shape"),
        ({"roads": [[0, 2**40, 0, 0, 0.0, 0.0, None]]}, "road points exceed"),
        ({"logs": zlib.compress(bytes(2**24), 1)}, "does not have the shape"),
        ({"ego_index": 50}, "ego_index is 50"),
    ],
)
def test_a_scene_section_that_lies_is_refused(tmp_path, scene, lie, cause):
    packed = pack_scene(scene)
    section = msgspec.msgpack.encode(msgspec.msgpack.decode(packed.scene) | lie)
    with pytest.raises(SceneError, match=cause):
        Pack(write_raw(tmp_path / "p", packed._replace(scene=section)))[0]

import gzip
import json
import lzma
import pickle
from functools import partial

import pytest

from drive import Drive
from drive.errors import SceneError
from drive.scenes import limits
from drive.scenes.convert import convert
from drive.scenes.load import iter_scenes, iter_sources, load_scenes
from drive.scenes.pack import write_pack
from drive.scenes.readers import tfrecord
from tests.helpers import scene_files as samples
from tests.helpers.scene_files import assert_same, field, record, scenario, street

COMPRESS = {
    ".gz": partial(gzip.compress, compresslevel=1),
    ".xz": partial(lzma.compress, preset=0),
}
each_kind = pytest.mark.parametrize("suffix", COMPRESS)


def records(ids):
    return b"".join(record(scenario(street(id))) for id in ids)


@each_kind
def test_every_format_gives_the_same_scenes_compressed(tmp_path, scene, suffix):
    samples.write_json(tmp_path / "a.json")
    samples.write_argoverse(tmp_path)
    write_pack(tmp_path / "b.pack", [scene, scene])
    (tmp_path / "c.tfrecord").write_bytes(records("xyz"))
    (tmp_path / "map_000.bin").write_bytes(samples.pufferdrive(street(), "2.0"))
    (tmp_path / "d.tfrecord").write_bytes(record(samples.example(street())))
    (tmp_path / "e.pkl").write_bytes(pickle.dumps(samples.scenarionet(street())))
    plain = load_scenes(tmp_path)
    for file in list(tmp_path.iterdir()):
        file.with_name(file.name + suffix).write_bytes(COMPRESS[suffix](file.read_bytes()))
        file.unlink()
    assert len(plain) == 10
    assert_same(load_scenes(tmp_path), plain)


@each_kind
def test_a_compressed_pack_is_driven_on_and_converts_to_the_plain_one(tmp_path, scene, suffix):
    plain, packed = tmp_path / "plain", tmp_path / "packed"
    write_pack(plain, [scene])
    packed.write_bytes(COMPRESS[suffix](plain.read_bytes()))
    with Drive(map_dir=plain, num_agents=2) as one, Drive(map_dir=packed, num_agents=2) as other:
        assert one.reset()[0].tobytes() == other.reset()[0].tobytes()
    convert([packed], tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == plain.read_bytes()


@each_kind
def test_the_records_of_a_file_cost_one_unpacking_to_list_and_one_to_read(
    tmp_path, monkeypatch, suffix
):
    path = tmp_path / "many"
    path.write_bytes(COMPRESS[suffix](records("abcdef")))
    opened, open_unpacked = [], tfrecord.open_unpacked
    monkeypatch.setattr(tfrecord, "open_unpacked", lambda p: opened.append(p) or open_unpacked(p))
    sources = list(iter_sources(path))
    assert [source.read().id for source in sources[::2]] == ["a", "c", "e"]  # one worker's share
    assert len(opened) == 2
    assert sources[1].read().id == "b"
    path.write_bytes(COMPRESS[suffix](records("uvw")))
    assert sources[2].read().id == "w"


def test_a_cut_compressed_tfrecord_gives_the_records_before_the_cut(tmp_path):
    path = tmp_path / "cut"
    path.write_bytes(gzip.compress(records("ab")) + gzip.compress(records("c"))[:-200])
    scenes = iter_scenes(path)
    assert [next(scenes).id, next(scenes).id] == ["a", "b"]
    with pytest.raises(SceneError, match="cut: the compressed data is cut"):
        next(scenes)


def test_a_record_whose_length_begins_like_gzip_is_not_unpacked(read):
    payload = scenario(street())
    content = record(payload + field(12, bytes(0x088B1F - len(payload) - 4)))
    assert content.startswith(gzip.compress(b"")[:3])
    assert read(content, "plain").id == "5eed"


def test_a_flood_of_records_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_RECORDS", 5)
    (tmp_path / "flood").write_bytes(gzip.compress(record(b"") * 6))
    with pytest.raises(SceneError, match="6 records exceed"):
        list(iter_sources(tmp_path / "flood"))


@pytest.mark.slow
def test_an_xz_bomb_is_refused_without_being_held(refusal):
    start = lzma.compress(json.dumps(street()).encode()[:-1], preset=0)
    bomb = start + lzma.compress(b" " * 2**22, preset=0) * 1024
    refusal(bomb, "unpacks to more than the limit", "scene.json.xz")


@each_kind
@pytest.mark.parametrize("name", ["a.json", "a.tfrecord", "a.xodr", "a.pack", "a.pkl", "map_0.bin"])
def test_a_damaged_stream_is_no_stray(refusal, name, suffix):
    refusal(COMPRESS[suffix](b"")[:9], "compressed data is cut", name + suffix)

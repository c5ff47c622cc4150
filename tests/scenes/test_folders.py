import gzip
import json
import os
import pickle
from fractions import Fraction

import numpy as np
import pytest

from drive.errors import SceneError
from drive.scenes import limits
from drive.scenes.load import iter_scenes, load_scenes, scene_files
from drive.scenes.pack import write_pack
from tests.helpers.scene_files import (
    field,
    pufferdrive,
    record,
    scenario,
    street,
    write_argoverse,
    write_json,
)

STRAYS = {
    "README.md": (b"# Scenes", "a text file"),
    "_SUCCESS": (b"", "an empty file"),
    "labels.json": (b'{"objects": [{"class": "car"}]}', "a JSON file without"),
    "split.json": (b'["a", "b"]', "a JSON list"),
    "log.jsonl": (b'{"a": 1}\n{"a": 2}\n', "a text file"),
    "map.png": (b"\x89PNG\r\n\x1a\n" + bytes(50), "a PNG picture"),
    "model.bin": (np.random.default_rng(0).bytes(4000), "a binary file"),
    "indices.bin": (np.arange(1, 500, dtype="<i4").tobytes(), "a binary file"),
    "other.pb": (field(1, field(1, b"c0ffee") + field(2, b"text")), "a binary file of no known"),
    "page.xml": (b"<?xml version='1.0'?><OpenSCENARIO/>", "an XML"),
    "dataset_summary.pkl": (pickle.dumps({"a.pkl": {"tracks": 3}}), "the summary or mapping"),
    "scores.pkl": (pickle.dumps([0.5]), "a pickle without"),
    "model.pkl": (pickle.dumps(Fraction(1, 2)), "a foreign file .*fractions.Fraction"),
    "digits.tfrecord": (record(field(1, field(1, field(1, b"label")))), "a TFRecord of tf.Example"),
    "notes.gz": (gzip.compress(b"hello"), "a text file"),
}


def test_a_folder_as_people_keep_it(tmp_path, scene):
    root = tmp_path / ("long name " * 20).strip() / "scènes à trier"
    write_json(root / "b" / "deep" / "one.JSON")
    write_json(root / "b.json")
    write_json(root / "Z.json")
    write_json(root / "e\u0301.json")
    write_json(root / "f.json")
    write_json(root / ".ipynb_checkpoints" / "hidden.json")
    write_argoverse(root / "av2")
    write_pack(root / "c.pack", [scene, scene])
    (root / "._b.json").write_bytes(b"\0\5\x16\7")
    (root / "d.BIN").write_bytes(pufferdrive(street(), "2.0"))
    (root / "d.json").write_bytes(record(scenario(street("record"))))
    (root / "b" / "loop").symlink_to(root)
    (root / "gone.txt").symlink_to("nowhere")
    os.mkfifo(root / "pipe.json")
    for name, (content, _) in STRAYS.items():
        (root / name).write_bytes(content)

    ids = ["Z", "abc", "one", "b", "5eed", "5eed", "d", "record", "f", "e\u0301"]
    assert [scene.id for scene in load_scenes(str(root))] == ids
    assert len(scene_files(root)) == len(ids) - 1


@pytest.mark.parametrize("name", STRAYS)
def test_a_stray_file_given_directly_is_refused_as_what_it_is(refusal, name):
    content, description = STRAYS[name]
    refusal(content, f"is {description}.*, not a scene", name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("b.json", b""),
        ("b.json", b"<html>Not found</html>"),
        ("b.json", b"version https://git-lfs.github.com/spec/v1"),
        ("b.txt", json.dumps(street()).encode()[:900]),
        ("b.bin", pufferdrive(street(), "2.0")[:900]),
        ("map_001.bin", bytes(900)),
        ("b.tfrecord", bytes(900)),
        ("b.pkl", pickle.dumps(list(range(900)))[:900]),
        ("b.xodr", b""),
        ("b.pack", bytes(900)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_scene_is_never_taken_for_a_stray(tmp_path, name, content):
    write_json(tmp_path / "a.json")
    (tmp_path / name).write_bytes(content)
    scenes = iter_scenes(tmp_path)
    assert next(scenes).id == "a"
    with pytest.raises(SceneError, match=f"{name}: "):
        next(scenes)


def test_missing_empty_and_sceneless_folders_are_refused(tmp_path):
    with pytest.raises(SceneError, match="nowhere: no such file or folder"):
        load_scenes(tmp_path / "nowhere")
    with pytest.raises(SceneError, match="is empty"):
        load_scenes(tmp_path)
    with pytest.raises(SceneError, match="path of the scenes is empty"):
        load_scenes("")
    (tmp_path / "notes.txt").write_text("soon")
    with pytest.raises(SceneError, match=r"holds no scenes: notes\.txt is a text file"):
        scene_files(tmp_path)
    (tmp_path / "moved.json").symlink_to("nowhere")
    with pytest.raises(SceneError, match=r"moved\.json: cannot be read"):
        load_scenes(tmp_path)


def test_an_oversized_file_is_refused_unread(tmp_path):
    path = write_json(tmp_path / "huge.json")
    os.truncate(path, limits.MAX_FILE_BYTES + 1)
    with pytest.raises(SceneError, match="268,435,457 bytes exceed"):
        load_scenes(path)

"""Mutated files either load or are refused by name. DRIVE_FUZZ_ROUNDS makes a run longer."""

import contextlib
import copy
import gzip
import json
import lzma
import os
import pickle
import random

import numpy as np
import pytest

from drive._core import Map
from drive.errors import SceneError
from drive.scenes.load import load_scenes
from drive.scenes.maps import build_map
from drive.scenes.pack import Pack, pack_scene
from tests.helpers import py123d_files
from tests.helpers import scene_files as samples
from tests.helpers.packs import write_raw

ROUNDS = int(os.environ.get("DRIVE_FUZZ_ROUNDS", "120"))
WORDS = [samples.ints(n) for n in (0, -1, 1, 2**31 - 1, -(2**31), 0x7F800001, 0x7F7FFFFF)]
VALUES = [None, True, -1, 0, 2**63, -1e308, 1e9, float("nan"), "", "x", "\ud800", [], {}, [[]]]

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::RuntimeWarning")]


def mutate_bytes(content, rng):
    data = bytearray(content)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(min(len(data), rng.choice([48, len(data), len(data)])) + 1)
        word = at // 4 * 4
        match rng.randrange(8):
            case 0:
                del data[at : at + rng.choice([1, 4, 100, len(data)])]
            case 1:
                data[at:at] = rng.randbytes(rng.choice([1, 4]))
            case 2 | 3 | 4:
                data[word : word + 4] = rng.choice(WORDS)
            case _:
                data[at : at + 1] = rng.randbytes(1)
    return bytes(data)


def mutate_tree(tree, rng, values=VALUES, dump=lambda tree: json.dumps(tree).encode()):
    node = tree = copy.deepcopy(tree)
    while True:
        key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if not (isinstance(node[key], dict | list) and node[key] and rng.random() < 0.85):
            break
        node = node[key]
    if rng.random() < 0.25:
        del node[key]
    else:
        node[key] = rng.choice(values)
    return dump(tree)


def fuzz(path, write, use=lambda path: [build_map(s, str(path)) for s in load_scenes(path)]):
    refused = 0
    for seed in range(ROUNDS):
        write(random.Random(seed))
        try:
            use(path)
        except SceneError as error:
            assert path.name in str(error), seed
            refused += 1
    assert refused > ROUNDS // 20


TEXT = json.dumps(samples.street()).encode()
SCENARIO = samples.scenario(samples.street())
XZ_RECORDS = lzma.compress(samples.record(SCENARIO) * 2, preset=0)
EXAMPLE = samples.example(samples.street())
SCENARIONET = samples.scenarionet(samples.street())
SCENARIONET["map_features"]["100"]["left_neighbor"] = [
    "101",
    {
        "feature_id": "101",
        "self_start_index": "0",
        "self_end_index": "5",
        "boundaries": [{"lane_start_index": "1", "lane_end_index": "3"}],
    },
]
ARRAYS = [np.full(shape, np.inf) for shape in ((), 0, 3, 91, (91, 3), (2, 0), (2, 2, 2))]
ARRAYS += [np.array(["x"]), 10**400, b"x"]
FILES = {
    "bytes.pkl": lambda rng: mutate_bytes(pickle.dumps(SCENARIONET, rng.randint(2, 5)), rng),
    "tree.pkl": lambda rng: mutate_tree(SCENARIONET, rng, VALUES + ARRAYS, pickle.dumps),
    "example.tfrecord": lambda rng: samples.record(mutate_bytes(EXAMPLE, rng)),
    "packed.tfrecord.xz": lambda rng: mutate_bytes(XZ_RECORDS, rng),
    "bytes.json": lambda rng: mutate_bytes(TEXT, rng),
    "tree.json": lambda rng: mutate_tree(samples.street(), rng),
    "packed.json.gz": lambda rng: mutate_bytes(gzip.compress(TEXT, 1, mtime=0), rng),
    "framing.tfrecord": lambda rng: mutate_bytes(samples.record(SCENARIO), rng),
    "payload.tfrecord": lambda rng: samples.record(mutate_bytes(SCENARIO, rng)),
    "map_000.bin": lambda rng: mutate_bytes(
        samples.pufferdrive(samples.street(), rng.choice(["early", "1.0", "2.0", "2.x"])), rng
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_single_files(tmp_path, name):
    fuzz(tmp_path / name, lambda rng: (tmp_path / name).write_bytes(FILES[name](rng)))


def test_argoverse_tables(tmp_path):
    table = samples.write_argoverse(tmp_path)
    content = table.read_bytes()
    fuzz(table, lambda rng: table.write_bytes(mutate_bytes(content, rng)))


def test_argoverse_maps(tmp_path):
    table, map = samples.write_argoverse(tmp_path), tmp_path / "log_map_archive_abc.json"
    fuzz(table, lambda rng: map.write_bytes(mutate_tree(samples.argoverse_map(), rng)))


def test_py123d_files(tmp_path):
    sync = py123d_files.write_log(tmp_path, py123d_files.log_tables(seconds=0.5))
    contents = {path: path.read_bytes() for path in sorted(sync.parent.iterdir())}

    def write(rng):
        damaged = rng.choice(list(contents))
        for path, content in contents.items():
            replace(path, mutate_bytes(content, rng) if path == damaged else content)

    fuzz(sync, write)


def test_py123d_map_features(tmp_path):
    path = tmp_path / "town.arrow"
    values = [value for value in VALUES if value != "\ud800"] + [b"", b"x" * 24, "O", [1, 2]]

    def write(rng):
        rows = py123d_files.street()
        features = mutate_tree([row["features"] for row in rows], rng, values, lambda tree: tree)
        rows = [row | {"features": each} for row, each in zip(rows, features, strict=False)]
        py123d_files.write_table(path, py123d_files.map_table(rows))

    fuzz(path, write)


def replace(path, content):
    """A new file, since one of the same size that is rewritten at once can pass for the old one."""
    path.with_suffix(".new").write_bytes(content)
    path.with_suffix(".new").replace(path)


def test_packs_whose_checksums_are_sound(tmp_path, scene):
    path, packed = tmp_path / "sound.pack", pack_scene(scene)

    def write(rng):
        parts = {part: mutate_bytes(getattr(packed, part), rng) for part in ("map", "scene")}
        write_raw(path, packed._replace(**parts))

    def use(path):
        pack = Pack(path)
        data = pack.map_bytes(0)
        with contextlib.suppress(ValueError):
            Map(data)
        return pack[0]

    fuzz(path, write, use)

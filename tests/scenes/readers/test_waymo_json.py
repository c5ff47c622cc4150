import gzip
import json
import math

import numpy as np
import pytest

from drive.scenes import limits
from drive.scenes.scene import Light, ObjectType
from tests.helpers.scene_files import X0, Y0, Z0, assert_same, in_degrees, street

UNNAMED = ("source_id", "expert", "ego_index", "tracks_to_predict")


def test_the_current_dialect(scene):
    tracks = scene.tracks
    assert (scene.id, scene.ego_index, scene.tracks_to_predict) == ("5eed", 2, (1,))
    assert (tracks.x[2, 10], tracks.y[2, 10], tracks.z[2, 10]) == (X0 + 13, Y0 - 2, Z0 + 0.75)
    assert (tracks.heading[1, 0], tracks.vx[2, 0], tracks.vy[2, 0]) == (3.125, 8, 0)
    assert (tracks.length[2], tracks.width[2], tracks.height[2]) == (5.25, 2.25, 2)
    assert tracks.goal[2].tolist() == [X0 + 77, Y0 - 2, Z0 + 0.75]
    assert tracks.type.tolist() == [ObjectType.PEDESTRIAN, ObjectType.VEHICLE, ObjectType.VEHICLE]
    assert tracks.source_id.tolist() == [11, 12, 13]
    assert tracks.expert.tolist() == [True, False, False]
    assert np.flatnonzero(~tracks.valid).tolist() == [0, 1, 40, 90]
    assert not np.any([tracks.x[0, 40], tracks.heading[0, 40], tracks.vy[0, 40]])

    line = scene.roads[2]
    assert (line.kind, line.id, line.subtype, line.links) == ("road_line", 102, 11, None)
    assert line.points.tolist() == [[X0, Y0, Z0], [X0 + 100, Y0, Z0]]
    (signal,) = scene.signals
    assert signal.states.tolist() == [Light.RED, Light.FLASHING_RED, Light.UNKNOWN, Light.GREEN]
    assert (signal.lane_id, signal.stop_point.tolist()) == (101, [X0 + 50, Y0 - 2, Z0])


def test_degrees_become_wrapped_radians(read, scene):
    old = read(in_degrees(street()))
    assert_same(old, scene, 1e-12, ignore=UNNAMED)
    assert (old.ego_index, old.tracks.expert) == (None, None)
    assert old.tracks.source_id.tolist() == [0, 1, 2]


@pytest.mark.parametrize("has_ids", [True, False])
@pytest.mark.parametrize("unit", [math.degrees, float])
def test_the_direction_of_travel_settles_the_unit(read, scene, has_ids, unit):
    file = street()
    for item in file["objects"]:
        item["heading"] = [unit(heading + 4 * math.pi) for heading in item["heading"]]
        if not has_ids:
            del item["id"]
    np.testing.assert_allclose(read(file).tracks.heading, scene.tracks.heading, atol=1e-9)


def test_nocturne_columns_without_heights_or_ids(read, scene):
    file = in_degrees(street())
    del file["scenario_id"]
    for item in file["objects"]:
        del item["height"], item["goalPosition"]["z"]
        for key in ("position", "velocity"):
            item[key] = {axis: [p[axis] for p in item[key]] for axis in "xy"}
    for road in file["roads"]:
        del road["id"], road["map_element_id"]
        road["geometry"] = [{"x": p["x"], "y": p["y"]} for p in road["geometry"]]
    flat = read(gzip.compress(json.dumps(file).encode()), "old.v2.JSON.GZ")
    assert_same(flat.tracks, scene.tracks, 1e-12, ignore=(*UNNAMED, "z", "height", "goal"))
    assert not np.any([flat.tracks.z.any(), flat.tracks.height.any(), flat.tracks.goal[:, 2].any()])
    assert (flat.id, flat.roads[0].id, flat.roads[0].subtype) == ("old.v2", -1, -1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_text_as_editors_save_it(read, scene, encoding, pack):
    file = {"notes": "é" * 20_000, **dict(reversed(street().items()))}
    text = "\r\n" + json.dumps(file, indent=4, ensure_ascii=False).replace("\n", "\r\n")
    assert_same(read(pack(text.encode(encoding)), "no extension"), scene)


@pytest.mark.parametrize("encoding", ["utf-16", "latin-1"])
def test_other_encodings_are_refused_by_name(refusal, encoding):
    text = json.dumps(street() | {"scenario_id": "é"}, ensure_ascii=False)
    refusal(text.encode(encoding), "save the JSON as UTF-8")


@pytest.mark.parametrize("filler", [math.nan, -math.inf, None, 0.0001])
def test_any_filler_may_stand_in_an_invalid_step(read, scene, filler):
    file = street()
    file["objects"][0]["position"][40] = dict.fromkeys("xyz", filler)
    file["objects"][0]["heading"][40] = filler
    assert_same(read(file), scene)


def test_a_map_without_objects(read):
    scene = read(street() | {"objects": [], "tl_states": [], "metadata": {"sdc_index": -1}})
    assert (len(scene.tracks), len(scene.roads), scene.signals, scene.ego_index) == (0, 7, [], None)


def test_what_pufferdrives_editor_leaves_is_left_out_and_noted(read, scene):
    file = street()
    file["roads"][0]["map_element_id"] = 677181641
    file["roads"].insert(
        1, {"type": "other", "map_element_id": 142, "geometry": [{"x": 0, "y": 0}]}
    )
    file["objects"][1]["position"].append({"x": 0, "y": 0})
    file["metadata"] = {"sdc_track_index": 32, "tracks_to_predict": [1, 3]}
    edited = read(file)
    assert_same(edited, scene, ignore=("subtype", "ego_index", "notes"))
    assert (edited.ego_index, edited.roads[0].subtype, edited.roads[1].subtype) == (None, -1, 2)
    parts = ["ego index 32", "to predict", "type 'other'", "map_element_id", "no valid flag"]
    assert all(part in note for part, note in zip(parts, edited.notes, strict=True))


def test_a_log_that_ends_early_is_padded(read):
    file = street()
    for key in ("position", "velocity", "heading", "valid"):
        del file["objects"][0][key][30:]
    assert read(file).tracks.valid.sum(axis=1).tolist() == [28, 91, 91]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda f: f["objects"][1]["position"][3].update(x=math.nan), r"x\[1, 3\] is NaN"),
        (lambda f: f["objects"][1]["position"][3].update(y="left"), r"objects\[1\].position\[3\]"),
        (lambda f: f["objects"][1]["heading"].pop(), r"objects\[1\].heading has 90 steps"),
        (lambda f: f["objects"][2].pop("valid"), "missing required field `valid`"),
        (lambda f: f["objects"][0].update(type="tram"), "type is 'tram'"),
        (lambda f: f["objects"][0].update(id=2**70), r"objects\[0\].id"),
        (lambda f: f["roads"][0]["geometry"][0].update(z=math.inf), r"roads\[0\].points"),
        (lambda f: f["tl_states"]["101"].update(time_index=[0, 1, 10**9]), "time_index"),
        (lambda f: f["tl_states"]["101"].update(time_index=[0]), "needs a time_index"),
        (lambda f: f["tl_states"]["101"].update(state=["blue"] * 3), "unknown state 'blue'"),
        (lambda f: f.pop("roads"), "missing required field `roads`"),
    ],
)
def test_wrong_content_is_refused(refusal, damage, cause):
    file = street()
    damage(file)
    refusal(file, cause)


@pytest.mark.parametrize("length", [0, 1, 30, 5000, -1])
def test_a_cut_file_is_refused(refusal, length):
    text = json.dumps(street()).encode()
    refusal(text[:length], "cut or malformed JSON")
    refusal(gzip.compress(text)[: min(length, 900)], "cut|damaged", "scene.json.gz")


@pytest.mark.slow
def test_a_gzip_bomb_is_refused_without_being_held(refusal):
    start = gzip.compress(json.dumps(street()).encode()[:-1])
    refusal(start + gzip.compress(b" " * 2**20) * 4096, "unpacks to more than the limit")


def test_a_large_gzipped_file_is_read_whole(read, scene):
    text = json.dumps(street()).encode()
    parts = [gzip.compress(text[:-1]), gzip.compress(b" " * 2**20) * 18, gzip.compress(b"}")]
    assert_same(read(b"".join(parts)), scene)


def test_a_flood_of_values_is_refused_before_it_is_parsed(refusal):
    flood = b'{"roads": [], "objects": [{"heading": [' + b"0," * limits.MAX_JSON_VALUES + b"0]}]}"
    refusal(flood, "JSON values exceed")


def test_deep_nesting_is_refused(refusal):
    refusal(b'{"objects": [], "roads": [], "x": ' + b"[" * 200_000, "malformed JSON")

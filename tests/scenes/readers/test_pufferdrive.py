import math

import numpy as np
import pytest

from tests.helpers.scene_files import assert_same, floats, ints, pufferdrive, street

LOST = ("id", "source_id", "subtype", "signals", "ego_index", "tracks_to_predict")
NAME = "map_000.bin"
MAP = pufferdrive(street(), "1.0")


@pytest.mark.parametrize(
    ("layout", "extra_arrays"), [("early", 0), ("1.0", 0), ("2.0", 0), ("2.x", 0), ("2.x", 5)]
)
def test_each_layout_gives_the_scene_of_its_json(read, scene, layout, extra_arrays):
    found = read(pufferdrive(street("0123456789abcdef"), layout, extra_arrays), "renamed.dat")
    assert_same(found, scene, 3e-4, ignore=LOST)
    assert found.id == ("0123456789abcdef" if layout == "2.x" else "renamed")
    assert found.tracks.source_id.tolist() == ([0, 1, 2] if layout == "1.0" else [11, 12, 13])
    assert found.roads[1].id == (-1 if layout == "1.0" else 101)
    named = (2, (1,)) if layout.startswith("2") else (None, ())
    assert (found.ego_index, found.tracks_to_predict) == named


def test_degrees_that_passed_through_the_converter_are_noticed(read, scene):
    file = street()
    for item in file["objects"]:
        item["heading"] = [math.degrees(heading) for heading in item["heading"]]
    found = read(pufferdrive(file, "1.0"), NAME)
    np.testing.assert_allclose(found.tracks.heading, scene.tracks.heading, atol=1e-6)


def test_unknown_road_types_and_a_stale_ego_are_left_out_and_noted(read):
    sound = pufferdrive(street(), "2.0")
    content = ints(32) + sound[4:].replace(ints(7, 5, 102), ints(7, 142, 102))
    found = read(content, "edited.bin")
    assert [road.id for road in found.roads] == [100, 101, 103, 104, 105, 106]
    assert (found.ego_index, found.tracks_to_predict) == (None, (1,))
    assert "type 142" in found.notes[0]
    assert "ego index 32" in found.notes[1]


def test_a_map_without_objects(read):
    found = read(pufferdrive(street() | {"objects": []}, "early"), "town.bin")
    assert (len(found.tracks), len(found.roads)) == (0, 7)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "fits none of"),
        (MAP[:100], "fits none of"),
        (MAP[:-1], "1.0 layout, it is cut"),
        (MAP + b"\0", "1 bytes follow the last road"),
        (b"\0" + MAP, "fits none of"),
        (ints(2**31 - 1) + MAP[4:], "objects exceed the limit"),
        (ints(3, 2**31 - 1) + MAP[8:], "roads exceed the limit"),
        (ints(-3) + MAP[4:], "fits none of"),
        (MAP[:12] + ints(2**31 - 1) + MAP[16:], "fits none of"),
        (MAP[:24] + floats(math.nan) + MAP[28:], r"x\[0, 2\] is NaN"),
        (ints(2, 5, 0, 0, 0, 1, 91) + floats(np.full(3000, 7.5)), r"3\.0 layout"),
        (ints(2, 5, 0, 0, 1, 91) + floats(np.full(3000, 7.5)), r"3\.0 layout"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_refused(refusal, content, cause):
    refusal(content, cause, NAME, megabytes=4)

import gzip
import struct
import sys

import numpy as np
import pytest

from drive.errors import MissingExtraError, SceneError
from drive.scenes import limits
from drive.scenes.load import iter_scenes, load_scenes
from drive.scenes.readers.waymo_proto import message_class
from drive.scenes.scene import Neighbor
from tests.helpers.scene_files import (
    assert_same,
    example,
    field,
    fields,
    record,
    scenario,
    street,
    with_crc,
)

NAME = "training.tfrecord-00000-of-01000"
PAYLOAD = scenario(street())


def test_a_record_gives_the_scene_of_its_json(read, scene):
    raw = read(record(PAYLOAD), NAME)
    assert_same(raw, scene, 1e-6, ignore=("expert", "links", "speed_limit", "neighbors"))
    assert raw.tracks.expert is None
    assert [road.links for road in raw.roads] == [(101,), (999,), None, None, None, (101,), None]
    assert raw.roads[0].speed_limit == pytest.approx(11.176)


def test_a_neighbour_is_split_where_the_line_changes(read):
    lines = [fields(1, [first, last, 0, kind]) for first, last, kind in ((1, 3, 1), (4, 6, 2))]
    beside = fields(1, [100, 0, 9]) + b"".join(field(6, line) for line in lines)
    points = b"".join(field(8, fields(1, [7000.0 + 2 * i, -3000.0])) for i in range(10))
    lane = field(8, field(1, 7) + field(3, points + field(12, beside)))
    assert read(record(PAYLOAD + lane), NAME).roads[-1].neighbors == (
        Neighbor(100, "right", 0, 6, 6, True),
        Neighbor(100, "right", 6, 12, 7, False),
        Neighbor(100, "right", 12, 18, -1, True),
    )


@pytest.mark.parametrize("extra", [{}, {"embedding": np.zeros(9000)}])
def test_an_example_gives_the_scene_of_its_json(read, scene, extra):
    found = read(record(example(street(), **extra)), NAME)
    assert_same(found, scene, 3e-4, ignore=("expert", "states"))
    assert found.signals[0].states.tolist() == [*scene.signals[0].states, *[0] * 87]


def test_an_example_that_is_full_says_so(read):
    found = read(record(example(street(), rows=3, points=13)), NAME)
    assert [len(road.points) for road in found.roads] == [6, 6, 1]
    assert "map is cut off" in found.notes[0]
    assert "all 3 rows" in found.notes[1]


def test_an_example_of_the_test_split_has_no_future(read):
    payload = example(street()).replace(b"/future/", b"/hidden/")
    assert read(record(payload), NAME).tracks.steps == 11


def test_many_records_are_read_in_order_and_lazily(tmp_path):
    path = tmp_path / "anything"
    path.write_bytes(b"".join(record(scenario(street(id))) for id in "cab"))
    assert [scene.id for scene in load_scenes(path)] == ["c", "a", "b"]
    path.write_bytes(path.read_bytes()[:-100] + bytes(100))
    scenes = iter_scenes(path)
    assert [next(scenes).id, next(scenes).id] == ["c", "a"]
    with pytest.raises(SceneError, match=r"anything, record 2: .*CRC does not match"):
        next(scenes)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (record(PAYLOAD)[:7], "cut in the header"),
        (record(PAYLOAD)[:-1], "the file is cut"),
        (record(PAYLOAD) + b"\0", "cut in the header"),
        (b"\1" + record(PAYLOAD)[1:], "length fails the CRC"),
        (with_crc(struct.pack("<Q", 2**62)) + PAYLOAD, "4,611,686.* in a record exceed"),
        (record(b"\xff" * 9), "not a Waymo Scenario"),
        (record(b""), "no scenario id"),
        (record(PAYLOAD + field(2, field(3, b""))), "track 3 has 1 states"),
        (record(PAYLOAD + field(2, b"") * limits.MAX_OBJECTS), "objects exceed"),
        (record(PAYLOAD + field(6, 9)), "ego_index is 9"),
        (record(field(1, field(1, field(1, b"state/id") + field(2, b"")))), r"tf\.Example"),
        (record(example(street()).replace(b"past/x", b"past/w")), "lacks .* state/past/x"),
        (gzip.compress(record(PAYLOAD))[:-20], "compressed data is cut"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_refused(refusal, content, cause):
    refusal(content, cause, NAME)


def test_an_oversized_record_is_not_read(refusal):
    refusal(record(bytes(limits.MAX_RECORD_BYTES + 1)), "in a record exceed", NAME, megabytes=4)


def test_the_missing_extra_is_named(read, monkeypatch):
    data = record(PAYLOAD)
    monkeypatch.setitem(sys.modules, "google_crc32c", None)
    with pytest.raises(MissingExtraError, match=f"{NAME}: .*'waymo' extra"):
        read(data, NAME)


def test_the_submission_messages_fit_waymos_sample(data_dir):
    content = (data_dir / "wosac/test_submission.binproto").read_bytes()
    submission = message_class("SimAgentsChallengeSubmission").FromString(content)
    submission.DiscardUnknownFields()
    assert submission.SerializeToString() == content
    (rollouts,) = submission.scenario_rollouts
    assert len(rollouts.joint_scenes) == 32
    assert len(rollouts.joint_scenes[0].simulated_trajectories[49].heading) == 80

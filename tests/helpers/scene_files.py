"""One small street, written in each format. The binary writers share no code with the readers."""

import copy
import dataclasses
import json
import math
import struct

import numpy as np

from drive import Drive

STEPS = 91
X0, Y0, Z0 = 7001.0, -3002.0, 12.0
ROAD_TYPES = ["lane", "road_line", "road_edge", "stop_sign", "crosswalk", "speed_bump", "driveway"]
OBJECT_TYPES = ["unset", "vehicle", "pedestrian", "cyclist"]


def point(x, y, z=0.0):
    return {"x": X0 + x, "y": Y0 + y, "z": Z0 + z}


def logged(id, kind, x, y, heading, speed, size, missing=()):
    vx, vy = speed * math.cos(heading), speed * math.sin(heading)
    valid = [step not in missing for step in range(STEPS)]
    path = [point(x + vx * step / 10, y + vy * step / 10, 0.75) for step in range(STEPS)]

    def masked(values, filler):
        return [value if ok else filler for value, ok in zip(values, valid, strict=True)]

    return {
        "position": masked(path, dict.fromkeys("xyz", -10000.0)),
        **dict(zip(("length", "width", "height"), size, strict=True)),
        "heading": masked([heading] * STEPS, -10000.0),
        "velocity": masked([{"x": vx, "y": vy} for _ in path], dict.fromkeys("xy", -10000.0)),
        "valid": valid,
        "goalPosition": dict(path[max(np.flatnonzero(valid))]),
        "type": kind,
        "id": id,
        "mark_as_expert": kind == "pedestrian",
    }


def street(id="5eed"):
    """A scene in the current JSON dialect."""
    roads = [
        ("lane", 2, [point(x, -2) for x in range(0, 51, 10)]),
        ("lane", 2, [point(x, -2) for x in range(50, 101, 10)]),
        ("road_line", 11, [point(0, 0), point(100, 0)]),
        ("road_edge", 15, [point(0, -5), point(100, -5)]),
        ("road_edge", 15, [point(100, 5), point(0, 5)]),
        ("stop_sign", 17, [point(99, -6)]),
        ("crosswalk", 18, [point(51, -5), point(54, -5), point(54, 5), point(51, 5)]),
    ]
    light = {"state": ["stop", "flashing_stop", "arrow_go"], "time_index": [0, 1, 3]}
    return {
        "name": "street.json",
        "scenario_id": id,
        "objects": [
            logged(11, "pedestrian", 52, -7, 1.5, 1.25, (0.5, 0.75, 1.75), {0, 1, 40, 90}),
            logged(12, "vehicle", 90, 2, 3.125, 5.0, (4.25, 1.75, 1.5)),
            logged(13, "vehicle", 5, -2, 0.0, 8.0, (5.25, 2.25, 2.0)),
        ],
        "roads": [
            {"geometry": geometry, "type": kind, "map_element_id": code, "id": 100 + index}
            for index, (kind, code, geometry) in enumerate(roads)
        ],
        "tl_states": {"101": light | {axis: [v] * 3 for axis, v in point(50, -2).items()}},
        "metadata": {
            "sdc_track_index": 2,
            "tracks_to_predict": [{"track_index": 1, "difficulty": 0}],
            "objects_of_interest": [],
        },
    }


def in_degrees(scene):
    """The early 3D dialect: degrees, unwrapped, with neither ids nor marks nor metadata."""
    scene = copy.deepcopy(scene)
    del scene["metadata"]
    for item in scene["objects"]:
        del item["id"], item["mark_as_expert"]
        item["heading"] = [math.degrees(heading) - 720 for heading in item["heading"]]
    return scene


def write_json(path, scene=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(scene or street(path.stem)))
    return path


def varint(value):
    value &= 2**64 - 1
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number, value):
    if isinstance(value, bytes):
        return varint(number << 3 | 2) + varint(len(value)) + value
    if isinstance(value, np.float32):
        return varint(number << 3 | 5) + struct.pack("<f", value)
    if isinstance(value, float):
        return varint(number << 3 | 1) + struct.pack("<d", value)
    return varint(number << 3) + varint(value)


def fields(first, values):
    return b"".join(field(first + index, value) for index, value in enumerate(values))


def scenario(scene):
    """A Scenario message. Lane 100 leads to lane 101, whose own link is written unpacked."""
    message = b"".join(field(1, step / 10) for step in range(STEPS))
    for item in scene["objects"]:
        track = field(1, item["id"]) + field(2, OBJECT_TYPES.index(item["type"]))
        logs = zip(item["position"], item["heading"], item["velocity"], item["valid"], strict=True)
        for position, heading, velocity, valid in logs:
            small = [item["length"], item["width"], item["height"], heading, *velocity.values()]
            track += field(3, fields(2, [*position.values(), *map(np.float32, small), valid]))
        message += field(2, track)
    message += field(5, scene["scenario_id"].encode()) + field(6, 2)
    for state in (4, 7, None, 3):
        light = state and field(1, fields(1, [101, state, fields(1, point(50, -2).values())]))
        message += field(7, light or b"")
    for road in scene["roads"]:
        points = [fields(1, p.values()) for p in road["geometry"]]
        links = field(10, varint(101)) if road["id"] == 100 else field(10, 999)
        number, body, points_number = {
            "lane": (3, fields(1, [25.0, 2]) + links, 8),
            "road_line": (4, field(1, road["map_element_id"] - 5), 2),
            "road_edge": (5, field(1, road["map_element_id"] - 14), 2),
            "stop_sign": (7, field(1, 101), 2),
            "crosswalk": (8, b"", 1),
        }[road["type"]]
        body += b"".join(field(points_number, p) for p in points)
        message += field(8, field(1, road["id"]) + field(number, body))
    return message + field(10, 10) + field(11, field(1, 1)) + field(12, b"lidar")


def with_crc(data):
    import google_crc32c  # of an extra, which the core's tests do without

    crc = google_crc32c.value(data)
    return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def record(payload):
    return with_crc(struct.pack("<Q", len(payload))) + with_crc(payload)


def example(scene, rows=4, points=40, **extra):
    """A tf.Example with unused rows and points, whose light changes its slot at each step."""

    def padded(values, size):
        values = np.array(values, float)
        return np.concatenate([values, np.full((size - len(values), *values.shape[1:]), -1)])

    objects, metadata = scene["objects"], scene["metadata"]
    logs = {axis: [[p[axis] for p in o["position"]] for o in objects] for axis in "xyz"}
    logs |= {f"velocity_{a}": [[v[a] for v in o["velocity"]] for o in objects] for a in "xy"}
    logs |= {size: [[o[size]] * STEPS for o in objects] for size in ("length", "width", "height")}
    logs |= {"bbox_yaw": [o["heading"] for o in objects], "valid": [o["valid"] for o in objects]}
    lights = {name: np.full((STEPS, 16), -1.0) for name in ("id", "state", "valid", *"xyz")}
    for step, state in ((0, 4), (1, 7), (3, 3)):
        for name, value in ({"id": 101, "state": state, "valid": 1} | point(50, -2)).items():
            lights[name][step, step] = value
    samples = [(road, p) for road in scene["roads"] for p in road["geometry"]][:points]
    features = extra | {
        "state/id": padded([o["id"] for o in objects], rows),
        "state/type": padded([OBJECT_TYPES.index(o["type"]) for o in objects], rows),
        "state/is_sdc": padded(np.arange(3) == metadata["sdc_track_index"], rows).astype(int),
        "state/tracks_to_predict": padded([0, 1, 0], rows).astype(int),
        "roadgraph_samples/xyz": padded([list(p.values()) for _, p in samples], points),
        "roadgraph_samples/valid": (np.arange(points) < len(samples)).astype(int),
    }
    for name, key in (("id", "id"), ("type", "map_element_id")):
        features[f"roadgraph_samples/{name}"] = padded([r[key] for r, _ in samples], points).astype(
            int
        )
    for period, steps in (
        ("past", slice(10)),
        ("current", slice(10, 11)),
        ("future", slice(11, 91)),
    ):
        for name, log in logs.items():
            kind = int if name == "valid" else float
            features[f"state/{period}/{name}"] = padded(log, rows)[:, steps].astype(kind)
        for name, log in lights.items():
            kind = float if name in "xyz" else int
            features[f"traffic_light_state/{period}/{name}"] = log[steps].astype(kind)

    def feature(values):
        if values.dtype == float:
            return field(2, field(1, floats(values)))
        return field(3, field(1, b"".join(map(varint, values.ravel().tolist()))))

    encoded = {name: feature(values) for name, values in features.items()}
    encoded["scenario/id"] = field(1, field(1, scene["scenario_id"].encode()))
    return field(1, b"".join(field(1, fields(1, [k.encode(), v])) for k, v in encoded.items()))


def scenarionet(scene):
    """The dict of a ScenarioNet pickle, as its Waymo converter makes it."""

    def array(points):
        return np.array([list(p.values()) for p in points])

    def track(item):
        state = {key: array(item[key]) for key in ("position", "velocity")}
        state |= {key: np.array(item[key]) for key in ("heading", "valid")}
        state |= {key: np.full(STEPS, item[key], "f4") for key in ("length", "width", "height")}
        return {"type": item["type"].upper(), "state": state}

    def feature(road):
        points = array(road["geometry"])
        lane = {"speed_limit_kmh": 36.0, "exit_lanes": [road["id"] + 1], "left_neighbor": []}
        return {
            "lane": {"type": "LANE_SURFACE_STREET", "polyline": points, **lane},
            "road_line": {"type": "ROAD_LINE_SOLID_SINGLE_YELLOW", "polyline": points},
            "road_edge": {"type": "ROAD_EDGE_BOUNDARY", "polyline": points},
            "stop_sign": {"type": "STOP_SIGN", "position": points[0], "lane": [101]},
            "crosswalk": {"type": "CROSSWALK", "polygon": points},
        }[road["type"]]

    states = ["LANE_STATE_STOP", "LANE_STATE_FLASHING_STOP", None, "LANE_STATE_ARROW_GO"]
    light = {"state": {"object_state": states}, "stop_point": array([point(50, -2)])[0]}
    return {
        "id": scene["scenario_id"],
        "tracks": {str(item["id"]): track(item) for item in scene["objects"]},
        "dynamic_map_states": {"101": light | {"lane": 101}},
        "map_features": {str(road["id"]): feature(road) for road in scene["roads"]},
        "metadata": {
            "sdc_id": "13",
            "dataset": "waymo",
            "ts": np.arange(STEPS) / 10,
            "tracks_to_predict": {"12": {"track_index": 1, "difficulty": 0}},
        },
    }


def ints(*values):
    return struct.pack(f"<{len(values)}i", *values)


def floats(*arrays):
    return b"".join(np.asarray(array, "<f4").tobytes() for array in arrays)


def pufferdrive(scene, layout, extra_arrays=0):
    def prefix(kind, id, count):
        words = {"early": (kind, id, count), "1.0": (kind, count)}
        return ints(*words.get(layout, (7, kind, id, count)))

    def planes(points, axes="xyz"):
        return floats(*([p.get(axis, 0) for p in points] for axis in axes))

    data = scene["scenario_id"].encode().ljust(16, b"\0") if layout == "2.x" else b""
    data += ints(2, 1, 1) if layout.startswith("2") else b""
    data += ints(len(scene["objects"]), len(scene["roads"]))
    for item in scene["objects"]:
        data += prefix(OBJECT_TYPES.index(item["type"]), item["id"], STEPS)
        data += planes(item["position"]) + planes(item["velocity"]) + floats(item["heading"])
        data += ints(*item["valid"]) + floats(np.ones(extra_arrays * STEPS))
        data += floats(item["width"], item["length"], item["height"])
        data += planes([item["goalPosition"]]) + ints(item["mark_as_expert"])
    for road in scene["roads"]:
        data += prefix(4 + ROAD_TYPES.index(road["type"]), road["id"], len(road["geometry"]))
        data += planes(road["geometry"]) + bytes(28)
    return data


def argoverse_rows():
    tracks = [("71", "bus", 3, range(2, 6), 2), ("0", "static", 0, [4], 4)]
    return [
        {
            "track_id": id,
            "object_type": kind,
            "object_category": category,
            "timestep": step,
            "position_x": X0 + 10 + step,
            "position_y": Y0 + y,
            "heading": 0.0,
            "velocity_x": 10.0,
            "velocity_y": 0.0,
            "scenario_id": "abc",
            "num_timestamps": 12,
        }
        for id, kind, category, steps, y in [*tracks, ("AV", "vehicle", 1, range(10), -2)]
        for step in steps
    ]


def argoverse_map():
    """Two lanes climb 1 in 10. The map is cut across them at x = 0, and ends in a kerb at 70."""

    def line(*corners):
        return [point(x, y, x / 10) for x, y in corners]

    def lane(id, start, end, side, links):
        return {
            "id": id,
            "centerline": [p | {"z": 0.0} for p in line((start, 2 * side), (end, 2 * side))],
            "left_lane_boundary": line((start, 0), (end, 0)),
            "right_lane_boundary": line((start, 4 * side), (20, 4 * side), (end, 4 * side)),
            "lane_type": "VEHICLE",
            "left_lane_mark_type": "SOLID_YELLOW",
            "right_lane_mark_type": "NONE",
            "predecessors": [],
            "successors": links,
        }

    def area(start, end):
        return {"area_boundary": line((start, -5), (start, 5), (end, 5), (end, -5))}

    return {
        "lane_segments": {"1": lane(1, 0.5, 60, -1, [2, 99]), "2": lane(2, 60, 0.5, 1, [98])},
        "drivable_areas": {"3": area(0, 40), "4": area(40, 70)},
        "pedestrian_crossings": {
            "5": {"edge1": line((50, -5), (50, 5)), "edge2": line((53, -5), (53, 5))}
        },
    }


def write_argoverse(folder, rows=None, map=None):
    import pyarrow.parquet  # of an extra, which the core's tests do without

    write_json(folder / "log_map_archive_abc.json", map or argoverse_map())
    path = folder / "scenario_abc.parquet"
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows or argoverse_rows()), path)
    return path


def assert_same(a, b, tolerance=0.0, ignore=()):
    """Compare two scenes, or parts of them, field by field."""
    if dataclasses.is_dataclass(a):
        for name in (f.name for f in dataclasses.fields(a) if f.name not in ignore):
            try:
                assert_same(getattr(a, name), getattr(b, name), tolerance, ignore)
            except AssertionError as error:
                raise AssertionError(f"{name}: {error}") from None
    elif isinstance(a, list):
        assert len(a) == len(b)
        for pair in zip(a, b, strict=True):
            assert_same(*pair, tolerance, ignore)
    elif isinstance(a, np.ndarray):
        assert (a.dtype, a.shape) == (b.dtype, b.shape)
        np.testing.assert_allclose(a.astype(float), b.astype(float), rtol=0, atol=tolerance)
    else:
        assert a == b, f"{a!r} is not {b!r}"


def assert_runs(scene):
    with Drive(map_dir=[scene], num_agents=8, max_partners=4, max_roads=8) as env:
        env.reset()
        assert env.masks.any()
        for actions in np.random.default_rng(0).integers(91, size=(200, 8)):
            observations, rewards, *_ = env.step(actions)
            assert np.isfinite(observations.sum() + rewards.sum())

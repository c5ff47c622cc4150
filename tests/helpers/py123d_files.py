"""Small logs and maps in py123d's layout, with nuPlan's conventions."""

import msgspec
import numpy as np
import pyarrow as pa
import shapely

SPEED = 10.0  # m/s, of the ego car and of the car ahead of it
EPOCH = 1_620_000_000_000_000  # microseconds
BLOCK = 100.0  # metres of street for each lane


def array(points):
    points = np.column_stack([points, np.zeros(len(points))])
    return {
        b"__ndarray__": True,
        b"dtype": "<f8",
        b"shape": list(points.shape),
        b"data": points.tobytes(),
    }


def element(id, layer, shape, **features):
    return {"object_id": id, "map_layer": layer, "wkb": shape.wkb, "features": features}


def area(id, layer, *corners, **features):
    box = shapely.box(*corners)
    return element(id, layer, box, outline=array(box.exterior.coords), **features)


def lane(id, start, end, y, **features):
    offsets = {"centerline": 0, "left_boundary": 1.75, "right_boundary": -1.75}
    lines = {name: array([(start, y + off), (end, y + off)]) for name, off in offsets.items()}
    return area(id, 0, start, y - 1.75, end, y + 1.75, lane_type=2, **lines, **features)


def street(blocks=3):
    """Two lanes along +x from x = -50. The ids are 0, 1, ... on the right, and from 1000 beside."""
    rows, end = [], blocks * BLOCK - 50
    for id in range(blocks):
        span = id * BLOCK - 50, id * BLOCK + 50
        rows += [
            lane(
                id, *span, 0, successor_ids=[id + 1], left_lane_id=1000 + id, speed_limit_mps=15.0
            ),
            lane(1000 + id, *span, 3.5, successor_ids=[1001 + id], speed_limit_mps=None),
        ]
    ring = [(-50, -1.75), (-50, 5.25), (end, 5.25), (end, -1.75), (-50, -1.75)]  # clockwise
    return [
        *rows,
        *(
            element(id, 8, shapely.LineString(ring[id : id + 2]), road_edge_type=1)
            for id in range(4)
        ),
        element(0, 9, shapely.LineString([(-50, 1.75), (20, 1.75)]), road_line_type=4),
        element(1, 9, shapely.LineString([(20, 1.75), (end, 1.75)]), road_line_type=11),
        area(0, 3, 52, -1.75, 55, 5.25),
        area(0, 4, -50, -4, end, -1.75),
        area(0, 7, 48, -1.75, 50, 1.75, stop_zone_type=1, lane_ids=[0]),
        area(1, 7, 148, -1.75, 150, 1.75, stop_zone_type=2, lane_ids=[1]),
        area(2, 7, 148, 1.75, 150, 5.25, stop_zone_type=3, lane_ids=[1001]),
    ]


def table(stem, metadata, **columns):
    named = {stem + name: column for name, column in columns.items()}
    return pa.table(named, metadata={"metadata": msgspec.msgpack.encode(metadata)})


def map_table(rows):
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    columns["features"] = list(map(msgspec.msgpack.encode, columns["features"]))
    return table("", {"dataset": "nuplan", "map_has_z": False}, **columns)


def pose(x, y, heading=0.0):
    return [x, y, 600.0, np.cos(heading / 2), 0.0, 0.0, np.sin(heading / 2)]


def boxes_at(time):
    """A token, a label, a box and a velocity for each."""
    found = [
        ("a1f", 0, [*pose(30 + SPEED * time, 0), 4.6, 1.9, 1.6], [SPEED, 0, 0]),
        ("spinner", 2, [*pose(0, -3, 3 + time), 0.6, 0.6, 1.8], None),
        ("bike", 1, [*pose(5 * time, 3.5), 1.8, 0.6, 1.7], None),
    ]
    return found + [("cone", 3, [*pose(9, 5), 0.3, 0.3, 0.8], [0, 0, 0])] * (time < 1.02)


def log_tables(seconds=3.0, rate=20, times=None, labels="NuPlan", boxes=boxes_at):
    """By each file's stem. The ego's centre starts at the origin, and lane 1 turns green at 2 s."""
    times = np.arange(round(seconds * rate) + 1) / rate if times is None else np.array(times)
    seen = [boxes(time) for time in times.tolist()]
    names = ("track_token", "label", "bounding_box_se3", "velocity_3d")
    car = {
        "length": 5.2,
        "width": 2.3,
        "height": 1.8,
        "center_to_imu_se3": [1.5, 0, 0.9, 1, 0, 0, 0],
    }
    parts = {
        "ego_state_se3": (
            car,
            {
                "imu_se3": [pose(SPEED * time - 1.5, 0) for time in times],
                "dynamic_state_se3": [[SPEED] + [0.0] * 8] * len(times),
            },
        ),
        "box_detections_se3": (
            {"box_detection_label_class": f"py123d.parser.registry.{labels}BoxDetectionLabel"},
            {name: [[box[i] for box in frame] for frame in seen] for i, name in enumerate(names)},
        ),
        "traffic_light_detections": (
            {},
            {
                "lane_id": [[1, 777]] * len(times),
                "status": [[2 * (t < 2), 0] for t in times.tolist()],
            },
        ),
    }
    frames = {"sync.timestamp_us": EPOCH + np.round(times * 1e6).astype(np.int64)}
    facts = {"dataset": "nuplan", "log_name": "drive", "location": "city"}
    return {
        "sync": table("", facts, **frames, **dict.fromkeys(parts, np.arange(len(times)))),
        **{stem: table(f"{stem}.", meta, **columns) for stem, (meta, columns) in parts.items()},
        "map": map_table(street()),
    }


def write_table(path, content, compression=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    new, options = path.with_suffix(".new"), pa.ipc.IpcWriteOptions(compression=compression)
    with pa.ipc.new_file(str(new), content.schema, options=options) as file:
        file.write_table(content, max_chunksize=100)
    new.replace(path)


def write_log(root, tables=None, city=None, name="drive", compression=None):
    """Returns the path of `sync.arrow`. The rows of `city` become a shared map."""
    tables, folder = tables or log_tables(), root / "logs" / "nuplan_train" / name
    for stem, content in tables.items():
        if stem != "map" or not city:
            write_table(folder / f"{stem}.arrow", content, compression)
    if city:
        write_table(root / "maps" / "nuplan" / "nuplan_city.arrow", map_table(city))
    return folder / "sync.arrow"

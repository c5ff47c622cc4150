"""The scenes that the C driver runs. They are the same to the last bit on every platform."""

import dataclasses

import numpy as np

from drive import ObjectType, Road, Scene, Signal, Tracks
from drive.scenes.maps import build_map, core_arrays
from drive.scenes.towns import generate_town

FRAMES, OBJECTS = 60, 28
HIGHWAY_TOWN = 3  # it has an overpass
# In the order in which scene.c reads them.
ARRAYS = {
    "<f8": "x y z heading vx vy length width height goal points speed_limit stop_point "
    "lane_width neighbor_span",
    "<i4": "point_starts link_starts links signal_lane state_starts neighbor_starts neighbor_lane",
    "u1": "valid type to_predict expert kind bike_lane infer_links cyclic states scripted "
    "yields infer_neighbors neighbor_is_left neighbor_may_cross",
}


def _path(lanes, first, speed):
    """A drive along linked lanes: `[FRAMES, 3]`."""
    chain = [first]
    for turn in range(12):
        links = chain[-1].links
        chain.append(lanes[links[turn % len(links)]])
    points = np.concatenate([lane.points[:-1] for lane in chain])
    dx, dy, _ = np.diff(points, axis=0).T
    along = np.cumsum([0, *np.sqrt(dx * dx + dy * dy)])
    driven = 0.1 * speed * np.arange(FRAMES)
    return np.column_stack([np.interp(driven, along, column) for column in points.T])


def _on_a_hill(points):
    return points + 0.03 * points[..., :1] * [0, 0, 1] + [4000, -7000, 0]


def logged():
    """As in a data set: a slope far from the origin, logs with gaps, and links left to infer."""
    town = generate_town(0, 4, 2)
    lanes = {road.id: road for road in town.roads if road.kind == "lane"}
    starts = list(lanes.values())
    paths = [_path(lanes, starts[7 * i % len(starts)], i % 13) for i in range(OBJECTS)]
    # Rounding hides the last bits of NumPy's functions, which differ between processors.
    x, y, z = np.round(_on_a_hill(np.array(paths)), 6).transpose(2, 0, 1) + 0.0
    vx, vy = (np.gradient(values, 0.1, axis=1) for values in (x, y))
    index = np.arange(OBJECTS)
    types = np.where(index % 4 == 3, index // 4 % len(ObjectType), ObjectType.VEHICLE)
    small = types != ObjectType.VEHICLE
    tracks = dataclasses.replace(
        Tracks.from_poses(index, type=types, length=4.5 - 3.5 * small, width=2.0 - small),
        x=x,
        y=y,
        z=z + 0.8,
        vx=vx,
        vy=vy,
        heading=np.round(np.arctan2(vy, vx), 3),
        valid=(index[:, None] % 5 != 4) | ((np.arange(FRAMES) + index[:, None]) % 23 > 6),
        goal=np.column_stack([x[:, -1], y[:, -1], z[:, -1] + 0.8]),
    )
    roads = [Road(road.kind, _on_a_hill(road.points)) for road in town.roads]
    signals = [Signal(_on_a_hill(s.stop_point), s.states[:FRAMES]) for s in town.signals]
    return Scene("logged", roads, tracks, signals, ego_index=8, tracks_to_predict=(2, 3, 8, 11))


def crowded():
    """So many cars parked between the roads that every kernel indexes the crowd."""
    town = generate_town(0, 2, 1)
    places = np.mgrid[-90:120:8, -100:130:8].reshape(2, -1).T
    lanes = [road.points[:, :2] for road in town.roads if road.kind == "lane"]
    along = np.concatenate([np.linspace(lane[:-1], lane[1:], 30).reshape(-1, 2) for lane in lanes])
    is_clear = np.array([np.abs(along - place).max(axis=1).min() > 5 for place in places])
    tracks = Tracks.from_poses(*places[is_clear].T)
    return dataclasses.replace(town, id="crowded", tracks=tracks)


def dump(scene):
    arrays = core_arrays(scene)
    sizes = *arrays["valid"].shape, len(scene.roads), len(scene.signals)
    parts = [np.array([*sizes, arrays["ego"], arrays["spawn_drivers"]], "<i4")]
    for dtype, names in ARRAYS.items():
        columns = (arrays[name] for name in names.split())
        parts += [np.array([] if column is None else column, dtype) for column in columns]
    return b"".join(part.nbytes.to_bytes(8, "little") + part.tobytes() for part in parts)


def write_maps(folder):
    """Each scene as NAME.scene, with the map that the package builds of it as NAME.map."""
    paths = []
    towns = [(0, 1), (HIGHWAY_TOWN, 3), (1, 2, "lively")]
    for scene in logged(), crowded(), *(generate_town(0, *town) for town in towns):
        paths.append(folder / f"{scene.id}.map")
        paths[-1].write_bytes(build_map(scene))
        paths[-1].with_suffix(".scene").write_bytes(dump(scene))
    return paths

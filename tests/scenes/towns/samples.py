"""Ways to know a town again, and to damage one."""

import hashlib

import numpy as np

from drive import Light


def digest(scene):
    tracks = scene.tracks
    parts = [tracks.x, tracks.y, tracks.z, tracks.heading, tracks.vx, tracks.vy]
    parts += [tracks.length, tracks.width, tracks.height]
    for road in scene.roads:
        parts += [road.points, [road.id, road.subtype, road.speed_limit], road.links or ()]
    for signal in scene.signals:
        parts += [signal.stop_point, signal.states, signal.lane_id]
    return hashlib.sha256(b"".join(np.asarray(p, "<f8").tobytes() for p in parts)).hexdigest()[:16]


def first(scene, kind):
    return next(road for road in scene.roads if road.kind == kind)


def reverse_an_edge(scene):
    edge = first(scene, "road_edge")
    edge.points = edge.points[::-1]


def turn_all_lights_green(scene):
    for signal in scene.signals:
        signal.states[:] = Light.GREEN

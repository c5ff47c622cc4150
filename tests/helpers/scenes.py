"""Small scenes whose outcome can be worked out on paper."""

import numpy as np

from drive import ObjectType, Road, Scene, Tracks

FAR_GOAL = (900.0, 900.0)


def line(kind, *points, **details):
    return Road(kind, np.array(points, float), **details)


def posed(x, y=0.0, heading=0.0, *, roads=(), signals=(), id="posed", **details):
    """Objects without a log. Those with a distant goal are driven, even from a contact."""
    tracks = Tracks.from_poses(x, y, heading, **{"goal": FAR_GOAL} | details)
    tracks.expert = np.zeros(len(tracks), bool)
    return Scene(id, list(roads), tracks, list(signals))


def logged(x, y=0.0, heading=0.0, *, drivers=1, valid=True, roads=(), id="logged", **details):
    """Objects with logs `[objects, frames]`. The first `drivers` are driven; others replay."""
    x, y, heading, z, valid = (
        np.array(values)
        for values in np.broadcast_arrays(
            np.asarray(x, float), y, heading, details.pop("z", 0.0), valid
        )
    )
    scene = posed(x[:, 0], roads=roads, id=id, **details)
    tracks = scene.tracks
    tracks.x, tracks.y, tracks.z, tracks.heading = (a.astype(float) for a in (x, y, z, heading))
    tracks.vx, tracks.vy = (np.gradient(a, 0.1, axis=1) for a in (tracks.x, tracks.y))
    tracks.valid = valid
    tracks.expert = np.arange(len(x)) >= drivers
    return scene


def racers(*distances, id="racers", **details):
    """Cars side by side at 10 m/s. Coasting, each reaches its goal after `distance` steps."""
    y = 10.0 * np.arange(len(distances))
    goals = np.column_stack([np.array(distances) + 1.5, y])
    return posed(np.zeros(len(y)), y, speed=10.0, goal=goals, id=id, **details)


def numbered(count, drivers=1):
    """Scenes "0", "1" and so on, in which nothing happens before the time limit."""
    return [racers(*[5000] * drivers, id=str(number)) for number in range(count)]


def ring(radius=60.0, arcs=4, linked=True, id="ring"):
    """A one-lane, anticlockwise ring road without traffic, cut into `arcs` lanes."""

    def arc(radius, start, end):
        angles = np.linspace(start, end, 200)
        return radius * np.column_stack([np.cos(angles), np.sin(angles)])

    cuts = np.linspace(0, 2 * np.pi, arcs + 1)
    roads = [
        Road("lane", arc(radius, *cuts[k : k + 2]), k, links=((k + 1) % arcs,) if linked else None)
        for k in range(arcs)
    ]
    roads += [Road("road_edge", arc(radius + side, 0, 2 * np.pi)) for side in (-3, 3)]
    return Scene(id, roads)


def jumble(seed, drivers=6, replayed=6, extent=30.0, frames=12):
    """Boxes of all sizes and wandering polylines, strewn about far from the origin."""
    rng = np.random.default_rng(seed)
    count, origin = drivers + replayed, rng.uniform(-9000, 9000, 2)
    time = 0.1 * np.arange(frames)
    heading = rng.uniform(-7, 7, (count, 1)) + rng.uniform(-1, 1, (count, 1)) * time
    speed = rng.uniform(-5, 25, (count, 1))
    x, y = (
        centre + rng.uniform(-extent, extent, (count, 1)) + np.cumsum(0.1 * speed * along, axis=1)
        for centre, along in zip(origin, (np.cos(heading), np.sin(heading)), strict=True)
    )
    roads = []
    for kind in ["road_edge", "road_edge", "lane", "road_line"] * 2:
        points = rng.integers(2, 60)
        turns = rng.uniform(0, 7) + np.cumsum(rng.normal(0, 0.15, points))
        strides = rng.uniform(0.3, 1) * 150 / points * np.array([np.cos(turns), np.sin(turns)]).T
        path = np.cumsum(strides, axis=0)
        roads.append(Road(kind, origin + rng.uniform(-extent, extent, 2) + path - path.mean(0)))
    valid = rng.random((count, frames)) > 0.1
    valid[:drivers] = True
    return logged(
        x,
        y,
        heading,
        z=0.8,
        drivers=drivers,
        valid=valid,
        roads=roads,
        goal=origin + rng.choice([-1, 1], (count, 2)) * rng.uniform(100, 300, (count, 2)),
        length=rng.uniform(0.6, 14, count),
        width=rng.uniform(0.5, 3, count),
        type=ObjectType.VEHICLE,
    )


def behind_a_lorry():
    """Car 0 comes up at 8 m/s. Pedestrian 2 crosses just beyond the nose of the parked lorry 1."""
    time = 0.1 * np.arange(91)
    x = [8 * time, np.full(91, 25.0), np.full(91, 32.0)]
    y = [np.zeros(91), np.full(91, -2.6), -4.5 + 1.5 * time]
    return logged(
        x,
        y,
        [[0], [0], [np.pi / 2]],
        type=[ObjectType.VEHICLE, ObjectType.VEHICLE, ObjectType.PEDESTRIAN],
        length=[4.5, 12.0, 0.6],
        width=[2.0, 2.5, 0.6],
        goal=[(72, 0), (25, -2.6), (32, 9)],
        roads=[line("lane", (-20, 0), (200, 0))],
        id="lorry",
    )

"""Small OpenDRIVE files, and measures of the scenes read from them."""

import math

import numpy as np
import shapely


def tag(name, /, *children, **attributes):
    written = "".join(f' {key.rstrip("_")}="{value}"' for key, value in attributes.items())
    return f"<{name}{written}>{''.join(children)}</{name}>"


def cubic(name, a=0, b=0, c=0, d=0, s=0):
    start = "sOffset" if name in ("width", "border") else "s"
    return tag(name, **{start: s}, a=a, b=b, c=c, d=d)


def lane(id, *children, type="driving", width=4, before=None, after=None, **more):
    ends = {"predecessor": before, "successor": after}
    links = [tag(end, id=other) for end, other in ends.items() if other]
    extent = cubic("width", width) if width else ""
    return tag("lane", tag("link", *links), extent, *children, id=id, type=type, **more)


def section(right=(), left=(), centre=(), s=0, **attributes):
    sides = tag("left", *left), tag("center", *centre), tag("right", *right)
    return tag("laneSection", *sides, s=s, **attributes)


TWO_WAY = section([lane(-1)], [lane(1)])


def road(*children, id=1, length=100, shape="<line/>", x=0, y=0, hdg=0, lanes=TWO_WAY, **more):
    plan = tag("planView", tag("geometry", shape, s=0, x=x, y=y, hdg=hdg, length=length))
    return tag("road", plan, tag("lanes", lanes), *children, id=id, length=length, **more)


def link(end, target, contact=None):
    if contact is None:
        return tag("link", tag(end, elementType="junction", elementId=target))
    return tag("link", tag(end, elementType="road", elementId=target, contactPoint=contact))


def elevation(a, b=0):
    return tag("elevationProfile", cubic("elevation", a, b))


def signal(s, *children, type="1000001", orientation="+", id=7, **more):
    dynamic = "yes" if type.startswith("1000") else "no"
    attributes = {"type": type, "dynamic": dynamic, "orientation": orientation} | more
    return tag("signals", tag("signal", *children, id=id, s=s, t=-5, **attributes))


def document(*parts):
    return '<?xml version="1.0"?>' + tag("OpenDRIVE", "<header/>", *parts)


def crossroads(on_arm="", on_connector="", reach=10):
    """Four arms that end `reach` from the origin, each with a way straight on and one to the right.

    Arm 0 comes from the west; the extra records go on it and on its straight connector.
    """
    parts, connections = [], []
    for arm in range(4):
        heading = arm * math.pi / 2

        def start(back, heading=heading):
            return {"x": -back * math.cos(heading), "y": -back * math.sin(heading), "hdg": heading}

        extra = on_arm if arm == 0 else ""
        parts.append(road(link("successor", 9), extra, id=arm, length=50, **start(reach + 50)))
        for id, goal, length, shape in (
            (10 + arm, arm + 2, 2 * reach, "<line/>"),
            (20 + arm, arm + 1, reach * math.pi / 2, tag("arc", curvature=-1 / reach)),
        ):
            children = link("successor", goal % 4, "end"), on_connector if id == 10 else ""
            plan = {"length": length, "shape": shape, **start(reach)}
            lanes = section([lane(-1, after=1)])
            parts.append(road(*children, id=id, junction=9, lanes=lanes, **plan))
            ends = {"incomingRoad": arm, "connectingRoad": id, "contactPoint": "start"}
            connections.append(tag("connection", tag("laneLink", from_=-1, to=-1), **ends))
    return [*parts, tag("junction", *connections, id=9)]


def side_road(leaves_at=100):
    """A virtual junction: connector 2 leaves road 1 to the right, and leads to road 3."""
    midway = tag("predecessor", elementType="road", elementId=1, elementS=leaves_at, elementDir="+")
    bend = {"shape": tag("arc", curvature=-0.1), "length": 5 * math.pi, "x": leaves_at}
    turning = section([lane(-1, after=-1)])
    ends = {"incomingRoad": 1, "connectingRoad": 2, "contactPoint": "start"}
    connection = tag("connection", tag("laneLink", from_=-1, to=-1), **ends)
    return [
        road(length=200),
        road(tag("link", midway), link("successor", 3, "start"), id=2, junction=9, lanes=turning,
             **bend),
        road(id=3, x=leaves_at + 10, y=-10, hdg=-math.pi / 2, lanes=section([lane(-1)])),
        tag("junction", connection, id=9, type="virtual", mainRoad=1),
    ]  # fmt: skip


def links(scene):
    return [road.links for road in of_kind(scene, "lane")]


def sharpest_turn(scene):
    """In degrees, between two steps along any lane and on into the next, that are over 2 cm."""
    lanes, turns = of_kind(scene, "lane"), [0]
    for first in lanes:
        for line in [
            first.points,
            *(np.vstack([first.points, lanes[i].points]) for i in first.links),
        ]:
            steps = np.diff(line[:, 0] + 1j * line[:, 1])
            steps = steps[np.abs(steps) > 0.02]
            turns += np.abs(np.angle(steps[1:] / steps[:-1], deg=True)).tolist()
    return max(turns)


def of_kind(scene, kind):
    return [road for road in scene.roads if road.kind == kind]


def segments(scene, kind):
    return np.concatenate(
        [np.stack([r.points[:-1], r.points[1:]], 1) for r in of_kind(scene, kind)]
    )


def edge_contacts(scene, clearance=0.0):
    """How many lane segments come within `clearance` of an edge at their height."""
    lanes, edges = segments(scene, "lane"), segments(scene, "road_edge")
    tree = shapely.STRtree(shapely.linestrings(edges))
    near, edge = tree.query(shapely.linestrings(lanes), "dwithin", clearance)
    lane_z, edge_z = lanes[near, :, 2], edges[edge, :, 2]
    level = (lane_z.min(1) < edge_z.max(1) + 2) & (edge_z.min(1) < lane_z.max(1) + 2)
    return len(set(near[level]))


def is_loop(edge):
    return np.allclose(edge.points[0], edge.points[-1])

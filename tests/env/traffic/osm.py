"""Made-up districts in OpenStreetMap's format, as uneven as real ones."""

import itertools
from xml.etree import ElementTree

import numpy as np

SIDE = 5  # junctions
METRES_PER_DEGREE = 111_320  # at the equator, where the districts lie
STREETS = [
    {"highway": "residential"},
    {"highway": "residential"},
    {"highway": "residential", "oneway": "yes"},
    {"highway": "tertiary", "maxspeed": "50"},
    {"highway": "secondary", "lanes": "4", "maxspeed": "60"},
]


def write_district(path, seed):
    """A skewed grid with bent streets, one-way streets, lights, gaps and a roundabout."""
    random, root = np.random.default_rng(seed), ElementTree.Element("osm", version="0.6")
    ids, ways = itertools.count(1), []

    def add(kind, tags, **details):
        element = ElementTree.Element(kind, id=str(next(ids)), version="1", **details)
        for key, value in tags.items():
            ElementTree.SubElement(element, "tag", k=key, v=value)
        return element

    def node(at, **tags):
        lon, lat = (f"{value:.7f}" for value in at / METRES_PER_DEGREE + (3, 0.1))
        root.append(add("node", tags, lon=lon, lat=lat))
        return root[-1].get("id")

    def way(nodes, tags):
        ways.append(add("way", tags))
        for reference in nodes:
            ElementTree.SubElement(ways[-1], "nd", ref=reference)

    lines = np.cumsum(random.uniform(55, 130, (2, SIDE)), axis=1)
    cells = list(itertools.product(range(SIDE), repeat=2))
    places = {(i, k): lines[[0, 1], [i, k]] + random.uniform(-14, 14, 2) for i, k in cells}
    junctions = {}
    for cell, at in places.items():
        has_lights = 0 < min(cell) <= max(cell) < SIDE - 1 and random.random() < 0.5
        junctions[cell] = node(at, **{"highway": "traffic_signals"} if has_lights else {})
    centre, angles = (2, 2), np.pi / 6 * np.arange(12)
    ring = [node(places[centre] + 16 * np.array([np.cos(a), np.sin(a)])) for a in angles]
    way([*ring, ring[0]], {"highway": "tertiary", "junction": "roundabout"})

    for axis, line in itertools.product(range(2), range(SIDE)):
        inner = 0 < line < SIDE - 1 and line != centre[0]
        tags = STREETS[random.integers(len(STREETS))] if inner else STREETS[3]
        street = [(line, step) if axis else (step, line) for step in range(SIDE)]
        for start, end in itertools.pairwise(street):
            if inner and "oneway" not in tags and random.random() < 0.15:
                continue
            bend = node((places[start] + places[end]) / 2 + random.uniform(-6, 6, 2))
            first = ring[3 * axis] if start == centre else junctions[start]
            last = ring[3 * axis + 6] if end == centre else junctions[end]
            way([first, bend, last], tags)
    root.extend(ways)
    ElementTree.ElementTree(root).write(path)

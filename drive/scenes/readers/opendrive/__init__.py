"""OpenDRIVE maps (`.xodr`)."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from drive.errors import SceneError
from drive.scenes.readers.opendrive.controls import traffic_controls
from drive.scenes.readers.opendrive.document import check_size
from drive.scenes.readers.opendrive.edges import road_edges
from drive.scenes.readers.opendrive.lanes import build_lanes, lane_roads
from drive.scenes.readers.opendrive.markings import crosswalks, road_lines
from drive.scenes.readers.opendrive.network import naming, read_network
from drive.scenes.readers.opendrive.strips import sample_strips
from drive.scenes.scene import Scene

__all__ = ["read_opendrive"]


def read_opendrive(path: Path) -> Scene:
    """The map as a scene without tracks, named after the file."""
    # Absurd coefficients overflow; the results are checked and refused with the road's name.
    with naming(str(path)), np.errstate(all="ignore"):
        check_size(path.stat().st_size)
        with path.open("rb") as file:
            network = read_network(file)
        strips = sample_strips(network)
        lanes = build_lanes(network, strips)
        roads = lane_roads(lanes)
        if not roads:
            raise SceneError("the map has no driving lane")
        roads += road_edges(strips, lanes)
        for road in network.roads.values():
            with naming(road.name):
                roads += [line for section in road.sections for line in road_lines(strips[section])]
                roads += crosswalks(road)
        stop_signs, signals = traffic_controls(network, lanes)
    return Scene(path.stem, roads + stop_signs, signals=signals)

"""OpenDRIVE maps (`.xodr`)."""

from __future__ import annotations

import io
from pathlib import Path

import numpy as np

from drive.errors import SceneError
from drive.scenes.readers.opendrive.controls import traffic_controls
from drive.scenes.readers.opendrive.edges import road_edges
from drive.scenes.readers.opendrive.governed import read_controls
from drive.scenes.readers.opendrive.lanes import driving_lanes, lane_roads
from drive.scenes.readers.opendrive.links import link_lanes
from drive.scenes.readers.opendrive.markings import crosswalks, road_lines
from drive.scenes.readers.opendrive.neighbors import lane_neighbors
from drive.scenes.readers.opendrive.network import naming, read_network
from drive.scenes.readers.opendrive.priorities import yielding_lanes
from drive.scenes.readers.opendrive.strips import sample_strips
from drive.scenes.readers.reading import id_from_name, read_bytes
from drive.scenes.scene import Scene

__all__ = ["read_opendrive"]


def read_opendrive(path: Path) -> Scene:
    """The map as a scene without tracks, named after the file."""
    # Absurd coefficients overflow; the results are checked and refused with the road's name.
    with naming(str(path)), np.errstate(all="ignore"):
        network = read_network(io.BytesIO(read_bytes(path)))
        strips = sample_strips(network)
        lanes = driving_lanes(strips, network.notes)
        link_lanes(network, lanes)
        controls = read_controls(network, lanes)
        roads = lane_roads(lanes, lane_neighbors(lanes), yielding_lanes(network, lanes, controls))
        if not roads:
            raise SceneError("the map has no driving lane that is open to cars")
        roads += road_edges(strips, lanes)
        for road in network.roads.values():
            with naming(road.name):
                roads += [line for section in road.sections for line in road_lines(strips[section])]
                roads += crosswalks(road)
        stop_signs, signals = traffic_controls(network, lanes, controls)
    return Scene(
        id_from_name(path), roads + stop_signs, signals=signals, notes=network.notes.lines()
    )

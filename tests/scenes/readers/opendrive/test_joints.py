"""Places where roads meet awkwardly: kinks, connectors without length, virtual junctions."""

import cmath
import math

import pytest
from numpy.testing import assert_allclose

from tests.helpers.opendrive import (
    edge_contacts,
    lane,
    link,
    links,
    of_kind,
    road,
    section,
    sharpest_turn,
    side_road,
    tag,
)

SOLID = tag("roadMark", sOffset=0, type="solid")
THREE_LANES = [lane(-1), lane(-2, SOLID)], [lane(1)]


def pieces(*parts, lanes=None):
    """One road of straight pieces, each given as (length, heading)."""
    s, at, records = 0, 0j, []
    for length, hdg in parts:
        records.append(
            tag("geometry", "<line/>", s=s, x=at.real, y=at.imag, hdg=hdg, length=length)
        )
        s, at = s + length, at + cmath.rect(length, hdg)
    lanes = tag("lanes", lanes or section(*THREE_LANES))
    return tag("road", tag("planView", *records), lanes, id=1, length=s)


def test_no_line_doubles_back_in_a_bend_of_straight_pieces(read):
    turn = -math.pi / 16
    scene = read(pieces((60, 0), *((4, n * turn) for n in range(1, 8)), (60, 8 * turn)))
    for line in of_kind(scene, "lane")[:2] + of_kind(scene, "road_line"):
        steps = line.points[1:] - line.points[:-1]
        assert (steps[:, 0] > -1e-9).all() and (steps[:, 1] < 1e-9).all()


def kinked_roads(turn):
    return [
        road(link("successor", 2, "start"), lanes=section(*THREE_LANES)),
        road(id=2, x=100, hdg=turn, lanes=section(*THREE_LANES)),
    ]


@pytest.mark.parametrize("degrees", [-90, -20, 20, 90])
@pytest.mark.parametrize("place", ["in a section", "between sections", "between roads"])
def test_lanes_go_on_round_a_kink(read, place, degrees):
    turn, two = math.radians(degrees), section(*THREE_LANES) + section(*THREE_LANES, s=100)
    scene = read(
        *{
            "in a section": [pieces((100, 0), (100, turn))],
            "between sections": [pieces((100, 0), (100, turn), lanes=two)],
            "between roads": kinked_roads(turn),
        }[place]
    )
    if place != "in a section":
        assert links(scene) == [(3,), (4,), (), (), (), (2,)]
    assert sharpest_turn(scene) < abs(degrees) + 1
    assert edge_contacts(scene, clearance=1.3) == 0
    if degrees < 0:  # the outermost lane is on the inside, and turns where its two legs cross
        corner = [100 + 6 * math.tan(turn / 2), -6, 0]
        assert_allclose(of_kind(scene, "lane")[0].points[1], corner, atol=0.01)


def test_a_lane_beyond_the_centre_of_its_bend_shrinks_to_the_corner(read):
    lanes = section([lane(-1, after=-1), lane(-2, after=-2)])
    bend = {"shape": tag("arc", curvature=-0.25), "length": 2 * math.pi}
    scene = read(
        road(link("successor", 2, "start"), lanes=lanes),
        road(link("successor", 3, "start"), id=2, x=100, lanes=lanes, **bend),
        road(id=3, x=104, y=-4, hdg=-math.pi / 2, lanes=lanes),
    )
    assert links(scene) == [(2,), (3,), (4,), (5,), (), ()]
    assert_allclose(of_kind(scene, "lane")[2].points, [[98, -6, 0]] * 2, atol=0.02)
    assert sharpest_turn(scene) < 91


@pytest.mark.parametrize(("length", "hdg"), [(2e-10, 0), (0, 0), (1e-6, 0), (0, 2), (0.07, 3)])
def test_a_connector_without_length_passes_traffic_on(read, length, hdg):
    ends = link("predecessor", 1, "end"), link("successor", 2, "start")
    lanes = section([lane(-1, before=-1, after=-1)])
    connector = road(*ends, id=3, x=100, length=length, hdg=hdg, junction=9, lanes=lanes)
    scene = read(road(link("successor", 9)), connector, road(id=2, x=100))
    assert links(scene) == [(2,), (), (3,), (), ()]
    assert all(r.points[-1, 0] > r.points[0, 0] for r in of_kind(scene, "lane")[2:4])
    assert edge_contacts(scene, clearance=1.9) == 0


def test_a_virtual_junction_splits_the_main_road(read):
    scene = read(*side_road())
    assert (links(scene), scene.notes) == ([(2, 4), (), (), (1,), (5,), ()], ())
    assert_allclose(of_kind(scene, "lane")[0].points, [[0, -2, 0], [100, -2, 0]])
    assert edge_contacts(scene, clearance=1.9) == 0


@pytest.mark.parametrize("by_connection", [False, True])
def test_a_road_joins_the_far_lane_of_a_main_road_midway(read, by_connection):
    midway = tag("successor", elementType="road", elementId=1, elementS=60, elementDir="-")
    own_end = tag("predecessor", elementType="road", elementId=2, contactPoint="end")
    connection = tag("connection", own_end, midway, tag("laneLink", from_=-1, to=1), type="virtual")
    bend = {"shape": tag("arc", curvature=-0.1), "length": 5 * math.pi, "hdg": -math.pi / 2}
    records = "" if by_connection else tag("link", midway)
    scene = read(
        road(),
        road(records, id=2, x=70, y=10, lanes=section([lane(-1, after=1)]), **bend),
        tag("junction", connection if by_connection else "", id=9, type="virtual"),
    )
    assert links(scene) == [(2,), (), (), (1,), (1,)]

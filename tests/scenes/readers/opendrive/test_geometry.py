import math

import numpy as np
import pytest
import shapely
from numpy.testing import assert_allclose

from tests.helpers.opendrive import cubic, elevation, lane, of_kind, road, section, tag

# One lane whose centre is the reference line.
CENTRED = cubic("laneOffset", 2) + section([lane(-1)])
PARABOLA_LENGTH = 25 * (math.sqrt(2) + math.asinh(1))  # of v = u^2 / 100 up to u = 50


def param_poly3(last_p, **more):
    zeros = dict.fromkeys(("aU", "cU", "dU", "aV", "bV", "dV"), 0)
    return tag("paramPoly3", bU=50 / last_p, cV=25 / last_p**2, **zeros, **more)


def clothoid(share):
    """The Fresnel integrals by their series: a quarter turn over 100 m."""
    terms = (
        (0.5j * math.pi) ** n * share ** (2 * n + 1) / (math.factorial(n) * (2 * n + 1))
        for n in range(25)
    )
    return 100 * sum(terms)


def parabola(share):
    return 50 * share + 25j * share**2


def circle(radius):
    return lambda share: 1j * radius * (1 - np.exp(100j * share / radius))


@pytest.mark.parametrize(
    ("shape", "length", "exact"),
    [
        ("<line/>", 100, lambda share: 100 * share),
        (tag("arc", curvature=0.05), 100, circle(20)),
        (tag("arc", curvature=-0.01), 100, circle(-100)),
        (tag("arc", curvature=1e-300), 100, lambda share: 100 * share),
        (tag("spiral", curvStart=0, curvEnd=math.pi / 100), 100, clothoid),
        (tag("spiral", curvStart=0.05, curvEnd=0.05 + 1e-14), 100, circle(20)),
        (tag("poly3", a=0, b=0, c=0.01, d=0), PARABOLA_LENGTH, parabola),
        (param_poly3(1), PARABOLA_LENGTH, parabola),
        (param_poly3(1, pRange="normalized"), PARABOLA_LENGTH, parabola),
        (param_poly3(PARABOLA_LENGTH, pRange="arcLength"), PARABOLA_LENGTH, parabola),
    ],
)
def test_each_geometry_follows_its_formula(read, shape, length, exact):
    scene = read(road(shape=shape, length=length, x=10, y=-20, hdg=2, lanes=CENTRED))
    points = of_kind(scene, "lane")[0].points[:, :2]
    truth = 10 - 20j + np.exp(2j) * exact(np.linspace(0, 1, 2000))
    truth = np.column_stack([truth.real, truth.imag])
    assert_allclose(points[[0, -1]], truth[[0, -1]], atol=1e-3)
    assert shapely.distance(shapely.points(truth), shapely.linestrings(points)).max() < 0.021
    assert len(points) < 100
    for edge in of_kind(scene, "road_edge"):  # they are offset by the heading, so this checks it
        gaps = shapely.distance(shapely.points(edge.points), shapely.linestrings(truth))
        assert_allclose(gaps, 2, atol=0.03)


def test_param_poly3_is_walked_by_arc_length(read):
    zeros = dict.fromkeys(("aU", "bU", "dU", "aV", "bV", "cV", "dV"), 0)
    scene = read(road(elevation(0, 0.1), shape=tag("paramPoly3", cU=100, **zeros)))
    x, _, z = of_kind(scene, "lane")[0].points.T
    assert_allclose(z, 0.1 * x, atol=1e-3)


def test_a_straight_lane_is_two_points_and_a_long_one_has_no_seam(read):
    assert_allclose(of_kind(read(road()), "lane")[0].points, [[0, -2, 0], [100, -2, 0]])
    points = of_kind(read(road(length=1800)), "lane")[0].points
    assert (np.diff(points[:, 0]) > 0).all() and points[-1, 0] == 1800


def test_offset_and_widths_count_from_their_own_starts(read):
    widening = lane(-1, cubic("width", 4, 0.1, s=20))
    lanes = cubic("laneOffset", 1) + cubic("laneOffset", 3, s=50)
    lanes += section([lane(-1)]) + section([widening], s=50)
    first, second = of_kind(read(road(lanes=lanes)), "lane")
    assert_allclose(first.points[:, :2], [[0, -1], [50, -1]])
    assert_allclose(second.points[:, :2], [[50, 1], [70, 1], [100, -0.5]])
    assert (first.width, second.width) == pytest.approx((4, 4.9))


def test_borders_place_lanes_as_widths_do(read):
    right = [lane(-1, cubic("border", -3), width=0), lane(-2, cubic("border", -7), width=0)]
    lanes = of_kind(
        read(road(lanes=section(right, [lane(1, cubic("border", 5), width=0)]))), "lane"
    )
    assert [(r.points[0, 1], r.width) for r in lanes] == [(-5, 4), (-1.5, 3), (2.5, 5)]


def test_elevation_and_superelevation(read):
    hill = tag("elevationProfile", cubic("elevation", 5, 0, 0.001))
    roll = tag("lateralProfile", cubic("superelevation", 0.1))
    scene = read(road(hill, roll))
    for line in of_kind(scene, "lane") + of_kind(scene, "road_edge"):
        x, y, z = line.points.T
        assert_allclose(z, 5 + 0.001 * x**2 + y * math.tan(0.1), atol=0.01)
    assert_allclose(of_kind(scene, "lane")[0].points[:, 1], -2 * math.cos(0.1))


def test_marks_get_waymo_codes_on_the_outer_border(read):
    def mark(type, color="standard", s=0):
        return tag("roadMark", sOffset=s, type=type, color=color)

    right = lane(-1, mark("broken"), mark("broken", s=10), mark("none", s=40), mark("solid", s=60))
    centre = lane(0, mark("solid solid", "yellow"), width=0)
    scene = read(road(lanes=section([right], [lane(1, mark("curb"))], [centre])))
    assert [(r.subtype, r.points[:, :2].tolist()) for r in of_kind(scene, "road_line")] == [
        (6, [[0, -4], [40, -4]]),
        (7, [[60, -4], [100, -4]]),
        (12, [[0, 0], [100, 0]]),
    ]


CORNERS = [(4, 1), (-4, 1), (-4, -1), (4, -1), (4, 1)]


@pytest.mark.parametrize(
    "outline",
    [
        "",
        tag("outline", *(tag("cornerLocal", u=u, v=v) for u, v in CORNERS)),
        tag(
            "outlines", tag("outline", *(tag("cornerRoad", s=30 - v, t=u + 1) for u, v in CORNERS))
        ),
    ],
)
def test_crosswalks(read, outline):
    size = {"length": 8, "width": 2, "hdg": math.pi / 2}
    objects = tag("objects", tag("object", outline, type="crosswalk", s=30, t=1, **size))
    (crosswalk,) = of_kind(read(road(objects, elevation(3), hdg=math.pi / 2)), "crosswalk")
    expected = [[-5, 29, 3], [3, 29, 3], [3, 31, 3], [-5, 31, 3]]
    assert_allclose(crosswalk.points, expected, atol=1e-9)


def test_a_level_lane_does_not_bank_with_the_road(read):
    lanes = section([lane(-1), lane(-2, level="true"), lane(-3)])
    scene = read(road(tag("lateralProfile", cubic("superelevation", 0.2)), lanes=lanes))
    banked = np.array([math.cos(0.2), math.sin(0.2)])
    expected = [-6 * banked - [4, 0], -4 * banked - [2, 0], -2 * banked]
    assert_allclose([r.points[0, 1:] for r in of_kind(scene, "lane")], expected)
    assert_allclose(of_kind(scene, "road_edge")[0].points[:, 2].min(), -8 * banked[1])

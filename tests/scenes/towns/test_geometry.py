import math

import numpy as np
import pytest
import shapely

from drive.scenes.towns.geometry import Arc, Path, Pose, atan2, sin_cos


def test_trigonometry_agrees_with_the_c_library():
    for angle in [*np.linspace(-7, 7, 1001), *np.arange(-8, 9) * math.pi / 4]:
        sin, cos = math.sin(angle), math.cos(angle)
        assert sin_cos(angle) == pytest.approx((sin, cos), abs=2e-15)
        assert atan2(3 * sin, 3 * cos) == pytest.approx(math.atan2(sin, cos), abs=2e-15)


@pytest.mark.parametrize("radius", [7.0, 30.0, 400.0])
@pytest.mark.parametrize("offset", [-2.0, 0.0, 9.0])
def test_an_arc_and_its_parallels_are_sampled_to_three_centimetres(radius, offset):
    arc = Arc(Pose(radius, 0.0, 0.0, 1.0), 3 * radius, 3.0)
    points = np.array(Path([arc]).points(offset))
    assert np.hypot(points[:, 0], points[:, 1]) == pytest.approx(radius + offset)
    error = radius + offset - shapely.LineString(points).distance(shapely.Point(0, 0))
    assert 0.02 < error <= 0.03


def test_a_rounded_corner_has_the_radius_asked_for_if_it_fits():
    corners = [(0.0, 0.0), (20.0, 0.0), (20.0, 50.0)]
    path = Path.rounding(corners, max_radius=5.0)
    assert (path.min_radius, path.length) == pytest.approx((5.0, 60 + 2.5 * math.pi))
    end = path.at(path.length)
    assert (end.x, end.y, end.dx, end.dy) == pytest.approx((20.0, 50.0, 0.0, 1.0))
    assert Path.rounding(corners).min_radius == pytest.approx(20.0)


def test_a_straight_has_only_its_ends():
    start = Pose(0.0, 0.0, 0.6, 0.8)
    points = Path.between(start, start.ahead(100.0)).points()
    assert np.array(points) == pytest.approx(np.array([(0, 0, 0), (60, 80, 0)]))

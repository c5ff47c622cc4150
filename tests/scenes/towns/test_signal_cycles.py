import numpy as np
import pytest

from drive.scenes.scene import Light, Road
from drive.scenes.signal_cycles import junction_signals


def lane(id, *points):
    return Road("lane", np.array(points, float), id=id)


EAST = lane(0, (-10, -2), (10, -2))
WEST = lane(1, (10, 2), (-10, 2))
NORTH = lane(2, (2, -10), (2, 10))


def open_together(a, b):
    return bool(((a.states != Light.RED) & (b.states != Light.RED)).any())


def test_opposite_approaches_share_a_phase_and_crossing_ones_do_not():
    east, west, north = junction_signals([[EAST], [WEST], [NORTH]])
    assert np.array_equal(east.states, west.states)
    green, yellow, red = Light.GREEN, Light.YELLOW, Light.RED
    assert east.states.tolist() == [green] * 60 + [yellow] * 30 + [red] * 110
    assert north.states.tolist() == [red] * 100 + [green] * 60 + [yellow] * 30 + [red] * 10
    assert (north.lane_id, north.cyclic, north.stop_point.tolist()) == (2, True, [2, -10, 0])


@pytest.mark.parametrize(
    "other",
    [
        lane(5, (0, -12), (2, -4), (10, -2)),
        lane(5, (3, -20), (0, -4.3), (-3, -20)),
        lane(5, (0, -3)),
    ],
    ids=["merges", "comes near", "single point"],
)
def test_a_conflicting_connector_holds_its_own_lane_only(other):
    east, west, conflicting = junction_signals([[EAST], [WEST, other]])
    assert not open_together(east, conflicting)
    assert (west.states == Light.GREEN).all()


def test_connectors_of_one_lane_show_one_colour():
    turn = lane(5, (10, 2), (-2, 0), (-2, -10))
    east, west, turning = junction_signals([[EAST], [WEST, turn]])
    assert np.array_equal(west.states, turning.states)
    assert not open_together(east, west)


def test_offset_starts_later_in_the_cycle():
    plain = junction_signals([[EAST], [NORTH]])[0]
    later = junction_signals([[EAST], [NORTH]], offset=270)[0]
    assert np.array_equal(later.states, np.roll(plain.states, -70))


def test_empty_approaches_take_no_time():
    assert junction_signals([]) == []
    assert len(junction_signals([[EAST], [], [NORTH]])[0].states) == 200

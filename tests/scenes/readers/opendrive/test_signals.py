import numpy as np
import pytest
from numpy.testing import assert_allclose

from drive.scenes.scene import Light
from tests.helpers.opendrive import crossroads, of_kind, road, side_road, signal, tag

# As CARLA writes it: the signal is valid for no lane, and its reference faces the wrong way.
FOR_NO_LANE = tag("validity", fromLane=0, toLane=0)
REFERENCE = tag(
    "signals",
    tag("signalReference", tag("validity", fromLane=-1, toLane=-1), id=7, s=1, orientation="-"),
)


@pytest.mark.parametrize(
    "records", [(signal(45),), (signal(5, FOR_NO_LANE, orientation="-"), REFERENCE)]
)
def test_one_light_gives_the_whole_junction_a_cycle(read, records):
    scene = read(*crossroads(*records))
    lanes = of_kind(scene, "lane")
    assert [s.lane_id for s in scene.signals] == [2, 3, 6, 7, 10, 11, 14, 15]
    for light in scene.signals:
        assert light.cyclic and Light.GREEN in light.states
        assert_allclose(light.stop_point, lanes[light.lane_id].points[0])
    west, south = (scene.signals[index].states != Light.RED for index in (0, 2))
    assert not (west & south).any()


def test_a_light_away_from_junctions_stops_only_the_lane_it_faces(read):
    scene = read(*crossroads(signal(10) + signal(11, id=8)))
    (light,) = scene.signals
    assert (light.lane_id, light.cyclic) == (0, True)
    assert_allclose(light.stop_point, [-50, -2, 0])
    assert set(np.unique(light.states)) == {Light.RED, Light.YELLOW, Light.GREEN}


@pytest.mark.parametrize(
    "records",
    [(signal(48, type="206"),), (signal(48, FOR_NO_LANE, type="206", orientation="-"), REFERENCE)],
)
def test_a_stop_sign_governs_the_lane_before_the_junction(read, records):
    (sign,) = of_kind(read(*crossroads(*records)), "stop_sign")
    assert sign.links == (0,)
    assert_allclose(sign.points, [[-12, -5, 0]])


def meaning(priority):
    return tag("semantics", tag("priority", type=priority))


@pytest.mark.parametrize(
    "light",
    [
        signal(50, type="1.000.001", dynamic="yes"),
        signal(50, type="1000011", subtype=20),
        signal(50, type="1000009"),
        signal(50, type="-1", dynamic="yes", name="Signal_3Light_Post01"),
        signal(50, meaning("trafficLight"), type="SIG1", dynamic="yes"),
        signal(50, tag("validity", fromLane=3, toLane=3)),  # by netconvert's own lane numbers
    ],
)
def test_known_lights_for_cars(read, light):
    scene = read(road(light))
    assert ([s.lane_id for s in scene.signals], scene.notes) == ([0], ())


@pytest.mark.parametrize(
    "code", ["1000002", "1.000.002", "1000007", "1000013", "1000014", "F", "274", "R2-1", "-1"]
)
def test_other_dynamic_signals_are_noted_and_stop_nobody(read, code):
    scene = read(road(signal(50, type=code, dynamic="yes", name="Ped_TrafficLight")))
    (note,) = scene.notes
    assert not scene.signals and not of_kind(scene, "stop_sign")
    assert note.startswith("dynamic signals") and note.endswith(f"1 (type {code})")


@pytest.mark.parametrize(
    ("code", "subtype"),
    [("1000008", -1), ("1.000.012", 10), ("1000020", -1), ("1000010", 10), ("1000009", 20)],
)
def test_a_head_of_one_lamp_or_without_a_red_one_has_no_cycle(read, code, subtype):
    head = signal(50, meaning("trafficLight"), type=code, subtype=subtype, dynamic="yes")
    scene = read(road(head))
    assert not scene.signals
    assert scene.notes[0].startswith("dynamic signals")


@pytest.mark.parametrize(("validity", "lanes"), [("", {0, 2}), (FOR_NO_LANE, {2})])
def test_a_light_that_others_refer_to_still_governs_its_own_road(read, validity, lanes):
    reference = tag("signals", tag("signalReference", id=7, s=50, orientation="+"))
    scene = read(road(signal(50, validity)), road(reference, id=2, y=20))
    assert {light.lane_id for light in scene.signals} == lanes


@pytest.mark.parametrize(("s", "lights"), [(45, 8), (20, 9)])
def test_a_lone_light_just_behind_a_junction_with_lights_is_left_out(read, s, lights):
    on_the_way_out = signal(s, id=8, orientation="-")
    assert len(read(*crossroads(signal(45) + on_the_way_out)).signals) == lights


@pytest.mark.parametrize(
    ("sign", "stops"),
    [
        (signal(50, meaning("stop"), type="x"), True),
        (signal(50, meaning("4way"), type="x"), True),
        (signal(50, tag("staticBoard", tag("sign", meaning("stop"))), type="staticBoard"), True),
        (signal(50, type="R1-1", country="US"), True),
        (signal(50, type="B2", country="SE"), True),
        (signal(50, type="B2", country="FR"), False),
        (signal(50, meaning("stopLine"), type="294"), False),
        (signal(50, meaning("yield"), type="205"), False),
    ],
)
def test_stop_signs_by_meaning_or_code(read, sign, stops):
    scene = read(road(sign))
    assert [r.links for r in of_kind(scene, "stop_sign")] == ([(0,)] if stops else [])
    assert bool(scene.notes) != stops


def test_a_light_before_a_virtual_junction_stops_the_main_road(read):
    main, *others = side_road()
    (light,) = read(main.replace("</road>", signal(95) + "</road>"), *others).signals
    assert_allclose(light.stop_point, [95, -2, 0])

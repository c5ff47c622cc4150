"""What the traffic and the reactive driver must achieve on Waymo's validation scenes."""

import pytest

from drive.evaluation import evaluate
from scripts.traffic_study import EGO, hits_on_braking_car, moving_cars, traffic_displacement
from tests.helpers.running import python

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def logs(data_dir, tmp_path_factory):
    pack = tmp_path_factory.mktemp("logs") / "validation.pack"
    done = python("-m", "drive", "convert", data_dir / "scenarionet_val", "--out", pack)
    assert done.returncode == 0, done.stderr
    return pack


@pytest.mark.parametrize(("traffic", "more"), [("idm", 0.01), ("pretrained", 0.02)])
def test_the_recorded_driver_crashes_no_more_than_in_the_recording(logs, traffic, more):
    replayed, reactive = (
        evaluate("replay", map_dir=logs, traffic=kind, **EGO).summary()["collision_rate"]
        for kind in ("replay", traffic)
    )
    assert reactive <= replayed + more
    assert traffic_displacement(logs, traffic) < 0.5


def test_reactive_traffic_spares_a_braking_ego_car(logs):
    replayed, _ = hits_on_braking_car(logs, "replay")
    assert replayed >= 50
    for traffic in ("idm", "pretrained"):
        assert hits_on_braking_car(logs, traffic)[0] <= replayed / 5


def test_the_roads_are_still_busy_after_40_seconds(logs):
    at_first, later = moving_cars(logs, "idm", [0, 40])
    assert later >= at_first / 2 > 2


@pytest.mark.parametrize("settings", [{}, EGO], ids=["all", "ego"])
def test_the_reactive_driver_arrives_in_comfort(logs, settings):
    summary = evaluate("idm", map_dir=logs, **settings).summary()
    assert summary["score"] >= 0.95
    assert summary["comfort"] >= 0.8

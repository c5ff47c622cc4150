"""Whose fault a collision is."""

from collections import Counter

import numpy as np
import pytest
import shapely

from drive import ObjectType
from tests.helpers.reference import blame
from tests.helpers.running import BRAKE, COAST, hold, play
from tests.helpers.scenes import line, logged, posed

TIME = 0.1 * np.arange(60)
CENTRES = (0.0, 3.5)
ROAD = [
    *(line("lane", (-200, y), (0, y)) for y in CENTRES),
    *(line("lane", (0, y), (200, y)) for y in CENTRES),
]
LANES = [shapely.box(-200, y - 1.75, 200, y + 1.75) for y in CENTRES]
KINDS = [
    (ObjectType.VEHICLE, 4.5, 1.9, 15),
    (ObjectType.VEHICLE, 12, 2.6, 10),
    (ObjectType.PEDESTRIAN, 0.7, 0.7, 2.5),
]


def verdicts(env, steps, action=COAST):
    """Whether each collision was at fault, by the ids of the agent and the other."""
    found = {}
    for _ in range(steps):
        hold(env, action)
        events = env.events()
        for k in np.flatnonzero(events["kind"] == "collision"):
            found.setdefault((events["id"][k], events["other"][k]), events["at_fault"][k])
    return found


def random_box(rng, kinds):
    """One that is near the origin after a second."""
    type, length, width, top = kinds[rng.integers(len(kinds))]
    heading = rng.choice([0, rng.normal(0, 0.08), rng.uniform(-np.pi, np.pi)])
    speed = rng.choice([0, 0.3 * top * (-1 if type == 1 else 1), *rng.uniform(0.1, 1, 4) * top])
    start = rng.uniform(-3, 3) + 1j * rng.uniform(-0.9, 2) - speed * np.exp(1j * heading)
    sizes = {"type": type, "length": length, "width": width}
    return {"x": start.real, "y": start.imag, "heading": heading, "speed": speed} | sizes


@pytest.mark.slow
@pytest.mark.parametrize("dt", [0.1, 0.3])
def test_random_crashes_agree_with_shapely(dt):
    rng, seen = np.random.default_rng(int(10 * dt)), Counter()
    while seen.total() < 500:
        boxes = [random_box(rng, KINDS), random_box(rng, KINDS[:2])]
        times = [blame.first_contact(*boxes, 1.8, margin) for margin in (-0.02, 0.02, 0)]
        if times[1] == 0 or (times[0] is None) != (times[1] is None):
            continue  # They start in contact, or only graze.
        columns = {key: [box[key] for box in boxes] for key in boxes[0]}
        scene = posed(**columns, roads=ROAD)
        env = play(scene, dt=dt, control_mode="control_agents", num_agents=2)
        found = verdicts(env, round(1.8 / dt))
        assert set(found) == (set() if times[0] is None else {(0, 1), (1, 0)})
        for own, other in found:
            lenient, strict = (
                blame.at_fault(boxes[own], boxes[other], times[2], LANES, m) for m in (-0.02, 0.02)
            )
            assert lenient[0] <= found[own, other] <= strict[0], (boxes, own)
            seen[strict[1] if lenient == strict else "unsure"] += 1
    assert seen.pop("unsure", 0) < 40
    assert len(seen) == 6
    assert min(seen.values()) >= 10


def test_steering_into_a_bus_alongside_is_at_fault():
    poses = [10 * TIME, 10 * TIME - 3], [0.6 * TIME, 3.5 + 0 * TIME], [[0.06], [0]]
    scene = logged(*poses, roads=ROAD, length=[4.5, 12], width=[1.9, 2.6])
    assert verdicts(play(scene), 50) == {(0, 1): True}


def test_keeping_the_lane_and_being_hit_from_the_side_is_not():
    scene = logged([10 * TIME, 10 * TIME - 1], [0 * TIME, np.maximum(3.5 - TIME, 1)], roads=ROAD)
    assert verdicts(play(scene), 50) == {(0, 1): False}


def test_a_pedestrian_who_is_run_over_within_one_step_was_hit_by_the_front():
    scene = posed([0.0, 4], 0, [0, np.pi / 2], speed=[30, 1], type=[1, 2], roads=ROAD)
    scene.tracks.expert[1] = False
    assert verdicts(play(scene, control_mode="control_agents"), 1)[0, 1]


def test_braking_to_a_halt_within_the_step_of_a_crash_is_no_excuse():
    env = play(posed([0.0, 4.505], speed=[0.4, 0], goal=[(99, 0), (4.505, 0)]))
    assert verdicts(env, 1, BRAKE) == {(0, 1): True}
    assert env.agent_state()["speed"] == pytest.approx([0], abs=1e-6)

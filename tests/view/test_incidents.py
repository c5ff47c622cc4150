import numpy as np
import pytest

from drive._core import REWARD_TERMS
from drive.errors import ConfigError
from drive.evaluation import evaluate
from drive.policies.playback import Player
from drive.scenes.scene import ObjectType
from drive.view.recording import record_run
from tests.helpers import view_scenes as scenes
from tests.helpers.view_scenes import CRASH_STEP, CRASHES, PARKED, recorded

HIT = "Car 1 hit car 2, at fault, at 10 m/s"


def texts(scene, **settings):
    return [incident.text for incident in recorded(scene, **settings).incidents]


def endings(scene, **settings):
    return [tuple(ending) for ending in recorded(scene, **settings).endings]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"collision_behavior": "stop"},
        {"collision_behavior": "remove"},
        {"collision_behavior": "remove", "goal_behavior": "respawn"},
        {"episode_length": CRASH_STEP},
    ],
)
def test_the_contact_and_its_penalty_are_on_one_frame_whatever_follows(settings):
    recording = recorded(scenes.crash(), **settings)
    [crash] = [incident for incident in recording.incidents if incident.kind == "collision"]
    assert crash == (CRASH_STEP, 1, "collision", HIT, 2, True)
    objects = recording.frames[CRASH_STEP].objects
    assert objects["x"][objects["id"] == 1] == pytest.approx(CRASH_STEP)
    assert objects["collided"][objects["id"] == 1]
    assert objects["id"][objects["struck"]].tolist() == [2]
    term = REWARD_TERMS.index("vehicle_collision")
    assert np.flatnonzero([frame.rewards[1, term] for frame in recording.frames])[0] == CRASH_STEP


def test_a_crash_that_ends_the_run_shows_the_other_party_where_it_then_was():
    scene = scenes.logged()
    scene.tracks.type[1], scene.tracks.expert[1] = ObjectType.CYCLIST, True
    scene.tracks.x[1], scene.tracks.y[1] = 61 - 0.5 * np.arange(91), -2
    recording = recorded(scene, collision_behavior="remove")
    assert [it.text for it in recording.incidents] == ["Car 0 hit cyclist 1, at fault, at 10 m/s"]
    last = recording.frames[-1].objects
    assert (recording.steps, last["x"][last["id"] == 1]) == (38, 61 - 19)


def test_traffic_is_still_there_when_its_log_ends_before_the_last_step():
    scene = scenes.logged()
    scene.tracks.expert[1], scene.tracks.goal[0, 0] = True, 99
    scene.tracks.x[1] = 0.5 * np.arange(91)
    last = recorded(scene).frames[91].objects
    assert last["x"][last["id"] == 1].tolist() == [45]


def test_both_sides_of_a_crash_are_told():
    slow = (10, 2, 2, 90, 2)
    assert texts(scenes.scene("rear", CRASHES, slow))[:2] == [
        "Car 0 hit car 1, at fault, at 10 m/s",
        "Car 1 was hit by car 0, not at fault, at 2 m/s",
    ]


def test_a_fast_car_that_passes_through_another_within_a_step_names_it():
    fast, beside = (0, 2, 45, 95, 2), (45, -2, 0, 45, -2)
    assert texts(scenes.scene("fast", fast, PARKED, beside), dt=0.5)[0] == (
        "Car 0 hit car 1, at fault, at 45 m/s"
    )


def test_each_way_to_finish_has_its_own_words():
    assert endings(scenes.crash()) == [
        (29, 0, "reached its goal"),
        (59, 1, "reached its goal despite a collision"),
        (91, 3, "ran out of time 20 m from its goal"),
    ]
    for behavior, fate in (("remove", "removed"), ("stop", "stopped")):
        first = endings(scenes.crash(), collision_behavior=behavior)[0]
        assert first == (CRASH_STEP, 1, f"was {fate} after a collision")
    astray = scenes.scene("astray", (0, 5.5, 10, 50, 2))
    assert endings(astray, offroad_behavior="remove") == [
        (1, 0, "was removed after leaving the road")
    ]
    assert endings(scenes.clean(), goal_behavior="new_goal", episode_length=30) == [
        (30, 0, "reached 1 goal")
    ]


def test_a_red_light_is_marked_although_it_costs_nothing():
    recording = recorded(scenes.red_light())
    [incident] = recording.incidents
    assert (incident.kind, incident.text) == ("red_light", "Car 0 ran a red light, at 10 m/s")
    assert 12 <= incident.frame <= 16
    assert recording.totals == evaluate("coast", map_dir=[scenes.red_light()]).totals["red"]
    assert np.count_nonzero([frame.rewards for frame in recording.frames]) == 1  # the goal
    assert incident in recorded(scenes.red_light(), episode_length=incident.frame).incidents


def test_trouble_is_the_first_crash_and_the_busiest_agent_is_one_that_scores():
    recording = recorded(scenes.crash())
    assert (recording.trouble().text, recording.busiest()) == (HIT, 0)
    missed = recorded(scenes.scene("stands", scenes.STANDS)).trouble()
    assert missed[:4] == (91, 0, "missed", "Car 0 ran out of time 20 m from its goal, at 0 m/s")
    with pytest.raises(ConfigError, match="no scored agent failed in scene 'clean'"):
        recorded(scenes.clean()).trouble()


def assert_agrees_with_the_core(player, scene):
    """Returns the number of collisions."""
    recording = record_run(player, scene, observations=False)
    totals, incidents = recording.totals, recording.incidents

    def episodes_with(wanted):
        ends = [[end for end in recording.endings if end.id == it.id] for it in incidents]
        pairs = zip(incidents, ends, strict=True)
        return len({min(e for e in own if e.frame >= it.frame) for it, own in pairs if wanted(it)})

    assert len(recording.endings) == totals["n"]
    assert sum(it.kind == "collision" for it in incidents) == totals["collisions"]
    assert sum(it.kind == "offroad" for it in incidents) == totals["offroad_events"]
    assert episodes_with(lambda it: it.at_fault) == totals["at_fault_collision_rate"]
    assert episodes_with(lambda it: it.kind == "red_light") == totals["red_light_rate"]
    assert episodes_with(lambda it: it.kind == "stop_sign") == totals["stop_sign_rate"]
    failures = episodes_with(lambda it: it.kind in ("collision", "offroad", "missed"))
    assert failures == totals["n"] - totals["score"]
    assert all(it.other is not None for it in incidents if it.kind == "collision")
    return totals["collisions"]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"collision_behavior": "remove", "goal_behavior": "respawn"},
        {"collision_behavior": "stop", "offroad_behavior": "remove", "dt": 0.3},
        {"goal_behavior": "new_goal", "town_style": "lively", "traffic": "idm"},
    ],
)
def test_incidents_add_up_to_the_cores_figures_in_towns(settings):
    player = Player("random", 3, {"num_maps": 2, "town_size": 1, **settings})
    assert sum(assert_agrees_with_the_core(player, scene) for scene in player.pool.ids) > 5


@pytest.mark.slow
@pytest.mark.parametrize("behavior", ["ignore", "remove"])
def test_incidents_add_up_to_the_cores_figures_on_logs(data_dir, behavior):
    settings = {"map_dir": str(data_dir / "bench"), "collision_behavior": behavior}
    player = Player("random", 0, settings)
    assert sum(assert_agrees_with_the_core(player, scene) for scene in player.pool.ids) > 20

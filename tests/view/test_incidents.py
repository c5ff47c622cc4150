from collections import Counter

import numpy as np
import pytest

from drive._core import REWARD_TERMS
from drive.errors import ConfigError
from drive.evaluation import evaluate
from drive.evaluation.report import _count_failures
from drive.scenes.scene import ObjectType
from drive.view.incidents import KINDS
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
    assert crash[:6] == (CRASH_STEP, 1, "collision", HIT, 2, True)
    assert crash.x == pytest.approx(22.75, abs=0.3)  # at the parked car's rear bumper
    objects = recording.frames[CRASH_STEP].objects
    assert objects["x"][objects["id"] == 1] == pytest.approx(CRASH_STEP)
    assert objects["collided"][objects["id"] == 1]
    assert sorted(objects["id"][objects["halo"] == "collision"]) == [1, 2]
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


def test_a_red_light_fails_the_episode_although_it_costs_no_reward():
    recording = recorded(scenes.red_light())
    [incident] = recording.incidents
    assert (incident.kind, incident.text) == ("red_light", "Car 0 ran a red light, at 10 m/s")
    assert 12 <= incident.frame <= 16 and recording.trouble() == incident
    assert recording.endings[0].text == "reached its goal despite running a red light"
    assert recording.totals == evaluate("coast", map_dir=[scenes.red_light()]).totals["red"]
    assert np.count_nonzero([frame.rewards for frame in recording.frames]) == 1  # the goal
    assert incident in recorded(scenes.red_light(), episode_length=incident.frame).incidents


def test_each_newly_touched_object_is_named_and_the_halo_follows_the_contact():
    row = scenes.scene("row", CRASHES, PARKED, (31, 2, 0, 31, 2))
    recording = recorded(row)
    assert [(it.frame, it.other) for it in recording.incidents] == [(21, 1), (27, 2)]

    def marked(step):
        objects = recording.frames[step].objects
        return sorted(objects["id"][objects["halo"] == "collision"])

    assert list(map(marked, (20, 21, 28, 33, 40))) == [[], [0, 1], [0, 1, 2], [0, 2], []]


def test_the_wrong_way_and_stalling_are_incidents_that_fail():
    wrong = recorded(scenes.wrong_way())
    assert wrong.trouble().text == "Car 0 drove the wrong way, at 10 m/s"
    assert wrong.frames[wrong.trouble().frame].objects["halo"].tolist() == ["wrong_way"]
    stalled = recorded(scenes.scene("stands", scenes.STANDS), episode_length=150)
    assert [it.kind for it in stalled.incidents] == ["stall", "missed"]
    assert stalled.trouble().text == "Car 0 stalled with nothing to wait for, at 0 m/s"
    assert stalled.endings[0].text == "ran out of time 20 m from its goal, after stalling"


def test_trouble_is_the_first_crash_and_the_busiest_agent_is_one_that_scores():
    recording = recorded(scenes.crash())
    assert (recording.trouble().text, recording.busiest()) == (HIT, 0)
    missed = recorded(scenes.scene("stands", scenes.STANDS)).trouble()
    assert missed[:4] == (91, 0, "missed", "Car 0 ran out of time 20 m from its goal, at 0 m/s")
    with pytest.raises(ConfigError, match="no scored agent failed in scene 'clean'"):
        recorded(scenes.clean()).trouble()


RATES = {kind: f"{kind}_rate" for kind in KINDS if kind not in ("missed", "lost")}
PAID = {"reward_red_light": -1.0, "reward_stop_sign": -1.0, "reward_wrong_way": -1.0}
TERMS = {"collision": "vehicle_collision", "offroad": "offroad_collision"}


def assert_all_agree(**settings):
    """Rewards, statistics, the replay and the report's counts. Returns the incidents by kind."""
    result, seen = evaluate("random", **settings, **PAID), Counter()
    player, episodes = result._known().player, result._known().episodes
    for scene, totals in result.totals.items():
        recording = record_run(player, scene, observations=False)
        incidents, kinds = recording.incidents, Counter(it.kind for it in recording.incidents)
        told = {end: set() for end in recording.endings}
        for it in incidents:
            own = told[min(end for end in told if end.id == it.id and end.frame >= it.frame)]
            own |= {it.kind, "at_fault"} if it.kind == "collision" and it.at_fault else {it.kind}
            assert (it.other is not None) == (it.kind == "collision")

        assert (recording.totals, len(told)) == (totals, totals["n"])
        assert (kinds["collision"], kinds["offroad"]) == (
            totals["collisions"],
            totals["offroad_events"],
        )
        blamed = sum(it.kind == "collision" and it.at_fault for it in incidents)
        assert blamed == totals["at_fault_collisions"]
        for kind, rate in RATES.items():
            assert sum(kind in own for own in told.values()) == totals[rate], kind

        order = ["at_fault", "collision", "offroad", "red_light", "wrong_way", "stall", "missed"]
        firsts = Counter(next((k for k in order if k in own), None) for own in told.values())
        assert firsts.pop(None, 0) == totals["score"]
        counted = _count_failures(episodes[scene])
        assert counted == {kind.replace("collision", "was_hit"): n for kind, n in firsts.items()}

        row_of = {
            id: row
            for f in recording.frames
            for id, row in zip(f.objects["id"], f.objects["row"], strict=True)
        }
        rewards = np.array([frame.rewards for frame in recording.frames])
        for kind in RATES.keys() - {"stall"}:
            paid = rewards[..., REWARD_TERMS.index(TERMS.get(kind, kind))] < 0
            listed = {(it.frame, row_of[it.id]) for it in incidents if it.kind == kind}
            began = set(map(tuple, np.argwhere(paid & ~np.roll(paid, 1, axis=0))[:, :2].tolist()))
            assert {pair for pair in began if pair[0]} <= listed, kind
            assert all(paid[pair] for pair in listed), kind
        seen += kinds
    return seen


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"collision_behavior": "remove", "goal_behavior": "respawn"},
        {"collision_behavior": "stop", "offroad_behavior": "remove", "dt": 0.3},
        {"goal_behavior": "new_goal", "town_style": "lively", "traffic": "idm"},
    ],
)
def test_all_accounts_of_the_incidents_agree_in_towns(settings):
    seen = assert_all_agree(seed=3, num_maps=2, town_size=1, **settings)
    assert seen["collision"] > 5 and seen["offroad"] > 5


@pytest.mark.slow
@pytest.mark.parametrize("behavior", ["ignore", "remove"])
def test_all_accounts_of_the_incidents_agree_on_logs(data_dir, behavior):
    seen = assert_all_agree(map_dir=data_dir / "bench", collision_behavior=behavior)
    assert seen["collision"] > 20 and seen["wrong_way"]

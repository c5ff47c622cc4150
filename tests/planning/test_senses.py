"""What planners know when the senses are limited."""

import numpy as np
from numpy.testing import assert_array_equal

from drive import Tracks
from drive.planning import planner
from tests.helpers.running import BRIEF, select, started
from tests.helpers.scenes import behind_a_lorry
from tests.planning.streets import along_route, ego_on, finish, other, situations, start, street


def test_a_planner_learns_of_the_pedestrian_late_and_not_where_it_came_from():
    def sightings(**senses):
        for now in situations(start(behind_a_lorry(), **senses), 14):
            yield dict(zip(now.objects.id, now.objects.history, strict=True)).get(2)

    assert all(np.isfinite(history).all() for history in sightings())
    known = [0 if it is None else np.isfinite(it[:, 0]).sum() for it in sightings(occlusion=True)]
    assert known == [0] * 9 + [1, 2, 3, 4, 5]


def test_each_car_remembers_what_it_perceived_itself():
    senses = {"occlusion": True, "field_of_view": 200.0, "position_noise": 3.0}
    env = started(**BRIEF | senses | {"task": "route", "action_type": "continuous"})
    given, noted, gaps = [], {}, 0
    act = planner(lambda now: given.append(now) or along_route(now)).start(env, 0)
    for step in range(30):
        given.clear()
        actions, seen = act(), env.sightings(100)
        for now in given:
            own = select(seen, seen["row"] == now.row)
            own = select(own, np.hypot(own["x"] - now.ego.x, own["y"] - now.ego.y) <= 100)
            assert sorted(now.objects.id) == sorted(own["id"])
            for id, x in zip(
                *(seen[key][seen["row"] == now.row] for key in ("id", "x")), strict=True
            ):
                noted[step, now.row, id] = x
            for id, history in zip(now.objects.id, now.objects.history, strict=True):
                expected = [
                    noted.get((step - ago, now.row, id), np.nan)
                    if ago < 10 * now.time + 0.5
                    else np.nan
                    for ago in range(10, -1, -1)
                ]
                assert_array_equal(history[:, 0], expected)
                gaps += now.time > 0.3 and np.isnan(expected[-2])
            assert_array_equal(now.objects.x, now.objects.history[:, -1, 0])
        env.step(actions)
    assert gaps > 0


def test_a_car_that_sees_nothing_has_no_objects():
    [now] = situations(start(ego_on(street(), other(-20)), field_of_view=90), 1)
    assert now.objects.history.shape == (0, 11, 4)


def test_pdm_heeds_only_what_it_sees():
    def collides(**senses):
        crossing = Tracks.from_paths(np.full(100, 22.0), -11 + 0.5 * np.arange(-10, 90), np.pi / 2)
        env = start(ego_on(street(), crossing), **senses)
        return finish(env, env.pdm_actions)[0]["collision_rate"]

    def action(**senses):
        return start(ego_on(street(), other(25)), **senses).pdm_actions()[0]

    assert (collides(), collides(field_of_view=30)) == (0, 1)
    assert (action(position_noise=2.0) != action()).any()

"""The core's terms against a plain reference, on whole episodes."""

import functools
from collections import Counter

import numpy as np
import pytest

from drive import ObjectType
from drive.scenes.towns import generate_town
from tests.helpers.running import play, select

shapely = pytest.importorskip("shapely")
from tests.planning import reference  # noqa: E402 - It needs Shapely.

SETTINGS = {"task": "route", "action_type": "continuous", "max_roads": 0, "max_partners": 0}


def careless(env):
    """The rows take turns at driving well, too fast, into the oncoming lane, and straight on."""
    actions = env.pdm_actions()
    actions[1::4, 0] = 0.4
    actions[2::4] = 0, 0.004
    actions[3::4] = 0
    return actions


def episodes(scene, act, **settings):
    """For each driver: its figures, first state and route, its states, and the others'."""
    env = play(scene, **SETTINGS | settings)
    first, routes, agents, states, events = env.agent_state(), env.routes(), [], [], []
    for _ in range(env.episode_lengths[0]):
        env.step(act(env))
        agents.append(env.agent_state())
        states.append(env.state(final=True))
        events.append(env.events())
    events = {key: np.concatenate([it[key] for it in events]) for key in events[0]}
    for row, id in enumerate(first["id"]):
        own = {key: np.array([it[key][row] for it in agents]) for key in first}
        others = [select(state, state["id"] != id) for state in states]
        route = routes[row, ~np.isnan(routes[row, :, 0]), :2]
        hits = select(events, (events["id"] == id) & (events["kind"] == "collision"))
        yield select(env.episode_stats(), row), select(first, row), route, own, others, hits


def agree(figures, terms, seen):
    """Counts the cases in which the reference leaves no doubt, by whether the term was full."""
    assert figures["driving_score"] == pytest.approx(reference.driving_score(figures), abs=1e-5)
    for key, (least, most) in ((key, it) for key, it in terms.items() if it):
        assert least - 1e-3 <= figures[key] <= most + 1e-3, (key, figures["scene"], terms)
        seen[key, "full" if figures[key] == 1 else "lost"] += most - least < 0.05


def test_the_terms_agree_on_real_episodes(validation):
    seen = Counter()
    for scene in validation[:16]:
        lanes, tracks = reference.Lanes(scene), scene.tracks
        for figures, first, route, own, others, hits in episodes(scene, careless):
            start, id = (first["x"], first["y"]), first["id"]
            last = np.flatnonzero(tracks.valid[id])[-1]
            path = {key: np.append(first[key], own[key]) for key in own}
            users = tracks.type[hits["other"]] != ObjectType.OTHER
            terms = {
                "route_progress": reference.progress(
                    route, start, own, (tracks.x[id, last], tracks.y[id, last])
                ),
                "ttc_compliance": reference.time_to_collision(own, others),
                "speed_compliance": lanes.speed(own),
                "comfort": reference.comfort(path["speed"], path["heading"]),
                "fault_compliance": reference.no_fault(
                    list(zip(hits["other"], users, hits["at_fault"], strict=True))
                ),
                "direction_compliance": lanes.direction(
                    own, np.abs(np.diff(reference.places(path))), others
                ),
                "drivable_compliance": (1 - figures["offroad_rate"], 1),
            }
            agree(figures, terms, seen)
    wanted = [(key, outcome) for key in terms for outcome in ("full", "lost")][:-1]
    assert [case for case in wanted if not seen[case]] == []


def test_leaving_the_surface_agrees_in_a_town_whose_edges_are_closed():
    scene, seen = generate_town(0, 0, 3), Counter()
    edges = [road.points[:, :2] for road in scene.roads if road.kind == "road_edge"]
    surface = functools.reduce(shapely.symmetric_difference, map(shapely.Polygon, edges))
    for figures, _, _, own, _, _ in episodes(scene, careless, episode_length=80):
        agree(figures, {"drivable_compliance": reference.drivable(surface, own)}, seen)
    assert min(seen["drivable_compliance", outcome] for outcome in ("full", "lost")) >= 3

"""Assertions that an env with one world agrees with the reference."""

import itertools
from collections import Counter

import numpy as np
import shapely
from numpy.testing import assert_allclose

from drive import ObjectType
from drive._core import RAY_ANGLES
from tests.helpers.reference import contact, motion, sight
from tests.helpers.running import block, filled, random_actions, select

ROUNDING = 0.003  # metres, for float32 a few hundred metres from a map's centre
ROAD_CHOICE_BOUND = 11.4
PIECE_TOLERANCE = 0.1 + 0.01
RAY_TOLERANCE = 0.02 + 0.01


def check_replay(env, scene, seconds):
    state = env.state()
    driven = state["id"][state["row"] >= 0]
    state, log = select(state, state["row"] < 0), motion.replayed(scene.tracks, seconds)
    state, log = select(state, np.argsort(state["id"])), select(log, ~np.isin(log["id"], driven))
    assert state["id"].tolist() == log["id"].tolist()
    for name in ("x", "y", "speed"):
        assert_allclose(state[name], log[name], atol=ROUNDING, rtol=0)
    assert_allclose(motion.wrapped(state["heading"] - log["heading"]), 0, atol=1e-4)
    return len(log["id"])


def check_contacts(env, scene, steps, every=1, seed=0):
    """Step at random. Returns how often each verdict came up, so that none goes untested."""
    rng, edges, seen = np.random.default_rng(seed), contact.Edges(scene), Counter()
    harmless = {}  # pairs of ids whose contact may be no collision, and whether that is sure
    for step in range(steps):
        before, driving = env.state(), env.masks.copy()
        env.step(random_actions(env, rng))
        if (env.terminals | env.truncations)[driving].all():
            break
        sweeps = contact.sweeps(before, env.state()) if step % every == 0 else {}
        if not sweeps:  # What appears unwatched may be inside someone.
            new = np.setdiff1d(env.state()["id"], before["id"])
            agents = before["id"][before["row"] >= 0]
            harmless = dict.fromkeys([*harmless, *itertools.product(agents, new)], False)
        for sweep in sweeps.values():
            entry, row = sweep.after, sweep.after["row"]
            if row < 0 or not driving[row]:
                continue
            pairs = []
            for id, other in sweeps.items():
                touch = (False, False) if other is sweep else contact.collides(sweep, other)
                pair = entry["id"], id
                if id not in before["id"]:
                    harmless[pair] = True
                elif contact.brush(entry, other.after):
                    harmless.setdefault(pair, False)
                pairs.append(
                    (touch[0] and pair not in harmless, touch[1] and not harmless.get(pair))
                )
                if not touch[1]:
                    harmless.pop(pair, None)
                elif pair in harmless and not touch[0]:
                    harmless[pair] = False
            on_foot = entry["type"] == ObjectType.PEDESTRIAN
            verdicts = {
                "vehicle_collision": np.any([(False, False), *pairs], axis=0),
                "offroad_collision": (False, False) if on_foot else edges.touched_by(sweep),
                "goal": contact.passes_goal(sweep.before, entry, env.goal_radius),
            }
            terms = dict(zip(env.reward_term_names, env.reward_terms[row] != 0, strict=True))
            for name, (sure, possible) in verdicts.items():
                assert sure <= terms[name] <= possible, (scene.id, step, row, name)
                seen[name, "yes" if sure else "unsure" if possible else "no"] += 1
            assert entry["collided"] == terms["vehicle_collision"]
            assert entry["offroad"] == terms["offroad_collision"]
    return seen


def views(env, most=None):
    """Each driving row, its entry in the state, and those of all others."""
    state = env.state()
    for row in np.flatnonzero(env.masks)[:most]:
        own = state["row"] == row
        yield row, select(state, own.argmax()), select(state, ~own)


def check_ego(env, row, ego):
    seen, goal = block(env, "ego", row), sight.seen_by(ego, ego["goal_x"] + 1j * ego["goal_y"])
    assert abs(seen["goal_x"] + 1j * seen["goal_y"] - goal * min(1, 200 / abs(goal))) < ROUNDING
    assert abs((seen["goal_cos"] + 1j * seen["goal_sin"]) * abs(goal) - goal) < ROUNDING
    assert_allclose(seen["goal_closeness"], 5 / (5 + abs(goal)), atol=1e-4)
    for name in ("speed", "length", "width"):
        assert_allclose(seen[name], ego[name], atol=1e-4)


def check_partners(env, row, ego, others):
    seen, expected = filled(env, "partners", row), sight.partners(ego, others)
    distances, count = abs(sight.place(expected)), len(seen["x"])
    fewest, most = ((distances < sight.RANGE + slack).sum() for slack in (-ROUNDING, ROUNDING))
    assert min(fewest, env.max_partners) <= count <= min(most, env.max_partners)
    assert_allclose(abs(sight.place(seen)), distances[:count], atol=ROUNDING)
    errors = [abs(seen[name][:, None] - expected[name]) for name in seen]
    assert (np.max(errors, axis=0).min(1, initial=np.inf) < ROUNDING).all()
    assert not block(env, "partners", row)["length"][count:].any()
    return count


def _lines(ends):
    return shapely.linestrings(np.stack([ends.real, ends.imag], -1))


def _all_near(points, ends, tolerance):
    tree = shapely.STRtree(_lines(ends))
    found = tree.query(shapely.points(points.real, points.imag), "dwithin", tolerance)[0]
    return len(np.unique(found)) == len(points)


def check_all_roads(env, row, ego, scene):
    """With slots to spare, the pieces lie on the roads, and cover all of them that are in range."""
    seen = filled(env, "roads", row)
    assert len(seen["x"]) < env.max_roads
    half = (seen["cos"] + 1j * seen["sin"]) * seen["length"] / 2
    pieces = np.stack([sight.place(seen) - half, sight.place(seen) + half], -1)
    kinds = np.select(
        [seen["is_lane"] > 0, seen["is_edge"] > 0], ["lane", "road_edge"], "road_line"
    )
    for kind in ("lane", "road_line", "road_edge"):
        source = sight.seen_by(ego, sight.flat(contact.segments(scene, kind)))
        source = source[abs(source).min(1) < 75 + abs(source[:, 0] - source[:, 1])]
        own, shares = pieces[kinds == kind], np.array([[1, 0.7, 0.4, 0], [0, 0.3, 0.6, 1]])
        assert _all_near((own @ shares).ravel(), source, PIECE_TOLERANCE), kind
        points = (source @ shares).ravel()
        assert _all_near(points[abs(points) < sight.RANGE], own, PIECE_TOLERANCE), kind
    return len(pieces)


def check_road_choice(env, roomy, row):
    """`roomy` is in the same state as `env`, but has slots for every piece."""
    chosen, every = (
        Counter(zip(*filled(each, "roads", row).values(), strict=True)) for each in (env, roomy)
    )
    assert chosen <= every
    assert chosen.total() == min(env.max_roads, every.total())
    farthest = max((np.hypot(*piece[:2]) for piece in chosen), default=0)
    assert all(np.hypot(*piece[:2]) > farthest - ROAD_CHOICE_BOUND for piece in every - chosen)
    return (every - chosen).total()


def _ray_lengths(env, name, row):
    closeness = block(env, name, row)["closeness"]
    return np.where(closeness > 0, 5 / np.maximum(closeness, 1e-9) - 5, sight.RANGE)


def check_edge_rays(env, row, ego, scene):
    """A ray ends on an edge, and before that squarely crosses none on the ego's level."""
    segments, lengths = contact.segments(scene, "road_edge"), _ray_lengths(env, "edge_rays", row)
    ends = sight.seen_by(ego, sight.flat(segments))
    near = abs(ends).min(1) < sight.RANGE + abs(ends[:, 0] - ends[:, 1])
    level = abs(segments[:, :, 2] - (ego["z"] - ego["height"] / 2)).max(1) < 1.5
    hits = (lengths * np.exp(1j * np.array(RAY_ANGLES)))[lengths < sight.RANGE]
    assert (sight.distance_to(hits, ends[near]) < RAY_TOLERANCE).all()
    beside = [
        sight.ray_distances(ends[near & level], RAY_ANGLES, sideways).min(1, initial=np.inf)
        for sideways in (-RAY_TOLERANCE, 0, RAY_TOLERANCE)
    ]
    assert (lengths < np.max(beside, axis=0) + RAY_TOLERANCE).all()
    return len(hits)


def check_object_rays(env, row, ego, others):
    lengths, closing = _ray_lengths(env, "object_rays", row), block(env, "closing_rays", row)
    grown, shrunk = (sight.box_distances(ego, others, RAY_ANGLES, m) for m in (ROUNDING, -ROUNDING))
    level = abs(others["z"] - ego["z"]) < 2.5
    assert (lengths < shrunk[:, level].min(1, initial=sight.RANGE) + ROUNDING).all()
    at_hit = (grown - ROUNDING < lengths[:, None]) & (lengths[:, None] < shrunk + ROUNDING)
    speeds = sight.closing_speeds(ego, others, RAY_ANGLES).clip(-50, 50)
    explained = (at_hit & (abs(speeds - closing["closing_speed"][:, None]) < 1e-3)).any(1)
    hit = lengths < sight.RANGE
    assert explained[hit].all()
    assert not closing["closing_speed"][~hit].any()
    return hit.sum()

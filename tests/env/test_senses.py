from collections import Counter

import numpy as np
import pytest
import shapely
from numpy.testing import assert_allclose, assert_array_equal

from drive import Drive, ObjectType
from drive._core import RAY_ANGLES
from drive.env.lens import Lens
from drive.errors import ConfigError, FormatError
from tests.helpers import agreement
from tests.helpers.reference import sight, visibility
from tests.helpers.running import (
    BRIEF,
    EVERYTHING,
    block,
    digest,
    filled,
    hold,
    outputs,
    play,
    random_actions,
    select,
    started,
)
from tests.helpers.scenes import behind_a_lorry, logged, posed

CAR, WALKER = ObjectType.VEHICLE, ObjectType.PEDESTRIAN
LIMITED = {"occlusion": True, "field_of_view": 200.0, "position_noise": 0.3}
WITH_OBJECTS = ("partners", "ray_partners", "object_rays", "closing_rays", "picture")
KINDS = {
    "vector": {},
    "float16": {"observation_dtype": "float16"},
    "rays": {"observation": "rays", "ray_partners": 16},
    "raster": {"observation": "raster", "raster_span": 80.0},
}


def crowd(seed, count, extent):
    """Lorries, cars and pedestrians that do not touch. The first four are driven."""
    rng = np.random.default_rng(seed)
    sizes = np.array([(4.5, 2.0), (4.5, 2.0), (16.0, 2.6), (0.6, 0.6)])[rng.integers(4, size=count)]
    sizes[:4] = 4.5, 2.0
    x, y = rng.uniform(-extent, extent, (2, count)) + rng.uniform(-9000, 9000, (2, 1))
    heading = rng.uniform(-7, 7, count) if seed % 2 else rng.integers(4, size=count) * np.pi / 2
    table = {"x": x, "y": y, "heading": heading, "length": sizes[:, 0], "width": sizes[:, 1]}
    boxes = visibility.polygons(visibility.boxes(select(table, 0), table, 0.05))
    touching = shapely.intersects(boxes[:, None].copy(), boxes)  # Shapely 2.0.0 refuses a view.
    table = select(table, ~np.tril(touching, -1).any(axis=1))
    x, y, heading = (table.pop(name)[:, None].repeat(2, 1) for name in ("x", "y", "heading"))
    types = np.where(table["length"] < 1, WALKER, CAR)
    return logged(x, y, heading, drivers=4, type=types, z=0.8, **table)


def standing(x, y=0.0, **details):
    """The first is driven."""
    x, y = np.broadcast_arrays(x, y)
    return logged(x[:, None].repeat(2, 1), y[:, None], **details)


def objects_layer(env):
    picture = env.observation_layout["picture"]
    return picture.read(env.observations[0])[picture.features.index("objects")]


def seen_ids(env, row=0, radius=50.0):
    seen = env.sightings(radius)
    return sorted(seen["id"][seen["row"] == row].tolist())


@pytest.mark.parametrize(
    ("occlusion", "field_of_view"), [(True, 360), (True, 130), (True, 320), (False, 70)]
)
def test_visibility_agrees_with_shapely(occlusion, field_of_view):
    counts = Counter()
    for seed in range(8):
        scene = crowd(seed, *((25, 20), (90, 45))[seed // 2 % 2])
        env = play(scene, occlusion=occlusion, field_of_view=field_of_view, max_partners=90)
        for row, ego, others in agreement.views(env):
            hides = (others["type"] == CAR) & occlusion
            sure, possible = (
                visibility.visible(ego, others, hides, field_of_view, margin)
                for margin in (0.01, -0.01)
            )
            seen = np.isin(others["id"], seen_ids(env, row, 200))
            assert (sure <= seen).all() and (seen <= possible).all(), (seed, row)
            counts.update(seen=sure.sum(), hidden=(~possible).sum(), unsure=(sure < possible).sum())
            agreement.check_partners(
                env, row, ego, select(others, np.isin(others["id"], seen_ids(env, row)))
            )
    assert min(counts["seen"], counts["hidden"]) > 100 > 4 * counts["unsure"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_pedestrian_who_steps_out_from_behind_a_lorry_is_seen_late(kind):
    def shows_the_pedestrian(env):
        if kind == "raster":
            return (objects_layer(env) == 255).any()
        return (filled(env, "ray_partners" if kind == "rays" else "partners")["length"] < 1).any()

    def first_seen(**senses):
        env = play(behind_a_lorry(), **KINDS[kind], **senses)
        for step in range(40):
            if shows_the_pedestrian(env):
                return step
            hold(env)

    assert first_seen() == 0
    assert first_seen(occlusion=True) == 19  # when the pedestrian clears the lorry's front corner


@pytest.mark.parametrize("kind", KINDS)
def test_what_is_not_seen_leaves_no_trace(kind):
    def observation(count, **senses):
        x, y = np.array([(0, 0), (10, 0), (20, 0), (0.5, 6), (30, 0.3), (-9, 1)])[:count].T
        scene = standing(x, y, length=4.0, width=2.0)
        return play(scene, **KINDS[kind], **senses).observations

    senses = {"occlusion": True, "field_of_view": 90.0}
    assert_array_equal(observation(6, **senses), observation(2, **senses))
    assert (observation(6) != observation(2)).any()


def test_the_way_ahead_shows_only_what_is_seen_and_where_it_seems_to_be():
    def first_shown(**senses):
        env = play(behind_a_lorry(), observe_route=True, **senses)
        for step in range(40):
            if (block(env, "route_objects")["speed_across"] > 1).any():  # only the pedestrian's
                return step
            hold(env)

    assert (first_shown(), first_shown(occlusion=True)) == (0, 19)

    scene = standing([0, 20.0], length=4.0, width=2.0, roads=behind_a_lorry().roads, goal=(150, 0))
    env = play(scene, observe_route=True, position_noise=0.3)
    [x], [y] = (env.sightings()[axis] for axis in "xy")
    nearest = {name: values[0] for name, values in block(env, "route_objects").items()}
    assert min(abs(x - 20), abs(y)) > 0.05
    assert (5 / nearest["closeness"] - 5, nearest["aside"]) == pytest.approx((x - 4, y), abs=0.01)


def test_only_vehicles_hide():
    types = [CAR, WALKER, ObjectType.CYCLIST, ObjectType.OTHER, CAR, WALKER]
    env = play(standing(np.arange(6) * 8.0, type=types, length=3.0, width=2.0), occlusion=True)
    assert seen_ids(env) == [1, 2, 3, 4]


@pytest.mark.parametrize("way", [1, -1])
def test_two_vehicles_together_hide_what_neither_does_alone(way):
    def sees_the_last(gap):
        x = way * np.array([0, 10, 10, 30.0])
        scene = standing(x, [0, 1 + gap, -1, 0], length=4.0, width=2.0)
        return 3 in seen_ids(play(scene, occlusion=True))

    assert sees_the_last(0.05) and not sees_the_last(0.0)


def test_of_a_queue_only_the_neighbours_are_seen():
    assert seen_ids(play(standing([0, -8, -16, -24, 8, 16.0]), occlusion=True)) == [1, 4]


@pytest.mark.parametrize(
    ("z", "seen"),
    [([0, 0, 0], [1]), ([0, 6, 0], [1, 2]), ([0, 0, 6], [1, 2]), ([0, 0.5, 1.5], [1])],
)
def test_nothing_hides_across_levels(z, seen):
    scene = standing([0, 10, 30.0], z=0.8 + np.array(z)[:, None])
    assert seen_ids(play(scene, occlusion=True)) == seen


def test_a_box_around_the_agents_centre_is_seen_and_hides_nothing():
    env = play(posed([0, -0.5, 20.0]), occlusion=True, field_of_view=10)
    assert seen_ids(env) == [1, 2]


def test_the_field_of_view_blanks_object_rays_and_leaves_the_map():
    scene = crowd(1, 40, 25)
    scene.tracks.vx += 3
    narrow, whole = (play(scene, observation="rays", field_of_view=fov) for fov in (100, 360))
    in_view = np.abs(RAY_ANGLES) <= np.radians(50)
    for name in ("object_rays", "closing_rays"):
        [limited], [plain] = block(narrow, name).values(), block(whole, name).values()
        assert plain[in_view].any() and plain[~in_view].any()
        assert_array_equal(limited, np.where(in_view, plain, 0))

    for kind in KINDS.values():
        limited, plain = (
            started(**BRIEF, **kind, observe_lanes=True, **it) for it in (LIMITED, {})
        )
        for name, it in plain.observation_layout.items():
            same = (limited.observations[:, it.slice] == plain.observations[:, it.slice]).all()
            assert same == (name not in WITH_OBJECTS)


def test_every_observation_shows_the_perceived_positions():
    scene = crowd(1, 40, 25)
    envs = [play(scene, **KINDS[kind], **LIMITED) for kind in ("vector", "rays")]
    state, seen = envs[0].state(), envs[0].sightings(200)
    for row, ego, _ in agreement.views(envs[0]):
        own = select(seen, seen["row"] == row)
        others = select(state, [state["id"].tolist().index(id) for id in own["id"]])
        others |= {"x": own["x"], "y": own["y"]}
        near = select(others, np.isin(own["id"], seen_ids(envs[0], row)))
        expected = sight.partners(ego, near)
        for env, name in zip(envs, ("partners", "ray_partners"), strict=True):
            shown = filled(env, name, row)
            for axis in "xy":
                assert_allclose(shown[axis], expected[axis][: len(shown[axis])], atol=0.003)
        nearest = sight.box_distances(ego, others, RAY_ANGLES).min(axis=1, initial=np.inf)
        hits = (np.abs(RAY_ANGLES) < np.radians(100)) & (nearest < 50)
        closeness = block(envs[1], "object_rays", row)["closeness"]
        assert_allclose(closeness, np.where(hits, 5 / (5 + nearest), 0), atol=0.003)


def test_the_picture_is_that_of_a_world_with_only_what_is_perceived():
    scene = crowd(1, 40, 25)
    env = play(scene, **KINDS["raster"], **LIMITED)
    state, seen = env.state(), env.sightings(200)
    seen = select(seen, seen["row"] == 0)
    kept = select(state, [state["id"].tolist().index(id) for id in (0, *seen["id"])])
    kept["x"][1:], kept["y"][1:] = seen["x"], seen["y"]
    details = {name: kept[name] for name in ("type", "length", "width")}
    perceived = standing(kept["x"], kept["y"], heading=kept["heading"][:, None], **details)
    expected = objects_layer(play(perceived, **KINDS["raster"]))
    assert (objects_layer(env) != expected).sum() <= 2
    assert (objects_layer(play(scene, **KINDS["raster"])) != expected).sum() > 50


def test_noise_is_normal_and_new_for_each_observer_object_tick_and_run():
    x, y = np.arange(12) % 4 * 10.0, np.arange(12) // 4 * 10.0
    env = play(posed(x, y), position_noise=0.5, episode_length=20)
    errors = []
    for _ in range(80):
        seen = env.sightings()
        errors.append([seen["x"] - x[seen["id"]], seen["y"] - y[seen["id"]]])
        hold(env)
    errors = np.array(errors) / 0.5  # [steps, axes, pairs]
    assert errors.shape == (80, 2, 12 * 11)
    assert abs(errors.mean()) < 0.03 and abs(errors.std() - 1) < 0.02
    assert abs((abs(errors) > 2).mean() - 0.0455) < 0.006
    for axis, shift in [(0, 1), (0, 20), (1, 1), (2, 1), (2, 11)]:
        assert abs((errors * np.roll(errors, shift, axis)).mean()) < 0.04


def test_the_noise_follows_the_seed():
    def errors(seed):
        env = play(posed([0, 10.0]), position_noise=1.0)
        env.reset(seed=seed)
        return env.sightings()["x"].tolist()

    assert errors(1) == errors(1) != errors(2)


def test_senses_change_nothing_but_what_is_observed():
    settings = EVERYTHING | {"town_style": "lively", "traffic": {"idm": 1, "pretrained": 1}}
    limited, plain = started(**settings | LIMITED), started(**settings)
    rng = np.random.default_rng(0)
    for _ in range(30):
        assert_array_equal(limited.idm_actions(), plain.idm_actions())
        actions = random_actions(plain, rng)
        assert limited.step(actions)[-1] == plain.step(actions)[-1]
        assert_array_equal(limited.rewards, plain.rewards)
        assert_array_equal(limited.state()["x"], plain.state()["x"])


def test_asking_again_gives_the_same_and_changes_nothing():
    env = started(**BRIEF | LIMITED)
    for _ in range(15):
        hold(env)
        before, rows = (outputs(env), env.snapshot()), np.arange(env.num_agents) > 0
        assert_array_equal(Lens(env, {}, rows).observations()[rows], env.observations[rows])
        assert_array_equal(env.sightings()["x"], env.sightings()["x"])
        assert_array_equal(env.pdm_actions(), env.pdm_actions())
        assert (outputs(env), env.snapshot()) == before


@pytest.mark.parametrize("kind", KINDS)
def test_threads_kernels_and_snapshots_give_the_same_bytes(kind, monkeypatch):
    settings = EVERYTHING | KINDS[kind] | LIMITED
    env = started(**settings)
    expected = digest(env, 14)
    assert digest(started(**settings, num_threads=3), 14) == expected
    for simd in ("avx2", "baseline"):
        monkeypatch.setenv("DRIVE_SIMD", simd)
        assert digest(started(**settings), 14) == expected
    with pytest.raises(FormatError, match="taken with occlusion=True"):
        Drive(**settings | {"occlusion": False}).restore(env.snapshot())
    restored = Drive(**settings, seed=5)
    restored.restore(env.snapshot())
    assert digest(restored, 14) == digest(env, 14)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("field_of_view", it) for it in (0, -90, 361, np.nan, "wide")),
        *(("position_noise", it) for it in (-0.1, np.inf, 1e9)),
        ("occlusion", "yes"),
    ],
)
def test_bad_values_are_refused_by_name(name, value):
    with pytest.raises(ConfigError, match=name):
        Drive(**{name: value})

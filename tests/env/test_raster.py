"""The raster observation: a picture from above, and the agent's own values after it."""

import copy
import os
import pickle
from collections import Counter

import numpy as np
import pytest

from drive import Drive, ObjectType, Signal, load_scenes, make_vec
from drive.env.lens import Lens
from drive.errors import ConfigError
from drive.scenes.scene import Light
from tests.helpers.reference.picture import Reference, inner_pixels, ndimage, stray_pixels
from tests.helpers.running import (
    BRIEF,
    EVERYTHING,
    THROTTLE,
    digest,
    hold,
    play,
    random_actions,
    started,
)
from tests.helpers.scenes import jumble, line, posed

ALL_SAMPLES = os.environ.get("DRIVE_ALL_SAMPLES")
RASTER = {"observation": "raster"}
SMALL = RASTER | {"raster_size": 20}
SHAPES = [
    {},
    {"raster_size": 37, "raster_span": 30.0, "raster_ahead": 0.8},
    {"raster_size": 96, "raster_span": 70.0, "raster_ahead": 0.3},
]
STREET = [
    line("lane", (-100, -2), (100, -2), id=0),
    line("lane", (100, 2), (-100, 2), id=1),
    line("road_line", (-100, 0), (100, 0)),
    line("road_edge", (-100, -4), (100, -4)),
    line("road_edge", (100, 4), (-100, 4)),
]
ON_PAPER = RASTER | {"raster_size": 32, "raster_span": 32.0}  # a metre to a pixel


def layers(env, row=0):
    picture = env.observation_layout["picture"]
    return dict(zip(picture.features, picture.read(env.observations[row]), strict=True))


def where(layer, shade):
    """The rows and the columns in which a layer has this shade."""
    return tuple(sorted(set(each.tolist())) for each in np.nonzero(layer == shade))


def levelled(scene):
    for road in scene.roads:
        road.points = road.points * (1, 1, 0)
    for signal in scene.signals:
        signal.stop_point = signal.stop_point * (1, 1, 0)
    scene.tracks.z = np.full_like(scene.tracks.z, np.nan)
    scene.tracks.goal = scene.tracks.goal * (1, 1, np.nan)
    return scene


def compare(env, rows, names):
    """By layer, the pixels that differ from Pillow's, and those compared that show something."""
    wrong, shown, worlds = Counter(), Counter(), env.episode_stats()["world"]
    roads = {world: env.scene(env.scene_ids[world]).roads for world in set(worlds[rows])}
    for row in rows:
        ours, theirs = layers(env, row), Reference(env, row, roads[worlds[row]])
        areas = dict(zip(("objects", "velocity_x", "velocity_y"), theirs.objects(), strict=True))
        if "surface" in names:
            areas["surface"] = theirs.surface()
        for name, fine in areas.items():
            inner, moves = inner_pixels(fine), name.startswith("velocity")
            wrong[name] += ((inner >= 0) & (abs(ours[name] - inner) > moves)).sum()
            shown[name] += ((inner >= 0) & (inner != 128 * moves)).sum()
        for name in {"lines", "lanes", "stop_lines"} & {*names}:
            # The simplified pieces of a bend point a little otherwise than the source's.
            stray = stray_pixels(ours[name], getattr(theirs, name)(), 30 * (name == "lanes"))
            wrong[name] += stray.sum()
            shown[name] += np.count_nonzero(ours[name])
        if "route" in names:
            way, mark = theirs.route()
            inner = inner_pixels(mark)
            marked = (inner >= 0) & ((ours["route"] == 255) != (inner == 255))
            apart = ndimage.maximum_filter(inner != 0, 3) == 0
            wrong["route"] += (marked | (stray_pixels(ours["route"], way) & apart)).sum()
            shown["route"] += np.count_nonzero(ours["route"])
    return wrong, shown


def test_a_street_is_where_the_docs_say():
    types = [ObjectType.VEHICLE, ObjectType.VEHICLE, ObjectType.PEDESTRIAN]
    scene = posed(
        [0.0, 10.0, -5.5],
        [-2.25, 1.75, -7.75],
        [0, np.pi, np.pi / 2],
        speed=[5.1, 10.1, 1.1],
        type=types,
        length=[4, 4, 0.5],
        width=[2, 2, 0.5],
        goal=[(12.5, -1.75), (-90, 2), (0, 90)],
        roads=STREET,
        signals=[Signal((6.5, -2), [Light.RED] * 9, 0), Signal((3.5, 2), [Light.GREEN] * 9, 1)],
    )
    seen = layers(play(scene, control_mode="control_agents", **ON_PAPER))
    everywhere = list(range(32))
    assert where(seen["surface"], 255) == (everywhere, list(range(10, 18)))
    assert where(seen["lines"], 255) == (everywhere, [9, 17])
    assert where(seen["lines"], 128) == (everywhere, [13])
    assert where(seen["lanes"], 255) == (everywhere, [15])
    assert where(seen["lanes"], 65) == (everywhere, [11])
    assert where(seen["route"], 255) == ([2, 3, 4], [14, 15, 16])
    assert where(seen["route"], 160) == (list(range(5, 17)), [15])
    assert set(seen["stop_lines"].ravel()) == {0, 255}, "the green light is for oncoming cars"
    assert where(seen["stop_lines"], 255)[0] == [9]
    ego, car, walker = ([14, 15, 16, 17], [15, 16]), ([4, 5, 6, 7], [11, 12]), ([21], [21])
    assert [where(seen["objects"], shade) for shade in (96, 192, 255)] == [ego, car, walker]
    assert [where(seen["velocity_x"], 128 + change) for change in (15, -30)] == [ego, car]
    assert where(seen["velocity_y"], 131) == walker
    assert np.count_nonzero(seen["velocity_y"] != 128) == 1


@pytest.mark.parametrize(
    ("light", "shade"),
    [
        (Light.YELLOW, 192),
        (Light.GREEN, 64),
        (Light.FLASHING_RED, 128),
        (Light.FLASHING_YELLOW, 0),
        (Light.UNKNOWN, 0),
    ],
)
def test_a_stop_line_has_the_shade_of_its_light(light, shade):
    scene = posed([0.0], -2.0, roads=STREET, signals=[Signal((6.5, -2), [light] * 9, 0)])
    assert layers(play(scene, **ON_PAPER))["stop_lines"].max() == shade


@pytest.mark.parametrize(
    ("style", "task", "shape"),
    [("lively", "goal", SHAPES[0]), ("plain", "goal", SHAPES[1]), ("lively", "route", SHAPES[2])],
)
def test_towns_look_as_pillow_draws_them(style, task, shape):
    towns = Drive(num_agents=1, num_maps=2, town_size=2, town_style=style)
    scenes = [levelled(towns.scene(id)) for id in towns.all_scene_ids]
    env = started(map_dir=scenes, num_agents=64, task=task, traffic="idm", **RASTER, **shape)
    for _ in range(15):
        env.step(env.idm_actions())
    rows = np.flatnonzero(env.masks)[::6]
    wrong, shown = compare(env, rows, ("surface", "lines", "lanes", "stop_lines", "route"))
    assert len(+shown) >= (8 if style == "lively" else 7), "plain towns have few stop lines"
    assert +wrong == {}


@pytest.mark.parametrize("seed", range(6))
def test_a_jumble_far_from_the_origin_looks_as_pillow_draws_it(seed):
    scene = jumble(seed, drivers=3)
    scene.tracks.type[3:6] = ObjectType.OTHER, ObjectType.CYCLIST, ObjectType.PEDESTRIAN
    env = play(scene, **RASTER, **SHAPES[seed % 3])
    hold(env, steps=3)
    wrong, shown = compare(env, range(3), ("lines", "lanes"))
    assert len(+shown) == 5
    assert +wrong == {}


@pytest.fixture(scope="module")
def real_scenes(data_dir):
    """Each as it is, and with all heights taken away."""
    files = sorted((data_dir / "bench").glob("*.json"))[:: 1 if ALL_SAMPLES else 3]
    scenes = [scene for path in (*files, data_dir / "av2") for scene in load_scenes(path)]
    return [(scene, levelled(copy.deepcopy(scene))) for scene in scenes]


@pytest.mark.slow
def test_real_scenes_look_as_pillow_draws_them(real_scenes):
    wrong, shown = Counter(), Counter()
    for _, scene in real_scenes:
        env = play(scene, task="route", **RASTER)
        for _ in range(10):
            env.step(env.expert_actions())
        # Past its end, a route has two points that give a direction, and is not drawn.
        rows = np.flatnonzero(~np.isnan(env.routes()[:, 2, 0]))[:3]
        counts = compare(env, rows, ("lines", "lanes", "stop_lines", "route"))
        wrong, shown = wrong + counts[0], shown + counts[1]
    assert len(shown) == 7
    assert wrong == {}


@pytest.mark.slow
def test_the_surface_of_real_scenes_is_the_judges(real_scenes):
    """Their edges are no closed rings, so the judge is asked about specks on the pixels."""
    rng, same, off = np.random.default_rng(0), [], []
    for _, scene in real_scenes:
        roads, first = scene.roads, play(scene, **RASTER).agent_state()
        start = [np.full(300, first[name][0], float) for name in ("x", "y", "heading")]
        env = play(posed(*start, length=0.05, width=0.05, roads=roads), num_agents=300, **RASTER)
        surface = layers(env)["surface"] > 0
        inner = np.flatnonzero(ndimage.morphological_gradient(surface.view(np.uint8), 3) == 0)
        pixels = rng.choice(inner, 300)
        places = Reference(env, 0, roads).centres().ravel()[pixels]
        env.set_state(slice(None), x=places.real, y=places.imag)
        hold(env)
        off += env.agent_state()["offroad"].tolist()
        same += (env.agent_state()["offroad"] != surface.ravel()[pixels]).tolist()
    assert 0.2 < np.mean(off) < 0.8
    assert np.mean(same) > 0.995


@pytest.mark.slow
def test_the_slopes_of_real_scenes_hide_next_to_nothing(real_scenes):
    kept = []
    for pair in real_scenes:
        envs = [play(scene, **RASTER) for scene in pair]
        for name in ("lanes", "objects"):
            counts = [
                sum(np.count_nonzero(layers(env, row)[name]) for row in range(env.num_agents))
                for env in envs
            ]
            kept.append(counts[0] / counts[1])
    assert np.median(kept) == 1
    assert np.mean(kept) > 0.97


@pytest.mark.parametrize(
    ("z", "heading", "others"), [(0.8, 0, [6.8, 0.8]), (6.8, np.pi / 2, [0.8, 6.8])]
)
def test_only_the_agents_own_level_shows(z, heading, others):
    bridge = [line(r.kind, *(r.points[:, [1, 0, 2]] * (-1, 1, 0) + (0, 0, 6))) for r in STREET]
    ahead = np.exp(1j * heading)
    places = np.array([-2j * ahead, 10j * ahead, (10 - 2j) * ahead])
    details = {"z": [z, *others], "length": 4, "width": 2, "roads": STREET + bridge}
    seen = layers(play(posed(places.real, places.imag, heading, **details), **ON_PAPER))
    assert where(seen["surface"], 255) == (list(range(32)), list(range(10, 18)))
    assert np.count_nonzero(seen["lanes"].any(axis=0)) <= 4
    assert where(seen["objects"], 192) == ([4, 5, 6, 7], [15, 16])


@pytest.mark.parametrize(
    ("roads", "x", "y", "columns"),
    [
        (STREET, 200, 0, range(12, 20)),  # past where the map was cropped
        (STREET, 0, 500, ()),
        (STREET[:1], 0, -2, range(12, 20)),  # a lane without edges
        ([], 0, 0, range(32)),
    ],
)
def test_the_surface_needs_no_closed_edges(roads, x, y, columns):
    surface = layers(play(posed([float(x)], y, roads=roads), **ON_PAPER))["surface"]
    assert (surface == 255 * np.isin(np.arange(32), columns)).all()


@pytest.mark.parametrize("task", ["goal", "route"])
def test_the_values_are_those_of_the_other_observations(task):
    settings = EVERYTHING | {"observe_time": True, "task": task, "goal_behavior": "remove"}
    raster, rays = started(**settings, **SMALL), started(**settings, observation="rays")
    [picture, *blocks] = raster.observation_layout.values()
    assert [block.name for block in blocks] == ["ego", "controls", "lane", "time", "conditioning"]
    assert picture.read(raster.observations).shape == (96, 8, 20, 20)
    assert raster.observation_space.contains(raster.observations)
    rng, cuts = np.random.default_rng(0), 0
    for _ in range(30):
        actions = random_actions(rays, rng)
        assert (raster.step(actions)[1] == rays.step(actions)[1]).all()
        cuts += rays.truncations.sum()
        assert not raster.observations[~raster.masks].any()
        for name in ("observations", "final_observations"):
            for block in blocks:
                theirs = rays.observation_layout[block.name].read(getattr(rays, name))
                assert (block.read(getattr(raster, name)) == theirs).all()
    assert cuts


def test_bytes_that_were_cast_are_refused():
    env = started(**BRIEF, **SMALL)
    with pytest.raises(ValueError, match="ego can only be read from the raster's own bytes"):
        env.observation_layout["ego"].read(env.observations.astype(np.float32))


def test_the_final_picture_is_the_one_that_a_longer_episode_shows():
    scene = jumble(1)
    short, long = (
        play(scene, episode_length=length, keep_final_observations=True, **SMALL)
        for length in (5, 9)
    )
    hold(short, THROTTLE, 5), hold(long, THROTTLE, 5)
    assert short.truncations.all()
    assert (short.final_observations == long.observations).all()
    assert (short.observations != long.observations).any()


def test_a_held_action_ends_in_the_same_picture():
    held, stepped = (play(jumble(2), action_repeat=repeat, **SMALL) for repeat in (3, 1))
    hold(held, THROTTLE, 2), hold(stepped, THROTTLE, 6)
    assert (held.observations == stepped.observations).all()


@pytest.mark.parametrize(
    "change", [{"num_threads": 3}, {"observation_dtype": "float16"}, "avx2", "baseline"]
)
def test_the_bytes_do_not_depend_on(change, monkeypatch):
    settings = EVERYTHING | RASTER | {"raster_size": 35, "town_style": "lively"}
    expected = digest(started(**settings), 15)
    if isinstance(change, str):
        monkeypatch.setenv("DRIVE_SIMD", change)
        change = {}
    assert digest(started(**settings | change), 15) == expected


def test_every_byte_is_written_on_every_step():
    clean, scribbled = (started(**BRIEF, **RASTER, raster_size=9) for _ in range(2))
    scribbled.observations[:] = 77
    hold(clean), hold(scribbled)
    assert (clean.observations == scribbled.observations).all()


@pytest.mark.parametrize("task", ["goal", "route"])
def test_a_snapshot_and_a_pickle_bring_the_pictures_back(task):
    settings = BRIEF | SMALL | {"task": task, "keep_final_observations": True, "stagger": False}
    env, other = started(**settings), Drive(**settings)
    hold(env, THROTTLE, 12)
    assert env.final_observations.any()
    other.restore(env.snapshot())
    twin = pickle.loads(pickle.dumps(env))
    assert digest(env, 15) == digest(other, 15) == digest(twin, 15)


def test_a_policy_gets_the_picture_in_an_env_that_has_none():
    raster, rays = started(**BRIEF, **SMALL), started(**BRIEF, observation="rays")
    assert (Lens(rays, SMALL).observations() == raster.observations).all()


@pytest.mark.parametrize("backend", ["serial", "multiprocessing"])
def test_a_vector_shows_the_pictures_of_its_envs(backend):
    settings = BRIEF | SMALL | {"keep_final_observations": True, "stagger": False}
    second = started(stream=1, **settings)
    with make_vec(2, backend=backend, **settings) as vec:
        vec.reset()
        hold(vec, THROTTLE, 12), hold(second, THROTTLE, 12)
        assert vec.observation_space.contains(vec.observations)
        assert (vec.observations[96:] == second.observations).all()
        assert (vec.final_observations[96:] == second.final_observations).all()
        assert second.final_observations.any()


@pytest.mark.parametrize(("size", "span"), [(8, 4.0), (8, 1000.0), (256, 4.0), (256, 1000.0)])
@pytest.mark.parametrize("ahead", [0.0, 1.0])
def test_the_ends_of_the_ranges_show_the_agent_on_its_road(size, span, ahead):
    shape = {"raster_size": size, "raster_span": span, "raster_ahead": ahead}
    seen = layers(play(posed([0.0], -2.0, roads=STREET), **RASTER, **shape))
    assert seen["objects"][-int(ahead), size // 2] == 96
    assert seen["lanes"].max() == 255


@pytest.mark.parametrize(
    "bad",
    [
        {"raster_size": 32_000},
        {"raster_size": 0},
        {"raster_size": 64.5},
        {"raster_span": 0},
        {"raster_span": float("nan")},
        {"raster_ahead": 1.5},
        {"raster_size": 256, "num_agents": 20_000},
    ],
)
def test_a_bad_value_is_refused_by_name(bad):
    with pytest.raises(ConfigError, match=next(iter(bad))):
        Drive(map_dir="is never opened", **RASTER, **bad)

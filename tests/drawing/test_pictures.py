import gc
import weakref

import numpy as np
import pytest
from PIL import Image, ImageColor

from drive import Drive
from drive.drawing.style import COLORS
from drive.scenes.scene import Road
from drive.view import record
from tests.helpers import view_scenes as scenes
from tests.helpers.browser import pixels_of
from tests.helpers.view_scenes import CRASH_STEP

SCALE = 8  # pixels a metre in a still


def count(picture, color):
    return int((np.asarray(picture) == ImageColor.getrgb(COLORS[color])).all(axis=-1).sum())


@pytest.fixture
def still(tmp_path):
    """Draws 100 m by 50 m, and gives the name of the colour nearest to that at a place."""

    def still(scene, played=None, **options):
        path = tmp_path / "still.png"
        record("coast", map_dir=[scene], **played or {}).save(
            path, size=(800, 400), span=100, **options
        )
        pixels = np.asarray(Image.open(path), int)

        def color_at(x, y):
            pixel = pixels[int(200 - y * SCALE), int(400 + x * SCALE)]
            return min(COLORS, key=lambda c: np.abs(pixel - ImageColor.getrgb(COLORS[c])).sum())

        return color_at

    return still


def test_things_are_where_the_scene_has_them(still):
    at = still(scenes.crash(), center=(0, 0))
    across = [at(-15, y) for y in (-9, -7, -5, -2, 5, 7, 9)]
    assert across == ["ground", "pavement", *["asphalt"] * 3, "pavement", "ground"]
    assert (at(-1, -2), at(24, 2), at(-31, -2), at(-31, 2)) == (
        "agent",
        "vehicle",
        "agent",
        "asphalt",
    )
    assert at(0.8, -2) != "agent"  # the windscreen is in front
    assert still(scenes.red_light(), center=(0, 0))(15, -2) == "red"


def test_a_stop_line_is_drawn_as_far_as_it_reaches(still):
    scene = scenes.red_light()
    [left], [right] = (
        scenes.recorded(scene).frames[0].controls[side] for side in ("left", "right")
    )
    at = still(scene, center=(0, 0))
    assert min(left, right) > 1.7
    assert (at(15, -2 + left - 0.2), at(15, -2 - right + 0.2)) == ("red", "red")
    assert "red" not in (at(15, -2 + left + 0.4), at(15, -2 - right - 0.4))


def test_following_keeps_a_car_in_the_middle_and_shows_its_crash(still):
    assert still(scenes.crash(), follow=1, step=CRASH_STEP - 1)(-1, 0) == "followed"
    assert still(scenes.crash(), follow=1, step=CRASH_STEP)(-1, 0) == "collision"


def test_a_removed_car_is_drawn_at_its_crash_and_a_missed_goal_is_marked(still):
    removed = {"collision_behavior": "remove"}
    assert still(scenes.crash(), removed, follow="failure")(-1, 0) == "collision"
    assert still(scenes.crash(), removed, follow=1, step=CRASH_STEP + 1)(-1, 0) == "asphalt"
    assert still(scenes.crash(), follow=3, step=91)(-1, 0) == "missed"


def test_the_baseline_is_drawn_where_it_is_at_that_step(tmp_path):
    replay = record("coast", scenes.clean(), baseline=scenes.brake)
    replay.save(tmp_path / "a.png", size=(800, 400), span=100, center=(0, 0), step=20)
    x = pixels_of((tmp_path / "a.png").read_bytes(), "ghost")[:, 0]
    assert ((x.min() + x.max()) / 2 - 400) / SCALE == pytest.approx(10 * 2 - 4 * 2**2 / 2, abs=0.3)


@pytest.mark.parametrize("bridge", [6.0, -6.0])
def test_the_upper_road_hides_the_lower_and_its_cars(still, bridge):
    roads = scenes.street() + scenes.street(bridge, turned=True)
    at = still(scenes.scene("bridge", (2.5, -2, 10, 30, -2), roads=roads), center=(0, 0))
    pavements = at(7, 3), at(3, 7)
    assert pavements == (("pavement", "asphalt") if bridge > 0 else ("asphalt", "pavement"))
    assert (at(1.5, -2) == "agent") == (bridge < 0)


def test_odd_roads_and_none_at_all_can_be_drawn(still):
    kinds = ("lane", "road_line", "road_edge", "crosswalk", "speed_bump", "driveway")
    shapes = ([(9, 9)], [(9, 9), (9, 9)], [(9, 9), (20, 9)], [(9, 9), (20, 9), (9, 9)])
    odd = [Road(kind, points, subtype=10) for kind in kinds for points in shapes]
    for roads in ([], odd):
        assert (
            still(scenes.scene("odd", scenes.ARRIVES, roads=roads), follow=0)(-1, 0) == "followed"
        )


@pytest.mark.slow
def test_the_env_draws_its_first_world_as_it_is_now():
    env = Drive(num_agents=6, map_dir=[scenes.crash()], render_mode="rgb_array")
    env.reset()
    before, first = env.snapshot(), env.render()
    assert (first.shape, first.dtype) == ((800, 800, 3), np.uint8)
    assert np.array_equal(first, env.render())
    assert env.snapshot() == before
    assert len(np.unique(first.reshape(-1, 3)[::3], axis=0)) > 2 * len(COLORS)  # antialiased
    for _ in range(CRASH_STEP):
        env.step(np.array([6, 6, 6, 45, 45, 45]))  # only the second world crashes
    assert not np.array_equal(env.render(), first)
    assert count(env.render(), "collision") == 0
    env.restore(before)
    for _ in range(CRASH_STEP):
        env.step(np.full(6, 45))
    assert count(env.render(), "collision") > 50

    alive = weakref.ref(env)
    del env
    gc.collect()
    assert alive() is None


def test_a_new_scene_gets_a_new_background():
    bare = scenes.scene("bare", scenes.ARRIVES, roads=[])
    env = Drive(num_agents=1, map_dir=[scenes.clean(), bare], render_mode="rgb_array")
    asphalt = []
    for id in ("clean", "bare"):
        env.reset(options={"scenes": [id]})
        asphalt.append(count(env.render(), "asphalt"))
    assert asphalt[0] > 50_000
    assert asphalt[1] < 50

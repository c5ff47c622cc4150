"""A flashing red light is a stop sign, and a flashing yellow one is no light."""

import numpy as np
import pytest

from drive import Light, Signal
from drive.scenes.load import load_scenes
from drive.scenes.pack import write_pack
from tests.helpers.running import COAST, filled, play
from tests.helpers.scenes import line, posed

LINE = 35.0
STREET = [
    line("lane", (-20, 0), (LINE, 0), id=1, links=(2, 3)),
    line("lane", (LINE, 0), (200, 0), id=2),
]
TURN = line("lane", (LINE, 0), (LINE + 6, 1), (LINE + 10, 5), (LINE + 11, 60), id=3)


def approach(light, of_the_turn=Light.UNKNOWN, speed=8.0, x=0.0):
    lights = {2: light, 3: of_the_turn}
    signals = [Signal((LINE, 0.0), [lights[id]], id, cyclic=True) for id in lights]
    return posed(x, speed=speed, goal=(70, 0), roads=[*STREET, TURN], signals=signals)


def drive_through(scene, act=lambda env: [COAST]):
    """The kinds of the events, and the lowest speed."""
    env, kinds, speeds = play(scene, episode_length=300), [], []
    while not (env.terminals | env.truncations)[0]:
        env.step(act(env))
        kinds += env.events()["kind"].tolist()
        speeds.append(env.agent_state()["speed"][0])
    return kinds, min(speeds)


@pytest.mark.parametrize(
    ("light", "of_the_turn", "kinds"),
    [
        (Light.FLASHING_YELLOW, Light.FLASHING_YELLOW, ["goal"]),
        (Light.FLASHING_YELLOW, Light.RED, ["goal"]),
        (Light.FLASHING_RED, Light.FLASHING_RED, ["stop_sign", "goal"]),
        (Light.FLASHING_RED, Light.GREEN, ["stop_sign", "goal"]),
        (Light.GREEN, Light.FLASHING_RED, ["goal"]),
        (Light.RED, Light.FLASHING_RED, ["red_light", "goal"]),
    ],
)
def test_the_judge_goes_by_the_light_of_the_lane_that_is_taken(light, of_the_turn, kinds):
    assert drive_through(approach(light, of_the_turn))[0] == kinds


@pytest.mark.parametrize("light", [Light.FLASHING_YELLOW, Light.FLASHING_RED])
def test_the_reactive_driver_goes_on_at_yellow_and_after_a_halt_at_red(light):
    kinds, slowest = drive_through(approach(light, light), lambda env: env.idm_actions())
    assert kinds == ["goal"]
    assert slowest < 0.5 if light == Light.FLASHING_RED else slowest > 5


@pytest.mark.parametrize("light", [Light.FLASHING_YELLOW, Light.FLASHING_RED, Light.RED])
def test_neither_is_a_reason_to_stand_for_good(light):
    scene = posed(30.0, goal=(70, 0), roads=[line("lane", (-20, 0), (200, 0), id=1)])
    scene.signals = [Signal((LINE, 0.0), [light], 1, cyclic=True)]
    env = play(scene, episode_length=350)
    for _ in range(350):
        env.step([COAST])
    assert env.episode_stats()["stall_rate"][0] == (light != Light.RED)


def test_they_are_stored_drawn_and_observed_as_what_they_count_as(tmp_path):
    write_pack(tmp_path / "a.pack", [approach(Light.FLASHING_RED, Light.FLASHING_YELLOW)])
    [scene] = load_scenes(tmp_path / "a.pack")
    env = play(scene, render_mode="rgb_array")
    assert set(env.control_state()["light"]) == {Light.FLASHING_RED, Light.FLASHING_YELLOW}
    assert np.ptp(env.render()) > 0
    seen = filled(env, "controls")
    assert [seen[name].tolist() for name in ("stop_sign", "red", "yellow")] == [[1], [0], [0]]

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers.reference.motion import Bicycle, wrapped
from tests.helpers.running import BRAKE, COAST, block, driver, hold, play, random_actions
from tests.helpers.scenes import line, posed


@pytest.mark.parametrize("action_type", ["discrete", "continuous"])
@pytest.mark.parametrize("model", ["classic", "jerk"])
@given(
    seed=st.integers(0, 2**32),
    heading=st.floats(-10, 10),
    speed=st.floats(-12, 45),
    length=st.floats(0.5, 18),
    dt=st.sampled_from([0.02, 0.1, 0.3]),
    limits=st.fixed_dictionaries(
        {},
        optional={
            "max_speed": st.floats(1, 50),
            "throttle_scale": st.floats(0.1, 2),
            "steering_scale": st.floats(0.1, 2),
        },
    ),
)
def test_motion_follows_the_bicycle_model(
    model, action_type, seed, heading, speed, length, dt, limits
):
    scene = posed([4000.0], -7000.0, heading, speed=speed, length=length, goal=(4900, -7900))
    env = play(scene, num_agents=1, dynamics_model=model, action_type=action_type, dt=dt, **limits)
    bicycle, rng = (
        Bicycle(4000.0, -7000.0, heading, speed, length, **limits),
        np.random.default_rng(seed),
    )
    for _ in range(12):
        actions = random_actions(env, rng)
        env.step(actions)
        getattr(bicycle, model)(actions[0], dt)
    car, ego = driver(env), block(env, "ego")
    assert (car["x"], car["y"]) == pytest.approx((bicycle.x, bicycle.y), abs=0.005)
    assert wrapped(car["heading"] - bicycle.heading) == pytest.approx(0, abs=5e-4)
    assert car["speed"] == pytest.approx(bicycle.speed, abs=0.002)
    assert ego["acceleration"] == pytest.approx(bicycle.acceleration, abs=0.005)
    assert ego["lateral_acceleration"] == pytest.approx(bicycle.cornering, abs=0.005)


def test_classic_actions_are_thirteen_times_acceleration_plus_steering():
    env = play(posed(50.0 * np.arange(91), speed=2.0))
    env.step(np.arange(91))
    speed, heading = (env.state()[name].reshape(7, 13) for name in ("speed", "heading"))
    assert np.allclose(speed, 2 + 0.1 * np.linspace(-4, 4, 7)[:, None], atol=1e-5)
    assert (np.diff(heading) > 0).all()
    assert np.allclose(heading, -heading[:, ::-1], atol=1e-6)


def test_coasting_goes_straight_at_a_steady_speed():
    env = play(posed([0.0], 0.0, 0.7, speed=10.0))
    hold(env, COAST, 50)
    car = driver(env)
    expected = 50 * np.cos(0.7), 50 * np.sin(0.7), 0.7, 10
    assert (car["x"], car["y"], car["heading"], car["speed"]) == pytest.approx(expected, abs=1e-3)


def test_braking_hardest_stops_and_then_reverses_steadily():
    env, speeds, places = play(posed([0.0], speed=2.0)), [], []
    for action in [BRAKE] * 10 + [COAST] * 10:
        hold(env, action)
        speeds.append(driver(env)["speed"])
        places.append(driver(env)["x"])
    assert speeds == pytest.approx([*(2 - 0.4 * np.arange(1, 11)), *[-2] * 10], abs=1e-5)
    assert np.diff(places[9:]) == pytest.approx(-0.2, abs=1e-4)
    assert block(env, "ego")["speed"] == pytest.approx(-2, abs=1e-4)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "i4", ">i4", "u4", "i8", "u8"])
@pytest.mark.parametrize("shape", [(2,), (2, 1)])
def test_any_integer_type_and_both_shapes_act_alike(dtype, shape):
    plain, other = (play(posed([0.0, 20.0], speed=5.0), num_agents=2) for _ in range(2))
    plain.step([90, 3])
    other.step(np.array([90, 0, 3, 0], dtype)[::2].reshape(shape))
    assert np.array_equal(plain.observations, other.observations)


def test_adding_whole_turns_to_a_heading_changes_only_rounding():
    envs = [play(posed([0.0, 9.0], 0.0, 3.1 + 2 * np.pi * k, speed=5.0)) for k in (0, 1, -40)]
    for env in envs:
        hold(env, 62, 20)
        assert np.allclose(env.observations, envs[0].observations, atol=1e-5)
        assert (abs(env.state()["heading"]) <= np.float32(np.pi)).all()


@pytest.mark.parametrize("speed", [3.0, 7.0, 11.0])
def test_height_follows_a_ramp_across_the_joints_of_its_lanes(speed):
    roads = [line("lane", (x, 0, 0.15 * x), (x + 9, 0, 0.15 * (x + 9))) for x in range(-9, 99, 9)]
    env = play(posed([0.0], z=0.8, speed=speed, roads=roads))
    for _ in range(80):
        hold(env)
        assert env.state()["z"] == pytest.approx(0.8 + 0.15 * env.state()["x"], abs=1e-3)

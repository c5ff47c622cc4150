import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drive import Drive
from tests.helpers.agreement import check_replay
from tests.helpers.reference.motion import wrapped
from tests.helpers.running import digest, filled, hold, play, select
from tests.helpers.scenes import jumble, line, logged, racers

FRAMES = np.arange(10.0)


@given(
    seed=st.integers(0, 2**32),
    dt=st.sampled_from([0.1, 0.05, 0.03, 0.2, 0.25, 0.3]),
    init_steps=st.integers(0, 5),
)
def test_the_log_is_read_at_the_worlds_time(seed, dt, init_steps):
    scene = jumble(seed, frames=30)
    env = play(scene, num_agents=6, dt=dt, init_steps=init_steps)
    for step in range(8):
        check_replay(env, scene, 0.1 * init_steps + step * dt)
        hold(env)


def test_headings_are_interpolated_across_the_seam():
    env = play(logged([[0, 0], [9, 9]], heading=[[0, 0], [3.1, -3.1]]), dt=0.05)
    hold(env)
    assert wrapped(env.state()["heading"][1] - np.pi) == pytest.approx(0, abs=1e-5)


def test_objects_come_and_go_with_valid_and_show_their_logged_speed():
    valid = np.array([[1] * 10, [0, 1, 1, 0, 1, 1, 1, 0, 0, 1]], bool)
    scene = logged([0 * FRAMES, 10 - 0.1 * FRAMES**2], [[0], [5]], valid=valid)
    env = play(scene)
    for frame in range(10):
        expected = [scene.tracks.vx[1, frame]] if valid[1, frame] else []
        assert filled(env, "partners")["speed"] == pytest.approx(expected, abs=1e-4)
        hold(env)


@pytest.mark.parametrize("dt", [0.1, 0.07, 0.3])
def test_past_the_logs_end_parked_objects_stay_and_moving_ones_leave(dt):
    scene = logged([0 * FRAMES, 20 + 0 * FRAMES, 30 + FRAMES], [[0], [5], [10]])
    env = play(scene, dt=dt, episode_length=3000)
    for step in range(1, 20):
        hold(env)
        assert env.state()["id"].tolist() == ([0, 1, 2] if step * dt < 0.9001 else [0, 1])
    hold(env, steps=2000)
    parked = select(env.state(), 1)
    assert (parked["x"], parked["y"], parked["speed"]) == pytest.approx((20, 5, 0), abs=1e-4)


@pytest.mark.parametrize("filler", [-10000.0, 0.0001, np.nan])
def test_values_at_invalid_steps_are_never_read(filler):
    plain, filled_in = jumble(3), jumble(3)
    for name in ("x", "y", "z", "heading", "vx", "vy"):
        getattr(filled_in.tracks, name)[~plain.tracks.valid] = filler
    assert digest(play(filled_in, dt=0.07), 20) == digest(play(plain, dt=0.07), 20)


def test_surplus_drivers_follow_their_logs():
    scene = jumble(1)
    env = Drive(map_dir=[scene], num_agents=8, resample_frequency=0)
    env.reset()
    hold(env, steps=5)
    state = env.state()
    assert sorted(state["row"][state["row"] >= 0]) == list(range(8))
    surplus = select(state, (state["world"] == 1) & (state["row"] < 0) & (state["id"] < 6))
    assert len(surplus["id"]) == 4
    assert surplus["x"] == pytest.approx(scene.tracks.x[surplus["id"], 5], abs=1e-3)


def test_a_restart_goes_back_to_the_first_frame():
    scene = jumble(2)
    env = play(scene, episode_length=4, init_steps=3)
    first = env.observations.copy()
    hold(env, steps=4)
    assert np.array_equal(env.observations, first)
    assert check_replay(env, scene, 0.3) > 0


def test_no_cap_drops_objects_or_the_ego_car():
    scene = racers(*[500] * 700)
    scene.ego_index = 699
    env = play(scene, num_agents=700, max_roads=0)
    assert env.masks.all()
    for mode in ("control_vehicles", "control_sdc_only"):
        env = Drive(map_dir=[scene], num_agents=1, control_mode=mode)
        env.reset()
        state = env.state()
        assert len(state["id"]) == 700
        assert state["id"][state["row"] == 0].tolist() == [699]


def test_a_heading_that_flips_does_not_spin_the_box():
    flipped = np.where(np.arange(10) < 5, 0.0, np.pi)
    x = np.vstack([np.zeros(10), np.linspace(0, 0.9, 10)])
    env = play(logged(x, [[0.0], [2.1]], np.vstack([np.zeros(10), flipped])), dt=0.05)
    for _ in range(16):
        assert not hold(env)["rewards"].any()
        state = env.state()
        assert state["speed"][1] * np.cos(state["heading"][1]) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("z", [65.0, -40.0, 8.0])
def test_a_log_that_is_far_from_its_map_in_height_is_moved_onto_it(z):
    wall = line("road_edge", (5, -9), (5, 9))
    env = play(logged([np.arange(20.0)], z=z, roads=[wall], goal=(19, 0, z)), episode_length=19)
    assert env.agent_state()["z"][0] == pytest.approx(0.8, abs=1e-4)
    [info] = hold(env, steps=19)["infos"]
    assert (info["offroad_rate"], info["completion_rate"]) == (1, 1)

"""How long an episode lasts, and how often the scenes are drawn anew."""

import pickle

import numpy as np
import pytest

from drive import Drive
from drive.errors import FormatError
from drive.scenes.pack import write_pack
from tests.helpers.running import TOWNS, block, hold, play, started, steps_of
from tests.helpers.scenes import logged, racers


def log_of(frames):
    return logged([np.arange(float(frames))], id=str(frames))


@pytest.mark.parametrize(
    ("frames", "settings", "steps"),
    [
        (91, {}, 91),
        (200, {}, 200),
        (91, {"dt": 0.05}, 182),
        (91, {"dt": 0.3}, 31),
        (91, {"init_steps": 10}, 81),
        (200, {"episode_length": 30}, 30),
    ],
)
def test_an_episode_lasts_as_long_as_its_log(frames, settings, steps):
    env = play(log_of(frames), resample_frequency=None, stagger=False, **settings)
    assert (env.episode_length, env.resample_frequency) == (steps, 10 * steps)
    seen = hold(env, steps=2 * steps)
    assert steps_of(seen["truncations"]) == [steps, 2 * steps]
    assert [info["episode_length"] for info in seen["infos"]] == [steps] * 2


@pytest.mark.parametrize(("dt", "steps"), [(0.1, 91), (0.2, 46)])
def test_without_a_log_it_lasts_as_long_as_waymos(dt, steps):
    for scenes in (TOWNS, {"map_dir": [racers(500)]}):
        assert set(started(num_agents=8, dt=dt, **scenes).episode_lengths) == {steps}


@pytest.mark.parametrize("packed", [False, True])
def test_each_world_has_its_own_length_and_the_env_reads_the_longest(packed, tmp_path):
    scenes = [log_of(20), log_of(60), log_of(40)]
    if packed:
        write_pack(tmp_path / "a.pack", scenes)
    env = Drive(map_dir=tmp_path / "a.pack" if packed else scenes, num_agents=2, observe_time=True)
    assert (env.episode_length, env.resample_frequency) == (60, 600)
    env.reset(options={"scenes": ["20", "40"], "stagger": False})
    assert env.episode_lengths == [20, 40]
    assert [block(env, "time", row)["seconds_left"] for row in (0, 1)] == pytest.approx([2, 4])
    twin = pickle.loads(pickle.dumps(env))
    assert list(map(steps_of, hold(twin, steps=40)["truncations"].T)) == [[20, 40], [40]]


def test_a_later_start_leaves_less_of_the_log():
    env = started(map_dir=[log_of(50)], num_agents=64, random_init_steps=20)
    assert (env.agent_state()["x"] + env.episode_lengths).tolist() == pytest.approx([50] * 64)
    assert len(set(env.episode_lengths)) > 10


def test_long_episodes_are_reported_without_another_setting():
    env = started(map_dir=[racers(5000)], num_agents=1, episode_length=1000)
    assert [info["n"] for info in hold(env, steps=2000)["infos"]] in ([1], [1, 1])


def test_a_snapshot_with_a_chosen_value_is_refused_by_an_env_with_the_default():
    chosen = started(map_dir=[racers(500)], num_agents=1, episode_length=91, offroad_rule="edge")
    with pytest.raises(FormatError, match="episode_length=91"):
        Drive(map_dir=[racers(500)], num_agents=1).restore(chosen.snapshot())

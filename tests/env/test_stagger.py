import numpy as np
import pytest

from drive import Drive
from tests.helpers.running import TOWNS, digest, hold, started, steps_of
from tests.helpers.scenes import jumble, numbered

SCENES = numbered(5)


def make(**settings):
    quiet = {"map_dir": SCENES, "num_agents": 1, "episode_length": 10**6}
    return Drive(**quiet | {"resample_frequency": 910} | settings)


def first_tick(reset_seed=None, **settings):
    env = make(**{"map_dir": SCENES[:1]} | settings)
    env.reset(seed=reset_seed)
    return env.tick


@pytest.mark.parametrize("varied", ["seed", "stream", "reset_seed"])
def test_first_ticks_spread_uniformly(varied):
    ticks = np.array([first_tick(**{varied: number}) for number in range(400)])
    assert 0 <= ticks.min() < 15
    assert 895 <= ticks.max() < 910
    for counts in (np.bincount(ticks // 91), np.bincount(ticks % 10)):
        assert ((counts - 40) ** 2 / 40).sum() < 27.9  # chi-squared, 9 degrees, p = 0.001
    assert abs(np.corrcoef(ticks[:-1], ticks[1:])[0, 1]) < 0.17


def test_every_tick_below_the_frequency_comes_up():
    assert {first_tick(seed=seed, resample_frequency=3) for seed in range(40)} == {0, 1, 2}


def test_the_reset_seed_governs_the_first_tick_else_the_constructors():
    for seed in range(5):
        assert first_tick(seed, seed=77) == first_tick(seed=seed) == first_tick(seed=seed)


@pytest.mark.parametrize("seed", [None, 1, 2])
def test_every_later_reset_gives_zero(seed):
    env = make(seed=1)
    env.reset()
    assert env.tick > 0
    for _ in range(2):
        env.reset(seed=seed)
        assert (env.tick, env.resample_count) == (0, 0)
        hold(env, steps=3)


def test_the_draw_can_be_asked_for_again():
    env, ticks = make(), set()
    for _ in range(10):
        env.reset(options={"stagger": True})
        ticks.add(env.tick)
    assert len(ticks) > 7
    env.reset(seed=4, options={"stagger": True})
    assert env.tick == first_tick(seed=4)


def test_a_refused_reset_is_not_the_first():
    env = make(seed=1)
    with pytest.raises(ValueError, match="nowhere"):
        env.reset(seed=9, options={"scenes": ["nowhere"]})
    env.reset()
    assert env.tick == first_tick(seed=1) > 0


@pytest.mark.parametrize(
    "settings", [{"stagger": False}, {"resample_frequency": 0}, {"resample_frequency": 1}]
)
def test_without_a_stagger_the_tick_starts_at_zero(settings):
    for seed in range(5):
        env = make(seed=seed, **settings)
        for options in (None, {"stagger": True}):
            env.reset(options=options)
            assert env.tick == 0


@pytest.mark.parametrize("seed", range(4))
def test_the_first_period_is_short_and_the_later_ones_whole(seed):
    env = make(seed=seed, resample_frequency=20)
    env.reset()
    start = env.tick
    for step in range(1, 70):
        before, seen = env.scene_ids, hold(env)
        assert (env.resample_count, env.tick) == divmod(start + step, 20)
        assert seen["truncations"].all() == (env.tick == 0)
        assert not seen["terminals"].any()
        assert env.tick == 0 or env.scene_ids == before


def test_frequency_zero_never_resamples():
    env = make(resample_frequency=0, episode_length=50, num_agents=9)
    env.reset()
    scenes = env.scene_ids
    hold(env, steps=1000)
    assert (env.tick, env.resample_count, env.scene_ids) == (1000, 0, scenes)


def test_frequency_one_resamples_on_every_step():
    env, scenes = make(resample_frequency=1), set()
    env.reset()
    for step in range(1, 40):
        assert hold(env)["truncations"].all()
        assert (env.tick, env.resample_count) == (0, step)
        scenes.update(env.scene_ids)
    assert len(scenes) == 5


@pytest.mark.parametrize("maps", [TOWNS, {"map_dir": [jumble(k, frames=40) for k in range(4)]}])
def test_the_stagger_changes_no_scene_clock_or_log_frame(maps):
    settings = maps | {"num_agents": 40, "seed": 3, "episode_length": 30}
    on, off = started(**settings), started(**settings, stagger=False)
    assert 0 < on.tick < 800
    for _ in range(70):
        assert np.array_equal(hold(on)["truncations"], hold(off)["truncations"])
        assert np.array_equal(on.observations, off.observations)
    for env in (on, off):
        hold(env, steps=910 - env.tick)
    assert np.array_equal(on.observations, off.observations)
    assert on.scene_ids == off.scene_ids


@pytest.mark.parametrize(("rows", "groups", "frequency"), [(12, 3, 12), (11, 4, 10), (5, 5, 5)])
@pytest.mark.parametrize("seed", range(3))
def test_each_group_resamples_at_its_own_tick(rows, groups, frequency, seed):
    settings = {"num_agents": rows, "resample_groups": groups, "resample_frequency": frequency}
    env = make(map_dir=numbered(5, drivers=3), seed=seed, **settings)
    env.reset()
    start = env.tick
    group_of_row = np.searchsorted(np.arange(1, groups + 1) * rows // groups, range(rows), "right")
    due = (group_of_row + 1) * frequency // groups
    for step in range(1, 3 * frequency):
        tick, before = env.tick + 1, np.array(env.scene_ids)[env.episode_stats()["world"]]
        assert np.array_equal(hold(env)["truncations"][0], due == tick)
        assert (env.resample_count, env.tick) == divmod(start + step, frequency)
        worlds = env.episode_stats()["world"]
        assert env.masks.all()
        assert len(set(zip(worlds, group_of_row, strict=True))) == len(env.scene_ids)
        assert (np.array(env.scene_ids)[worlds] == before)[due != tick].all()


def test_a_groups_resample_leaves_the_others_running():
    env = make(num_agents=2, resample_groups=2, resample_frequency=10, stagger=False)
    env.reset()
    assert steps_of(hold(env, steps=7)["truncations"][:, 0]) == [5]
    assert env.state()["x"] == pytest.approx([2, 7], abs=1e-3)


def test_a_snapshot_knows_whether_the_first_reset_has_happened():
    fresh, used = make(seed=1), make(seed=2)
    used.reset()
    unstarted, running = fresh.snapshot(), used.snapshot()
    used.restore(unstarted)
    fresh.restore(running)
    with pytest.raises(RuntimeError, match="reset"):
        digest(used)
    used.reset()
    fresh.reset()
    assert (used.tick, fresh.tick) == (first_tick(seed=1), 0)

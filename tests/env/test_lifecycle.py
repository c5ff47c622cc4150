import gc
import os
import sys

import pytest

from drive import Drive
from drive.scenes.pack import write_pack
from tests.helpers.running import BRIEF, digest, hold, python, started
from tests.helpers.scenes import jumble, numbered


@pytest.mark.slow
def test_import_is_silent_writes_nothing_and_leaves_torch_out(tmp_path):
    script = f"""
import sys
from drive import Drive, load_scenes, make_vec
env = Drive(**{BRIEF})
env.reset()
env.step([45] * env.num_agents)
assert "torch" not in sys.modules
"""
    tmp_path.chmod(0o555)
    result = python("-c", script, cwd=tmp_path, HOME=str(tmp_path))
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_it_runs_without_pufferlib():
    script = """
import sys
sys.modules["pufferlib"] = None
from tests.helpers.running import *
print(digest(started(**BRIEF), 5))
"""
    result = python("-c", script)
    assert (result.stdout.strip(), result.stderr) == (digest(started(**BRIEF), 5), "")


def test_it_is_a_puffer_env(pufferlib):
    assert isinstance(Drive(**BRIEF), pufferlib.PufferEnv)


def test_use_before_reset_or_after_close_is_a_clear_error():
    env = Drive(**BRIEF)
    for call in (env.state, lambda: hold(env)):
        with pytest.raises(RuntimeError, match="reset first"):
            call()
    observations, _ = env.reset()
    before = observations.copy()
    env.close()
    env.close()
    for call in (env.state, env.reset, env.snapshot, lambda: hold(env)):
        with pytest.raises(RuntimeError, match="closed"):
            call()
    gc.collect()
    assert (observations == before).all()


def test_any_path_works_from_any_folder(tmp_path, monkeypatch):
    folder = tmp_path.joinpath(*["a földer [1] " * 12] * 5)
    write_pack(folder / "scenes.pack", numbered(3))
    monkeypatch.chdir(folder.parent)
    env = Drive(map_dir=folder.name, num_agents=9, resample_frequency=2)
    monkeypatch.chdir(tmp_path)
    env.reset()
    assert hold(env, steps=9)["masks"].all()
    assert env.scene("2").id == "2"


def test_a_rewritten_file_is_read_again_and_a_running_env_keeps_its_maps(tmp_path):
    path = tmp_path / "scenes.pack"
    write_pack(path, numbered(1))
    env = started(map_dir=path, num_agents=1, resample_frequency=2)
    write_pack(path, [jumble(0)])
    assert started(map_dir=path, num_agents=1).scene_ids == ["logged"]
    hold(env, steps=5)
    assert env.scene_ids == ["0"]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="it holds freed memory")
@pytest.mark.slow
def test_memory_is_flat_over_resamples_and_envs():
    script = """
import contextlib, resource
from tests.helpers.running import *
from tests.helpers.scenes import jumble

def resident():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()

scenes = [jumble(0)]
scenes[0].roads[2:] = []
env = started(map_dir=scenes, num_agents=14, resample_frequency=1)

def churn(envs):
    for number in range(envs):
        hold(env, steps=10)
        other = started(map_dir=scenes, num_agents=14, num_threads=1 + number % 2)
        with contextlib.suppress(ValueError):
            other.step([91] * 14)
        with contextlib.suppress(ValueError):
            Drive(map_dir=scenes, init_steps=99)
        if number % 3:
            other.close()

churn(1000)  # The allocator's pools fill up first.
before = resident()
churn(1000)
print(env.resample_count, resident() - before)
"""
    result = python("-c", script)
    assert result.returncode == 0, result.stderr
    resamples, growth = map(int, result.stdout.split())
    assert resamples > 10_000
    assert growth < 500_000  # one world's actors take 4 kB, and a map more

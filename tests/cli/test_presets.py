"""Every preset works with every command, on towns and on logs."""

import pytest

from drive.config.toml import presets, read_config
from drive.evaluation import evaluate
from drive.scenes.pack import write_pack
from tests.helpers import view_scenes as scenes
from tests.helpers.view_scenes import run_json

COMMANDS = [
    "rollout --policy idm --steps 3 --env.num_agents 8 --out a.npz",
    "eval --policy idm --baseline coast --trajectories a.npz --report r --replays 1",
    "render --policy idm --size 64x48 --out a.png",
]


def latecomers(id):
    """Of twelve logged drivers, one is there from the start and the others come at frame 5."""
    made = scenes.scene(id, *((-90 + 10 * k, 2, 0, 90, 2) for k in range(12)))
    for name in ("x", "y", "z", "heading", "vx", "vy", "valid"):
        setattr(made.tracks, name, getattr(made.tracks, name).repeat(91, axis=1))
    made.tracks.valid[1:, :5] = False
    return made


@pytest.mark.parametrize("source", ["--env.town_size=1", "--map-dir=logs.pack"])
@pytest.mark.parametrize("name", presets())
@pytest.mark.slow
def test_every_command_runs(name, source, tmp_path, monkeypatch, capsys):
    assert "resample_frequency" not in read_config(name)["env"]  # logs may be of any length
    monkeypatch.chdir(tmp_path)
    write_pack("logs.pack", [latecomers("a"), scenes.logged()])
    flags = ["--config", name, source, "--env.num_maps=2", "--env.episode_length=3"]
    for command in COMMANDS:
        result = run_json(capsys, *command.split(), *flags)
        assert result.get("agent_steps") or result["n"]
    assert run_json(capsys, "convert", "logs.pack", "--out=b", *flags[:2], flags[3])["scenes"] == 2


@pytest.mark.parametrize("chance", [{"random_init_steps": 9}, {"random_spawn": 0.5}])
def test_a_scene_has_rows_for_the_drivers_of_its_own_draw(chance):
    logs = [latecomers(str(number)) for number in range(12)]
    result = evaluate("coast", map_dir=logs, episode_length=2, **chance)
    counts = {totals["n"] for totals in result.totals.values()}
    assert min(counts) == 1
    assert max(counts) > 8

import numpy as np
import pytest

from drive import load_scenes
from drive.scenes.pack import write_pack
from drive.scenes.readers.waymo_proto import message_class
from drive.scenes.scene import Light, Signal
from tests.helpers import view_scenes as scenes
from tests.helpers.view_scenes import refusal, run_json


def read(path):
    return message_class("SimAgentsChallengeSubmission").FromString(path.read_bytes())


def poses(scenario):
    """[rollouts, objects, (x, y, z, heading), steps], with the objects sorted by id."""
    return np.array(
        [
            [
                [t.center_x, t.center_y, t.center_z, t.heading]
                for t in sorted(joint.simulated_trajectories, key=lambda t: t.object_id)
            ]
            for joint in scenario.joint_scenes
        ]
    )


@pytest.fixture
def export(tmp_path, capsys):
    def export(sources, policy, *flags):
        write_pack(tmp_path / "in.pack", sources)
        out = tmp_path / "out.binproto"
        source = ["--map-dir", tmp_path / "in.pack", "--policy", policy]
        return run_json(capsys, "eval", *source, "--sim-agents", out, *flags), read(out)

    return export


@pytest.mark.parametrize("policy", ["coast", "idm"])
def test_32_different_rollouts_start_at_step_11(export, policy):
    details = ["--detail", "authors=A", "--detail", "authors=B", "--detail", "affiliation=x=y"]
    result, message = export([scenes.logged(), scenes.clean("short")], policy, *details)
    assert result["skipped"] == {"short": "no object is logged at step 10"}
    assert (list(message.authors), message.affiliation) == (["A", "B"], "x=y")
    [scenario] = message.scenario_rollouts
    ids = [t.object_id for t in scenario.joint_scenes[0].simulated_trajectories]
    assert (scenario.scenario_id, ids) == ("logged", [700, 701])
    moving, parked = poses(scenario).swapaxes(0, 1)
    assert moving.shape == (32, 4, 80)
    assert moving[:, 0, 0] == pytest.approx(11, abs=0.06)
    assert len(np.unique(moving, axis=0)) == 32
    assert (parked == np.array([25, 2, 0, 0])[:, None]).all()


@pytest.mark.parametrize("policy", ["replay", "idm"])
@pytest.mark.slow
def test_the_logged_future_is_not_read(export, policy):
    usual, other = scenes.logged(), scenes.logged()
    other.tracks.y[:, 11:] += 3
    other.tracks.valid[1, 40:] = False
    other.tracks.expert[:] = True
    for scene, later in ((usual, Light.GREEN), (other, Light.RED)):
        states = np.array([Light.GREEN] * 11 + [later] * 80, np.uint8)
        scene.signals = [Signal(np.array([60.0, -2, 0]), states)]
    assert export([usual], policy)[1] == export([other], policy)[1]


def test_without_a_logged_future_cars_drive_on(export):
    [scenario] = export([scenes.logged(steps=11)], "coast")[1].scenario_rollouts
    assert np.median(poses(scenario)[:, 0, 0, -1]) > 80


def test_a_scene_without_drivers_is_exported_standing(export):
    scene = scenes.logged()
    scene.tracks.valid[0, 10] = False
    [scenario] = export([scene], "coast")[1].scenario_rollouts
    assert poses(scenario).shape == (32, 1, 4, 80)


def test_refusals_leave_an_earlier_file_alone(tmp_path, capsys):
    out = tmp_path / "out.binproto"
    out.write_text("earlier")
    command = ["eval", "--policy", "coast", "--env.num_maps", 1, "--sim-agents", out]
    assert "no object is logged at step 10" in refusal(capsys, *command)
    assert "dt is 0.1" in refusal(capsys, *command, "--env.dt", 0.2)
    assert "did you mean 'authors'" in refusal(capsys, *command, "--detail", "author=A")
    assert out.read_text() == "earlier"


@pytest.mark.slow
def test_it_has_the_structure_of_waymos_sample(data_dir, export):
    sample = read(data_dir / "wosac" / "test_submission.binproto")
    given = ("account_name", "authors", "affiliation", "method_link")
    flags = [word for key in given for word in ("--detail", f"{key}=x")]
    [scene] = load_scenes(data_dir / "womd_tfrecord")
    _, ours = export([scene], "idm", *flags)

    def structure(message):
        [scenario] = message.scenario_rollouts
        trajectories = [
            sorted((t.object_id, [f.name for f, _ in t.ListFields()]) for t in joint)
            for joint in (joint.simulated_trajectories for joint in scenario.joint_scenes)
        ]
        fields = [field.name for field, _ in message.ListFields()]
        return fields, message.submission_type, scenario.scenario_id, trajectories

    assert structure(ours) == structure(sample)
    mine, theirs = (poses(message.scenario_rollouts[0]) for message in (ours, sample))
    assert mine.shape == theirs.shape
    tracks = scene.tracks
    order = [i for i in np.argsort(tracks.source_id) if tracks.valid[i, 10]]
    logged = np.stack([tracks.x, tracks.y, tracks.z], axis=1)[order, :, 11]
    errors = np.abs(mine[:, :, :3, 0] - logged)[:, tracks.valid[order, 11]]
    assert errors.max() < 0.6  # a step too early or late is up to 1.8 m

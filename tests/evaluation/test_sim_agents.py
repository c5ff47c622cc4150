import tarfile

import numpy as np
import pytest

from drive import load_scenes
from drive.cli import main
from drive.errors import SceneError
from drive.evaluation.sim_agents import export_sim_agents, submission
from drive.policies.load import PRETRAINED
from drive.policies.playback import Player
from drive.policies.policy import Policy
from drive.scenes.load import iter_scenes
from drive.scenes.pack import write_pack
from drive.scenes.readers.waymo_proto import message_class
from drive.scenes.scene import LOGS, Light, ObjectType, Road, Scene, Signal, Tracks
from drive.storage.checkpoint import Checkpoint
from tests.helpers import scene_files
from tests.helpers import view_scenes as scenes
from tests.helpers.view_scenes import refusal, run_json

T = np.arange(91) / 10
LANES = ("--goals", "lanes")
USES = ("uses_lidar_data", "uses_camera_data", "uses_public_model_pretraining")
CLOSED_LOOP = "acknowledge_complies_with_closed_loop_requirement"


def floor_it(observations):
    return np.full(len(observations), 6 * 13 + 6)


def logs(*paths, roads=None):
    """Each path is x, y and a type. The objects are free to be driven."""
    parts = [Tracks.from_paths(x + 0 * T, y, type=kind) for x, y, kind in paths]
    tracks = Tracks.concatenate(parts)
    tracks.scripted[:] = False
    return Scene("logs", scenes.street() if roads is None else roads, tracks)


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


@pytest.fixture
def play(tmp_path):
    """The poses of one scene, by the Python interface."""

    def play(policy, scene, along_lanes=False):
        path = tmp_path / "out.binproto"
        export_sim_agents(Player(policy, 0, {"map_dir": [scene]}), path, along_lanes=along_lanes)
        return poses(read(path).scenario_rollouts[0])

    return play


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
    assert (parked == np.float32([25, 2, 0.8, 0])[:, None]).all()


def test_of_the_logged_future_only_goals_are_read(export):
    usual, other = scenes.logged(), scenes.logged()
    other.tracks.y[:, 11:] += 3
    other.tracks.valid[1, 40:] = False
    other.tracks.expert[:] = True
    for scene, later in ((usual, Light.GREEN), (other, Light.RED)):
        states = np.array([Light.GREEN] * 11 + [later] * 80, np.uint8)
        scene.signals = [Signal(np.array([60.0, -2, 0]), states)]
    assert export([usual], "idm")[1] == export([other], "idm")[1]


@pytest.mark.parametrize("policy", ["idm", "pretrained"])
@pytest.mark.slow
def test_with_goals_along_lanes_the_test_split_gives_the_same(export, policy):
    def scene():
        walker, waiting = (30, -7 + T, ObjectType.PEDESTRIAN), (-50 + (T - 1).clip(0) ** 2, 2, 1)
        return logs((8 * T, -2, 1), walker, waiting, (60, 5, 1))

    whole, cut = scene(), scene()
    whole.tracks.z[:] = cut.tracks.z[:] = 0.8  # Otherwise it would follow from the boxes' heights.
    whole.present_sizes = {0: (5.0, 2.0, 1.5)}
    whole.tracks.length[0] = 12
    whole.tracks.y[:, 11:] += 300
    cut.tracks.length[0], cut.tracks.width[0], cut.tracks.height[0] = 5, 2, 1.5
    for name in (*LOGS, "valid"):
        setattr(cut.tracks, name, getattr(cut.tracks, name)[:, :11])
    cut.tracks.goal[:] = 0
    assert export([whole], policy, *LANES)[1] == export([cut], policy, *LANES)[1]
    assert export([whole], policy)[1] != export([cut], policy)[1]


def test_goals_along_lanes_take_both_ways_of_a_fork_and_never_run_out(play):
    bend = np.linspace(0, np.pi / 2, 20)
    left = np.column_stack([30 + 20 * np.sin(bend), 20 - 20 * np.cos(bend)])
    lines = [(-50, 0), (30, 0)], [(30, 0), (300, 0)], [*left, (50, 300)]
    scene = logs((5 * T, 0, 1), roads=[Road("lane", line) for line in lines])
    x, y = play("idm", scene, along_lanes=True)[:, 0, :2].swapaxes(0, 1)
    turned = y[:, -1] > 10
    assert 2 <= turned.sum() <= 16
    assert np.abs(y[~turned]).max() < 1.5
    assert np.abs(x[turned, -1] - 50).max() < 1.5
    assert (np.hypot(np.diff(x), np.diff(y)) > 0.3).all()


def test_a_car_that_stands_in_a_lane_drives_off_and_one_beside_it_stays(play):
    waiting, parked = play("idm", logs((0, -2, 1), (20, 4.5, 1)), along_lanes=True).swapaxes(0, 1)
    assert (waiting[:, 0, -1] > 20).all()
    assert (parked[:, :2] == np.array([[20], [4.5]])).all()


def test_without_lanes_the_goal_is_where_the_velocity_leads(play):
    ends = play("coast", logs((5 * T, 0, 1), roads=[]), along_lanes=True)[:, 0, 0, -1]
    assert np.median(ends) == pytest.approx(43, abs=2)


@pytest.mark.parametrize("along_lanes", [False, True])
def test_pedestrians_walk_and_cyclists_ride_whatever_the_policy_does(play, along_lanes):
    walker, cyclist = (0, 10 + 1.5 * T, ObjectType.PEDESTRIAN), (4 * T, 2, ObjectType.CYCLIST)
    scene = logs(walker, cyclist, (10 * T, -2, 1), (9, 9, ObjectType.PEDESTRIAN))
    result = play(floor_it, scene, along_lanes)
    speeds = np.hypot(*np.diff(result[:, :, :2]).transpose(2, 1, 0, 3)) * 10
    walks, rides, drives, stands = speeds.max(axis=(1, 2))
    assert (1.5 < walks < 1.81, 6.9 < rides < 7.3, drives > 20, stands) == (True, True, True, 0)
    assert result[:, 0, 1, -1] == pytest.approx(23.5, abs=2.5)
    assert result[:, 0, 3] == pytest.approx(np.pi / 2, abs=0.41)
    assert len(np.unique(result[:, 0], axis=0)) == 8


def test_drivers_see_the_exported_pedestrians_and_the_sizes_of_step_10(play):
    seen = []

    def start(env, seed):
        def act():
            seen.append(env.state())
            return np.full(env.num_agents, 45)

        return act

    scene = logs((5 * T, -2, 1), (0, 10 + T, ObjectType.PEDESTRIAN))
    scene.present_sizes = {0: (7.0, 2.5, 3.0)}
    result = play(Policy("watching", start), scene)
    assert [seen[0][name][0] for name in ("length", "width", "height")] == [7, 2.5, 3]
    assert [state["y"][1] for state in seen[1:41]] == pytest.approx(result[0, 1, 1, :40], abs=1e-3)


def test_replay_exports_the_log(export):
    scene = logs((5 * T + T**2, -2, 1))
    scene.tracks.valid[0, 20:23] = scene.tracks.valid[0, 81:] = False
    result, message = export([scene, scenes.logged("no future", steps=11)], "replay")
    assert result["skipped"] == {"no future": "replay has no log to follow after step 10"}
    x = poses(message.scenario_rollouts[0])[:, 0, 0]
    assert x[:, :70] == pytest.approx(np.tile(scene.tracks.x[0, 11:81], (32, 1)), abs=0.05)
    assert x[:, -1] == pytest.approx(104 + 21, abs=0.01)


def test_the_required_fields_are_set(export):
    standing = logs((0, 5, 1))
    message = export([standing], "pretrained")[1]
    assert all(message.HasField(name) and not getattr(message, name) for name in USES)
    weights = sum(each.size for each in Checkpoint.read(PRETRAINED).weights.values())
    assert 0 <= int(message.num_model_parameters.removesuffix("K")) * 1000 - weights < 1000
    details = "uses_lidar_data=true", "num_model_parameters=3M", f"{CLOSED_LOOP}=True"
    message = export([standing], "idm", *LANES, *(f"--detail={each}" for each in details))[1]
    assert (message.uses_lidar_data, message.num_model_parameters) == (True, "3M")
    assert getattr(message, CLOSED_LOOP)


def test_what_waymo_would_miss_is_named(tmp_path, capsys):
    logs((0, 5, 1)).save(tmp_path / "a.pack")
    (tmp_path / "own.py").write_text("def act(observations): return [45] * len(observations)")
    command = ["eval", "--map-dir", tmp_path / "a.pack", "--sim-agents", tmp_path / "a.tar.gz"]

    def warnings(*flags):
        assert main([*map(str, command), *flags]) == 0
        return capsys.readouterr().err

    own = warnings("--policy", f"{tmp_path}/own.py:act")
    assert "account_name=EMAIL and num_model_parameters=" in own
    assert "--detail" not in warnings("--policy", "idm", "--detail", "account_name=a@example.org")


def test_an_archive_holds_shards_with_waymos_names(tmp_path, capsys, export, monkeypatch):
    monkeypatch.setattr(submission, "SCENES_PER_SHARD", 2)
    sources = [scenes.logged("a"), scenes.clean("short"), scenes.logged("b"), scenes.logged("c")]
    whole = export(sources, "replay")[1]
    out = tmp_path / "out.tar.gz"
    command = ["eval", "--map-dir", tmp_path / "in.pack", "--policy", "replay", "--sim-agents", out]
    assert run_json(capsys, *command)["shards"] == 2
    with tarfile.open(out, "r:gz") as archive:
        names = archive.getnames()
        shards = [type(whole).FromString(archive.extractfile(name).read()) for name in names]
    assert names == ["submission.binproto-00000-of-00002", "submission.binproto-00001-of-00002"]
    assert [[s.scenario_id for s in each.scenario_rollouts] for each in shards] == [
        ["a"],
        ["b", "c"],
    ]
    assert [s for each in shards for s in each.scenario_rollouts] == list(whole.scenario_rollouts)
    for each in (*shards, whole):
        each.ClearField("scenario_rollouts")
    assert shards == [whole, whole]


@pytest.mark.slow
def test_workers_write_the_same_archive(tmp_path, capsys):
    write_pack(tmp_path / "a.pack", [scenes.logged("a"), scenes.logged("b")])
    command = ["eval", "--map-dir", tmp_path / "a.pack", "--policy", "idm", *LANES]
    for workers in (1, 2):
        out = tmp_path / f"{workers}.tar.gz"
        run_json(capsys, *command, "--sim-agents", out, "--workers", workers)
    assert (tmp_path / "1.tar.gz").read_bytes() == (tmp_path / "2.tar.gz").read_bytes()


def test_an_id_that_waymo_cannot_hold_skips_the_scene(export):
    huge = scenes.logged("huge")
    huge.tracks.source_id[0] = 2**31
    assert "32 bits" in export([huge, scenes.logged()], "replay")[0]["skipped"]["huge"]


def test_the_sizes_of_step_10_are_read_and_packed(tmp_path):
    message = message_class("Scenario").FromString(scene_files.scenario(scene_files.street()))
    message.tracks[1].states[10].length = 4
    message.tracks[2].states[10].width = np.nan
    (tmp_path / "a.tfrecord").write_bytes(scene_files.record(message.SerializeToString()))
    [scene] = load_scenes(tmp_path / "a.tfrecord")
    scene.save(tmp_path / "a.pack")
    assert scene.tracks.length[1] == 4.25
    assert load_scenes(tmp_path / "a.pack")[0].present_sizes == {12: (4, 1.75, 1.5)}
    scene.present_sizes[12] = 4, -1, 1
    with pytest.raises(SceneError, match=r"present_sizes\[12\]"):
        scene.save(tmp_path / "a.pack")


@pytest.mark.parametrize("source", ["womd_tfrecord", "wrong_format", "scenarionet_train"])
def test_waymos_formats_keep_the_sizes_of_step_10(data_dir, source):
    scene = next(iter_scenes(data_dir / source))
    last = dict(zip(scene.tracks.source_id.tolist(), scene.tracks.length, strict=True))
    changes = [abs(size[0] - last[id]) for id, size in scene.present_sizes.items()]
    assert 0 < np.median(changes) < 0.5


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
    assert "true or false" in refusal(capsys, *command, "--detail", "uses_lidar_data=no")
    assert "needs --goals lanes" in refusal(capsys, *command, "--detail", f"{CLOSED_LOOP}=true")
    assert "lanes withholds" in refusal(capsys, *command, *LANES, "--policy", "replay")
    assert "needs --sim-agents" in refusal(capsys, *command[:-2], *LANES)
    assert out.read_text() == "earlier"


@pytest.mark.slow
def test_it_has_the_structure_of_waymos_sample(data_dir, export):
    sample = read(data_dir / "wosac" / "test_submission.binproto")
    given = ("account_name", "authors", "affiliation", "method_link")
    flags = [word for key in given for word in ("--detail", f"{key}=x")]
    [scene] = load_scenes(data_dir / "womd_tfrecord")
    _, ours = export([scene], "idm", *flags)
    for newer_than_the_sample in (*USES, "num_model_parameters"):
        ours.ClearField(newer_than_the_sample)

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

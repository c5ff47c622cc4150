import json

import numpy as np
import pytest

from drive import Drive, Scene
from drive.errors import ConfigError, DriveError, SceneError
from drive.scenes.maps import build_map
from drive.scenes.pack import write_pack
from tests.helpers.running import BRIEF, digest, hold, outputs, started
from tests.helpers.scenes import jumble, numbered, posed

SMALL = BRIEF | {"num_agents": 4, "resample_frequency": 2, "stagger": False}


def unchanged_by(call, error, message, **settings):
    """Refused once before a plain step and once before a resample, and with no trace left."""
    env, twin = started(**SMALL | settings), started(**SMALL | settings)
    for _ in range(2):
        with pytest.raises(error, match=message):
            call(env)
        assert (env.snapshot(), outputs(env)) == (twin.snapshot(), outputs(twin))
        assert digest(env, 1) == digest(twin, 1)


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ([0, 0, 91, 0], "row 2 is 91"),
        ([0, -1, 0, 0], "row 1 is -1"),
        ([0, 0, 0, 2**32 + 45], "row 3"),
        (np.array([2**64 - 1, 0, 0, 0], np.uint64), "row 0"),
        ([0, 0, np.nan, 0], "row 2"),
        ([0, 1.5, 0, 0], "row 1"),
        ([0, np.inf, 0, 0], "row 1"),
        ([0, 0, 0], "shape"),
        ([[0, 0]] * 4, "shape"),
        ([0, [0, 0], 0, 0], "actions"),
        (45, "shape"),
        (None, "shape"),
        (["a"] * 4, "integers"),
        ([True] * 4, "integers"),
    ],
)
def test_bad_discrete_actions(actions, message):
    unchanged_by(lambda env: env.step(actions), ValueError, message)


def test_jerk_has_twelve_actions():
    unchanged_by(lambda env: env.step([11, 12, 0, 0]), ValueError, "row 1", dynamics_model="jerk")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [np.nan, np.inf, -1.01, 1e300])
def test_bad_continuous_actions(value):
    actions = np.zeros((4, 2))
    actions[3, 1] = value
    unchanged_by(lambda env: env.step(actions), ValueError, "row 3", action_type="continuous")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"seed": -1}, "seed"),
        ({"seed": 1.5}, "seed"),
        ({"options": ["stagger"]}, "must be a dict"),
        ({"options": {"stager": True}}, "did you mean 'stagger'"),
        ({"options": {"stagger": "yes"}}, "true or false"),
        ({"options": {"scenes": "0"}}, "list of scene ids"),
        ({"options": {"scenes": []}}, "list of scene ids"),
        ({"options": {"scenes": np.array("0")}}, "list of scene ids"),
        ({"options": {"scenes": [0]}}, "unknown scene"),
        ({"seed": 3, "options": {"scenes": ["0", "9"]}}, "unknown scene '9'"),
        ({"seed": 3, "options": {"scenes": ["0", "1"], "stagger": True}}, "num_agents"),
    ],
)
def test_bad_resets(arguments, message):
    maps = numbered(3, drivers=3)
    unchanged_by(lambda env: env.reset(**arguments), ConfigError, message, map_dir=maps)


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("observations", lambda buf: buf["observations"][:, :-1].copy()),
        ("observations", lambda buf: buf["observations"].astype(np.float64)),
        ("observations", lambda buf: np.asfortranarray(buf["observations"])),
        ("rewards", lambda buf: read_only(buf["rewards"])),
        ("rewards", lambda buf: np.zeros(17, np.uint8)[1:].view(np.float32)),
        ("rewards", lambda buf: [0.0] * 4),
        ("masks", lambda buf: None),
        ("masks", lambda buf: np.zeros(8, bool)[::2]),
        ("truncations", lambda buf: buf["terminals"]),
        ("actions", lambda buf: np.zeros(5, np.int32)),
    ],
)
def test_a_wrong_buffer_is_named(name, spoil):
    env = Drive(**SMALL)
    names = ("observations", "rewards", "terminals", "truncations", "masks", "actions")
    buf = {key: getattr(env, key).copy() for key in names}
    with pytest.raises(ConfigError, match=name):
        Drive(**SMALL, buf=buf | {name: spoil(buf)})


def test_unusable_paths_are_named_with_the_cause(tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "cut.json").write_text(json.dumps({"objects": [], "roads": []})[:-5])
    write_pack(tmp_path / "whole.pack", [jumble(0)])
    data = (tmp_path / "whole.pack").read_bytes()
    (tmp_path / "cut.pack").write_bytes(data[: len(data) // 2])
    (tmp_path / "shifted.pack").write_bytes(b"\0" + data)
    for name in ("missing", "empty", "cut.json", "cut.pack", "shifted.pack"):
        with pytest.raises(DriveError, match=name) as error:
            started(map_dir=tmp_path / name)
        assert "\n" not in str(error.value)
    with pytest.raises(ConfigError, match="num_maps is 2"):
        Drive(map_dir=tmp_path / "whole.pack", num_maps=2)


@pytest.mark.parametrize("source", [[], "~no-such-user/maps", "maps\0", "x" * 5000])
def test_sources_that_hold_nothing(source):
    with pytest.raises(DriveError):
        Drive(map_dir=source)


def test_a_damaged_map_met_at_a_resample_stops_the_step_and_changes_nothing(tmp_path):
    scenes, path = numbered(9), tmp_path / "scenes.pack"
    scenes[8] = jumble(0)
    write_pack(path, scenes)
    data = bytearray(path.read_bytes())
    data[data.index(build_map(scenes[8])) + 500] ^= 1
    path.write_bytes(data)
    env = started(map_dir=path, num_agents=1, resample_frequency=3)
    with pytest.raises(SceneError, match=r"scenes\.pack.*scene 8"):
        hold(env, steps=300)
    before = env.snapshot()
    with pytest.raises(SceneError, match="damaged"):
        hold(env)
    assert (env.tick, env.snapshot()) == (2, before)


def test_nan_in_a_valid_step_is_named():
    scene = jumble(0)
    scene.tracks.x[2, 5] = np.nan
    with pytest.raises(SceneError, match=r"logged.*x"):
        Drive(map_dir=[scene])


def test_an_unknown_instruction_set_is_refused(monkeypatch):
    monkeypatch.setenv("DRIVE_SIMD", "avx9")
    with pytest.raises(ConfigError, match="DRIVE_SIMD"):
        Drive(**SMALL)


@pytest.fixture(params=["list", "pack"])
def source_of(request, tmp_path):
    def source_of(scenes):
        write_pack(tmp_path / "scenes.pack", scenes)
        return scenes if request.param == "list" else tmp_path / "scenes.pack"

    return source_of


def test_scenes_without_drivers_are_skipped_and_counted(source_of):
    idle = posed([0.0], goal=(1, 0), id="idle")
    env = started(map_dir=source_of([*numbered(1), idle, Scene("void")]), num_agents=30)
    assert env.scene_ids == ["0"] * 30
    assert hold(env)["masks"].all()
    assert set(env.skipped_scenes) == {"idle", "void"}
    with pytest.raises(SceneError, match="within 2 m"):
        env.reset(options={"scenes": ["idle"]})


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"init_steps": 50}, "valid at frame"),
        ({"control_mode": "control_sdc_only"}, "no ego"),
        ({"control_mode": "control_tracks_to_predict"}, "no tracks to predict"),
    ],
)
def test_if_all_scenes_are_skipped_the_error_says_why(source_of, settings, reason):
    with pytest.raises(SceneError, match=reason):
        Drive(map_dir=source_of(numbered(3)), **settings)

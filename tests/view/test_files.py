import pickle

import pytest
from PIL import Image

from drive.cli import main
from drive.errors import ConfigError
from drive.view import record
from tests.helpers import view_scenes as scenes
from tests.helpers.view_scenes import CRASH_STEP, refusal, run_json


@pytest.fixture
def render(tmp_path, capsys):
    def render(scene, name, *flags):
        scene.save(tmp_path / "scene.pack")
        source = ["--policy", "coast", "--map-dir", tmp_path / "scene.pack"]
        run_json(capsys, "render", *source, "--out", tmp_path / name, *flags)
        return tmp_path / name

    return render


def test_gif_and_mp4_have_the_frames_and_the_pace_asked_for(render):
    flags = ["--size", "160x90", "--steps", 24, "--step", 4, "--every", 2, "--speed", 4]
    with Image.open(render(scenes.crash(), "a.gif", *flags)) as gif:
        assert (gif.size, gif.n_frames, gif.info["duration"]) == ((160, 90), 10, 50)
    ffmpeg = pytest.importorskip("imageio_ffmpeg")
    about, *frames = ffmpeg.read_frames(str(render(scenes.crash(), "a.MP4", *flags)))
    assert (about["size"], about["fps"], len(set(frames))) == ((160, 90), 20, 10)


def test_a_video_ends_on_the_crash_that_ends_its_run(tmp_path):
    lone = scenes.scene("lone", scenes.CRASHES, scenes.PARKED)
    record("coast", lone, collision_behavior="remove").save(tmp_path / "a.gif", size=(160, 90))
    with Image.open(tmp_path / "a.gif") as gif:
        assert gif.n_frames == CRASH_STEP + 1


def test_following_the_failure_picks_the_car_and_the_step(render, tmp_path, capsys):
    by_word = render(scenes.crash(), "a.html", "--follow", "failure").read_bytes()
    assert by_word == render(scenes.crash(), "b.html", "--follow", 1, "--step", 21).read_bytes()
    record("coast", map_dir=tmp_path / "scene.pack").save(tmp_path / "c.html", follow="failure")
    assert by_word == (tmp_path / "c.html").read_bytes()
    source = ["--map-dir", tmp_path / "scene.pack", "--out", tmp_path / "d.html"]
    result = run_json(capsys, "render", "--policy", "coast", *source, "--follow", "failure")
    assert (result["steps"], result["follow"]) == (91, 1)


def test_a_scene_object_is_recorded():
    assert record("coast", scenes.crash()).html == record("coast", map_dir=[scenes.crash()]).html


def test_any_name_gets_a_page_unless_it_promises_a_picture(tmp_path):
    replay = record("coast", scenes.crash())
    for name in ("page", "page.txt", "seed-0.5"):
        replay.save(tmp_path / name)
        assert (tmp_path / name).read_bytes() == replay.html.encode()
    with pytest.raises(ValueError, match="must end in"):
        replay.save(tmp_path / "clip.webm")


def test_a_replay_can_be_pickled_without_its_source(tmp_path):
    scenes.crash().save(tmp_path / "a.pack")
    replay = record(lambda seen: [45] * len(seen), map_dir=tmp_path / "a.pack")
    sent = pickle.dumps(replay)
    (tmp_path / "a.pack").unlink()
    assert pickle.loads(sent).html == replay.html


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--out", "a.svg"], "must end in .html"),
        (["--scene", "crsh"], "did you mean 'crash'"),
        (["--follow", "9"], "has no object 9; its agents are 0, 1, 3"),
        (["--follow", "ego"], "names no ego car"),
        (["--step", "92"], "steps 0 to 91"),
        (["--baseline", "nobody"], "nobody"),
        (["--span", "50"], "no effect on a .html"),
        (["--out", "a.png", "--span", "nan"], "is no number"),
        (["--out", "a.png", "--size", "9x9"], "is not WxH"),
    ],
)
def test_refusals_write_nothing(tmp_path, monkeypatch, capsys, flags, message):
    monkeypatch.chdir(tmp_path)
    scenes.crash().save("scene.pack")
    assert message in refusal(
        capsys, "render", "--policy", "coast", "--map-dir", "scene.pack", *flags
    )
    assert [path.name for path in tmp_path.iterdir()] == ["scene.pack"]


@pytest.mark.slow
def test_a_bench_replay_is_under_2_mb(data_dir, tmp_path):
    largest = data_dir / "bench" / "tfrecord-00000-of-01000_402.json"
    out = tmp_path / "replay.html"
    assert main(["render", "--policy", "replay", "--map-dir", str(largest), "--out", str(out)]) == 0
    assert out.stat().st_size < 2_000_000


@pytest.mark.parametrize("kind", ["html", "png", "gif", "mp4"])
def test_python_saves_the_bytes_that_the_command_does(render, tmp_path, kind):
    flags, options = ([], {}) if kind == "html" else (["--size", "64x48"], {"size": (64, 48)})
    rendered = render(scenes.crash(), f"a.{kind}", "--steps", 6, "--follow", 1, "--step", 2, *flags)
    replay = record("coast", map_dir=tmp_path / "scene.pack", follow=1, episode_length=6)
    replay.save(tmp_path / f"b.{kind}", step=2, **options)
    assert (tmp_path / f"b.{kind}").read_bytes() == rendered.read_bytes()


@pytest.mark.parametrize(
    "options", [{"size": 64}, {"center": (1,)}, {"every": 0}, {"speed": "2"}, {"follow": "me"}]
)
def test_a_bad_keyword_is_named(tmp_path, options):
    with pytest.raises(ConfigError, match=next(iter(options))):
        record("coast", map_dir=[scenes.clean()]).save(tmp_path / "a.gif", **options)
    assert list(tmp_path.iterdir()) == []

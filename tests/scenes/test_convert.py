import dataclasses
import json
import os
import resource
import signal
import subprocess
import sys

import pytest

from drive.errors import DriveError
from drive.scenes import convert as conversion
from drive.scenes.convert import convert
from drive.scenes.load import load_scenes
from drive.scenes.pack import Pack, write_pack
from tests.helpers.commands import drive
from tests.helpers.scene_files import (
    pufferdrive,
    record,
    scenario,
    street,
    write_argoverse,
    write_json,
)

IDS = ["a0", "a1", "a2", "abc", "r0", "r1", "s0", "s1", "s2", "town"]


@pytest.fixture
def folder(tmp_path):
    root = tmp_path / "scènes"
    for name in ("a0", "a1", "a2", "s0", "s1", "s2"):
        write_json(root / f"{name}.json")
    write_argoverse(root / "av2")
    (root / "r.tfrecord").write_bytes(b"".join(record(scenario(street(id))) for id in ("r0", "r1")))
    (root / "town.bin").write_bytes(pufferdrive(street(), "1.0"))
    (root / "README").write_text("Ten scenes")
    return root


@pytest.fixture
def expected(folder, tmp_path_factory):
    path = tmp_path_factory.mktemp("expected") / "pack"
    write_pack(path, load_scenes(folder))
    return path.read_bytes()


@pytest.fixture
def out(tmp_path):
    return tmp_path / "packs" / "all.pack"


def kill_midway(folder, out):
    """Convert in a process that gets SIGKILL after six scenes."""
    (folder / "s.json").write_text(json.dumps(street())[:999])
    code = (
        "import os, sys; from drive.scenes.convert import convert\n"
        "convert(sys.argv[1:2], sys.argv[2], on_failure=lambda _: os.kill(os.getpid(), 9))"
    )
    assert subprocess.run([sys.executable, "-c", code, folder, out]).returncode == -signal.SIGKILL
    (folder / "s.json").unlink()


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.slow
def test_any_worker_count_gives_the_same_bytes(capsys, folder, out, expected, workers):
    before = {p: (p.stat().st_mtime_ns, p.stat().st_size) for p in folder.rglob("*")}
    status, result, log = drive(capsys, "convert", folder, "--out", out, "--workers", workers)
    assert (status, result["scenes"], result["failed"], result["ignored_files"]) == (0, 10, [], 1)
    assert (Pack(out).ids, out.read_bytes()) == (IDS, expected)
    assert "10/10 scenes" in log
    assert list(out.parent.iterdir()) == [out]
    assert before == {p: (p.stat().st_mtime_ns, p.stat().st_size) for p in folder.rglob("*")}


def test_bad_files_and_records_are_reported_and_the_rest_is_kept(capsys, folder, out):
    (folder / "a1.json").write_text("{")
    records = [record(scenario(street(id))) for id in ("r0", "r1", "r2", "r3")]
    records[1] = records[1][:50] + b"damage" + records[1][56:]
    (folder / "r.tfrecord").write_bytes(b"".join(records)[:-9])
    status, result, log = drive(capsys, "convert", folder, "--out", out)
    assert (status, len(result["failed"])) == (1, 3)
    assert Pack(out).ids == ["a0", "a2", "abc", "r0", "r2", "s0", "s1", "s2", "town"]
    for line in (
        "a1.json: cut or malformed",
        "r.tfrecord, record 1: ",
        "r.tfrecord: the file is cut",
    ):
        assert line in log


@pytest.mark.slow
def test_a_rerun_after_a_kill_skips_what_is_done(capsys, folder, out, expected, scene):
    scene.save(out)
    kill_midway(folder, out)
    assert Pack(out).ids == ["5eed"]
    status, result, log = drive(capsys, "convert", folder, "--out", out)
    assert (status, result["resumed"], out.read_bytes()) == (0, 6, expected)
    assert log.splitlines()[-1].startswith("convert 100% 10/10")
    assert list(out.parent.iterdir()) == [out]


@pytest.mark.parametrize("name", ["journal", "scenes"])
@pytest.mark.parametrize("damage", [lambda b: b[:-1], lambda b: b[:-40] + b"\1" * 40])
@pytest.mark.slow
def test_a_torn_write_costs_only_its_scene(folder, out, expected, name, damage):
    kill_midway(folder, out)
    file = out.with_name("all.pack.partial") / name
    file.write_bytes(damage(file.read_bytes()))
    assert (convert([folder], out).resumed, out.read_bytes()) == (5, expected)


@pytest.mark.slow
def test_sources_that_changed_meanwhile_are_read_again(folder, out, tmp_path):
    kill_midway(folder, out)
    write_json(folder / "a1.json", street("edited"))
    write_json(folder / "a00.json")
    (folder / "a2.json").unlink()
    write_pack(tmp_path / "fresh", load_scenes(folder))
    assert convert([folder], out).resumed == 4
    assert out.read_bytes() == (tmp_path / "fresh").read_bytes()


@pytest.mark.parametrize("missing", [10, 5000])
@pytest.mark.slow
def test_a_full_disk_loses_nothing(folder, out, expected, missing):
    room = len(expected) - missing
    full = subprocess.run(
        [sys.executable, "-B", "-m", "drive", "convert", folder, "--out", out],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        capture_output=True,
        text=True,
    )
    assert (full.returncode, out.exists()) == (1, False)
    assert "all.pack: cannot be written: File too large; the same command resumes" in full.stderr
    assert "Traceback" not in full.stderr
    assert convert([folder], out).resumed >= 8
    assert out.read_bytes() == expected


def test_two_conversions_cannot_share_a_pack(folder, out, expected):
    def start_another(_):
        with pytest.raises(DriveError, match="another drive convert"):
            convert([folder], out)

    (folder / "s.json").write_text("")
    assert len(convert([folder], out, on_failure=start_another).failures) == 1
    assert out.read_bytes() == expected


def test_packs_merge_and_may_lie_among_their_sources(folder, out, expected):
    inside = folder / "all.pack"
    for _ in range(2):
        convert([folder], inside)
        assert inside.read_bytes() == expected
    convert([inside], out)
    assert out.read_bytes() == expected
    convert([folder / "s2.json", inside, folder / "s2.json"], out)
    assert Pack(out).ids == ["s2", *IDS, "s2"]


def test_map_dir_and_num_maps_choose_the_scenes(capsys, folder, out):
    assert drive(capsys, "convert", "--map-dir", folder, "--env.num-maps", 2, "--out", out)[0] == 0
    assert Pack(out).ids == IDS[:2]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["nowhere", "a0.json", "--out", "p"], "nowhere: no such file"),
        (["a0.json", "--out", "a0.json"], "is a source"),
        ([".", "--out", "a0.json"], "exists and is not a pack"),
        (["a0.json", "--out", "av2"], "exists and is not a pack"),
        (["a0.json", "--out", "a1.json/p"], "cannot be written"),
        (["av2/log_map_archive_abc.json", "--out", "p"], "is the map of an Argoverse 2"),
        (["bad.json", "--out", "p"], "no scene could be converted"),
        (["a0.json", "--out", "new/"], "is a folder"),
        (["a0.json", "--out", "p", "--held-out", "./p"], "cannot share a path"),
        (["a0.json", "--out", "p", "--held-out", "q", "--held-out-share", "1"], "between 0 and 1"),
        (["--out", "p"], "name the scenes"),
    ],
)
def test_a_refused_command_writes_nothing(capsys, folder, monkeypatch, words, cause):
    monkeypatch.chdir(folder)
    (folder / "bad.json").write_text("{")
    before = {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
    status, result, log = drive(capsys, "convert", *words)
    assert (bool(status), result) == (True, None)
    assert cause in log.splitlines()[-1]
    assert before == {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.slow
def test_ray_gives_the_same_bytes_although_a_worker_dies(
    capsys, folder, out, expected, ray_address, monkeypatch
):
    pack_source, deaths = conversion._pack_source, folder.parent / "deaths"

    def die_once(source):
        if source.path.name == "s1.json" and not deaths.exists():
            deaths.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return pack_source(source)

    monkeypatch.setattr(conversion, "_pack_source", die_once)
    (folder / "s.json").write_text("{")
    status, result, _ = drive(capsys, "convert", folder, "--out", out, "--ray", ray_address)
    assert (status, len(result["failed"]), out.read_bytes()) == (1, 1, expected)
    assert int(deaths.read_text()) != os.getpid()
    # The cluster is still there for the next command.
    assert drive(capsys, "convert", folder / "a0.json", "--out", out, "--ray", ray_address)[0] == 0


def test_a_pack_in_its_source_folder_keeps_the_scenes_that_only_it_has(folder, tmp_path):
    inside = tmp_path / "a" / "all.pack"
    convert([folder], inside)
    write_json(inside.with_name("new.json"))
    write_json(inside.with_name("s1.json"))
    for _ in range(2):
        assert convert([inside.parent], inside).kept == 9
        assert sorted(Pack(inside).ids) == sorted([*IDS, "new"])


@pytest.mark.slow
def test_a_held_out_share_goes_by_id_and_seed(capsys, tmp_path):
    ids = [f"s{number}" for number in range(60)]
    write_json(tmp_path / "one.json")
    [scene] = load_scenes(tmp_path / "one.json")

    def split(ids, *flags):
        write_pack(tmp_path / "all", [dataclasses.replace(scene, id=id) for id in ids])
        packs = ["--out", tmp_path / "train", "--held-out", tmp_path / "val"]
        status, result, _ = drive(capsys, "convert", tmp_path / "all", *packs, *flags)
        train, val = Pack(tmp_path / "train").ids, Pack(tmp_path / "val").ids
        assert (status, result["held_out_scenes"], sorted(train + val)) == (
            0,
            len(val),
            sorted(ids),
        )
        return set(val)

    third = ("--held-out-share", 0.3)
    held = split(ids, *third, "--workers", 2)
    assert 10 <= len(held) <= 26
    assert split(ids[:20:-1], *third, "--workers", 1) == held - set(ids[:21])
    assert split(ids, "--workers", 1) < held != split(ids, *third, "--seed", 1, "--workers", 1)


@pytest.mark.parametrize("map_dir", ['["a0.json", "s1.json"]', '{"a0.json" = 1, "s1.json" = 3}'])
def test_several_sources_in_map_dir_are_converted(folder, capsys, monkeypatch, map_dir):
    monkeypatch.chdir(folder)
    assert drive(capsys, "convert", "--env.map_dir", map_dir, "--out", "p")[0] == 0
    assert [scene.id for scene in load_scenes("p")] == ["a0", "s1"]


def test_an_output_that_cannot_be_written_exits_with_1(folder, capsys):
    assert drive(capsys, "convert", folder / "a0.json", "--out", folder / "a1.json/p")[0] == 1

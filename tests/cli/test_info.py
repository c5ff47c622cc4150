import pytest

from drive.cli import main
from drive.scenes.convert import convert
from tests.helpers.commands import drive
from tests.helpers.scene_files import street, write_json


@pytest.fixture
def folder(tmp_path):
    parked = street("parked")
    for item in parked["objects"][1:]:
        item["goalPosition"] = item["position"][0]
    write_json(tmp_path / "in" / "parked.json", parked)
    write_json(tmp_path / "in" / "moving.json")
    (tmp_path / "in" / "notes.txt").write_text("to do")
    return tmp_path / "in"


def test_a_folder_and_its_pack_tell_the_same(capsys, folder, tmp_path):
    convert([folder], tmp_path / "pack")
    for path, formats in ((folder, {"Waymo JSON": 2}), (tmp_path / "pack", {"pack": 2})):
        status, report, _ = drive(capsys, "info", path)
        assert (status, report["scenes"], report["formats"]) == (0, 2, formats)
        assert report["objects"] == {"vehicle": 4, "pedestrian": 2}
        assert (report["roads"]["lane"], report["signals"]) == (4, 2)
        assert report["controllable_agents"] == 2
        ((id, reason),) = [(scene["id"], scene["reason"]) for scene in report["skipped"]]
        assert id == "parked"
        assert "goal" in reason


def test_env_settings_change_who_is_controllable(capsys, folder):
    words = ("--map-dir", folder, "--env.control-mode", "control_sdc_only", "--workers", 2)
    assert drive(capsys, "info", *words)[1]["controllable_agents"] == 1


def test_the_text_lists_skipped_bad_and_ignored_files(capsys, folder):
    (folder / "cut.json").write_text("{")
    assert main(["info", str(folder)]) == 1
    text = capsys.readouterr().out
    for part in ("2 (2 Waymo JSON)", "  parked: ", "cut.json: cut or", "notes.txt: a text file"):
        assert part in text


def test_a_file_that_is_no_scene_is_refused_in_a_line(capsys, folder):
    status, _, log = drive(capsys, "info", folder / "notes.txt")
    assert (status, log) == (1, f"drive: error: {folder}/notes.txt: is a text file, not a scene\n")

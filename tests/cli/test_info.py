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


@pytest.mark.slow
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


def test_what_was_left_out_is_told_for_a_file_and_for_its_pack(capsys, tmp_path):
    file = street()
    file["roads"][2]["type"] = "other"
    path = write_json(tmp_path / "edited.json", file)
    convert([path], tmp_path / "pack")
    note = "left out 1 roads of type 'other'"
    for source in (path, tmp_path / "pack"):
        status, report, _ = drive(capsys, "info", source)
        assert (status, report["details"][0]["notes"], report["warnings"]) == (0, [note], [])
        assert report["notes"] == [{"id": "5eed", "file": str(source), "text": note}]
    main(["info", str(path)])
    assert f"notes: 1\n  5eed: {note}" in capsys.readouterr().out


@pytest.mark.parametrize(("lift", "where"), [(65, "above"), (-65, "below")])
def test_objects_far_off_the_height_of_their_roads_are_warned_of(capsys, tmp_path, lift, where):
    file = street()
    for item in file["objects"][1:]:
        item["position"] = [p | {"z": p["z"] + lift} for p in item["position"]]
    assert main(["info", str(write_json(tmp_path / "lifted.json", file))]) == 0
    assert f"2 of 3 objects lie far {where} the roads (about 65 m)" in capsys.readouterr().out

    lane = file["roads"][0]
    deck = [p | {"x": p["x"] + dx, "z": p["z"] + lift} for dx in (0, 50) for p in lane["geometry"]]
    file["roads"].append({"type": "lane", "geometry": deck})
    assert drive(capsys, "info", write_json(tmp_path / "bridge.json", file))[1]["warnings"] == []

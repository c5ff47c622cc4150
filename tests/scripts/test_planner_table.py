import importlib
import sys

from drive.scenes.pack import write_pack
from tests.helpers.running import ROOT
from tests.helpers.scenes import line, logged


def test_it_prints_a_row_for_each_driver(tmp_path, monkeypatch, capsys):
    lane = line("lane", (-100, 0), (900, 0), speed_limit=12.0)
    scene = logged([range(91)], roads=[lane], goal=(90, 0))
    scene.ego_index = 0
    write_pack(tmp_path / "a.pack", [scene])
    monkeypatch.syspath_prepend(ROOT / "scripts")
    monkeypatch.setattr(sys, "argv", ["planner_table.py", str(tmp_path / "a.pack")])
    importlib.import_module("planner_table").main()
    rows = [row.split(" | ") for row in capsys.readouterr().out.splitlines()[2:]]
    assert [row[2] for row in rows if row[1] == "`coast`"] == ["1.000"] * 2

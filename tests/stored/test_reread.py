"""A snapshot of release 0.2.0 restores on files that today's readers turn into other scenes.

Each sample is that release's env with `SETTINGS`, after 20 steps of the reactive driver.
"""

import numpy as np
import pytest

from drive import Drive, load_scenes
from drive.errors import FormatError
from drive.storage.snapshot import Snapshot
from tests.stored.facts import SAMPLES

SETTINGS = {"num_agents": 4, "observation": "rays", "traffic": "idm", "traffic_per_world": 4}
FILES = [SAMPLES / "reread-0.2.0" / name for name in ("speed_zone.xodr", "flashing_light.json")]


@pytest.mark.parametrize("converted", [False, True])
@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_its_cars_are_where_they_were_and_drive_on(file, converted, tmp_path):
    data = file.with_suffix(".bin").read_bytes()
    load_scenes(file)[0].save(tmp_path / "new.pack")
    env = Drive(map_dir=tmp_path / "new.pack" if converted else file, **SETTINGS)
    env.restore(data)
    assert Snapshot.decode(data).scenes.playing != Snapshot.decode(env.snapshot()).scenes.playing
    state = np.column_stack([env.state()[name] for name in ("x", "y", "speed")])
    assert state == pytest.approx(np.loadtxt(file.with_suffix(".txt"), ndmin=2), abs=2e-3)
    for _ in range(70):
        env.step(env.idm_actions())
        assert not {"collision", "offroad", "wrong_way"} & set(env.events()["kind"])
    assert env.state()["speed"].max() > 1


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_it_is_refused_where_its_cars_do_not_belong(file, tmp_path):
    [scene] = load_scenes(file)
    for road in scene.roads:
        road.points[:, :2] = road.points[:, 1::-1]
    scene.save(tmp_path / "mirrored.pack")
    with pytest.raises(FormatError, match="other maps"):
        Drive(map_dir=tmp_path / "mirrored.pack", **SETTINGS).restore(
            file.with_suffix(".bin").read_bytes()
        )

"""Small scenes whose outcome under `coast` can be worked out on paper."""

import json

import numpy as np

from drive.cli import main
from drive.policies.playback import Player
from drive.scenes.scene import Light, Road, Scene, Signal, Tracks
from drive.view.recording import record_run

HOSTILE = "=1+1 </script><!--<img src=x onerror=\"document.title='run'\"> $data $(x) é"


def street(z=0.0, turned=False):
    """Two lanes along x (or y) at +-2 m, between edges at +-6 m."""

    def road(kind, across, way=1, **more):
        points = [(-x * way, across, z) for x in (100, -100)]
        return Road(kind, [(-y, x, z) for x, y, z in points] if turned else points, **more)

    return [
        road("lane", -2),
        road("lane", 2),
        road("road_line", 0, subtype=11),
        road("road_edge", -6),
        road("road_edge", 6, way=-1),
    ]


def scene(id, *cars, roads=None):
    """Each car is x, y, speed along x, goal x and goal y."""
    x, y, speed, *goal = np.transpose(cars)
    tracks = Tracks.from_poses(x, y, speed=speed, goal=np.transpose(goal))
    tracks.expert = np.zeros(len(cars), bool)
    return Scene(id, street() if roads is None else roads, tracks)


ARRIVES = (0, -2, 10, 30.5, -2)  # within 2 m of its goal after 29 steps
CRASHES = (0, 2, 10, 60.5, 2)  # into PARKED after 21 steps, and drives on to its goal
PARKED = (25, 2, 0, 25, 2)
STANDS = (-30, -2, 0, -10, -2)
CRASH_STEP = 21


def clean(id="clean"):
    return scene(id, ARRIVES)


def crash(id="crash"):
    return scene(id, ARRIVES, CRASHES, PARKED, STANDS)


def pile_up(id="pile-up"):
    """Cars 0 and 1 hit the parked cars 2 and 3 on the same step."""
    return scene(id, CRASHES, (0, -2, 10, 60.5, -2), PARKED, (25, -2, 0, 25, -2), STANDS)


def red_light(id="red"):
    made = scene(id, ARRIVES)
    made.signals = [Signal(np.array([15.0, -2, 0]), np.array([Light.RED], np.uint8), cyclic=True)]
    return made


def wrong_way(id="wrong way"):
    """Both lanes run against the car."""
    lanes = [Road("lane", [(100, y, 0), (-100, y, 0)]) for y in (-2, 2)]
    return scene(id, (0, -2, 10, 60.5, -2), roads=lanes + street()[2:])


def logged(id="logged", steps=91, drift=0.0):
    """A car at 10 m/s whose log moves `drift` m/s to the left, and a parked one."""
    made = scene(id, (0, -2, 10, steps - 1, -2), PARKED)
    tracks = made.tracks
    for name in ("x", "y", "z", "heading", "vx", "vy", "valid"):
        setattr(tracks, name, np.repeat(getattr(tracks, name), steps, axis=1))
    tracks.x[0] = np.arange(steps)
    tracks.y[0] += drift * np.arange(steps) / 10
    tracks.source_id += 700
    return made


def brake(observations):
    """As hard as it can, straight on, and then in reverse."""
    return [6] * len(observations)


def recorded(scene, policy="coast", follow=None, **settings):
    player = Player(policy, 0, {"map_dir": [scene], **settings})
    return record_run(player, scene.id, observations=True, follow=follow)


def run_json(capsys, *words):
    capsys.readouterr()
    assert main([*map(str, words), "--json"]) == 0, capsys.readouterr().err
    return json.loads(capsys.readouterr().out)


def refusal(capsys, *words):
    assert main(list(map(str, words))) != 0
    return capsys.readouterr().err

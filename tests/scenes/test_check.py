import numpy as np
import pytest

from drive.errors import SceneError
from drive.scenes import limits
from drive.scenes.check import check_scene
from drive.scenes.scene import Light, Road, Scene, Signal, Tracks


def edit(scene, path, value):
    *parents, last = [int(part) if part.isdigit() else part for part in path.split(".")]
    for part in parents:
        scene = scene[part] if isinstance(part, int) else getattr(scene, part)
    if isinstance(last, int):
        scene[last] = value
    else:
        setattr(scene, last, value)


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        ("id", "", "id must be"),
        ("id", 7, "id must be"),
        ("id", "a\nb", "id must be"),
        ("id", "é" * 200, "400 bytes of id"),
        ("tracks", None, "must be a Tracks"),
        ("tracks.x", [[0.0]], "tracks.x must be a NumPy array"),
        ("tracks.y", np.zeros((3, 90)), r"tracks.y must have shape \[3, 91\]"),
        ("tracks.z", np.zeros((3, 91), complex), "tracks.z must hold numbers"),
        ("tracks.valid", np.ones((3, 91)), "tracks.valid must hold booleans"),
        ("tracks.valid", np.ones(3, bool), "tracks.valid must have shape"),
        ("tracks.valid", np.ones((3, 0), bool), "no steps"),
        ("tracks.valid", np.ones((limits.MAX_OBJECTS + 1, 1), bool), "4,097 objects exceed"),
        ("tracks.valid", np.ones((1, limits.MAX_STEPS + 1), bool), "10,001 steps exceed"),
        ("tracks.valid", np.ones((2001, 2000), bool), "object steps exceed"),
        ("tracks.x.1.7", np.nan, r"tracks.x\[1, 7\] is NaN"),
        ("tracks.heading.1.7", np.inf, r"tracks.heading\[1, 7\] is inf"),
        ("tracks.vy.2.0", -2000, r"tracks.vy\[2, 0\] is -2000"),
        ("tracks.y.2.0", 20_000, "along y, which exceeds"),
        ("tracks.length.0", -1, r"tracks.length\[0\]"),
        ("tracks.height.0", np.nan, r"tracks.height\[0\]"),
        ("tracks.goal.2.1", np.nan, r"tracks.goal\[2, 1\]"),
        ("tracks.goal", np.zeros((3, 2)), "tracks.goal must have shape"),
        ("tracks.type.0", 4, r"tracks.type\[0\] is 4"),
        ("tracks.source_id", np.zeros(3), "source_id must hold integers"),
        ("tracks.expert", np.zeros(2, bool), "expert must have shape"),
        ("roads", None, "roads must be a list"),
        ("roads.1", "lane", r"roads\[1\] must be a Road"),
        ("roads.1.kind", "street", r"roads\[1\].kind is 'street'"),
        ("roads.1.points", np.zeros((2, 2)), r"roads\[1\].points must have shape \[n, 3\]"),
        ("roads.1.points", np.zeros((0, 3)), "points is empty"),
        ("roads.1.points", np.broadcast_to(0.0, (limits.MAX_POINTS, 3)), "road points exceed"),
        ("roads.2.points.1.0", np.nan, r"roads\[2\].points\[1, 0\] is NaN"),
        ("roads.2.points.1.0", -10_000, "along x, which exceeds"),
        ("roads.0.id", 2**63, r"roads\[0\].id"),
        ("roads.0.subtype", "bike", "subtype must be an integer"),
        ("roads.0.speed_limit", np.nan, "speed_limit must be"),
        ("roads.0.width", None, "width must be"),
        ("roads.0.links", 101, "links must be a list"),
        ("roads.0.links", (1.5,), r"links\[0\] must be an integer"),
        ("signals.0.states.0", 9, r"states\[0\] is 9"),
        ("signals.0.states", np.zeros(0, np.uint8), "states is empty"),
        ("signals.0.stop_point.2", np.inf, r"stop_point\[2\] is inf"),
        ("signals.0.lane_id", None, "lane_id must be an integer"),
        ("signals.0.cyclic", "no", "cyclic must be True or False"),
        ("ego_index", 3, "ego_index is 3, but there are 3 objects"),
        ("ego_index", -1, "ego_index is -1"),
        ("tracks_to_predict", (0, 5), "tracks_to_predict is 5"),
        ("spawn_drivers", 3, "spawn_drivers must be"),
    ],
)
def test_a_wrong_edit_is_refused_by_field(scene, path, value, cause):
    edit(scene, path, value)
    with pytest.raises(SceneError, match=f"^my file: .*{cause}"):
        check_scene(scene, "my file")


def test_only_valid_steps_and_objects_that_appear_are_looked_at(scene):
    scene.tracks.valid[0] = False
    for name in ("x", "heading", "goal", "length"):
        getattr(scene.tracks, name)[0] = np.nan
    scene.tracks.y[0] = -1e7
    check_scene(scene)
    scene.tracks.valid[0, 5] = True
    with pytest.raises(SceneError, match=r"scene '5eed': .*x\[0, 5\]"):
        check_scene(scene)


def test_a_signal_takes_plain_lists_as_a_road_does():
    signal = Signal((20, 1), [Light.RED, Light.GREEN])
    check_scene(Scene("a", signals=[signal]))
    assert (signal.stop_point.tolist(), signal.states.tolist()) == ([20, 1, 0], [1, 3])


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: Tracks.from_poses([1, 2], y=[1, 2, 3]), "y must be one value or 2"),
        (lambda: Tracks.from_poses([1, 2], goal=[1, 2, 3, 4]), "goal must be one point or 2"),
        (lambda: Tracks.from_poses([1, 2], goal=50), "goal must be one point or 2"),
        (lambda: Tracks.from_poses([1, 2], type="vehicle"), "type must be an array of numbers"),
        (lambda: Road("lane", [(0, 0), (1,)]), "points must be an array of numbers"),
        (lambda: Signal((0, 0), ["red"]), "states must be an array of numbers"),
    ],
)
def test_a_wrong_argument_is_refused_by_name(build, cause):
    with pytest.raises(SceneError, match=cause):
        build()


def test_anything_but_a_scene_is_refused():
    check_scene(Scene("a", [Road("lane", [(0, 0), (9, 0)])], Tracks.from_poses([1, 2])))
    with pytest.raises(SceneError, match="expected a Scene, got dict"):
        check_scene({})


def test_a_list_past_its_limit_is_named_with_its_road(scene, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINKS", 2)
    scene.roads[0].links = (1, 2, 3)
    with pytest.raises(SceneError, match=r"roads\[0\]\.links has 3 entries, .* limit of 2$"):
        check_scene(scene)

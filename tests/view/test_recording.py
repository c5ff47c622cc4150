import numpy as np
import pytest

from drive._core import RAY_ANGLES
from drive.evaluation import evaluate
from tests.helpers import view_scenes as scenes
from tests.helpers.view_scenes import recorded


def observed_in(scene, **settings):
    return recorded(scene, **settings).policies[0].observed


def test_a_recording_is_the_run_that_eval_scores():
    recording = recorded(scenes.crash(), "random")
    assert recording.totals == evaluate("random", map_dir=[scenes.crash()]).totals["crash"]
    rewards = sum(frame.rewards.sum() for frame in recording.frames)
    assert rewards == pytest.approx(recording.totals["episode_return"])


def test_slots_are_put_back_where_they_are_in_the_world():
    scene = scenes.crash()
    scene.tracks.heading[:2, 0] = 0.3, -0.1
    observed = observed_in(scene, episode_length=5)
    arrays = observed.arrays()
    assert arrays["partners"][: arrays["partners_count"][0]].tolist() == [1, 2, 3]
    ends, kinds = observed.segments()
    for kind, across in enumerate((0, 2, 6)):
        assert np.unique(np.abs(ends[kinds == kind, :, 1])) == pytest.approx([across])


def test_rays_are_distances():
    arrays = observed_in(scenes.crash(), observation="rays", episode_length=1).arrays()
    edges, objects = (arrays[name].reshape(3, -1)[1] for name in ("edge_rays", "object_rays"))
    sines = np.sin(RAY_ANGLES)
    expected = np.minimum(np.where(sines > 0, 4, 8) / np.abs(sines).clip(1e-9), 50)
    assert edges == pytest.approx(expected, abs=0.01)
    assert objects[np.argmin(np.abs(RAY_ANGLES))] == pytest.approx(25 - 4.5 / 2, abs=0.05)


def test_a_long_run_keeps_fewer_observations_but_all_of_the_followed_car(monkeypatch):
    monkeypatch.setattr("drive.view.observations._MOST_SAMPLES", {"vector": 20})
    arrays = observed_in(scenes.crash(), follow=3, episode_length=20).arrays()
    assert arrays["frame"][arrays["id"] == 0].tolist() == list(range(0, 20, 3))
    assert arrays["frame"][arrays["id"] == 3].tolist() == list(range(20))


@pytest.mark.parametrize(("follow", "counts"), [("failure", [10, 30, 10]), ("auto", [29, 10, 10])])
def test_a_car_that_is_chosen_to_be_followed_keeps_all_of_its_observations(
    monkeypatch, follow, counts
):
    monkeypatch.setattr("drive.view.observations._MOST_SAMPLES", {"vector": 30})
    arrays = observed_in(scenes.crash(), follow=follow, episode_length=30).arrays()
    assert [(arrays["id"] == id).sum() for id in (0, 1, 3)] == counts

"""A replay shows what the followed car could see."""

import base64
import io

import numpy as np
import pytest
from PIL import Image

from drive.view import record
from tests.helpers import env_classes
from tests.helpers.browser import find, pixels_of
from tests.helpers.scenes import behind_a_lorry
from tests.helpers.view_scenes import crash, recorded, red_light

APPEARS = 19  # The pedestrian clears the lorry's front corner at this step.


def test_sight_is_known_at_every_step_and_kept_for_an_episodes_last(monkeypatch):
    monkeypatch.setattr("drive.view.observations._MOST_SAMPLES", {"vector": 5})
    recording = recorded(behind_a_lorry(), occlusion=True, episode_length=25)
    assert list(recording.sight.seen_by(0)) == [{0, 1}] * APPEARS + [{0, 1, 2}] * (26 - APPEARS)
    arrives = list(recorded(crash(), field_of_view=90).sight.seen_by(0))
    assert (arrives[0], arrives[29], arrives[30]) == ({0, 2}, {0}, set())
    assert recorded(crash(), position_noise=1.0, episode_length=1).sight is None


def test_noisy_partners_are_known_for_who_they_are():
    [policy] = recorded(crash(), position_noise=10.0, episode_length=20).policies
    arrays = policy.observed.arrays()
    firsts = np.repeat(arrays["id"], arrays["partners_count"]) == 0
    assert arrays["partners"][firsts][:30].tolist() == [1, 2, 3] * 10
    assert arrays["partners_error_y"].std() == pytest.approx(10, rel=0.2)


def test_a_picture_has_hidden_objects_faint(tmp_path):
    replay = record("coast", behind_a_lorry(), occlusion=True, episode_length=25)

    def pedestrian(step, follow):
        replay.save(tmp_path / "a.png", step=step, follow=follow, size=(800, 200), span=44)
        return len(pixels_of((tmp_path / "a.png").read_bytes(), "pedestrian"))

    assert 5 * pedestrian(APPEARS - 1, 0) < min(pedestrian(APPEARS, 0), pedestrian(5, 1))


@pytest.mark.slow
def test_the_page_has_hidden_objects_faint(show):
    page = show(behind_a_lorry(), f"#step={APPEARS - 1}&car=0", occlusion=True, field_of_view=120)
    assert page.text_content("#about").endswith("occlusion, 120° view")
    assert "not seen" in page.locator("#legend li").all_text_contents()
    faint = len(find(page, "pedestrian"))
    page.keyboard.press("o")
    assert len(find(page, "pedestrian")) > 5 * faint
    page.keyboard.press("o")
    page.keyboard.press("ArrowRight")
    assert len(find(page, "pedestrian")) > 5 * faint


@pytest.mark.slow
def test_the_panel_has_the_cars_picture(show):
    def picture():
        png = base64.b64decode(page.get_attribute("#picture img", "src").partition(",")[2])
        assert Image.open(io.BytesIO(png)).size == (48, 48)
        return png

    page = show(red_light(), "#step=0&car=0", observation="raster", raster_size=48, raster_span=48)
    assert page.text_content("#note") == "Its picture: 48 pixels over 48 m"
    assert pixels_of(picture(), "followed").mean(axis=0) == pytest.approx((23.5, 23.5), abs=0.6)
    assert pixels_of(picture(), "red")[:, 1].mean() == pytest.approx(24 - 15, abs=1)
    page.keyboard.press("Shift+ArrowRight")
    assert pixels_of(picture(), "red")[:, 1].mean() == pytest.approx(24 - 5, abs=1)
    assert len(pixels_of(page.locator("#picture").screenshot(), "followed")) > 100
    page.keyboard.press("Escape")
    assert page.is_hidden("#picture")


@pytest.mark.slow
def test_an_env_class_with_an_observation_of_its_own_still_has_a_page(show):
    page = show(behind_a_lorry(), "#step=5&car=0", env_class=env_classes.Picture, occlusion=True)
    assert page.text_content("#status") == "driving"
    legend = page.locator("#legend li").all_text_contents()
    assert "not seen" in legend and "object seen" not in legend

"""A map may take as much work as its lanes are long, and a tangle is refused."""

import numpy as np
import pytest

from drive import Scene
from drive._core import Map
from drive.errors import SceneError
from drive.scenes.maps import build_map
from tests.helpers.scenes import line

pytestmark = pytest.mark.slow


def star(x, y, lanes):
    """Lanes of 100 m that all cross in one place."""
    ends = 50 * np.exp(1j * np.pi * np.arange(lanes) / lanes)
    return [
        line("lane", (x - end.real, y - end.imag), (x + end.real, y + end.imag), links=())
        for end in ends
    ]


def test_a_city_of_many_junctions_is_indexed():
    lanes = [lane for i in range(120) for lane in star(i % 30 * 150, i // 30 * 150, 48)]
    assert len(Map(build_map(Scene("city", lanes))).lanes()) == len(lanes)


def test_as_many_lanes_in_one_tangle_are_refused_with_advice():
    with pytest.raises(SceneError, match="too tangled to index: crop the map"):
        build_map(Scene("tangle", star(0, 0, 120 * 48)))

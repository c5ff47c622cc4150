"""How much the drivers of a scene have to interact, from its logs alone."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from drive.errors import ConfigError, SceneError
from drive.scenes.scene import LOG_DT, USUAL_SIZES, ObjectType, Scene

_STRIDE = 5  # frames between the moments that are looked at
_LOOK_AHEAD = 10  # moments, which are 5 s
_SHORTEST_TRIP = 2.0  # metres; a vehicle that starts nearer to its goal is no driver
_OTHER_LEVEL = 3.0  # metres above or below, as on a bridge


def interaction(scene: Scene) -> float | None:
    """How many of two easy ways another object denied a logged driver, on average: from 0 to 2.

    One is to keep, for 5 s, the velocity that it had at any moment. The other is to go straight and
    steadily from its first place to its last. Drivers are the vehicles of the first frame that go
    somewhere, and a scene without one gives None.
    """
    tracks = scene.tracks
    if not len(tracks) or tracks.steps <= _STRIDE:
        return None
    x, y, z, heading, vx, vy = (
        np.where(tracks.valid, log, np.nan)[:, ::_STRIDE]
        for log in (tracks.x, tracks.y, tracks.z, tracks.heading, tracks.vx, tracks.vy)
    )
    sizes = np.column_stack([tracks.length, tracks.width])
    length, width = np.where(sizes > 0, sizes, USUAL_SIZES[tracks.type, :2]).T[..., None]
    trips = np.hypot(tracks.goal[:, 0] - x[:, 0], tracks.goal[:, 1] - y[:, 0])
    drivers = np.flatnonzero((tracks.type == ObjectType.VEHICLE) & (trips >= _SHORTEST_TRIP))
    places, velocities = x + 1j * y, vx + 1j * vy

    def meets_another(own: int, path: Any, facing: Any, when: slice) -> bool:
        """Whether the driver would touch an object if it were on `path` at those moments."""
        offsets = (places[:, when] - path) * np.exp(-1j * facing)
        touches = (
            (np.abs(offsets.real) < (length + length[own]) / 2)
            & (np.abs(offsets.imag) < (width + width[own]) / 2)
            & ~(np.abs(z[:, when] - z[own, when]) > _OTHER_LEVEL)  # A z of NaN is on the road.
        )
        touches[own] = False
        return bool(touches.any())

    denied = 0
    for own in map(int, drivers):
        denied += any(
            meets_another(own, kept, heading[own, :-lag], slice(lag, None))
            for lag in range(1, _LOOK_AHEAD + 1)
            for kept in [places[own, :-lag] + velocities[own, :-lag] * (lag * _STRIDE * LOG_DT)]
        )
        last = np.flatnonzero(~np.isnan(x[own]))[-1]
        straight = np.linspace(places[own, 0], places[own, last], last + 1)
        denied += meets_another(
            own, straight, np.angle(straight[-1] - straight[0]), slice(last + 1)
        )
    return denied / len(drivers) if len(drivers) else None


def check_share(share: float) -> float:
    if isinstance(share, bool) or not isinstance(share, Real) or not 0 < share <= 1:
        raise ConfigError(f"hardest must be a share above 0 and at most 1, not {share!r}")
    return float(share)


def hardest_of(
    ids: Sequence[str], interactions: Sequence[float | None], share: float, source: str
) -> list[int]:
    """The indices, in order, of that share of the scenes with logs, rounded up. Ties go by id."""
    ranked = sorted(
        (-value, ids[index], index) for index, value in enumerate(interactions) if value is not None
    )
    if not ranked:
        raise SceneError(
            f"hardest ranks scenes by their logs, and none in {source} has a logged driver: "
            "give recorded scenes, such as Waymo's or Argoverse's"
        )
    count = max(1, math.ceil(round(share * len(ranked), 6)))  # 0.07 * 100 is a little over 7.
    return sorted(index for *_, index in ranked[:count])

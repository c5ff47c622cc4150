"""Who can be seen, by Shapely: what is left of a box once the shadows are taken away."""

import numpy as np
import shapely

from tests.helpers.reference import sight
from tests.helpers.reference.contact import corners

_FAR = 1e4


def boxes(ego, others, margin=0.0):
    """`[others, 4]` corners, in the ego's frame."""
    length, width = others["length"] + 2 * margin, others["width"] + 2 * margin
    outline = corners(others["x"], others["y"], others["heading"], length, width)
    return sight.seen_by(ego, sight.flat(outline))


def polygons(points):
    return shapely.polygons(np.stack([points.real, points.imag], axis=-1))


def shadows(outlines):
    """Each box together with all that lies behind it."""
    between = outlines + np.linspace(0, 1, 5)[:, None, None] * (np.roll(outlines, 1, 1) - outlines)
    points = np.concatenate([outlines, *(_FAR * between / abs(between))], axis=1)
    return shapely.convex_hull(shapely.multipoints(np.stack([points.real, points.imag], axis=-1)))


def visible(ego, others, hides, field_of_view, margin):
    """Whether any part of each box is in view, if those that hide are `margin` metres larger."""
    half = np.radians(field_of_view / 2) - margin / 50
    blind = polygons(np.append(0, _FAR * np.exp(1j * np.linspace(half, 2 * np.pi - half, 30))))
    cast, left = shadows(boxes(ego, others, margin)), polygons(boxes(ego, others))
    if field_of_view < 360:
        left = shapely.difference(left, blind)
    for index in np.flatnonzero(hides):
        behind = np.arange(len(left)) != index
        left[behind] = shapely.difference(left[behind], cast[index])
    return shapely.area(left) > 1e-9

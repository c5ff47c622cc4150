"""nuPlan's rule of fault, with Shapely, for boxes that keep their speeds and headings."""

import numpy as np
import shapely

from tests.helpers.reference.contact import corners

MOMENTS = 400  # at which a second is searched for the first contact


def place(box, seconds):
    return box["x"] + 1j * box["y"] + box["speed"] * seconds * np.exp(1j * box["heading"])


def outline(box, seconds, margin=0.0):
    at = place(box, seconds)
    sizes = (box[key] + 2 * margin for key in ("length", "width"))
    return shapely.polygons(corners(at.real, at.imag, box["heading"], *sizes))


def first_contact(own, other, seconds, margin=0.0):
    """The time at which two boxes first touch, or None."""
    times = np.linspace(0, seconds, int(MOMENTS * seconds))
    for _ in range(2):
        touching = shapely.intersects(outline(own, times, margin), outline(other, times))
        if not touching.any():
            return None
        first = touching.argmax()
        times, time = np.linspace(times[max(first - 1, 0)], times[first], 50), times[first]
    return time


def at_fault(own, other, time, lanes, margin):
    """The verdict, and the question that gave it. `margin` tilts each test against `own`."""
    if abs(own["speed"]) <= 0.05:
        return False, "stands"
    if abs(other["speed"]) <= 0.05:
        return True, "other stands"
    going = np.exp(1j * own["heading"]) * np.sign(own["speed"])
    centre = place(own, time)
    rear_axle = centre - max(0.3 * own["length"], 0.3) * going
    if abs(np.angle((place(other, time) - rear_axle) / going)) > np.radians(150) + margin:
        return False, "behind"
    ends = centre + going * (own["length"] / 2 + np.array([0.5j, -0.5j]) * own["width"])
    front = shapely.linestrings(ends.real, ends.imag)
    if front.distance(outline(other, time)) < 0.03 + margin:
        return True, "front"
    within = any(lane.contains(outline(own, time, margin)) for lane in lanes)
    return not within, "in lane" if within else "across lanes"

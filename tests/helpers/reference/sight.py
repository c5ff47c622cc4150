"""What an agent sees, by brute force. Points of the plane are complex numbers."""

import numpy as np

from tests.helpers.reference.contact import corners

RANGE = 50.0


def place(entry):
    return entry["x"] + 1j * entry["y"]


def facing(entry):
    return np.exp(1j * np.asarray(entry["heading"], float))


def flat(points):
    return points[..., 0] + 1j * points[..., 1]


def seen_by(ego, points):
    """With x ahead of the ego and y to its left."""
    return (points - place(ego)) / facing(ego)


def partners(ego, others):
    """The features of all the others, nearest first."""
    at, turn = seen_by(ego, place(others)), facing(others) / facing(ego)
    features = {"x": at.real, "y": at.imag, "cos": turn.real, "sin": turn.imag}
    features |= {name: others[name] for name in ("length", "width")}
    features |= {"speed": others["speed"].clip(-50, 50), "z": others["z"] - ego["z"]}
    order = np.argsort(abs(at))
    return {name: values[order] for name, values in features.items()}


def ray_distances(ends, angles, sideways=0.0):
    """`[rays, segments]`: how far rays from the origin, moved `sideways`, run to `ends [n, 2]`."""
    turned = ends / np.exp(1j * np.asarray(angles))[:, None, None] - 1j * sideways
    a, b = turned[..., 0], turned[..., 1]
    with np.errstate(divide="ignore", invalid="ignore"):
        along = a.real + (b.real - a.real) * a.imag / (a.imag - b.imag)
    return np.where((a.imag * b.imag <= 0) & (along >= 0), along, np.inf)


def box_distances(ego, others, angles, margin=0.0):
    """`[rays, others]`, and 0 for a box that the ego's centre is inside."""
    length, width = others["length"] + 2 * margin, others["width"] + 2 * margin
    outline = seen_by(
        ego, flat(corners(others["x"], others["y"], others["heading"], length, width))
    )
    sides = np.stack([outline, np.roll(outline, 1, axis=1)], -1).reshape(-1, 2)
    distances = ray_distances(sides, angles).reshape(len(angles), -1, 4).min(2)
    centre = seen_by(others, place(ego))
    return np.where((abs(centre.real) < length / 2) & (abs(centre.imag) < width / 2), 0, distances)


def closing_speeds(ego, others, angles):
    """`[rays, others]`: the relative velocity along each ray."""
    relative = ego["speed"] - others["speed"] * facing(others) / facing(ego)
    return (relative / np.exp(1j * np.asarray(angles))[:, None]).real


def distance_to(points, ends):
    """From each point to the nearest of the segments `ends [n, 2]`."""
    start, span = ends[:, 0], ends[:, 1] - ends[:, 0]
    offsets = points[:, None] - start
    share = (offsets * span.conj()).real / np.maximum(abs(span) ** 2, 1e-18)
    return abs(offsets - share.clip(0, 1) * span).min(1, initial=np.inf)

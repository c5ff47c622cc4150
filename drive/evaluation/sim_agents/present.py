"""A scene as it is known at the present step, and the paths of what no policy drives."""

import dataclasses

import numpy as np
from numpy.typing import NDArray

from drive.scenes.scene import LOG_DT, LOGS, PRESENT_STEP, Floats, Light, ObjectType, Scene, Tracks

FUTURE = 80  # steps
SECONDS = FUTURE * LOG_DT
POSE = ("x", "y", "z", "heading")
PARKED_WITHIN = 2.0  # metres of the goal; the core gives such an object no row
_FAST_WALK = 2.5  # m/s; only one who is already faster goes faster
_PACES = (0.8, 1.2)
_MOST_VEER = 0.05  # rad/s


def uniform(generator: np.random.PCG64, low: float, high: float, *shape: int) -> Floats:
    """From raw words, which are the same in every NumPy."""
    return np.asarray(low + (high - low) * (generator.random_raw(shape) / 2.0**64))


def has_future(tracks: Tracks) -> bool:
    """The test split has none."""
    return bool(tracks.valid[:, PRESENT_STEP + 1 :].any())


def is_driven(tracks: Tracks) -> NDArray[np.bool_]:
    return np.isin(tracks.type, (ObjectType.VEHICLE, ObjectType.CYCLIST)) & ~tracks._scripted()


def present(scene: Scene, logged_goals: bool) -> Scene:
    """With logs of one step. A goal that is not the logged one is where the velocity leads."""
    tracks, now = scene.tracks, slice(PRESENT_STEP, PRESENT_STEP + 1)
    kept = tracks.valid[:, PRESENT_STEP]
    cut = Tracks(
        **{name: getattr(tracks, name)[kept, now] for name in (*LOGS, "valid")},
        **{
            name: getattr(tracks, name)[kept]
            for name in ("type", "length", "width", "height", "goal", "source_id")
        },
        expert=np.zeros(kept.sum(), bool),
        scripted=tracks._scripted()[kept],
    )
    for index, id in enumerate(cut.source_id.tolist()):
        if scene.present_sizes and id in scene.present_sizes:
            cut.length[index], cut.width[index], cut.height[index] = scene.present_sizes[id]
    if not logged_goals:
        cut.goal = np.hstack([cut.x + cut.vx * SECONDS, cut.y + cut.vy * SECONDS, cut.z])
    signals = [
        dataclasses.replace(signal, states=signal.states[now], cyclic=True)
        for signal in scene.signals
        if len(signal.states) > PRESENT_STEP and signal.states[PRESENT_STEP] != Light.UNKNOWN
    ]
    return Scene(scene.id, scene.roads, cut, signals)


def to_goal(now: Tracks) -> NDArray[np.complex128]:
    return np.asarray(now.goal[:, 0] - now.x[:, 0] + 1j * (now.goal[:, 1] - now.y[:, 0]))


def is_walking(now: Tracks) -> NDArray[np.bool_]:
    return np.asarray(~is_driven(now) & (np.abs(to_goal(now)) >= PARKED_WITHIN))


def with_future(now: Tracks, logged_goals: bool, generator: np.random.PCG64) -> Tracks:
    """Logs over the whole future for those who walk or stand. Drivers have only their start.

    A walker goes straight to a logged goal and waits there. Without one it goes on, veering a bit.
    """
    way, walks = to_goal(now), is_walking(now)
    metres, speed = np.abs(way), np.hypot(now.vx, now.vy)[:, 0]
    drives = is_driven(now) & (metres >= PARKED_WITHIN)
    pace = np.maximum(speed, np.minimum(metres / SECONDS, _FAST_WALK))
    pace *= uniform(generator, *_PACES, len(now)) * walks
    times = np.arange(FUTURE + 1) * LOG_DT
    gone, turn = pace[:, None] * times, np.zeros((len(now), FUTURE + 1))
    if logged_goals:
        gone = np.minimum(gone, metres[:, None])
    else:
        turn += uniform(generator, -_MOST_VEER, _MOST_VEER, len(now), 1) * times
    course = np.where(walks[:, None], np.angle(way)[:, None] + turn, now.heading)
    strides = np.diff(gone, prepend=0) * np.exp(1j * course)
    moved, velocity = strides.cumsum(axis=1), strides / LOG_DT
    velocity[:, 0] = np.where(drives | walks, (now.vx + 1j * now.vy)[:, 0], 0)
    climbed = (now.goal[:, 2:] - now.z) * gone / np.maximum(metres, PARKED_WITHIN)[:, None]
    return dataclasses.replace(
        now,
        x=now.x + moved.real,
        y=now.y + moved.imag,
        z=now.z + climbed,
        heading=np.where(walks[:, None], wrapped(course), course),
        vx=velocity.real,
        vy=velocity.imag,
        valid=~drives[:, None] | (times == 0),
        scripted=~drives,
    )


def wrapped(angles: Floats) -> Floats:
    return (angles + np.pi) % (2 * np.pi) - np.pi

"""A recording as the data of the replay page; `web/data.js` reads it."""

import base64
import zlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from drive._core import RAY_ANGLES, REWARD_TERMS
from drive.drawing.picture import SHOWN_ROUTE, Lines
from drive.drawing.scenery import STYLES, Scenery
from drive.drawing.style import (
    BODY,
    COLORS,
    DARK_COLORS,
    LIGHT_COLORS,
    OCTAGON,
    TYPE_COLORS,
    WINDSCREEN,
)
from drive.env.actions import continuous_grid, controls
from drive.scenes.scene import LOG_DT
from drive.stats import main_score
from drive.view.incidents import KINDS, TYPE_NAMES, Incident
from drive.view.observations import RAY_RANGE, ObservationLog
from drive.view.recording import Frame, PolicyRecord, Recording
from drive.view.sight import SightLog

VERSION = 3
_CENTIMETRE = 0.01
_ACTION_STEP = 1 / 360  # every discrete level is a multiple
_RATES = ("collision_rate", "offroad_rate")
_FLAGS = ("present", "driven", "active", "collided", "offroad", "covered", "ended")
_HALOS = ("", *KINDS)


def _packed(values: ArrayLike, step: float = 1.0) -> dict[str, Any]:
    """Multiples of `step`, as the deflated bytes of their differences, lowest bytes first."""
    numbers = np.ravel(values).astype(np.float64)
    step = max(step, np.abs(numbers).max(initial=0) / 2**29)
    changes: NDArray[Any] = np.diff(np.round(numbers / step).astype(np.int64), prepend=0)
    planes = ((changes << 1) ^ (changes >> 63)).astype("<u4").view(np.uint8).reshape(-1, 4).T
    return {"step": step, "packed": base64.b64encode(zlib.compress(planes.tobytes())).decode()}


def _held(values: NDArray[Any], known: NDArray[np.bool_]) -> NDArray[Any]:
    """[objects, frames], with each gap filled by the value before it, or else after it."""
    latest = np.maximum.accumulate(np.where(known, np.arange(known.shape[1]), 0), axis=1)
    return np.take_along_axis(values, np.maximum(latest, known.argmax(axis=1)[:, None]), axis=1)


def page_data(recording: Recording, follow: int | None, step: int | None) -> dict[str, Any]:
    """Positions are relative to `origin`, which keeps them exact in the page's 32-bit floats."""
    recording, scenery = recording.as_long_as_baseline(), Scenery(recording.scene)
    places = recording.places()
    origin = places.mean(axis=0).round()
    return _run(recording, recording.frames, recording.incidents, scenery, origin) | {
        "version": VERSION,
        "scene": recording.name,
        "policies": [_policy(recording, policy, origin) for policy in recording.policies],
        "seed": str(recording.seed),
        "baseline": recording.baseline and _baseline(recording.baseline, scenery, origin),
        "goalRadius": recording.goal_radius,
        "routes": _lines([frame.routes for frame in recording.frames], origin),
        "plans": _lines([frame.plans for frame in recording.frames], origin),
        "shownRoute": SHOWN_ROUTE,
        "origin": origin.tolist(),
        "bounds": [*(places.min(axis=0) - origin), *(places.max(axis=0) - origin)],
        "opening": {"follow": follow, "step": step, "busiest": recording.busiest()},
        "colors": COLORS,
        "darkColors": DARK_COLORS,
        "typeNames": TYPE_NAMES,
        "typeColors": TYPE_COLORS,
        "lightColors": LIGHT_COLORS,
        "body": BODY.tolist(),
        "windscreen": WINDSCREEN.tolist(),
        "octagon": OCTAGON.tolist(),
        "kindNames": {name: kind.label for name, kind in KINDS.items()},
        "failures": [name for name, kind in KINDS.items() if kind.fails],
        "scenery": _scenery(scenery, origin),
        "controls": _controls(recording, origin),
        "rewards": _rewards(recording),
        "logs": _logs(recording, origin),
        "rayAngles": RAY_ANGLES,
        "rayRange": RAY_RANGE,
        "sight": recording.sight and _sight(recording.sight),
        "senses": recording.config.limited_senses,
    }


def _run(
    recording: Recording,
    frames: list[Frame],
    incidents: list[Incident],
    scenery: Scenery,
    origin: NDArray[Any],
) -> dict[str, Any]:
    """What the page knows of the baseline's run too."""
    totals = recording.totals
    return {
        "episodes": totals["n"],
        "rates": {key: totals[key] / totals["n"] for key in _RATES},
        "score": totals[main_score(totals)] / totals["n"],
        "frames": len(frames),
        "dt": recording.config.step_seconds,
        "objects": _objects(frames, scenery, origin),
        "endings": [ending._asdict() for ending in recording.endings],
        "incidents": [
            it._asdict() | {"x": round(it.x - origin[0], 2), "y": round(it.y - origin[1], 2)}
            for it in incidents
        ],
    }


def _baseline(baseline: Recording, scenery: Scenery, origin: NDArray[Any]) -> dict[str, Any]:
    frames = [
        frame._replace(objects=ghosts)
        for frame, ghosts in zip(baseline.frames, baseline.ghosts(), strict=True)
    ]
    run = _run(baseline, frames, baseline.scored_incidents(), scenery, origin)
    return run | {"name": baseline.policies[0].name}


def _scenery(scenery: Scenery, origin: NDArray[Any]) -> dict[str, Any]:
    shapes = scenery.shapes
    x, y = (np.vstack([np.empty((0, 2)), *(shape.points for shape in shapes)]) - origin).T
    return {
        "styles": list(STYLES.items()),
        "style": _packed([list(STYLES).index(shape.style) for shape in shapes]),
        "count": _packed([len(shape.points) for shape in shapes]),
        "z": _packed(scenery.heights, _CENTIMETRE),
        "x": _packed(x, _CENTIMETRE),
        "y": _packed(y, _CENTIMETRE),
        "decks": (scenery.decks - (*origin, *origin, 0)).round(2).tolist(),
    }


def _objects(frames: list[Frame], scenery: Scenery, origin: NDArray[Any]) -> dict[str, Any]:
    """Arrays over [objects, frames]."""
    seen = {k: np.concatenate([f.objects[k] for f in frames]) for k in frames[0].objects}
    ids, index = np.unique(seen["id"], return_inverse=True)
    when = np.repeat(np.arange(len(frames)), [len(frame.objects["id"]) for frame in frames])

    def spread(values: Any, fill: float = 0) -> NDArray[Any]:
        table = np.full((len(ids), len(frames)), fill, float)
        table[index, when] = values
        return table

    seen["present"] = np.ones(len(when), bool)
    seen["driven"] = seen["row"] >= 0
    seen["active"] = seen["driven"] & np.array([f.active for f in frames])[when, seen["row"]]
    seen["covered"] = scenery.covered(seen["x"], seen["y"], seen["z"])
    flags = spread(sum(seen[name].astype(int) << bit for bit, name in enumerate(_FLAGS)))
    present = flags > 0

    def column(name: str, step: float = _CENTIMETRE, offset: Any = 0.0) -> dict[str, Any]:
        return _packed(_held(spread(seen[name] - offset), present), step)

    for axis in "xy":  # only agents have goals, and a constant takes no room
        seen[f"goal_{axis}"] = seen[f"goal_{axis}"] * seen["driven"]
    return {
        "id": ids.tolist(),
        "row": spread(seen["row"], -1).max(axis=1).astype(int).tolist(),
        "type": spread(seen["type"]).max(axis=1).astype(int).tolist(),
        "flagNames": _FLAGS,
        "flags": _packed(flags),
        "haloNames": _HALOS,
        "halo": _packed(spread(sum((seen["halo"] == kind) * i for i, kind in enumerate(_HALOS)))),
        "x": column("x", offset=origin[0]),
        "y": column("y", offset=origin[1]),
        "z": column("z", 0.1),
        "heading": column("heading", 0.002),
        "speed": column("speed"),
        "length": column("length"),
        "width": column("width"),
        "goalX": column("goal_x", offset=origin[0] * seen["driven"]),
        "goalY": column("goal_y", offset=origin[1] * seen["driven"]),
    }


def _lines(by_frame: list[Lines], origin: NDArray[Any]) -> dict[str, Any]:
    """Agent by agent, each line with the first frame that has it."""
    entries = sorted(
        (id, frame)
        for frame, lines in enumerate(by_frame)
        for id, line in lines.items()
        if not frame or line is not by_frame[frame - 1].get(id)
    )
    found = [by_frame[frame][id] for id, frame in entries]
    x, y = (np.vstack([np.empty((0, 2)), *found]) - origin).T
    return {
        "id": _packed([id for id, _ in entries]),
        "frame": _packed([frame for _, frame in entries]),
        "count": _packed([len(line) for line in found]),
        "x": _packed(x, 5 * _CENTIMETRE),
        "y": _packed(y, 5 * _CENTIMETRE),
    }


def _controls(recording: Recording, origin: NDArray[Any]) -> dict[str, Any]:
    first = recording.frames[0].controls
    return {
        "x": _packed(first["x"] - origin[0], _CENTIMETRE),
        "y": _packed(first["y"] - origin[1], _CENTIMETRE),
        "heading": _packed(first["heading"], 0.002),
        "left": _packed(first["left"], _CENTIMETRE),
        "right": _packed(first["right"], _CENTIMETRE),
        "stopSign": _packed(first["stop_sign"]),
        "light": _packed(np.array([frame.controls["light"] for frame in recording.frames]).T),
    }


def _policy(recording: Recording, policy: PolicyRecord, origin: NDArray[Any]) -> dict[str, Any]:
    """Its actions are series over [its rows, frames]."""
    actions = np.array([frame.actions for frame in recording.frames])[:, policy.rows]
    if recording.config.action_type == "discrete":
        actions = continuous_grid(recording.config)[actions.reshape(actions.shape[:2])]
    series = []
    for axis, control in enumerate(controls(policy.config)):
        values = np.interp(actions[..., axis], control.shares, control.levels)
        ends = control.levels[[0, -1]].tolist()
        about = {"name": control.name, "unit": control.unit, "range": ends}
        series.append(about | {"values": _packed(values.T, _ACTION_STEP)})
    observed = policy.observed and _observed(policy.observed, origin)
    return {
        "name": policy.name,
        "rows": policy.rows,
        "actions": series,
        "observed": observed,
        "raster": {
            key: getattr(policy.config, f"raster_{key}") for key in ("size", "span", "ahead")
        },
    }


def _rewards(recording: Recording) -> list[dict[str, Any]]:
    """Series over [rows, frames]. A term that is always zero is left out."""
    terms = np.array([frame.rewards for frame in recording.frames]).T
    return [
        {"name": name.replace("_", " "), "values": _packed(values, float(peak) / 10_000)}
        for name, values in zip(REWARD_TERMS, terms, strict=True)
        if (peak := np.abs(values).max())
    ]


def _logs(recording: Recording, origin: NDArray[Any]) -> dict[str, Any] | None:
    """Arrays over [agents with a log, log steps]."""
    tracks, config = recording.scene.tracks, recording.config
    ids = [id for id in recording.agents if id < len(tracks) and tracks.valid[id].sum() > 1]
    if not ids:
        return None
    valid = tracks.valid[ids]
    return {
        "id": ids,
        "steps": tracks.steps,
        "start": recording.start_frame,
        "stepsPerFrame": config.step_seconds / LOG_DT,
        "valid": _packed(valid),
        "x": _packed(_held(tracks.x[ids], valid) - origin[0], _CENTIMETRE),
        "y": _packed(_held(tracks.y[ids], valid) - origin[1], _CENTIMETRE),
        "heading": _packed(_held(tracks.heading[ids], valid), 0.002),
    }


def _observed(log: ObservationLog, origin: NDArray[Any]) -> dict[str, Any]:
    ends, kinds = log.segments()
    arrays = log.arrays().items()
    return {
        "segments": _packed(ends - origin, _CENTIMETRE),
        "segmentKinds": _packed(kinds),
        "pictures": log.pictures,
    } | {name: _packed(values, 0.1 if values.dtype.kind == "f" else 1) for name, values in arrays}


def _sight(log: SightLog) -> dict[str, Any]:
    return {"range": log.range} | {name: _packed(it) for name, it in log.changes().items()}

"""Paint: road marks and crosswalks."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby, pairwise
from xml.etree.ElementTree import Element

import numpy as np

from drive.scenes.readers.opendrive.document import distance, number
from drive.scenes.readers.opendrive.folds import unfold
from drive.scenes.readers.opendrive.network import SourceRoad
from drive.scenes.readers.opendrive.sections import Mark
from drive.scenes.readers.opendrive.strips import Strip, along, frames
from drive.scenes.scene import Floats, Road

_CROSSWALK = 18
_UNKNOWN_LINE = 5
_UNPAINTED = ("none", "curb", "grass", "edge")
# Waymo's codes as (white, yellow). It has no white code for the last three patterns.
_LINE_CODES = {
    "broken": (6, 9),
    "botts dots": (6, 9),
    "solid": (7, 11),
    "solid solid": (8, 12),
    "broken broken": (6, 10),
    "solid broken": (7, 13),
    "broken solid": (7, 13),
}


def road_lines(strip: Strip) -> Iterator[Road]:
    section = strip.section
    for column, lane in enumerate(section.lanes):
        changes = [(next(marks).s, code) for code, marks in groupby(lane.marks, line_code)]
        for (start, code), (end, _) in pairwise([*changes, (section.end, None)]):
            start, end = max(start, section.start), min(end, section.end)
            if code is None or end - start < 0.01:
                continue
            border = strip.line((strip.left if lane.id > 0 else strip.right)[:, column])
            s = np.concatenate([[start], strip.s[(strip.s > start) & (strip.s < end)], [end]])
            points, ahead = (
                np.column_stack([np.interp(s, strip.s, axis) for axis in array.T])
                for array in (border, strip.ahead)
            )
            yield Road("road_line", unfold(points, ahead), subtype=code)


def crosswalks(road: SourceRoad) -> Iterator[Road]:
    for element in road.crosswalks:
        outlines = element.findall("outline") + element.findall("outlines/outline")
        for corners in [_outline(road, element, o) for o in outlines] or [_box(road, element)]:
            if len(corners) > 1 and np.allclose(corners[0], corners[-1], rtol=0, atol=1e-3):
                corners = corners[:-1]
            if len(corners) >= 3:
                yield Road("crosswalk", np.array(corners), subtype=_CROSSWALK)


def place(road: SourceRoad, element: Element, local: complex = 0j) -> Floats:
    """The point of the road at an element's `s` and `t`, moved by (u, v) in its own frame."""
    origin, across = (array[0] for array in frames(road, np.array([distance(element, "s")])))
    shift = local * complex(*along(across)[:2]) * np.exp(1j * number(element, "hdg", 0.0))
    return origin + across * distance(element, "t") + [shift.real, shift.imag, 0.0]


def line_code(mark: Mark) -> int | None:
    """Waymo's code for a mark, or None if it is not painted."""
    if mark.pattern in _UNPAINTED:
        return None
    codes = _LINE_CODES.get(mark.pattern, (_UNKNOWN_LINE, _UNKNOWN_LINE))
    return codes[mark.colour in ("yellow", "orange")]


def _outline(road: SourceRoad, element: Element, outline: Element) -> list[Floats]:
    return [
        place(road, corner)
        if corner.tag == "cornerRoad"
        else place(road, element, complex(distance(corner, "u"), distance(corner, "v")))
        for corner in outline
        if corner.tag in ("cornerRoad", "cornerLocal")
    ]


def _box(road: SourceRoad, element: Element) -> list[Floats]:
    u, v = distance(element, "length", 0.0) / 2, distance(element, "width", 0.0) / 2
    corners = (complex(u, v), complex(-u, v), complex(-u, -v), complex(u, -v))
    return [place(road, element, corner) for corner in corners] if u and v else []

"""OpenDRIVE's functions of `s`: the reference line and piecewise cubics.

Points of the plane are complex numbers, so that a rotation is a product.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from xml.etree.ElementTree import Element

import numpy as np
from numpy.polynomial.legendre import leggauss
from numpy.typing import NDArray

from drive.errors import SceneError
from drive.scenes.readers.opendrive.document import ROUNDING, distance, in_order, number
from drive.scenes.scene import Floats

Plane = NDArray[np.complex128]
# From distances along one geometry to positions and headings in its own frame.
Shape = Callable[[Floats], tuple[Plane, Floats]]

MAX_TURNS = 32  # of one arc or spiral; a tall car park's ramp has fewer
_GAUSS_NODES, _GAUSS_WEIGHTS = leggauss(6)
_ARC_LENGTH_KNOTS = np.linspace(0.0, 1.0, 1025)
_NO_LENGTH = 1e-9
_KINK = 0.01  # radians; a smaller jump of the heading is rounding


class Cubics:
    """Records a + b ds + c ds^2 + d ds^3, each in force from its start. Zero before the first."""

    def __init__(self, records: Iterable[Element], start: str = "s", origin: float = 0.0) -> None:
        self._rows = [
            [origin + s, *(number(record, key) for key in "abcd")]
            for s, record in in_order(records, start)
        ]
        self.starts = [row[0] for row in self._rows]

    def __call__(self, s: Floats) -> Floats:
        """The values at ascending `s`. At a jump, both ends of `s` take the value from within."""
        first = bisect_right(self.starts, min(s[0] + ROUNDING, (s[0] + s[-1]) / 2)) - 1
        last = max(first, bisect_right(self.starts, s[-1] - ROUNDING) - 1)
        rows = self._rows[max(first, 0) : last + 1]
        if first < 0:
            rows.insert(0, [0.0] * 5)
        if len(rows) == 1:
            start, a, b, c, d = rows[0]
            if not (b or c or d):
                return np.full(len(s), a)
        else:
            table = np.array(rows)
            start, a, b, c, d = table[np.searchsorted(table[1:, 0], s, side="right")].T
        ds = s - start
        return a + ds * (b + ds * (c + ds * d))


@dataclass
class _Geometry:
    s: float
    length: float
    origin: complex
    heading: float
    shape: Shape


class ReferenceLine:
    def __init__(self, records: Iterable[Element]) -> None:
        parts = [_read_geometry(record, s) for s, record in in_order(records, "s")]
        if not parts:
            raise SceneError("its <planView> has no <geometry>")
        self._parts = [part for part in parts if part.length >= _NO_LENGTH] or parts[:1]
        self.starts = [part.s for part in self._parts]
        self.end = self._parts[-1].s + self._parts[-1].length

    def __call__(self, s: Floats) -> tuple[Plane, Floats]:
        """Positions and headings at ascending `s`."""
        position, heading = np.empty(len(s), np.complex128), np.empty(len(s))
        begin = 0
        while begin < len(s):
            following = max(bisect_right(self.starts, s[begin]), 1)
            part = self._parts[following - 1]
            is_last = following == len(self._parts)
            end = len(s) if is_last else int(np.searchsorted(s, self.starts[following]))
            local, turn = part.shape(s[begin:end] - part.s)
            position[begin:end] = part.origin + local * np.exp(1j * part.heading)
            heading[begin:end] = part.heading + turn
            begin = end
        return position, heading

    def heading_at(self, s: float) -> float:
        return float(self(np.array([s]))[1][0])

    def heading_past_kink(self, s: float, side: int) -> float | None:
        """If the line has a kink at `s`, its heading just after (side 1) or before (side -1)."""
        if bisect_right(self.starts, s + ROUNDING) <= bisect_right(self.starts, s - ROUNDING, 1):
            return None
        near, far = (self.heading_at(s + sign * ROUNDING) for sign in (side, -side))
        return near if _is_kink(near, far) else None

    def turn_to(self, heading: float) -> None:
        """Give a line that is hardly more than a point this heading, if its own is another."""
        for part in self._parts:
            if _is_kink(part.heading, heading):
                part.heading, part.shape = heading, partial(_arc, 0.0)


def _is_kink(heading: float, other: float) -> bool:
    return bool(np.cos(heading - other) < math.cos(_KINK))


def _read_geometry(record: Element, s: float) -> _Geometry:
    length = distance(record, "length")
    if length < 0:
        raise SceneError(f"<geometry> has the negative length {length:g}")
    origin = complex(distance(record, "x"), distance(record, "y"))
    shape = _read_shape(record, length) if length >= _NO_LENGTH else partial(_arc, 0.0)
    return _Geometry(s, length, origin, number(record, "hdg"), shape)


def _read_shape(record: Element, length: float) -> Shape:
    for kind in record:
        if kind.tag == "line":
            return partial(_arc, 0.0)
        if kind.tag == "arc":
            return partial(_arc, _curvature(kind, "curvature", length))
        if kind.tag == "spiral":
            start, end = (_curvature(kind, name, length) for name in ("curvStart", "curvEnd"))
            return partial(_spiral, start, end, length)
        if kind.tag == "poly3":
            a, b, c, d = (1j * number(kind, key) for key in "abcd")
            return partial(_cubic, (a, b + 1, c, d), length, None)
        if kind.tag == "paramPoly3":
            a, b, c, d = (complex(number(kind, k + "U"), number(kind, k + "V")) for k in "abcd")
            extent = kind.get("pRange", "normalized")
            if extent not in ("normalized", "arcLength"):
                raise SceneError(f"<paramPoly3> has the unknown pRange {extent[:40]!r}")
            return partial(_cubic, (a, b, c, d), length if extent == "arcLength" else 1.0, length)
    raise SceneError("<geometry> holds none of line, arc, spiral, poly3 and paramPoly3")


def _curvature(kind: Element, name: str, length: float) -> float:
    value = number(kind, name)
    if abs(value) * length > MAX_TURNS * math.tau:
        raise SceneError(f"<{kind.tag}> with {name}={value:g} winds more than {MAX_TURNS} times")
    return value


def _arc(curvature: float, ds: Floats) -> tuple[Plane, Floats]:
    turn = curvature * ds
    if curvature == 0:
        return ds.astype(np.complex128), turn
    return ds * np.sinc(turn / math.tau) * np.exp(0.5j * turn), turn  # exact for slight bends too


def _spiral(start: float, end: float, length: float, ds: Floats) -> tuple[Plane, Floats]:
    """Quadrature between knots: Fresnel integrals lose precision on a spiral close to an arc."""

    def turn(at: Floats) -> Floats:
        return at * (start + 0.5 * (end - start) * at / length)

    def advance(begin: Floats, span: Floats) -> Plane:
        nodes = begin[:, None] + span[:, None] * (_GAUSS_NODES + 1) / 2
        return (np.exp(1j * turn(nodes)) * _GAUSS_WEIGHTS).sum(axis=1) * span / 2

    ds = np.clip(ds, 0.0, length)
    knots = np.linspace(0.0, length, 2 + int(2 * max(abs(start), abs(end)) * length))
    at_knots = np.concatenate([[0], np.cumsum(advance(knots[:-1], np.diff(knots)))])
    before = np.searchsorted(knots, ds, side="right") - 1
    return at_knots[before] + advance(knots[before], ds - knots[before]), turn(ds)


def _cubic(
    coefficients: tuple[complex, ...], last_p: float, length: float | None, ds: Floats
) -> tuple[Plane, Floats]:
    """A cubic in p, walked by arc length. With a `length`, that distance ends at `last_p`."""
    a, b, c, d = coefficients

    def position(p: Floats) -> Plane:
        return a + p * (b + p * (c + p * d))

    knots = _ARC_LENGTH_KNOTS * last_p
    walked = np.concatenate([[0], np.cumsum(np.abs(np.diff(position(knots))))])
    p = np.interp(ds if length is None else ds * walked[-1] / length, walked, knots)
    inside = np.clip(p, 1e-6 * last_p, (1 - 1e-6) * last_p)  # the derivative may vanish at an end
    tangent = b + inside * (2 * c + inside * 3 * d)
    return position(p), np.arctan2(tangent.imag, tangent.real)

"""Trigonometry from + - * / and sqrt, whose results IEEE 754 fixes, unlike the C library's."""

from math import factorial, pi, sqrt

_SINE = [(-1) ** k / factorial(2 * k + 1) for k in reversed(range(8))]
_ARCTANGENT = [(-1) ** k / (2 * k + 1) for k in reversed(range(11))]


def sin_cos(angle: float) -> tuple[float, float]:
    quarters = round(angle / (pi / 2))
    sin = _odd_series(_SINE, angle - quarters * (pi / 2))
    cos = sqrt(1 - sin * sin)
    return ((sin, cos), (cos, -sin), (-sin, -cos), (-cos, sin))[quarters % 4]


def atan2(y: float, x: float) -> float:
    if x < 0:
        return atan2(-y, -x) + (pi if y >= 0 else -pi)
    # Halving the angle three times makes the series converge quickly.
    tangent = y / (x + sqrt(x * x + y * y))
    tangent /= 1 + sqrt(1 + tangent * tangent)
    tangent /= 1 + sqrt(1 + tangent * tangent)
    return 8 * _odd_series(_ARCTANGENT, tangent)


def _odd_series(coefficients: list[float], x: float) -> float:
    square, total = x * x, 0.0
    for coefficient in coefficients:
        total = total * square + coefficient
    return total * x

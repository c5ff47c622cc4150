"""95% confidence intervals, mostly for a ratio of sums over scenes.

Agents of one scene share a map and crash into each other, so scenes are the independent draws.
Each function takes an entry per scene, and gives None for fewer than two.
"""

import math

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Interval = tuple[float, float]

_Z = 1.959964
_SMALL_T = {1: 12.7062, 2: 4.3027, 3: 3.1824, 4: 2.7764, 5: 2.5706}


def t_quantile(degrees: int) -> float:
    """Student's 97.5% point, by Fisher's expansion where that is good to 0.002."""
    z = _Z
    return _SMALL_T.get(degrees) or (
        z
        + (z**3 + z) / (4 * degrees)
        + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * degrees**2)
        + (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / (384 * degrees**3)
    )


def _ratio(sums: Floats, sizes: Floats) -> tuple[float, float, float]:
    """The ratio, its linearised variance, and the quantile that goes with it."""
    scenes, total = len(sums), math.fsum(sizes)
    ratio = math.fsum(sums) / total
    variance = scenes / (scenes - 1) * math.fsum((sums - ratio * sizes) ** 2) / total**2
    return ratio, variance, t_quantile(scenes - 1)


def mean_interval(sums: Floats, sizes: Floats, signed: bool = True) -> Interval | None:
    if len(sums) < 2:
        return None
    mean, variance, t = _ratio(sums, sizes)
    low, high = mean - t * math.sqrt(variance), mean + t * math.sqrt(variance)
    return low if signed else max(low, 0.0), high


def difference_interval(
    sums: Floats, sizes: Floats, other_sums: Floats, other_sizes: Floats
) -> Interval | None:
    """Of one ratio less another on the same scenes. What a scene does to both cancels."""
    scenes = len(sums)
    if scenes < 2:
        return None
    ours, theirs = (
        math.fsum(sums) / math.fsum(sizes),
        math.fsum(other_sums) / math.fsum(other_sizes),
    )
    residuals = (sums - ours * sizes) / math.fsum(sizes)
    residuals -= (other_sums - theirs * other_sizes) / math.fsum(other_sizes)
    half = t_quantile(scenes - 1) * math.sqrt(scenes / (scenes - 1) * math.fsum(residuals**2))
    return ours - theirs - half, ours - theirs + half


def share_interval(hits: Floats, sizes: Floats, agents: float | None = None) -> Interval | None:
    """Wilson's interval, for as many independent agents as would give the observed variance."""
    if len(hits) < 2:
        return None
    share, variance, t = _ratio(hits, sizes)
    n = agents or math.fsum(sizes)
    if variance > 0:
        n = min(n, share * (1 - share) / variance)
    centre = share + t**2 / (2 * n)
    half = t * math.sqrt(share * (1 - share) / n + t**2 / (4 * n**2))
    low, high = ((centre + side * half) / (1 + t**2 / n) for side in (-1, 1))
    return max(0.0, min(low, share)), min(1.0, max(high, share))


def count_interval(events: Floats, exposures: Floats) -> Interval | None:
    """The score interval of a Poisson rate, widened by as much as scenes differ beyond chance."""
    if len(events) < 2:
        return None
    rate, variance, t = _ratio(events, exposures)
    spread = t**2 * max(1 / math.fsum(exposures), variance / rate if rate else 0.0)
    half = math.sqrt(spread * rate + spread**2 / 4)
    return max(0.0, min(rate + spread / 2 - half, rate)), rate + spread / 2 + half


def jackknife_interval(value: float, left_out: Floats, signed: bool = True) -> Interval | None:
    """For a figure that is no ratio, from its values with one group of scenes left out each."""
    groups = len(left_out)
    if groups < 2:
        return None
    half = t_quantile(groups - 1) * math.sqrt((groups - 1) * np.var(left_out))
    low, high = float(value - half), float(value + half)
    return low if signed else max(low, 0.0), high

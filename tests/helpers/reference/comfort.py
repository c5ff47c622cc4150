"""nuPlan's limits of comfort, with SciPy's filters."""

import numpy as np
import pytest

savgol_filter = pytest.importorskip("scipy.signal").savgol_filter


def strain(speeds, headings):
    """For each limit, the largest share of it that a ride of samples at 10 Hz takes."""

    def smooth(signal, window, order, derivative=0):
        return savgol_filter(signal, min(window, len(signal)), order, derivative, delta=0.1)

    headings = np.unwrap(headings)
    along = np.diff(speeds) / 0.1
    across = (speeds[1:] + speeds[:-1]) / 2 * np.diff(headings) / 0.1
    along, across, total = (smooth(it, 8, 2) for it in (along, across, np.hypot(along, across)))
    return {
        "braking": -along.min() / 4.05,
        "acceleration": along.max() / 2.40,
        "cornering": abs(across).max() / 4.89,
        "yaw rate": abs(smooth(headings, 5, 2, 1)).max() / 0.95,
        "yaw acceleration": abs(smooth(headings, 5, 3, 2)).max() / 1.93,
        "forward jerk": abs(smooth(along, 15, 2, 1)).max() / 4.13,
        "jerk": abs(smooth(total, 15, 2, 1)).max() / 8.37,
    }

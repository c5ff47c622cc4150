"""Points, poses and paths, and trigonometry that is the same everywhere. They are compiled."""

from drive._core import CHORD_ERROR, TURNING, Arc, Path, Plot, Pose, atan2, distance, sin_cos

__all__ = ["CHORD_ERROR", "TURNING", "Arc", "Path", "Plot", "Pose", "atan2", "distance", "sin_cos"]

Point = tuple[float, float]
Point3 = tuple[float, float, float]
Span = tuple[float, float]  # from one distance along something to another

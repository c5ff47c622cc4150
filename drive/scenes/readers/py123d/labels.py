"""What the labels of boxes mean. Each data set numbers them in its own way."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from drive.errors import SceneError
from drive.scenes.scene import ObjectType

# The labels of vehicles, of pedestrians and of cyclists. Any other is an object of type OTHER.
# Where a rider has a box beside the bicycle's, the rider is the cyclist.
_LABELS: dict[str, tuple[list[int], list[int], list[int]]] = {
    "AV2Sensor": ([1, 5, 6, 10, 11, 18, 19, 23, 24, 25, 26], [15, 16], [3, 14, 29]),
    "Default": ([0, 1], [4], [3]),
    "Griffin": ([1, 2, 3], [0], [4, 5]),
    "KITTI360": ([2, 3, 4, 14, 17], [7], [9]),
    "NuPlan": ([0], [2], [1]),
    "NuScenes": ([0, 1, 2, 3, 4, 5, 6, 7], [10, 11, 12, 13, 14, 15, 16], [8, 9]),
    "Nureasoning": ([0, 7, 8], [2, 11], [1, 9, 10]),
    "Pandaset": ([3, 4, 7, 8, 11, 12, 13, 17, 21, 24], [14, 15], [2, 9, 10]),
    "PhysicalAIAV": ([0, 2, 3, 4, 8, 11], [1], [6]),
    "TruckDrive": ([1, 4, 5, 6, 8], [2], [0]),
    "WODMotion": ([1], [2], [3]),
    "WODPerception": ([1], [2], [4]),
}


def object_types(label_class: str, labels: NDArray[np.int64]) -> NDArray[np.uint8]:
    """`label_class` is a name such as `py123d.parser.registry.NuPlanBoxDetectionLabel`."""
    name = label_class.rpartition(".")[2].removesuffix("BoxDetectionLabel")
    if name not in _LABELS:
        raise SceneError(
            f"the labels of {label_class!r:.120} are not known, only those of {', '.join(_LABELS)}"
        )
    types = [ObjectType.VEHICLE, ObjectType.PEDESTRIAN, ObjectType.CYCLIST]
    matches = [np.isin(labels, each) for each in _LABELS[name]]
    return np.select(matches, types, ObjectType.OTHER).astype(np.uint8)

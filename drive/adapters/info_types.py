"""The types of what is no number in an `info`.

Gymnasium's converter behind `NumpyToTorch` garbles a plain string, and raises on a plain array of
objects. It takes rules by type, so these two bring their own and no other value is affected.
"""

import contextlib
from typing import Any

import gymnasium
import numpy as np


class SceneId(str):
    __slots__ = ()


class Objects(np.ndarray):
    """An object, or None, for each sub-env."""


# Without this module there are no such wrappers to use.
with contextlib.suppress(ImportError, gymnasium.error.DependencyNotInstalled):
    from gymnasium.wrappers.array_conversion import array_conversion

    @array_conversion.register(SceneId)
    def _keep_text(text: SceneId, *args: Any, **kwargs: Any) -> SceneId:
        return text

    @array_conversion.register(Objects)
    def _convert_each(objects: Objects, *args: Any, **kwargs: Any) -> Objects:
        entries = (array_conversion(entry, *args, **kwargs) for entry in objects)
        return np.fromiter(entries, object, len(objects)).view(Objects)

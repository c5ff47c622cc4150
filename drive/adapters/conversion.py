"""Letting scene ids through Gymnasium's wrappers that convert arrays, such as `NumpyToTorch`."""

import functools
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray


@functools.cache
def let_text_through() -> None:
    """Register the two types that Gymnasium's converter fails on. The others keep their rules.

    It takes a string for a list of numbers and garbles it, and raises on an array of objects.
    """
    try:
        from gymnasium.wrappers.array_conversion import array_conversion
    except (ImportError, gymnasium.error.DependencyNotInstalled):
        return  # then there are no such wrappers to use
    convert_numbers = array_conversion.dispatch(np.ndarray)

    def convert_array(array: NDArray[Any], *args: Any, **kwargs: Any) -> Any:
        if array.dtype != object:
            return convert_numbers(array, *args, **kwargs)
        entries = (array_conversion(entry, *args, **kwargs) for entry in array.flat)
        return np.fromiter(entries, object, array.size).reshape(array.shape)

    array_conversion.register(np.ndarray, convert_array)
    array_conversion.register(str, lambda text, *args, **kwargs: text)

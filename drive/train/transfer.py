"""Sending arrays to the network's device without waiting for it. On a CPU nothing is copied."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


def pins_memory(device: torch.device) -> bool:
    return device.type == "cuda"


def blank(shape: tuple[int, ...], like: NDArray[Any], device: torch.device) -> Tensor:
    """Room for observations like these, from which `upload` need not copy them first."""
    dtype = torch.from_numpy(np.empty(0, like.dtype)).dtype
    return torch.empty(shape, dtype=dtype, pin_memory=pins_memory(device))


def upload(values: NDArray[Any] | Tensor, device: torch.device) -> Tensor:
    """Torch keeps pinned memory for reuse, and hands none out again before its copy is done."""
    tensor = values if isinstance(values, Tensor) else torch.from_numpy(values)
    if pins_memory(device):
        tensor = tensor.pin_memory()
    return tensor.to(device, non_blocking=True)

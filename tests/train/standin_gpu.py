"""A second device for a torch without a GPU. It computes on the CPU, under CUDA's rules for mixing.

Torch cannot forget a device, so only a process of its own may import this.
"""

import collections
import contextlib
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as tree
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("standin")
DEVICE, aten = torch.device("standin", 0), torch.ops.aten
COPIES = aten.copy_.default, aten._to_copy.default
COUNTS = collections.Counter()  # of downloads, and of uploads that would make the host wait
PINNED = {}  # storages by their address, which they keep for as long as they are held here
CpuGenerator = torch.Generator


def is_ours(device):
    return device is not None and torch.device(device).type == DEVICE.type


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, inner):
        layout = {"strides": inner.stride(), "storage_offset": inner.storage_offset()}
        self = cls._make_wrapper_subclass(
            cls, inner.shape, dtype=inner.dtype, device=DEVICE, **layout
        )
        self.inner = inner
        return self

    def tolist(self):
        return self.cpu().tolist()

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        return run(function, args, kwargs or {})


def run(function, args, kwargs):
    tensors = [t for t in tree.tree_leaves((args, kwargs)) if isinstance(t, torch.Tensor)]
    there = {id(t.inner): t for t in tensors if isinstance(t, OnDevice)}
    here = [t for t in tensors if not isinstance(t, OnDevice) and t.dim()]
    target = kwargs.get("device")
    if not there and not is_ours(target):
        return function(*args, **kwargs)
    if here and function not in COPIES:
        raise RuntimeError(f"{function} mixes tensors of two devices")
    is_download = (target is not None and not is_ours(target)) or (
        function is aten.copy_.default and not isinstance(args[0], OnDevice)
    )
    has_mask = function is aten.index.Tensor and any(t.dtype == torch.bool for t in tensors[1:])
    if (
        is_download
        or has_mask
        or function in (aten._local_scalar_dense.default, aten.nonzero.default)
    ):
        COUNTS["downloads"] += 1
    elif here:
        is_pinned = here[0].untyped_storage().data_ptr() in PINNED or not here[0].numel()
        COUNTS["blocking uploads"] += not (is_pinned and kwargs.get("non_blocking"))
    args, kwargs = tree.tree_map_only(OnDevice, lambda t: t.inner, (args, kwargs))
    result = function(*args, **kwargs | ({} if target is None else {"device": torch.device("cpu")}))
    if is_download:
        return result
    return tree.tree_map_only(
        torch.Tensor, lambda t: there[id(t)] if id(t) in there else OnDevice(t), result
    )


class Operators(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        return run(function, args, kwargs or {})


def pinned(tensor):
    PINNED[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
    return tensor


def lstm_cell(inputs, state, input_weights, state_weights, input_bias, state_bias):
    """Off the CPU, torch calls a kernel for this that only CUDA has."""
    linear = torch.nn.functional.linear
    gates = linear(state[0], state_weights, state_bias) + linear(inputs, input_weights, input_bias)
    enter, keep, new, show = gates.chunk(4, 1)
    cell = keep.sigmoid() * state[1] + enter.sigmoid() * new.tanh()
    return show.sigmoid() * cell.tanh(), cell


class Functions(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if kwargs.get("generator"):
            assert is_ours(kwargs["generator"].device) == is_ours(kwargs.get("device"))
        if function is torch.Tensor.pin_memory:
            return pinned(args[0].clone())
        if kwargs.pop("pin_memory", False):
            return pinned(function(*args, **kwargs))
        if function is torch.lstm_cell and isinstance(args[0], OnDevice):
            return lstm_cell(*args)
        if function is torch.tensor and is_ours(kwargs.get("device")):
            return function(*args, **kwargs | {"device": "cpu"}).to(DEVICE)
        return function(*args, **kwargs)


class Generator(CpuGenerator):
    """It draws as the CPU's does."""

    device = DEVICE

    def __new__(cls, device="cpu"):
        return super().__new__(cls) if is_ours(device) else CpuGenerator(device)

    def __init__(self, device):
        pass


@contextlib.contextmanager
def as_the_gpu():
    """Within it, `device = "auto"` finds the stand-in."""
    torch.__future__.set_overwrite_module_params_on_conversion(True)
    with (
        mock.patch("drive.train.ranks._own_device", lambda wanted: DEVICE),
        mock.patch("drive.train.transfer.pins_memory", is_ours),
        mock.patch("torch.Generator", Generator),
        Operators(),
        Functions(),
    ):
        yield

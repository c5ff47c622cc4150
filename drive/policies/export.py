"""A trained policy as an ONNX model, built from its weights without torch.

The graph repeats `Network`, `Mirror` and `best_actions` step by step.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drive.config.env import EnvConfig
from drive.config.run import USUAL_NETWORKS, PolicyConfig
from drive.env.actions import controls
from drive.env.layout import PICTURE, Block, observation_layout
from drive.errors import ConfigError, FormatError, require
from drive.policies.action_head import action_choices, output_size
from drive.policies.mirror import Mirror
from drive.policies.pyramid import PATCH, pyramid
from drive.policies.trained import env_settings
from drive.storage.checkpoint import Arrays, Checkpoint
from drive.version import __version__

onnx = require("onnx", "onnx", "drive export")

OPSET = 17
Value = str  # the name of a tensor in the graph


def export_policy(path: Path) -> Any:
    """The `onnx.ModelProto` of a checkpoint. docs/export.md describes it."""
    checkpoint = Checkpoint.read(path)
    network = checkpoint.meta.policy.get("network")
    if network not in USUAL_NETWORKS.values():
        raise ConfigError(
            f"{path}: its network is the class {network}, and only the built-in networks can be "
            "exported: use torch.onnx.export for a class of your own"
        )
    if checkpoint.meta.observation:
        raise ConfigError(
            f"{path}: takes the observations of {checkpoint.meta.env_class}, and only a policy on "
            "those of Drive's shape can be exported"
        )
    if sum(array.nbytes for array in checkpoint.weights.values()) > 2e9:
        raise ConfigError(f"{path}: has over 2 GB of weights, more than an ONNX file holds")
    try:
        model = _model(checkpoint)
        onnx.checker.check_model(model, full_check=True)  # which compares all shapes
    except (KeyError, ConfigError, onnx.shape_inference.InferenceError) as error:
        raise FormatError(f"{path}: damaged: its weights do not fit its network: {error}") from None
    return model


class _Graph:
    """The nodes so far. Asking for a weight that is missing or misshapen raises KeyError."""

    def __init__(self, weights: Arrays) -> None:
        self.constants = dict(weights)
        self.nodes: list[Any] = []

    def add(
        self, operator: str, *inputs: Value | NDArray[Any], name: str = "", **options: Any
    ) -> Value:
        """Append a node, and give its output. An array among the inputs becomes a constant."""
        name = name or f"{operator}_{len(self.nodes)}"
        names = []
        for number, value in enumerate(inputs):
            if isinstance(value, np.ndarray):
                self.constants[f"{name}_input_{number}"] = value
            names.append(value if isinstance(value, str) else f"{name}_input_{number}")
        self.nodes.append(onnx.helper.make_node(operator, names, [name], name, **options))
        return name

    def weight(self, name: str, *shape: int) -> Value:
        if name not in self.constants or (shape and self.constants[name].shape != shape):
            raise KeyError(name)
        return name

    def columns(self, table: Value, start: int, stop: int) -> Value:
        return self.add("Slice", table, _integers(start), _integers(stop), _integers(1))

    def split(self, table: Value, parts: int, width: int) -> list[Value]:
        return [self.columns(table, part * width, (part + 1) * width) for part in range(parts)]

    def mean(self, values: list[Value]) -> Value:
        return self.add("Div", self.add("Sum", *values), np.array(len(values), np.float32))

    def linear(self, value: Value, layer: str, suffix: str = "") -> Value:
        weight, bias = (self.weight(f"{layer}.{part}{suffix}") for part in ("weight", "bias"))
        if self.constants[bias].shape != self.constants[weight].shape[:1]:  # ONNX would broadcast
            raise KeyError(bias)
        return self.add("Add", self.add("MatMul", value, self.add("Transpose", weight)), bias)


def _model(checkpoint: Checkpoint) -> Any:
    meta, graph = checkpoint.meta, _Graph(checkpoint.weights)
    config, policy = EnvConfig.from_mapping(meta.env), PolicyConfig.from_mapping(meta.policy)
    blocks = list(observation_layout(config).values())
    inputs = {"observations": _rows(blocks[-1].slice.stop, dtype=np.dtype(config.row_dtype).type)}
    outputs = {"actions": _rows(dtype=np.int32) if action_choices(config) else _rows(2)}

    views = ["observations"]
    if config.observation == "raster":  # ONNX cannot compute with bytes.
        views = [graph.add("Cast", "observations", to=onnx.TensorProto.INT32)]
    if meta.mirror:
        views.append(_mirrored(graph, views[0], Mirror(config)))
    hidden = [_encode(graph, view, blocks, policy) for view in views]
    if policy.lstm:
        size = policy.hidden_size
        inputs["memory"] = outputs["next_memory"] = _rows(2 * size * len(views))
        hidden = _remember(graph, hidden, size)
    if graph.constants["head.bias"].shape != (output_size(config),):
        raise KeyError("head.bias")
    _best_actions(graph, config, [graph.linear(each, "head") for each in hidden])

    helper = onnx.helper
    used = {name for node in graph.nodes for name in node.input}
    if unused := checkpoint.weights.keys() - used - {"log_std"}:  # which only exploration needs
        raise KeyError(min(unused))
    described = helper.make_graph(
        graph.nodes,
        "drive policy",
        [helper.make_value_info(*each) for each in inputs.items()],
        [helper.make_value_info(*each) for each in outputs.items()],
        [onnx.numpy_helper.from_array(v, k) for k, v in graph.constants.items() if k in used],
    )
    model = helper.make_model_gen_version(  # the oldest file version that has this opset
        described,
        opset_imports=[helper.make_opsetid("", OPSET)],
        producer_name="drive",
        producer_version=__version__,
    )
    about: dict[str, Any] = {"env_settings": env_settings(meta)}
    about |= {"env_class": meta.env_class} if meta.env_class else {}
    helper.set_model_props(model, {key: json.dumps(value) for key, value in about.items()})
    return model


def _mirrored(graph: _Graph, seen: Value, mirror: Mirror) -> Value:
    exchanged = graph.add("Gather", seen, mirror.sources, axis=1)
    if mirror.shifts is None:
        return graph.add("Mul", exchanged, mirror.signs)
    signed = graph.add("Mul", exchanged, mirror.signs.astype(np.int32))
    shifted = graph.add("Add", signed, mirror.shifts.astype(np.int32))
    return graph.add("Mod", shifted, np.array(256, np.int32))


def _encode(graph: _Graph, seen: Value, blocks: list[Block], policy: PolicyConfig) -> Value:
    if blocks[0].name == PICTURE:
        values = graph.add("Mul", _unpack(graph, seen, blocks[1:]), graph.weight("gains"))
        cells = _convolve(graph, seen, blocks[0], policy.encoder_size)
        hidden = graph.add("Concat", values, cells, axis=1)
    else:
        hidden = graph.add("Mul", seen, graph.weight("gains"))
    if policy.network == "set":
        plain, pooled = [], []
        for block in blocks:
            part = graph.columns(hidden, block.slice.start, block.slice.stop)
            if f"sets.{block.name}.first.weight" in graph.constants:
                pooled.append(_pool(graph, part, block, policy.encoder_size))
            else:
                plain.append(part)
        hidden = graph.add("Concat", *plain, *pooled, axis=1)
    for index in range(policy.layers):
        hidden = graph.add("Relu", graph.linear(hidden, f"layers.{index}"))
    return hidden


def _unpack(graph: _Graph, seen: Value, blocks: list[Block]) -> Value:
    """The floats that these blocks hold as bytes. This opset cannot reinterpret bits.

    The highest byte gives a sign and a power of 2, and the others give a factor from 1 to 4.
    """
    columns = np.arange(blocks[0].slice.start, blocks[-1].slice.stop).reshape(-1, 4)
    low, middle, high, highest = (graph.add("Gather", seen, each, axis=1) for each in columns.T)
    byte = np.arange(256)
    doubled = np.where(byte < 128, 1, 2)  # by the exponent's lowest bit, which is in the third byte
    powers = np.where(byte % 128, 2.0 ** (2 * (byte % 128) - 127), 0) * np.where(byte < 128, 1, -1)

    def looked_up(table: NDArray[Any], index: Value) -> Value:
        return graph.add("Gather", table.astype(np.float32), index)

    parts = (byte / 2**23, low), (byte / 2**15, middle), (1 + byte % 128 / 128, high)
    mantissa = graph.add("Sum", *(looked_up(*part) for part in parts))
    factor = graph.add("Mul", mantissa, looked_up(doubled, high))
    return graph.add("Mul", factor, looked_up(powers, highest))


def _convolve(graph: _Graph, seen: Value, picture: Block, channels: int) -> Value:
    """The picture encoder."""
    layers, side, _ = picture.shape
    pixels = graph.add(
        "Cast", graph.columns(seen, 0, picture.slice.stop), to=onnx.TensorProto.FLOAT
    )
    pixels = graph.add("Reshape", pixels, _integers(-1, *picture.shape))
    cells = graph.add("Pad", pixels, _integers(*[0] * 6, -side % PATCH, -side % PATCH))
    for operator, name in (("Sub", "picture.centres"), ("Mul", "picture.gains")):
        by_layer = graph.add("Reshape", graph.weight(name, layers), _integers(-1, 1, 1))
        cells = graph.add(operator, cells, by_layer)
    for index, stage in enumerate(pyramid(picture.shape, channels)):
        weight = graph.weight(f"picture.layers.{index}.weight", stage.channels, stage.inputs)
        bias = graph.weight(f"picture.layers.{index}.bias", stage.channels)
        if index:
            window = graph.add("Reshape", weight, _integers(stage.channels, 2, 2, -1))
            window, stride = graph.add("Transpose", window, perm=[0, 3, 1, 2]), 2
        else:
            window = graph.add("Reshape", weight, _integers(stage.channels, -1, PATCH, PATCH))
            stride = PATCH
        sums = graph.add("Conv", cells, window, bias, strides=[stride] * 2, auto_pad="SAME_UPPER")
        cells = graph.add("Relu", sums)
    return graph.add("Flatten", graph.add("Transpose", cells, perm=[0, 2, 3, 1]))


def _pool(graph: _Graph, part: Value, block: Block, size: int) -> Value:
    """The set encoder. Each slot is a row of its own until the maximum is taken."""
    count, width = block.shape
    slots = graph.add("Reshape", part, _integers(-1, width))
    present = graph.add("Sign", graph.add("ReduceMax", graph.add("Abs", slots), axes=[1]))
    features = graph.add("Relu", graph.linear(slots, f"sets.{block.name}.first"))
    features = graph.add("Mul", graph.linear(features, f"sets.{block.name}.second"), present)
    features = graph.add("Reshape", features, _integers(-1, count, size))
    return graph.add("Relu", graph.add("ReduceMax", features, axes=[1], keepdims=0))


def _remember(graph: _Graph, views: list[Value], size: int) -> list[Value]:
    """A step of torch's LSTMCell for each view. The memory holds each one's output, then cell."""
    before = graph.split("memory", 2 * len(views), size)
    results, after = [], []
    for hidden, output, cell in zip(views, before[::2], before[1::2], strict=True):
        sums = graph.linear(hidden, "lstm", "_ih"), graph.linear(output, "lstm", "_hh")
        write, keep, new, read = graph.split(graph.add("Add", *sums), 4, size)
        kept = graph.add("Mul", graph.add("Sigmoid", keep), cell)
        written = graph.add("Mul", graph.add("Sigmoid", write), graph.add("Tanh", new))
        cell = graph.add("Add", kept, written)
        output = graph.add("Mul", graph.add("Sigmoid", read), graph.add("Tanh", cell))
        results.append(graph.add("Add", hidden, output))
        after += [output, cell]
    graph.add("Concat", *after, axis=1, name="next_memory")
    return results


def _best_actions(graph: _Graph, config: EnvConfig, heads: list[Value]) -> None:
    """`heads` has the outputs for the observations, and perhaps those for their mirror image."""
    choices, signs = action_choices(config), [control.mirror_sign for control in controls(config)]
    if choices is None:
        means = [graph.columns(head, 0, 2) for head in heads]
        means[1:] = [graph.add("Mul", each, np.array(signs, np.float32)) for each in means[1:]]
        limit = np.array(1, np.float32)
        graph.add("Clip", graph.mean(means), np.asarray(-limit), limit, name="actions")
        return
    medians = []
    for start, count, sign in zip((0, choices[0]), choices, signs, strict=True):
        chances = [graph.add("Softmax", graph.columns(h, start, start + count)) for h in heads]
        order = np.arange(count)[::sign]
        chances[1:] = [graph.add("Gather", each, order, axis=1) for each in chances[1:]]
        medians.append(_median(graph, graph.mean(chances)))
    (row, column), width = medians, choices[1]
    graph.add("Add", graph.add("Mul", row, np.array(width, np.int32)), column, name="actions")


def _median(graph: _Graph, chances: Value) -> Value:
    below = graph.add("Less", graph.add("CumSum", chances, np.array(1)), np.array(0.5, np.float32))
    counted = graph.add("Cast", below, to=onnx.TensorProto.INT32)
    return graph.add("ReduceSum", counted, _integers(1), keepdims=0)


def _integers(*values: int) -> NDArray[np.int64]:
    return np.array(values, np.int64)


def _rows(*shape: int, dtype: type = np.float32) -> Any:
    """The type of a tensor with any number of rows."""
    element = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return onnx.helper.make_tensor_type_proto(element, ["batch", *shape])

"""The policy and value network: a body, built in or the user's, and a linear head."""

import contextlib
import inspect
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from drive.config.env import EnvConfig
from drive.config.run import PolicyConfig
from drive.env.layout import PICTURE, observation_layout
from drive.errors import ConfigError
from drive.policies.action_head import action_choices, output_size
from drive.policies.bodies import BuiltInBody, NetworkSpec
from drive.policies.distributions import Distribution, Gaussian, TwoChoices
from drive.policies.linear import linear
from drive.storage.checkpoint import Arrays, OwnObservation
from drive.user_code import load_attribute, running

_PROBE_ROWS = 3
_BFLOAT16_ROWS = 64  # torch compiles a product for each shape, so batches are padded to few sizes


class MisfitError(ValueError):
    """Stored arrays belong to another network."""


def is_fast_at_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # An older torch cannot tell.
    abilities: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()
    return bool(abilities.get("avx512_bf16"))


class Network(nn.Module):
    """`encode`, then `remember` if `memory_size` is above 0, then `decide`.

    The body is `body_class(spec)`, or else what `config.network` names. docs/training.md has its
    protocol. A new network is on the CPU, in evaluation mode.
    """

    def __init__(
        self,
        env: EnvConfig,
        config: PolicyConfig,
        body_class: type | None = None,
        own: OwnObservation | None = None,
    ) -> None:
        super().__init__()
        self._built_in, self._label = config.built_in, f"policy.network {config.network}"
        spec = NetworkSpec.of(env, config, own)
        self.takes_bytes = env.observation == "raster" and own is None
        self.layout = observation_layout(env) if self.takes_bytes else spec.layout  # of its rows
        self.observation_size: int = max(block.slice.stop for block in self.layout.values())
        self._body_shape = spec.observation_shape
        if self._built_in and self.takes_bytes and config.network != "cnn":
            raise ConfigError(f"{self._label} cannot read a raster: use cnn or a class of your own")
        if config.network == "cnn" and not (self.takes_bytes or own):
            raise ConfigError(f"{self._label} needs a picture: set env.observation to raster")
        self.body: Any = BuiltInBody(spec) if self._built_in else self._build(body_class, spec)
        self.memory_size: int = getattr(self.body, "memory_size", 0)
        self.is_plain_mlp = self._built_in and not (
            self.body.sets or self.body.picture or self.memory_size
        )
        self.input_type = torch.float32  # which is also that of its products
        self.eval()
        self.head = linear(self._probe(), output_size(env), 0.01)
        self.choices = action_choices(env)
        self.log_std = None if self.choices else nn.Parameter(torch.tensor([-0.5, -1.5]))

    def _build(self, body_class: Any, spec: NetworkSpec) -> nn.Module:
        kind = body_class or load_attribute(spec.settings.network, "policy.network")
        if not (isinstance(kind, type) and issubclass(kind, nn.Module)):
            raise ConfigError(f"{self._label} must be a subclass of torch.nn.Module, not {kind!r}")
        try:
            inspect.signature(kind).bind(spec)
        except TypeError as error:
            raise ConfigError(
                f"{self._label} must take one argument, as in __init__(self, spec), where "
                f"spec.observation_size is the number of inputs: {error}"
            ) from None
        with self.running_body():
            return kind(spec)

    @torch.no_grad()
    def _probe(self) -> int:
        """Check that the body keeps to the protocol, and find how many features it gives."""
        size = self.memory_size
        if type(size) is not int or size < 0 or (size and not hasattr(self.body, "remember")):
            raise ConfigError(
                f"{self._label}: memory_size must be a whole number, and needs a method remember"
            )
        if not self._built_in and not size and hasattr(self.body, "remember"):
            raise ConfigError(f"{self._label}: remember needs a memory_size above 0")
        features = self.encode(torch.zeros(_PROBE_ROWS, self.observation_size, dtype=self.row_type))
        self._check_rows(features, "forward must return features")
        if size:
            result = self.remember(features, torch.zeros(_PROBE_ROWS, size))
            if not isinstance(result, tuple | list) or len(result) != 2:
                raise ConfigError(f"{self._label}: remember must return (features, memory)")
            features, memory = result
            self._check_rows(features, "remember must return features")
            self._check_rows(memory, "remember must return a memory", size)
        for name, value in self.body.state_dict(keep_vars=True).items():
            trained = isinstance(value, nn.Parameter) and value.requires_grad
            if value.dtype == torch.bfloat16 or (trained and value.dtype != torch.float32):
                raise ConfigError(
                    f"{self._label}: {name} must be float32, not {value.dtype}; "
                    "torch.autocast in forward computes in less"
                )
        return features.shape[1]

    def _check_rows(self, value: Any, rule: str, width: int | None = None) -> None:
        if not isinstance(value, Tensor):
            found = f"a {type(value).__name__}"
        else:
            wanted = (_PROBE_ROWS, width or value.numel() // _PROBE_ROWS)
            if value.shape == wanted and value.dtype == torch.float32:
                return
            found = f"{value.dtype} of shape {list(value.shape)} for {_PROBE_ROWS} rows"
        raise ConfigError(
            f"{self._label}: {rule} as a float32 tensor [rows, {width or 'n'}], not {found}"
        )

    @property
    def row_type(self) -> torch.dtype:
        """The type in which observations are best given to `encode`."""
        return torch.uint8 if self.takes_bytes else self.input_type

    def running_body(self) -> contextlib.AbstractContextManager[None]:
        """Reports an exception as the user's, if the body is."""
        return contextlib.nullcontext() if self._built_in else running(self._label)

    def prefer_bfloat16(self) -> None:
        """Let a built-in network take it from now on, if its device has instructions for it."""
        if self._built_in and is_fast_at_bfloat16(self.head.weight.device):
            self.input_type = torch.bfloat16

    def padded_rows(self, rows: int) -> int:
        """The size to which a batch is best filled up."""
        return rows + (-rows % _BFLOAT16_ROWS if self.input_type == torch.bfloat16 else 0)

    def encode(self, observations: Tensor) -> Tensor:
        """Each row of `observations` is flat, whatever its shape in the env."""
        pictures, values = self._split(observations)
        values = values.to(self.input_type)
        if self._built_in:
            features = self.body(values, pictures)
        else:
            rows = (
                values if pictures is None else torch.cat([pictures.flatten(1).float(), values], 1)
            )
            with self.running_body():
                features = self.body(rows.unflatten(1, self._body_shape))
        return features.float() if self._built_in and self.memory_size else features

    def _split(self, observations: Tensor) -> tuple[Tensor | None, Tensor]:
        """The pictures, if there are any, and the values after them."""
        if not (picture := self.layout.get(PICTURE)):
            return None, observations
        values = observations[:, picture.slice.stop :]
        values = values.view(torch.float32) if self.takes_bytes else values
        return picture.read(observations), values

    def blank_memory(self, rows: int) -> Tensor:
        return self.head.weight.new_zeros(rows, self.memory_size)

    def remember(self, hidden: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """The input of the head, and the next memory."""
        if not self.memory_size:
            return hidden, memory
        with self.running_body():
            return self.body.remember(hidden, memory)

    def decide(self, hidden: Tensor) -> tuple[Distribution, Tensor]:
        """The distribution of actions, and the values."""
        # With samples along the last axis, a softmax over a few choices runs in vector code.
        outputs = (self.head.weight.to(hidden.dtype) @ hidden.T).float() + self.head.bias[:, None]
        if self.choices:
            along, across, values = outputs.split([*self.choices, 1])
            return TwoChoices(along, across), values[0]
        assert self.log_std is not None
        return Gaussian(outputs[:-1].T, self.log_std), outputs[-1]

    @torch.no_grad()
    def largest_weight(self) -> Tensor:
        """By its size. It is not finite if any weight is not."""
        return torch.cat([parameter.flatten() for parameter in self.parameters()]).abs().max()

    def trained_parameters(self) -> dict[str, nn.Parameter]:
        """Those that are not frozen, by their stored names."""
        return {self._stored(name): p for name, p in self.named_parameters() if p.requires_grad}

    def hidden_matrices(self) -> set[Tensor]:
        """What Muon and weight decay act on."""
        if hasattr(self.body, "hidden_matrices"):
            with self.running_body():
                return set(self.body.hidden_matrices())
        return {parameter for parameter in self.body.parameters() if parameter.dim() == 2}

    def arrays(self) -> Arrays:
        state = self.state_dict().items()
        return {self._stored(name): value.cpu().numpy().copy() for name, value in state}

    def load_arrays(self, weights: Arrays) -> None:
        state = self.state_dict()
        shapes = {self._stored(name): tuple(value.shape) for name, value in state.items()}
        for name in sorted(shapes.keys() | weights.keys()):
            if name not in weights or np.shape(weights[name]) != shapes.get(name):
                if self._built_in:
                    raise MisfitError(f"its {name} does not fit the network that it describes")
                stored = weights[name].shape if name in weights else "missing"
                raise ConfigError(
                    f"{self._label} does not fit the stored weights: {name} is "
                    f"{shapes.get(name, 'missing')} in the class and {stored} in the file"
                )
        for name in state:  # in place, as it carries the versions of torch's layers
            state[name] = torch.tensor(weights[self._stored(name)])
        self.load_state_dict(state)

    def _stored(self, name: str) -> str:
        """A user's names keep their prefix, as one of them could be `head`."""
        return name.removeprefix("body.") if self._built_in else name

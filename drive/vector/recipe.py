"""How the envs of a vector are made, and the arrays that they write into."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from drive.config.env import EnvConfig
from drive.env import Drive
from drive.env.buffers import aligned_zeros
from drive.env.subclass import EnvClass, make_env
from drive.errors import ConfigError
from drive.user_code import from_anywhere

Buffers = dict[str, NDArray[Any]]
ArrayTypes = Mapping[str, tuple[tuple[int, ...], np.dtype[Any]]]  # a shape and a dtype, by name

_BUFFERS = (
    *("observations", "rewards", "terminals", "truncations", "masks"),
    *("actions", "reward_terms", "final_observations"),
)


@dataclass(frozen=True)
class Recipe:
    """All that a worker needs to build its envs.

    `shown` describes one env's rows of the vector's arrays, and `written` the arrays that `Drive`
    writes into. They differ where a subclass declares spaces of its own.
    """

    env_class: EnvClass
    keywords: Mapping[str, Any]
    seed: int
    first_stream: int
    shown: ArrayTypes
    written: ArrayTypes
    reserved: frozenset[str]  # the attributes that `Drive` itself has

    @classmethod
    def like(cls, first: Drive, env_class: EnvClass, keywords: Mapping[str, Any]) -> Self:
        """The recipe whose env 0 is a twin of `first`, which was made from these arguments."""
        # Workers may have another current folder.
        env_class = from_anywhere(env_class) if isinstance(env_class, str) else env_class
        if "map_dir" in keywords:
            keywords = {**keywords, "map_dir": EnvConfig(map_dir=keywords["map_dir"]).map_dir}
        if (
            "traffic" in keywords
            and EnvConfig(traffic=keywords["traffic"]).traffic == first.traffic
        ):
            keywords = {**keywords, "traffic": first._config.traffic}  # with the weights it read
        if type(first) is Drive:
            shown = written = _array_types(first)
            reserved = frozenset(dir(first))
        else:
            with Drive(**first._config.to_dict()) as plain:
                written, reserved = _array_types(plain), frozenset(dir(plain))
            shown = written | _declared_types(first)
        return cls(env_class, keywords, first.seed, first.stream, shown, written, reserved)

    def make(self, id: int, rows: Buffers) -> Drive:
        """Env `id`. It writes straight into those of its `rows` that have the form it needs."""
        buf = {
            name: rows[name] if kind == self.shown[name] else aligned_zeros(*kind)
            for name, kind in self.written.items()
        }
        identity = {"seed": self.seed, "stream": self.first_stream + id, "buf": buf}
        return make_env(self.env_class, self.keywords, **identity)

    def array_types(self, envs: int) -> ArrayTypes:
        return {
            name: ((envs * rows, *row), dtype) for name, ((rows, *row), dtype) in self.shown.items()
        }

    def allocate(self, envs: int) -> Buffers:
        return {name: aligned_zeros(*kind) for name, kind in self.array_types(envs).items()}

    def view(self, buffers: Buffers, envs: range, first: int = 0) -> Buffers:
        """The rows of `envs`, in buffers that start with env `first`."""
        [size], _ = self.shown["rewards"]
        rows = slice((envs.start - first) * size, (envs.stop - first) * size)
        return {name: array[rows] for name, array in buffers.items()}


def _array_types(env: Drive) -> dict[str, Any]:
    arrays = {name: getattr(env, name) for name in _BUFFERS}
    return {name: (a.shape, a.dtype) for name, a in arrays.items() if a is not None}


def _declared_types(env: Drive) -> dict[str, Any]:
    """The arrays that a subclass's spaces call for."""
    name, rows = type(env).__name__, env.num_agents
    seen, moves = env.single_observation_space, env.single_action_space
    if not isinstance(seen, spaces.Box):
        raise ConfigError(f"{name}.single_observation_space must be a Box, not {seen}")
    shape = (rows, *seen.shape)
    types: dict[str, Any] = {"observations": (shape, seen.dtype)}
    if env.final_observations is not None:
        if env.final_observations.shape != shape:
            raise ConfigError(
                f"{name} declares observations of shape {shape}, so with keep_final_observations "
                "it must also set final_observations to an array of that shape, and fill it"
            )
        types["final_observations"] = types["observations"]
    if isinstance(moves, spaces.Discrete) and moves.start == 0:
        return types | {"actions": ((rows,), np.dtype(np.int32))}
    if moves == spaces.Box(-1, 1, (2,), np.float32):
        return types | {"actions": ((rows, 2), np.dtype(np.float32))}
    raise ConfigError(
        f"{name}.single_action_space must be Discrete(n) or Box(-1, 1, (2,)), not {moves}"
    )

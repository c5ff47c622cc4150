"""The envs that one worker holds, and the arrays that they write into."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from numpy.typing import NDArray

from drive.config.env import EnvConfig
from drive.env import Drive, Infos
from drive.env.buffers import aligned_zeros

Buffers = dict[str, NDArray[Any]]

_BUFFERS = (
    *("observations", "rewards", "terminals", "truncations", "masks"),
    *("actions", "reward_terms", "final_observations"),
)


@dataclass(frozen=True)
class Recipe:
    """All that a worker needs to build its envs. `row_types` has each buffer's shape of a row."""

    settings: Mapping[str, Any]
    seed: int
    first_stream: int
    row_types: Mapping[str, tuple[tuple[int, ...], Any]]

    @classmethod
    def like(cls, first: Drive) -> Self:
        """The recipe whose env 0 is a twin of `first`."""
        arrays = {name: getattr(first, name) for name in _BUFFERS}
        rows = {name: (a.shape[1:], a.dtype) for name, a in arrays.items() if a is not None}
        settings = {name: getattr(first, name) for name in EnvConfig.fields()}
        return cls(settings, first.seed, first.stream, rows)

    def shapes(self, envs: int) -> dict[str, tuple[tuple[int, ...], Any]]:
        rows = envs * self.settings["num_agents"]
        return {name: ((rows, *row), dtype) for name, (row, dtype) in self.row_types.items()}

    def allocate(self, envs: int) -> Buffers:
        return {name: aligned_zeros(*kind) for name, kind in self.shapes(envs).items()}

    def view(self, buffers: Buffers, envs: range, first: int = 0) -> Buffers:
        """The rows of `envs`, in buffers that start with env `first`."""
        size = self.settings["num_agents"]
        rows = slice((envs.start - first) * size, (envs.stop - first) * size)
        return {name: array[rows] for name, array in buffers.items()}


class Shard:
    """A range of a vector's envs, which keep their ids. `buffers` holds only their rows."""

    def __init__(self, recipe: Recipe, ids: range, buffers: Buffers) -> None:
        self.envs = {
            id: Drive(
                seed=recipe.seed,
                stream=recipe.first_stream + id,
                buf=recipe.view(buffers, range(id, id + 1), ids.start),
                **recipe.settings,
            )
            for id in ids
        }

    def reset(self, ids: Iterable[int], seed: int | None, options: Any) -> None:
        for id in ids:
            self.envs[id].reset(seed, options)

    def step(self, ids: Iterable[int]) -> Infos:
        return [info for id in ids for info in self.envs[id].step(self.envs[id].actions)[-1]]

    def read(self, ids: Iterable[int], key: str) -> dict[int, Any]:
        return {id: getattr(self.envs[id], key) for id in ids}

    def assign(self, ids: Iterable[int], key: str, value: Any) -> None:
        for id in ids:
            setattr(self.envs[id], key, value)

    def close(self) -> None:
        for env in self.envs.values():
            env.close()

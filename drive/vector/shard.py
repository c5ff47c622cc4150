"""The envs that one worker holds."""

from collections.abc import Iterable
from typing import Any

from drive.env import Infos
from drive.vector.member import Member
from drive.vector.recipe import Buffers, Recipe


class Shard:
    """A range of a vector's envs, which keep their ids. `buffers` holds only their rows."""

    def __init__(self, recipe: Recipe, ids: range, buffers: Buffers) -> None:
        self.members = {
            id: Member(recipe, id, recipe.view(buffers, range(id, id + 1), ids.start)) for id in ids
        }
        self.envs = [member.env for member in self.members.values()]

    def step(self, ids: Iterable[int]) -> Infos:
        return [info for id in ids for info in self.members[id].step()]

    def each(self, ids: Iterable[int], method: str, *args: Any) -> list[Any]:
        """Call a method of these members.

        An error waits until all have had their turn, as those in other workers will have.
        """
        results, errors = [], []
        for id in ids:
            try:
                results.append(getattr(self.members[id], method)(*args))
            except Exception as error:
                error.add_note(f"This happened in env {id}.")
                errors.append(error)
        if errors:
            raise errors[0]
        return results

    def close(self) -> None:
        for env in self.envs:
            env.close()

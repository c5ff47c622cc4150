"""Playing the user's env class through its own `reset` and `step`."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self, cast

import numpy as np
from numpy.typing import NDArray

from drive.env import Drive, Flags, Floats, Infos
from drive.env.engine import Engine
from drive.env.lens import Lens, action_kinds
from drive.env.sampler import World
from drive.env.subclass import RETURNED, copy_into, returned_by
from drive.policies.env_class import EnvClass
from drive.user_code import RefusalError

# A scene is only played alone and whole if the class leaves these as they are.
_KEPT = ("num_agents", "map_dir", "resample_frequency", "resample_groups")


class Stage:
    """An env of the class. `shown` holds what its `reset` and `step` last returned."""

    def __init__(self, env_class: EnvClass, settings: Mapping[str, Any], seed: int) -> None:
        self.env_class, self.env, self._seed = env_class, env_class.make(settings, seed), seed
        space, env = self.env.single_observation_space, self.env
        self.shown = {name: np.zeros_like(env._built[name]) for name in RETURNED["step"][1:]}
        self.shown["observations"] = np.zeros((env.num_agents, *(space.shape or ())), space.dtype)
        self.calls = 0

    def reset(self) -> None:
        self._call("reset", seed=self._seed)

    def step(self, actions: NDArray[Any]) -> Infos:
        """The class gets the actions in the array that a vector would give it."""
        own = self.env._built["actions"]
        own[:] = np.reshape(actions, own.shape)
        return self._call("step", own)

    def close(self) -> None:
        with self.env_class.guard():
            self.env.close()

    def _call(self, method: str, *arguments: Any, **keywords: Any) -> Infos:
        with self.env_class.guard():
            result = getattr(self.env, method)(*arguments, **keywords)
            arrays, infos = returned_by(self.env, method, result)
            for name, array in arrays.items():
                copy_into(self.shown[name], array, self.env, method, name)
        self.calls += 1
        return infos


class StageLens(Lens):
    """Some rows, as the class shows them. `settings` are those that the class was made with."""

    def __init__(
        self, stage: Stage, settings: Mapping[str, Any], rows: Flags | None = None
    ) -> None:
        super().__init__(stage.env, settings, rows)
        self.stage, env = stage, stage.env
        shown, written = stage.shown["observations"], env._built["observations"]
        self.follows_layout = (shown.shape, shown.dtype) == (written.shape, written.dtype) and (
            self.layout == env._built["observation_layout"]
        )

    def observations(self) -> Floats:
        """A copy for this lens, with zeros in other rows."""
        if self._seen is None or self._seen[0] != self.stage.calls:
            self._seen = self.stage.calls, self.stage.shown["observations"].copy()
            self._seen[1][~self.rows] = 0
        return self._seen[1]

    def advice(self, advisor: Literal["expert", "idm", "pdm"]) -> NDArray[Any]:
        with self.stage.env_class.guard():
            actions = np.array(getattr(self.env, f"{advisor}_actions")())
        actions[~self.rows] = self._idle
        return actions


class SceneStage(Stage):
    """One that plays given `worlds`, and whose `env` shows the judge's ends after each step."""

    def __init__(
        self, env_class: EnvClass, settings: Mapping[str, Any], seed: int, worlds: list[World]
    ) -> None:
        super().__init__(env_class, settings, seed)
        for name in _KEPT:
            own, given = getattr(self.env._config, name), settings[name]
            if own is not given and own != given:
                raise RefusalError(
                    f"{env_class.label} must pass {name} on to Drive.__init__ as it is, "
                    "or a scene cannot be played alone and whole"
                )
        self._beneath = _Beneath(self.env, worlds, seed)
        self.env._engine = cast(Engine, self._beneath)

    def reset(self) -> None:
        super().reset()
        if not self._beneath.was_reset:
            raise RefusalError(f"{self.env_class.label}: its reset must call that of Drive")

    def step(self, actions: NDArray[Any]) -> Infos:
        env, due = self.env, self.env.tick + self.env.action_repeat
        infos = super().step(actions)
        if env.tick != due:
            raise RefusalError(
                f"{self.env_class.label}: its step must call that of Drive once and never reset, "
                "or episodes would go unscored. To hold an action, set action_repeat"
            )
        env.terminals[:], env.truncations[:] = self._beneath.ends
        return infos

    def step_together(self, lenses: Sequence[Lens], actions: Floats) -> Infos:
        """`actions` are continuous, and the class is given the nearest of its own kind.

        Only for the rows of a `StageLens` does it have a say in what is done.
        """
        self._beneath.guests = [each for each in lenses if not isinstance(each, StageLens)], actions
        return self.step(self._beneath.lens.from_continuous(actions))


class _Beneath:
    """Takes the engine's place, where the class reaches it through the methods of `Drive`."""

    def __init__(self, env: Drive, worlds: list[World], seed: int) -> None:
        self._engine, self._worlds, self._seed = env._open(), worlds, seed
        self._flags = env._built["terminals"], env._built["truncations"]
        self.lens, self.was_reset = Lens(env, {}), False
        self.ends: list[Flags] = []  # of the last step, before the class could edit them
        self.guests: tuple[list[Lens], Any] = [], None  # with continuous actions for their rows

    def __getattr__(self, name: str) -> Any:
        return getattr(self._engine, name)

    def reset(self, *draws: object) -> None:
        self._engine.reset_to(self._worlds, self._seed)
        self.was_reset = True

    def step(self, actions: NDArray[Any]) -> Infos:
        (guests, theirs), kinds = self.guests, None
        if guests:
            actions, kinds = (
                self.lens.as_continuous(actions).copy(),
                action_kinds([self.lens, *guests]),
            )
            for lens in guests:
                actions[lens.rows] = theirs[lens.rows]
        infos = self._engine.step(actions, kinds)
        self.ends = [flags.copy() for flags in self._flags]
        return infos

    def restored(self, *arguments: Any) -> Self:
        self._engine = self._engine.restored(*arguments)
        return self

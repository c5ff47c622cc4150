"""`Drive`: the env."""

import copy
import difflib
import math
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import gymnasium
import numpy as np
from numpy.typing import ArrayLike, NDArray

from drive._core import REWARD_TERMS
from drive.config.env import EnvConfig
from drive.config.fields import check_number, unknown
from drive.env.actions import grid_shape
from drive.env.buffers import as_actions, make_buffers
from drive.env.engine import Engine
from drive.env.layout import observation_layout
from drive.errors import ConfigError
from drive.puffer import EnvBase
from drive.scenes.scene import Scene

Floats = NDArray[np.float32]
Flags = NDArray[np.bool_]
Infos = list[dict[str, float]]
RESET_OPTIONS = ("stagger", "scenes")


class Drive(EnvBase):
    """Many driving worlds behind one agent axis, following PufferLib's native protocol.

    The keywords are the fields of `EnvConfig`, and each can be read back as an attribute. The
    arrays that `reset` and `step` return are reused by the next step.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"]}
    reward_term_names: ClassVar[tuple[str, ...]] = REWARD_TERMS
    emulated = False
    done = False  # worlds restart by themselves

    def __init__(
        self,
        *,
        seed: int | None = 0,
        stream: int | None = None,
        buf: Mapping[str, NDArray[Any]] | None = None,
        **settings: Any,
    ) -> None:
        config = EnvConfig.from_mapping(settings)
        seed = check_number("seed", 0 if seed is None else seed, int, 0)
        if stream is None:
            # PufferLib's vectorisers pass an env's slot as its seed, and reset seeds that collide.
            seed, stream = (seed, 0) if buf is None else (0, seed)
        stream = check_number("stream", stream, int, 0)

        self.observation_layout = observation_layout(config)
        size = max(block.slice.stop for block in self.observation_layout.values())
        self.single_observation_space = gymnasium.spaces.Box(-1, 1, (size,), np.float32)
        self.single_action_space: gymnasium.Space[Any] = (
            gymnasium.spaces.Discrete(math.prod(grid_shape(config)))
            if config.action_type == "discrete"
            else gymnasium.spaces.Box(-1, 1, (2,), np.float32)
        )

        buffers = make_buffers(config, size, buf)
        self._engine: Engine | None = Engine(config, buffers, seed, stream)
        self._config = config
        self.observations: Floats = buffers["observations"]
        self.rewards: Floats = buffers["rewards"]
        self.terminals: Flags = buffers["terminals"]
        self.truncations: Flags = buffers["truncations"]
        self.masks: Flags = buffers["masks"]
        self.actions = buffers["actions"]
        self.reward_terms: Floats = buffers["reward_terms"]
        self.final_observations: Floats | None = buffers.get("final_observations")
        self.agent_ids = np.arange(config.num_agents)
        self.infos: Infos = []

    def reset(
        self, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[Floats, Infos]:
        """Draw new scenes. A seed restarts this env's stream, and none continues it.

        Only the first reset staggers `tick`, unless `options["stagger"]` says otherwise.
        `options["scenes"]` lists the scenes to play instead of drawing them.
        """
        seed, stagger, scenes = reset_arguments(seed, options)
        self._open().reset(seed, stagger, scenes)
        return self.observations, []

    def step(self, actions: ArrayLike) -> tuple[Floats, Floats, Flags, Flags, Infos]:
        engine, config = self._running(), self._config
        infos = engine.step(
            as_actions(actions, config.num_agents, config.action_type == "discrete")
        )
        return self.observations, self.rewards, self.terminals, self.truncations, infos

    def close(self) -> None:
        self._engine = None

    def state(self) -> dict[str, NDArray[Any]]:
        """Equal-length arrays with an entry per object now present, in the source's frame."""
        return self._running().core.objects()

    def control_state(self) -> dict[str, NDArray[Any]]:
        """Equal-length arrays with an entry per stop line, of a light or a sign, in each world."""
        return self._running().core.controls()

    def episode_stats(self) -> dict[str, NDArray[Any]]:
        """The info keys, and `world`, for each row's last ended episode; `n` is 0 for none."""
        return self._running().core.episodes()

    def expert_actions(self) -> NDArray[Any]:
        """The actions that keep each row nearest to its log. Rows without a log coast."""
        return self._running().core.act("expert")

    def idm_actions(self) -> NDArray[Any]:
        """The reactive driver's actions. Asking claims right of way, so do take them."""
        return self._running().core.act("idm")

    def scene(self, id: str) -> Scene:
        """The scene behind an entry of `scene_ids`."""
        pool = self._open().pool
        return pool.scene(pool.index(id))

    def render(self) -> NDArray[np.uint8] | None:
        """A top-down picture of the first world, if `render_mode` is "rgb_array"."""
        if self._config.render_mode is None:
            return None
        from drive.drawing.picture import render_env  # Pillow is slow to import

        return render_env(self)

    def snapshot(self) -> bytes:
        """Everything that changes, for `restore` on an env with the same maps and structure."""
        return self._open().snapshot()

    def restore(self, data: bytes) -> None:
        engine = self._open()
        engine.restore(data)
        self._config = engine.config

    @property
    def tick(self) -> int:
        """Steps since the last resample, the stagger included."""
        return self._open().tick

    @property
    def resample_count(self) -> int:
        return self._open().resample_count

    @property
    def scene_ids(self) -> list[str]:
        engine = self._open()
        return [engine.pool.ids[world.scene] for group in engine.groups for world in group]

    @property
    def skipped_scenes(self) -> dict[str, str]:
        """Scenes without a controllable agent, and why. Of a pack, those met so far."""
        return dict(self._open().skipped)

    @property
    def seed(self) -> int:
        return self._open().sampler.seed

    @property
    def stream(self) -> int:
        return self._open().sampler.stream

    # The rest of PufferLib's protocol, by which an env is a vector of one.

    @property
    def observation_space(self) -> gymnasium.Space[Any]:
        shape = self.observations.shape
        return gymnasium.spaces.Box(-1, 1, shape, np.float32)

    @property
    def action_space(self) -> gymnasium.Space[Any]:
        return gymnasium.vector.utils.batch_space(self.single_action_space, self.num_agents)

    @property
    def agents_per_batch(self) -> int:
        return self._config.num_agents

    @property
    def driver_env(self) -> Self:
        return self

    def async_reset(
        self, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> None:
        _, self.infos = self.reset(seed, options)

    def send(self, actions: ArrayLike) -> None:
        self.infos = self.step(actions)[-1]

    def recv(self) -> tuple[Floats, Floats, Flags, Flags, Infos, NDArray[Any], Flags]:
        flags = self.terminals, self.truncations
        return self.observations, self.rewards, *flags, self.infos, self.agent_ids, self.masks

    def notify(self) -> None:
        """PufferLib's hook for messages to workers; there is nothing to do."""

    def __getattr__(self, name: str) -> Any:
        if name not in EnvConfig.fields():
            raise AttributeError(f"Drive has no attribute {name!r}")
        value = getattr(self._config, name)
        return copy.copy(value) if isinstance(value, dict) else value

    def __setattr__(self, name: str, value: Any) -> None:
        if name in EnvConfig.fields():
            config = self._config.assign(name, value)
            self._open().configure(config)
            name, value = "_config", config
        elif "infos" in vars(self) and not hasattr(self, name) and _looks_like_setting(name):
            raise unknown("setting", name, EnvConfig.fields())
        super().__setattr__(name, value)

    def __getstate__(self) -> tuple[dict[str, Any], bytes]:
        return self._config.to_dict(), self.snapshot()

    def __setstate__(self, state: tuple[dict[str, Any], bytes]) -> None:
        Drive.__init__(self, **state[0])
        self.restore(state[1])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _open(self) -> Engine:
        if self._engine is None:
            raise RuntimeError("this env is closed")
        return self._engine

    def _running(self) -> Engine:
        engine = self._open()
        if not engine.started:
            raise RuntimeError("call reset first")
        return engine


def reset_arguments(
    seed: int | None, options: Mapping[str, Any] | None
) -> tuple[int | None, bool | None, Any]:
    """A reset's seed, and its `stagger` and `scenes` options, checked."""
    options = {} if options is None else options
    if not isinstance(options, Mapping):
        raise ConfigError(f"options must be a dict, not {type(options).__name__}")
    for key in options:
        if key not in RESET_OPTIONS:
            raise unknown("reset option", key, RESET_OPTIONS)
    stagger = options.get("stagger")
    if stagger is not None and not isinstance(stagger, bool | np.bool_):
        raise ConfigError(f"options['stagger'] must be true or false, not {stagger!r}")
    seed = None if seed is None else check_number("seed", seed, int, 0)
    return seed, None if stagger is None else bool(stagger), options.get("scenes")


def _looks_like_setting(name: str) -> bool:
    """A misspelt weight must not pass as a new attribute that nothing reads."""
    near = difflib.get_close_matches(name, EnvConfig.fields(), n=1, cutoff=0.85)
    return not name.startswith("_") and (name.startswith("reward_") or bool(near))

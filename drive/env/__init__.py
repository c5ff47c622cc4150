"""`Drive`: the env."""

import difflib
import functools
from collections.abc import Callable, Mapping
from types import FunctionType
from typing import Any, ClassVar, Self

import gymnasium
import numpy as np
from numpy.typing import ArrayLike, NDArray

from drive._core import REWARD_TERMS
from drive.config.env import EnvConfig
from drive.config.fields import check_number, unknown
from drive.config.tables import ReadOnlyTable
from drive.config.traffic import as_named
from drive.env.actions import action_space
from drive.env.arguments import reset_arguments, state_changes
from drive.env.buffers import as_actions, make_buffers
from drive.env.engine import Engine
from drive.env.keywords import DriveKeywords, takes_keywords_of
from drive.env.lane_graph import lane_graph
from drive.env.layout import box_of, observation_layout, observation_space
from drive.env.pool import open_pool
from drive.env.timing import Timing
from drive.env.traffic import with_files_read, with_traffic_read
from drive.errors import ConfigError
from drive.puffer import EnvBase
from drive.scenes.scene import Scene
from drive.storage.pickled_env import read_pickled_env

Floats = NDArray[np.float32]
Flags = NDArray[np.bool_]
Infos = list[dict[str, float]]

# The public attributes that `Drive.__init__` makes.
_BUILT = (
    *("observation_layout", "single_observation_space", "single_action_space", "observations"),
    *("rewards", "terminals", "truncations", "masks", "actions", "reward_terms"),
    *("final_observations", "agent_ids", "infos"),
)


class Drive(EnvBase):
    """Many driving worlds behind one agent axis, following PufferLib's native protocol.

    Every keyword can be read back as an attribute, and the live ones can be assigned between
    steps. The arrays that `reset` and `step` return are reused by the next step. A subclass may
    add attributes of its own, which are pickled and copied with it.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"]}
    reward_term_names: ClassVar[tuple[str, ...]] = REWARD_TERMS
    emulated = False
    done = False  # worlds restart by themselves
    _returned: Floats | None = None  # by a subclass's last `reset` or `step`, unless its buffer

    @takes_keywords_of(DriveKeywords)
    def __init__(
        self,
        *,
        seed: int | None = 0,
        stream: int | None = None,
        buf: Mapping[str, NDArray[Any]] | None = None,
        **settings: Any,
    ) -> None:
        """Open the scenes. Call `reset` before the first step.

        seed: Seeds all that is random, together with `stream`
        stream: Envs that differ in this are independent
        buf: The arrays to write into, as PufferLib's vectors pass them
        """
        config = with_traffic_read(EnvConfig.from_mapping(settings))
        seed = check_number("seed", 0 if seed is None else seed, int, 0)
        if stream is None:
            # PufferLib's vectorisers pass an env's slot as its seed, and reset seeds that collide.
            seed, stream = (seed, 0) if buf is None else (0, seed)
        stream = check_number("stream", stream, int, 0)

        layout = observation_layout(config)
        space = observation_space(layout, config.observation_dtype)
        [size] = space.shape or ()
        buffers = make_buffers(config, size, buf)
        self._engine: Engine | None = Engine(config, open_pool(config), buffers, seed, stream)
        self._config = config
        self._chosen = frozenset(settings)
        self.observation_layout = layout
        self.single_observation_space = space
        self.single_action_space = action_space(config)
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
        self._built = {name: vars(self)[name] for name in _BUILT}

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        for name, value in vars(cls).items():
            if not hasattr(value, "__get__"):  # Methods and properties are the subclass's business.
                refuse_setting(name, False)
            elif name in ("reset", "step") and isinstance(value, FunctionType):
                setattr(cls, name, _noting_observations(value))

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
        """Move every world on by `action_repeat` ticks of `dt`, with an action for each row.

        Returns observations, rewards, terminals, truncations, and a list with at most one dict of
        means over the episodes that are reported now. Worlds restart by themselves, and `masks`
        says which rows hold an agent. A bad action raises ValueError and changes nothing.
        """
        engine, config = self._running(), self._config
        infos = engine.step(
            as_actions(actions, config.num_agents, config.action_type == "discrete")
        )
        return self.observations, self.rewards, self.terminals, self.truncations, infos

    def close(self) -> None:
        """Free the worlds and their threads. Closing twice is harmless."""
        self._engine, self._built = None, {}

    def state(self, *, final: bool = False) -> dict[str, NDArray[Any]]:
        """Equal-length arrays with an entry per object now present, in the source's frame.

        With `final`, it shows the end of the last step as the judge saw it: before any agent was
        removed, any world restarted and any map changed. After a reset or a restore, that is now.
        """
        return self._running().core.objects(final)

    def events(self) -> dict[str, NDArray[Any]]:
        """Equal-length arrays with an entry for each thing that an agent began in the last step.

        `kind` is "goal", "collision", "offroad", "red_light", "stop_sign", "wrong_way" or "stall".
        `world`, `scene`, `row` and `id` say who, `x` and `y` where, `other` is the id of the object
        that was touched or -1, and `at_fault` is whether the agent is to blame.
        """
        return self._running().core.events()

    def sightings(self, radius: float = 50.0, *, final: bool = False) -> dict[str, NDArray[Any]]:
        """Equal-length arrays with an entry per object that a driving row sees, row by row.

        `row` sees the object with this `id` in its world, and perceives it at `x` and `y`, in the
        source's frame. The object's centre is within `radius` metres. `final` is as in `state`.
        """
        radius = check_number("radius", radius, float, 0, 10_000)
        return self._running().core.sightings(radius, None, final)

    def agent_state(self) -> dict[str, NDArray[Any]]:
        """Arrays with an entry per row, in the source's frame.

        The keys are `world`, `scene` (an index into `all_scene_ids`), `id`, `type`, `lane` (an
        index into `lane_graph`, or -1), `x`, `y`, `z`, `goal_x`, `goal_y`, `time` (seconds into the
        episode), `heading`, `speed`, `length`, `width`, `collided` and `offroad`. A row whose
        episode ended in this step shows its last state, before any removal or restart.
        """
        return self._running().core.agents()

    def set_state(
        self,
        rows: ArrayLike | slice,
        *,
        x: ArrayLike | None = None,
        y: ArrayLike | None = None,
        heading: ArrayLike | None = None,
        speed: ArrayLike | None = None,
        goal_x: ArrayLike | None = None,
        goal_y: ArrayLike | None = None,
    ) -> None:
        """Move unmasked rows or their goals, in the source's frame, and rewrite the observations.

        `rows` is anything that indexes `rewards`. Each value is one number, or one for each row.
        The jump itself hits nothing and earns nothing.
        """
        values = dict(x=x, y=y, heading=heading, speed=speed, goal_x=goal_x, goal_y=goal_y)  # noqa: C408
        self._running().set_state(state_changes(rows, self._config.num_agents, values))

    def lane_graph(self, scene_id: str) -> list[dict[str, Any]]:
        """A scene's lanes as the core uses them, with the links that it inferred.

        Each has `points` ([n, 3], in the source's frame), `exits` (indices into this list),
        `neighbors`, `length`, `speed_limit`, and `usable`, which is false where cars are not sent.
        A neighbour has a `lane_id` in this list, a `side`, and a `start` and `end` along the lane.
        """
        pool = self._open().pool
        index = pool.index(scene_id)
        return lane_graph(pool.map(index), pool.scene(index), self._config.lane_changes)

    def control_state(self, *, final: bool = False) -> dict[str, NDArray[Any]]:
        """Equal-length arrays with an entry per stop line, of a light or a sign, in each world.

        `final` is as in `state`.
        """
        return self._running().core.controls(final)

    def episode_stats(self) -> dict[str, NDArray[Any]]:
        """The info keys for each row's last ended episode; `n` is 0 for none.

        `scene` is that episode's, as an index into `all_scene_ids`. `world` is the row's world now.
        """
        return self._running().core.episodes()

    def expert_actions(self) -> NDArray[Any]:
        """The actions that keep each row nearest to its log. Rows without a log coast."""
        return self._running().core.advise("expert")

    def idm_actions(self) -> NDArray[Any]:
        """The reactive driver's actions. Asking changes nothing: a step commits what it takes."""
        return self._running().core.advise("idm")

    def pdm_actions(self) -> NDArray[Any]:
        """The actions of the built-in sampling planner."""
        return self._running().core.advise("pdm")

    def routes(self) -> NDArray[np.float64]:
        """[rows, 151, 3]: x, y and the speed limit, a metre apart along the way ahead of each row.

        NaN stands beyond a route's end, in a masked row, and for a limit that is not known. Under
        the goal task, the way leads along the lanes to the goal, and on.
        """
        return self._running().core.routes()

    def scene(self, id: str) -> Scene:
        """A copy of a scene, as it was when this env opened it."""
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
        return self._open().snapshot(self._chosen)

    def restore(self, data: bytes) -> None:
        """Go back to a `snapshot`, buffers included. One that does not fit changes nothing."""
        self._engine = self._open().restored(data, self._chosen)
        self._config = self._engine.config

    @property
    def tick(self) -> int:
        """Ticks since the last resample, the stagger included."""
        return self._open().core.tick

    @property
    def driven_ticks(self) -> int:
        """Ticks that agents have driven since this env was made, summed over its rows."""
        return self._open().core.driven_ticks

    @property
    def resample_count(self) -> int:
        """Resamples since the last reset."""
        return self._open().resample_count

    @property
    def scene_ids(self) -> list[str]:
        """The scene of each world."""
        engine = self._open()
        return [engine.pool.ids[world.scene] for group in engine.groups for world in group]

    @property
    def episode_lengths(self) -> list[int]:
        """The time limit of each world, in ticks. `episode_length` reads as the longest of all."""
        return self._open().core.world_times()[0]

    @property
    def all_scene_ids(self) -> list[str]:
        """Every scene that can be drawn, picked, or named in `scene_weights`."""
        return list(self._open().pool.ids)

    @property
    def skipped_scenes(self) -> dict[str, str]:
        """Scenes without a controllable agent, and why. Of a pack, those met so far."""
        return dict(self._open().sampler.odds.screening.skipped)

    @property
    def seed(self) -> int:
        """That of the last reset that had one, or else the constructor's."""
        return self._open().sampler.seed

    @property
    def stream(self) -> int:
        """Which of a seed's independent sequences this env follows."""
        return self._open().sampler.stream

    # The rest of PufferLib's protocol, by which an env is a vector of one.

    @property
    def observation_space(self) -> gymnasium.Space[Any]:
        """That of all rows together."""
        return box_of(self.observations.shape, self._config.row_dtype)

    @property
    def action_space(self) -> gymnasium.Space[Any]:
        """That of all rows together."""
        return gymnasium.vector.utils.batch_space(self.single_action_space, self.num_agents)

    @property
    def agents_per_batch(self) -> int:
        """The rows that `recv` returns: all of them."""
        return self._config.num_agents

    @property
    def driver_env(self) -> Self:
        """The env that stands for a vector's: this one."""
        return self

    def async_reset(
        self, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> None:
        """`reset`, with the result left for `recv`."""
        _, self.infos = self.reset(seed, options)

    def send(self, actions: ArrayLike) -> None:
        """`step`, with the result left for `recv`."""
        self.infos = self.step(actions)[-1]

    def recv(self) -> tuple[Floats, Floats, Flags, Flags, Infos, NDArray[Any], Flags]:
        """What `step` returns, and then `agent_ids` and `masks`."""
        flags = self.terminals, self.truncations
        return self.observations, self.rewards, *flags, self.infos, self.agent_ids, self.masks

    def notify(self) -> None:
        """PufferLib's hook for messages to workers; there is nothing to do."""

    def __getattr__(self, name: str) -> Any:
        if name not in EnvConfig.fields():
            # Raises the usual error, or the one from inside a subclass's property.
            return object.__getattribute__(self, name)
        value = getattr(self._config, name)
        if value is None and name in Timing._fields:
            return getattr(self._open().timing, name)
        if name == "traffic":
            value = as_named(value)
        return ReadOnlyTable(name, value) if isinstance(value, Mapping) else value

    def __setattr__(self, name: str, value: Any) -> None:
        if name in EnvConfig.fields() and "_config" in vars(self):
            config = self._config.assign(name, with_files_read(name, value))
            self._open().configure(config)
            name, value = "_config", config
        elif name not in vars(self) and not hasattr(getattr(type(self), name, None), "__set__"):
            refuse_setting(name, type(self) is Drive)
        super().__setattr__(name, value)

    def __getstate__(self) -> tuple[Any, ...]:
        """Settings, a snapshot, and the attributes that `__init__` would not make again."""
        settings = self._config.to_dict() | self._open().pool.settings()
        built = self._built | {name: vars(self)[name] for name in ("_built", "_config", "_engine")}
        added = {k: v for k, v in vars(self).items() if k not in built or v is not built[k]}
        return settings, Drive.snapshot(self), added

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        settings, snapshot, added = read_pickled_env(state)
        Drive.__init__(self, **settings)
        Drive.restore(self, snapshot)
        vars(self).update(added)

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


def _noting_observations(method: Callable[..., Any]) -> Callable[..., Any]:
    """A policy that is started on the env must see what a subclass shows, and not the buffer."""

    @functools.wraps(method)
    def noting(self: Drive, /, *arguments: Any, **keywords: Any) -> Any:
        result = method(self, *arguments, **keywords)
        shown = result[0] if isinstance(result, tuple) and result else None
        self._returned = None if shown is self.observations else shown
        return result

    return noting


@functools.cache
def refuse_setting(name: str, is_plain_drive: bool) -> None:
    """A setting, or a misspelt one, must not pass as a new attribute that nothing reads."""
    if name in EnvConfig.fields():
        raise ConfigError(f"{name} is a setting: pass it to Drive.__init__ as a keyword")
    if name.startswith("_") or name in _BUILT or hasattr(Drive, name):
        return
    near = difflib.get_close_matches(name, EnvConfig.fields(), n=1, cutoff=0.85)
    if near or (is_plain_drive and name.startswith("reward_")):
        raise unknown("setting", name, EnvConfig.fields())

"""Every setting of the env, once."""

# ruff: noqa: RUF009 - `setting` returns a dataclass field

import contextlib
import functools
import os
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import Field, dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from drive._core import PARAMETERS
from drive.config import pufferdrive
from drive.config.fields import Settings, check_number, setting, unknown
from drive.config.town_sources import MOST_SCENES, names_towns, spelt_out, town_source
from drive.config.traffic import Traffic, check_traffic
from drive.errors import ConfigError
from drive.files import user_path
from drive.scenes.scene import Scene

Incident = Literal["ignore", "stop", "remove"]
MapDir = (
    str
    | os.PathLike[str]
    | Scene
    | Sequence[Any]
    | Mapping[str, float]
    | Mapping[Path, float]
    | None
)
MAX_WEIGHT = 1_000_000
MAX_PIXELS = 10**9  # in the pictures of one env, which take eight bytes for each
MAX_SHARE = 1e30  # of a source or a scene


def _path(name: str, value: Any) -> str:
    if not isinstance(value, str | os.PathLike):
        raise ConfigError(f"{name} must be keyed by paths, not by {type(value).__name__}")
    if not os.fspath(value):
        raise ConfigError(f"{name} is empty: give a path, or leave it out for generated towns")
    if names_towns(towns := spelt_out(value)):
        town_source(towns)  # raises for a misspelt one
        return towns
    return str(user_path(value).absolute())  # the current folder may change


def _scene_source(name: str, value: Any) -> Any:
    if isinstance(value, str | os.PathLike):
        return _path(name, value)
    if isinstance(value, Scene):
        return (value,)
    if isinstance(value, Mapping):
        shares = {
            _path(name, path): check_number(
                f"the weight of {path} in {name}", share, float, 0, MAX_SHARE
            )
            for path, share in value.items()
        }
        if len(shares) < len(value):
            raise ConfigError(f"{name} names the same path twice")
        if not any(shares.values()):
            raise ConfigError(f"{name} needs a source with a weight above 0")
        return shares
    if isinstance(value, list | tuple):
        return tuple(_path(name, e) if isinstance(e, str | os.PathLike) else e for e in value)
    if isinstance(value, Sequence) and not isinstance(value, bytes):
        return value
    raise ConfigError(
        f"{name} must be a path, a list of paths or of Scene, or a table of paths and weights, "
        f"not {type(value).__name__}"
    )


class SceneWeights(Mapping[str, float]):
    """Checked weights. There may be many thousands, set at every update, so they are an array."""

    def __init__(self, ids: list[str], array: NDArray[np.float64]) -> None:
        self.ids, self.array = ids, array

    @functools.cached_property
    def table(self) -> dict[str, float]:
        return dict(zip(map(str, self.ids), self.array.tolist(), strict=True))

    def __getitem__(self, id: str) -> float:
        return self.table[id]

    def __iter__(self) -> Iterator[str]:
        return iter(self.table)

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return repr(self.table)


def _scene_weights(name: str, table: Any) -> SceneWeights:
    if isinstance(table, SceneWeights):
        return table
    if not isinstance(table, Mapping):
        raise ConfigError(f"{name} must be a table of scene ids and weights, not {table!r:.80}")
    ids, values = list(table), list(table.values())
    if not all(issubclass(kind, str) for kind in set(map(type, ids))):
        raise ConfigError(f"{name} must be keyed by scene ids, which are text")
    if set(map(type, values)) <= {float, int, np.float32, np.float64, np.int32, np.int64}:
        with contextlib.suppress(OverflowError):
            array = np.fromiter(values, float, len(values))
            if ((array >= 0) & (array <= MAX_SHARE)).all():
                return SceneWeights(ids, array)
    # One by one, to name the one at fault.
    values = [check_number(f"{name}[{id!r}]", w, float, 0, MAX_SHARE) for id, w in table.items()]
    return SceneWeights(ids, np.array(values, float))


def _parameter_table(name: str, table: Any) -> dict[str, Any]:
    if not isinstance(table, Mapping):
        raise ConfigError(f"{name} must be a table keyed by setting, not {table!r}")
    for key in table:
        if key not in PARAMETERS:
            raise unknown(f"{name} key", key, PARAMETERS)
    return {key: table[key] for key in PARAMETERS if key in table}


def _parameter(name: str, key: str, value: Any) -> float:
    limits = EnvConfig.field(key).metadata
    return float(check_number(f"{name}.{key}", value, float, limits["low"], limits["high"]))


def _ranges(name: str, table: Any) -> dict[str, tuple[float, float]]:
    ranges = {}
    for key, ends in _parameter_table(name, table).items():
        if not isinstance(ends, list | tuple) or len(ends) != 2:
            raise ConfigError(f"{name}.{key} must be a pair [low, high], not {ends!r}")
        low, high = (_parameter(name, key, end) for end in ends)
        if np.float32(high) - np.float32(low) < 1e-6:  # as the core holds them
            raise ConfigError(f"{name}.{key} must have its low end below its high end: {ends!r}")
        ranges[key] = (low, high)
    return ranges


def _values(name: str, table: Any) -> dict[str, float]:
    return {k: _parameter(name, k, value) for k, value in _parameter_table(name, table).items()}


def _weight(default: float, measure: str) -> Any:
    return setting(default, f"Reward {measure}", -MAX_WEIGHT, MAX_WEIGHT, live=True)


@dataclass(frozen=True)
class EnvConfig(Settings):
    """The keywords of `Drive`, and the `[env]` table."""

    num_agents: int = setting(1024, "How many rows the env has", 1, 2**20)
    map_dir: MapDir = setting(
        None, "Where the scenes are", unset="generated towns", convert=_scene_source
    )
    num_maps: int | None = setting(
        None,
        "How many scenes to use, counted from the first",
        1,
        MOST_SCENES,
        unset="every scene, or 64 towns",
    )
    map_seed: int = setting(0, "Picks the pool of generated towns", 0)
    town_size: int = setting(3, "Blocks along each side of a generated town", 1, 12)
    town_style: Literal["plain", "lively", "cramped"] = setting(
        "plain",
        "Lively towns have more kinds of road and road user; cramped ones have sharp turns",
    )
    town_version: int = setting(
        2, "Lively towns of version 1 have wide lanes, gentle bends and right-hand traffic", 1, 2
    )
    scene_weights: Mapping[str, float] = setting(
        {},
        "How often to draw each scene, by its id",
        live=True,
        convert=_scene_weights,
    )

    episode_length: int | None = setting(
        None,
        "Ticks after which an episode is truncated",
        1,
        10**9,
        unset="as long as the scene's log, or 9.1 s without one",
    )
    resample_frequency: int | None = setting(
        None,
        "Ticks between new draws of scenes, or 0 to keep the first draw",
        0,
        10**9,
        unset="`resample_episodes` times the longest episode",
    )
    resample_episodes: int = setting(
        10, "Episodes between new draws, unless `resample_frequency` is given", 1, 10**6
    )
    stagger: bool = setting(True, "Start `tick` at a random value on the first reset")
    resample_groups: int = setting(1, "How many ranges of rows resample in turn", 1)
    report_interval: int | None = setting(
        None,
        "Ticks between early reports of the episodes that have ended",
        1,
        10**9,
        unset="once in an episode's length, when all have ended",
    )
    init_steps: int = setting(0, "The frame of the logs that episodes start from", 0, 10**6)
    random_init_steps: int = setting(
        0, "The most frames by which a draw delays that start at random", 0, 10**6
    )
    incident_retries: int = setting(
        0, "How often a world goes back to a few seconds before an incident", 0, 100
    )
    dt: float = setting(0.1, "The length of a tick, in seconds", 0.001, 1.0)
    action_repeat: int = setting(1, "Ticks for which a step holds its action", 1, 100)

    dynamics_model: Literal["classic", "jerk"] = setting("classic", "What an action controls")
    action_type: Literal["discrete", "continuous"] = setting("discrete", "The kind of action")
    max_speed: float = setting(50.0, "Top speed of an agent, in m/s", 0.1, 100.0, live=True)
    throttle_scale: float = setting(1.0, "Factor on forward acceleration", 0.1, 2.0, live=True)
    steering_scale: float = setting(1.0, "Factor on the steering angle", 0.1, 2.0, live=True)

    observation: Literal["vector", "rays", "raster"] = setting("vector", "The kind of observation")
    observation_dtype: Literal["float32", "float16"] = setting(
        "float32", "The type of a vector or ray observation"
    )
    max_partners: int = setting(31, "Slots for other objects in the vector observation", 0, 4096)
    max_roads: int = setting(128, "Slots for road segments in the vector observation", 0, 4096)
    max_controls: int = setting(2, "Slots for traffic lights and stop signs", 0, 16)
    ray_partners: int = setting(0, "Slots for the nearest objects in the ray observation", 0, 16)
    raster_size: int = setting(64, "Pixels along each side of the raster's picture", 8, 256)
    raster_span: float = setting(64.0, "Metres along each side of that picture", 4.0, 1000.0)
    raster_ahead: float = setting(0.5, "The share of that picture ahead of the agent", 0.0, 1.0)
    observe_lanes: bool = setting(False, "Also observe the lane and the way to the goal")
    observe_route: bool = setting(
        False, "Also observe the bends, limits, stop lines and objects along the way ahead"
    )
    observe_time: bool = setting(False, "Also observe the time left in the episode")
    keep_final_observations: bool = setting(False, "Fill `final_observations` on truncation")

    occlusion: bool = setting(False, "Vehicles hide the objects behind them")
    field_of_view: float = setting(
        360.0, "Degrees around its heading in which an agent sees objects", 1.0, 360.0
    )
    position_noise: float = setting(
        0.0, "Standard deviation of where objects seem to be, in metres", 0.0, 10.0
    )

    task: Literal["goal", "route"] = setting(
        "goal", "Reach a goal, or follow a route for the whole episode"
    )
    control_mode: Literal[
        "control_vehicles", "control_agents", "control_sdc_only", "control_tracks_to_predict"
    ] = setting("control_vehicles", "Which objects get a row")
    goal_behavior: Literal["remove", "stop", "respawn", "new_goal"] = setting(
        "remove", "What happens at the goal"
    )
    collision_behavior: Incident = setting("ignore", "What happens in a collision")
    offroad_behavior: Incident = setting("ignore", "What happens on leaving the road")
    offroad_rule: Literal["edge", "area"] = setting("area", "What counts as leaving the road")
    goal_radius: float = setting(2.0, "Metres within which a goal is reached", 0.01, 1e3, live=True)
    traffic: Traffic = setting(
        "replay",
        "Who drives the other vehicles: `replay`, or else `idm`, `pretrained`, a trained MLP's "
        "path, or a table of these and their weights",
        live=True,
        convert=check_traffic,
    )
    lane_changes: bool = setting(True, "Routes and the reactive driver may change lanes")
    blind_traffic: float = setting(
        0.0, "Share of the reactive traffic that ignores other road users", 0.0, 1.0, live=True
    )
    braking_traffic: float = setting(
        0.0, "Share of the reactive traffic that brakes at random", 0.0, 1.0, live=True
    )
    blind_pedestrians: float = setting(
        0.0, "Share of a lively world's pedestrians who cross without looking", 0.0, 1.0, live=True
    )

    random_spawn: float = setting(
        0.0, "Share of draws that spawn drivers on logged maps", 0.0, 1.0, live=True
    )
    min_agents_per_world: int | None = setting(
        None,
        "The fewest drivers to spawn in a world",
        1,
        512,
        live=True,
        unset="16, capped by `max_agents_per_world`",
    )
    max_agents_per_world: int = setting(
        48, "The most drivers to spawn in a world", 1, 512, live=True
    )
    traffic_per_world: int = setting(
        24, "Cars to spawn beside the drivers, unless `traffic` is `replay`", 0, 512, live=True
    )
    min_goal_distance: float = setting(
        20.0, "The fewest metres along the lanes to a drawn goal", 10.0, 500.0, live=True
    )
    max_goal_distance: float = setting(
        70.0, "The most metres along the lanes to a drawn goal", 10.0, 500.0, live=True
    )
    goal_scatter: float = setting(
        0.0, "Metres that a row's drawn goal may lie beside its lane", 0.0, 20.0, live=True
    )

    reward_goal: float = _weight(1.0, "for a goal")
    reward_progress: float = _weight(0.0, "per metre gained towards the goal, or along the route")
    reward_vehicle_collision: float = _weight(-0.5, "per tick in contact with an object")
    reward_offroad_collision: float = _weight(-0.5, "per tick off the road")
    reward_red_light: float = _weight(0.0, "for running a red light")
    reward_stop_sign: float = _weight(0.0, "for running a stop sign")
    reward_lane_alignment: float = _weight(0.0, "per metre driven in the lane's direction")
    reward_lane_center: float = _weight(0.0, "per tick and metre off the lane's centre")
    reward_lane_change: float = _weight(0.0, "per metre towards a lane that the goal calls for")
    reward_speed_limit: float = _weight(0.0, "per tick and m/s over the limit")
    reward_reversing: float = _weight(0.0, "per tick of moving backwards")
    reward_comfort: float = _weight(0.0, "per tick and comfort limit exceeded")
    reward_harshness: float = _weight(0.0, "per tick and unit of harshness")
    reward_wrong_way: float = _weight(0.0, "per tick of driving against the lane")
    reward_close_call: float = _weight(0.0, "per tick within 0.9 s of an object or a red light")
    reward_kerb: float = _weight(0.0, "per tick at a kerb, falling to 0 at 0.7 m from it")
    reward_log_distance: float = _weight(0.0, "per tick and metre from the agent's log, up to 10")
    conditioning: dict[str, tuple[float, float]] = setting(
        {},
        "Reward weights and vehicle limits to draw for each episode, as `[low, high]`",
        convert=_ranges,
    )
    fixed_conditioning: dict[str, float] = setting(
        {}, "Values that replace those draws", live=True, convert=_values
    )

    num_threads: int = setting(1, "Threads that step the worlds", 1, 256)
    render_mode: Literal["rgb_array"] | None = setting(None, "What `render` returns")

    def __post_init__(self) -> None:
        super().__post_init__()
        ordered = [
            ("resample_groups", "num_agents"),
            ("min_goal_distance", "max_goal_distance"),
            ("min_agents_per_world", "max_agents_per_world"),
        ]
        if self.resample_frequency:
            ordered.append(("resample_groups", "resample_frequency"))
        for small, large in ordered:
            if (getattr(self, small) or 0) > getattr(self, large):
                raise ConfigError(
                    f"{small} ({getattr(self, small)}) must not exceed "
                    f"{large} ({getattr(self, large)})"
                )
        if 0 < (self.resample_frequency or 0) < self.resample_groups * self.action_repeat:
            raise ConfigError(
                f"resample_frequency ({self.resample_frequency}) must leave a step for each of the "
                f"resample_groups ({self.resample_groups}): raise it, or lower action_repeat "
                f"({self.action_repeat})"
            )
        if self.observation == "raster" and self.num_agents * self.raster_size**2 > MAX_PIXELS:
            raise ConfigError(
                f"num_agents ({self.num_agents}) pictures of raster_size {self.raster_size} have "
                f"over {MAX_PIXELS:,} pixels in all: lower either"
            )
        if self.task == "route" and self.goal_behavior != "remove":
            raise ConfigError(
                f"goal_behavior {self.goal_behavior!r} cannot act, as the route task has no goals: "
                "set it to 'remove'"
            )
        for key, value in self.fixed_conditioning.items():
            if key not in self.conditioning:
                raise ConfigError(f"fixed_conditioning.{key} has no range in conditioning")
            check_number(f"fixed_conditioning.{key}", value, float, *self.conditioning[key])

    @property
    def checked_scene_weights(self) -> SceneWeights:
        return _scene_weights("scene_weights", self.scene_weights)

    @property
    def row_dtype(self) -> str:
        """The type of the array of observations."""
        return "uint8" if self.observation == "raster" else self.observation_dtype

    @property
    def step_seconds(self) -> float:
        return self.dt * self.action_repeat

    @property
    def limited_senses(self) -> dict[str, Any]:
        """Those of the `SENSE_SETTINGS` that keep an agent from seeing everything exactly."""
        values = {name: getattr(self, name) for name in SENSE_SETTINGS}
        return {name: it for name, it in values.items() if it != self.field(name).default}

    def steps_for(self, ticks: int) -> int:
        """How many steps it takes to play so many ticks."""
        return -(-ticks // self.action_repeat)

    @property
    def fewest_drivers(self) -> int:
        return self.min_agents_per_world or min(16, self.max_agents_per_world)

    @classmethod
    def field(cls, name: str) -> Field[Any]:
        if name in ("seed", "stream"):  # the nearest setting, map_seed, would mislead
            raise ConfigError(f"{name} is no env setting: Drive takes it, and commands take --seed")
        if name in pufferdrive.KEYWORDS:
            raise ConfigError(f"{name} is a setting of PufferDrive: {pufferdrive.KEYWORDS[name]}")
        return super().field(name)

    @classmethod
    def check_value(cls, name: str, value: Any) -> Any:
        if isinstance(value, str) and (advice := pufferdrive.VALUES.get((name, value))):
            raise ConfigError(f"{name} {value!r} is PufferDrive's: {advice}")
        return super().check_value(name, value)

    @classmethod
    def parse(cls, name: str, text: str) -> Any:
        if name in ("map_dir", "traffic") and text.startswith(("[", "{")):  # several, as in TOML
            with contextlib.suppress(tomllib.TOMLDecodeError):
                return tomllib.loads(f"value = {text}")["value"]
        return super().parse(name, text)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"scene_weights": dict(self.checked_scene_weights.table)}

    def assign(self, name: str, value: Any) -> "EnvConfig":
        """This config with one setting changed, if it may change between steps."""
        if not self.field(name).metadata["live"]:
            raise StructuralSettingError(f"{name} is structural: make a new env to change it")
        if name in self.conditioning:
            raise ConfigError(f"{name} is drawn per episode: assign fixed_conditioning instead")
        config = self.replace(**{name: value})
        if (config.traffic == "replay") != (self.traffic == "replay"):
            raise StructuralSettingError(
                "whether traffic is 'replay' is structural: make a new env to change it"
            )
        return config


class StructuralSettingError(ConfigError, AttributeError):
    """A setting that shapes the env was assigned after construction."""


# They say what the scenes are.
MAP_SETTINGS = ("map_dir", "num_maps", "map_seed", "town_size", "town_style", "town_version")
SENSE_SETTINGS = ("occlusion", "field_of_view", "position_noise")
LIVE_SETTINGS = tuple(name for name, f in EnvConfig.fields().items() if f.metadata["live"])

# cython: language_level=3, auto_pickle=False
"""The binding of the C core. It keeps alive whatever C points into, and raises for its statuses."""

cimport cython
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.stdlib cimport free

from drive._native cimport *

import numpy as np

# The Python that is too slow to interpret.
include "_pickle_machine.pxi"
include "_town_paths.pxi"
include "_town_parts.pxi"

MAP_VERSION = DRIVE_MAP_VERSION
PARAMETERS = tuple([drive_parameter_name(i).decode() for i in range(DRIVE_PARAMETER_COUNT)])
REWARD_TERMS = tuple([drive_term_name(i).decode() for i in range(DRIVE_TERM_COUNT)])
cdef tuple stats_of(int task):
    cdef DriveConfig config
    config.task = task
    return tuple([drive_stat_name(i).decode() for i in range(drive_stat_count(&config))])


_TASKS = {"goal": DRIVE_GOAL_TASK, "route": DRIVE_ROUTE_TASK}
STATS_BY_TASK = {name: stats_of(task) for name, task in _TASKS.items()}
_ALL_STATS = STATS_BY_TASK["route"]
FEWEST_TRACKED = DRIVE_FEWEST_TRACKED
PLAN_POSES = DRIVE_PLANNER_POINTS
EVENT_KINDS = tuple([drive_event_name(i).decode() for i in range(DRIVE_EVENT_KIND_COUNT)])
RAY_ANGLES = tuple([drive_ray_angle(i) for i in range(DRIVE_RAY_COUNT)])
MIRRORED_RAYS = tuple([drive_mirrored_ray(i) for i in range(DRIVE_RAY_COUNT)])

SIMD_CHOICES = {"auto": DRIVE_SIMD_AUTO, "avx2": DRIVE_SIMD_AVX2, "baseline": DRIVE_SIMD_BASELINE}

DYNAMICS_MODELS = {"classic": DRIVE_CLASSIC, "jerk": DRIVE_JERK}
ACTION_KIND = np.dtype([("dynamics_model", np.uint8), ("continuous", np.bool_)])

_ADVISORS = {"expert": DRIVE_EXPERT, "idm": DRIVE_REACTIVE, "pdm": DRIVE_PLANNER}
_SENSES = {"vector": DRIVE_VECTOR, "rays": DRIVE_RAYS, "raster": DRIVE_RASTER}
_CONTROL_MODES = {
    "control_vehicles": DRIVE_CONTROL_VEHICLES,
    "control_agents": DRIVE_CONTROL_AGENTS,
    "control_sdc_only": DRIVE_CONTROL_EGO,
    "control_tracks_to_predict": DRIVE_CONTROL_TO_PREDICT,
}
_BEHAVIORS = {
    "ignore": DRIVE_IGNORE,
    "stop": DRIVE_STOP,
    "remove": DRIVE_REMOVE,
    "respawn": DRIVE_RESPAWN,
    "new_goal": DRIVE_NEW_GOAL,
}
_ROAD_KINDS = {
    "lane": DRIVE_LANE,
    "road_line": DRIVE_LINE,
    "road_edge": DRIVE_EDGE,
    "stop_sign": DRIVE_STOP_SIGN,
    "crosswalk": DRIVE_CROSSWALK,
    "driveway": DRIVE_DRIVEWAY,
}
_DTYPES = {
    DRIVE_BOOL: np.bool_,
    DRIVE_INT32: np.int32,
    DRIVE_UINT64: np.uint64,
    DRIVE_FLOAT32: np.float32,
    DRIVE_FLOAT64: np.float64,
}


def with_ratios(figures):
    """Means or sums of the statistics, and the figures that are ratios of those.

    A ratio of means over episodes is not the mean of their ratios, so it is worked out last.
    """
    incidents = figures["at_fault_collisions"] + figures["offroad_events"]
    return {**figures, "at_fault_per_km": 1000 * incidents / max(figures["distance"], 1e-3)}


def road_code(kind):
    return _ROAD_KINDS.get(kind, DRIVE_UNUSED_ROAD)


cdef dict query_fields(unsigned table):
    """Each field's type and offset, by name."""
    cdef DriveFields fields = drive_query_fields()
    return {
        field.name.decode(): (np.dtype(_DTYPES[field.type]), field.offset)
        for field in fields.at[:fields.count]
        if field.table == table
    }


cdef list state_names():
    cdef DriveFields fields = drive_state_fields()
    return [field.name.decode() for field in fields.at[:fields.count]]


_OBJECT = np.dtype(query_fields(DRIVE_OBJECTS), align=True)
_CONTROL = np.dtype(query_fields(DRIVE_CONTROLS), align=True)
_EVENT = np.dtype(query_fields(DRIVE_EVENTS), align=True)
_SIGHTING = np.dtype([("x", np.float64), ("y", np.float64), ("row", np.int32), ("id", np.int32)])
_EVENT_NAMES = np.array(EVENT_KINDS)
_AGENT = {name: dtype for name, (dtype, _) in query_fields(DRIVE_AGENTS).items()}
STATE_CHANGE = np.dtype(
    [("row", np.int64), *((name, np.float64) for name in "x y heading speed goal_x goal_y".split())]
)
STATE_COLUMNS = tuple(state_names())


cdef int check(DriveStatus status) except -1:
    if status == DRIVE_OK:
        return 0
    kind = {DRIVE_NO_MEMORY: MemoryError, DRIVE_NO_THREADS: OSError}.get(status, ValueError)
    raise kind(drive_status_text(status).decode())


cdef void *address(array) except? NULL:
    """Of contiguous memory, which the caller keeps alive. NULL for None."""
    cdef Py_buffer view
    if array is None:
        return NULL
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    PyBuffer_Release(&view)
    return view.buf


cdef class _Columns:
    """Contiguous arrays of the types that C reads, held for as long as this is."""

    cdef object arrays
    cdef list held

    def __init__(self, arrays):
        self.arrays, self.held = arrays, []

    cdef void *get(self, name, dtype) except? NULL:
        if self.arrays[name] is None:
            return NULL
        self.held.append(np.ascontiguousarray(self.arrays[name], dtype))
        return address(self.held[-1])

    cdef double *floats(self, name) except? NULL:
        return <double *>self.get(name, np.float64)

    cdef int32_t *ints(self, name) except? NULL:
        return <int32_t *>self.get(name, np.int32)

    cdef uint8_t *small(self, name) except? NULL:
        return <uint8_t *>self.get(name, np.uint8)


def build_map(arrays):
    cdef _Columns columns = _Columns(arrays)
    cdef DriveScene scene
    cdef DriveStatus status
    cdef void *data = NULL
    cdef size_t size = 0
    scene.object_count, scene.frame_count = np.shape(arrays["valid"])
    scene.road_count, scene.signal_count = len(arrays["kind"]), len(arrays["cyclic"])
    scene.ego, scene.spawn_drivers = arrays["ego"], arrays["spawn_drivers"]
    scene.x, scene.y, scene.z = columns.floats("x"), columns.floats("y"), columns.floats("z")
    scene.vx, scene.vy = columns.floats("vx"), columns.floats("vy")
    scene.heading, scene.goal = columns.floats("heading"), columns.floats("goal")
    scene.length, scene.width = columns.floats("length"), columns.floats("width")
    scene.height, scene.points = columns.floats("height"), columns.floats("points")
    scene.speed_limit = columns.floats("speed_limit")
    scene.stop_point = columns.floats("stop_point")
    scene.valid, scene.type = columns.small("valid"), columns.small("type")
    scene.to_predict, scene.expert = columns.small("to_predict"), columns.small("expert")
    scene.kind, scene.bike_lane = columns.small("kind"), columns.small("bike_lane")
    scene.infer_links, scene.scripted = columns.small("infer_links"), columns.small("scripted")
    scene.cyclic, scene.states = columns.small("cyclic"), columns.small("states")
    scene.point_starts = columns.ints("point_starts")
    scene.links, scene.link_starts = columns.ints("links"), columns.ints("link_starts")
    scene.lane_width, scene.yields = columns.floats("lane_width"), columns.small("yields")
    scene.neighbor_starts = columns.ints("neighbor_starts")
    scene.neighbor_lane = columns.ints("neighbor_lane")
    scene.neighbor_span = columns.floats("neighbor_span")
    scene.neighbor_is_left = columns.small("neighbor_is_left")
    scene.neighbor_may_cross = columns.small("neighbor_may_cross")
    scene.infer_neighbors = columns.small("infer_neighbors")
    scene.signal_lane = columns.ints("signal_lane")
    scene.state_starts = columns.ints("state_starts")
    with nogil:
        status = drive_map_build(&scene, &data, &size)
    check(status)
    try:
        return PyBytes_FromStringAndSize(<char *>data, size)
    finally:
        free(data)


def log_frames(const uint8_t[::1] data not None):
    """Of a map in any layout, from its first bytes. It is -1 if they are damaged."""
    return drive_map_log_frames(&data[0], data.shape[0]) if data.shape[0] else -1


@cython.final
cdef class Map:
    """A checked view of a map's bytes."""

    cdef DriveMap *map
    cdef const uint8_t[::1] data

    def __cinit__(self, data):
        if isinstance(data, bytes):  # records must not straddle cache lines
            memory = np.empty(len(data) + 64, np.uint8)
            memory = memory[-memory.ctypes.data % 64:][:len(data)]
            memory[:] = np.frombuffer(data, np.uint8)
            data = memory
        self.data = data
        cdef size_t size = self.data.shape[0]
        check(drive_map_open(&self.data[0] if size else NULL, size, &self.map))

    def __dealloc__(self):
        drive_map_close(self.map)

    @property
    def origin(self):
        origin = np.empty(3)
        drive_map_origin(self.map, <double *>address(origin))
        return origin

    @property
    def log_frames(self):
        return drive_map_log_frames(&self.data[0], self.data.shape[0])

    def lanes(self, bint lane_changes=False):
        cdef DriveLane lane
        cdef DriveNeighbor beside
        lanes = []
        for index in range(drive_map_lane_count(self.map)):
            lane = drive_map_lane(self.map, index)
            points = np.empty((lane.point_count, 3))
            drive_map_lane_points(self.map, index, address(points))
            exits = tuple([lane.exits[i] for i in range(lane.exit_count)])
            neighbors = []
            for i in range(lane.neighbor_count):
                beside = drive_map_neighbor(self.map, index, i)
                neighbors.append((beside.lane, beside.is_left, beside.start, beside.end))
            usable = <bint>lane.usable[lane_changes]
            lanes.append((points, exits, lane.length, lane.speed_limit, usable, neighbors))
        return lanes


@cython.final
cdef class Rules:
    """An `EnvConfig` as C reads it. Only a new `Simulation` needs the `timing`."""

    cdef DriveConfig config

    def __cinit__(self, config, timing=(0, 0)):
        parameters = []
        for name in PARAMETERS:
            low, high = config.conditioning.get(name, (0, 0))
            parameters.append({
                "value": config.fixed_conditioning.get(name, getattr(config, name)),
                "low": low,
                "high": high,
                "varies": name in config.conditioning,
                "fixed": name in config.fixed_conditioning,
            })
        self.config = vars(config) | {
            "episode_length": config.episode_length or 0,
            "longest_episode": timing[0],
            "resample_frequency": timing[1],
            "report_interval": config.report_interval or 0,
            "task": _TASKS[config.task],
            "dynamics_model": DYNAMICS_MODELS[config.dynamics_model],
            "continuous": config.action_type == "continuous",
            "observation": _SENSES[config.observation],
            "float16": config.row_dtype == "float16",
            "blind_angle": 360 - config.field_of_view,
            "area_rule": config.offroad_rule == "area",
            "lively": config.town_style != "plain",
            "reactive_traffic": config.traffic != "replay",
            "control_mode": _CONTROL_MODES[config.control_mode],
            "goal_behavior": _BEHAVIORS[config.goal_behavior],
            "collision_behavior": _BEHAVIORS[config.collision_behavior],
            "offroad_behavior": _BEHAVIORS[config.offroad_behavior],
            "min_agents_per_world": config.fewest_drivers,
            "parameters": parameters,
        }

    cdef str row_dtype(self, bint float16):
        if self.config.observation == DRIVE_RASTER:
            return "uint8"
        return "float16" if float16 else "float32"

    def count_drivers(self, Map map not None, uint64_t seed, bint whole):
        return drive_count_drivers(&self.config, map.map, seed, whole)

    def episode_length(self, int log_frames):
        return drive_episode_length(&self.config, log_frames)

    def why_no_drivers(self, Map map not None):
        cdef char text[DRIVE_REASON_SIZE]
        return drive_why_no_drivers(&self.config, map.map, text).decode()

    def find_vanishing(self, Map map not None):
        return drive_find_vanishing(&self.config, map.map)

    def start_frame(self, Map map not None, uint64_t seed):
        return drive_start_frame(&self.config, map.map, seed)

    def features(self):
        cdef DriveFeature features[DRIVE_MAX_FEATURES]
        cdef int count = drive_observation_features(&self.config, features)
        return [
            ((f.block.decode(), f.slots, f.by_ray), (f.name.decode(), f.scale, f.mirror_sign))
            for f in features[:count]
        ]

    def action_axes(self):
        cdef const DriveActionAxis *axes = drive_action_axes(&self.config)
        return [
            (
                axis.name.decode(), axis.unit.decode(), axis.lowest, axis.highest, axis.mirror_sign,
                [axis.levels[i] for i in range(axis.level_count)],
            )
            for axis in axes[:2]
        ]


@cython.final
cdef class Network:
    """A trained MLP as the core runs it."""

    cdef DriveNetwork *network
    cdef int inputs
    cdef bint continuous
    cdef object __weakref__

    def __cinit__(self, Rules rules not None, layers, bint mirror):
        cdef const float[:, ::1] weights
        cdef const float[::1] biases
        memory = bytearray(len(layers) * sizeof(DriveLayer))
        cdef DriveLayer *given = <DriveLayer *>address(memory)
        for i, (weights, biases) in enumerate(layers):
            if biases.shape[0] != weights.shape[1]:
                raise ValueError("a layer must have a bias for each output")
            given[i] = DriveLayer(weights.shape[0], weights.shape[1], &weights[0, 0], &biases[0])
        cdef DrivePolicy policy = DrivePolicy(&rules.config, given, len(layers), mirror)
        check(drive_network_create(&policy, &self.network))
        self.inputs, self.continuous = given[0].inputs, rules.config.continuous

    def __dealloc__(self):
        drive_network_destroy(self.network)

    def act(self, const float[:, ::1] observations not None, selected, DriveSimd simd):
        """The actions of the `selected` rows, or of all with None. Other rows get zeros."""
        cdef int rows = observations.shape[0]
        if observations.shape[1] != self.inputs:
            raise ValueError(f"the network takes observations of {self.inputs} floats")
        if selected is not None and (selected.dtype != bool or selected.shape != (rows,)):
            raise ValueError("a mask of rows must have a boolean for each")
        actions = np.zeros((rows, 2), np.float32) if self.continuous else np.zeros(rows, np.int64)
        cdef void *start = address(actions)
        cdef DriveActions pointers = DriveActions(<int64_t *>start, <float *>start, NULL)
        cdef const float *seen = &observations[0, 0] if rows else NULL
        cdef const uint8_t *mask = <uint8_t *>address(selected)
        cdef DriveStatus status
        with nogil:
            status = drive_network_act(self.network, simd, rows, seen, mask, pointers)
        check(status)
        return actions


@cython.final
cdef class OpponentTable:
    """The reactive driver and then the networks, with a share for each of them."""

    cdef DrivePool pool
    cdef object networks, memory

    def __cinit__(self, networks, shares):
        self.networks = tuple(networks)
        self.memory = bytearray((1 + len(self.networks)) * sizeof(DriveOpponent))
        cdef DriveOpponent *opponents = <DriveOpponent *>address(self.memory)
        opponents[0] = DriveOpponent(NULL, shares[0])
        for i, network in enumerate(self.networks, 1):
            opponents[i] = DriveOpponent((<Network?>network).network, shares[i])
        self.pool = DrivePool(opponents, 1 + len(self.networks))


@cython.final
cdef class Simulation:
    cdef DriveSim *sim
    cdef DriveConfig config
    cdef object buffers
    cdef OpponentTable table
    cdef list groups  # the running worlds, for their maps
    cdef object retired  # the worlds that the last resample replaced, for their final frames
    cdef public int64_t tick  # kept here, so that `step_all` need touch no Python object
    cdef readonly int64_t changes  # grows whenever the worlds change
    cdef public int64_t driven_ticks  # summed over rows and over the calls of `step`
    cdef bint busy  # C is running without the interpreter lock

    def __cinit__(self, Rules rules not None, buffers, DriveSimd simd):
        self.config = rules.config
        self.buffers = {name: memoryview(array) for name, array in buffers.items()}
        self.table = OpponentTable((), [1])
        self.groups = [()] * self.config.resample_groups
        size = drive_observation_size(&self.config)
        dtype, given = rules.row_dtype(self.config.float16), buffers["observations"]
        if given.shape != (self.config.num_agents, size) or given.dtype != dtype:
            raise ValueError(f"the core writes observations of {size} {dtype}")
        cdef DriveBuffers pointers
        pointers.observations = address(buffers["observations"])
        pointers.final_observations = NULL
        if "final_observations" in buffers:
            pointers.final_observations = address(buffers["final_observations"])
        pointers.rewards = <float *>address(buffers["rewards"])
        pointers.reward_terms = <float *>address(buffers["reward_terms"])
        pointers.terminals = <uint8_t *>address(buffers["terminals"])
        pointers.truncations = <uint8_t *>address(buffers["truncations"])
        pointers.masks = <uint8_t *>address(buffers["masks"])
        check(drive_sim_create(&self.config, &pointers, simd, &self.sim))

    def __dealloc__(self):
        drive_sim_destroy(self.sim)

    cdef DriveSim *idle(self) except NULL:
        if self.busy:
            raise RuntimeError("another thread is stepping this env")
        return self.sim

    cdef const uint8_t *row_mask(self, mask) except? NULL:
        if mask is not None and (mask.dtype != bool or mask.shape != (self.config.num_agents,)):
            raise ValueError("a mask of rows must have a boolean for each")
        return <uint8_t *>address(mask)

    cdef int stage(self, int group, worlds, actor_counts=None) except -1:
        memory = bytearray(len(worlds) * sizeof(DrivePlan))
        cdef DrivePlan *plans = <DrivePlan *>address(memory)
        for i, (scene, map, seed, rows, whole) in enumerate(worlds):
            actors = next(actor_counts) if actor_counts else 0
            plans[i] = DrivePlan((<Map?>map).map, seed, rows, whole, scene, actors)
        return check(drive_sim_stage(self.idle(), group, plans, len(worlds)))

    cdef int stage_all(self, groups, actor_counts=None) except -1:
        if len(groups) != self.config.resample_groups:
            raise ValueError("the number of groups is wrong")
        for group, worlds in enumerate(groups):
            self.stage(group, worlds, actor_counts)
        return 0

    @property
    def simd(self):
        return drive_sim_instruction_set(self.sim).decode()

    def set_pool(self, OpponentTable table not None, successors):
        numbers = np.ascontiguousarray(successors, np.int32)
        if numbers.shape != (self.table.pool.count,):
            raise ValueError("each opponent must have a successor")
        check(drive_sim_set_pool(self.idle(), table.pool, <int32_t *>address(numbers)))
        self.table = table

    def opponents_in_use(self):
        in_use = np.empty(self.table.pool.count, np.bool_)
        drive_sim_opponents_in_use(self.idle(), address(in_use))
        return in_use.tolist()

    def configure(self, Rules rules not None):
        drive_sim_configure(self.idle(), &rules.config)

    def reset(self, groups, int64_t tick):
        self.stage_all(groups)
        check(drive_sim_reset(self.idle(), tick))
        self.groups, self.tick = list(groups), tick
        self.changes += 1

    def step(self, actions, int64_t tick, int group=-1, worlds=(), kinds=None):
        cdef const int64_t[::1] discrete
        cdef const float[:, ::1] continuous
        cdef DriveActions pointers = DriveActions(NULL, NULL, <DriveActionKind *>address(kinds))
        cdef DriveStepResult result
        cdef DriveStatus status
        if len(actions) != self.config.num_agents:
            raise ValueError("there must be an action for each row")
        if kinds is not None and (kinds.dtype != ACTION_KIND or len(kinds) != len(actions)):
            raise ValueError("there must be a kind of action for each row")
        cdef bint by_floats = self.config.continuous or kinds is not None
        if by_floats:
            continuous = actions
            pointers.continuous = <float *>&continuous[0, 0]
        else:
            discrete = actions
            pointers.discrete = <int64_t *>&discrete[0]
        if group >= 0:
            self.stage(group, worlds)
        cdef DriveSim *sim = self.idle()
        self.busy = True
        with nogil:
            status = drive_sim_step(sim, pointers, tick, group, &result)
        self.busy = False
        if status == DRIVE_BAD_ACTION:
            axes = drive_action_axes(&self.config)
            last = axes[0].level_count * axes[1].level_count - 1
            allowed = "-1 to 1" if by_floats else f"0 to {last}"
            raise ValueError(
                f"the action in row {result.bad_row} is {actions[result.bad_row]}; "
                f"actions run from {allowed}"
            )
        check(status)
        if group >= 0:
            self.retired, self.groups[group] = self.groups[group], worlds
        self.tick = tick
        self.driven_ticks += result.driven_ticks
        self.changes += 1
        cdef double episodes = result.totals[<int>DRIVE_STAT_N]
        if episodes < 1:
            return []
        count = drive_stat_count(&self.config)
        info = {_ALL_STATS[i]: result.totals[i] / episodes for i in range(count)}
        info["n"] = int(episodes)
        return [with_ratios(info)]

    cdef object empty_actions(self, const DriveConfig *config):
        count = self.config.num_agents
        return np.empty((count, 2), np.float32) if config.continuous else np.empty(count, np.int64)

    def advise(self, advisor, Rules rules=None, rows=None):
        cdef const DriveConfig *config = &self.config if rules is None else &rules.config
        actions = self.empty_actions(config)
        cdef void *start = address(actions)
        drive_sim_advise(
            self.idle(),
            _ADVISORS[advisor],
            DriveActionKind(config.dynamics_model, config.continuous),
            self.row_mask(rows),
            DriveActions(<int64_t *>start, <float *>start, NULL),
        )
        return actions

    cdef object trajectories(self, dict plans):
        """Memory with a DriveTrajectory for each row, which points into `plans`."""
        cdef const double[:, ::1] poses
        memory = bytearray(self.config.num_agents * sizeof(DriveTrajectory))
        cdef DriveTrajectory *by_row = <DriveTrajectory *>address(memory)
        for row, poses in plans.items():
            if not 0 <= row < self.config.num_agents or poses.shape[1] != 3:
                raise ValueError("a plan must be an array [n, 3] for a row of the env")
            by_row[row].poses, by_row[row].count = <void *>&poses[0, 0], poses.shape[0]
        return memory

    def track(self, dict plans not None, Rules rules not None):
        memory, actions = self.trajectories(plans), self.empty_actions(&rules.config)
        cdef void *start = address(actions)
        drive_sim_track(
            self.idle(),
            <DriveTrajectory *>address(memory),
            DriveActionKind(rules.config.dynamics_model, rules.config.continuous),
            DriveActions(<int64_t *>start, <float *>start, NULL),
        )
        return actions

    def give_poses(self, dict plans not None):
        cdef int32_t bad = 0
        if self.config.action_repeat > 1:
            raise ValueError("a given pose holds for one tick, so action_repeat must be 1")
        memory = self.trajectories(plans)
        cdef DriveTrajectory *by_row = <DriveTrajectory *>address(memory)
        cdef DriveStatus status = drive_sim_give_poses(self.idle(), by_row, &bad)
        if status:
            raise ValueError(drive_status_text(status).decode(), bad)

    def routes(self):
        routes = np.empty((self.config.num_agents, DRIVE_ROUTE_POINTS, 3))
        drive_sim_routes(self.idle(), <double *>address(routes))
        return routes

    def planner_poses(self):
        poses = np.empty((self.config.num_agents, DRIVE_PLANNER_POINTS, 3))
        drive_sim_planner_poses(self.idle(), <double *>address(poses))
        return poses

    def observe(self, Rules rules not None, rows):
        size = drive_observation_size(&rules.config)
        observations = np.empty((self.config.num_agents, size), rules.row_dtype(False))
        cdef void *start = address(observations)
        check(drive_sim_observe(self.idle(), &rules.config, self.row_mask(rows), start))
        return observations

    def set_state(self, changes):
        cdef size_t bad = 0
        changes = np.ascontiguousarray(changes, STATE_CHANGE)
        cdef DriveStateChange *first = <DriveStateChange *>address(changes)
        cdef DriveStatus status = drive_sim_set_state(self.idle(), first, len(changes), &bad)
        if status:
            raise ValueError(f"row {changes[bad]['row']}: {drive_status_text(status).decode()}")
        self.changes += 1

    def agents(self):
        rows, empty = self.config.num_agents, np.empty
        columns = {name: empty(rows, dtype) for name, dtype in _AGENT.items()}
        memory = bytearray(len(columns) * sizeof(void *))
        cdef void **starts = <void **>address(memory)
        for i, column in enumerate(columns.values()):
            starts[i] = address(column)
        drive_sim_agents(self.idle(), starts)
        return columns

    def objects(self, bint final=False):
        records = np.empty(drive_sim_objects(self.idle(), final, NULL), _OBJECT)
        cdef DriveObjectState *start = <DriveObjectState *>address(records)
        count = drive_sim_objects(self.idle(), final, start)
        return {name: records[name][:count].copy() for name in _OBJECT.names}

    def sightings(self, float radius, rows=None, bint final=False):
        cdef const uint8_t *mask = self.row_mask(rows)
        records = np.empty(drive_sim_sightings(self.idle(), final, mask, radius, NULL), _SIGHTING)
        cdef DriveSighting *start = <DriveSighting *>address(records)
        count = drive_sim_sightings(self.idle(), final, mask, radius, start)
        return {name: records[name][:count].copy() for name in ("row", "id", "x", "y")}

    def controls(self, bint final=False):
        records = np.empty(drive_sim_controls(self.idle(), final, NULL), _CONTROL)
        cdef DriveControlState *start = <DriveControlState *>address(records)
        drive_sim_controls(self.idle(), final, start)
        return {name: records[name].copy() for name in _CONTROL.names}

    def events(self):
        records = np.empty(drive_sim_events(self.idle(), NULL), _EVENT)
        drive_sim_events(self.idle(), <DriveEvent *>address(records))
        events = {name: records[name].copy() for name in _EVENT.names}
        return events | {"kind": _EVENT_NAMES[events["kind"]]}

    def episodes(self):
        worlds, scenes = np.empty((2, self.config.num_agents), np.int32)
        stats = np.empty((self.config.num_agents, DRIVE_STAT_COUNT), np.float32)
        drive_sim_episodes(
            self.idle(), <int32_t *>address(worlds), <int32_t *>address(scenes), <float *>address(stats)
        )
        names = _ALL_STATS[:drive_stat_count(&self.config)]
        return {"world": worlds} | dict(zip(names, stats.T)) | {"scene": scenes}

    def world_times(self):
        times = np.empty((sum(map(len, self.groups)), 3), np.int32)
        drive_sim_world_times(self.idle(), address(times))
        return times.T.tolist()

    def actor_counts(self):
        counts = np.empty(sum(map(len, self.groups)), np.int32)
        drive_sim_actor_counts(self.idle(), <int32_t *>address(counts))
        return counts.tolist()

    def save(self):
        cdef DriveFields fields = drive_state_fields()
        cdef bytes column
        columns = {}
        for i, name in enumerate(STATE_COLUMNS):
            size = drive_sim_column_size(self.idle(), &fields.at[i])
            columns[name] = column = PyBytes_FromStringAndSize(NULL, size)
            drive_sim_save(self.sim, &fields.at[i], <char *>column)
        return columns

    def load(
        self,
        groups,
        actor_counts,
        dict columns not None,
        Rules rules not None,
        OpponentTable table not None,
    ):
        cdef const DriveField *bad = NULL
        memory = bytearray(len(STATE_COLUMNS) * sizeof(DriveColumn))
        cdef DriveColumn *given = <DriveColumn *>address(memory)
        for i, name in enumerate(STATE_COLUMNS):
            column = columns.get(name)
            given[i] = DriveColumn(address(column), len(column or b""))
        self.stage_all(groups, iter(actor_counts))
        cdef DriveStatus status = drive_sim_load(self.idle(), given, table.pool, &bad)
        if bad:
            raise ValueError(f"its {bad.name.decode()} has the wrong size or is out of range")
        check(status)
        self.groups, self.table = list(groups), table
        self.changes += 1
        self.configure(rules)


def step_all(tuple simulations not None, actions, chosen):
    """Step the `chosen` ones of simulations with one row each, and give the ticks of all.

    They take one kind of action, never resample and report nothing.
    """
    cdef Py_ssize_t i, stepped = 0, count = len(simulations)
    cdef const int64_t[::1] discrete
    cdef const float[:, ::1] continuous
    cdef Simulation each
    cdef DriveStatus status
    cdef bint by_floats = actions.ndim == 2
    if len(actions) != count or actions.size != count * actions.ndim:
        raise ValueError("there must be an action for each simulation")
    if by_floats:
        continuous = actions
    else:
        discrete = actions
    flags = bytes(chosen)  # a copy, which no other thread can change
    if len(flags) != count:
        raise ValueError("there must be a flag for each simulation")
    cdef const char *is_chosen = flags
    memory, ticks = bytearray(count * sizeof(DriveTurn)), np.empty(count, np.int64)
    cdef DriveTurn *turns = <DriveTurn *>address(memory)
    cdef int64_t *new_ticks = <int64_t *>address(ticks)
    for i in range(count):
        each = <Simulation?>simulations[i]
        if each.config.num_agents != 1 or each.config.continuous != by_floats:
            raise ValueError("each simulation must have one row, which takes such an action")
        turns[stepped].sim, turns[stepped].tick = each.idle(), each.tick + each.config.action_repeat
        if by_floats:
            turns[stepped].actions.continuous = <float *>&continuous[i, 0]
        else:
            turns[stepped].actions.discrete = <int64_t *>&discrete[i]
        if is_chosen[i]:
            stepped += 1
    for each in simulations:
        each.busy = True
    with nogil:
        status = drive_sim_step_all(turns, stepped)
    for i in range(count):
        each = <Simulation>simulations[i]
        each.busy = False
        if is_chosen[i] and not status:
            each.tick += each.config.action_repeat
            each.changes += 1
        new_ticks[i] = each.tick
    check(status)
    return ticks


def last_episodes(list simulations not None):
    """The figures of the last ended episode of simulations of one row each, by name."""
    cdef float[:, ::1] stats = np.empty((len(simulations), DRIVE_STAT_COUNT), np.float32)
    cdef int32_t world, scene
    cdef Simulation each
    for i, each in enumerate(simulations):
        if each.config.num_agents != 1:
            raise ValueError("each simulation must have one row")
        drive_sim_episodes(each.idle(), &world, &scene, &stats[i, 0])
    count = min([drive_stat_count(&each.config) for each in simulations])
    return _ALL_STATS[:count], stats.base[:, :count]

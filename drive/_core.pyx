# cython: language_level=3, auto_pickle=False
"""The binding of the C core. It keeps alive whatever C points into, and raises for its statuses."""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.stdlib cimport free, malloc

from drive._native cimport *

import numpy as np

MAP_VERSION = DRIVE_MAP_VERSION
PARAMETERS = tuple([drive_parameter_name(i).decode() for i in range(DRIVE_PARAMETER_COUNT)])
REWARD_TERMS = tuple([drive_term_name(i).decode() for i in range(DRIVE_TERM_COUNT)])
STATS = tuple([drive_stat_name(i).decode() for i in range(DRIVE_STAT_COUNT)])
RAY_ANGLES = tuple([drive_ray_angle(i) for i in range(DRIVE_RAY_COUNT)])

# In the order of the header's enums and structs.
_CONTROL_MODES = (
    "control_vehicles", "control_agents", "control_sdc_only", "control_tracks_to_predict"
)
_BEHAVIORS = ("ignore", "stop", "remove", "respawn", "new_goal")


def _record(**fields):
    columns = [(name, kind) for kind, names in fields.items() for name in names.split()]
    return np.dtype(columns, align=True)


_OBJECT = _record(
    f8="x y z goal_x goal_y",
    f4="heading speed length width height",
    i4="world id row type",
    bool="collided offroad ran_red_light ran_stop_sign",
)
_CONTROL = _record(f8="x y z", f4="heading", i4="world light", bool="stop_sign")
if (_OBJECT.itemsize, _CONTROL.itemsize) != (sizeof(DriveObjectState), sizeof(DriveControlState)):
    raise ImportError("the binding's records do not match csrc/drive.h")


cdef int check(DriveStatus status) except -1:
    if status == DRIVE_OK:
        return 0
    kind = {DRIVE_NO_MEMORY: MemoryError, DRIVE_NO_THREADS: OSError}.get(status, ValueError)
    raise kind(drive_status_text(status).decode())


cdef void *address(array) except? NULL:
    cdef const uint8_t[::1] memory = array.reshape(-1).view(np.uint8)
    return <void *>&memory[0] if memory.shape[0] else NULL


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
    scene.infer_links = columns.small("infer_links")
    scene.cyclic, scene.states = columns.small("cyclic"), columns.small("states")
    scene.point_starts = columns.ints("point_starts")
    scene.links, scene.link_starts = columns.ints("links"), columns.ints("link_starts")
    scene.signal_lane = columns.ints("signal_lane")
    scene.state_starts = columns.ints("state_starts")
    with nogil:
        status = drive_map_build(&scene, &data, &size)
    check(status)
    try:
        return PyBytes_FromStringAndSize(<char *>data, size)
    finally:
        free(data)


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


@cython.final
cdef class Rules:
    """An `EnvConfig` as C reads it."""

    cdef DriveConfig config

    def __cinit__(self, config):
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
        self.config = config.to_dict() | {
            "jerk": config.dynamics_model == "jerk",
            "continuous": config.action_type == "continuous",
            "rays": config.observation == "rays",
            "idm": config.traffic == "idm",
            "control_mode": _CONTROL_MODES.index(config.control_mode),
            "goal_behavior": _BEHAVIORS.index(config.goal_behavior),
            "collision_behavior": _BEHAVIORS.index(config.collision_behavior),
            "offroad_behavior": _BEHAVIORS.index(config.offroad_behavior),
            "min_agents_per_world": config.fewest_drivers,
            "parameters": parameters,
        }

    def count_drivers(self, Map map not None, uint64_t seed, bint whole):
        return drive_count_drivers(&self.config, map.map, seed, whole)

    def why_no_drivers(self, Map map not None):
        return drive_why_no_drivers(&self.config, map.map).decode()


@cython.final
cdef class Simulation:
    cdef DriveSim *sim
    cdef DriveConfig config
    cdef object buffers
    cdef list groups  # the running worlds, for their maps
    cdef bint busy  # C is running without the interpreter lock

    def __cinit__(self, Rules rules not None, buffers, bint baseline):
        self.config = rules.config
        self.buffers = {name: memoryview(array) for name, array in buffers.items()}
        self.groups = [()] * self.config.resample_groups
        size = drive_observation_size(&self.config)
        if buffers["observations"].shape != (self.config.num_agents, size):
            raise ValueError(f"the core writes observations of {size} floats")
        cdef DriveBuffers pointers
        pointers.observations = <float *>address(buffers["observations"])
        pointers.final_observations = NULL
        if "final_observations" in buffers:
            pointers.final_observations = <float *>address(buffers["final_observations"])
        pointers.rewards = <float *>address(buffers["rewards"])
        pointers.reward_terms = <float *>address(buffers["reward_terms"])
        pointers.terminals = <uint8_t *>address(buffers["terminals"])
        pointers.truncations = <uint8_t *>address(buffers["truncations"])
        pointers.masks = <uint8_t *>address(buffers["masks"])
        check(drive_sim_create(&self.config, &pointers, baseline, &self.sim))

    def __dealloc__(self):
        drive_sim_destroy(self.sim)

    cdef DriveSim *idle(self) except NULL:
        if self.busy:
            raise RuntimeError("another thread is stepping this env")
        return self.sim

    cdef int stage(self, int group, worlds) except -1:
        cdef int count = len(worlds), i
        cdef DrivePlan *plans = <DrivePlan *>malloc((count + 1) * sizeof(DrivePlan))
        if not plans:
            raise MemoryError()
        try:
            for i in range(count):
                _, map, seed, rows, whole = worlds[i]
                plans[i] = DrivePlan((<Map?>map).map, seed, rows, whole)
            return check(drive_sim_stage(self.idle(), group, plans, count))
        finally:
            free(plans)

    cdef int stage_all(self, groups) except -1:
        if len(groups) != self.config.resample_groups:
            raise ValueError("the number of groups is wrong")
        for group, worlds in enumerate(groups):
            self.stage(group, worlds)
        return 0

    @property
    def simd(self):
        return drive_sim_instruction_set(self.sim).decode()

    def configure(self, Rules rules not None):
        drive_sim_configure(self.idle(), &rules.config)

    def reset(self, groups, int64_t tick):
        self.stage_all(groups)
        check(drive_sim_reset(self.idle(), tick))
        self.groups = list(groups)

    def step(self, actions, int64_t tick, int group=-1, worlds=()):
        cdef const int64_t[::1] discrete
        cdef const float[:, ::1] continuous
        cdef DriveActions pointers = DriveActions(NULL, NULL)
        cdef DriveStepResult result
        cdef DriveStatus status
        if len(actions) != self.config.num_agents:
            raise ValueError("there must be an action for each row")
        if self.config.continuous:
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
            allowed = "-1 to 1" if self.config.continuous else f"0 to {11 if self.config.jerk else 90}"
            raise ValueError(
                f"the action in row {result.bad_row} is {actions[result.bad_row]}; "
                f"actions run from {allowed}"
            )
        check(status)
        if group >= 0:
            self.groups[group] = worlds
        if result.totals[0] < 1:
            return []
        info = {STATS[i]: result.totals[i] / result.totals[0] for i in range(DRIVE_STAT_COUNT)}
        info["n"] = int(result.totals[0])
        return [info]

    def act(self, driver):
        rows = self.config.num_agents
        actions = np.empty((rows, 2), np.float32) if self.config.continuous else np.empty(rows, np.int64)
        cdef void *start = address(actions)
        cdef DriveDriver which = DRIVE_IDM if driver == "idm" else DRIVE_EXPERT
        drive_sim_act(self.idle(), which, DriveActions(<int64_t *>start, <float *>start))
        return actions

    def objects(self):
        records = np.empty(drive_sim_objects(self.idle(), NULL), _OBJECT)
        cdef DriveObjectState *start = <DriveObjectState *>address(records)
        count = drive_sim_objects(self.idle(), start)
        return {name: records[name][:count].copy() for name in _OBJECT.names}

    def controls(self):
        records = np.empty(drive_sim_controls(self.idle(), NULL), _CONTROL)
        cdef DriveControlState *start = <DriveControlState *>address(records)
        drive_sim_controls(self.idle(), start)
        return {name: records[name].copy() for name in _CONTROL.names}

    def episodes(self):
        worlds = np.empty(self.config.num_agents, np.int32)
        stats = np.empty((self.config.num_agents, DRIVE_STAT_COUNT), np.float32)
        drive_sim_episodes(self.idle(), <int32_t *>address(worlds), <float *>address(stats))
        return {"world": worlds} | dict(zip(STATS, stats.T))

    def save(self):
        cdef bytes data = PyBytes_FromStringAndSize(NULL, drive_sim_state_size(self.idle()))
        drive_sim_save(self.sim, <char *>data)
        return data

    def load(self, groups, bytes data not None, Rules rules not None):
        self.stage_all(groups)
        check(drive_sim_load(self.idle(), <char *>data, len(data)))
        self.groups = list(groups)
        self.configure(rules)

# csrc/drive.h, as far as the binding uses it.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t


cdef extern from "drive.h" nogil:
    enum:
        DRIVE_MAP_VERSION
        DRIVE_RAY_COUNT
        DRIVE_TERM_COUNT
        DRIVE_PARAMETER_COUNT
        DRIVE_STAT_COUNT
        DRIVE_STAT_N
        DRIVE_MAX_FEATURES
        DRIVE_LANE, DRIVE_LINE, DRIVE_EDGE, DRIVE_STOP_SIGN, DRIVE_CROSSWALK, DRIVE_DRIVEWAY
        DRIVE_UNUSED_ROAD
        DRIVE_CONTROL_VEHICLES, DRIVE_CONTROL_AGENTS, DRIVE_CONTROL_EGO, DRIVE_CONTROL_TO_PREDICT
        DRIVE_IGNORE, DRIVE_STOP, DRIVE_REMOVE, DRIVE_RESPAWN, DRIVE_NEW_GOAL
        DRIVE_OBJECTS, DRIVE_CONTROLS, DRIVE_AGENTS, DRIVE_EVENTS
        DRIVE_BOOL, DRIVE_INT32, DRIVE_UINT64, DRIVE_FLOAT32, DRIVE_FLOAT64

    ctypedef enum DriveStatus:
        DRIVE_OK
        DRIVE_NO_MEMORY
        DRIVE_NO_THREADS
        DRIVE_BAD_ACTION

    ctypedef enum DriveSimd:
        DRIVE_SIMD_AUTO
        DRIVE_SIMD_BASELINE
        DRIVE_SIMD_AVX2

    ctypedef enum DriveAdvisor:
        DRIVE_EXPERT
        DRIVE_REACTIVE, DRIVE_PLANNER

    ctypedef struct DriveScene:
        int32_t object_count, frame_count, ego, road_count, signal_count
        bint spawn_drivers
        const double *x
        const double *y
        const double *z
        const double *heading
        const double *vx
        const double *vy
        const double *length
        const double *width
        const double *height
        const double *goal
        const double *points
        const double *speed_limit
        const double *stop_point
        const double *lane_width
        const double *neighbor_span
        const uint8_t *yields
        const uint8_t *infer_neighbors
        const uint8_t *neighbor_is_left
        const uint8_t *neighbor_may_cross
        const int32_t *neighbor_starts
        const int32_t *neighbor_lane
        const uint8_t *valid
        const uint8_t *type
        const uint8_t *to_predict
        const uint8_t *scripted
        const uint8_t *expert
        const uint8_t *kind
        const uint8_t *bike_lane
        const uint8_t *infer_links
        const uint8_t *cyclic
        const uint8_t *states
        const int32_t *point_starts
        const int32_t *link_starts
        const int32_t *links
        const int32_t *signal_lane
        const int32_t *state_starts

    enum:
        DRIVE_GOAL_TASK, DRIVE_ROUTE_TASK
        DRIVE_ROUTE_POINTS, DRIVE_PLANNER_POINTS, DRIVE_FEWEST_TRACKED
        DRIVE_CLASSIC, DRIVE_JERK, DRIVE_VECTOR, DRIVE_RAYS, DRIVE_RASTER, DRIVE_EVENT_KIND_COUNT

    ctypedef struct DriveMap

    ctypedef struct DriveParameterRule:
        float value, low, high
        bint varies, fixed

    ctypedef struct DriveConfig:
        int32_t num_agents, num_threads
        int32_t action_repeat, episode_length, longest_episode
        int32_t resample_frequency, resample_groups, report_interval
        int32_t init_steps, random_init_steps, incident_retries
        double dt
        int32_t task, dynamics_model, observation
        bint continuous, observe_lanes, observe_route, observe_time
        bint float16
        int32_t raster_size
        float raster_span, raster_ahead
        bint occlusion
        float blind_angle, position_noise
        bint reactive_traffic, lane_changes, lively, area_rule
        float blind_traffic, braking_traffic, blind_pedestrians
        int32_t ray_partners, max_partners, max_roads, max_controls
        int32_t control_mode, goal_behavior, collision_behavior, offroad_behavior
        float goal_radius, random_spawn, min_goal_distance, max_goal_distance, goal_scatter
        int32_t min_agents_per_world, max_agents_per_world, traffic_per_world
        DriveParameterRule parameters[DRIVE_PARAMETER_COUNT]

    ctypedef struct DrivePlan:
        const DriveMap *map
        uint64_t seed
        int32_t rows
        bint whole
        int32_t scene, actors

    ctypedef struct DriveBuffers:
        void *observations
        void *final_observations
        float *rewards
        float *reward_terms
        uint8_t *terminals
        uint8_t *truncations
        uint8_t *masks

    ctypedef struct DriveActionKind:
        uint8_t dynamics_model, continuous

    ctypedef struct DriveActions:
        int64_t *discrete
        float *continuous
        const DriveActionKind *kinds

    ctypedef struct DriveLayer:
        int32_t inputs, outputs
        const float *weights
        const float *biases

    ctypedef struct DrivePolicy:
        const DriveConfig *config
        const DriveLayer *layers
        int32_t layer_count
        bint mirror

    ctypedef struct DriveNetwork:
        pass

    ctypedef struct DriveOpponent:
        const DriveNetwork *network
        float share

    ctypedef struct DrivePool:
        const DriveOpponent *opponents
        int32_t count

    ctypedef struct DriveLane:
        int32_t point_count, exit_count
        const int32_t *exits
        float length, speed_limit
        unsigned char usable[2]
        int32_t neighbor_count

    ctypedef struct DriveNeighbor:
        int32_t lane
        bint is_left
        float start "from", end "to"

    ctypedef struct DriveFeature:
        const char *block
        const char *name
        int32_t slots, mirror_sign
        bint by_ray
        float scale

    ctypedef struct DriveActionAxis:
        const char *name
        const char *unit
        float lowest, highest
        int32_t mirror_sign, level_count
        const float *levels

    ctypedef struct DriveField:
        const char *name
        unsigned table, type
        size_t offset, size

    ctypedef struct DriveFields:
        const DriveField *at
        int32_t count

    ctypedef struct DriveColumn:
        const void *bytes
        size_t size

    ctypedef struct DriveStateChange:
        pass

    ctypedef struct DriveStepResult:
        int64_t driven_ticks
        int32_t bad_row
        double totals[DRIVE_STAT_COUNT]

    ctypedef struct DriveSim
    ctypedef struct DriveTurn:
        DriveSim *sim
        DriveActions actions
        int64_t tick
    ctypedef struct DriveTrajectory:
        const void *poses
        int32_t count
    ctypedef struct DriveEvent:
        pass
    ctypedef struct DriveSighting:
        pass
    ctypedef struct DriveObjectState:
        pass
    ctypedef struct DriveControlState:
        pass

    const char *drive_status_text(DriveStatus status)
    const char *drive_term_name(int term)
    const char *drive_parameter_name(int parameter)
    const char *drive_stat_name(int stat)
    const char *drive_event_name(int kind)
    float drive_ray_angle(int ray)
    int drive_mirrored_ray(int ray)
    int drive_observation_size(const DriveConfig *config)
    int drive_observation_features(const DriveConfig *config, DriveFeature *features)
    const DriveActionAxis *drive_action_axes(const DriveConfig *config)
    DriveFields drive_query_fields()
    DriveFields drive_state_fields()

    DriveStatus drive_map_build(const DriveScene *scene, void **data, size_t *size)
    DriveStatus drive_map_open(const void *data, size_t size, DriveMap **map)
    void drive_map_close(DriveMap *map)
    void drive_map_origin(const DriveMap *map, double *origin)
    int drive_map_log_frames(const void *data, size_t size)
    int drive_episode_length(const DriveConfig *config, int log_frames)
    void drive_sim_world_times(const DriveSim *sim, void *times)
    int drive_stat_count(const DriveConfig *config)
    int drive_map_lane_count(const DriveMap *map)
    DriveLane drive_map_lane(const DriveMap *map, int lane)
    DriveNeighbor drive_map_neighbor(const DriveMap *map, int lane, int index)
    void drive_map_lane_points(const DriveMap *map, int lane, void *points)
    int drive_find_vanishing(const DriveConfig *config, const DriveMap *map)
    int drive_start_frame(const DriveConfig *config, const DriveMap *map, uint64_t seed)
    int drive_count_drivers(const DriveConfig *config, const DriveMap *map, uint64_t seed, bint whole)
    enum: DRIVE_REASON_SIZE
    const char *drive_why_no_drivers(const DriveConfig *config, const DriveMap *map, char *text)

    DriveStatus drive_sim_create(
        const DriveConfig *config, const DriveBuffers *buffers, DriveSimd simd, DriveSim **sim
    )
    void drive_sim_destroy(DriveSim *sim)
    const char *drive_sim_instruction_set(const DriveSim *sim)
    DriveStatus drive_network_create(const DrivePolicy *policy, DriveNetwork **network)
    void drive_network_destroy(DriveNetwork *network)
    DriveStatus drive_network_act(
        const DriveNetwork *network, DriveSimd simd, int rows, const float *observations,
        const uint8_t *selected, DriveActions actions
    )
    DriveStatus drive_sim_set_pool(DriveSim *sim, DrivePool pool, const int32_t *successors)
    void drive_sim_opponents_in_use(const DriveSim *sim, void *in_use)
    void drive_sim_configure(DriveSim *sim, const DriveConfig *config)
    DriveStatus drive_sim_stage(DriveSim *sim, int group, const DrivePlan *plans, int count)
    DriveStatus drive_sim_reset(DriveSim *sim, int64_t tick)
    DriveStatus drive_sim_step(
        DriveSim *sim, DriveActions actions, int64_t tick, int resampled, DriveStepResult *result
    )
    DriveStatus drive_sim_step_all(const DriveTurn *turns, size_t count)
    void drive_sim_advise(
        DriveSim *sim, DriveAdvisor advisor, DriveActionKind kind, const uint8_t *selected,
        DriveActions actions
    )
    void drive_sim_track(
        DriveSim *sim, const DriveTrajectory *plans, DriveActionKind kind, DriveActions actions
    )
    DriveStatus drive_sim_give_poses(DriveSim *sim, const DriveTrajectory *plans, int32_t *bad_row)
    void drive_sim_routes(DriveSim *sim, double *routes)
    void drive_sim_planner_poses(DriveSim *sim, double *poses)
    DriveStatus drive_sim_observe(
        DriveSim *sim, const DriveConfig *config, const uint8_t *selected, void *observations
    )
    DriveStatus drive_sim_set_state(
        DriveSim *sim, const DriveStateChange *changes, size_t count, size_t *bad_change
    )
    void drive_sim_agents(DriveSim *sim, void **columns)
    size_t drive_sim_objects(DriveSim *sim, bint final, DriveObjectState *objects)
    size_t drive_sim_controls(const DriveSim *sim, bint final, DriveControlState *controls)
    size_t drive_sim_sightings(
        DriveSim *sim, bint final, const uint8_t *selected, float range, DriveSighting *sightings
    )
    size_t drive_sim_events(const DriveSim *sim, DriveEvent *events)
    void drive_sim_episodes(const DriveSim *sim, int32_t *worlds, int32_t *scenes, float *stats)
    void drive_sim_actor_counts(const DriveSim *sim, int32_t *counts)
    size_t drive_sim_column_size(const DriveSim *sim, const DriveField *field)
    void drive_sim_save(const DriveSim *sim, const DriveField *field, void *column)
    DriveStatus drive_sim_load(
        DriveSim *sim, const DriveColumn *columns, DrivePool pool, const DriveField **bad_field
    )

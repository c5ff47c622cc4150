// The simulator's whole interface. Nothing here is global: all state lives in a DriveSim.
//
// A scene is indexed once into a map, a read-only block of bytes. A simulation holds groups of
// worlds, each on one map, and writes into the caller's buffers. Units are metres and seconds.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define DRIVE_MAP_VERSION 1
#define DRIVE_RAY_COUNT 32
#define DRIVE_MAX_CONTROL_SLOTS 16

typedef enum DriveStatus {
    DRIVE_OK,
    DRIVE_NO_MEMORY,
    DRIVE_NO_THREADS,
    DRIVE_MAP_TOO_LARGE,
    DRIVE_MAP_OTHER_VERSION,
    DRIVE_MAP_DAMAGED,
    DRIVE_BAD_PLAN,
    DRIVE_BAD_ACTION,
    DRIVE_BAD_STATE,
} DriveStatus;

const char *drive_status_text(DriveStatus status);

// ---- Maps

typedef enum DriveObjectType {
    DRIVE_OTHER,
    DRIVE_VEHICLE,
    DRIVE_PEDESTRIAN,
    DRIVE_CYCLIST,
} DriveObjectType;

// Higher codes are kinds that the simulator does not use.
typedef enum DriveRoadKind { DRIVE_LANE, DRIVE_LINE, DRIVE_EDGE, DRIVE_STOP_SIGN } DriveRoadKind;
typedef enum DriveLight { DRIVE_UNKNOWN, DRIVE_RED, DRIVE_YELLOW, DRIVE_GREEN } DriveLight;

// A scene that has passed the checks of drive/scenes/check.py. Indices of -1 mean none.
typedef struct DriveScene {
    int32_t object_count, frame_count, ego;
    bool spawn_drivers;
    const double *x, *y, *z, *heading, *vx, *vy; // [objects, frames]
    const uint8_t *valid;                        // [objects, frames]
    const uint8_t *type, *to_predict;            // [objects]
    const uint8_t *expert;                       // [objects], or NULL to derive the marks
    const double *length, *width, *height;       // [objects]
    const double *goal;                          // [objects, 3]

    int32_t road_count;
    const double *points;                          // [points, 3]
    const int32_t *point_starts, *link_starts;     // [roads + 1]
    const int32_t *links;                          // indices of lanes among the roads
    const uint8_t *kind, *bike_lane, *infer_links; // [roads]
    const double *speed_limit;                     // [roads]

    int32_t signal_count;
    const double *stop_point;    // [signals, 3]
    const int32_t *signal_lane;  // [signals], an index among the roads
    const uint8_t *cyclic;       // [signals]
    const int32_t *state_starts; // [signals + 1]
    const uint8_t *states;
} DriveScene;

typedef struct DriveMap DriveMap;

// On success the caller owns *bytes, and frees it with free().
DriveStatus drive_map_build(const DriveScene *scene, void **bytes, size_t *size);

// Checks bytes of any origin and makes a view of them. They must be 8-byte aligned and outlive it.
DriveStatus drive_map_open(const void *bytes, size_t size, DriveMap **map);
void drive_map_close(DriveMap *map);

// ---- Settings

// X(constant, name, weight's setting)
#define DRIVE_TERMS(X)                                                                             \
    X(GOAL, goal, reward_goal)                                                                     \
    X(PROGRESS, progress, reward_progress)                                                         \
    X(COLLISION, vehicle_collision, reward_vehicle_collision)                                      \
    X(OFFROAD, offroad_collision, reward_offroad_collision)                                        \
    X(RED_LIGHT, red_light, reward_red_light)                                                      \
    X(STOP_SIGN, stop_sign, reward_stop_sign)                                                      \
    X(LANE_ALIGNMENT, lane_alignment, reward_lane_alignment)                                       \
    X(LANE_CENTER, lane_center, reward_lane_center)                                                \
    X(SPEED_LIMIT, speed_limit, reward_speed_limit)                                                \
    X(REVERSING, reversing, reward_reversing)                                                      \
    X(COMFORT, comfort, reward_comfort)

// What can differ from agent to agent: the weight of each reward term, then the vehicle's limits.
typedef enum DriveParameter {
#define X(constant, name, setting) DRIVE_TERM_##constant,
    DRIVE_TERMS(X)
#undef X
        DRIVE_TERM_COUNT,
    DRIVE_MAX_SPEED = DRIVE_TERM_COUNT,
    DRIVE_THROTTLE_SCALE,
    DRIVE_STEERING_SCALE,
    DRIVE_PARAMETER_COUNT,
} DriveParameter;

#define DRIVE_STATS(X)                                                                             \
    X(N, n)                                                                                        \
    X(SCORE, score)                                                                                \
    X(COMPLETED, completion_rate)                                                                  \
    X(COLLIDED, collision_rate)                                                                    \
    X(LEFT_ROAD, offroad_rate)                                                                     \
    X(RETURN, episode_return)                                                                      \
    X(LENGTH, episode_length)                                                                      \
    X(AT_FAULT, at_fault_collision_rate)                                                           \
    X(RAN_RED_LIGHT, red_light_rate)                                                               \
    X(RAN_STOP_SIGN, stop_sign_rate)                                                               \
    X(GOALS, goals)                                                                                \
    X(DISTANCE, distance)                                                                          \
    X(COLLISIONS, collisions)                                                                      \
    X(OFFROAD_EVENTS, offroad_events)                                                              \
    X(LOG_DISPLACEMENT, log_displacement)

// The figures of one episode. The return of each reward term follows the named ones.
typedef enum DriveStat {
#define X(constant, name) DRIVE_STAT_##constant,
    DRIVE_STATS(X)
#undef X
        DRIVE_STAT_TERMS,
    DRIVE_STAT_COUNT = DRIVE_STAT_TERMS + DRIVE_TERM_COUNT,
} DriveStat;

const char *drive_term_name(int term);
const char *drive_parameter_name(int parameter);
const char *drive_stat_name(int stat);

typedef enum DriveControlMode {
    DRIVE_CONTROL_VEHICLES,
    DRIVE_CONTROL_AGENTS,
    DRIVE_CONTROL_EGO,
    DRIVE_CONTROL_TO_PREDICT,
} DriveControlMode;

typedef enum DriveBehavior {
    DRIVE_IGNORE,
    DRIVE_STOP,
    DRIVE_REMOVE,
    DRIVE_RESPAWN,
    DRIVE_NEW_GOAL,
} DriveBehavior;

// Drawn from [low, high] for each episode if `varies`, unless `fixed`; otherwise `value`.
typedef struct DriveParameterRule {
    float value, low, high;
    bool varies, fixed;
} DriveParameterRule;

// drive/config/env.py explains each setting and checks its range.
typedef struct DriveConfig {
    int32_t num_agents, num_threads;
    int32_t episode_length, resample_frequency, resample_groups, report_interval;
    int32_t init_steps, random_init_steps;
    double dt;
    bool jerk, continuous, rays, observe_lanes, idm;
    int32_t max_partners, max_roads, max_controls;
    int32_t control_mode;                                        // DriveControlMode
    int32_t goal_behavior, collision_behavior, offroad_behavior; // DriveBehavior
    float goal_radius, random_spawn, min_goal_distance, max_goal_distance;
    int32_t min_agents_per_world, max_agents_per_world, traffic_per_world;
    DriveParameterRule parameters[DRIVE_PARAMETER_COUNT];
} DriveConfig;

int drive_observation_size(const DriveConfig *config);
float drive_ray_angle(int ray);

// ---- Worlds

typedef struct DrivePlan {
    const DriveMap *map; // must stay open while the world exists
    uint64_t seed;
    int32_t rows; // from 1 to drive_count_drivers()
    bool whole;   // spawn the most drivers allowed, rather than a drawn number
} DrivePlan;

// The rows that a world can fill. Whether that is 0 does not depend on the seed.
int drive_count_drivers(const DriveConfig *config, const DriveMap *map, uint64_t seed, bool whole);
const char *drive_why_no_drivers(const DriveConfig *config, const DriveMap *map);

typedef struct DriveBuffers {
    float *observations;       // [rows, drive_observation_size()]
    float *final_observations; // the same, or NULL
    float *rewards;            // [rows]
    float *reward_terms;       // [rows, DRIVE_TERM_COUNT]
    uint8_t *terminals, *truncations, *masks;
} DriveBuffers;

// The member that matches `continuous` is used.
typedef struct DriveActions {
    int64_t *discrete; // [rows]
    float *continuous; // [rows, 2]
} DriveActions;

typedef struct DriveSim DriveSim;

// `baseline` keeps to the portable code even where AVX2 is there. The results are the same.
DriveStatus drive_sim_create(const DriveConfig *config, const DriveBuffers *buffers, bool baseline,
                             DriveSim **sim);
void drive_sim_destroy(DriveSim *sim);
const char *drive_sim_instruction_set(const DriveSim *sim);

// Takes over the goal radius and the parameters' values.
void drive_sim_configure(DriveSim *sim, const DriveConfig *config);

// Allocates the worlds that a group will have after the next reset, load or resampling step.
// The running worlds are not touched, so any later failure leaves the simulation as it was.
DriveStatus drive_sim_stage(DriveSim *sim, int group, const DrivePlan *plans, int count);

// Starts the staged worlds of every group.
DriveStatus drive_sim_reset(DriveSim *sim, int64_t tick);

typedef struct DriveStepResult {
    int32_t bad_row;                 // set with DRIVE_BAD_ACTION
    double totals[DRIVE_STAT_COUNT]; // sums over the episodes reported in this step
} DriveStepResult;

// `tick` counts this step. `resampled` is the group whose staged worlds take over, or -1.
DriveStatus drive_sim_step(DriveSim *sim, DriveActions actions, int64_t tick, int resampled,
                           DriveStepResult *result);

typedef enum DriveDriver { DRIVE_EXPERT, DRIVE_IDM } DriveDriver;

// Writes the actions that a built-in driver takes now.
void drive_sim_act(DriveSim *sim, DriveDriver driver, DriveActions actions);

// ---- Looking in

typedef struct DriveObjectState {
    double x, y, z, goal_x, goal_y;
    float heading, speed, length, width, height;
    int32_t world, id, row, type;
    bool collided, offroad;
    bool ran_red_light, ran_stop_sign; // never for what is replayed
} DriveObjectState;

typedef struct DriveControlState {
    double x, y, z;
    float heading;
    int32_t world, light;
    bool stop_sign;
} DriveControlState;

// Each returns how many it wrote; given NULL, how many it may write at most.
size_t drive_sim_objects(DriveSim *sim, DriveObjectState *objects);
size_t drive_sim_controls(const DriveSim *sim, DriveControlState *controls);

// Each row's world, and the figures of its last ended episode: [rows, DRIVE_STAT_COUNT].
void drive_sim_episodes(const DriveSim *sim, int32_t *worlds, float *stats);

// ---- Snapshots

size_t drive_sim_state_size(const DriveSim *sim);
void drive_sim_save(const DriveSim *sim, void *bytes);

// Checks saved bytes of any origin against the staged worlds, and only then switches to them.
DriveStatus drive_sim_load(DriveSim *sim, const void *bytes, size_t size);

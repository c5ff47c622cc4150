// The simulator's whole interface. Nothing here is global: all state lives in a DriveSim.
//
// A scene is indexed once into a map, a read-only block of bytes. A simulation holds groups of
// worlds, each on one map, and writes into the caller's buffers. Units are metres and seconds.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define DRIVE_MAP_VERSION 3
#define DRIVE_RAY_COUNT 32
#define DRIVE_MAX_CONTROL_SLOTS 16
#define DRIVE_MAX_RASTER_SIZE 256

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
    DRIVE_NOT_DRIVING,
    DRIVE_OFF_THE_MAP,
    DRIVE_BAD_POLICY,
    DRIVE_TOO_FAST,
    DRIVE_NO_GOALS,
} DriveStatus;

const char *drive_status_text(DriveStatus status);

// ---- Maps

// Packs and snapshots hold these numbers.
typedef enum DriveObjectType {
    DRIVE_OTHER = 0,
    DRIVE_VEHICLE = 1,
    DRIVE_PEDESTRIAN = 2,
    DRIVE_CYCLIST = 3,
} DriveObjectType;

typedef enum DriveLight {
    DRIVE_UNKNOWN = 0,
    DRIVE_RED = 1,
    DRIVE_YELLOW = 2,
    DRIVE_GREEN = 3,
    DRIVE_FLASHING_RED = 4,    // It counts as a stop sign.
    DRIVE_FLASHING_YELLOW = 5, // It counts as no light.
} DriveLight;

typedef enum DriveRoadKind {
    DRIVE_LANE,
    DRIVE_LINE,
    DRIVE_EDGE,
    DRIVE_STOP_SIGN,
    DRIVE_CROSSWALK,
    DRIVE_DRIVEWAY,
    DRIVE_UNUSED_ROAD, // a kind that the simulator passes over
} DriveRoadKind;

// A scene that has passed the checks of drive/scenes/check.py. Indices of -1 mean none.
typedef struct DriveScene {
    int32_t object_count, frame_count, ego;
    bool spawn_drivers;
    const double *x, *y, *z, *heading, *vx, *vy; // [objects, frames]
    const uint8_t *valid;                        // [objects, frames]
    const uint8_t *type, *to_predict, *scripted; // [objects]
    const uint8_t *expert;                       // [objects], or NULL to derive the marks
    const double *length, *width, *height;       // [objects]
    const double *goal;                          // [objects, 3]

    int32_t road_count;
    const double *points;                          // [points, 3]
    const int32_t *point_starts, *link_starts;     // [roads + 1]
    const int32_t *links;                          // indices of lanes among the roads
    const uint8_t *kind, *bike_lane, *infer_links; // [roads]
    const uint8_t *yields, *infer_neighbors;       // [roads]
    const double *speed_limit, *lane_width;        // [roads], 0 for unknown

    const int32_t *neighbor_starts; // [roads + 1]
    const int32_t *neighbor_lane;   // [neighbours], indices among the roads
    const double *neighbor_span;    // [neighbours, 2], metres along the lane that has it
    const uint8_t *neighbor_is_left, *neighbor_may_cross; // [neighbours]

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

// The lane graph as the core uses it. Points are in the source's frame.
typedef struct DriveLane {
    int32_t point_count, exit_count;
    const int32_t *exits;
    float length, speed_limit;
    bool usable[2]; // by cars that follow routes, without and with lane changes
    int32_t neighbor_count;
} DriveLane;

// A lane that runs beside a stretch of another. The next entry may continue the stretch.
typedef struct DriveNeighbor {
    int32_t lane;
    bool is_left;
    float from, to;
} DriveNeighbor;

void drive_map_origin(const DriveMap *map, double origin[3]);

// The frames of a map's log, or 0 if the log does not set the length of its episodes. It reads only
// the header, which has been the same in every version, and gives -1 if that is damaged.
int drive_map_log_frames(const void *bytes, size_t size);
int drive_map_lane_count(const DriveMap *map);
DriveLane drive_map_lane(const DriveMap *map, int lane);
DriveNeighbor drive_map_neighbor(const DriveMap *map, int lane, int index);
void drive_map_lane_points(const DriveMap *map, int lane, double (*points)[3]);

// ---- Settings

// The figures of an episode, in the order of the info keys. Add new lines before the last one.
//
// A TERM is a part of the reward. It has the weight `reward_NAME` and the figure `return_NAME`.
#define DRIVE_STATS(STAT, TERM)                                                                    \
    STAT(N, n)                                                                                     \
    STAT(SCORE, score)                                                                             \
    STAT(COMPLETED, completion_rate)                                                               \
    STAT(COLLIDED, collision_rate)                                                                 \
    STAT(LEFT_ROAD, offroad_rate)                                                                  \
    STAT(RETURN, episode_return)                                                                   \
    STAT(LENGTH, episode_length)                                                                   \
    STAT(AT_FAULT, at_fault_collision_rate)                                                        \
    STAT(RAN_RED_LIGHT, red_light_rate)                                                            \
    STAT(RAN_STOP_SIGN, stop_sign_rate)                                                            \
    STAT(GOALS, goals)                                                                             \
    STAT(DISTANCE, distance)                                                                       \
    STAT(COLLISIONS, collisions)                                                                   \
    STAT(OFFROAD_EVENTS, offroad_events)                                                           \
    STAT(LOG_DISPLACEMENT, log_displacement)                                                       \
    TERM(GOAL, goal)                                                                               \
    TERM(PROGRESS, progress)                                                                       \
    TERM(COLLISION, vehicle_collision)                                                             \
    TERM(OFFROAD, offroad_collision)                                                               \
    TERM(RED_LIGHT, red_light)                                                                     \
    TERM(STOP_SIGN, stop_sign)                                                                     \
    TERM(LANE_ALIGNMENT, lane_alignment)                                                           \
    TERM(LANE_CENTER, lane_center)                                                                 \
    TERM(SPEED_LIMIT, speed_limit)                                                                 \
    TERM(REVERSING, reversing)                                                                     \
    TERM(COMFORT, comfort)                                                                         \
    STAT(WRONG_WAY, wrong_way_rate)                                                                \
    TERM(WRONG_WAY, wrong_way)                                                                     \
    STAT(ARRIVAL_SCORE, arrival_score)                                                             \
    STAT(STALLED, stall_rate)                                                                      \
    STAT(COMFORTABLE, comfort)                                                                     \
    STAT(AT_FAULT_COLLISIONS, at_fault_collisions)                                                 \
    TERM(CLOSE_CALL, close_call)                                                                   \
    TERM(HARSHNESS, harshness)                                                                     \
    TERM(KERB, kerb)                                                                               \
    TERM(LANE_CHANGE, lane_change)                                                                 \
    TERM(LOG_DISTANCE, log_distance)                                                               \
    DRIVE_ROUTE_STATS(STAT)

// The figures that only the route task has. They come last.
#define DRIVE_ROUTE_STATS(STAT)                                                                    \
    STAT(DRIVING_SCORE, driving_score)                                                             \
    STAT(ROUTE_PROGRESS, route_progress)                                                           \
    STAT(TTC_COMPLIANCE, ttc_compliance)                                                           \
    STAT(SPEED_COMPLIANCE, speed_compliance)                                                       \
    STAT(FAULT_COMPLIANCE, fault_compliance)                                                       \
    STAT(DRIVABLE_COMPLIANCE, drivable_compliance)                                                 \
    STAT(DIRECTION_COMPLIANCE, direction_compliance)

#define DRIVE_SKIP(constant, name)
#define DRIVE_TERMS(X) DRIVE_STATS(DRIVE_SKIP, X)

#define DRIVE_VEHICLE_LIMITS(X)                                                                    \
    X(MAX_SPEED, max_speed)                                                                        \
    X(THROTTLE_SCALE, throttle_scale)                                                              \
    X(STEERING_SCALE, steering_scale)

// clang-format off
typedef enum DriveStat {
#define STAT(constant, name) DRIVE_STAT_##constant,
#define TERM(constant, name) DRIVE_STAT_RETURN_##constant,
    DRIVE_STATS(STAT, TERM)
#undef STAT
#undef TERM
    DRIVE_STAT_COUNT
} DriveStat;

// What can differ from agent to agent: the weight of each reward term, and the vehicle's limits.
typedef enum DriveParameter {
#define TERM(constant, name) DRIVE_TERM_##constant,
#define LIMIT(constant, name) DRIVE_##constant,
    DRIVE_TERMS(TERM)
    DRIVE_VEHICLE_LIMITS(LIMIT)
#undef TERM
#undef LIMIT
    DRIVE_PARAMETER_COUNT
} DriveParameter;

#define DRIVE_ONE_MORE(constant, name) +1
enum { DRIVE_TERM_COUNT = DRIVE_TERMS(DRIVE_ONE_MORE) };
// clang-format on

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

// What an agent is asked to do: reach a point, or follow a route for as long as the episode lasts.
typedef enum DriveTask { DRIVE_GOAL_TASK, DRIVE_ROUTE_TASK } DriveTask;

// What the two numbers of an action control.
typedef enum DriveDynamics { DRIVE_CLASSIC, DRIVE_JERK, DRIVE_DYNAMICS_COUNT } DriveDynamics;

// How an agent senses what is around it.
typedef enum DriveSenses { DRIVE_VECTOR, DRIVE_RAYS, DRIVE_RASTER } DriveSenses;

// Drawn from [low, high] for each episode if `varies`, unless `fixed`; otherwise `value`.
typedef struct DriveParameterRule {
    float value, low, high;
    bool varies, fixed;
} DriveParameterRule;

// drive/config/env.py explains each setting and checks its range.
typedef struct DriveConfig {
    int32_t num_agents, num_threads;
    int32_t action_repeat;   // ticks of `dt` in a step, at least 1
    int32_t episode_length;  // in ticks; with 0 an episode lasts as long as its log
    int32_t longest_episode; // in ticks, over all maps that may be staged
    int32_t resample_frequency, resample_groups;
    int32_t report_interval; // in ticks; with 0 only whole rounds are reported
    int32_t init_steps, random_init_steps, incident_retries;
    double dt;
    int32_t task;           // DriveTask
    int32_t dynamics_model; // DriveDynamics
    int32_t observation;    // DriveSenses
    bool continuous, observe_lanes, observe_route, observe_time;
    bool float16;        // observations are rounded to it, unless they are rasters
    int32_t raster_size; // from 8 to DRIVE_MAX_RASTER_SIZE
    float raster_span, raster_ahead;
    bool occlusion;
    float blind_angle;    // It is 360 degrees less the field of view.
    float position_noise; // It is a standard deviation, in metres.
    bool reactive_traffic, lane_changes, lively, area_rule;
    float blind_traffic, braking_traffic, blind_pedestrians;
    int32_t ray_partners, max_partners, max_roads, max_controls;
    int32_t control_mode;                                        // DriveControlMode
    int32_t goal_behavior, collision_behavior, offroad_behavior; // DriveBehavior
    float goal_radius, random_spawn, min_goal_distance, max_goal_distance, goal_scatter;
    int32_t min_agents_per_world, max_agents_per_world, traffic_per_world;
    DriveParameterRule parameters[DRIVE_PARAMETER_COUNT];
} DriveConfig;

// How many of the figures, counted from the first, the config's task has.
int drive_stat_count(const DriveConfig *config);

// ---- Observations and actions

#define DRIVE_MAX_FEATURES 128

// One number in an observation, or in each slot of one of its blocks.
typedef struct DriveFeature {
    const char *block, *name;
    int32_t slots;       // 0 in a block that has none
    bool by_ray;         // slot i belongs to ray i
    float scale;         // turns the value into metres, m/s or m/s^2
    int32_t mirror_sign; // -1 if it changes sign when left and right are exchanged
} DriveFeature;

// Lists the features in the order of the observation, and returns their number. A raster's first
// block is "picture". Its features are layers of bytes, and its slots the pixels along a side.
int drive_observation_features(const DriveConfig *config,
                               DriveFeature features[DRIVE_MAX_FEATURES]);

// The values in a row. That of a raster counts bytes: the picture's, and four for each float after
// it.
int drive_observation_size(const DriveConfig *config);
float drive_ray_angle(int ray);
int drive_mirrored_ray(int ray);

// One of the two halves of an action: along the car, then across it. A discrete action is
// `along * across.level_count + across`.
typedef struct DriveActionAxis {
    const char *name, *unit;
    float lowest, highest; // in that unit, for the continuous actions -1 and 1
    int32_t mirror_sign;
    int32_t level_count;
    const float *levels; // the discrete choices, as continuous actions
} DriveActionAxis;

// Both axes of the config's dynamics model.
const DriveActionAxis *drive_action_axes(const DriveConfig *config);

// ---- Worlds

typedef struct DrivePlan {
    const DriveMap *map; // must stay open while the world exists
    uint64_t seed;
    int32_t rows;   // from 1 to drive_count_drivers()
    bool whole;     // spawn the most agents allowed, rather than a drawn number
    int32_t scene;  // the caller's name for the map, which drive_sim_agents() gives back
    int32_t actors; // 0, unless drive_sim_load() is to fill the world: then as many as it had
} DrivePlan;

// The rows that a world can fill. Whether that is 0 does not depend on the seed.
int drive_count_drivers(const DriveConfig *config, const DriveMap *map, uint64_t seed, bool whole);

// The ticks of an episode on a log of so many frames, if no draw delays its start.
int drive_episode_length(const DriveConfig *config, int log_frames);

// An object that is on its way somewhere, but has neither a controller nor a log beyond its start;
// or -1.
int drive_find_vanishing(const DriveConfig *config, const DriveMap *map);
int drive_start_frame(const DriveConfig *config, const DriveMap *map, uint64_t seed);

// It returns a constant, or else `text` after it has written the reason there.
#define DRIVE_REASON_SIZE 256
const char *drive_why_no_drivers(const DriveConfig *config, const DriveMap *map,
                                 char text[DRIVE_REASON_SIZE]);

typedef struct DriveBuffers {
    void *observations;       // [rows, drive_observation_size()], of float32, float16 or bytes
    void *final_observations; // the same, or NULL
    float *rewards;           // [rows]
    float *reward_terms;      // [rows, DRIVE_TERM_COUNT]
    uint8_t *terminals, *truncations, *masks;
} DriveBuffers;

// The kind of action that a policy chooses.
typedef struct DriveActionKind {
    uint8_t dynamics_model; // DriveDynamics
    uint8_t continuous;
} DriveActionKind;

// The member that matches the config's `continuous` is used. With `kinds`, all are continuous.
typedef struct DriveActions {
    int64_t *discrete; // [rows]
    float *continuous; // [rows, 2]
    // [rows] where policies of several kinds share a step, or NULL if all are of the config's kind.
    const DriveActionKind *kinds;
} DriveActions;

typedef struct DriveSim DriveSim;

// The newest instructions to use, of those that the processor has. The results are the same.
typedef enum DriveSimd { DRIVE_SIMD_AUTO, DRIVE_SIMD_BASELINE, DRIVE_SIMD_AVX2 } DriveSimd;

DriveStatus drive_sim_create(const DriveConfig *config, const DriveBuffers *buffers, DriveSimd simd,
                             DriveSim **sim);
void drive_sim_destroy(DriveSim *sim);
const char *drive_sim_instruction_set(const DriveSim *sim);

typedef struct DriveLayer {
    int32_t inputs, outputs;
    const float *weights; // [inputs, outputs]
    const float *biases;  // [outputs]
} DriveLayer;

// A trained MLP, with a ReLU between its layers. Its first outputs are a logit for each level of
// both action axes, or the two means of a continuous action.
typedef struct DrivePolicy {
    const DriveConfig *config; // for its observation, its actions and the values of its parameters
    const DriveLayer *layers;
    int32_t layer_count;
    bool mirror; // it is also asked about the mirrored world
} DrivePolicy;

// A copy of a policy, laid out for the kernel. It never changes, so simulations may share it.
typedef struct DriveNetwork DriveNetwork;

// The policy's config must have the `dt` of the simulations that use it.
DriveStatus drive_network_create(const DrivePolicy *policy, DriveNetwork **network);
void drive_network_destroy(DriveNetwork *network);

// Writes the policy's action for each of the `observations` that is `selected`, or for all with
// NULL. An action depends on its own observation alone.
DriveStatus drive_network_act(const DriveNetwork *network, DriveSimd simd, int rows,
                              const float *observations, const uint8_t *selected,
                              DriveActions actions);

// One of those who may drive a car of the traffic.
typedef struct DriveOpponent {
    const DriveNetwork *network; // NULL in the first opponent only, which is the reactive driver
    float share;                 // of the cars that start from now on
} DriveOpponent;

// The array and its networks must stay as they are for as long as a simulation has them.
typedef struct DrivePool {
    const DriveOpponent *opponents;
    int32_t count;
} DrivePool;

// Replaces the pool, which at first holds only the reactive driver. A car that had opponent `i` of
// the old pool has opponent `successors[i]` of the new one.
DriveStatus drive_sim_set_pool(DriveSim *sim, DrivePool pool, const int32_t *successors);

// For each opponent of the pool, whether a car that has started and not yet left has it.
void drive_sim_opponents_in_use(const DriveSim *sim, bool *in_use);

// Takes over the settings that may change between steps. Those of spawning act from the next spawn.
void drive_sim_configure(DriveSim *sim, const DriveConfig *config);

// Allocates the worlds that a group will have after the next reset, load or resampling step.
// The running worlds are not touched, so any later failure leaves the simulation as it was.
DriveStatus drive_sim_stage(DriveSim *sim, int group, const DrivePlan *plans, int count);

// Starts the staged worlds of every group.
DriveStatus drive_sim_reset(DriveSim *sim, int64_t tick);

typedef struct DriveStepResult {
    int32_t bad_row;                 // set with DRIVE_BAD_ACTION
    int64_t driven_ticks;            // that agents drove in this step, summed over the rows
    double totals[DRIVE_STAT_COUNT]; // sums over the episodes reported in this step
} DriveStepResult;

// `tick` counts this step's ticks too. `resampled` is the group whose staged worlds take over at
// the step's end, or -1. The maps of the worlds that it had must stay open until the next step,
// reset or load.
DriveStatus drive_sim_step(DriveSim *sim, DriveActions actions, int64_t tick, int resampled,
                           DriveStepResult *result);

typedef struct DriveTurn {
    DriveSim *sim;
    DriveActions actions;
    int64_t tick;
} DriveTurn;

// Steps many small simulations in the caller's thread, far sooner than one by one. None resamples,
// and what they would report is dropped. A bad action of any stops all before they begin.
DriveStatus drive_sim_step_all(const DriveTurn *turns, size_t count);

// The built-in policies that can be asked what a row should do.
typedef enum DriveAdvisor { DRIVE_EXPERT, DRIVE_REACTIVE, DRIVE_PLANNER } DriveAdvisor;

// Writes the action of this kind that the advisor would take in each row. It changes nothing.
// It may pass over the rows that `selected` leaves out. NULL selects all.
void drive_sim_advise(DriveSim *sim, DriveAdvisor advisor, DriveActionKind kind,
                      const uint8_t *selected, DriveActions actions);

// Writes [rows, drive_observation_size(config)] as float32 or bytes, for a policy that was trained
// under other settings. It changes nothing. Rows that `selected` leaves out get zeros; NULL selects
// all.
DriveStatus drive_sim_observe(DriveSim *sim, const DriveConfig *config, const uint8_t *selected,
                              void *observations);

#define DRIVE_ROUTE_POINTS 151  // a metre apart
#define DRIVE_PLANNER_POINTS 40 // 0.1 s apart
#define DRIVE_FEWEST_TRACKED 5  // points of a plan that the tracking controller needs

// Writes [rows, DRIVE_ROUTE_POINTS, 3]: x and y in the source's frame, and the speed limit, along
// the way ahead of each agent. NaN stands for no point, and for an unknown limit.
void drive_sim_routes(DriveSim *sim, double *routes);

// Writes [rows, DRIVE_PLANNER_POINTS, 3]: the poses that DRIVE_PLANNER expects to drive through.
void drive_sim_planner_poses(DriveSim *sim, double *poses);

// A row's plan: `count` poses in the source's frame, 0.1 s apart, from 0.1 s ahead.
typedef struct DriveTrajectory {
    const double (*poses)[3]; // x, y and heading. A heading of NaN follows the motion.
    int32_t count;            // 0 for a row without a plan
} DriveTrajectory;

// Writes the actions of this kind that follow the [rows] plans. It changes nothing.
void drive_sim_track(DriveSim *sim, const DriveTrajectory *plans, DriveActionKind kind,
                     DriveActions actions);

// In the next tick, the rows with plans are put on them, whatever their actions are. Either all
// plans are taken, or none is and `bad_row` is set.
DriveStatus drive_sim_give_poses(DriveSim *sim, const DriveTrajectory *plans, int32_t *bad_row);

// In the source's frame. NaN leaves a value as it is.
typedef struct DriveStateChange {
    int64_t row;
    double x, y, heading, speed, goal_x, goal_y;
} DriveStateChange;

// Makes all the changes and rewrites the observations, or makes none and sets `bad_change`.
DriveStatus drive_sim_set_state(DriveSim *sim, const DriveStateChange *changes, size_t count,
                                size_t *bad_change);

// ---- Looking in

// X(type, name). Positions are in the source's frame.
#define DRIVE_OBJECT_FIELDS(X)                                                                     \
    X(double, x)                                                                                   \
    X(double, y)                                                                                   \
    X(double, z)                                                                                   \
    X(double, goal_x)                                                                              \
    X(double, goal_y)                                                                              \
    X(float, heading)                                                                              \
    X(float, speed)                                                                                \
    X(float, length)                                                                               \
    X(float, width)                                                                                \
    X(float, height)                                                                               \
    X(int32_t, world)                                                                              \
    X(int32_t, id)                                                                                 \
    X(int32_t, row)                                                                                \
    X(int32_t, type)                                                                               \
    X(bool, collided)                                                                              \
    X(bool, offroad)                                                                               \
    X(bool, ran_red_light) /* these two never for what is replayed */                              \
    X(bool, ran_stop_sign)

#define DRIVE_CONTROL_FIELDS(X)                                                                    \
    X(double, x)                                                                                   \
    X(double, y)                                                                                   \
    X(double, z)                                                                                   \
    X(float, heading)                                                                              \
    X(float, left) /* metres that the line reaches to either side */                               \
    X(float, right)                                                                                \
    X(int32_t, world)                                                                              \
    X(int32_t, light)                                                                              \
    X(bool, stop_sign)

#define DRIVE_AGENT_FIELDS(X)                                                                      \
    X(int32_t, world)                                                                              \
    X(int32_t, scene)                                                                              \
    X(int32_t, id)                                                                                 \
    X(int32_t, type)                                                                               \
    X(int32_t, lane)                                                                               \
    X(double, x)                                                                                   \
    X(double, y)                                                                                   \
    X(double, z)                                                                                   \
    X(double, goal_x)                                                                              \
    X(double, goal_y)                                                                              \
    X(double, time)                                                                                \
    X(float, heading)                                                                              \
    X(float, speed)                                                                                \
    X(float, length)                                                                               \
    X(float, width)                                                                                \
    X(bool, collided)                                                                              \
    X(bool, offroad)

// Snapshots hold these numbers, so add new lines at the end.
#define DRIVE_EVENT_KINDS(X)                                                                       \
    X(GOAL, goal)                                                                                  \
    X(COLLISION, collision)                                                                        \
    X(OFFROAD, offroad)                                                                            \
    X(RED_LIGHT, red_light)                                                                        \
    X(STOP_SIGN, stop_sign)                                                                        \
    X(WRONG_WAY, wrong_way)                                                                        \
    X(STALL, stall)

// Something that began in a step. `other` is the id of the object that was touched, or -1.
#define DRIVE_EVENT_FIELDS(X)                                                                      \
    X(double, x)                                                                                   \
    X(double, y)                                                                                   \
    X(int32_t, world)                                                                              \
    X(int32_t, scene)                                                                              \
    X(int32_t, row)                                                                                \
    X(int32_t, id)                                                                                 \
    X(int32_t, kind)                                                                               \
    X(int32_t, other)                                                                              \
    X(bool, at_fault)

// clang-format off
#define X(constant, name) DRIVE_EVENT_##constant,
typedef enum DriveEventKind { DRIVE_EVENT_KINDS(X) DRIVE_EVENT_KIND_COUNT } DriveEventKind;
#undef X

#define X(type, name) type name;
typedef struct DriveEvent { DRIVE_EVENT_FIELDS(X) } DriveEvent;
typedef struct DriveObjectState { DRIVE_OBJECT_FIELDS(X) } DriveObjectState;
typedef struct DriveControlState { DRIVE_CONTROL_FIELDS(X) } DriveControlState;
typedef struct DriveAgentState { DRIVE_AGENT_FIELDS(X) } DriveAgentState;
#undef X
// clang-format on

const char *drive_event_name(int kind);

// The kinds of record. A caller can ask about the first four, and a snapshot holds the others.
typedef enum DriveTable {
    DRIVE_OBJECTS,
    DRIVE_CONTROLS,
    DRIVE_AGENTS,
    DRIVE_EVENTS,
    DRIVE_ROWS,
    DRIVE_TRIPS, // one for each row under the route task, and none otherwise
    DRIVE_WORLDS,
    DRIVE_ACTORS,
    DRIVE_CARS,    // one for each actor that is no walker
    DRIVE_WALKERS, // one for each that is
} DriveTable;

typedef enum DriveType {
    DRIVE_BOOL,
    DRIVE_INT32,
    DRIVE_UINT64,
    DRIVE_FLOAT32,
    DRIVE_FLOAT64,
} DriveType;

typedef struct DriveField {
    const char *name;
    DriveTable table;
    DriveType type;
    size_t offset, size;        // in bytes, within a record; it may hold several values
    double low, high, fallback; // what a snapshot may hold, and what stands in where it has none
} DriveField;

typedef struct DriveFields {
    const DriveField *at;
    int32_t count;
} DriveFields;

// The fields of the first four tables.
DriveFields drive_query_fields(void);

// Each returns how many it wrote; given NULL, how many it may write at most. With `final`, they
// show the last step's end as the judge saw it, before anyone left, restarted or was resampled.
size_t drive_sim_objects(DriveSim *sim, bool final, DriveObjectState *objects);
size_t drive_sim_controls(const DriveSim *sim, bool final, DriveControlState *controls);

// An object that a row sees, and where it seems to be in the source's frame.
typedef struct DriveSighting {
    double x, y;
    int32_t row, id;
} DriveSighting;

// Likewise for what the `selected` rows, or all with NULL, see within `range` metres, row by row.
size_t drive_sim_sightings(DriveSim *sim, bool final, const uint8_t *selected, float range,
                           DriveSighting *sightings);

// What the judge saw in the last step, row by row. It returns their number, also given NULL.
size_t drive_sim_events(const DriveSim *sim, DriveEvent *events);

// Fills an array of [rows] for each of DRIVE_AGENT_FIELDS. A row whose episode ended in the last
// step shows its state at that end.
void drive_sim_agents(DriveSim *sim, void *const *columns);

// Each row's world, and the scene and the [DRIVE_STAT_COUNT] figures of its last ended episode.
void drive_sim_episodes(const DriveSim *sim, int32_t *worlds, int32_t *scenes, float *stats);

// For each world: the ticks that an episode lasts, the frame of the log that it starts from, and
// the ticks that it has made since.
void drive_sim_world_times(const DriveSim *sim, int32_t (*times)[3]);

// ---- Snapshots

// The actors of each world, for its plan.
void drive_sim_actor_counts(const DriveSim *sim, int32_t *counts);

// Everything that changes. A column holds one field of every record of its table.
DriveFields drive_state_fields(void);
size_t drive_sim_column_size(const DriveSim *sim, const DriveField *field);
void drive_sim_save(const DriveSim *sim, const DriveField *field, void *column);

typedef struct DriveColumn {
    const void *bytes; // NULL gives every record the field's fallback
    size_t size;
} DriveColumn;

// Fills the staged worlds from a column of any origin for each state field, checks them, and only
// then switches to them and to the pool. If a single field is at fault, `bad_field` is set to it.
DriveStatus drive_sim_load(DriveSim *sim, const DriveColumn *columns, DrivePool pool,
                           const DriveField **bad_field);

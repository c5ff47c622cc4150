// Stepping a simulation, and hashing all that it shows.
#include <math.h>

#include "driver.h"

static DriveConfig variant_config(int variant, int rows, int threads) {
    static const DriveBehavior at_goal[] = {DRIVE_NEW_GOAL, DRIVE_RESPAWN,  DRIVE_NEW_GOAL,
                                            DRIVE_STOP,     DRIVE_NEW_GOAL, DRIVE_REMOVE};
    static const DriveControlMode modes[VARIANTS] = {
        [1] = DRIVE_CONTROL_AGENTS,
        [3] = DRIVE_CONTROL_TO_PREDICT,
        [5] = DRIVE_CONTROL_EGO,
        [6] = DRIVE_CONTROL_AGENTS,
    };
    static const double steps[] = {0.1, 0.25, 0.07};
    bool raster = variant >= FIRST_RASTER_VARIANT;
    bool routed = variant >= FIRST_ROUTE_VARIANT && variant != FIRST_RASTER_VARIANT;
    DriveConfig config = {
        .num_agents = modes[variant] == DRIVE_CONTROL_EGO || raster ? rows / 6 : rows,
        .num_threads = threads,
        .episode_length = variant == 2 || variant == 6 ? 0 : 70,
        .longest_episode = variant == 2   ? 130
                           : variant == 6 ? 91
                                          : 70,
        .action_repeat = variant % 4 == 3 ? 3 : 1,
        .resample_frequency = 120,
        .resample_groups = GROUPS,
        .report_interval = variant % 2 ? 10 : 0,
        .init_steps = variant % 3,
        .random_init_steps = 5,
        .dt = steps[variant % COUNT(steps)],
        .task = routed ? DRIVE_ROUTE_TASK : DRIVE_GOAL_TASK,
        .dynamics_model = variant & 1 ? DRIVE_JERK : DRIVE_CLASSIC,
        .continuous = variant & 2,
        .observation = raster        ? DRIVE_RASTER
                       : variant & 4 ? DRIVE_RAYS
                                     : DRIVE_VECTOR,
        .raster_size = routed ? 19 : 41,
        .raster_span = routed ? 30 : 90,
        .raster_ahead = routed ? 0.8f : 0.5f,
        .float16 = variant == 3 || variant == 7 || variant == 8,
        .observe_lanes = variant != 1,
        .observe_route = variant % 3 != 1,
        .incident_retries = variant % 5 < 2 ? 2 : 0,
        .reactive_traffic = variant != 1 && variant != 4,
        .max_partners = variant & 1 ? 3 : 15,
        .max_roads = variant & 2 ? 13 : 64,
        .max_controls = 2,
        .observe_time = variant % 3 == 2,
        .ray_partners = variant & 1 ? 0 : 3,
        .occlusion = variant % 4 < 2,
        .blind_angle = variant % 3 == 1 ? 200 : 0,
        .position_noise = variant % 5 == 0 ? 0.4f : 0,
        .lane_changes = variant % 4 == 2 || variant == 3,
        .blind_traffic = variant % 3 ? 0 : 0.2f,
        .blind_pedestrians = variant % 3 ? 0 : 0.5f,
        .braking_traffic = variant % 3 ? 0 : 0.4f,
        .lively = variant % 2 == 0,
        .area_rule = variant % 3 == 0,
        .control_mode = modes[variant],
        .goal_behavior = routed ? DRIVE_REMOVE : at_goal[variant % COUNT(at_goal)],
        .collision_behavior = variant % 3,
        .offroad_behavior = variant / 2 % 3,
        .goal_radius = 3,
        .random_spawn = 0.3f,
        .min_goal_distance = 15,
        .max_goal_distance = 60,
        .goal_scatter = variant >= FIRST_LEARNED_VARIANT ? 6 : 0,
        .min_agents_per_world = 6,
        .max_agents_per_world = 16,
        .traffic_per_world = 6,
    };
    for (int i = 0; i < DRIVE_PARAMETER_COUNT; i++) {
        float value = i == DRIVE_MAX_SPEED ? 30 : i < DRIVE_TERM_COUNT ? 0.1f * (float)(i + 1) : 1;
        bool varies = variant % 4 && (i + variant) % 3 == 0;
        config.parameters[i] = (DriveParameterRule){value, value / 2, value * 1.5f, varies, false};
    }
    return config;
}

#define HIDDEN_UNITS 40
#define OUTPUTS 21
#define PLAN_POSES 8

// Random weights. It sees and acts unlike the rows of the variant.
static DriveNetwork *random_network(int number, double dt) {
    static DriveConfig config;
    static float weights[1024 * HIDDEN_UNITS];
    static DriveLayer layers[2];
    static DrivePolicy policy = {&config, layers, COUNT(layers), false};
    config = variant_config(number % 2 ? 6 : 4, MAX_ROWS, 1);
    config.dt = dt;
    policy.mirror = number % 2 == 0;
    uint64_t random = (uint64_t)number;
    for (int i = 0; i < COUNT(weights); i++) {
        weights[i] = (float)(below(&random, 2001) - 1000) / 4096;
    }
    int inputs = drive_observation_size(&config);
    REQUIRE(inputs * HIDDEN_UNITS <= COUNT(weights));
    layers[0] = (DriveLayer){inputs, HIDDEN_UNITS, weights, weights + 1};
    layers[1] = (DriveLayer){HIDDEN_UNITS, OUTPUTS, weights + 2, weights + 3};
    DriveNetwork *network;
    REQUIRE(!drive_network_create(&policy, &network));
    return network;
}

// What a network does when it drives rows, of which it is asked about some.
static void hash_own_actions(Run *run, const DriveNetwork *network, DriveSimd simd) {
    static float observations[3 * 1024];
    uint64_t random = 1;
    for (int i = 0; i < COUNT(observations); i++) {
        observations[i] = (float)(below(&random, 201) - 100) / 100;
    }
    int64_t discrete[3] = {0};
    float continuous[2 * 3] = {0};
    REQUIRE(!drive_network_act(network, simd, 3, observations, (uint8_t[]){1, 0, 1},
                               (DriveActions){discrete, continuous, NULL}));
    run_hash(run, discrete, sizeof discrete);
    run_hash(run, continuous, sizeof continuous);
}

Variant make_variant(int number, int rows, int threads) {
    return (Variant){variant_config(number, rows, threads), number >= FIRST_LEARNED_VARIANT};
}

void run_hash(Run *run, const void *data, size_t size) {
    typedef uint64_t Word __attribute__((aligned(1), may_alias));
    const Word *words = data;
    uint64_t digest = run->digest, rest = 0;
    for (size_t i = 0; i < size / 8; i++) {
        digest = (digest ^ digest >> 29 ^ words[i]) * 0x9E3779B97F4A7C15u + 1;
    }
    if (size % 8) {
        memcpy(&rest, words + size / 8, size % 8);
    }
    run->digest = mix(digest + rest);
}

static size_t observation_bytes(const DriveConfig *config) {
    size_t values = (size_t)config->num_agents * (size_t)drive_observation_size(config);
    if (config->observation == DRIVE_RASTER) {
        return values;
    }
    return values * (config->float16 ? sizeof(uint16_t) : sizeof(float));
}

static void hash_buffers(Run *run) {
    const DriveBuffers *buffers = &run->buffers;
    size_t rows = (size_t)run->config.num_agents;
    run_hash(run, buffers->observations, observation_bytes(&run->config));
    run_hash(run, buffers->final_observations, observation_bytes(&run->config));
    run_hash(run, buffers->rewards, rows * sizeof(float));
    run_hash(run, buffers->reward_terms, rows * DRIVE_TERM_COUNT * sizeof(float));
    run_hash(run, buffers->terminals, rows);
    run_hash(run, buffers->truncations, rows);
    run_hash(run, buffers->masks, rows);
}

static void hash_events(Run *run) {
    DriveEvent *events = malloc(drive_sim_events(run->sim, NULL) * sizeof *events + 1);
    for (size_t i = drive_sim_events(run->sim, events); i--;) {
        run_hash(run, &events[i], offsetof(DriveEvent, at_fault) + 1); // not the padding
    }
    free(events);
}

static void hash_queries(Run *run, bool final) {
    DriveObjectState *objects = malloc(drive_sim_objects(run->sim, final, NULL) * sizeof *objects);
    run_hash(run, objects, drive_sim_objects(run->sim, final, objects) * sizeof *objects);
    free(objects);

    size_t most = drive_sim_sightings(run->sim, final, NULL, 80, NULL);
    DriveSighting *seen = malloc(most * sizeof *seen + 1);
    run_hash(run, seen, drive_sim_sightings(run->sim, final, NULL, 80, seen) * sizeof *seen);
    free(seen);

    DriveControlState *controls =
        malloc(drive_sim_controls(run->sim, final, NULL) * sizeof *controls);
    for (size_t i = drive_sim_controls(run->sim, final, controls); i--;) {
        run_hash(run, &controls[i], offsetof(DriveControlState, stop_sign) + 1); // not the padding
    }
    free(controls);

    int32_t worlds[MAX_ROWS] = {0}, scenes[MAX_ROWS];
    float stats[MAX_ROWS * DRIVE_STAT_COUNT] = {0};
    drive_sim_episodes(run->sim, worlds, scenes, stats);
    run_hash(run, worlds, sizeof worlds);
    run_hash(run, stats, sizeof stats);
}

void run_stage(Run *run, int group) {
    REQUIRE(!drive_sim_stage(run->sim, group, run->plans[group], run->plan_counts[group]));
}

// The last row of each group stays spare.
static bool draw_worlds(Run *run, int group) {
    int free_rows = run->config.num_agents / GROUPS - 1, count = 0;
    for (int draw = 0; free_rows && draw < 10 * MAX_ROWS; draw++) {
        DrivePlan plan = {.map = run->maps->open[below(&run->random, (size_t)run->maps->count)]};
        plan.seed = run->random;
        plan.whole = draw % 5 == 4;
        int drivers = drive_count_drivers(&run->config, plan.map, plan.seed, plan.whole);
        if (drivers) {
            plan.rows = drivers < free_rows ? drivers : free_rows;
            free_rows -= plan.rows;
            run->plans[group][count++] = plan;
        } else {
            REQUIRE(*drive_why_no_drivers(&run->config, plan.map, (char[DRIVE_REASON_SIZE]){0}));
        }
    }
    run->plan_counts[group] = count;
    run_stage(run, group);
    return count;
}

bool run_start(Run *run, Variant variant, const Maps *maps, DriveSimd simd, uint64_t seed) {
    DriveConfig config = variant.config;
    size_t rows = (size_t)config.num_agents;
    *run = (Run){.config = config, .maps = maps, .random = seed};
    run->buffers = (DriveBuffers){
        .observations = malloc(observation_bytes(&config)),
        .final_observations = malloc(observation_bytes(&config)),
        .rewards = malloc(rows * sizeof(float)),
        .reward_terms = malloc(rows * DRIVE_TERM_COUNT * sizeof(float)),
        .terminals = malloc(rows),
        .truncations = malloc(rows),
        .masks = malloc(rows),
    };
    REQUIRE(!drive_sim_create(&config, &run->buffers, simd, &run->sim));
    run->pool = (DrivePool){run->opponents, variant.learned ? COUNT(run->opponents) : 1};
    run->opponents[0].share = variant.learned ? 0.2f : 1;
    for (int i = 0; variant.learned && i < COUNT(run->networks); i++) {
        run->networks[i] = random_network(i, config.dt);
        hash_own_actions(run, run->networks[i], simd);
        run->opponents[i + 1] = (DriveOpponent){run->networks[i], 0.4f};
    }
    REQUIRE(!drive_sim_set_pool(run->sim, run->pool, (int32_t[]){0}));
    run->tick = below(&run->random, (size_t)config.resample_frequency);
    for (int group = 0; group < GROUPS; group++) {
        if (!draw_worlds(run, group)) {
            return false;
        }
    }
    REQUIRE(!drive_sim_reset(run->sim, run->tick));
    hash_buffers(run);
    return true;
}

// Plans along the rows' routes, at 10 m/s. Some are short, and some have headings.
static void plan_along_routes(Run *run, DriveTrajectory *plans, double (*poses)[PLAN_POSES][3]) {
    size_t rows = (size_t)run->config.num_agents;
    double (*routes)[DRIVE_ROUTE_POINTS][3] = malloc(rows * sizeof *routes);
    drive_sim_routes(run->sim, &routes[0][0][0]);
    run_hash(run, routes, rows * sizeof *routes);
    for (size_t row = 0; row < rows; row++) {
        int count = 0, most = 1 + below(&run->random, PLAN_POSES);
        for (; count < most && isfinite(routes[row][count + 1][0] + routes[row][count + 1][1]);
             count++) {
            memcpy(poses[row][count], routes[row][count + 1], sizeof poses[row][count]);
            poses[row][count][2] = row % 4 == 1 ? 0.1 * count : NAN;
        }
        plans[row] = (DriveTrajectory){(const double (*)[3])poses[row], count};
    }
    free(routes);
}

// The controller follows the plans, and every other row is put on its plan unless that is too far.
static void follow_plans(Run *run, DriveActionKind kind, DriveActions actions) {
    DriveTrajectory plans[MAX_ROWS];
    double poses[MAX_ROWS][PLAN_POSES][3];
    plan_along_routes(run, plans, poses);
    drive_sim_track(run->sim, plans, kind, actions);
    for (int row = 0; row < run->config.num_agents; row += 2) {
        plans[row].count = 0;
    }
    for (int32_t bad_row; drive_sim_give_poses(run->sim, plans, &bad_row);) {
        REQUIRE(plans[bad_row].count);
        plans[bad_row].count = 0;
    }
}

static void hash_planner_poses(Run *run) {
    size_t size = (size_t)run->config.num_agents * DRIVE_PLANNER_POINTS * 3 * sizeof(double);
    double *poses = malloc(size);
    drive_sim_planner_poses(run->sim, poses);
    run_hash(run, poses, size);
    free(poses);
}

// Where steps are long, every sixth row comes to a halt, and so stalls if its road is free.
static void park_some(const Run *run, DriveActions actions) {
    enum { SPEED_FEATURE = 6, COAST = 45, ONE_LEVEL = 13 };
    const DriveConfig *config = &run->config;
    if (config->dt < 0.2 || config->continuous || config->float16 ||
        config->observation == DRIVE_RASTER || config->dynamics_model != DRIVE_CLASSIC) {
        return;
    }
    const float *observations = run->buffers.observations;
    for (int row = 0; row < config->num_agents; row += 6) {
        float speed = observations[row * drive_observation_size(config) + SPEED_FEATURE];
        int levels = speed > 0.03f ? -3 : speed > 0.004f ? -1 : speed < -0.004f ? 1 : 0;
        actions.discrete[row] = COAST + levels * ONE_LEVEL;
    }
}

// The built-in drivers take turns, and every third row acts at random.
static void choose_actions(Run *run, DriveActions actions) {
    DriveActionKind kind = {(uint8_t)run->config.dynamics_model, run->config.continuous};
    int64_t turn = run->tick % 60, planned = run->config.task == DRIVE_ROUTE_TASK ? 20 : 3;
    if (turn >= 45 - planned && turn < 45) {
        follow_plans(run, kind, actions);
    } else {
        DriveAdvisor advisor = turn < planned ? DRIVE_PLANNER
                               : turn < 45    ? DRIVE_REACTIVE
                                              : DRIVE_EXPERT;
        drive_sim_advise(run->sim, advisor, kind, NULL, actions);
    }
    if (!turn) {
        hash_planner_poses(run);
    }
    for (int row = 0; row < run->config.num_agents; row += 3) {
        actions.discrete[row] =
            below(&run->random, run->config.dynamics_model == DRIVE_JERK ? 12 : 91);
        actions.continuous[2 * row] = (float)(below(&run->random, 8) - (row % 2 ? 3 : 4)) / 4;
        actions.continuous[2 * row + 1] = (float)(below(&run->random, 9) - 4) / 4;
    }
    park_some(run, actions);
}

void run_step(Run *run) {
    int64_t discrete[MAX_ROWS] = {0};
    float continuous[2 * MAX_ROWS] = {0};
    DriveActions actions = {discrete, continuous, NULL};
    choose_actions(run, actions);

    int64_t tick = run->tick + run->config.action_repeat,
            period = run->config.resample_frequency / GROUPS;
    int resampled = tick % period >= run->config.action_repeat ? -1 : (int)(tick / period) - 1;
    if (resampled >= 0) {
        draw_worlds(run, resampled);
    }
    DriveStepResult result;
    REQUIRE(!drive_sim_step(run->sim, actions, tick, resampled, &result));
    run->tick = tick % run->config.resample_frequency;

    for (int stat = 0; stat < DRIVE_STAT_COUNT; stat++) {
        run->totals[stat] += result.totals[stat];
    }
    run_hash(run, result.totals, sizeof result.totals);
    hash_buffers(run);
    hash_events(run);
    if (tick % 8 == 0 || resampled >= 0) {
        hash_queries(run, tick % 16 != 8);
    }
}

void run_end(Run *run) {
    drive_sim_destroy(run->sim);
    for (int i = 0; i < COUNT(run->networks); i++) {
        drive_network_destroy(run->networks[i]);
    }
    free(run->buffers.observations);
    free(run->buffers.final_observations);
    free(run->buffers.rewards);
    free(run->buffers.reward_terms);
    free(run->buffers.terminals);
    free(run->buffers.truncations);
    free(run->buffers.masks);
}

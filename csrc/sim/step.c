// Running all worlds. They share nothing that changes, so any thread may take any of them, and
// what is summed over them is summed afterwards, in order.
#include <stdatomic.h>

#include "sim.h"

typedef struct Round {
    DriveSim *sim;
    WorldTask *task;
    int first, end;
    atomic_int next_world;
} Round;

// Neighbouring worlds share cache lines of the small buffers, so a thread takes a few at a time.
#define WORLDS_PER_TURN 4

static void take_worlds(void *argument, int thread) {
    Round *round = argument;
    const Group *groups = round->sim->groups;
    Context context = sim_context(round->sim, thread);
    int total = 0;
    for (int group = round->first; group < round->end; group++) {
        total += groups[group].world_count;
    }
    int threads = round->sim->config.num_threads;
    int turn = threads == 1 ? max_i(total, 1) : total >= 16 * threads ? WORLDS_PER_TURN : 1;
    for (int group = round->first, passed = 0;;) {
        int index = atomic_fetch_add_explicit(&round->next_world, turn, memory_order_relaxed);
        if (index >= total) {
            return;
        }
        for (int end = min_i(index + turn, total); index < end; index++) {
            while (index - passed >= groups[group].world_count) {
                passed += groups[group++].world_count;
            }
            World *world = &groups[group].worlds[index - passed];
            bool is_last = index + 1 == end || index + 1 - passed == groups[group].world_count;
            context.next = is_last ? NULL : world + 1;
            round->task(&context, world);
        }
    }
}

void sim_run(DriveSim *sim, WorldTask *task, int first, int end) {
    Round round = {sim, task, first, end, 0};
    if (sim->threads && threads_belong_to_this_process(sim->threads)) {
        threads_run(sim->threads, take_worlds, &round);
    } else {
        take_worlds(&round, 0);
    }
}

void sim_run_here(const DriveSim *sim, Context *context, WorldTask *task) {
    FOR_EACH_WORLD (world, sim, sim->groups) {
        bool is_last = world + 1 == world_group->worlds + world_group->world_count;
        context->next = is_last ? NULL : world + 1;
        task(context, world);
    }
}

DriveStatus sim_ready(DriveSim *sim) {
    if (sim->config.num_threads == 1 ||
        (sim->threads && threads_belong_to_this_process(sim->threads))) {
        return DRIVE_OK;
    }
    threads_destroy(sim->threads);
    sim->threads = threads_create(sim->config.num_threads);
    return sim->threads ? DRIVE_OK : DRIVE_NO_THREADS;
}

static void clear_rows(const Context *context, size_t first, size_t count) {
    const DriveBuffers *buffers = &context->buffers;
    memset(observation_of(context, buffers->observations, first), 0,
           count * observation_bytes(context));
    memset(buffers->reward_terms + first * DRIVE_TERM_COUNT, 0,
           count * DRIVE_TERM_COUNT * sizeof(float));
    memset(buffers->rewards + first, 0, count * sizeof(float));
    memset(buffers->terminals + first, 0, count);
    memset(buffers->truncations + first, 0, count);
    memset(buffers->masks + first, 0, count);
}

static void clear_final_observations(const DriveSim *sim, bool all) {
    const Context *context = &sim->shared;
    void *final = context->buffers.final_observations;
    for (size_t row = 0; final && row < (size_t)sim->config.num_agents; row++) {
        if (all || context->has_final[row]) {
            memset(observation_of(context, final, row), 0, observation_bytes(context));
            context->has_final[row] = false;
        }
    }
}

void sim_clear_buffers(DriveSim *sim) {
    clear_rows(&sim->shared, 0, (size_t)sim->config.num_agents);
    clear_final_observations(sim, true);
}

DriveStatus drive_sim_reset(DriveSim *sim, int64_t tick) {
    DriveStatus status = sim_ready(sim);
    if (status) {
        return status;
    }
    for (int group = 0; group < sim->config.resample_groups; group++) {
        sim_switch(sim, group);
    }
    sim_clear_buffers(sim);
    memset(sim->shared.rows, 0, kept_rows(&sim->config) * sizeof(Row));
    if (sim->shared.trips) {
        memset(sim->shared.trips, 0, kept_rows(&sim->config) * sizeof(Trip));
    }
    sim->shared.tick = tick;
    sim_run(sim, sim->kernel->start, 0, sim->config.resample_groups);
    return DRIVE_OK;
}

int first_bad_action(const DriveConfig *config, DriveActions actions) {
    const DriveActionAxis *axes = action_axes(config);
    uint64_t choices = (uint64_t)(axes[0].level_count * axes[1].level_count);
    bool continuous = config->continuous || actions.kinds;
    for (int row = 0; row < config->num_agents; row++) {
        bool good = continuous ? fabsf(actions.continuous[2 * row]) <= 1 &&
                                     fabsf(actions.continuous[2 * row + 1]) <= 1
                               : (uint64_t)actions.discrete[row] < choices;
        if (!good || (actions.kinds && actions.kinds[row].dynamics_model >= DRIVE_DYNAMICS_COUNT)) {
            return row;
        }
    }
    return -1;
}

void sim_begin_step(DriveSim *sim, DriveActions actions, int64_t tick, int resampled) {
    clear_final_observations(sim, false);
    for (int group = 0; group < sim->config.resample_groups; group++) {
        int spare = group_first_row(sim, group) + sim->groups[group].used_rows;
        int count = group_first_row(sim, group + 1) - spare;
        if (count) {
            clear_rows(&sim->shared, (size_t)spare, (size_t)count);
        }
        for (int row = spare; row < spare + count && sim->spare_rows_marked; row++) {
            unmark_row(&sim->shared.rows[row]);
        }
    }
    sim->spare_rows_marked = false;
    sim->retired_group = -1;
    sim->shared.actions = actions;
    sim->shared.tick = tick;
    sim->shared.resampled = resampled;
}

static void collect_reports(DriveSim *sim, DriveStepResult *result) {
    FOR_EACH_WORLD (world, sim, sim->groups) {
        result->driven_ticks += world->driven_ticks;
        for (int stat = 0; stat < DRIVE_STAT_COUNT && world->reports; stat++) {
            result->totals[stat] += world->report[stat];
        }
    }
}

DriveStatus drive_sim_step(DriveSim *sim, DriveActions actions, int64_t tick, int resampled,
                           DriveStepResult *result) {
    *result = (DriveStepResult){.bad_row = first_bad_action(&sim->config, actions)};
    DriveStatus status = result->bad_row >= 0 ? DRIVE_BAD_ACTION : sim_ready(sim);
    if (status) {
        return status;
    }
    sim_begin_step(sim, actions, tick, resampled);
    sim_run(sim, sim->kernel->step, 0, sim->config.resample_groups);
    collect_reports(sim, result);
    if (resampled >= 0) {
        sim_switch(sim, resampled);
        sim->retired_group = resampled;
        sim_run(sim, sim->kernel->start, resampled, resampled + 1);
    }
    return DRIVE_OK;
}

void sim_note_parameters(DriveSim *sim) {
    sim->shared.pays_for_lanes = is_paid(&sim->config, DRIVE_TERM_LANE_ALIGNMENT) ||
                                 is_paid(&sim->config, DRIVE_TERM_LANE_CENTER) ||
                                 is_paid(&sim->config, DRIVE_TERM_LANE_CHANGE) ||
                                 is_paid(&sim->config, DRIVE_TERM_SPEED_LIMIT) ||
                                 is_paid(&sim->config, DRIVE_TERM_CLOSE_CALL);
    for (int i = 0; i < DRIVE_PARAMETER_COUNT; i++) {
        sim->shared.conditioned |= sim->config.parameters[i].varies;
    }
    for (int term = 0; term < DRIVE_TERM_COUNT; term++) {
        sim->shared.weights[term] = sim->config.parameters[term].value;
    }
}

void drive_sim_configure(DriveSim *sim, const DriveConfig *config) {
    sim->config.goal_radius = config->goal_radius;
    sim->config.random_spawn = config->random_spawn;
    sim->config.min_agents_per_world = config->min_agents_per_world;
    sim->config.max_agents_per_world = config->max_agents_per_world;
    sim->config.traffic_per_world = config->traffic_per_world;
    sim->config.blind_traffic = config->blind_traffic;
    sim->config.braking_traffic = config->braking_traffic;
    sim->config.blind_pedestrians = config->blind_pedestrians;
    sim->config.min_goal_distance = config->min_goal_distance;
    sim->config.max_goal_distance = config->max_goal_distance;
    sim->config.goal_scatter = config->goal_scatter;
    for (int i = 0; i < DRIVE_PARAMETER_COUNT; i++) {
        sim->config.parameters[i].value = config->parameters[i].value;
        sim->config.parameters[i].fixed = config->parameters[i].fixed;
    }
    sim_note_parameters(sim);
}

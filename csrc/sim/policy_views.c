// Advice, routes and observations for a policy whose settings need not be the simulation's own.
#include <stdlib.h>

#include "sim.h"

// Runs a task that writes actions of one kind.
static void write_actions(DriveSim *sim, WorldTask *task, DriveActionKind kind,
                          DriveActions actions) {
    DriveConfig config = sim->config;
    config.dynamics_model = kind.dynamics_model;
    config.continuous = kind.continuous;
    // Rows that get no advice are given the action that does nothing.
    store_action(&config, actions, 0, (Vec){0, 0});
    for (int row = 1; row < config.num_agents; row++) {
        if (config.continuous) {
            actions.continuous[2 * row] = actions.continuous[2 * row + 1] = 0;
        } else {
            actions.discrete[row] = actions.discrete[0];
        }
    }
    Context *shared = &sim->shared;
    shared->config = &config;
    shared->actions = actions;
    sim_run(sim, task, 0, config.resample_groups);
    shared->config = &sim->config;
}

void drive_sim_advise(DriveSim *sim, DriveAdvisor advisor, DriveActionKind kind,
                      const uint8_t *selected, DriveActions actions) {
    sim->shared.selected = selected;
    write_actions(sim, sim->kernel->advise[advisor], kind, actions);
    sim->shared.selected = NULL;
}

void drive_sim_track(DriveSim *sim, const DriveTrajectory *plans, DriveActionKind kind,
                     DriveActions actions) {
    sim->shared.plans = plans;
    write_actions(sim, sim->kernel->track_plans, kind, actions);
}

// Rows without an agent get NaN.
static void write_points(DriveSim *sim, WorldTask *task, size_t per_row, double *points) {
    for (size_t i = 0; i < (size_t)sim->config.num_agents * per_row * 3; i++) {
        points[i] = NAN;
    }
    sim->shared.points = points;
    sim_run(sim, task, 0, sim->config.resample_groups);
}

void drive_sim_routes(DriveSim *sim, double *routes) {
    write_points(sim, sim->kernel->list_routes, DRIVE_ROUTE_POINTS, routes);
}

void drive_sim_planner_poses(DriveSim *sim, double *poses) {
    write_points(sim, sim->kernel->list_planner_poses, DRIVE_PLANNER_POINTS, poses);
}

DriveStatus drive_sim_observe(DriveSim *sim, const DriveConfig *config, const uint8_t *selected,
                              void *observations) {
    Context context = sim_context(sim, 0);
    context.layout = layout_of(config);
    context.float16 = false;
    context.row_bytes = row_bytes(&context.layout, false);
    context.selected = selected;
    context.buffers.observations = observations;
    context.road_choice_size = 0;
    context.road_choices = calloc(1, road_choice_size(&context.layout));
    int16_t *keys = calloc(1 + (size_t)raster_key_count(context.layout.raster.size), sizeof *keys);
    context.scratch.raster_keys = keys;
    DriveStatus status = context.road_choices && keys ? DRIVE_OK : DRIVE_NO_MEMORY;
    if (!status) {
        memset(observations, 0, (size_t)sim->config.num_agents * context.row_bytes);
        sim_run_here(sim, &context, sim->kernel->observe_selected);
    }
    free(context.road_choices);
    free(keys);
    return status;
}

// Advice and observations for a policy whose settings need not be the simulation's own.
#include <stdlib.h>

#include "sim.h"

void drive_sim_advise(DriveSim *sim, DriveAdvisor advisor, DriveActionKind kind,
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
    sim_run(sim, sim->kernel->advise[advisor], 0, config.resample_groups);
    shared->config = &sim->config;
}

DriveStatus drive_sim_observe(DriveSim *sim, const DriveConfig *config, const uint8_t *selected,
                              float *observations) {
    Context context = sim_context(sim, 0);
    context.layout = layout_of(config);
    context.float16 = false;
    context.selected = selected;
    context.buffers.observations = observations;
    context.road_choice_size = 0;
    context.road_choices = calloc(1, road_choice_size(&context.layout));
    if (!context.road_choices) {
        return DRIVE_NO_MEMORY;
    }
    memset(observations, 0, (size_t)sim->config.num_agents * context.layout.size * sizeof(float));
    sim_run_here(sim, &context, sim->kernel->observe_selected);
    free(context.road_choices);
    return DRIVE_OK;
}

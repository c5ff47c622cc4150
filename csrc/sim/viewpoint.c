// Acting and observing for a policy whose settings are not the simulation's own.
#include <stdlib.h>

#include "sim.h"

void drive_sim_act(DriveSim *sim, DriveDriver driver, DriveViewpoint viewpoint,
                   DriveActions actions) {
    DriveConfig config = sim->config;
    config.jerk = viewpoint.config->jerk;
    config.continuous = viewpoint.config->continuous;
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
    shared->selected = viewpoint.rows;
    shared->actions = actions;
    sim_run(sim, driver == DRIVE_IDM ? sim->kernel->act_as_idm : sim->kernel->act_as_expert, 0,
            config.resample_groups);
    shared->config = &sim->config;
    shared->selected = NULL;
}

DriveStatus drive_sim_observe(DriveSim *sim, DriveViewpoint viewpoint, float *observations) {
    Context context = sim_context(sim, 0);
    context.layout = layout_of(viewpoint.config);
    context.float16 = false;
    context.selected = viewpoint.rows;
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

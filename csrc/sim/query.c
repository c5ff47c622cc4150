// Questions about a simulation. None of them changes it.
#include "sim.h"

const char *drive_status_text(DriveStatus status) {
    static const char *const texts[] = {
        [DRIVE_OK] = "no error",
        [DRIVE_NO_MEMORY] = "out of memory",
        [DRIVE_NO_THREADS] = "the system refused to start num_threads threads",
        [DRIVE_MAP_TOO_LARGE] = "the roads are too long or too tangled to index",
        [DRIVE_MAP_OTHER_VERSION] = "the map has a layout version that this release cannot read",
        [DRIVE_MAP_DAMAGED] = "the map is damaged",
        [DRIVE_BAD_PLAN] = "the worlds do not fit their scenes or their rows",
        [DRIVE_BAD_ACTION] = "an action is out of range",
        [DRIVE_BAD_STATE] = "the stored state does not fit its worlds",
    };
    return texts[status];
}

const char *drive_term_name(int term) {
#define X(constant, name, setting) #name,
    return (const char *[]) {
        DRIVE_TERMS(X)
    }
    [term];
#undef X
}

const char *drive_parameter_name(int parameter) {
#define X(constant, name, setting) #setting,
    return (const char *[]) {
        DRIVE_TERMS(X)
        "max_speed", "throttle_scale", "steering_scale"
    }
    [parameter];
#undef X
}

const char *drive_stat_name(int stat) {
#define NAMED(constant, name) #name,
#define TERM(constant, name, setting) "return_" #name,
    return (const char *[]) {
        DRIVE_STATS(NAMED)
        DRIVE_TERMS(TERM)
    }
    [stat];
#undef NAMED
#undef TERM
}

int drive_observation_size(const DriveConfig *config) {
    int size = EGO_SIZE + config->max_controls * LANES + config->observe_lanes * LANE_BLOCK_SIZE;
    size += config->rays ? 3 * DRIVE_RAY_COUNT : (config->max_partners + config->max_roads) * LANES;
    for (int i = 0; i < DRIVE_PARAMETER_COUNT; i++) {
        size += config->parameters[i].varies;
    }
    return size;
}

// Three degrees apart ahead, and twenty behind. Ray 15 points ahead, and the last one back.
float drive_ray_angle(int ray) {
    return angle_of(ray_direction(ray));
}

const char *drive_sim_instruction_set(const DriveSim *sim) {
    return sim->kernel->name;
}

size_t drive_sim_objects(DriveSim *sim, DriveObjectState *objects) {
    Context context = sim_context(sim, 0);
    size_t count = 0;
    int index = 0;
    FOR_EACH_WORLD (world, sim, groups) {
        if (!objects) {
            count += (size_t)(world->actor_count + world->map->header.count.objects);
            continue;
        }
        for (int written = sim->kernel->describe(&context, world, objects + count); written--;) {
            objects[count++].world = index;
        }
        index++;
    }
    return count;
}

size_t drive_sim_controls(const DriveSim *sim, DriveControlState *controls) {
    size_t count = 0;
    int index = 0;
    FOR_EACH_WORLD (world, sim, groups) {
        const double *origin = world->map->header.origin;
        for (int i = 0; i < world->map->header.count.controls; i++, count++) {
            const Control *control = &world->map->controls[i];
            if (controls) {
                controls[count] = (DriveControlState){
                    .x = origin[0] + control->pose.at.x,
                    .y = origin[1] + control->pose.at.y,
                    .z = origin[2] + control->z,
                    .heading = angle_of(control->pose.facing),
                    .world = index,
                    .light = control_light(world, sim->config.dt, control),
                    .stop_sign = !control->state_count,
                };
            }
        }
        index++;
    }
    return count;
}

void drive_sim_episodes(const DriveSim *sim, int32_t *worlds, float *stats) {
    size_t rows = (size_t)sim->config.num_agents;
    int index = 0;
    memcpy(stats, sim->shared.episodes, rows * DRIVE_STAT_COUNT * sizeof(float));
    memset(worlds, 0xFF, rows * sizeof *worlds);
    FOR_EACH_WORLD (world, sim, groups) {
        for (int slot = 0; slot < world->rows; slot++) {
            worlds[world->first_row + slot] = index;
        }
        index++;
    }
}

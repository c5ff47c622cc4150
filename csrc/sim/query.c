// Questions about a simulation. None of them changes it.
#include "sim.h"

const char *drive_sim_instruction_set(const DriveSim *sim) {
    return sim->kernel->name;
}

// Visits a copy of each world, as it is now or in its final frame, with its index at that time.
#define FOR_EACH_FRAME(frame, sim, final)                                                          \
    for (Frames frames = {sim, final, 0, 0, 0}; next_frame(&frames, &(frame));)

typedef struct Frames {
    const DriveSim *sim;
    bool final;
    int group, next_in_group, count;
} Frames;

static bool next_frame(Frames *frames, World *frame) {
    const DriveSim *sim = frames->sim;
    for (; frames->group < sim->config.resample_groups; frames->group++) {
        bool was_replaced = frames->final && frames->group == sim->retired_group;
        const Group *group = was_replaced ? &sim->retired : &sim->groups[frames->group];
        if (frames->next_in_group < group->world_count) {
            const World *world = &group->worlds[frames->next_in_group++];
            *frame = frames->final ? final_frame(world) : *world;
            frame->index = frames->count++;
            return true;
        }
        frames->next_in_group = 0;
    }
    return false;
}

size_t drive_sim_objects(DriveSim *sim, bool final, DriveObjectState *objects) {
    Context context = sim_context(sim, 0);
    size_t count = 0;
    World world;
    FOR_EACH_FRAME (world, sim, final) {
        if (!objects) {
            count += (size_t)(world.actor_count + world.map->header.count.objects);
            continue;
        }
        for (int written = sim->kernel->list_objects(&context, &world, objects + count);
             written--;) {
            objects[count++].world = world.index;
        }
    }
    return count;
}

size_t drive_sim_sightings(DriveSim *sim, bool final, const uint8_t *selected, float range,
                           DriveSighting *sightings) {
    Context context = sim_context(sim, 0);
    context.selected = selected;
    size_t count = 0;
    World world;
    FOR_EACH_FRAME (world, sim, final) {
        DriveSighting *next = sightings ? sightings + count : NULL;
        count += (size_t)sim->kernel->list_sightings(&context, &world, range, next);
    }
    return count;
}

size_t drive_sim_controls(const DriveSim *sim, bool final, DriveControlState *controls) {
    size_t count = 0;
    World world;
    FOR_EACH_FRAME (world, sim, final) {
        const double *origin = world.map->header.origin;
        for (int i = 0; i < world.map->header.count.controls; i++, count++) {
            const Control *control = &world.map->controls[i];
            if (controls) {
                controls[count] = (DriveControlState){
                    .x = origin[0] + control->pose.at.x,
                    .y = origin[1] + control->pose.at.y,
                    .z = origin[2] + control->z,
                    .heading = angle_of(control->pose.facing),
                    .left = control->left,
                    .right = control->right,
                    .world = world.index,
                    .light = control_light(&world, sim->config.dt, control),
                    .stop_sign = !control->state_count,
                };
            }
        }
    }
    return count;
}

size_t drive_sim_events(const DriveSim *sim, DriveEvent *events) {
    size_t count = 0;
    for (int row = 0; row < sim->config.num_agents; row++) {
        const Events *seen = &sim->shared.rows[row].events;
        for (int i = 0; i < seen->count; i++, count++) {
            if (events) {
                events[count] = (DriveEvent){
                    .x = seen->places[i][0],
                    .y = seen->places[i][1],
                    .world = seen->world,
                    .scene = seen->scene,
                    .row = row,
                    .id = seen->id,
                    .kind = seen->kinds[i],
                    .other = seen->others[i],
                    .at_fault = seen->at_fault[i],
                };
            }
        }
    }
    return count;
}

void drive_sim_agents(DriveSim *sim, void *const *columns) {
    const DriveAgentState nobody = {.world = -1, .scene = -1, .id = -1, .lane = -1};
    for (int group = 0; group < sim->config.resample_groups; group++) {
        int spare = group_first_row(sim, group) + sim->groups[group].used_rows;
        for (; spare < group_first_row(sim, group + 1); spare++) {
            store_agent(columns, spare, &nobody);
        }
    }
    Context context = sim_context(sim, 0);
    context.agent_columns = columns;
    sim_run_here(sim, &context, sim->kernel->list_agents);
}

void drive_sim_world_times(const DriveSim *sim, int32_t (*times)[3]) {
    FOR_EACH_WORLD (world, sim, sim->groups) {
        times[world->index][0] = world->time_limit;
        times[world->index][1] = world->state.start_frame;
        times[world->index][2] = world->state.clock;
    }
}

void drive_sim_episodes(const DriveSim *sim, int32_t *worlds, int32_t *scenes, float *stats) {
    for (int row = 0; row < sim->config.num_agents; row++, stats += DRIVE_STAT_COUNT) {
        memcpy(stats, sim->shared.rows[row].stats, DRIVE_STAT_COUNT * sizeof *stats);
        scenes[row] = stats[DRIVE_STAT_N] > 0 ? sim->shared.rows[row].last.scene : -1;
        worlds[row] = -1;
    }
    FOR_EACH_WORLD (world, sim, sim->groups) {
        for (int slot = 0; slot < world->rows; slot++) {
            worlds[world->first_row + slot] = world->index;
        }
    }
}

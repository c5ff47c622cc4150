// Changing rows between steps. Every change is checked before the first is made.
#include "sim.h"

#define FARTHEST 1e5 // metres from a map's origin

// NULL for a spare row.
static World *world_of_row(const DriveSim *sim, int64_t row) {
    if (row < 0 || row >= sim->config.num_agents) {
        return NULL;
    }
    int group = (int)(((row + 1) * sim->config.resample_groups - 1) / sim->config.num_agents);
    World *world = sim->groups[group].worlds;
    if (row >= group_first_row(sim, group) + sim->groups[group].used_rows) {
        return NULL;
    }
    for (int count = sim->groups[group].world_count; count > 1; count -= count / 2) {
        world += world[count / 2].first_row <= row ? count / 2 : 0;
    }
    return world;
}

static DriveStatus check_change(const DriveSim *sim, const DriveStateChange *change) {
    const World *world = world_of_row(sim, change->row);
    if (!world || world->actors[change->row - world->first_row].status != ACTOR_DRIVING) {
        return DRIVE_NOT_DRIVING;
    }
    const double *origin = world->map->header.origin;
    bool far =
        fabs(change->x - origin[0]) > FARTHEST || fabs(change->goal_x - origin[0]) > FARTHEST ||
        fabs(change->y - origin[1]) > FARTHEST || fabs(change->goal_y - origin[1]) > FARTHEST;
    bool sets_goal = !isnan(change->goal_x) || !isnan(change->goal_y);
    return far ? DRIVE_OFF_THE_MAP : sets_goal && sim->shared.trips ? DRIVE_NO_GOALS : DRIVE_OK;
}

DriveStatus drive_sim_set_state(DriveSim *sim, const DriveStateChange *changes, size_t count,
                                size_t *bad_change) {
    for (*bad_change = 0; *bad_change < count; ++*bad_change) {
        DriveStatus status = check_change(sim, &changes[*bad_change]);
        if (status) {
            return status;
        }
    }
    Context context = sim_context(sim, 0);
    for (size_t i = 0; i < count; i++) {
        sim->kernel->change_state(&context, world_of_row(sim, changes[i].row), &changes[i]);
    }
    sim_run(sim, sim->kernel->take_up_changes, 0, sim->config.resample_groups);
    return DRIVE_OK;
}

DriveStatus drive_sim_give_poses(DriveSim *sim, const DriveTrajectory *plans, int32_t *bad_row) {
    Context context = sim_context(sim, 0);
    context.plans = plans;
    for (int only_check = 1; only_check >= 0; only_check--) {
        FOR_EACH_WORLD (world, sim, sim->groups) {
            for (int slot = 0; slot < world->rows; slot++) {
                if (!sim->kernel->give_pose(&context, world, slot, only_check)) {
                    *bad_row = world->first_row + slot;
                    return DRIVE_TOO_FAST;
                }
            }
        }
    }
    return DRIVE_OK;
}

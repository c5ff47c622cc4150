// Stepping many small simulations. Each has tables and scratch memory of its own, which would push
// those of the others out of the cache, so here they borrow from each other.
#include "sim.h"

static bool covers(Capacity room, Capacity needed) {
    return room.slots >= needed.slots && room.actors >= needed.actors &&
           room.lanes >= needed.lanes && room.unrounded >= needed.unrounded &&
           room.widest_layer >= needed.widest_layer && room.road_choice >= needed.road_choice;
}

static const World *first_world(const DriveSim *sim) {
    return sim->groups->world_count ? sim->groups->worlds : NULL;
}

DriveStatus drive_sim_step_all(const DriveTurn *turns, size_t count) {
    for (const DriveTurn *turn = turns; turn < turns + count; turn++) {
        if (first_bad_action(&turn->sim->config, turn->actions) >= 0) {
            return DRIVE_BAD_ACTION;
        }
    }
    const DriveSim *lender = NULL;
    Scratch lent = {0};
    double unreported[DRIVE_STAT_COUNT] = {0};
    for (const DriveTurn *turn = turns; turn < turns + count; turn++) {
        DriveSim *sim = turn->sim;
        sim_begin_step(sim, turn->actions, turn->tick, -1);
        if (!lender || !covers(lender->capacity, sim->capacity)) {
            lender = sim;
            lent = sim_context(sim, 0).scratch;
        }
        Context context = sim_context_without_scratch(sim);
        context.scratch = lent;
        context.tables = &turns->sim->tables;
        const World *after = turn + 1 < turns + count ? first_world(turn[1].sim) : NULL;
        FOR_EACH_WORLD (world, sim, sim->groups) {
            bool is_last = world + 1 == world_group->worlds + world_group->world_count;
            context.next = is_last ? after : world + 1;
            sim->kernel->step(&context, world);
        }
        sim_collect_reports(sim, unreported);
    }
    return DRIVE_OK;
}

// Stepping many small simulations. Each has scratch memory of its own, which would push the state
// of the others out of the cache, so here they borrow from each other.
#include "sim.h"

static bool covers(Capacity room, Capacity needed) {
    return room.slots >= needed.slots && room.actors >= needed.actors &&
           room.lanes >= needed.lanes && room.unrounded >= needed.unrounded &&
           room.widest_layer >= needed.widest_layer && room.road_choice >= needed.road_choice;
}

static const World *first_world(const DriveSim *sim) {
    return sim->groups->world_count ? sim->groups->worlds : NULL;
}

// Each of these is found through the one before, so they are fetched in turns of their own.
static void fetch_ahead(const DriveTurn *turn, const DriveTurn *end) {
    if (end - turn > 4) {
        for (size_t byte = 0; byte < sizeof(DriveSim); byte += CACHE_LINE) {
            __builtin_prefetch((const char *)turn[4].sim + byte);
        }
        __builtin_prefetch(turn[3].sim->groups);
        __builtin_prefetch(turn[3].sim->shared.has_final);
        for (size_t byte = 0; first_world(turn[2].sim) && byte < sizeof(World);
             byte += CACHE_LINE) {
            __builtin_prefetch((const char *)first_world(turn[2].sim) + byte);
        }
    }
}

DriveStatus drive_sim_step_all(const DriveTurn *turns, size_t count) {
    for (const DriveTurn *turn = turns; turn < turns + count; turn++) {
        if (first_bad_action(&turn->sim->config, turn->actions) >= 0) {
            return DRIVE_BAD_ACTION;
        }
    }
    const DriveSim *lender = NULL;
    Context context;
    for (const DriveTurn *turn = turns; turn < turns + count; turn++) {
        DriveSim *sim = turn->sim;
        fetch_ahead(turn, turns + count);
        sim_begin_step(sim, turn->actions, turn->tick, -1);
        if (!lender || !covers(lender->capacity, sim->capacity)) {
            lender = sim;
            context = sim_context(sim, 0);
        }
        memcpy(&context, &sim->shared, offsetof(Context, scratch));
        const World *after = turn + 1 < turns + count ? first_world(turn[1].sim) : NULL;
        FOR_EACH_WORLD (world, sim, sim->groups) {
            bool is_last = world + 1 == world_group->worlds + world_group->world_count;
            context.next = is_last ? after : world + 1;
            context.next_rows = is_last && after ? turn[1].sim->shared.rows : context.rows;
            sim->kernel->step(&context, world);
        }
    }
    return DRIVE_OK;
}

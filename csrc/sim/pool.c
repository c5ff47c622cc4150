// Changing the pool of opponents while its cars are under way.
#include "sim.h"

// NULL for an agent or a walker.
static Learner *learner_in(const World *world, int slot) {
    const Actor *actor = &world->actors[slot];
    return has_row(actor) || actor->role == ROLE_WALKER ? NULL : &actor->mind->car.learner;
}

DriveStatus sim_make_room_for_pool(DriveSim *sim, DrivePool pool) {
    if (pool.count < 1 || pool.opponents[0].network) {
        return DRIVE_BAD_POLICY;
    }
    Capacity needed = sim->capacity;
    for (int i = 1; i < pool.count; i++) {
        const DriveNetwork *network = pool.opponents[i].network;
        if (!network || network->config.dt != sim->config.dt) {
            return DRIVE_BAD_POLICY;
        }
        needed.widest_layer = max_i(needed.widest_layer, network->widest);
        needed.road_choice = max_i(needed.road_choice, (int)road_choice_size(&network->layout));
    }
    return sim_reserve_scratch(sim, needed) ? DRIVE_OK : DRIVE_NO_MEMORY;
}

bool pool_fits(DrivePool pool, const World *world) {
    for (int slot = 0; slot < world->actor_count; slot++) {
        const Learner *learner = learner_in(world, slot);
        if (learner && learner->opponent >= pool.count) {
            return false;
        }
    }
    return true;
}

static void hand_over(World *world, const int32_t *successors) {
    for (int slot = 0; slot < world->actor_count; slot++) {
        Actor *actor = &world->actors[slot];
        Learner *learner = learner_in(world, slot);
        if (learner) {
            learner->opponent = successors[learner->opponent];
        }
        if (actor->controller == BY_NETWORK) {
            actor->controller = own_controller(actor);
        }
    }
}

DriveStatus drive_sim_set_pool(DriveSim *sim, DrivePool pool, const int32_t *successors) {
    for (int i = 0; i < sim->shared.pool.count; i++) {
        if (successors[i] < 0 || successors[i] >= pool.count) {
            return DRIVE_BAD_POLICY;
        }
    }
    DriveStatus status = sim_make_room_for_pool(sim, pool);
    if (status) {
        return status;
    }
    FOR_EACH_WORLD (world, sim, sim->groups) {
        FOR_EACH_COPY (frame, world) {
            hand_over(frame, successors);
        }
    }
    sim->shared.pool = pool;
    return DRIVE_OK;
}

static void note_opponents(const World *world, bool *in_use) {
    for (int slot = 0; slot < world->actor_count; slot++) {
        const Learner *learner = learner_in(world, slot);
        int status = world->actors[slot].status;
        if (learner && status != ACTOR_GONE && status != ACTOR_WAITING) {
            in_use[learner->opponent] = true;
        }
    }
}

void drive_sim_opponents_in_use(const DriveSim *sim, bool *in_use) {
    memset(in_use, false, (size_t)sim->shared.pool.count);
    FOR_EACH_WORLD (world, sim, sim->groups) {
        FOR_EACH_COPY (frame, world) {
            note_opponents(frame, in_use);
        }
    }
}

// The core's part of a snapshot: each row's last episode, then each world's state and actors.
// What follows from those, such as observations and caches, is worked out again.
#include "sim.h"

static size_t episodes_size(const DriveSim *sim) {
    return (size_t)sim->config.num_agents * DRIVE_STAT_COUNT * sizeof(float);
}

static size_t world_size(const World *world) {
    return sizeof(WorldState) + (size_t)world->actor_count * sizeof(Actor);
}

size_t drive_sim_state_size(const DriveSim *sim) {
    size_t size = episodes_size(sim);
    FOR_EACH_WORLD (world, sim, groups) {
        size += world_size(world);
    }
    return size;
}

void drive_sim_save(const DriveSim *sim, void *out) {
    unsigned char *bytes = out;
    memcpy(bytes, sim->shared.episodes, episodes_size(sim));
    bytes += episodes_size(sim);
    FOR_EACH_WORLD (world, sim, groups) {
        memcpy(bytes, &world->state, sizeof(WorldState));
        memcpy(bytes + sizeof(WorldState), world->actors, world_size(world) - sizeof(WorldState));
        bytes += world_size(world);
    }
}

static bool all_bounded(const void *from, const void *end, float bound) {
    bool bounded = true;
    for (const unsigned char *at = from; at < (const unsigned char *)end; at += sizeof(float)) {
        float value;
        memcpy(&value, at, sizeof value);
        bounded &= fabsf(value) <= bound;
    }
    return bounded;
}

static bool actor_valid(const World *world, const Actor *actor, int object) {
    const MapHeader *map = &world->map->header;
    const Route *route = &actor->route;
    int clock = world->state.clock;
    bool valid = actor->status >= ACTOR_GONE && actor->status <= ACTOR_STOPPED &&
                 actor->object == object && actor->logged_steps >= 0 &&
                 actor->logged_steps <= clock && actor->ground_point >= -1 &&
                 actor->ground_point < max_i(map->count.lane_points - 1, 0) &&
                 actor->log_frame >= -1 && actor->log_frame <= (object < 0 ? -1 : map->frames) &&
                 actor->stats[DRIVE_STAT_LENGTH] >= 0 && route->ticket >= -1 &&
                 route->ticket <= clock && route->count >= 0 && route->count <= ROUTE_CAPACITY;
    for (int i = 0; valid && i < route->count; i++) {
        valid = route->lanes[i] >= 0 && route->lanes[i] < map->count.lanes;
    }
    return valid && all_bounded(&actor->body.pose, &actor->body.speed, FAR) &&
           all_bounded(&actor->body.speed, &actor->body.z, 2000) &&
           all_bounded(&actor->body, actor->stats, 1e12f) &&
           all_bounded(actor->stats, &actor->status, 1e30f) &&
           all_bounded(actor->drawn, route, FAR) && all_bounded(&route->s, &route->ticket, 1e12f);
}

static bool load_world(const DriveSim *sim, World *world, const unsigned char *bytes) {
    WorldState *state = &world->state;
    memcpy(state, bytes, sizeof *state);
    bool valid =
        state->clock >= 0 && state->clock < sim->config.episode_length && state->light_offset >= 0;
    for (int stat = 0; stat < DRIVE_STAT_COUNT; stat++) {
        valid &= fabs(state->pending[stat]) < (stat == DRIVE_STAT_N ? 1e15 : 1e100);
    }
    for (int slot = 0; slot < world->actor_count && valid; slot++) {
        Actor *actor = &world->actors[slot];
        int object = actor->object;
        memcpy(actor, bytes + sizeof *state + (size_t)slot * sizeof *actor, sizeof *actor);
        valid = actor_valid(world, actor, object);
    }
    return valid;
}

DriveStatus drive_sim_load(DriveSim *sim, const void *data, size_t size) {
    const unsigned char *bytes = data;
    size_t used = episodes_size(sim);
    FOR_EACH_WORLD (world, sim, staged) {
        if (used + world_size(world) > size || !load_world(sim, world, bytes + used)) {
            return DRIVE_BAD_STATE;
        }
        used += world_size(world);
    }
    DriveStatus status = used == size ? sim_ready(sim) : DRIVE_BAD_STATE;
    if (status) {
        return status;
    }
    for (int group = 0; group < sim->config.resample_groups; group++) {
        sim_switch(sim, group);
    }
    sim_clear_buffers(sim);
    memcpy(sim->shared.episodes, bytes, episodes_size(sim));
    // The caller puts back the final observations, so any row may have one.
    memset(sim->shared.has_final, true, (size_t)sim->config.num_agents);
    sim_run(sim, sim->kernel->observe, 0, sim->config.resample_groups);
    return DRIVE_OK;
}

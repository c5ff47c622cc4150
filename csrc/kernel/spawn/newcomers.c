// The cars that enter a logged world at the map's borders, once its log is over.

#define LEAST_ENTRY_REACH 50.0f // A newcomer can drive at least this many metres from its entry.
#define AWAY_FROM_AGENTS 30.0f  // It enters at least this many metres from every agent.
#define ENTRY_STRIDE 4          // A waiting newcomer tries to enter once in this many steps.

// Newcomers keep the number of vehicles at that of the log's busiest frame.
static bool is_newcomer_due(const Context *context, const World *world, int slot) {
    if (!is_log_over(context, world) || (world->state.clock + slot) % ENTRY_STRIDE) {
        return false;
    }
    int driving = 0;
    for (const Actor *actor = world->actors; actor < world->actors + world->actor_count; actor++) {
        driving += actor->status == ACTOR_DRIVING && actor->type == DRIVE_VEHICLE;
    }
    return driving < world->map->header.most_vehicles;
}

static bool place_at_border(Context *context, World *world, int slot) {
    const DriveMap *map = world->map;
    Actor *actor = &world->actors[slot];
    if (!map->header.count.entries) {
        return false;
    }
    int lane = map->entries[rng_below(&world->state.rng, map->header.count.entries)];
    if (map_access(map, actor->route->travel)[lane].reach < LEAST_ENTRY_REACH) {
        return false;
    }
    put_on_lane(world, actor, lane, min_f(PLAIN_AHEAD / 2, map->lanes[lane].length));
    for (const Actor *agent = world->actors; agent < world->actors + world->rows; agent++) {
        if (actor_present(agent) &&
            distance(agent->body.pose.at, actor->body.pose.at) < AWAY_FROM_AGENTS) {
            return false;
        }
    }
    if (!is_plain_road(map, actor->route, actor->body.pose) ||
        !fits(context, world, slot, &actor->body) || !is_clear_of_swerves(context, world, actor)) {
        return false;
    }
    route_extend(map, actor->route, actor->route->s + ROUTE_AHEAD);
    start_under_way(context, world, slot);
    return draw_goal(context, world, slot);
}

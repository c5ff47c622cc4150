// Bringing an actor into the world, from its log or onto a lane, and giving it goals.

#define SPAWN_TRIES 48
#define SPAWN_MAX_SPEED 4.0f
#define SHORTEST_GOAL 10.0f
#define LOST_RANGE 30.0f // how far from a lane an agent may be and still get a new goal

// Puts the goal a random way ahead on the route. False if the lanes end too soon.
static bool draw_goal(const Context *context, World *world, Actor *actor) {
    const DriveConfig *config = context->config;
    Route *route = &actor->route;
    float ahead =
        rng_between(&world->state.rng, config->min_goal_distance, config->max_goal_distance);
    route_extend(world->map, route, route->s + ahead + 4);
    float s = min_f(route->s + ahead, route->length - 4);
    if (s < route->s + SHORTEST_GOAL - 0.01f) {
        return false;
    }
    Spot spot = route_spot(world->map, route, s);
    route->goal_s = s;
    route->goal_known = true;
    actor->goal = spot.pose.at;
    actor->goal_z = spot.z + actor->ground.lift;
    actor->goal_distance = distance(actor->body.pose.at, actor->goal);
    return true;
}

static bool draw_next_goal(const Context *context, World *world, Actor *actor) {
    actor->log_frame = -1;
    track_route(world->map, actor, false, LOST_RANGE);
    return actor->route.count && draw_goal(context, world, actor);
}

// Nobody starts in a junction, or too near to one or to a stop line to give way.
static bool is_plain_road(const DriveMap *map, const Route *route, Pose pose) {
    float start = 0;
    for (int i = 0; i < route->count && start < route->s + 6 + FORK_RANGE; i++) {
        const Lane *lane = &map->lanes[route->lanes[i]];
        FOR_EACH_OF (Conflict, conflict, map, lane) {
            if (concerns(conflict, route) && start + conflict->from < route->s + 6 &&
                start + conflict->to > route->s - 1) {
                return false;
            }
        }
        FOR_EACH_OF (Squeeze, squeeze, map, lane) {
            if (start + squeeze->from < route->s + SQUEEZE_LEAD && start + squeeze->to > route->s) {
                return false;
            }
        }
        start += lane->length;
    }
    Vec ahead = add(pose.at, scale(pose.facing, 4));
    FOR_EACH_BLOCK (block, &map->control_tree, ahead, 4) {
        if (wide_bits(wide_less(point_distances(block, ahead), wide(square(4))))) {
            return false;
        }
    }
    return true;
}

static void draw_place(World *world, Actor *actor) {
    const DriveMap *map = world->map;
    Rng *rng = &world->state.rng;
    float at = rng_between(rng, 0, map_spawn_length(map, actor->route.travel));
    const Access *access = map_access(map, actor->route.travel);
    int lane = 0;
    for (int count = map->header.count.lanes; count > 1; count -= count / 2) {
        lane += access[lane + count / 2 - 1].spawn_end <= at ? count / 2 : 0;
    }
    route_begin(map, actor, lane, rng_between(rng, 0, map->lanes[lane].length));
    route_extend(map, &actor->route, actor->route.s + 6 + FORK_RANGE);
    Spot spot = route_spot(map, &actor->route, actor->route.s);
    float size = rng_between(rng, 0, 1);
    actor->height = 1.4f + 0.5f * size;
    actor->body.pose = spot.pose;
    actor->body.z = spot.z + 0.5f * actor->height;
    actor->body.length = 3.8f + 1.6f * size;
    actor->body.width = 1.7f + 0.25f * size + rng_between(rng, 0, 0.15f);
    actor->body.speed = rng_between(rng, 0, SPAWN_MAX_SPEED);
    actor->route.facing = spot.pose.facing;
    actor->ground.lift = 0.5f * actor->height;
    float rise = route_spot(map, &actor->route, actor->route.s + 1).z - spot.z;
    actor->ground.slope = scale(spot.pose.facing, rise);
}

static bool place_on_lane(Context *context, World *world, int slot) {
    Actor *actor = &world->actors[slot];
    const Body *body = &actor->body;
    for (int attempt = 0; attempt < SPAWN_TRIES; attempt++) {
        draw_place(world, actor);
        // A crowded or tangled map takes drivers anywhere that is free, rather than not at all.
        bool particular = attempt < SPAWN_TRIES - 8 || slot >= world->rows;
        if ((!particular || is_plain_road(world->map, &actor->route, body->pose)) &&
            has_room(context, world, slot, body, actor->height, true) &&
            !box_meets_edge(&world->map->edge_tree, body->pose,
                            add(half_size(body), (Vec){0.5f, 0.1f}), body->z, actor->height) &&
            draw_goal(context, world, actor)) {
            actor->type = DRIVE_VEHICLE;
            return true;
        }
    }
    return false;
}

// A row starts where its log does; traffic enters wherever its log is now.
static bool place_from_log(Context *context, World *world, int slot) {
    Actor *actor = &world->actors[slot];
    const MapObject *object = &world->map->objects[actor->object];
    bool is_row = slot < world->rows;
    LogTime time = log_time(context, world, is_row ? 0 : world->state.clock);
    if (!logged_body(world->map, actor->object, time, &actor->body) ||
        (world->state.clock > 0 &&
         !has_room(context, world, slot, &actor->body, object->height, !is_row))) {
        return false;
    }
    actor->type = object->type;
    actor->height = object->height;
    actor->goal = object->goal;
    actor->goal_z = object->goal_z;
    actor->goal_distance = distance(actor->body.pose.at, actor->goal);
    bool has_path = !(object->flags & OBJECT_PARKED) &&
                    (!is_row || is_logged_after(world->map, actor->object, time.frame));
    actor->log_frame = has_path ? time.frame : -1;
    return true;
}

// Starts an actor's life if there is room; otherwise it is left waiting.
static bool try_spawn(Context *context, World *world, int slot) {
    Actor *actor = &world->actors[slot];
    Rng *rng = &world->state.rng;
    *actor = (Actor){.status = ACTOR_WAITING,
                     .object = actor->object,
                     .role = actor->role,
                     .route.travel = travel_of_cars(context->config),
                     .log_frame = -1,
                     .ground_point = -1};
    actor->route.rng.state = rng_next(rng);
    actor->pace = rng_between(rng, 0.9f, 1);
    actor->way.arrived_at = actor->way.decided_at = -1;
    if (!(actor->role == ROLE_WALKER ? place_walker
          : actor->object < 0        ? place_on_lane
                                     : place_from_log)(context, world, slot)) {
        return false;
    }
    actor->status = ACTOR_DRIVING;
    actor->previous = actor->body.pose;
    actor->since_halt = fabsf(actor->body.speed) < HALT_SPEED ? 0 : STOP_WITHIN;
    settle(world->map, actor);
    place_actor(context, world, slot);
    if (context->scratch.strips.words) {
        enter_strips(&context->scratch.strips, &context->scratch.crowd, slot, true);
    }

    // A generator of their own, so that conditioning changes no spawn.
    Rng draws = {~actor->route.rng.state};
    for (int i = 0; i < DRIVE_PARAMETER_COUNT; i++) {
        const DriveParameterRule *rule = &context->config->parameters[i];
        if (rule->varies) {
            float value = rng_between(&draws, rule->low, rule->high);
            actor->drawn[i] = rule->fixed ? rule->value : value;
        }
    }
    return true;
}

// Bringing an actor into the world, from its log or onto a lane.

#define WHIM_STREAM 0xD1342543DE82EF95u // any odd number that mixes the bits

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

// From a generator of their own, so that the shares change no spawn.
static void draw_habits(const DriveConfig *config, Driver *driver) {
    bool is_blind = rng_between(&driver->whims, 0, 1) < config->blind_traffic;
    bool brakes = rng_between(&driver->whims, 0, 1) < config->braking_traffic;
    driver->habits = (is_blind ? DRIVES_BLIND : 0) | (brakes ? BRAKES_AT_RANDOM : 0);
}

// Starts an actor's life if there is room; otherwise it is left waiting.
static bool try_spawn(Context *context, World *world, int slot) {
    Actor *actor = &world->actors[slot];
    Rng *rng = &world->state.rng;
    *actor = (Actor){.status = ACTOR_WAITING,
                     .object = actor->object,
                     .role = actor->role,
                     .route.travel = actor->role == ROLE_CYCLIST ? CYCLING
                                     : actor->role == ROLE_LONG_VEHICLE
                                         ? LONG_VEHICLE
                                         : travel_of_cars(context->config),
                     .log_frame = -1,
                     .ground_point = -1};
    actor->route.rng.state = rng_next(rng);
    actor->driver.whims.state = actor->route.rng.state * WHIM_STREAM;
    if (slot >= world->rows) {
        draw_habits(context->config, &actor->driver);
    }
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
        enter_strips(&context->scratch.strips, &context->scratch.crowd, slot);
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

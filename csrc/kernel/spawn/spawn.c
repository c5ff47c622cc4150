// Bringing an actor into the world, from its log or onto a lane.

#define DRIVER_STREAM 0xD1342543DE82EF95u // It derives the driver's seed from the route's.

// Puts an actor where its log is at `time`, at which that log has to be valid.
static void take_logged_place(const World *world, Actor *actor, LogTime time) {
    const MapObject *object = &world->map->objects[actor->object];
    logged_body(world->map, actor->object, time, &actor->body);
    actor->type = object->type;
    actor->height = object->height;
    actor->goal = object->goal;
    actor->goal_z = object->goal_z;
    actor->goal_distance = distance(actor->body.pose.at, actor->goal);
    bool has_path = !has_row(actor) || (!(object->flags & (OBJECT_PARKED | OBJECT_QUEUES)) &&
                                        is_logged_after(world->map, actor->object, time.frame));
    actor->driver->course = has_path ? ALONG_LOG : ALONG_LANES;
    actor->driver->log_frame = time.frame;
    actor->driver->log_s =
        distance(map_record(world->map, actor->object, time.frame)->pose.at, actor->body.pose.at);
}

// An agent starts where its log does. Traffic that had to wait enters wherever its log is now.
static bool place_from_log(Context *context, World *world, int slot) {
    Actor *actor = &world->actors[slot];
    LogTime time = log_time(context, world, has_row(actor) ? 0 : world->state.clock);
    Body body;
    float height = world->map->objects[actor->object].height;
    if (!logged_body(world->map, actor->object, time, &body) ||
        (world->state.clock > 0 && !has_room(context, world, slot, &body, height,
                                             !has_row(actor) || is_log_over(context, world)))) {
        return false;
    }
    take_logged_place(world, actor, time);
    return true;
}

// Habits come from the driver's own generator, so that their shares change no spawn.
static void draw_habits(const DriveConfig *config, Driver *driver) {
    bool is_blind = rng_between(&driver->rng, 0, 1) < config->blind_traffic;
    bool brakes = rng_between(&driver->rng, 0, 1) < config->braking_traffic;
    driver->habits = (is_blind ? DRIVES_BLIND : 0) | (brakes ? BRAKES_AT_RANDOM : 0);
}

// Gives an actor a new body and mind, and draws what does not depend on its place.
static void renew_actor(const Context *context, World *world, Actor *actor) {
    const DriveConfig *config = context->config;
    Role role = (Role)actor->role;
    int object = actor->object;
    memset(actor, 0, offsetof(Actor, row));
    actor->status = ACTOR_WAITING;
    actor->role = role;
    actor->object = object;
    actor->ground_point = -1;
    actor->controller = role == ROLE_WALKER ? BY_WALKER : BY_ACTIONS;

    Rng rng = {rng_next(&world->state.rng)};
    float pace = rng_between(&world->state.rng, 0.9f, 1);
    if (role == ROLE_WALKER) {
        actor->mind->walker = (Walker){.rng = rng};
        return;
    }
    Travel travel = role == ROLE_CYCLIST        ? CYCLING
                    : role == ROLE_LONG_VEHICLE ? LONG_VEHICLE
                                                : travel_of_cars(config);
    actor->mind->car = (Car){.route = {.rng = rng, .travel = travel},
                             .driver = {.pace = pace, .rng = {rng.state * DRIVER_STREAM}}};
    way_forget(&actor->driver->way);
    if (!has_row(actor)) {
        draw_habits(config, actor->driver);
        actor->controller = draw_controller(context, world, actor);
    }
}

static void begin_episode(const Context *context, const Actor *agent) {
    Episode *episode = memset(episode_of(context, agent), 0, sizeof *episode);
    // With its own generator, conditioning changes no spawn.
    Rng draws = {~agent->route->rng.state};
    for (int i = 0; i < DRIVE_PARAMETER_COUNT; i++) {
        const DriveParameterRule *rule = &context->config->parameters[i];
        if (rule->varies) {
            float value = rng_between(&draws, rule->low, rule->high);
            episode->drawn[i] = rule->fixed ? rule->value : value;
        }
    }
}

// Makes an actor that has been given its place part of the world.
static void enter_world(Context *context, World *world, int slot) {
    Actor *actor = &world->actors[slot];
    actor->status = ACTOR_DRIVING;
    actor->previous = actor->body.pose;
    actor->since_halt = fabsf(actor->body.speed) < HALT_SPEED ? 0 : STOP_WITHIN;
    settle(world->map, actor);
    place_actor(context, world, slot);
    if (context->scratch.strips.words) {
        enter_strips(&context->scratch.strips, &context->scratch.crowd, slot);
    }
    if (has_row(actor)) {
        begin_episode(context, actor);
    }
}

// Starts an actor's life if there is room; otherwise it is left waiting.
static bool try_spawn(Context *context, World *world, int slot) {
    Actor *actor = &world->actors[slot];
    bool is_newcomer = actor->object < 0 && !world->spawned;
    if (is_newcomer && world->state.clock > 0 && !is_newcomer_due(context, world, slot)) {
        return false;
    }
    renew_actor(context, world, actor);
    if (is_newcomer && world->state.clock == 0) {
        return false;
    }
    if (is_logged_traffic(actor) && world->state.clock == 0) {
        actor->status = ACTOR_REPLAYED;
        return false;
    }
    if (!(actor->role == ROLE_WALKER ? place_walker
          : is_newcomer              ? place_at_border
          : actor->object < 0        ? place_on_lane
                                     : place_from_log)(context, world, slot)) {
        return false;
    }
    enter_world(context, world, slot);
    return true;
}

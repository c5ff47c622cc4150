// The built-in drivers for rows. They act through the same actions as any policy.

#define LOST_DISTANCE 2.0f

// Aims at the log a little ahead: matching the very next frame would amplify its noise.
static Vec follow_log(const Context *context, const World *world, const Actor *actor) {
    const Body *body = &actor->body;
    float dt = (float)context->config->dt;
    int steps = max_i((int)((context->config->jerk ? 0.9f : 0.25f) / dt), 2);
    int now = (int)min_f(actor->stats[DRIVE_STAT_LENGTH], 1e9f), ahead = 0;
    Body target;
    // In a hole of the log it looks further, and near the end it takes what is left.
    for (int i = 0; i < 2 * steps + 20 && !ahead; i++) {
        int tried = i < steps + 20 ? steps + i : 2 * steps + 20 - i;
        LogTime time = log_time(context, world, now + tried);
        ahead = logged_body(world->map, actor->object, time, &target) ? tried : 0;
    }
    if (!ahead) {
        return (Vec){0, 0};
    }
    Vec way = sub(target.pose.at, body->pose.at);
    float seconds = (float)ahead * dt, forwards = dot(way, body->pose.facing);
    bool is_abreast = fabsf(cross(body->pose.facing, way)) > fabsf(forwards) && norm(way) < 0.3f;
    float travel = is_abreast ? forwards : forwards < 0 ? -norm(way) : norm(way);
    float acceleration = 2 * (travel - body->speed * seconds) / square(seconds);
    float slip = slip_towards(actor, scale(way, forwards < 0 ? -1 : 1), travel);

    // Logs hold jumps that no car can follow. After one, it closes in no faster than it can brake,
    // and turns round if it is still moving away.
    float lag = travel - target.speed * seconds, closing = body->speed - target.speed;
    if (fabsf(lag) > LOST_DISTANCE) {
        if (lag * closing > 0 && braking_distance(closing, MAX_ACCELERATION) > fabsf(lag)) {
            acceleration = closing > 0 ? -MAX_ACCELERATION : MAX_ACCELERATION;
        }
        if (forwards < 0 && body->speed > 2) {
            slip = cross(body->pose.facing, way) < 0 ? -1 : 1;
        }
    }
    return (Vec){acceleration, fabsf(travel) < 0.02f ? 0 : slip};
}

static void act_as_expert(Context *context, World *world) {
    for (int slot = 0; slot < world->rows; slot++) {
        const Actor *actor = &world->actors[slot];
        if (actor->status == ACTOR_DRIVING && actor->object >= 0) {
            write_action(context, actor, world->first_row + slot,
                         follow_log(context, world, actor));
        }
    }
}

static void act_as_idm(Context *context, World *world) {
    bool tracked = uses_lanes(context, world);
    for (int slot = 0; slot < world->rows; slot++) {
        Actor *actor = &world->actors[slot];
        if (actor->status != ACTOR_DRIVING || actor->route.planned_at == world->state.clock) {
            continue;
        }
        for (int pass = 0; pass < 2 && actor->log_frame >= 0; pass++) {
            Leg leg = advance_on_log(world->map, actor, 0);
            Vec off = sub(actor->body.pose.at, leg_spot(&leg, actor->log_s).pose.at);
            advance_on_log(world->map, actor, max_f(dot(off, leg_direction(&leg)), 0));
        }
        if (actor->log_frame < 0 && !tracked) {
            track_route(world->map, actor, true, LANE_RANGE);
        }
    }
    decide_all(context, world, 0, world->rows);
    for (int slot = 0; slot < world->rows; slot++) {
        const Actor *actor = &world->actors[slot];
        if (actor->status == ACTOR_DRIVING) {
            write_action(context, actor, world->first_row + slot, context->scratch.commands[slot]);
        }
    }
}

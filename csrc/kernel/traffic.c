// Reactive traffic: the actors without a row.

// Logged paths are real, so they are followed exactly; only the speed along them is decided.
static void slide_along_log(const DriveMap *map, Actor *actor, float acceleration, float dt) {
    float before = fabsf(actor->body.speed), speed = max_f(before + acceleration * dt, 0);
    float travel = 0.5f * (before + speed) * dt;
    Leg leg = advance_on_log(map, actor, travel);
    if (is_last(&leg) && actor->log_s > 0 && !stops_at_end(map, actor, false)) {
        actor->status = ACTOR_GONE;
        return;
    }
    Spot spot = leg_spot(&leg, actor->log_s);
    note_travel(actor, dot(leg_direction(&leg), spot.pose.facing) < 0 ? -speed : speed, travel);
    actor->body.pose = spot.pose;
    actor->body.z = spot.z;
}

static void drive_along_route(const DriveMap *map, Actor *actor, Vec command, float dt) {
    float lock = slip_of_steering(MAX_STEERING);
    drive_arc(actor, max_f(actor->body.speed + command.x * dt, 0), clamp_f(command.y, -lock, lock),
              dt);
    follow_ground(map, actor);
    track_route(map, actor, false, LANE_RANGE);
    if (!actor->route.count || actor->route.s > actor->route.length - actor->body.length) {
        actor->status = ACTOR_WAITING; // it leaves the map, and comes back elsewhere
    }
}

// Traffic decides on what it sees before anyone has moved, as the rows' policies did.
static void move_traffic(Context *context, World *world) {
    if (world->actor_count == world->rows) {
        return;
    }
    decide_all(context, world, world->rows, world->actor_count);
    for (int slot = world->rows; slot < world->actor_count; slot++) {
        Actor *actor = &world->actors[slot];
        Vec command = context->scratch.commands[slot];
        if (actor->status != ACTOR_DRIVING) {
            continue;
        }
        if (actor->log_frame >= 0) {
            slide_along_log(world->map, actor, command.x, (float)context->config->dt);
        } else {
            drive_along_route(world->map, actor, command, (float)context->config->dt);
        }
    }
}

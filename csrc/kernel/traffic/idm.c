// The reactive driver's decision on each step: how fast to go along its path, and how to steer.

#define NOSE_BEHIND_LINE 0.3f  // A car stops with its nose this many metres short of a line.
#define BEHIND_ZONE 1.0f       // It waits for right of way this many metres before a zone.
#define FORWARD_COS 0.5f       // A direction within 60 degrees of the heading leads forwards.
#define SIGN_BRAKING 2.7f      // A driver on its log brakes for a stop sign this hard, in m/s^2.
#define DROPPING_BACK 1.3f     // This term slows a driver down, so that a car alongside gets ahead.
#define DROP_BACK_SECONDS 6.0f // It does so from this long before its last chance to change lanes.
#define LOGGED_BEND_SHARE 1.3f // On a log, bends allow this multiple of BEND_ACCELERATION.
#define JERK_BEND_SHARE 0.55f  // On lanes under jerk dynamics, they allow this share of it.
#define JERK_SWERVE_SECONDS 2.6f // Under jerk dynamics, a swerve takes at least this long.
#define JERK_HALT_SECONDS 0.6f   // Braking eases off over this long, or the car rolls back.

// Whether a car stops where its path ends. Otherwise it drives on, and leaves the world there.
static bool stops_at_end(const DriveMap *map, const Actor *actor) {
    if (!on_log(actor)) {
        return has_row(actor);
    }
    const Body *last = map_record(map, actor->object, max_i(map->header.frames - 1, 0));
    return last && fabsf(last->speed) < HALT_SPEED;
}

// The metres that an agent drives where its route ends. Its nose stays within the lane, unless its
// goal lies further and no kerb is in the way.
static float to_end_of_road(const DriveMap *map, const Actor *actor, const Path *path) {
    const Route *route = actor->route;
    float short_of_it = path->length - 0.5f * actor->body.length - NOSE_BEHIND_LINE;
    float wanted = clamp_f(route->goal_s - route->s, short_of_it, path->length);
    Spot there = route_spot(map, route, route->s + wanted + NOSE_BEHIND_LINE);
    bool meets_kerb = box_meets_edge(&map->edge_tree, there.pose, half_size(&actor->body),
                                     there.z + actor->ground.lift, actor->height);
    return meets_kerb ? short_of_it : wanted;
}

// The term for a halt that costs little time: late and even braking, without the model's creeping.
static float brisk_halt(float speed, float ahead) {
    float needed = square(speed) / (2 * max_f(ahead, LEAST_GAP));
    return square(square(min_f(needed / SIGN_BRAKING, 1))) *
           (1 + max_f(needed, SIGN_BRAKING) / IDM_ACCELERATION);
}

// The term for everything but other road users. `queue` is as in Sight.
static float stopping_term(Context *context, World *world, int slot, const Path *path, float speed,
                           StopLine line, float queue) {
    const Actor *actor = &world->actors[slot];
    const Route *route = actor->route;
    float stop = line.ahead - 0.5f * actor->body.length - NOSE_BEHIND_LINE, term = 0;
    if (on_log(actor) && line.control &&
        acts_as_stop_sign(world, context->config->dt, line.control)) {
        term = brisk_halt(speed, stop); // Its log may not have stopped, and must be caught up with.
        stop = FAR;
    }
    if (cooperates(actor)) {
        stop = min_f(stop, negotiate(context, world, slot, line, queue) - BEHIND_ZONE);
        stop = min_f(stop, merging_point(actor));
    }
    if (path->length < path->spacing * PATH_STEPS && stops_at_end(world->map, actor)) {
        stop = min_f(stop, on_log(actor) ? path->length : to_end_of_road(world->map, actor, path));
    }
    if (actor->driver->drops_back && speed > 2 * QUEUE_SPEED &&
        min_f(route->change_by, route->goal_s) - route->s < DROP_BACK_SECONDS * speed) {
        term = max_f(term, DROPPING_BACK);
    }
    return max_f(interaction_with_stop(speed, stop), term);
}

// The term for an empty road: the log's timing, or else the speed that limits and bends allow.
static float open_road_term(const Context *context, const World *world, const Actor *actor,
                            const Path *path, float speed, bool by_jerk) {
    if (on_log(actor)) {
        float allowed = allowed_speed(path, by_jerk ? 1 : LOGGED_BEND_SHARE);
        return 1 - keep_to_log(context, world, actor, speed, allowed) / IDM_ACCELERATION;
    }
    float allowed = allowed_speed(path, by_jerk ? JERK_BEND_SHARE : 1);
    if (by_jerk) { // It does not speed up out of a bend before its wheels have come back.
        float radius = axle_distance(actor) / max_f(fabsf(actor->slip), LEAST_TURN);
        allowed = min_f(allowed, max_f(sqrtf(JERK_BEND_SHARE * BEND_ACCELERATION * radius),
                                       max_f(speed, CRAWL_SPEED)));
        const Swerve *swerve = &actor->driver->swerve;
        if (swerve->kind != NO_SWERVE && swerve->along < swerve->length) {
            allowed = min_f(allowed, max_f(swerve->length / JERK_SWERVE_SECONDS, CRAWL_SPEED));
        }
    }
    return free_term(max_f(speed, 0), allowed);
}

// The acceleration and slip that the driver wants now.
static Vec decide_drive(Context *context, World *world, int slot) {
    Actor *actor = &world->actors[slot];
    Driver *driver = actor->driver;
    float speed = slides(actor) ? fabsf(actor->body.speed) : actor->body.speed;
    float dt = (float)context->config->dt;
    bool was_backing = driver->findings & BACKING;
    // The traffic's decisions are carried out as they are. An agent's have to pass as an action.
    DriveActionKind kind =
        has_row(actor) ? action_kind(context, actor) : (DriveActionKind){DRIVE_CLASSIC, true};
    bool by_jerk = kind.dynamics_model == DRIVE_JERK && actor->type != DRIVE_PEDESTRIAN;
    driver->findings = 0;
    if ((!on_log(actor) && !actor->route->count) || driver->swerve.kind == AT_KERB) {
        driver->findings = AT_END;
        return (Vec){clamp_f(-speed / dt, -EMERGENCY_BRAKING, EMERGENCY_BRAKING), 0};
    }
    Path path;
    sample_path(world->map, actor, &driver->swerve, path_spacing(fabsf(speed)), &path);
    if (on_log(actor) && has_row(actor) &&
        dot(path_pose(&path, 0).facing, actor->body.pose.facing) < FORWARD_COS) {
        // The log reverses, or jitters on the spot.
        return smooth_command(actor, follow_log(context, world, actor), kind, dt);
    }
    StopLine line = first_stop_line(context, world, actor, &path);
    Sight sight = driver->habits & DRIVES_BLIND
                      ? NOTHING_IN_SIGHT
                      : look_along(context, world, slot, actor, &path, line.ahead);
    driver->findings |= sight.gap < 2 * IDM_MIN_GAP ? CLOSED_UP : 0;
    float stopping = stopping_term(context, world, slot, &path, max_f(speed, 0), line, sight.queue);
    float free = open_road_term(context, world, actor, &path, speed, by_jerk);
    float acceleration = acceleration_for(free, max_f(stopping, sight.term));
    acceleration = driver->halt_for > 0 ? min_f(acceleration, -RANDOM_BRAKING) : acceleration;
    driver->findings |=
        (sight.obstacle < FAR && sight.obstacle <= sight.gap ? BLOCKED : 0) |
        (sight.term > max_f(free, stopping) + WORTH_CHANGING / IDM_ACCELERATION ? HELD_UP : 0) |
        (acceleration > 1 ? WANTS_TO_GO : 0) | (path.length < actor->body.length ? AT_END : 0);
    if (needs_to_back_up(actor, sight, was_backing)) {
        driver->findings |= BACKING;
        return back_up(context, world, slot);
    }
    float to_a_halt = -speed / (by_jerk ? max_f(dt, JERK_HALT_SECONDS) : dt);
    if (!kind.continuous) {
        // Discrete levels may never bring the speed to exactly 0. The car must not creep on, nor
        // back into anything.
        bool is_hemmed_in = speed < THROTTLE_LEVEL * dt && sight.gap > ROOM_BEHIND / 2 &&
                            line.ahead > ROOM_BEHIND &&
                            !has_room_behind(context, world, slot, ROOM_BEHIND / 2);
        to_a_halt += (is_hemmed_in ? 0.5f : -0.5f) * THROTTLE_LEVEL;
    }
    Vec command = {max_f(acceleration, -EMERGENCY_BRAKING),
                   steer_along(context, world->map, actor, &path, by_jerk)};
    command = smooth_command(actor, command, kind, dt);
    return (Vec){max_f(command.x, to_a_halt), command.y};
}

// What comes before the decisions of the cars in a range of slots that are under a controller: each
// thinks about manoeuvres, and then all signals and claims are listed.
static void prepare_drivers(Context *context, World *world, int first, int end, Controller by) {
    bool any_on_lanes = false;
    list_signalling(context, world);
    FOR_EACH_DRIVING (slot, world, first, end, (int32_t)by) {
        reconsider(context, world, slot);
        any_on_lanes |= !on_log(&world->actors[slot]);
    }
    list_signalling(context, world);
    if (any_on_lanes) {
        gather_claims(context, world);
    }
}

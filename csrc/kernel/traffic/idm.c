// The reactive driver's decision on each step: how fast to go along its path, and how to steer.

// Units are metres and seconds.
#define NOSE_BEHIND_LINE 0.3f
#define BEHIND_ZONE 1.0f // where a driver waits for right of way
#define FORWARD_COS 0.5f
#define RANDOM_BRAKING 5.0f
#define DROPPING_BACK 1.3f     // the term with which it lets one who is alongside get ahead
#define DROP_BACK_SECONDS 6.0f // before its last chance to change lanes
#define REVERSE_SPEED 1.2f
#define REVERSE_ACCELERATION 2.0f
#define ROOM_BEHIND 1.0f
#define JERK_HALT_SECONDS 0.6f // braking eases off over this time, or the car would roll back
#define HALF_A_THROTTLE_LEVEL (MAX_ACCELERATION / (COUNT(THROTTLES) - 1))

static bool stops_at_end(const DriveMap *map, const Actor *actor, bool is_row) {
    if (!on_log(actor)) {
        return is_row;
    }
    const Body *last = map_record(map, actor->object, max_i(map->header.frames - 1, 0));
    return last && fabsf(last->speed) < HALT_SPEED;
}

// One who has come too near to an obstacle to steer round it reverses, and so do those behind.
static bool needs_to_back_up(const Actor *actor, Sight sight, bool was_backing) {
    float wanted = PULL_OUT_GAP + actor->driver->more_room - (was_backing ? 0.3f : 1);
    return !on_log(actor) && actor->driver->swerve.kind == NO_SWERVE &&
           actor->body.speed < HALT_SPEED &&
           (sight.backing < wanted ||
            (sight.obstacle < wanted && (was_backing || actor->driver->blocked_for > 1)));
}

static bool has_room_behind(Context *context, const World *world, int slot, float metres) {
    const Actor *actor = &world->actors[slot];
    Body behind = actor->body;
    behind.pose.at = sub(behind.pose.at, scale(behind.pose.facing, metres));
    return has_room(context, world, slot, &behind, actor->height, false) &&
           !box_meets_edge(&world->map->edge_tree, behind.pose, half_size(&behind), behind.z,
                           actor->height);
}

static Vec back_up(Context *context, const World *world, int slot) {
    const Actor *actor = &world->actors[slot];
    float speed = has_room_behind(context, world, slot, ROOM_BEHIND) &&
                          fabsf(actor->route->offset) < WITHIN_LANE
                      ? -REVERSE_SPEED
                      : 0;
    float acceleration = (speed - actor->body.speed) / max_f((float)context->config->dt, 0.2f);
    return (Vec){clamp_f(acceleration, -REVERSE_ACCELERATION, REVERSE_ACCELERATION), 0};
}

// The term for everything but other road users.
static float stopping_term(Context *context, World *world, int slot, const Path *path,
                           StopLine line, float queue) {
    const Actor *actor = &world->actors[slot];
    const Route *route = actor->route;
    float speed =
        max_f(on_log(actor) && !has_row(actor) ? fabsf(actor->body.speed) : actor->body.speed, 0);
    float stop = line.ahead - 0.5f * actor->body.length - NOSE_BEHIND_LINE;
    if (cooperates(actor)) {
        stop = min_f(stop, negotiate(context, world, slot, line, queue) - BEHIND_ZONE);
        stop = min_f(stop, merging_point(actor));
    }
    if (path->length < path->spacing * PATH_STEPS &&
        stops_at_end(world->map, actor, has_row(actor))) {
        // Its nose stays on the road, unless its goal lies further.
        float short_of_it = path->length - 0.5f * actor->body.length - NOSE_BEHIND_LINE;
        stop = min_f(stop, on_log(actor)
                               ? path->length
                               : clamp_f(route->goal_s - route->s, short_of_it, path->length));
    }
    bool drops_back = actor->driver->drops_back && speed > 2 * QUEUE_SPEED &&
                      min_f(route->change_by, route->goal_s) - route->s < DROP_BACK_SECONDS * speed;
    return max_f(interaction_with_stop(speed, stop), drops_back ? DROPPING_BACK : 0);
}

// The acceleration and slip that the driver wants now.
static Vec decide_drive(Context *context, World *world, int slot) {
    Actor *actor = &world->actors[slot];
    Driver *driver = actor->driver;
    float speed = actor->body.speed, dt = (float)context->config->dt;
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
    speed = on_log(actor) && !has_row(actor) ? fabsf(speed) : speed;
    Path path;
    sample_path(world->map, actor, &driver->swerve, path_spacing(fabsf(speed)), &path);
    if (on_log(actor) && has_row(actor) &&
        dot(path_pose(&path, 0).facing, actor->body.pose.facing) < FORWARD_COS) {
        return follow_log(context, world, actor); // The log reverses, or jitters on the spot.
    }
    StopLine line = first_stop_line(context, world, actor, &path);
    Sight sight = driver->habits & DRIVES_BLIND
                      ? NOTHING_IN_SIGHT
                      : look_along(context, world, slot, actor, &path, line.ahead);
    driver->findings |= sight.gap < 2 * IDM_MIN_GAP ? CLOSED_UP : 0;
    float stopping = stopping_term(context, world, slot, &path, line, sight.queue);
    float allowed = allowed_speed(&path, by_jerk ? JERK_BEND_SHARE : 1);
    float free = on_log(actor)
                     ? 1 - keep_to_log(context, world, actor, speed, allowed) / IDM_ACCELERATION
                     : free_term(max_f(speed, 0), allowed);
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
        // Discrete levels may never bring the speed to exactly 0, and it must not creep on. Nor
        // may it creep back into anything.
        bool is_hemmed_in = speed < 2 * HALF_A_THROTTLE_LEVEL * dt && sight.gap > ROOM_BEHIND / 2 &&
                            line.ahead > ROOM_BEHIND &&
                            !has_room_behind(context, world, slot, ROOM_BEHIND / 2);
        to_a_halt += is_hemmed_in ? HALF_A_THROTTLE_LEVEL : -HALF_A_THROTTLE_LEVEL;
    }
    return (Vec){max_f(max_f(acceleration, -EMERGENCY_BRAKING), to_a_halt),
                 steer_along(context, world->map, actor, &path, by_jerk)};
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

// Reversing, to get the room that it takes to steer round an obstacle.

#define REVERSE_SPEED 1.2f        // in m/s
#define REVERSE_ACCELERATION 2.0f // in m/s^2
#define ROOM_BEHIND 1.0f          // A car reverses only while this many metres behind it are free.

// A driver that has come too near to an obstacle reverses, and so do those behind it.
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

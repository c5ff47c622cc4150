// Finding a spawned vehicle its place on the lanes.

#define SPAWN_TRIES 48 // A car tries this many places in one step.
#define LAST_TRIES 8   // In this many of the last tries, an agent may start in a junction.
// After the start, a local (see Role) tries one place in this many steps.
#define LOCAL_TRIES_EVERY 2

#define SPAWN_MAX_SPEED 4.0f // Outside lively worlds, a car starts at up to this many m/s.
#define PLAIN_AHEAD 6.0f     // No junction begins within this many metres ahead of where it starts.
#define OFF_CENTRE 0.5f      // One that starts under way is up to this many metres off the centre,
#define OFF_HEADING 0.04f    // and up to this many radians off the lane's direction.
#define KERB_OFFSET 2.6f     // One that starts at the kerb is this many metres to the right.
#define LONGEST_PARKING 8.0f // If it is a local, it waits there for up to this many seconds.
#define ROWS_AT_KERB 0.08f   // In a lively world, this share of the agents tries the kerb.

// Whether a place is clear of junctions, tight places and stop lines, with room to give way.
static bool is_plain_road(const DriveMap *map, const Route *route, Pose pose) {
    float start = 0;
    for (int i = 0;
         i < route->count && start < route->s + PLAIN_AHEAD + overhang(route) + FORK_RANGE; i++) {
        const Lane *lane = &map->lanes[route->lanes[i]];
        FOR_EACH_OF (Conflict, conflict, map, lane) {
            if (concerns(conflict, route) &&
                start + conflict->from < route->s + PLAIN_AHEAD + overhang(route) &&
                start + conflict->to > route->s - 1 - overhang(route)) {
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

static void draw_size(Rng *rng, Actor *actor) {
    float size = rng_between(rng, 0, 1), girth = rng_between(rng, 0, 0.15f);
    Body *body = &actor->body;
    actor->type = actor->role == ROLE_CYCLIST ? DRIVE_CYCLIST : DRIVE_VEHICLE;
    if (actor->role == ROLE_CYCLIST) {
        actor->height = 1.7f;
        actor->driver->pace = 0.65f + 0.35f * size;
        body->length = 1.7f + 0.2f * size;
        body->width = 0.65f + girth;
    } else if (actor->role == ROLE_LONG_VEHICLE) { // from a small lorry to a bus
        actor->height = 3.2f;
        actor->driver->pace *= 0.85f;
        body->length = 7 + 4.5f * size;
        body->width = 2.2f + 0.15f * size + girth;
    } else {
        actor->height = 1.4f + 0.5f * size;
        body->length = 3.8f + 1.6f * size;
        body->width = 1.7f + 0.25f * size + girth;
    }
}

// Puts a vehicle of a random size and speed on a lane's centre, `s` metres from its start.
static void put_on_lane(World *world, Actor *actor, int lane, float s) {
    const DriveMap *map = world->map;
    Route *route = actor->route;
    Rng *rng = &world->state.rng;
    route_begin(map, actor, lane, s);
    route_extend(map, route, route->s + PLAIN_AHEAD + FORK_RANGE);
    Spot spot = route_spot(map, route, route->s);
    draw_size(rng, actor);
    actor->body.pose = spot.pose;
    actor->body.z = spot.z + 0.5f * actor->height;
    actor->body.speed = rng_between(rng, 0, SPAWN_MAX_SPEED);
    route->facing = spot.pose.facing;
    actor->ground.z = spot.z;
    actor->ground.lift = 0.5f * actor->height;
    actor->ground.slope = scale(spot.pose.facing, route_spot(map, route, route->s + 1).z - spot.z);
    actor->driver->swerve = (Swerve){0};
    route->offset = 0;
}

static void draw_place(World *world, Actor *actor) {
    const DriveMap *map = world->map;
    Rng *rng = &world->state.rng;
    float at = rng_between(rng, 0, map_spawn_length(map, actor->route->travel));
    const Access *access = map_access(map, actor->route->travel);
    int lane = 0;
    for (int count = map->header.count.lanes; count > 1; count -= count / 2) {
        lane += access[lane + count / 2 - 1].spawn_end <= at ? count / 2 : 0;
    }
    put_on_lane(world, actor, lane, rng_between(rng, 0, map->lanes[lane].length));
}

static bool fits(Context *context, const World *world, int slot, const Body *body) {
    float height = world->actors[slot].height;
    return has_room(context, world, slot, body, height, true) &&
           !box_meets_edge(&world->map->edge_tree, body->pose,
                           add(half_size(body), (Vec){0.5f, 0.1f}), body->z, height);
}

// Whether a placed actor is out of the way of every car that is changing lanes or passing.
static bool is_clear_of_swerves(const Context *context, const World *world, const Actor *actor) {
    for (int slot = 0;
         slot < world->actor_count && (context->config->lane_changes || context->config->lively);
         slot++) {
        const Actor *other = car_in(world, slot);
        if (!other) {
            continue;
        }
        const Swerve *swerve = &other->driver->swerve;
        float range = swerve->back_at + swerve->length - swerve->along + 2 * SHORTEST_SWERVE;
        if (swerve->kind >= CHANGING && actor_present(other) &&
            distance(other->body.pose.at, actor->body.pose.at) < range) {
            return false;
        }
    }
    return true;
}

// A car that starts in a junction's zone holds that zone from the start. Returns false if another
// car holds a conflicting one.
static bool takes_its_zone(Context *context, World *world, int slot) {
    Actor *actor = &world->actors[slot];
    route_extend(world->map, actor->route, actor->route->s + ROUTE_AHEAD);
    Zone zone = next_zone(world->map, actor->route, actor->route->s);
    if (zone.from > actor->route->s + PLAIN_AHEAD) {
        return true;
    }
    gather_claims(context, world);
    actor->driver->way.granted = zone.to;
    return !must_give_way(context, world, slot, (Zone){max_f(zone.from, actor->route->s), zone.to});
}

static Body moved_aside(Body body, float offset) {
    body.pose.at = add(body.pose.at, scale(left_of(body.pose.facing), offset));
    return body;
}

// Moves a placed car to the kerb, if it can stand there off all lanes, and get out again.
static bool park_at_kerb(Context *context, World *world, int slot) {
    const DriveMap *map = world->map;
    Actor *actor = &world->actors[slot];
    Body parked = moved_aside(actor->body, -KERB_OFFSET);
    Swerve swerve = {AT_KERB, .from = -KERB_OFFSET, .length = SHORTEST_SWERVE};
    parked.speed = 0;
    Pose between = {lerp(parked.pose.at, actor->body.pose.at, 0.5f), parked.pose.facing};
    Body space = parked; // With room at both ends, it hems in no car that is about to pull out.
    space.length += 2 * PULL_OUT_GAP;
    if (!fits(context, world, slot, &parked) ||
        !has_room(context, world, slot, &space, actor->height, false) ||
        to_next_zone(map, actor->route) < swerve.length + PLAIN_AHEAD ||
        box_meets_edge(&map->edge_tree, between, half_size(&parked), parked.z, actor->height)) {
        return false;
    }
    FOR_EACH_BLOCK (block, &map->lane_tree, parked.pose.at, parked.length) {
        Vec half = add(half_size(&parked), (Vec){1.2f, 1.4f}); // as wide as those who drive by
        if (wide_bits(~block_misses_box(block, parked.pose, half) &
                      block_at_height(block, parked.z, actor->height))) {
            return false;
        }
    }
    Path path;
    sample_path(map, actor, &swerve, path_spacing(0), &path);
    if (!is_passable(context, world, slot, &path, swerve.length + PLAIN_AHEAD / 2)) {
        return false;
    }
    actor->body = parked;
    actor->route->offset = swerve.from;
    actor->driver->swerve = swerve;
    actor->driver->patience =
        has_row(actor) ? 0 : rng_between(&world->state.rng, 0, LONGEST_PARKING);
    return true;
}

// Whether a placed car can go on at its speed without braking hard for a bend, a line or a car.
static bool is_at_ease(Context *context, World *world, int slot) {
    const Actor *actor = &world->actors[slot];
    float speed = actor->body.speed;
    Path path;
    sample_path(world->map, actor, &actor->driver->swerve, path_spacing(speed), &path);
    float stop =
        min_f(min_f(first_stop_line(context, world, actor, &path).ahead - actor->body.length,
                    path.length),
              to_next_zone(world->map, actor->route));
    context->scratch.signalling_count = 0;
    return speed <= allowed_speed(&path, 1) &&
           braking_distance(speed, PLANNED_BRAKING) + 2 < stop &&
           look_along(context, world, slot, actor, &path, FAR).term < 1 &&
           fits(context, world, slot, &actor->body);
}

// Starts a placed car as in a real scene: moving, and not quite on the lane's centre. Where that
// would leave no room, the car stays as it was placed.
static void start_under_way(Context *context, World *world, int slot) {
    Actor *actor = &world->actors[slot];
    Rng *rng = &world->state.rng;
    Body placed = actor->body;
    float offset = rng_between(rng, -OFF_CENTRE, OFF_CENTRE),
          turn = rng_between(rng, -OFF_HEADING, OFF_HEADING);
    float top = actor->route->travel == CYCLING
                    ? CYCLING_SPEED
                    : world->map->lanes[actor->route->lanes[0]].speed_limit;
    float speed = actor->driver->pace * top * min_f(rng_between(rng, 0, 1.4f), 1);
    actor->body = moved_aside(placed, actor->role == ROLE_LONG_VEHICLE ? 0 : offset);
    actor->body.pose.facing = rotate(placed.pose.facing, unit((Vec){1, turn}, (Vec){1, 0}));
    Body wary = actor->body;
    wary.width += 2 * SWERVE_MARGIN;
    for (int tries = 0; tries < 4 && fits(context, world, slot, &wary); tries++, speed *= 0.65f) {
        actor->body.speed = speed;
        if (is_at_ease(context, world, slot)) {
            return;
        }
    }
    actor->body = placed;
}

static bool place_on_lane(Context *context, World *world, int slot) {
    Actor *actor = &world->actors[slot];
    bool lively = context->config->lively, is_row = has_row(actor);
    bool wants_kerb = actor->role == ROLE_PARKED_CAR ||
                      (lively && is_row && rng_between(&world->state.rng, 0, 1) < ROWS_AT_KERB);
    float pace = actor->driver->pace;
    // Locals are in no hurry, and on some maps there is no place for them at all.
    int tries = actor->role == ROLE_CAR || world->state.clock == 0
                    ? SPAWN_TRIES
                    : (world->state.clock + slot) % LOCAL_TRIES_EVERY == 0;
    for (int attempt = 0; attempt < tries; attempt++) {
        actor->driver->pace = pace;
        draw_place(world, actor);
        // A crowded or tangled map takes agents anywhere that is free, rather than not at all.
        bool is_plain = is_plain_road(world->map, actor->route, actor->body.pose);
        if ((!is_plain && (attempt < SPAWN_TRIES - LAST_TRIES || !is_row)) ||
            !fits(context, world, slot, &actor->body) ||
            !is_clear_of_swerves(context, world, actor) ||
            (!is_plain && !takes_its_zone(context, world, slot))) {
            continue;
        }
        if (lively && is_plain) {
            route_extend(world->map, actor->route, actor->route->s + ROUTE_AHEAD);
            if (!wants_kerb || (is_row && attempt >= SPAWN_TRIES / 4)) {
                start_under_way(context, world, slot);
            } else if (!park_at_kerb(context, world, slot)) {
                continue;
            }
        }
        if (draw_goal(context, world, slot)) {
            return true;
        }
    }
    return false;
}

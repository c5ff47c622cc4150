// The pedestrians of a lively world. Each walks one walkway, and then comes back on another.
//
// They step into a car's way only if it can comfortably stop, and from then on count on that.
// The blind ones do not look: they only keep from walking into what is right before them.

#define SLOWEST_WALK 1.0f
#define FASTEST_WALK 1.8f
#define WALKER_TRIES 4
#define RETURN_WAIT 8.0f                     // mean seconds before one who has left comes back
#define BLINDNESS_STREAM 0xE7037ED1A0B428DBu // any odd number that mixes the bits

// Cars.
#define YIELD_BRAKING 2.5f
#define YIELD_REACTION 0.4f // seconds
#define ELBOW_ROOM 0.3f     // kept from anything
#define CAR_ROOM 0.8f       // kept from the side of a car that could not stop
#define LOOKING_RANGE 120.0f
#define ROUTE_STRIDE 3.0f   // between the points of a car's route that are looked at
#define KERB_FORESIGHT 7.0f // of the way across, which must be safe before the first step
#define KERB_STRIDE 1.5f
#define KERB_SECONDS 2.5f // how long cars are expected to keep their speed after the first step
#define LIGHT_REACH 8.0f  // from a stop line to the walkway that its light protects

// Seconds of waiting.
#define TURN_BACK_AFTER 8.0f // in the road
#define STUCK_AFTER 16.0f    // when the way back is blocked too; the walker then vanishes
#define KERB_PATIENCE 45.0f

// Where a point lies for a car: how far its nose has to go, and how far to the side of its box.
typedef struct Bearing {
    float ahead, aside;
} Bearing;

static Bearing bearing_straight_on(const Body *car, Vec at) {
    Vec seen = seen_from(car->pose.facing, sub(at, car->pose.at));
    return (Bearing){(car->speed < 0 ? -seen.x : seen.x) - 0.5f * car->length,
                     fabsf(seen.y) - 0.5f * car->width};
}

static Bearing bearing_on_route(const DriveMap *map, const Actor *car, Vec at, float range) {
    const Route *route = car->route;
    Bearing nearest = {FAR, FAR};
    RouteCursor cursor = {0};
    Vec from = route_seek(map, route, &cursor, route->s).pose.at;
    if (distance(from, car->body.pose.at) > LANE_RANGE) { // nothing keeps this route up to date
        return nearest;
    }
    for (float s = 0; s < min_f(range, LOOKING_RANGE) + ROUTE_STRIDE; s += ROUTE_STRIDE) {
        Vec to = route_seek(map, route, &cursor, route->s + s + ROUTE_STRIDE).pose.at;
        float share = nearest_share(at, from, to);
        float aside = distance(at, lerp(from, to, share)) - 0.5f * car->body.width;
        if (aside < nearest.aside) {
            nearest = (Bearing){s + share * ROUTE_STRIDE - 0.5f * car->body.length, aside};
        }
        from = to;
    }
    return nearest;
}

// A walker who is thinking of going from one place to another.
typedef struct Stride {
    Vec from, to;
    float radius;  // half its width
    float seconds; // until it would be in the way of a car that passes `to`
} Stride;

// One who is in a car's way already does best to walk on.
static bool comes_too_near(Stride stride, const Body *car, Bearing from, Bearing to, float needed) {
    return to.ahead < needed && to.ahead > -car->length - stride.radius &&
           to.aside < stride.radius + CAR_ROOM && to.aside < from.aside &&
           from.aside > stride.radius;
}

// Whether a stride leads into the way of someone who could not comfortably stop for it.
INLINE bool cuts_off(const Context *context, const World *world, int other, Stride stride) {
    const Body *car = &context->scratch.crowd.bodies[other];
    if (car->speed == 0) {
        return false;
    }
    const Actor *driver = other < world->actor_count ? &world->actors[other] : NULL;
    float speed = fabsf(car->speed);
    float seconds = YIELD_REACTION + (float)context->config->dt + stride.seconds;
    float needed =
        stride.radius + ELBOW_ROOM + speed * seconds + braking_distance(speed, YIELD_BRAKING);
    float range = needed + 0.5f * car->length;
    Vec away = sub(stride.to, car->pose.at);
    bool has_passed = dot(away, car->pose.facing) * car->speed < -car->length * speed;
    if (dot(away, away) > square(range + car->width) || has_passed ||
        (driver && driver->role == ROLE_WALKER)) {
        return false;
    }
    if (comes_too_near(stride, car, bearing_straight_on(car, stride.from),
                       bearing_straight_on(car, stride.to), needed)) {
        return true;
    }
    if (!driver || !driver->route->count) {
        return false;
    }
    Bearing to = bearing_on_route(world->map, driver, stride.to, range);
    return to.aside < stride.radius + CAR_ROOM &&
           comes_too_near(stride, car, bearing_on_route(world->map, driver, stride.from, range), to,
                          needed);
}

static bool shares_level(const Context *context, const Body *body, int other) {
    const Body *seen = &context->scratch.crowd.bodies[other];
    return fabsf(seen->z - body->z) <
           LEVEL_GAP + STEEPEST_ROAD * distance(seen->pose.at, body->pose.at);
}

// Whether walking straight on for some metres would bring a body too near to another.
static bool bumps_into(const Body *body, float metres, const Body *other) {
    Pose middle = {add(body->pose.at, scale(body->pose.facing, 0.5f * metres)), body->pose.facing};
    Vec half = half_size(body);
    float gap = box_gap(middle, add(half, (Vec){0.5f * metres, 0}), other->pose, half_size(other));
    return gap < ELBOW_ROOM &&
           gap < box_gap(body->pose, half, other->pose, half_size(other)) - 0.001f;
}

// Lists those whom a walker may bump into or cut off within so many metres, and seconds until it is
// in their way. It errs on the side of too many.
static int find_in_the_way(const Context *context, int slot, float metres, float seconds) {
    Body *bodies = context->scratch.crowd.bodies;
    const Body *own = &bodies[slot];
    int32_t *near = context->scratch.near;
    int count = find_near(context, slot, own->pose.at, LOOKING_RANGE), kept = 0;
    float room = metres + own->length + own->width + CAR_ROOM + ELBOW_ROOM;
    seconds += YIELD_REACTION + (float)context->config->dt;
    wide_store(near + count, (Wide)wide_int(slot));
    for (int first = 0; first < count; first += VECTOR_WIDTH) {
        Wide pose[4], rest[4];
        load_bodies(bodies, near + first, pose, rest);
        Wide speed = wide_abs(rest[0]);
        Wide reach = room + rest[1] + rest[2] + speed * (seconds + speed * (0.5f / YIELD_BRAKING));
        Vecs off = vecs_sub((Vecs){pose[0], pose[1]}, vecs(own->pose.at));
        FOR_EACH_BIT (i, wide_bits(wide_less(vecs_dot(off, off), reach * reach)) &
                             first_bits(count - first)) {
            near[kept++] = near[first + (int)i];
        }
    }
    return kept;
}

static bool may_step(Context *context, const World *world, int slot, float metres, bool looks) {
    const Actor *actor = &world->actors[slot];
    const Body *body = &actor->body;
    Vec at = body->pose.at;
    Stride stride = {at, add(at, scale(body->pose.facing, metres)), 0.5f * body->width,
                     CAR_ROOM / actor->mind->walker.speed};
    int count = looks ? find_in_the_way(context, slot, metres, stride.seconds)
                      : find_near(context, slot, at, metres + body->length + ELBOW_ROOM);
    FOR_EACH_FOUND (other, context, count) {
        const Crowd *crowd = &context->scratch.crowd;
        const Body *seen = &crowd->bodies[other];
        Vec away = sub(seen->pose.at, at);
        bool is_close = dot(away, away) < square(crowd->reach[other] + metres + 1);
        if (((is_close && bumps_into(body, metres, seen)) ||
             (looks && cuts_off(context, world, other, stride))) &&
            shares_level(context, body, other)) {
            return false;
        }
    }
    return true;
}

// Whether a light lets cars drive over the way from one kerb to the other.
static bool cars_have_green(const Context *context, const World *world, const Walkway *walkway) {
    Vec from = walkway->points[NEAR_KERB], to = walkway->points[FAR_KERB];
    Vec middle = lerp(from, to, 0.5f);
    float range = 0.5f * distance(from, to) + LIGHT_REACH;
    FOR_EACH_BLOCK (block, &world->map->control_tree, middle, range) {
        WideInt near = wide_less(point_distances(block, middle), wide(square(range)));
        FOR_EACH_BIT (i, wide_bits(near & block_on_level(block, walkway->z))) {
            const Control *control = &world->map->controls[block->id[i]];
            Vec a = seen_from(control->pose.facing, sub(from, control->pose.at));
            Vec b = seen_from(control->pose.facing, sub(to, control->pose.at));
            float ahead = (a.y > 0) == (b.y > 0) ? FAR : lerp(a, b, a.y / (a.y - b.y)).x;
            DriveLight light = control_light(world, context->config->dt, control);
            if (ahead > -1 && ahead < LIGHT_REACH &&
                (light == DRIVE_GREEN || light == DRIVE_YELLOW)) {
                return true;
            }
        }
    }
    return false;
}

// For a walker who faces across the road: nothing stands in the way, and the first lanes are safe.
static bool may_cross(Context *context, const World *world, int slot, float width) {
    const Actor *actor = &world->actors[slot];
    const Body *body = &actor->body;
    Vec at = body->pose.at;
    if (cars_have_green(context, world, &world->map->walkways[actor->mind->walker.walkway])) {
        return false;
    }
    FOR_EACH_FOUND (other, context, find_in_the_way(context, slot, width, KERB_SECONDS)) {
        const Body *seen = &context->scratch.crowd.bodies[other];
        bool hinders = fabsf(seen->speed) < HALT_SPEED && bumps_into(body, width, seen);
        for (float s = KERB_STRIDE;
             s < min_f(width, KERB_FORESIGHT) && !hinders && seen->speed != 0; s += KERB_STRIDE) {
            Stride stride = {at, add(at, scale(body->pose.facing, s)), 0.5f * body->width,
                             min_f(s / actor->mind->walker.speed, KERB_SECONDS)};
            hinders = cuts_off(context, world, other, stride);
        }
        if (hinders && shares_level(context, body, other)) {
            return false;
        }
    }
    return true;
}

INLINE bool is_crossing(const Walker *walker) {
    return walker->target == (walker->backwards ? NEAR_KERB : FAR_KERB);
}

static bool is_walked(const World *world, int walkway) {
    bool found = false;
    for (const Actor *other = world->actors + world->rows;
         other < world->actors + world->actor_count; other++) {
        found |= other->role == ROLE_WALKER && actor_present(other) &&
                 other->mind->walker.walkway == walkway;
    }
    return found;
}

// Nobody appears where a car could not stop for them.
static bool is_safe_to_appear(Context *context, const World *world, int slot) {
    const Actor *actor = &world->actors[slot];
    const Body *body = &actor->body;
    Stride from_afar = {{FAR, FAR}, body->pose.at, 0.5f * body->width, 1};
    FOR_EACH_FOUND (other, context, find_near(context, slot, body->pose.at, LOOKING_RANGE)) {
        const Body *seen = &context->scratch.crowd.bodies[other];
        if ((box_gap(body->pose, half_size(body), seen->pose, half_size(seen)) < CAR_ROOM ||
             (is_crossing(&actor->mind->walker) && cuts_off(context, world, other, from_afar))) &&
            shares_level(context, body, other)) {
            return false;
        }
    }
    return true;
}

// When a world starts, its walkers are anywhere on their way. Later ones begin at its beginning.
static void draw_walker(World *world, Actor *actor) {
    Rng *rng = &actor->mind->walker.rng;
    Walker *walker = &actor->mind->walker;
    bool under_way = world->state.clock == 0;
    int drawn = rng_below(rng, world->map->header.count.walkways);
    *walker = (Walker){.rng = *rng, .walkway = drawn};
    walker->backwards = rng_below(rng, 2);
    walker->speed = rng_between(rng, SLOWEST_WALK, FASTEST_WALK);
    int leg = under_way ? rng_below(rng, 2) : 0;
    int origin = walker->backwards ? WALKWAY_END - leg : leg;
    walker->target = origin + (walker->backwards ? -1 : 1);

    const Walkway *walkway = &world->map->walkways[walker->walkway];
    Vec from = walkway->points[origin], to = walkway->points[walker->target];
    float size = rng_between(rng, 0, 1);
    actor->type = DRIVE_PEDESTRIAN;
    actor->height = 1.5f + 0.4f * size;
    actor->ground.lift = 0.5f * actor->height;
    actor->body = (Body){
        {lerp(from, to, under_way ? rng_between(rng, 0, 1) : 0), unit(sub(to, from), (Vec){1, 0})},
        walker->speed,
        0.6f + 0.2f * size,
        0.6f + 0.2f * size,
        walkway->z + actor->ground.lift};
}

// Gives a waiting walker its body, type, height and ground lift. False if it is to wait on.
static bool place_walker(Context *context, World *world, int slot) {
    Actor *actor = &world->actors[slot];
    if (world->state.clock > 0 &&
        rng_between(&actor->mind->walker.rng, 0, RETURN_WAIT) > context->config->dt) {
        return false;
    }
    for (int attempt = 0; attempt < WALKER_TRIES; attempt++) {
        draw_walker(world, actor);
        Walker *walker = &actor->mind->walker;
        if (!is_walked(world, walker->walkway) &&
            !(is_crossing(walker) &&
              cars_have_green(context, world, &world->map->walkways[walker->walkway])) &&
            is_safe_to_appear(context, world, slot)) {
            // From a generator of its own, so that the share changes no other draw.
            Rng draws = {walker->rng.state * BLINDNESS_STREAM};
            walker->is_blind = rng_between(&draws, 0, 1) < context->config->blind_pedestrians;
            return true;
        }
    }
    return false;
}

INLINE bool faces(const Body *body, Vec aim) {
    return dot(body->pose.facing, aim) > 0.9999f;
}

// Turns on the spot, as far as one step allows.
static void turn_towards(Body *body, Vec aim, float dt) {
    Vec off = seen_from(body->pose.facing, aim);
    Vecs most = small_turn(wide(min_f(WALKING_TURN_RATE * dt, 1.5f)));
    Vec turn = {most.x[0], off.y < 0 ? -most.y[0] : most.y[0]};
    body->pose.facing = off.x > turn.x ? aim : unit(rotate(body->pose.facing, turn), aim);
}

// One who cannot get on goes back, or leaves, so that no street stays blocked.
static void keep_waiting(Actor *actor, float dt) {
    Walker *walker = &actor->mind->walker;
    float patience = walker->at_kerb ? KERB_PATIENCE : TURN_BACK_AFTER;
    bool turns_back = walker->waited < patience && walker->waited + dt >= patience;
    walker->waited += dt;
    if (turns_back && is_crossing(walker)) {
        walker->backwards = !walker->backwards;
        walker->target += (walker->backwards ? -1 : 1) * (1 + walker->at_kerb);
        walker->at_kerb = false;
    } else if (!walker->at_kerb && walker->waited > STUCK_AFTER) {
        actor->status = ACTOR_WAITING;
    }
}

static void reach_target(Actor *actor) {
    Walker *walker = &actor->mind->walker;
    if (walker->target == WALKWAY_START || walker->target == WALKWAY_END) {
        actor->status = ACTOR_WAITING;
    } else {
        walker->target += walker->backwards ? -1 : 1;
        walker->at_kerb = is_crossing(walker);
    }
}

// From a walker to the point that it is making for.
static Vec way_to_target(const World *world, const Actor *actor) {
    const Walker *walker = &actor->mind->walker;
    return sub(world->map->walkways[walker->walkway].points[walker->target], actor->body.pose.at);
}

// The metres that a walker goes in this step. It stands while it turns, or has to wait.
static float decide_walk(Context *context, World *world, int slot) {
    Actor *actor = &world->actors[slot];
    Walker *walker = &actor->mind->walker;
    float dt = (float)context->config->dt;
    Vec way = way_to_target(world, actor);
    if (norm(way) < 0.05f) {
        reach_target(actor);
        return 0;
    }
    if (!faces(&actor->body, unit(way, actor->body.pose.facing))) {
        return 0;
    }
    float metres = min_f(walker->speed * dt, norm(way));
    bool looks = !walker->is_blind;
    if ((looks && walker->at_kerb && !may_cross(context, world, slot, norm(way))) ||
        !may_step(context, world, slot, metres, looks && is_crossing(walker))) {
        keep_waiting(actor, dt);
        return 0;
    }
    walker->at_kerb = false;
    walker->waited = 0;
    return metres;
}

// The first number of a command is the metres to walk.
static void decide_for_walkers(Context *context, World *world) {
    FOR_EACH_TRAFFIC (slot, world, BY_WALKER) {
        context->scratch.commands[slot] = (Vec){decide_walk(context, world, slot), 0};
    }
}

static void move_walkers(Context *context, World *world) {
    float dt = (float)context->config->dt;
    FOR_EACH_TRAFFIC (slot, world, BY_WALKER) {
        Actor *actor = &world->actors[slot];
        Body *body = &actor->body;
        float metres = context->scratch.commands[slot].x;
        actor->previous = body->pose;
        actor->steps++;
        turn_towards(body, unit(way_to_target(world, actor), body->pose.facing), dt);
        body->speed = metres / dt;
        body->pose.at = add(body->pose.at, scale(body->pose.facing, metres));
        follow_ground(world->map, actor);
    }
}

// Changing lanes: where the route needs it, round an obstacle, or to get on faster.
//
// The last follows MOBIL (Kesting, Treiber and Helbing, 2007): the driver's gain in acceleration,
// less a share of what it costs those behind, has to exceed a threshold. No change may make anyone
// brake hard.

#define SHORTEST_SWERVE 11.0f // A large car needs this many metres of road to move over by a lane.
#define SWERVE_SECONDS 3.0f   // A lane change takes this many seconds,
#define HURRIED_SECONDS 2.2f  // or this many where the room for it is short.
#define LANE_WIDTH 3.5f       // Those figures hold for a move of this many metres to the side.
#define SWERVE_MARGIN 0.3f    // A swerve keeps this many metres from things, as cars lag behind it.
#define SWERVE_BEND 0.8f      // The road may turn by at most this many radians during a swerve.
#define MERGING_SLACK 3.0f    // A car waits to merge this many metres before its last chance.
#define SAFE_TERM 1.7f        // No swerve may give anyone a larger term than this.

#define POLITENESS 0.3f        // The acceleration that others lose counts with this weight.
#define WORTH_CHANGING 0.5f    // A driver overtakes for a gain of at least this many m/s^2.
#define REST_AFTER_CHANGE 5.0f // After a change, it does not overtake for this many seconds.
#define CLEAR_ROAD 40.0f     // Unless it is blocked, it wants this many metres without an obstacle.
#define GOAL_LEAD 60.0f      // An agent does not overtake within this many metres of its goal,
#define GOAL_SECONDS 5.0f    // plus this many seconds.
#define WAY_OUT_RANGE 200.0f // Traffic starts to leave a lane that ends this many metres ahead.

typedef enum Motive { FOR_THE_ROUTE, ROUND_AN_OBSTACLE, TO_GET_ON } Motive;
typedef enum Verdict { IMPOSSIBLE, NO_GAP_YET, STARTED } Verdict;

INLINE float swerve_length(float offset, float speed, float seconds) {
    return max_f(SHORTEST_SWERVE, seconds * speed) * sqrtf(max_f(fabsf(offset), 1) / LANE_WIDTH);
}

// Whether the actor can follow the first `length` metres of a path past edges and obstacles.
static bool is_passable(Context *context, const World *world, int slot, const Path *path,
                        float length) {
    const Actor *actor = &world->actors[slot];
    Vec half = add(half_size(&actor->body), (Vec){0, SWERVE_MARGIN});
    int last = path_index(path, length);
    if (distance(path_pose(path, 0).facing, path_pose(path, last).facing) > SWERVE_BEND) {
        return false;
    }
    for (int i = 1; i <= last; i++) {
        // Near its start, a car at the kerb is as close to that as it was parked.
        Vec own = (float)i * path->spacing < half.x ? half_size(&actor->body) : half;
        if (box_meets_edge(&world->map->edge_tree, path_pose(path, i), own,
                           path->z[i] + 0.5f * actor->height, actor->height)) {
            return false;
        }
    }
    FOR_EACH_FOUND (near, context,
                    find_near(context, slot, path_point(path, length / 2), length / 2 + half.x)) {
        const Body *other = &context->scratch.crowd.bodies[near];
        if (is_obstacle(context, world, near) &&
            path_clearance(path, half, other->pose, half_size(other),
                           ground_of(context, world, near)) < length) {
            return false;
        }
    }
    return true;
}

INLINE float to_next_zone(const DriveMap *map, const Route *route) {
    return next_zone(map, route, route->s).from - route->s;
}

// Notes a change if the route's lanes end soon, and a neighbour goes on.
static void look_for_way_out(const DriveMap *map, Route *route) {
    float start = 0;
    for (int i = 0; i < route->count && start < route->s + WAY_OUT_RANGE; i++) {
        const Lane *lane = &map->lanes[route->lanes[i]];
        FOR_EACH_OF (Neighbor, neighbor, map, lane) {
            if (neighbor->flags & WAY_OUT && start + neighbor->to > route->s &&
                start + neighbor->to < route->s + WAY_OUT_RANGE) {
                want_change(map, route, max_f(start + neighbor->from, route->s), neighbor->side);
                return;
            }
        }
        start += lane->length;
    }
}

// Makes `trial` the actor as it would begin the change. False where the road does not allow one.
static bool set_out(const DriveMap *map, Actor *trial, int side) {
    Route *route = trial->route;
    float speed = max_f(trial->body.speed, 0), s = route->s;
    Beside here = route_beside(map, route, s, side);
    float length = swerve_length(LANE_WIDTH, speed, SWERVE_SECONDS),
          to_zone = to_next_zone(map, route);
    if (to_zone < length || !may_change(route_beside(map, route, s + 0.55f * length, side))) {
        length = swerve_length(LANE_WIDTH, speed, HURRIED_SECONDS);
    }
    if (!here.neighbor || to_zone < 0.8f * length ||
        !may_change(route_beside(map, route, s + 0.35f * length, side)) ||
        !may_change(route_beside(map, route, s + 0.55f * length, side))) {
        return false;
    }
    route_begin(map, trial, here.neighbor->other, here.s);
    route_extend(map, route, route->s + ROUTE_AHEAD);
    route_project(map, trial, 0);
    route_drop_passed(map, trial);
    length = max_f(length, swerve_length(route->offset, 0, 0));
    trial->driver->swerve = (Swerve){CHANGING, .from = route->offset, .length = length};
    trial->driver->signal = -route->offset;
    trial->driver->patience = REST_AFTER_CHANGE;
    return route->length > route->s + length + SHORTEST_SWERVE &&
           map_access(map, CHANGING_LANES)[route->lanes[0]].reach > 0 &&
           to_next_zone(map, route) > max_f(length, braking_distance(speed, IDM_BRAKING) + 2);
}

static float acceleration_on(Context *context, const World *world, int slot, const Actor *actor,
                             Sight *sight) {
    Path path;
    float speed = max_f(actor->body.speed, 0);
    sample_path(world->map, actor, &(Swerve){0}, path_spacing(speed), &path);
    *sight = look_along(context, world, slot, actor, &path, FAR);
    return acceleration_for(free_term(speed, allowed_speed(&path, 1)), sight->term);
}

// Whether the way on from the new lane is about as good as that from the old one.
static bool leads_on(const World *world, int slot, Actor *trial) {
    const Route *route = world->actors[slot].route;
    if (has_row(trial)) {
        return plan_route(world->map, trial, 0) < route->goal_s - route->s + 1.5f * CHANGE_COST;
    }
    look_for_way_out(world->map, trial->route);
    return !trial->route->change_side &&
           trial->route->length - trial->route->s >= min_f(route->length - route->s, WAY_OUT_RANGE);
}

// Whether someone alongside wants this driver's lane. Then only the one behind drops back.
static bool is_swapping(const Context *context, const World *world, int slot) {
    const Actor *actor = &world->actors[slot];
    for (int i = 0; i < context->scratch.signalling_count; i++) {
        const Actor *other = &world->actors[context->scratch.signalling[i]];
        Vec off = sub(other->body.pose.at, actor->body.pose.at);
        if (other->driver->signal * actor->driver->signal < 0 && norm(off) < SHORTEST_SWERVE &&
            dot(off, actor->body.pose.facing) < 0) {
            return true;
        }
    }
    return false;
}

static Verdict try_change(Context *context, World *world, int slot, int side, Motive motive) {
    const DriveMap *map = world->map;
    Actor *actor = &world->actors[slot];
    if (!route_beside(map, actor->route, actor->route->s, side).neighbor) {
        return IMPOSSIBLE;
    }
    Trial copy;
    Actor *trial = start_trial(&copy, actor);
    if (!set_out(map, trial, side)) {
        return IMPOSSIBLE;
    }
    float speed = max_f(actor->body.speed, 0), length = trial->driver->swerve.length;
    Sight there, here;
    float gain = acceleration_on(context, world, slot, trial, &there);
    if (there.obstacle < (motive == ROUND_AN_OBSTACLE ? length + PULL_OUT_GAP : CLEAR_ROAD)) {
        return IMPOSSIBLE;
    }
    if (motive == TO_GET_ON) {
        gain -= acceleration_on(context, world, slot, actor, &here);
        if (gain < WORTH_CHANGING) {
            return IMPOSSIBLE;
        }
    }
    Path path;
    sample_path(map, trial, &trial->driver->swerve, path_spacing(speed), &path);
    if (!is_passable(context, world, slot, &path, length)) {
        return IMPOSSIBLE;
    }
    // It must not come to stand across both lanes.
    Sight on_the_way = look_along(context, world, slot, trial, &path, FAR);
    float behind = hindrance(context, world, slot, signalled_pose(trial), speed);
    if (max_f(max_f(behind, there.term), on_the_way.term) > SAFE_TERM ||
        min_f(on_the_way.room, on_the_way.queue) < 0.8f * length) {
        actor->driver->signal = motive == TO_GET_ON ? 0 : trial->driver->signal;
        actor->driver->drops_back = motive == FOR_THE_ROUTE &&
                                    (there.term > SAFE_TERM || !is_swapping(context, world, slot));
        return NO_GAP_YET;
    }
    if (motive == TO_GET_ON) {
        float relief = min_f(hindrance(context, world, slot, actor->body.pose, speed), SAFE_TERM);
        if (gain - POLITENESS * IDM_ACCELERATION * (behind - relief) < WORTH_CHANGING ||
            !leads_on(world, slot, trial)) {
            return IMPOSSIBLE;
        }
    }
    if (has_row(actor) && !trial->route->goal_known) {
        plan_route(map, trial, 0);
    }
    route_extend(map, trial->route, trial->route->s + ROUTE_AHEAD);
    // The plan may take another turn, and the new lane has lights of its own.
    sample_path(map, trial, &trial->driver->swerve, path_spacing(speed), &path);
    if (to_next_zone(map, trial->route) < length ||
        first_stop_line(context, world, trial, &path).ahead <
            braking_distance(speed, IDM_BRAKING) + actor->body.length) {
        return IMPOSSIBLE;
    }
    actor->mind->car = copy.mind.car;
    return STARTED;
}

// Tries the side that the route needs first. If it needs none, that is the left.
static Verdict try_either_side(Context *context, World *world, int slot, Motive motive) {
    int side = world->actors[slot].route->change_side < 0 ? -1 : 1;
    Verdict first = try_change(context, world, slot, side, motive);
    Verdict second = first == STARTED ? first : try_change(context, world, slot, -side, motive);
    return second > first ? second : first;
}

static bool is_free_to_overtake(const World *world, int slot) {
    const Actor *actor = &world->actors[slot];
    const Route *route = actor->route;
    return actor->driver->patience <= 0 && !route->change_side &&
           (!has_row(actor) ||
            route->goal_s - route->s > GOAL_LEAD + GOAL_SECONDS * actor->body.speed);
}

// How far a driver may go before it waits for a gap, where its lane ends; or FAR.
static float merging_point(const Actor *actor) {
    const Route *route = actor->route;
    float ahead = route->change_by - route->s - 0.55f * SHORTEST_SWERVE - MERGING_SLACK;
    bool ends = route->length < route->change_by + CLEAR_ROAD;
    return route->change_side && ends && ahead > -MERGING_SLACK && actor->driver->signal != 0 &&
                   actor->driver->swerve.kind == NO_SWERVE
               ? ahead
               : FAR;
}

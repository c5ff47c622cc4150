// Drawing goals along the lanes.

// In metres.
#define SHORTEST_GOAL 10.0f // A goal is at least this far ahead.
#define LOST_RANGE 30.0f    // An agent that is further from every lane gets no new goal.
// A lane change needs this much open line, and as much before the goal.
#define ROOM_TO_CHANGE 30.0f
// No goal should be this near before a parked car, where cars swerve round it,
#define BEFORE_PARKED 16.0f
#define BEYOND_PARKED 22.0f  // or this near beyond one.
#define DRIVEWAY_REACH 60.0f // A dead end that is shorter than this counts as a driveway.

// This share of the goals is put on another lane, where that is possible.
#define ON_ANOTHER_LANE 0.3f
// In a lively world, this share is put in a driveway, if one is on the way.
#define IN_A_DRIVEWAY 0.25f
#define SECONDS_TO_CHANGE 3.5f // At speed, a lane change needs the distance driven in this time.
#define MOST_CHANGES 3         // The way to a goal has at most this many lane changes.
#define SCATTER_TRIES 4        // This many places beside the lane are tried for a scattered goal.

// Moves `way` on to a neighbour before `s`: always where its own lane would soon end, and else if
// `for_variety`. Returns the side, or 0. Afterwards `way->s` is abreast of `*from`.
static int change_lane_before(const DriveMap *map, Route *way, float s, float room,
                              bool for_variety, float *from) {
    const Access *access = map_access(map, CHANGING_LANES);
    const Neighbor *chosen = NULL;
    float start = 0, chosen_start = 0;
    for (int i = 0; i < way->count && start < s && !(chosen && chosen->flags & WAY_OUT); i++) {
        const Lane *lane = &map->lanes[way->lanes[i]];
        FOR_EACH_OF (Neighbor, neighbor, map, lane) {
            float begin = max_f(start + neighbor->from, way->s), end = start + neighbor->to;
            bool is_needed =
                neighbor->flags & WAY_OUT && end > begin + LEAST_WINDOW && end < s + room;
            bool will_do = for_variety && !chosen && neighbor->flags & MAY_CHANGE &&
                           min_f(end, s) > begin + room &&
                           access[neighbor->other].reach >=
                               min_f(access[way->lanes[i]].reach, ENDLESS / 2) - ROOM_TO_CHANGE;
            if (is_needed || will_do) {
                chosen = neighbor;
                chosen_start = start;
                *from = begin;
            }
        }
        start += lane->length;
    }
    if (!chosen) {
        return 0;
    }
    way->s = abreast_of(chosen, *from - chosen_start);
    way->count = 0;
    way->length = 0;
    route_append(map, way, chosen->other);
    return chosen->side;
}

// Ends the route in a short dead end that it passes before `s`, if there is one.
static void turn_into_driveway(const DriveMap *map, Actor *actor, float s, float nearest) {
    Route *route = actor->route;
    const Access *access = map_access(map, route->travel);
    float end = 0, earliest = max_f(committed_until(actor) + ASKING_RANGE,
                                    route->s + nearest - SHORTEST_GOAL);
    for (int i = 0; i + 1 < route->count && end < s; i++) {
        const Lane *lane = &map->lanes[route->lanes[i]];
        end += lane->length;
        for (int k = 0; k < lane->exit_count && end > earliest; k++) {
            int exit = map->exits[lane->first_exit + k];
            float reach = access[exit].reach;
            if (reach > SHORTEST_GOAL && reach < DRIVEWAY_REACH &&
                end + reach < s + BEFORE_THE_END) {
                route_cut(map, route, end - 0.01f);
                route_append(map, route, exit);
                route_extend(map, route, s + BEFORE_THE_END);
                return;
            }
        }
    }
}

static bool is_near_parked(const Context *context, const World *world, Pose goal) {
    FOR_EACH_FOUND (near, context, find_near(context, -1, goal.at, BEYOND_PARKED)) {
        const Body *other = &context->scratch.crowd.bodies[near];
        Pose middle = {add(goal.at, scale(goal.facing, 0.5f * (BEFORE_PARKED - BEYOND_PARKED))),
                       goal.facing};
        if (near >= world->actor_count && other->speed == 0 &&
            boxes_overlap(middle, (Vec){0.5f * (BEFORE_PARKED + BEYOND_PARKED), 1}, other->pose,
                          half_size(other))) {
            return true;
        }
    }
    return false;
}

// Puts lane changes on the way to a goal. `way` starts as the actor's route and becomes the lanes
// that lead to the goal, and `*s` the goal's place on them. Returns the metres to add to `*s` to
// get its place on the actor's route.
static float change_on_the_way(const Context *context, World *world, Actor *actor, Route *way,
                               float *s) {
    const DriveMap *map = world->map;
    bool for_variety = rng_between(&world->state.rng, 0, 1) < ON_ANOTHER_LANE;
    float room = max_f(ROOM_TO_CHANGE, SECONDS_TO_CHANGE * actor->body.speed), shift = 0, from = 0;
    for (int changes = 0, side;
         changes < MOST_CHANGES &&
         (side = change_lane_before(map, way, *s, room, for_variety && !changes, &from));
         changes++) {
        if (!changes) {
            route_extend(map, actor->route, actor->route->s + ROUTE_AHEAD);
            want_change(map, actor->route, from, side);
        }
        *s = way->s + max_f(*s - from, room);
        shift += from - way->s;
        way->s += CHANGE_RUN;
        route_extend(map, way, *s + ROOM_TO_CHANGE);
    }
    for (int i = 0; i < 8 && is_near_parked(context, world, route_spot(map, way, *s).pose); i++) {
        *s += SHORTEST_GOAL;
        route_extend(map, way, *s + BEFORE_THE_END);
    }
    if (!actor->route->change_side) {
        *actor->route = *way;
    }
    return shift;
}

static bool crosses_oncoming_lane(const DriveMap *map, Spot from, Vec to) {
    Vec way = sub(to, from.pose.at);
    int strides = 1 + (int)min_f(distance(from.pose.at, to) / IN_LANE, 16);
    for (int i = 1; i <= strides; i++) {
        Pose pose = {add(from.pose.at, scale(way, (float)i / (float)strides)), from.pose.facing};
        if (opposed_lane(map, pose, from.z)) {
            return true;
        }
    }
    return false;
}

// A place beside `spot` that the actor can drive to, or else `spot` itself. Near ones are likelier.
static Vec scatter_goal(const Context *context, World *world, const Actor *actor, Spot spot) {
    Vec left = {-spot.pose.facing.y, spot.pose.facing.x}, half = half_size(&actor->body);
    for (int i = 0; i < SCATTER_TRIES; i++) {
        float share = rng_between(&world->state.rng, -1, 1);
        float aside = context->config->goal_scatter * share * fabsf(share);
        Pose goal = {add(spot.pose.at, scale(left, aside)), spot.pose.facing};
        Pose between = {add(spot.pose.at, scale(left, 0.5f * aside)), spot.pose.facing};
        Vec swept = {half.x, half.y + 0.5f * fabsf(aside)};
        if (!box_meets_edge(&world->map->edge_tree, between, swept, spot.z + actor->ground.lift,
                            actor->height) &&
            !crosses_oncoming_lane(world->map, spot, goal.at) &&
            !is_near_parked(context, world, goal)) {
            return goal.at;
        }
    }
    return spot.pose.at;
}

// Puts the goal a random distance ahead on the route. False if the lanes end too soon.
static bool draw_goal(const Context *context, World *world, int slot) {
    const DriveConfig *config = context->config;
    Actor *actor = &world->actors[slot];
    Route *route = actor->route, other_lanes;
    const Route *way = route;
    float s = route->s +
              rng_between(&world->state.rng, config->min_goal_distance, config->max_goal_distance),
          shift = 0;
    route_extend(world->map, route, s + BEFORE_THE_END);
    route->change_side = 0;
    if (config->lively && has_row(actor) && !context->trips &&
        rng_between(&world->state.rng, 0, 1) < IN_A_DRIVEWAY) {
        turn_into_driveway(world->map, actor, s, config->min_goal_distance);
    }
    // A car's first goal is the same whoever drives it, so that the pool changes no spawn.
    bool is_learner = actor->controller == BY_NETWORK && actor->status == ACTOR_DRIVING;
    if (may_swerve(actor) && (has_row(actor) || is_learner)) {
        other_lanes = *route;
        way = &other_lanes;
        shift = change_on_the_way(context, world, actor, &other_lanes, &s);
    }
    s = min_f(s, way->length - BEFORE_THE_END);
    if (s + shift < route->s + SHORTEST_GOAL - 0.01f) {
        return false;
    }
    Spot spot = route_spot(world->map, way, s);
    route->goal_s = s + shift;
    route->goal_known = true;
    bool scatters = config->goal_scatter > 0 && has_row(actor);
    actor->goal = scatters ? scatter_goal(context, world, actor, spot) : spot.pose.at;
    actor->goal_z = spot.z + actor->ground.lift;
    actor->goal_distance = distance(actor->body.pose.at, actor->goal);
    return true;
}

INLINE bool has_logged_goal(const DriveMap *map, const Actor *actor) {
    return actor->object >= 0 && distance(actor->goal, map->objects[actor->object].goal) == 0;
}

// Whether a car has passed its goal for good: at the end of the lanes, or as one that changes
// lanes. That is easily done on another lane, and the way back is long.
INLINE bool has_missed_goal(const DriveMap *map, const Actor *actor) {
    const Route *route = actor->route;
    Vec to_goal = sub(actor->goal, actor->body.pose.at);
    bool is_at_end = route->s >= route->length;
    bool is_well_past =
        may_swerve(actor) && !route->change_side && route->s > route->goal_s + GOAL_MISSED / 2;
    // A logged goal may lie beyond the end of the lanes, but a drawn one is on a lane.
    bool is_cut_off = is_at_end && !has_logged_goal(map, actor) && norm(to_goal) > GOAL_MISSED;
    return route->count &&
           (is_cut_off || ((is_well_past || is_at_end) && dot(to_goal, route->facing) < 0));
}

// Whether the reactive driver has come to the end of the road without reaching its goal.
INLINE bool is_stranded(const Actor *actor) {
    return actor->controller == BY_ADVICE && is_at_dead_end(actor);
}

static bool draw_next_goal(const Context *context, World *world, Actor *actor) {
    actor->driver->course = ALONG_LANES;
    track_route(world->map, actor, false, LOST_RANGE);
    if (!actor->route->count || !draw_goal(context, world, (int)(actor - world->actors))) {
        return false;
    }
    if (actor->controller == BY_ADVICE) {
        *shown_route(context, actor) = *actor->route;
    }
    return true;
}

// Keeping an actor's place on its route up to date.

#define ON_ROUTE 2.0f     // further off the centre line, an actor looks for another lane
#define LANE_RANGE 5.0f   // and further than this, it is on none
#define HEADING_COST 8.0f // square metres, for a lane at right angles
#define GOAL_MISSED 10.0f // this far past its goal, one who can change lanes plans anew

// Moves `s` to the foot of the actor's position. False if that leaves it off its route, and off
// the way that it may have taken beside that.
static bool route_project(const DriveMap *map, Actor *actor, float swerve) {
    Route *route = actor->route;
    Pose pose = actor->body.pose;
    Vec seen = {0, 0};
    for (int pass = 0; pass < 2; pass++) {
        Pose foot = route_pose(map, route, route->s, &actor->route->guesses.here);
        seen = seen_from(foot.facing, sub(pose.at, foot.at));
        route->s = clamp_f(route->s + seen.x, -FAR, FAR);
        route->offset = seen.y;
        route->facing = foot.facing;
    }
    return min_f(fabsf(seen.y), fabsf(seen.y - swerve)) < ON_ROUTE && fabsf(seen.x) < 1 &&
           route->s > -1 && route->s < route->length + 1 && dot(route->facing, pose.facing) > 0;
}

// A driver cannot take other turns up to here, as it has been granted them or is too fast.
INLINE float committed_until(const Actor *actor) {
    return max_f(actor->driver->way.granted,
                 actor->route->s + braking_distance(actor->body.speed, PLANNED_BRAKING));
}

// Brings an actor's route up to date after it has moved, and finds a new one if it has left it.
static void track_route(const DriveMap *map, Actor *actor, bool has_goal, float range) {
    Route *route = actor->route;
    Pose pose = actor->body.pose;
    if (!route->count || !route_project(map, actor, swerve_offset(&actor->driver->swerve, 0))) {
        const LanePoint *point =
            map_nearest_lane(map, pose, actor_ground_z(actor), range, HEADING_COST);
        if (!point) {
            route->count = 0;
            return;
        }
        float s = segment_nearest_s(point, pose.at), start = 0;
        int index = 0;
        while (index < min_i(route->count, 4) && route->lanes[index] != point->lane) {
            start += map->lanes[route->lanes[index++]].length;
        }
        if (index < min_i(route->count, 4)) {
            route->s = start + s;
        } else {
            route_begin(map, actor, point->lane, s);
        }
        actor->route->guesses.here = (int32_t)(point - map->lane_points);
        route->facing = point->pose.facing;
        route->offset = cross(point->pose.facing, sub(pose.at, point->pose.at));
    }
    route_drop_passed(map, actor);
    if (route->travel == CHANGING_LANES &&
        route->s > (route->change_side ? route->change_by : route->goal_s + GOAL_MISSED)) {
        route->goal_known = route->change_side = 0;
    }
    if (has_goal && !route->goal_known) {
        plan_route(map, actor, committed_until(actor));
    }
    route_extend(map, route, route->s + ROUTE_AHEAD);
}

// Whether the agents' observations or rewards depend on their lanes. Under the route task, an
// agent observes its itinerary in their place.
INLINE bool shows_lanes(const Context *context) {
    return (observes_way(context->config) && !context->trips) || context->pays_for_lanes;
}

// Whether anything needs the agents' lanes. Following them is not free.
static bool uses_lanes(const Context *context, const World *world) {
    const DriveConfig *config = context->config;
    return shows_lanes(context) || config->goal_behavior == DRIVE_NEW_GOAL || world->outlasts_log ||
           ((config->reactive_traffic || config->lively) && world->spawned);
}

// The route that an actor observes and is paid by. While the reactive driver advises an agent, that
// driver moves the agent's route to the lanes that it means to take. The agent must not be shown
// those plans, so its episode then keeps a guide of its own.
INLINE Route *shown_route(const Context *context, const Actor *actor) {
    return actor->controller == BY_ADVICE ? &episode_of(context, actor)->guide : actor->route;
}

// Brings a route that no driver has plans for up to date with an actor's place and goal.
RARE void track_guide(const DriveMap *map, const Actor *actor, Route *guide) {
    Actor guided = *actor;
    guided.route = guide;
    guided.driver = &(Driver){.course = actor->driver->course};
    track_route(map, &guided, true, LANE_RANGE);
}

// For an agent that has moved, or has a new goal, in a world that uses lanes.
INLINE void track_agent(const Context *context, const DriveMap *map, Actor *agent) {
    track_route(map, agent, true, LANE_RANGE);
    if (agent->controller == BY_ADVICE && shows_lanes(context)) {
        track_guide(map, agent, shown_route(context, agent));
    }
}

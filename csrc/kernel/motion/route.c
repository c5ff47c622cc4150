// Routes: an actor's place on the lane graph, and the lanes ahead of it.

#define ROUTE_AHEAD 250.0f
#define ON_ROUTE 2.0f     // further off the centre line, an actor looks for another lane
#define LANE_RANGE 5.0f   // and further than this, it is on none
#define HEADING_COST 8.0f // square metres, for a lane at right angles
#define SEARCH_NODES 192
#define MISS_COST 4.0f // metres of detour that a metre nearer to the goal is worth

typedef struct Spot {
    Pose pose;
    float z, speed_limit;
} Spot;

// Walks forwards along a route. Past its end, it carries straight on.
typedef struct RouteCursor {
    int index;
    float start;
} RouteCursor;

INLINE Spot route_seek(const DriveMap *map, const Route *route, RouteCursor *cursor, float s) {
    const Lane *lane = &map->lanes[route->lanes[cursor->index]];
    while (s > cursor->start + lane->length && cursor->index + 1 < route->count) {
        cursor->start += lane->length;
        lane = &map->lanes[route->lanes[++cursor->index]];
    }
    s -= cursor->start;
    const LanePoint *point = lane_segment(map, lane, s);
    return (Spot){segment_pose(point, s), segment_z(point, s), lane->speed_limit};
}

static Spot route_spot(const DriveMap *map, const Route *route, float s) {
    return route_seek(map, route, &(RouteCursor){0}, s);
}

static void route_append(const DriveMap *map, Route *route, int lane) {
    route->lanes[route->count++] = lane;
    route->length += map->lanes[lane].length;
}

static void route_begin(const DriveMap *map, Actor *actor, int lane, float s) {
    Route *route = &actor->route;
    route->count = route->goal_known = 0;
    route->length = 0;
    route->s = s;
    route_append(map, route, lane);
    way_forget(&actor->way);
}

INLINE bool concerns(const Conflict *conflict, const Route *route) {
    return !conflict->needs_passing || route->travel != KEEPING_LANE;
}

static bool is_on_route(const Route *route, int lane) {
    bool found = false;
    for (int i = 0; i < route->count; i++) {
        found |= route->lanes[i] == lane;
    }
    return found;
}

// Takes random turns until the route is `length` long. Given a choice, it avoids dead ends and
// going round in circles.
static void route_extend(const DriveMap *map, Route *route, float length) {
    const Access *access = map_access(map, route->travel);
    while (route->length < length && route->count < ROUTE_CAPACITY) {
        const Lane *lane = &map->lanes[route->lanes[route->count - 1]];
        const int32_t *exits = &map->exits[lane->first_exit];
        float needed = access[route->lanes[route->count - 1]].least_exit_reach;
        int choice = -1;
        if (needed <= 0) {
            return;
        }
        float best_score = -FAR;
        for (int i = 0; i < lane->exit_count; i++) {
            const Lane *exit = &map->lanes[exits[i]];
            int after = exit->exit_count == 1 ? map->exits[exit->first_exit] : exits[i];
            float score = rng_between(&route->rng, 0, 1) -
                          (lane->exit_count > 1 && is_on_route(route, after));
            if (access[exits[i]].reach >= needed && score > best_score) {
                best_score = score;
                choice = exits[i];
            }
        }
        if (choice < 0) {
            return;
        }
        route_append(map, route, choice);
    }
}

static void route_drop_passed(const DriveMap *map, Actor *actor) {
    Route *route = &actor->route;
    while (route->count > 1 && route->s > map->lanes[route->lanes[0]].length) {
        float length = map->lanes[route->lanes[0]].length;
        route->s -= length;
        route->length -= length;
        route->goal_s -= length;
        way_shift(&actor->way, length);
        memmove(route->lanes, route->lanes + 1, (size_t)--route->count * sizeof *route->lanes);
    }
}

typedef struct SearchNode {
    float start, estimate; // metres to the lane's start; those plus the straight line to the goal
    int32_t lane, parent, depth;
} SearchNode;

// How near a lane comes to the goal beyond `from`, and where.
static float lane_miss(const DriveMap *map, const Lane *lane, const Actor *actor, float from,
                       float *where) {
    float best = FAR;
    for (int i = 0; i + 1 < lane->point_count; i++) {
        const LanePoint *point = &map->lane_points[lane->first_point + i];
        float s = max_f(segment_nearest_s(point, actor->goal), from);
        Vec off = sub(segment_pose(point, s).at, actor->goal);
        float miss = dot(off, off) + square(point->z + actor->ground.lift - actor->goal_z);
        if (point[1].s >= from && miss < best) {
            best = miss;
            *where = s;
        }
    }
    return sqrtf(best);
}

// A* from the route's first lane. Logged goals often lie off the graph, or a lane change away,
// so it looks for the best balance of a short way and a near miss.
static void plan_route(const DriveMap *map, Actor *actor) {
    Route *route = &actor->route;
    SearchNode nodes[SEARCH_NODES];
    nodes[0] = (SearchNode){0, 0, route->lanes[0], -1, 1};
    int count = 1, best = 0;
    float best_cost = INFINITY, from = route->s;
    route->goal_s = from;
    for (;;) {
        int next = 0;
        for (int i = 1; i < count; i++) {
            next = nodes[i].estimate < nodes[next].estimate ? i : next;
        }
        SearchNode node = nodes[next];
        if (!(node.estimate < best_cost)) {
            break;
        }
        nodes[next].estimate = INFINITY;
        const Lane *lane = &map->lanes[node.lane];
        float where = 0, miss = lane_miss(map, lane, actor, next ? 0 : from, &where);
        if (node.start + where + MISS_COST * miss < best_cost) {
            best_cost = node.start + where + MISS_COST * miss;
            best = next;
            route->goal_s = node.start + where;
        }
        for (int k = 0; k < lane->exit_count && node.depth < ROUTE_CAPACITY; k++) {
            int exit = map->exits[lane->first_exit + k], known = 1;
            while (known < count && nodes[known].lane != exit) {
                known++;
            }
            if (known == count && count < SEARCH_NODES) {
                Vec entry = map->lane_points[map->lanes[exit].first_point].pose.at;
                float start = node.start + lane->length;
                nodes[count++] = (SearchNode){start, start + distance(entry, actor->goal), exit,
                                              next, node.depth + 1};
            }
        }
    }
    route->count = nodes[best].depth;
    route->length = nodes[best].start + map->lanes[nodes[best].lane].length;
    route->goal_known = true;
    for (int i = best; i >= 0; i = nodes[i].parent) {
        route->lanes[nodes[i].depth - 1] = nodes[i].lane;
    }
}

// Moves `s` to the foot of the actor's position. False if that leaves it off its route.
static bool route_project(const DriveMap *map, Route *route, Pose pose) {
    Vec seen = {0, 0};
    for (int pass = 0; pass < 2; pass++) {
        Spot spot = route_spot(map, route, route->s);
        seen = seen_from(spot.pose.facing, sub(pose.at, spot.pose.at));
        route->s = clamp_f(route->s + seen.x, -FAR, FAR);
        route->offset = seen.y;
        route->facing = spot.pose.facing;
    }
    return fabsf(seen.y) < ON_ROUTE && fabsf(seen.x) < 1 && route->s > -1 &&
           route->s < route->length + 1 && dot(route->facing, pose.facing) > 0;
}

// Brings an actor's route up to date after it has moved, and finds a new one if it has left it.
static void track_route(const DriveMap *map, Actor *actor, bool has_goal, float range) {
    Route *route = &actor->route;
    Pose pose = actor->body.pose;
    if (!route->count || !route_project(map, route, pose)) {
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
        route->facing = point->pose.facing;
        route->offset = cross(point->pose.facing, sub(pose.at, point->pose.at));
    }
    route_drop_passed(map, actor);
    if (has_goal && !route->goal_known) {
        plan_route(map, actor);
    }
    route_extend(map, route, route->s + ROUTE_AHEAD);
}

// Whether anything needs the lanes of the rows. Following them is not free.
static bool uses_lanes(const Context *context, const World *world) {
    const DriveConfig *config = context->config;
    return config->observe_lanes || config->goal_behavior == DRIVE_NEW_GOAL ||
           (config->idm && world->spawned) || is_paid(config, DRIVE_TERM_LANE_ALIGNMENT) ||
           is_paid(config, DRIVE_TERM_LANE_CENTER) || is_paid(config, DRIVE_TERM_SPEED_LIMIT);
}

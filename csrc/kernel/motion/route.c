// Routes: an actor's place on the lane graph, and the lanes ahead of it.

#define ROUTE_AHEAD 250.0f
#define LONG_OVERHANG 3.0f
#define BEFORE_THE_END 4.0f // A goal is at least this many metres before the end of the lanes.

typedef struct Spot {
    Pose pose;
    float z, speed_limit;
} Spot;

// Walks forwards along a route. Past its end, it carries straight on.
typedef struct RouteCursor {
    int index;
    float start;
} RouteCursor;

INLINE const Lane *seek_lane(const DriveMap *map, const Route *route, RouteCursor *cursor,
                             float s) {
    const Lane *lane = &map->lanes[route->lanes[cursor->index]];
    while (s > cursor->start + lane->length && cursor->index + 1 < route->count) {
        cursor->start += lane->length;
        lane = &map->lanes[route->lanes[++cursor->index]];
    }
    return lane;
}

INLINE Spot route_seek(const DriveMap *map, const Route *route, RouteCursor *cursor, float s) {
    const Lane *lane = seek_lane(map, route, cursor, s);
    s -= cursor->start;
    const LanePoint *point = lane_segment(map, lane, s);
    return (Spot){segment_pose(point, s), segment_z(point, s), lane->speed_limit};
}

static Spot route_spot(const DriveMap *map, const Route *route, float s) {
    return route_seek(map, route, &(RouteCursor){0}, s);
}

// For a place that is looked up on every step. `guess` is one of the actor's SegmentGuesses.
INLINE Pose route_pose(const DriveMap *map, const Route *route, float s, int32_t *guess) {
    RouteCursor cursor = {0};
    const Lane *lane = seek_lane(map, route, &cursor, s);
    s -= cursor.start;
    return segment_pose(guessed_segment(map, lane, s, guess), s);
}

static void route_append(const DriveMap *map, Route *route, int lane) {
    route->lanes[route->count++] = lane;
    route->length += map->lanes[lane].length;
}

static void route_begin(const DriveMap *map, Actor *actor, int lane, float s) {
    Route *route = actor->route;
    route->count = route->goal_known = route->change_side = 0;
    route->length = 0;
    route->s = s;
    route_append(map, route, lane);
    way_forget(&actor->driver->way);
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
        const Access *last = &access[route->lanes[route->count - 1]];
        int32_t number = (int32_t)(last - map->accesses) + 1;
        if (number == route->guesses.dead_end || last->least_exit_reach <= 0) {
            route->guesses.dead_end = number;
            return;
        }
        const Lane *lane = &map->lanes[route->lanes[route->count - 1]];
        const int32_t *exits = &map->exits[lane->first_exit];
        float needed = last->least_exit_reach;
        int choice = -1;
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

// Conflicts are worked out for cars. This is how much further a vehicle reaches at either end.
INLINE float overhang(const Route *route) {
    return route->travel == LONG_VEHICLE ? LONG_OVERHANG : 0;
}

// Forgets the lanes that begin beyond `s`, and returns where the last one that is left begins.
static float route_cut(const DriveMap *map, Route *route, float s) {
    RouteCursor cursor = {0};
    const Lane *last = seek_lane(map, route, &cursor, s);
    route->count = cursor.index + 1;
    route->length = cursor.start + last->length;
    route->change_side = route->change_from < route->length ? route->change_side : 0;
    return cursor.start;
}

// What lies beside a place on a route.
typedef struct Beside {
    const Neighbor *neighbor; // NULL for nothing
    float s;                  // on the other lane
    float to;                 // where that stretch ends, on the route
} Beside;

static Beside route_beside(const DriveMap *map, const Route *route, float s, int side) {
    RouteCursor cursor = {0};
    const Lane *lane = seek_lane(map, route, &cursor, s);
    s -= cursor.start;
    FOR_EACH_OF (Neighbor, neighbor, map, lane) {
        if (neighbor->side == side && neighbor->from <= s && s <= neighbor->to) {
            return (Beside){neighbor, abreast_of(neighbor, s), cursor.start + neighbor->to};
        }
    }
    return (Beside){0};
}

INLINE bool may_change(Beside beside) {
    return beside.neighbor && beside.neighbor->flags & MAY_CHANGE;
}

// Notes that the way on needs a change from `from` on. It may be made as far as the line is open.
static void want_change(const DriveMap *map, Route *route, float from, int side) {
    route->change_side = side;
    route->change_from = route->change_by = from;
    for (int i = 0; i < route->count; i++) {
        Beside beside = route_beside(map, route, route->change_by + 0.01f, side);
        if (!may_change(beside)) {
            break;
        }
        route->change_by = beside.to;
    }
}

static void route_drop_passed(const DriveMap *map, Actor *actor) {
    Route *route = actor->route;
    while (route->count > 1 && route->s > map->lanes[route->lanes[0]].length + overhang(route)) {
        float length = map->lanes[route->lanes[0]].length;
        route->s -= length;
        route->length -= length;
        route->goal_s -= length;
        route->change_from -= route->change_side ? length : 0;
        route->change_by -= route->change_side ? length : 0;
        way_shift(&actor->driver->way, length);
        memmove(route->lanes, route->lanes + 1, (size_t)--route->count * sizeof *route->lanes);
    }
}

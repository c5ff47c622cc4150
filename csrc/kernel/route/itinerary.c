// Laying out an itinerary (world/itinerary.h), and finding places on it.

// In metres.
#define ITINERARY_AHEAD 200.0f // It is laid out this far ahead of the agent,
#define ITINERARY_BEHIND 20.0f // and kept this far behind it.
#define SHIFT_FADES_IN 20.0f   // A lane change is spread over this distance.
#define LINKED_GAP 0.8f        // Stretches that meet within this go on from one another.
#define FORK_VIEW 20.0f        // The straightest of several exits is judged this far along it.
#define ENDLESS_PIECE 10000.0f // On a map without lanes, the last piece runs on for this long.

typedef struct Waypoint {
    Vec at;
    int lane; // -1 on a straight piece
    float s;  // along that lane
} Waypoint;

INLINE Vec unshifted_point(const DriveMap *map, int lane, const Stretch *stretch, float along) {
    if (lane < 0) {
        return add(stretch->start, scale(stretch->along, along));
    }
    float s = stretch->from + along;
    return segment_pose(lane_segment(map, &map->lanes[lane], s), s).at;
}

INLINE Vec shift_at(const Stretch *stretch, float along) {
    return scale(stretch->shift, 1 - ease((stretch->faded + along) / SHIFT_FADES_IN));
}

// Before its start and beyond its end, an itinerary runs straight on.
static Waypoint waypoint_at(const DriveMap *map, const Itinerary *itinerary, float s) {
    int index = 0;
    while (index + 1 < itinerary->count && s > itinerary->stretches[index].length) {
        s -= itinerary->stretches[index++].length;
    }
    const Stretch *stretch = &itinerary->stretches[index];
    int lane = itinerary->lanes[index];
    return (Waypoint){add(unshifted_point(map, lane, stretch, s), shift_at(stretch, s)), lane,
                      stretch->from + s};
}

// The direction of the chord from `span` metres before a place to as many after it.
static Vec itinerary_direction(const DriveMap *map, const Itinerary *itinerary, float s,
                               float span) {
    Vec chord =
        sub(waypoint_at(map, itinerary, s + span).at, waypoint_at(map, itinerary, s - span).at);
    return unit(chord, (Vec){1, 0});
}

static float waypoint_ground(const DriveMap *map, Waypoint point, float otherwise) {
    if (point.lane < 0) {
        return otherwise;
    }
    const Lane *lane = &map->lanes[point.lane];
    return segment_z(lane_segment(map, lane, point.s), clamp_f(point.s, 0, lane->length));
}

static void add_stretch(const DriveMap *map, Itinerary *itinerary, int lane, Stretch stretch) {
    if (itinerary->count) {
        int last_lane = itinerary->lanes[itinerary->count - 1];
        const Stretch *last = &itinerary->stretches[itinerary->count - 1];
        Vec gap = sub(unshifted_point(map, last_lane, last, last->length),
                      unshifted_point(map, lane, &stretch, 0));
        bool goes_on = norm(gap) < LINKED_GAP && last_lane >= 0;
        stretch.shift = goes_on ? last->shift : add(gap, shift_at(last, last->length));
        stretch.faded = goes_on ? min_f(last->faded + last->length, SHIFT_FADES_IN) : 0;
    }
    itinerary->lanes[itinerary->count] = lane;
    itinerary->stretches[itinerary->count++] = stretch;
    itinerary->length += stretch.length;
}

static void add_straight_piece(const DriveMap *map, Itinerary *itinerary, Vec start, Vec end,
                               bool endless) {
    add_stretch(map, itinerary, -1,
                (Stretch){.length = endless ? ENDLESS_PIECE : distance(start, end),
                          .start = start,
                          .along = unit(sub(end, start), (Vec){1, 0})});
}

// Adds a lane from `from` metres on. If the lane ends soon, a drawn itinerary changes to the
// neighbour that leads further.
static void add_rest_of_lane(const DriveMap *map, Itinerary *itinerary, int index, float from) {
    const Lane *lane = &map->lanes[index];
    float to = lane->length;
    itinerary->next_lane = 0;
    FOR_EACH_OF (Neighbor, neighbor, map, lane) {
        float start = max_f(neighbor->from, from) + 1;
        if (itinerary->drawn && itinerary->travel == CHANGING_LANES && neighbor->flags & WAY_OUT &&
            neighbor->to > start + LEAST_WINDOW && start < to) {
            to = start;
            itinerary->next_lane = 1 + neighbor->other;
            itinerary->next_from = abreast_of(neighbor, start);
        }
    }
    add_stretch(map, itinerary, index, (Stretch){.from = from, .length = max_f(to - from, 0)});
}

// Adds the log's next visit. The last one is followed to the end of its lane, so that the route
// does not show the agent where its log ends.
static void add_visit(const DriveMap *map, Itinerary *itinerary) {
    const Visit *visit = &map->visits[itinerary->next_visit++];
    bool is_last = !--itinerary->visits_left;
    if (visit->lane < 0) {
        add_straight_piece(map, itinerary, visit->start, visit->end, is_last);
    } else if (is_last) {
        add_rest_of_lane(map, itinerary, visit->lane, visit->from);
    } else {
        add_stretch(map, itinerary, visit->lane,
                    (Stretch){.from = visit->from, .length = max_f(visit->to - visit->from, 0)});
    }
}

// The exit that turns least, or -1 at a dead end. A closed lane is taken only if no other is open.
static int straightest_exit(const DriveMap *map, int index) {
    const Lane *lane = &map->lanes[index];
    Pose end = map->lane_points[lane->first_point + lane->point_count - 1].pose;
    int choice = -1;
    float best = -FAR;
    for (int i = 0; i < lane->exit_count; i++) {
        int exit = map->exits[lane->first_exit + i];
        Vec facing = lane_segment(map, &map->lanes[exit], FORK_VIEW)->pose.facing;
        float merit =
            dot(end.facing, facing) - (map_access(map, CHANGING_LANES)[exit].reach > 0 ? 0 : 2);
        choice = merit > best ? exit : choice;
        best = max_f(merit, best);
    }
    return choice;
}

// A random exit, or -1. It is picked as the traffic's are, which avoids dead ends and circles.
static int random_exit(const DriveMap *map, Itinerary *itinerary) {
    Route route = {.rng = itinerary->rng, .travel = itinerary->travel};
    for (int i = 0; i < itinerary->count; i++) {
        if (itinerary->lanes[i] >= 0) {
            route.lanes[route.count++] = itinerary->lanes[i];
        }
    }
    int known = route.count;
    route_extend(map, &route, 1e-6f);
    itinerary->rng = route.rng;
    return route.count > known ? route.lanes[known] : -1;
}

static void extend_itinerary(const DriveMap *map, Itinerary *itinerary) {
    while (!itinerary->ends && itinerary->count < MOST_STRETCHES &&
           itinerary->length < itinerary->s + ITINERARY_AHEAD) {
        if (itinerary->visits_left) {
            add_visit(map, itinerary);
        } else if (itinerary->next_lane) {
            add_rest_of_lane(map, itinerary, itinerary->next_lane - 1, itinerary->next_from);
        } else {
            int last = itinerary->lanes[itinerary->count - 1];
            int exit = last < 0           ? -1
                       : itinerary->drawn ? random_exit(map, itinerary)
                                          : straightest_exit(map, last);
            itinerary->ends = exit < 0;
            if (exit >= 0) {
                add_rest_of_lane(map, itinerary, exit, 0);
            }
        }
    }
}

// Moves `s` abreast of `at`, drops the stretches far behind and adds new ones ahead. Returns the
// metres that `s` gained.
static float follow_itinerary(const DriveMap *map, Itinerary *itinerary, Vec at) {
    float before = itinerary->s;
    for (int pass = 0; pass < 4; pass++) {
        itinerary->facing = itinerary_direction(map, itinerary, itinerary->s, 1);
        Vec seen =
            seen_from(itinerary->facing, sub(at, waypoint_at(map, itinerary, itinerary->s).at));
        itinerary->s = clamp_f(itinerary->s + seen.x, -FAR, FAR);
        itinerary->offset = seen.y;
        if (fabsf(seen.x) < 0.05f) {
            break;
        }
    }
    float gain = itinerary->s - before;
    while (itinerary->count > 1 &&
           itinerary->s > itinerary->stretches[0].length + ITINERARY_BEHIND) {
        size_t left = (size_t)--itinerary->count;
        itinerary->s -= itinerary->stretches[0].length;
        itinerary->length -= itinerary->stretches[0].length;
        memmove(itinerary->lanes, itinerary->lanes + 1, left * sizeof *itinerary->lanes);
        memmove(itinerary->stretches, itinerary->stretches + 1, left * sizeof(Stretch));
    }
    extend_itinerary(map, itinerary);
    return gain;
}

// Begins an itinerary with the lanes of an actor's route that start within `ahead` metres, and with
// the lane change that the route needs there. Off the lanes, it is the straight line to the goal.
static void itinerary_from_route(const DriveMap *map, const Actor *actor, float ahead,
                                 Itinerary *itinerary) {
    const Route *route = actor->route;
    Pose pose = actor->body.pose;
    itinerary->travel = route->travel;
    if (!route->count) {
        Vec towards = unit(sub(actor->goal, pose.at), pose.facing);
        add_straight_piece(map, itinerary, pose.at, add(pose.at, towards), true);
    }
    float change_at = max_f(route->change_from, route->s) + 0.01f, start = 0;
    Beside beside = route->count && route->change_side && change_at < route->s + ahead
                        ? route_beside(map, route, change_at, route->change_side)
                        : (Beside){0};
    for (int i = 0; i < min_i(route->count, MOST_STRETCHES) && start < route->s + ahead &&
                    !itinerary->next_lane;
         i++) {
        float length = map->lanes[route->lanes[i]].length;
        if (beside.neighbor && change_at < start + length) {
            add_stretch(map, itinerary, route->lanes[i], (Stretch){.length = change_at - start});
            itinerary->next_lane = 1 + beside.neighbor->other;
            itinerary->next_from = beside.s;
        } else {
            add_rest_of_lane(map, itinerary, route->lanes[i], i ? 0 : clamp_f(route->s, 0, length));
            itinerary->s = i ? itinerary->s : -itinerary->stretches[0].from;
        }
        start += length;
    }
    itinerary->s += route->count ? route->s : 0;
    if (!itinerary->count) {
        add_rest_of_lane(map, itinerary, route->lanes[0], 0);
    }
    extend_itinerary(map, itinerary);
    follow_itinerary(map, itinerary, pose.at);
}

// Whether an itinerary from a snapshot can be on this map.
static bool itinerary_fits(const DriveMap *map, const Itinerary *itinerary) {
    const MapCounts *count = &map->header.count;
    bool fits = itinerary->count && itinerary->next_lane <= count->lanes &&
                itinerary->next_visit + itinerary->visits_left <= count->visits;
    for (int i = 0; i < itinerary->count; i++) {
        fits &= itinerary->lanes[i] < count->lanes;
    }
    return fits;
}

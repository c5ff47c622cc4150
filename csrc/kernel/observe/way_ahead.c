// The way ahead of an actor as the route block samples it, and the corridor that it will drive in.
//
// Units are metres and seconds.

#define SHORTEST_VIEW 36.0f // The way is sampled over this distance,
#define VIEW_SECONDS 3.5f   // plus what the agent drives in this time.
#define CORRIDOR_RUN 16.0f  // The corridor leads from the agent onto its lane within this distance.

typedef struct WayAhead {
    Path path;
    float offset;              // The agent is this far to the left of the path.
    float change, change_from; // From there on, it should move this far to the left.
} WayAhead;

INLINE void sample_itinerary(const DriveMap *map, const Itinerary *itinerary, float ground,
                             Path *path) {
    int index = 0;
    float start = 0;
    const LanePoint *point = NULL;
    for (int i = 0; i <= PATH_STEPS; i++) {
        float s = itinerary->s + (float)i * path->spacing;
        while (index + 1 < itinerary->count && s > start + itinerary->stretches[index].length) {
            start += itinerary->stretches[index++].length;
            point = NULL;
        }
        const Stretch *stretch = &itinerary->stretches[index];
        Vec at = add(stretch->start, scale(stretch->along, s - start));
        path->speed_limit[i] = LIMIT_OFF_LANES;
        if (itinerary->lanes[index] >= 0) {
            const Lane *lane = &map->lanes[itinerary->lanes[index]];
            float on_lane = stretch->from + s - start;
            point = point && on_lane < point[1].s ? point : lane_segment(map, lane, on_lane);
            at = segment_pose(point, on_lane).at;
            ground = point->z;
            path->speed_limit[i] = lane->speed_limit;
        }
        at = add(at, shift_at(stretch, s - start));
        path->x[i] = at.x;
        path->y[i] = at.y;
        path->z[i] = ground;
    }
}

// Off all lanes, the way is the straight line to the goal.
INLINE void sample_way(const Context *context, const DriveMap *map, const Actor *actor,
                       WayAhead *way) {
    const Trip *trip = trip_of(context, actor);
    const Route *route = shown_route(context, actor);
    Path *path = &way->path;
    float view = SHORTEST_VIEW + VIEW_SECONDS * max_f(actor->body.speed, 0);
    path->spacing = min_f(view, MAX_PATH_LENGTH) / PATH_STEPS;
    way->offset = trip ? trip->itinerary.offset : route->count ? route->offset : 0;
    way->change = way->change_from = 0;
    if (trip) {
        sample_itinerary(map, &trip->itinerary, actor_ground_z(actor), path);
    } else if (route->count) {
        sample_route(map, route, 1, &(Swerve){0}, path);
    } else {
        Pose pose = actor->body.pose;
        Vec stride = scale(unit(sub(actor->goal, pose.at), pose.facing), path->spacing);
        for (int i = 0; i <= PATH_STEPS; i++) {
            path->x[i] = pose.at.x + (float)i * stride.x;
            path->y[i] = pose.at.y + (float)i * stride.y;
            path->z[i] = actor_ground_z(actor);
            path->speed_limit[i] = LIMIT_OFF_LANES;
        }
    }
    find_directions(path);
    if (!trip && route->count && route->change_side) {
        float s = max_f(route->s, route->change_from) + 0.01f;
        Beside beside = route_beside(map, route, s, route->change_side);
        if (beside.neighbor) {
            const Lane *other = &map->lanes[beside.neighbor->other];
            Pose there = segment_pose(lane_segment(map, other, beside.s), beside.s);
            way->change = cross(there.facing, sub(there.at, route_spot(map, route, s).pose.at));
            way->change_from = s - route->s;
        }
    }
}

INLINE Wide wide_ease(Wide share) {
    share = wide_clamp(share, 0, 1);
    return share * share * (3 - 2 * share);
}

// Moves the path to where the agent will drive: from its own place onto its lane, and then `change`
// metres to the left.
INLINE void make_corridor(const WayAhead *way, float change, Path *corridor) {
    const Path *path = &way->path;
    *corridor = *path;
    corridor->cos[PATH_STEPS] = path->cos[PATH_STEPS - 1];
    corridor->sin[PATH_STEPS] = path->sin[PATH_STEPS - 1];
    for (int i = 0; i <= PATH_STEPS; i += VECTOR_WIDTH) {
        Wide ahead = __builtin_convertvector(WIDE_INDICES + i, Wide) * path->spacing;
        Wide left = way->offset * (1 - wide_ease(ahead / CORRIDOR_RUN)) +
                    change * wide_ease((ahead - way->change_from) / CORRIDOR_RUN);
        wide_store(corridor->x + i, wide_load(path->x + i) - left * wide_load(corridor->sin + i));
        wide_store(corridor->y + i, wide_load(path->y + i) + left * wide_load(corridor->cos + i));
    }
}

INLINE float closeness_of(float gap) {
    return CLOSENESS_SCALE / (CLOSENESS_SCALE + max_f(gap, 0));
}

// The braking that sheds `speed` within a gap.
INLINE float braking_within(float gap, float speed) {
    return square(max_f(speed, 0)) / (2 * max_f(gap, 0.1f));
}

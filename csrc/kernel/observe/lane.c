// The lane block: where a row is on its lane, and the way to its goal.

#define NEAR_WAYPOINT 10.0f
#define FAR_WAYPOINT 30.0f

// Where the way needs a lane change, it is shown on the other lane from there on.
INLINE Vec way_point(const DriveMap *map, const Route *route, float s, int32_t *guess) {
    float abreast = min_f(s, route->change_by - 0.01f);
    Beside beside = route->change_side && s > route->change_from
                        ? route_beside(map, route, abreast, route->change_side)
                        : (Beside){0};
    if (!beside.neighbor) {
        return route_pose(map, route, s, guess).at;
    }
    s = beside.s + (s - abreast);
    return segment_pose(lane_segment(map, &map->lanes[beside.neighbor->other], s), s).at;
}

// The point so far along the route, or the goal if that comes first, as the actor sees it.
INLINE Vec waypoint(const DriveMap *map, const Actor *actor, const Route *route, float ahead,
                    float to_goal, int32_t *guess) {
    Vec at = ahead < to_goal ? way_point(map, route, route->s + ahead, guess) : actor->goal;
    return seen_from(actor->body.pose.facing, sub(at, actor->body.pose.at));
}

// What the block shows. Points and the direction are as the actor sees them.
typedef struct LaneView {
    float offset, speed_limit, to_goal;
    Vec direction, near, far;
} LaneView;

INLINE void store_lane(LaneView view, float *out) {
    const float values[LANE_SIZE] = {
        [LANE_on_lane] = 1,
        [LANE_offset] = view.offset / LANE_offset_SCALE,
        [LANE_lane_cos] = view.direction.x,
        [LANE_lane_sin] = view.direction.y,
        [LANE_speed_limit] = view.speed_limit / LANE_speed_limit_SCALE,
        [LANE_route_distance] = view.to_goal / LANE_route_distance_SCALE,
        [LANE_near_x] = view.near.x * PER_UNIT(LANE_near_x),
        [LANE_near_y] = view.near.y * PER_UNIT(LANE_near_y),
        [LANE_far_x] = view.far.x * PER_UNIT(LANE_far_x),
        [LANE_far_y] = view.far.y * PER_UNIT(LANE_far_y),
    };
    for (int i = 0; i < LANE_SIZE; i++) {
        out[i] = clamp_f(values[i], -1, 1);
    }
}

static void observe_lane(const DriveMap *map, const Actor *actor, Route *route, float *out) {
    if (!route->count) {
        memset(out, 0, LANE_SIZE * sizeof *out);
        return;
    }
    float to_goal = max_f(route->goal_s - route->s, 0);
    store_lane(
        (LaneView){
            route->offset, map->lanes[route->lanes[0]].speed_limit, to_goal,
            seen_from(actor->body.pose.facing, route->facing),
            waypoint(map, actor, route, NEAR_WAYPOINT, to_goal, &route->guesses.near_waypoint),
            waypoint(map, actor, route, FAR_WAYPOINT, to_goal, &route->guesses.far_waypoint)},
        out);
}

// Under the route task. The distance is that to the lure, so it falls only where the lanes end.
static void observe_itinerary(const DriveMap *map, const Actor *actor, const Itinerary *itinerary,
                              float *out) {
    Pose pose = actor->body.pose;
    int lane = waypoint_at(map, itinerary, itinerary->s).lane;
    _Static_assert((int)FAR_WAYPOINT == (int)LURE_AHEAD, "the far waypoint is the lure");
    store_lane((LaneView){itinerary->offset,
                          lane < 0 ? LIMIT_OFF_LANES : map->lanes[lane].speed_limit,
                          clamp_f(itinerary->length - itinerary->s, 0, LURE_AHEAD),
                          seen_from(pose.facing, itinerary->facing),
                          seen_from(pose.facing,
                                    sub(point_ahead(map, itinerary, NEAR_WAYPOINT).at, pose.at)),
                          seen_from(pose.facing, sub(itinerary->lure, pose.at))},
               out);
}

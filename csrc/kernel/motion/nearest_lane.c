// The lane that a row is on, for the caller, where the step itself does not follow the lanes.
//
// It is the nearest one within LANE_RANGE, by a distance that counts heading and height as well as
// position. A search is slow, so each row notes how far every other lane was at its last one. Those
// cannot have come nearer by more than the row has moved, which mostly settles the answer. The note
// only saves time: with or without it, the answer is the same.

#define METRES_PER_TURN 2.0f // of the heading's unit vector: a right angle counts as 2.8 m
#define METRES_PER_RISE 2.0f
#define SEARCH_BEYOND 3.5f // the noted lane; a wider search is slower, and its note lasts longer
#define WIDEST_SEARCH 8.0f
#define ROUNDING_MARGIN 0.02f

INLINE float squared_gap(Vec off, Vec turn, float rise) {
    return dot(off, off) + square(METRES_PER_TURN) * dot(turn, turn) +
           square(METRES_PER_RISE * rise);
}

// The same for each segment of a block.
INLINE Wide squared_gaps(const SegmentBlock *block, Pose pose, float z) {
    Vecs start = vecs_load(block->ax, block->ay), off = vecs_sub(vecs(pose.at), start);
    Vecs along = vecs_sub(vecs_load(block->bx, block->by), start);
    Wide length = wide_max(vecs_norm(along), wide(1e-6f));
    Vecs facing = vecs_scale(along, 1.0f / length), turn = vecs_sub(facing, vecs(pose.facing));
    off = vecs_sub(off, vecs_scale(facing, wide_between(vecs_dot(off, facing), wide(0), length)));
    Wide rise = METRES_PER_RISE * (wide_load(block->z) - z);
    return vecs_dot(off, off) + square(METRES_PER_TURN) * vecs_dot(turn, turn) + rise * rise;
}

// Of two segments that are equally near, the one with the lower id counts.
RARE int search_lanes(const DriveMap *map, Pose pose, float z, float range, LaneNote *note) {
    const Lane *noted = note->point ? &map->lanes[note->lane] : &(Lane){0};
    Wide best = wide(square(range)), others = best;
    WideInt ids = wide_int(-1);
    FOR_EACH_BLOCK (block, &map->lane_tree, pose.at, range) {
        Wide gaps = squared_gaps(block, pose, z);
        WideInt id = (WideInt)wide_load(block->id);
        WideInt elsewhere =
            wide_int_less(id, wide_int(noted->first_point)) |
            wide_int_less(wide_int(noted->first_point + noted->point_count - 1), id);
        others = wide_min(wide_select(elsewhere, gaps, others), others);
        WideInt nearer = wide_less(gaps, best) |
                         (wide_int_equal((WideInt)gaps, (WideInt)best) & wide_int_less(id, ids));
        ids = (WideInt)wide_select(nearer, (Wide)id, (Wide)ids);
        best = wide_min(gaps, best);
    }
    Least nearest = least_of(best, ids);
    float gap = nearest.cost, other = -wide_largest(-others);
    bool found = gap < square(min_f(range, LANE_RANGE));
    const LanePoint *point = found ? &map->lane_points[nearest.id] : NULL;
    bool as_noted = point && note->point ? point->lane == note->lane : point == note->point;
    *note = (LaneNote){point,      point ? point->lane : -1,   pose, z,
                       sqrtf(gap), as_noted ? sqrtf(other) : 0};
    return note->lane;
}

INLINE int nearest_lane(const DriveMap *map, const Actor *actor, LaneNote *note) {
    Pose pose = actor->body.pose;
    float z = actor_ground_z(actor);
    Vec shift = sub(pose.at, note->pose.at), turn = sub(pose.facing, note->pose.facing);
    float moved = sqrtf(squared_gap(shift, turn, z - note->z)) + ROUNDING_MARGIN;
    float others = note->others - moved, room = min_f(others, LANE_RANGE);
    if (!note->point) {
        return others > LANE_RANGE ? -1 : search_lanes(map, pose, z, WIDEST_SEARCH, note);
    }
    if (note->own + moved < room) {
        return note->lane;
    }
    const LanePoint *point = note->point = segment_beside(map, note->point, pose.at);
    Vec off = sub(pose.at, segment_pose(point, segment_nearest_s(point, pose.at)).at);
    turn = sub(pose.facing, point->pose.facing);
    float own = sqrtf(squared_gap(off, turn, z - 0.5f * (point->z + point[1].z))) + ROUNDING_MARGIN;
    return own < room ? note->lane
                      : search_lanes(map, pose, z, min_f(own + SEARCH_BEYOND, WIDEST_SEARCH), note);
}

// Height. An actor rides on the plane of the nearest lane on its level, or else the nearest edge.

#define GROUND_STRIDE 4.0f // metres between look-ups; the plane carries it in between
#define GROUND_RANGE 12.0f
#define LEVEL_CHANGE_COST 0.3f // metres sideways that count as much as a metre up or down
#define STILL_ON_LANE 1.5f     // so near to the last lane's centre line, no other is looked for

// The segment beside `at` on the lane of the segment that `point` starts, or else its first or
// last.
INLINE const LanePoint *segment_beside(const DriveMap *map, const LanePoint *point, Vec at) {
    const LanePoint *last = &map->lane_points[map->header.count.lane_points - 2];
    while (point < last && point[2].lane == point->lane &&
           dot(sub(at, point[1].pose.at), point->pose.facing) > 0) {
        point++;
    }
    while (point > map->lane_points && point[-1].lane == point->lane &&
           dot(sub(at, point->pose.at), point[-1].pose.facing) < 0) {
        point--;
    }
    return point;
}

static const LanePoint *lane_below(const DriveMap *map, const Actor *actor, float z) {
    Pose pose = actor->body.pose;
    float range = GROUND_RANGE;
    if (actor->ground_point >= 0) {
        const LanePoint *point =
            segment_beside(map, &map->lane_points[actor->ground_point], pose.at);
        float s = segment_nearest_s(point, pose.at);
        float away = distance(pose.at, segment_pose(point, s).at);
        if (fabsf(point->z - z) < 0.5f * LEVEL_GAP) {
            if (away < STILL_ON_LANE && s > point->s && s < point[1].s) { // not past an end
                return point;
            }
            range = min_f(away + 0.1f, range);
        }
    }
    return map_nearest_lane(map, pose, z, range, 0);
}

RARE void find_ground(const DriveMap *map, Actor *actor, float z) {
    Ground *ground = &actor->ground;
    Vec at = ground->at = actor->body.pose.at;
    const LanePoint *lane = lane_below(map, actor, z);
    actor->ground_point = lane ? (int32_t)(lane - map->lane_points) : -1;
    if (lane) {
        ground->z = segment_z(lane, segment_nearest_s(lane, at));
        ground->slope = scale(lane->pose.facing, segment_slope(lane));
        return;
    }
    ground->z = z;
    ground->slope = (Vec){0, 0};
    float best = square(GROUND_RANGE);
    FOR_EACH_BLOCK (block, &map->edge_tree, at, GROUND_RANGE) {
        Wide distances = block_distances(block, at);
        WideInt level = block_on_level(block, z);
        FOR_EACH_BIT (i, wide_bits(level & wide_less(distances, wide(best)))) {
            ground->z = distances[i] < best ? block->z[i] : ground->z;
            best = min_f(best, distances[i]);
        }
    }
}

// The height of the road at a place that may be far from `z`. Of two levels, it is the nearer.
RARE float level_at(const DriveMap *map, Vec at, float z) {
    const Tree *trees[] = {&map->lane_tree, &map->edge_tree};
    float best = INFINITY, level = z;
    for (int tree = 0; tree < COUNT(trees) && best == INFINITY; tree++) {
        FOR_EACH_BLOCK (block, trees[tree], at, GROUND_RANGE) {
            Wide distances = block_distances(block, at);
            FOR_EACH_BIT (i, wide_bits(wide_less(distances, wide(square(GROUND_RANGE))))) {
                float cost = sqrtf(distances[i]) + LEVEL_CHANGE_COST * fabsf(block->z[i] - z);
                level = cost < best ? block->z[i] : level;
                best = min_f(cost, best);
            }
        }
    }
    return level;
}

// For an actor whose z is known: finds the ground under it, and how high above that it rides.
static void settle(const DriveMap *map, Actor *actor) {
    float underside = actor->body.z - 0.5f * actor->height;
    if (map->header.flat) {
        actor->ground = (Ground){.z = fabsf(underside) < LEVEL_GAP ? 0 : underside};
    } else {
        find_ground(map, actor, underside);
    }
    actor->ground.lift = actor->body.z - actor->ground.z;
}

INLINE void follow_ground(const DriveMap *map, Actor *actor) {
    if (map->header.flat) {
        return;
    }
    Ground *ground = &actor->ground;
    Vec moved = sub(actor->body.pose.at, ground->at);
    float z = ground->z + dot(moved, ground->slope);
    if (dot(moved, moved) > square(GROUND_STRIDE)) {
        find_ground(map, actor, z);
        z = ground->z;
    }
    actor->body.z = z + ground->lift;
}

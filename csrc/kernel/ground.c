// Height. An actor rides on the plane of the nearest lane on its level, or else the nearest edge.

#define GROUND_STRIDE 4.0f // metres between look-ups; the plane carries it in between
#define GROUND_RANGE 12.0f

static void find_ground(const DriveMap *map, Ground *ground, Vec at, float z) {
    ground->at = at;
    ground->z = z;
    ground->slope = (Vec){0, 0};
    const LanePoint *lane = map_nearest_lane(map, (Pose){at, {1, 0}}, z, 2.5f, 0);
    lane = lane ? lane : map_nearest_lane(map, (Pose){at, {1, 0}}, z, GROUND_RANGE, 0);
    if (lane) {
        ground->z = segment_z(lane, segment_nearest_s(lane, at));
        ground->slope = scale(lane->pose.facing, segment_slope(lane));
        return;
    }
    float best = square(GROUND_RANGE);
    FOR_EACH_BLOCK (block, &map->edge_tree, at, GROUND_RANGE) {
        Wide distances = block_distances(block, at);
        WideInt level = wide_less(wide_abs(wide_load(block->z) - z), wide(LEVEL_GAP));
        FOR_EACH_LANE (i, wide_bits(level & wide_less(distances, wide(best)))) {
            ground->z = distances[i] < best ? block->z[i] : ground->z;
            best = min_f(best, distances[i]);
        }
    }
}

// For an actor whose z is known: finds the ground under it, and how high above that it rides.
static void settle(const DriveMap *map, Actor *actor) {
    float underside = actor->body.z - 0.5f * actor->height;
    if (map->header.flat) {
        actor->ground = (Ground){.z = fabsf(underside) < LEVEL_GAP ? 0 : underside};
    } else {
        find_ground(map, &actor->ground, actor->body.pose.at, underside);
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
        find_ground(map, ground, actor->body.pose.at, z);
        z = ground->z;
    }
    actor->body.z = z + ground->lift;
}

// Where pedestrians cross: on crosswalks, and from behind cars that are parked along a street.
#include "../base/contact.h"
#include "builder.h"
#include "drivable.h"

// In metres.
#define KERB_ROOM 1.0f  // One who waits stands this far from the road, so that no car touches them.
#define SHOULDERS 0.9f  // A walkway keeps this far from what is parked.
#define PROBE_STEP 0.5f // The search for the pavement goes in steps of this length.
#define PAVEMENT_WALK 10.0f // A walkway runs this far along the pavement at each end.
#define PAST_CROSSWALK 6.0f // The pavement must begin this near to a crosswalk's end.
#define LANE_NEARBY 5.0f    // A walkway needs a lane within this distance.

// Crossing from behind a parked car.
#define PARALLEL_COS 0.95f    // The car must be parked within 18 degrees of parallel to the lane.
#define WIDEST_STREET 18.0f   // Both pavements must be within this many metres of the car.
#define FASTEST_STREET 16.0f  // The speed limit must be lower than this, in m/s.
#define WALKWAY_SPACING 30.0f // No other walkway may be within this many metres.

static Pose pose_between(Vec from, Vec to) {
    return (Pose){lerp(from, to, 0.5f), unit(sub(to, from), (Vec){1, 0})};
}

static bool meets_parked(Builder *b, Vec from, Vec to, float z) {
    const DriveMap *map = &b->map;
    Pose pose = pose_between(from, to);
    Vec half = {0.5f * distance(from, to) + SHOULDERS, SHOULDERS};
    int first = map->frame_starts[map->header.frames], end = map->header.count.records;
    builder_spend(b, end - first);
    for (int i = first; i < end; i++) {
        const Body *parked = &map->records[i];
        if (fabsf(parked->z - z) < 2 * LEVEL_GAP &&
            boxes_overlap(pose, half, parked->pose, half_size(parked))) {
            return true;
        }
    }
    return false;
}

static bool is_pavement(Builder *b, Pose pose, float length, float z) {
    const DriveMap *map = &b->map;
    Vec end = add(pose.at, scale(pose.facing, length)),
        half = {0.5f * length + KERB_ROOM, KERB_ROOM};
    Pose middle = {lerp(pose.at, end, 0.5f), pose.facing};
    builder_spend(b, 100);
    return !box_meets_edge(&map->border_tree, middle, half, z + 0.5f * CAR_HEIGHT, CAR_HEIGHT) &&
           is_beyond_border(map, end, z);
}

// Goes from `least` to `most` metres along a ray, to the first place where one can wait. From
// there the way leads along the kerb if it can, or else away from it.
static bool find_kerb(Builder *b, Pose ray, float least, float most, float z, Vec *kerb, Vec *end) {
    for (int step = 0; least + (float)step * PROBE_STEP <= most; step++) {
        *kerb = *end = add(ray.at, scale(ray.facing, least + (float)step * PROBE_STEP));
        if (!is_pavement(b, (Pose){*kerb, ray.facing}, 0, z)) {
            continue;
        }
        const Vec turns[] = {{0, 1}, {0, -1}, {0.6f, 0.8f}, {0.6f, -0.8f}, {1, 0}};
        for (int i = 0; i < COUNT(turns); i++) {
            Pose way = {*kerb, rotate(ray.facing, turns[i])};
            Vec there = add(way.at, scale(way.facing, PAVEMENT_WALK));
            if (is_pavement(b, way, PAVEMENT_WALK, z) && !meets_parked(b, way.at, there, z)) {
                *end = there;
                break;
            }
        }
        return true;
    }
    return false;
}

// Adds the walkway along a line, if it has pavement between `least` and `most` metres each way.
static void add_walkway(Builder *b, Pose line, float least, float most, float z) {
    Walkway walkway = {.z = z};
    Vec *points = walkway.points;
    Pose back = {line.at, scale(line.facing, -1)};
    if (find_kerb(b, back, least, most, z, &points[NEAR_KERB], &points[WALKWAY_START]) &&
        find_kerb(b, line, least, most, z, &points[FAR_KERB], &points[WALKWAY_END]) &&
        !meets_parked(b, points[NEAR_KERB], points[FAR_KERB], z)) {
        PUSH(b, b->walkways, walkway);
    }
}

// A crosswalk is walked along its longest side that runs across the lanes.
static void add_crosswalk(Builder *b, int first, int count) {
    const double *points = b->scene->points;
    Point centre = recentred_at(b, points, first);
    for (int i = 1; i < count; i++) {
        centre.at = lerp(centre.at, recentred_at(b, points, first + i).at, 1 / (float)(i + 1));
    }
    const LanePoint *lane =
        map_nearest_lane(&b->map, (Pose){centre.at, {1, 0}}, centre.z, LANE_NEARBY, 0);
    if (!lane) {
        return;
    }
    Vec along = {1, 0}, low = {FAR, FAR}, high = {-FAR, -FAR};
    float best = 0;
    for (int i = 0; i < count; i++) {
        Vec side = sub(recentred_at(b, points, first + (i + 1) % count).at,
                       recentred_at(b, points, first + i).at);
        float score = norm(side) + fabsf(cross(side, lane->pose.facing));
        along = score > best ? unit(side, along) : along;
        best = max_f(best, score);
    }
    for (int i = 0; i < count; i++) {
        Vec seen = seen_from(along, sub(recentred_at(b, points, first + i).at, centre.at));
        low = (Vec){min_f(low.x, seen.x), min_f(low.y, seen.y)};
        high = (Vec){max_f(high.x, seen.x), max_f(high.y, seen.y)};
    }
    Pose line = {add(centre.at, rotate(lerp(low, high, 0.5f), along)), along};
    float half = 0.5f * (high.x - low.x);
    if (half < 5 * WIDEST_STREET) {
        add_walkway(b, line, half, half + PAST_CROSSWALK,
                    segment_z(lane, segment_nearest_s(lane, line.at)));
    }
}

static bool is_near_a_walkway(Builder *b, Vec at) {
    bool near = false;
    builder_spend(b, b->walkways.count);
    for (int i = 0; i < b->walkways.count; i++) {
        const Vec *points = b->walkways.at[i].points;
        near |= distance(at, lerp(points[NEAR_KERB], points[FAR_KERB], 0.5f)) < WALKWAY_SPACING;
    }
    return near;
}

static void add_way_past(Builder *b, const Body *parked, float height) {
    float ground = parked->z - 0.5f * height;
    Vec at =
        add(parked->pose.at, scale(parked->pose.facing, 0.5f * parked->length + SHOULDERS + 0.05f));
    const LanePoint *lane = map_nearest_lane(&b->map, (Pose){at, {1, 0}}, ground, LANE_NEARBY, 0);
    if (lane && fabsf(dot(lane->pose.facing, parked->pose.facing)) > PARALLEL_COS &&
        b->map.lanes[lane->lane].speed_limit < FASTEST_STREET && !is_near_a_walkway(b, at) &&
        !is_beyond_border(&b->map, at, ground)) {
        add_walkway(b, (Pose){at, rotate(parked->pose.facing, (Vec){0, 1})}, 0, WIDEST_STREET,
                    ground);
    }
}

void build_walkways(Builder *b) {
    const DriveScene *scene = b->scene;
    for (int road = 0; road < scene->road_count; road++) {
        int first = scene->point_starts[road], count = scene->point_starts[road + 1] - first;
        if (scene->kind[road] == DRIVE_CROSSWALK && count >= 3) {
            add_crosswalk(b, first, count);
        }
    }
    for (int object = 0; object < b->objects.count; object++) {
        const Body *parked = map_record(&b->map, object, b->map.header.frames);
        if (parked && b->objects.at[object].type == DRIVE_VEHICLE) {
            add_way_past(b, parked, b->objects.at[object].height);
        }
    }
}

// The lane graph: centre lines, links, and how far a car can get from each lane.
#include "../base/contact.h"
#include "builder.h"

#define LANE_TOLERANCE 0.02f
#define LANE_MAX_LENGTH 20.0f
#define USUAL_SPEED_LIMIT 13.4f // 30 mph
#define LINK_GAP 0.75f
#define LINK_COS 0.5f
#define MIN_SPAWN_REACH 25.0f
#define PROBE_HALF ((Vec){2.3f, 1.0f})

static void add_lane(Builder *b, int road, Points points, Segments *segments) {
    double limit = b->scene->speed_limit[road];
    Lane lane = {.speed_limit = limit > 0 ? clamp_f((float)limit, 0.1f, 1000) : USUAL_SPEED_LIMIT,
                 .reach = b->scene->bike_lane[road] ? 0 : ENDLESS,
                 .first_point = b->lane_points.count,
                 .point_count = points.count};
    Vec facing = {1, 0};
    for (int i = 0; i < points.count; i++) {
        Point point = points.at[i];
        float s = lane.length;
        if (i + 1 < points.count) {
            Point next = points.at[i + 1];
            facing = unit(sub(next.at, point.at), facing);
            lane.length += distance(point.at, next.at);
            PUSH(b, *segments,
                 (Segment){point.at, next.at, 0.5f * (point.z + next.z), b->lane_points.count});
        }
        PUSH(b, b->lane_points, (LanePoint){{point.at, facing}, point.z, s, b->lanes.count});
    }
    b->lane_of_road[road] = b->lanes.count;
    PUSH(b, b->lanes, lane);
}

static void add_exit(Builder *b, Lane *lane, int exit) {
    builder_spend(b, 1 + lane->exit_count);
    for (int i = 0; i < lane->exit_count; i++) {
        if (b->exits.at[lane->first_exit + i] == exit) {
            return;
        }
    }
    PUSH(b, b->exits, exit);
    lane->exit_count++;
}

// A lane without length is no lane here, so links pass through it.
static void copy_links(Builder *b, Lane *lane, int road, int depth) {
    const DriveScene *scene = b->scene;
    for (int i = scene->link_starts[road]; i < scene->link_starts[road + 1]; i++) {
        builder_spend(b, 1);
        if (b->lane_of_road[scene->links[i]] >= 0) {
            add_exit(b, lane, b->lane_of_road[scene->links[i]]);
        } else if (depth < 3) {
            copy_links(b, lane, scene->links[i], depth + 1);
        }
    }
}

static void infer_links(Builder *b, Lane *lane) {
    const LanePoint *end = &b->lane_points.at[lane->first_point + lane->point_count - 1];
    FOR_EACH_BLOCK (block, &b->map.lane_tree, end->pose.at, LINK_GAP) {
        builder_spend(b, TREE_FAN_OUT);
        for (int i = 0; i < TREE_FAN_OUT; i++) {
            const LanePoint *start = &b->lane_points.at[block->id[i]];
            bool is_loop = start->lane == end->lane;
            if (start->s == 0 && distance(start->pose.at, end->pose.at) < LINK_GAP &&
                dot(start->pose.facing, end->pose.facing) > LINK_COS &&
                fabsf(start->z - end->z) < 1 && (!is_loop || lane->length > 4 * LINK_GAP)) {
                add_exit(b, lane, start->lane);
            }
        }
    }
}

void build_lanes(Builder *b) {
    const DriveScene *scene = b->scene;
    Points points = {0};
    Segments segments = {0};
    b->lane_of_road = builder_zeros(b, (size_t)scene->road_count, sizeof(int32_t));
    for (int road = 0; road < scene->road_count; road++) {
        b->lane_of_road[road] = -1;
        if (scene->kind[road] == DRIVE_LANE) {
            simplify_road(b, road, LANE_TOLERANCE, LANE_MAX_LENGTH, &points);
            if (points.count >= 2) {
                add_lane(b, road, points, &segments);
            }
        }
    }
    STORE_TREE(b, lane, segments);
    builder_publish(b);
    for (int road = 0; road < scene->road_count; road++) {
        if (b->lane_of_road[road] >= 0) {
            Lane *lane = &b->lanes.at[b->lane_of_road[road]];
            lane->first_exit = b->exits.count;
            if (scene->infer_links[road]) {
                infer_links(b, lane);
            } else {
                copy_links(b, lane, road, 0);
            }
        }
    }
}

// Closes the lanes on which a usual car would touch an edge or something parked.
static void close_blocked_lanes(Builder *b) {
    const DriveMap *map = &b->map;
    for (int i = 0; i < b->lanes.count; i++) {
        Lane *lane = &b->lanes.at[i];
        for (int k = 0; k + 1 < lane->point_count && lane->reach > 0; k++) {
            const LanePoint *point = &map->lane_points[lane->first_point + k];
            // Near a dead end, a car that stops short of it is not blocked.
            float end = min_f(point[1].s, lane->length - (lane->exit_count ? 0 : 4));
            Motion drive = {point->pose, segment_pose(point, end), PROBE_HALF};
            drive.from = segment_pose(point, min_f(max_f(point->s, 3), end));
            if (end > 3 && end > point->s &&
                motion_meets_edge(&map->edge_tree, &drive, hull_of(&drive),
                                  point->z + CAR_HEIGHT / 2, CAR_HEIGHT)) {
                lane->reach = 0;
            }
        }
    }
    int frames = map->header.frames;
    for (int i = map->frame_starts[frames]; i < map->frame_starts[frames + 1]; i++) {
        const Body *parked = &map->records[i];
        Vec half = add(half_size(parked), (Vec){PROBE_HALF.y, PROBE_HALF.y});
        FOR_EACH_BLOCK (block, &map->lane_tree, parked->pose.at, norm(half)) {
            builder_spend(b, TREE_FAN_OUT);
            WideInt hit = ~block_misses_box(block, parked->pose, half) &
                          block_at_height(block, parked->z, CAR_HEIGHT);
            FOR_EACH_BIT (k, wide_bits(hit)) {
                b->lanes.at[map->lane_points[block->id[k]].lane].reach = 0;
            }
        }
    }
}

// Settles lanes whose exits are all settled until none is left; the rest lead into loops.
static void measure_reach(Builder *b) {
    for (bool changed = true; changed;) {
        changed = false;
        builder_spend(b, b->lanes.count + b->exits.count);
        for (int i = b->lanes.count - 1; i >= 0; i--) {
            Lane *lane = &b->lanes.at[i];
            float beyond = 0;
            for (int k = 0; k < lane->exit_count; k++) {
                beyond = max_f(beyond, b->lanes.at[b->exits.at[lane->first_exit + k]].reach);
            }
            if (lane->reach == ENDLESS && beyond < ENDLESS) {
                lane->reach = min_f(lane->length + beyond, ENDLESS / 2);
                changed = true;
            }
        }
    }
}

void build_reach(Builder *b) {
    close_blocked_lanes(b);
    measure_reach(b);
    float usable = 0, endless = 0, sum = 0;
    for (int i = 0; i < b->lanes.count; i++) {
        usable += b->lanes.at[i].reach >= MIN_SPAWN_REACH ? b->lanes.at[i].length : 0;
        endless += b->lanes.at[i].reach == ENDLESS ? b->lanes.at[i].length : 0;
    }
    // In a closed town, drivers keep out of the few dead ends.
    float needed = endless > 0.5f * usable ? ENDLESS : MIN_SPAWN_REACH;
    for (int i = 0; i < b->lanes.count; i++) {
        sum += b->lanes.at[i].reach >= needed ? b->lanes.at[i].length : 0;
        b->lanes.at[i].spawn_end = min_f(sum, FAR);
    }
}

bool lanes_valid(const DriveMap *map) {
    const MapCounts *count = &map->header.count;
    bool valid = all_within(map->exits, count->exits, 0, count->lanes);
    for (int i = 0; i < count->lanes; i++) {
        const Lane *lane = &map->lanes[i];
        valid &= lane->length > 0 && lane->speed_limit > 0 && lane->point_count >= 2 &&
                 is_range(lane->first_point, lane->point_count, count->lane_points) &&
                 is_range(lane->first_exit, lane->exit_count, count->exits) &&
                 is_range(lane->first_conflict, lane->conflict_count, count->conflicts);
    }
    for (int i = 0; i < count->lane_points; i++) {
        valid &= is_index(map->lane_points[i].lane, count->lanes);
        valid &= is_unit(map->lane_points[i].pose.facing);
    }
    for (int i = 0; i < count->conflicts; i++) {
        valid &= is_index(map->conflicts[i].other, count->lanes);
    }
    for (int i = 0; i < count->lane_blocks; i++) {
        valid &= all_within(map->lane_blocks[i].id, TREE_FAN_OUT, 0, count->lane_points - 1);
    }
    return valid;
}

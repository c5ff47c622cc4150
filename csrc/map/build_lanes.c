// The lane graph: centre lines and links.
#include "builder.h"

// Lengths are in metres.
#define LANE_TOLERANCE 0.02f    // A simplified centre line stays this near to the source's.
#define LANE_MAX_LENGTH 20.0f   // No segment of a lane is longer than this.
#define USUAL_SPEED_LIMIT 13.4f // A lane without a speed limit gets this one, in m/s (30 mph).
// Without given links, a lane leads into those that start this near to its end
#define LINK_GAP 0.75f
#define LINK_COS 0.5f // and within 60 degrees of its direction.
// A given link across more metres than this leads through a part that was cropped from the map.
#define LONGEST_GIVEN_GAP 10.0f

static void add_lane(Builder *b, int road, Points points, Segments *segments) {
    double limit = b->scene->speed_limit[road];
    Lane lane = {.speed_limit = limit > 0 ? clamp_f((float)limit, 0.1f, 1000) : USUAL_SPEED_LIMIT,
                 .has_limit = limit > 0,
                 .yields = b->scene->yields[road],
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
    for (int travel = 0; travel < TRAVEL_COUNT; travel++) {
        b->drafts[b->lanes.count].open[travel] = !b->scene->bike_lane[road];
    }
    b->map.header.has_priorities |= lane.yields;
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

// A source's lane without length is left out of the map, so links to it go on to its exits.
static void copy_links(Builder *b, Lane *lane, int road, int depth) {
    const DriveScene *scene = b->scene;
    const LanePoint *points = b->lane_points.at;
    Vec end = points[lane->first_point + lane->point_count - 1].pose.at;
    for (int i = scene->link_starts[road]; i < scene->link_starts[road + 1]; i++) {
        builder_spend(b, 1);
        int exit = b->lane_of_road[scene->links[i]];
        if (exit >= 0) {
            if (distance(end, points[b->lanes.at[exit].first_point].pose.at) <= LONGEST_GIVEN_GAP) {
                add_exit(b, lane, exit);
            }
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

static void list_entries(Builder *b) {
    int32_t *entries = builder_zeros(b, (size_t)b->exits.count, sizeof *entries);
    for (int i = 0; i < b->exits.count; i++) {
        b->drafts[b->exits.at[i]].entry_count++;
    }
    for (int i = 0, end = 0; i < b->lanes.count; i++) {
        end += b->drafts[i].entry_count;
        b->drafts[i].entries = entries + end;
        if (!b->drafts[i].entry_count) {
            PUSH(b, b->entries, i);
        }
    }
    for (int i = 0; i < b->lanes.count; i++) {
        for (int k = 0; k < b->lanes.at[i].exit_count; k++) {
            LaneDraft *exit = &b->drafts[b->exits.at[b->lanes.at[i].first_exit + k]];
            entries[--exit->entries - entries] = i;
        }
    }
}

void build_lanes(Builder *b) {
    const DriveScene *scene = b->scene;
    Points points = {0};
    Segments segments = {0};
    b->lane_of_road = builder_zeros(b, (size_t)scene->road_count, sizeof(int32_t));
    b->drafts = builder_zeros(b, (size_t)scene->road_count, sizeof(LaneDraft));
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
    list_entries(b);
}

bool lanes_valid(const DriveMap *map) {
    const MapCounts *count = &map->header.count;
    bool valid = all_within(map->exits, count->exits, 0, count->lanes) &&
                 all_within(map->entries, count->entries, 0, count->lanes) &&
                 count->accesses == TRAVEL_COUNT * count->lanes;
    for (int i = 0; i < count->lanes; i++) {
        const Lane *lane = &map->lanes[i];
        valid &= lane->length > 0 && lane->speed_limit > 0 && lane->point_count >= 2 &&
                 is_range(lane->first_point, lane->point_count, count->lane_points) &&
                 is_range(lane->first_exit, lane->exit_count, count->exits) &&
                 is_range(lane->first_conflict, lane->conflict_count, count->conflicts) &&
                 is_range(lane->first_squeeze, lane->squeeze_count, count->squeezes) &&
                 is_range(lane->first_neighbor, lane->neighbor_count, count->neighbors);
    }
    for (int i = 0; i < count->neighbors; i++) {
        valid &= is_index(map->neighbors[i].other, count->lanes);
        valid &= map->neighbors[i].side == 1 || map->neighbors[i].side == -1;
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

// The lanes that run beside each lane, and where a car may change to them.
//
// Each lane is cut into short cells, and each cell looks left and right for the nearest lane that
// runs its way. Where the source names a lane's neighbours, only those count.
#include "../base/contact.h"
#include "builder.h"

// In metres.
#define CELL 2.0f            // A cell is at most this long.
#define NEAREST 2.0f         // A neighbour's centre line is at least this far to the side,
#define FARTHEST 5.0f        // and at most this far.
#define ABREAST 0.5f         // Its nearest point is at most this far ahead or behind,
#define SAME_LEVEL 1.0f      // and at most this much higher or lower.
#define SHORTEST 5.0f        // Two lanes must run side by side for this long, or for half the lane.
#define BEFORE_JUNCTION 8.0f // No lane change is allowed within this distance before a conflict.
#define LEAST_COS 0.97f      // Neighbours run within 14 degrees of each other.

// The lane that a cell sees on one side.
typedef struct Sighting {
    int32_t lane, flags; // `lane` is -1 if there is none. `flags` are those of a Neighbor.
    float s, aside;
    Vec at;
} Sighting;

typedef ARRAY(Sighting) Sightings;

// The flags of a lane that the source names as a neighbour at `s`, or -1.
static int named_flags(Builder *b, int road, int other, bool is_left, float s) {
    const DriveScene *scene = b->scene;
    builder_spend(b, scene->neighbor_starts[road + 1] - scene->neighbor_starts[road]);
    for (int i = scene->neighbor_starts[road]; i < scene->neighbor_starts[road + 1]; i++) {
        if (b->lane_of_road[scene->neighbor_lane[i]] == other &&
            !scene->neighbor_is_left[i] == !is_left && scene->neighbor_span[2 * i] <= s &&
            s <= scene->neighbor_span[2 * i + 1]) {
            return scene->neighbor_may_cross[i] ? 0 : BEYOND_SOLID_LINE;
        }
    }
    return -1;
}

// Finds the lanes beside the place `s` of a road: `seen[0]` on the left, `seen[1]` on the right.
static void look_aside(Builder *b, int road, float s, Sighting seen[2]) {
    const DriveMap *map = &b->map;
    int lane = b->lane_of_road[road];
    const LanePoint *point = lane_segment(map, &map->lanes[lane], s);
    Pose pose = segment_pose(point, s);
    float z = segment_z(point, s);
    seen[0] = seen[1] = (Sighting){.lane = -1, .aside = FARTHEST};
    FOR_EACH_BLOCK (block, &map->lane_tree, pose.at, FARTHEST) {
        builder_spend(b, TREE_FAN_OUT);
        Wide distances = block_distances(block, pose.at);
        FOR_EACH_BIT (i, wide_bits(wide_less(distances, wide(square(FARTHEST))) &
                                   wide_less(wide(square(NEAREST)), distances))) {
            const LanePoint *other = &map->lane_points[block->id[i]];
            if (other->lane == lane || dot(other->pose.facing, pose.facing) < LEAST_COS) {
                continue;
            }
            float other_s = segment_nearest_s(other, pose.at);
            Vec at = segment_pose(other, other_s).at,
                off = seen_from(pose.facing, sub(at, pose.at));
            Sighting *best = &seen[off.y < 0];
            if (fabsf(dot(sub(at, pose.at), other->pose.facing)) < ABREAST &&
                fabsf(off.y) < best->aside && fabsf(segment_z(other, other_s) - z) < SAME_LEVEL) {
                int flags = b->scene->infer_neighbors[road]
                                ? 0
                                : named_flags(b, road, other->lane, off.y > 0, s);
                *best =
                    flags < 0 ? *best : (Sighting){other->lane, flags, other_s, fabsf(off.y), at};
            }
        }
    }
    for (Sighting *side = seen; side < seen + 2; side++) {
        Pose between = {lerp(pose.at, side->at, 0.5f), pose.facing};
        if (side->lane >= 0 && !side->flags && is_driven(b, lane) && is_driven(b, side->lane) &&
            !has_conflict_between(b, lane, s - CELL / 2, s + BEFORE_JUNCTION) &&
            !has_conflict_between(b, side->lane, side->s - CELL / 2, side->s + BEFORE_JUNCTION) &&
            !box_meets_edge(&map->edge_tree, between, (Vec){CELL / 2, side->aside / 2},
                            z + CAR_HEIGHT / 2, CAR_HEIGHT)) {
            side->flags = MAY_CHANGE;
        }
    }
}

// Joins the cells of one side into Neighbors. The sides alternate in `seen`, so it is read in twos.
static void add_neighbors(Builder *b, Lane *lane, const Sighting *seen, int cells, int side) {
    float cell = lane->length / (float)cells;
    for (int first = 0, end = 0; first < cells; first = end) {
        int other = seen[2 * first].lane;
        while (end < cells && seen[2 * end].lane == other) {
            end++;
        }
        if (other < 0 || (float)(end - first) * cell < min_f(SHORTEST, lane->length / 2)) {
            continue;
        }
        for (int from = first, to = first; from < end; from = to) {
            while (to < end && seen[2 * to].flags == seen[2 * from].flags) {
                to++;
            }
            PUSH(b, b->neighbors,
                 (Neighbor){(float)from * cell, to == cells ? lane->length : (float)to * cell,
                            seen[2 * from].s - cell / 2, seen[2 * to - 2].s + cell / 2, other, side,
                            seen[2 * from].flags});
            lane->neighbor_count++;
        }
    }
}

void build_neighbors(Builder *b) {
    const DriveScene *scene = b->scene;
    Sightings seen = {0};
    for (int road = 0; road < scene->road_count; road++) {
        bool may_have_any = scene->infer_neighbors[road] ||
                            scene->neighbor_starts[road] < scene->neighbor_starts[road + 1];
        if (b->lane_of_road[road] < 0 || !may_have_any) {
            continue;
        }
        Lane *lane = &b->lanes.at[b->lane_of_road[road]];
        int cells = 1 + (int)(lane->length / CELL);
        seen.count = 0;
        for (int i = 0; i < cells; i++) {
            Sighting sides[2];
            look_aside(b, road, lane->length * ((float)i + 0.5f) / (float)cells, sides);
            PUSH(b, seen, sides[0]);
            PUSH(b, seen, sides[1]);
        }
        lane->first_neighbor = b->neighbors.count;
        add_neighbors(b, lane, seen.at, cells, 1);
        add_neighbors(b, lane, seen.at + 1, cells, -1);
    }
}

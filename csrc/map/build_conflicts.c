// Where cars on two lanes can touch: crossings, merges and narrows.
//
// A large car is placed at every metre of every lane. Cars that follow each other, also through a
// fork, are in no conflict: they keep their distance by sight.
#include "../base/contact.h"
#include "builder.h"

#define SPACING 1.0f
#define CAR_HALF ((Vec){2.9f, 1.2f})
#define SWING 3.5f // metres of width per unit of curvature
#define MAX_SWING 0.7f
#define TOUCH_RADIUS 7.1f
#define CONNECTED_RANGE 40.0f
#define FOLLOWING_RANGE 10.0f
#define JOIN_GAP 3.0f
#define RING_LENGTH 180.0f
#define RING_RADIUS 50.0f

typedef struct Search {
    Builder *b;
    int32_t *entry_starts, *entries; // the lanes that lead into each lane
    int lane;
    int32_t *connected_to;   // [lanes], the lane + 1 for which `connected_offset` holds
    float *connected_offset; // [lanes], where that lane starts, on the `s` of the lane in hand
    int32_t *ring_of;        // [lanes], the lane + 1 whose search for a ring has been here
} Search;

static void list_entries(Search *search) {
    Builder *b = search->b;
    int32_t *starts = builder_zeros(b, (size_t)b->lanes.count + 1, sizeof *starts);
    search->entry_starts = starts;
    search->entries = builder_zeros(b, (size_t)b->exits.count, sizeof(int32_t));
    for (int i = 0; i < b->exits.count; i++) {
        starts[b->exits.at[i]]++;
    }
    for (int i = 1; i <= b->lanes.count; i++) {
        starts[i] += starts[i - 1];
    }
    for (int i = 0; i < b->lanes.count; i++) {
        for (int k = 0; k < b->lanes.at[i].exit_count; k++) {
            search->entries[--starts[b->exits.at[b->lanes.at[i].first_exit + k]]] = i;
        }
    }
}

static bool mark_connected(Search *search, int lane, float offset, int depth) {
    builder_spend(search->b, 1);
    if (depth > 64 || (search->connected_to[lane] == search->lane + 1 &&
                       fabsf(search->connected_offset[lane]) <= fabsf(offset))) {
        return false;
    }
    search->connected_to[lane] = search->lane + 1;
    search->connected_offset[lane] = offset;
    return true;
}

static void mark_successors(Search *search, int index, float end, float range, int depth) {
    const DriveMap *map = &search->b->map;
    const Lane *lane = &map->lanes[index];
    for (int k = 0; k < lane->exit_count && range > 0; k++) {
        int exit = map->exits[lane->first_exit + k];
        float length = map->lanes[exit].length;
        if (mark_connected(search, exit, end, depth)) {
            mark_successors(search, exit, end + length, range - length, depth + 1);
        }
    }
}

static void mark_predecessors(Search *search, int index, float start, int depth) {
    for (int i = search->entry_starts[index]; i < search->entry_starts[index + 1]; i++) {
        int entry = search->entries[i];
        float entry_start = start - search->b->map.lanes[entry].length;
        if (start > -CONNECTED_RANGE && mark_connected(search, entry, entry_start, depth)) {
            mark_successors(search, entry, start, CONNECTED_RANGE, depth + 1);
            mark_predecessors(search, entry, entry_start, depth + 1);
        }
    }
}

// In a bend a car's nose swings wide of the lane, which makes it as good as a wider one.
static Vec car_on(const LanePoint *point) {
    const LanePoint *before = point->s > 0 ? point - 1 : point;
    float turn = distance(before->pose.facing, point[1].pose.facing);
    float span = max_f(point[1].s - before->s, 1);
    return add(CAR_HALF, (Vec){0, min_f(SWING * turn / span, MAX_SWING)});
}

static void add_touch(Search *search, float s, int other, float other_s) {
    Builder *b = search->b;
    Lane *lane = &b->lanes.at[search->lane];
    float from = s - SPACING / 2, to = s + SPACING / 2;
    builder_spend(b, lane->conflict_count);
    for (int i = lane->conflict_count - 1; i >= 0; i--) {
        Conflict *known = &b->conflicts.at[lane->first_conflict + i];
        if (known->other == other && from < known->to + JOIN_GAP) {
            known->to = to;
            known->other_from = min_f(known->other_from, other_s - SPACING / 2);
            known->other_to = max_f(known->other_to, other_s + SPACING / 2);
            return;
        }
    }
    PUSH(b, b->conflicts,
         (Conflict){from, to, other_s - SPACING / 2, other_s + SPACING / 2, other});
    lane->conflict_count++;
}

static void test_segment(Search *search, Pose pose, Vec half, float s, const LanePoint *other) {
    if (other->lane == search->lane || search->b->lanes.at[other->lane].reach == 0) {
        return;
    }
    float nearest = segment_nearest_s(other, pose.at);
    float from = max_f(other->s, nearest - TOUCH_RADIUS);
    float to = min_f(other[1].s, nearest + TOUCH_RADIUS);
    if (search->connected_to[other->lane] == search->lane + 1 &&
        fabsf(search->connected_offset[other->lane] + nearest - s) < FOLLOWING_RANGE) {
        return;
    }
    Vec other_half = car_on(other);
    if (!boxes_meet(pose, half, segment_pose(other, from), other_half,
                    scale(other->pose.facing, to - from), 0)) {
        return;
    }
    int parts = 1 + (int)((to - from) / SPACING);
    float low = FAR, high = -FAR;
    for (int i = 0; i <= parts; i++) {
        float other_s = from + (to - from) * (float)i / (float)parts;
        if (boxes_overlap(pose, half, segment_pose(other, other_s), other_half)) {
            low = min_f(low, other_s);
            high = other_s;
        }
    }
    if (low <= high) {
        add_touch(search, s, other->lane, low);
        add_touch(search, s, other->lane, high);
    }
}

// Whether bends alone lead from a lane back to the lane in hand.
static bool circles_back(Search *search, int index, float length, int depth) {
    const DriveMap *map = &search->b->map;
    const Lane *lane = &map->lanes[index];
    const LanePoint *points = &map->lane_points[lane->first_point];
    float turn = distance(points->pose.facing, points[lane->point_count - 1].pose.facing);
    builder_spend(search->b, 1);
    if (length > RING_LENGTH || depth > 32 ||
        (lane->length > 4 && lane->length > RING_RADIUS * turn)) {
        return false;
    }
    for (int k = 0; k < lane->exit_count; k++) {
        int exit = map->exits[lane->first_exit + k];
        if (exit == search->lane) {
            return true;
        }
        if (search->ring_of[exit] != search->lane + 1) {
            search->ring_of[exit] = search->lane + 1;
            if (circles_back(search, exit, length + lane->length, depth + 1)) {
                return true;
            }
        }
    }
    return false;
}

// A car waiting just past a fork would block the other branch, whose driver may hold the very
// ground that it waits for. So such a conflict begins at the fork.
static void extend_to_fork(const Search *search, Conflict *first) {
    float back = 0;
    for (int lane = search->lane, depth = 0; first->from + back < FORK_RANGE && depth < 64;
         depth++) {
        if (search->entry_starts[lane + 1] - search->entry_starts[lane] != 1) {
            return;
        }
        lane = search->entries[search->entry_starts[lane]];
        if (search->b->lanes.at[lane].exit_count > 1) {
            first->from = min_f(first->from, -back);
            return;
        }
        back += search->b->lanes.at[lane].length;
    }
}

void build_conflicts(Builder *b) {
    const DriveMap *map = &b->map;
    Search search = {.b = b};
    search.connected_to = builder_zeros(b, (size_t)b->lanes.count, sizeof(int32_t));
    search.connected_offset = builder_zeros(b, (size_t)b->lanes.count, sizeof(float));
    search.ring_of = builder_zeros(b, (size_t)b->lanes.count, sizeof(int32_t));
    list_entries(&search);
    for (search.lane = 0; search.lane < b->lanes.count; search.lane++) {
        Lane *lane = &b->lanes.at[search.lane];
        lane->first_conflict = b->conflicts.count;
        if (lane->reach == 0) {
            continue;
        }
        lane->on_ring = circles_back(&search, search.lane, 0, 0);
        mark_connected(&search, search.lane, 0, 0);
        mark_successors(&search, search.lane, lane->length, CONNECTED_RANGE, 0);
        mark_predecessors(&search, search.lane, 0, 0);
        int parts = 1 + (int)(lane->length / SPACING);
        for (int i = 0; i <= parts; i++) {
            float s = lane->length * (float)i / (float)parts;
            const LanePoint *point = lane_segment(map, lane, s);
            Pose pose = segment_pose(point, s);
            FOR_EACH_BLOCK (block, &map->lane_tree, pose.at, TOUCH_RADIUS) {
                builder_spend(b, 2 * TREE_FAN_OUT);
                WideInt near =
                    wide_less(block_distances(block, pose.at), wide(square(TOUCH_RADIUS)));
                near &= wide_less(wide_abs(wide_load(block->z) - point->z), wide(LEVEL_GAP));
                FOR_EACH_BIT (k, wide_bits(near)) {
                    test_segment(&search, pose, car_on(point), s, &map->lane_points[block->id[k]]);
                }
            }
        }
        if (lane->conflict_count) {
            extend_to_fork(&search, &b->conflicts.at[lane->first_conflict]);
        }
    }
}

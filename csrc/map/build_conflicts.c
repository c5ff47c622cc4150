// Where cars on two lanes can touch: crossings, merges and narrows.
//
// A large car is placed at every metre of every lane. Cars that follow each other, also through a
// fork, are in no conflict: they keep their distance by sight.
#include "../base/contact.h"
#include "builder.h"

#define SPACING 1.0f
#define CAR_HALF ((Vec){2.9f, 1.3f})
#define TOUCH_RADIUS 6.4f
#define KIN_RANGE 40.0f
#define KIN_LAG 10.0f
#define JOIN_GAP 3.0f

typedef struct Search {
    Builder *b;
    int32_t *entry_starts, *entries; // the lanes that lead into each lane
    int lane;
    int32_t *kin_of;   // [lanes], the lane + 1 for which `kin_offset` holds
    float *kin_offset; // [lanes], where that lane starts, on the `s` of the lane in hand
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

static bool mark_kin(Search *search, int lane, float offset, int depth) {
    builder_spend(search->b, 1);
    if (depth > 64 || (search->kin_of[lane] == search->lane + 1 &&
                       fabsf(search->kin_offset[lane]) <= fabsf(offset))) {
        return false;
    }
    search->kin_of[lane] = search->lane + 1;
    search->kin_offset[lane] = offset;
    return true;
}

static void mark_descendants(Search *search, int index, float end, float range, int depth) {
    const DriveMap *map = &search->b->map;
    const Lane *lane = &map->lanes[index];
    for (int k = 0; k < lane->exit_count && range > 0; k++) {
        int exit = map->exits[lane->first_exit + k];
        float length = map->lanes[exit].length;
        if (mark_kin(search, exit, end, depth)) {
            mark_descendants(search, exit, end + length, range - length, depth + 1);
        }
    }
}

static void mark_ancestors(Search *search, int index, float start, int depth) {
    for (int i = search->entry_starts[index]; i < search->entry_starts[index + 1]; i++) {
        int entry = search->entries[i];
        float entry_start = start - search->b->map.lanes[entry].length;
        if (start > -KIN_RANGE && mark_kin(search, entry, entry_start, depth)) {
            mark_descendants(search, entry, start, KIN_RANGE, depth + 1);
            mark_ancestors(search, entry, entry_start, depth + 1);
        }
    }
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

static void test_segment(Search *search, Pose pose, float s, const LanePoint *other) {
    if (other->lane == search->lane || search->b->lanes.at[other->lane].reach == 0) {
        return;
    }
    float nearest = segment_nearest_s(other, pose.at);
    float from = max_f(other->s, nearest - TOUCH_RADIUS);
    float to = min_f(other[1].s, nearest + TOUCH_RADIUS);
    if (search->kin_of[other->lane] == search->lane + 1 &&
        fabsf(search->kin_offset[other->lane] + nearest - s) < KIN_LAG) {
        return;
    }
    if (!boxes_meet(pose, CAR_HALF, segment_pose(other, from), CAR_HALF,
                    scale(other->pose.facing, to - from), 0)) {
        return;
    }
    int parts = 1 + (int)((to - from) / SPACING);
    float low = FAR, high = -FAR;
    for (int i = 0; i <= parts; i++) {
        float other_s = from + (to - from) * (float)i / (float)parts;
        if (boxes_overlap(pose, CAR_HALF, segment_pose(other, other_s), CAR_HALF)) {
            low = min_f(low, other_s);
            high = other_s;
        }
    }
    if (low <= high) {
        add_touch(search, s, other->lane, low);
        add_touch(search, s, other->lane, high);
    }
}

void build_conflicts(Builder *b) {
    const DriveMap *map = &b->map;
    Search search = {.b = b};
    search.kin_of = builder_zeros(b, (size_t)b->lanes.count, sizeof(int32_t));
    search.kin_offset = builder_zeros(b, (size_t)b->lanes.count, sizeof(float));
    list_entries(&search);
    for (search.lane = 0; search.lane < b->lanes.count; search.lane++) {
        Lane *lane = &b->lanes.at[search.lane];
        lane->first_conflict = b->conflicts.count;
        if (lane->reach == 0) {
            continue;
        }
        mark_kin(&search, search.lane, 0, 0);
        mark_descendants(&search, search.lane, lane->length, KIN_RANGE, 0);
        mark_ancestors(&search, search.lane, 0, 0);
        int parts = 1 + (int)(lane->length / SPACING);
        for (int i = 0; i <= parts; i++) {
            float s = lane->length * (float)i / (float)parts;
            const LanePoint *point = lane_segment(map, lane, s);
            Pose pose = segment_pose(point, s);
            FOR_EACH_BLOCK (block, &map->lane_tree, pose.at, TOUCH_RADIUS) {
                builder_spend(b, 2 * LANES);
                WideInt near =
                    wide_less(block_distances(block, pose.at), wide(square(TOUCH_RADIUS)));
                near &= wide_less(wide_abs(wide_load(block->z) - point->z), wide(LEVEL_GAP));
                FOR_EACH_LANE (k, wide_bits(near)) {
                    test_segment(&search, pose, s, &map->lane_points[block->id[k]]);
                }
            }
        }
    }
}

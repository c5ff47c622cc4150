// Where cars on two lanes can touch: crossings, merges and narrows.
//
// A large car is placed at every metre of every lane. Cars that follow each other, also through a
// fork, are in no conflict: they keep their distance by sight.
#include "../base/contact.h"
#include "builder.h"
#include "steering.h"

#define SPACING 1.0f
#define CAR_HALF ((Vec){2.9f, 1.2f})
#define SWING 3.5f // metres of width per unit of curvature
#define MAX_SWING 0.7f
#define WIDEST_SWEEP 4.0f
#define TOUCH_RADIUS 7.1f
#define CONNECTED_RANGE 40.0f
#define FOLLOWING_RANGE 10.0f
#define ONCOMING_COS (-0.5f) // a U-turn links such lanes, but few who meet there have taken it
#define JOIN_GAP 3.0f
#define RING_LENGTH 180.0f
#define RING_RADIUS 50.0f

// A lane that is linked to the lane in hand: ahead of it, behind it, or on another branch of a fork
// behind it. Places count on the `s` of the lane in hand.
typedef struct Kin {
    int32_t of; // the lane in hand + 1, for as long as the rest holds
    float start;
    float fork;       // where their ways part, or FAR
    int32_t ahead_of; // likewise, for `start_ahead`
    float start_ahead;
} Kin;

typedef struct Search {
    Builder *b;
    int lane;
    Kin *kin;         // [lanes]
    int32_t *ring_of; // [lanes], the lane + 1 whose search for a ring has been here
} Search;

static bool mark_kin(Search *search, int lane, float start, float fork, int depth) {
    Kin *kin = &search->kin[lane];
    builder_spend(search->b, 1);
    if (depth > 64 || !is_driven(search->b, lane) ||
        (kin->of == search->lane + 1 && fabsf(kin->start) <= fabsf(start))) {
        return false;
    }
    kin->of = search->lane + 1;
    kin->start = start;
    kin->fork = fork;
    if (fork == FAR && start > 0) {
        kin->ahead_of = kin->of;
        kin->start_ahead = start;
    }
    return true;
}

static void mark_successors(Search *search, int index, float end, float fork, float range,
                            int depth) {
    const DriveMap *map = &search->b->map;
    const Lane *lane = &map->lanes[index];
    for (int k = 0; k < lane->exit_count && range > 0; k++) {
        int exit = map->exits[lane->first_exit + k];
        float length = map->lanes[exit].length;
        if (mark_kin(search, exit, end, fork, depth)) {
            mark_successors(search, exit, end + length, fork, range - length, depth + 1);
        }
    }
}

static void mark_predecessors(Search *search, int index, float start, int depth) {
    const LaneDraft *draft = &search->b->drafts[index];
    for (int i = 0; i < draft->entry_count; i++) {
        int entry = draft->entries[i];
        float entry_start = start - search->b->map.lanes[entry].length;
        if (start > -CONNECTED_RANGE && mark_kin(search, entry, entry_start, FAR, depth)) {
            mark_successors(search, entry, start, start, CONNECTED_RANGE, depth + 1);
            mark_predecessors(search, entry, entry_start, depth + 1);
        }
    }
}

// Where another branch joins the way on from the lane in hand, or FAR.
static float rejoining(const Search *search, int index, float range, int depth) {
    const DriveMap *map = &search->b->map;
    const Lane *lane = &map->lanes[index];
    float first = FAR;
    builder_spend(search->b, 1 + lane->exit_count);
    for (int k = 0; k < lane->exit_count && range > 0 && depth < 8; k++) {
        int exit = map->exits[lane->first_exit + k];
        const Kin *kin = &search->kin[exit];
        first =
            min_f(first, kin->ahead_of == search->lane + 1
                             ? kin->start_ahead
                             : rejoining(search, exit, range - map->lanes[exit].length, depth + 1));
    }
    return first;
}

// Whether cars at these places came the same way just now, so that one is behind the other.
static bool follow_each_other(const Search *search, float s, int other, float other_s) {
    const Kin *kin = &search->kin[other];
    return kin->of == search->lane + 1 && fabsf(kin->start + other_s - s) < FOLLOWING_RANGE &&
           (kin->fork == FAR || s - kin->fork < FOLLOWING_RANGE ||
            s - kin->fork < rejoining(search, other, CONNECTED_RANGE, 0) - s);
}

typedef struct Box {
    Pose pose;
    Vec half;
} Box;

// In a bend a car's nose swings wide of the lane, which makes it as good as a wider one.
static Vec car_on(const LanePoint *point) {
    const LanePoint *before = point->s > 0 ? point - 1 : point;
    float turn = distance(before->pose.facing, point[1].pose.facing);
    float span = max_f(point[1].s - before->s, 1);
    return add(CAR_HALF, (Vec){0, min_f(SWING * turn / span, MAX_SWING)});
}

// In sharp bends, the trial cars of build_squeezes.c have shown what room it takes.
static Box box_on(const Builder *b, const LanePoint *point, float s) {
    Box box = {segment_pose(point, s), car_on(point)};
    const Sweep *sweeps = b->drafts[point->lane].sweeps;
    if (sweeps) {
        Sweep sweep = sweeps[(int)(s + 0.5f)];
        float left = max_f(sweep.left, box.half.y), right = max_f(sweep.right, box.half.y);
        box.pose.at = add(box.pose.at, scale(left_of(box.pose.facing), 0.5f * (left - right)));
        box.half.y = 0.5f * (left + right);
    }
    return box;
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
         (Conflict){from, to, other_s - SPACING / 2, other_s + SPACING / 2, other,
                    !b->drafts[other].open[KEEPING_LANE]});
    lane->conflict_count++;
}

static void test_segment(Search *search, Box box, float s, const LanePoint *other) {
    const Builder *b = search->b;
    if (other->lane == search->lane || !is_driven(b, other->lane)) {
        return;
    }
    float nearest = segment_nearest_s(other, box.pose.at);
    float from = max_f(other->s, nearest - TOUCH_RADIUS);
    float to = min_f(other[1].s, nearest + TOUCH_RADIUS);
    Vec widest = b->drafts[other->lane].sweeps ? (Vec){CAR_HALF.x, WIDEST_SWEEP} : car_on(other);
    if (!boxes_meet(box.pose, box.half, segment_pose(other, from), widest,
                    scale(other->pose.facing, to - from), 0) ||
        (dot(box.pose.facing, other->pose.facing) > ONCOMING_COS &&
         follow_each_other(search, s, other->lane, nearest))) {
        return;
    }
    int parts = 1 + (int)((to - from) / SPACING);
    float low = FAR, high = -FAR;
    for (int i = 0; i <= parts; i++) {
        float other_s = from + (to - from) * (float)i / (float)parts;
        Box there = box_on(b, other, other_s);
        if (boxes_overlap(box.pose, box.half, there.pose, there.half)) {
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
        if (search->b->drafts[lane].entry_count != 1) {
            return;
        }
        lane = search->b->drafts[lane].entries[0];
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
    search.kin = builder_zeros(b, (size_t)b->lanes.count, sizeof(Kin));
    search.ring_of = builder_zeros(b, (size_t)b->lanes.count, sizeof(int32_t));
    for (search.lane = 0; search.lane < b->lanes.count; search.lane++) {
        Lane *lane = &b->lanes.at[search.lane];
        lane->first_conflict = b->conflicts.count;
        if (!is_driven(b, search.lane)) {
            continue;
        }
        builder_earn(b, lane);
        lane->on_ring = circles_back(&search, search.lane, 0, 0);
        mark_kin(&search, search.lane, 0, FAR, 0);
        mark_successors(&search, search.lane, lane->length, FAR, CONNECTED_RANGE, 0);
        mark_predecessors(&search, search.lane, 0, 0);
        int parts = 1 + (int)(lane->length / SPACING);
        for (int i = 0; i <= parts; i++) {
            float s = lane->length * (float)i / (float)parts;
            const LanePoint *point = lane_segment(map, lane, s);
            Pose pose = segment_pose(point, s);
            Box box = box_on(b, point, s);
            FOR_EACH_BLOCK (block, &map->lane_tree, pose.at, TOUCH_RADIUS) {
                builder_spend(b, 2 * TREE_FAN_OUT);
                WideInt near =
                    wide_less(block_distances(block, pose.at), wide(square(TOUCH_RADIUS)));
                near &= wide_less(wide_abs(wide_load(block->z) - point->z), wide(LEVEL_GAP));
                FOR_EACH_BIT (k, wide_bits(near)) {
                    test_segment(&search, box, s, &map->lane_points[block->id[k]]);
                }
            }
        }
        for (int i = 0; i < lane->conflict_count; i++) {
            Conflict *conflict = &b->conflicts.at[lane->first_conflict + i];
            extend_to_fork(&search, conflict);
            if (!conflict->needs_passing) { // it is the first for every way of travel
                break;
            }
        }
    }
}

// `direction` is 1 to go on only into exits, -1 only into entries, and 0 for both.
static bool search_for_conflict(Builder *b, int index, float from, float to, int direction,
                                int depth) {
    const DriveMap *map = &b->map;
    const Lane *lane = &map->lanes[index];
    builder_spend(b, 1 + lane->conflict_count);
    FOR_EACH_OF (Conflict, conflict, map, lane) {
        if (conflict->from < to && conflict->to > from) {
            return true;
        }
    }
    for (int k = 0; k < lane->exit_count && to > lane->length && direction >= 0 && depth < 8; k++) {
        if (search_for_conflict(b, map->exits[lane->first_exit + k], from - lane->length,
                                to - lane->length, 1, depth + 1)) {
            return true;
        }
    }
    const LaneDraft *draft = &b->drafts[index];
    for (int k = 0; k < draft->entry_count && from < 0 && direction <= 0 && depth < 8; k++) {
        float length = map->lanes[draft->entries[k]].length;
        if (search_for_conflict(b, draft->entries[k], from + length, to + length, -1, depth + 1)) {
            return true;
        }
    }
    return false;
}

bool has_conflict_between(Builder *b, int lane, float from, float to) {
    return search_for_conflict(b, lane, from, to, 0, 0);
}

// Where cars on two lanes can touch: crossings, merges and narrows.
//
// A large car is placed at every metre of every lane. Cars that follow each other, also through a
// fork, are in no conflict: they keep their distance by sight.
#include "../base/contact.h"
#include "builder.h"
#include "steering.h"

// In metres.
#define SPACING 1.0f                 // A car is placed on each lane at this spacing.
#define CAR_HALF ((Vec){2.9f, 1.2f}) // Half the length and half the width of that car.
#define SWING 3.5f        // In a bend, its half width grows by this times the curvature (1/m),
#define MAX_SWING 0.7f    // but by no more than this.
#define TOUCH_RADIUS 7.1f // Two such cars cannot touch if their centres are further apart.
// Links are followed this far ahead of a lane, and this far behind it.
#define CONNECTED_RANGE 40.0f
#define FOLLOWING_RANGE 10.0f // Cars on linked lanes within this distance follow each other.
// Cars that head over 120 degrees apart never follow each other. A U-turn may link their lanes, but
// few who meet there have taken it.
#define ONCOMING_COS (-0.5f)
#define SWATH_MARGIN 0.05f // A swath is this much larger all round, to allow for rounding.
#define JOIN_GAP 3.0f      // Conflicts with the same lane are joined over a smaller gap than this.
#define RING_LENGTH 180.0f // A roundabout's ring is at most this long,
#define RING_RADIUS 50.0f  // and none of its lanes bends with a larger radius than this.

// A lane that is linked to the searched lane (`Search.lane`): ahead of it, behind it, or on another
// branch of a fork behind it. Places are in metres from the searched lane's start.
typedef struct LinkedLane {
    int32_t valid_for; // 1 + the searched lane that `start` and `fork` hold for, or 0.
    float start;       // Where this lane starts.
    float fork; // Where its branch left the searched lane's, or FAR if it is on no other branch.
    int32_t ahead_valid_for; // 1 + the searched lane that `start_ahead` holds for, or 0.
    float start_ahead;       // Where this lane starts, when it is reached by driving on.
} LinkedLane;

// A swath is one box around all the ground that cars on a segment may cover. These are the swaths
// of one block of segments.
typedef struct Swaths {
    float x[TREE_FAN_OUT], y[TREE_FAN_OUT], cos[TREE_FAN_OUT], sin[TREE_FAN_OUT];
    float half_length[TREE_FAN_OUT], half_width[TREE_FAN_OUT];
} Swaths;

// Segments of other lanes whose swaths meet that of the searched segment.
typedef struct Nearby {
    int32_t block;
    unsigned elements; // Bit k stands for the block's segment k.
} Nearby;

typedef struct Search {
    Builder *b;
    int lane;            // The lane whose conflicts are being searched for.
    LinkedLane *linked;  // [lanes]
    int32_t *visited_by; // [lanes], 1 + the last lane whose search for a ring came here
    int32_t *latest;     // [lanes], 1 + the index of the last conflict found with it, or 0
    float *half_widths;  // [lane_points], half the width of a car on the segment
    Swaths *swaths;      // [lane_blocks]
    ARRAY(Nearby) nearby;
} Search;

static bool mark_linked(Search *search, int lane, float start, float fork, int depth) {
    LinkedLane *linked = &search->linked[lane];
    builder_spend(search->b, 1);
    if (depth > 64 || !is_driven(search->b, lane) ||
        (linked->valid_for == search->lane + 1 && fabsf(linked->start) <= fabsf(start))) {
        return false;
    }
    linked->valid_for = search->lane + 1;
    linked->start = start;
    linked->fork = fork;
    if (fork == FAR && start > 0) {
        linked->ahead_valid_for = linked->valid_for;
        linked->start_ahead = start;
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
        if (mark_linked(search, exit, end, fork, depth)) {
            mark_successors(search, exit, end + length, fork, range - length, depth + 1);
        }
    }
}

static void mark_predecessors(Search *search, int index, float start, int depth) {
    const LaneDraft *draft = &search->b->drafts[index];
    for (int i = 0; i < draft->entry_count; i++) {
        int entry = draft->entries[i];
        float entry_start = start - search->b->map.lanes[entry].length;
        if (start > -CONNECTED_RANGE && mark_linked(search, entry, entry_start, FAR, depth)) {
            mark_successors(search, entry, start, start, CONNECTED_RANGE, depth + 1);
            mark_predecessors(search, entry, entry_start, depth + 1);
        }
    }
}

// Where the branch through lane `index` rejoins the way ahead of the searched lane, or FAR.
static float rejoining(const Search *search, int index, float range, int depth) {
    const DriveMap *map = &search->b->map;
    const Lane *lane = &map->lanes[index];
    float first = FAR;
    builder_spend(search->b, 1 + lane->exit_count);
    for (int k = 0; k < lane->exit_count && range > 0 && depth < 8; k++) {
        int exit = map->exits[lane->first_exit + k];
        const LinkedLane *linked = &search->linked[exit];
        first =
            min_f(first, linked->ahead_valid_for == search->lane + 1
                             ? linked->start_ahead
                             : rejoining(search, exit, range - map->lanes[exit].length, depth + 1));
    }
    return first;
}

// Whether cars at these places came the same way just now, so that one is behind the other.
static bool follow_each_other(const Search *search, float s, int other, float other_s) {
    const LinkedLane *linked = &search->linked[other];
    return linked->valid_for == search->lane + 1 &&
           fabsf(linked->start + other_s - s) < FOLLOWING_RANGE &&
           (linked->fork == FAR || s - linked->fork < FOLLOWING_RANGE ||
            s - linked->fork < rejoining(search, other, CONNECTED_RANGE, 0) - s);
}

typedef struct Box {
    Pose pose;
    Vec half;
} Box;

// In a bend a car's nose swings wide of the lane, so the car counts as wider.
static float half_width_on(const LanePoint *point) {
    const LanePoint *before = point->s > 0 ? point - 1 : point;
    float turn = distance(before->pose.facing, point[1].pose.facing);
    float span = max_f(point[1].s - before->s, 1);
    return CAR_HALF.y + min_f(SWING * turn / span, MAX_SWING);
}

INLINE Vec car_on(const Search *search, const LanePoint *point) {
    return (Vec){CAR_HALF.x, search->half_widths[point - search->b->map.lane_points]};
}

// In sharp bends, the trial cars of build_squeezes.c have shown what room it takes.
INLINE Box box_on(const Search *search, const LanePoint *point, float s) {
    Box box = {segment_pose(point, s), car_on(search, point)};
    const Sweep *sweeps = search->b->drafts[point->lane].sweeps;
    if (sweeps) {
        Sweep sweep = sweeps[(int)(s + 0.5f)];
        float left = max_f(sweep.left, box.half.y), right = max_f(sweep.right, box.half.y);
        box.pose.at = add(box.pose.at, scale(left_of(box.pose.facing), 0.5f * (left - right)));
        box.half.y = 0.5f * (left + right);
    }
    return box;
}

// A box that contains the box_on() of every place on a segment.
static Box swath_of(const Search *search, const LanePoint *point) {
    Vec half = car_on(search, point);
    const Sweep *sweeps = search->b->drafts[point->lane].sweeps;
    for (int i = (int)(point->s + 0.45f); sweeps && i <= (int)(point[1].s + 0.55f); i++) {
        half.y = max_f(half.y, max_f(sweeps[i].left, sweeps[i].right));
    }
    float half_span = 0.5f * (point[1].s - point->s);
    return (Box){segment_pose(point, point->s + half_span),
                 add(half, (Vec){half_span + SWATH_MARGIN, SWATH_MARGIN})};
}

static void measure_swaths(Search *search) {
    Builder *b = search->b;
    search->half_widths = builder_zeros(b, (size_t)b->lane_points.count, sizeof(float));
    search->swaths = builder_zeros(b, (size_t)b->lane_blocks.count, sizeof(Swaths));
    for (int block = 0; block < b->lane_blocks.count; block++) {
        Swaths *swaths = &search->swaths[block];
        for (int k = 0; k < TREE_FAN_OUT; k++) {
            int id = b->lane_blocks.at[block].id[k];
            search->half_widths[id] = half_width_on(&b->map.lane_points[id]);
            Box swath = swath_of(search, &b->map.lane_points[id]);
            swaths->x[k] = swath.pose.at.x;
            swaths->y[k] = swath.pose.at.y;
            swaths->cos[k] = swath.pose.facing.x;
            swaths->sin[k] = swath.pose.facing.y;
            swaths->half_length[k] = swath.half.x;
            swaths->half_width[k] = swath.half.y;
        }
    }
}

// As boxes_overlap(), with a bit for each swath.
INLINE unsigned swaths_meeting(const Swaths *swaths, Box box) {
    Vecs gap = vecs_sub(vecs_load(swaths->x, swaths->y), vecs(box.pose.at));
    Vecs own = vecs(box.pose.facing), other = vecs_load(swaths->cos, swaths->sin);
    Vecs half = vecs_load(swaths->half_length, swaths->half_width);
    Vecs size = vecs(box.half);
    Wide c = wide_abs(vecs_dot(own, other)), s = wide_abs(vecs_cross(own, other));
    Vecs ours = vecs_seen_from(own, gap), theirs = vecs_seen_from(other, gap);
    return wide_bits(wide_less(wide_abs(ours.x), size.x + half.x * c + half.y * s) &
                     wide_less(wide_abs(ours.y), size.y + half.x * s + half.y * c) &
                     wide_less(wide_abs(theirs.x), half.x + size.x * c + size.y * s) &
                     wide_less(wide_abs(theirs.y), half.y + size.x * s + size.y * c));
}

static void find_nearby(Search *search, const LanePoint *point) {
    Builder *b = search->b;
    Box swath = swath_of(search, point);
    float radius = TOUCH_RADIUS + 0.5f * (point[1].s - point->s) + SWATH_MARGIN;
    Wide z = wide(point->z);
    search->nearby.count = 0;
    FOR_EACH_BLOCK (block, &b->map.lane_tree, swath.pose.at, radius) {
        builder_spend(b, TREE_FAN_OUT);
        WideInt on_level = wide_less(wide_abs(wide_load(block->z) - z), wide(LEVEL_GAP));
        Nearby nearby = {(int32_t)(block - b->map.lane_blocks), 0};
        FOR_EACH_BIT (k,
                      swaths_meeting(&search->swaths[nearby.block], swath) & wide_bits(on_level)) {
            int lane = b->map.lane_points[block->id[k]].lane;
            nearby.elements |= (unsigned)(lane != search->lane && is_driven(b, lane)) << k;
        }
        if (nearby.elements) {
            PUSH(b, search->nearby, nearby);
        }
    }
}

// The searched lane's conflict with another that a touch at `s` would extend, or NULL.
INLINE Conflict *open_conflict(const Search *search, float s, int other) {
    Builder *b = search->b;
    int index = search->latest[other] - 1;
    bool is_open = index >= b->lanes.at[search->lane].first_conflict &&
                   s - SPACING / 2 < b->conflicts.at[index].to + JOIN_GAP;
    return is_open ? &b->conflicts.at[index] : NULL;
}

// Whether touches at `s`, between two places on the other lane, would add nothing to a conflict.
INLINE bool is_covered(const Conflict *known, float s, float low, float high) {
    return known && known->to == s + SPACING / 2 && known->other_from <= low - SPACING / 2 &&
           known->other_to >= high + SPACING / 2;
}

// Returns the conflict that now holds the touch. `known` is the open one, or NULL.
static Conflict *add_touch(Search *search, Conflict *known, float s, int other, float other_s) {
    Builder *b = search->b;
    float low = other_s - SPACING / 2, high = other_s + SPACING / 2;
    if (!known) {
        PUSH(
            b, b->conflicts,
            (Conflict){s - SPACING / 2, s, low, high, other, !b->drafts[other].open[KEEPING_LANE]});
        b->lanes.at[search->lane].conflict_count++;
        search->latest[other] = b->conflicts.count;
        known = &b->conflicts.at[b->conflicts.count - 1];
    }
    known->to = s + SPACING / 2;
    known->other_from = min_f(known->other_from, low);
    known->other_to = max_f(known->other_to, high);
    return known;
}

static void test_segment(Search *search, Box box, float s, const LanePoint *other) {
    Conflict *known = open_conflict(search, s, other->lane);
    builder_spend(search->b, TREE_FAN_OUT);
    if (is_covered(known, s, other->s, other[1].s + SWATH_MARGIN)) {
        return;
    }
    float nearest = segment_nearest_s(other, box.pose.at);
    if (dot(box.pose.facing, other->pose.facing) > ONCOMING_COS &&
        follow_each_other(search, s, other->lane, nearest)) {
        return;
    }
    float from = max_f(other->s, nearest - TOUCH_RADIUS);
    float to = min_f(other[1].s, nearest + TOUCH_RADIUS);
    int parts = 1 + (int)((to - from) / SPACING);
    for (int i = 0; i <= parts; i++) {
        float other_s = from + (to - from) * (float)i / (float)parts;
        if (is_covered(known, s, other_s, other_s)) {
            continue;
        }
        Box there = box_on(search, other, other_s);
        if (boxes_overlap(box.pose, box.half, there.pose, there.half)) {
            known = add_touch(search, known, s, other->lane, other_s);
        }
    }
}

static void find_touches(Search *search, const Lane *lane) {
    const DriveMap *map = &search->b->map;
    const LanePoint *point = NULL;
    int parts = 1 + (int)(lane->length / SPACING);
    int32_t guess = 0;
    for (int i = 0; i <= parts; i++) {
        float s = lane->length * (float)i / (float)parts;
        const LanePoint *before = point;
        point = guessed_segment(map, lane, s, &guess);
        if (point != before) {
            find_nearby(search, point);
        }
        builder_spend(search->b, 1 + 2 * TREE_FAN_OUT * (int64_t)search->nearby.count);
        Box box = box_on(search, point, s);
        for (int n = 0; n < search->nearby.count; n++) {
            Nearby nearby = search->nearby.at[n];
            const SegmentBlock *block = &map->lane_blocks[nearby.block];
            unsigned met = nearby.elements & swaths_meeting(&search->swaths[nearby.block], box);
            if (met) {
                Wide distances = block_distances(block, segment_pose(point, s).at);
                met &= wide_bits(wide_less(distances, wide(square(TOUCH_RADIUS))));
            }
            FOR_EACH_BIT (k, met) {
                test_segment(search, box, s, &map->lane_points[block->id[k]]);
            }
        }
    }
}

// Whether bends alone lead from a lane back to the searched lane.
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
        if (search->visited_by[exit] != search->lane + 1) {
            search->visited_by[exit] = search->lane + 1;
            if (circles_back(search, exit, length + lane->length, depth + 1)) {
                return true;
            }
        }
    }
    return false;
}

// A car waiting just past a fork would block the other branch, where a car may hold the very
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
    Search search = {.b = b};
    search.linked = builder_zeros(b, (size_t)b->lanes.count, sizeof(LinkedLane));
    search.visited_by = builder_zeros(b, (size_t)b->lanes.count, sizeof(int32_t));
    search.latest = builder_zeros(b, (size_t)b->lanes.count, sizeof(int32_t));
    measure_swaths(&search);
    for (search.lane = 0; search.lane < b->lanes.count; search.lane++) {
        Lane *lane = &b->lanes.at[search.lane];
        lane->first_conflict = b->conflicts.count;
        if (!is_driven(b, search.lane)) {
            continue;
        }
        builder_earn(b, lane);
        lane->on_ring = circles_back(&search, search.lane, 0, 0);
        mark_linked(&search, search.lane, 0, FAR, 0);
        mark_successors(&search, search.lane, lane->length, FAR, CONNECTED_RANGE, 0);
        mark_predecessors(&search, search.lane, 0, 0);
        find_touches(&search, lane);
        for (int i = 0; i < lane->conflict_count; i++) {
            Conflict *conflict = &b->conflicts.at[lane->first_conflict + i];
            extend_to_fork(&search, conflict);
            if (!conflict->needs_passing) { // No way of travel ignores this conflict.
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

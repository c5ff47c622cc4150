// Whether boxes touch each other or a road edge, at rest or at any time during a step.
#pragma once

#include "tree.h"

// Boxes do not pitch, so on a slope their heights need some slack.
#define HEIGHT_SLACK 0.5f
#define KERB_BELOW 1.5f
#define TURN_TOLERANCE 0.01f
#define MAX_SUBSTEPS 256

// A box that moves and turns evenly from one pose to another.
typedef struct Motion {
    Pose from, to;
    Vec half; // half its length and width
} Motion;

INLINE bool heights_meet(float z, float height, float other_z, float other_height) {
    return fabsf(z - other_z) < 0.5f * (height + other_height) + HEIGHT_SLACK;
}

// The box's half extents in a frame where it faces along `facing`.
INLINE Vec extents(Vec half, Vec facing) {
    float c = fabsf(facing.x), s = fabsf(facing.y);
    return (Vec){half.x * c + half.y * s, half.x * s + half.y * c};
}

// Corners count anticlockwise, from the front left.
INLINE Vec box_corner(Pose pose, Vec half, int corner) {
    Vec own = {corner == 0 || corner == 3 ? half.x : -half.x, corner < 2 ? half.y : -half.y};
    return add(pose.at, rotate(own, pose.facing));
}

// The separating axis test, for box b sliding by `slide` past box a, with `margin` around them.
static inline bool boxes_meet(Pose a, Vec half_a, Pose b, Vec half_b, Vec slide, float margin) {
    Vec gap = sub(add(b.at, scale(slide, 0.5f)), a.at), turn = seen_from(a.facing, b.facing);
    Vec gap_a = seen_from(a.facing, gap), slide_a = seen_from(a.facing, slide);
    Vec gap_b = seen_from(b.facing, gap), slide_b = seen_from(b.facing, slide);
    Vec reach_a = add(half_a, extents(half_b, turn)), reach_b = add(half_b, extents(half_a, turn));
    float across = half_a.x * fabsf(slide_a.y) + half_a.y * fabsf(slide_a.x) +
                   half_b.x * fabsf(slide_b.y) + half_b.y * fabsf(slide_b.x);
    return (fabsf(gap_a.y) <= reach_a.y + 0.5f * fabsf(slide_a.y) + margin) &
           (fabsf(gap_a.x) <= reach_a.x + 0.5f * fabsf(slide_a.x) + margin) &
           (fabsf(gap_b.y) <= reach_b.y + 0.5f * fabsf(slide_b.y) + margin) &
           (fabsf(gap_b.x) <= reach_b.x + 0.5f * fabsf(slide_b.x) + margin) &
           (fabsf(cross(slide, gap)) <= across + margin * (fabsf(slide.x) + fabsf(slide.y)));
}

// The widest gap between two boxes along a side of either; not positive if they touch.
INLINE float box_gap(Pose a, Vec half_a, Pose b, Vec half_b) {
    Vec gap = sub(b.at, a.at), turn = seen_from(a.facing, b.facing);
    Vec gap_a = seen_from(a.facing, gap), reach_a = add(half_a, extents(half_b, turn));
    Vec gap_b = seen_from(b.facing, gap), reach_b = add(half_b, extents(half_a, turn));
    return max_f(max_f(fabsf(gap_a.x) - reach_a.x, fabsf(gap_a.y) - reach_a.y),
                 max_f(fabsf(gap_b.x) - reach_b.x, fabsf(gap_b.y) - reach_b.y));
}

INLINE bool boxes_overlap(Pose a, Vec half_a, Pose b, Vec half_b) {
    return box_gap(a, half_a, b, half_b) <= 0;
}

INLINE Motion motion_between(Pose from, Pose to, Vec half) {
    if (dot(from.facing, to.facing) < 0) { // logs flip headings, and a flipped box is the same box
        from.facing = scale(from.facing, -1);
    }
    return (Motion){from, to, half};
}

INLINE Vec facing_at(const Motion *m, float t) {
    return unit(lerp(m->from.facing, m->to.facing, t), m->to.facing);
}

// How far turning takes a corner from where it would be at the middle heading, at most.
INLINE float turn_slack(const Motion *m) {
    return 0.55f * norm(m->half) * distance(m->from.facing, m->to.facing);
}

// Over the times from `t` to `t + span`, with each box held at its middle heading.
static inline bool slide_meets(const Motion *a, const Motion *b, float t, float span,
                               float margin) {
    Pose pose_a = {lerp(a->from.at, a->to.at, t), facing_at(a, t + 0.5f * span)};
    Pose pose_b = {lerp(b->from.at, b->to.at, t), facing_at(b, t + 0.5f * span)};
    Vec slide = sub(sub(b->to.at, b->from.at), sub(a->to.at, a->from.at));
    return boxes_meet(pose_a, a->half, pose_b, b->half, scale(slide, span), margin);
}

// Exact at the end poses and for boxes that do not turn; otherwise within TURN_TOLERANCE.
RARE bool motions_meet(const Motion *a, const Motion *b) {
    if (boxes_overlap(a->to, a->half, b->to, b->half)) {
        return true;
    }
    float slack = turn_slack(a) + turn_slack(b);
    if (!slide_meets(a, b, 0, 1, slack)) {
        return false;
    }
    int substeps = 1 + (int)clamp_f(slack / TURN_TOLERANCE, 0, MAX_SUBSTEPS);
    float span = 1 / (float)substeps;
    for (int i = 0; i < substeps; i++) {
        if (slide_meets(a, b, (float)i * span, span, 0)) {
            return true;
        }
    }
    return false;
}

// The segments of a block that do not touch a box.
INLINE WideInt block_misses_box(const SegmentBlock *block, Pose pose, Vec half) {
    Wide ax = wide_load(block->ax), ay = wide_load(block->ay);
    Wide ex = (wide_load(block->bx) - ax) * 0.5f, ey = (wide_load(block->by) - ay) * 0.5f;
    Wide mx = ax - wide(pose.at.x) + ex, my = ay - wide(pose.at.y) + ey;
    Wide c = wide(pose.facing.x), s = wide(pose.facing.y);
    Vecs size = vecs(half);
    Wide along = wide_abs(ex * c + ey * s), across = wide_abs(ey * c - ex * s);
    return wide_less(along + size.x, wide_abs(mx * c + my * s)) |
           wide_less(across + size.y, wide_abs(my * c - mx * s)) |
           wide_less(across * size.x + along * size.y, wide_abs(mx * ey - my * ex));
}

// The segments of a block that lie at the height of a box centred at `z`.
INLINE WideInt block_at_height(const SegmentBlock *block, float z, float height) {
    Wide above = wide_load(block->z) - wide(z);
    return wide_less(wide(-0.5f * height - KERB_BELOW), above) &
           wide_less(above, wide(0.5f * height + HEIGHT_SLACK));
}

// One box around a whole motion, which rules out nearly every edge.
typedef struct Hull {
    Pose pose;
    Vec half;
} Hull;

INLINE Hull hull_of(const Motion *m) {
    Pose end = m->to;
    Vec travel = seen_from(end.facing, sub(end.at, m->from.at));
    float turn = fabsf(cross(m->from.facing, end.facing)); // motions turn by a right angle at most
    return (Hull){{lerp(m->from.at, end.at, 0.5f), end.facing},
                  {m->half.x + 0.5f * fabsf(travel.x) + turn * m->half.y + 0.002f,
                   m->half.y + 0.5f * fabsf(travel.y) + turn * m->half.x + 0.002f}};
}

INLINE bool hulls_meet(Hull a, Hull b) {
    return box_gap(a.pose, a.half, b.pose, b.half) < TURN_TOLERANCE;
}

RARE bool motion_meets_segments(const SegmentBlock *block, unsigned elements, const Motion *m) {
    if (elements & ~wide_bits(block_misses_box(block, m->to, m->half))) {
        return true;
    }
    FOR_EACH_BIT (element, elements) {
        Vec a = block_start(block, element), b = block_end(block, element);
        Pose pose = {lerp(a, b, 0.5f), unit(sub(b, a), (Vec){1, 0})};
        Motion edge = {pose, pose, {0.5f * distance(a, b), 0}};
        if (motions_meet(m, &edge)) {
            return true;
        }
    }
    return false;
}

// `walk` must find every segment that meets the hull.
INLINE bool motion_meets_any(TreeWalk walk, const Motion *m, Hull hull, float z, float height) {
    FOR_EACH_BLOCK_OF (block, walk) {
        unsigned near = wide_bits(block_at_height(block, z, height)) &
                        ~wide_bits(block_misses_box(block, hull.pose, hull.half));
        if (near && motion_meets_segments(block, near, m)) {
            return true;
        }
    }
    return false;
}

INLINE bool motion_meets_edge(const Tree *edges, const Motion *m, Hull hull, float z,
                              float height) {
    return motion_meets_any(walk_start(edges, hull.pose.at, norm(hull.half)), m, hull, z, height);
}

static inline bool box_meets_edge(const Tree *edges, Pose pose, Vec half, float z, float height) {
    Motion rest = {pose, pose, half};
    return motion_meets_edge(edges, &rest, hull_of(&rest), z, height);
}

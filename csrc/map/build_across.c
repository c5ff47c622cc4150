// Looking across a road, for what lies beside a place on it.
#include "../base/contact.h"
#include "builder.h"

#define OWN_LANE 1.5f // A lane within this many metres is a fork of the same lane, not beside it.
#define IN_LINE_COS 0.8f // Lanes within 37 degrees of parallel run side by side. Others cross.
// A lane gets the usual width if its distance to the next is outside these limits, in metres.
#define USUAL_LANE_WIDTH 3.7f
#define NARROWEST_LANE 2.5f
#define WIDEST_LANE 4.6f

// How far along a ray a segment crosses it, or FAR.
static float hit_distance(Pose ray, Vec start, Vec end) {
    Vec from = seen_from(ray.facing, sub(start, ray.at)),
        to = seen_from(ray.facing, sub(end, ray.at));
    return from.y == to.y ? FAR : lerp(from, to, clamp_f(from.y / (from.y - to.y), 0, 1)).x;
}

// The point halfway along the first `range` metres of a ray.
static Pose middle_of_ray(Pose ray, float range) {
    return (Pose){add(ray.at, scale(ray.facing, 0.5f * range)), ray.facing};
}

// A bit for each segment of a block that lies on the level of `z` and meets a box.
static unsigned segments_in_box(Builder *b, const SegmentBlock *block, Pose box, Vec half,
                                float z) {
    builder_spend(b, 1);
    return wide_bits(block_on_level(block, z) & ~block_misses_box(block, box, half));
}

Hit first_hit(Builder *b, const Tree *tree, Pose ray, float range, float z) {
    Hit hit = {FAR, {0, 0}};
    Pose middle = middle_of_ray(ray, range);
    Vec half = {0.5f * range, 0};
    FOR_EACH_BLOCK (block, tree, middle.at, half.x) {
        FOR_EACH_BIT (i, segments_in_box(b, block, middle, half, z)) {
            Vec start = block_start(block, (unsigned)i), end = block_end(block, (unsigned)i);
            float away = hit_distance(ray, start, end);
            hit = away < hit.away ? (Hit){away, unit(sub(end, start), (Vec){0, 0})} : hit;
        }
    }
    return hit;
}

Hit lane_beside(Builder *b, Pose place, float side, float range, float z, bool only_oncoming) {
    Pose ray = {place.at, rotate(place.facing, (Vec){0, side})};
    Hit hit = {FAR, {0, 0}};
    Pose middle = middle_of_ray(ray, range);
    // Lanes often end at a stop line, so one that ends within a metre of the ray counts too.
    Vec half = {0.5f * range, 1};
    FOR_EACH_BLOCK (block, &b->map.lane_tree, middle.at, half.x + half.y) {
        FOR_EACH_BIT (i, segments_in_box(b, block, middle, half, z)) {
            Vec facing = b->map.lane_points[block->id[i]].pose.facing;
            float away =
                hit_distance(ray, block_start(block, (unsigned)i), block_end(block, (unsigned)i));
            float alignment = dot(facing, place.facing);
            if (away > OWN_LANE && away < hit.away &&
                (only_oncoming ? -alignment : fabsf(alignment)) > IN_LINE_COS) {
                hit = (Hit){away, facing};
            }
        }
    }
    return hit;
}

// A lane without a width is as wide as it is far from the next one, halfway along it.
void measure_lanes(Builder *b) {
    for (int road = 0; road < b->scene->road_count; road++) {
        if (b->lane_of_road[road] < 0) {
            continue;
        }
        Lane *lane = &b->lanes.at[b->lane_of_road[road]];
        lane->width = clamp_f((float)b->scene->lane_width[road], 0, 6);
        if (lane->width > 0) {
            continue;
        }
        const LanePoint *point = lane_segment(&b->map, lane, 0.5f * lane->length);
        Pose middle = segment_pose(point, 0.5f * lane->length);
        float spacing = min_f(lane_beside(b, middle, 1, WIDEST_LANE, point->z, false).away,
                              lane_beside(b, middle, -1, WIDEST_LANE, point->z, false).away);
        lane->width =
            spacing > NARROWEST_LANE && spacing < WIDEST_LANE ? spacing : USUAL_LANE_WIDTH;
    }
}

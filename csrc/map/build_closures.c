// Which lanes are closed, and to whom: those that an edge or something parked blocks.
#include "../base/contact.h"
#include "builder.h"
#include "steering.h"

// Half the length and half the width of the boxes that are tried on each lane, in metres.
#define USUAL_HALF ((Vec){2.3f, 1.0f}) // A usual car.
#define WARY_HALF ((Vec){2.7f, 1.16f}) // The largest car, with the reactive driver's margin.
#define LONG_HALF ((Vec){6.0f, 1.5f})  // A bus or a lorry.
#define GENTLE_RADIUS 35.0f // A long vehicle takes no bend with a smaller radius, in metres.
#define GENTLE_KINK 0.2f    // Nor does it take a sharper corner between two segments, in radians.
#define FAST_ROAD 17.0f     // Cyclists keep off lanes with this speed limit or more, in m/s.

// Getting round something parked, in metres.
#define PASSER_HALF ((Vec){2.9f, 1.4f}) // Half the size of the largest car, with room to spare.
#define PULLING_OUT 16.0f  // A pass needs this much road without a junction, before and after.
#define WIDE_BERTH 5.0f    // The passing car is fully out from this far before to this far beyond.
#define WITHIN_LANE 1.0f   // A swerve of up to this width crosses no lane line.
#define WIDEST_SWERVE 4.0f // Swerves are tried up to this width,
#define SWERVE_STEP 0.25f  // in steps of this size.

static bool meets_edge(const DriveMap *map, const Lane *lane, Vec half) {
    for (int k = 0; k + 1 < lane->point_count; k++) {
        const LanePoint *point = &map->lane_points[lane->first_point + k];
        // Near a dead end, a car that stops short of it is not blocked.
        float end = min_f(point[1].s, lane->length - (lane->exit_count ? 0 : 4));
        Motion drive = {segment_pose(point, min_f(max_f(point->s, 3), end)),
                        segment_pose(point, end), half};
        if (end > 3 && end > point->s &&
            motion_meets_edge(&map->edge_tree, &drive, hull_of(&drive), point->z + CAR_HEIGHT / 2,
                              CAR_HEIGHT)) {
            return true;
        }
    }
    return false;
}

static bool is_gentle(const DriveMap *map, const Lane *lane) {
    const LanePoint *point = &map->lane_points[lane->first_point];
    for (int k = 1; k + 1 < lane->point_count; k++) {
        float turn = distance(point[k - 1].pose.facing, point[k].pose.facing);
        if (turn > min_f(0.5f * (point[k + 1].s - point[k - 1].s) / GENTLE_RADIUS, GENTLE_KINK)) {
            return false;
        }
    }
    return true;
}

typedef void Blocked(Builder *b, const LanePoint *segment, const Body *parked);

// Calls `blocked` for each lane segment on which a box of size `half` touches something parked.
static void find_parked_in_lanes(Builder *b, Vec half, Blocked *blocked) {
    const DriveMap *map = &b->map;
    int frames = map->header.frames;
    for (int i = map->frame_starts[frames]; i < map->frame_starts[frames + 1]; i++) {
        const Body *parked = &map->records[i];
        Vec near = add(half_size(parked), (Vec){half.x, half.x});
        FOR_EACH_BLOCK (block, &map->lane_tree, parked->pose.at, norm(near)) {
            builder_spend(b, TREE_FAN_OUT);
            FOR_EACH_BIT (k, wide_bits(~block_misses_box(block, parked->pose, near) &
                                       block_at_height(block, parked->z, CAR_HEIGHT))) {
                const LanePoint *point = &map->lane_points[block->id[k]];
                const Lane *lane = &map->lanes[point->lane];
                // What stands beyond a lane's ends is the business of the lanes there, if any.
                float inset = min_f(half.x - half.y, lane->length / 2);
                float from = max_f(point->s, inset), to = min_f(point[1].s, lane->length - inset);
                if (from <= to &&
                    boxes_meet(parked->pose, half_size(parked), segment_pose(point, from), half,
                               scale(point->pose.facing, to - from), 0)) {
                    blocked(b, point, parked);
                }
            }
        }
    }
}

static void close_to_cars_that_keep_lane(Builder *b, const LanePoint *segment, const Body *parked) {
    (void)parked;
    b->drafts[segment->lane].open[KEEPING_LANE] = b->drafts[segment->lane].open[CYCLING] = false;
}

static void close_to_long_vehicles(Builder *b, const LanePoint *segment, const Body *parked) {
    (void)parked;
    b->drafts[segment->lane].open[LONG_VEHICLE] = false;
}

void close_blocked_lanes(Builder *b) {
    const DriveMap *map = &b->map;
    for (int i = 0; i < b->lanes.count; i++) {
        const Lane *lane = &map->lanes[i];
        if (is_driven(b, i) && meets_edge(map, lane, USUAL_HALF)) {
            close_lane(b, i);
        }
        b->drafts[i].open[CYCLING] &= lane->speed_limit < FAST_ROAD;
        bool *open = &b->drafts[i].open[LONG_VEHICLE];
        *open = *open && is_gentle(map, lane) && !meets_edge(map, lane, LONG_HALF);
    }
    find_parked_in_lanes(b, WARY_HALF, close_to_cars_that_keep_lane);
    find_parked_in_lanes(b, LONG_HALF, close_to_long_vehicles);
}

static bool box_meets_parked(Builder *b, Pose pose, float z) {
    const DriveMap *map = &b->map;
    int first = map->frame_starts[map->header.frames],
        end = map->frame_starts[map->header.frames + 1];
    builder_spend(b, (end - first) / 8);
    for (int i = first; i < end; i++) {
        const Body *parked = &map->records[i];
        if (boxes_overlap(pose, PASSER_HALF, parked->pose, half_size(parked)) &&
            fabsf(parked->z - z) < LEVEL_GAP) {
            return true;
        }
    }
    return false;
}

// Whether a car can pass the stretch `from` to `to` of a lane, `offset` metres to the left of it.
static bool has_room_beside(Builder *b, const Lane *lane, float from, float to, float offset) {
    const DriveMap *map = &b->map;
    FOR_EACH_OF (Neighbor, neighbor, map, lane) {
        if (neighbor->flags & BEYOND_SOLID_LINE && (float)neighbor->side * offset > WITHIN_LANE &&
            neighbor->from < to + PULLING_OUT && neighbor->to > from - PULLING_OUT) {
            return false;
        }
    }
    for (float s = from - WIDE_BERTH; s < to + WIDE_BERTH; s += PASSER_HALF.x) {
        const LanePoint *point = lane_segment(map, lane, s);
        Pose pose = segment_pose(point, s);
        pose.at = add(pose.at, scale(left_of(pose.facing), offset));
        float z = segment_z(point, s) + CAR_HEIGHT / 2;
        if (box_meets_edge(&map->edge_tree, pose, PASSER_HALF, z, CAR_HEIGHT) ||
            box_meets_parked(b, pose, z)) {
            return false;
        }
    }
    return true;
}

static void close_unless_passable(Builder *b, const LanePoint *segment, const Body *parked) {
    const Lane *lane = &b->map.lanes[segment->lane];
    if (!is_driven(b, segment->lane) || b->drafts[segment->lane].open[KEEPING_LANE]) {
        return;
    }
    float s = segment->s + dot(sub(parked->pose.at, segment->pose.at), segment->pose.facing);
    float half = extents(half_size(parked), seen_from(segment->pose.facing, parked->pose.facing)).x;
    float from = s - half, to = s + half;
    bool passable = false;
    for (float offset = SWERVE_STEP; offset <= WIDEST_SWERVE && !passable; offset += SWERVE_STEP) {
        passable = has_room_beside(b, lane, from, to, offset) ||
                   has_room_beside(b, lane, from, to, -offset);
    }
    if (!passable || has_conflict_between(b, segment->lane, from - PULLING_OUT, to + PULLING_OUT)) {
        close_lane(b, segment->lane);
    }
}

void close_impassable_lanes(Builder *b) {
    find_parked_in_lanes(b, WARY_HALF, close_unless_passable);
}

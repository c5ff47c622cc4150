// The part of a map that holds the lane graph.
#pragma once

#include "../base/tree.h"

#define ENDLESS 1e5f     // This stands for the reach of a lane that leads into a loop.
#define FORK_RANGE 20.0f // A conflict may begin this many metres before its lane does.

// Which lanes are of use depends on how one travels. Snapshots hold these numbers.
typedef enum Travel {
    KEEPING_LANE = 0,
    CHANGING_LANES = 1, // It changes lanes, and so also gets round what is parked in one.
    LONG_VEHICLE = 2,   // It keeps its lane, and takes no sharp bend.
    CYCLING = 3,        // It keeps its lane, and stays off fast roads.
    TRAVEL_COUNT,
} Travel;

typedef struct Lane {
    float length, speed_limit, width; // In metres, m/s and metres.
    int32_t first_point, point_count, first_exit, exit_count, first_conflict, conflict_count;
    int32_t first_squeeze, squeeze_count, first_neighbor, neighbor_count;
    int32_t on_ring;   // It is part of a roundabout's ring.
    int32_t too_tight; // No car can follow it (build_squeezes.c), so it is closed.
    int32_t has_limit; // The source gave `speed_limit`.
    int32_t yields;    // Its traffic gives way to a priority road.
} Lane;

// What a lane offers to one way of travel.
typedef struct Access {
    float reach;            // Metres that can be driven from its start, or 0 if it is closed.
    float least_exit_reach; // An exit with a smaller `reach` is not worth taking.
    float spawn_end;        // Metres of lane to spawn on, summed over this lane and all before it.
} Access;

typedef struct LanePoint {
    Pose pose;  // It faces along the segment that starts here, or that ends at a lane's last point.
    float z, s; // `s` is the distance from the lane's start, in metres.
    int32_t lane;
} LanePoint;

// A car centred between `from` and `to` metres along this lane may touch one that is centred
// between `other_from` and `other_to` on the lane `other`.
typedef struct Conflict {
    float from, to, other_from, other_to;
    int32_t other;
    int32_t needs_passing; // The other lane is closed to cars that keep their lane.
} Conflict;

// The line on which the reactive driver follows a lane.
typedef struct Line {
    float cut_in; // It aims this many metres further ahead, and so cuts to the inside of a bend.
    float shift;  // It keeps this many metres to the left of the centre line.
} Line;

// A stretch that a large car gets through only on another line than the usual one.
typedef struct Squeeze {
    float from, to;
    Line line;
} Squeeze;

// Another lane that runs beside a stretch of this one, in the same direction.
typedef struct Neighbor {
    float from, to, other_from, other_to;
    int32_t other;
    int32_t side; // 1 for the left, -1 for the right
    int32_t flags;
} Neighbor;

enum {
    BEYOND_SOLID_LINE = 1, // The source forbids crossing the line between the two lanes.
    MAY_CHANGE = 2,        // No solid line, kerb or junction forbids a lane change.
    WAY_OUT = 4,           // The neighbour leads much further than this lane does.
};

#define LANE_ARRAYS(X)                                                                             \
    X(Lane, lanes, 3)                                                                              \
    X(Access, accesses, 3) /* [TRAVEL_COUNT, lanes] */                                             \
    X(LanePoint, lane_points, 6)                                                                   \
    X(int32_t, exits, 0)                                                                           \
    X(int32_t, entries, 0)    /* the lanes that no other leads into */                             \
    X(Conflict, conflicts, 4) /* each lane's, by `from` */                                         \
    X(Squeeze, squeezes, 4)                                                                        \
    X(Neighbor, neighbors, 4)        /* each lane's, by side and then by `from` */                 \
    X(SegmentBlock, lane_blocks, 40) /* ids are the lane points where they start */                \
    X(TreeNode, lane_nodes, 32)

// Visits a lane's conflicts, squeezes or neighbours.
#define FOR_EACH_OF(type, name, map, lane)                                                         \
    for (const type *name = (lane)->name##_count ? (map)->name##s + (lane)->first_##name : NULL,   \
                    *name##_last = name ? name + (lane)->name##_count - 1 : NULL;                  \
         name; name = name < name##_last ? name + 1 : NULL)

// The place on the other lane that is abreast of `s`.
INLINE float abreast_of(const Neighbor *neighbor, float s) {
    float share = (s - neighbor->from) / max_f(neighbor->to - neighbor->from, 0.01f);
    return neighbor->other_from + share * (neighbor->other_to - neighbor->other_from);
}

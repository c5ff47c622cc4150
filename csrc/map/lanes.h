// The part of a map that holds the lane graph.
#pragma once

#include "../base/tree.h"

#define ENDLESS 1e5f     // the reach of a lane that leads into a loop
#define FORK_RANGE 20.0f // a conflict may begin this far before its lane does

// Which lanes are of use depends on how one travels. Snapshots hold these numbers.
typedef enum Travel {
    KEEPING_LANE = 0,
    CHANGING_LANES = 1, // also gets round what is parked in a lane
    LONG_VEHICLE = 2,   // keeps its lane, and takes no sharp bend
    CYCLING = 3,        // keeps its lane, and off fast roads
    TRAVEL_COUNT,
} Travel;

typedef struct Lane {
    float length, speed_limit, width;
    int32_t first_point, point_count, first_exit, exit_count, first_conflict, conflict_count;
    int32_t first_squeeze, squeeze_count, first_neighbor, neighbor_count;
    int32_t on_ring;   // of a roundabout
    int32_t too_tight; // for a car to follow
    int32_t has_limit; // The source gave `speed_limit`.
    int32_t yields;    // to a priority road
} Lane;

// What a lane offers to one way of travel.
typedef struct Access {
    float reach;            // metres that can be driven from its start; 0 if it is closed
    float least_exit_reach; // of an exit that is worth taking
    float spawn_end;        // running sum of the lengths of the lanes that drivers spawn on
} Access;

typedef struct LanePoint {
    Pose pose; // facing along the segment that starts here; the last repeats the one before
    float z, s;
    int32_t lane;
} LanePoint;

// A car centred between `from` and `to` on this lane may touch one on part of another lane.
typedef struct Conflict {
    float from, to, other_from, other_to;
    int32_t other;
    int32_t needs_passing; // the other lane is closed to those who keep their lane
} Conflict;

// How a driver follows a lane.
typedef struct Line {
    float cut_in; // how far ahead it aims, which takes it to the inside of a bend
    float shift;  // to the left of the centre line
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
    BEYOND_SOLID_LINE = 1,
    MAY_CHANGE = 2, // neither a solid line, a kerb nor a junction forbids it
    WAY_OUT = 4,    // it leads much further than this lane does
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

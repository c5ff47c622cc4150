// What the stages of building a map share.
#pragma once

#include <setjmp.h>
#include <stdlib.h>

#include "checks.h"

#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        type *at;                                                                                  \
        int count, capacity;                                                                       \
    }

typedef struct Point {
    Vec at;
    float z;
} Point;

typedef struct Segment {
    Vec a, b;
    float z;
    int32_t id;
} Segment;

typedef ARRAY(Point) Points;
typedef ARRAY(Segment) Segments;
typedef ARRAY(int32_t) Indices;

// How many metres a car's box reaches to either side of a lane's centre line.
typedef struct Sweep {
    float left, right;
} Sweep;

// What the stages find out about a lane on the way.
typedef struct LaneDraft {
    bool open[TRAVEL_COUNT];
    const int32_t *entries; // The lanes that lead into it.
    int32_t entry_count;
    Sweep *sweeps; // One for each whole metre of the lane, or NULL if no tight place is near.
} LaneDraft;

// All memory belongs to the builder and goes with it, so a stage that fails just jumps out.
typedef struct Builder {
    const DriveScene *scene;
    DriveMap map;          // a view of the arrays as of the last builder_publish()
    int32_t *lane_of_road; // [roads], -1 for one that is no lane
    Segments edges;        // road by road and in order, with the road as id
    LaneDraft *drafts;     // [lanes]
#define X(type, name, floats) ARRAY(type) name;
    MAP_ARRAYS(X)
#undef X
    struct Allocation *allocations;
    size_t allocated;
    int64_t work, debt; // All work spent, and the part that builder_earn() has not paid off.
    DriveStatus status;
    jmp_buf failed;
} Builder;

void *builder_zeros(Builder *b, size_t count, size_t size);
void *builder_grow(Builder *b, void *entries, int count, int *capacity, size_t size);

// Counts steps of a search whose cost a hostile scene could make quadratic, and gives up in time.
void builder_spend(Builder *b, int64_t work);

// Pays off debt in proportion to a lane's length. A stage that works on every metre of the lanes
// calls this for each lane, so that a large but ordinary map is not refused.
void builder_earn(Builder *b, const Lane *lane);
// Makes `b->map` show the arrays as they are now.
void builder_publish(Builder *b);

#define PUSH(b, array, ...)                                                                        \
    do {                                                                                           \
        if ((array).count == (array).capacity) {                                                   \
            (array).at =                                                                           \
                builder_grow(b, (array).at, (array).count, &(array).capacity, sizeof *(array).at); \
        }                                                                                          \
        (array).at[(array).count] = (__VA_ARGS__);                                                 \
        (array).count++;                                                                           \
    } while (0)

#define FILL_ZEROS(b, array, n)                                                                    \
    ((array).at = builder_zeros(b, (size_t)(n), sizeof *(array).at),                               \
     (array).count = (array).capacity = (int)(n))

static inline bool is_polyline(int kind) {
    return kind == DRIVE_LANE || kind == DRIVE_LINE || kind == DRIVE_EDGE;
}

// Whether any car may come to drive on a lane.
static inline bool is_driven(const Builder *b, int lane) {
    return b->drafts[lane].open[CHANGING_LANES];
}

static inline void close_lane(Builder *b, int lane) {
    memset(b->drafts[lane].open, 0, sizeof b->drafts[lane].open);
}

static inline Point recentred(const Builder *b, double x, double y, double z) {
    const double *origin = b->map.header.origin;
    return (Point){{clamp_f((float)(x - origin[0]), -FAR / 2, FAR / 2),
                    clamp_f((float)(y - origin[1]), -FAR / 2, FAR / 2)},
                   clamp_f((float)(z - origin[2]), -FAR / 2, FAR / 2)};
}

static inline Point recentred_at(const Builder *b, const double *points, int index) {
    const double *p = points + 3 * (size_t)index;
    return recentred(b, p[0], p[1], p[2]);
}

// Replaces `out` with a road's points: as few as keep it within `tolerance`, and as many as keep
// every segment within `max_length` and nearly level. Fewer than two means that it has no length.
void simplify_road(Builder *b, int road, float tolerance, float max_length, Points *out);

typedef struct BuiltTree {
    SegmentBlock *blocks;
    TreeNode *nodes;
    Tree tree;
} BuiltTree;

BuiltTree build_tree(Builder *b, Segments segments);

#define STORE_TREE(b, name, segments)                                                              \
    do {                                                                                           \
        BuiltTree built = build_tree(b, segments);                                                 \
        (b)->name##_blocks.at = built.blocks;                                                      \
        (b)->name##_blocks.count = built.tree.children[0];                                         \
        (b)->name##_nodes.at = built.nodes;                                                        \
        (b)->name##_nodes.count = built.tree.node_count;                                           \
    } while (0)

// Whether a stretch meets a conflict, also where it runs on into the lanes before and after.
bool has_conflict_between(Builder *b, int lane, float from, float to);

// What a ray meets first: how many metres away it is, or FAR, and the direction that it runs in.
typedef struct Hit {
    float away;
    Vec facing;
} Hit;

// The first segment of a tree, on the level of `z`, that a ray meets within `range` metres.
Hit first_hit(Builder *b, const Tree *tree, Pose ray, float range, float z);

// The nearest lane beside a place that runs parallel to it, in the same or the opposite direction.
// `side` is 1 for the left and -1 for the right.
Hit lane_beside(Builder *b, Pose place, float side, float range, float z, bool only_oncoming);

// The stages, in order.
void build_edges(Builder *b);
void build_pieces(Builder *b);
void build_log(Builder *b);
void build_lanes(Builder *b);
void find_queues(Builder *b);
void build_parked(Builder *b);
void measure_lanes(Builder *b);
void close_blocked_lanes(Builder *b);
void build_squeezes(Builder *b);
void build_conflicts(Builder *b);
void build_neighbors(Builder *b);
void close_impassable_lanes(Builder *b);
void build_reach(Builder *b);
void build_controls(Builder *b);
void mend_lights(Builder *b);
void build_phases(Builder *b);
void build_driveways(Builder *b);
void build_border(Builder *b);
void mark_border(Builder *b, Segment *piece, bool starts_loose, bool ends_loose);
void build_car_parks(Builder *b);
void build_walkways(Builder *b);
void build_visits(Builder *b);

// A map: one scene, recentred and indexed, in a single block of bytes without pointers.
//
// A map is a cache. Packs hold maps, so any change to these structs or to what the builder puts in
// them needs a new DRIVE_MAP_VERSION. Maps of other versions are then built again from their
// scenes.
#pragma once

#include "../base/tree.h"
#include "../drive.h"
#include "controls.h"
#include "lanes.h"
#include "surface.h"
#include "visits.h"
#include "walkways.h"

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "maps and snapshots are little-endian"
#endif

#define MAP_MAGIC 0x50414D44u // "DMAP"
#define MAP_ALIGNMENT 64
#define MAP_MAX_OBJECTS 4096
#define ROAD_CELL 4.0f // The road pieces are sorted into square cells of this size, in metres.
#define ROAD_MAX_LENGTH 10.0f // No road piece is longer than this, in metres.
#define CAR_HEIGHT 1.6f       // The height of a usual car, in metres.
#define FRAMES_WITHOUT_LOG 91 // An episode without a log lasts as long as one of Waymo's scenes.

// An object at one moment, laid out as its slot in an observation: one load, one store.
typedef struct Body {
    Pose pose;
    float speed, length, width, z;
} Body;

// A piece of a lane, line or edge, laid out as in an observation. Its pose is at its midpoint.
typedef struct RoadPiece {
    Pose pose;
    float length, is_lane, is_edge, z;
} RoadPiece;

enum {
    OBJECT_EXPERT = 1,     // No agent could follow its log cleanly, or the source says so.
    OBJECT_TO_PREDICT = 2, // The source marks it as one whose future is to be predicted.
    OBJECT_PARKED = 4,     // It never moves in its log, and is not waiting in traffic.
    OBJECT_SCRIPTED = 8,   // It always follows its log, and is never an agent.
    OBJECT_QUEUES = 16,    // It never moves, but it is waiting in traffic rather than parked.
};

typedef struct MapObject {
    Vec goal;
    float goal_z, height, top_speed;
    int32_t type, flags;
    int32_t first_visit, visit_count;
    int32_t first_routed, last_routed; // Its log follows those visits between these frames.
} MapObject;

typedef struct RecordInfo {
    float reach; // In metres: reach_since() the object's pose in the frame before.
    int32_t object;
} RecordInfo;

// The arrays of a map, as X(type, name, floats). Each entry begins with `floats` floats, which
// open.c checks to be finite and bounded.
#define MAP_ARRAYS(X)                                                                              \
    X(MapObject, objects, 5)                                                                       \
    X(Body, records, 8)            /* the valid entries of the log, frame by frame */              \
    X(RecordInfo, record_infos, 1) /* [records] */                                                 \
    X(int32_t, frame_starts, 0)    /* [frames + 2]; an extra frame holds the parked objects */     \
    X(int32_t, record_at, 0)       /* [frames + 1, objects], -1 where not valid */                 \
    X(RoadPiece, pieces, 8)        /* by grid cell, row after row */                               \
    X(int32_t, cell_starts, 0)     /* [rows * columns + 1] */                                      \
    X(SegmentBlock, edge_blocks, 40)                                                               \
    X(TreeNode, edge_nodes, 32)                                                                    \
    LANE_ARRAYS(X)                                                                                 \
    CONTROL_ARRAYS(X)                                                                              \
    VISIT_ARRAYS(X)                                                                                \
    SURFACE_ARRAYS(X)                                                                              \
    WALKWAY_ARRAYS(X)

typedef struct MapCounts {
#define X(type, name, floats) int32_t name;
    MAP_ARRAYS(X)
#undef X
} MapCounts;

// The arrays follow in the order above, each on the next multiple of MAP_ALIGNMENT.
typedef struct MapHeader {
    uint32_t magic, version;
    double origin[3]; // Where the map's (0, 0, 0) lies in the source's frame.
    Vec grid_corner;
    int32_t grid_columns, grid_rows;
    int32_t frames, ego, spawn_drivers;
    int32_t flat; // All roads lie at one height.
    MapCounts count;
    int32_t has_priorities; // Some lane yields to a priority road.
    int32_t most_vehicles;  // The most vehicles in one frame, without parked and scripted ones.
} MapHeader;

struct DriveMap {
    MapHeader header;
#define X(type, name, floats) const type *name;
    MAP_ARRAYS(X)
#undef X
    Tree edge_tree, lane_tree, control_tree, border_tree;
    float highest_piece; // The largest |z| of any road piece, in metres.
};

static inline size_t map_align(size_t size) {
    return (size + MAP_ALIGNMENT - 1) / MAP_ALIGNMENT * MAP_ALIGNMENT;
}

// See drive_map_log_frames(). Where agents are spawned, only a long script prolongs an episode.
static inline int log_frames(const MapHeader *header) {
    return header->spawn_drivers && header->frames <= FRAMES_WITHOUT_LOG ? 0 : header->frames;
}

static inline void map_link_trees(DriveMap *map) {
    const MapCounts *count = &map->header.count;
    map->edge_tree = tree_over(map->edge_blocks, count->edge_blocks, map->edge_nodes);
    map->lane_tree = tree_over(map->lane_blocks, count->lane_blocks, map->lane_nodes);
    map->control_tree = tree_over(map->control_blocks, count->control_blocks, map->control_nodes);
    map->border_tree = tree_over(map->border_blocks, count->border_blocks, map->border_nodes);
}

INLINE Vec half_size(const Body *body) {
    return (Vec){0.5f * body->length, 0.5f * body->width};
}

// No point of the box has been further from its centre since it stood at `previous`. Turning adds
// a little, so that this equals the distance to a corner only for a box that stood still.
INLINE float reach_since(Pose previous, const Body *body) {
    return norm(half_size(body)) + distance(previous.at, body->pose.at) +
           (fabsf(previous.facing.x - body->pose.facing.x) +
            fabsf(previous.facing.y - body->pose.facing.y));
}

// An object's logged state, or NULL. All frames past the log's end show only the parked objects.
INLINE const Body *map_record(const DriveMap *map, int object, int frame) {
    frame = min_i(frame, map->header.frames);
    int record = map->record_at[(size_t)frame * (size_t)map->header.count.objects + (size_t)object];
    return record < 0 ? NULL : &map->records[record];
}

static inline bool is_logged_after(const DriveMap *map, int object, int frame) {
    while (++frame < map->header.frames) {
        if (map_record(map, object, frame)) {
            return true;
        }
    }
    return false;
}

// The Access of each lane, for one way of travel.
INLINE const Access *map_access(const DriveMap *map, Travel travel) {
    return map->accesses + (size_t)travel * (size_t)map->header.count.lanes;
}

// The metres of lane on which a vehicle that travels this way may be spawned.
INLINE float map_spawn_length(const DriveMap *map, Travel travel) {
    int lanes = map->header.count.lanes;
    return lanes ? map_access(map, travel)[lanes - 1].spawn_end : 0;
}

// The point that starts the segment at `s`; the first or last segment beyond the lane's ends.
INLINE const LanePoint *lane_segment(const DriveMap *map, const Lane *lane, float s) {
    const LanePoint *point = &map->lane_points[lane->first_point];
    for (int count = lane->point_count - 1; count > 1; count -= count / 2) {
        point += point[count / 2].s <= s ? count / 2 : 0;
    }
    return point;
}

// As lane_segment(), but faster if `*guess` is the result's index. It stores that index there.
INLINE const LanePoint *guessed_segment(const DriveMap *map, const Lane *lane, float s,
                                        int32_t *guess) {
    int first = lane->first_point, last = first + lane->point_count - 2;
    int index = min_i(max_i(*guess, first), last);
    const LanePoint *point = &map->lane_points[index];
    if (!(((index == first) | (point->s <= s)) & ((index == last) | (s < point[1].s)))) {
        point = lane_segment(map, lane, s);
        index = (int)(point - map->lane_points);
    }
    *guess = index;
    return point;
}

INLINE Pose segment_pose(const LanePoint *point, float s) {
    return (Pose){add(point->pose.at, scale(point->pose.facing, s - point->s)), point->pose.facing};
}

INLINE float segment_slope(const LanePoint *point) {
    return clamp_f((point[1].z - point->z) / max_f(point[1].s - point->s, 0.01f), -1, 1);
}

INLINE float segment_z(const LanePoint *point, float s) {
    return point->z + segment_slope(point) * (s - point->s);
}

// The distance along its lane at which a segment comes nearest to `at`.
INLINE float segment_nearest_s(const LanePoint *point, Vec at) {
    float along = dot(sub(at, point->pose.at), point->pose.facing);
    return clamp_f(point->s + along, point->s, point[1].s);
}

#define LEVEL_GAP 2.5f // Roads that differ in height by more metres are on different levels.

INLINE WideInt block_on_level(const SegmentBlock *block, float ground) {
    return wide_less(wide_abs(wide_load(block->z) - ground), wide(LEVEL_GAP));
}

typedef struct Least {
    float cost;
    uint32_t id;
} Least;

// The element with the least cost, which must not be negative. A tie goes to the lower id.
INLINE Least least_of(Wide costs, WideInt ids) {
    // Positive floats are ordered as their bits are, so one comparison covers the cost and the id.
    uint64_t least = UINT64_MAX;
    for (int i = 0; i < VECTOR_WIDTH; i++) {
        uint64_t key = (uint64_t)((WideInt)costs)[i] << 32 | (uint32_t)ids[i];
        least = key < least ? key : least;
    }
    return (Least){((Wide)wide_int((int32_t)(least >> 32)))[0], (uint32_t)least};
}

// The lane segment nearest to `pose` within `radius`, on the level of `ground`, or NULL.
// `heading_cost` square metres are added per unit of 1 - cos(heading error).
static inline const LanePoint *map_nearest_lane(const DriveMap *map, Pose pose, float ground,
                                                float radius, float heading_cost) {
    Wide best = wide(FAR), ids = wide(0);
    FOR_EACH_BLOCK (block, &map->lane_tree, pose.at, radius) {
        Wide cost = block_distances(block, pose.at);
        WideInt near = wide_less(cost, wide(square(radius))) & block_on_level(block, ground);
        if (heading_cost > 0) {
            cost += heading_cost * wide_max(1.0f - block_cosines(block, pose.facing), wide(0));
        }
        near &= wide_less(cost, best);
        ids = wide_select(near, wide_load(block->id), ids);
        best = wide_select(near, cost, best);
    }
    Least nearest = least_of(best, (WideInt)ids);
    return nearest.cost < FAR ? &map->lane_points[nearest.id] : NULL;
}

// What is kept for each row under the route task: the way that its agent is to follow, and the
// marks that it has earned so far. The caller knows an itinerary as the agent's route.
#pragma once

#include "../base/rng.h"
#include "../map/map.h"

#define MOST_STRETCHES 48
#define MOST_REMEMBERED_HITS 16 // An agent remembers this many of the objects that it has hit.
#define HISTORY_FRAMES 10       // An episode starts this many frames into its log.
#define DIRECTION_SAMPLES 10    // Wrong-way driving is summed over this many tenths of a second.

// Part of a lane, or a straight piece. Distances are in metres.
typedef struct Stretch {
    float from, length; // It starts `from` metres along its lane.
    Vec start, along;   // Where a straight piece begins, and its direction.
    // A stretch that does not join the one before, as in a lane change, is displaced by `shift` to
    // meet it. The displacement fades out, and had done so for `faded` metres where the stretch
    // starts.
    Vec shift;
    float faded;
} Stretch;

// The stretches of a route that are near the agent. A route may have no end, so stretches are added
// ahead and dropped behind as the agent moves.
typedef struct Itinerary {
    Rng rng;        // It picks the turns if `drawn` is set.
    int32_t drawn;  // Its turns are random. Otherwise it goes as straight as the lanes allow.
    int32_t travel; // Travel
    int32_t next_visit, visits_left; // The logged visits (visits.h) that are still to be added.
    int32_t next_lane; // 1 + the lane that it has to change to after its last stretch, or 0
    float next_from;   // Where that lane is joined, in metres from its start.
    int32_t ends;      // Nothing comes after its last stretch.
    int32_t count;     // The number of stretches.
    float length;      // Their total length, in metres.
    float s, offset;   // The agent is `s` metres along them, and `offset` metres to their left.
    Vec facing;        // Their direction at `s`.
    Vec lure;          // The point ahead on the route that the agent is shown as its goal.
    float lure_z;
    int32_t lanes[MOST_STRETCHES]; // -1 for a straight piece
    Stretch stretches[MOST_STRETCHES];
} Itinerary;

// What the driving score is made of.
typedef struct Marks {
    float progress, reference; // Metres along the route: those driven, and those expected.
    int32_t follows_log;       // The reference is the log's, and is known from the start.
    float overspeed;           // Metres driven beyond what the speed limits allow.
    float against_lane[DIRECTION_SAMPLES]; // Metres driven the wrong way in each 0.1 s.
    float worst_against_lane;              // The most of those within a second.
    int32_t came_too_close;                // Its time to collision has been too short.
    int32_t left_surface;
    int32_t road_users_hit, things_hit;            // at fault
    int32_t hit_count, hits[MOST_REMEMBERED_HITS]; // the ids of all that it has collided with
} Marks;

typedef struct Trip {
    Itinerary itinerary;
    Marks marks;
} Trip;

// Its lines in the table of fields.c.
// clang-format off
#define TRIP_FIELDS(X) \
    X("rng",         UINT64,  itinerary.rng,         ANY, 0) \
    X("drawn",       INT32,   itinerary.drawn,       FLAG, 0) \
    X("travel",      INT32,   itinerary.travel,      0, TRAVEL_COUNT - 1, KEEPING_LANE) \
    X("next_visit",  INT32,   itinerary.next_visit,  0, MOST_STEPS, 0) \
    X("visits_left", INT32,   itinerary.visits_left, 0, MOST_STEPS, 0) \
    X("next_lane",   INT32,   itinerary.next_lane,   0, INT32_MAX, 0) \
    X("next_from",   FLOAT32, itinerary.next_from,   WITHIN(FAR), 0) \
    X("ends",        INT32,   itinerary.ends,        FLAG, 0) \
    X("count",       INT32,   itinerary.count,       0, MOST_STRETCHES, 0) \
    X("length",      FLOAT32, itinerary.length,      WITHIN(1e12), 0) \
    X("s",           FLOAT32, itinerary.s,           WITHIN(1e12), 0) \
    X("offset",      FLOAT32, itinerary.offset,      WITHIN(1e12), 0) \
    X("facing",      FLOAT32, itinerary.facing,      WITHIN(1e12), 0) \
    X("lure",        FLOAT32, itinerary.lure,        WITHIN(1e12), 0) \
    X("lure_z",      FLOAT32, itinerary.lure_z,      WITHIN(1e12), 0) \
    X("lanes",       INT32,   itinerary.lanes,       -1, INT32_MAX, 0) \
    X("stretches",   FLOAT32, itinerary.stretches,   WITHIN(1e12), 0) \
    X("marks.progress",           FLOAT32, marks.progress,           WITHIN(1e12), 0) \
    X("marks.reference",          FLOAT32, marks.reference,          WITHIN(1e12), 0) \
    X("marks.follows_log",        INT32,   marks.follows_log,        FLAG, 0) \
    X("marks.overspeed",          FLOAT32, marks.overspeed,          WITHIN(1e12), 0) \
    X("marks.against_lane",       FLOAT32, marks.against_lane,       WITHIN(1e12), 0) \
    X("marks.worst_against_lane", FLOAT32, marks.worst_against_lane, WITHIN(1e12), 0) \
    X("marks.came_too_close",     INT32,   marks.came_too_close,     FLAG, 0) \
    X("marks.left_surface",       INT32,   marks.left_surface,       FLAG, 0) \
    X("marks.road_users_hit",     INT32,   marks.road_users_hit,     0, MOST_STEPS, 0) \
    X("marks.things_hit",         INT32,   marks.things_hit,         0, MOST_STEPS, 0) \
    X("marks.hit_count",          INT32,   marks.hit_count,          0, MOST_REMEMBERED_HITS, 0) \
    X("marks.hits",               INT32,   marks.hits,               0, INT32_MAX, 0)
// clang-format on

// What is kept for each row under the route task: the way that its agent is to follow, and the
// marks that it has earned so far. The caller knows an itinerary as the agent's route.
#pragma once

#include "../base/rng.h"
#include "../map/map.h"

#define MOST_STRETCHES 48
#define MOST_REMEMBERED_HITS 16
#define HISTORY_FRAMES 10    // of a log that have passed when an episode starts
#define DIRECTION_SAMPLES 10 // They span a second.

// Part of a lane, or a straight piece. Distances are in metres.
typedef struct Stretch {
    float from, length; // along the lane
    Vec start, along;   // where a straight piece begins, and its direction
    // Where it does not join the stretch before, as in a lane change, it begins moved by `shift`.
    // That fades out smoothly, of which earlier stretches have done `faded` metres.
    Vec shift;
    float faded;
} Stretch;

// A window on a way that may have no end. It moves on with the agent.
typedef struct Itinerary {
    Rng rng;        // picks the turns of a way that is drawn
    int32_t drawn;  // Its turns are random. Otherwise it goes as straight as the lanes allow.
    int32_t travel; // Travel
    int32_t next_visit, visits_left; // in the map, of the log that it follows first
    int32_t next_lane; // 1 + the lane that it has to change to after its last stretch, or 0
    float next_from;   // where on that lane
    int32_t ends;      // Nothing comes after its last stretch.
    int32_t count;     // of the stretches
    float length;      // of those, in metres
    float s, offset;   // where the agent is: along them, and to their left
    Vec facing;        // their direction there
    Vec lure;          // the point on the way ahead that the agent is shown as its goal
    float lure_z;
    int32_t lanes[MOST_STRETCHES]; // -1 for a straight piece
    Stretch stretches[MOST_STRETCHES];
} Itinerary;

// What the driving score is made of.
typedef struct Marks {
    float progress, reference; // Metres along the route: the agent's, and those that it is held to.
    int32_t follows_log;       // The reference is the log's, and is known from the start.
    float overspeed;           // Metres driven beyond what the speed limits allow.
    float
        against_lane[DIRECTION_SAMPLES]; // Metres driven the wrong way, in each tenth of a second.
    float worst_against_lane;            // The most of those within a second.
    int32_t came_too_close;              // Its time to collision has been too short.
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

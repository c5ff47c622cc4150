// A car's place on the lane graph, and the lanes ahead of it.
#pragma once

#include "../base/rng.h"
#include "../map/map.h"

#define ROUTE_CAPACITY 64 // lanes

// What was last looked up on a route. It only saves time, so snapshots leave it out.
typedef struct SegmentGuesses {
    // The lane point that was last found for each of these places.
    int32_t here, near_waypoint, far_waypoint;
    int32_t dead_end; // 1 + the index of an Access that has no way on, or 0
} SegmentGuesses;

// Distances are in metres along the lanes, from the start of the first one.
typedef struct Route {
    Rng rng;                      // It picks the turns beyond the goal.
    float s;                      // Where the car is.
    float offset;                 // How far the car is to the left of the centre line.
    Vec facing;                   // The lane's direction at `s`.
    float length, goal_s;         // Where the last lane ends, and where the goal is.
    float change_from, change_by; // The car has to change lanes between these two places.
    int32_t change_side;          // 1 for the left, -1 for the right, 0 if it needs no change
    int32_t travel;               // Travel
    int32_t goal_known;           // `goal_s` is up to date.
    int32_t count;                // The number of lanes, or 0 if the car is off every lane.
    SegmentGuesses guesses;
    int32_t lanes[ROUTE_CAPACITY];
} Route;

// Its lines in the table of fields.c, for the member `route` under the name `name`.
// clang-format off
#define ROUTE_FIELDS(X, name, route) \
    X(name ".rng",         UINT64,  route.rng,         ANY, 0) \
    X(name ".s",           FLOAT32, route.s,           WITHIN(1e12), 0) \
    X(name ".offset",      FLOAT32, route.offset,      WITHIN(1e12), 0) \
    X(name ".facing",      FLOAT32, route.facing,      WITHIN(1e12), 0) \
    X(name ".length",      FLOAT32, route.length,      WITHIN(1e12), 0) \
    X(name ".goal_s",      FLOAT32, route.goal_s,      WITHIN(1e12), 0) \
    X(name ".change_from", FLOAT32, route.change_from, WITHIN(1e12), 0) \
    X(name ".change_by",   FLOAT32, route.change_by,   WITHIN(1e12), 0) \
    X(name ".change_side", INT32,   route.change_side, -1, 1, 0) \
    X(name ".travel",      INT32,   route.travel,      0, TRAVEL_COUNT - 1, KEEPING_LANE) \
    X(name ".goal_known",  INT32,   route.goal_known,  FLAG, 0) \
    X(name ".count",       INT32,   route.count,       0, ROUTE_CAPACITY, 0) \
    X(name ".lanes",       INT32,   route.lanes,       0, INT32_MAX, 0)
// clang-format on

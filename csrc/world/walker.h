// The state of a simulated pedestrian.
#pragma once

#include "../base/rng.h"
#include "../map/map.h"

typedef struct Walker {
    Rng rng;
    int32_t walkway;
    int32_t target;    // The point of the walkway that it is making for.
    int32_t backwards; // It walks from the walkway's end to its start.
    int32_t at_kerb;   // It has reached the kerb, and not yet stepped off it.
    int32_t is_blind;  // It steps out without looking at the cars or their lights.
    float speed;       // In m/s, while it walks.
    float waited;      // Seconds since it last took a step.
} Walker;

// Its lines in the table of fields.c.
// clang-format off
#define WALKER_FIELDS(X) \
    X("rng",       UINT64,  rng,       ANY, 0) \
    X("walkway",   INT32,   walkway,   0, INT32_MAX, 0) \
    X("target",    INT32,   target,    WALKWAY_START, WALKWAY_END, WALKWAY_START) \
    X("backwards", INT32,   backwards, FLAG, 0) \
    X("at_kerb",   INT32,   at_kerb,   FLAG, 0) \
    X("is_blind",  INT32,   is_blind,  FLAG, 0) \
    X("speed",     FLOAT32, speed,     0, 10, 0) \
    X("waited",    FLOAT32, waited,    0, 1e12, 0)
// clang-format on

// The number of pedestrians in a lively world with `cars` cars. Half of the walkways stay free, so
// that none is in use all the time.
static inline int walker_count(const DriveMap *map, int cars) {
    return min_i((map->header.count.walkways + 1) / 2, 2 + cars / 3);
}

// Whether a walker from a snapshot can be on this map.
static inline bool walker_fits(const DriveMap *map, const Walker *walker) {
    return walker->walkway < map->header.count.walkways;
}

// The state of a simulated pedestrian.
#pragma once

#include "../map/map.h"

typedef struct Walker {
    int32_t walkway;
    int32_t target;    // the point of it that the walker is making for
    int32_t backwards; // from its end to its start
    int32_t at_kerb;   // and has not yet stepped off it
    float speed;       // when walking
    float waited;      // seconds, since it last took a step
} Walker;

// Its lines in the table of fields.c.
// clang-format off
#define WALKER_FIELDS(X) \
    X("walker.walkway",   INT32,   walker.walkway,   0, INT32_MAX, 0) \
    X("walker.target",    INT32,   walker.target,    WALKWAY_START, WALKWAY_END, WALKWAY_START) \
    X("walker.backwards", INT32,   walker.backwards, FLAG, 0) \
    X("walker.at_kerb",   INT32,   walker.at_kerb,   FLAG, 0) \
    X("walker.speed",     FLOAT32, walker.speed,     0, 10, 0) \
    X("walker.waited",    FLOAT32, walker.waited,    0, 1e12, 0)
// clang-format on

// How many live in a lively world on this map, beside so many cars. Half of the walkways stay
// free, so that none is in use all the time.
static inline int walker_count(const DriveMap *map, int cars) {
    return min_i((map->header.count.walkways + 1) / 2, 2 + cars / 3);
}

// Whether one from a snapshot can be on this map.
static inline bool walker_fits(const DriveMap *map, const Walker *walker) {
    return walker->walkway < map->header.count.walkways;
}

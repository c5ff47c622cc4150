// The state of a simulated pedestrian.
#pragma once

#include "../map/map.h"

typedef struct Walker {
    int32_t walkway;
} Walker;

// Its lines in the table of fields.c.
#define WALKER_FIELDS(X) X("walker.walkway", INT32, walker.walkway, 0, INT32_MAX, 0)

// How many live in a lively world on this map, beside so many cars.
static inline int walker_count(const DriveMap *map, int cars) {
    (void)map, (void)cars;
    return 0;
}

// Whether one from a snapshot can be on this map.
static inline bool walker_fits(const DriveMap *map, const Walker *walker) {
    return map && walker;
}

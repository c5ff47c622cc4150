// What the judge remembers of an actor from step to step. It starts as zeros.
#pragma once

#include "../map/map.h"

// A red light that was passed where lanes fork or overlap, and that may have been meant for others.
typedef struct Doubt {
    int32_t open;
    int32_t clock; // of the world, then
    Pose pose;     // of the actor
    float ground;
} Doubt;

typedef struct Conduct {
    int32_t wrong_way;    // during the last step
    float lane_known_for; // metres until that is looked up again
    int32_t off_surface;  // its centre
    float side_known_for; // likewise
    Doubt doubt;
} Conduct;

// Its lines in the table of fields.c.
// clang-format off
#define CONDUCT_FIELDS(X) \
    X("conduct.wrong_way",      INT32,   conduct.wrong_way,      FLAG, 0) \
    X("conduct.lane_known_for", FLOAT32, conduct.lane_known_for, WITHIN(1e12), 0) \
    X("conduct.off_surface",    INT32,   conduct.off_surface,    FLAG, 0) \
    X("conduct.side_known_for", FLOAT32, conduct.side_known_for, WITHIN(1e12), 0) \
    X("conduct.doubt.open",     INT32,   conduct.doubt.open,     FLAG, 0) \
    X("conduct.doubt.clock",    INT32,   conduct.doubt.clock,    0, MOST_STEPS, 0) \
    X("conduct.doubt.pose",     FLOAT32, conduct.doubt.pose,     WITHIN(1e12), 0) \
    X("conduct.doubt.ground",   FLOAT32, conduct.doubt.ground,   WITHIN(1e12), 0)
// clang-format on

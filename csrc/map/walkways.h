// The part of a map that says where pedestrians walk.
#pragma once

#include "../base/tree.h"

// A way along the pavement to a kerb, straight across the road, and along the other pavement. It
// is walked in either direction.
enum { WALKWAY_START, NEAR_KERB, FAR_KERB, WALKWAY_END, WALKWAY_POINTS };

typedef struct Walkway {
    Vec points[WALKWAY_POINTS];
    float z; // The height of the road that it crosses.
} Walkway;

#define WALKWAY_ARRAYS(X) X(Walkway, walkways, 9)

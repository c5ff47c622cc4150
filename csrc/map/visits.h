// The part of a map that says which lanes each logged vehicle followed.
#pragma once

#include "../base/geometry.h"

// A stretch of a logged vehicle's way: part of a lane, or a straight piece where it followed none.
typedef struct Visit {
    float from, to; // metres along the lane
    Vec start, end; // The ends of a straight piece.
    int32_t lane;   // -1 for a straight piece
} Visit;

#define VISIT_ARRAYS(X) X(Visit, visits, 6) /* object by object, in the order of driving */

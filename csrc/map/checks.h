// For checking the parts of a map, whose bytes may be of any origin.
#pragma once

#include "map.h"

static inline bool all_within(const int32_t *values, int count, int low, int end) {
    int outside = 0;
    for (int i = 0; i < count; i++) {
        outside |= (values[i] < low) | (values[i] >= end);
    }
    return !outside;
}

// Whether `starts` goes from 0 to `total` and never falls.
static inline bool runs_up_to(const int32_t *starts, int count, int total) {
    int falls = 0;
    for (int i = 1; i < count; i++) {
        falls |= starts[i] < starts[i - 1];
    }
    return !falls && starts[0] == 0 && starts[count - 1] == total;
}

static inline bool is_index(int32_t index, int count) {
    return index >= 0 && index < count;
}

static inline bool is_range(int32_t first, int32_t count, int total) {
    return first >= 0 && count >= 0 && count <= total && first <= total - count;
}

static inline bool is_unit(Vec v) {
    return fabsf(dot(v, v) - 1) < 0.01f;
}

// Each of these is defined in the file that builds its part of the map.
bool lanes_valid(const DriveMap *map);
bool controls_valid(const DriveMap *map);
bool surface_valid(const DriveMap *map);
bool visits_valid(const DriveMap *map);

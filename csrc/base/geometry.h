// Plane geometry from + - * / and sqrt alone, which IEEE 754 makes the same everywhere.
#pragma once

#include <math.h>
#include <stdbool.h>

#include "simd.h"

#define PI 3.14159265358979323846
#define FAR 1e6f // beyond any map, and small enough to square

typedef struct Vec {
    float x, y;
} Vec;

// A heading is kept as a unit vector, so there is no seam at pi to mind.
typedef struct Pose {
    Vec at, facing;
} Pose;

INLINE float min_f(float a, float b) {
    return a < b ? a : b;
}

INLINE float max_f(float a, float b) {
    return a > b ? a : b;
}

// Gives `low` for NaN, so the result is always safe to convert to an index.
INLINE float clamp_f(float v, float low, float high) {
    return min_f(max_f(v, low), high);
}

INLINE int min_i(int a, int b) {
    return a < b ? a : b;
}

INLINE int max_i(int a, int b) {
    return a > b ? a : b;
}

INLINE float square(float v) {
    return v * v;
}

INLINE Vec add(Vec a, Vec b) {
    return (Vec){a.x + b.x, a.y + b.y};
}

INLINE Vec sub(Vec a, Vec b) {
    return (Vec){a.x - b.x, a.y - b.y};
}

INLINE Vec scale(Vec v, float factor) {
    return (Vec){v.x * factor, v.y * factor};
}

INLINE Vec lerp(Vec a, Vec b, float t) {
    return add(a, scale(sub(b, a), t));
}

INLINE float dot(Vec a, Vec b) {
    return a.x * b.x + a.y * b.y;
}

INLINE float cross(Vec a, Vec b) {
    return a.x * b.y - a.y * b.x;
}

INLINE float norm(Vec v) {
    return sqrtf(dot(v, v));
}

INLINE float distance(Vec a, Vec b) {
    return norm(sub(a, b));
}

INLINE Vec unit(Vec v, Vec fallback) {
    float length = norm(v);
    return length > 1e-6f ? scale(v, 1 / length) : fallback;
}

INLINE Vec rotate(Vec v, Vec by) {
    return (Vec){v.x * by.x - v.y * by.y, v.x * by.y + v.y * by.x};
}

// `v` as seen by someone facing along the unit vector `facing`: x ahead, y to the left.
INLINE Vec seen_from(Vec facing, Vec v) {
    return (Vec){dot(facing, v), cross(facing, v)};
}

// How far along a-b, from 0 to 1, the point nearest to `p` lies.
INLINE float nearest_share(Vec p, Vec a, Vec b) {
    Vec along = sub(b, a);
    return clamp_f(dot(sub(p, a), along) / max_f(dot(along, along), 1e-12f), 0, 1);
}

// (cos, sin) of any finite angle.
static inline Vec direction_of(double angle) {
    double turns = angle / (2 * PI);
    double x = (turns - floor(turns + 0.5)) * (2 * PI);
    double cosine = 1, sine = 1;
    for (int n = 24; n > 0; n -= 2) {
        cosine = 1 - cosine * x * x * (1.0 / (n * (n - 1)));
        sine = 1 - sine * x * x * (1.0 / (n * (n + 1)));
    }
    return (Vec){(float)cosine, (float)(sine * x)};
}

// The angle of a vector, in [-pi, pi]. It has no branch, so that a loop over it is vectorised.
INLINE float angle_of(Vec v) {
    double x = fabsf(v.x), y = v.y;
    x += sqrt(x * x + y * y); // each of these halves the angle
    x += sqrt(x * x + y * y);
    double t = y / x, series = 0;
#pragma GCC unroll 10
    for (int n = 19; n > 0; n -= 2) {
        series = 1.0 / n - t * t * series;
    }
    double angle = 4 * t * series;
    return x == 0 ? 0 : (float)(v.x >= 0 ? angle : (y >= 0 ? PI : -PI) - angle);
}

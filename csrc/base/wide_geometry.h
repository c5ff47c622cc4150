// Eight points or directions at a time, with the meanings of geometry.h.
#pragma once

#include "geometry.h"

typedef struct Vecs {
    Wide x, y;
} Vecs;

INLINE Vecs vecs(Vec v) {
    return (Vecs){wide(v.x), wide(v.y)};
}

INLINE Vecs vecs_load(const float *x, const float *y) {
    return (Vecs){wide_load(x), wide_load(y)};
}

INLINE Vecs vecs_add(Vecs a, Vecs b) {
    return (Vecs){a.x + b.x, a.y + b.y};
}

INLINE Vecs vecs_sub(Vecs a, Vecs b) {
    return (Vecs){a.x - b.x, a.y - b.y};
}

INLINE Vecs vecs_scale(Vecs v, Wide factor) {
    return (Vecs){v.x * factor, v.y * factor};
}

INLINE Wide vecs_dot(Vecs a, Vecs b) {
    return a.x * b.x + a.y * b.y;
}

INLINE Wide vecs_cross(Vecs a, Vecs b) {
    return a.x * b.y - a.y * b.x;
}

INLINE Wide vecs_norm(Vecs v) {
    return wide_sqrt(vecs_dot(v, v));
}

INLINE Vecs vecs_rotate(Vecs v, Vecs by) {
    return (Vecs){v.x * by.x - v.y * by.y, v.x * by.y + v.y * by.x};
}

INLINE Vecs vecs_seen_from(Vecs facing, Vecs v) {
    return (Vecs){vecs_dot(facing, v), vecs_cross(facing, v)};
}

// sin(x) / x, to float precision for |x| up to pi / 2.
INLINE Wide sinc(Wide x) {
    Wide s = x * x;
    Wide tail = 1.0f / 362880 - s * (1.0f / 39916800);
    return 1 - s * (1.0f / 6 - s * (1.0f / 120 - s * (1.0f / 5040 - s * tail)));
}

// (cos x, sin x), likewise.
INLINE Vecs small_turn(Wide x) {
    Wide s = x * x;
    Wide tail = 1.0f / 40320 - s * (1.0f / 3628800 - s * (1.0f / 479001600));
    return (Vecs){1 - s * (0.5f - s * (1.0f / 24 - s * (1.0f / 720 - s * tail))), x * sinc(x)};
}

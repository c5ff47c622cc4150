// Eight points or directions at a time, with the meanings of geometry.h.
#pragma once

#include "geometry.h"

// For each kind of vector, as broad.h has another. It defines vecs(), vecs_add() and so on.
#define DEFINE_VECS(Vecs, vecs, Floats, floats)                                                    \
    typedef struct Vecs {                                                                          \
        Floats x, y;                                                                               \
    } Vecs;                                                                                        \
    INLINE Vecs vecs(Vec v) {                                                                      \
        return (Vecs){floats(v.x), floats(v.y)};                                                   \
    }                                                                                              \
    INLINE Vecs vecs##_load(const float *x, const float *y) {                                      \
        return (Vecs){floats##_load(x), floats##_load(y)};                                         \
    }                                                                                              \
    INLINE Vecs vecs##_add(Vecs a, Vecs b) {                                                       \
        return (Vecs){a.x + b.x, a.y + b.y};                                                       \
    }                                                                                              \
    INLINE Vecs vecs##_sub(Vecs a, Vecs b) {                                                       \
        return (Vecs){a.x - b.x, a.y - b.y};                                                       \
    }                                                                                              \
    INLINE Vecs vecs##_scale(Vecs v, Floats factor) {                                              \
        return (Vecs){v.x * factor, v.y * factor};                                                 \
    }                                                                                              \
    INLINE Floats vecs##_dot(Vecs a, Vecs b) {                                                     \
        return a.x * b.x + a.y * b.y;                                                              \
    }                                                                                              \
    INLINE Floats vecs##_cross(Vecs a, Vecs b) {                                                   \
        return a.x * b.y - a.y * b.x;                                                              \
    }                                                                                              \
    INLINE Floats vecs##_norm(Vecs v) {                                                            \
        return floats##_sqrt(vecs##_dot(v, v));                                                    \
    }                                                                                              \
    INLINE Vecs vecs##_rotate(Vecs v, Vecs by) {                                                   \
        return (Vecs){v.x * by.x - v.y * by.y, v.x * by.y + v.y * by.x};                           \
    }                                                                                              \
    INLINE Vecs vecs##_seen_from(Vecs facing, Vecs v) {                                            \
        return (Vecs){vecs##_dot(facing, v), vecs##_cross(facing, v)};                             \
    }

DEFINE_VECS(Vecs, vecs, Wide, wide)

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

// What the picture of the raster observation holds. docs/raster.md explains each shade.
#pragma once

#include "../../drive.h"

// X(layer, sign in a mirrored world). A layer with the sign -1 is negated around SHADE_STILL.
#define RASTER_LAYERS(X)                                                                           \
    X(surface, +1)                                                                                 \
    X(lines, +1)                                                                                   \
    X(lanes, +1)                                                                                   \
    X(route, +1)                                                                                   \
    X(stop_lines, +1)                                                                              \
    X(objects, +1)                                                                                 \
    X(velocity_x, +1)                                                                              \
    X(velocity_y, -1)

#define RASTER_INDEX(layer, sign) RASTER_##layer,
enum { RASTER_LAYERS(RASTER_INDEX) RASTER_LAYER_COUNT };

// clang-format off
enum {
    SHADE_ROAD = 255, SHADE_YARD = 128,
    SHADE_EDGE = 255, SHADE_PAINT = 128,
    SHADE_LANE_ACROSS = 160, // A lane that runs the agent's way is brighter, and an oncoming one darker.
    SHADE_GOAL = 255, SHADE_ROUTE = 160,
    SHADE_RED = 255, SHADE_YELLOW = 192, SHADE_STOP_SIGN = 128, SHADE_GREEN = 64,
    SHADE_PEDESTRIAN = 255, SHADE_CYCLIST = 224, SHADE_VEHICLE = 192, SHADE_THING = 160, SHADE_EGO = 96,
    SHADE_STILL = 128,
};
// clang-format on

#define SHADES_PER_COSINE 95.0f // of the angle between a lane and the agent's heading
#define SHADES_PER_SPEED 3.0f   // for each m/s
#define GOAL_MARK 3.0f          // The goal is a square with sides of so many metres.

typedef struct RasterShape {
    int32_t size;      // In pixels along each side, or 0 for no picture.
    float span, ahead; // Metres along each side, and the share of them that is ahead of the agent.
} RasterShape;

static inline size_t raster_bytes(RasterShape shape) {
    return (size_t)(RASTER_LAYER_COUNT * shape.size * shape.size);
}

// The working memory of raster_surface.c is two tables of 16-bit keys. A line of either is whole
// vectors, with one to spare, and each table has that many lines.
#define KEYS_AT_ONCE 16

static inline int raster_key_stride(int size) {
    return (size + 2 * KEYS_AT_ONCE - 1) / KEYS_AT_ONCE * KEYS_AT_ONCE;
}

static inline int raster_key_count(int size) {
    return 2 * raster_key_stride(size) * raster_key_stride(size);
}

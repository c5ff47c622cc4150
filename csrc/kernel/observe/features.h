// What an observation holds. The kernel writes by these lists, and Python reads them.
//
// A new block goes behind a setting, so that stored policies keep their layout.
#pragma once

#include "../../world/world.h"
#include "raster.h"

#define SLOT_SIZE 8 // the features of a partner, a road piece or a stop line
_Static_assert(SLOT_SIZE == VECTOR_WIDTH, "a slot is written as one vector");

#define CLOSENESS_SCALE 5.0f // a closeness is this over (this + distance), and 0 out of range

// X(block, feature, scale, sign in a mirrored world). A value is divided by its scale.
#define POSE_FEATURES(X, block)                                                                    \
    X(block, x, 100, +1)                                                                           \
    X(block, y, 100, -1)                                                                           \
    X(block, cos, 1, +1)                                                                           \
    X(block, sin, 1, -1)

#define EGO_FEATURES(X)                                                                            \
    X(EGO, goal_x, 200, +1)                                                                        \
    X(EGO, goal_y, 200, -1)                                                                        \
    X(EGO, goal_z, 20, +1)                                                                         \
    X(EGO, goal_cos, 1, +1)                                                                        \
    X(EGO, goal_sin, 1, -1)                                                                        \
    X(EGO, goal_closeness, 1, +1)                                                                  \
    X(EGO, speed, 50, +1)                                                                          \
    X(EGO, acceleration, 10, +1)                                                                   \
    X(EGO, lateral_acceleration, 10, -1)                                                           \
    X(EGO, slip_sin, 1, -1)                                                                        \
    X(EGO, length, 25, +1)                                                                         \
    X(EGO, width, 10, +1)                                                                          \
    X(EGO, is_pedestrian, 1, +1)                                                                   \
    X(EGO, is_cyclist, 1, +1)                                                                      \
    X(EGO, collided, 1, +1)                                                                        \
    X(EGO, offroad, 1, +1)

// As in a Body.
#define PARTNER_FEATURES(X)                                                                        \
    POSE_FEATURES(X, PARTNER)                                                                      \
    X(PARTNER, speed, 50, +1)                                                                      \
    X(PARTNER, length, 25, +1)                                                                     \
    X(PARTNER, width, 10, +1)                                                                      \
    X(PARTNER, z, 20, +1)

// As in a RoadPiece.
#define ROAD_FEATURES(X)                                                                           \
    POSE_FEATURES(X, ROAD)                                                                         \
    X(ROAD, length, 25, +1)                                                                        \
    X(ROAD, is_lane, 1, +1)                                                                        \
    X(ROAD, is_edge, 1, +1)                                                                        \
    X(ROAD, z, 20, +1)

#define EDGE_RAY_FEATURES(X) X(EDGE_RAY, closeness, 1, +1)
#define OBJECT_RAY_FEATURES(X) X(OBJECT_RAY, closeness, 1, +1)
#define CLOSING_RAY_FEATURES(X) X(CLOSING_RAY, closing_speed, 50, +1)

#define CONTROL_FEATURES(X)                                                                        \
    POSE_FEATURES(X, CONTROL)                                                                      \
    X(CONTROL, red, 1, +1)                                                                         \
    X(CONTROL, yellow, 1, +1)                                                                      \
    X(CONTROL, green, 1, +1)                                                                       \
    X(CONTROL, stop_sign, 1, +1)

#define LANE_FEATURES(X)                                                                           \
    X(LANE, on_lane, 1, +1)                                                                        \
    X(LANE, offset, 5, -1)                                                                         \
    X(LANE, lane_cos, 1, +1)                                                                       \
    X(LANE, lane_sin, 1, -1)                                                                       \
    X(LANE, speed_limit, 50, +1)                                                                   \
    X(LANE, route_distance, 200, +1)                                                               \
    X(LANE, near_x, 50, +1)                                                                        \
    X(LANE, near_y, 50, -1)                                                                        \
    X(LANE, far_x, 50, +1)                                                                         \
    X(LANE, far_y, 50, -1)

// The velocity is relative to the agent's.
#define RAY_PARTNER_FEATURES(X)                                                                    \
    POSE_FEATURES(X, RAY_PARTNER)                                                                  \
    X(RAY_PARTNER, velocity_x, 50, +1)                                                             \
    X(RAY_PARTNER, velocity_y, 50, -1)                                                             \
    X(RAY_PARTNER, length, 25, +1)                                                                 \
    X(RAY_PARTNER, width, 10, +1)

// A bearing and a direction are sines, of the way so many metres ahead. A headroom is a speed.
#define ROUTE_FEATURES(X)                                                                          \
    X(ROUTE, bearing_3, 1, -1)                                                                     \
    X(ROUTE, bearing_6, 1, -1)                                                                     \
    X(ROUTE, bearing_15, 1, -1)                                                                    \
    X(ROUTE, bearing_22, 1, -1)                                                                    \
    X(ROUTE, direction_3, 1, -1)                                                                   \
    X(ROUTE, direction_6, 1, -1)                                                                   \
    X(ROUTE, direction_15, 1, -1)                                                                  \
    X(ROUTE, direction_22, 1, -1)                                                                  \
    X(ROUTE, needed_slip, 1, -1)                                                                   \
    X(ROUTE, kerb_near_0, 1, +1)                                                                   \
    X(ROUTE, kerb_side_0, 1, -1)                                                                   \
    X(ROUTE, kerb_near_2, 1, +1)                                                                   \
    X(ROUTE, kerb_side_2, 1, -1)                                                                   \
    X(ROUTE, kerb_near_4, 1, +1)                                                                   \
    X(ROUTE, kerb_side_4, 1, -1)                                                                   \
    X(ROUTE, kerb_near_7, 1, +1)                                                                   \
    X(ROUTE, kerb_side_7, 1, -1)                                                                   \
    X(ROUTE, bend_headroom, 6, +1)                                                                 \
    X(ROUTE, limit_headroom, 6, +1)                                                                \
    X(ROUTE, line_closeness, 1, +1)                                                                \
    X(ROUTE, line_braking, 6, +1)                                                                  \
    X(ROUTE, red, 1, +1)                                                                           \
    X(ROUTE, yellow, 1, +1)                                                                        \
    X(ROUTE, green, 1, +1)                                                                         \
    X(ROUTE, past_red, 1, +1)                                                                      \
    X(ROUTE, stop_sign, 1, +1)                                                                     \
    X(ROUTE, lane_change, 1, -1)                                                                   \
    X(ROUTE, waited, 20, +1)

// An object in the agent's way. It enters and leaves so many seconds after the agent would be
// there.
#define ROUTE_OBJECT_SLOTS 3
#define ROUTE_OBJECT_FEATURES(X)                                                                   \
    X(ROUTE_OBJECT, closeness, 1, +1)                                                              \
    X(ROUTE_OBJECT, braking, 6, +1)                                                                \
    X(ROUTE_OBJECT, enters_in, 4, +1)                                                              \
    X(ROUTE_OBJECT, enters_after, 4, +1)                                                           \
    X(ROUTE_OBJECT, leaves_after, 4, +1)                                                           \
    X(ROUTE_OBJECT, speed_along, 50, +1)                                                           \
    X(ROUTE_OBJECT, speed_across, 50, -1)                                                          \
    X(ROUTE_OBJECT, aside, 10, -1)

// More time than the scale reads as the scale, so episodes of any length look alike near their end.
#define TIME_FEATURES(X) X(TIME, seconds_left, 10, +1)

typedef enum BlockKind { PLAIN_BLOCK, SLOT_BLOCK, RAY_BLOCK } BlockKind;

// X(block, name, kind, how often its features repeat under `config`), in the order of the
// observation. The conditioning block follows, with a feature for each parameter that varies.
#define OBSERVATION_BLOCKS(X)                                                                      \
    X(EGO, ego, PLAIN_BLOCK, 1)                                                                    \
    X(PARTNER, partners, SLOT_BLOCK,                                                               \
      config->observation == DRIVE_VECTOR ? config->max_partners : 0)                              \
    X(ROAD, roads, SLOT_BLOCK, config->observation == DRIVE_VECTOR ? config->max_roads : 0)        \
    X(EDGE_RAY, edge_rays, RAY_BLOCK, config->observation == DRIVE_RAYS ? DRIVE_RAY_COUNT : 0)     \
    X(OBJECT_RAY, object_rays, RAY_BLOCK, config->observation == DRIVE_RAYS ? DRIVE_RAY_COUNT : 0) \
    X(CLOSING_RAY, closing_rays, RAY_BLOCK,                                                        \
      config->observation == DRIVE_RAYS ? DRIVE_RAY_COUNT : 0)                                     \
    X(CONTROL, controls, SLOT_BLOCK, config->max_controls)                                         \
    X(LANE, lane, PLAIN_BLOCK, config->observe_lanes)                                              \
    X(RAY_PARTNER, ray_partners, SLOT_BLOCK,                                                       \
      config->observation == DRIVE_RAYS ? config->ray_partners : 0)                                \
    X(TIME, time, PLAIN_BLOCK, config->observe_time)                                               \
    X(ROUTE, route, PLAIN_BLOCK, config->observe_route)                                            \
    X(ROUTE_OBJECT, route_objects, SLOT_BLOCK, config->observe_route ? ROUTE_OBJECT_SLOTS : 0)

// clang-format off

// For each feature, as for the ego's speed: its index EGO_speed and its scale EGO_speed_SCALE.
// For each block, the number of its features, as in EGO_SIZE.
#define FEATURE_INDEX(block, feature, scale, sign) block##_##feature,
#define FEATURE_SCALE(block, feature, scale, sign) block##_##feature##_SCALE = scale,
#define X(block, name, kind, repeats) \
    enum { block##_FEATURES(FEATURE_INDEX) block##_SIZE }; \
    enum { block##_FEATURES(FEATURE_SCALE) };
OBSERVATION_BLOCKS(X)
#undef X

// Multiplying is quicker than dividing.
#define PER_UNIT(feature) (1.0f / feature##_SCALE)

typedef struct BlockPlace {
    int32_t start, repeats; // 0 repeats leave the block out
} BlockPlace;

// Where each block lies in a row of observations.
typedef struct Layout {
#define X(block, name, kind, repeats) BlockPlace name;
    OBSERVATION_BLOCKS(X)
#undef X
    BlockPlace conditioning;
    const DriveParameterRule *ranges; // [DRIVE_PARAMETER_COUNT], as the conditioning block shows them
    size_t size; // In floats. They follow the picture, if there is one.
    RasterShape raster;
    DriveSenses senses;
} Layout;

// clang-format on

_Static_assert(PARTNER_SIZE == SLOT_SIZE && ROAD_SIZE == SLOT_SIZE && CONTROL_SIZE == SLOT_SIZE &&
                   RAY_PARTNER_SIZE == SLOT_SIZE,
               "these fill one slot each");

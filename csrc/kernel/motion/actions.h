// What an action means. The kernel moves by these lists, and Python reads them.
#pragma once

#include "../../world/world.h"

#define MAX_ACCELERATION 4.0f
#define MAX_STEERING 0.6f
#define JERK_BRAKE 15.0f
#define JERK_STEP 4.0f

// Discrete choices, as continuous actions. Steering is finer near the middle, where fast cars need
// it.
static const float THROTTLES[] = {-1, -2.0f / 3, -1.0f / 3, 0, 1.0f / 3, 2.0f / 3, 1};
static const float STEERINGS[] = {-1, -25.0f / 36, -16.0f / 36, -9.0f / 36, -4.0f / 36, -1.0f / 36,
                                  0,  1.0f / 36,   4.0f / 36,   9.0f / 36,  16.0f / 36, 25.0f / 36,
                                  1};
static const float JERKS[] = {-1, -JERK_STEP / JERK_BRAKE, 0, 1};
static const float LATERAL_JERKS[] = {-1, 0, 1};

static const DriveActionAxis ACTION_AXES[DRIVE_DYNAMICS_COUNT][2] = {
    [DRIVE_CLASSIC] =
        {
            {"acceleration", "m/s²", -MAX_ACCELERATION, MAX_ACCELERATION, +1, COUNT(THROTTLES),
             THROTTLES},
            {"steering", "rad", -MAX_STEERING, MAX_STEERING, -1, COUNT(STEERINGS), STEERINGS},
        },
    [DRIVE_JERK] =
        {
            {"forward jerk", "m/s³", -JERK_BRAKE, JERK_STEP, +1, COUNT(JERKS), JERKS},
            {"lateral jerk", "m/s³", -JERK_STEP, JERK_STEP, -1, COUNT(LATERAL_JERKS),
             LATERAL_JERKS},
        },
};

INLINE const DriveActionAxis *action_axes(const DriveConfig *config) {
    return ACTION_AXES[config->dynamics_model];
}

// Any number gives a valid action, as the caller may change its array during a step.
INLINE Vec action_of_choice(const DriveActionAxis axes[2], unsigned choice) {
    unsigned along = (unsigned)axes[0].level_count, across = (unsigned)axes[1].level_count;
    return (Vec){axes[0].levels[choice / across % along], axes[1].levels[choice % across]};
}

static inline int nearest_level(const DriveActionAxis *axis, float value) {
    int best = 0;
    for (int i = 1; i < axis->level_count; i++) {
        best = fabsf(axis->levels[i] - value) < fabsf(axis->levels[best] - value) ? i : best;
    }
    return best;
}

// A continuous action as a policy of this kind can take it.
static inline Vec nearest_action(DriveActionKind kind, Vec action) {
    const DriveActionAxis *axes = ACTION_AXES[kind.dynamics_model];
    return kind.continuous ? action
                           : (Vec){axes[0].levels[nearest_level(&axes[0], action.x)],
                                   axes[1].levels[nearest_level(&axes[1], action.y)]};
}

// Stores a continuous action, or the choice nearest to it.
static inline void store_action(const DriveConfig *config, DriveActions actions, int row,
                                Vec action) {
    const DriveActionAxis *axes = action_axes(config);
    if (config->continuous) {
        actions.continuous[2 * row] = action.x;
        actions.continuous[2 * row + 1] = action.y;
    } else {
        actions.discrete[row] = nearest_level(&axes[0], action.x) * axes[1].level_count +
                                nearest_level(&axes[1], action.y);
    }
}

// Which network drives a car, and what the car then remembers from step to step.
#pragma once

#include <stdint.h>

typedef struct Learner {
    int32_t opponent;     // Its place in the pool of opponents, where 0 is the reactive driver.
    int32_t wrecked;      // It has crashed, and is coming to a halt.
    int32_t has_won_goal; // It has reached a goal since it appeared.
} Learner;

// Its lines in the table of fields.c.
// clang-format off
#define LEARNER_FIELDS(X) \
    X("learner.opponent",     INT32, learner.opponent,     0, INT32_MAX, 0) \
    X("learner.wrecked",      INT32, learner.wrecked,      FLAG, 0) \
    X("learner.has_won_goal", INT32, learner.has_won_goal, FLAG, 0)
// clang-format on

// What the reactive driver remembers from step to step, beside its route and its right of way.
#pragma once

#include "../base/rng.h"
#include "../map/map.h"

// Snapshots hold these numbers.
typedef enum SwerveKind {
    NO_SWERVE = 0,
    AT_KERB = 1,  // parked, and about to pull out
    CHANGING = 2, // on its way to the lane of its route
    PASSING = 3,  // round an obstacle, and back
} SwerveKind;

// A way beside the route. It moves from `from` to `to` over `length` metres, and from `back_at` on
// it returns over as many. Offsets are to the left.
typedef struct Swerve {
    int32_t kind;
    float from, to, length, back_at;
    float along; // how much of it is done
} Swerve;

enum { DRIVES_BLIND = 1, BRAKES_AT_RANDOM = 2 };

typedef struct Driver {
    Swerve swerve;
    float signal;    // how far to the left it wants to be; others leave it that room
    Pose far_end;    // of a pass, where oncoming traffic has to wait; or zeros
    float patience;  // seconds until it may swerve again
    float more_room; // than usual, that it keeps behind an obstacle that it could not get round
    float stood_for;
    float blocked_for;  // seconds for which it has stood behind an obstacle
    float ignored_for;  // seconds for which it has stood although it told the car to go
    float jammed_for;   // seconds for which it has stood for lack of room beyond a junction
    float halt_for;     // seconds left of a stop for no reason
    int32_t mood;       // what its last decision found
    int32_t drops_back; // to get behind someone on the lane that it wants
    int32_t habits;
    Rng whims;
} Driver;

enum {
    HELD_UP = 1, // by someone slower
    BLOCKED = 2, // by an obstacle
    BACKING = 4, // to get room to steer round one
    WANTS_TO_GO = 8,
    JAMMED = 16,
    CLOSED_UP = 32, // to the one ahead
};

// Its lines in the table of fields.c.
// clang-format off
#define DRIVER_FIELDS(X) \
    X("swerve.kind",        INT32,   driver.swerve.kind,    NO_SWERVE, PASSING, NO_SWERVE) \
    X("swerve.from",        FLOAT32, driver.swerve.from,    WITHIN(FAR), 0) \
    X("swerve.to",          FLOAT32, driver.swerve.to,      WITHIN(FAR), 0) \
    X("swerve.length",      FLOAT32, driver.swerve.length,  0, FAR, 0) \
    X("swerve.back_at",     FLOAT32, driver.swerve.back_at, WITHIN(FAR), 0) \
    X("swerve.along",       FLOAT32, driver.swerve.along,   WITHIN(1e12), 0) \
    X("driver.signal",      FLOAT32, driver.signal,         WITHIN(1e12), 0) \
    X("driver.far_end",     FLOAT32, driver.far_end,        WITHIN(1e12), 0) \
    X("driver.patience",    FLOAT32, driver.patience,       WITHIN(1e12), 0) \
    X("driver.more_room",   FLOAT32, driver.more_room,      WITHIN(1e12), 0) \
    X("driver.stood_for",   FLOAT32, driver.stood_for,      WITHIN(1e12), 0) \
    X("driver.blocked_for", FLOAT32, driver.blocked_for,    WITHIN(1e12), 0) \
    X("driver.ignored_for", FLOAT32, driver.ignored_for,    WITHIN(1e12), 0) \
    X("driver.jammed_for",  FLOAT32, driver.jammed_for,     WITHIN(1e12), 0) \
    X("driver.halt_for",    FLOAT32, driver.halt_for,       WITHIN(1e12), 0) \
    X("driver.mood",        INT32,   driver.mood,           0, 2 * CLOSED_UP - 1, 0) \
    X("driver.drops_back",  INT32,   driver.drops_back,     FLAG, 0) \
    X("driver.habits",      INT32,   driver.habits,         0, DRIVES_BLIND | BRAKES_AT_RANDOM, 0) \
    X("driver.whims",       UINT64,  driver.whims,          ANY, 0)
// clang-format on

INLINE float ease(float share) {
    share = clamp_f(share, 0, 1);
    return share * share * (3 - 2 * share);
}

INLINE float swerve_offset(const Swerve *swerve, float ahead) {
    if (swerve->kind == NO_SWERVE) {
        return 0;
    }
    float along = swerve->along + ahead, per_metre = 1 / max_f(swerve->length, 1);
    return swerve->from + (swerve->to - swerve->from) * ease(along * per_metre) -
           swerve->to * ease((along - swerve->back_at) * per_metre);
}

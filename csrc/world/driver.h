// What the reactive driver of one car remembers from step to step.
#pragma once

#include "../base/rng.h"
#include "../map/map.h"

// What the driver's path follows. Snapshots hold these numbers.
typedef enum Course { ALONG_LANES = 0, ALONG_LOG = 1 } Course;

// Snapshots hold these numbers.
typedef enum SwerveKind {
    NO_SWERVE = 0,
    AT_KERB = 1,  // The car is parked, and about to pull out.
    CHANGING = 2, // It is on its way to the lane of its route.
    PASSING = 3,  // It is going round an obstacle, and back.
} SwerveKind;

// A path beside the route. Its offset, in metres to the left, goes from `from` to `to` within
// `length` metres. From `back_at` metres on, it returns to the route within as many.
typedef struct Swerve {
    int32_t kind;
    float from, to, length, back_at;
    float along; // metres driven since it began
} Swerve;

// Where a driver stands in the negotiation of right_of_way.c. Distances count as on its route.
typedef struct RightOfWay {
    float granted;            // It may drive this far.
    float zone_from, zone_to; // It is waiting for this stretch. `zone_from` is FAR if for none.
    int32_t arrived_at;       // The world's clock from which its turn at a zone counts, or -1.
    int32_t ready;            // Nothing but right of way keeps it waiting.
    int32_t overdue;          // It has waited so long that a roundabout has to let it in.
    int32_t held_at_line;     // `granted` ends inside a zone: at a stop line, or behind a queue.
    int32_t yields;           // The stretch that it is waiting for is on a minor road.
} RightOfWay;

// The bits of `Driver.habits`.
enum { DRIVES_BLIND = 1, BRAKES_AT_RANDOM = 2 };

// The bits of `Driver.findings`.
enum {
    HELD_UP = 1,     // A slower car ahead makes it brake.
    BLOCKED = 2,     // The nearest thing on its path is an obstacle.
    BACKING = 4,     // It is reversing, to get room to steer round an obstacle.
    WANTS_TO_GO = 8, // It asked for a firm acceleration.
    JAMMED = 16,     // It is first at a junction, and there is no room beyond.
    CLOSED_UP = 32,  // It is right behind the car ahead.
    AT_END = 64,     // It has no path, or has come to the end of it.
};

typedef struct Driver {
    int32_t course;    // Course
    int32_t log_frame; // Along its log, the frame that the car passed last.
    float log_s;       // Metres that the car is past that frame.
    float pace;        // The share of the speed limit that it aims for.
    RightOfWay way;
    Swerve swerve;
    float signal;       // Metres to the left that it wants to be. Others leave it that room.
    Pose far_end;       // During a pass, where oncoming traffic has to wait. Otherwise zeros.
    float patience;     // Seconds until it may swerve again.
    float more_room;    // Extra metres that it keeps behind an obstacle that it could not pass.
    float stood_for;    // Seconds for which it has stood.
    float blocked_for;  // Seconds for which it has stood behind an obstacle.
    float ignored_for;  // Seconds for which it has stood although it told the car to go.
    float jammed_for;   // Seconds for which it has stood for lack of room beyond a junction.
    float halt_for;     // Seconds that are left of a random stop.
    int32_t findings;   // What it found at its last decision.
    int32_t drops_back; // It is slowing down to get behind a car on the lane that it wants.
    int32_t habits;
    Rng rng; // It draws the habits, the random stops and the detours.
} Driver;

// Its lines in the table of fields.c.
// clang-format off
#define DRIVER_FIELDS(X) \
    X("driver.course",      INT32,   driver.course,           ALONG_LANES, ALONG_LOG, ALONG_LANES) \
    X("driver.log_frame",   INT32,   driver.log_frame,        0, INT32_MAX, 0) \
    X("driver.log_s",       FLOAT32, driver.log_s,            WITHIN(1e12), 0) \
    X("driver.pace",        FLOAT32, driver.pace,             WITHIN(1e12), 1) \
    X("way.granted",        FLOAT32, driver.way.granted,      WITHIN(1e12), 0) \
    X("way.zone_from",      FLOAT32, driver.way.zone_from,    WITHIN(1e12), FAR) \
    X("way.zone_to",        FLOAT32, driver.way.zone_to,      WITHIN(1e12), 0) \
    X("way.arrived_at",     INT32,   driver.way.arrived_at,   -1, MOST_STEPS, -1) \
    X("way.ready",          INT32,   driver.way.ready,        FLAG, 0) \
    X("way.overdue",        INT32,   driver.way.overdue,      FLAG, 0) \
    X("way.held_at_line",   INT32,   driver.way.held_at_line, FLAG, 0) \
    X("way.yields",         INT32,   driver.way.yields,       FLAG, 0) \
    X("swerve.kind",        INT32,   driver.swerve.kind,      NO_SWERVE, PASSING, NO_SWERVE) \
    X("swerve.from",        FLOAT32, driver.swerve.from,      WITHIN(FAR), 0) \
    X("swerve.to",          FLOAT32, driver.swerve.to,        WITHIN(FAR), 0) \
    X("swerve.length",      FLOAT32, driver.swerve.length,    0, FAR, 0) \
    X("swerve.back_at",     FLOAT32, driver.swerve.back_at,   WITHIN(FAR), 0) \
    X("swerve.along",       FLOAT32, driver.swerve.along,     WITHIN(1e12), 0) \
    X("driver.signal",      FLOAT32, driver.signal,           WITHIN(1e12), 0) \
    X("driver.far_end",     FLOAT32, driver.far_end,          WITHIN(1e12), 0) \
    X("driver.patience",    FLOAT32, driver.patience,         WITHIN(1e12), 0) \
    X("driver.more_room",   FLOAT32, driver.more_room,        WITHIN(1e12), 0) \
    X("driver.stood_for",   FLOAT32, driver.stood_for,        WITHIN(1e12), 0) \
    X("driver.blocked_for", FLOAT32, driver.blocked_for,      WITHIN(1e12), 0) \
    X("driver.ignored_for", FLOAT32, driver.ignored_for,      WITHIN(1e12), 0) \
    X("driver.jammed_for",  FLOAT32, driver.jammed_for,       WITHIN(1e12), 0) \
    X("driver.halt_for",    FLOAT32, driver.halt_for,         WITHIN(1e12), 0) \
    X("driver.findings",    INT32,   driver.findings,         0, 2 * AT_END - 1, 0) \
    X("driver.drops_back",  INT32,   driver.drops_back,       FLAG, 0) \
    X("driver.habits",      INT32,   driver.habits,           0, DRIVES_BLIND | BRAKES_AT_RANDOM, 0) \
    X("driver.rng",         UINT64,  driver.rng,              ANY, 0)
// clang-format on

// Gives up every claim, for a car that starts on a new route.
INLINE void way_forget(RightOfWay *way) {
    way->granted = 0;
    way->zone_from = FAR;
    way->arrived_at = -1;
    way->held_at_line = false;
}

// Keeps the claims in place on a route that has lost its first `length` metres.
INLINE void way_shift(RightOfWay *way, float length) {
    way->granted = max_f(way->granted - length, -1);
    way->zone_from -= way->zone_from < FAR ? length : 0;
    way->zone_to -= length;
}

// A smooth step from 0 to 1.
INLINE float ease(float share) {
    share = clamp_f(share, 0, 1);
    return share * share * (3 - 2 * share);
}

// How far to the left of the route a swerve is, `ahead` metres on from where the car is.
INLINE float swerve_offset(const Swerve *swerve, float ahead) {
    if (swerve->kind == NO_SWERVE) {
        return 0;
    }
    float along = swerve->along + ahead, per_metre = 1 / max_f(swerve->length, 1);
    return swerve->from + (swerve->to - swerve->from) * ease(along * per_metre) -
           swerve->to * ease((along - swerve->back_at) * per_metre);
}

// How the reactive driver steers along a lane. The map builder tries the same law on tight places.
#pragma once

#include "lanes.h"

// Aiming 1.1 m further ahead keeps the car's nose, which swings wide, in the lane.
#define USUAL_LINE ((Line){.cut_in = 1.1f})
#define RETURN_DISTANCE 2.0f   // A car steers back to its line within this many metres,
#define RETURN_SECONDS 0.4f    // plus the distance that it drives in this time.
#define BEND_ACCELERATION 3.0f // Bends are taken at this lateral acceleration, in m/s^2.

// The line of a squeeze is taken SQUEEZE_LEAD metres before it, and kept SQUEEZE_TRAIL beyond it.
#define SQUEEZE_LEAD 6.0f
#define SQUEEZE_TRAIL 4.0f

// The reactive driver sees the way ahead as PATH_STEPS evenly spaced samples. They span
// MIN_PATH_LENGTH metres, plus PATH_SECONDS at the present speed, plus the distance to stop at
// PLANNED_BRAKING (m/s^2), but at most MAX_PATH_LENGTH metres.
#define PATH_STEPS 24
#define MIN_PATH_LENGTH 16.0f
#define MAX_PATH_LENGTH 150.0f
#define PATH_SECONDS 1.5f
#define PLANNED_BRAKING 2.0f

INLINE float braking_distance(float speed, float deceleration) {
    return square(speed) / (2 * deceleration);
}

INLINE float path_spacing(float speed) {
    float length =
        MIN_PATH_LENGTH + PATH_SECONDS * speed + braking_distance(speed, PLANNED_BRAKING);
    return min_f(length, MAX_PATH_LENGTH) / PATH_STEPS;
}

INLINE Vec left_of(Vec facing) {
    return (Vec){-facing.y, facing.x};
}

// The direction for a car's next `travel` metres. `foot` is its place on the centre line, and
// `ahead` lies on that line, `travel + line.cut_in` further on.
INLINE Vec steering_aim(Pose car, float speed, float travel, Vec foot, Vec ahead, Line line) {
    Vec along = unit(sub(ahead, foot), car.facing);
    Vec off = add(sub(foot, car.at), scale(left_of(along), line.shift));
    return add(along, scale(off, 1 / (RETURN_DISTANCE + RETURN_SECONDS * speed + travel)));
}

// The slip that makes the next `travel` metres end in the direction `aim`. Slip is the sine of the
// angle between heading and travel, and `axle` is the distance from the centre to either axle.
INLINE float slip_for(Vec facing, float axle, Vec aim, float travel) {
    Vec seen = unit(seen_from(facing, aim), (Vec){1, 0});
    float error = seen.x > 0 ? seen.y : seen.y < 0 ? -1 : 1;
    return error / max_f(1 + 0.5f * travel / axle, 0.5f);
}

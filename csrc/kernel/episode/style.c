// The measures of how an agent drives, which warn a learner before an incident or a verdict does.
//
// Units are metres, radians and seconds.

// These limits are on a single tick.
#define TICK_ACCELERATION 3.0f
#define TICK_JERK 5.0f

// Roughness counts jerk and yaw acceleration in these units, squared, and is at most ROUGHEST.
#define JERK_SCALE 26.0f // Two steps of the discrete throttle at once are about this much.
#define YAW_ACCELERATION_SCALE 3.5f
#define ROUGHEST 3.0f
// Hard braking costs less than the 1 of other limits, so that a learner does not shy away from it.
#define FULL_BRAKE_COST 0.5f

#define CREEPING 1.5f  // One who moves counts as at least this fast, and so stops with room.
#define NEAR_KERB 0.7f // A kerb that is further away than this costs nothing.

// `before` holds the accelerations along and across of the tick before.
INLINE float limits_exceeded(const Actor *agent, Vec before, float dt) {
    Vec now = {agent->acceleration, agent->lateral_acceleration};
    float change = max_f(fabsf(now.x - before.x), fabsf(now.y - before.y));
    return (float)((fabsf(now.x) > TICK_ACCELERATION) + (fabsf(now.y) > TICK_ACCELERATION) +
                   (change > TICK_JERK * dt));
}

INLINE float yaw_rate(float lateral_acceleration, float speed) {
    return lateral_acceleration * speed / (square(speed) + 1e-6f);
}

// What a tick does to the verdict of judge/comfort.c. That is about smoothed motion, so a small
// change of the controls costs little, and a large one much.
INLINE float harshness(const Actor *agent, Vec before, float dt) {
    float along = agent->acceleration, speed = agent->body.speed;
    float turning = yaw_rate(agent->lateral_acceleration, speed);
    float turned = yaw_rate(before.y, speed - along * dt);
    int exceeded = (along > HARDEST_ACCELERATION) +
                   (fabsf(agent->lateral_acceleration) > TICK_ACCELERATION) +
                   (fabsf(turning) > FASTEST_YAW);
    float roughness = square((along - before.x) / (JERK_SCALE * dt)) +
                      square((turning - turned) / (YAW_ACCELERATION_SCALE * dt));
    return (float)exceeded + (along < -TICK_ACCELERATION ? FULL_BRAKE_COST : 0) +
           min_f(roughness, ROUGHEST);
}

// Whether the agent would soon touch an object, or have its nose over the line of a red light.
static bool has_close_call(const Context *context, const World *world, int slot) {
    const Actor *agent = &world->actors[slot];
    const Trip *trip = trip_of(context, agent);
    Body own = agent->body;
    own.speed = fabsf(own.speed) > STANDING_SPEED
                    ? copysignf(max_f(fabsf(own.speed), CREEPING), own.speed)
                    : 0;
    LineAsker asker = asker_on_own_lanes(context, world, agent);
    float reach = 0.5f * own.length + 0.1f * TTC_STEPS * own.speed;
    return (own.speed > 0 && has_red_line(&asker, own.pose, world->state.clock, 0, reach)) ||
           is_too_close(context, world, slot, &own, trip ? &trip->marks : &(Marks){0});
}

// It rises from 0 at NEAR_KERB to 1 at a touch.
static float nearness_of_kerb(const DriveMap *map, const Actor *agent) {
    return agent->type == DRIVE_PEDESTRIAN
               ? 0
               : square(1 - max_f(room_beside(map, agent, NEAR_KERB), 0) / NEAR_KERB);
}

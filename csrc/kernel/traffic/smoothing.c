// Keeps the reactive driver's commands within the limits of comfort, except in an emergency.

#define SMOOTH_ACCELERATION 2.3f     // The driver speeds up by at most this many m/s^2.
#define SMOOTH_JERK 3.5f             // Its acceleration changes by at most this many m/s^3,
#define URGENT_JERK 12.0f            // plus this many for each m/s^2 of braking over IDM_BRAKING.
#define STARTING_JERK 8.0f           // A queue starts with this many m/s^3, to make use of a green.
#define SMOOTH_YAW_ACCELERATION 1.6f // On a log, it steers by at most this many rad/s^2.
#define THROTTLE_LEVEL (2 * MAX_ACCELERATION / (COUNT(THROTTLES) - 1)) // in m/s^2

// Traffic slides along its logged path, so its speed counts along that even where it reverses.
INLINE bool slides(const Actor *actor) {
    return on_log(actor) && !has_row(actor);
}

// A command is an acceleration and a slip.
static Vec smooth_command(const Actor *actor, Vec command, DriveActionKind kind, float dt) {
    float before =
        slides(actor) && actor->body.speed < 0 ? -actor->acceleration : actor->acceleration;
    command.x = min_f(command.x, SMOOTH_ACCELERATION);
    if (!kind.continuous) {
        // Small changes would be rounded away, so only the top is limited. Under classic dynamics,
        // the driver takes turns between the two levels around that limit.
        float top = kind.dynamics_model == DRIVE_JERK ? SMOOTH_ACCELERATION - 0.5f * JERK_STEP * dt
                    : before > SMOOTH_ACCELERATION    ? before - THROTTLE_LEVEL
                                                      : FAR;
        return (Vec){min_f(command.x, top), command.y};
    }
    if (!actor->steps) {
        return command; // It has no earlier command to stay close to.
    }
    float down = SMOOTH_JERK + URGENT_JERK * max_f(-command.x - IDM_BRAKING, 0);
    float up = !on_log(actor) && actor->body.speed < QUEUE_SPEED ? STARTING_JERK : SMOOTH_JERK;
    command.x = clamp_f(command.x, before - down * dt, before + up * dt);
    if (on_log(actor) && actor->type != DRIVE_PEDESTRIAN) {
        float most = SMOOTH_YAW_ACCELERATION * dt * axle_distance(actor) /
                     max_f(fabsf(actor->body.speed), CRAWL_SPEED);
        command.y = clamp_f(command.y, actor->slip - most, actor->slip + most);
    }
    return command;
}

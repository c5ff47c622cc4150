// Keeps the reactive driver's commands within the limits of comfort, except in an emergency.

#define SMOOTH_ACCELERATION 2.3f     // The driver speeds up by at most this many m/s^2.
#define SMOOTH_JERK 3.5f             // Its acceleration changes by at most this many m/s^3,
#define URGENT_JERK 12.0f            // plus this many for each m/s^2 of braking over IDM_BRAKING.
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
        // Small changes would be rounded away. It takes turns between the levels around the limit.
        bool eases_off = kind.dynamics_model == DRIVE_CLASSIC && before > SMOOTH_ACCELERATION;
        return (Vec){eases_off ? min_f(command.x, before - THROTTLE_LEVEL) : command.x, command.y};
    }
    if (!actor->steps) {
        return command; // It has no earlier command to stay close to.
    }
    float down = SMOOTH_JERK + URGENT_JERK * max_f(-command.x - IDM_BRAKING, 0);
    command.x = clamp_f(command.x, before - down * dt, before + SMOOTH_JERK * dt);
    if (on_log(actor) && actor->type != DRIVE_PEDESTRIAN) {
        float most = SMOOTH_YAW_ACCELERATION * dt * axle_distance(actor) /
                     max_f(fabsf(actor->body.speed), CRAWL_SPEED);
        command.y = clamp_f(command.y, actor->slip - most, actor->slip + most);
    }
    return command;
}

// The expert: the acceleration and slip that keep an actor nearest to its log.

#define AIM_SECONDS 0.25f           // The expert aims at where the log is in this many seconds,
#define JERK_AIM_AHEAD_SECONDS 0.9f // or in this many under jerk dynamics, which act slowly,
#define LEAST_AIM_STEPS 2           // and at least this many steps ahead.
#define HOLE_STEPS 20               // It looks across a hole of up to this many steps in the log.

#define JITTER 0.3f           // A car does not turn to a target within this many metres beside it.
#define STANDING_JITTER 0.05f // A pedestrian does not turn to a target within this many metres.
#define STANDING_TRAVEL 0.02f // A car with less than this many metres to go does not steer.
#define LOST_DISTANCE 2.0f    // A log has jumped if it is this many metres from where it should be.
#define TURN_ROUND_SPEED 2.0f // Below this many m/s, a car reverses to a target behind it.

// Aims at the log a little ahead: matching the very next frame would amplify its noise.
static Vec follow_log(const Context *context, const World *world, const Actor *actor) {
    const Body *body = &actor->body;
    float dt = (float)context->config->dt;
    bool on_foot = actor->type == DRIVE_PEDESTRIAN;
    bool by_jerk = action_kind(context, actor).dynamics_model == DRIVE_JERK && !on_foot;
    int steps =
        max_i((int)((by_jerk ? JERK_AIM_AHEAD_SECONDS : AIM_SECONDS) / dt), LEAST_AIM_STEPS);
    int now = actor->steps, ahead = 0;
    Body target;
    // In a hole of the log it looks further, and near the end it takes what is left.
    for (int i = 0; i < 2 * steps + HOLE_STEPS && !ahead; i++) {
        int tried = i < steps + HOLE_STEPS ? steps + i : 2 * steps + HOLE_STEPS - i;
        LogTime time = log_time(context, world, now + tried);
        ahead = logged_body(world->map, actor->object, time, &target) ? tried : 0;
    }
    if (!ahead) {
        return (Vec){0, 0};
    }
    Vec way = sub(target.pose.at, body->pose.at);
    float seconds = (float)ahead * dt, forwards = dot(way, body->pose.facing);
    if (on_foot) { // A pedestrian turns to the target, and walks only forwards.
        float turn = norm(way) < STANDING_JITTER ? 0 : slip_for(body->pose.facing, 1, way, 0);
        return (Vec){2 * (max_f(forwards, 0) - body->speed * seconds) / square(seconds), turn};
    }
    bool is_abreast = fabsf(cross(body->pose.facing, way)) > fabsf(forwards) && norm(way) < JITTER;
    float travel = is_abreast ? forwards : forwards < 0 ? -norm(way) : norm(way);
    float acceleration = 2 * (travel - body->speed * seconds) / square(seconds);
    float slip = slip_towards(actor, scale(way, forwards < 0 ? -1 : 1), travel);

    // Logs hold jumps that no car can follow. After one, it closes in no faster than it can brake,
    // and turns round if it is still moving away.
    float lag = travel - target.speed * seconds, closing = body->speed - target.speed;
    if (fabsf(lag) > LOST_DISTANCE) {
        if (lag * closing > 0 && braking_distance(closing, MAX_ACCELERATION) > fabsf(lag)) {
            acceleration = closing > 0 ? -MAX_ACCELERATION : MAX_ACCELERATION;
        }
        if (forwards < 0 && body->speed > TURN_ROUND_SPEED) {
            slip = cross(body->pose.facing, way) < 0 ? -1 : 1;
        }
    }
    return (Vec){acceleration, fabsf(travel) < STANDING_TRAVEL ? 0 : slip};
}

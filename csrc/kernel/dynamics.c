// A kinematic bicycle about the box's centre, integrated exactly along an arc.

#define MAX_ACCELERATION 4.0f
#define MAX_STEERING 0.6f
#define MAX_REVERSE_SPEED 10.0f
#define GRIP 9.0f // lateral acceleration that the tyres can give
#define JERK_BRAKE 15.0f
#define JERK_STEP 4.0f
#define JERK_MIN_ACCELERATION (-5.0f)
#define JERK_MAX_ACCELERATION 2.5f
#define JERK_MAX_LATERAL 4.0f
#define HALT_SPEED 0.5f

// Discrete actions, as continuous ones. Steering is finer near the middle, where fast cars need it.
static const float THROTTLES[7] = {-1, -2.0f / 3, -1.0f / 3, 0, 1.0f / 3, 2.0f / 3, 1};
static const float STEERINGS[13] = {
    -1,        -25.0f / 36, -16.0f / 36, -9.0f / 36, -4.0f / 36, -1.0f / 36, 0,
    1.0f / 36, 4.0f / 36,   9.0f / 36,   16.0f / 36, 25.0f / 36, 1};
static const float JERKS[4] = {-1, -JERK_STEP / JERK_BRAKE, 0, 1};
static const float LATERAL_JERKS[3] = {-1, 0, 1};

// From the centre to either axle.
INLINE float axle_distance(const Actor *actor) {
    return max_f(0.3f * actor->body.length, 0.3f);
}

INLINE float slip_of_steering(float angle) {
    Vec wheel = small_turn(angle);
    return wheel.y / sqrtf(4 * wheel.x * wheel.x + wheel.y * wheel.y);
}

INLINE void note_travel(Actor *actor, float speed, float travel) {
    bool halted = fabsf(speed) < HALT_SPEED || speed * actor->body.speed < 0;
    actor->since_halt = halted ? 0 : actor->since_halt + fabsf(travel);
    actor->body.speed = speed;
    actor->previous = actor->body.pose;
}

// Moves an actor for one step, during which its speed changes evenly to `speed`.
INLINE void drive_arc(Actor *actor, float speed, float slip, float dt) {
    Body *body = &actor->body;
    float axle = axle_distance(actor);
    float grip = GRIP * axle / max_f(max_f(square(speed), square(body->speed)), 0.01f);
    slip = clamp_f(slip, -grip, grip);
    float travel = 0.5f * (body->speed + speed) * dt;
    float half_turn = clamp_f(0.5f * travel * slip / axle, -1.57f, 1.57f);
    Vec half = small_turn(half_turn);
    Vec midway = rotate(body->pose.facing, half);
    Vec chord =
        scale(rotate(midway, (Vec){sqrtf(1 - slip * slip), slip}), travel * sinc(half_turn));

    actor->acceleration = (speed - body->speed) / dt;
    actor->lateral_acceleration = square(speed) * slip / axle;
    actor->slip = slip;
    note_travel(actor, speed, travel);
    body->pose.at = (Vec){clamp_f(body->pose.at.x + chord.x, -FAR / 2, FAR / 2),
                          clamp_f(body->pose.at.y + chord.y, -FAR / 2, FAR / 2)};
    // One Newton step keeps the heading a unit vector, and leaves it alone while it is one.
    Vec facing = rotate(midway, half);
    float excess = dot(facing, facing) - 1;
    body->pose.facing =
        scale(facing, 1 - 0.5f * clamp_f(excess - clamp_f(excess, -2e-7f, 2e-7f), -1, 1));
}

INLINE Vec read_action(const Context *context, int row) {
    if (context->config->continuous) {
        return (Vec){context->actions.continuous[2 * row],
                     context->actions.continuous[2 * row + 1]};
    }
    unsigned action = (unsigned)context->actions.discrete[row];
    return context->config->jerk ? (Vec){JERKS[action / 3 % 4], LATERAL_JERKS[action % 3]}
                                 : (Vec){THROTTLES[action / 13 % 7], STEERINGS[action % 13]};
}

INLINE void apply_action(const Context *context, Actor *actor, Vec action) {
    float dt = (float)context->config->dt, before = actor->body.speed;
    float throttle = parameter(context, actor, DRIVE_THROTTLE_SCALE);
    float lock = MAX_STEERING * parameter(context, actor, DRIVE_STEERING_SCALE);
    float acceleration, lateral = 0;
    if (context->config->jerk) {
        float jerk = action.x * (action.x < 0 ? JERK_BRAKE : JERK_STEP);
        acceleration = clamp_f(actor->acceleration + jerk * dt, JERK_MIN_ACCELERATION,
                               JERK_MAX_ACCELERATION * throttle);
        lateral = clamp_f(actor->lateral_acceleration + action.y * JERK_STEP * dt,
                          -JERK_MAX_LATERAL, JERK_MAX_LATERAL);
    } else {
        acceleration =
            MAX_ACCELERATION * (0.5f * (action.x + fabsf(action.x)) * (throttle - 1) + action.x);
    }
    // One that starts faster than its limit keeps that speed, rather than losing it in a step.
    float top = parameter(context, actor, DRIVE_MAX_SPEED);
    float speed = clamp_f(before + acceleration * dt, min_f(-min_f(MAX_REVERSE_SPEED, top), before),
                          max_f(top, before));
    float slip = slip_of_steering(context->config->jerk ? lock : action.y * lock);
    if (context->config->jerk) {
        slip = clamp_f(lateral * axle_distance(actor) / max_f(square(speed), 1e-4f), -slip, slip);
    }
    drive_arc(actor, speed, slip, dt);
}

static int nearest_choice(const float *choices, int count, float value) {
    int best = 0;
    for (int i = 1; i < count; i++) {
        best = fabsf(choices[i] - value) < fabsf(choices[best] - value) ? i : best;
    }
    return best;
}

// The inverse of the above: the action that comes nearest to an acceleration and a slip.
static void write_action(const Context *context, const Actor *actor, int row, Vec command) {
    float dt = (float)context->config->dt, slip = clamp_f(command.y, -0.9f, 0.9f);
    Vec action;
    if (context->config->jerk) {
        float jerk = (command.x - actor->acceleration) / dt;
        float lateral = square(actor->body.speed + command.x * dt) * slip / axle_distance(actor);
        action = (Vec){jerk / (jerk < 0 ? JERK_BRAKE : JERK_STEP),
                       (lateral - actor->lateral_acceleration) / (JERK_STEP * dt)};
    } else {
        float throttle = command.x > 0 ? parameter(context, actor, DRIVE_THROTTLE_SCALE) : 1;
        float lock = MAX_STEERING * parameter(context, actor, DRIVE_STEERING_SCALE);
        action = (Vec){command.x / (MAX_ACCELERATION * throttle),
                       angle_of((Vec){sqrtf(1 - slip * slip), 2 * slip}) / lock};
    }
    action = (Vec){clamp_f(action.x, -1, 1), clamp_f(action.y, -1, 1)};
    if (context->config->continuous) {
        context->actions.continuous[2 * row] = action.x;
        context->actions.continuous[2 * row + 1] = action.y;
    } else if (context->config->jerk) {
        context->actions.discrete[row] =
            3 * nearest_choice(JERKS, 4, action.x) + nearest_choice(LATERAL_JERKS, 3, action.y);
    } else {
        context->actions.discrete[row] =
            13 * nearest_choice(THROTTLES, 7, action.x) + nearest_choice(STEERINGS, 13, action.y);
    }
}

// The slip that makes the next `travel` metres end in the direction `aim`.
static float slip_towards(const Actor *actor, Vec aim, float travel) {
    Vec seen = unit(seen_from(actor->body.pose.facing, aim), (Vec){1, 0});
    float error = seen.x > 0 ? seen.y : seen.y < 0 ? -1 : 1;
    return error / max_f(1 + 0.5f * travel / axle_distance(actor), 0.5f);
}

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
INLINE Wide axle_distances(Wide length) {
    return wide_max(0.3f * length, wide(0.3f));
}

INLINE float axle_distance(const Actor *actor) {
    return axle_distances(wide(actor->body.length))[0];
}

INLINE Wide slip_of_steering(Wide angle) {
    Vecs wheel = small_turn(angle);
    return wheel.y / wide_sqrt(4 * wheel.x * wheel.x + wheel.y * wheel.y);
}

// Eight actors that move together. Where there are fewer, the last one fills the spare lanes.
typedef struct Squad {
    void *actors[LANES];
    Wide pose[4], body[4], motion[4]; // four floats of each, named below
} Squad;

enum { SPEED, LENGTH };
enum { ACCELERATION, LATERAL_ACCELERATION, SLIP, SINCE_HALT };
_Static_assert(offsetof(Actor, since_halt) ==
                   offsetof(Actor, acceleration) + SINCE_HALT * sizeof(float),
               "a squad loads these four together");

// Those who are about to move are listed in `scratch`, each with two numbers that say how.
INLINE void list_mover(const Scratch *scratch, int index, int slot, Vec how) {
    scratch->moving[index] = slot;
    scratch->action_x[index] = how.x;
    scratch->action_y[index] = how.y;
}

INLINE void end_movers(const Scratch *scratch, int count) {
    int last = max_i(count - 1, 0);
    wide_store(scratch->moving + count, (Wide)wide_int(scratch->moving[last]));
    wide_store(scratch->action_x + count, wide(scratch->action_x[last]));
    wide_store(scratch->action_y + count, wide(scratch->action_y[last]));
}

// Takes the movers from `first` on, and returns how they are to move.
INLINE Vecs load_squad(Squad *squad, const Scratch *scratch, const World *world, int first) {
    for (int lane = 0; lane < LANES; lane++) {
        squad->actors[lane] = &world->actors[scratch->moving[first + lane]];
    }
    load_fields(squad->actors, offsetof(Actor, body.pose), squad->pose);
    load_fields(squad->actors, offsetof(Actor, body.speed), squad->body);
    load_fields(squad->actors, offsetof(Actor, acceleration), squad->motion);
    return vecs_load(scratch->action_x + first, scratch->action_y + first);
}

INLINE Vecs accelerations(const Squad *squad) {
    return (Vecs){squad->motion[ACCELERATION], squad->motion[LATERAL_ACCELERATION]};
}

INLINE Wide since_halt(Wide so_far, Wide before, Wide speed, Wide travel) {
    WideInt halted =
        wide_less(wide_abs(speed), wide(HALT_SPEED)) | wide_less(speed * before, wide(0));
    return wide_keep(~halted, so_far + wide_abs(travel));
}

// Moves the actors for one step, during which their speeds change evenly to `speed`.
INLINE void drive_arcs(Squad *squad, Wide speed, Wide slip, float dt) {
    Wide before = squad->body[SPEED], axle = axle_distances(squad->body[LENGTH]);
    Wide grip = GRIP * axle / wide_max(wide_max(speed * speed, before * before), wide(0.01f));
    slip = wide_between(slip, -grip, grip);
    Wide travel = 0.5f * (before + speed) * dt;
    Wide half_turn = wide_clamp(0.5f * travel * slip / axle, -1.57f, 1.57f);
    Vecs half = small_turn(half_turn);
    Vecs midway = vecs_rotate((Vecs){squad->pose[2], squad->pose[3]}, half);
    Vecs chord = vecs_scale(vecs_rotate(midway, (Vecs){wide_sqrt(1 - slip * slip), slip}),
                            travel * sinc(half_turn));
    // One Newton step keeps the heading a unit vector, and leaves it alone while it is one.
    Vecs facing = vecs_rotate(midway, half);
    Wide excess = vecs_dot(facing, facing) - 1;
    facing = vecs_scale(facing,
                        1 - 0.5f * wide_clamp(excess - wide_clamp(excess, -2e-7f, 2e-7f), -1, 1));

    Wide pose[4] = {wide_clamp(squad->pose[0] + chord.x, -FAR / 2, FAR / 2),
                    wide_clamp(squad->pose[1] + chord.y, -FAR / 2, FAR / 2), facing.x, facing.y};
    squad->body[SPEED] = speed;
    squad->motion[ACCELERATION] = (speed - before) / dt;
    squad->motion[LATERAL_ACCELERATION] = speed * speed * slip / axle;
    squad->motion[SLIP] = slip;
    squad->motion[SINCE_HALT] = since_halt(squad->motion[SINCE_HALT], before, speed, travel);

    store_fields(squad->actors, offsetof(Actor, body.speed), squad->body);
    store_fields(squad->actors, offsetof(Actor, acceleration), squad->motion);
    store_fields(squad->actors, offsetof(Actor, body.pose), pose);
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

INLINE Wide squad_parameter(const Context *context, const Squad *squad, DriveParameter which) {
    Wide values = wide(context->config->parameters[which].value);
    for (int lane = 0; context->config->parameters[which].varies && lane < LANES; lane++) {
        values[lane] = ((const Actor *)squad->actors[lane])->drawn[which];
    }
    return values;
}

INLINE void apply_actions(const Context *context, Squad *squad, Vecs action) {
    float dt = (float)context->config->dt;
    bool by_jerk = context->config->jerk;
    Wide before = squad->body[SPEED], acceleration;
    Wide throttle = squad_parameter(context, squad, DRIVE_THROTTLE_SCALE);
    Wide lock = MAX_STEERING * squad_parameter(context, squad, DRIVE_STEERING_SCALE);
    if (by_jerk) {
        Wide jerk =
            action.x * wide_select(wide_less(action.x, wide(0)), wide(JERK_BRAKE), wide(JERK_STEP));
        acceleration = wide_between(squad->motion[ACCELERATION] + jerk * dt,
                                    wide(JERK_MIN_ACCELERATION), JERK_MAX_ACCELERATION * throttle);
    } else {
        acceleration =
            MAX_ACCELERATION * (0.5f * (action.x + wide_abs(action.x)) * (throttle - 1) + action.x);
    }
    // One that starts faster than its limit keeps that speed, rather than losing it in a step.
    Wide top = squad_parameter(context, squad, DRIVE_MAX_SPEED);
    Wide speed = wide_between(before + acceleration * dt,
                              wide_min(-wide_min(wide(MAX_REVERSE_SPEED), top), before),
                              wide_max(top, before));
    Wide slip = slip_of_steering(by_jerk ? lock : action.y * lock);
    if (by_jerk) {
        Wide lateral = wide_clamp(squad->motion[LATERAL_ACCELERATION] + action.y * JERK_STEP * dt,
                                  -JERK_MAX_LATERAL, JERK_MAX_LATERAL);
        Wide wanted =
            lateral * axle_distances(squad->body[LENGTH]) / wide_max(speed * speed, wide(1e-4f));
        slip = wide_between(wanted, -slip, slip);
    }
    drive_arcs(squad, speed, slip, dt);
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

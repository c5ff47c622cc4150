// Motion models: how an action moves each kind of road user, and the way back from a wish to the
// action that comes nearest to it. Units are metres and seconds.

#define JERK_MIN_ACCELERATION (-5.0f)
#define JERK_MAX_ACCELERATION 2.5f
#define JERK_MAX_LATERAL 4.0f
#define WALKING_TURN_RATE 3.0f     // A pedestrian turns by at most so many radians a second.
#define WALKING_TURN_SECONDS 0.15f // One that is told where to face takes this long to get there.

typedef struct MotionModel MotionModel;

struct MotionModel {
    // `braking` is a mask of the actors that come to a halt, whatever their actions are.
    void (*move)(const Context *, const MotionModel *, ActorBatch *, const Vecs *actions,
                 const WideInt *braking);
    // The action for a command, which is an acceleration and a slip.
    Vec (*action_for)(const Context *, const MotionModel *, const Actor *, Vec command);
    float top_speed, top_reverse_speed;
    float throttle; // The share of a car's forward acceleration that it has.
};

#define RANDOM_BRAKING 5.0f // A car that stops for no reason, or after a crash, brakes this hard.

INLINE Wide batch_parameter(const Context *context, const ActorBatch *batch, DriveParameter which) {
    Wide values = wide(context->config->parameters[which].value);
    for (int element = 0; context->config->parameters[which].varies && element < VECTOR_WIDTH;
         element++) {
        values[element] = parameter(context, batch->actors[element], which);
    }
    return values;
}

typedef struct SpeedRange {
    Wide bottom, top;
} SpeedRange;

INLINE SpeedRange speed_range(const Context *context, const MotionModel *model,
                              const ActorBatch *batch) {
    Wide top = wide_min(batch_parameter(context, batch, DRIVE_MAX_SPEED), wide(model->top_speed));
    return (SpeedRange){-wide_min(wide(model->top_reverse_speed), top), top};
}

INLINE Wide throttle_of(const Context *context, const MotionModel *model, const ActorBatch *batch) {
    return model->throttle * batch_parameter(context, batch, DRIVE_THROTTLE_SCALE);
}

// One that is faster than its limit brakes down to it.
INLINE Wide next_speed(const ActorBatch *batch, SpeedRange range, Wide acceleration,
                       WideInt braking, float dt) {
    Wide before = batch->body[SPEED];
    Wide speed = wide_between(before + acceleration * dt,
                              wide_min(range.bottom, before + MAX_ACCELERATION * dt),
                              wide_max(range.top, before - MAX_ACCELERATION * dt));
    float most = RANDOM_BRAKING * dt;
    return wide_select(braking, before - wide_clamp(before, -most, most), speed);
}

// The throttle scales only a positive pedal.
INLINE Wide pedal_acceleration(Wide pedal, Wide throttle) {
    return MAX_ACCELERATION * (0.5f * (pedal + wide_abs(pedal)) * (throttle - 1) + pedal);
}

INLINE float pedal_for(const Context *context, const MotionModel *model, const Actor *actor,
                       float acceleration) {
    float throttle = model->throttle * parameter(context, actor, DRIVE_THROTTLE_SCALE);
    return acceleration / (MAX_ACCELERATION * (acceleration > 0 ? throttle : 1));
}

// ---- An action sets the acceleration and the steering angle.

static void move_by_steering(const Context *context, const MotionModel *model, ActorBatch *batch,
                             const Vecs *actions, const WideInt *braking) {
    float dt = (float)context->config->dt;
    Wide lock = MAX_STEERING * batch_parameter(context, batch, DRIVE_STEERING_SCALE);
    Wide acceleration = pedal_acceleration(actions->x, throttle_of(context, model, batch));
    Wide speed = next_speed(batch, speed_range(context, model, batch), acceleration, *braking, dt);
    drive_arcs(batch, speed, slip_of_steering(actions->y * lock), dt);
}

static Vec steering_action(const Context *context, const MotionModel *model, const Actor *actor,
                           Vec command) {
    float slip = clamp_f(command.y, -0.9f, 0.9f);
    float lock = MAX_STEERING * parameter(context, actor, DRIVE_STEERING_SCALE);
    return (Vec){pedal_for(context, model, actor, command.x),
                 angle_of((Vec){sqrtf(1 - slip * slip), 2 * slip}) / lock};
}

// ---- An action changes the accelerations along and across.

static void move_by_jerk(const Context *context, const MotionModel *model, ActorBatch *batch,
                         const Vecs *actions, const WideInt *braking) {
    float dt = (float)context->config->dt;
    SpeedRange range = speed_range(context, model, batch);
    Wide before = batch->body[SPEED];
    // The braking that a speed limit forced on the car does not go on below that limit.
    Wide so_far = wide_keep(wide_less(range.bottom, before) & wide_less(before, range.top),
                            batch->motion[ACCELERATION]);
    Wide jerk =
        actions->x * wide_select(wide_less(actions->x, wide(0)), wide(JERK_BRAKE), wide(JERK_STEP));
    Wide acceleration = wide_between(so_far + jerk * dt, wide(JERK_MIN_ACCELERATION),
                                     JERK_MAX_ACCELERATION * throttle_of(context, model, batch));
    Wide speed = next_speed(batch, range, acceleration, *braking, dt);

    Wide lock =
        slip_of_steering(MAX_STEERING * batch_parameter(context, batch, DRIVE_STEERING_SCALE));
    Wide lateral = wide_clamp(batch->motion[LATERAL_ACCELERATION] + actions->y * JERK_STEP * dt,
                              -JERK_MAX_LATERAL, JERK_MAX_LATERAL);
    Wide slip =
        lateral * axle_distances(batch->body[LENGTH]) / wide_max(speed * speed, wide(1e-4f));
    drive_arcs(batch, speed, wide_between(slip, -lock, lock), dt);
}

static Vec jerk_action(const Context *context, const MotionModel *model, const Actor *actor,
                       Vec command) {
    (void)model;
    float dt = (float)context->config->dt, slip = clamp_f(command.y, -0.9f, 0.9f);
    float jerk = (command.x - actor->acceleration) / dt;
    float lateral = square(actor->body.speed + command.x * dt) * slip / axle_distance(actor);
    return (Vec){jerk / (jerk < 0 ? JERK_BRAKE : JERK_STEP),
                 (lateral - actor->lateral_acceleration) / (JERK_STEP * dt)};
}

// ---- An action sets the acceleration and the rate of turning, which works on the spot too.

static void move_on_foot(const Context *context, const MotionModel *model, ActorBatch *batch,
                         const Vecs *actions, const WideInt *braking) {
    float dt = (float)context->config->dt;
    Wide acceleration = pedal_acceleration(actions->x, throttle_of(context, model, batch));
    Wide speed = next_speed(batch, speed_range(context, model, batch), acceleration, *braking, dt);
    Wide rate =
        actions->y * WALKING_TURN_RATE * batch_parameter(context, batch, DRIVE_STEERING_SCALE);
    follow_arcs(batch, speed, wide(0), 0.5f * rate * dt, speed * rate, dt);
}

// For a pedestrian, the slip of a command is the sine of the angle that it should turn by.
static Vec walking_action(const Context *context, const MotionModel *model, const Actor *actor,
                          Vec command) {
    float seconds = max_f((float)context->config->dt, WALKING_TURN_SECONDS);
    float rate = WALKING_TURN_RATE * parameter(context, actor, DRIVE_STEERING_SCALE);
    return (Vec){pedal_for(context, model, actor, command.x), command.y / (rate * seconds)};
}

enum { MOTION_TYPES = DRIVE_CYCLIST + 1 };

// clang-format off
#define MODELS_OF(move, action_for) \
    [DRIVE_OTHER]      = {move, action_for, FAR, 10, 1}, \
    [DRIVE_VEHICLE]    = {move, action_for, FAR, 10, 1}, \
    [DRIVE_CYCLIST]    = {move, action_for, 12, 0, 0.5f}, \
    [DRIVE_PEDESTRIAN] = {move_on_foot, walking_action, 3, 0, 0.5f},

static const MotionModel MOTION_MODELS[DRIVE_DYNAMICS_COUNT][MOTION_TYPES] = {
    [DRIVE_CLASSIC] = {MODELS_OF(move_by_steering, steering_action)},
    [DRIVE_JERK]    = {MODELS_OF(move_by_jerk, jerk_action)},
};
// clang-format on

// Models are numbered, so that those in use fit a mask.
INLINE int model_number(const Context *context, const Actor *actor) {
    return action_kind(context, actor).dynamics_model * MOTION_TYPES + actor->type;
}

INLINE const MotionModel *motion_model(int number) {
    return &MOTION_MODELS[number / MOTION_TYPES][number % MOTION_TYPES];
}

// The continuous action that comes nearest to an acceleration and a slip.
static Vec action_for(const Context *context, const Actor *actor, Vec command) {
    const MotionModel *model = motion_model(model_number(context, actor));
    Vec action = model->action_for(context, model, actor, command);
    return (Vec){clamp_f(action.x, -1, 1), clamp_f(action.y, -1, 1)};
}

INLINE Vec read_action(const Context *context, int row) {
    if (context->config->continuous || context->actions.kinds) {
        return (Vec){context->actions.continuous[2 * row],
                     context->actions.continuous[2 * row + 1]};
    }
    unsigned action = (unsigned)context->actions.discrete[row];
    // The commonest case is spelled out, so that its divisions are by constants.
    return context->config->dynamics_model == DRIVE_CLASSIC
               ? action_of_choice(ACTION_AXES[DRIVE_CLASSIC], action)
               : action_of_choice(action_axes(context->config), action);
}

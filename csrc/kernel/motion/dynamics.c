// A kinematic bicycle about the box's centre, integrated exactly along an arc.

#define MAX_REVERSE_SPEED 10.0f
#define GRIP 9.0f // lateral acceleration that the tyres can give
#define JERK_MIN_ACCELERATION (-5.0f)
#define JERK_MAX_ACCELERATION 2.5f
#define JERK_MAX_LATERAL 4.0f
#define HALT_SPEED 0.5f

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

// Actors that move together, one in each element of a vector. The last fills any spare elements.
typedef struct ActorBatch {
    void *actors[VECTOR_WIDTH];
    Wide pose[4], body[4], motion[4]; // four floats of each, named below
} ActorBatch;

enum { SPEED, LENGTH };
enum { ACCELERATION, LATERAL_ACCELERATION, SLIP, SINCE_HALT };
_Static_assert(offsetof(Actor, since_halt) ==
                   offsetof(Actor, acceleration) + SINCE_HALT * sizeof(float),
               "a batch loads these four together");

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
INLINE Vecs load_batch(ActorBatch *batch, const Scratch *scratch, const World *world, int first) {
    for (int element = 0; element < VECTOR_WIDTH; element++) {
        batch->actors[element] = &world->actors[scratch->moving[first + element]];
    }
    load_fields(batch->actors, offsetof(Actor, body.pose), batch->pose);
    load_fields(batch->actors, offsetof(Actor, body.speed), batch->body);
    load_fields(batch->actors, offsetof(Actor, acceleration), batch->motion);
    return vecs_load(scratch->action_x + first, scratch->action_y + first);
}

INLINE Vecs accelerations(const ActorBatch *batch) {
    return (Vecs){batch->motion[ACCELERATION], batch->motion[LATERAL_ACCELERATION]};
}

INLINE Wide since_halt(Wide so_far, Wide before, Wide speed, Wide travel) {
    WideInt halted =
        wide_less(wide_abs(speed), wide(HALT_SPEED)) | wide_less(speed * before, wide(0));
    return wide_keep(~halted, so_far + wide_abs(travel));
}

// Moves the actors for one step, during which their speeds change evenly to `speed`.
INLINE void drive_arcs(ActorBatch *batch, Wide speed, Wide slip, float dt) {
    Wide before = batch->body[SPEED], axle = axle_distances(batch->body[LENGTH]);
    Wide grip = GRIP * axle / wide_max(wide_max(speed * speed, before * before), wide(0.01f));
    slip = wide_between(slip, -grip, grip);
    Wide travel = 0.5f * (before + speed) * dt;
    Wide half_turn = wide_clamp(0.5f * travel * slip / axle, -1.57f, 1.57f);
    Vecs half = small_turn(half_turn);
    Vecs midway = vecs_rotate((Vecs){batch->pose[2], batch->pose[3]}, half);
    Vecs chord = vecs_scale(vecs_rotate(midway, (Vecs){wide_sqrt(1 - slip * slip), slip}),
                            travel * sinc(half_turn));
    // One Newton step keeps the heading a unit vector, and leaves it alone while it is one.
    Vecs facing = vecs_rotate(midway, half);
    Wide excess = vecs_dot(facing, facing) - 1;
    facing = vecs_scale(facing,
                        1 - 0.5f * wide_clamp(excess - wide_clamp(excess, -2e-7f, 2e-7f), -1, 1));

    Wide pose[4] = {wide_clamp(batch->pose[0] + chord.x, -FAR / 2, FAR / 2),
                    wide_clamp(batch->pose[1] + chord.y, -FAR / 2, FAR / 2), facing.x, facing.y};
    batch->body[SPEED] = speed;
    batch->motion[ACCELERATION] = (speed - before) / dt;
    batch->motion[LATERAL_ACCELERATION] = speed * speed * slip / axle;
    batch->motion[SLIP] = slip;
    batch->motion[SINCE_HALT] = since_halt(batch->motion[SINCE_HALT], before, speed, travel);

    store_fields(batch->actors, offsetof(Actor, body.speed), batch->body);
    store_fields(batch->actors, offsetof(Actor, acceleration), batch->motion);
    store_fields(batch->actors, offsetof(Actor, body.pose), pose);
}

INLINE Vec read_action(const Context *context, int row) {
    if (context->config->continuous) {
        return (Vec){context->actions.continuous[2 * row],
                     context->actions.continuous[2 * row + 1]};
    }
    unsigned action = (unsigned)context->actions.discrete[row];
    // Spelled out for each model, so that the divisions are by constants.
    return context->config->jerk ? action_of_choice(JERK_AXES, action)
                                 : action_of_choice(CLASSIC_AXES, action);
}

INLINE Wide batch_parameter(const Context *context, const ActorBatch *batch, DriveParameter which) {
    Wide values = wide(context->config->parameters[which].value);
    for (int element = 0; context->config->parameters[which].varies && element < VECTOR_WIDTH;
         element++) {
        values[element] = ((const Actor *)batch->actors[element])->drawn[which];
    }
    return values;
}

typedef struct SpeedAndSlip {
    Wide speed, slip;
} SpeedAndSlip;

INLINE SpeedAndSlip respond(const Context *context, const ActorBatch *batch, Vecs action,
                            bool by_jerk) {
    float dt = (float)context->config->dt;
    Wide before = batch->body[SPEED], acceleration;
    Wide throttle = batch_parameter(context, batch, DRIVE_THROTTLE_SCALE);
    Wide lock = MAX_STEERING * batch_parameter(context, batch, DRIVE_STEERING_SCALE);
    Wide top = batch_parameter(context, batch, DRIVE_MAX_SPEED);
    Wide bottom = -wide_min(wide(MAX_REVERSE_SPEED), top);
    if (by_jerk) {
        // The braking that a speed limit forced on the car does not go on below that limit.
        Wide so_far = wide_keep(wide_less(bottom, before) & wide_less(before, top),
                                batch->motion[ACCELERATION]);
        Wide jerk =
            action.x * wide_select(wide_less(action.x, wide(0)), wide(JERK_BRAKE), wide(JERK_STEP));
        acceleration = wide_between(so_far + jerk * dt, wide(JERK_MIN_ACCELERATION),
                                    JERK_MAX_ACCELERATION * throttle);
    } else {
        acceleration =
            MAX_ACCELERATION * (0.5f * (action.x + wide_abs(action.x)) * (throttle - 1) + action.x);
    }
    // A car that is faster than its limit brakes down to it.
    Wide speed =
        wide_between(before + acceleration * dt, wide_min(bottom, before + MAX_ACCELERATION * dt),
                     wide_max(top, before - MAX_ACCELERATION * dt));
    Wide slip = slip_of_steering(by_jerk ? lock : action.y * lock);
    if (by_jerk) {
        Wide lateral = wide_clamp(batch->motion[LATERAL_ACCELERATION] + action.y * JERK_STEP * dt,
                                  -JERK_MAX_LATERAL, JERK_MAX_LATERAL);
        Wide wanted =
            lateral * axle_distances(batch->body[LENGTH]) / wide_max(speed * speed, wide(1e-4f));
        slip = wide_between(wanted, -slip, slip);
    }
    return (SpeedAndSlip){speed, slip};
}

// For a world that is shared by policies of both dynamics models.
RARE SpeedAndSlip respond_by_row(const Context *context, const World *world,
                                 const ActorBatch *batch, Vecs action, SpeedAndSlip usual) {
    SpeedAndSlip other = respond(context, batch, action, !context->config->jerk);
    for (int i = 0; i < VECTOR_WIDTH; i++) {
        ptrdiff_t slot = (const Actor *)batch->actors[i] - world->actors;
        if (context->actions.other_model[world->first_row + slot]) {
            usual.speed[i] = other.speed[i];
            usual.slip[i] = other.slip[i];
        }
    }
    return usual;
}

INLINE void apply_actions(const Context *context, const World *world, ActorBatch *batch,
                          Vecs action) {
    SpeedAndSlip next = respond(context, batch, action, context->config->jerk);
    if (context->actions.other_model) {
        next = respond_by_row(context, world, batch, action, next);
    }
    drive_arcs(batch, next.speed, next.slip, (float)context->config->dt);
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
    store_action(context->config, context->actions, row, action);
}

INLINE float slip_towards(const Actor *actor, Vec aim, float travel) {
    return slip_for(actor->body.pose.facing, axle_distance(actor), aim, travel);
}

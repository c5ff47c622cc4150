// A kinematic bicycle about the box's centre, integrated exactly along an arc.

#define GRIP 9.0f       // The tyres give at most this lateral acceleration, in m/s^2.
#define HALT_SPEED 0.5f // What is slower than this, in m/s, counts as standing.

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

INLINE Wide since_halt(Wide so_far, Wide before, Wide speed, Wide travel) {
    WideInt halted =
        wide_less(wide_abs(speed), wide(HALT_SPEED)) | wide_less(speed * before, wide(0));
    return wide_keep(~halted, so_far + wide_abs(travel));
}

// Moves the actors for one step, during which their speeds change evenly to `speed` and they turn
// by twice `half_turn`, in radians.
INLINE void follow_arcs(ActorBatch *batch, Wide speed, Wide slip, Wide half_turn,
                        Wide lateral_acceleration, float dt) {
    Wide before = batch->body[SPEED], travel = 0.5f * (before + speed) * dt;
    half_turn = wide_clamp(half_turn, -1.57f, 1.57f);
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
    batch->motion[LATERAL_ACCELERATION] = lateral_acceleration;
    batch->motion[SLIP] = slip;
    batch->motion[SINCE_HALT] = since_halt(batch->motion[SINCE_HALT], before, speed, travel);

    store_fields(batch->actors, offsetof(Actor, body.speed), batch->body);
    store_fields(batch->actors, offsetof(Actor, acceleration), batch->motion);
    store_fields(batch->actors, offsetof(Actor, body.pose), pose);
}

// The same for vehicles, which turn as their slip and their grip allow.
INLINE void drive_arcs(ActorBatch *batch, Wide speed, Wide slip, float dt) {
    Wide before = batch->body[SPEED], axle = axle_distances(batch->body[LENGTH]);
    Wide grip = GRIP * axle / wide_max(wide_max(speed * speed, before * before), wide(0.01f));
    slip = wide_between(slip, -grip, grip);
    Wide travel = 0.5f * (before + speed) * dt;
    follow_arcs(batch, speed, slip, 0.5f * travel * slip / axle, speed * speed * slip / axle, dt);
}

INLINE float slip_towards(const Actor *actor, Vec aim, float travel) {
    return slip_for(actor->body.pose.facing, axle_distance(actor), aim, travel);
}

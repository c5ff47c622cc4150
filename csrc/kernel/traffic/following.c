// The Intelligent Driver Model (Treiber, Hennecke and Helbing, 2000): how hard to brake for what is
// ahead. Each thing gives a term, which is 1 where the driver would just keep its speed.

#define IDM_ACCELERATION 3.0f  // Each unit of a term costs this much acceleration, in m/s^2.
#define IDM_BRAKING 2.5f       // The driver plans to brake this hard, in m/s^2.
#define IDM_HEADWAY 0.8f       // It keeps this many seconds behind the car ahead,
#define IDM_MIN_GAP 1.5f       // and this many metres more.
#define LEAST_GAP 0.05f        // In metres. No gap counts as less, so that terms stay finite.
#define MAX_FREE_TERM 2.0f     // A driver that is only too fast has at most this term.
#define EMERGENCY_BRAKING 8.0f // The driver never asks for more braking than this, in m/s^2.

// The model alone brakes far harder than it has to when a gap is short, as after a cut-in.
#define LEADER_BRAKING 3.0f  // The driver expects the car ahead to brake at this many m/s^2.
#define BRAKING_RESERVE 1.1f // It brakes by at most this multiple of what it then needs,
#define CLOSEST_GAP 0.5f     // in order to stop this many metres behind that car,
#define LAG_SECONDS 0.1f     // after a delay of this many seconds.

#define BEND_LENGTH 4.0f     // A bend's radius is measured over this many metres of the path.
#define LEAST_TURN 1e-4f     // No path turns by fewer radians, so that radii are finite.
#define GENTLE_BRAKING 1.2f  // The driver slows down for a bend or a limit at this many m/s^2.
#define CRAWL_SPEED 0.1f     // In m/s. The desired speed is never less, as the model divides by it.
#define TIGHT_BEND_YAW 0.47f // A careful driver turns by at most this many radians a second,
#define TIGHT_BEND_SPEED 2.0f // unless that would make it slower than this, in m/s.

// The model's interaction term. `margin` is the least that has to be left of the gap, in metres.
static float interaction_within(float speed, float gap, float other_speed, float margin) {
    float approach = speed * (speed - other_speed) / (2 * sqrtf(IDM_ACCELERATION * IDM_BRAKING));
    float wanted = IDM_MIN_GAP + max_f(speed * IDM_HEADWAY + approach, 0);
    float room = gap - margin + braking_distance(other_speed, LEADER_BRAKING);
    float needed = square(speed) / (2 * max_f(room, LEAST_GAP));
    return min_f(square(wanted / max_f(gap, LEAST_GAP)),
                 1 + max_f(BRAKING_RESERVE * needed, IDM_BRAKING) / IDM_ACCELERATION);
}

// The term for something that is `gap` metres ahead, and moves on at `other_speed`.
static float interaction(float speed, float gap, float other_speed) {
    return interaction_within(speed, gap, other_speed, CLOSEST_GAP + LAG_SECONDS * speed);
}

// The term for a stop in `ahead` metres. That may be FAR.
static float interaction_with_stop(float speed, float ahead) {
    return ahead < FAR / 2 ? interaction_within(speed, ahead + IDM_MIN_GAP, 0, IDM_MIN_GAP) : 0;
}

// The fastest speed from which every bend and limit ahead can be met with gentle braking. Bends are
// taken with `bend_share` of BEND_ACCELERATION. A share below 1 is that of a careful driver.
static float allowed_speed(const Path *path, float bend_share) {
    int window = min_i(1 + path_index(path, BEND_LENGTH), VECTOR_WIDTH);
    Wide allowed = wide(square(path->speed_limit[0]));
    for (int i = 0; i < PATH_STEPS; i += VECTOR_WIDTH) {
        Vecs turn = vecs_sub(vecs_load(path->cos + i + window, path->sin + i + window),
                             vecs_load(path->cos + i, path->sin + i));
        Wide radius = (float)window * path->spacing / wide_max(vecs_norm(turn), wide(LEAST_TURN));
        Wide limit = wide_load(path->speed_limit + i);
        Wide there = wide_min(bend_share * BEND_ACCELERATION * radius, limit * limit);
        if (bend_share < 1) {
            there = wide_min(there, wide_max(square(TIGHT_BEND_YAW) * radius * radius,
                                             wide(square(TIGHT_BEND_SPEED))));
        }
        Wide steps = __builtin_convertvector(WIDE_INDICES + i, Wide);
        WideInt on_path = wide_int_less(WIDE_INDICES + i + window, wide_int(PATH_STEPS));
        allowed = wide_min(
            allowed,
            wide_select(on_path, there + 2 * GENTLE_BRAKING * steps * path->spacing, allowed));
    }
    return max_f(sqrtf(-wide_largest(-allowed)), CRAWL_SPEED);
}

static float free_term(float speed, float allowed) {
    return min_f(square(square(speed / allowed)), MAX_FREE_TERM);
}

// Taking the larger term, rather than the sum of both, lets traffic flow at the speed limit (IDM+).
INLINE float acceleration_for(float free, float interaction_term) {
    return IDM_ACCELERATION * (1 - max_f(free, interaction_term));
}

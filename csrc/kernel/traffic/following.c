// The Intelligent Driver Model (Treiber, Hennecke and Helbing, 2000): how hard to brake for what is
// ahead. Each thing gives a term, which is 1 where the driver would just keep its speed.

// The model's own parameters. Units are metres and seconds.
#define IDM_ACCELERATION 3.0f
#define IDM_BRAKING 2.5f
#define IDM_HEADWAY 0.8f
#define IDM_MIN_GAP 1.5f
#define LEAST_GAP 0.05f    // keeps the interaction term finite in a contact
#define MAX_FREE_TERM 2.5f // limits the braking of a driver who is only too fast
#define EMERGENCY_BRAKING 8.0f

// Bends and speed limits.
#define BEND_LENGTH 4.0f    // a bend's radius is measured over this much of the path
#define LEAST_TURN 1e-4f    // radians; keeps the radius of a straight path finite
#define GENTLE_BRAKING 1.2f // for a bend or a lower limit ahead
#define CRAWL_SPEED 0.1f    // the desired speed is never less, since the model divides by it

// The model's interaction term, for something `gap` ahead that moves at `other_speed`.
static float interaction(float speed, float gap, float other_speed) {
    float approach = speed * (speed - other_speed) / (2 * sqrtf(IDM_ACCELERATION * IDM_BRAKING));
    float wanted = IDM_MIN_GAP + max_f(speed * IDM_HEADWAY + approach, 0);
    return square(wanted / max_f(gap, LEAST_GAP));
}

static float interaction_with_stop(float speed, float ahead) {
    return ahead < FAR / 2 ? interaction(speed, ahead + IDM_MIN_GAP, 0) : 0;
}

// The fastest speed from which every bend and limit ahead can be met with gentle braking.
static float allowed_speed(const Path *path, float bend_share) {
    int window = min_i(1 + path_index(path, BEND_LENGTH), VECTOR_WIDTH);
    Wide allowed = wide(square(path->speed_limit[0]));
    for (int i = 0; i < PATH_STEPS; i += VECTOR_WIDTH) {
        Vecs turn = vecs_sub(vecs_load(path->cos + i + window, path->sin + i + window),
                             vecs_load(path->cos + i, path->sin + i));
        Wide radius = (float)window * path->spacing / wide_max(vecs_norm(turn), wide(LEAST_TURN));
        Wide limit = wide_load(path->speed_limit + i);
        Wide there = wide_min(bend_share * BEND_ACCELERATION * radius, limit * limit);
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

// The larger term alone, rather than their sum, lets traffic flow at the limit (IDM+).
INLINE float acceleration_for(float free, float interaction_term) {
    return IDM_ACCELERATION * (1 - max_f(free, interaction_term));
}

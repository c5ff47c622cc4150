// Whether a ride stayed within nuPlan's limits of comfort.
//
// Speed and heading are sampled at 10 Hz, and smoothed by Savitzky-Golay filters. An episode may be
// of any length, so its samples are judged a stretch at a time. Stretches overlap by enough that
// the verdict is the same as for the whole.

#define SAMPLE_SECONDS 0.1f
#define FILTER_REACH 11 // The jerk at a sample depends on this many samples to either side.
#define SAMPLES_KEPT (2 * FILTER_REACH + 2) // A stretch starts with this many of the one before.
#define WIDEST_WINDOW 15
// The extra room lets a vector start at any sample.
#define SIGNAL_ROOM (RIDE_SAMPLES + VECTOR_WIDTH)

// nuPlan's limits, in metres, radians and seconds.
#define HARDEST_BRAKING 4.05f
#define HARDEST_ACCELERATION 2.40f
#define HARDEST_CORNERING 4.89f
#define FASTEST_YAW 0.95f
#define HARDEST_YAW_ACCELERATION 1.93f
#define HARDEST_FORWARD_JERK 4.13f
#define HARDEST_JERK 8.37f

// It fits a polynomial of degree `order` to `window` samples, and gives one of its derivatives.
typedef struct Filter {
    int window, order, derivative;
} Filter;

#define ACCELERATION_FILTER ((Filter){8, 2, 0})
#define JERK_FILTER ((Filter){WIDEST_WINDOW, 2, 1})
#define YAW_RATE_FILTER ((Filter){5, 2, 1})
#define YAW_ACCELERATION_FILTER ((Filter){5, 3, 2})

// A derivative of the four polynomials that are orthogonal over a window, `u` samples from its
// middle.
INLINE void orthogonal_polynomials(int window, int derivative, float u, float values[4]) {
    float second = (float)(window * window - 1) / 12, third = (float)(3 * window * window - 7) / 20;
    const float all[3][4] = {{1, u, u * u - second, u * (u * u - third)},
                             {0, 1, 2 * u, 3 * u * u - third},
                             {0, 0, 2, 6 * u}};
    memcpy(values, all[derivative], sizeof all[0]);
}

// As SciPy's savgol_filter. Each end of the signal is read off the polynomial of its last window.
INLINE void smooth(Filter filter, const float *in, int count, float *out) {
    int window = min_i(filter.window, count), terms = min_i(filter.order + 1, window);
    float middle = 0.5f * (float)(window - 1), values[4], shapes[WIDEST_WINDOW][4], norms[4] = {0};
    for (int j = 0; j < window; j++) {
        orthogonal_polynomials(window, 0, (float)j - middle, shapes[j]);
        for (int m = 0; m < 4; m++) {
            norms[m] += square(shapes[j][m]);
        }
    }
    float unit = filter.derivative == 0   ? 1
                 : filter.derivative == 1 ? SAMPLE_SECONDS
                                          : square(SAMPLE_SECONDS);
    float scales[4], weights[WIDEST_WINDOW], first[4] = {0}, last[4] = {0};
    for (int m = 0; m < 4; m++) {
        scales[m] = m < terms ? 1 / (norms[m] * unit) : 0;
    }
    orthogonal_polynomials(window, filter.derivative, 0, values);
    for (int j = 0; j < window; j++) {
        weights[j] = 0;
        for (int m = 0; m < 4; m++) {
            float shape = shapes[j][m] * scales[m];
            weights[j] += shape * values[m];
            first[m] += shape * in[j];
            last[m] += shape * in[count - window + j];
        }
    }
    for (int i = window / 2; i < count - window / 2; i += VECTOR_WIDTH) {
        Wide sum = wide(0);
        for (int j = 0; j < window; j++) {
            sum += weights[j] * wide_load(in + i - (window - 1) / 2 + j);
        }
        wide_store(out + i, sum);
    }
    for (int end = 0; end < 2; end++) {
        for (int i = 0; i < window / 2; i++) {
            const float *fit = end ? last : first;
            orthogonal_polynomials(window, filter.derivative,
                                   end ? middle - (float)i : (float)i - middle, values);
            out[end ? count - 1 - i : i] =
                fit[0] * values[0] + fit[1] * values[1] + fit[2] * values[2] + fit[3] * values[3];
        }
    }
}

// The samples at either end of a stretch that another stretch judges.
typedef struct Margins {
    int before, after;
} Margins;

// Fills `out` with a smoothed signal, and returns whether that stays within its limits.
RARE bool stays_within(Filter filter, const float *in, int count, Margins margins, float low,
                       float high, float *out) {
    smooth(filter, in, count, out);
    int beyond = 0;
    for (int i = margins.before; i < count - margins.after; i++) {
        beyond |= (out[i] < low) | (out[i] > high);
    }
    return !beyond;
}

RARE bool is_comfortable(const Ride *ride, bool ends) {
    if (ride->count < 2) {
        return true;
    }
    int count = ride->count - 1; // Each acceleration lies between two samples.
    Margins margins = {ride->continues ? FILTER_REACH : 0, ends ? 0 : FILTER_REACH};
    float along[SIGNAL_ROOM] = {0}, across[SIGNAL_ROOM] = {0}, total[SIGNAL_ROOM] = {0};
    float headings[SIGNAL_ROOM] = {0}, smoothed[SIGNAL_ROOM] = {0}, out[SIGNAL_ROOM];
    const float *speeds = ride->speeds;
    memcpy(headings, ride->headings, (size_t)ride->count * sizeof *headings);
    for (int i = 0; i < count; i++) {
        along[i] = (speeds[i + 1] - speeds[i]) / SAMPLE_SECONDS;
        across[i] =
            0.5f * (speeds[i + 1] + speeds[i]) * (headings[i + 1] - headings[i]) / SAMPLE_SECONDS;
        total[i] = sqrtf(square(along[i]) + square(across[i]));
    }
    return stays_within(YAW_ACCELERATION_FILTER, headings, count + 1, margins,
                        -HARDEST_YAW_ACCELERATION, HARDEST_YAW_ACCELERATION, out) &&
           stays_within(YAW_RATE_FILTER, headings, count + 1, margins, -FASTEST_YAW, FASTEST_YAW,
                        out) &&
           stays_within(ACCELERATION_FILTER, across, count, margins, -HARDEST_CORNERING,
                        HARDEST_CORNERING, out) &&
           stays_within(ACCELERATION_FILTER, along, count, margins, -HARDEST_BRAKING,
                        HARDEST_ACCELERATION, smoothed) &&
           stays_within(JERK_FILTER, smoothed, count, margins, -HARDEST_FORWARD_JERK,
                        HARDEST_FORWARD_JERK, out) &&
           stays_within(ACCELERATION_FILTER, total, count, margins, -INFINITY, INFINITY,
                        smoothed) &&
           stays_within(JERK_FILTER, smoothed, count, margins, -HARDEST_JERK, HARDEST_JERK, out);
}

// Judges a full stretch, and keeps its last samples as the start of the next.
RARE void judge_stretch(Ride *ride) {
    ride->uncomfortable = !is_comfortable(ride, false);
    float zero = ride->headings[RIDE_SAMPLES - SAMPLES_KEPT]; // Small angles are more precise.
    for (int i = 0; i < SAMPLES_KEPT; i++) {
        ride->speeds[i] = ride->speeds[RIDE_SAMPLES - SAMPLES_KEPT + i];
        ride->headings[i] = ride->headings[RIDE_SAMPLES - SAMPLES_KEPT + i] - zero;
    }
    ride->heading -= zero;
    ride->count = SAMPLES_KEPT;
    ride->continues = true;
}

// Takes the sample that lies `ago` of the last step before now. The step turned by `turn` radians.
INLINE void add_sample(Ride *ride, const Actor *actor, float ago, float turn, float dt) {
    ride->speeds[ride->count] = actor->body.speed - ago * actor->acceleration * dt;
    ride->headings[ride->count] = ride->heading - ago * turn;
    if (++ride->count == RIDE_SAMPLES) {
        judge_stretch(ride);
    }
}

// Samples the step that an agent has just made. `actor->steps` does not count that step yet.
INLINE void note_ride(Ride *ride, const Actor *actor, double dt) {
    if (ride->uncomfortable) {
        return;
    }
    Vec change = seen_from(actor->previous.facing, actor->body.pose.facing);
    float turn = change.x > 0.99f ? change.y * (1 + square(change.y) / 6) : angle_of(change);
    ride->heading += turn;
    if (!ride->count) {
        add_sample(ride, actor, 1, turn, (float)dt);
    }
    if (dt == 0.1) {
        add_sample(ride, actor, 0, turn, (float)dt);
        return;
    }
    double from = actor->steps * dt * 10, to = (actor->steps + 1) * dt * 10; // in samples
    for (int64_t sample = (int64_t)(from + 1e-6) + 1;
         (double)sample <= to + 1e-6 && !ride->uncomfortable; sample++) {
        add_sample(ride, actor, (float)((to - (double)sample) / (to - from)), turn, (float)dt);
    }
}

// Judges the samples that are left, at the end of an episode or before a jump.
static void end_ride(Ride *ride) {
    ride->uncomfortable = ride->uncomfortable || !is_comfortable(ride, true);
    ride->count = ride->continues = 0;
}

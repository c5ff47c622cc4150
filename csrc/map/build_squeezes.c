// Tight places: sharp bends, and edges that come close to a lane.
//
// Trial cars are driven through each, with the reactive driver's steering and a car's steering
// limit. Where the usual line does not do, others are tried. A lane that allows none is closed.
#include "../base/contact.h"
#include "builder.h"
#include "steering.h"

// In metres.
#define SHARP_RADIUS 7.5f // A bend with a smaller radius is a tight place.
#define KINK_LENGTH 3.0f  // A car rounds a corner of the centre line over this distance.
#define NEAR_EDGE 1.15f // On a straight, an edge this near to the centre line makes a tight place.
#define SWING 3.5f      // In a bend, NEAR_EDGE grows by this times the curvature (1/m).
#define JOIN_GAP 8.0f   // Tight places that are nearer to each other are tried as one.
#define RUN_UP 9.0f     // A trial starts this far before a tight place,
#define RUN_OUT 8.0f    // and ends this far beyond it.
#define STRIDE 0.35f    // A trial car moves this far at a time.
#define LOST 1.7f       // A trial fails if the car gets this far from the centre line.
#define SWEEP_MARGIN 0.1f  // This is added to each side of the ground that a trial car covers.
#define AMPLE_MARGIN 0.15f // A line that keeps this far from the edges is preferred.
#define LEAST_MARGIN 0.04f // Every line has to keep this far from them.

#define HASTE 1.5f // Cars enter a bend this many m/s faster than the speed that they aim for.
#define FULL_LOCK_SLIP 0.3236f // This is the slip (see slip_for()) at the steering limit.
#define COURSE_LANES 32        // A course has at most this many lanes.

// Half the length and width of the largest and the smallest spawned car, in metres.
static const Vec TRIAL_CARS[] = {{2.7f, 1.05f}, {1.9f, 0.93f}};
// The values of `Line.cut_in` and `Line.shift` that are tried, in this order.
static const float CUT_INS[] = {1.1f, 0.6f, 0.1f, 1.7f, 2.4f, 3.2f};
static const float SHIFTS[] = {0, 0.2f, -0.2f, 0.45f, -0.45f, 0.7f, -0.7f, 1, -1};

// A tight place, with the straightest lanes that lead to it and on from it. Distances are in metres
// from the start of the tight place's own lane.
typedef struct Course {
    float from, to, curvature; // The tight place, and its largest curvature in 1/m.
    float start, end;          // Where the first of `lanes` starts, and where the last ends.
    // The special line ends here, at the latest with its lane, as it does on a route.
    float line_end;
    int count;
    int32_t lanes[COURSE_LANES];
} Course;

typedef struct Place {
    const LanePoint *segment;
    float s; // Metres along that segment's lane.
} Place;

// Where a trial car has been.
typedef struct Stride {
    Place place;
    Pose car;
    Vec half;
} Stride;

typedef struct Trials {
    Builder *b;
    ARRAY(Stride) strides; // Those of all trial cars, on the line that was tried last.
} Trials;

static Vec facing_at_end(const DriveMap *map, int lane, bool last) {
    const Lane *own = &map->lanes[lane];
    return map->lane_points[own->first_point + (last ? own->point_count - 1 : 0)].pose.facing;
}

// Of some lanes, the open one whose far end turns least from `facing`, or -1.
static int straightest(Builder *b, const int32_t *lanes, int count, Vec facing, bool ahead) {
    int best = -1;
    float best_cos = -2;
    builder_spend(b, count);
    for (int i = 0; i < count; i++) {
        float turn_cos = dot(facing, facing_at_end(&b->map, lanes[i], ahead));
        if (is_driven(b, lanes[i]) && turn_cos > best_cos) {
            best = lanes[i];
            best_cos = turn_cos;
        }
    }
    return best;
}

static int straightest_entry(Builder *b, int lane) {
    return straightest(b, b->drafts[lane].entries, b->drafts[lane].entry_count,
                       facing_at_end(&b->map, lane, false), false);
}

static int straightest_exit(Builder *b, int lane) {
    const Lane *own = &b->map.lanes[lane];
    return !own->exit_count ? -1
                            : straightest(b, b->map.exits + own->first_exit, own->exit_count,
                                          facing_at_end(&b->map, lane, true), true);
}

static void lay_out(Builder *b, Course *course, int lane) {
    course->lanes[0] = lane;
    course->count = 1;
    course->start = 0;
    course->end = b->map.lanes[lane].length;
    course->line_end = min_f(course->to + SQUEEZE_TRAIL, course->end);
    int next;
    while (course->start > course->from - RUN_UP && course->count < COURSE_LANES / 2 &&
           (next = straightest_entry(b, course->lanes[0])) >= 0) {
        memmove(course->lanes + 1, course->lanes, (size_t)course->count++ * sizeof(int32_t));
        course->lanes[0] = next;
        course->start -= b->map.lanes[next].length;
    }
    while (course->end < course->to + RUN_OUT + 4 && course->count < COURSE_LANES &&
           (next = straightest_exit(b, course->lanes[course->count - 1])) >= 0) {
        course->lanes[course->count++] = next;
        course->end += b->map.lanes[next].length;
    }
}

static Place place_on(const DriveMap *map, const Course *course, float s) {
    int i = 0;
    for (s -= course->start; i + 1 < course->count && s > map->lanes[course->lanes[i]].length;) {
        s -= map->lanes[course->lanes[i++]].length;
    }
    return (Place){lane_segment(map, &map->lanes[course->lanes[i]], s), s};
}

static Pose pose_on(const DriveMap *map, const Course *course, float s) {
    Place place = place_on(map, course, s);
    return segment_pose(place.segment, place.s);
}

static void note_sweep(Builder *b, Stride stride) {
    Place place = stride.place;
    Pose car = stride.car;
    float length = b->map.lanes[place.segment->lane].length;
    Sweep **sweeps = &b->drafts[place.segment->lane].sweeps;
    *sweeps = *sweeps ? *sweeps : builder_zeros(b, (size_t)length + 2, sizeof(Sweep));
    Sweep *sweep = *sweeps + (int)(clamp_f(place.s, 0, length) + 0.5f);
    Pose lane = segment_pose(place.segment, place.s);
    float off = cross(lane.facing, sub(car.at, lane.at));
    float reach = extents(stride.half, seen_from(lane.facing, car.facing)).y + SWEEP_MARGIN;
    *sweep = (Sweep){max_f(sweep->left, reach + off), max_f(sweep->right, reach - off)};
}

static Pose after_stride(Pose car, float slip, float axle) {
    float half_turn = 0.5f * STRIDE * slip / axle;
    Vec half = unit((Vec){1, half_turn}, (Vec){1, 0}), midway = rotate(car.facing, half);
    Vec chord = scale(rotate(midway, (Vec){sqrtf(1 - slip * slip), slip}), STRIDE);
    return (Pose){add(car.at, chord), rotate(midway, half)};
}

typedef struct Trial {
    Line line;
    float margin; // The car has to keep this many metres from the edges.
} Trial;

static bool gets_through(Trials *trials, const Course *course, Trial trial, Vec half, float speed) {
    Builder *b = trials->b;
    const DriveMap *map = &b->map;
    // Cars neither start right at the beginning of a road nor drive to its very end.
    float s = max_f(course->from - RUN_UP, course->start + 3);
    float end = min_f(course->to + RUN_OUT, course->end - 4);
    float axle = 0.6f * half.x, travel = 0.1f * speed;
    Vec padded = add(half, (Vec){trial.margin, trial.margin});
    Pose car = pose_on(map, course, s);
    for (int left = (int)(2 * (end - s) / STRIDE) + 8; s < end; left--) {
        builder_spend(b, 4 * TREE_FAN_OUT);
        Place place = place_on(map, course, s);
        Pose foot = segment_pose(place.segment, place.s);
        float z = segment_z(place.segment, place.s) + CAR_HEIGHT / 2;
        bool has_begun = s > course->from - SQUEEZE_LEAD;
        if (left < 0 || distance(foot.at, car.at) > LOST ||
            (has_begun && box_meets_edge(&map->edge_tree, car, padded, z, CAR_HEIGHT))) {
            return false;
        }
        PUSH(b, trials->strides, (Stride){place, car, half});
        Line line = has_begun && s < course->line_end ? trial.line : USUAL_LINE;
        float spacing = path_spacing(speed), steps = (travel + line.cut_in) / spacing;
        float sample = s + floorf(steps) * spacing;
        Vec ahead = lerp(pose_on(map, course, sample).at, pose_on(map, course, sample + spacing).at,
                         steps - floorf(steps));
        Vec aim = steering_aim(car, speed, travel, foot.at, ahead, line);
        float slip = slip_for(car.facing, axle, aim, travel);
        car = after_stride(car, clamp_f(slip, -FULL_LOCK_SLIP, FULL_LOCK_SLIP), axle);
        for (int pass = 0; pass < 2; pass++) {
            foot = pose_on(map, course, s);
            s += dot(foot.facing, sub(car.at, foot.at));
        }
    }
    return true;
}

// Whether small and large cars get through, both at a crawl and as fast as they take the bend.
static bool all_get_through(Trials *trials, const Course *course, float limit, Trial trial) {
    trials->strides.count = 0;
    float fast = min_f(sqrtf(BEND_ACCELERATION / max_f(course->curvature, 1e-3f)) + HASTE, limit);
    for (int i = 0; i < COUNT(TRIAL_CARS); i++) {
        if (!gets_through(trials, course, trial, TRIAL_CARS[i], fast) ||
            !gets_through(trials, course, trial, TRIAL_CARS[i], 0)) {
            return false;
        }
    }
    return true;
}

static bool find_line(Trials *trials, const Course *course, float limit, float margin, Line *line) {
    for (int i = 0; i < COUNT(SHIFTS); i++) {
        for (int k = 0; k < COUNT(CUT_INS); k++) {
            *line = (Line){CUT_INS[k], SHIFTS[i]};
            if (all_get_through(trials, course, limit, (Trial){*line, margin})) {
                return true;
            }
        }
    }
    return false;
}

// Closes the lane if no line gets through. With `keeps_result`, it also stores the line that did,
// and the ground that the cars covered.
static void try_course(Trials *trials, int index, Course course, bool keeps_result) {
    Builder *b = trials->b;
    Lane *lane = &b->lanes.at[index];
    float limit = lane->speed_limit;
    Line line = USUAL_LINE;
    lay_out(b, &course, index);
    bool as_usual = all_get_through(trials, &course, limit, (Trial){line, LEAST_MARGIN});
    if (!as_usual && !find_line(trials, &course, limit, AMPLE_MARGIN, &line) &&
        !find_line(trials, &course, limit, LEAST_MARGIN, &line)) {
        lane->too_tight = true;
        close_lane(b, index);
        return;
    }
    if (keeps_result && !as_usual) {
        PUSH(b, b->squeezes, (Squeeze){course.from, course.to, line});
        lane->squeeze_count++;
    }
    if (keeps_result && (!as_usual || course.curvature > 1 / SHARP_RADIUS)) {
        for (int i = 0; i < trials->strides.count; i++) {
            note_sweep(b, trials->strides.at[i]);
        }
    }
}

// The curvature at a lane's point `k`, in 1/m. A kink between two lanes belongs to the one that has
// no other link at that end.
static float curvature_at(Builder *b, int index, int k) {
    const DriveMap *map = &b->map;
    const Lane *lane = &map->lanes[index];
    const LanePoint *point = &map->lane_points[lane->first_point + k];
    if (k > 0 && k + 1 < lane->point_count) {
        float span = clamp_f(0.5f * (point[1].s - point[-1].s), 0.3f, KINK_LENGTH);
        return distance(point[-1].pose.facing, point->pose.facing) / span;
    }
    bool is_end = k > 0,
         has_one_way = (is_end ? lane->exit_count : b->drafts[index].entry_count) == 1;
    int other = !has_one_way ? -1 : (is_end ? straightest_exit : straightest_entry)(b, index);
    return other < 0
               ? 0
               : distance(point->pose.facing, facing_at_end(map, other, !is_end)) / KINK_LENGTH;
}

// Adds a stretch to the course, after trying the course so far if that lies well behind.
static void extend_course(Trials *trials, int index, Course *course, float from, float to,
                          float curvature, bool keeps_result) {
    if (course->count && from > course->to + JOIN_GAP) {
        try_course(trials, index, *course, keeps_result);
        course->count = 0;
    }
    *course = course->count
                  ? (Course){course->from, to, max_f(course->curvature, curvature), .count = 1}
                  : (Course){from, to, curvature, .count = 1};
}

// `sharpest` limits the search to bends that no car can follow closely.
static void try_lane(Trials *trials, int index, bool sharpest) {
    Builder *b = trials->b;
    const DriveMap *map = &b->map;
    const Lane *lane = &map->lanes[index];
    Course course = {0};
    float curvature = curvature_at(b, index, 0);
    for (int k = 0; k < lane->point_count && is_driven(b, index); k++) {
        const LanePoint *point = &map->lane_points[lane->first_point + k];
        bool is_last = k + 1 == lane->point_count;
        if (curvature > (sharpest ? 2.5f : 1) / SHARP_RADIUS) {
            extend_course(trials, index, &course, point->s, point->s, curvature, !sharpest);
        }
        float next = is_last ? 0 : curvature_at(b, index, k + 1), most = max_f(curvature, next);
        if (!is_last && !sharpest) {
            Vec half = {TRIAL_CARS[0].x, NEAR_EDGE + min_f(SWING * most, 1)};
            Motion drive = {point->pose, segment_pose(point, point[1].s), half};
            if (motion_meets_edge(&map->edge_tree, &drive, hull_of(&drive),
                                  point->z + CAR_HEIGHT / 2, CAR_HEIGHT)) {
                extend_course(trials, index, &course, point->s, point[1].s, most, true);
            }
        }
        curvature = next;
    }
    if (course.count && is_driven(b, index)) {
        try_course(trials, index, course, !sharpest);
    }
}

void build_squeezes(Builder *b) {
    Trials trials = {.b = b};
    // Hairpins go first, so that no lane is blamed for a hopeless one that follows it.
    for (int i = 0; i < b->lanes.count; i++) {
        builder_earn(b, &b->lanes.at[i]);
        try_lane(&trials, i, true);
    }
    for (int i = 0; i < b->lanes.count; i++) {
        b->lanes.at[i].first_squeeze = b->squeezes.count;
        builder_earn(b, &b->lanes.at[i]);
        try_lane(&trials, i, false);
    }
}

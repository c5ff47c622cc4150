// The way ahead of a reactive driver, as evenly spaced samples of its route or its logged path.

#define CATCHING_UP 1.25f       // A logged path's speed limit is this multiple of its top speed.
#define LEAST_LOGGED_LIMIT 2.0f // That top speed counts as at least this many m/s.
#define CYCLING_SPEED 6.0f      // The fastest cyclists on lanes go at this many m/s.
#define CYCLING_OFFSET (-0.6f)  // They ride this many metres to the left of the lane's centre.
#define LOG_STRIDE 0.5f         // Log points within this many metres are a standing car's jitter.

#define PATH_ROOM (PATH_STEPS + VECTOR_WIDTH) // so that a vector may be stored at any sample

typedef struct Path {
    float x[PATH_ROOM], y[PATH_ROOM], z[PATH_ROOM]; // z is the height of the ground.
    float speed_limit[PATH_ROOM];
    float cos[PATH_ROOM], sin[PATH_ROOM]; // The direction from each sample to the next.
    float spacing;                        // Metres between two samples.
    float length; // Metres to the end of the route or log, which may lie beyond the samples.
} Path;

// A straight stretch of a logged path. At the path's end it has no length.
typedef struct Leg {
    const Body *from, *to;
    int frame, next_frame;
    float length;
} Leg;

static Leg leg_at(const DriveMap *map, int object, int frame, const Body *otherwise) {
    const Body *from = map_record(map, object, frame);
    from = from ? from : otherwise;
    Leg leg = {from, from, frame, frame, 0};
    for (int next = frame + 1; next < map->header.frames && leg.length < LOG_STRIDE; next++) {
        const Body *to = map_record(map, object, next);
        if (to) {
            leg = (Leg){from, to, frame, next, distance(from->pose.at, to->pose.at)};
        }
    }
    return leg;
}

INLINE bool is_last(const Leg *leg) {
    return leg->length < LOG_STRIDE;
}

// Moves on to the leg that holds `s`, and makes `s` count from its start.
static void seek_leg(const DriveMap *map, int object, Leg *leg, float *s) {
    while (*s > leg->length && !is_last(leg)) {
        *s -= leg->length;
        *leg = leg_at(map, object, leg->next_frame, leg->to);
    }
}

static Vec leg_direction(const Leg *leg) {
    Vec facing = leg->from->pose.facing;
    return is_last(leg) ? facing : unit(sub(leg->to->pose.at, leg->from->pose.at), facing);
}

INLINE float leg_share(const Leg *leg, float s) {
    return is_last(leg) ? 0 : clamp_f(s / leg->length, 0, 1);
}

static Spot leg_spot(const Leg *leg, float s) {
    float share = leg_share(leg, s);
    Vec facing = lerp(motion_between(leg->from->pose, leg->to->pose, (Vec){0, 0}).from.facing,
                      leg->to->pose.facing, share);
    Pose pose = {add(leg->from->pose.at, scale(leg_direction(leg), s)),
                 unit(facing, leg->to->pose.facing)};
    return (Spot){pose, leg->from->z + share * (leg->to->z - leg->from->z), 0};
}

// Advances an actor's place on its logged path, and returns the leg that it is then on.
static Leg advance_on_log(const DriveMap *map, Actor *actor, float travel) {
    Leg leg = leg_at(map, actor->object, actor->driver->log_frame, &actor->body);
    actor->driver->log_s += travel;
    seek_leg(map, actor->object, &leg, &actor->driver->log_s);
    actor->driver->log_frame = leg.frame;
    return leg;
}

INLINE void move_aside(Path *path, int i, Vec facing, float offset) {
    Vec at = add((Vec){path->x[i], path->y[i]}, scale(left_of(facing), offset));
    path->x[i] = at.x;
    path->y[i] = at.y;
}

static void sample_log(const DriveMap *map, const Actor *actor, const Swerve *swerve, Path *path) {
    Leg leg = leg_at(map, actor->object, actor->driver->log_frame, &actor->body);
    Vec direction = leg_direction(&leg);
    float s = actor->driver->log_s,
          limit = CATCHING_UP * max_f(map->objects[actor->object].top_speed, LEAST_LOGGED_LIMIT);
    path->length = FAR;
    for (int i = 0; i <= PATH_STEPS; i++, s += path->spacing) {
        float ahead = (float)i * path->spacing;
        if (s > leg.length && !is_last(&leg)) {
            seek_leg(map, actor->object, &leg, &s);
            direction = leg_direction(&leg);
        }
        path->x[i] = leg.from->pose.at.x + direction.x * s;
        path->y[i] = leg.from->pose.at.y + direction.y * s;
        path->z[i] =
            leg.from->z + leg_share(&leg, s) * (leg.to->z - leg.from->z) - actor->ground.lift;
        path->speed_limit[i] = limit;
        path->length = is_last(&leg) ? min_f(path->length, ahead - s) : FAR;
        if (swerve->kind != NO_SWERVE) {
            move_aside(path, i, leg_spot(&leg, s).pose.facing, swerve_offset(swerve, ahead));
        }
    }
}

// A whole vector of samples is taken on each lane segment. The next segment writes over those that
// lie beyond it.
static void sample_route(const DriveMap *map, const Route *route, float pace, const Swerve *swerve,
                         Path *path) {
    const Lane *lane = &map->lanes[route->lanes[0]];
    const LanePoint *point = guessed_segment(map, lane, route->s, &(int32_t){route->guesses.here});
    bool cycles = route->travel == CYCLING;
    float start = 0;
    path->length = route->length - route->s;
    for (int i = 0, index = 0, count; i <= PATH_STEPS; i += count) {
        Wide s = route->s + __builtin_convertvector(WIDE_INDICES + i, Wide) * path->spacing;
        while (s[0] > start + lane->length && index + 1 < route->count) {
            start += lane->length;
            lane = &map->lanes[route->lanes[++index]];
            point = &map->lane_points[lane->first_point];
        }
        const LanePoint *last = &map->lane_points[lane->first_point + lane->point_count - 2];
        Wide on_lane = s - start;
        while (point < last && point[1].s <= on_lane[0]) {
            point++;
        }
        Wide along = on_lane - point->s;
        wide_store(path->x + i, point->pose.at.x + point->pose.facing.x * along);
        wide_store(path->y + i, point->pose.at.y + point->pose.facing.y * along);
        wide_store(path->z + i, point->z + segment_slope(point) * along);
        wide_store(path->speed_limit + i,
                   wide((cycles ? CYCLING_SPEED : lane->speed_limit) * pace));
        WideInt beyond =
            wide_less(wide(index + 1 < route->count ? start + lane->length : INFINITY), s);
        WideInt within = wide_less(on_lane, wide(point < last ? point[1].s : INFINITY));
        count = max_i((int)count_bits(wide_bits(wide_unless(beyond, within))), 1);
        for (int k = i;
             (cycles || swerve->kind != NO_SWERVE) && k < min_i(i + count, PATH_STEPS + 1); k++) {
            move_aside(path, k, point->pose.facing,
                       cycles ? CYCLING_OFFSET : swerve_offset(swerve, (float)k * path->spacing));
        }
    }
}

static void find_directions(Path *path) {
    for (int i = 0; i < PATH_STEPS; i++) {
        float dx = path->x[i + 1] - path->x[i], dy = path->y[i + 1] - path->y[i];
        float inverse = 1 / sqrtf(dx * dx + dy * dy + 1e-12f);
        path->cos[i] = dx * inverse;
        path->sin[i] = dy * inverse;
    }
    wide_store(path->cos + PATH_STEPS, wide(0));
    wide_store(path->sin + PATH_STEPS, wide(0));
}

static void sample_path(const DriveMap *map, const Actor *actor, const Swerve *swerve,
                        float spacing, Path *path) {
    path->spacing = spacing;
    if (on_log(actor)) {
        sample_log(map, actor, swerve, path);
    } else {
        sample_route(map, actor->route, actor->driver->pace, swerve, path);
    }
    find_directions(path);
}

// The path of a road user whose plans are unknown.
static void straight_path(const Body *body, float ground, Path *path) {
    path->spacing = path_spacing(fabsf(body->speed));
    for (int i = 0; i <= PATH_STEPS; i++) {
        path->x[i] = body->pose.at.x + (float)i * path->spacing * body->pose.facing.x;
        path->y[i] = body->pose.at.y + (float)i * path->spacing * body->pose.facing.y;
        path->z[i] = ground;
    }
    for (int i = 0; i < PATH_STEPS; i++) {
        path->cos[i] = body->pose.facing.x;
        path->sin[i] = body->pose.facing.y;
    }
}

INLINE Pose path_pose(const Path *path, int i) {
    return (Pose){{path->x[i], path->y[i]}, {path->cos[i], path->sin[i]}};
}

INLINE Vec path_point(const Path *path, float ahead) {
    float steps = clamp_f(ahead / path->spacing, 0, PATH_STEPS - 0.001f);
    int i = (int)steps;
    return lerp(path_pose(path, i).at, (Vec){path->x[i + 1], path->y[i + 1]}, steps - (float)i);
}

INLINE int path_index(const Path *path, float ahead) {
    return (int)clamp_f(ahead / path->spacing, 0, PATH_STEPS - 1);
}

// One box around all the ground that a box of size `half` covers along the path.
static Hull path_hull(const Path *path, Vec half) {
    Vec first = path_pose(path, 0).at, last = {path->x[PATH_STEPS], path->y[PATH_STEPS]};
    Pose middle = {lerp(first, last, 0.5f), unit(sub(last, first), (Vec){1, 0})};
    Vecs most = vecs((Vec){0, 0});
    for (int i = 0; i < PATH_STEPS; i += VECTOR_WIDTH) {
        Vecs facing = vecs_seen_from(vecs(middle.facing), vecs_load(path->cos + i, path->sin + i));
        Wide c = wide_abs(facing.x), s = wide_abs(facing.y);
        for (int end = 0; end < 2; end++) {
            Vecs off = vecs_sub(vecs_load(path->x + i + end, path->y + i + end), vecs(middle.at));
            Vecs seen = vecs_seen_from(vecs(middle.facing), off);
            most.x = wide_max(most.x, wide_abs(seen.x) + half.x * c + half.y * s);
            most.y = wide_max(most.y, wide_abs(seen.y) + half.x * s + half.y * c);
        }
    }
    return (Hull){middle, {wide_largest(most.x), wide_largest(most.y)}};
}

// Which of some boxes may touch a hull. The margin of 5 cm is for rounding.
INLINE WideInt may_touch(Hull hull, Vecs at, Vecs facing, Vecs half) {
    Vecs seen = vecs_seen_from(vecs(hull.pose.facing), vecs_sub(at, vecs(hull.pose.at)));
    Vecs turn = vecs_seen_from(vecs(hull.pose.facing), facing);
    Wide c = wide_abs(turn.x), s = wide_abs(turn.y);
    return wide_less(wide_abs(seen.y), hull.half.y + (half.x * s + half.y * c) + 0.05f) &
           wide_less(wide_abs(seen.x), hull.half.x + (half.x * c + half.y * s) + 0.05f);
}

// Narrows the times at which a gap that closes at `rate` is within `reach`.
INLINE void clip_times(Wide gap, Wide rate, Wide reach, Wide *enter, Wide *leave) {
    Wide inverse = 1.0f / wide_select(wide_less(wide_abs(rate), wide(1e-5f)), wide(1e-5f), rate);
    Wide middle = gap * inverse, spread = reach * wide_abs(inverse);
    *enter = wide_max(*enter, middle - spread);
    *leave = wide_min(*leave, middle + spread);
}

// How far a box of size `half` gets along the path before it touches another, or FAR.
static float path_clearance(const Path *path, Vec half, Pose other, Vec other_half, float other_z) {
    for (int i = 0; i < PATH_STEPS; i += VECTOR_WIDTH) {
        Wide c = wide_load(path->cos + i), s = wide_load(path->sin + i);
        Wide dx = other.at.x - wide_load(path->x + i), dy = other.at.y - wide_load(path->y + i);
        Wide turn_cos = c * other.facing.x + s * other.facing.y;
        Wide turn_sin = s * other.facing.x - c * other.facing.y;
        Wide along = wide_abs(turn_cos), across = wide_abs(turn_sin);
        Wide ahead = dx * c + dy * s, reach = half.x + along * other_half.x + across * other_half.y;
        Wide enter = wide_max(ahead - reach, wide(0));
        Wide leave = wide_min(ahead + reach, wide(path->spacing));
        WideInt hit = wide_less(wide_abs(dy * c - dx * s),
                                half.y + across * other_half.x + along * other_half.y) &
                      wide_less(enter, leave) &
                      wide_less(wide_abs(wide_load(path->z + i) - other_z), wide(LEVEL_GAP));
        if (!wide_bits(hit)) {
            continue;
        }
        clip_times(dx * other.facing.x + dy * other.facing.y, turn_cos,
                   other_half.x + along * half.x + across * half.y, &enter, &leave);
        clip_times(dy * other.facing.x - dx * other.facing.y, turn_sin,
                   other_half.y + across * half.x + along * half.y, &enter, &leave);
        FOR_EACH_BIT (first, wide_bits(hit & wide_less(enter, leave))) {
            return (float)(i + (int)first) * path->spacing + enter[first];
        }
    }
    return FAR;
}

// How far ahead the path crosses a stop line in its direction, or FAR.
static float path_crossing(const Path *path, const Control *control) {
    Pose line = control->pose;
    for (int i = 0; i < PATH_STEPS; i += VECTOR_WIDTH) {
        Wide dx = wide_load(path->x + i) - line.at.x, dy = wide_load(path->y + i) - line.at.y;
        Wide before = dx * line.facing.x + dy * line.facing.y;
        Wide after = (wide_load(path->x + i + 1) - line.at.x) * line.facing.x +
                     (wide_load(path->y + i + 1) - line.at.y) * line.facing.y;
        FOR_EACH_BIT (k, wide_bits(wide_less(before, wide(0)) & ~wide_less(after, wide(0)))) {
            int step = i + (int)k;
            float ahead = ((float)step + before[k] / (before[k] - after[k])) * path->spacing;
            if (spans(control, cross(line.facing, sub(path_point(path, ahead), line.at))) &&
                control_faces(control, path_pose(path, step).facing, path->z[step], 0)) {
                return ahead;
            }
        }
    }
    return FAR;
}

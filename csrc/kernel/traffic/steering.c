// How the reactive driver keeps to its path.
//
// There are two laws. The close one is that of map/steering.h, with which the map builder has tried
// every tight place. The smooth one corrects errors over some tenths of a second. It is used at
// speed, where the close one would jolt, and on logged paths, which jitter.

#define CLOSE_UP_TO 5.0f      // Up to this speed, in m/s, a car on a lane steers by the close law.
#define JERK_CLOSE_UP_TO 3.0f // Under jerk dynamics, it does so up to this many m/s.
#define SMOOTH_FROM 1.5f      // The smooth law has taken over at this multiple of those speeds.
#define RESPONSE 6.0f         // The smooth law corrects its direction at this rate, in 1/s.
#define JERK_RESPONSE 4.2f    // The same under jerk dynamics.
#define JERK_PREVIEW 0.15f    // Under jerk dynamics, it turns into a bend this many seconds early.
#define CORRECTING_JERK 2.0f  // It plans to end a correction with this lateral jerk, in m/s^3.
#define CHORD_SECONDS 0.3f    // The path's direction is measured over this much of the way ahead.
#define BEND_SECONDS 0.2f     // Its curvature is measured between two chords of twice this length.
#define LONG_CUT_IN 0.2f      // A long vehicle aims ahead by this share of its length.

// The line for a bicycle, and for a logged path, which is where a car's centre really went.
#define CLOSE_LINE ((Line){.cut_in = 0.3f})

// The line of the nearest tight place so far, and the metres to that place.
typedef struct NearestLine {
    Line line;
    float away;
} NearestLine;

// For a car that is `s` metres from the lane's start, which may be before it.
INLINE void consider_squeezes(const DriveMap *map, const Lane *lane, float s,
                              NearestLine *nearest) {
    FOR_EACH_OF (Squeeze, squeeze, map, lane) {
        float away = max_f(squeeze->from - s, s - squeeze->to);
        if (s > squeeze->from - SQUEEZE_LEAD && s < squeeze->to + SQUEEZE_TRAIL &&
            away < nearest->away) {
            *nearest = (NearestLine){squeeze->line, away};
        }
    }
}

// The line that the map gives for the nearest tight place, or the usual one if none is near.
static Line line_to_take(const DriveMap *map, const Actor *actor, const Route *route) {
    if (route->travel == LONG_VEHICLE) {
        return (Line){.cut_in = LONG_CUT_IN * actor->body.length};
    }
    NearestLine nearest = {route->travel == CYCLING ? CLOSE_LINE : USUAL_LINE, FAR};
    float s = route->s;
    for (int i = 0; i < route->count && s > -SQUEEZE_LEAD; i++) {
        const Lane *lane = &map->lanes[route->lanes[i]];
        consider_squeezes(map, lane, s, &nearest);
        s -= lane->length;
    }
    return nearest.line;
}

static Vec direction_at(const Path *path, float ahead, float span) {
    Vec from = path_point(path, max_f(ahead - span, 0));
    return unit(sub(path_point(path, ahead + span), from), path_pose(path, 0).facing);
}

// The slip that follows the path's curvature, and closes in on the path like a damped spring.
static float steer_smoothly(const Actor *actor, const Path *path, Line line, bool by_jerk,
                            float dt) {
    Pose pose = actor->body.pose;
    float speed = max_f(actor->body.speed, 0), axle = axle_distance(actor);
    float response = min_f(by_jerk ? JERK_RESPONSE : RESPONSE, 1 / dt);
    float span = max_f(path->spacing, BEND_SECONDS * speed),
          ahead = by_jerk ? JERK_PREVIEW * speed : 0;
    float bend =
        cross(direction_at(path, ahead, span), direction_at(path, ahead + span, span)) / span;

    // `error` is the angle from the heading to where the car should go, in radians.
    Vec foot = path_pose(path, 0).at;
    float chord = max_f(line.cut_in + 0.1f * speed, CHORD_SECONDS * speed);
    Vec along = unit(sub(path_point(path, chord), foot), pose.facing);
    float off = cross(along, sub(pose.at, foot)) - line.shift;
    float way_back = max_f(RETURN_DISTANCE + 0.5f * speed, 4 * speed / response);
    float error = cross(pose.facing, along) - 0.5f * bend * (chord - line.cut_in) - off / way_back;

    // A large error is corrected more slowly, or the wheel could not be turned back in time.
    float drift = speed * fabsf(error - axle * bend);
    response =
        by_jerk ? min_f(response, sqrtf(2 * CORRECTING_JERK / max_f(drift, 1e-3f))) : response;
    float gain = response / max_f(speed, CRAWL_SPEED);
    return axle * (bend + gain * error) / (1 + gain * axle);
}

// The slip for the next step.
static float steer_along(const Context *context, const DriveMap *map, const Actor *actor,
                         const Path *path, bool by_jerk) {
    float dt = (float)context->config->dt, speed = max_f(actor->body.speed, 0), travel = speed * dt;
    if (on_log(actor)) {
        return steer_smoothly(actor, path, CLOSE_LINE, by_jerk, dt);
    }
    Line line = line_to_take(map, actor, actor->route);
    float smooth =
        clamp_f((speed / (by_jerk ? JERK_CLOSE_UP_TO : CLOSE_UP_TO) - 1) / (SMOOTH_FROM - 1), 0, 1);
    float slip = smooth > 0 ? smooth * steer_smoothly(actor, path, line, by_jerk, dt) : 0;
    if (smooth < 1) {
        Vec aim = steering_aim(actor->body.pose, speed, travel, path_pose(path, 0).at,
                               path_point(path, travel + line.cut_in), line);
        slip += (1 - smooth) * slip_towards(actor, aim, travel);
    }
    return slip;
}

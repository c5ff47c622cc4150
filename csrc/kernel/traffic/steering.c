// How the reactive driver keeps to its path.

// Under jerk dynamics, where steering takes time. Units are metres and seconds.
#define JERK_RESPONSE 2.1f // radians a second, at which it could swing about its path
#define JERK_SHORTEST 2.2f // metres for each such radian, at a crawl
#define JERK_PREVIEW 0.15f
#define JERK_BEND_SHARE 0.55f // of the usual acceleration in bends

// For a bicycle, and on a log, which is where a car's centre really went.
#define CLOSE_LINE ((Line){.cut_in = 0.3f})
#define LONG_CUT_IN 0.2f // of its length

// That of the nearest squeeze, if there is one near.
static Line line_to_take(const DriveMap *map, const Actor *actor) {
    const Route *route = actor->route;
    if (route->travel == LONG_VEHICLE) {
        return (Line){.cut_in = LONG_CUT_IN * actor->body.length};
    }
    Line line = route->travel == CYCLING ? CLOSE_LINE : USUAL_LINE;
    float s = route->s, nearest = FAR;
    for (int i = 0; i < route->count && s > -SQUEEZE_LEAD; i++) {
        const Lane *lane = &map->lanes[route->lanes[i]];
        FOR_EACH_OF (Squeeze, squeeze, map, lane) {
            float away = max_f(squeeze->from - s, s - squeeze->to);
            if (s > squeeze->from - SQUEEZE_LEAD && s < squeeze->to + SQUEEZE_TRAIL &&
                away < nearest) {
                line = squeeze->line;
                nearest = away;
            }
        }
        s -= lane->length;
    }
    return line;
}

static Vec direction_at(const Path *path, float ahead, float span) {
    Vec from = path_point(path, max_f(ahead - span, 0));
    return unit(sub(path_point(path, ahead + span), from), path_pose(path, 0).facing);
}

// Follows the bend a little ahead of time, and corrects its place and heading like a damped spring.
static float steer_slowly(const Actor *actor, const Path *path, Line line) {
    float speed = max_f(actor->body.speed, 0), axle = axle_distance(actor);
    float span = max_f(path->spacing, 0.15f * speed),
          ahead = JERK_PREVIEW * speed + 0.4f * line.cut_in;
    Vec here = direction_at(path, 0, span);
    float bend =
        cross(direction_at(path, ahead, span), direction_at(path, ahead + span, span)) / span;
    float off = cross(here, sub(actor->body.pose.at, path_pose(path, 0).at)) - line.shift;
    float stiffness = 1 / max_f(speed / JERK_RESPONSE, JERK_SHORTEST);
    float wanted =
        bend - square(stiffness) * off - 2 * stiffness * cross(here, actor->body.pose.facing);
    return axle * wanted / (1 + 2 * stiffness * axle);
}

// Along the path's direction where the next step goes, and back towards it.
static float steer_along(const Context *context, const DriveMap *map, const Actor *actor,
                         const Path *path, bool by_jerk) {
    float speed = max_f(actor->body.speed, 0), travel = speed * (float)context->config->dt;
    Line line = !on_log(actor) ? line_to_take(map, actor) : CLOSE_LINE;
    if (by_jerk) {
        return steer_slowly(actor, path, line);
    }
    Vec aim = steering_aim(actor->body.pose, speed, travel, path_pose(path, 0).at,
                           path_point(path, travel + line.cut_in), line);
    return slip_towards(actor, aim, travel);
}

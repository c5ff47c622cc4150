// How the reactive driver keeps to its path.

#define JERK_AIM_DISTANCE 3.0f // under jerk dynamics it aims this far ahead, plus JERK_AIM_SECONDS
#define JERK_AIM_SECONDS 0.8f
// For a bicycle, and on a log, which is where a car's centre really went.
#define CLOSE_LINE ((Line){.cut_in = 0.3f})
#define LONG_CUT_IN 0.2f // of its length

// That of the nearest squeeze, if there is one near.
static Line line_to_take(const DriveMap *map, const Actor *actor) {
    const Route *route = &actor->route;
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

// Along the path's direction where the next step goes, and back towards it.
static float steer_along(const Context *context, const DriveMap *map, const Actor *actor,
                         const Path *path) {
    float speed = max_f(actor->body.speed, 0), travel = speed * (float)context->config->dt;
    Vec at = actor->body.pose.at;
    if (context->config->jerk) { // steering lags here, so it aims far ahead
        float ahead = JERK_AIM_DISTANCE + JERK_AIM_SECONDS * speed;
        return slip_towards(actor, sub(path_point(path, ahead), at), ahead);
    }
    Line line = actor->log_frame < 0 ? line_to_take(map, actor) : CLOSE_LINE;
    Vec aim = steering_aim(actor->body.pose, speed, travel, path_pose(path, 0).at,
                           path_point(path, travel + line.cut_in), line);
    return slip_towards(actor, aim, travel);
}

// Where lights and signs stop the reactive driver.

#define YELLOW_BRAKING 3.6f  // A driver that would need more m/s^2 to stop drives on at yellow.
#define LIGHT_SPEED 15.0f    // Up to this many m/s, 3 s of yellow are enough to stop or to pass.
#define LIGHT_APPROACH 35.0f // A driver on a lane keeps to that speed for this many metres.
#define SIGN_MARGIN 1.0f     // It halts for a sign this many metres nearer than the judge requires.
#define SAME_LINE 1.0f       // Lights within this many metres along the path belong to one fork.
#define DEEP_IN_ZONE 4.0f    // A car that stops this many metres into a zone is in others' way.

// The first line that a driver has to stop at.
typedef struct StopLine {
    float ahead; // Metres from the car's centre, or FAR if there is no line.
    const Control *control;
} StopLine;

// What a light will show in so many seconds. Drivers know the lights of their town.
static DriveLight light_in(const Context *context, const World *world, const Control *control,
                           float seconds) {
    double dt = context->config->dt;
    return light_at(world, dt, control, world->state.clock + (int)(seconds / dt) + 1);
}

// Whether a driver goes on at yellow although it could stop. It does where others' wide turns sweep
// the road before the line, if it can be over that line before the red.
static bool clears_yellow(const Context *context, const World *world, const Actor *actor,
                          const Control *control, float ahead) {
    const Route *route = actor->route;
    float speed = max_f(actor->body.speed, 0);
    if (on_log(actor) || actor->driver->way.granted < route->s + ahead) {
        return false;
    }
    float to_zone = next_zone(world->map, route, route->s).from - route->s;
    float seconds = (sqrtf(square(speed) + 2 * ahead) - speed) + 0.3f; // at 1 m/s^2, and a margin
    return ahead - to_zone > DEEP_IN_ZONE && to_zone < braking_distance(speed, MAX_ACCELERATION) &&
           light_in(context, world, control, seconds) != DRIVE_RED;
}

// The first line that the driver must stop at. It also lowers the path's speed limit before lights.
static StopLine first_stop_line(const Context *context, const World *world, const Actor *actor,
                                Path *path) {
    const DriveMap *map = world->map;
    float range = path->spacing * PATH_STEPS, go = FAR;
    StopLine stop = {FAR, NULL};
    Vec middle = path_point(path, range / 2);
    range = range / 2 + LONGEST_LINE_REACH;
    FOR_EACH_BLOCK (block, &map->control_tree, middle, range) {
        FOR_EACH_BIT (i,
                      wide_bits(wide_less(point_distances(block, middle), wide(square(range))))) {
            const Control *control = &map->controls[block->id[i]];
            bool is_sign = !control->state_count;
            float ahead = path_crossing(path, control);
            if (ahead == FAR) {
                continue;
            }
            for (int k = path_index(path, ahead - LIGHT_APPROACH);
                 !is_sign && k <= path_index(path, ahead); k++) {
                path->speed_limit[k] =
                    min_f(path->speed_limit[k], !on_log(actor) ? LIGHT_SPEED : FAR);
            }
            DriveLight light = control_light(world, context->config->dt, control);
            float needed = braking_distance(actor->body.speed, YELLOW_BRAKING);
            bool must_stop =
                acts_as_stop_sign(world, context->config->dt, control)
                    ? actor->since_halt + ahead > STOP_WITHIN - SIGN_MARGIN
                    : light == DRIVE_RED || (light == DRIVE_YELLOW && ahead > needed &&
                                             !clears_yellow(context, world, actor, control, ahead));
            // A route tells which of the lights at a fork is the driver's; a log does not.
            if (must_stop) {
                stop = ahead < stop.ahead ? (StopLine){ahead, control} : stop;
            } else if (!is_sign && (on_log(actor) || is_on_route(actor->route, control->lane))) {
                go = min_f(go, ahead);
            }
        }
    }
    return fabsf(go - stop.ahead) < SAME_LINE ? (StopLine){FAR, NULL} : stop;
}

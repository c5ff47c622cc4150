// Logged cars are replayed until they have a reason not to be. Then their controllers take over.

#define JOINING_RANGE 1.5f  // A car joins a lane whose centre line is within this many metres,
#define JOINING_COS 0.85f   // and whose direction is within 32 degrees of its own.
#define PATH_TO_SPARE 10.0f // It does so this many metres before it must brake for its path's end.
#define LONGEST_CAR 7.0f    // A vehicle longer than this, in metres, travels as a LONG_VEHICLE.

// After the log, a car near the end of its logged path goes on along the lane that it is in.
static void try_joining_lane(const Context *context, World *world, int slot) {
    const DriveMap *map = world->map;
    Actor *car = &world->actors[slot];
    Pose pose = car->body.pose;
    float needed = PATH_TO_SPARE + braking_distance(car->body.speed, PLANNED_BRAKING);
    if (car->driver->swerve.kind != NO_SWERVE || car->body.speed < -HALT_SPEED ||
        logged_progress(map, car, map->header.frames - 1).ahead > needed) {
        return;
    }
    const LanePoint *point =
        map_nearest_lane(map, pose, actor_ground_z(car), JOINING_RANGE, HEADING_COST);
    if (!point || dot(point->pose.facing, pose.facing) < JOINING_COS) {
        return;
    }
    bool is_long =
        car->body.length > LONGEST_CAR && map_access(map, LONG_VEHICLE)[point->lane].reach > 0;
    car->route->travel = car->type == DRIVE_CYCLIST ? CYCLING
                         : is_long                  ? LONG_VEHICLE
                                                    : car->route->travel;
    if (map_access(map, car->route->travel)[point->lane].reach <= 0 &&
        fabsf(car->body.speed) < HALT_SPEED) {
        return;
    }
    car->driver->course = ALONG_LANES;
    car->body.speed = max_f(car->body.speed, 0);
    settle(map, car);
    track_route(map, car, false, JOINING_RANGE);
    if (car->controller == BY_NETWORK && car->route->count) {
        car->mind->car.learner.has_won_goal = draw_goal(context, world, slot);
    }
    // A car that is waiting inside a junction goes on giving way.
    if (car->body.speed < QUEUE_SPEED && car->route->count) {
        car->driver->way.granted = car->route->s + INSIDE_ZONE;
        car->driver->way.held_at_line =
            next_zone(map, car->route, car->route->s).from < car->route->s;
    }
}

// Returns whether the car is no longer replayed.
static bool review_replayed(Context *context, World *world, int slot) {
    Actor *car = &world->actors[slot];
    LogTime now = context->scratch.crowd.now,
            next = log_time(context, world, world->state.clock + 1);
    Forecast forecast = {.first_frame = now.frame};
    if (!logged_body(world->map, car->object, now, &forecast.body)) {
        // One that would appear in somebody's way stays out until there is room.
        forecast = (Forecast){
            .first_frame = next.frame, .delay = (float)context->config->dt, .appears = true};
        bool waits = logged_body(world->map, car->object, next, &forecast.body) &&
                     is_way_blocked(context, world, slot, &forecast);
        car->status = waits ? ACTOR_WAITING : ACTOR_REPLAYED;
        return waits;
    }
    int habits = car->driver->habits;
    bool takes_over = habits & BRAKES_AT_RANDOM || is_log_over(context, world) ||
                      (!(habits & DRIVES_BLIND) && is_way_blocked(context, world, slot, &forecast));
    if (takes_over) {
        take_logged_place(world, car, now);
        enter_world(context, world, slot);
    }
    return takes_over;
}

// Hands replayed cars to their controllers where needed. It runs between steps, so that the advice
// to agents is the same before a step as within it.
static void take_over_logs(Context *context, World *world) {
    if (world->state.clock == 0) {
        // The crowd was gathered before the traffic was known to be replayed.
        gather_crowd(context, world);
    }
    bool changed = false, is_over = is_log_over(context, world);
    for (int slot = world->rows; slot < world->actor_count; slot++) {
        Actor *car = &world->actors[slot];
        changed |= car->status == ACTOR_REPLAYED && review_replayed(context, world, slot);
        if (is_over && car->status == ACTOR_DRIVING && on_log(car)) {
            try_joining_lane(context, world, slot);
        } else if (is_over && car->object >= 0 && !actor_present(car)) {
            car->status = ACTOR_GONE; // It does not come back, as its log has no place for it.
        }
    }
    if (changed) {
        gather_crowd(context, world);
    }
}

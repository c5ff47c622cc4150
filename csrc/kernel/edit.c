// Taking up state that comes from outside: from a snapshot, or from the caller.

#define ROUTE_TOLERANCE 0.5f // on a route's length, which is a running sum in floats

static bool route_fits(const DriveMap *map, const Route *route) {
    float length = 0;
    for (int i = 0; i < route->count; i++) {
        if (route->lanes[i] >= map->header.count.lanes ||
            (i && !leads_to(map, route->lanes[i - 1], route->lanes[i]))) {
            return false;
        }
        length += map->lanes[route->lanes[i]].length;
    }
    return !route->count || fabsf(length - route->length) < ROUTE_TOLERANCE;
}

// A snapshot may come from a release that built this scene's map differently. Poses hold on any
// map of the scene. What points into the map is found anew from them wherever it does not fit.
static void resume_world(Context *context, World *world) {
    const DriveMap *map = world->map;
    for (int slot = 0; slot < world->actor_count; slot++) {
        Actor *actor = &world->actors[slot];
        if (actor->ground_point >= max_i(map->header.count.lane_points - 1, 0)) {
            actor->ground_point = -1;
        }
        if (!route_fits(map, &actor->route)) {
            actor->route.count = 0;
            track_route(map, actor, slot < world->rows, LANE_RANGE);
        }
    }
    refresh_world(context, world);
}

static int nearest_log_frame(const DriveMap *map, const Actor *actor) {
    int nearest = actor->log_frame;
    float best = INFINITY;
    for (int frame = 0; frame < map->header.frames; frame++) {
        const Body *logged = map_record(map, actor->object, frame);
        if (logged && distance(logged->pose.at, actor->body.pose.at) < best) {
            best = distance(logged->pose.at, actor->body.pose.at);
            nearest = frame;
        }
    }
    return nearest;
}

// NaN keeps a coordinate.
static Vec changed_place(const DriveMap *map, Vec at, double x, double y) {
    const double *origin = map->header.origin;
    return (Vec){isnan(x) ? at.x : (float)(x - origin[0]),
                 isnan(y) ? at.y : (float)(y - origin[1])};
}

// The actor is taken to have been there a step ago too, so that the jump sweeps nothing.
static void jump(const DriveMap *map, Actor *actor, Pose pose) {
    actor->body.pose = actor->previous = pose;
    actor->collided = actor->offroad = actor->violations = 0;
    actor->conduct = (Conduct){0};
    if (!map->header.flat) {
        actor->ground_point = -1;
        find_ground(map, actor, level_at(map, pose.at, actor_ground_z(actor)));
        actor->body.z = actor->ground.z + actor->ground.lift;
    }
    if (actor->log_frame >= 0) {
        actor->log_frame = nearest_log_frame(map, actor);
        actor->log_s = 0;
    }
}

static void change_state(const Context *context, World *world, const DriveStateChange *change) {
    const DriveMap *map = world->map;
    Actor *actor = &world->actors[change->row - world->first_row];
    bool moves = !isnan(change->x) || !isnan(change->y) || !isnan(change->heading);
    bool new_goal = !isnan(change->goal_x) || !isnan(change->goal_y);
    if (moves) {
        Pose pose = actor->body.pose;
        jump(map, actor,
             (Pose){changed_place(map, pose.at, change->x, change->y),
                    isnan(change->heading) ? pose.facing : direction_of(change->heading)});
    }
    if (!isnan(change->speed)) {
        actor->body.speed = (float)change->speed;
    }
    if (new_goal) {
        actor->goal = changed_place(map, actor->goal, change->goal_x, change->goal_y);
        actor->goal_z = map->header.flat ? actor->body.z
                                         : level_at(map, actor->goal, actor_ground_z(actor)) +
                                               actor->ground.lift;
        actor->log_frame = -1; // its log leads elsewhere
    }
    if (moves || new_goal) {
        actor->goal_distance = distance(actor->body.pose.at, actor->goal);
        actor->route.count = 0;
        if (uses_lanes(context, world)) {
            track_route(map, actor, true, LANE_RANGE);
        }
    }
    context->rows[change->row].just_ended = false;
}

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
static void fit_to_map(const Context *context, World *world) {
    const DriveMap *map = world->map;
    for (int slot = 0; slot < world->actor_count; slot++) {
        Actor *actor = &world->actors[slot];
        if (actor->ground_point >= max_i(map->header.count.lane_points - 1, 0)) {
            actor->ground_point = -1;
        }
        if (actor->route && !route_fits(map, actor->route)) {
            actor->route->count = 0;
            track_route(map, actor, has_row(actor), LANE_RANGE);
        }
        Trip *trip = trip_of(context, actor);
        if (trip && actor->status == ACTOR_DRIVING && !itinerary_fits(map, &trip->itinerary)) {
            trip->itinerary = (Itinerary){0};
            begin_own_trip(world, actor, &trip->itinerary);
        }
        if (actor->controller == BY_ADVICE && !route_fits(map, shown_route(context, actor))) {
            *shown_route(context, actor) = *actor->route;
        }
    }
}

static void resume_world(Context *context, World *world) {
    fit_to_map(context, world);
    if (world->earlier) {
        Context earlier = *context;
        earlier.rows += context->config->num_agents;
        earlier.trips = context->trips ? context->trips + context->config->num_agents : NULL;
        fit_to_map(&earlier, world->earlier);
    }
    refresh_world(context, world);
}

static int nearest_log_frame(const DriveMap *map, const Actor *actor) {
    int nearest = actor->driver->log_frame;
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
static void jump(const DriveMap *map, Actor *actor, Episode *episode, Pose pose) {
    episode->contacts = (Contacts){0};
    actor->body.pose = actor->previous = pose;
    actor->collided = actor->offroad = actor->violations = 0;
    actor->conduct = (Conduct){0};
    if (!map->header.flat) {
        actor->ground_point = -1;
        find_ground(map, actor, level_at(map, pose.at, actor_ground_z(actor)));
        actor->body.z = actor->ground.z + actor->ground.lift;
    }
    if (on_log(actor)) {
        actor->driver->log_frame = nearest_log_frame(map, actor);
        actor->driver->log_s = 0;
    }
}

static void change_state(Context *context, World *world, const DriveStateChange *change) {
    const DriveMap *map = world->map;
    Actor *actor = &world->actors[change->row - world->first_row];
    bool moves = !isnan(change->x) || !isnan(change->y) || !isnan(change->heading);
    bool new_goal = !isnan(change->goal_x) || !isnan(change->goal_y);
    Episode *episode = episode_of(context, actor);
    if (moves || !isnan(change->speed)) {
        end_ride(&episode->ride); // The jump itself is no discomfort.
    }
    if (moves) {
        Pose pose = actor->body.pose;
        jump(map, actor, episode,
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
        actor->driver->course = ALONG_LANES; // Its log leads elsewhere.
    }
    if (moves && context->trips) {
        find_place_on_trip(map, actor, &trip_of(context, actor)->itinerary);
    }
    if (moves || new_goal) {
        actor->goal_distance = distance(actor->body.pose.at, actor->goal);
        actor->route->count = episode->guide.count = 0;
        if (uses_lanes(context, world)) {
            track_agent(context, map, actor);
        }
    }
    context->rows[change->row].just_ended = false;
    world->was_changed = true;
}

// A world never goes back to before a change, which would undo it.
static void take_up_changes(Context *context, World *world) {
    if (world->was_changed && world->earlier) {
        keep_earlier_frame(context, world);
    }
    world->was_changed = false;
    refresh_world(context, world);
}

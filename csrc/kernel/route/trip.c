// An agent's trip under the route task: how it begins, and what the agent is shown of it.

// In metres.
#define LURE_AHEAD 30.0f // The goal that an agent is shown lies this far along its route.
// A spawned agent keeps its first lanes for this far, and then draws turns.
#define SPAWNED_AHEAD 30.0f
#define NEAREST_TARGET 70.0f // The reactive driver's goal on the route is at least this far ahead,
#define FURTHEST_TARGET 120.0f    // and at most this far.
#define LOG_FOLLOWING_STRIDE 3.0f // A log is matched to its route at points this far apart.

INLINE Trip *trip_of(const Context *context, const Actor *actor) {
    return context->trips && has_row(actor) ? &context->trips[actor->row] : NULL;
}

// A place on the way ahead, or its end if that comes first.
static Waypoint point_ahead(const DriveMap *map, const Itinerary *itinerary, float ahead) {
    return waypoint_at(map, itinerary, min_f(itinerary->s + ahead, itinerary->length));
}

// Keeps two goals ahead on the route, so that neither is ever reached: the lure, which the agent
// observes, and `agent->goal`, which under this task only the reactive driver reads.
static void move_goals_on(const DriveMap *map, Actor *agent, Itinerary *itinerary, bool anew) {
    float ground = actor_ground_z(agent);
    Waypoint lure = point_ahead(map, itinerary, LURE_AHEAD);
    itinerary->lure = lure.at;
    itinerary->lure_z = waypoint_ground(map, lure, ground) + agent->ground.lift;
    // `goal_distance` counts along the route here.
    if (anew || agent->goal_distance < NEAREST_TARGET) {
        Waypoint target = point_ahead(map, itinerary, FURTHEST_TARGET);
        agent->goal = target.at;
        agent->goal_z = waypoint_ground(map, target, ground) + agent->ground.lift;
        agent->goal_distance = FURTHEST_TARGET;
        agent->route->goal_known = agent->route->change_side = false;
    }
}

// Moves an itinerary along an object's log, over a range of frames. Returns the metres gained.
static float follow_logged(const DriveMap *map, Itinerary *itinerary, int object, int first,
                           int last) {
    const Body *placed = NULL, *latest = NULL;
    float gain = 0;
    for (int frame = first; frame <= min_i(last, map->header.frames - 1); frame++) {
        const Body *body = map_record(map, object, frame);
        latest = body ? body : latest;
        if (body && (!placed || distance(placed->pose.at, body->pose.at) > LOG_FOLLOWING_STRIDE)) {
            gain += follow_itinerary(map, itinerary, body->pose.at);
            placed = body;
        }
    }
    return gain + (latest ? follow_itinerary(map, itinerary, latest->pose.at) : 0);
}

static void begin_logged_trip(const Context *context, const World *world, const Actor *agent,
                              Trip *trip) {
    const DriveMap *map = world->map;
    const MapObject *object = &map->objects[agent->object];
    Itinerary *itinerary = &trip->itinerary;
    int start = world->state.start_frame;
    itinerary->next_visit = object->first_visit;
    itinerary->visits_left = object->visit_count;
    extend_itinerary(map, itinerary);
    follow_logged(map, itinerary, agent->object, max_i(object->first_routed, 0), start);

    Itinerary of_log = *itinerary;
    int last = time_at(world, context->config->dt, world->time_limit).frame;
    trip->marks.reference = follow_logged(map, &of_log, agent->object, start, last);
    trip->marks.follows_log = true;
}

// The route of an agent without a log follows the lanes to its goal. That of a spawned agent takes
// random turns instead, after SPAWNED_AHEAD metres.
static void begin_own_trip(const World *world, Actor *agent, Itinerary *itinerary) {
    itinerary->drawn = agent->object < 0;
    itinerary->rng.state = ~agent->driver->rng.state;
    if (!itinerary->drawn) {
        track_route(world->map, agent, true, LANE_RANGE);
    }
    float ahead = itinerary->drawn ? SPAWNED_AHEAD : agent->route->goal_s - agent->route->s;
    agent->route->change_side = itinerary->drawn ? 0 : agent->route->change_side;
    itinerary_from_route(world->map, agent, max_f(ahead, 1), itinerary);
}

// Lays out the route of an agent that has just appeared. From here on, its reactive driver follows
// the lanes, and never the log.
RARE void begin_trip(const Context *context, const World *world, Actor *agent) {
    Trip *trip = memset(trip_of(context, agent), 0, sizeof *trip);
    bool is_logged = agent->object >= 0 && world->map->objects[agent->object].visit_count &&
                     is_logged_after(world->map, agent->object, world->state.start_frame);
    agent->driver->course = ALONG_LANES;
    if (is_logged) {
        begin_logged_trip(context, world, agent, trip);
    } else {
        begin_own_trip(world, agent, &trip->itinerary);
    }
    move_goals_on(world->map, agent, &trip->itinerary, true);
}

// After a jump, the agent is at the nearest place of the route that is laid out. It gains nothing.
static void find_place_on_trip(const DriveMap *map, Actor *agent, Itinerary *itinerary) {
    Vec at = agent->body.pose.at;
    float nearest = INFINITY, start = itinerary->s;
    for (float ahead = -ITINERARY_BEHIND; ahead < ITINERARY_AHEAD; ahead += LOG_FOLLOWING_STRIDE) {
        float away = distance(waypoint_at(map, itinerary, start + ahead).at, at);
        itinerary->s = away < nearest ? start + ahead : itinerary->s;
        nearest = min_f(nearest, away);
    }
    follow_itinerary(map, itinerary, at);
    move_goals_on(map, agent, itinerary, true);
}

// The way ahead of an agent under either task. Under the goal task it is laid out in `room`.
static const Itinerary *way_ahead(const Context *context, const World *world, const Actor *agent,
                                  Itinerary *room) {
    if (context->trips) {
        return &trip_of(context, agent)->itinerary;
    }
    Trial trial;
    Actor *copy = start_trial(&trial, agent);
    copy->driver->course = ALONG_LANES;
    track_route(world->map, copy, true, LANE_RANGE);
    *room = (Itinerary){0};
    itinerary_from_route(world->map, copy, max_f(copy->route->goal_s - copy->route->s, 1), room);
    return room;
}

static void list_routes(Context *context, World *world) {
    const DriveMap *map = world->map;
    for (int slot = 0; slot < world->rows; slot++) {
        const Actor *agent = &world->actors[slot];
        if (agent->status != ACTOR_DRIVING) {
            continue;
        }
        Itinerary room;
        const Itinerary *itinerary = way_ahead(context, world, agent, &room);
        double *out = context->points + (size_t)agent->row * DRIVE_ROUTE_POINTS * 3;
        // Past the end of its route, an agent still gets two points, which show the direction.
        for (int i = 0;
             i < DRIVE_ROUTE_POINTS && (i < 2 || itinerary->s + (float)i <= itinerary->length);
             i++) {
            Waypoint point = waypoint_at(map, itinerary, itinerary->s + (float)i);
            bool has_limit = point.lane >= 0 && map->lanes[point.lane].has_limit;
            *out++ = map->header.origin[0] + point.at.x;
            *out++ = map->header.origin[1] + point.at.y;
            *out++ = has_limit ? map->lanes[point.lane].speed_limit : NAN;
        }
    }
}

// The route block: the bends, kerbs, speed limits and stop lines along the way ahead.
//
// Units are metres and seconds.

#define VIEWED_CORNERING 2.5f // A bend's speed is that of this lateral acceleration,
#define VIEWED_YAW_RATE 0.8f  // or of this many radians a second.
#define VIEWED_SLOWING 1.5f   // A speed that is due further on is reached by braking this hard.
#define SLIP_SECONDS 0.2f     // The slip that is shown is meant to be held this long.
#define CHANGE_LEAD 0.8f      // In a change of lanes, the line to steer for is this far aside.
#define CHANGE_NOTICE 1.0f    // The line moves aside this many metres before the change is due.

static const float VIEW_POINTS[] = {3, 6, 15, 22}; // The lane block has points at 10 and 30 m.
static const float KERB_POINTS[] = {0, 2, 4, 7};

INLINE void observe_shape(const Path *path, Pose ego, float *out) {
    for (int i = 0; i < COUNT(VIEW_POINTS); i++) {
        float steps = clamp_f(VIEW_POINTS[i] / path->spacing - 0.5f, 0, PATH_STEPS - 1.001f);
        int before = (int)steps;
        Vec direction = lerp(path_pose(path, before).facing, path_pose(path, before + 1).facing,
                             steps - (float)before);
        Vec off = sub(path_point(path, VIEW_POINTS[i]), ego.at);
        out[ROUTE_bearing_3 + i] = cross(ego.facing, off) / max_f(norm(off), 1);
        out[ROUTE_direction_3 + i] = cross(ego.facing, direction);
    }
}

INLINE Line line_on_itinerary(const DriveMap *map, const Itinerary *itinerary) {
    NearestLine nearest = {USUAL_LINE, FAR};
    float s = itinerary->s;
    for (int i = 0; i < itinerary->count && s > -SQUEEZE_LEAD; i++) {
        const Stretch *stretch = &itinerary->stretches[i];
        if (itinerary->lanes[i] >= 0 && s < stretch->length) {
            consider_squeezes(map, &map->lanes[itinerary->lanes[i]], stretch->from + s, &nearest);
        }
        s -= stretch->length;
    }
    return nearest.line;
}

// The slip that keeps the agent on the line with which the map's tight places were tried. The path
// is too coarse for that. Where a change of lanes is due, the line leads the agent across.
INLINE float slip_onto_line(const Context *context, const DriveMap *map, const Actor *actor,
                            const WayAhead *way) {
    const Path *path = &way->path;
    const Trip *trip = trip_of(context, actor);
    const Route *route = shown_route(context, actor);
    float speed = max_f(actor->body.speed, 0), travel = SLIP_SECONDS * speed;
    Line line = trip ? line_on_itinerary(map, &trip->itinerary) : line_to_take(map, actor, route);
    float ahead = travel + line.cut_in;
    Vec target = trip           ? waypoint_at(map, &trip->itinerary, trip->itinerary.s + ahead).at
                 : route->count ? route_spot(map, route, route->s + ahead).pose.at
                                : path_point(path, ahead);
    Pose start = path_pose(path, 0);
    if (way->change != 0 && way->change_from < CHANGE_NOTICE) {
        float left = clamp_f(way->change, way->offset - CHANGE_LEAD, way->offset + CHANGE_LEAD);
        Vec shift = rotate(start.facing, (Vec){0, left});
        start.at = add(start.at, shift);
        target = add(target, shift);
    }
    Vec aim = steering_aim(actor->body.pose, speed, travel, start.at, target, line);
    return slip_towards(actor, aim, travel);
}

// How much faster the agent could go, and still slow gently for every bend and for every limit.
INLINE void observe_headroom(const Path *path, float speed, float *out) {
    Wide bends = wide(-FAR), limits = wide(-FAR); // These hold negated squares of speeds.
    for (int i = 0; i < PATH_STEPS; i += VECTOR_WIDTH) {
        Wide index = __builtin_convertvector(WIDE_INDICES + i, Wide);
        Wide slowing = 2 * VIEWED_SLOWING * path->spacing * index;
        Vecs turn = vecs_sub(vecs_load(path->cos + i + 1, path->sin + i + 1),
                             vecs_load(path->cos + i, path->sin + i));
        Wide radius = path->spacing /
                      (wide_keep(wide_less(index, wide(PATH_STEPS - 1)), vecs_norm(turn)) + 1e-3f);
        Wide turning = VIEWED_YAW_RATE * radius, limit = wide_load(path->speed_limit + i);
        bends = wide_max(bends, -wide_min(VIEWED_CORNERING * radius, turning * turning) - slowing);
        limits = wide_max(limits, -limit * limit - slowing);
    }
    out[ROUTE_bend_headroom] =
        (sqrtf(-wide_largest(bends)) - speed) * PER_UNIT(ROUTE_bend_headroom);
    out[ROUTE_limit_headroom] =
        (sqrtf(-wide_largest(limits)) - speed) * PER_UNIT(ROUTE_limit_headroom);
}

// The feature that shows a line at which the actor may have to stop, or else NOT_SHOWN.
INLINE int feature_of_line(const LineAsker *asker, const Control *line, float ahead) {
    double dt = asker->context->config->dt;
    if (acts_as_stop_sign(asker->world, dt, line)) {
        return has_halted_for(asker->actor, ahead) ? NOT_SHOWN : ROUTE_stop_sign;
    }
    DriveLight light = control_light(asker->world, dt, line);
    return light == DRIVE_RED ? ROUTE_red : light == DRIVE_YELLOW ? ROUTE_yellow : NOT_SHOWN;
}

INLINE bool shows_line(const LineAsker *asker, const Control *line, float ahead) {
    return feature_of_line(asker, line, ahead) != NOT_SHOWN;
}

INLINE void observe_line(const Context *context, const World *world, const Actor *actor,
                         const Path *path, float *out) {
    LineAsker asker = asker_on_own_lanes(context, world, actor);
    // At a fork, the judge rules seconds after the line. A learner has to see that coming.
    const Doubt *doubt = &actor->conduct.doubt;
    out[ROUTE_past_red] = doubt->open && has_red_line(&asker, doubt->pose, doubt->clock, -1, 1);
    LinesAhead lines = first_lines(&asker, path, shows_line);
    float ahead = lines.stop.control ? lines.stop.ahead : lines.pass;
    if (ahead < FAR) {
        out[ROUTE_line_closeness] = closeness_of(ahead);
        out[ROUTE_line_braking] =
            braking_within(ahead - 0.5f * actor->body.length, actor->body.speed) *
            PER_UNIT(ROUTE_line_braking);
        out[lines.stop.control ? feature_of_line(&asker, lines.stop.control, ahead) : ROUTE_green] =
            1;
    }
}

// How tight the kerbs will be beside the agent, from 0 for WIDEST_ROOM to 1 for touching. `near` is
// the mean of both sides and `side` half their difference, so that a mirror only changes a sign.
INLINE void observe_kerbs(const DriveMap *map, const Actor *actor, const Path *corridor,
                          float *out) {
    enum { PLACES = COUNT(KERB_POINTS) };
    Vec half = half_size(&actor->body);
    Pose poses[PLACES] = {actor->body.pose};
    Flanks flanks[PLACES] = {NO_KERBS};
    for (int i = 1; i < PLACES; i++) {
        // The heading lags behind the course of the centre.
        Vec at = path_point(corridor, KERB_POINTS[i]);
        Vec rear = sub(poses[i - 1].at, scale(poses[i - 1].facing, axle_distance(actor)));
        poses[i] = (Pose){at, unit(sub(at, rear), poses[i - 1].facing)};
        flanks[i] = NO_KERBS;
    }
    float range = 0.5f * KERB_POINTS[PLACES - 1] + norm(add(half, (Vec){0, WIDEST_ROOM}));
    FOR_EACH_BLOCK (block, &map->border_tree, poses[PLACES / 2].at, range) {
        WideInt on_level = block_on_level(block, actor_ground_z(actor));
        for (int i = 0; i < PLACES; i++) {
            narrow_flanks(&flanks[i], block, on_level, poses[i], half);
        }
    }
    for (int i = 0; i < PLACES; i++) {
        float left = 1 - room_of(flanks[i].left) / WIDEST_ROOM;
        float right = 1 - room_of(flanks[i].right) / WIDEST_ROOM;
        out[ROUTE_kerb_near_0 + 2 * i] = 0.5f * (left + right);
        out[ROUTE_kerb_side_0 + 2 * i] = 0.5f * (left - right);
    }
}

static void observe_route(Context *context, const World *world, int slot, float *row) {
    const Actor *actor = &world->actors[slot];
    float values[ROUTE_SIZE] = {0};
    WayAhead way;
    sample_way(context, world->map, actor, &way);
    observe_shape(&way.path, actor->body.pose, values);
    values[ROUTE_needed_slip] = slip_onto_line(context, world->map, actor, &way);
    observe_headroom(&way.path, actor->body.speed, values);
    observe_line(context, world, actor, &way.path, values);
    Path kept, changing;
    make_corridor(&way, 0, &kept);
    if (way.change != 0) {
        make_corridor(&way, way.change, &changing);
        values[ROUTE_lane_change] = copysignf(closeness_of(way.change_from), way.change);
    }
    observe_kerbs(world->map, actor, &kept, values);
    float waited = has_row(actor)
                       ? (float)(episode_of(context, actor)->halt.steps * context->config->dt)
                       : actor->driver->stood_for;
    values[ROUTE_waited] = waited * PER_UNIT(ROUTE_waited);
    float *out = row + context->layout.route.start;
    for (int i = 0; i < ROUTE_SIZE; i++) {
        out[i] = clamp_f(values[i], -1, 1);
    }
    observe_meetings(context, world, slot, &kept, way.change != 0 ? &changing : &kept,
                     row + context->layout.route_objects.start);
}

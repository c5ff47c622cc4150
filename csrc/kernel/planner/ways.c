// The planner's ways: paths along the route, each of which settles at some offset beside it, with
// the fastest speed that each allows. Units are metres and seconds.

#define PLANNER_SPRING ((Spring){1.7f, 1.8f})
// The planner assumes this limit where none is known, and half of it off lanes.
#define UNKNOWN_LIMIT 15.0f
#define PLANNED_CORNERING 3.2f // It keeps its lateral acceleration below this,
#define PLANNED_YAW_RATE 0.65f // and its yaw rate below this, in radians a second.
#define SLOWING_DOWN 2.0f      // It brakes this hard for a bend, a lower limit or a line.
#define LAST_BRAKING 3.7f      // It passes a yellow light if it would have to brake harder.
#define BEFORE_LINE 0.3f       // It stops with its nose this far behind a line.
#define KERB_OVERLAP 0.2f      // A way ends where the car would be further than this over a kerb.
// The route's direction this far past a line shows whether it turns right.
#define RIGHT_TURN_WITHIN 25.0f

// The route ahead, at the spacing of the ways. Sample 0 is abreast of the car.
typedef struct Reference {
    const Itinerary *itinerary;
    float spacing;
    Pose poses[PATH_STEPS + 1];
    float ground[PATH_STEPS + 1], speed_limit[PATH_STEPS + 1];
    // The car's offset to the left of sample 0, and the sine of its angle to it.
    float offset, slope;
} Reference;

typedef struct Way {
    Path path;
    Vec facings[PATH_STEPS + 1]; // The car's headings, which lag behind the course of its centre.
    float offset;                // It settles this far to the left of the route.
    // The highest speeds from which it can slow for all that follows.
    float fastest[PATH_STEPS + 1];
    float stop; // How far the car's centre may go, or FAR.
    float kerb; // How far it goes until it touches a kerb, or FAR.
} Way;

// The route's corners are smoothed over this distance to either side.
INLINE float smoothing_span(float speed) {
    return max_f(2, 0.3f * speed);
}

static void sample_reference(const DriveMap *map, const Actor *agent, const Itinerary *itinerary,
                             Reference *reference) {
    float speed = max_f(agent->body.speed, 0), span = smoothing_span(speed),
          ground = actor_ground_z(agent);
    reference->itinerary = itinerary;
    reference->spacing = clamp_f(20 + 4.5f * speed, 24, MAX_PATH_LENGTH) / PATH_STEPS;
    for (int i = 0; i <= PATH_STEPS; i++) {
        float s = itinerary->s + (float)i * reference->spacing;
        Waypoint point = waypoint_at(map, itinerary, s);
        Vec before = waypoint_at(map, itinerary, s - span).at,
            after = waypoint_at(map, itinerary, s + span).at;
        // Cutting a little into a bend keeps the nose, which swings wide, in the lane.
        Vec at = lerp(point.at, lerp(before, after, 0.5f), 0.5f);
        reference->poses[i] = (Pose){at, unit(sub(after, before), agent->body.pose.facing)};
        reference->ground[i] = ground = waypoint_ground(map, point, ground);
        bool has_limit = point.lane >= 0 && map->lanes[point.lane].has_limit;
        reference->speed_limit[i] = has_limit ? map->lanes[point.lane].speed_limit
                                    : point.lane < 0 && map->header.count.lanes
                                        ? 0.5f * UNKNOWN_LIMIT
                                        : max_f(UNKNOWN_LIMIT, speed);
    }
    Pose foot = reference->poses[0];
    reference->offset = cross(foot.facing, sub(agent->body.pose.at, foot.at));
    reference->slope = slope_between(foot.facing, course_of(agent));
}

// The path that the steering of steer_onto() gives.
static void lay_out_way(const Reference *reference, const Actor *agent, Spring spring, Way *way) {
    Path *path = &way->path;
    float offset = reference->offset, slope = reference->slope, speed = max_f(agent->body.speed, 0);
    int substeps =
        1 + (int)(2 * reference->spacing / max_f(speed / spring.rate, SHORTEST_RESPONSE));
    float stride = reference->spacing / (float)substeps;
    *path = (Path){.spacing = reference->spacing, .length = FAR};
    for (int i = 0; i <= PATH_STEPS; i++) {
        Vec at = add(reference->poses[i].at, scale(left_of(reference->poses[i].facing), offset));
        path->x[i] = i ? at.x : agent->body.pose.at.x;
        path->y[i] = i ? at.y : agent->body.pose.at.y;
        path->z[i] = reference->ground[i];
        for (int k = 0; k < substeps; k++) {
            float turn = stride * correction(spring, speed, offset - way->offset, slope);
            offset += stride * (slope + 0.5f * turn);
            slope += turn;
        }
        speed = min_f(sqrtf(square(speed) + 2 * reference->spacing),
                      max_f(speed, reference->speed_limit[i]));
    }
    for (int i = 0; i < PATH_STEPS; i++) {
        Vec along = unit((Vec){path->x[i + 1] - path->x[i], path->y[i + 1] - path->y[i]},
                         reference->poses[i].facing);
        path->cos[i] = along.x;
        path->sin[i] = along.y;
    }
    float lag = path->spacing / (path->spacing + axle_distance(agent));
    way->facings[0] = agent->body.pose.facing;
    for (int i = 1; i <= PATH_STEPS; i++) {
        Vec course = lerp(path_pose(path, i - 1).facing,
                          path_pose(path, min_i(i, PATH_STEPS - 1)).facing, 0.5f);
        way->facings[i] = unit(lerp(way->facings[i - 1], course, lag), way->facings[i - 1]);
    }
}

// Where the car is when it has gone so far.
INLINE Pose pose_on_way(const Way *way, float s) {
    float steps = clamp_f(s / way->path.spacing, 0, PATH_STEPS - 0.001f);
    int i = (int)steps;
    return (Pose){path_point(&way->path, s),
                  lerp(way->facings[i], way->facings[i + 1], steps - (float)i)};
}

// The slip that leads onto a way.
static float steer_onto(const DriveMap *map, const Reference *reference, const Actor *agent,
                        Spring spring, const Way *way, float travel) {
    const Itinerary *itinerary = reference->itinerary;
    float speed = max_f(agent->body.speed, 0), span = smoothing_span(speed),
          s = itinerary->s + 0.5f * travel;
    float bend = cross(itinerary_direction(map, itinerary, s - 0.5f * span, span),
                       itinerary_direction(map, itinerary, s + 0.5f * span, span)) /
                 span;
    bend /= clamp_f(1 - bend * reference->offset, 0.5f, 2); // A parallel on the inside is tighter.
    return slip_on_curve(
        agent, bend + correction(spring, speed, reference->offset - way->offset, reference->slope),
        travel);
}

// Finds where the car would touch a kerb on a way, and where it would be too far over it.
static void find_kerbs(const DriveMap *map, const Actor *agent, Way *way) {
    const Path *path = &way->path;
    Vec half = half_size(&agent->body), inner = sub(half, (Vec){KERB_OVERLAP, KERB_OVERLAP});
    bool starts_over =
        box_meets_edge(&map->border_tree, agent->body.pose, inner, agent->body.z, agent->height);
    for (int i = 1; i < PATH_STEPS && way->stop > (float)i * path->spacing; i++) {
        Pose pose = {path_pose(path, i).at, way->facings[i]};
        float z = path->z[i] + agent->ground.lift;
        bool touches =
            box_meets_edge(&map->border_tree, pose, add(half, (Vec){0, 0.05f}), z, agent->height);
        bool is_over = touches && box_meets_edge(&map->border_tree, pose, inner, z, agent->height);
        way->kerb = touches ? min_f(way->kerb, (float)i * path->spacing) : way->kerb;
        starts_over &= is_over;
        if (is_over && !starts_over) {
            way->stop = (float)(i - 1) * path->spacing;
        }
    }
}

// Whether a car has to stop at a line that is `ahead` of its centre.
static bool must_stop_at(const LineAsker *asker, const Control *line, float ahead) {
    const Itinerary *itinerary = asker->itinerary;
    double dt = asker->context->config->dt;
    bool has_halted = has_halted_for(asker->actor, ahead);
    if (acts_as_stop_sign(asker->world, dt, line)) {
        return !has_halted;
    }
    DriveLight light = control_light(asker->world, dt, line);
    if (light == DRIVE_YELLOW) {
        return ahead > braking_distance(asker->actor->body.speed, LAST_BRAKING) + 0.5f;
    }
    Vec beyond = itinerary_direction(asker->world->map, itinerary,
                                     itinerary->s + ahead + RIGHT_TURN_WITHIN, 1);
    bool turns_right = line->right_on_red && cross(beyond, line->pose.facing) > TURN_MADE_SIN;
    return light == DRIVE_RED && !(has_halted && turns_right);
}

static void find_fastest(const Reference *reference, Way *way) {
    const Path *path = &way->path;
    float later = FAR;
    for (int i = PATH_STEPS; i >= 0; i--) {
        int from = max_i(i - 1, 0), to = min_i(i + 1, PATH_STEPS);
        float bend = distance(reference->poses[from].facing, reference->poses[to].facing) /
                         ((float)(to - from) * path->spacing) +
                     1e-5f;
        float here = min_f(sqrtf(PLANNED_CORNERING / bend), PLANNED_YAW_RATE / bend);
        way->fastest[i] = later = min_f(min_f(here, reference->speed_limit[i]),
                                        sqrtf(square(later) + 2 * SLOWING_DOWN * path->spacing));
    }
}

INLINE float fastest_at(const Way *way, float s) {
    float steps = clamp_f(s / way->path.spacing, 0, PATH_STEPS - 0.001f);
    int i = (int)steps;
    return way->fastest[i] + (steps - (float)i) * (way->fastest[i + 1] - way->fastest[i]);
}

static void make_way(const Context *context, const World *world, const Actor *agent,
                     const Reference *reference, float offset, Way *way) {
    const Itinerary *itinerary = reference->itinerary;
    way->offset = offset;
    way->kerb = FAR;
    lay_out_way(reference, agent, spring_for_step(PLANNER_SPRING, step_seconds(context)), way);
    LineAsker asker = {context, world, agent, itinerary->lanes, itinerary->count, itinerary};
    way->stop = first_lines(&asker, &way->path, must_stop_at).stop.ahead;
    way->stop -= way->stop < FAR ? 0.5f * agent->body.length + BEFORE_LINE : 0;
    find_kerbs(world->map, agent, way);
    find_fastest(reference, way);
}

// How far to one side the next lane of the same direction is, at a place on the route; or 0.
// With `to_change`, one that may not be changed to does not count.
static float offset_of_neighbor(const DriveMap *map, const Itinerary *itinerary, float ahead,
                                int side, bool to_change) {
    Waypoint point = waypoint_at(map, itinerary, itinerary->s + ahead);
    const Lane *lane = point.lane < 0 ? &(Lane){0} : &map->lanes[point.lane];
    FOR_EACH_OF (Neighbor, neighbor, map, lane) {
        if (neighbor->side == side && neighbor->from <= point.s && point.s <= neighbor->to &&
            (neighbor->flags & MAY_CHANGE || !to_change)) {
            float s = abreast_of(neighbor, point.s);
            Pose there = segment_pose(lane_segment(map, &map->lanes[neighbor->other], s), s);
            return cross(there.facing, sub(there.at, point.at));
        }
    }
    return 0;
}

// The reactive driver: the Intelligent Driver Model (Treiber, Hennecke and Helbing, 2000) along a
// path, braking for whatever lies on it, for bends, for stop lines and for right of way.

// The model's own parameters. Here and below, units are metres and seconds.
#define IDM_ACCELERATION 3.0f
#define IDM_BRAKING 2.5f
#define IDM_HEADWAY 0.8f
#define IDM_MIN_GAP 1.5f
#define LEAST_GAP 0.05f    // keeps the interaction term finite in a contact
#define MAX_FREE_TERM 2.5f // limits the braking of a driver who is only too fast
#define EMERGENCY_BRAKING 8.0f

// Bends and speed limits.
#define BEND_LENGTH 4.0f    // a bend's radius is measured over this much of the path
#define LEAST_TURN 1e-4f    // radians; keeps the radius of a straight path finite
#define GENTLE_BRAKING 1.2f // for a bend or a lower limit ahead
#define CRAWL_SPEED 0.1f    // the desired speed is never less, since the model divides by it

// Stop lines.
#define YELLOW_BRAKING 3.6f  // a driver who would need more drives on
#define LIGHT_SPEED 15.0f    // at which three seconds of yellow are enough to stop or to pass
#define LIGHT_APPROACH 35.0f // that speed holds from this far before a light
#define SIGN_MARGIN 1.0f     // a halt for a sign is made this much nearer than it has to be
#define SAME_LINE 1.0f       // lights this close together are those of one fork
#define NOSE_BEHIND_LINE 0.3f
#define BEHIND_ZONE 1.0f // where a driver waits for right of way

// Other road users.
#define SIDE_MARGIN 0.1f
#define WALKER_BERTH 0.4f     // more than that, since a turning car strays from its path
#define SEARCH_MARGIN 15.0f   // around the path, for those who are about to cross it
#define CROSSING_SECONDS 2.5f // how far ahead their motion is extended
#define PARALLEL_COS 0.95f    // one who is more in line than this is not crossing
#define STARTING_SPEED 1.0f   // assumed of a standing driver, to tell who gets to a crossing first
#define ALONGSIDE 0.5f        // a centre no further ahead than this is beside the driver

// Steering.
#define JERK_AIM_DISTANCE 3.0f // under jerk dynamics it aims this far ahead, plus JERK_AIM_SECONDS
#define JERK_AIM_SECONDS 0.8f
#define JERK_HALT_SECONDS 0.6f // braking eases off over this time, or the car would roll back
#define HALF_A_THROTTLE_LEVEL (MAX_ACCELERATION / (COUNT(THROTTLES) - 1))

// The model's interaction term, for something `gap` ahead that moves at `other_speed`.
static float interaction(float speed, float gap, float other_speed) {
    float approach = speed * (speed - other_speed) / (2 * sqrtf(IDM_ACCELERATION * IDM_BRAKING));
    float wanted = IDM_MIN_GAP + max_f(speed * IDM_HEADWAY + approach, 0);
    return square(wanted / max_f(gap, LEAST_GAP));
}

static float interaction_with_stop(float speed, float ahead) {
    return ahead < FAR / 2 ? interaction(speed, ahead + IDM_MIN_GAP, 0) : 0;
}

// The fastest speed from which every bend and limit ahead can be met with gentle braking.
static float allowed_speed(const Path *path) {
    int window = 1 + path_index(path, BEND_LENGTH);
    float allowed = square(path->speed_limit[0]);
    for (int i = 0; i + window < PATH_STEPS; i++) {
        Vec turn = sub(path_pose(path, i + window).facing, path_pose(path, i).facing);
        float radius = (float)window * path->spacing / max_f(norm(turn), LEAST_TURN);
        float there = min_f(BEND_ACCELERATION * radius, square(path->speed_limit[i]));
        allowed = min_f(allowed, there + 2 * GENTLE_BRAKING * (float)i * path->spacing);
    }
    return max_f(sqrtf(allowed), CRAWL_SPEED);
}

// The distance from the centre to the first stop line that the driver must stop at, or FAR.
// It also lowers the path's speed limit before lights.
static float first_stop_line(const Context *context, const World *world, const Actor *actor,
                             Path *path) {
    const DriveMap *map = world->map;
    float range = path->spacing * PATH_STEPS, stop = FAR, go = FAR;
    Vec middle = path_point(path, range / 2);
    range = range / 2 + STOP_LINE_HALF_WIDTH;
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
                    min_f(path->speed_limit[k], actor->log_frame < 0 ? LIGHT_SPEED : FAR);
            }
            DriveLight light = control_light(world, context->config->dt, control);
            float needed = braking_distance(actor->body.speed, YELLOW_BRAKING);
            bool must_stop = is_sign
                                 ? actor->since_halt + ahead > STOP_WITHIN - SIGN_MARGIN
                                 : light == DRIVE_RED || (light == DRIVE_YELLOW && ahead > needed);
            // A route tells which of the lights at a fork is the driver's; a log does not.
            if (must_stop) {
                stop = min_f(stop, ahead);
            } else if (!is_sign &&
                       (actor->log_frame >= 0 || is_on_route(&actor->route, control->lane))) {
                go = min_f(go, ahead);
            }
        }
    }
    return fabsf(go - stop) < SAME_LINE ? FAR : stop;
}

// Those who do not negotiate are expected to keep going, and whoever gets there first goes first.
static float interaction_with_crossing(const Path *path, const Body *body, Vec half,
                                       const Body *other, float other_ground) {
    float run = other->speed * CROSSING_SECONDS;
    Pose middle = {add(other->pose.at, scale(other->pose.facing, 0.5f * run)), other->pose.facing};
    Vec other_half = add(half_size(other), (Vec){0.5f * fabsf(run), 0});
    float gap = path_clearance(path, half, middle, other_half, other_ground);
    if (gap == FAR || gap < braking_distance(body->speed, EMERGENCY_BRAKING)) {
        return 0;
    }
    Pose there = path_pose(path, path_index(path, gap));
    float alignment = dot(there.facing, other->pose.facing);
    float other_gap = dot(sub(there.at, other->pose.at), other->pose.facing) - 0.5f * other->length;
    if (fabsf(alignment) > PARALLEL_COS ||
        other_gap * max_f(body->speed, STARTING_SPEED) > gap * fabsf(other->speed)) {
        return 0;
    }
    return interaction(max_f(body->speed, 0), gap, max_f(other->speed * alignment, 0));
}

// How much further someone on the path is expected to go before standing.
static float free_run(const World *world, int slot, const Body *body) {
    if (slot < world->actor_count && cooperates(world, &world->actors[slot])) {
        const Actor *other = &world->actors[slot];
        return other->way.zone_from < FAR ? max_f(other->way.zone_from - other->route.s, 0) : FAR;
    }
    return fabsf(body->speed) < HALT_SPEED ? 0 : FAR;
}

// Also lowers `queue` to the distance at which one of them will bring the driver to a stop.
static float interaction_with_others(Context *context, const World *world, int slot,
                                     const Path *path, float *queue) {
    const Actor *actor = &world->actors[slot];
    const Body *body = &actor->body;
    Vec half = add(half_size(body), (Vec){0, SIDE_MARGIN});
    float range = path->spacing * PATH_STEPS / 2, speed = max_f(body->speed, 0), worst = 0;
    Vec middle = path_point(path, range);
    FOR_EACH_FOUND (near, context,
                    find_near(context, slot, middle, range + half.x + SEARCH_MARGIN)) {
        const Body *other = &context->scratch.crowd.bodies[near];
        bool is_actor = near < world->actor_count;
        float ground = is_actor ? actor_ground_z(&world->actors[near])
                                : other->z - 0.5f * height_of(context, world, near);
        float berth = is_actor && world->actors[near].role == ROLE_WALKER ? WALKER_BERTH : 0;
        float gap =
            path_clearance(path, add(half, (Vec){0, berth}), other->pose, half_size(other), ground);
        if (gap < FAR) {
            // Braking does not get away from one who is level or behind.
            bool is_ahead = dot(sub(other->pose.at, body->pose.at), body->pose.facing) > ALONGSIDE;
            Vec facing = path_pose(path, path_index(path, gap + half.x)).facing;
            float along = other->speed * dot(facing, other->pose.facing);
            if (gap > 0 || is_ahead) {
                worst = max_f(worst, interaction(speed, gap, max_f(along, 0)));
                *queue = min_f(*queue, gap + free_run(world, near, other));
            }
        } else if (fabsf(other->speed) > HALT_SPEED && !(is_actor && cooperates(world, actor) &&
                                                         cooperates(world, &world->actors[near]))) {
            worst = max_f(worst, interaction_with_crossing(path, body, half, other, ground));
        }
    }
    return worst;
}

// That of the nearest squeeze, if there is one near.
static Line line_to_take(const DriveMap *map, const Route *route) {
    Line line = USUAL_LINE;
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
    Line line = actor->log_frame < 0 ? line_to_take(map, &actor->route) : USUAL_LINE;
    Vec aim = steering_aim(actor->body.pose, speed, travel, path_pose(path, 0).at,
                           path_point(path, travel + line.cut_in), line);
    return slip_towards(actor, aim, travel);
}

static bool stops_at_end(const DriveMap *map, const Actor *actor, bool is_row) {
    if (actor->log_frame < 0) {
        return is_row;
    }
    const Body *last = map_record(map, actor->object, max_i(map->header.frames - 1, 0));
    return last && fabsf(last->speed) < HALT_SPEED;
}

// The acceleration and slip that the driver wants now.
static Vec decide(Context *context, World *world, int slot) {
    Actor *actor = &world->actors[slot];
    float speed = actor->body.speed, dt = (float)context->config->dt;
    bool on_log = actor->log_frame >= 0;
    if (!on_log && !actor->route.count) {
        return (Vec){clamp_f(-speed / dt, -EMERGENCY_BRAKING, EMERGENCY_BRAKING), 0};
    }
    speed = on_log && slot >= world->rows ? fabsf(speed) : speed;
    Path path;
    sample_path(world->map, actor, path_spacing(fabsf(speed)), &path);
    float line = first_stop_line(context, world, actor, &path);
    float stop = line - 0.5f * actor->body.length - NOSE_BEHIND_LINE;
    float queue = FAR, others = interaction_with_others(context, world, slot, &path, &queue);
    if (!on_log) {
        stop = min_f(stop, negotiate(context, world, slot, line, queue) - BEHIND_ZONE);
    }
    if (path.length < path.spacing * PATH_STEPS &&
        stops_at_end(world->map, actor, slot < world->rows)) {
        stop = min_f(stop, path.length);
    }
    float forwards = max_f(speed, 0);
    float interaction_term = max_f(interaction_with_stop(forwards, stop), others);
    float free_term = min_f(square(square(forwards / allowed_speed(&path))), MAX_FREE_TERM);
    // The larger term alone, rather than their sum, lets traffic flow at the limit (IDM+).
    float acceleration = IDM_ACCELERATION * (1 - max_f(free_term, interaction_term));
    float to_a_halt =
        -speed / (context->config->jerk && slot < world->rows ? max_f(dt, JERK_HALT_SECONDS) : dt);
    if (!context->config->continuous && slot < world->rows) {
        // Discrete levels may never bring the speed to exactly 0, and it must not creep on.
        to_a_halt -= HALF_A_THROTTLE_LEVEL;
    }
    return (Vec){max_f(max_f(acceleration, -EMERGENCY_BRAKING), to_a_halt),
                 steer_along(context, world->map, actor, &path)};
}

// Fills `scratch.commands` for the selected actors in a range of slots.
static void decide_all(Context *context, World *world, int first, int end) {
    bool any_on_lanes = false;
    gather_crowd(context, world);
    for (int slot = 0; slot < world->actor_count; slot++) {
        Actor *actor = &world->actors[slot];
        if (slot >= first && is_selected(context, world, slot) && actor->role != ROLE_WALKER) {
            actor->way.decided_at = world->state.clock;
            any_on_lanes |= actor->log_frame < 0;
        }
    }
    if (any_on_lanes) {
        gather_claims(context, world);
    }
    for (int slot = first; slot < end; slot++) {
        if (is_selected(context, world, slot) && world->actors[slot].role != ROLE_WALKER) {
            context->scratch.commands[slot] = decide(context, world, slot);
        }
    }
}

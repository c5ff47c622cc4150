// Who has run a red light or a stop sign.
//
// A light is meant for one lane. Where others fork from that lane or pass over its line, an actor
// has run it only once it is clear that it is following that lane, and none of the others.
// That also holds for a flashing red light, which is run as a stop sign is.

// In metres.
#define STOP_WITHIN 10.0f   // A halt counts if the car's centre is this near to the line.
#define LANES_AT_LINE 2.5f  // A car at a line may be following any lane that is this near.
#define LIGHTS_AT_LINE 5.0f // Lights that are this near to the car may be meant for it.
#define CLEAR_AT_LINE 1.0f // At the line, a lane is chosen if its misfit() is smaller by this much.
// Beyond the line, where cars cut corners, it must be smaller by this much.
#define CLEAR_BEYOND 3.0f
#define LONGEST_DOUBT 30.0f // The judge rules by the time that the car is this far past the line.
// Heading one radian off a lane counts as being about this far from it.
#define MISFIT_PER_TURN 2.0f
#define TURN_BEGUN_BY 10.0f      // A right turn has begun by this far past the line.
#define LINE_SEARCH_STRIDE 12.0f // The lines around a car are listed again after this distance.

#define TURN_BEGUN_SIN 0.17f // A turn has begun after 10 degrees,
#define TURN_MADE_SIN 0.7f   // and is beyond doubt after 45.
#define MOST_LANES_AHEAD 16

// Whether a stop line is meant for someone with this heading, on this level.
INLINE bool control_faces(const Control *control, Vec facing, float ground, float away) {
    return dot(control->pose.facing, facing) > STOP_LINE_COS &&
           fabsf(control->z - ground) < LEVEL_GAP + 0.1f * away;
}

// How far a pose is from following a lane, or one of those that it leads to near `line`.
static float misfit(const DriveMap *map, int first, Vec line, Pose pose) {
    int32_t lanes[MOST_LANES_AHEAD] = {first};
    float best = FAR;
    for (int next = 0, count = 1; next < count; next++) {
        const Lane *lane = &map->lanes[lanes[next]];
        const LanePoint *point = &map->lane_points[lane->first_point];
        for (const LanePoint *last = point + lane->point_count - 1; point < last; point++) {
            Pose there = segment_pose(point, segment_nearest_s(point, pose.at));
            best = min_f(best, distance(there.at, pose.at) +
                                   MISFIT_PER_TURN * distance(there.facing, pose.facing));
        }
        int exits = distance(point->pose.at, line) < LONGEST_DOUBT ? lane->exit_count : 0;
        for (int i = 0; i < exits && count < MOST_LANES_AHEAD; i++) {
            lanes[count++] = map->exits[lane->first_exit + i];
        }
    }
    return best;
}

static bool leads_to(const DriveMap *map, int lane, int exit) {
    const Lane *from = &map->lanes[lane];
    bool found = false;
    for (int i = 0; i < from->exit_count; i++) {
        found |= map->exits[from->first_exit + i] == exit;
    }
    return found;
}

// The lanes that an actor could be following at a line, and how well the best of each kind fits.
typedef struct Options {
    int32_t with_light[MOST_LANES_AHEAD], count;
    float red, other_light, no_light; // The least misfit() of each kind, in metres, or FAR.
} Options;

// Fits the lanes that have a light at the line. A light that has turned green since the actor
// passed it no longer counts as red.
static void fit_lanes_with_lights(const Context *context, const World *world, const Doubt *doubt,
                                  Pose pose, Options *options) {
    const DriveMap *map = world->map;
    Vec at = doubt->pose.at;
    double dt = context->config->dt;
    FOR_EACH_BLOCK (block, &map->control_tree, at, LIGHTS_AT_LINE) {
        FOR_EACH_BIT (
            i, wide_bits(wide_less(point_distances(block, at), wide(square(LIGHTS_AT_LINE))))) {
            const Control *control = &map->controls[block->id[i]];
            if (!control->state_count || (i && block->id[i] == block->id[i - 1]) ||
                !control_faces(control, doubt->pose.facing, doubt->ground, LIGHTS_AT_LINE)) {
                continue;
            }
            if (options->count < MOST_LANES_AHEAD) {
                options->with_light[options->count++] = control->lane;
            }
            Vec seen = seen_from(control->pose.facing, sub(at, control->pose.at));
            bool is_red = light_at(world, dt, control, doubt->clock) == (DriveLight)doubt->light &&
                          !lets_pass(control_light(world, dt, control));
            float *best = is_red ? &options->red : &options->other_light;
            if (fabsf(seen.y) < LANES_AT_LINE || spans(control, seen.y)) {
                *best = min_f(*best, misfit(map, control->lane, at, pose));
            }
        }
    }
}

// Whether a lane has a light here, follows one that has, or ends here.
static bool is_under_light(const DriveMap *map, const Options *options, int index, Vec at) {
    const Lane *lane = &map->lanes[index];
    Vec end = map->lane_points[lane->first_point + lane->point_count - 1].pose.at;
    bool found = distance(end, at) < LIGHTS_AT_LINE;
    for (int i = 0; i < options->count; i++) {
        found |= options->with_light[i] == index || leads_to(map, options->with_light[i], index);
    }
    return found;
}

static Options fit_options(const Context *context, const World *world, const Doubt *doubt,
                           Pose pose) {
    const DriveMap *map = world->map;
    Vec at = doubt->pose.at;
    Options options = {.red = FAR, .other_light = FAR, .no_light = FAR};
    fit_lanes_with_lights(context, world, doubt, pose, &options);
    FOR_EACH_BLOCK (block, &map->lane_tree, at, LANES_AT_LINE) {
        WideInt near = wide_less(block_distances(block, at), wide(square(LANES_AT_LINE)));
        FOR_EACH_BIT (i, wide_bits(near & block_on_level(block, doubt->ground))) {
            const LanePoint *point = &map->lane_points[block->id[i]];
            if (dot(point->pose.facing, doubt->pose.facing) > STOP_LINE_COS &&
                !is_under_light(map, &options, point->lane, at)) {
                options.no_light = min_f(options.no_light, misfit(map, point->lane, at, pose));
            }
        }
    }
    return options;
}

// Closes the doubt if it can be settled now, and then returns whether the red light was the
// actor's.
static bool settle_lane(const Context *context, const World *world, Pose pose, Doubt *doubt) {
    bool at_line = doubt->clock == world->state.clock;
    Options fit = fit_options(context, world, doubt, at_line ? doubt->pose : pose);
    float lead = min_f(fit.other_light, fit.no_light) - fit.red;
    if (fit.red == FAR || fabsf(lead) > (at_line ? CLEAR_AT_LINE : CLEAR_BEYOND)) {
        doubt->open = NO_DOUBT;
        return lead > 0;
    }
    // Lanes that never part are one lane, which is stopped unless one of its lights says otherwise.
    doubt->open = distance(pose.at, doubt->pose.at) < LONGEST_DOUBT ? WHICH_LANE : NO_DOUBT;
    return !doubt->open && fit.other_light == FAR && lead > -CLEAR_AT_LINE;
}

// Closes the doubt if it can be settled now, and then returns whether the actor made no right turn.
static bool settle_turn(Pose pose, Doubt *doubt) {
    float to_the_right = cross(pose.facing, doubt->pose.facing);
    float past = distance(pose.at, doubt->pose.at);
    bool turned = to_the_right > TURN_MADE_SIN;
    bool did_not = past > (to_the_right > TURN_BEGUN_SIN ? LONGEST_DOUBT : TURN_BEGUN_BY);
    doubt->open = turned || did_not ? NO_DOUBT : WHICH_TURN;
    return did_not && !turned;
}

// Returns whether it is clear by now that the light was run.
RARE bool settle_doubt(const Context *context, const World *world, Pose pose, Doubt *doubt) {
    if (doubt->open == WHICH_LANE && !settle_lane(context, world, pose, doubt)) {
        return false;
    }
    return !doubt->may_turn || settle_turn(pose, doubt);
}

// Judges the crossing of the stop lines of a block that have a bit in `which`. Returns
// RAN_STOP_SIGN or 0. Crossing at a red light only opens a doubt.
RARE int cross_lines(const Context *context, const World *world, const Actor *actor,
                     const SegmentBlock *block, unsigned which, float range, Doubt *doubt) {
    Vec from = actor->previous.at, to = actor->body.pose.at;
    int found = 0;
    FOR_EACH_BIT (i, which) {
        const Control *control = &world->map->controls[block->id[i]];
        if (!crosses_line(control, from, to) ||
            !control_faces(control, actor->body.pose.facing, actor_ground_z(actor), range)) {
            continue;
        }
        float past = dot(control->pose.facing, sub(to, control->pose.at));
        bool halted = actor->since_halt - past <= STOP_WITHIN;
        DriveLight light = control_light(world, context->config->dt, control);
        bool red_comes_first = doubt->open && doubt->light == DRIVE_RED;
        if (!control->state_count) {
            found |= halted ? 0 : RAN_STOP_SIGN;
        } else if (light == DRIVE_RED ||
                   (light == DRIVE_FLASHING_RED && !halted && !red_comes_first)) {
            Vec at = lerp(to, from, past / max_f(dot(control->pose.facing, sub(to, from)), 1e-6f));
            *doubt = (Doubt){WHICH_LANE,         halted && control->right_on_red,
                             world->state.clock, {at, actor->body.pose.facing},
                             control->z,         light};
        }
    }
    return found;
}

INLINE int find_violations(const Context *context, const World *world, Actor *actor, Doubt *doubt) {
    Vec at = actor->body.pose.at;
    float range = distance(actor->previous.at, at) + LONGEST_LINE_REACH;
    int found = 0;
    FOR_EACH_BLOCK_OF (block, walk_vicinity(&world->map->control_tree, at, range,
                                            &actor->near_lines, LINE_SEARCH_STRIDE)) {
        // A block holds a metre of each line's lane, which shows roughly how far the actor is past
        // the line.
        Vecs line = vecs_load(block->ax, block->ay), off = vecs_sub(vecs(at), line);
        Wide past = vecs_dot(off, vecs_sub(vecs_load(block->bx, block->by), line));
        unsigned near =
            wide_bits(wide_less(vecs_dot(off, off), wide(square(range))) &
                      wide_less(wide_abs(past), wide(range - LONGEST_LINE_REACH + 0.1f)));
        if (near && actor->type != DRIVE_PEDESTRIAN) {
            found |= cross_lines(context, world, actor, block, near, range, doubt);
        }
    }
    if (doubt->open && settle_doubt(context, world, actor->body.pose, doubt)) {
        found |= doubt->light == DRIVE_RED ? RAN_RED_LIGHT : RAN_STOP_SIGN;
    }
    return found;
}

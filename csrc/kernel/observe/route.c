// The route block: the bends, speed limits and stop lines along the way ahead, and the objects that
// are on that way or about to cross it. It shows nothing of what others intend.
//
// Units are metres and seconds.

#define SHORTEST_VIEW 36.0f    // The way is sampled over this distance,
#define VIEW_SECONDS 3.5f      // plus what the agent drives in this time.
#define VIEWED_CORNERING 2.5f  // A bend's speed is that of this lateral acceleration,
#define VIEWED_YAW_RATE 0.8f   // or of this many radians a second.
#define VIEWED_SLOWING 1.5f    // A speed that is due further on is reached by braking this hard.
#define CORRIDOR_MARGIN 0.25f  // The corridor is this much wider than the agent, on either side.
#define PARKED_MARGIN 0.08f    // For what stands, it is only this much wider.
#define CORRIDOR_RUN 16.0f     // It leads from the agent onto its lane within this distance.
#define FORECAST_SECONDS 4.0f  // Others are expected to keep their speed for this long.
#define METRES_PER_MARGIN 8.0f // A second between two passages is as reassuring as this distance.
#define WIDEST_CHANGE 5.0f     // The next lane is at most this far aside.
#define IN_LINE 2.0f           // One who is behind and this near to the agent's line follows it.

#define SLIP_SECONDS 0.2f  // The slip that is shown is meant to be held this long.
#define AHEAD_OF_TURN 1.0f // One who turns is expected to head where it will after this long.
#define WAVERING 0.1f      // It takes more radians a second than this to be turning.
#define SHARPEST_TURN 0.6f

static const float VIEW_POINTS[] = {3, 6, 15, 22}; // The lane block has points at 10 and 30 m.
static const float KERB_POINTS[] = {0, 2, 4, 7};

typedef struct WayAhead {
    Path path;
    float offset;              // The agent is this far to the left of the path.
    float change, change_from; // From there on, it should move this far to the left.
} WayAhead;

INLINE void sample_itinerary(const DriveMap *map, const Itinerary *itinerary, float ground,
                             Path *path) {
    int index = 0;
    float start = 0;
    const LanePoint *point = NULL;
    for (int i = 0; i <= PATH_STEPS; i++) {
        float s = itinerary->s + (float)i * path->spacing;
        while (index + 1 < itinerary->count && s > start + itinerary->stretches[index].length) {
            start += itinerary->stretches[index++].length;
            point = NULL;
        }
        const Stretch *stretch = &itinerary->stretches[index];
        Vec at = add(stretch->start, scale(stretch->along, s - start));
        path->speed_limit[i] = LIMIT_OFF_LANES;
        if (itinerary->lanes[index] >= 0) {
            const Lane *lane = &map->lanes[itinerary->lanes[index]];
            float on_lane = stretch->from + s - start;
            point = point && on_lane < point[1].s ? point : lane_segment(map, lane, on_lane);
            at = segment_pose(point, on_lane).at;
            ground = point->z;
            path->speed_limit[i] = lane->speed_limit;
        }
        at = add(at, shift_at(stretch, s - start));
        path->x[i] = at.x;
        path->y[i] = at.y;
        path->z[i] = ground;
    }
}

// Off all lanes, the way is the straight line to the goal.
INLINE void sample_way(const Context *context, const DriveMap *map, const Actor *actor,
                       WayAhead *way) {
    const Trip *trip = trip_of(context, actor);
    const Route *route = shown_route(context, actor);
    Path *path = &way->path;
    float view = SHORTEST_VIEW + VIEW_SECONDS * max_f(actor->body.speed, 0);
    path->spacing = min_f(view, MAX_PATH_LENGTH) / PATH_STEPS;
    way->offset = trip ? trip->itinerary.offset : route->count ? route->offset : 0;
    way->change = way->change_from = 0;
    if (trip) {
        sample_itinerary(map, &trip->itinerary, actor_ground_z(actor), path);
    } else if (route->count) {
        sample_route(map, route, 1, &(Swerve){0}, path);
    } else {
        Pose pose = actor->body.pose;
        Vec stride = scale(unit(sub(actor->goal, pose.at), pose.facing), path->spacing);
        for (int i = 0; i <= PATH_STEPS; i++) {
            path->x[i] = pose.at.x + (float)i * stride.x;
            path->y[i] = pose.at.y + (float)i * stride.y;
            path->z[i] = actor_ground_z(actor);
            path->speed_limit[i] = LIMIT_OFF_LANES;
        }
    }
    find_directions(path);
    if (!trip && route->count && route->change_side) {
        float s = max_f(route->s, route->change_from) + 0.01f;
        Beside beside = route_beside(map, route, s, route->change_side);
        if (beside.neighbor) {
            const Lane *other = &map->lanes[beside.neighbor->other];
            Pose there = segment_pose(lane_segment(map, other, beside.s), beside.s);
            way->change = cross(there.facing, sub(there.at, route_spot(map, route, s).pose.at));
            way->change_from = s - route->s;
        }
    }
}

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
// is too coarse for that.
INLINE float slip_onto_line(const Context *context, const DriveMap *map, const Actor *actor,
                            const Path *path) {
    const Trip *trip = trip_of(context, actor);
    const Route *route = shown_route(context, actor);
    float speed = max_f(actor->body.speed, 0), travel = SLIP_SECONDS * speed;
    Line line = trip ? line_on_itinerary(map, &trip->itinerary) : line_to_take(map, actor, route);
    float ahead = travel + line.cut_in;
    Vec target = trip           ? waypoint_at(map, &trip->itinerary, trip->itinerary.s + ahead).at
                 : route->count ? route_spot(map, route, route->s + ahead).pose.at
                                : path_point(path, ahead);
    Vec aim = steering_aim(actor->body.pose, speed, travel, path_pose(path, 0).at, target, line);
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

INLINE float closeness_of(float gap) {
    return CLOSENESS_SCALE / (CLOSENESS_SCALE + max_f(gap, 0));
}

// The braking that sheds `speed` within a gap.
INLINE float braking_within(float gap, float speed) {
    return square(max_f(speed, 0)) / (2 * max_f(gap, 0.1f));
}

INLINE void observe_line(const Context *context, const World *world, const Actor *actor,
                         const Path *path, float *out) {
    LineAsker asker = asker_on_own_lanes(context, world, actor);
    // At a fork, the judge rules seconds after the line. A learner has to see that coming.
    const Doubt *doubt = &actor->conduct.doubt;
    out[ROUTE_past_red] = doubt->open && has_red_line(&asker, doubt->pose, -1, 1);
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

INLINE Wide wide_ease(Wide share) {
    share = wide_clamp(share, 0, 1);
    return share * share * (3 - 2 * share);
}

// Moves the path to where the agent will drive: from its own place onto its lane, and then `change`
// metres to the left.
INLINE void make_corridor(const WayAhead *way, float change, Path *corridor) {
    const Path *path = &way->path;
    *corridor = *path;
    corridor->cos[PATH_STEPS] = path->cos[PATH_STEPS - 1];
    corridor->sin[PATH_STEPS] = path->sin[PATH_STEPS - 1];
    for (int i = 0; i <= PATH_STEPS; i += VECTOR_WIDTH) {
        Wide ahead = __builtin_convertvector(WIDE_INDICES + i, Wide) * path->spacing;
        Wide left = way->offset * (1 - wide_ease(ahead / CORRIDOR_RUN)) +
                    change * wide_ease((ahead - way->change_from) / CORRIDOR_RUN);
        wide_store(corridor->x + i, wide_load(path->x + i) - left * wide_load(corridor->sin + i));
        wide_store(corridor->y + i, wide_load(path->y + i) + left * wide_load(corridor->cos + i));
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

// Where and when an object is in the corridor.
typedef struct Meeting {
    bool happens;
    Body body;
    float gap; // The agent can drive this far until it is there.
    float enters, leaves;
    float rank; // The least is the most pressing.
} Meeting;

// The first stretch of the corridor that a moving object will pass through.
INLINE Meeting crossing_of(const Path *path, Vec half, const Body *other, float ground) {
    Vec other_half = half_size(other), facing = other->pose.facing;
    float stretch = 0.5f * path->spacing;
    for (int i = 0; i < PATH_STEPS; i += VECTOR_WIDTH) {
        Vecs direction = vecs_load(path->cos + i, path->sin + i);
        Vecs middle =
            vecs_add(vecs_load(path->x + i, path->y + i), vecs_scale(direction, wide(stretch)));
        Vecs off = vecs_sub(middle, vecs(other->pose.at));
        Vecs turn = vecs_seen_from(direction, vecs(facing));
        Wide along = wide_abs(turn.x), across = wide_abs(turn.y);
        WideInt hit = wide_less(wide_abs(vecs_cross(vecs(facing), off)),
                                other_half.y + across * stretch + along * half.y) &
                      wide_less(wide_abs(wide_load(path->z + i) - ground), wide(LEVEL_GAP));
        if (!wide_bits(hit)) {
            continue;
        }
        Vecs seen = vecs_seen_from(direction, off), velocity = vecs_scale(turn, wide(other->speed));
        Wide enters = wide(0), leaves = wide(2 * FORECAST_SECONDS);
        Wide reach = along * other_half.x + across * other_half.y;
        clip_times(seen.y, velocity.y, half.y + across * other_half.x + along * other_half.y,
                   &enters, &leaves);
        Wide clears = leaves; // It has left the corridor then, and not only this stretch.
        clip_times(seen.x, velocity.x, stretch + reach, &enters, &leaves);
        hit &= wide_less(enters, wide_min(leaves, wide(FORECAST_SECONDS)));
        FOR_EACH_BIT (k, wide_bits(hit)) {
            float into = stretch - seen.x[k] + velocity.x[k] * enters[k] - reach[k];
            float ahead = (float)(i + (int)k) * path->spacing + clamp_f(into, 0, path->spacing);
            return (Meeting){true, *other, ahead - half.x, enters[k], clears[k], 0};
        }
    }
    return (Meeting){0};
}

INLINE void store_meeting(const Path *path, const Body *own, Meeting meeting, float *out) {
    const Body *other = &meeting.body;
    Pose there = path_pose(path, path_index(path, meeting.gap + 0.5f * own->length));
    Vec velocity = scale(seen_from(there.facing, other->pose.facing), other->speed);
    float arrives = meeting.gap / max_f(own->speed, 1);
    const float values[ROUTE_OBJECT_SIZE] = {
        [ROUTE_OBJECT_closeness] = closeness_of(meeting.gap),
        [ROUTE_OBJECT_braking] = braking_within(meeting.gap - 1, own->speed - max_f(velocity.x, 0)),
        [ROUTE_OBJECT_enters_in] = meeting.enters,
        [ROUTE_OBJECT_enters_after] = meeting.enters - arrives,
        [ROUTE_OBJECT_leaves_after] = meeting.leaves - arrives,
        [ROUTE_OBJECT_speed_along] = velocity.x,
        [ROUTE_OBJECT_speed_across] = velocity.y,
        [ROUTE_OBJECT_aside] = cross(there.facing, sub(other->pose.at, there.at)),
    };
    Wide slot = wide_load(values) * (Wide){ROUTE_OBJECT_FEATURES(INVERSE_SCALE)};
    wide_store(out, wide_clamp(slot, -1, 1));
}

// Whether a road user comes up from behind, in the agent's own lane.
INLINE bool is_follower(Pose ego, const Body *other) {
    Vec off = sub(other->pose.at, ego.at), seen = seen_from(ego.facing, off);
    return seen.x < 0 && dot(ego.facing, other->pose.facing) > FORWARD_COS &&
           min_f(fabsf(seen.y), fabsf(cross(other->pose.facing, off))) < IN_LINE;
}

// The direction in which a member of the crowd is expected to go.
INLINE Vec expected_course(const Context *context, const World *world, int slot) {
    const Body *body = &context->scratch.crowd.bodies[slot];
    if (fabsf(body->speed) <= STANDING_SPEED) {
        return body->pose.facing;
    }
    float rate = cross(previous_pose(context, world, slot).facing, body->pose.facing) /
                 (float)context->config->dt;
    float turn = copysignf(clamp_f(fabsf(rate) - WAVERING, 0, SHARPEST_TURN), rate) * AHEAD_OF_TURN;
    return rotate(body->pose.facing, (Vec){sqrtf(1 - square(turn)), turn});
}

// The first slot is for the nearest object in the corridor `kept`, which changes no lane. The
// others are for those that are in `path` or will be, the most pressing first. Both may be the
// same.
INLINE void observe_meetings(Context *context, const World *world, int slot, const Path *kept,
                             const Path *path, float *out) {
    const Actor *actor = &world->actors[slot];
    const Body *own = &actor->body;
    Hull hull = path_hull(
        path, add(half_size(own), (Vec){0, path == kept ? CORRIDOR_MARGIN : WIDEST_CHANGE}));
    Meeting meetings[ROUTE_OBJECT_SLOTS + 1] = {{.rank = FAR}, {.rank = FAR}, {.rank = FAR}};
    Percepts seen = sense_centres(context, world, slot, SENSE_RANGE);
    FOR_EACH_FOUND (near, context, seen.count) {
        const Body *other = &seen.bodies[near];
        Vec other_half = half_size(other);
        float run = 0.5f * FORECAST_SECONDS * other->speed, ground = other->z - actor->ground.lift;
        Body going = *other;
        going.pose.facing = expected_course(context, world, near);
        Pose swept = {add(other->pose.at, scale(going.pose.facing, run)), going.pose.facing};
        Vec swept_half = add(other_half, (Vec){fabsf(run), SHARPEST_TURN * other_half.x});
        if (!boxes_overlap(hull.pose, hull.half, swept, swept_half) ||
            is_follower(own->pose, other)) {
            continue;
        }
        Vec half =
            add(half_size(own),
                (Vec){0, fabsf(other->speed) > STANDING_SPEED ? CORRIDOR_MARGIN : PARKED_MARGIN});
        float gap = path_clearance(kept, half, other->pose, other_half, ground);
        if (gap < FAR) {
            if (gap < meetings[0].rank) {
                meetings[0] = (Meeting){true, *other, gap, 0, 2 * FORECAST_SECONDS, gap};
            }
            continue;
        }
        gap = path == kept ? FAR : path_clearance(path, half, other->pose, other_half, ground);
        Meeting next = gap < FAR ? (Meeting){true, *other, gap, 0, 2 * FORECAST_SECONDS, 0}
                       : fabsf(other->speed) > STANDING_SPEED
                           ? crossing_of(path, half, &going, ground)
                           : (Meeting){0};
        if (!next.happens) {
            continue;
        }
        float pace = 1 / max_f(own->speed, 2), arrives = next.gap * pace,
              passes = arrives + (own->length + other->width) * pace;
        next.rank = next.gap + METRES_PER_MARGIN *
                                   max_f(max_f(next.enters - passes, arrives - next.leaves), 0);
        int place = ROUTE_OBJECT_SLOTS;
        for (; place > 1 && next.rank < meetings[place - 1].rank; place--) {
            meetings[place] = meetings[place - 1];
        }
        meetings[place] = next;
    }
    for (int i = 0; i < ROUTE_OBJECT_SLOTS; i++, out += ROUTE_OBJECT_SIZE) {
        if (meetings[i].happens) {
            store_meeting(path, own, meetings[i], out);
        } else {
            wide_store(out, wide(0));
        }
    }
}

static void observe_route(Context *context, const World *world, int slot, float *row) {
    const Actor *actor = &world->actors[slot];
    float values[ROUTE_SIZE] = {0};
    WayAhead way;
    sample_way(context, world->map, actor, &way);
    observe_shape(&way.path, actor->body.pose, values);
    values[ROUTE_needed_slip] = slip_onto_line(context, world->map, actor, &way.path);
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

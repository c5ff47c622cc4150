// The objects that are on the way ahead or about to cross it. Nothing shows what they intend.
//
// Units are metres and seconds.

#define CORRIDOR_MARGIN 0.25f  // The corridor is this much wider than the agent, on either side.
#define PARKED_MARGIN 0.08f    // For what stands, it is only this much wider.
#define FORECAST_SECONDS 4.0f  // Others are expected to keep their speed for this long.
#define METRES_PER_MARGIN 8.0f // A second between two passages is as reassuring as this distance.
#define WIDEST_CHANGE 5.0f     // The next lane is at most this far aside.
#define IN_LINE 2.0f           // One who is behind and this near to the agent's line follows it.

#define AHEAD_OF_TURN 1.0f // One who turns is expected to head where it will after this long.
#define WAVERING 0.1f      // It takes more radians a second than this to be turning.
#define SHARPEST_TURN 0.6f // Nobody is expected to turn by more radians a second than this.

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

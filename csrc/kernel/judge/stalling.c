// Stalling: an agent stands on a free road, with no light, sign or road user to wait for.

#define MOST_JUNCTION_PIECES 6 // A crossing lane is looked for through so many lanes ahead.
#define STALL_SECONDS 10.0     // An agent has stalled once it has stood this long without a reason.
#define SIGN_SECONDS 20.0      // A stop sign is a reason to stand for at most this long.
#define TURN_SECONDS 10.0      // So is one who stands at the same junction, and may go first.

// In metres.
#define MOVED_ON 2.0f        // A halt is over once the agent is this far from where it began.
#define LINE_AHEAD 25.0f     // A stop line this near may be what the agent is waiting at.
#define BLOCKED_AHEAD 12.0f  // The road is not free if something is this near to the agent's nose.
#define JUNCTION_AHEAD 18.0f // An agent this near to a crossing lane may have to give way.
#define GIVING_WAY_RANGE 45.0f // It then waits for any road user that is this near.

static bool waits_at_a_line(const Context *context, const World *world, const Actor *actor,
                            double seconds) {
    Pose pose = actor->body.pose;
    FOR_EACH_BLOCK (block, &world->map->control_tree, pose.at, LINE_AHEAD) {
        FOR_EACH_BIT (
            i, wide_bits(wide_less(point_distances(block, pose.at), wide(square(LINE_AHEAD))))) {
            const Control *control = &world->map->controls[block->id[i]];
            Vec seen = seen_from(control->pose.facing, sub(pose.at, control->pose.at));
            double dt = context->config->dt;
            bool holds = acts_as_stop_sign(world, dt, control)
                             ? seconds <= SIGN_SECONDS
                             : !lets_pass(control_light(world, dt, control));
            if (holds && seen.x < actor->body.length &&
                fabsf(seen.y) < LONGEST_LINE_REACH - 0.3f * seen.x &&
                control_faces(control, pose.facing, actor_ground_z(actor), LINE_AHEAD)) {
                return true;
            }
        }
    }
    return false;
}

// Whether a lane crosses or joins another between two places on it.
static bool meets_a_lane(const DriveMap *map, const Lane *lane, float from, float to) {
    bool found = false;
    FOR_EACH_OF (Conflict, conflict, map, lane) {
        found |= conflict->from < to && conflict->to > from;
    }
    return found;
}
// The same from a lane's start, and on through `depth` more lanes, as junctions come in pieces.
static bool meets_beyond(const DriveMap *map, const Lane *lane, float to, int depth) {
    bool found = meets_a_lane(map, lane, -FORK_RANGE, to);
    for (int i = 0; i < lane->exit_count && depth && to > lane->length && !found; i++) {
        found = meets_beyond(map, &map->lanes[map->exits[lane->first_exit + i]], to - lane->length,
                             depth - 1);
    }
    return found;
}

// On a shared road, an agent may have to give way to anyone nearby.
typedef enum RoadAhead { PLAIN_ROAD, SHARED_ROAD, END_OF_ROAD } RoadAhead;

// The road is shared in and before a junction, and for a car that has yet to join a lane.
static RoadAhead road_ahead(const DriveMap *map, const Actor *actor) {
    const LanePoint *point =
        map_nearest_lane(map, actor->body.pose, actor_ground_z(actor), ON_ROUTE, HEADING_COST);
    if (!point) {
        return SHARED_ROAD;
    }
    const Lane *lane = &map->lanes[point->lane];
    float s = segment_nearest_s(point, actor->body.pose.at),
          beyond = s + JUNCTION_AHEAD - lane->length;
    bool shared = meets_a_lane(map, lane, s, s + JUNCTION_AHEAD);
    for (int i = 0; i < lane->exit_count && beyond > -FORK_RANGE; i++) {
        shared |= meets_beyond(map, &map->lanes[map->exits[lane->first_exit + i]], beyond,
                               MOST_JUNCTION_PIECES);
    }
    return !lane->exit_count && beyond > 0 ? END_OF_ROAD : shared ? SHARED_ROAD : PLAIN_ROAD;
}

static bool waits_for_someone(const Context *context, const World *world, int slot, bool gives_way,
                              double seconds) {
    const Crowd *crowd = &context->scratch.crowd;
    const Body *body = &crowd->bodies[slot];
    Pose strip = {
        add(body->pose.at, scale(body->pose.facing, 0.5f * (BLOCKED_AHEAD + body->length))),
        body->pose.facing};
    Vec strip_half = {0.5f * BLOCKED_AHEAD, 0.5f * body->width + 0.3f};
    FOR_EACH_FOUND (near, context, find_near(context, slot, body->pose.at, GIVING_WAY_RANGE)) {
        const Body *other = &crowd->bodies[near];
        Vec seen = seen_from(body->pose.facing, sub(other->pose.at, body->pose.at));
        float alignment = dot(body->pose.facing, other->pose.facing);
        if (fabsf(ground_of(context, world, near) - ground_of(context, world, slot)) >
            LEVEL_GAP + STEEPEST_ROAD * norm(seen)) {
            continue;
        }
        bool is_parked = near >= world->actor_count &&
                         world->map->objects[crowd->id[near]].flags & OBJECT_PARKED;
        // Roads bend, so those who are on their way count within a widening cone.
        bool leads = seen.x > 0 && seen.x < BLOCKED_AHEAD + 0.5f * (body->length + other->length) &&
                     fabsf(seen.y) < 2 + 0.5f * seen.x && alignment > -OPPOSED_COS;
        // Two who stand must not excuse each other for good. One who faces away blocks an exit.
        bool faces_away = dot(other->pose.facing, sub(other->pose.at, body->pose.at)) > 0;
        bool goes_first = fabsf(other->speed) >= HALT_SPEED ||
                          (seen.x >= 0 && (faces_away || seconds <= TURN_SECONDS));
        if (boxes_overlap(strip, strip_half, other->pose, half_size(other)) ||
            (!is_parked && (leads || (gives_way && goes_first)))) {
            return true;
        }
    }
    return false;
}

RARE bool has_reason_to_stand(const Context *context, const World *world, int slot,
                              double seconds) {
    const Actor *actor = &world->actors[slot];
    RoadAhead road = road_ahead(world->map, actor);
    return road == END_OF_ROAD || waits_at_a_line(context, world, actor, seconds) ||
           waits_for_someone(context, world, slot, road == SHARED_ROAD, seconds);
}

// Whether an agent has just stood for STALL_SECONDS without a reason. A reason is looked for once a
// second. It stops the count without undoing it, so that passing traffic excuses nobody for good.
INLINE bool has_just_stalled(const Context *context, const World *world, int slot, Halt *halt) {
    const Actor *actor = &world->actors[slot];
    double dt = context->config->dt;
    if (halt->steps && distance(halt->at, actor->body.pose.at) > MOVED_ON) {
        *halt = (Halt){0};
    }
    if (fabsf(actor->body.speed) >= HALT_SPEED || actor->type == DRIVE_PEDESTRIAN) {
        halt->has_reason = false;
        return false;
    }
    halt->at = halt->steps++ ? halt->at : actor->body.pose.at;
    int stride = (int)(1 / dt + 0.5), enough = (int)(STALL_SECONDS / dt + 0.5);
    // In a shorter episode nobody can stall, and only the route task asks for the reason.
    if (halt->steps % stride || (world->time_limit < enough && !context->trips)) {
        return false;
    }
    halt->has_reason = has_reason_to_stand(context, world, slot, halt->steps * dt);
    if (halt->has_reason || halt->idle_steps >= enough) {
        return false;
    }
    halt->idle_steps += stride;
    return halt->idle_steps >= enough;
}

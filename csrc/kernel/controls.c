// Stop lines: who has run one, and which ones an agent sees.

#define STOP_LINE_HALF_WIDTH 1.75f
#define STOP_LINE_COS 0.5f
#define STOP_WITHIN 10.0f // a halt counts for a sign if the centre is this near to its line
#define CONTROL_SIZE 8

// Whether a stop line is meant for someone with this heading, on this level.
INLINE bool control_faces(const Control *control, Vec facing, float ground, float away) {
    return dot(control->pose.facing, facing) > STOP_LINE_COS &&
           fabsf(control->z - ground) < LEVEL_GAP + 0.1f * away;
}

enum { PASSED_LIGHT = 4 }; // beside the violations

// What the actor did at some stop lines of a block.
RARE int cross_lines(const Context *context, const World *world, const Actor *actor,
                     const SegmentBlock *block, unsigned which, float range) {
    int found = 0;
    FOR_EACH_LANE (i, which) {
        const Control *control = &world->map->controls[block->id[i]];
        Vec before = seen_from(control->pose.facing, sub(actor->previous.at, control->pose.at));
        Vec after = seen_from(control->pose.facing, sub(actor->body.pose.at, control->pose.at));
        if (!(before.x < 0 && after.x >= 0) ||
            fabsf(lerp(before, after, before.x / (before.x - after.x)).y) > STOP_LINE_HALF_WIDTH ||
            !control_faces(control, actor->body.pose.facing, actor_ground_z(actor), range)) {
            continue;
        }
        if (!control->state_count) {
            found |= actor->since_halt - after.x > STOP_WITHIN ? RAN_STOP_SIGN : 0;
        } else {
            bool is_red = control_light(world, context->config->dt, control) == DRIVE_RED;
            found |= is_red ? RAN_RED_LIGHT : PASSED_LIGHT;
        }
    }
    return found;
}

// Lanes that fork share a stop line, and the turn is not yet known there. So a light is run only
// if every line that the centre crosses is red.
INLINE int find_violations(const Context *context, const World *world, const Actor *actor) {
    Vec at = actor->body.pose.at;
    float range = distance(actor->previous.at, at) + STOP_LINE_HALF_WIDTH;
    int found = 0;
    FOR_EACH_BLOCK (block, &world->map->control_tree, at, range) {
        unsigned near = wide_bits(wide_less(point_distances(block, at), wide(square(range))));
        if (near && actor->type != DRIVE_PEDESTRIAN) {
            found |= cross_lines(context, world, actor, block, near, range);
        }
    }
    return found & PASSED_LIGHT ? found & RAN_STOP_SIGN : found;
}

typedef struct SeenControl {
    float away;
    int32_t index, state; // DriveLight, or 4 for a sign
} SeenControl;

// Sorts some stop lines of a block into the `count` seen so far, and returns the new count.
RARE int see_lines(const Context *context, const World *world, const Actor *actor,
                   const SegmentBlock *block, unsigned which, SeenControl *seen, int count) {
    const Control *controls = world->map->controls;
    Pose ego = actor->body.pose;
    FOR_EACH_LANE (i, which) {
        const Control *control = &controls[block->id[i]];
        SeenControl next = {distance(control->pose.at, ego.at), block->id[i], 4};
        if (!control_faces(control, ego.facing, actor_ground_z(actor), next.away) ||
            dot(control->pose.facing, sub(control->pose.at, ego.at)) <= 0) {
            continue;
        }
        if (control->state_count) {
            next.state = (int32_t)control_light(world, context->config->dt, control);
        }
        // Lanes that fork from one line take one slot for each colour that they show.
        bool repeats = next.state == DRIVE_UNKNOWN;
        for (int k = 0; k < count; k++) {
            repeats |= seen[k].away == next.away && seen[k].state == next.state &&
                       controls[seen[k].index].pose.at.x == control->pose.at.x &&
                       controls[seen[k].index].pose.at.y == control->pose.at.y;
        }
        if (repeats) {
            continue;
        }
        int place = count;
        for (; place > 0 && next.away < seen[place - 1].away; place--) {
            seen[place] = seen[place - 1];
        }
        seen[place] = next;
        count = min_i(count + 1, context->config->max_controls);
    }
    return count;
}

// The nearest stop lines that face the agent and that it has not passed.
INLINE void observe_controls(const Context *context, const World *world, const Actor *actor,
                             float *out) {
    const DriveMap *map = world->map;
    Pose ego = actor->body.pose;
    int slots = context->config->max_controls, count = 0;
    SeenControl seen[DRIVE_MAX_CONTROL_SLOTS + 1];
    FOR_EACH_BLOCK (block, &map->control_tree, ego.at, SENSE_RANGE) {
        Vecs at = vecs_load(block->ax, block->ay), off = vecs_sub(at, vecs(ego.at));
        Vecs rough_facing = vecs_sub(vecs_load(block->bx, block->by), at);
        unsigned near = wide_bits(
            wide_less(vecs_dot(off, off), wide(square(SENSE_RANGE))) &
            wide_less(wide(0), vecs_dot(off, vecs(ego.facing))) &
            wide_less(wide(STOP_LINE_COS - 0.05f), vecs_dot(rough_facing, vecs(ego.facing))));
        if (near) {
            count = see_lines(context, world, actor, block, near, seen, count);
        }
    }
    clear_slots(out, 0, slots);
    for (int k = 0; k < count; k++) {
        Pose line = map->controls[seen[k].index].pose;
        Vec at = scale(seen_from(ego.facing, sub(line.at, ego.at)), 0.01f);
        Vec facing = seen_from(ego.facing, line.facing);
        Wide slot = {at.x, at.y, facing.x, facing.y};
        wide_store(out + k * CONTROL_SIZE, wide_clamp(slot, -1, 1));
        out[k * CONTROL_SIZE + 3 + seen[k].state] = 1;
    }
}

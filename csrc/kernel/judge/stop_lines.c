// Who has run a red light or a stop sign.

#define STOP_LINE_HALF_WIDTH 1.75f
#define STOP_LINE_COS 0.5f
#define STOP_WITHIN 10.0f // a halt counts for a sign if the centre is this near to its line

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
    FOR_EACH_BIT (i, which) {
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

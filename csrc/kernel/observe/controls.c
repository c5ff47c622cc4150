// The stop lines that an agent sees.

typedef struct SeenControl {
    float away;
    int32_t index, state; // the feature that shows its colour, or that it is a sign
} SeenControl;

enum { NOT_SHOWN = -1 };
static const int32_t LIGHT_FEATURES[] = {
    [DRIVE_UNKNOWN] = NOT_SHOWN,
    [DRIVE_RED] = CONTROL_red,
    [DRIVE_YELLOW] = CONTROL_yellow,
    [DRIVE_GREEN] = CONTROL_green,
    [DRIVE_FLASHING_RED] = CONTROL_stop_sign,
    [DRIVE_FLASHING_YELLOW] = NOT_SHOWN,
};

// Sorts some stop lines of a block into the `count` seen so far, and returns the new count.
RARE int see_lines(const Context *context, const World *world, const Actor *actor,
                   const SegmentBlock *block, unsigned which, SeenControl *seen, int count) {
    const Control *controls = world->map->controls;
    Pose ego = actor->body.pose;
    FOR_EACH_BIT (i, which) {
        const Control *control = &controls[block->id[i]];
        SeenControl next = {distance(control->pose.at, ego.at), block->id[i], CONTROL_stop_sign};
        if ((count == context->layout.controls.repeats && next.away >= seen[count - 1].away) ||
            !control_faces(control, ego.facing, actor_ground_z(actor), next.away) ||
            dot(control->pose.facing, sub(control->pose.at, ego.at)) <= 0) {
            continue;
        }
        if (control->state_count) {
            next.state = LIGHT_FEATURES[control_light(world, context->config->dt, control)];
        }
        // Lanes that fork from one line take one slot for each colour that they show.
        bool repeats = next.state == NOT_SHOWN;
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
        count = min_i(count + 1, context->layout.controls.repeats);
    }
    return count;
}

// The nearest stop lines that face the agent and that it has not passed.
INLINE void observe_controls(const Context *context, const World *world, Actor *actor, float *out) {
    const DriveMap *map = world->map;
    Pose ego = actor->body.pose;
    int slots = context->layout.controls.repeats, count = 0;
    SeenControl seen[DRIVE_MAX_CONTROL_SLOTS + 1];
    FOR_EACH_BLOCK_OF (block, walk_vicinity(&map->control_tree, ego.at, SENSE_RANGE,
                                            &actor->lines_in_sight, LINE_SEARCH_STRIDE)) {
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
    clear_slots((Slots){out, false}, 0, slots);
    for (int k = 0; k < count; k++) {
        Pose line = map->controls[seen[k].index].pose;
        Vec at = scale(seen_from(ego.facing, sub(line.at, ego.at)), PER_UNIT(CONTROL_x));
        Vec facing = seen_from(ego.facing, line.facing);
        Wide slot = {at.x, at.y, facing.x, facing.y};
        wide_store(out + k * CONTROL_SIZE, wide_clamp(slot, -1, 1));
        out[k * CONTROL_SIZE + seen[k].state] = 1;
    }
}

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

// Lanes that fork share a stop line, and the turn is not yet known there. So a light is run only
// if every line that the centre crosses is red.
static int find_violations(const Context *context, const World *world, const Actor *actor) {
    const DriveMap *map = world->map;
    int found = 0;
    bool allowed = false;
    Vec from = actor->previous.at, to = actor->body.pose.at;
    if (!map->header.count.controls || actor->type == DRIVE_PEDESTRIAN) {
        return found;
    }
    float range = distance(from, to) + STOP_LINE_HALF_WIDTH;
    FOR_EACH_BLOCK (block, &map->control_tree, to, range) {
        FOR_EACH_LANE (i, wide_bits(wide_less(point_distances(block, to), wide(square(range))))) {
            const Control *control = &map->controls[block->id[i]];
            Vec before = seen_from(control->pose.facing, sub(from, control->pose.at));
            Vec after = seen_from(control->pose.facing, sub(to, control->pose.at));
            if (!(before.x < 0 && after.x >= 0) ||
                fabsf(lerp(before, after, before.x / (before.x - after.x)).y) >
                    STOP_LINE_HALF_WIDTH ||
                !control_faces(control, actor->body.pose.facing, actor_ground_z(actor), range)) {
                continue;
            }
            if (!control->state_count) {
                found |= actor->since_halt - after.x > STOP_WITHIN ? RAN_STOP_SIGN : 0;
            } else if (control_light(world, context->config->dt, control) == DRIVE_RED) {
                found |= RAN_RED_LIGHT;
            } else {
                allowed = true;
            }
        }
    }
    return allowed ? found & ~RAN_RED_LIGHT : found;
}

typedef struct SeenControl {
    float away;
    int32_t index, state; // DriveLight, or 4 for a sign
} SeenControl;

// The nearest stop lines that face the agent and that it has not passed.
static void observe_controls(const Context *context, const World *world, const Actor *actor,
                             float *out) {
    const DriveMap *map = world->map;
    Pose ego = actor->body.pose;
    int slots = context->config->max_controls, count = 0;
    SeenControl seen[DRIVE_MAX_CONTROL_SLOTS + 1];
    FOR_EACH_BLOCK (block, &map->control_tree, ego.at, SENSE_RANGE) {
        Wide dx = wide_load(block->ax) - ego.at.x, dy = wide_load(block->ay) - ego.at.y;
        Wide distances = dx * dx + dy * dy;
        WideInt near = wide_less(distances, wide(square(SENSE_RANGE))) &
                       wide_less(wide(0), dx * ego.facing.x + dy * ego.facing.y);
        FOR_EACH_LANE (i, wide_bits(near)) {
            const Control *control = &map->controls[block->id[i]];
            SeenControl next = {sqrtf(distances[i]), block->id[i], 4};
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
                           map->controls[seen[k].index].pose.at.x == control->pose.at.x &&
                           map->controls[seen[k].index].pose.at.y == control->pose.at.y;
            }
            if (repeats) {
                continue;
            }
            int place = count;
            for (; place > 0 && next.away < seen[place - 1].away; place--) {
                seen[place] = seen[place - 1];
            }
            seen[place] = next;
            count = min_i(count + 1, slots);
        }
    }
    for (int k = 0; k < slots; k++) {
        Wide slot = wide(0);
        if (k < count) {
            Pose line = map->controls[seen[k].index].pose;
            Vec at = scale(seen_from(ego.facing, sub(line.at, ego.at)), 0.01f);
            Vec facing = seen_from(ego.facing, line.facing);
            int state = seen[k].state;
            slot = (Wide){at.x,       at.y,       facing.x,   facing.y,
                          state == 1, state == 2, state == 3, state == 4};
        }
        wide_store(out + k * CONTROL_SIZE, wide_clamp(slot, -1, 1));
    }
}

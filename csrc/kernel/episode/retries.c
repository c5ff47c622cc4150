// Going back to just before an incident, so that a driver in training meets it again.
//
// Under `incident_retries`, a world keeps a copy of itself as it was a few seconds ago. An incident
// holds that copy until the world has come through it cleanly, or the retries are used up. A run
// that counts for the statistics never goes back: the next run starts from its first incident.

// In seconds.
#define FRAME_INTERVAL 5.0  // The copy is renewed this often.
#define SHORTEST_RUN_UP 2.0 // An incident that follows the copy sooner may be past avoiding.
#define CLEAN_AFTER 1.0     // A retry has succeeded this long after the time of its incident.

// Copies a world's changing state. The rows of `to` lie `row_shift` after those of `from`.
static void copy_frame(const Context *context, World *to, const World *from, int row_shift) {
    size_t actors = (size_t)from->actor_count;
    memcpy(to->actors, from->actors, actors * sizeof(Actor));
    memcpy(to->minds, from->minds, actors * sizeof(Mind));
    link_actors(to);
    WorldState state = from->state;
    state.rounds = to->state.rounds;
    state.retries = to->state.retries;
    to->state = state;
    int first = from->first_row + max_i(-row_shift, 0);
    for (int row = first; row < first + from->rows; row++) {
        context->rows[row + row_shift].episode = context->rows[row].episode;
        if (context->trips) {
            context->trips[row + row_shift] = context->trips[row];
        }
    }
}

RARE void keep_earlier_frame(const Context *context, World *world) {
    copy_frame(context, world->earlier, world, context->config->num_agents);
    world->state.retries = (Retries){0};
}

RARE void go_back(Context *context, World *world) {
    copy_frame(context, world, world->earlier, -context->config->num_agents);
    world->state.retries.left--;
    gather_crowd(context, world);
}

INLINE bool may_go_back(const World *world) {
    return world->earlier && world->state.retries.left && !world->state.rounds.scored_for;
}

// Whether the last step brought a collision at fault, a departure from the road or a red light.
static bool had_incident(const Context *context, const World *world) {
    bool found = false;
    for (int slot = 0; slot < world->rows && world->rows_marked; slot++) {
        const Events *events = &context->rows[world->first_row + slot].events;
        for (int i = 0; i < events->count; i++) {
            int kind = events->kinds[i];
            found |= events->at_fault[i] &&
                     (kind == DRIVE_EVENT_COLLISION || kind == DRIVE_EVENT_OFFROAD ||
                      kind == DRIVE_EVENT_RED_LIGHT);
        }
    }
    return found;
}

INLINE bool has_passed(const Context *context, const World *world, int since, double seconds) {
    return (world->state.clock - since) * context->config->dt > seconds - 1e-6;
}

// Returns whether the world has to go back after the step that it has just made.
RARE bool note_incidents(const Context *context, World *world, bool goes_on) {
    Retries *retries = &world->state.retries;
    if (has_passed(context, world, world->earlier->state.clock, SHORTEST_RUN_UP) &&
        had_incident(context, world)) {
        if (!retries->incident_at) {
            *retries = (Retries){world->state.clock, context->config->incident_retries};
        }
        if (may_go_back(world)) {
            return true;
        }
    }
    if (!world->state.rounds.scored_for && retries->incident_at &&
        (!goes_on || has_passed(context, world, retries->incident_at, CLEAN_AFTER))) {
        *retries = (Retries){0};
    }
    return false;
}

INLINE bool is_frame_due(const Context *context, const World *world) {
    return world->earlier && !world->state.retries.incident_at &&
           has_passed(context, world, world->earlier->state.clock, FRAME_INTERVAL);
}

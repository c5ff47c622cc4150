// The judge. It looks at each agent's step once, and emits an event for everything that began in
// it. Rewards, statistics and the caller all read those events, and the states that they leave on
// the actor: whether it is in contact, off the road or going the wrong way.

#define GOAL_HEIGHT 3.0f // In metres. A goal that is further above or below is on another level.

static void emit(Context *context, World *world, const Actor *agent, DriveEventKind kind, Vec at,
                 int other, bool at_fault) {
    Findings *findings = &context->scratch.findings;
    findings->kinds[findings->count] = (uint8_t)kind;
    findings->at_fault[findings->count++] = at_fault;
    Events *events = &context->rows[agent->row].events;
    if (events->count == MOST_EVENTS) {
        return;
    }
    int index = events->count++;
    events->world = world->index;
    events->scene = world->scene;
    events->id = agent->id;
    events->kinds[index] = kind;
    events->others[index] = other;
    events->at_fault[index] = at_fault;
    events->places[index][0] = world->map->header.origin[0] + at.x;
    events->places[index][1] = world->map->header.origin[1] + at.y;
    world->rows_marked = true;
}

// Emits an event that involves no other object, and so is always the agent's fault.
RARE void emit_offence(Context *context, World *world, const Actor *agent, DriveEventKind kind) {
    emit(context, world, agent, kind, agent->body.pose.at, -1, true);
}

static int index_of_contact(const Contacts *contacts, int id) {
    int index = contacts->count - 1;
    while (index >= 0 && contacts->ids[index] != id) {
        index--;
    }
    return index;
}

// Each object that was not touched a step ago is a collision of its own. A contact that was
// harmless when it began stays so for as long as it lasts. Returns whether any is a collision.
RARE bool judge_contacts(Context *context, World *world, int slot, const Touched *touched) {
    const Actor *agent = &world->actors[slot];
    const Crowd *crowd = &context->scratch.crowd;
    Contacts *contacts = &episode_of(context, agent)->contacts, earlier;
    earlier.count = contacts->count;
    earlier.harmless = contacts->harmless;
    for (int i = 0; i < contacts->count; i++) {
        earlier.ids[i] = contacts->ids[i];
    }
    // Snapshots of earlier releases say that an agent was in contact, but not with whom.
    bool all_are_old = agent->collided && !earlier.count;
    contacts->count = contacts->harmless = 0;
    FOR_EACH_FOUND (other, context, min_i(touched->objects, MOST_CONTACTS)) {
        int known = index_of_contact(&earlier, crowd->id[other]);
        bool harmless =
            known >= 0 ? earlier.harmless >> known & 1 : is_harmless(context, world, slot, other);
        contacts->harmless |= harmless << contacts->count;
        contacts->ids[contacts->count++] = crowd->id[other];
        if (known < 0 && !harmless && !all_are_old) {
            Motion other_motion = motion_of(context, world, other);
            Touch touch = first_touch(&touched->motion, &other_motion);
            emit(context, world, agent, DRIVE_EVENT_COLLISION, place_of_touch(&touch),
                 crowd->id[other],
                 is_at_fault(world->map, agent, &touch, crowd->bodies[other].speed,
                             (float)context->config->dt));
        }
    }
    return contacts->harmless != (1 << contacts->count) - 1;
}

INLINE bool passed_goal(const Actor *actor, float radius) {
    Vec from = actor->previous.at, to = actor->body.pose.at;
    Vec miss = sub(lerp(from, to, nearest_share(actor->goal, from, to)), actor->goal);
    return dot(miss, miss) <= square(radius) && fabsf(actor->body.z - actor->goal_z) < GOAL_HEIGHT;
}

// `travel` is the metres that the agent has moved. Returns whether any event was emitted.
INLINE bool judge_agent(Context *context, World *world, int slot, float travel) {
    Actor *agent = &world->actors[slot];
    Episode *episode = episode_of(context, agent);
    context->scratch.findings.count = 0;

    Touched touched = find_touched(context, world, slot, agent->previous, agent->type,
                                   agent->height, &agent->conduct, &agent->kerbs);
    agent->collided = (touched.objects || episode->contacts.count) &&
                      judge_contacts(context, world, slot, &touched);
    if (touched.offroad && !agent->offroad) {
        emit_offence(context, world, agent, DRIVE_EVENT_OFFROAD);
    }
    agent->offroad = touched.offroad;
    prefetch_some(context);

    agent->violations = find_violations(context, world, agent, &agent->conduct.doubt);
    if (agent->violations & RAN_RED_LIGHT) {
        emit_offence(context, world, agent, DRIVE_EVENT_RED_LIGHT);
    }
    if (agent->violations & RAN_STOP_SIGN) {
        emit_offence(context, world, agent, DRIVE_EVENT_STOP_SIGN);
    }
    bool went_wrong_way = agent->conduct.wrong_way;
    if (drives_wrong_way(context, world, slot, travel) && !went_wrong_way) {
        emit_offence(context, world, agent, DRIVE_EVENT_WRONG_WAY);
    }
    if (has_just_stalled(context, world, slot, &episode->halt)) {
        emit_offence(context, world, agent, DRIVE_EVENT_STALL);
    }
    // `goal_distance` is still that of a step ago.
    float radius = context->config->goal_radius;
    if (!context->trips && agent->goal_distance < radius + travel + 0.1f &&
        passed_goal(agent, radius)) {
        emit(context, world, agent, DRIVE_EVENT_GOAL, agent->body.pose.at, -1, false);
    }
    note_ride(&episode->ride, agent, context->config->dt);
    return context->scratch.findings.count;
}

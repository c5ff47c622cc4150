// Judging a row's step: first what happened is measured, then the reward weighs those measures.

#define COMFORT_ACCELERATION 3.0f
#define COMFORT_JERK 5.0f

typedef struct Outcome {
    bool reached_goal, collided, offroad;
} Outcome;

// The number of comfort limits that a step exceeded. `before` holds the accelerations before it.
INLINE float discomfort(const Actor *actor, Vec before, float dt) {
    Vec now = {actor->acceleration, actor->lateral_acceleration}, change = sub(now, before);
    return (float)((fabsf(now.x) > COMFORT_ACCELERATION) + (fabsf(now.y) > COMFORT_ACCELERATION) +
                   (max_f(fabsf(change.x), fabsf(change.y)) > COMFORT_JERK * dt));
}

INLINE void measure_lane(const DriveMap *map, const Actor *actor, float *measures) {
    const Route *route = &actor->route;
    if (!route->count) {
        measures[DRIVE_TERM_LANE_CENTER] = LANE_RANGE; // or leaving the lanes would pay
        return;
    }
    float limit = map->lanes[route->lanes[0]].speed_limit;
    measures[DRIVE_TERM_LANE_ALIGNMENT] =
        dot(sub(actor->body.pose.at, actor->previous.at), route->facing);
    measures[DRIVE_TERM_LANE_CENTER] = fabsf(route->offset);
    measures[DRIVE_TERM_SPEED_LIMIT] = max_f(fabsf(actor->body.speed) - limit, 0);
}

INLINE void note_log_displacement(const Context *context, const World *world, Actor *actor) {
    Body logged;
    int steps = (int)min_f(actor->stats[DRIVE_STAT_LENGTH], 1e9f);
    LogTime time =
        steps == world->state.clock ? context->scratch.crowd.now : log_time(context, world, steps);
    if (actor->object >= 0 && logged_body(world->map, actor->object, time, &logged)) {
        actor->stats[DRIVE_STAT_LOG_DISPLACEMENT] += distance(logged.pose.at, actor->body.pose.at);
        actor->logged_steps++;
    }
}

INLINE void note_incidents(Actor *actor, Incidents incidents, int violations) {
    float *stats = actor->stats;
    bool new_collision = incidents.collided && !actor->collided;
    stats[DRIVE_STAT_COLLISIONS] += new_collision;
    stats[DRIVE_STAT_OFFROAD_EVENTS] += incidents.offroad && !actor->offroad;
    stats[DRIVE_STAT_AT_FAULT] += new_collision && incidents.at_fault;
    stats[DRIVE_STAT_RAN_RED_LIGHT] += !!(violations & RAN_RED_LIGHT);
    stats[DRIVE_STAT_RAN_STOP_SIGN] += !!(violations & RAN_STOP_SIGN);
    actor->collided = incidents.collided;
    actor->offroad = incidents.offroad;
    actor->violations = violations;
}

// Turns measures into rewards, in place, and returns their sum.
INLINE float weigh_terms(const Context *context, Actor *actor, float *restrict terms) {
    float weights[DRIVE_TERM_COUNT], *restrict returns = actor->stats + DRIVE_STAT_TERMS,
                                               reward = 0;
    memcpy(weights, context->weights, sizeof weights);
    for (int term = 0; context->conditioned && term < DRIVE_TERM_COUNT; term++) {
        weights[term] = parameter(context, actor, (DriveParameter)term);
    }
    for (int term = 0; term < DRIVE_TERM_COUNT; term++) {
        terms[term] = terms[term] * weights[term] + 0.0f; // an idle penalty is 0, not -0
        returns[term] += terms[term];
    }
    for (int term = 0; term < DRIVE_TERM_COUNT; term++) {
        reward += terms[term];
    }
    return reward;
}

// The row's entries of `reward_terms` hold the measures, until they are weighed at the end.
INLINE Outcome judge_row(Context *context, World *world, int slot, bool lanes) {
    Actor *actor = &world->actors[slot];
    int row = world->first_row + slot;
    float *terms = context->buffers.reward_terms + (size_t)row * DRIVE_TERM_COUNT;
    Incidents incidents = find_incidents(context, world, slot, actor->type);
    warm_up(context);
    int violations = find_violations(context, world, actor);
    bool reached = passed_goal(actor, context->config->goal_radius);
    float goal_distance = distance(actor->body.pose.at, actor->goal);

    terms[DRIVE_TERM_GOAL] = reached;
    terms[DRIVE_TERM_PROGRESS] = actor->goal_distance - goal_distance;
    terms[DRIVE_TERM_COLLISION] = incidents.collided;
    terms[DRIVE_TERM_OFFROAD] = incidents.offroad;
    terms[DRIVE_TERM_RED_LIGHT] = !!(violations & RAN_RED_LIGHT);
    terms[DRIVE_TERM_STOP_SIGN] = !!(violations & RAN_STOP_SIGN);
    terms[DRIVE_TERM_REVERSING] = actor->body.speed < -0.1f;
    if (lanes) {
        measure_lane(world->map, actor, terms);
    }
    float reward = weigh_terms(context, actor, terms);
    context->buffers.rewards[row] = reward;

    warm_up(context);
    actor->goal_distance = goal_distance;
    actor->stats[DRIVE_STAT_RETURN] += reward;
    actor->stats[DRIVE_STAT_LENGTH] += 1;
    actor->stats[DRIVE_STAT_GOALS] += reached;
    actor->stats[DRIVE_STAT_DISTANCE] += distance(actor->previous.at, actor->body.pose.at);
    note_incidents(actor, incidents, violations);
    note_log_displacement(context, world, actor);
    return (Outcome){reached, incidents.collided, incidents.offroad};
}

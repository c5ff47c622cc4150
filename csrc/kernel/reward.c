// Judging a row's step: what happened is measured, and each measure is paid at its weight.

#define COMFORT_ACCELERATION 3.0f
#define COMFORT_JERK 5.0f

typedef struct Outcome {
    bool reached_goal, collided, offroad;
} Outcome;

// The number of comfort limits that a step exceeded, from the accelerations before and after it.
INLINE Wide discomfort(Vecs before, Vecs now, float dt) {
    Wide limit = wide(COMFORT_ACCELERATION), one = wide(1);
    Wide change = wide_max(wide_abs(now.x - before.x), wide_abs(now.y - before.y));
    return wide_keep(wide_less(limit, wide_abs(now.x)), one) +
           wide_keep(wide_less(limit, wide_abs(now.y)), one) +
           wide_keep(wide_less(wide(COMFORT_JERK * dt), change), one);
}

// A row's reward so far in this step. Terms that are not paid stay 0.
typedef struct Ledger {
    const float *weights;
    float *terms, *returns;
    float reward;
} Ledger;

INLINE void pay(Ledger *ledger, DriveParameter term, float measure) {
    float amount = measure * ledger->weights[term] + 0.0f; // an idle penalty is 0, not -0
    ledger->terms[term] = amount;
    ledger->returns[term] += amount;
    ledger->reward += amount;
}

INLINE void pay_for_lane(Ledger *ledger, const DriveMap *map, const Actor *actor) {
    const Route *route = &actor->route;
    if (!route->count) {
        pay(ledger, DRIVE_TERM_LANE_CENTER, LANE_RANGE); // or leaving the lanes would pay
        return;
    }
    float limit = map->lanes[route->lanes[0]].speed_limit;
    pay(ledger, DRIVE_TERM_LANE_ALIGNMENT,
        dot(sub(actor->body.pose.at, actor->previous.at), route->facing));
    pay(ledger, DRIVE_TERM_LANE_CENTER, fabsf(route->offset));
    pay(ledger, DRIVE_TERM_SPEED_LIMIT, max_f(fabsf(actor->body.speed) - limit, 0));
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

INLINE void note_incidents(Ledger *ledger, Actor *actor, Incidents incidents) {
    float *stats = actor->stats;
    if (incidents.collided) {
        pay(ledger, DRIVE_TERM_COLLISION, 1);
        stats[DRIVE_STAT_COLLISIONS] += !actor->collided;
        stats[DRIVE_STAT_AT_FAULT] += !actor->collided & incidents.at_fault;
    }
    if (incidents.offroad) {
        pay(ledger, DRIVE_TERM_OFFROAD, 1);
        stats[DRIVE_STAT_OFFROAD_EVENTS] += !actor->offroad;
    }
    actor->collided = incidents.collided;
    actor->offroad = incidents.offroad;
}

INLINE void note_violations(Ledger *ledger, Actor *actor, int violations) {
    if (violations & RAN_RED_LIGHT) {
        pay(ledger, DRIVE_TERM_RED_LIGHT, 1);
        actor->stats[DRIVE_STAT_RAN_RED_LIGHT]++;
    }
    if (violations & RAN_STOP_SIGN) {
        pay(ledger, DRIVE_TERM_STOP_SIGN, 1);
        actor->stats[DRIVE_STAT_RAN_STOP_SIGN]++;
    }
    actor->violations = violations;
}

INLINE Outcome judge_row(Context *context, World *world, int slot, float discomfort, bool lanes) {
    Actor *actor = &world->actors[slot];
    size_t row = (size_t)(world->first_row + slot);
    float travel = distance(actor->previous.at, actor->body.pose.at);
    float goal_distance = distance(actor->body.pose.at, actor->goal);
    float radius = context->config->goal_radius;
    bool reached = goal_distance < radius + travel + 0.1f && passed_goal(actor, radius);
    Incidents incidents =
        find_incidents(context, world, slot, actor->previous, actor->type, actor->height);
    warm_up(context);

    Ledger ledger = {context->weights, context->buffers.reward_terms + row * DRIVE_TERM_COUNT,
                     actor->stats + DRIVE_STAT_TERMS, 0};
    float own_weights[DRIVE_TERM_COUNT];
    if (context->conditioned) {
        for (int term = 0; term < DRIVE_TERM_COUNT; term++) {
            own_weights[term] = parameter(context, actor, (DriveParameter)term);
        }
        ledger.weights = own_weights;
    }
    if (reached) {
        pay(&ledger, DRIVE_TERM_GOAL, 1);
        actor->stats[DRIVE_STAT_GOALS]++;
    }
    pay(&ledger, DRIVE_TERM_PROGRESS, actor->goal_distance - goal_distance);
    note_incidents(&ledger, actor, incidents);
    note_violations(&ledger, actor, find_violations(context, world, actor));
    if (lanes) {
        pay_for_lane(&ledger, world->map, actor);
    }
    pay(&ledger, DRIVE_TERM_REVERSING, actor->body.speed < -0.1f);
    pay(&ledger, DRIVE_TERM_COMFORT, discomfort);
    context->buffers.rewards[row] = ledger.reward;

    warm_up(context);
    actor->goal_distance = goal_distance;
    actor->stats[DRIVE_STAT_RETURN] += ledger.reward;
    actor->stats[DRIVE_STAT_LENGTH] += 1;
    actor->stats[DRIVE_STAT_DISTANCE] += travel;
    note_log_displacement(context, world, actor);
    return (Outcome){reached, incidents.collided, incidents.offroad};
}

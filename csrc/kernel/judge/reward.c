// Judging a row's step: what happened is measured, and each measure is paid at its weight.

#define COMFORT_ACCELERATION 3.0f
#define COMFORT_JERK 5.0f
#define STEPS_IN_FLOATS 1024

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
typedef struct RewardSum {
    const float *weights;
    float *terms, *stats;
    float reward;
} RewardSum;

INLINE DriveStat return_of(DriveParameter term) {
#define X(constant, name) [DRIVE_TERM_##constant] = DRIVE_STAT_RETURN_##constant,
    static const DriveStat returns[] = {DRIVE_TERMS(X)};
#undef X
    return returns[term];
}

INLINE void pay(RewardSum *sum, DriveParameter term, float measure) {
    float amount = measure * sum->weights[term] + 0.0f; // an idle penalty is 0, not -0
    sum->terms[term] = amount;
    sum->stats[return_of(term)] += amount;
    sum->reward += amount;
}

// A route prefers a lane that runs the actor's way, so it may lie beside an oncoming one that the
// actor is in.
INLINE Vec direction_of_lane(const DriveMap *map, const Actor *actor) {
    const LanePoint *oncoming = fabsf(actor->route.offset) > CLEAR_OF_LANE
                                    ? opposed_lane(map, actor->body.pose, actor_ground_z(actor))
                                    : NULL;
    return oncoming ? oncoming->pose.facing : actor->route.facing;
}

INLINE void pay_for_lane(RewardSum *sum, const DriveMap *map, const Actor *actor) {
    const Route *route = &actor->route;
    if (!route->count) {
        pay(sum, DRIVE_TERM_LANE_CENTER, LANE_RANGE); // or leaving the lanes would pay
        return;
    }
    float limit = map->lanes[route->lanes[0]].speed_limit;
    if (sum->weights[DRIVE_TERM_LANE_ALIGNMENT] != 0) {
        pay(sum, DRIVE_TERM_LANE_ALIGNMENT,
            dot(sub(actor->body.pose.at, actor->previous.at), direction_of_lane(map, actor)));
    }
    pay(sum, DRIVE_TERM_LANE_CENTER, fabsf(route->offset));
    pay(sum, DRIVE_TERM_SPEED_LIMIT, max_f(fabsf(actor->body.speed) - limit, 0));
}

INLINE void note_log_displacement(const Context *context, const World *world, Actor *actor) {
    Body logged;
    int steps = actor->steps;
    LogTime time =
        steps == world->state.clock ? context->scratch.crowd.now : log_time(context, world, steps);
    if (actor->object >= 0 && logged_body(world->map, actor->object, time, &logged)) {
        actor->stats[DRIVE_STAT_LOG_DISPLACEMENT] += distance(logged.pose.at, actor->body.pose.at);
        actor->logged_steps++;
    }
}

INLINE void note_incidents(RewardSum *sum, Actor *actor, Incidents incidents) {
    float *stats = actor->stats;
    if (incidents.collided) {
        pay(sum, DRIVE_TERM_COLLISION, 1);
        stats[DRIVE_STAT_COLLISIONS] += !actor->collided;
        stats[DRIVE_STAT_AT_FAULT] += !actor->collided & incidents.at_fault;
    }
    if (incidents.offroad) {
        pay(sum, DRIVE_TERM_OFFROAD, 1);
        stats[DRIVE_STAT_OFFROAD_EVENTS] += !actor->offroad;
    }
    actor->collided = incidents.collided;
    actor->offroad = incidents.offroad;
}

INLINE void note_violations(RewardSum *sum, Actor *actor, int violations) {
    if (violations & RAN_RED_LIGHT) {
        pay(sum, DRIVE_TERM_RED_LIGHT, 1);
        actor->stats[DRIVE_STAT_RAN_RED_LIGHT]++;
    }
    if (violations & RAN_STOP_SIGN) {
        pay(sum, DRIVE_TERM_STOP_SIGN, 1);
        actor->stats[DRIVE_STAT_RAN_STOP_SIGN]++;
    }
    actor->violations = violations;
}

// A float loses what is added to it once it is millions of times larger. So now and then a long
// episode moves its sums to doubles, which would take too much cache to use on every step.
INLINE void count_step(Actor *actor) {
    actor->stats[DRIVE_STAT_LENGTH] += 1;
    if (++actor->steps % STEPS_IN_FLOATS == 0) {
        for (int stat = 0; stat < DRIVE_STAT_COUNT; stat++) {
            actor->earlier_stats[stat] += actor->stats[stat];
            actor->stats[stat] = 0;
        }
    }
}

INLINE Outcome judge_row(Context *context, World *world, int slot, float discomfort, bool lanes) {
    Actor *actor = &world->actors[slot];
    size_t row = (size_t)(world->first_row + slot);
    float travel = distance(actor->previous.at, actor->body.pose.at);
    float goal_distance = distance(actor->body.pose.at, actor->goal);
    float radius = context->config->goal_radius;
    bool reached = goal_distance < radius + travel + 0.1f && passed_goal(actor, radius);
    Incidents incidents = find_incidents(context, world, slot, actor->previous, actor->type,
                                         actor->height, &actor->conduct);
    prefetch_observations(context);

    RewardSum sum = {context->weights, context->buffers.reward_terms + row * DRIVE_TERM_COUNT,
                     actor->stats, 0};
    float own_weights[DRIVE_TERM_COUNT];
    if (context->conditioned) {
        for (int term = 0; term < DRIVE_TERM_COUNT; term++) {
            own_weights[term] = parameter(context, actor, (DriveParameter)term);
        }
        sum.weights = own_weights;
    }
    if (reached) {
        pay(&sum, DRIVE_TERM_GOAL, 1);
        actor->stats[DRIVE_STAT_GOALS]++;
    }
    pay(&sum, DRIVE_TERM_PROGRESS, actor->goal_distance - goal_distance);
    note_incidents(&sum, actor, incidents);
    note_violations(&sum, actor, find_violations(context, world, actor, &actor->conduct.doubt));
    if (lanes) {
        pay_for_lane(&sum, world->map, actor);
    }
    pay(&sum, DRIVE_TERM_REVERSING, actor->body.speed < -0.1f);
    pay(&sum, DRIVE_TERM_COMFORT, discomfort);
    if (drives_wrong_way(world->map, actor, travel)) {
        pay(&sum, DRIVE_TERM_WRONG_WAY, 1);
        actor->stats[DRIVE_STAT_WRONG_WAY]++;
    }
    context->buffers.rewards[row] = sum.reward;

    prefetch_observations(context);
    actor->goal_distance = goal_distance;
    actor->stats[DRIVE_STAT_RETURN] += sum.reward;
    count_step(actor);
    actor->stats[DRIVE_STAT_DISTANCE] += travel;
    note_log_displacement(context, world, actor);
    return (Outcome){reached, incidents.collided, incidents.offroad};
}

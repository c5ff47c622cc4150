// Accounting for an agent's step. Each measure is paid at its weight, and each event is counted.

#define FURTHEST_FROM_LOG 10.0f // An agent that is further from its log, in metres, pays no more.
#define STEPS_IN_FLOATS 1024

// An agent's reward so far in this tick. `terms` sums over the ticks of the step.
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
    float amount = measure * sum->weights[term];
    sum->terms[term] += amount;
    sum->stats[return_of(term)] += amount;
    sum->reward += amount;
}

// Returns whether one of the events is a goal.
RARE bool account_for_events(RewardSum *sum, const Findings *events) {
    // Until the episode ends, a statistic that is a share of episodes holds a count.
    static const DriveStat counted_in[DRIVE_EVENT_KIND_COUNT] = {
        [DRIVE_EVENT_GOAL] = DRIVE_STAT_GOALS,
        [DRIVE_EVENT_COLLISION] = DRIVE_STAT_COLLISIONS,
        [DRIVE_EVENT_OFFROAD] = DRIVE_STAT_OFFROAD_EVENTS,
        [DRIVE_EVENT_RED_LIGHT] = DRIVE_STAT_RAN_RED_LIGHT,
        [DRIVE_EVENT_STOP_SIGN] = DRIVE_STAT_RAN_STOP_SIGN,
        [DRIVE_EVENT_WRONG_WAY] = DRIVE_STAT_WRONG_WAY,
        [DRIVE_EVENT_STALL] = DRIVE_STAT_STALLED,
    };
    bool reached_goal = false;
    for (int i = 0; i < events->count; i++) {
        DriveEventKind kind = (DriveEventKind)events->kinds[i];
        sum->stats[counted_in[kind]]++;
        if (kind == DRIVE_EVENT_COLLISION) {
            sum->stats[DRIVE_STAT_AT_FAULT_COLLISIONS] += (float)events->at_fault[i];
        } else if (kind == DRIVE_EVENT_RED_LIGHT) {
            pay(sum, DRIVE_TERM_RED_LIGHT, 1);
        } else if (kind == DRIVE_EVENT_STOP_SIGN) {
            pay(sum, DRIVE_TERM_STOP_SIGN, 1);
        } else if (kind == DRIVE_EVENT_GOAL) {
            pay(sum, DRIVE_TERM_GOAL, 1);
            reached_goal = true;
        }
    }
    return reached_goal;
}

// These are paid on every step for which they last.
INLINE void pay_for_states(RewardSum *sum, const Actor *agent) {
    if (agent->collided) {
        pay(sum, DRIVE_TERM_COLLISION, 1);
    }
    if (agent->offroad) {
        pay(sum, DRIVE_TERM_OFFROAD, 1);
    }
    if (agent->conduct.wrong_way) {
        pay(sum, DRIVE_TERM_WRONG_WAY, 1);
    }
    if (sum->weights[DRIVE_TERM_REVERSING] != 0) {
        pay(sum, DRIVE_TERM_REVERSING, agent->body.speed < -0.1f);
    }
}

// A route prefers a lane that runs the agent's way, so it may lie beside an oncoming one that the
// agent is in.
INLINE Vec direction_of_lane(const DriveMap *map, const Actor *agent, const Route *route) {
    const LanePoint *oncoming = fabsf(route->offset) > CLEAR_OF_LANE
                                    ? opposed_lane(map, agent->body.pose, actor_ground_z(agent))
                                    : NULL;
    return oncoming ? oncoming->pose.facing : route->facing;
}

INLINE void pay_for_lane(RewardSum *sum, const DriveMap *map, const Actor *agent,
                         const Route *route) {
    if (!route->count) {
        pay(sum, DRIVE_TERM_LANE_CENTER, LANE_RANGE); // Otherwise leaving the lanes would pay.
        return;
    }
    float limit = map->lanes[route->lanes[0]].speed_limit;
    if (sum->weights[DRIVE_TERM_LANE_ALIGNMENT] != 0) {
        pay(sum, DRIVE_TERM_LANE_ALIGNMENT,
            dot(sub(agent->body.pose.at, agent->previous.at),
                direction_of_lane(map, agent, route)));
    }
    if (route->change_side && route->s >= route->change_from) {
        float leftwards = cross(route->facing, sub(agent->body.pose.at, agent->previous.at));
        pay(sum, DRIVE_TERM_LANE_CHANGE, (float)route->change_side * leftwards);
    }
    pay(sum, DRIVE_TERM_LANE_CENTER, fabsf(route->offset));
    pay(sum, DRIVE_TERM_SPEED_LIMIT, max_f(fabsf(agent->body.speed) - limit, 0));
}

// A float loses what is added to it once it is millions of times larger. So now and then a long
// episode moves its sums to doubles, which would take too much cache to use on every step.
INLINE void count_step(Actor *agent, Episode *episode) {
    episode->stats[DRIVE_STAT_LENGTH] += 1;
    if (++agent->steps % STEPS_IN_FLOATS == 0) {
        for (int stat = 0; stat < DRIVE_STAT_COUNT; stat++) {
            episode->earlier_stats[stat] += episode->stats[stat];
            episode->stats[stat] = 0;
        }
    }
}

INLINE void account_for_log(RewardSum *sum, const Context *context, const World *world,
                            const Actor *agent, Episode *episode) {
    Body logged;
    int steps = agent->steps + 1; // The step that it has just made is not yet counted.
    LogTime time =
        steps == world->state.clock ? context->scratch.crowd.now : log_time(context, world, steps);
    // Beyond the last frame there is only the place of one who was posed at rest, which is no log.
    bool has_log = agent->object >= 0 && time.frame < world->map->header.frames;
    if (has_log && logged_body(world->map, agent->object, time, &logged)) {
        float away = distance(logged.pose.at, agent->body.pose.at);
        if (sum->weights[DRIVE_TERM_LOG_DISTANCE] != 0) {
            pay(sum, DRIVE_TERM_LOG_DISTANCE, min_f(away, FURTHEST_FROM_LOG));
        }
        episode->stats[DRIVE_STAT_LOG_DISPLACEMENT] += away;
        episode->logged_steps++;
    }
}

// Returns the metres that an agent has come nearer to its goal.
INLINE float approach_goal(Actor *agent) {
    float before = agent->goal_distance;
    agent->goal_distance = distance(agent->body.pose.at, agent->goal);
    return before - agent->goal_distance;
}

// `travel` is the metres that the agent has moved. Returns whether it reached its goal.
INLINE bool account_for_step(Context *context, World *world, int slot, float travel,
                             bool has_events) {
    Actor *agent = &world->actors[slot];
    Episode *episode = episode_of(context, agent);
    size_t row = (size_t)agent->row;
    RewardSum sum = {context->weights, context->buffers.reward_terms + row * DRIVE_TERM_COUNT,
                     episode->stats, 0};
    float own_weights[DRIVE_TERM_COUNT];
    if (context->conditioned) {
        for (int term = 0; term < DRIVE_TERM_COUNT; term++) {
            own_weights[term] = parameter(context, agent, (DriveParameter)term);
        }
        sum.weights = own_weights;
    }
    bool reached_goal = has_events && account_for_events(&sum, &context->scratch.findings);
    pay(&sum, DRIVE_TERM_PROGRESS,
        context->trips ? mark_step(context, world, slot, travel) : approach_goal(agent));
    pay_for_states(&sum, agent);
    if (context->pays_for_lanes) {
        pay_for_lane(&sum, world->map, agent, shown_route(context, agent));
    }
    Vec before = context->scratch.earlier_accelerations[slot];
    if (sum.weights[DRIVE_TERM_COMFORT] != 0) {
        pay(&sum, DRIVE_TERM_COMFORT, limits_exceeded(agent, before, (float)context->config->dt));
    }
    if (sum.weights[DRIVE_TERM_HARSHNESS] != 0) {
        pay(&sum, DRIVE_TERM_HARSHNESS, harshness(agent, before, (float)context->config->dt));
    }
    if (sum.weights[DRIVE_TERM_CLOSE_CALL] != 0) {
        pay(&sum, DRIVE_TERM_CLOSE_CALL, has_close_call(context, world, slot));
    }
    if (sum.weights[DRIVE_TERM_KERB] != 0) {
        pay(&sum, DRIVE_TERM_KERB, nearness_of_kerb(world->map, agent));
    }
    account_for_log(&sum, context, world, agent, episode);
    context->buffers.rewards[row] += sum.reward;

    prefetch_some(context);
    episode->stats[DRIVE_STAT_RETURN] += sum.reward;
    count_step(agent, episode);
    episode->stats[DRIVE_STAT_DISTANCE] += travel;
    return reached_goal;
}

// The figures of an episode that ends now.
static void sum_up_episode(const Context *context, const Actor *agent,
                           float stats[DRIVE_STAT_COUNT]) {
    Episode *episode = episode_of(context, agent);
    memcpy(stats, episode->stats, sizeof episode->stats);
    for (int stat = 0; stat < DRIVE_STAT_COUNT && agent->steps >= STEPS_IN_FLOATS; stat++) {
        stats[stat] = (float)(episode->earlier_stats[stat] + stats[stat]);
    }
    end_ride(&episode->ride);
    stats[DRIVE_STAT_N] = 1;
    stats[DRIVE_STAT_COMPLETED] = stats[DRIVE_STAT_GOALS] > 0;
    stats[DRIVE_STAT_COLLIDED] = stats[DRIVE_STAT_COLLISIONS] > 0;
    stats[DRIVE_STAT_LEFT_ROAD] = stats[DRIVE_STAT_OFFROAD_EVENTS] > 0;
    stats[DRIVE_STAT_AT_FAULT] = stats[DRIVE_STAT_AT_FAULT_COLLISIONS] > 0;
    stats[DRIVE_STAT_RAN_RED_LIGHT] = stats[DRIVE_STAT_RAN_RED_LIGHT] > 0;
    stats[DRIVE_STAT_RAN_STOP_SIGN] = stats[DRIVE_STAT_RAN_STOP_SIGN] > 0;
    stats[DRIVE_STAT_WRONG_WAY] = stats[DRIVE_STAT_WRONG_WAY] > 0;
    stats[DRIVE_STAT_STALLED] = stats[DRIVE_STAT_STALLED] > 0;
    stats[DRIVE_STAT_COMFORTABLE] = !episode->ride.uncomfortable;
    if (context->trips) {
        sum_up_marks(&trip_of(context, agent)->marks, (float)(agent->steps * context->config->dt),
                     stats);
    }
    stats[DRIVE_STAT_ARRIVAL_SCORE] = stats[DRIVE_STAT_COMPLETED] *
                                      (1 - stats[DRIVE_STAT_COLLIDED]) *
                                      (1 - stats[DRIVE_STAT_LEFT_ROAD]);
    stats[DRIVE_STAT_SCORE] = stats[DRIVE_STAT_ARRIVAL_SCORE] *
                              (1 - stats[DRIVE_STAT_RAN_RED_LIGHT]) *
                              (1 - stats[DRIVE_STAT_WRONG_WAY]) * (1 - stats[DRIVE_STAT_STALLED]);
    stats[DRIVE_STAT_LOG_DISPLACEMENT] /= (float)max_i(episode->logged_steps, 1);
}

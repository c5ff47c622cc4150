// The built-in drivers as advisors: the caller asks what they would do in each row.
//
// Asking changes nothing. Yet the reactive driver needs a memory, and others have to know the right
// of way that it claims. So the step finds out by itself which agents take that driver's advice. It
// works the advice out again, and where an agent's action is that advice, the decision is
// committed. A run therefore depends on its actions alone, and not on what was asked between them.
//
// An agent that took the advice in the last step is BY_ADVICE, and is checked on every step. Any
// other is advised from what can be seen now, and is checked only now and then, to save time.

#define SECOND_CHECK 4    // An agent is checked after its first step, and again after so many.
#define STEADY_SLIP 0.02f // The reactive driver seldom changes its slip by more in a step.
#define STEPS_BETWEEN_CHECKS 32 // After that, it is checked once in this many steps.
#define SAME_ACTION 0.002f      // Actions within this are the same, as after rounding to float16.
#define SWERVING 4.5f           // The driver keeps its lateral acceleration below this many m/s^2.
#define LOG_SEARCH_STRIDE 4     // A log is searched for an agent in strides of this many frames.

static void advise_as_expert(Context *context, World *world) {
    for (int slot = 0; slot < world->rows; slot++) {
        const Actor *agent = &world->actors[slot];
        if (agent->status == ACTOR_DRIVING && agent->object >= 0) {
            Vec action = action_for(context, agent, follow_log(context, world, agent));
            store_action(context->config, context->actions, agent->row, action);
        }
    }
}

// Puts the driver's place on its log at or before the agent, starting from where the log is now.
static void rewind_log(const Context *context, const World *world, Actor *agent) {
    int first = world->state.start_frame;
    int frame = min_i(log_time(context, world, agent->steps).frame, world->map->header.frames - 1);
    for (; frame > first; frame -= LOG_SEARCH_STRIDE) {
        const Body *logged = map_record(world->map, agent->object, frame);
        if (logged && dot(sub(agent->body.pose.at, logged->pose.at), logged->pose.facing) >= 0) {
            break;
        }
    }
    agent->driver->log_frame = min_i(max_i(frame, first), world->map->header.frames);
    agent->driver->log_s = 0;
}

// Brings the driver up to date with where the agent has got to.
static void find_agent(const Context *context, const World *world, Actor *agent) {
    if (!on_log(agent)) {
        if (!uses_lanes(context, world)) {
            track_route(world->map, agent, true, LANE_RANGE);
        }
        return;
    }
    if (agent->controller != BY_ADVICE) {
        rewind_log(context, world, agent);
    }
    for (int pass = 0; pass < 2; pass++) {
        Leg leg = advance_on_log(world->map, agent, 0);
        Vec off = sub(agent->body.pose.at, leg_spot(&leg, agent->driver->log_s).pose.at);
        advance_on_log(world->map, agent, max_f(dot(off, leg_direction(&leg)), 0));
    }
}

// Whether an agent corners harder, or changes its action by more, than the reactive driver does.
INLINE bool drives_wildly(const Context *context, const Actor *agent, Vec action) {
    if (fabsf(agent->lateral_acceleration) >= SWERVING) {
        return true;
    }
    if (action_kind(context, agent).dynamics_model == DRIVE_JERK || agent->type != DRIVE_VEHICLE) {
        return false;
    }
    float slip = 0.5f * MAX_STEERING * parameter(context, agent, DRIVE_STEERING_SCALE) * action.y;
    float throttle = action.x > 0 ? parameter(context, agent, DRIVE_THROTTLE_SCALE) : 1;
    return fabsf(MAX_ACCELERATION * throttle * action.x - agent->acceleration) >
               1.1f * THROTTLE_LEVEL ||
           fabsf(slip - agent->slip) > STEADY_SLIP + 0.3f * fabsf(slip);
}

// Whether a car stands where the lanes end, or off them, so that its driver has nowhere to go.
INLINE bool is_at_dead_end(const Actor *actor) {
    return fabsf(actor->body.speed) < HALT_SPEED && !on_log(actor) &&
           (!actor->route->count || actor->route->s > actor->route->length - BEFORE_THE_END);
}

// Marks in `scratch.is_checked` the agents that may have begun to take the advice. One that drives
// in a way that the reactive driver never does is passed over. So is one at a dead end under
// `new_goal`: there any policy that stands agrees with the advice, and would be taken as stranded.
// Returns whether any agent may be taking the advice.
INLINE bool may_take_advice(const Context *context, const World *world) {
    bool found = false;
    for (int slot = 0; slot < world->rows; slot++) {
        const Actor *agent = &world->actors[slot];
        bool is_checked =
            (agent->steps == 1 || agent->steps == SECOND_CHECK ||
             agent->steps % STEPS_BETWEEN_CHECKS == STEPS_BETWEEN_CHECKS - 1) &&
            agent->status == ACTOR_DRIVING && agent->controller == BY_ACTIONS &&
            !(agent->collided | agent->offroad) &&
            !drives_wildly(context, agent, context->scratch.commands[slot]) &&
            !(context->config->goal_behavior == DRIVE_NEW_GOAL && is_at_dead_end(agent));
        context->scratch.is_checked[slot] = is_checked;
        found |= is_checked | ((agent->status == ACTOR_DRIVING) & (agent->controller == BY_ADVICE));
    }
    return found;
}

// The action for a command of the reactive driver. At a crawl, one discrete level of lateral jerk
// turns the wheel from lock to lock. So the level is chosen by the slip that it leads to.
static Vec advised_action(const Context *context, const Actor *agent, Vec command) {
    Vec action = action_for(context, agent, command);
    DriveActionKind kind = action_kind(context, agent);
    if (kind.continuous || kind.dynamics_model != DRIVE_JERK || agent->type == DRIVE_PEDESTRIAN) {
        return action;
    }
    float dt = (float)context->config->dt, best = INFINITY;
    float lock = slip_of_steering(wide(MAX_STEERING))[0];
    float per_lateral =
        axle_distance(agent) / max_f(square(agent->body.speed + agent->acceleration * dt), 1e-4f);
    for (int i = 0; i < COUNT(LATERAL_JERKS); i++) {
        float lateral = agent->lateral_acceleration + LATERAL_JERKS[i] * JERK_STEP * dt;
        float miss = fabsf(clamp_f(lateral * per_lateral, -lock, lock) - command.y);
        action.y = miss < best ? LATERAL_JERKS[i] : action.y;
        best = min_f(miss, best);
    }
    return action;
}

// For an agent that has not been taking the advice. It leaves no trace, so that the answer does not
// depend on who else is advised.
static Vec advise_stranger(Context *context, World *world, int slot, bool *has_claims) {
    Actor *agent = &world->actors[slot];
    if (!on_log(agent) && !*has_claims) {
        gather_claims(context, world);
        *has_claims = true;
    }
    Car saved = agent->mind->car;
    find_agent(context, world, agent);
    agent->controller = BY_ADVICE;
    context->scratch.claims_closed = true;
    if (agent->driver->swerve.kind != NO_SWERVE) {
        follow_swerve(agent);
    }
    Vec command = decide_drive(context, world, slot);
    context->scratch.claims_closed = false;
    agent->controller = BY_ACTIONS;
    agent->mind->car = saved;
    return advised_action(context, agent, command);
}

// Fills `scratch.advice` for the agents that are BY_ADVICE, and for all or only the checked ones of
// the others. The first kind are left with their decisions made, and `scratch.saved` can undo
// those.
static void work_out_advice(Context *context, World *world, bool for_all) {
    const Scratch *scratch = &context->scratch;
    bool has_claims = false, any_advised = false;
    list_signalling(context, world);
    FOR_EACH_DRIVING (slot, world, 0, world->rows, BY_ACTIONS) {
        if (for_all || scratch->is_checked[slot]) {
            scratch->advice[slot] = advise_stranger(context, world, slot, &has_claims);
        }
    }
    FOR_EACH_DRIVING (slot, world, 0, world->rows, BY_ADVICE) {
        scratch->saved[slot] = world->minds[slot].car;
        find_agent(context, world, &world->actors[slot]);
        any_advised = true;
    }
    if (any_advised) {
        prepare_drivers(context, world, 0, world->rows, BY_ADVICE);
    }
    FOR_EACH_DRIVING (slot, world, 0, world->rows, BY_ADVICE) {
        scratch->advice[slot] =
            advised_action(context, &world->actors[slot], decide_drive(context, world, slot));
    }
}

static void advise_as_driver(Context *context, World *world) {
    gather_crowd(context, world);
    work_out_advice(context, world, true);
    for (int slot = 0; slot < world->rows; slot++) {
        const Actor *agent = &world->actors[slot];
        if (agent->status != ACTOR_DRIVING || agent->controller == BY_POSES) {
            continue;
        }
        store_action(context->config, context->actions, agent->row, context->scratch.advice[slot]);
        if (agent->controller == BY_ADVICE) {
            agent->mind->car = context->scratch.saved[slot];
        }
    }
}

static void begin_taking_advice(const Context *context, const World *world, Actor *agent) {
    episode_of(context, agent)->guide = *agent->route;
    find_agent(context, world, agent);
    agent->controller = BY_ADVICE;
}

// The driver drops its plans and its claims, since nobody will carry them out.
static void stop_taking_advice(const Context *context, Actor *agent, const Car *saved) {
    const Driver *driver = &saved->driver;
    *agent->route = shows_lanes(context) ? episode_of(context, agent)->guide : saved->route;
    *agent->driver = (Driver){.course = driver->course,
                              .log_frame = driver->log_frame,
                              .pace = driver->pace,
                              .rng = driver->rng};
    way_forget(&agent->driver->way);
    agent->controller = BY_ACTIONS;
}

// Commits the decisions that the actions in `scratch.commands` carry out, and undoes the others.
RARE void take_advice(Context *context, World *world) {
    const Scratch *scratch = &context->scratch;
    work_out_advice(context, world, false);
    for (int slot = 0; slot < world->rows; slot++) {
        Actor *agent = &world->actors[slot];
        bool was_advised = agent->controller == BY_ADVICE;
        if (agent->status != ACTOR_DRIVING || !(was_advised || scratch->is_checked[slot])) {
            continue;
        }
        Vec advice = nearest_action(action_kind(context, agent), scratch->advice[slot]);
        Vec off = sub(scratch->commands[slot], advice);
        bool takes_it = max_f(fabsf(off.x), fabsf(off.y)) < SAME_ACTION;
        if (takes_it && !was_advised) {
            begin_taking_advice(context, world, agent);
        } else if (was_advised && !takes_it) {
            stop_taking_advice(context, agent, &scratch->saved[slot]);
        }
    }
}

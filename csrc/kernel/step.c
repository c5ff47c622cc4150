// A world's step: one or more ticks of decide, move, judge and account, and then observe for the
// next decision.
//
// An agent's episode begins only between steps. So it is observed before it is driven, and the
// outputs of a row belong to one episode. A world whose run ends within a step rests until its end.

static void clear_outputs(Context *context, World *world) {
    const DriveBuffers *buffers = &context->buffers;
    size_t first = (size_t)world->first_row, rows = (size_t)world->rows;
    memset(buffers->rewards + first, 0, rows * sizeof(float));
    memset(buffers->reward_terms + first * DRIVE_TERM_COUNT, 0,
           rows * DRIVE_TERM_COUNT * sizeof(float));
    memset(buffers->terminals + first, 0, rows);
    memset(buffers->truncations + first, 0, rows);
    for (size_t row = first; world->rows_marked && row < first + rows; row++) {
        unmark_row(&context->rows[row]);
    }
    world->rows_marked = world->has_final = false;
    world->driven_ticks = 0;
}

// Agent by agent, while its data is at hand. Returns how many it has put in `scratch.endings`.
static int judge_and_account(Context *context, World *world) {
    int ended = 0;
    for (int slot = 0; slot < world->rows; slot++) {
        Actor *agent = &world->actors[slot];
        if (agent->status != ACTOR_DRIVING) {
            continue;
        }
        world->driven_ticks++;
        float travel = distance(agent->previous.at, agent->body.pose.at);
        bool has_events = judge_agent(context, world, slot, travel);
        bool reached_goal = account_for_step(context, world, slot, travel, has_events);
        Ending ending = ending_of(context, world, slot, reached_goal);
        context->scratch.endings[ended] = ending;
        ended += ending.status != ACTOR_DRIVING;
    }
    return ended;
}

// Returns whether the world's run goes on.
static bool run_tick(Context *context, World *world, bool is_first) {
    unsigned traffic = controllers_of_traffic(world);
    decide(context, world, traffic);
    move(context, world, traffic);
    if (is_first && context->next) {
        fetch_map(context, context->next);
    }
    if (traffic & 1u << BY_NETWORK) {
        judge_learners(context, world);
    }
    int ended = judge_and_account(context, world);
    if (ended || world->has_final) {
        end_episodes(context, world, ended);
    }
    return run_goes_on(world);
}

static void step_world(Context *context, World *world) {
    fetch_spans(context, MOST_SPANS);
    plan_observation_prefetch(context, world);
    if (context->next) {
        fetch_actors(context, context->next);
    }
    clear_outputs(context, world);

    bool goes_on = run_tick(context, world, true);
    for (int tick = 1; tick < context->config->action_repeat && goes_on; tick++) {
        admit_waiting(context, world, world->rows);
        goes_on = run_tick(context, world, false);
    }

    bool replaced = world->group == context->resampled;
    bool goes_back = world->earlier && note_incidents(context, world, goes_on);
    if (world->earlier && is_counted_run_due(context->config, world)) {
        goes_on = goes_back = false;
    }
    if (!goes_on || replaced || goes_back) {
        end_run(context, world);
    }
    advance_round(context->config, world);
    if (replaced) {
        return;
    }
    if (goes_back) {
        go_back(context, world);
    } else if (goes_on) {
        admit_waiting(context, world, 0);
        if (is_frame_due(context, world)) {
            keep_earlier_frame(context, world);
        }
    } else {
        start_world(context, world);
        return;
    }
    observe_world(context, world);
}

// A world's step, and how episodes begin and end.

static void admit_waiting(Context *context, World *world) {
    for (int slot = 0; slot < world->actor_count; slot++) {
        Actor *actor = &world->actors[slot];
        if (actor->status == ACTOR_WAITING && try_spawn(context, world, slot) &&
            slot < world->rows && uses_lanes(context, world)) {
            track_route(world->map, actor, true, LANE_RANGE);
        }
    }
}

static void start_world(Context *context, World *world) {
    world->state.clock = 0;
    enter_round(context, world);
    world->state.light_offset = rng_below(&world->state.rng, 1 << 16);
    for (int slot = 0; slot < world->actor_count; slot++) {
        world->actors[slot].status = ACTOR_WAITING;
    }
    gather_crowd(context, world);
    admit_waiting(context, world);
    observe_world(context, world);
}

static void end_episode(Context *context, World *world, int slot, bool lanes) {
    const Actor *actor = &world->actors[slot];
    Row *row = &context->rows[world->first_row + slot];
    row->last = agent_state(context, world, slot, lane_of(context, world, slot, lanes),
                            angle_of(actor->body.pose.facing));
    row->just_ended = world->rows_ended = true;

    float *stats = memcpy(row->stats, actor->stats, sizeof actor->stats);
    for (int stat = 0; stat < DRIVE_STAT_COUNT && actor->steps >= STEPS_IN_FLOATS; stat++) {
        stats[stat] = (float)(actor->earlier_stats[stat] + stats[stat]);
    }
    stats[DRIVE_STAT_N] = 1;
    stats[DRIVE_STAT_COMPLETED] = stats[DRIVE_STAT_GOALS] > 0;
    stats[DRIVE_STAT_COLLIDED] = stats[DRIVE_STAT_COLLISIONS] > 0;
    stats[DRIVE_STAT_LEFT_ROAD] = stats[DRIVE_STAT_OFFROAD_EVENTS] > 0;
    stats[DRIVE_STAT_AT_FAULT] = stats[DRIVE_STAT_AT_FAULT] > 0;
    stats[DRIVE_STAT_RAN_RED_LIGHT] = stats[DRIVE_STAT_RAN_RED_LIGHT] > 0;
    stats[DRIVE_STAT_RAN_STOP_SIGN] = stats[DRIVE_STAT_RAN_STOP_SIGN] > 0;
    stats[DRIVE_STAT_WRONG_WAY] = stats[DRIVE_STAT_WRONG_WAY] > 0;
    stats[DRIVE_STAT_SCORE] = stats[DRIVE_STAT_COMPLETED] * (1 - stats[DRIVE_STAT_COLLIDED]) *
                              (1 - stats[DRIVE_STAT_LEFT_ROAD]);
    stats[DRIVE_STAT_LOG_DISPLACEMENT] /= (float)max_i(actor->logged_steps, 1);
    count_episode(world, stats);
}

// In one step, a crash that removes counts before one that stops, and both before a goal.
INLINE ActorStatus status_after(const Context *context, World *world, Actor *actor,
                                Outcome outcome) {
    const DriveConfig *config = context->config;
    int behavior = outcome.collided ? config->collision_behavior : DRIVE_IGNORE;
    if (outcome.offroad && (behavior == DRIVE_IGNORE || config->offroad_behavior == DRIVE_REMOVE)) {
        behavior = config->offroad_behavior;
    }
    if (behavior == DRIVE_IGNORE && outcome.reached_goal) {
        behavior = config->goal_behavior;
    }
    if (config->goal_behavior == DRIVE_NEW_GOAL && behavior == DRIVE_IGNORE) {
        behavior = is_stranded(world, actor) ? DRIVE_RESPAWN
                   : has_missed_goal(actor)  ? DRIVE_NEW_GOAL
                                             : DRIVE_IGNORE;
    }
    switch (behavior) {
    case DRIVE_STOP:
        return ACTOR_STOPPED;
    case DRIVE_REMOVE:
        return ACTOR_GONE;
    case DRIVE_RESPAWN:
        return ACTOR_WAITING;
    case DRIVE_NEW_GOAL:
        return draw_next_goal(context, world, actor) ? ACTOR_DRIVING : ACTOR_WAITING;
    default:
        return ACTOR_DRIVING;
    }
}

static void clear_outputs(Context *context, World *world) {
    const DriveBuffers *buffers = &context->buffers;
    size_t first = (size_t)world->first_row, rows = (size_t)world->rows;
    memset(buffers->rewards + first, 0, rows * sizeof(float));
    memset(buffers->reward_terms + first * DRIVE_TERM_COUNT, 0,
           rows * DRIVE_TERM_COUNT * sizeof(float));
    memset(buffers->terminals + first, 0, rows);
    memset(buffers->truncations + first, 0, rows);
    for (size_t row = first; world->rows_ended && row < first + rows; row++) {
        context->rows[row].just_ended = false;
    }
    world->rows_ended = false;
}

// Returns how many rows drove; `scratch.moving` lists them.
static int move_rows(Context *context, World *world, bool lanes) {
    const Scratch *scratch = &context->scratch;
    int count = 0;
    for (int slot = 0; slot < world->rows; slot++) {
        Actor *actor = &world->actors[slot];
        actor->previous = actor->body.pose;
        list_mover(scratch, count, slot, read_action(context, world->first_row + slot));
        count += actor->status == ACTOR_DRIVING;
    }
    end_movers(scratch, count);
    for (int first = 0; first < count; first += VECTOR_WIDTH) {
        ActorBatch batch;
        Vecs actions = load_batch(&batch, scratch, world, first);
        Vecs before = accelerations(&batch);
        apply_actions(context, world, &batch, actions);
        wide_store(scratch->discomfort + first,
                   discomfort(before, accelerations(&batch), (float)context->config->dt));
    }
    for (int i = 0; i < count; i++) {
        Actor *actor = &world->actors[scratch->moving[i]];
        prefetch_observations(context);
        follow_ground(world->map, actor);
        if (lanes) {
            track_route(world->map, actor, true, LANE_RANGE);
        }
    }
    return count;
}

static void truncate_row(Context *context, const World *world, int slot) {
    context->buffers.truncations[world->first_row + slot] = true;
    if (context->buffers.final_observations) {
        observe_row(context, world, slot, context->buffers.final_observations);
        context->has_final[world->first_row + slot] = true;
    }
}

// Returns whether any row will drive again in this run of the world.
static bool judge_rows(Context *context, World *world, int moved, bool lanes) {
    int32_t *slots = context->scratch.moving;
    int ended = 0;
    for (int i = 0; i < moved; i++) {
        int slot = slots[i];
        Actor *actor = &world->actors[slot];
        Outcome outcome = judge_row(context, world, slot, context->scratch.discomfort[i], lanes);
        actor->status = status_after(context, world, actor, outcome);
        if (actor->status == ACTOR_DRIVING) {
            continue;
        }
        if (actor->status == ACTOR_WAITING && context->config->goal_behavior == DRIVE_NEW_GOAL) {
            truncate_row(context, world, slot); // the map has run out, not the agent's world
        } else {
            context->buffers.terminals[world->first_row + slot] = true;
        }
        slots[ended++] = slot;
    }
    // Only now does the crowd change, so that both sides of a crash have seen it.
    for (int i = 0; i < ended; i++) {
        end_episode(context, world, slots[i], lanes);
        world->actors[slots[i]].body.speed = 0;
        place_actor(context, world, slots[i]);
    }
    bool goes_on = ended < moved;
    for (int slot = 0; slot < world->rows && !goes_on; slot++) {
        goes_on = world->actors[slot].status == ACTOR_WAITING;
    }
    return goes_on;
}

static void step_world(Context *context, World *world) {
    const DriveConfig *config = context->config;
    bool lanes = uses_lanes(context, world), replaced = world->group == context->resampled;
    plan_observation_prefetch(context, world);
    if (context->next) {
        fetch_actors(context, context->next);
    }
    clear_outputs(context, world);
    if (world->learned_traffic) {
        steer_learned(context, world);
    }
    move_traffic(context, world);
    if (world->learned_traffic) {
        move_learned(context, world);
    }
    int moved = move_rows(context, world, lanes);
    world->state.clock++;
    gather_crowd(context, world);
    if (world->learned_traffic) {
        judge_learned(context, world);
    }
    bool over =
        !judge_rows(context, world, moved, lanes) || world->state.clock >= world->time_limit;

    if (context->next) {
        fetch_map(context, context->next);
    }
    for (int slot = 0; slot < world->rows && (over || replaced); slot++) {
        if (world->actors[slot].status == ACTOR_DRIVING) {
            truncate_row(context, world, slot);
            end_episode(context, world, slot, lanes);
        }
    }
    advance_round(config, world);
    if (replaced) {
        return;
    }
    if (over) {
        start_world(context, world);
    } else {
        admit_waiting(context, world);
        observe_world(context, world);
    }
}

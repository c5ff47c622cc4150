// How an agent's episode begins and ends, and how a world's run does.

// Lets in those from slot `first` on who find room.
static void admit_waiting(Context *context, World *world, int first) {
    for (int slot = first; slot < world->actor_count; slot++) {
        Actor *actor = &world->actors[slot];
        if (actor->status != ACTOR_WAITING || !try_spawn(context, world, slot) || !has_row(actor)) {
            continue;
        }
        if (context->trips) {
            begin_trip(context, world, actor);
        }
        if (uses_lanes(context, world)) {
            track_agent(context, world->map, actor);
        }
    }
    if (!world->spawned && world->actor_count > world->rows) {
        take_over_logs(context, world);
    }
}

static void start_world(Context *context, World *world) {
    enter_round(context, world);
    if (may_go_back(world)) {
        go_back(context, world);
        observe_world(context, world);
        return;
    }
    world->state.clock = 0;
    world->state.noise = world->state.rng;
    world->state.light_offset = rng_below(&world->state.rng, 1 << 16);
    for (int slot = 0; slot < world->actor_count; slot++) {
        world->actors[slot].status = ACTOR_WAITING;
    }
    gather_crowd(context, world);
    admit_waiting(context, world, 0);
    if (world->earlier) {
        keep_earlier_frame(context, world);
    }
    observe_world(context, world);
}

static void end_episode(Context *context, World *world, int slot) {
    const Actor *agent = &world->actors[slot];
    Row *row = &context->rows[agent->row];
    int lane = lane_of(context, world, slot, uses_lanes(context, world));
    row->last = agent_state(context, world, slot, lane, angle_of(agent->body.pose.facing));
    row->just_ended = world->rows_marked = true;
    sum_up_episode(context, agent, row->stats);
    count_episode(world, row->stats);
}

// Ends an episode for a reason that lies outside the agent's world, such as the time limit.
static void truncate_episode(Context *context, World *world, int slot) {
    int row = world->actors[slot].row;
    context->buffers.truncations[row] = true;
    if (context->buffers.final_observations) {
        observe_row(context, world, slot, context->buffers.final_observations);
        context->has_final[row] = true;
    }
    end_episode(context, world, slot);
}

// Whether an agent is at the end of its route, with no more of a log to be held against.
INLINE bool has_run_out_of_route(const Context *context, const World *world, const Trip *trip) {
    return trip->itinerary.ends && trip->itinerary.s >= trip->itinerary.length &&
           (!trip->marks.follows_log ||
            context->scratch.crowd.now.frame >= log_frames(&world->map->header));
}

// In one step, a crash that removes counts before one that stops, and both before a goal.
INLINE Ending ending_of(Context *context, World *world, int slot, bool reached_goal) {
    Actor *agent = &world->actors[slot];
    const DriveConfig *config = context->config;
    int behavior = agent->collided ? config->collision_behavior : DRIVE_IGNORE;
    if (agent->offroad && (behavior == DRIVE_IGNORE || config->offroad_behavior == DRIVE_REMOVE)) {
        behavior = config->offroad_behavior;
    }
    if (behavior == DRIVE_IGNORE && reached_goal) {
        behavior = config->goal_behavior;
    }
    if (config->goal_behavior == DRIVE_NEW_GOAL && behavior == DRIVE_IGNORE) {
        behavior = is_stranded(agent)                   ? DRIVE_RESPAWN
                   : has_missed_goal(world->map, agent) ? DRIVE_NEW_GOAL
                                                        : DRIVE_IGNORE;
    }
    switch (behavior) {
    case DRIVE_STOP:
        return (Ending){slot, ACTOR_STOPPED, false};
    case DRIVE_REMOVE:
        return (Ending){slot, ACTOR_GONE, false};
    case DRIVE_RESPAWN:
        return (Ending){slot, ACTOR_WAITING, config->goal_behavior == DRIVE_NEW_GOAL};
    case DRIVE_NEW_GOAL:
        return (Ending){slot, draw_next_goal(context, world, agent) ? ACTOR_DRIVING : ACTOR_WAITING,
                        true};
    default:
        return context->trips && has_run_out_of_route(context, world, trip_of(context, agent))
                   ? (Ending){slot, ACTOR_GONE, true}
                   : (Ending){slot, ACTOR_DRIVING, false};
    }
}

// Keeps the frame that the judge saw, before anyone leaves it. An agent whose episode ended in an
// earlier tick of this step stays in it as it was then.
static void keep_final_frame(const Context *context, World *world) {
    for (int slot = 0; slot < world->actor_count; slot++) {
        if (!world->has_final || slot >= world->rows ||
            !context->rows[world->first_row + slot].just_ended) {
            world->final.actors[slot] = world->actors[slot];
        }
    }
    world->final.clock = world->state.clock;
    world->final.light_offset = world->state.light_offset;
    world->final.noise = world->state.noise;
    world->has_final = true;
}

// Ends the episodes of the `count` agents in `scratch.endings`. Only now does the crowd change, so
// that both sides of a crash have seen it.
static void end_episodes(Context *context, World *world, int count) {
    const Ending *endings = context->scratch.endings;
    keep_final_frame(context, world);
    for (const Ending *ending = endings; ending < endings + count; ending++) {
        if (ending->is_cut) {
            truncate_episode(context, world, ending->slot);
        } else {
            context->buffers.terminals[world->first_row + ending->slot] = true;
            end_episode(context, world, ending->slot);
        }
    }
    for (const Ending *ending = endings; ending < endings + count; ending++) {
        world->actors[ending->slot].status = ending->status;
        world->actors[ending->slot].body.speed = 0;
        place_actor(context, world, ending->slot);
    }
}

// Whether any agent will drive again in this run of the world.
INLINE bool run_goes_on(const World *world) {
    bool found = false;
    for (int slot = 0; slot < world->rows && !found; slot++) {
        found = world->actors[slot].status == ACTOR_DRIVING ||
                world->actors[slot].status == ACTOR_WAITING;
    }
    return found && world->state.clock < world->time_limit;
}

// Cuts short the episodes that are still going on.
static void end_run(Context *context, World *world) {
    if (!world->has_final) {
        keep_final_frame(context, world);
    }
    for (int slot = 0; slot < world->rows; slot++) {
        if (world->actors[slot].status == ACTOR_DRIVING) {
            truncate_episode(context, world, slot);
        }
    }
}

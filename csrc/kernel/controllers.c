// The controllers. Each first decides for its actors, on what it sees before anyone has moved, and
// then moves them. A decision goes into `scratch.commands`, in the controller's own terms.

static void read_actions(Context *context, World *world) {
    for (int slot = 0; slot < world->rows; slot++) {
        context->scratch.commands[slot] = read_action(context, world->first_row + slot);
    }
}

// Whether an agent moves by its action in this step.
INLINE bool takes_action(const Actor *agent) {
    return (agent->status == ACTOR_DRIVING) & (agent->controller != BY_POSES);
}

// The agents that follow one motion model move together.
static void move_by_model(Context *context, World *world, int number) {
    const Scratch *scratch = &context->scratch;
    const MotionModel *model = motion_model(number);
    int count = 0;
    for (int slot = 0; slot < world->rows; slot++) {
        const Actor *agent = &world->actors[slot];
        list_mover(scratch, count, slot, scratch->commands[slot]);
        count += (int)takes_action(agent) & (model_number(context, agent) == number);
    }
    end_movers(scratch, count);
    for (int first = 0; first < count; first += VECTOR_WIDTH) {
        ActorBatch batch;
        Vecs actions = load_batch(&batch, scratch, world, first);
        model->move(context, model, &batch, &actions, &(WideInt){0});
    }
}

static void move_agents(Context *context, World *world) {
    unsigned models = 0;
    for (int slot = 0; slot < world->rows; slot++) {
        Actor *agent = &world->actors[slot];
        agent->previous = agent->body.pose;
        context->scratch.earlier_accelerations[slot] =
            (Vec){agent->acceleration, agent->lateral_acceleration};
        models |= (unsigned)takes_action(agent) << model_number(context, agent);
    }
    FOR_EACH_BIT (number, models) {
        move_by_model(context, world, (int)number);
    }
    bool lanes = uses_lanes(context, world);
    for (Actor *agent = world->actors; agent < world->actors + world->rows; agent++) {
        if (agent->status != ACTOR_DRIVING) {
            continue;
        }
        if (agent->controller == BY_POSES) {
            move_to_given_pose(context, agent);
        }
        prefetch_some(context);
        follow_ground(world->map, agent);
        if (lanes) {
            track_agent(context, world->map, agent);
        }
    }
}

typedef struct TrafficController {
    WorldTask *decide, *move;
} TrafficController;

static const TrafficController TRAFFIC_CONTROLLERS[CONTROLLER_COUNT] = {
    [BY_DRIVER] = {decide_for_drivers, move_drivers},
    [BY_NETWORK] = {decide_for_learners, move_learners},
    [BY_WALKER] = {decide_for_walkers, move_walkers},
};

// A bit for each controller that some of the traffic is driving under.
INLINE unsigned controllers_of_traffic(const World *world) {
    unsigned controllers = 0;
    for (int slot = world->rows; slot < world->actor_count; slot++) {
        const Actor *actor = &world->actors[slot];
        controllers |= (unsigned)(actor->status == ACTOR_DRIVING) << actor->controller;
    }
    return controllers;
}

// The agents come first, so that the traffic knows which of them ask for right of way.
static void decide(Context *context, World *world, unsigned traffic) {
    read_actions(context, world);
    bool advises = may_take_advice(context, world);
    if (advises || traffic) {
        gather_crowd(context, world);
    }
    if (advises) {
        take_advice(context, world);
    }
    FOR_EACH_BIT (controller, traffic) {
        TRAFFIC_CONTROLLERS[controller].decide(context, world);
    }
}

static void move(Context *context, World *world, unsigned traffic) {
    FOR_EACH_BIT (controller, traffic) {
        TRAFFIC_CONTROLLERS[controller].move(context, world);
    }
    move_agents(context, world);
    world->state.clock++;
    gather_crowd(context, world);
}

// Learned traffic: cars without a row that observe, move and find goals as rows do.
//
// The env's goal radius, vehicle limits and behaviours set the task of the rows, so they do not
// apply here.

// Units are metres and seconds.
#define TRAFFIC_GOAL_RADIUS 2.0f
#define WRECK_STANDS 3.0f // before it is cleared away

INLINE bool is_wreck(const Actor *actor) {
    return actor->mind->car.learner.wrecked;
}

// The world under the settings that the policy was trained with. All cars share one road choice.
static Context view_of_policy(const Context *context, const DriveNetwork *network) {
    Context view = *context;
    view.config = &network->config;
    view.layout = network->layout;
    view.road_choices = context->scratch.policy.road_choice;
    view.road_choice_size = 0;
    view.unfetched.end = 0;
    view.actions.kinds = NULL;
    return view;
}

// A command is an action of the policy's kind.
static void decide_by_network(Context *context, World *world, int opponent) {
    const DriveNetwork *network = context->pool.opponents[opponent].network;
    const PolicyScratch *memory = &context->scratch.policy;
    Context view = view_of_policy(context, network);
    *road_choice(&view, 0) = (RoadChoice){0};
    FOR_EACH_CAR_OF (slot, world, opponent) {
        Actor *actor = &world->actors[slot];
        if (!actor->steps) {
            actor->driver->course =
                ALONG_LANES; // Of its log, it keeps only the start and the goal.
            track_route(world->map, actor, true, LANE_RANGE);
        }
        keep_time(actor, (float)context->config->dt);
        if (is_wreck(actor)) {
            context->scratch.commands[slot] = (Vec){0, 0};
            continue;
        }
        bool is_blind = actor->driver->habits & DRIVES_BLIND; // its searches find nobody
        view.scratch.crowd.count = is_blind ? 0 : context->scratch.crowd.count;
        view.scratch.strips.words = is_blind ? 0 : context->scratch.strips.words;
        road_choice(&view, 0)->count = -1;
        observe_actor(&view, world, slot, memory->observation);
        context->scratch.commands[slot] = best_action(context->tables, network, memory);
    }
}

static void decide_for_learners(Context *context, World *world) {
    FOR_EACH_NETWORK (opponent, world) {
        decide_by_network(context, world, opponent);
    }
}

// Wrecks come to a halt, and so do those who brake for no reason.
INLINE WideInt forced_to_brake(const ActorBatch *batch) {
    WideInt braking = {0};
    for (int i = 0; i < VECTOR_WIDTH; i++) {
        const Actor *actor = batch->actors[i];
        braking[i] = is_wreck(actor) || actor->driver->halt_for > 0 ? -1 : 0;
    }
    return braking;
}

// One who has driven past its goal does not turn round for it, as a row might.
static bool is_done_with_goal(const Actor *actor) {
    const Route *route = actor->route;
    return passed_goal(actor, TRAFFIC_GOAL_RADIUS) ||
           (route->count && route->s > route->goal_s + TRAFFIC_GOAL_RADIUS &&
            dot(sub(actor->goal, actor->body.pose.at), route->facing) < 0);
}

// Gives a car that has moved its next goal if that is due. False if it has to leave the world.
static bool goes_on_driving(const Context *context, World *world, Actor *actor) {
    if (actor->driver->stood_for > (is_wreck(actor) ? WRECK_STANDS : LONGEST_STAND)) {
        return false;
    }
    if (is_wreck(actor)) {
        return true;
    }
    if (is_done_with_goal(actor)) {
        actor->mind->car.learner.has_won_goal = true;
        return actor->route->count && draw_next_goal(context, world, actor);
    }
    // Only the way to a logged goal may lead off the lanes.
    return actor->route->count || (actor->object >= 0 && !actor->mind->car.learner.has_won_goal);
}

static void move_by_network(Context *context, World *world, int opponent) {
    const DriveNetwork *network = context->pool.opponents[opponent].network;
    const Scratch *scratch = &context->scratch;
    Context view = view_of_policy(context, network);
    const MotionModel *model = &MOTION_MODELS[view.config->dynamics_model][DRIVE_VEHICLE];
    int count = 0;
    FOR_EACH_CAR_OF (slot, world, opponent) {
        world->actors[slot].previous = world->actors[slot].body.pose;
        list_mover(scratch, count++, slot, scratch->commands[slot]);
    }
    end_movers(scratch, count);
    for (int first = 0; first < count; first += VECTOR_WIDTH) {
        ActorBatch batch;
        Vecs actions = load_batch(&batch, scratch, world, first);
        WideInt braking = forced_to_brake(&batch);
        model->move(&view, model, &batch, &actions, &braking);
    }
    for (int i = 0; i < count; i++) {
        Actor *actor = &world->actors[scratch->moving[i]];
        follow_ground(world->map, actor);
        track_route(world->map, actor, true, LANE_RANGE);
        actor->goal_distance = distance(actor->body.pose.at, actor->goal);
        if (!goes_on_driving(context, world, actor)) {
            // A spawned car comes back elsewhere.
            actor->status = actor->object < 0 ? ACTOR_WAITING : ACTOR_GONE;
        }
    }
}

static void move_learners(Context *context, World *world) {
    FOR_EACH_NETWORK (opponent, world) {
        move_by_network(context, world, opponent);
    }
}

// Notes the contacts of the last step, which the cars observe as rows do.
RARE void judge_learners(Context *context, World *world) {
    FOR_EACH_TRAFFIC (slot, world, BY_NETWORK) {
        Actor *actor = &world->actors[slot];
        Touched touched = find_touched(context, world, slot, actor->previous, actor->type,
                                       actor->height, &actor->conduct, &actor->kerbs);
        bool collided = false;
        FOR_EACH_FOUND (other, context, touched.objects) {
            collided |= !is_harmless(context, world, slot, other);
        }
        // Logged boxes may overlap from the start, and that is no crash.
        if (collided && !actor->collided && actor->steps && !is_wreck(actor)) {
            actor->mind->car.learner.wrecked = true;
            actor->driver->stood_for = 0;
        }
        actor->collided = touched.objects > 0;
        actor->offroad = touched.offroad;
        actor->steps++;
    }
}

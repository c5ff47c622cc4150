// Learned traffic: cars without a row that observe, move and find goals as rows do.
//
// The env's goal radius, vehicle limits and behaviours set the task of the rows, so they do not
// apply here.

// Units are metres and seconds.
#define TRAFFIC_GOAL_RADIUS 2.0f
#define WRECK_STANDS 3.0f // before it is cleared away

// Visits the learned cars that are driving.
#define FOR_EACH_LEARNED(slot, world)                                                              \
    for (int slot = (world)->rows; slot < (world)->actor_count; slot++)                            \
        if ((world)->actors[slot].status == ACTOR_DRIVING &&                                       \
            is_learned(world, &(world)->actors[slot]))

INLINE bool is_wreck(const Actor *actor) {
    return actor->stats[DRIVE_STAT_COLLISIONS] > 0;
}

// The world under the settings that the policy was trained with. All cars share one road choice.
static Context view_of_policy(const Context *context) {
    Context view = *context;
    view.config = &context->traffic_policy->config;
    view.layout = context->traffic_policy->layout;
    view.road_choices = context->scratch.policy.road_choice;
    view.road_choice_size = 0;
    view.unfetched.end = 0;
    return view;
}

// Fills `scratch.commands` with actions, from what the cars see before anyone has moved.
RARE void steer_learned(Context *context, World *world) {
    const PolicyScratch *memory = &context->scratch.policy;
    gather_crowd(context, world);
    Context view = view_of_policy(context);
    *road_choice(&view, 0) = (RoadChoice){0};
    FOR_EACH_LEARNED (slot, world) {
        Actor *actor = &world->actors[slot];
        if (!actor->steps) {
            actor->log_frame = -1; // of its log, it keeps only the start and the goal
            track_route(world->map, actor, true, LANE_RANGE);
        }
        keep_time(actor, (float)context->config->dt);
        if (is_wreck(actor)) {
            context->scratch.commands[slot] = (Vec){0, 0};
            continue;
        }
        bool is_blind = actor->driver.habits & DRIVES_BLIND; // its searches find nobody
        view.scratch.crowd.count = is_blind ? 0 : context->scratch.crowd.count;
        view.scratch.strips.words = is_blind ? 0 : context->scratch.strips.words;
        road_choice(&view, 0)->count = -1;
        observe_actor(&view, world, slot, memory->observation);
        context->scratch.commands[slot] =
            best_action(context->tables, context->traffic_policy, memory);
    }
}

// Wrecks come to a halt, and so do those who brake for no reason.
INLINE void overrule_speeds(const ActorBatch *batch, Wide *speeds, float dt) {
    for (int i = 0; i < VECTOR_WIDTH; i++) {
        const Actor *actor = batch->actors[i];
        float speed = actor->body.speed, change = WHIM_BRAKING * dt;
        if (is_wreck(actor) || actor->driver.halt_for > 0) {
            (*speeds)[i] = speed - clamp_f(speed, -change, change);
        }
    }
}

// One who has driven past its goal does not turn round for it, as a row might.
static bool is_done_with_goal(const Actor *actor) {
    const Route *route = &actor->route;
    return passed_goal(actor, TRAFFIC_GOAL_RADIUS) ||
           (route->count && route->s > route->goal_s + TRAFFIC_GOAL_RADIUS &&
            dot(sub(actor->goal, actor->body.pose.at), route->facing) < 0);
}

// Gives a car that has moved its next goal if that is due. False if it has to leave the world.
static bool goes_on_driving(const Context *context, World *world, Actor *actor) {
    if (actor->driver.stood_for > (is_wreck(actor) ? WRECK_STANDS : LONGEST_STAND)) {
        return false;
    }
    if (is_wreck(actor)) {
        return true;
    }
    if (is_done_with_goal(actor)) {
        actor->stats[DRIVE_STAT_GOALS]++;
        return actor->route.count && draw_next_goal(context, world, actor);
    }
    // Only the way to a logged goal may lead off the lanes.
    return actor->route.count || (actor->object >= 0 && !actor->stats[DRIVE_STAT_GOALS]);
}

RARE void move_learned(Context *context, World *world) {
    const Scratch *scratch = &context->scratch;
    Context view = view_of_policy(context);
    float dt = (float)context->config->dt;
    int count = 0;
    FOR_EACH_LEARNED (slot, world) {
        world->actors[slot].previous = world->actors[slot].body.pose;
        list_mover(scratch, count++, slot, scratch->commands[slot]);
    }
    if (!count) {
        return;
    }
    end_movers(scratch, count);
    for (int first = 0; first < count; first += VECTOR_WIDTH) {
        ActorBatch batch;
        Vecs actions = load_batch(&batch, scratch, world, first);
        SpeedAndSlip next = respond(&view, &batch, actions, view.config->jerk);
        overrule_speeds(&batch, &next.speed, dt);
        drive_arcs(&batch, next.speed, next.slip, dt);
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

// Notes the contacts of the last step, which the cars observe as rows do.
RARE void judge_learned(Context *context, World *world) {
    FOR_EACH_LEARNED (slot, world) {
        Actor *actor = &world->actors[slot];
        Incidents incidents = find_incidents(context, world, slot, actor->previous, actor->type,
                                             actor->height, &actor->conduct);
        // Logged boxes may overlap from the start, and that is no crash.
        if (incidents.collided && !actor->collided && actor->steps && !is_wreck(actor)) {
            actor->stats[DRIVE_STAT_COLLISIONS]++;
            actor->driver.stood_for = 0;
        }
        actor->collided = incidents.collided;
        actor->offroad = incidents.offroad;
        actor->steps++;
    }
}

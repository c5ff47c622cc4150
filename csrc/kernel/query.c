// The rows and the crowd in the source's frame, for the caller.

// The route of an agent that takes the reactive driver's advice may already be on the next lane.
INLINE int lane_of(const Context *context, const World *world, int slot, bool tracked) {
    const Actor *actor = &world->actors[slot];
    if (tracked && actor->controller != BY_ADVICE) {
        return actor->route->count ? actor->route->lanes[0] : -1;
    }
    return nearest_lane(world->map, actor, &context->lane_notes[world->first_row + slot]);
}

// Under the route task, the caller is shown the lure as an agent's goal.
INLINE Vec shown_goal(const Context *context, const Actor *agent) {
    return context->trips ? trip_of(context, agent)->itinerary.lure : agent->goal;
}

INLINE DriveAgentState agent_state(const Context *context, const World *world, int slot, int lane,
                                   float heading) {
    const Actor *actor = &world->actors[slot];
    const Body *body = &actor->body;
    const double *origin = world->map->header.origin;
    return (DriveAgentState){
        .world = world->index,
        .scene = world->scene,
        .id = actor->id,
        .type = actor->type,
        .lane = lane,
        .x = origin[0] + body->pose.at.x,
        .y = origin[1] + body->pose.at.y,
        .z = origin[2] + body->z,
        .goal_x = origin[0] + shown_goal(context, actor).x,
        .goal_y = origin[1] + shown_goal(context, actor).y,
        .time = actor->steps * context->config->dt,
        .heading = heading,
        .speed = body->speed,
        .length = body->length,
        .width = body->width,
        .collided = actor->collided,
        .offroad = actor->offroad,
    };
}

// Those of the rows from `first` on. Past the last row, its heading repeats.
INLINE void find_headings(const World *world, int first, float headings[VECTOR_WIDTH]) {
    void *actors[VECTOR_WIDTH];
    for (int i = 0; i < VECTOR_WIDTH; i++) {
        actors[i] = &world->actors[min_i(first + i, world->rows - 1)];
    }
    Wide pose[4];
    float x[VECTOR_WIDTH], y[VECTOR_WIDTH];
    load_fields(actors, offsetof(Actor, body.pose), pose);
    wide_store(x, pose[2]);
    wide_store(y, pose[3]);
#pragma GCC unroll 1 // unrolled, it is not vectorised
    for (int i = 0; i < VECTOR_WIDTH; i++) {
        headings[i] = angle_of((Vec){x[i], y[i]});
    }
}

static void list_agents(Context *context, World *world) {
    bool tracked = uses_lanes(context, world);
    float headings[VECTOR_WIDTH];
    if (context->next) {
        fetch_actors(context, context->next);
    }
    for (int slot = 0; slot < world->rows; slot++) {
        const Actor *actor = &world->actors[slot];
        int row = world->first_row + slot;
        if (slot % VECTOR_WIDTH == 0) {
            find_headings(world, slot, headings);
        }
        if (world->rows_marked && context->rows[row].just_ended) {
            store_agent(context->agent_columns, row, &context->rows[row].last);
        } else {
            int lane = actor_present(actor) ? lane_of(context, world, slot, tracked) : -1;
            DriveAgentState agent =
                agent_state(context, world, slot, lane, headings[slot % VECTOR_WIDTH]);
            store_agent(context->agent_columns, row, &agent);
        }
    }
}

// A step judges only its rows, so the incidents of everyone else are worked out here.
static int list_objects(Context *context, World *world, DriveObjectState *objects) {
    const DriveMap *map = world->map;
    const Crowd *crowd = &context->scratch.crowd;
    const double *origin = map->header.origin;
    int count = 0;
    gather_crowd(context, world);
    // A row that has just respawned was not there to be hit during the step.
    for (int slot = 0; slot < world->rows && world->state.clock > 0; slot++) {
        crowd->x[slot] = world->actors[slot].steps ? crowd->x[slot] : ABSENT;
    }
    for (int slot = 0; slot < crowd->count; slot++) {
        if (slot < world->actor_count ? !actor_present(&world->actors[slot])
                                      : crowd->x[slot] == ABSENT) {
            continue;
        }
        const Body *body = &crowd->bodies[slot];
        Actor *actor = slot < world->actor_count ? &world->actors[slot] : NULL;
        int type = type_of(context, world, slot);
        float height = height_of(context, world, slot);
        bool is_row = actor && has_row(actor);
        bool judged = is_row && actor->status == ACTOR_DRIVING && world->state.clock > 0;
        Touched touched =
            judged ? (Touched){.offroad = actor->offroad}
                   : find_touched(context, world, slot, previous_pose(context, world, slot), type,
                                  height, &(Conduct){0}, &(Vicinity){0});
        bool collided =
            judged ? actor->collided : any_is_a_collision(context, world, slot, touched.objects);
        int violations = judged  ? actor->violations
                         : actor ? find_violations(context, world, actor, &(Doubt){0})
                                 : 0;
        Vec goal = is_row ? shown_goal(context, actor) : body->pose.at;
        objects[count++] = (DriveObjectState){
            .x = origin[0] + body->pose.at.x,
            .y = origin[1] + body->pose.at.y,
            .z = origin[2] + body->z,
            .goal_x = origin[0] + goal.x,
            .goal_y = origin[1] + goal.y,
            .heading = angle_of(body->pose.facing),
            .speed = body->speed,
            .length = body->length,
            .width = body->width,
            .height = height,
            .id = crowd->id[slot],
            .row = actor ? actor->row : -1,
            .type = type,
            .collided = collided,
            .offroad = touched.offroad,
            .ran_red_light = violations & RAN_RED_LIGHT,
            .ran_stop_sign = violations & RAN_STOP_SIGN,
        };
    }
    return count;
}

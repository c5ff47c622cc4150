// A row's observation, block by block. drive/env/layout.py names the same features and scales.

#define NEAR_WAYPOINT 10.0f
#define FAR_WAYPOINT 30.0f

INLINE void observe_ego(const Actor *actor, float *out) {
    const Body *body = &actor->body;
    Vec goal = seen_from(body->pose.facing, sub(actor->goal, body->pose.at));
    float away = actor->goal_distance;
    Vec bearing = away > 1e-6f ? scale(goal, 1 / away) : (Vec){1, 0};
    Vec shown = scale(goal, 1 / max_f(away, 200)); // a far goal keeps its bearing
    Wide first = {shown.x,
                  shown.y,
                  (actor->goal_z - body->z) * (1 / 20.0f),
                  bearing.x,
                  bearing.y,
                  CLOSENESS_SCALE / (CLOSENESS_SCALE + away),
                  body->speed * (1 / 50.0f),
                  actor->acceleration * 0.1f};
    Wide second = {actor->lateral_acceleration * 0.1f,
                   actor->slip,
                   body->length * (1 / 25.0f),
                   body->width * 0.1f,
                   actor->type == DRIVE_PEDESTRIAN,
                   actor->type == DRIVE_CYCLIST,
                   actor->collided != 0,
                   actor->offroad != 0};
    wide_store(out, wide_clamp(first, -1, 1));
    wide_store(out + LANES, wide_clamp(second, -1, 1));
}

static void observe_lane(const DriveMap *map, const Actor *actor, float *out) {
    const Route *route = &actor->route;
    Pose ego = actor->body.pose;
    if (!route->count) {
        memset(out, 0, LANE_BLOCK_SIZE * sizeof *out);
        return;
    }
    float to_goal = max_f(route->goal_s - route->s, 0);
    Vec lane = seen_from(ego.facing, route->facing), waypoints[2];
    for (int i = 0; i < 2; i++) {
        float ahead = i ? FAR_WAYPOINT : NEAR_WAYPOINT;
        Vec at = ahead < to_goal ? route_spot(map, route, route->s + ahead).pose.at : actor->goal;
        waypoints[i] = scale(seen_from(ego.facing, sub(at, ego.at)), 1 / 50.0f);
    }
    float values[LANE_BLOCK_SIZE] = {
        1,
        route->offset / LANE_RANGE,
        lane.x,
        lane.y,
        map->lanes[route->lanes[0]].speed_limit / 50,
        to_goal / 200,
        waypoints[0].x,
        waypoints[0].y,
        waypoints[1].x,
        waypoints[1].y,
    };
    for (int i = 0; i < LANE_BLOCK_SIZE; i++) {
        out[i] = clamp_f(values[i], -1, 1);
    }
}

static void observe_row(Context *context, const World *world, int slot, float *buffer) {
    const DriveConfig *config = context->config;
    const Actor *actor = &world->actors[slot];
    int row = world->first_row + slot;
    float *out = buffer + (size_t)row * context->observation_size;
    const float *end = out + context->observation_size;

    observe_ego(actor, out);
    out += EGO_SIZE;
    if (config->rays) {
        // The search comes first, so that its count is known by the time that a loop needs it.
        int near = find_near(context, slot, actor->body.pose.at, SENSE_RANGE);
        wide_store(context->scratch.near + near, (Wide)wide_int(slot));
        observe_edge_rays(context->tables, world->map, actor, out);
        observe_object_rays(context, actor, near, out + DRIVE_RAY_COUNT);
        out += 3 * DRIVE_RAY_COUNT;
    } else {
        fetch(context, road_choice(context, row), context->road_choice_size);
        if (config->max_partners) {
            observe_partners(context, slot, out);
        }
        out += config->max_partners * LANES;
        if (config->max_roads) {
            observe_roads(context, world->map, actor, row, out);
        }
        out += config->max_roads * LANES;
    }
    if (config->max_controls) {
        warm_up(context);
        observe_controls(context, world, actor, out);
        out += config->max_controls * CONTROL_SIZE;
    }
    if (config->observe_lanes) {
        observe_lane(world->map, actor, out);
        out += LANE_BLOCK_SIZE;
    }
    for (int i = 0; out < end; i++) {
        const DriveParameterRule *rule = &config->parameters[i];
        if (rule->varies) {
            *out++ =
                clamp_f(2 * (actor->drawn[i] - rule->low) / (rule->high - rule->low) - 1, -1, 1);
        }
    }
}

static void clear_row(const Context *context, float *buffer, int row) {
    memset(buffer + (size_t)row * context->observation_size, 0,
           context->observation_size * sizeof *buffer);
}

// Every float is written on every step, since the caller may have changed the buffer in place.
static void observe_world(Context *context, World *world) {
    for (int slot = 0; slot < world->rows; slot++) {
        bool driving = world->actors[slot].status == ACTOR_DRIVING;
        context->buffers.masks[world->first_row + slot] = driving;
        if (driving) {
            observe_row(context, world, slot, context->buffers.observations);
        } else {
            clear_row(context, context->buffers.observations, world->first_row + slot);
        }
    }
}

static void refresh_world(Context *context, World *world) {
    gather_crowd(context, world);
    observe_world(context, world);
}

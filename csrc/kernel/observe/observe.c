// A row's observation, block by block. features.h names the features and their scales.

// Built from single values, the vector comes straight from registers.
INLINE void store_clamped(float *out, const float *v) {
    wide_store(out, wide_clamp((Wide){v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7]}, -1, 1));
}

INLINE void observe_ego(const Actor *actor, const Trip *trip, float *out) {
    const Body *body = &actor->body;
    Vec goal =
        seen_from(body->pose.facing, sub(trip ? trip->itinerary.lure : actor->goal, body->pose.at));
    float away = trip ? norm(goal) : actor->goal_distance;
    Vec bearing = away > 1e-6f ? scale(goal, 1 / away) : (Vec){1, 0};
    Vec shown = scale(goal, 1 / max_f(away, EGO_goal_x_SCALE)); // a far goal keeps its bearing
    const float values[EGO_SIZE] = {
        [EGO_goal_x] = shown.x,
        [EGO_goal_y] = shown.y,
        [EGO_goal_z] =
            ((trip ? trip->itinerary.lure_z : actor->goal_z) - body->z) * PER_UNIT(EGO_goal_z),
        [EGO_goal_cos] = bearing.x,
        [EGO_goal_sin] = bearing.y,
        [EGO_goal_closeness] = CLOSENESS_SCALE / (CLOSENESS_SCALE + away),
        [EGO_speed] = body->speed * PER_UNIT(EGO_speed),
        [EGO_acceleration] = actor->acceleration * PER_UNIT(EGO_acceleration),
        [EGO_lateral_acceleration] =
            actor->lateral_acceleration * PER_UNIT(EGO_lateral_acceleration),
        [EGO_slip_sin] = actor->slip,
        [EGO_length] = body->length * PER_UNIT(EGO_length),
        [EGO_width] = body->width * PER_UNIT(EGO_width),
        [EGO_is_pedestrian] = actor->type == DRIVE_PEDESTRIAN,
        [EGO_is_cyclist] = actor->type == DRIVE_CYCLIST,
        [EGO_collided] = actor->collided != 0,
        [EGO_offroad] = actor->offroad != 0,
    };
    _Static_assert(EGO_SIZE == 2 * VECTOR_WIDTH, "the block is written as two vectors");
    store_clamped(out, values);
    store_clamped(out + VECTOR_WIDTH, values + VECTOR_WIDTH);
}

// It is 0 only in the final observation at the time limit, and so tells that from any other cut.
// Traffic always has time left.
INLINE void observe_time(const DriveConfig *config, const World *world, const Actor *actor,
                         float *out) {
    double seconds = (world->time_limit - world->state.clock) * config->dt;
    out[TIME_seconds_left] =
        has_row(actor) ? min_f((float)(seconds / TIME_seconds_left_SCALE), 1) : 1;
}

// Each parameter's place in its range, from -1 to 1.
static void observe_conditioning(const Context *context, const Actor *actor, float *out) {
    for (int i = 0; i < DRIVE_PARAMETER_COUNT; i++) {
        const DriveParameterRule *range = &context->layout.ranges[i];
        if (range->varies) {
            float value = parameter(context, actor, (DriveParameter)i);
            *out++ = clamp_f(2 * (value - range->low) / (range->high - range->low) - 1, -1, 1);
        }
    }
}

static void observe_rays(Context *context, const World *world, int slot, void *row) {
    const Layout *layout = &context->layout;
    const Actor *actor = &world->actors[slot];
    float *out = row;
    // The search comes first, so that its count is known by the time that a loop needs it.
    Percepts near = sense_bodies(context, world, slot, actor->body.pose.at, SENSE_RANGE);
    broad_store(context->scratch.near + near.count, (Broad)broad_int(slot));
    prefetch_some(context);
    observe_edge_rays(context->tables, world->map, actor, out + layout->edge_rays.start);
    prefetch_some(context);
    observe_object_rays(context, actor, near, out + layout->object_rays.start,
                        out + layout->closing_rays.start);
    if (layout->ray_partners.repeats) {
        observe_ray_partners(context, actor, near, out + layout->ray_partners.start);
    }
}

static void observe_vector_as_float32(Context *context, const World *world, int slot, void *row) {
    observe_vector(context, world, slot,
                   (Slots){(float *)row + context->layout.partners.start, false});
}

static void observe_vector_as_float16(Context *context, const World *world, int slot, void *row) {
    observe_vector(context, world, slot,
                   (Slots){(Float16 *)row + context->layout.partners.start, true});
}

// How each kind of observation writes its blocks about the surroundings into a row.
typedef struct Senses {
    void (*as_float32)(Context *, const World *, int slot, void *row);
    void (*as_float16)(Context *, const World *, int slot, void *row); // NULL to round the first
} Senses;

static const Senses SENSES[] = {
    [DRIVE_VECTOR] = {observe_vector_as_float32, observe_vector_as_float16},
    [DRIVE_RAYS] = {observe_rays, NULL},
};

// The blocks that every kind of observation has.
static void observe_common_blocks(Context *context, const World *world, int slot, float *out) {
    const Layout *layout = &context->layout;
    const Actor *actor = &world->actors[slot];
    const Trip *trip = trip_of(context, actor);
    observe_ego(actor, trip, out + layout->ego.start);
    if (layout->controls.repeats) {
        prefetch_some(context);
        observe_controls(context, world, &world->actors[slot], out + layout->controls.start);
    }
    if (layout->lane.repeats && trip) {
        observe_itinerary(world->map, actor, &trip->itinerary, out + layout->lane.start);
    } else if (layout->lane.repeats) {
        observe_lane(world->map, actor, shown_route(context, actor), out + layout->lane.start);
    }
    if (layout->time.repeats) {
        observe_time(context->config, world, actor, out + layout->time.start);
    }
    if (layout->route.repeats) {
        observe_route(context, world, slot, out);
    }
    if (layout->conditioning.repeats) {
        observe_conditioning(context, actor, out + layout->conditioning.start);
    }
}

// For one without a row, the context must have a single road choice.
static void observe_actor(Context *context, const World *world, int slot, float *out) {
    observe_common_blocks(context, world, slot, out);
    SENSES[context->layout.senses].as_float32(context, world, slot, out);
}

// Partners and roads are rounded as they are made. They come last, as the rounding of what follows
// them may spill into them.
static void observe_in_float16(Context *context, const World *world, int slot, Float16 *out) {
    const Layout *layout = &context->layout;
    const Senses *senses = &SENSES[layout->senses];
    float *unrounded = context->scratch.unrounded;
    size_t after_roads = (size_t)(layout->roads.start + layout->roads.repeats * SLOT_SIZE);
    (senses->as_float16 ? observe_common_blocks : observe_actor)(context, world, slot, unrounded);
    _Static_assert(EGO_SIZE >= BROAD_WIDTH, "the ego fills a vector");
    round_to_float16(out, unrounded, 0, EGO_SIZE);
    round_to_float16(out, unrounded, after_roads, layout->size);
    if (senses->as_float16) {
        senses->as_float16(context, world, slot, out);
    }
}

// The caller's bytes need not be aligned for floats.
static void observe_raster(Context *context, const World *world, int slot, uint8_t *out) {
    const Layout *layout = &context->layout;
    // Of the common blocks, only the controls and the route's objects repeat their features.
    float values[DRIVE_MAX_FEATURES + DRIVE_MAX_CONTROL_SLOTS * CONTROL_SIZE +
                 ROUTE_OBJECT_SLOTS * ROUTE_OBJECT_SIZE];
    observe_common_blocks(context, world, slot, values);
    draw_picture(context, world, slot, out);
    memcpy(out + raster_bytes(layout->raster), values, layout->size * sizeof *values);
}

static void observe_row(Context *context, const World *world, int slot, void *buffer) {
    void *out = observation_of(context, buffer, (size_t)(world->first_row + slot));
    if (context->layout.raster.size) {
        observe_raster(context, world, slot, out);
    } else if (context->float16) {
        observe_in_float16(context, world, slot, out);
    } else {
        observe_actor(context, world, slot, out);
    }
}

static void clear_row(const Context *context, void *buffer, int row) {
    memset(observation_of(context, buffer, (size_t)row), 0, observation_bytes(context));
}

// Every float is written on every step, since the caller may have changed the buffer in place.
static void observe_world(Context *context, World *world) {
    for (int slot = 0; slot < world->rows; slot++) {
        bool driving = world->actors[slot].status == ACTOR_DRIVING;
        context->buffers.masks[world->first_row + slot] = driving;
        if (driving) {
            prefetch_from_row(context, world->first_row + slot + 1);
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

// For a policy with an observation of its own. All rows share one road choice here. If the world
// does not follow the lanes that the policy observes, they are found for the moment and forgotten.
static void observe_selected(Context *context, World *world) {
    bool needs_lanes = context->layout.lane.repeats || context->layout.route.repeats ||
                       context->layout.raster.size;
    bool finds_lanes = needs_lanes && !shows_lanes(context) && !context->trips;
    gather_crowd(context, world);
    for (int slot = 0; slot < world->rows; slot++) {
        const Actor *agent = &world->actors[slot];
        if (!is_asked_about(context, agent)) {
            continue;
        }
        Route *route = shown_route(context, agent), saved = *route;
        if (finds_lanes) {
            track_guide(world->map, agent, route);
        }
        road_choice(context, 0)->count = -1;
        observe_row(context, world, slot, context->buffers.observations);
        *route = saved;
    }
}

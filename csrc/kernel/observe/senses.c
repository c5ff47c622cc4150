// What an actor knows of the other objects: which of them it sees, and where they seem to be.
//
// Every kind of observation and the planner take their objects from here. What is visible follows
// from the true boxes, and the noise is added afterwards.

// The objects seen are the first `count` slots of `scratch.near`, in ascending order, and
// `scratch.near_key` has the bits of their squared distances. It holds until the next search.
typedef struct Percepts {
    int count;
    Body *bodies; // By slot, as the actor perceives them. Only those seen and its own may be read.
} Percepts;

INLINE bool has_limited_senses(const DriveConfig *config) {
    return config->occlusion || config->blind_angle > 0 || config->position_noise > 0;
}

// Nearly a standard normal draw: 48 coins are tossed, and 16 more bits fill the gaps between sums.
INLINE float normal_draw(Rng *rng) {
    uint64_t bits = rng_next(rng);
    float sum = (float)__builtin_popcountll(bits >> 16) + (float)(bits & 0xFFFF) * 0x1p-16f;
    return (sum - 24.5f) * (1 / sqrtf(12 + 1.0f / 12));
}

// The error depends only on the run, the tick, the observer and the object. So it is the same
// however often and for whatever purpose it is asked for, and no generator moves on.
static Body *add_noise(const Context *context, const World *world, int slot, int count) {
    const Scratch *scratch = &context->scratch;
    const Actor *actor = &world->actors[slot];
    uint64_t moment = (uint64_t)world->state.clock << 32 | (uint32_t)actor->id;
    uint64_t stream = rng_next(&(Rng){world->state.noise.state ^ rng_next(&(Rng){moment})});
    for (int i = 0; i < count; i++) {
        int other = scratch->near[i];
        Rng rng = {rng_next(&(Rng){stream + (uint32_t)scratch->crowd.id[other]})};
        float x = normal_draw(&rng), y = normal_draw(&rng);
        Body body = scratch->crowd.bodies[other];
        body.pose.at = add(body.pose.at, scale((Vec){x, y}, context->config->position_noise));
        scratch->perceived[other] = body;
        Vec off = sub(body.pose.at, actor->body.pose.at);
        memcpy(&scratch->near_key[i], &(float){dot(off, off)}, sizeof(float));
    }
    scratch->perceived[slot] = actor->body;
    return scratch->perceived;
}

static Percepts perceive(const Context *context, const World *world, int slot, Vec at, float radius,
                         float range) {
    int count = keep_visible(context, world, slot, find_near(context, slot, at, radius), range);
    return (Percepts){count, context->config->position_noise > 0
                                 ? add_noise(context, world, slot, count)
                                 : context->scratch.crowd.bodies};
}

// The objects seen whose centres are within `range` metres of the actor.
INLINE Percepts sense_centres(const Context *context, const World *world, int slot, float range) {
    Vec at = world->actors[slot].body.pose.at;
    return has_limited_senses(context->config)
               ? perceive(context, world, slot, at, range, range)
               : (Percepts){find_centres(context, slot, at, range), context->scratch.crowd.bodies};
}

// The objects seen that may reach into a circle, which must hold the actor's centre.
INLINE Percepts sense_bodies(const Context *context, const World *world, int slot, Vec at,
                             float radius) {
    return has_limited_senses(context->config)
               ? perceive(context, world, slot, at, radius, FAR)
               : (Percepts){find_in_sight(context, slot, at, radius),
                            context->scratch.crowd.bodies};
}

// What the rows that are asked about see. Without `out`, it counts how many they can see at most.
static int list_sightings(Context *context, World *world, float range, DriveSighting *out) {
    const double *origin = world->map->header.origin;
    int count = 0;
    gather_crowd(context, world);
    for (int slot = 0; slot < world->rows; slot++) {
        const Actor *agent = &world->actors[slot];
        if (!is_asked_about(context, agent)) {
            continue;
        }
        if (!out) {
            count += find_near(context, slot, agent->body.pose.at, range);
            continue;
        }
        Percepts seen = sense_centres(context, world, slot, range);
        FOR_EACH_FOUND (other, context, seen.count) {
            Vec at = seen.bodies[other].pose.at;
            out[count++] = (DriveSighting){origin[0] + at.x, origin[1] + at.y, agent->row,
                                           context->scratch.crowd.id[other]};
        }
    }
    return count;
}

// The nearest objects beside the rays, which show neither a heading nor a sideways speed.

#define MAX_RAY_PARTNERS 16 // the limit of the setting

typedef struct SeenPartner {
    float away; // squared
    int32_t id, slot;
} SeenPartner;

// Of two equally near, the lower id comes first.
INLINE bool comes_before(SeenPartner a, SeenPartner b) {
    return a.away < b.away || (a.away == b.away && a.id < b.id);
}

// Sorts the nearest of the `near` objects in `scratch.near` into `seen`, and returns their count.
// Like the rays, it skips those on another level.
INLINE int choose_ray_partners(const Context *context, const Actor *actor, int near,
                               SeenPartner *seen) {
    const Crowd *crowd = &context->scratch.crowd;
    Viewer viewer = viewer_of(actor, actor->body.z, 1);
    int slots = min_i(context->layout.ray_partners.repeats, MAX_RAY_PARTNERS), count = 0;
    float limit = square(SENSE_RANGE);
    for (int i = 0; i < near; i++) {
        int slot = context->scratch.near[i];
        const Body *body = &crowd->bodies[slot];
        Vec off = sub(body->pose.at, actor->body.pose.at);
        SeenPartner next = {dot(off, off), crowd->id[slot], slot};
        if (next.away > limit ||
            !broad_bits(
                on_level(&viewer, in_view(&viewer, broad_vecs(body->pose.at)), broad(body->z)))) {
            continue;
        }
        int place = count;
        for (; place > 0 && comes_before(next, seen[place - 1]); place--) {
            seen[place] = seen[place - 1];
        }
        seen[place] = next;
        count = min_i(count + 1, slots);
        limit = count == slots ? seen[count - 1].away : limit;
    }
    return count;
}

static void observe_ray_partners(const Context *context, const Actor *actor, int near, float *out) {
    SeenPartner seen[MAX_RAY_PARTNERS + 1];
    int count = choose_ray_partners(context, actor, near, seen);
    Pose ego = actor->body.pose;
    clear_slots((Slots){out, false}, count, context->layout.ray_partners.repeats);
    for (int k = 0; k < count; k++) {
        const Body *body = &context->scratch.crowd.bodies[seen[k].slot];
        Vec at = seen_from(ego.facing, sub(body->pose.at, ego.at));
        Vec facing = seen_from(ego.facing, body->pose.facing);
        Vec velocity = sub(scale(facing, body->speed), (Vec){actor->body.speed, 0});
        Wide slot = {at.x,       at.y,       facing.x,     facing.y,
                     velocity.x, velocity.y, body->length, body->width};
        slot *= (Wide){RAY_PARTNER_FEATURES(INVERSE_SCALE)};
        wide_store(out + k * RAY_PARTNER_SIZE, wide_clamp(slot, -1, 1));
    }
}

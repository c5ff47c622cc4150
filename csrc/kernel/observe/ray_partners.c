// The nearest objects beside the rays, which show neither a heading nor a sideways speed.

#define MAX_RAY_PARTNERS 16 // the limit of the setting

// Lists in `seen` the slots of the nearest of the `near` objects in sight, and returns their count.
// Like the rays, it skips those on another level.
INLINE int choose_ray_partners(const Context *context, const Actor *actor, Percepts near,
                               int32_t *seen) {
    const Scratch *scratch = &context->scratch;
    if (!rank_keys(scratch->near_key, (size_t)near.count, scratch->near_rank)) {
        break_ties(scratch, near.count);
    }
    int32_t *by_rank = scratch->near_key;
    for (int i = 0; i < near.count; i++) {
        by_rank[scratch->near_rank[i]] = scratch->near[i];
    }
    Viewer viewer = viewer_of(actor, actor->body.z, 1);
    int slots = min_i(context->layout.ray_partners.repeats, MAX_RAY_PARTNERS), count = 0;
    for (int rank = 0; rank < near.count && count < slots; rank++) {
        const Body *body = &near.bodies[by_rank[rank]];
        Vec off = sub(body->pose.at, actor->body.pose.at);
        BroadMask level =
            on_level(&viewer, in_view(&viewer, broad_vecs(body->pose.at)), broad(body->z));
        seen[count] = by_rank[rank];
        count += dot(off, off) <= square(SENSE_RANGE) && broad_bits(level);
    }
    return count;
}

static void observe_ray_partners(const Context *context, const Actor *actor, Percepts near,
                                 float *out) {
    int32_t seen[MAX_RAY_PARTNERS];
    int count = choose_ray_partners(context, actor, near, seen);
    Pose ego = actor->body.pose;
    clear_slots((Slots){out, false}, count, context->layout.ray_partners.repeats);
    for (int k = 0; k < count; k++) {
        const Body *body = &near.bodies[seen[k]];
        Vec at = seen_from(ego.facing, sub(body->pose.at, ego.at));
        Vec facing = seen_from(ego.facing, body->pose.facing);
        Vec velocity = sub(scale(facing, body->speed), (Vec){actor->body.speed, 0});
        Wide slot = {at.x,       at.y,       facing.x,     facing.y,
                     velocity.x, velocity.y, body->length, body->width};
        slot *= (Wide){RAY_PARTNER_FEATURES(INVERSE_SCALE)};
        wide_store(out + k * RAY_PARTNER_SIZE, wide_clamp(slot, -1, 1));
    }
}

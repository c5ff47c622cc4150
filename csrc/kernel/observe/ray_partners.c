// The nearest objects beside the rays, which show neither a heading nor a sideways speed.

// It follows observe_object_rays(), which has marked those on another level or beyond the range.
static void observe_ray_partners(const Context *context, const Actor *actor, Percepts near,
                                 float *out) {
    const Scratch *scratch = &context->scratch;
    int slots = context->layout.ray_partners.repeats,
        count = keep_least(context, near.count, slots);
    if (!rank_keys(scratch->near_key, (size_t)count, scratch->near_rank)) {
        break_ties(scratch, count);
    }
    int32_t *by_rank = scratch->near_key;
    for (int i = 0; i < count; i++) {
        by_rank[scratch->near_rank[i]] = scratch->near[i];
    }
    count = min_i(count, slots);
    Pose ego = actor->body.pose;
    clear_slots((Slots){out, false}, count, slots);
    for (int k = 0; k < count; k++) {
        const Body *body = &near.bodies[by_rank[k]];
        Vec at = seen_from(ego.facing, sub(body->pose.at, ego.at));
        Vec facing = seen_from(ego.facing, body->pose.facing);
        Vec velocity = sub(scale(facing, body->speed), (Vec){actor->body.speed, 0});
        Wide slot = {at.x,       at.y,       facing.x,     facing.y,
                     velocity.x, velocity.y, body->length, body->width};
        slot *= (Wide){RAY_PARTNER_FEATURES(INVERSE_SCALE)};
        wide_store(out + k * RAY_PARTNER_SIZE, wide_clamp(slot, -1, 1));
    }
}

// Whether there is room for someone new.

#define SPAWN_BRAKING 3.0f

INLINE float slope_under(const World *world, int slot) {
    return slot < world->actor_count ? norm(world->actors[slot].ground.slope) : 0;
}

// Whether a body that appears here overlaps nothing. With `to_stop`, it also has room to stop,
// and so has everyone who is coming its way.
static bool has_room(Context *context, const World *world, int slot, const Body *body, float height,
                     bool to_stop) {
    Vec half = add(half_size(body), to_stop ? (Vec){1, 0.2f} : (Vec){0, 0});
    float stop = to_stop ? braking_distance(body->speed, SPAWN_BRAKING) : 0;
    Pose ahead = {add(body->pose.at, scale(body->pose.facing, 0.5f * stop)), body->pose.facing};
    half.x += 0.5f * stop;
    float radius = norm(half);
    FOR_EACH_FOUND (near, context,
                    find_near(context, slot, ahead.at, radius + (to_stop ? 100 : 0))) {
        const Body *other = &context->scratch.crowd.bodies[near];
        Vec off = sub(other->pose.at, ahead.at);
        bool is_close = dot(off, off) < square(radius + other->length + other->width + 0.1f);
        if (!is_close && other->speed <= 0.1f) {
            continue;
        }
        // Roads bend, so a moving car's way is taken as a widening cone.
        Vec seen = seen_from(other->pose.facing, sub(body->pose.at, other->pose.at));
        float needed = 0.5f * (other->length + body->length) + 1 + 0.5f * other->speed +
                       braking_distance(other->speed, SPAWN_BRAKING);
        bool is_coming = to_stop && other->speed > 0.1f && seen.x > 0 && norm(seen) < needed &&
                         fabsf(seen.y) < 2.5f + 0.5f * seen.x &&
                         dot(other->pose.facing, body->pose.facing) > -0.5f;
        if (!is_coming &&
            !(is_close && boxes_overlap(ahead, half, other->pose, half_size(other)))) {
            continue;
        }
        // On a hill, those further along the same road are higher or lower.
        float climb = max_f(slope_under(world, slot), slope_under(world, near)) *
                      distance(body->pose.at, other->pose.at);
        if (heights_meet(body->z, height + 2 * climb, other->z, height_of(context, world, near))) {
            return false;
        }
    }
    return true;
}

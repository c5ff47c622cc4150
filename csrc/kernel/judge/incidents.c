// What befell a member of the crowd during the last step.

#define GOAL_HEIGHT 3.0f

typedef struct Incidents {
    bool collided, at_fault, offroad;
} Incidents;

INLINE Motion motion_of(const Context *context, const World *world, int slot) {
    const Body *body = &context->scratch.crowd.bodies[slot];
    Vec half = half_size(body);
    // Most are parked, and then the frame before need not be fetched.
    bool stands = context->scratch.crowd.reach[slot] == norm(half);
    return motion_between(stands ? body->pose : previous_pose(context, world, slot), body->pose,
                          half);
}

// Blame goes to whoever is moving, unless the other came from behind.
static bool is_at_fault(const Body *body, const Body *other) {
    float ahead = dot(body->pose.facing, sub(other->pose.at, body->pose.at));
    return fabsf(body->speed) > 0.1f && (body->speed > 0 ? ahead : -ahead) > -0.5f * body->length;
}

RARE Incidents find_collisions(const Context *context, const World *world, int slot,
                               const Motion *motion, int candidates) {
    const Body *bodies = context->scratch.crowd.bodies;
    Hull hull = hull_of(motion);
    Incidents found = {0};
    FOR_EACH_FOUND (other, context, candidates) {
        Motion other_motion = motion_of(context, world, other);
        if (hulls_meet(hull, hull_of(&other_motion)) &&
            heights_meet(bodies[slot].z, height_of(context, world, slot), bodies[other].z,
                         height_of(context, world, other)) &&
            motions_meet(motion, &other_motion)) {
            found.collided = true;
            found.at_fault |= is_at_fault(&bodies[slot], &bodies[other]);
        }
    }
    return found;
}

INLINE Incidents find_incidents(Context *context, const World *world, int slot, Pose previous,
                                int type, float height, Conduct *conduct) {
    const Body *body = &context->scratch.crowd.bodies[slot];
    Motion motion = motion_between(previous, body->pose, half_size(body));
    Hull hull = hull_of(&motion);
    prefetch_observations(context);
    int candidates = find_in_hull(context, slot, hull);
    prefetch_observations(context);
    bool offroad =
        type != DRIVE_PEDESTRIAN &&
        (context->config->area_rule
             ? leaves_surface(world->map, &motion, hull, body->z, height, conduct)
             : motion_meets_edge(&world->map->edge_tree, &motion, hull, body->z, height));
    Incidents found =
        candidates ? find_collisions(context, world, slot, &motion, candidates) : (Incidents){0};
    found.offroad = offroad;
    return found;
}

INLINE bool passed_goal(const Actor *actor, float radius) {
    Vec from = actor->previous.at, to = actor->body.pose.at;
    Vec miss = sub(lerp(from, to, nearest_share(actor->goal, from, to)), actor->goal);
    return dot(miss, miss) <= square(radius) && fabsf(actor->body.z - actor->goal_z) < GOAL_HEIGHT;
}

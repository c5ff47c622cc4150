// What befell a member of the crowd during the last step.

#define GOAL_HEIGHT 3.0f

typedef struct Incidents {
    bool collided, at_fault, offroad;
} Incidents;

static Motion motion_of(const Context *context, const World *world, int slot) {
    const Body *body = &context->scratch.crowd.bodies[slot];
    return motion_between(previous_pose(context, world, slot), body->pose, half_size(body));
}

// Blame goes to whoever is moving, unless the other came from behind.
static bool is_at_fault(const Body *body, const Body *other) {
    float ahead = dot(body->pose.facing, sub(other->pose.at, body->pose.at));
    return fabsf(body->speed) > 0.1f && (body->speed > 0 ? ahead : -ahead) > -0.5f * body->length;
}

static Incidents find_incidents(Context *context, const World *world, int slot, int type) {
    const Crowd *crowd = &context->scratch.crowd;
    const Body *body = &crowd->bodies[slot];
    Motion motion = motion_of(context, world, slot);
    float height = height_of(context, world, slot);
    float aside = motion.half.y +
                  motion.half.x * fabsf(cross(motion.to.facing, motion.from.facing)) +
                  fabsf(cross(motion.to.facing, sub(motion.from.at, motion.to.at))) + 0.02f;
    Incidents found = {0};
    FOR_EACH_NEAR (other, context, slot, body->pose.at, crowd->reach[slot] + 0.01f) {
        if (fabsf(cross(body->pose.facing, sub(crowd->bodies[other].pose.at, body->pose.at))) >
            aside + crowd->reach[other]) {
            continue; // as most neighbours do, it keeps to one side
        }
        Motion other_motion = motion_of(context, world, other);
        if (heights_meet(body->z, height, crowd->bodies[other].z,
                         height_of(context, world, other)) &&
            motions_meet(&motion, &other_motion)) {
            found.collided = true;
            found.at_fault |= is_at_fault(body, &crowd->bodies[other]);
        }
    }
    found.offroad = type != DRIVE_PEDESTRIAN &&
                    motion_meets_edge(&world->map->edge_tree, &motion, body->z, height);
    return found;
}

INLINE bool passed_goal(const Actor *actor, float radius) {
    Vec from = actor->previous.at, to = actor->body.pose.at;
    Vec miss = sub(lerp(from, to, nearest_share(actor->goal, from, to)), actor->goal);
    return dot(miss, miss) <= square(radius) && fabsf(actor->body.z - actor->goal_z) < GOAL_HEIGHT;
}

// What befell a member of the crowd during the last step.

#define GOAL_HEIGHT 3.0f

typedef struct Incidents {
    bool collided, at_fault, offroad;
} Incidents;

INLINE Motion motion_of(const Context *context, const World *world, int slot) {
    const Body *body = &context->scratch.crowd.bodies[slot];
    return motion_between(previous_pose(context, world, slot), body->pose, half_size(body));
}

// Blame goes to whoever is moving, unless the other came from behind.
static bool is_at_fault(const Body *body, const Body *other) {
    float ahead = dot(body->pose.facing, sub(other->pose.at, body->pose.at));
    return fabsf(body->speed) > 0.1f && (body->speed > 0 ? ahead : -ahead) > -0.5f * body->length;
}

// Marks in `scratch.near` those whose bounding circle reaches into a hull.
INLINE int find_in_hull(Context *context, int self, Hull hull) {
    const Crowd crowd = context->scratch.crowd;
    uint8_t *near = context->scratch.near;
    unsigned any = 0;
    FOR_EACH_NEARBY (block, context, hull.pose.at, norm(hull.half), crowd.blocks) {
        int i = block * LANES;
        Wide dx = wide_load(crowd.x + i) - hull.pose.at.x,
             dy = wide_load(crowd.y + i) - hull.pose.at.y;
        Wide ahead = wide_max(wide(0), wide_abs(dx * hull.pose.facing.x + dy * hull.pose.facing.y) -
                                           hull.half.x);
        Wide aside = wide_max(wide(0), wide_abs(dy * hull.pose.facing.x - dx * hull.pose.facing.y) -
                                           hull.half.y);
        Wide reach = wide_load(crowd.reach + i) + 0.02f;
        unsigned own = (unsigned)(block == self / LANES) << self % LANES;
        any |= near[block] =
            (uint8_t)(~own & wide_bits(wide_less(ahead * ahead + aside * aside, reach * reach)));
    }
    end_masks(near, crowd.blocks);
    return any ? crowd.blocks : 0;
}

INLINE Incidents find_incidents(Context *context, const World *world, int slot, int type) {
    const Crowd *crowd = &context->scratch.crowd;
    const Body *body = &crowd->bodies[slot];
    Motion motion = motion_of(context, world, slot);
    float height = height_of(context, world, slot);
    Hull hull = hull_of(&motion);
    Incidents found = {0};
    warm_up(context);
    int masks = find_in_hull(context, slot, hull);
    FOR_EACH_SET (other, context->scratch.near, masks) {
        Motion other_motion = motion_of(context, world, other);
        if (heights_meet(body->z, height, crowd->bodies[other].z,
                         height_of(context, world, other)) &&
            motions_meet(&motion, &other_motion)) {
            found.collided = true;
            found.at_fault |= is_at_fault(body, &crowd->bodies[other]);
        }
    }
    warm_up(context);
    found.offroad = type != DRIVE_PEDESTRIAN &&
                    motion_meets_edge(&world->map->edge_tree, &motion, body->z, height);
    return found;
}

INLINE bool passed_goal(const Actor *actor, float radius) {
    Vec from = actor->previous.at, to = actor->body.pose.at;
    Vec miss = sub(lerp(from, to, nearest_share(actor->goal, from, to)), actor->goal);
    return dot(miss, miss) <= square(radius) && fabsf(actor->body.z - actor->goal_z) < GOAL_HEIGHT;
}

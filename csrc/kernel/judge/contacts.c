// What a member of the crowd touched during the last step.

#define BRUSHING_SPEED 2.0f     // In m/s. Two pedestrians who meet more slowly do not collide.
#define KERB_SEARCH_STRIDE 5.0f // The kerbs around a car are listed again after so many metres.

INLINE Motion motion_of(const Context *context, const World *world, int slot) {
    const Body *body = &context->scratch.crowd.bodies[slot];
    Vec half = half_size(body);
    // Most are parked, and then the frame before need not be fetched.
    bool stands = context->scratch.crowd.reach[slot] == norm(half);
    return motion_between(stands ? body->pose : previous_pose(context, world, slot), body->pose,
                          half);
}

// Of the `count` in `scratch.near`, keeps those that the motion touches, and returns their number.
RARE int keep_touched(const Context *context, const World *world, int slot, const Motion *motion,
                      int count) {
    const Body *bodies = context->scratch.crowd.bodies;
    Hull hull = hull_of(motion);
    int kept = 0;
    FOR_EACH_FOUND (other, context, count) {
        Motion other_motion = motion_of(context, world, other);
        if (hulls_meet(hull, hull_of(&other_motion)) &&
            heights_meet(bodies[slot].z, height_of(context, world, slot), bodies[other].z,
                         height_of(context, world, other)) &&
            motions_meet(motion, &other_motion)) {
            context->scratch.near[kept++] = other;
        }
    }
    return kept;
}

// Whether a contact that begins now is no collision. A logged object that appears inside another
// is a fault of the recording, and the boxes of people who walk together overlap.
static bool is_harmless(const Context *context, const World *world, int slot, int other) {
    const Body *own = &context->scratch.crowd.bodies[slot],
               *its = &context->scratch.crowd.bodies[other];
    bool on_foot = type_of(context, world, slot) == DRIVE_PEDESTRIAN &&
                   type_of(context, world, other) == DRIVE_PEDESTRIAN;
    float closing =
        distance(scale(own->pose.facing, own->speed), scale(its->pose.facing, its->speed));
    return (on_foot && closing < BRUSHING_SPEED) || has_just_appeared(context, world, other) ||
           has_just_appeared(context, world, slot);
}

typedef struct Touched {
    Motion motion; // The motion of the one who touched them.
    int objects;   // The number of objects touched. `scratch.near` lists their slots.
    bool offroad;
} Touched;

INLINE bool leaves_road(const Context *context, const DriveMap *map, const Motion *motion,
                        Hull hull, float z, float height, Conduct *conduct, Vicinity *kerbs) {
    bool by_area = context->config->area_rule;
    TreeWalk walk = walk_vicinity(by_area ? &map->border_tree : &map->edge_tree, hull.pose.at,
                                  norm(hull.half), kerbs, KERB_SEARCH_STRIDE);
    bool touches = motion_meets_any(walk, motion, hull, z, height);
    return by_area ? leaves_surface(map, motion, touches, z - 0.5f * height, conduct) : touches;
}

INLINE Touched find_touched(Context *context, const World *world, int slot, Pose previous, int type,
                            float height, Conduct *conduct, Vicinity *kerbs) {
    const Body *body = &context->scratch.crowd.bodies[slot];
    Motion motion = motion_between(previous, body->pose, half_size(body));
    Hull hull = hull_of(&motion);
    prefetch_some(context);
    int candidates = find_in_hull(context, slot, hull);
    prefetch_some(context);
    bool offroad = type != DRIVE_PEDESTRIAN &&
                   leaves_road(context, world->map, &motion, hull, body->z, height, conduct, kerbs);
    int objects = candidates ? keep_touched(context, world, slot, &motion, candidates) : 0;
    return (Touched){motion, objects, offroad};
}

// Whether any contact is a collision, for a member of the crowd without an episode, whose earlier
// contacts are not remembered. For a contact with an agent, the judge's ruling on that agent
// stands.
static bool any_is_a_collision(const Context *context, const World *world, int slot, int touched) {
    bool found = false;
    FOR_EACH_FOUND (other, context, touched) {
        const Actor *agent = other < world->rows ? &world->actors[other] : NULL;
        bool judged = agent && agent->status == ACTOR_DRIVING && agent->steps;
        found |= judged ? agent->collided : !is_harmless(context, world, slot, other);
    }
    return found;
}

// Who drives against the lane that they are in.

// Units are metres and seconds.
#define IN_LANE 2.0f         // A car is in a lane if its centre is this near to the lane's.
#define CLEAR_OF_LANE 2.5f   // It has left its own lane once it is this far from that one's centre.
#define OPPOSED_COS 0.7f     // A lane is opposed if it runs within 45 degrees of the opposite way.
#define CROSSING_COS 0.8f    // Two lanes cross if they are over 37 degrees from parallel.
#define JUNCTION_RANGE 6.0f  // A place this near to a crossing lane is in a junction.
#define WRONG_WAY_SPEED 1.0f // A slower car never counts as going the wrong way.
#define MANOEUVRE_SPEED 3.0f // Reversing more slowly than this is parking or turning round.
#define SHORT_STRIDE 2.0f   // A car that goes the wrong way is looked at again after this distance.
#define PASSING_RANGE 25.0f // A car may be in the oncoming lane this far from what it passes.
#define PASSED_ASIDE 6.0f   // What it passes is at most this far to its side.
#define PASSED_SHARE 0.7f   // It moves at no more than this share of the car's speed.

static bool is_in_junction(const DriveMap *map, const LanePoint *lane, Vec at, float ground) {
    FOR_EACH_BLOCK (block, &map->lane_tree, at, JUNCTION_RANGE) {
        WideInt crossing =
            wide_less(block_distances(block, at), wide(square(JUNCTION_RANGE))) &
            wide_less(wide_abs(block_cosines(block, lane->pose.facing)), wide(CROSSING_COS));
        FOR_EACH_BIT (i, wide_bits(crossing & block_on_level(block, ground))) {
            if (map->lane_points[block->id[i]].lane != lane->lane) {
                return true;
            }
        }
    }
    return false;
}

// The lane that a point is in, if that runs against `pose.facing`; otherwise NULL. Where lanes
// overlap or cross, as in junctions and the aisles of car parks, no way is the wrong one.
RARE const LanePoint *opposed_lane(const DriveMap *map, Pose pose, float ground) {
    float best = square(IN_LANE);
    const LanePoint *found = NULL;
    FOR_EACH_BLOCK (block, &map->lane_tree, pose.at, CLEAR_OF_LANE) {
        Wide distances = block_distances(block, pose.at);
        unsigned near = wide_bits(wide_less(distances, wide(square(CLEAR_OF_LANE))) &
                                  block_on_level(block, ground));
        if (near &&
            near & wide_bits(wide_less(wide(-OPPOSED_COS), block_cosines(block, pose.facing)))) {
            return NULL;
        }
        FOR_EACH_BIT (i, near) {
            found = distances[i] < best ? &map->lane_points[block->id[i]] : found;
            best = min_f(best, distances[i]);
        }
    }
    return found && !is_in_junction(map, found, pose.at, ground) ? found : NULL;
}

// Whether something that stands or crawls takes up the actor's own lane beside it. Going round that
// by the oncoming lane is no offence.
RARE bool is_passing(const Context *context, const World *world, int slot, Pose going) {
    const Actor *actor = &world->actors[slot];
    FOR_EACH_FOUND (near, context, find_near(context, slot, going.at, PASSING_RANGE)) {
        const Body *other = &context->scratch.crowd.bodies[near];
        Vec seen = seen_from(going.facing, sub(other->pose.at, going.at));
        if (fabsf(seen.y) > PASSED_ASIDE + 0.2f * fabsf(seen.x) ||
            fabsf(other->speed) > PASSED_SHARE * fabsf(actor->body.speed)) {
            continue;
        }
        float in_the_way = 0.5f * (other->width + actor->body.width) + 0.5f;
        const LanePoint *lane = map_nearest_lane(world->map, (Pose){other->pose.at, going.facing},
                                                 actor_ground_z(actor), in_the_way, HEADING_COST);
        if (lane && dot(lane->pose.facing, going.facing) > OPPOSED_COS) {
            return true;
        }
    }
    return false;
}

// Whether the lane that just gave an actor its ground shows that it is not going the wrong way. On
// a map with heights that lane is found every few metres anyway, which saves a search here.
INLINE bool ground_rules_out(const DriveMap *map, const Actor *actor, Vec going) {
    Vec at = actor->body.pose.at;
    if (map->header.flat || actor->ground.at.x != at.x || actor->ground.at.y != at.y) {
        return false;
    }
    const LanePoint *lane = actor->ground_point < 0 ? NULL : &map->lane_points[actor->ground_point];
    return !lane || (dot(lane->pose.facing, going) > -OPPOSED_COS) ||
           (fabsf(cross(lane->pose.facing, sub(at, lane->pose.at))) > IN_LANE);
}

// A search of the lanes on every step would slow every run, so its answer holds for a stride.
INLINE bool drives_wrong_way(const Context *context, World *world, int slot, float travel) {
    const DriveMap *map = world->map;
    Actor *actor = &world->actors[slot];
    Conduct *conduct = &actor->conduct;
    float speed = actor->body.speed;
    Pose going = {actor->body.pose.at, scale(actor->body.pose.facing, copysignf(1, speed))};
    conduct->lane_known_for -= travel;
    if (ground_rules_out(map, actor, going.facing)) {
        conduct->lane_known_for = GROUND_STRIDE;
        conduct->wrong_way = false;
        return false;
    }
    if (conduct->lane_known_for > 0 && !conduct->wrong_way) {
        return false;
    }
    if ((speed < WRONG_WAY_SPEED && speed > -MANOEUVRE_SPEED) || actor->type == DRIVE_PEDESTRIAN) {
        conduct->lane_known_for = 0;
        conduct->wrong_way = false;
    } else if (conduct->lane_known_for <= 0) {
        conduct->wrong_way = opposed_lane(map, going, actor_ground_z(actor)) &&
                             !is_passing(context, world, slot, going);
        conduct->lane_known_for = conduct->wrong_way ? SHORT_STRIDE : GROUND_STRIDE;
    }
    return conduct->wrong_way;
}

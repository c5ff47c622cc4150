// Where two boxes first touched, and whose fault it was, by nuPlan's rule.

#define STANDING_SPEED 0.05f // In m/s. For blame, anything that is no faster counts as standing.
#define BEHIND_COS (-0.8660254f) // What is over 150 degrees off the heading is behind.
#define TOUCHING 0.03f           // In metres. At the first contact, parts this near are touching.
#define TOUCH_HALVINGS 11        // This many halvings find the time of contact to 1/2048 of a step.
#define LANE_SEARCH 3.0f         // In metres. No lane is wider than twice this.

// The two boxes at the moment of their first contact.
typedef struct Touch {
    float time; // The share of the step that had passed.
    Pose own, other;
    Vec own_half, other_half;
} Touch;

INLINE Pose pose_during(const Motion *motion, float time) {
    return (Pose){lerp(motion->from.at, motion->to.at, time), facing_at(motion, time)};
}

// Finds the first contact of two motions that are known to meet.
static Touch first_touch(const Motion *own, const Motion *other) {
    float slack = turn_slack(own) + turn_slack(other), from = 0, span = 1;
    for (int i = 0; i < TOUCH_HALVINGS; i++) {
        span /= 2;
        from += slide_meets(own, other, from, span, slack * span) ? 0 : span;
    }
    from += span;
    return (Touch){from, pose_during(own, from), pose_during(other, from), own->half, other->half};
}

// The mean of the corners that touch the other box or, failing any, that come nearest to it.
static Vec place_of_touch(const Touch *touch) {
    Vec corners[8], sum = {0, 0};
    float gaps[8], least = INFINITY, count = 0;
    for (int i = 0; i < 8; i++) {
        bool own = i < 4;
        corners[i] = own ? box_corner(touch->own, touch->own_half, i)
                         : box_corner(touch->other, touch->other_half, i - 4);
        gaps[i] =
            box_gap(own ? touch->other : touch->own, own ? touch->other_half : touch->own_half,
                    (Pose){corners[i], {1, 0}}, (Vec){0, 0});
        least = min_f(least, gaps[i]);
    }
    for (int i = 0; i < 8; i++) {
        if (gaps[i] <= max_f(least, 0) + TOUCHING) {
            sum = add(sum, corners[i]);
            count++;
        }
    }
    return count ? scale(sum, 1 / count) : touch->own.at;
}

// Whether a point lies in a lane, or in one that leads into it or out of it.
static bool is_in_lane_or_next(const DriveMap *map, int lane, Vec at, float ground) {
    FOR_EACH_BLOCK (block, &map->lane_tree, at, LANE_SEARCH) {
        Wide distances = block_distances(block, at);
        FOR_EACH_BIT (i, wide_bits(wide_less(distances, wide(square(LANE_SEARCH))) &
                                   block_on_level(block, ground))) {
            int other = map->lane_points[block->id[i]].lane;
            if (distances[i] <= square(0.5f * map->lanes[other].width) &&
                (other == lane || leads_to(map, lane, other) || leads_to(map, other, lane))) {
                return true;
            }
        }
    }
    return false;
}

// Whether a box lies wholly within one lane, or within lanes that lead into each other.
static bool is_within_a_lane(const DriveMap *map, Pose pose, Vec half, float ground) {
    FOR_EACH_BLOCK (block, &map->lane_tree, pose.at, LANE_SEARCH) {
        Wide distances = block_distances(block, pose.at);
        FOR_EACH_BIT (i, wide_bits(wide_less(distances, wide(square(LANE_SEARCH))) &
                                   block_on_level(block, ground))) {
            int lane = map->lane_points[block->id[i]].lane;
            bool within = distances[i] <= square(0.5f * map->lanes[lane].width);
            for (int corner = 0; corner < 4 && within; corner++) {
                within = is_in_lane_or_next(map, lane, box_corner(pose, half, corner), ground);
            }
            if (within) {
                return true;
            }
        }
    }
    return false;
}

// The first of these rules that applies decides. For a car that reverses, back and front swap.
// 1. An actor that stands is not at fault.
// 2. One that hits something standing is at fault.
// 3. One that is hit from behind is not at fault.
// 4. One that touches with its front is at fault.
// 5. One that touches with its side is at fault, unless it is wholly within one lane.
static bool is_at_fault(const DriveMap *map, const Actor *actor, const Touch *touch,
                        float other_speed, float dt) {
    float speed = actor->body.speed - actor->acceleration * dt * (1 - touch->time);
    if (fabsf(speed) <= STANDING_SPEED) {
        return false;
    }
    if (fabsf(other_speed) <= STANDING_SPEED) {
        return true;
    }
    Vec going = scale(touch->own.facing, copysignf(1, speed));
    Vec from_rear_axle =
        add(sub(touch->other.at, touch->own.at), scale(going, axle_distance(actor)));
    if (dot(from_rear_axle, going) < BEHIND_COS * norm(from_rear_axle)) {
        return false;
    }
    Pose front_edge = {add(touch->own.at, scale(going, touch->own_half.x)), going};
    if (box_gap(front_edge, (Vec){0, touch->own_half.y}, touch->other, touch->other_half) <=
        TOUCHING) {
        return true;
    }
    return !is_within_a_lane(map, touch->own, touch->own_half, actor_ground_z(actor));
}

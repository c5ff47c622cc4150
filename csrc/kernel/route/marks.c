// The driving score, after nuPlan's closed-loop score. docs/planning.md gives each rule.

// Units are metres and seconds.
#define NEAR_ROUTE 12.0f     // An agent that is further to the side of its route makes no progress.
#define LEAST_PROGRESS 2.0f  // Less progress counts as this much. Going back by more scores 0.
#define MAKING_PROGRESS 0.2f // An episode with a smaller share of the reference scores 0.
#define ARRIVING_PROGRESS 0.8f // With this share, it counts as having arrived.
#define REFERENCE_SHARE 0.5f // Without a log, the reference moves at this share of the speed limit.
#define LIMIT_OFF_LANES 13.4f // The reference takes this for the limit where there is no lane.
#define OUTSIDE_SURFACE 0.3f  // A corner that is this far beyond the border has left the surface.
#define OVERSPEED_SCALE 2.23f // Driving this much too fast throughout leaves no speed compliance.
#define TTC_STEPS 9 // A contact within 9 steps of 0.1 s means a time to collision under 0.95 s.
#define FASTEST_OTHER 40.0f  // The search for such contacts assumes that no other object is faster.
#define AHEAD_COS 0.8660254f // What is within 30 degrees of the heading is ahead.
#define SLIGHTLY_AGAINST 2.0f // So far against the lane within a second halves the score,
#define FAR_AGAINST 6.0f      // and so far leaves none.

static bool was_hit(const Marks *marks, int id) {
    bool found = false;
    for (int i = 0; i < marks->hit_count; i++) {
        found |= marks->hits[i] == id;
    }
    return found;
}

// Each object counts once, by the first collision with it.
static void mark_collisions(const World *world, const Events *events, Marks *marks) {
    for (int i = 0; i < events->count; i++) {
        int id = events->others[i];
        if (events->kinds[i] != DRIVE_EVENT_COLLISION || was_hit(marks, id)) {
            continue;
        }
        bool is_thing =
            id < world->map->header.count.objects && world->map->objects[id].type == DRIVE_OTHER;
        *(is_thing ? &marks->things_hit : &marks->road_users_hit) += events->at_fault[i];
        if (marks->hit_count < MOST_REMEMBERED_HITS) {
            marks->hits[marks->hit_count++] = id;
        }
    }
}

// Whether a corner is well beyond the border, or the centre has just crossed a barrier between two
// roads, after which all corners may be on a road again.
static bool has_left_surface(const DriveMap *map, const Actor *agent) {
    float ground = actor_ground_z(agent);
    for (int corner = 0; corner < 4; corner++) {
        Vec at = box_corner(agent->body.pose, half_size(&agent->body), corner);
        if (is_beyond_border(map, at, ground) && !is_in_a_yard(map, at, ground) &&
            nearest_segment(&map->border_tree, at, (Level){ground, LEVEL_GAP}, OUTSIDE_SURFACE)
                    .away == FAR) {
            return true;
        }
    }
    Motion centre = motion_between(agent->previous, agent->body.pose, (Vec){0, 0});
    return motion_meets_edge(&map->border_tree, &centre, hull_of(&centre), agent->body.z,
                             agent->height) &&
           !is_beyond_border(map, agent->body.pose.at, ground) &&
           !is_beyond_border(map, agent->previous.at, ground);
}

// Whether two boxes that keep their speeds and headings overlap at one of the next TTC_STEPS.
static bool meet_soon(const Body *own, const Body *other) {
    Vec closing = sub(scale(other->pose.facing, other->speed), scale(own->pose.facing, own->speed));
    if (!boxes_meet(own->pose, half_size(own), other->pose, half_size(other),
                    scale(closing, 0.1f * TTC_STEPS), 0.01f)) {
        return false;
    }
    bool found = false;
    for (int step = 1; step <= TTC_STEPS; step++) {
        Pose later = {add(other->pose.at, scale(closing, 0.1f * (float)step)), other->pose.facing};
        found |= boxes_overlap(own->pose, half_size(own), later, half_size(other));
    }
    return found;
}

// An agent that straddles lanes, or is in a junction, also has to mind those beside it.
static bool minds_its_sides(const DriveMap *map, const Actor *agent) {
    Pose pose = agent->body.pose;
    float ground = actor_ground_z(agent);
    const LanePoint *lane = map_nearest_lane(map, pose, ground, LANE_SEARCH, HEADING_COST);
    return !lane || !is_within_a_lane(map, pose, half_size(&agent->body), ground) ||
           is_in_junction(map, lane, pose.at, ground);
}

// Whether the agent's time to collision with something ahead, or beside it, is too short. `own` is
// its body, at the speed that it is taken to have.
static bool is_too_close(const Context *context, const World *world, int slot, const Body *own,
                         const Marks *marks) {
    const Actor *agent = &world->actors[slot];
    const Crowd *crowd = &context->scratch.crowd;
    const Contacts *contacts = &episode_of(context, agent)->contacts;
    if (fabsf(own->speed) <= STANDING_SPEED) {
        return false;
    }
    Vec going = scale(own->pose.facing, copysignf(1, own->speed));
    Vec rear_axle = sub(own->pose.at, scale(going, axle_distance(agent)));
    float range =
        0.5f * own->length + own->width + 0.1f * TTC_STEPS * (fabsf(own->speed) + FASTEST_OTHER);
    FOR_EACH_FOUND (near, context, find_near(context, slot, own->pose.at, range)) {
        const Body *other = &crowd->bodies[near];
        Vec off = sub(other->pose.at, rear_axle);
        float ahead = dot(off, going), away = norm(off);
        if (ahead >= BEHIND_COS * away && meet_soon(own, other) &&
            heights_meet(own->z, agent->height + 2 * STEEPEST_ROAD * away, other->z,
                         height_of(context, world, near)) &&
            !was_hit(marks, crowd->id[near]) && index_of_contact(contacts, crowd->id[near]) < 0 &&
            (ahead > AHEAD_COS * away || minds_its_sides(world->map, agent))) {
            return true;
        }
    }
    return false;
}

// The route's own lane while the agent is on it, and otherwise the nearest. NULL for none.
static const Lane *lane_under(const DriveMap *map, const Actor *agent, const Itinerary *itinerary) {
    int lane = waypoint_at(map, itinerary, itinerary->s).lane;
    if (lane < 0 || fabsf(itinerary->offset) > ON_ROUTE) {
        const LanePoint *nearest = map_nearest_lane(map, agent->body.pose, actor_ground_z(agent),
                                                    LANE_RANGE, HEADING_COST);
        lane = nearest ? nearest->lane : -1;
    }
    return lane < 0 ? NULL : &map->lanes[lane];
}

// Spreads the metres that a step went against the lane over the tenths of a second that it took.
static void mark_direction(Marks *marks, int step, double dt, float metres) {
    double from = step * dt * 10, to = (step + 1) * dt * 10;
    for (int64_t tenth = (int64_t)(from + 1e-6); (double)tenth < to - 1e-6; tenth++) {
        float *sample = &marks->against_lane[tenth % DIRECTION_SAMPLES];
        double start = from > (double)tenth ? from : (double)tenth,
               end = to < (double)tenth + 1 ? to : (double)tenth + 1;
        *sample = ((double)tenth > from - 1e-6 ? 0 : *sample) +
                  metres * (float)((end - start) / (to - from));
        float sum = 0;
        for (int i = 0; i < DIRECTION_SAMPLES && metres > 0; i++) {
            sum += marks->against_lane[i];
        }
        marks->worst_against_lane = max_f(marks->worst_against_lane, sum);
    }
}

// Without a log, the expected progress grows at REFERENCE_SHARE of the speed limit, except while
// the agent has a reason to stand.
static void advance_reference(const Context *context, const Actor *agent, const Lane *lane,
                              Trip *trip) {
    const Itinerary *itinerary = &trip->itinerary;
    Marks *marks = &trip->marks;
    if (!marks->follows_log && !episode_of(context, agent)->halt.has_reason) {
        float pace = REFERENCE_SHARE * (lane ? lane->speed_limit : LIMIT_OFF_LANES);
        float most = marks->progress + itinerary->length - itinerary->s - agent->body.length;
        marks->reference = min_f(marks->reference + pace * (float)context->config->dt,
                                 itinerary->ends ? most : INFINITY);
    }
}

// Marks the step that an agent has made and the judge has seen. Returns its progress, in metres.
RARE float mark_step(Context *context, World *world, int slot, float travel) {
    const DriveMap *map = world->map;
    Actor *agent = &world->actors[slot];
    Trip *trip = trip_of(context, agent);
    Marks *marks = &trip->marks;
    float dt = (float)context->config->dt;

    float gain = follow_itinerary(map, &trip->itinerary, agent->body.pose.at);
    agent->goal_distance -= gain;
    move_goals_on(map, agent, &trip->itinerary, false);
    gain = fabsf(trip->itinerary.offset) < NEAR_ROUTE ? gain : 0;
    marks->progress += gain;

    const Lane *lane = lane_under(map, agent, &trip->itinerary);
    advance_reference(context, agent, lane, trip);
    marks->overspeed +=
        lane && lane->has_limit ? max_f(fabsf(agent->body.speed) - lane->speed_limit, 0) * dt : 0;
    mark_collisions(world, &context->rows[agent->row].events, marks);
    mark_direction(marks, agent->steps, context->config->dt, agent->conduct.wrong_way ? travel : 0);
    agent->conduct.lane_known_for = 0; // The distance against the lane needs a look on every step.
    marks->came_too_close =
        marks->came_too_close || is_too_close(context, world, slot, &agent->body, marks);
    marks->left_surface = marks->left_surface || ((agent->offroad || !context->config->area_rule) &&
                                                  has_left_surface(map, agent));
    return gain;
}

// Adds the route task's figures to those of an episode that has lasted `seconds`.
static void sum_up_marks(const Marks *marks, float seconds, float stats[DRIVE_STAT_COUNT]) {
    float progress = marks->progress < -LEAST_PROGRESS
                         ? 0
                         : min_f(max_f(marks->progress, LEAST_PROGRESS) /
                                     max_f(marks->reference, LEAST_PROGRESS),
                                 1);
    stats[DRIVE_STAT_COMPLETED] = progress >= ARRIVING_PROGRESS;
    stats[DRIVE_STAT_ROUTE_PROGRESS] = progress;
    stats[DRIVE_STAT_TTC_COMPLIANCE] = !marks->came_too_close;
    stats[DRIVE_STAT_SPEED_COMPLIANCE] =
        max_f(1 - marks->overspeed / (OVERSPEED_SCALE * max_f(seconds, 1e-3f)), 0);
    stats[DRIVE_STAT_FAULT_COMPLIANCE] =
        marks->road_users_hit ? 0 : max_f(1 - 0.5f * (float)marks->things_hit, 0);
    stats[DRIVE_STAT_DRIVABLE_COMPLIANCE] = !marks->left_surface;
    stats[DRIVE_STAT_DIRECTION_COMPLIANCE] = marks->worst_against_lane < SLIGHTLY_AGAINST ? 1
                                             : marks->worst_against_lane < FAR_AGAINST    ? 0.5f
                                                                                          : 0;
    float multipliers = stats[DRIVE_STAT_FAULT_COMPLIANCE] * stats[DRIVE_STAT_DRIVABLE_COMPLIANCE] *
                        stats[DRIVE_STAT_DIRECTION_COMPLIANCE] * (progress >= MAKING_PROGRESS) *
                        (1 - stats[DRIVE_STAT_RAN_RED_LIGHT]);
    stats[DRIVE_STAT_DRIVING_SCORE] =
        multipliers *
        (5 * progress + 5 * stats[DRIVE_STAT_TTC_COMPLIANCE] +
         4 * stats[DRIVE_STAT_SPEED_COMPLIANCE] + 2 * stats[DRIVE_STAT_COMFORTABLE]) /
        16;
}

// The built-in planner, after PDM-Closed (Dauner, Hallgarten, Geiger and Chitta, 2023). It tries
// several ways at several speeds for four seconds, and takes the first step of the best proposal.
// Unlike the original, it also tries the neighbouring lanes, stops at lights and signs, slows for
// bends, and may wait for those who are about to cross.
//
// Units are metres and seconds.

#define PLANNED_ACCELERATION 2.0f // Comfort allows 2.4, but its smoothing overshoots a little.
#define COMFORTABLE_BRAKING 3.6f
#define COMFORTABLE_JERK 3.5f
#define SPEED_RESPONSE 0.4f // The planner makes up a difference in speed within this time.
// It follows others by the Intelligent Driver Model, with this gap at a halt,
#define FOLLOWING_GAP 1.2f
#define FOLLOWING_HEADWAY 0.7f // this time headway,
#define FOLLOWING_BRAKING 2.5f // and this usual braking.
#define KEPT_TTC 1.1f          // It keeps this time to collision,
#define CLOSE_CALL_STEPS 10    // over so many steps of the horizon.
#define NOSE_ROOM 0.4f         // To come nearer than this to what is ahead counts as a collision.
#define CHANGE_SECONDS 3.0f    // To change lanes, the change must be allowed for this much driving.

// A proposal is worth the metres that it gains, less these costs, which are in metres too.
#define SPEED_WORTH 1.0f     // Each m/s that it ends with is worth this much.
#define COLLISION_COST 60.0f // A collision costs this for each second that is left of the horizon.
// A time to collision that is too short costs this for each such second.
#define CLOSE_CALL_COST 12.0f
#define HARD_BRAKING_COST 5.0f // Braking harder than COMFORTABLE_BRAKING costs this.
#define JOLT_COST 4.0f         // Braking with more than COMFORTABLE_JERK costs this.
#define LINE_COST 30.0f        // Passing the place where it has to stop costs this.
#define KERB_COST 6.0f         // Touching a kerb costs this.
#define OFFSET_COST 1.5f       // Each metre that its way lies beside the route costs this.
#define SWERVING_COST 1.2f     // Each metre that the car has to move sideways costs this.

// How a proposal chooses its speed.
typedef struct Pace {
    float share;   // It aims for this share of the fastest speed that the way allows.
    int foresight; // It keeps out of places that another will reach within this many steps.
    bool jolts;    // It starts to brake at once.
} Pace;

static const Pace PACES[] = {{1, 0, false},    {1, 6, false},    {1, HORIZON_STEPS, false},
                             {0.6f, 6, false}, {0.3f, 6, false}, {0, 0, false},
                             {1, 6, true},     {0, 0, true}};
// The offsets to the left of the route at which ways are tried.
static const float OFFSETS[] = {0, 0.45f, -0.45f, 1, -1};
// These get past what juts into the lane.
static const float WIDE_OFFSETS[] = {1.6f, -1.6f, 2.3f, -2.3f};

typedef struct Proposal {
    float worth;
    float wanted, acceleration; // The first step's acceleration, before and after the jerk limit.
    float s[HORIZON_STEPS + 1]; // Metres along the way at each step.
    bool is_hindered; // It had to brake for an obstacle, or came too near to one or to a kerb.
} Proposal;

static float following_acceleration(float speed, float gap, float other_speed) {
    float approach =
        speed * (speed - other_speed) / (2 * sqrtf(PLANNED_ACCELERATION * FOLLOWING_BRAKING));
    float wanted = FOLLOWING_GAP + max_f(speed * FOLLOWING_HEADWAY + approach, 0);
    return PLANNED_ACCELERATION * (1 - square(wanted / max_f(gap, 0.05f)));
}

// The highest acceleration that the obstacles ahead allow, at a step of time.
static float acceleration_behind(const Obstacles *obstacles, Pace pace, int step, float s,
                                 float speed) {
    float least = FAR;
    for (const Obstacle *it = obstacles->of; it < obstacles->of + obstacles->count; it++) {
        int when = step, last = min_i(step + pace.foresight, HORIZON_STEPS);
        while (when < last && it->from[when] == FAR) {
            when++;
        }
        if (it->from[when] < FAR && it->from[when] + it->to[when] > 2 * s) {
            // One that joins the way later is followed as if it were on it already.
            float along = max_f(it->speed[when], 0),
                  lead = along * (float)(when - step) * HORIZON_STEP;
            float gap = max_f(it->from[when] - s - lead, 0.5f * (it->from[when] - s));
            least = min_f(least, following_acceleration(speed, gap, along));
        }
    }
    return least;
}

static float acceleration_along(const Way *way, Pace pace, float s, float speed, float present) {
    // It looks ahead by half the time that it needs to begin braking.
    float run = speed * max_f(present + SLOWING_DOWN, 0) / (2 * COMFORTABLE_JERK);
    float wanted = pace.share * min_f(fastest_at(way, s + SPEED_RESPONSE * speed),
                                      fastest_at(way, s + SPEED_RESPONSE * speed + run));
    float hardest = pace.share > 0 ? SLOWING_DOWN + 0.8f : MAX_ACCELERATION;
    float acceleration = clamp_f((wanted - speed) / SPEED_RESPONSE, -hardest, PLANNED_ACCELERATION);
    if (way->stop < FAR) {
        float left = way->stop - s, needed = square(speed) / (2 * max_f(left, 0.01f));
        float easing =
            (sqrtf(2 * SLOWING_DOWN * max_f(left - run - 0.2f, 0)) - speed) / SPEED_RESPONSE;
        acceleration = min_f(acceleration, needed > SLOWING_DOWN ? -needed : easing);
    }
    return acceleration;
}

// Whether the car's centre is at an obstacle, or just short of it, at a step of time.
static bool meets_obstacle(const Obstacles *obstacles, int step, float s) {
    bool found = false;
    for (const Obstacle *it = obstacles->of; it < obstacles->of + obstacles->count; it++) {
        found |= it->from[step] <= s + NOSE_ROOM && it->to[step] >= s;
    }
    return found;
}

// Whether the car would soon touch someone ahead or beside it, if all went straight on from a step.
static bool is_close_call(const Predictions *predictions, Pose pose, Vec half, float speed,
                          float ground, int step) {
    for (const Prediction *other = predictions->of; other < predictions->of + predictions->count;
         other++) {
        Pose there = other->poses[step];
        Vec closing =
            sub(scale(there.facing, other->moves ? other->speed : 0), scale(pose.facing, speed));
        if (dot(sub(there.at, pose.at), pose.facing) > -half.x &&
            boxes_meet(pose, half, there, other->half, scale(closing, KEPT_TTC), 0.05f) &&
            fabsf(other->ground - ground) < LEVEL_GAP) {
            return true;
        }
    }
    return false;
}

// The acceleration nearest to `wanted` that the jerk limit allows, `seconds` after `present`.
INLINE float eased(Pace pace, float present, float wanted, float seconds) {
    float change = COMFORTABLE_JERK * seconds;
    return clamp_f(wanted, pace.jolts ? -MAX_ACCELERATION : present - change, present + change);
}

static Proposal propose(const Way *way, const Predictions *predictions, const Obstacles *obstacles,
                        Pace pace, const Actor *agent, float dt) {
    Proposal proposal = {0};
    float speed = max_f(agent->body.speed, 0), present = agent->acceleration;
    float s = 0, hardest = 0, collision = 0, close_call = 0;
    for (int step = 0; step < HORIZON_STEPS; step++) {
        float free = acceleration_along(way, pace, s, speed, present),
              held = acceleration_behind(obstacles, pace, step, s, speed);
        float wanted = max_f(min_f(free, held), -MAX_ACCELERATION);
        float acceleration =
            eased(pace, present, wanted, step ? HORIZON_STEP : 0.5f * (HORIZON_STEP + dt));
        float next = max_f(speed + acceleration * HORIZON_STEP, 0);
        proposal.wanted = step ? proposal.wanted : wanted;
        proposal.acceleration = step ? proposal.acceleration : eased(pace, present, wanted, dt);
        present = next > 0 ? acceleration : 0;
        proposal.is_hindered |= held < free - 0.5f;
        hardest = max_f(hardest, (speed - next) / HORIZON_STEP);
        proposal.s[step + 1] = s += 0.5f * (speed + next) * HORIZON_STEP;
        speed = next;

        // A standing car is never to blame, and a later or slower collision is the lesser evil.
        float seconds_left = (float)(HORIZON_STEPS - step) * HORIZON_STEP;
        if (collision == 0 && speed > STANDING_SPEED && meets_obstacle(obstacles, step + 1, s)) {
            collision = COLLISION_COST * seconds_left + speed;
        }
        if (close_call == 0 && speed > STANDING_SPEED && step < CLOSE_CALL_STEPS &&
            is_close_call(predictions, pose_on_way(way, s), half_size(&agent->body), speed,
                          way->path.z[path_index(&way->path, s)], step + 1)) {
            close_call = CLOSE_CALL_COST * seconds_left;
        }
    }
    bool scrapes = way->kerb < s + 2;
    bool overruns = s > way->stop + BEFORE_LINE;
    proposal.is_hindered |= collision > 0 || close_call > 0 || scrapes || overruns;
    proposal.worth = s + SPEED_WORTH * speed - collision - close_call - (scrapes ? KERB_COST : 0) -
                     (hardest > COMFORTABLE_BRAKING ? HARD_BRAKING_COST : 0) -
                     (pace.jolts ? JOLT_COST : 0) - (overruns ? LINE_COST + s - way->stop : 0);
    return proposal;
}

typedef struct Choice {
    Itinerary room; // It holds the way ahead under the goal task, where no trip does.
    Reference reference;
    Predictions predictions;
    Way way;
    Proposal proposal;
} Choice;

// Tries one way at every pace, and keeps the best proposal so far. Returns the one at full pace.
static Proposal try_way(const Context *context, const World *world, const Actor *agent,
                        float offset, Choice *choice) {
    Way way;
    Obstacles obstacles;
    make_way(context, world, agent, &choice->reference, offset, &way);
    find_obstacles(&choice->predictions, &way.path, half_size(&agent->body), &obstacles);
    float cost =
        OFFSET_COST * fabsf(offset) + SWERVING_COST * fabsf(offset - choice->reference.offset);
    Proposal full = {0};
    for (int i = 0; i < COUNT(PACES) && (!i || obstacles.count || full.is_hindered); i++) {
        Proposal proposal =
            propose(&way, &choice->predictions, &obstacles, PACES[i], agent, step_seconds(context));
        proposal.worth -= cost;
        full = i ? full : proposal;
        if (!(proposal.worth <= choice->proposal.worth)) {
            choice->way = way;
            choice->proposal = proposal;
        }
    }
    return full;
}

// Whether something stands partly in the way ahead, as a badly parked car does.
static bool juts_into_lane(const Choice *choice, const Actor *agent) {
    const Reference *reference = &choice->reference;
    for (const Prediction *other = choice->predictions.of;
         other < choice->predictions.of + choice->predictions.count; other++) {
        for (int i = 0; i <= PATH_STEPS && !other->moves; i++) {
            Vec seen = seen_from(reference->poses[i].facing,
                                 sub(other->poses[0].at, reference->poses[i].at));
            if (fabsf(seen.x) < reference->spacing + (i ? 0 : agent->body.length) &&
                fabsf(seen.y) > 1 && fabsf(seen.y) < other->half.y + 0.5f * agent->body.width) {
                return true;
            }
        }
    }
    return false;
}

static void choose_proposal(const Context *context, const World *world, int slot, Choice *choice) {
    const DriveMap *map = world->map;
    const Actor *agent = &world->actors[slot];
    const Itinerary *itinerary = way_ahead(context, world, agent, &choice->room);
    Reference *reference = &choice->reference;
    sample_reference(map, agent, itinerary, reference);
    choice->way.offset = 0;
    lay_out_way(reference, agent, PLANNER_SPRING, &choice->way);
    Hull hull =
        path_hull(&choice->way.path, add(half_size(&agent->body), (Vec){0, LONGEST_LINE_REACH}));
    predict_others(context, world, slot, hull, &choice->predictions);

    choice->proposal.worth = -INFINITY;
    if (!try_way(context, world, agent, 0, choice).is_hindered) {
        return;
    }
    for (int i = 1; i < COUNT(OFFSETS); i++) {
        try_way(context, world, agent, OFFSETS[i], choice);
    }
    bool goes_wide = juts_into_lane(choice, agent);
    for (int i = 0; i < COUNT(WIDE_OFFSETS) && goes_wide; i++) {
        try_way(context, world, agent, WIDE_OFFSETS[i], choice);
    }
    float run = max_f(CHANGE_SECONDS * agent->body.speed, SHIFT_FADES_IN);
    for (int side = -1; side <= 1; side += 2) {
        bool is_there = reference->offset * (float)side > 1.5f;
        float offset = offset_of_neighbor(map, itinerary, 0, side, !is_there);
        if (offset != 0 && (is_there || offset_of_neighbor(map, itinerary, run, side, true) != 0)) {
            try_way(context, world, agent, offset, choice);
        }
    }
    // A car that is beside its route may also stay there, until it can return.
    if (fabsf(reference->offset) > 1.3f) {
        try_way(context, world, agent, reference->offset, choice);
    }
}

static void advise_as_planner(Context *context, World *world) {
    float dt = step_seconds(context);
    gather_crowd(context, world);
    for (int slot = 0; slot < world->rows; slot++) {
        const Actor *agent = &world->actors[slot];
        if (!is_asked_about(context, agent)) {
            continue;
        }
        Choice choice;
        choose_proposal(context, world, slot, &choice);
        float speed = agent->body.speed;
        float acceleration = choice.proposal.acceleration,
              to_a_halt = min_f(-speed / dt, PLANNED_ACCELERATION);
        DriveActionKind kind = action_kind(context, agent);
        if (!kind.continuous && kind.dynamics_model == DRIVE_CLASSIC) {
            // A gentle change would be rounded away, and a crawl would never be braked.
            float wanted = choice.proposal.wanted;
            acceleration += clamp_f(wanted - acceleration, -THROTTLE_LEVEL / 2, THROTTLE_LEVEL / 2);
            to_a_halt -= wanted < 0 ? THROTTLE_LEVEL / 2 : 0;
        }
        acceleration = max_f(acceleration, to_a_halt);
        float travel = max_f(speed + 0.5f * acceleration * dt, 0) * dt;
        float slip = steer_onto(world->map, &choice.reference, agent,
                                spring_for_step(PLANNER_SPRING, dt), &choice.way, travel);
        store_action(context->config, context->actions, agent->row,
                     action_for(context, agent, (Vec){acceleration, slip}));
    }
}

static void list_planner_poses(Context *context, World *world) {
    gather_crowd(context, world);
    for (int slot = 0; slot < world->rows; slot++) {
        const Actor *agent = &world->actors[slot];
        if (!is_asked_about(context, agent)) {
            continue;
        }
        Choice choice;
        choose_proposal(context, world, slot, &choice);
        double *out = context->points + (size_t)agent->row * DRIVE_PLANNER_POINTS * 3;
        for (int i = 1; i <= DRIVE_PLANNER_POINTS; i++) {
            float steps = min_f((float)i * PLAN_SPACING / HORIZON_STEP, HORIZON_STEPS - 0.001f);
            const float *s = &choice.proposal.s[(int)steps];
            float ahead = s[0] + (steps - (float)(int)steps) * (s[1] - s[0]);
            Vec at = path_point(&choice.way.path, ahead);
            *out++ = world->map->header.origin[0] + at.x;
            *out++ = world->map->header.origin[1] + at.y;
            *out++ =
                angle_of(path_pose(&choice.way.path, path_index(&choice.way.path, ahead)).facing);
        }
    }
}

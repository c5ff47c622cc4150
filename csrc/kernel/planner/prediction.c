// Where the planner expects the others to be. It knows only those that the car sees: their boxes
// and speeds now, and their headings a step ago. Units are metres and seconds.

#define HORIZON_STEPS 16       // The planner looks this many steps ahead,
#define HORIZON_STEP 0.25f     // each of this length.
#define MOST_PREDICTED 32      // Only this many objects are predicted: the nearest.
#define TURN_LASTS 0.8f        // The share of its turning that an object keeps from step to step.
#define PREDICTION_REACH 60.0f // Objects are looked for this far around the ways.
#define PASSING_ROOM 0.15f     // The planner keeps this much room beside a vehicle,
#define PEOPLE_ROOM 0.45f      // and this much beside any other object.

typedef struct Prediction {
    Pose poses[HORIZON_STEPS + 1];
    Vec half;
    float speed, ground, room, away;
    bool moves;
} Prediction;

typedef struct Predictions {
    int count;
    Prediction of[MOST_PREDICTED];
} Predictions;

// An object is expected to keep its speed. A vehicle's turning dies away, and others go straight.
static void predict(const Context *context, const World *world, int slot, const Body *body,
                    Prediction *prediction) {
    bool is_vehicle = type_of(context, world, slot) == DRIVE_VEHICLE;
    float turned = cross(previous_pose(context, world, slot).facing, body->pose.facing);
    float most = min_f(0.6f, PLANNED_CORNERING / max_f(body->speed, 1));
    float turn = is_vehicle && body->speed > 2
                     ? clamp_f(turned / (float)context->config->dt, -most, most) * HORIZON_STEP
                     : 0;
    turn = fabsf(turn) > 0.05f * HORIZON_STEP ? turn : 0; // Less is the jitter of a recording.
    Pose pose = body->pose;
    *prediction = (Prediction){.half = half_size(body),
                               .speed = body->speed,
                               .ground = ground_of(context, world, slot),
                               .room = is_vehicle ? PASSING_ROOM : PEOPLE_ROOM,
                               .moves = fabsf(body->speed) > 0.3f};
    for (int step = 0; step <= HORIZON_STEPS; step++, turn *= TURN_LASTS) {
        prediction->poses[step] = pose;
        pose.facing =
            turn == 0 ? pose.facing : unit(rotate(pose.facing, (Vec){1, turn}), pose.facing);
        pose.at =
            add(pose.at, scale(pose.facing, prediction->moves ? body->speed * HORIZON_STEP : 0));
    }
}

// Whether the planner ignores an object that is behind the car: a follower, from which braking is
// no escape, or one that already overlaps the car.
static bool is_behind(const Body *own, const Body *other) {
    Vec seen = seen_from(own->pose.facing, sub(other->pose.at, own->pose.at));
    bool in_line = fabsf(seen.y) < 0.5f * (own->width + other->width) - 0.15f * seen.x &&
                   dot(own->pose.facing, other->pose.facing) > FORWARD_COS;
    bool is_beside_lane = fabsf(seen.y) > 0.5f * (own->width + other->width) + 0.5f;
    return seen.x < 0 && ((in_line && !is_beside_lane) ||
                          boxes_overlap(own->pose, half_size(own), other->pose, half_size(other)));
}

// Predicts the objects that may come into `hull`, which holds all the ways.
static void predict_others(const Context *context, const World *world, int slot, Hull hull,
                           Predictions *predictions) {
    const Body *own = &world->actors[slot].body;
    predictions->count = 0;
    Percepts seen =
        sense_bodies(context, world, slot, hull.pose.at, norm(hull.half) + PREDICTION_REACH);
    FOR_EACH_FOUND (near, context, seen.count) {
        const Body *other = &seen.bodies[near];
        float run = other->speed * HORIZON_STEPS * HORIZON_STEP,
              away = distance(own->pose.at, other->pose.at);
        if (!boxes_meet(hull.pose, hull.half, other->pose, half_size(other),
                        scale(other->pose.facing, run), 0.2f * fabsf(run)) ||
            is_behind(own, other)) {
            continue;
        }
        int index = predictions->count;
        if (index == MOST_PREDICTED) {
            index = 0;
            for (int i = 1; i < MOST_PREDICTED; i++) {
                index = predictions->of[i].away > predictions->of[index].away ? i : index;
            }
            if (predictions->of[index].away < away) {
                continue;
            }
        }
        predictions->count = max_i(predictions->count, index + 1);
        predict(context, world, near, other, &predictions->of[index]);
        predictions->of[index].away = away;
    }
}

// The places on a way at which the car's centre would touch one object, at each step of time.
typedef struct Obstacle {
    float from[HORIZON_STEPS + 1], to[HORIZON_STEPS + 1]; // `from` is FAR if there are none
    float speed[HORIZON_STEPS + 1];                       // The object's speed along the way.
} Obstacle;

typedef struct Obstacles {
    int count;
    Obstacle of[MOST_PREDICTED];
} Obstacles;

static void find_obstacles(const Predictions *predictions, const Path *path, Vec half,
                           Obstacles *obstacles) {
    Hull hull = path_hull(path, add(half, (Vec){0, PEOPLE_ROOM}));
    obstacles->count = 0;
    for (const Prediction *other = predictions->of; other < predictions->of + predictions->count;
         other++) {
        Obstacle *obstacle = &obstacles->of[obstacles->count];
        Vec wary = add(half, (Vec){0, other->room});
        bool is_in_the_way = false;
        float from = FAR, to = FAR, speed = 0;
        for (int step = 0; step <= HORIZON_STEPS; step++) {
            Pose pose = other->poses[step];
            if (other->moves || !step) {
                from = boxes_overlap(hull.pose, hull.half, pose, other->half)
                           ? path_clearance(path, wary, pose, other->half, other->ground)
                           : FAR;
                // One that is alongside already is kept clear of without the extra room.
                from = from > 0 || step
                           ? from
                           : path_clearance(path, half, pose, other->half, other->ground);
            }
            if (from < FAR && (other->moves || !step)) {
                int index = path_index(path, from + half.x);
                Pose there = path_pose(path, index);
                Vec facing = seen_from(there.facing, pose.facing);
                float centre =
                    (float)index * path->spacing + dot(sub(pose.at, there.at), there.facing);
                to = max_f(centre + extents(other->half, facing).x + half.x, from);
                speed = other->moves ? other->speed * facing.x : 0;
                is_in_the_way = true;
            }
            obstacle->from[step] = from;
            obstacle->to[step] = to;
            obstacle->speed[step] = speed;
        }
        obstacles->count += is_in_the_way;
    }
}

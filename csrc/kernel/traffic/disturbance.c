// Whether anything is in the way of a car that is being replayed.
//
// The car's log says where it will be over the next seconds. An actor that keeps to its own log is
// expected to go on doing so, and any other to go straight on. The car is disturbed if it would
// then run into one of them, or into something parked or scripted. Other replayed objects never
// disturb it, since they were all recorded together.

#define FORECAST_STEPS 12
#define LONGEST_STRIDE 5       // The poses of a forecast are at most this many frames apart.
#define PARKED_CHECK_STRIDE 4  // What is parked is looked at only once in this many steps.
#define WARNING_SECONDS 1.5f   // A forecast covers this long, and then the way to a stop.
#define SECONDS_TO_APPEAR 0.5f // The same, for a car that is about to appear.
#define STRAIGHT_SECONDS 3.0f  // One that crosses is expected to go straight on for this long.
#define ON_LOG_DISTANCE 1.0f   // An actor keeps to its log while it is within this many metres,
#define ON_LOG_SPEED 1.0f      // and while its velocity is within this many m/s of the log's.
#define NOISE_OF_BOXES 0.3f // In metres. Recorded boxes of parked cars are this far off at times.
#define LEAST_TRAVEL 0.2f   // A car that is hit within this many metres cannot help it.
#define WARY_MARGIN ((Vec){0.7f, 0.1f}) // Metres kept along and across from one that left its log.

// Where a log takes a car, at frames that are `stride` apart.
typedef struct Forecast {
    Body body; // at the first of them
    Pose poses[FORECAST_STEPS + 1];
    int first_frame, stride, count;
    int logged;   // So many poses are from the log. The others go straight on from its end.
    float delay;  // Seconds from now until the first pose.
    bool appears; // The car is not there yet.
} Forecast;

static void fill_forecast(const DriveMap *map, int object, float seconds, Forecast *forecast) {
    const Body *last = &forecast->body;
    int frames = (int)min_f(10 * seconds, FORECAST_STEPS * LONGEST_STRIDE), last_index = 0;
    forecast->stride = 1 + (frames - 1) / FORECAST_STEPS;
    forecast->count = 1 + frames / forecast->stride;
    for (int i = 0; i < forecast->count; i++) {
        const Body *logged = map_record(map, object, forecast->first_frame + i * forecast->stride);
        last = logged && i ? logged : last;
        last_index = logged ? i : last_index;
        float run = last->speed * 0.1f * (float)((i - last_index) * forecast->stride);
        forecast->poses[i] =
            (Pose){add(last->pose.at, scale(last->pose.facing, run)), last->pose.facing};
    }
    forecast->logged = last_index + 1;
}

// Where a member of the crowd is expected to go.
typedef struct Prospect {
    const Body *body;
    int object;    // whose log it follows, or -1 if it goes straight on
    Vec off_log;   // How far it is from that log, in metres.
    float braking; // in m/s^2, if it goes straight on
    Vec margin;    // Metres that are added to its half length and half width.
} Prospect;

static Prospect prospect_of(const Context *context, const World *world, int slot) {
    const Crowd *crowd = &context->scratch.crowd;
    const Body *body = &crowd->bodies[slot];
    if (slot >= world->actor_count) {
        bool is_parked = !(world->map->objects[crowd->id[slot]].flags & OBJECT_SCRIPTED);
        float margin = is_parked ? -NOISE_OF_BOXES : SIDE_MARGIN;
        return (Prospect){body, crowd->id[slot], .margin = {margin, margin}};
    }
    const Actor *actor = &world->actors[slot];
    Body logged;
    if (actor->object >= 0 && logged_body(world->map, actor->object, crowd->now, &logged) &&
        distance(logged.pose.at, body->pose.at) < ON_LOG_DISTANCE &&
        distance(scale(logged.pose.facing, logged.speed), scale(body->pose.facing, body->speed)) <
            ON_LOG_SPEED) {
        return (Prospect){body, actor->object, .off_log = sub(body->pose.at, logged.pose.at)};
    }
    float braking = max_f(body->speed < 0 ? actor->acceleration : -actor->acceleration, 0);
    return (Prospect){body, -1, .braking = braking, .margin = WARY_MARGIN};
}

// Its pose at step `i` of a forecast. False if nothing can be said of that time.
static bool expected_pose(const DriveMap *map, const Prospect *other, const Forecast *forecast,
                          int i, Pose *pose) {
    const Body *body = other->body;
    if (other->object >= 0) {
        const Body *logged =
            map_record(map, other->object, forecast->first_frame + i * forecast->stride);
        if (logged) {
            *pose = (Pose){add(logged->pose.at, other->off_log), logged->pose.facing};
        }
        return logged && i < forecast->logged;
    }
    float speed = fabsf(body->speed);
    float seconds = forecast->delay + 0.1f * (float)(i * forecast->stride);
    seconds = other->braking * seconds > speed ? speed / other->braking : seconds;
    float run = copysignf((speed - 0.5f * other->braking * seconds) * seconds, body->speed);
    *pose = (Pose){add(body->pose.at, scale(body->pose.facing, run)), body->pose.facing};
    return seconds <= STRAIGHT_SECONDS || speed < HALT_SPEED ||
           dot(body->pose.facing, forecast->poses[i].facing) > PARALLEL_COS;
}

static bool runs_into(const Context *context, const World *world, const Forecast *forecast,
                      int slot) {
    Prospect other = prospect_of(context, world, slot);
    const Body *car = &forecast->body;
    Vec seen = seen_from(car->pose.facing, sub(other.body->pose.at, car->pose.at));
    // Braking does not help against one that comes from behind, but not appearing does.
    bool follows =
        seen.x * car->speed < 0 && dot(car->pose.facing, other.body->pose.facing) > FORWARD_COS;
    if ((forecast->appears ? other.object >= 0 : follows) ||
        fabsf(other.body->z - car->z) > LEVEL_GAP + STEEPEST_ROAD * norm(seen)) {
        return false;
    }
    Vec half = half_size(car), other_half = add(half_size(other.body), other.margin);
    float reach = norm(half) + norm(other_half);
    Pose pose;
    Vec before = {0, 0}; // From the car to the other, at the step before.
    for (int i = 0; i < forecast->count && expected_pose(world->map, &other, forecast, i, &pose);
         i++) {
        Pose own = forecast->poses[i];
        Vec gap = sub(pose.at, own.at), slide = i ? sub(before, gap) : (Vec){0, 0};
        before = gap;
        if (norm(gap) < reach + norm(slide) && boxes_meet(own, half, pose, other_half, slide, 0) &&
            (forecast->appears || distance(own.at, car->pose.at) > LEAST_TRAVEL)) {
            return true;
        }
    }
    return false;
}

// `forecast` comes with its body, its first frame and its delay.
static bool is_way_blocked(Context *context, const World *world, int slot, Forecast *forecast) {
    const DriveMap *map = world->map;
    float speed = fabsf(forecast->body.speed);
    float seconds = forecast->appears ? SECONDS_TO_APPEAR + speed / (2 * MAX_ACCELERATION)
                                      : WARNING_SECONDS + speed / (2 * IDM_BRAKING);
    fill_forecast(map, world->actors[slot].object, seconds, forecast);
    Vec first = forecast->poses[0].at, last = forecast->poses[forecast->count - 1].at;
    float range = 0.5f * (distance(first, last) + forecast->body.length);
    int heeded =
        OBJECT_SCRIPTED |
        (world->state.clock && (world->state.clock + slot) % PARKED_CHECK_STRIDE ? 0
                                                                                 : OBJECT_PARKED);
    FOR_EACH_FOUND (near, context,
                    find_near(context, slot, lerp(first, last, 0.5f), range + 2 * SEARCH_MARGIN)) {
        if ((near < world->actor_count ||
             map->objects[context->scratch.crowd.id[near]].flags & heeded) &&
            runs_into(context, world, forecast, near)) {
            return true;
        }
    }
    return false;
}

// Moving the cars of the traffic that the reactive driver drives.

// After standing for this many seconds, a car leaves rather than block a street. Only the ordinary
// cars of a world with spawned agents stay.
#define LONGEST_STAND 90.0f

#define AHEAD_OF_LOG 0.25f    // A car may lead its log by this many metres, as logs jitter.
#define FAR_AHEAD_OF_LOG 0.5f // One that is restored with a larger lead only brakes.

// A logged path was really driven, so the car follows it exactly. Only its speed is decided.
static void slide_along_log(const Context *context, const World *world, Actor *actor,
                            float acceleration) {
    const DriveMap *map = world->map;
    float dt = (float)context->config->dt;
    float before = fabsf(actor->body.speed), speed = max_f(before + acceleration * dt, 0);
    float travel = 0.5f * (before + speed) * dt;
    // Logs hold speeds and stops that no car could have. Even so, the car never overtakes its log.
    LogTime next = time_at(world, context->config->dt, world->state.clock + 1);
    float ahead = logged_progress(map, actor, next.frame + (next.share > 0)).ahead;
    float most = max_f(ahead + AHEAD_OF_LOG, 0);
    if (travel > most && ahead > -FAR_AHEAD_OF_LOG) {
        travel = most;
        speed = min_f(speed, most / dt);
    }
    Leg leg = advance_on_log(map, actor, travel);
    if (is_last(&leg) && actor->driver->log_s > 0 && !stops_at_end(map, actor)) {
        actor->status = ACTOR_GONE;
        return;
    }
    Spot spot = leg_spot(&leg, actor->driver->log_s);
    speed = dot(leg_direction(&leg), spot.pose.facing) < 0 ? -speed : speed;
    actor->since_halt =
        since_halt(wide(actor->since_halt), wide(actor->body.speed), wide(speed), wide(travel))[0];
    actor->previous = actor->body.pose;
    actor->acceleration = (speed - actor->body.speed) / dt;
    actor->body.speed = speed;
    const Swerve *swerve = &actor->driver->swerve;
    if (swerve->kind != NO_SWERVE) {
        float offset = swerve_offset(swerve, travel),
              drift = swerve_offset(swerve, travel + 0.5f) - swerve_offset(swerve, travel - 0.5f);
        spot.pose.at = add(spot.pose.at, scale(left_of(spot.pose.facing), offset));
        spot.pose.facing = rotate(spot.pose.facing, unit((Vec){1, drift}, (Vec){1, 0}));
    }
    actor->body.pose = spot.pose;
    actor->body.z = spot.z;
}

static void drive_along_routes(const Scratch *scratch, World *world, int count, float dt) {
    Wide lock = slip_of_steering(wide(MAX_STEERING));
    end_movers(scratch, count);
    for (int first = 0; first < count; first += VECTOR_WIDTH) {
        ActorBatch batch;
        Vecs command = load_batch(&batch, scratch, world, first);
        Wide slowest = wide(0);
        for (int i = 0; i < VECTOR_WIDTH; i++) {
            slowest[i] =
                ((const Actor *)batch.actors[i])->driver->findings & BACKING ? -REVERSE_SPEED : 0;
        }
        drive_arcs(&batch, wide_max(batch.body[SPEED] + command.x * dt, slowest),
                   wide_between(command.y, -lock, lock), dt);
    }
    for (int i = 0; i < count; i++) {
        Actor *actor = &world->actors[scratch->moving[i]];
        follow_ground(world->map, actor);
        track_route(world->map, actor, false, LANE_RANGE);
        bool gives_up = (actor->role != ROLE_CAR || !world->spawned) &&
                        actor->driver->stood_for > LONGEST_STAND;
        if (gives_up || !actor->route->count ||
            actor->route->s > actor->route->length - actor->body.length) {
            // A car without a log comes back elsewhere.
            actor->status = actor->object < 0 ? ACTOR_WAITING : ACTOR_GONE;
        }
    }
}

// A command is an acceleration and a slip.
static void decide_for_drivers(Context *context, World *world) {
    prepare_drivers(context, world, world->rows, world->actor_count, BY_DRIVER);
    FOR_EACH_TRAFFIC (slot, world, BY_DRIVER) {
        context->scratch.commands[slot] = decide_drive(context, world, slot);
    }
}

static void move_drivers(Context *context, World *world) {
    float dt = (float)context->config->dt;
    int on_routes = 0;
    FOR_EACH_TRAFFIC (slot, world, BY_DRIVER) {
        Actor *actor = &world->actors[slot];
        Vec command = context->scratch.commands[slot];
        actor->steps++;
        if (on_log(actor)) {
            slide_along_log(context, world, actor, command.x);
        } else {
            actor->previous = actor->body.pose;
            list_mover(&context->scratch, on_routes++, slot, command);
        }
    }
    if (on_routes) {
        drive_along_routes(&context->scratch, world, on_routes, dt);
    }
}

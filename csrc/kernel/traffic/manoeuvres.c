// What a driver decides now and then, rather than on every step: to swerve, to take another turn
// out of a jam, or to brake for no reason.

#define THINK_EVERY 0.4f    // A driver thinks about manoeuvres once in this many seconds.
#define OVERTAKE_EVERY 3    // It considers overtaking on one in this many of those occasions.
#define OFF_THE_SWERVE 1.5f // A swerve is given up once the car is this many metres off it.
#define MOST_ROOM 3.0f      // A driver that cannot pass backs off by up to this many metres more.
#define JAM_PATIENCE 20.0f  // After this many seconds before a jammed junction, it takes a detour.
#define DETOUR_RANGE 25.0f  // The detour begins at a fork within this many metres.

// A driver that BRAKES_AT_RANDOM does so this many times a second.
#define RANDOM_STOPS_PER_SECOND 0.05f

// Loops of roads that have filled up stay locked, unless someone leaves by another way.
static void take_detour(const DriveMap *map, Actor *actor, bool has_goal) {
    Route *route = actor->route;
    const Access *access = map_access(map, route->travel);
    float end = 0;
    for (int i = 0; i + 1 < route->count && end < route->s + DETOUR_RANGE; i++) {
        const Lane *lane = &map->lanes[route->lanes[i]];
        end += lane->length;
        int first = rng_below(&actor->driver->rng, lane->exit_count);
        for (int k = 0; k < lane->exit_count && end > max_f(actor->driver->way.granted, route->s);
             k++) {
            int exit = map->exits[lane->first_exit + (first + k) % lane->exit_count];
            if (exit != route->lanes[i + 1] && access[exit].reach > 0) {
                route_cut(map, route, end - 0.01f);
                route_append(map, route, exit);
                if (has_goal) {
                    plan_route(map, actor, route->length);
                }
                route_extend(map, route, route->s + ROUTE_AHEAD);
                return;
            }
        }
    }
}

static void keep_time(Actor *actor, float dt) {
    Driver *driver = actor->driver;
    bool stands = fabsf(actor->body.speed) < HALT_SPEED;
    driver->patience = max_f(driver->patience - dt, 0);
    driver->stood_for = stands ? driver->stood_for + dt : 0;
    driver->more_room = driver->findings & BLOCKED ? driver->more_room : 0;
    driver->blocked_for = stands && driver->findings & BLOCKED ? driver->blocked_for + dt : 0;
    driver->jammed_for = stands && driver->findings & JAMMED ? driver->jammed_for + dt : 0;
    driver->ignored_for =
        !stands ? 0 : driver->ignored_for + (driver->findings & WANTS_TO_GO ? dt : 0);
    if (driver->habits & BRAKES_AT_RANDOM) {
        bool stops_now = rng_between(&driver->rng, 0, 1) < RANDOM_STOPS_PER_SECOND * dt;
        driver->halt_for =
            stops_now ? rng_between(&driver->rng, 0.5f, 3) : max_f(driver->halt_for - dt, 0);
    }
}

static void follow_swerve(Actor *actor) {
    Driver *driver = actor->driver;
    Swerve *swerve = &driver->swerve;
    Vec facing = !on_log(actor) ? actor->route->facing : actor->body.pose.facing;
    swerve->along +=
        swerve->kind == AT_KERB ? 0 : dot(sub(actor->body.pose.at, actor->previous.at), facing);
    float offset = swerve_offset(swerve, 0);
    if (swerve->kind != AT_KERB) {
        driver->signal = swerve->along < swerve->length ? swerve->to - offset : 0;
    }
    // The caller need not have taken the driver's actions.
    bool is_lost = !on_log(actor) &&
                   (!actor->route->count || fabsf(actor->route->offset - offset) > OFF_THE_SWERVE);
    bool is_as_good_as_done =
        swerve->kind == CHANGING && driver->findings & BLOCKED && fabsf(offset) < SWERVE_MARGIN;
    if (is_lost || is_as_good_as_done || swerve->along > swerve->back_at + swerve->length) {
        *swerve = (Swerve){0};
        driver->signal = 0;
        driver->far_end = (Pose){0};
    }
}

static void try_pulling_out(Context *context, World *world, int slot) {
    Actor *actor = &world->actors[slot];
    Sight sight;
    actor->driver->signal = -actor->driver->swerve.from;
    acceleration_on(context, world, slot, actor, &sight);
    if (sight.gap > actor->driver->swerve.length &&
        hindrance(context, world, slot, signalled_pose(actor), 0) < SAFE_TERM) {
        actor->driver->swerve.kind = CHANGING;
    }
}

static void consider_swerving(Context *context, World *world, int slot, bool may_overtake) {
    Actor *actor = &world->actors[slot];
    Route *route = actor->route;
    bool on_lanes = !on_log(actor);
    actor->driver->signal = 0;
    actor->driver->far_end = (Pose){0};
    actor->driver->drops_back = false;
    if (on_lanes && !has_row(actor) && !route->change_side && may_overtake) {
        look_for_way_out(world->map, route);
    }
    if (actor->driver->findings & BLOCKED) {
        Verdict verdict =
            on_lanes ? try_either_side(context, world, slot, ROUND_AN_OBSTACLE) : IMPOSSIBLE;
        verdict = verdict == IMPOSSIBLE ? try_passing(context, world, slot) : verdict;
        if (verdict == IMPOSSIBLE &&
            actor->driver->blocked_for > 1) { // Perhaps it stands too close.
            actor->driver->more_room = min_f(actor->driver->more_room + THINK_EVERY, MOST_ROOM);
        }
    } else if (on_lanes && route->change_side &&
               route->s + 0.35f * SHORTEST_SWERVE > route->change_from) {
        try_change(context, world, slot, route->change_side, FOR_THE_ROUTE);
    } else if (on_lanes && may_overtake && actor->driver->findings & HELD_UP &&
               is_free_to_overtake(world, slot)) {
        try_either_side(context, world, slot, TO_GET_ON);
    }
}

INLINE bool is_signalling(const Driver *driver) {
    const Swerve *swerve = &driver->swerve;
    return driver->signal != 0 ||
           (swerve->kind == PASSING && swerve->along < swerve->back_at + FAR_END * swerve->length);
}

static void list_signalling(Context *context, const World *world) {
    Scratch *scratch = &context->scratch;
    scratch->signalling_count = 0;
    for (int slot = 0;
         slot < world->actor_count && (context->config->lane_changes || context->config->lively);
         slot++) {
        const Actor *actor = &world->actors[slot];
        if (is_reactive(actor) && is_signalling(actor->driver)) {
            scratch->signalling[scratch->signalling_count++] = slot;
        }
    }
}

// Call it once for each step that the driver drives.
static void reconsider(Context *context, World *world, int slot) {
    Actor *actor = &world->actors[slot];
    Driver *driver = actor->driver;
    float dt = (float)context->config->dt;
    keep_time(actor, dt);
    if (driver->swerve.kind != NO_SWERVE) {
        follow_swerve(actor);
    }
    int period = max_i((int)(THINK_EVERY / dt + 0.5f), 1), turn = world->state.clock + slot;
    if (turn % period || (!on_log(actor) && !actor->route->count)) {
        return;
    }
    if (driver->jammed_for > JAM_PATIENCE) {
        driver->jammed_for = 0.7f * JAM_PATIENCE;
        take_detour(world->map, actor, has_row(actor));
    }
    int before = driver->swerve.kind;
    if (before == AT_KERB && driver->patience <= 0) {
        try_pulling_out(context, world, slot);
    } else if (before == NO_SWERVE && may_swerve(actor) && !(driver->habits & DRIVES_BLIND)) {
        consider_swerving(context, world, slot, turn / period % OVERTAKE_EVERY == 0);
    }
    if (driver->swerve.kind != before) { // The next drivers to think have to know.
        list_signalling(context, world);
    }
}

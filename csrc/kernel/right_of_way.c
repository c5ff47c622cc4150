// Who goes first where lanes cross or merge.
//
// A zone is a run of conflicts on a route with no room to wait between them. A driver enters one
// only after it has been granted all of it, with room to leave at the far end. So no two hold
// conflicting ground, nobody waits inside a junction, and waiting cannot go round in a circle.

#define ZONE_GAP 9.0f
#define QUEUE_PITCH 7.5f
#define PATIENCE 4.0f     // seconds of waiting after which later arrivals give way
#define FORESIGHT 3.0f    // seconds of its route that a driver who asks for nothing is given
#define LINE_IN_ZONE 6.0f // a stop line this far into a zone still holds a driver back from it

typedef struct Zone {
    float from, to;
} Zone;

// The first zone that ends beyond `s`; it starts at FAR if there is none.
static Zone next_zone(const DriveMap *map, const Route *route, float s) {
    Zone zone = {FAR, FAR};
    float start = 0;
    for (int i = 0; i < route->count && start < zone.to + ZONE_GAP; i++) {
        const Lane *lane = &map->lanes[route->lanes[i]];
        for (int k = 0; k < lane->conflict_count && start + lane->length + 1 > s; k++) {
            const Conflict *conflict = &map->conflicts[lane->first_conflict + k];
            float from = start + conflict->from, to = start + conflict->to;
            if (to > s && from < zone.to + ZONE_GAP) {
                zone = zone.from == FAR ? (Zone){from, to} : (Zone){zone.from, max_f(zone.to, to)};
            }
        }
        start += lane->length;
    }
    return zone;
}

// Whether the reactive driver is driving this actor, so that it asks before it goes.
INLINE bool cooperates(const World *world, const Actor *actor) {
    return actor->route.planned_at == world->state.clock && actor->log_frame < 0;
}

static void claim(Context *context, const World *world, int slot, ClaimKind kind, Zone zone) {
    Scratch *scratch = &context->scratch;
    const Route *route = &world->actors[slot].route;
    float start = 0;
    for (int i = 0; i < route->count && (i == 0 || start <= zone.to); i++) {
        int lane = route->lanes[i];
        float length = world->map->lanes[lane].length;
        if (start + length >= zone.from &&
            scratch->claim_count < world->actor_count * CLAIMS_PER_ACTOR) {
            scratch->claims[scratch->claim_count] =
                (Claim){zone.from - start, zone.to - start, slot, kind, scratch->first_claim[lane]};
            scratch->first_claim[lane] = scratch->claim_count++;
        }
        start += length;
    }
}

// Claims follow from the routes, so they are made anew for each round of decisions.
static void gather_claims(Context *context, const World *world) {
    Scratch *scratch = &context->scratch;
    memset(scratch->first_claim, 0xFF, (size_t)world->map->header.count.lanes * sizeof(int32_t));
    scratch->claim_count = 0;
    for (int slot = 0; slot < world->actor_count; slot++) {
        const Actor *actor = &world->actors[slot];
        const Route *route = &actor->route;
        if (!actor_present(actor) || !route->count) {
            continue;
        }
        bool asks = cooperates(world, actor);
        float until = asks ? route->granted : route->s + FORESIGHT * actor->body.speed;
        claim(context, world, slot, CLAIM_BODY, (Zone){route->s, route->s});
        claim(context, world, slot, CLAIM_HOLD, (Zone){route->s, max_f(route->s, until)});
        if (asks && route->waiting_since >= 0) {
            claim(context, world, slot, CLAIM_WAIT, (Zone){route->zone_from, route->zone_to});
        }
    }
}

#define FOR_EACH_CLAIM(name, context, lane)                                                        \
    for (const Claim *name##_all = (context)->scratch.claims, *name = NULL;                        \
         (name = (name ? name->next : (context)->scratch.first_claim[lane]) < 0                    \
                     ? NULL                                                                        \
                     : &name##_all[name ? name->next : (context)->scratch.first_claim[lane]]);)

// Whether those ahead on the route will let a driver through the zone and out of it.
static bool way_is_open(const Context *context, const World *world, int slot, Zone zone) {
    const Route *route = &world->actors[slot].route;
    float start = 0, first_stop = FAR;
    int queue = 1;
    for (int i = 0; i < route->count && start < zone.to + 8 * QUEUE_PITCH; i++) {
        float length = world->map->lanes[route->lanes[i]].length;
        bool holds_exit = start <= zone.to && zone.to < start + length;
        FOR_EACH_CLAIM (other, context, route->lanes[i]) {
            const Actor *driver = &world->actors[other->actor];
            float at = start + other->from;
            if (other->actor == slot) {
                continue;
            }
            if (other->kind == CLAIM_HOLD) {
                queue += holds_exit && at < zone.to && start + other->to > zone.to - 3;
            } else if (other->kind == CLAIM_BODY && at > route->s && at < zone.from) {
                float granted = at + driver->route.granted - driver->route.s;
                if (cooperates(world, driver) ? granted < zone.from : driver->body.speed < 2) {
                    return false;
                }
            } else if (other->kind == CLAIM_BODY && at >= zone.to) {
                first_stop = min_f(first_stop, at + braking_distance(driver->body.speed, 1));
            }
        }
        start += length;
    }
    return first_stop > zone.to + (float)queue * QUEUE_PITCH;
}

static bool must_give_way(const Context *context, const World *world, int slot, Zone zone) {
    const DriveMap *map = world->map;
    const Route *route = &world->actors[slot].route;
    int clock = world->state.clock, since = route->waiting_since < 0 ? clock : route->waiting_since;
    float start = 0;
    for (int i = 0; i < route->count && start < zone.to; i++) {
        const Lane *lane = &map->lanes[route->lanes[i]];
        for (int k = 0; k < lane->conflict_count; k++) {
            const Conflict *conflict = &map->conflicts[lane->first_conflict + k];
            if (start + conflict->to < zone.from || start + conflict->from > zone.to) {
                continue;
            }
            FOR_EACH_CLAIM (other, context, conflict->other) {
                if (other->actor == slot || other->to < conflict->other_from ||
                    other->from > conflict->other_to) {
                    continue;
                }
                int other_since = world->actors[other->actor].route.waiting_since;
                bool has_waited_longer = other_since >= 0 && other_since < since &&
                                         (clock - other_since) * context->config->dt > PATIENCE;
                if (other->kind == CLAIM_HOLD || (other->kind == CLAIM_WAIT && has_waited_longer)) {
                    return true;
                }
            }
        }
        start += lane->length;
    }
    return false;
}

// Hands back what was granted beyond a light that has changed, if there is still room to stop.
static void give_up_zone(const DriveMap *map, Actor *actor, float line) {
    Route *route = &actor->route;
    Zone zone = next_zone(map, route, route->s);
    while (zone.to < line && zone.from < FAR) {
        zone = next_zone(map, route, zone.to);
    }
    if (line < zone.from + LINE_IN_ZONE &&
        zone.from - route->s > braking_distance(actor->body.speed, MAX_ACCELERATION)) {
        route->granted = min_f(route->granted, zone.from - 1);
    }
}

// How far the driver may go before it has to stop, or FAR. `stop_line` is the distance to one
// that it must stop at anyway.
static float negotiate(Context *context, World *world, int slot, float stop_line) {
    Actor *actor = &world->actors[slot];
    Route *route = &actor->route;
    float speed = max_f(actor->body.speed, 0), line = route->s + stop_line;
    if (stop_line < FAR && route->granted > line - 1) {
        give_up_zone(world->map, actor, line);
    }
    Zone zone = next_zone(world->map, route, max_f(route->s, route->granted + 0.01f));
    float ahead = zone.from - route->s;
    if (zone.from == FAR || ahead > 8 + speed + braking_distance(speed, 2)) {
        route->waiting_since = -1;
        return FAR;
    }
    bool is_inside = ahead < -0.5f || zone.from <= route->granted;
    if (!is_inside) {
        if (line < zone.from + LINE_IN_ZONE || !way_is_open(context, world, slot, zone)) {
            route->waiting_since = -1;
            return ahead;
        }
        if (must_give_way(context, world, slot, zone)) {
            route->zone_from = zone.from;
            route->zone_to = zone.to;
            route->waiting_since =
                route->waiting_since < 0 ? world->state.clock : route->waiting_since;
            return ahead;
        }
    }
    route->waiting_since = -1;
    claim(context, world, slot, CLAIM_HOLD, (Zone){max_f(route->s, route->granted), zone.to});
    route->granted = zone.to;
    return FAR;
}

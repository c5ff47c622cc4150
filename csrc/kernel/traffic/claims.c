// What each car has to do with each lane. Drivers learn of each other's plans only from these
// claims.

#define FORESIGHT 3.0f        // A car that does not negotiate holds this many seconds of its route.
#define PRIORITY_SECONDS 6.0f // A driver on a minor road gives way to cars this many seconds off.
#define RING_GAP 4.0f         // A car on a roundabout has priority over this many metres ahead,
#define RING_SECONDS 1.0f     // and over this many seconds more.
#define QUEUE_SPEED 2.0f      // A car that is slower than this, in m/s, counts as queueing.

// Whether an actor asks for right of way before it enters a zone.
INLINE bool cooperates(const Actor *actor) {
    return is_reactive(actor) && !on_log(actor) && !(actor->driver->habits & DRIVES_BLIND);
}

INLINE bool is_circling(const DriveMap *map, const Route *route) {
    return map->lanes[route->lanes[0]].on_ring;
}

static void claim(Context *context, const World *world, int slot, ClaimKind kind, Zone zone) {
    Scratch *scratch = &context->scratch;
    const Route *route = world->actors[slot].route;
    float start = 0;
    for (int i = 0; i < route->count && (i == 0 || start <= zone.to) && !scratch->claims_closed;
         i++) {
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
        const Actor *actor = car_in(world, slot);
        if (!actor || !actor_present(actor) || !actor->route->count) {
            continue;
        }
        const Route *route = actor->route;
        const RightOfWay *way = &actor->driver->way;
        bool asks = cooperates(actor);
        if (asks && actor->driver->swerve.kind == AT_KERB) {
            continue;
        }
        float until =
            asks ? way->granted : max_f(route->s + FORESIGHT * actor->body.speed, way->granted);
        float rear = route->s - overhang(route);
        claim(context, world, slot, CLAIM_BODY, (Zone){rear, rear});
        if (!asks || until > route->s || way->held_at_line) {
            claim(context, world, slot, CLAIM_HOLD, (Zone){rear, max_f(route->s, until)});
        }
        if (world->map->header.has_priorities && asks && way->zone_from == FAR &&
            actor->body.speed > QUEUE_SPEED) {
            claim(context, world, slot, CLAIM_COMING,
                  (Zone){route->s, route->s + PRIORITY_SECONDS * actor->body.speed});
        }
        if (is_circling(world->map, route)) {
            float reach = route->s + RING_GAP + RING_SECONDS * actor->body.speed;
            reach = asks && way->zone_from < reach ? max_f(reach, way->zone_to) : reach;
            claim(context, world, slot, CLAIM_PRIORITY, (Zone){route->s, reach});
        } else if (asks && way->arrived_at >= 0 && way->zone_from < FAR) {
            claim(context, world, slot, CLAIM_EXIT, (Zone){way->zone_to, way->zone_to});
            if (way->ready) {
                claim(context, world, slot, CLAIM_WAIT, (Zone){way->zone_from, way->zone_to});
            }
        }
    }
}

#define FOR_EACH_CLAIM(name, context, lane)                                                        \
    for (const Claim *name##_all = (context)->scratch.claims, *name = NULL;                        \
         (name = (name ? name->next : (context)->scratch.first_claim[lane]) < 0                    \
                     ? NULL                                                                        \
                     : &name##_all[name ? name->next : (context)->scratch.first_claim[lane]]);)

// Whether the car in `slot` arrived before the clock `arrived_at`, and has waited `seconds` since.
INLINE bool has_waited(const Context *context, const World *world, int slot, int arrived_at,
                       float seconds) {
    int other_arrival = world->actors[slot].driver->way.arrived_at;
    return other_arrival >= 0 && other_arrival < arrived_at &&
           (world->state.clock - other_arrival) * context->config->dt > seconds;
}

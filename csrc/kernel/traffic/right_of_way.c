// Who goes first where lanes cross or merge.
//
// A zone is a run of conflicts on a route with no room to wait between them. A driver enters one
// only after it has been granted all of it, with room to leave at the far end. So no two hold
// conflicting ground, nobody waits inside a junction, and waiting cannot go round in a circle.
// Roundabouts would lock even so, by filling up. There those on the ring go first, and only
// so many are let on.

// In metres.
#define ZONE_GAP 9.0f
#define RING_ZONE_GAP 3.0f
#define QUEUE_PITCH 7.5f
#define LINE_IN_ZONE 14.0f // a stop line this far into a zone still holds a driver back from it
#define SIGN_IN_ZONE 6.0f  // a sign has to be driven up to
#define BEHIND_LINE 1.5f
#define PLATOON_RANGE 10.0f
#define RING_SPAN 60.0f
#define RING_GAP 4.0f
#define JUST_PAST 0.01f    // the end of a granted zone, so that the next one is found
#define PAST_LANE_END 1.0f // conflicts reach no further than this beyond their lane
#define EXIT_LENGTH 3.0f   // a grant that ends this near to a zone's end takes a place beyond it
#define ASKING_RANGE 8.0f  // a driver asks for a zone from this far, plus its way to a stop
#define INSIDE_ZONE 0.5f   // one who is further in than this has to go on
#define QUEUE_RANGE (8 * QUEUE_PITCH) // of the road beyond a zone that is checked for room
#define SAME_EXIT (3 * QUEUE_PITCH)   // zones that end this close together share their exit

// In seconds.
#define FORESIGHT 3.0f       // of its route that a driver who asks for nothing is given
#define PATIENCE 4.0f        // of waiting, after which later arrivals give way
#define LONG_PATIENCE 20.0f  // after which they also leave room, and break their platoon
#define LAST_PATIENCE 40.0f  // after which they leave more, as moving cars may yet stop and fill it
#define RING_PATIENCE 8.0f   // after which a ring lets a driver in
#define MINOR_PATIENCE 15.0f // for which one from a minor road lets later arrivals go first
#define PRIORITY_SECONDS 6.0f // of a priority road that has to be clear
#define STALEMATE 30.0f       // after which it goes by sight past those who stand in its zone
#define CAUGHT_AFTER 6.0f
#define CLEARING_SECONDS 4.0f
#define PLATOON_SECONDS 3.0f
#define RING_SECONDS 1.0f
#define REACTION_SECONDS 1.0f

#define COASTING 1.0f    // m/s^2, at which a car beyond a zone is expected to come to a stop
#define QUEUE_SPEED 2.0f // m/s, below which a driver who asks for nothing counts as waiting

#define QUEUE_KEPT 2    // places left free for one who has run out of patience
#define RING_CAPACITY 6 // few enough that the smallest ring cannot lock

typedef struct Zone {
    float from, to;
} Zone;

// The first line that a driver has to stop at.
typedef struct StopLine {
    float ahead; // of its centre, or FAR
    const Control *control;
} StopLine;

// Drivers know the lights of their town.
static DriveLight light_in(const Context *context, const World *world, const Control *control,
                           float seconds) {
    double dt = context->config->dt;
    return light_at(world, dt, control, world->state.clock + (int)(seconds / dt) + 1);
}

// The first zone that ends beyond `s`; it starts at FAR if there is none. One that starts beyond
// `until` may be missed.
static Zone zone_within(const DriveMap *map, const Route *route, float s, float until) {
    Zone zone = {FAR, FAR};
    float start = 0, extra = overhang(route);
    s -= extra;
    for (int i = 0; i < route->count &&
                    start < (zone.from == FAR ? until + extra : zone.to + ZONE_GAP) + FORK_RANGE;
         i++) {
        const Lane *lane = &map->lanes[route->lanes[i]];
        for (int k = 0; k < lane->conflict_count && start + lane->length + PAST_LANE_END > s; k++) {
            const Conflict *conflict = &map->conflicts[lane->first_conflict + k];
            float from = start + conflict->from, to = start + conflict->to;
            if (from >= zone.to + 2 * extra + (lane->on_ring ? RING_ZONE_GAP : ZONE_GAP)) {
                break; // the lane's other conflicts begin later still
            }
            if (to > s && concerns(conflict, route)) {
                zone = (Zone){min_f(zone.from, from), zone.from == FAR ? to : max_f(zone.to, to)};
            }
        }
        start += lane->length;
    }
    return zone.from == FAR ? zone : (Zone){zone.from - extra, zone.to + extra};
}

INLINE Zone next_zone(const DriveMap *map, const Route *route, float s) {
    return zone_within(map, route, s, FAR);
}

// Whether an actor asks before it goes.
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
        if (!asks || until > route->s) {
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

typedef enum ExitRoom { EXIT_OPEN, EXIT_FULL, NOT_FIRST_IN_QUEUE } ExitRoom;

INLINE bool has_waited(const Context *context, const World *world, int slot, int arrived_at,
                       float seconds) {
    int other_arrival = world->actors[slot].driver->way.arrived_at;
    return other_arrival >= 0 && other_arrival < arrived_at &&
           (world->state.clock - other_arrival) * context->config->dt > seconds;
}

INLINE int places_of(const Route *route) {
    return route->travel == LONG_VEHICLE ? 2 : 1;
}

// Whether those ahead on the route will let a driver through the zone and out of it.
// Following one who is already through, it also counts as having arrived just after them: a queue
// that has started to move gets more cars across than one car from each side would.
static ExitRoom look_ahead(const Context *context, const World *world, int slot, Zone zone,
                           int *arrived_at) {
    const Route *route = world->actors[slot].route;
    float start = 0, first_stop = FAR, exit = zone.to;
    int queue = places_of(route), leader_arrival = -1;
    for (int i = 0; i < route->count && start < zone.to + QUEUE_RANGE; i++) {
        float length = world->map->lanes[route->lanes[i]].length;
        bool holds_exit = start <= zone.to && zone.to < start + length;
        FOR_EACH_CLAIM (other, context, route->lanes[i]) {
            const Actor *driver = &world->actors[other->actor];
            float at = start + other->from,
                  granted = at + driver->driver->way.granted - driver->route->s;
            if (other->actor == slot) {
                continue;
            }
            if (other->kind == CLAIM_HOLD) {
                bool takes_place = holds_exit && at < zone.to &&
                                   start + other->to > zone.to - EXIT_LENGTH - overhang(route);
                queue += takes_place * places_of(driver->route);
            } else if (other->kind == CLAIM_EXIT) {
                if (fabsf(at - zone.to) < SAME_EXIT &&
                    has_waited(context, world, other->actor, *arrived_at, LONG_PATIENCE)) {
                    queue++;
                    exit = max_f(exit, at);
                    if (has_waited(context, world, other->actor, *arrived_at, LAST_PATIENCE) &&
                        fabsf(at - zone.to) < QUEUE_PITCH) {
                        queue += QUEUE_KEPT;
                    }
                }
            } else if (other->kind == CLAIM_BODY && at >= zone.to) {
                first_stop = min_f(first_stop, at + braking_distance(driver->body.speed, COASTING));
            } else if (other->kind == CLAIM_BODY && at > route->s) {
                if (at < zone.from &&
                    (cooperates(driver) ? granted < zone.from : driver->body.speed < QUEUE_SPEED)) {
                    return NOT_FIRST_IN_QUEUE;
                }
                if (at < zone.from + PLATOON_RANGE && granted > at) {
                    leader_arrival = max_i(leader_arrival, driver->driver->way.arrived_at);
                }
            }
        }
        start += length;
    }
    if (leader_arrival >= 0) {
        int next = leader_arrival + (int)(PLATOON_SECONDS / context->config->dt);
        int oldest = world->state.clock - (int)(LONG_PATIENCE / context->config->dt);
        *arrived_at = min_i(*arrived_at, max_i(next, oldest));
    }
    return first_stop > exit + (float)queue * QUEUE_PITCH ? EXIT_OPEN : EXIT_FULL;
}

INLINE bool enters_ring(const DriveMap *map, const Route *route, float until) {
    return seek_lane(map, route, &(RouteCursor){0}, until)->on_ring;
}

// How many are on the roundabout that a driver is at, or have been let on to it.
static int ring_load(const World *world, const Actor *actor) {
    int load = 0;
    for (const Actor *other = world->actors; other < world->actors + world->actor_count; other++) {
        const Route *route = other->route;
        if (!route) {
            continue;
        }
        const RightOfWay *way = &other->driver->way;
        load += actor_present(other) && route->count &&
                distance(other->body.pose.at, actor->body.pose.at) < RING_SPAN &&
                (is_circling(world->map, route) ||
                 (way->granted > route->s && enters_ring(world->map, route, way->granted)));
    }
    return load;
}

static bool is_on_minor_road(const DriveMap *map, const Route *route, Zone zone) {
    bool yields = false;
    float start = 0;
    for (int i = 0; i < route->count && start < zone.to && map->header.has_priorities; i++) {
        const Lane *lane = &map->lanes[route->lanes[i]];
        start += lane->length;
        yields |= lane->yields && start > zone.from;
    }
    return yields;
}

// Of two who wait, the earlier goes first, but one on a minor road counts as having come later.
static bool waits_longer(const Context *context, const World *world, int slot,
                         const RightOfWay *own) {
    const RightOfWay *way = &world->actors[slot].driver->way;
    int handicap = (way->yields - own->yields) * (int)(MINOR_PATIENCE / context->config->dt);
    return has_waited(context, world, slot, own->arrived_at - handicap,
                      handicap < 0 ? -1 : PATIENCE);
}

INLINE bool is_caught(const Actor *actor) {
    return actor->driver->stood_for > CAUGHT_AFTER && actor->driver->findings & CLOSED_UP;
}

// Whether another's claim on conflicting ground keeps a driver waiting.
static bool goes_first(const Context *context, const World *world, int slot, const Claim *claim,
                       const Lane *other_lane) {
    const RightOfWay *way = &world->actors[slot].driver->way;
    const Actor *other = &world->actors[claim->actor];
    bool circling = is_circling(world->map, world->actors[slot].route);
    switch (claim->kind) {
    case CLAIM_HOLD:
        if (way->held_at_line && is_caught(other)) { // likely by this very driver
            return false;
        }
        // Zones are drawn generously, so those who are stuck inside one are rarely in the way.
        return !(other->body.speed < HALT_SPEED && cooperates(other) &&
                 other->driver->way.held_at_line &&
                 has_waited(context, world, slot, INT32_MAX,
                            other->driver->findings & CLOSED_UP ? CAUGHT_AFTER : STALEMATE));
    case CLAIM_PRIORITY:
        return !circling && !way->overdue && !way->held_at_line;
    case CLAIM_COMING:
        return way->yields && !other_lane->yields &&
               !has_waited(context, world, slot, INT32_MAX, MINOR_PATIENCE);
    case CLAIM_WAIT:
        if (circling) {
            return other->driver->way.overdue &&
                   !has_waited(context, world, slot, INT32_MAX, PATIENCE);
        }
        // They may be waiting for this very driver to get out of the zone.
        return !(way->held_at_line && has_waited(context, world, slot, INT32_MAX, LONG_PATIENCE)) &&
               waits_longer(context, world, claim->actor, way);
    default:
        return false;
    }
}

static bool must_give_way(const Context *context, const World *world, int slot, Zone zone) {
    const DriveMap *map = world->map;
    const Route *route = world->actors[slot].route;
    float start = 0;
    for (int i = 0; i < route->count && start < zone.to + FORK_RANGE; i++) {
        const Lane *lane = &map->lanes[route->lanes[i]];
        for (int k = 0; k < lane->conflict_count; k++) {
            const Conflict *conflict = &map->conflicts[lane->first_conflict + k];
            if (start + conflict->to < zone.from || start + conflict->from > zone.to) {
                continue;
            }
            FOR_EACH_CLAIM (other, context, conflict->other) {
                if (other->actor != slot && other->to >= conflict->other_from &&
                    other->from <= conflict->other_to &&
                    goes_first(context, world, slot, other, &map->lanes[conflict->other])) {
                    return true;
                }
            }
        }
        start += lane->length;
    }
    return false;
}

// Hands back the zone at `limit`, and all beyond it, if there is still room to stop short of it.
static void give_up_zone(const DriveMap *map, Actor *actor, float limit) {
    const Route *route = actor->route;
    RightOfWay *way = &actor->driver->way;
    Zone zone = next_zone(map, route, route->s);
    float kept = -1;
    // Rounding could find the same zone again, from its very end or far along a route.
    while (zone.to < limit && zone.from < FAR && zone.to > kept) {
        kept = zone.to;
        zone = next_zone(map, route, zone.to + JUST_PAST);
    }
    if (zone.from - route->s > braking_distance(actor->body.speed, MAX_ACCELERATION)) {
        way->granted = min_f(way->granted, kept);
    }
}

// How far the driver may go before it has to stop, or FAR. `queue` is the distance at which a
// waiting car will stop it anyway.
static float negotiate(Context *context, World *world, int slot, StopLine stop, float queue) {
    float line = stop.ahead;
    Actor *actor = &world->actors[slot];
    const Route *route = actor->route;
    RightOfWay *way = &actor->driver->way;
    float speed = max_f(actor->body.speed, 0),
          limit = route->s + (is_circling(world->map, route) ? line : min_f(line, queue));
    int arrived_at =
        way->zone_from < FAR && way->arrived_at >= 0 ? way->arrived_at : world->state.clock;
    if (way->granted > limit) {
        give_up_zone(world->map, actor, limit);
    }
    // A zone can run on into the next junction. One who stops at its line must not hold that.
    if (way->granted > route->s + line && line > braking_distance(speed, MAX_ACCELERATION)) {
        way->granted = route->s + max_f(line - BEHIND_LINE, 0);
        way->held_at_line = true;
    }
    // Nor must one who is caught inside by a queue.
    if (is_caught(actor) && way->granted > route->s + INSIDE_ZONE &&
        !is_circling(world->map, route) && next_zone(world->map, route, route->s).from < route->s) {
        way->granted = route->s + INSIDE_ZONE;
        way->held_at_line = true;
    }
    float range =
        ASKING_RANGE + REACTION_SECONDS * speed + braking_distance(speed, PLANNED_BRAKING);
    Zone zone =
        zone_within(world->map, route, max_f(route->s, way->granted + JUST_PAST), route->s + range);
    zone.from = way->held_at_line ? max_f(zone.from, way->granted) : zone.from;
    float ahead = zone.from - route->s;
    way->zone_from = FAR;
    if (zone.from == FAR || ahead > range) {
        return FAR;
    }
    bool is_inside = ahead < -INSIDE_ZONE || (zone.from <= way->granted && !way->held_at_line);
    ExitRoom room = look_ahead(context, world, slot, zone, &arrived_at);
    way->arrived_at = room == NOT_FIRST_IN_QUEUE ? -1 : arrived_at;
    // A ring has to keep turning, so there a driver closes up without room beyond the zone.
    bool has_exit = is_circling(world->map, route)
                        ? room != NOT_FIRST_IN_QUEUE
                        : room == EXIT_OPEN && route->s + queue > zone.to;
    bool at_sign = stop.control && acts_as_stop_sign(world, context->config->dt, stop.control);
    way->ready = has_exit && !(is_caught(actor) && way->held_at_line) &&
                 line > ahead + (at_sign ? SIGN_IN_ZONE : LINE_IN_ZONE);
    way->yields = is_on_minor_road(world->map, route, zone);
    actor->driver->findings |= room != NOT_FIRST_IN_QUEUE && !has_exit ? JAMMED : 0;
    way->overdue = false;
    if (way->ready && !is_circling(world->map, route) && enters_ring(world->map, route, zone.to)) {
        // A steady stream on the ring would keep a driver out for good, so in time it is let in.
        int load = ring_load(world, actor);
        way->ready = load < RING_CAPACITY;
        way->overdue =
            load <= RING_CAPACITY / 2 && has_waited(context, world, slot, INT32_MAX, RING_PATIENCE);
    }
    if (!is_inside && (!way->ready || must_give_way(context, world, slot, zone))) {
        // A short green could pass while the zone clears, so one who has missed some asks early.
        way->ready |= has_exit && stop.control && !enters_ring(world->map, route, zone.to) &&
                      has_waited(context, world, slot, INT32_MAX, STALEMATE) &&
                      light_in(context, world, stop.control, CLEARING_SECONDS) == DRIVE_GREEN;
        way->zone_from = zone.from;
        way->zone_to = zone.to;
        return ahead;
    }
    claim(context, world, slot, CLAIM_HOLD, (Zone){max_f(route->s, way->granted), zone.to});
    way->granted = zone.to;
    way->held_at_line = false;
    return FAR;
}

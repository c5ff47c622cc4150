// Whether a driver would get through a zone and out of it, or come to stand inside.

#define QUEUE_PITCH 7.5f              // Each car of a queue takes up this many metres.
#define QUEUE_RANGE (8 * QUEUE_PITCH) // This many metres beyond a zone are checked for room.
#define SAME_EXIT (3 * QUEUE_PITCH)   // Zones that end within this many metres share their exit.
#define EXIT_LENGTH 3.0f    // A grant to within this many metres of a zone's end takes a place.
#define COASTING 1.0f       // A car beyond a zone is expected to slow to a stop at this many m/s^2.
#define LONG_PATIENCE 20.0f // After this many seconds, later arrivals leave a driver a place.
#define LAST_PATIENCE 40.0f // After this many they leave more, as moving cars may fill it.
#define QUEUE_KEPT 2        // They then leave this many places more.
#define PLATOON_RANGE 10.0f // A platoon follows a car that is up to this many metres into the zone.
#define PLATOON_SECONDS 3.0f // Each car of it counts as this many seconds later than the last.

typedef enum ExitRoom { EXIT_OPEN, EXIT_FULL, NOT_FIRST_IN_QUEUE } ExitRoom;

INLINE int places_of(const Route *route) {
    return route->travel == LONG_VEHICLE ? 2 : 1;
}

// Whether the cars ahead on the route will let a driver through the zone and out of it.
// Behind a car that is already through, it also moves `arrived_at` up to just after that car's. A
// queue that has started to move gets more cars across than one car from each side would.
static ExitRoom look_ahead(const Context *context, const World *world, int slot, Zone zone,
                           int *arrived_at) {
    const Route *route = world->actors[slot].route;
    float start = 0, first_stop = FAR, exit = zone.to;
    int queue = places_of(route), leader_arrival = -1;
    for (int i = 0; i < route->count && start < zone.to + QUEUE_RANGE; i++) {
        float length = world->map->lanes[route->lanes[i]].length;
        bool holds_exit = start <= zone.to && zone.to < start + length;
        FOR_EACH_CLAIM (other, context, route->lanes[i]) {
            const Actor *car = &world->actors[other->actor];
            float at = start + other->from, granted = at + car->driver->way.granted - car->route->s;
            if (other->actor == slot) {
                continue;
            }
            if (other->kind == CLAIM_HOLD) {
                bool takes_place = holds_exit && at < zone.to &&
                                   start + other->to > zone.to - EXIT_LENGTH - overhang(route);
                queue += takes_place * places_of(car->route);
            } else if (other->kind == CLAIM_EXIT) {
                // A car that is held inside a zone keeps no place for those that it may be
                // blocking.
                if (fabsf(at - zone.to) < SAME_EXIT &&
                    !world->actors[slot].driver->way.held_at_line &&
                    has_waited(context, world, other->actor, *arrived_at, LONG_PATIENCE)) {
                    queue++;
                    exit = max_f(exit, at);
                    if (has_waited(context, world, other->actor, *arrived_at, LAST_PATIENCE) &&
                        fabsf(at - zone.to) < QUEUE_PITCH) {
                        queue += QUEUE_KEPT;
                    }
                }
            } else if (other->kind == CLAIM_BODY && at >= zone.to) {
                first_stop = min_f(first_stop, at + braking_distance(car->body.speed, COASTING));
            } else if (other->kind == CLAIM_BODY && at > route->s) {
                if (at < zone.from &&
                    (cooperates(car) ? granted < zone.from : car->body.speed < QUEUE_SPEED)) {
                    return NOT_FIRST_IN_QUEUE;
                }
                if (at < zone.from + PLATOON_RANGE && granted > at) {
                    leader_arrival = max_i(leader_arrival, car->driver->way.arrived_at);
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

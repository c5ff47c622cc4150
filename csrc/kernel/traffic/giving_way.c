// Which of two drivers goes first, where both want the same ground.

#define PATIENCE 4.0f // Later arrivals give way to a driver that has waited this many seconds.
#define MINOR_PATIENCE 15.0f // A driver on a minor road counts as this many seconds later.
#define CAUGHT_AFTER 6.0f // A car that stands right behind another for this many seconds is caught.
#define STALEMATE 30.0f   // After this many seconds of waiting, a driver takes special steps.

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

// Whether the car in `slot` has an earlier turn than the driver that `own` belongs to.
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
        if (way->held_at_line && is_caught(other)) { // This very driver may be what holds it up.
            return false;
        }
        // Zones are drawn generously, so a car that is stuck inside one is rarely in the way.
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
                   !has_waited(context, world, slot, INT32_MAX,
                               other->driver->stood_for > LAST_PATIENCE ? LONG_PATIENCE : PATIENCE);
        }
        // The other may be waiting for this very driver to get out of the zone.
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

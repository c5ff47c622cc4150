// Which of two drivers goes first, where both want the same ground.

#define PATIENCE 4.0f // Later arrivals give way to a driver that has waited this many seconds.
#define MINOR_PATIENCE 15.0f // A driver on a minor road counts as this many seconds later.
#define CAUGHT_AFTER 6.0f // A car that stands right behind another for this many seconds is caught.
#define STALEMATE 30.0f   // After this many seconds of waiting, a driver takes special steps.

#define PASSING_SPACING 2.0f  // The way past a car that is stuck is sampled every so many metres.
#define PASSING_MARGIN 0.15f  // It has to leave this many metres to either side.
#define CLOSE_CURVATURE 0.15f // A car swings wide in a turn that is sharper than this, in 1/m,
#define SWING_PER_CURVATURE 12.0f // by this many metres for each unit more.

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

// Whether the driver in `slot` has waited long enough for a car that stands inside a zone.
static bool is_stuck(const Context *context, const World *world, int slot, const Actor *other) {
    if (world->actors[slot].driver->way.held_at_line && is_caught(other)) {
        return true; // This very driver may be what holds the other up.
    }
    return other->body.speed < HALT_SPEED && cooperates(other) && other->driver->way.held_at_line &&
           has_waited(context, world, slot, INT32_MAX,
                      other->driver->findings & CLOSED_UP ? CAUGHT_AFTER : STALEMATE);
}

// Zones are drawn generously, so there is often room to get past a car that stands inside one.
// Driving up to one that is really in the way would leave neither of the two a way out.
static bool gets_past(const DriveMap *map, const Actor *actor, const Actor *other) {
    Path path;
    sample_path(map, actor, &actor->driver->swerve, PASSING_SPACING, &path);
    float sharpest = 0; // The largest curvature on the path, in 1/m.
    for (int i = 1; i < PATH_STEPS; i++) {
        sharpest =
            max_f(sharpest, distance(path_pose(&path, i - 1).facing, path_pose(&path, i).facing) /
                                PASSING_SPACING);
    }
    float margin = PASSING_MARGIN + SWING_PER_CURVATURE * max_f(sharpest - CLOSE_CURVATURE, 0);
    return path_clearance(&path, add(half_size(&actor->body), (Vec){0, margin}), other->body.pose,
                          half_size(&other->body), actor_ground_z(other)) == FAR;
}

// Whether another's claim on conflicting ground keeps a driver waiting.
static bool goes_first(const Context *context, const World *world, int slot, const Claim *claim,
                       const Lane *other_lane) {
    const RightOfWay *way = &world->actors[slot].driver->way;
    const Actor *other = &world->actors[claim->actor];
    bool circling = is_circling(world->map, world->actors[slot].route);
    switch (claim->kind) {
    case CLAIM_HOLD:
        return !is_stuck(context, world, slot, other) ||
               !gets_past(world->map, &world->actors[slot], other);
    case CLAIM_PRIORITY:
        return !circling && !way->overdue && !way->held_at_line;
    case CLAIM_COMING:
        return way->yields && !other_lane->yields &&
               !has_waited(context, world, slot, INT32_MAX, MINOR_PATIENCE);
    case CLAIM_WAIT:
        if (way->held_at_line && !gets_past(world->map, other, &world->actors[slot])) {
            return false; // The other cannot go before this driver has.
        }
        if (circling) {
            float stood_for = other->driver->stood_for;
            return other->driver->way.overdue &&
                   !has_waited(context, world, slot, INT32_MAX,
                               stood_for > LAST_PATIENCE ? 0.5f * stood_for : PATIENCE);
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

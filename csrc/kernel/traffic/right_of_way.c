// Asking for right of way where lanes cross or merge.
//
// A driver asks for a whole zone. It is granted that zone once there is room to leave at the far
// end (exit_room.c) and nobody else goes first (giving_way.c, roundabouts.c). As a rule, then, no
// two cars hold conflicting ground and nobody waits inside a junction.
//
// There are exceptions. A car may find itself inside a zone without a grant, and then goes on. A
// light or a queue may stop it inside one, and it then hands back the rest. After a timeout, others
// pass such a car where there is room, since waiting could otherwise go round in a circle. In all
// these cases it is only the drivers' sight (sight.c) that keeps them apart.

#define ASKING_RANGE 8.0f // A driver asks for a zone from this many metres, plus its way to a stop.
#define REACTION_SECONDS 1.0f // That way includes this many seconds at its present speed.
#define INSIDE_ZONE 0.5f      // A car that is more than this many metres into a zone has to go on.
#define JUST_PAST 0.01f       // The next zone is looked for from this many metres beyond a grant.
#define BEHIND_LINE 1.5f   // A grant that is cut short ends this many metres before the stop line.
#define LINE_IN_ZONE 14.0f // A red light up to this many metres into a zone keeps a car out.
#define SIGN_IN_ZONE 6.0f  // For a sign it is this many metres, since that has to be driven up to.
#define CLEARING_SECONDS 4.0f // After a missed green, a driver asks this many seconds early.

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

// The metres that the driver may go before it has to wait for right of way, or FAR. `queue` is the
// metres after which a waiting car will stop it anyway.
static float negotiate(Context *context, World *world, int slot, StopLine stop, float queue) {
    float line = stop.ahead;
    Actor *actor = &world->actors[slot];
    const Route *route = actor->route;
    RightOfWay *way = &actor->driver->way;
    float speed = max_f(actor->body.speed, 0),
          limit = route->s + (is_circling(world->map, route) ? line : min_f(line, queue));
    float had_granted = way->granted;
    if (way->granted > limit) {
        give_up_zone(world->map, actor, limit);
    }
    // A driver keeps its turn while it waits, and also if it has to hand a zone back unused.
    bool keeps_turn = way->arrived_at >= 0 && (way->zone_from < FAR || way->granted < had_granted);
    int arrived_at = keeps_turn ? way->arrived_at : world->state.clock;
    if (actor->driver->stood_for >
        STALEMATE) { // Its turn then counts from when it stopped, at the latest.
        int stopped_at =
            world->state.clock - (int)min_f(actor->driver->stood_for / (float)context->config->dt,
                                            (float)world->state.clock);
        arrived_at = min_i(arrived_at, max_i(stopped_at, 0));
    }
    // A zone can run on into the next junction. A car that stops at that one's line hands it back.
    if (way->granted > route->s + line && line > braking_distance(speed, MAX_ACCELERATION)) {
        way->granted = route->s + max_f(line - BEHIND_LINE, 0);
        way->held_at_line = true;
    }
    // A car that a queue has caught inside a zone hands back the rest of it, too.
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
        queue_for_ring(context, world, slot);
    }
    if (!is_inside && (!way->ready || must_give_way(context, world, slot, zone))) {
        // A short green could pass while the zone clears, so a driver that missed one asks early.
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

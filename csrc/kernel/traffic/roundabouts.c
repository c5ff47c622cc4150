// Letting cars on to a roundabout. A ring that filled up would lock, so only so many may enter.

#define RING_CAPACITY 6    // The smallest ring cannot lock with this many cars on it.
#define RING_SPAN 60.0f    // Cars within this many metres of each other are at the same roundabout.
#define RING_PATIENCE 8.0f // After this many seconds, a ring that is half empty lets a driver in.

INLINE bool enters_ring(const DriveMap *map, const Route *route, float until) {
    return seek_lane(map, route, &(RouteCursor){0}, until)->on_ring;
}

// How many cars are on the roundabout that an actor is at, or have been let on to it.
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

// Whether a car that came earlier has stood at another entry for long. Room is then made for it.
static bool is_ring_owed(const Context *context, const World *world, const Actor *actor) {
    for (int slot = 0; slot < world->actor_count; slot++) {
        const Actor *other = car_in(world, slot);
        if (other && cooperates(other) && other->driver->stood_for > STALEMATE &&
            other->driver->way.zone_from < FAR && other->route->count &&
            has_waited(context, world, slot, actor->driver->way.arrived_at, STALEMATE) &&
            distance(other->body.pose.at, actor->body.pose.at) < RING_SPAN &&
            !is_circling(world->map, other->route) &&
            enters_ring(world->map, other->route, other->driver->way.zone_to)) {
            return true;
        }
    }
    return false;
}

// For a driver that is otherwise ready to enter. A steady stream on the ring would keep it out for
// good, so in time it becomes overdue, and those on the ring let it in.
static void queue_for_ring(const Context *context, World *world, int slot) {
    Actor *actor = &world->actors[slot];
    RightOfWay *way = &actor->driver->way;
    int load = ring_load(world, actor);
    way->ready = load < (is_ring_owed(context, world, actor) ? RING_CAPACITY / 2 : RING_CAPACITY);
    way->overdue = has_waited(context, world, slot, INT32_MAX,
                              load <= RING_CAPACITY / 2 ? RING_PATIENCE : LAST_PATIENCE);
}

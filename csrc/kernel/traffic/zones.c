// A zone is a run of conflicts on a route, with no room for a car to wait between them.

#define ZONE_GAP 9.0f      // Conflicts that are less than this many metres apart are one zone.
#define RING_ZONE_GAP 3.0f // The same on a roundabout, in metres.
#define PAST_LANE_END 1.0f // No conflict reaches more than this many metres beyond its lane.

// A stretch of a route, in metres from its start.
typedef struct Zone {
    float from, to;
} Zone;

// The first zone that ends beyond `s`. It starts at FAR if there is none. A zone that starts beyond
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
                break; // The lane's other conflicts begin later still.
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

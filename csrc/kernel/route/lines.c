// The stop lines along a way, for the planner and for the route block.

// A car that looks for them, and the lanes that it means to take.
typedef struct LineAsker {
    const Context *context;
    const World *world;
    const Actor *actor;
    const int32_t *lanes;
    int lane_count;
    const Itinerary *itinerary; // It may be NULL, if the test of a line does not read it.
} LineAsker;

// For the lanes that the actor's observation shows.
INLINE LineAsker asker_on_own_lanes(const Context *context, const World *world,
                                    const Actor *actor) {
    const Trip *trip = trip_of(context, actor);
    const Route *route = shown_route(context, actor);
    return (LineAsker){context,
                       world,
                       actor,
                       trip ? trip->itinerary.lanes : route->lanes,
                       trip ? trip->itinerary.count : route->count,
                       NULL};
}

// Whether a car stops at a line that is `ahead` metres from its centre.
typedef bool LineTest(const LineAsker *asker, const Control *line, float ahead);

typedef struct LinesAhead {
    StopLine stop; // The first line that the car stops at.
    float pass;    // Metres to the first line on its own lanes that it does not stop at, or FAR.
} LinesAhead;

// Whether the car's last halt counts for a line that is `ahead` metres from its centre.
INLINE bool has_halted_for(const Actor *actor, float ahead) {
    return actor->since_halt + ahead < STOP_WITHIN - SIGN_MARGIN;
}

INLINE bool is_own_line(const LineAsker *asker, const Control *line) {
    bool found = false;
    for (int i = 0; i < asker->lane_count; i++) {
        found |= asker->lanes[i] == line->lane;
    }
    return found;
}

// Whether a line on the car's own lanes shows red at the tick `clock`, and lies from `nearest` to
// `furthest` metres ahead of a pose.
static bool has_red_line(const LineAsker *asker, Pose pose, int clock, float nearest,
                         float furthest) {
    const DriveMap *map = asker->world->map;
    float range = furthest + LONGEST_LINE_REACH;
    bool found = false;
    FOR_EACH_BLOCK (block, &map->control_tree, pose.at, range) {
        FOR_EACH_BIT (i,
                      wide_bits(wide_less(point_distances(block, pose.at), wide(square(range))))) {
            const Control *line = &map->controls[block->id[i]];
            float ahead = dot(line->pose.facing, sub(line->pose.at, pose.at));
            found |= ahead >= nearest && ahead <= furthest && is_own_line(asker, line) &&
                     light_at(asker->world, asker->context->config->dt, line, clock) == DRIVE_RED;
        }
    }
    return found;
}

// Of the lights at a fork, that of the car's own lane decides.
INLINE LinesAhead first_lines(const LineAsker *asker, const Path *path, LineTest *stops_at) {
    const DriveMap *map = asker->world->map;
    float range = path->spacing * PATH_STEPS / 2 + LONGEST_LINE_REACH, pass = FAR;
    StopLine own = {FAR, NULL}, other = own;
    Vec middle = path_point(path, path->spacing * PATH_STEPS / 2);
    FOR_EACH_BLOCK (block, &map->control_tree, middle, range) {
        FOR_EACH_BIT (i,
                      wide_bits(wide_less(point_distances(block, middle), wide(square(range))))) {
            const Control *line = &map->controls[block->id[i]];
            float ahead = path_crossing(path, line);
            if (ahead == FAR) {
                continue;
            }
            bool is_own = is_own_line(asker, line);
            StopLine *first = is_own ? &own : &other;
            if (stops_at(asker, line, ahead)) {
                *first = ahead < first->ahead ? (StopLine){ahead, line} : *first;
            } else if (is_own) {
                pass = min_f(pass, ahead);
            }
        }
    }
    bool other_counts = other.ahead < own.ahead && fabsf(other.ahead - pass) >= LIGHTS_AT_LINE;
    return (LinesAhead){other_counts ? other : own, pass};
}

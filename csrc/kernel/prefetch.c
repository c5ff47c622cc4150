// Fetching memory ahead of its use. Between two steps of a world, the observations of all the
// others push its data out of the cache, and with a large data set each world has a map of its own.

#define SPAN_LINES 3 // A span of so many cache lines holds a block of a tree.
#define SPANS_AT_ONCE 5
#define FOOTPRINT_STEPS 8       // A footprint is wiped after so many steps.
#define FETCH_AHEAD (128 << 10) // bytes of observations; more would be gone before they are written
#define BURST_LINES 8           // that any processor fetches at once without stalling

INLINE size_t min_size(size_t a, size_t b) {
    return a < b ? a : b;
}

// What is fetched here is used once in a step. Saying so keeps it from displacing the maps on AMD's
// processors up to Zen 3. Others lose more by dropping such a line early, so they are not told.
INLINE void fetch_line(const Context *context, const void *line) {
    if (context->fetching.once) {
        __builtin_prefetch(line, 0, 0);
    } else {
        __builtin_prefetch(line, 0, 2);
    }
}

INLINE void fetch(const Context *context, const void *from, size_t bytes) {
    uintptr_t start = (uintptr_t)from;
    for (uintptr_t line = start - start % CACHE_LINE; line < start + bytes; line += CACHE_LINE) {
        fetch_line(context, (const void *)line);
    }
}

// The next world's data comes in two parts, because the first tells where the second is.
INLINE void fetch_actors(const Context *context, const World *world) {
    fetch(context, world->map, world->tracked ? sizeof *world->tracked : sizeof *world->map);
    for (int slot = 0; slot < world->rows && observes_way(context->config); slot++) {
        fetch(context, &world->minds[slot].car.route, offsetof(Route, lanes[8]));
        fetch_line(context, &world->minds[slot].car.driver.swerve);
    }
    fetch(context, world->hidden, 1);
    fetch(context, world->actors, (size_t)world->rows * sizeof(Actor));
    for (int slot = 0; slot < world->rows; slot++) {
        const Episode *episode = &context->next_rows[world->first_row + slot].episode;
        fetch(context, &episode->ride.count,
              offsetof(Episode, contacts.ids) - offsetof(Episode, ride.count));
    }
    fetch(context, world + 1, offsetof(World, state.rounds.sums));
}

INLINE void list_span(Context *context, const void *start) {
    context->scratch.spans[context->unfetched.spans] = start;
    context->unfetched.spans += context->unfetched.spans < MOST_SPANS - 1;
}

// The blocks that a world's searches have found lately, and the nodes that lead to them.
INLINE void list_footprint(Context *context, const Tree *tree, bool forgets) {
    if (!tree->levels) {
        return;
    }
    list_span(context, &tree->nodes[tree->node_count - 1]);
    for (int word = 0; word < min_i(tree->children[2], FOOTPRINT_WORDS); word++) {
        uint64_t found = tree->footprint[word];
        if (!found) {
            continue;
        }
        list_span(context, &tree->nodes[tree->first_node[1] + word]);
        unsigned listed = 0; // It has a bit for each lowest node that bounds one of those blocks.
        FOR_EACH_BIT (i, found) {
            list_span(context, &tree->blocks[64 * word + (int)i]);
            listed |= 1u << i / TREE_FAN_OUT;
        }
        FOR_EACH_BIT (i, listed) {
            list_span(context, &tree->nodes[TREE_FAN_OUT * word + (int)i]);
        }
        tree->footprint[word] = forgets ? 0 : found;
    }
}

// The lanes that an actor is on and looks at. A guess is only an address here, so it may be wrong.
INLINE void list_lanes(Context *context, const DriveMap *map, const Actor *actor) {
    const Route *route = actor->route;
    uintptr_t points = (uintptr_t)map->lane_points - sizeof(LanePoint);
    if (actor->ground_point >= 0) {
        list_span(context, (void *)(points + (size_t)actor->ground_point * sizeof(LanePoint)));
    }
    if (!observes_way(context->config) || !route || !route->count) {
        return;
    }
    for (int i = 0; i < min_i(route->count, 3); i++) {
        fetch(context, &map->lanes[route->lanes[i]], offsetof(Lane, first_conflict));
    }
    list_span(context, (void *)(points + (size_t)route->guesses.here * sizeof(LanePoint)));
    list_span(context, (void *)(points + (size_t)route->guesses.near_waypoint * sizeof(LanePoint)));
    list_span(context, (void *)(points + (size_t)route->guesses.far_waypoint * sizeof(LanePoint)));
}

INLINE void fetch_spans(Context *context, int most) {
    Unfetched *unfetched = &context->unfetched;
    int end = min_i(unfetched->next_span + most, unfetched->spans);
    for (int i = unfetched->next_span; i < end; i++) {
        for (int line = 0; line < SPAN_LINES; line++) {
            fetch_line(context,
                       (const void *)((uintptr_t)context->scratch.spans[i] + line * CACHE_LINE));
        }
    }
    unfetched->next_span = end;
}

// A step reads much the same parts of the map as the last few did. They are listed here, and
// fetched a few at a time.
static void list_map_spans(Context *context, const World *world) {
    context->unfetched.next_span = context->unfetched.spans = 0;
    for (int slot = 0; slot < world->rows; slot++) {
        if (world->actors[slot].status == ACTOR_DRIVING) {
            list_lanes(context, world->map, &world->actors[slot]);
        }
    }
    for (int i = 0; i < TRACKED_TREES; i++) {
        list_footprint(context, tracked_tree(world->tracked, i),
                       (world->state.clock + i) % FOOTPRINT_STEPS == 0);
    }
}

INLINE void fetch_map(Context *context, const World *world) {
    const DriveMap *map = world->map;
    const MapCounts *count = &map->header.count;
    size_t frame = (size_t)log_time(context, world, world->state.clock + 1).frame;
    fetch(context, map->frame_starts + frame, 2 * sizeof(int32_t));
    fetch(context, map->records + world->next_record, (size_t)world->record_count * sizeof(Body));
    fetch(context, map->record_infos + world->next_record,
          (size_t)world->record_count * sizeof(RecordInfo));
    fetch(context, map->record_at + frame * (size_t)count->objects,
          (size_t)count->objects * sizeof(int32_t));
    fetch(context, map->control_blocks,
          (size_t)min_i(count->control_blocks, FEW_BLOCKS) * sizeof(SegmentBlock));
    for (int slot = 0; slot < world->rows; slot++) {
        const Ride *ride = &context->next_rows[world->first_row + slot].episode.ride;
        if (!ride->uncomfortable) {
            fetch_line(context, &ride->speeds[ride->count]);
            fetch_line(context, &ride->headings[ride->count]);
        }
    }
    if (world->tracked) {
        list_map_spans(context, world);
    }
}

// Stages that leave the memory bus idle each fetch a few lines of the next world's map, and of the
// observations to come.
INLINE void prefetch_some(Context *context) {
    Unfetched *unfetched = &context->unfetched;
    if (unfetched->next_span < unfetched->spans) {
        fetch_spans(context, SPANS_AT_ONCE);
    }
    size_t size = (size_t)context->fetching.bursts * BURST_LINES * CACHE_LINE;
    if (unfetched->next + size <= unfetched->end) {
        const char *from = (const char *)context->buffers.observations + unfetched->next;
        for (size_t done = 0; done < size; done += BURST_LINES * CACHE_LINE) {
            for (size_t line = 0; line < BURST_LINES; line++) {
                fetch_line(context, from + done + line * CACHE_LINE);
            }
        }
        unfetched->next += size;
    }
}

// `row` is the first whose writing has not begun.
INLINE void prefetch_from_row(Context *context, int row) {
    Unfetched *unfetched = &context->unfetched;
    size_t start = (size_t)row * observation_bytes(context);
    unfetched->next = unfetched->next > start ? unfetched->next : start;
    unfetched->end = min_size(start + FETCH_AHEAD, unfetched->limit);
}

// It goes no further than the next world of this thread: lines taken from another would slow it.
static void plan_observation_prefetch(Context *context, const World *world) {
    int end = world->first_row + world->rows + (context->next ? context->next->rows : 0);
    context->unfetched.limit =
        (size_t)min_i(end, context->config->num_agents) * observation_bytes(context);
    prefetch_from_row(context, world->first_row);
}

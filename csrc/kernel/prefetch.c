// Fetching memory ahead of its use. Between two steps of a world, the observations of all the
// others push its data out of the cache, and with a large data set each world has a map of its own.

#define PREFETCHED_NODES 16     // of the edge tree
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
    fetch(context, world->map, sizeof *world->map);
    fetch(context, world->hidden, 1);
    fetch(context, world->actors, (size_t)world->rows * sizeof(Actor));
    for (int slot = 0; slot < world->rows; slot++) {
        const char *episode = (const char *)&context->next_rows[world->first_row + slot].episode;
        for (size_t used = 0; used <= offsetof(Episode, ride); used += CACHE_LINE) {
            fetch_line(context, episode + used);
        }
    }
}

INLINE void fetch_map(const Context *context, const World *world) {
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
    fetch(context, map->edge_nodes,
          (size_t)min_i(count->edge_nodes, PREFETCHED_NODES) * sizeof(TreeNode));
}

// Stages that leave the memory bus idle each fetch a few lines of the observations to come.
INLINE void prefetch_observations(Context *context) {
    Unfetched *unfetched = &context->unfetched;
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

// Fetching memory ahead of its use. Between two steps of a world, the observations of all the
// others push its data out of the cache, and with a large data set each world has a map of its own.

#define PREFETCHED_NODES 16        // of the edge tree
#define PREFETCH_LIMIT (512 << 10) // more would be gone again before it is used
#define PREFETCH_LINES 8           // more at once would stall the processor

// What is fetched here is used once in a step. Saying so keeps it from displacing the maps on AMD's
// processors up to Zen 3. Others lose more by dropping such a line early, so they are not told.
INLINE void fetch_line(const Context *context, const void *line) {
    if (context->fetch_once) {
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
    for (int slot = 0; slot < world->rows; slot++) {
        for (size_t used = 0; used < offsetof(Actor, drawn); used += CACHE_LINE) {
            fetch_line(context, (const char *)&world->actors[slot] + used);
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
    const char *unfetched = context->unfetched;
    if (context->unfetched_end - unfetched >= PREFETCH_LINES * CACHE_LINE) {
        for (int line = 0; line < PREFETCH_LINES; line++) {
            fetch_line(context, unfetched + line * CACHE_LINE);
        }
        context->unfetched = unfetched + PREFETCH_LINES * CACHE_LINE;
    }
}

static void plan_observation_prefetch(Context *context, const World *world) {
    context->unfetched =
        observation_of(context, context->buffers.observations, (size_t)world->first_row);
    size_t size = (size_t)world->rows * observation_bytes(context);
    context->unfetched_end = context->unfetched + (size <= PREFETCH_LIMIT ? size : 0);
}

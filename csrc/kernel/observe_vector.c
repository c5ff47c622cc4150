// The vector observation: partners and road pieces, each one record turned into the ego's frame.

typedef struct Frame {
    Wide origin, straight, crossed;
} Frame;

// Records start with a position and a direction and end with z; `scales` is for the rest.
INLINE Frame frame_of(Pose ego, float z, float scale_4, float scale_5, float scale_6) {
    float c = ego.facing.x, s = ego.facing.y;
    return (Frame){{ego.at.x, ego.at.y, 0, 0, 0, 0, 0, z},
                   {0.01f * c, 0.01f * c, c, c, scale_4, scale_5, scale_6, 0.05f},
                   {0.01f * s, -0.01f * s, s, -s, 0, 0, 0, 0}};
}

INLINE void write_record(float *out, const void *record, const Frame *frame) {
    Wide moved = wide_load(record) - frame->origin;
    wide_store(
        out, wide_clamp(moved * frame->straight + wide_swap_pairs(moved) * frame->crossed, -1, 1));
}

INLINE void clear_slots(float *out, int from, int end) {
    memset(out + from * LANES, 0, (size_t)(end - from) * sizeof(Wide));
}

#define RANKED_AT_ONCE 4 // vectors

// For each key the number of smaller ones, which needs no branches. False if two are equal.
INLINE bool rank_keys(const int32_t *keys, int count, int32_t *ranks) {
    for (int i = 0; i < count; i += RANKED_AT_ONCE * LANES) {
        WideInt key[RANKED_AT_ONCE], rank[RANKED_AT_ONCE] = {{0}};
        for (int v = 0; v < RANKED_AT_ONCE; v++) {
            key[v] = (WideInt)wide_load(keys + i + v * LANES);
        }
        for (int k = 0; k < count; k++) {
            for (int v = 0; v < RANKED_AT_ONCE; v++) {
                rank[v] -= wide_int_less(wide_int(keys[k]), key[v]);
            }
        }
        for (int v = 0; v < RANKED_AT_ONCE; v++) {
            wide_store(ranks + i + v * LANES, (Wide)rank[v]);
        }
    }
    int sum = 0;
    for (int i = 0; i < count; i++) {
        sum += ranks[i];
    }
    return sum == count * (count - 1) / 2;
}

// Nearest first; of two equally near, the lower id.
static void observe_partners(Context *context, int self, float *out) {
    const Scratch *scratch = &context->scratch;
    const Body *bodies = scratch->crowd.bodies, ego = bodies[self];
    int32_t *near = scratch->near_slot, *keys = scratch->near_key, *ranks = scratch->near_rank;
    int slots = context->config->max_partners, count = 0;
    FOR_EACH_NEAR (slot, context, self, ego.pose.at, SENSE_RANGE, false) {
        Vec away = sub(bodies[slot].pose.at, ego.pose.at);
        float squared = dot(away, away);
        memcpy(&keys[count], &squared, sizeof squared); // positive floats sort as their bits do
        near[count++] = slot;
    }
    if (!rank_keys(keys, count, ranks)) {
        for (int i = 0; i < count; i++) {
            for (int k = 0; k < count; k++) {
                ranks[i] +=
                    keys[k] == keys[i] && scratch->crowd.id[near[k]] < scratch->crowd.id[near[i]];
            }
        }
    }
    Frame frame = frame_of(ego.pose, ego.z, 1 / 50.0f, 1 / 25.0f, 1 / 10.0f);
    for (int i = 0; i < count; i++) {
        if (ranks[i] < slots) {
            write_record(out + ranks[i] * LANES, &bodies[near[i]], &frame);
        }
    }
    clear_slots(out, min_i(count, slots), slots);
}

// The cells whose squared distance from a centre cell is at most `size`.
typedef struct Disc {
    const DriveMap *map;
    const uint8_t *root, *same_size, *next_size;
    int column, row;
} Disc;

typedef struct Run {
    int32_t first, end;
} Run;

// Pieces are stored by cell, so those in one row of a disc are one run.
INLINE Run disc_run(const Disc *disc, int size, int row) {
    int columns = disc->map->header.grid_columns,
        spare = size - (row - disc->row) * (row - disc->row);
    int half = spare < 0 ? -1 : disc->root[spare];
    int left = min_i(max_i(disc->column - max_i(half, 0), 0), columns);
    int right = min_i(max_i(disc->column + half + 1, left), columns);
    const int32_t *starts = disc->map->cell_starts + (size_t)row * (size_t)columns;
    return (Run){starts[left], starts[right]};
}

#define FOR_EACH_DISC_ROW(name, disc, size)                                                        \
    for (int name = max_i((disc)->row - (disc)->root[size], 0),                                    \
             name##_end =                                                                          \
                 min_i((disc)->row + (disc)->root[size] + 1, (disc)->map->header.grid_rows);       \
         name < name##_end; name++)

static int disc_count(const Disc *disc, int size) {
    int count = 0;
    FOR_EACH_DISC_ROW (row, disc, size) {
        Run run = disc_run(disc, size, row);
        count += run.end - run.first;
    }
    return count;
}

INLINE int append_run(int32_t *list, int count, Run run, int limit) {
    int length = min_i(run.end - run.first, limit - count), i = 0;
    do {
        wide_store(list + count + i, (Wide)((WideInt){0, 1, 2, 3, 4, 5, 6, 7} + (run.first + i)));
        i += LANES;
    } while (i < length);
    return count + length;
}

// The size of the largest disc that holds no more than `slots` pieces, or -1. Any `guess` gives
// the same answer; the answer for the cell next door gives it sooner.
static int largest_disc(const Disc *disc, int slots, int guess) {
    int fits = -1, overflows = MAX_DISC + 1;
    for (int round = 0; overflows - fits > 1; round++) {
        int size =
            round < 4 ? min_i(max_i(guess, fits + 1), overflows - 1) : (fits + overflows) / 2;
        int count = disc_count(disc, size);
        if (count <= slots) {
            fits = disc->next_size[size] - 1;
        } else {
            overflows = disc->same_size[size];
        }
        guess = (size + 1) * (2 * slots + 1) / (2 * count + 1); // counts grow with the area
    }
    return fits;
}

// Takes the largest disc that fits, and fills up from the ring around it.
static void choose_roads(const Context *context, const DriveMap *map, RoadChoice *choice) {
    const Tables *tables = context->tables;
    Disc disc = {map,        tables->root, tables->same_size, tables->next_size, choice->column,
                 choice->row};
    int slots = context->config->max_roads, count = 0;
    int fits = choice->disc =
        largest_disc(&disc, slots, choice->count < 0 ? MAX_DISC : choice->disc);
    int overflows = fits + 1;
    if (fits >= 0) {
        FOR_EACH_DISC_ROW (row, &disc, fits) {
            count = append_run(choice->pieces, count, disc_run(&disc, fits, row), slots);
        }
    }
    if (fits < MAX_DISC && count < slots) {
        FOR_EACH_DISC_ROW (row, &disc, overflows) {
            Run inner = disc_run(&disc, fits, row), outer = disc_run(&disc, overflows, row);
            count = append_run(choice->pieces, count, (Run){outer.first, inner.first}, slots);
            count = append_run(choice->pieces, count, (Run){inner.end, outer.end}, slots);
        }
    }
    choice->count = count;
}

static void observe_roads(const Context *context, const DriveMap *map, const Actor *actor, int row,
                          float *out) {
    RoadChoice *choice = road_choice(context, row);
    // Shifted, so that truncation rounds down. Far off the grid, one cell is as empty as another.
    Vec cell = scale(sub(actor->body.pose.at, map->header.grid_corner), 1 / ROAD_CELL);
    int column = (int)clamp_f(cell.x + 32, 0, FAR) - 32;
    int grid_row = (int)clamp_f(cell.y + 32, 0, FAR) - 32;
    if (choice->count < 0 || choice->column != column || choice->row != grid_row) {
        choice->column = column;
        choice->row = grid_row;
        choose_roads(context, map, choice);
    }
    Frame frame = frame_of(actor->body.pose, actor_ground_z(actor), 1 / 25.0f, 1, 1);
    const RoadPiece *pieces = map->pieces;
    int count = choice->count;
#pragma GCC unroll 4
    for (int i = 0; i < count; i++) {
        write_record(out + i * LANES, &pieces[choice->pieces[i]], &frame);
    }
    clear_slots(out, count, context->config->max_roads);
}

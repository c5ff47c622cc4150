// The vector observation: partners and road pieces, each one record turned into the ego's frame.

#define HEIGHT_SCALE 20.0f

typedef struct Frame {
    Wide origin, straight, crossed;
} Frame;

// Records start with a position and a direction and end with z; `scales` is for the rest.
// The factors are negated because the record is subtracted, which lets it come straight from
// memory. Directions are shrunk by a hair, so that rounding cannot take them past 1.
INLINE Frame frame_of(Pose ego, float z, float scale_4, float scale_5, float scale_6) {
    float c = ego.facing.x, s = ego.facing.y;
    Wide factors = {-0.01f,   -0.01f,   -0.9999993f, -0.9999993f,
                    -scale_4, -scale_5, -scale_6,    -1 / HEIGHT_SCALE};
    return (Frame){{ego.at.x, ego.at.y, 0, 0, 0, 0, 0, z},
                   (Wide){c, c, c, c, 1, 1, 1, 1} * factors,
                   (Wide){s, -s, s, -s, 0, 0, 0, 0} * factors};
}

INLINE Wide in_frame(const void *record, const Frame *frame) {
    Wide moved = frame->origin - wide_load(record);
    return moved * frame->straight + wide_swap_pairs(moved) * frame->crossed;
}

INLINE void clear_slots(float *out, int from, int end) {
    memset(out + from * LANES, 0, (size_t)(end - from) * sizeof(Wide));
}

#define RANKED_AT_ONCE 4 // vectors

// For each key in some vectors, the number of smaller keys, which needs no branches.
INLINE WideInt rank_vectors(const int32_t *keys, int count, int first, int vectors,
                            int32_t *ranks) {
    WideInt key[RANKED_AT_ONCE], rank[RANKED_AT_ONCE] = {{0}}, sum = {0};
    for (int v = 0; v < vectors; v++) {
        key[v] = (WideInt)wide_load(keys + first + v * LANES);
    }
    for (int k = 0; k < count; k += 4) {
        for (int i = 0; i < 4; i++) {
            for (int v = 0; v < vectors; v++) {
                rank[v] -= wide_int_less(wide_int(keys[k + i]), key[v]);
            }
        }
    }
    for (int v = 0; v < vectors; v++) {
        wide_store(ranks + first + v * LANES, (Wide)rank[v]);
        sum += rank[v] & wide_int_less(key[v], wide_int(INT32_MAX));
    }
    return sum;
}

// False if two keys are equal, and so share a rank.
INLINE bool rank_keys(int32_t *keys, int count, int32_t *ranks) {
    wide_store(keys + count, (Wide)wide_int(INT32_MAX));
    WideInt sums = {0};
    int first = 0, total = 0;
    for (; count - first > (RANKED_AT_ONCE - 1) * LANES; first += RANKED_AT_ONCE * LANES) {
        sums += rank_vectors(keys, count, first, RANKED_AT_ONCE, ranks);
    }
    if (count - first > 2 * LANES) {
        sums += rank_vectors(keys, count, first, 3, ranks);
    } else if (count - first > LANES) {
        sums += rank_vectors(keys, count, first, 2, ranks);
    } else if (count > first) {
        sums += rank_vectors(keys, count, first, 1, ranks);
    }
    for (int lane = 0; lane < LANES; lane++) {
        total += sums[lane];
    }
    return total == count * (count - 1) / 2;
}

// Lists the slots within range, with the bits of their squared distances, which sort as they do.
INLINE int list_partners(const Context *context, int self, int32_t *slots, int32_t *keys) {
    const Crowd crowd = context->scratch.crowd;
    const Tables *tables = context->tables;
    Vec ego = crowd.bodies[self].pose.at;
    float own_x = crowd.x[self];
    int count = 0;
    crowd.x[self] = ABSENT;
    FOR_EACH_NEARBY (block, context, ego, SENSE_RANGE, 0) {
        int i = block * LANES;
        Wide dx = wide_load(crowd.x + i) - ego.x, dy = wide_load(crowd.y + i) - ego.y;
        Wide squared = dx * dx + dy * dy;
        unsigned near = wide_bits(wide_less(squared, wide(square(SENSE_RANGE))));
        WideInt lanes = (WideInt)wide_load(tables->set_lanes[near]);
        wide_store(slots + count, (Wide)(lanes + i));
        wide_store(keys + count, wide_pick(squared, lanes));
        count += tables->lane_count[near];
    }
    crowd.x[self] = own_x;
    return count;
}

// Nearest first; of two equally near, the lower id.
static void observe_partners(Context *context, int self, float *out) {
    const Scratch *scratch = &context->scratch;
    const Body *bodies = scratch->crowd.bodies;
    const int32_t *ids = scratch->crowd.id;
    int32_t *near = scratch->near_slot, *keys = scratch->near_key, *ranks = scratch->near_rank;
    int slots = context->config->max_partners;
    int count = slots ? list_partners(context, self, near, keys) : 0;
    warm_up(context);
    if (!rank_keys(keys, count, ranks)) {
        for (int i = 0; i < count; i++) {
            for (int k = 0; k < count; k++) {
                ranks[i] += keys[k] == keys[i] && ids[near[k]] < ids[near[i]];
            }
        }
    }
    Frame frame = frame_of(bodies[self].pose, bodies[self].z, 1 / 50.0f, 1 / 25.0f, 1 / 10.0f);
    for (int i = 0; i < count; i++) {
        if (ranks[i] < slots) {
            wide_store(out + (size_t)ranks[i] * LANES,
                       wide_clamp(in_frame(&bodies[near[i]], &frame), -1, 1));
        }
    }
    clear_slots(out, min_i(count, slots), slots);
}

// The cells whose squared distance from a centre cell is at most a size.
typedef struct Disc {
    const Tables *tables;
    const int32_t *starts;
    int columns, rows, column, row;
} Disc;

typedef struct Run {
    int32_t first, end;
} Run;

// Pieces are stored by cell, so those within `half` cells of the centre, in one row, are one run.
INLINE Run disc_run(Disc disc, int half, int row, bool centre_on_grid) {
    int left = max_i(disc.column - half, 0), right = min_i(disc.column + half + 1, disc.columns);
    if (!centre_on_grid) {
        left = min_i(left, disc.columns);
        right = max_i(right, left);
    }
    const int32_t *starts = disc.starts + (size_t)row * (size_t)disc.columns;
    return (Run){starts[left], starts[right]};
}

INLINE int half_width(Disc disc, int size, int row) {
    return disc.tables->half_width[size][DISC_RADIUS + row - disc.row];
}

#define FOR_EACH_DISC_ROW(name, disc, size)                                                        \
    for (int name##_radius = half_width(disc, size, (disc).row),                                   \
             name = max_i((disc).row - name##_radius, 0),                                          \
             name##_end = min_i((disc).row + name##_radius + 1, (disc).rows);                      \
         name < name##_end; name++)

INLINE int disc_count(Disc disc, int size, bool centre_on_grid) {
    int count = 0;
    FOR_EACH_DISC_ROW (row, disc, size) {
        Run run = disc_run(disc, half_width(disc, size, row), row, centre_on_grid);
        count += run.end - run.first;
    }
    return count;
}

// Writes whole vectors, so up to 2 * LANES entries past the end.
INLINE uint32_t *append_run(uint32_t *list, Run run) {
    const int step = sizeof(RoadPiece);
    WideInt offsets = (WideInt){0, 1, 2, 3, 4, 5, 6, 7} * step + run.first * step;
    uint32_t *end = list + (run.end - run.first);
    do {
        wide_store(list, (Wide)offsets);
        wide_store(list + LANES, (Wide)(offsets + LANES * step));
        offsets += 2 * LANES * step;
        list += 2 * LANES;
    } while (list < end);
    return end;
}

// The size of the largest disc that holds no more than `slots` pieces, or -1. Any `guess` gives
// the same answer; the answer for the cell next door gives it sooner.
INLINE int largest_disc(Disc disc, int slots, int guess, bool centre_on_grid) {
    int fits = -1, overflows = MAX_DISC + 1;
    for (int round = 0; overflows - fits > 1; round++) {
        int size =
            round < 4 ? min_i(max_i(guess, fits + 1), overflows - 1) : (fits + overflows) / 2;
        int count = disc_count(disc, size, centre_on_grid);
        if (count <= slots) {
            fits = disc.tables->next_size[size] - 1;
        } else {
            overflows = disc.tables->same_size[size];
        }
        guess = (size + 1) * (2 * slots + 1) / (2 * count + 1); // counts grow with the area
    }
    return fits;
}

// Takes the largest disc that fits, and fills up from the ring around it.
INLINE void choose_in(Disc disc, int slots, RoadChoice *choice, bool centre_on_grid) {
    int guess = choice->count < 0 ? MAX_DISC : choice->disc;
    int fits = choice->disc = largest_disc(disc, slots, guess, centre_on_grid);
    uint32_t *next = choice->pieces, *end = next + slots;
    if (fits >= 0) {
        FOR_EACH_DISC_ROW (row, disc, fits) {
            next =
                append_run(next, disc_run(disc, half_width(disc, fits, row), row, centre_on_grid));
        }
    }
    if (fits < MAX_DISC) {
        FOR_EACH_DISC_ROW (row, disc, fits + 1) {
            int inside = fits < 0 ? -1 : half_width(disc, fits, row),
                half = half_width(disc, fits + 1, row);
            if (half > inside && next < end) {
                Run outer = disc_run(disc, half, row, centre_on_grid);
                Run inner = inside < 0 ? (Run){outer.end, outer.end}
                                       : disc_run(disc, inside, row, centre_on_grid);
                next = append_run(
                    next, (Run){outer.first, min_i(inner.first, outer.first + (int)(end - next))});
                next = append_run(
                    next, (Run){inner.end, min_i(outer.end, inner.end + (int)(end - next))});
            }
        }
    }
    choice->count = (int32_t)(next - choice->pieces);
}

static void choose_roads(const Context *context, const DriveMap *map, RoadChoice *choice) {
    Disc disc = {context->tables,       map->cell_starts, map->header.grid_columns,
                 map->header.grid_rows, choice->column,   choice->row};
    if (disc.column >= 0 && disc.column < disc.columns) { // the usual case, compiled on its own
        choose_in(disc, context->config->max_roads, choice, true);
    } else {
        choose_in(disc, context->config->max_roads, choice, false);
    }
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
    const char *pieces = (const char *)map->pieces;
    const uint32_t *offsets = choice->pieces;
    size_t count = (size_t)choice->count;
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++) {
        wide_store(out + i * LANES, in_frame(pieces + offsets[i], &frame));
    }
    // The disc keeps positions within bounds. Only heights can leave them, and only on a hill.
    if (!(fabsf(actor_ground_z(actor)) + map->highest_piece < HEIGHT_SCALE - 0.01f)) {
        for (size_t i = 0; i < count; i++) {
            out[i * LANES + 7] = clamp_f(out[i * LANES + 7], -1, 1);
        }
    }
    clear_slots(out, (int)count, context->config->max_roads);
}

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

#define RANKED_AT_ONCE 4 // vectors

// For each key in some vectors, the number of smaller keys, which needs no branches. Returns sums
// of those ranks.
INLINE WideInt rank_vectors(const int32_t *keys, size_t count, size_t first, int vectors,
                            int32_t *ranks) {
    WideInt key[RANKED_AT_ONCE], rank[RANKED_AT_ONCE], sum = {0};
    for (int v = 0; v < vectors; v++) {
        key[v] = (WideInt)wide_load(keys + first + v * LANES);
        rank[v] = wide_int(0);
    }
    for (const int32_t *other = keys; other < keys + count; other += 4) {
        for (int i = 0; i < 4; i++) {
            for (int v = 0; v < vectors; v++) {
                rank[v] -= wide_int_less(wide_int(other[i]), key[v]);
            }
        }
    }
    for (int v = 0; v < vectors; v++) {
        wide_store(ranks + first + v * LANES, (Wide)rank[v]);
        sum += rank[v];
    }
    return sum;
}

// False if two keys are equal, and so share a rank.
INLINE bool rank_keys(int32_t *keys, size_t count, int32_t *ranks) {
    wide_store(keys + count, (Wide)wide_int(INT32_MAX)); // each of these gets the rank `count`
    WideInt sums = {0};
    size_t first = 0, left = (count + LANES - 1) / LANES, padding = left * LANES - count;
    for (; left >= RANKED_AT_ONCE; left -= RANKED_AT_ONCE, first += RANKED_AT_ONCE * LANES) {
        sums += rank_vectors(keys, count, first, RANKED_AT_ONCE, ranks);
    }
    if (left == 3) {
        sums += rank_vectors(keys, count, first, 3, ranks);
    } else if (left == 2) {
        sums += rank_vectors(keys, count, first, 2, ranks);
    } else if (left == 1) {
        sums += rank_vectors(keys, count, first, 1, ranks);
    }
    int32_t total = 0;
    for (int lane = 0; lane < LANES; lane++) {
        total += sums[lane];
    }
    return (size_t)total == count * (count - 1) / 2 + padding * count;
}

RARE void break_ties(const Scratch *scratch, int count) {
    const int32_t *ids = scratch->crowd.id, *near = scratch->near, *keys = scratch->near_key;
    for (int i = 0; i < count; i++) {
        for (int k = 0; k < count; k++) {
            scratch->near_rank[i] +=
                keys[k] == keys[i] &&
                ids[near[k]] < ids[near[i]] + (k < i); // a damaged map may repeat an id
        }
    }
}

// Nearest first; of two equally near, the lower id.
static void observe_partners(Context *context, int self, float *out) {
    const Scratch *scratch = &context->scratch;
    const Body *bodies = scratch->crowd.bodies;
    const int32_t *near = scratch->near, *ranks = scratch->near_rank;
    int slots = context->config->max_partners;
    int count = find_centres(context, self, bodies[self].pose.at, SENSE_RANGE);
    warm_up(context);
    if (!rank_keys(scratch->near_key, (size_t)count, scratch->near_rank)) {
        break_ties(scratch, count);
    }
    clear_slots(out, min_i(count, slots), slots);
    Frame frame = frame_of(bodies[self].pose, bodies[self].z, 1 / 50.0f, 1 / 25.0f, 1 / 10.0f);
    for (size_t i = 0; i < (size_t)count; i++) {
        if (count <= slots || ranks[i] < slots) {
            wide_store(out + (size_t)ranks[i] * LANES,
                       wide_clamp(in_frame(&bodies[near[i]], &frame), -1, 1));
        }
    }
}

static void observe_roads(const Context *context, const DriveMap *map, const Actor *actor, int row,
                          float *out) {
    RoadChoice *choice = road_choice(context, row);
    update_road_choice(context, map, actor->body.pose.at, choice);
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

// Putting what a search has found in order.

#define RANKED_AT_ONCE 4 // vectors

// For each key in some vectors, the number of smaller keys, which needs no branches. Returns sums
// of those ranks.
INLINE BroadInt rank_vectors(const int32_t *keys, size_t count, size_t first, int vectors,
                             int32_t *ranks) {
    BroadInt key[RANKED_AT_ONCE], rank[RANKED_AT_ONCE], sum = {0};
    for (int v = 0; v < vectors; v++) {
        key[v] = (BroadInt)broad_load(keys + first + v * BROAD_WIDTH);
        rank[v] = broad_int(0);
    }
    for (const int32_t *other = keys; other < keys + count; other += 4) {
        for (int i = 0; i < 4; i++) {
            for (int v = 0; v < vectors; v++) {
                rank[v] = broad_count(rank[v], broad_int_less(broad_int(other[i]), key[v]));
            }
        }
    }
    for (int v = 0; v < vectors; v++) {
        broad_store(ranks + first + v * BROAD_WIDTH, (Broad)rank[v]);
        sum += rank[v];
    }
    return sum;
}

// False if two keys are equal, and so share a rank.
INLINE bool rank_keys(int32_t *keys, size_t count, int32_t *ranks) {
    broad_store(keys + count, (Broad)broad_int(INT32_MAX)); // each of these gets the rank `count`
    BroadInt sums = {0};
    size_t first = 0, left = (count + BROAD_WIDTH - 1) / BROAD_WIDTH,
           padding = left * BROAD_WIDTH - count;
    for (; left >= RANKED_AT_ONCE; left -= RANKED_AT_ONCE, first += RANKED_AT_ONCE * BROAD_WIDTH) {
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
    for (int element = 0; element < BROAD_WIDTH; element++) {
        total += sums[element];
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

// Shortens a list of `count` in `scratch.near` before it is ranked, and returns the new count. It
// keeps the `wanted` that have the least keys, all that tie with those, and a few others. Keys are
// the bits of floats, and infinite ones are dropped.
INLINE int keep_least(const Context *context, int count, int wanted) {
    int32_t *near = context->scratch.near, *keys = context->scratch.near_key;
    broad_store(keys + count, broad(INFINITY));
    // Each element's least key belongs to another entry, so the `wanted`-th of them is a bound.
    Wide least = wide(INFINITY);
    WideInt ranks = {0};
    for (int i = 0; i < count; i += VECTOR_WIDTH) {
        least = wide_min(least, wide_load(keys + i));
    }
    float leaders[VECTOR_WIDTH];
    wide_store(leaders, least);
    for (int i = 0; i < VECTOR_WIDTH; i++) {
        ranks -= wide_less(wide(leaders[i]), least);
    }
    Wide eligible = wide_keep(wide_int_less(ranks, wide_int(wanted)), least);
    float bound = min_f(wanted > VECTOR_WIDTH ? FLT_MAX : wide_largest(eligible), FLT_MAX);
    size_t kept = 0;
    for (int i = 0; i < count; i += BROAD_WIDTH) {
        Broad key = broad_load(keys + i), slots = broad_load(near + i);
        BroadMask is_kept = broad_int_less((BroadInt)key, (BroadInt)broad(bound) + 1);
        broad_store(keys + kept, broad_pack(context->tables, is_kept, key));
        broad_store(near + kept, broad_pack(context->tables, is_kept, slots));
        kept += count_bits(broad_bits(is_kept));
    }
    return (int)kept;
}

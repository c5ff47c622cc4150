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

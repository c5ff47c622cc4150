// Narrowing a search of a large crowd to the vectors of slots that may hold someone near.
//
// Along each axis the map is cut into strips. Each strip has two sets of slots, with a bit for each
// slot: those whose extent begins at or before the strip, and those whose extent ends at or after
// it. An object overlaps a square only if it begins before the square ends and ends after it
// begins, on both axes. So the candidates are the AND of four sets.

#define LARGE_CROWD (24 * BROAD_WIDTH) // a smaller one is searched whole
#define VECTORS_PER_WORD (64 / BROAD_WIDTH)
#define WORDS_AT_ONCE BROAD_WIDTH // a bit for each of their vectors fills one word

INLINE int strip_of(const Strips *strips, int axis, float at) {
    return (int)clamp_f((at - strips->corner[axis]) * strips->per_metre, 0, STRIPS - 1);
}

INLINE uint64_t *strip_set(const Strips *strips, int axis, bool ends, int strip) {
    return strips->sets + (size_t)((2 * axis + ends) * STRIPS + strip) * (size_t)strips->words;
}

// Enters a slot in all the sets that it belongs to, or only in the tightest of each kind.
INLINE void enter_strips(const Strips *strips, const Crowd *crowd, int slot, bool all) {
    for (int axis = 0; axis < 2; axis++) {
        float at = axis ? crowd->y[slot] : crowd->x[slot], reach = crowd->reach[slot] + 0.1f;
        int first = strip_of(strips, axis, at - reach), last = strip_of(strips, axis, at + reach);
        for (int strip = first; strip <= (all ? STRIPS - 1 : first); strip++) {
            strip_set(strips, axis, false, strip)[slot / 64] |= (uint64_t)1 << slot % 64;
        }
        for (int strip = all ? 0 : last; strip <= last; strip++) {
            strip_set(strips, axis, true, strip)[slot / 64] |= (uint64_t)1 << slot % 64;
        }
    }
}

static void index_crowd(Scratch *scratch, const MapHeader *map) {
    const Crowd crowd = scratch->crowd;
    if (crowd.count < LARGE_CROWD) {
        scratch->strips.words = 0;
        return;
    }
    Strips strips = scratch->strips;
    strips.words = (crowd.count + 63) / 64;
    strips.corner[0] = map->grid_corner.x;
    strips.corner[1] = map->grid_corner.y;
    strips.per_metre = STRIPS / (ROAD_CELL * (float)(max_i(map->grid_columns, map->grid_rows) + 1));
    scratch->strips = strips;
    size_t words = (size_t)strips.words, size = STRIPS * words;
    memset(strips.sets, 0, 4 * size * sizeof *strips.sets);
    for (int slot = 0; slot < crowd.count; slot++) {
        enter_strips(&strips, &crowd, slot, false);
    }
    // Who has begun by one strip has begun by all later ones, and likewise backwards for the ends.
    for (int axis = 0; axis < 2; axis++) {
        uint64_t *begun = strip_set(&strips, axis, false, 0), *unended = begun + size;
        for (size_t i = words; i < size; i++) {
            begun[i] |= begun[i - words];
            unended[size - 1 - i] |= unended[size - 1 - i + words];
        }
    }
}

// A word of a set has a part for each vector of slots. Bit i says whether part i is not zero.
//
// Take parts of eight bits. Adding 0x7F to a part's low seven bits carries into its top bit unless
// they are all zero, so `top_bits` has bit 8i + 7 set for each part i that is not zero. The factor
// has every seventh bit set. It adds up copies shifted by 7 (7 - i), which moves bit 8i + 7 to bit
// 56 + i, and no two copies meet in one bit.
INLINE uint64_t nonzero_parts(uint64_t word) {
    const uint64_t low = BROAD_WIDTH == 8 ? 0x7F7F7F7F7F7F7F7F : 0x7FFF7FFF7FFF7FFF;
    const uint64_t factor = BROAD_WIDTH == 8 ? 0x0002040810204081 : 0x0000200040008001;
    uint64_t top_bits = (((word & low) + low) | word) & ~low;
    return top_bits * factor >> (64 - VECTORS_PER_WORD);
}

// Lists in `scratch.nearby`, in order, the vectors with anyone who reaches within `radius` of `at`,
// and maybe others.
static int nearby_blocks(const Scratch *scratch, Vec at, float radius) {
    const Strips *strips = &scratch->strips;

    const uint64_t *left = strip_set(strips, 0, false, strip_of(strips, 0, at.x + radius));
    const uint64_t *right = strip_set(strips, 0, true, strip_of(strips, 0, at.x - radius));
    const uint64_t *below = strip_set(strips, 1, false, strip_of(strips, 1, at.y + radius));
    const uint64_t *above = strip_set(strips, 1, true, strip_of(strips, 1, at.y - radius));
    int count = 0;

    for (int first = 0, words = strips->words; first < words; first += WORDS_AT_ONCE) {
        uint64_t blocks = 0;
        for (int word = first; word < min_i(first + WORDS_AT_ONCE, words); word++) {
            blocks |= nonzero_parts(left[word] & right[word] & below[word] & above[word])
                      << (word - first) * VECTORS_PER_WORD;
        }
        for (; blocks; blocks &= blocks - 1) {
            scratch->nearby[count++] = first * VECTORS_PER_WORD + __builtin_ctzll(blocks);
        }
    }
    return count;
}

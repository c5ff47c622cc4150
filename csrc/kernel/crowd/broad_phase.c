// Narrowing a search of a large crowd to the vectors of slots that may hold someone near.
//
// Along each axis the map is cut into strips. Each strip has two sets of slots, with a bit for each
// slot: those whose extent begins at or before the strip, and those whose extent ends at or after
// it. An object overlaps a square only if it begins before the square ends and ends after it
// begins, on both axes. So the candidates are the AND of four sets.

#define LARGE_CROWD (24 * BROAD_WIDTH) // a smaller one is searched whole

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
    strips.words = strip_words(crowd.count);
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

// A set has a part for each vector of slots. Bit i says whether part i of this piece is not zero.
INLINE uint32_t nonzero_parts(WideInt piece) {
#if defined(DRIVE_AVX512)
    return _mm256_test_epi16_mask((__m256i)piece, (__m256i)piece);
#elif defined(DRIVE_AVX2)
    return ~(uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8((__m256i)piece, (__m256i){0}));
#else
    // Adding 0x7F to a part's low seven bits carries into its top bit unless they are all zero, so
    // `top_bits` has bit 8i + 7 set for each part i that is not zero. The factor has every seventh
    // bit set. It adds up copies shifted by 7 (7 - i), which moves bit 8i + 7 to bit 56 + i, and no
    // two copies meet in one bit.
    const uint64_t low = 0x7F7F7F7F7F7F7F7F, factor = 0x0002040810204081;
    uint64_t words[WORDS_AT_ONCE];
    memcpy(words, &piece, sizeof words);
    uint32_t parts = 0;
    for (int i = 0; i < WORDS_AT_ONCE; i++) {
        uint64_t top_bits = (((words[i] & low) + low) | words[i]) & ~low;
        parts |= (uint32_t)(top_bits * factor >> 56) << 8 * i;
    }
    return parts;
#endif
}

// The four sets whose AND holds all who reach into a square, and maybe others.
typedef struct Square {
    const uint64_t *sets[4];
} Square;

INLINE Square square_around(const Strips *strips, Vec at, float radius) {
    return (Square){{strip_set(strips, 0, false, strip_of(strips, 0, at.x + radius)),
                     strip_set(strips, 0, true, strip_of(strips, 0, at.x - radius)),
                     strip_set(strips, 1, false, strip_of(strips, 1, at.y + radius)),
                     strip_set(strips, 1, true, strip_of(strips, 1, at.y - radius))}};
}

// A bit for each of the 64 vectors of slots that begin at word `first`: whether it has a candidate.
INLINE uint64_t vectors_in_square(const Strips *strips, Square square, int first) {
    uint64_t vectors = 0;
    for (int word = 0; word < BROAD_WIDTH && first + word < strips->words; word += WORDS_AT_ONCE) {
        WideInt inside = wide_int(-1);
        for (int side = 0; side < 4; side++) {
            inside &= (WideInt)wide_load(square.sets[side] + first + word);
        }
        vectors |= (uint64_t)nonzero_parts(inside) << word * 64 / BROAD_WIDTH;
    }
    return vectors;
}

// Narrowing a search of a large crowd to the vectors of slots that may hold someone near.
//
// Along each axis the map is cut into strips. Each strip has two sets of slots, with a bit for each
// slot: those whose extent begins at or before the strip, and those whose extent ends at or after
// it. An object overlaps a square only if it begins before the square ends and ends after it
// begins, on both axes. So the candidates are the AND of four sets.

#define LARGE_CROWD (24 * BROAD_WIDTH) // a smaller one is searched whole
#define EXTENT_MARGIN 0.1f             // for rounding

INLINE WideInt strips_of(const Strips *strips, Wide corner, Wide at) {
    return __builtin_convertvector(wide_clamp((at - corner) * strips->per_metre, 0, STRIPS - 1),
                                   WideInt);
}

// Each strip has these sets. They go with an extent's left, right, lower and upper side.
enum { BEGUN_X, UNENDED_X, BEGUN_Y, UNENDED_Y, SIDES };

// The strips of a square's left, right, lower and upper side; with a negative radius, the reverse.
INLINE WideInt strips_around(const Strips *strips, Vec at, float radius) {
    Vec corner = strips->corner;
    return strips_of(strips, (Wide){corner.x, corner.x, corner.y, corner.y},
                     (Wide){at.x, at.x, at.y, at.y} + (Wide){-1, 1, -1, 1} * radius);
}

INLINE uint64_t *strip_set(const Strips *strips, int side, int strip) {
    return strips->sets + (size_t)(side * STRIPS + strip) * (size_t)strips->words;
}

// For one who appears after the crowd was indexed.
static void enter_strips(const Strips *strips, const Crowd *crowd, int slot) {
    WideInt own = strips_around(strips, (Vec){crowd->x[slot], crowd->y[slot]},
                                crowd->reach[slot] + EXTENT_MARGIN);
    for (int side = 0; side < SIDES; side++) {
        bool ends = side == UNENDED_X || side == UNENDED_Y;
        for (int strip = ends ? 0 : own[side]; strip <= (ends ? own[side] : STRIPS - 1); strip++) {
            strip_set(strips, side, strip)[slot / 64] |= (uint64_t)1 << slot % 64;
        }
    }
}

// Enters a vector of slots in the tightest set of each side only.
INLINE void enter_tightest(const Strips *strips, const Crowd *crowd, int first) {
    Vecs at = vecs_load(crowd->x + first, crowd->y + first), corner = vecs(strips->corner);
    Wide reach = wide_load(crowd->reach + first) + EXTENT_MARGIN;
    WideInt own[SIDES] = {
        strips_of(strips, corner.x, at.x - reach), strips_of(strips, corner.x, at.x + reach),
        strips_of(strips, corner.y, at.y - reach), strips_of(strips, corner.y, at.y + reach)};
    for (int side = 0; side < SIDES; side++) {
        uint8_t *sets = (uint8_t *)strip_set(strips, side, 0) + first / VECTOR_WIDTH;
        WideInt bytes = own[side] * (strips->words * (int)sizeof(uint64_t));
        for (int i = 0; i < VECTOR_WIDTH; i++) {
            sets[bytes[i]] |= 1 << i;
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
    strips.corner = map->grid_corner;
    strips.per_metre = STRIPS / (ROAD_CELL * (float)(max_i(map->grid_columns, map->grid_rows) + 1));
    scratch->strips = strips;
    size_t words = (size_t)strips.words, size = STRIPS * words;
    memset(strips.sets, 0, SIDES * size * sizeof *strips.sets);
    for (int first = 0; first < crowd.count; first += VECTOR_WIDTH) {
        enter_tightest(&strips, &crowd, first);
    }
    // Who has begun by one strip has begun by all later ones, and likewise backwards for the ends.
    for (int side = BEGUN_X; side < SIDES; side += 2) {
        for (size_t word = 0; word < words; word += WORDS_AT_ONCE) {
            WideInt begun = {0}, unended = {0};
            for (int strip = 0; strip < STRIPS; strip++) {
                uint64_t *up = strip_set(&strips, side, strip) + word,
                         *down = strip_set(&strips, side + 1, STRIPS - 1 - strip) + word;
                wide_store(up, (Wide)(begun |= (WideInt)wide_load(up)));
                wide_store(down, (Wide)(unended |= (WideInt)wide_load(down)));
            }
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
    const uint64_t *sets[SIDES];
} Square;

INLINE Square square_around(const Strips *strips, Vec at, float radius) {
    WideInt opposite = strips_around(strips, at, -radius);
    Square square;
    for (int side = 0; side < SIDES; side++) {
        square.sets[side] = strip_set(strips, side, opposite[side]);
    }
    return square;
}

// A bit for each of the 64 vectors of slots that begin at word `first`: whether it has a candidate.
INLINE uint64_t vectors_in_square(const Strips *strips, Square square, int first) {
    uint64_t vectors = 0;
    for (int word = 0; word < BROAD_WIDTH && first + word < strips->words; word += WORDS_AT_ONCE) {
        WideInt inside = wide_int(-1);
        for (int side = 0; side < SIDES; side++) {
            inside &= (WideInt)wide_load(square.sets[side] + first + word);
        }
        vectors |= (uint64_t)nonzero_parts(inside) << word * 64 / BROAD_WIDTH;
    }
    return vectors;
}

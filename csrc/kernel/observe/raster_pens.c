// Drawing lines and boxes into the layers of one agent's picture.
//
// A place in the picture is in pixels from its top left corner, with x to the right and y down. So
// the centre of a pixel is half a unit beyond its column and its row. Ahead of the agent is up.

#define MOST_DOTS 1024    // So many are collected before they are drawn.
#define LONGEST_LINE 1024 // In pixels. No sound map has a longer piece of road.
#define FAR_PIXELS 1e7f   // A place is clamped to this before it becomes an integer.
// A box reaches at least so many pixels from its centre, and so covers the centre of some pixel.
#define LEAST_HALF_SIZE 0.71f

// The heights that belong to the agent's level: those near a tilted plane through its wheels.
typedef struct Storey {
    float ground;
    Vec gradient;
    float spread; // A height may be this many more metres off the plane for each metre away.
} Storey;

typedef struct Sheet {
    uint8_t *pixels; // [RASTER_LAYER_COUNT, size, size]
    int size;
    float per_metre;
    Pose ego;
    Vec anchor;   // Where the agent is in the picture.
    Vec centre;   // Where the middle of the picture is on the map.
    float radius; // Metres from there to its corners.
    Storey storey;
    int dot_count;
    uint32_t dots[MOST_DOTS + 2 * MAX_VECTOR_WIDTH]; // Each is an offset into `pixels` and a shade.
} Sheet;

INLINE Broad broad_of_ints(BroadInt v) {
    return __builtin_convertvector(v, Broad);
}

// It rounds towards 0.
INLINE BroadInt broad_truncate(Broad v) {
    return __builtin_convertvector(broad_clamp(v, -FAR_PIXELS, FAR_PIXELS), BroadInt);
}

INLINE BroadMask broad_within(Broad v, float low, float high) {
    return broad_less(broad(low), v) & broad_less(v, broad(high));
}

INLINE int layer_start(const Sheet *sheet, int layer) {
    return layer * sheet->size * sheet->size;
}

// A direction or an offset on the map, as the picture shows it, at its own length.
INLINE Vec turned(const Sheet *sheet, Vec v) {
    Vec seen = seen_from(sheet->ego.facing, v);
    return (Vec){-seen.y, -seen.x};
}

INLINE Vec in_picture(const Sheet *sheet, Vec at) {
    return add(sheet->anchor, scale(turned(sheet, sub(at, sheet->ego.at)), sheet->per_metre));
}

INLINE bool is_on_storey(const Sheet *sheet, Vec at, float z) {
    const Storey *storey = &sheet->storey;
    Vec off = sub(at, sheet->ego.at);
    return fabsf(z - storey->ground - dot(off, storey->gradient)) <
           LEVEL_GAP + storey->spread * norm(off);
}

// The same for points at the offsets `off` from the agent.
#define ARE_ON_STOREY(floats, vecs, storey, off, z)                                                \
    floats##_less(                                                                                 \
        floats##_abs((z) - (storey)->ground - vecs##_dot(off, vecs((storey)->gradient))),          \
        LEVEL_GAP + (storey)->spread * vecs##_norm(off))

// Where lines overlap, the brightest shows.
static void draw_dots(Sheet *sheet) {
    uint8_t *pixels = sheet->pixels;
    const uint32_t *end = sheet->dots + sheet->dot_count;
    for (const uint32_t *next = sheet->dots; next < end; next++) {
        uint8_t *pixel = pixels + (*next >> 8), shade = (uint8_t)*next;
        *pixel = *pixel > shade ? *pixel : shade;
    }
    sheet->dot_count = 0;
}

// The pen of a line: its layer and its shade, in the form of a dot.
INLINE int32_t pen_of(const Sheet *sheet, int layer, int shade) {
    return layer_start(sheet, layer) << 8 | shade;
}

// Adds a dot at `start`, and after each of so many steps.
INLINE void add_dots(const Tables *tables, Sheet *sheet, Vec start, Vec step, int steps,
                     int32_t pen) {
    float size = (float)sheet->size;
    int first = 0;
    do {
        BroadInt index = BROAD_INDICES + first;
        BroadVecs at = broad_vecs_add(broad_vecs(start),
                                      broad_vecs_scale(broad_vecs(step), broad_of_ints(index)));
        BroadMask shown = broad_within(at.x, 0, size) & broad_within(at.y, 0, size) &
                          broad_int_less(index, broad_int(steps + 1));
        BroadInt column = __builtin_convertvector(broad_keep(shown, at.x), BroadInt);
        BroadInt row = __builtin_convertvector(broad_keep(shown, at.y), BroadInt);
        BroadInt dots = ((row * sheet->size + column) << 8) + pen;
        broad_store(sheet->dots + sheet->dot_count, broad_pack(tables, shown, (Broad)dots));
        sheet->dot_count += (int)count_bits(broad_bits(shown));
        if (sheet->dot_count > MOST_DOTS) {
            draw_dots(sheet);
        }
        first += BROAD_WIDTH;
    } while (first <= steps);
}

// A line one pixel wide, between two places in the picture.
INLINE void add_line(const Tables *tables, Sheet *sheet, Vec from, Vec to, int32_t pen) {
    Vec along = sub(to, from);
    int steps = 1 + (int)clamp_f(max_f(fabsf(along.x), fabsf(along.y)), 0, LONGEST_LINE);
    add_dots(tables, sheet, from, scale(along, 1 / (float)steps), steps, pen);
}

INLINE void paint(uint8_t *pixels, BroadMask mask, uint8_t shade) {
#ifdef DRIVE_AVX512
    _mm_mask_storeu_epi8(pixels, mask, _mm_set1_epi8((char)shade));
#else
    FOR_EACH_BIT (i, broad_bits(mask)) {
        pixels[i] = shade;
    }
#endif
}

// Only darker pixels take the shade. `bits` has one for each pixel from `pixels` on.
INLINE void brighten(uint8_t *pixels, unsigned bits, uint8_t shade) {
#ifdef DRIVE_AVX512
    __m128i old = _mm_maskz_loadu_epi8((__mmask16)bits, pixels);
    _mm_mask_storeu_epi8(pixels, (__mmask16)bits, _mm_max_epu8(old, _mm_set1_epi8((char)shade)));
#else
    FOR_EACH_BIT (i, bits) {
        pixels[i] = pixels[i] > shade ? pixels[i] : shade;
    }
#endif
}

// The columns or the rows whose centres lie between two places, from `first` to before `end`.
typedef struct Span {
    int first, end;
} Span;

INLINE Span pixels_between(const Sheet *sheet, float low, float high) {
    float size = (float)sheet->size;
    return (Span){(int)clamp_f(low + 0.5f, 0, size), (int)clamp_f(high + 0.5f, 0, size)};
}

// Some pixels that lie side by side.
typedef struct Strip {
    int row, column;
    BroadVecs centres;
    BroadMask wanted; // The others are beyond the span that was asked for.
} Strip;

INLINE Strip strip_at(int row, int column, int end) {
    BroadInt columns = BROAD_INDICES + column;
    return (Strip){row,
                   column,
                   {broad_of_ints(columns) + 0.5f, broad((float)row + 0.5f)},
                   broad_int_less(columns, broad_int(end))};
}

#define FOR_EACH_STRIP(strip, columns, rows)                                                       \
    for (int strip##_column = (columns).first; strip##_column < (columns).end;                     \
         strip##_column += BROAD_WIDTH)                                                            \
        for (Strip strip = strip_at((rows).first, strip##_column, (columns).end);                  \
             strip.row < (rows).end; strip.row++, strip.centres.y += 1)

INLINE uint8_t *strip_pixels(const Sheet *sheet, int layer, const Strip *strip) {
    return sheet->pixels + layer_start(sheet, layer) + strip->row * sheet->size + strip->column;
}

// Fills a box of the map in `layers` layers from `first_layer` on, each with its own shade.
INLINE void fill_box(const Sheet *sheet, Pose pose, Vec half_metres, int first_layer, int layers,
                     const uint8_t *shades) {
    Vec at = in_picture(sheet, pose.at), facing = turned(sheet, pose.facing);
    Vec half = {max_f(half_metres.x * sheet->per_metre, LEAST_HALF_SIZE),
                max_f(half_metres.y * sheet->per_metre, LEAST_HALF_SIZE)};
    Vec reach = {half.x * fabsf(facing.x) + half.y * fabsf(facing.y),
                 half.x * fabsf(facing.y) + half.y * fabsf(facing.x)};
    Span columns = pixels_between(sheet, at.x - reach.x, at.x + reach.x);
    Span rows = pixels_between(sheet, at.y - reach.y, at.y + reach.y);
    FOR_EACH_STRIP (strip, columns, rows) {
        BroadVecs seen =
            broad_vecs_seen_from(broad_vecs(facing), broad_vecs_sub(strip.centres, broad_vecs(at)));
        BroadMask inside = strip.wanted & broad_less(broad_abs(seen.x), broad(half.x)) &
                           broad_less(broad_abs(seen.y), broad(half.y));
        for (int i = 0; i < layers; i++) {
            paint(strip_pixels(sheet, first_layer + i, &strip), inside, shades[i]);
        }
    }
}

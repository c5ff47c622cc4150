// The picture's layer of the drivable surface.
//
// As for the judge (map/drivable.h), the nearest piece of border decides whether a place is on the
// road. Wherever the border passes between two neighbouring pixels, both learn their side and how
// far the border is. Every other pixel takes the side of the nearest of those, counted along rows
// and columns. That is exact for a closed border, and needs no closed one.

// A pixel's key is its distance from the border, with 1 added if it is off the road.
#define KEYS_PER_PIXEL 32
#define UNKNOWN_KEY (20000 | 1)
#define KEY_BITS 14
#define MOST_CROSSINGS 512 // So many are collected before they are written as keys.
// Along the line that continues a loose end, distance grows a hair more slowly than beside it. So
// that line decides the sides there, and yields to any real border that it meets.
#define CONTINUED_RATE 0.94f
_Static_assert(UNKNOWN_KEY > 2 * DRIVE_MAX_RASTER_SIZE * KEYS_PER_PIXEL &&
                   UNKNOWN_KEY + DRIVE_MAX_RASTER_SIZE * KEYS_PER_PIXEL <= INT16_MAX,
               "a key fits 16 bits");

typedef int16_t Keys __attribute__((vector_size(2 * KEYS_AT_ONCE), aligned(2), may_alias));

INLINE Keys keys_min(Keys a, Keys b) {
#ifdef DRIVE_AVX2
    return (Keys)_mm256_min_epi16((__m256i)a, (__m256i)b);
#else
    for (int i = 0; i < KEYS_AT_ONCE; i++) {
        a[i] = a[i] < b[i] ? a[i] : b[i];
    }
    return a;
#endif
}

// Writes eight lines of KEYS_AT_ONCE keys as that many lines of eight.
INLINE void transpose_keys(int16_t *to, const int16_t *from, ptrdiff_t stride) {
#ifdef DRIVE_AVX2
    __m256i lines[8], mixed[8];
    for (int i = 0; i < 8; i++) {
        lines[i] = (__m256i) * (const Keys *)(from + i * stride);
    }
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < 4; i++) {
            mixed[2 * i] = _mm256_unpacklo_epi16(lines[i], lines[i + 4]);
            mixed[2 * i + 1] = _mm256_unpackhi_epi16(lines[i], lines[i + 4]);
        }
        for (int i = 0; i < 8; i++) {
            lines[i] = mixed[i];
        }
    }
    for (int i = 0; i < 8; i++) {
        store_halves(to + i * stride, to + (i + 8) * stride, (Wide)lines[i]);
    }
#else
    for (int line = 0; line < KEYS_AT_ONCE; line++) {
        for (int i = 0; i < 8; i++) {
            to[line * stride + i] = from[i * stride + line];
        }
    }
#endif
}

// Where the border crosses the rows, or the columns. Each has the offset of the pixel before the
// crossing, and that pixel's key.
typedef struct Crossings {
    int count;
    int line_step, pixel_step; // Offsets to the next line that is crossed, and along such a line.
    uint32_t list[MOST_CROSSINGS + 2 * MAX_VECTOR_WIDTH];
} Crossings;

// Keys spread quickly only from line to line of a table. So they begin in one with a line for each
// column of the picture, and end in one with a line for each row.
typedef struct Sides {
    int16_t *memory, *by_columns, *keys; // The last two are the keys of the top left pixel.
    int stride;
    bool any_known;
    Crossings of_rows, of_columns;
} Sides;

static void write_keys(Sides *sides, Crossings *crossings) {
    int16_t *memory = sides->memory;
    int step = crossings->pixel_step;
    uint32_t *end = crossings->list + crossings->count;
    for (int i = 0; i < BATCH; i++) { // A crossing that is written again changes nothing.
        end[i] = crossings->count ? end[-1] : 0;
    }
    for (const uint32_t *next = crossings->list; next < end; next += BATCH) {
        uint32_t batch[BATCH];
        for (int i = 0; i < BATCH; i++) {
            batch[i] = next[i];
        }
        for (int i = 0; i < BATCH; i++) {
            int16_t *before = memory + (batch[i] >> KEY_BITS);
            int key = batch[i] & ((1 << KEY_BITS) - 1);
            before[0] = (int16_t)min_i(before[0], key);
            // The next pixel has the rest of the distance, and the other side.
            before[step] = (int16_t)min_i(before[step], key ^ (KEYS_PER_PIXEL - 1));
        }
    }
    sides->any_known |= crossings->count > 0;
    crossings->count = 0;
}

// A piece of the border, with x counting the lines that it crosses and y running along them.
typedef struct Crosser {
    Vec start;      // Its end with the lower x.
    float slope;    // Of y.
    Span lines;     // Those that it crosses.
    int32_t is_off; // 1 if the road is on the side of the higher y.
    // Where a line crosses it at x, it counts as |x - from| * rate pixels further away than it is.
    float from, rate;
} Crosser;

INLINE void add_crossings(const Tables *tables, const Sheet *sheet, Sides *sides,
                          Crossings *crossings, Crosser crosser) {
    for (int first = crosser.lines.first; first < crosser.lines.end; first += BROAD_WIDTH) {
        BroadInt line = BROAD_INDICES + first;
        Broad x = broad_of_ints(line) + 0.5f;
        // This counts from the centre of the pixel before the line's first.
        Broad y = (x - crosser.start.x) * crosser.slope + (crosser.start.y + 0.5f);
        BroadMask shown = broad_within(y, 0, (float)sheet->size + 1) &
                          broad_int_less(line, broad_int(crosser.lines.end));
        enum { PARTS = KEYS_PER_PIXEL / 2, PART_BITS = 4 };
        BroadInt parts = __builtin_convertvector(broad_keep(shown, y) * (float)PARTS, BroadInt);
        BroadInt key = ((parts & (PARTS - 1)) << 1) + crosser.is_off;
        if (crosser.rate > 0) {
            Broad extra = broad_abs(x - crosser.from) * crosser.rate;
            shown &= broad_less(extra, broad((1 << KEY_BITS) / KEYS_PER_PIXEL));
            key += __builtin_convertvector(broad_keep(shown, extra), BroadInt) * KEYS_PER_PIXEL;
        }
        BroadInt offset = line * crossings->line_step +
                          (parts >> PART_BITS) * crossings->pixel_step +
                          ((int)(sides->by_columns - sides->memory) - crossings->pixel_step);
        BroadUnsigned entries = (BroadUnsigned)offset << KEY_BITS | (BroadUnsigned)key;
        broad_store(crossings->list + crossings->count, broad_pack(tables, shown, (Broad)entries));
        crossings->count += (int)count_bits(broad_bits(shown));
        if (crossings->count > MOST_CROSSINGS) {
            write_keys(sides, crossings);
        }
    }
}

// Eight pieces at once, as Crossers are. The road lies at the lower y if `sign` and the step in x
// have the same sign. An edge with road on both sides is there twice, and both give the same bits.
INLINE void cross_block(const Tables *tables, const Sheet *sheet, Sides *sides,
                        Crossings *crossings, Vecs a, Vecs b, WideInt wanted, int sign) {
    WideInt ascends = wide_less(a.x, b.x);
    Vecs low = {wide_select(ascends, a.x, b.x), wide_select(ascends, a.y, b.y)};
    Vecs high = {wide_select(ascends, b.x, a.x), wide_select(ascends, b.y, a.y)};
    float size = (float)sheet->size;
    WideInt first = __builtin_convertvector(wide_clamp(low.x + 0.5f, 0, size), WideInt);
    WideInt end = __builtin_convertvector(wide_clamp(high.x + 0.5f, 0, size), WideInt);
    Wide slope = (high.y - low.y) / wide_max(high.x - low.x, wide(1e-6f));
    WideInt is_off = sign > 0 ? ascends + 1 : -ascends;
    FOR_EACH_BIT (i, wide_bits(wanted & wide_int_less(first, end))) {
        add_crossings(
            tables, sheet, sides, crossings,
            (Crosser){{low.x[i], low.y[i]}, slope[i], {first[i], end[i]}, is_off[i], 0, 0});
    }
}

// The border runs straight on for `metres` from its loose end `at`: forwards, or backwards if
// `metres` is negative.
RARE void continue_border(const Tables *tables, const Sheet *sheet, Sides *sides, Vec at,
                          Vec facing, float metres) {
    Vec from = in_picture(sheet, at), along = turned(sheet, facing);
    for (int sign = 1; sign >= -1; sign -= 2) {
        float to = from.x + along.x * metres * sheet->per_metre;
        if (fabsf(along.x) > 1e-4f) {
            float slope = along.y / along.x;
            add_crossings(tables, sheet, sides, sign > 0 ? &sides->of_columns : &sides->of_rows,
                          (Crosser){from, slope,
                                    pixels_between(sheet, min_f(from.x, to), max_f(from.x, to)),
                                    (along.x > 0) != (sign > 0), from.x,
                                    CONTINUED_RATE * (1 + fabsf(slope))});
        }
        from = (Vec){from.y, from.x};
        along = (Vec){along.y, along.x};
    }
}

INLINE Vecs all_in_picture(const Sheet *sheet, Vecs off) {
    Vecs seen = vecs_seen_from(vecs(sheet->ego.facing), off);
    return (Vecs){sheet->anchor.x - seen.y * sheet->per_metre,
                  sheet->anchor.y - seen.x * sheet->per_metre};
}

// Writes the keys beside the pieces of border within `radius` of the picture's middle.
static void trace_border(Context *context, const DriveMap *map, const Sheet *sheet, Sides *sides,
                         float radius) {
    const Tables *tables = context->tables;
    Vecs ego = vecs(sheet->ego.at);
    Wide before = wide(-1), beyond = wide((float)sheet->size + 1);
    FOR_EACH_BLOCK (block, &map->border_tree, sheet->centre, radius) {
        prefetch_some(context);
        Vecs start = vecs_sub(vecs_load(block->ax, block->ay), ego);
        Vecs end = vecs_sub(vecs_load(block->bx, block->by), ego);
        Vecs middle = vecs_scale(vecs_add(start, end), wide(0.5f));
        WideInt on_storey = ARE_ON_STOREY(wide, vecs, &sheet->storey, middle, wide_load(block->z));
        Vecs a = all_in_picture(sheet, start), b = all_in_picture(sheet, end);
        WideInt wanted = on_storey &
                         wide_less(before, wide_min(wide_max(a.x, b.x), wide_max(a.y, b.y))) &
                         wide_less(wide_max(wide_min(a.x, b.x), wide_min(a.y, b.y)), beyond);
        if (wide_bits(wanted)) {
            cross_block(tables, sheet, sides, &sides->of_columns, a, b, wanted, 1);
            cross_block(tables, sheet, sides, &sides->of_rows, (Vecs){a.y, a.x}, (Vecs){b.y, b.x},
                        wanted, -1);
        }
        WideInt runs_on = (WideInt)wide_load(block->id) & (BORDER_RUNS_BACK | BORDER_RUNS_ON);
        FOR_EACH_BIT (i, wide_bits(on_storey & wide_int_less(wide_int(0), runs_on))) {
            Vec from = block_start(block, (unsigned)i), to = block_end(block, (unsigned)i);
            Vec facing = unit(sub(to, from), (Vec){1, 0});
            continue_border(tables, sheet, sides, from, facing, -border_runs_back(block->id[i]));
            continue_border(tables, sheet, sides, to, facing, border_runs_on(block->id[i]));
        }
    }
    write_keys(sides, &sides->of_rows);
    write_keys(sides, &sides->of_columns);
}

// Gives each key of a table the least that another line offers it.
static void spread_across_lines(int16_t *keys, int size, ptrdiff_t stride) {
    for (int16_t *top = keys; top < keys + size; top += KEYS_AT_ONCE) {
        int16_t *at = top;
        Keys least = *(Keys *)at;
#pragma GCC unroll 4
        for (int line = 1; line < size; line++) {
            at += stride;
            least = *(Keys *)at = keys_min(*(Keys *)at, least + KEYS_PER_PIXEL);
        }
#pragma GCC unroll 4
        for (int line = 1; line < size; line++) {
            at -= stride;
            least = *(Keys *)at = keys_min(*(Keys *)at, least + KEYS_PER_PIXEL);
        }
    }
}

// Gives each pixel the least key that any other offers it.
static void spread_keys(Sides *sides, int size) {
    ptrdiff_t stride = sides->stride;
    int16_t *by_columns = sides->by_columns, *by_rows = sides->memory + stride * stride;
    spread_across_lines(by_columns, size, stride);
    for (int row = 0; row < size; row += KEYS_AT_ONCE) {
        for (int column = 0; column < stride - KEYS_AT_ONCE; column += 8) {
            transpose_keys(by_rows + row * stride + column, by_columns + column * stride + row,
                           stride);
        }
    }
    spread_across_lines(by_rows, size, stride);
    sides->keys = by_rows;
}

// For a picture that no border crosses: whether its middle is on the road by the border's word.
RARE bool is_all_road(const DriveMap *map, const Sheet *sheet) {
    Level level = {sheet->storey.ground, LEVEL_GAP};
    Nearest edge = nearest_segment(&map->border_tree, sheet->centre, level, FAR);
    return (edge.away < FAR ? edge.left >= 0 : !map->lane_tree.levels) &&
           !is_beyond_border(map, sheet->centre, level.z);
}

static void draw_within_border(Context *context, const DriveMap *map, const Sheet *sheet,
                               Sides *sides) {
    int size = sheet->size, stride = raster_key_stride(size);
    sides->memory = context->scratch.raster_keys;
    // The pixels just outside the picture have keys too, which nothing reads.
    sides->keys = sides->by_columns = sides->memory + stride + KEYS_AT_ONCE;
    sides->stride = stride;
    sides->any_known = false;
    sides->of_rows.count = sides->of_columns.count = 0;
    sides->of_rows.line_step = sides->of_columns.pixel_step = 1;
    sides->of_rows.pixel_step = sides->of_columns.line_step = stride;
    for (int i = 0; i < (stride - KEYS_AT_ONCE + 3) * stride; i += KEYS_AT_ONCE) {
        *(Keys *)(sides->memory + i) = (Keys){0} + UNKNOWN_KEY;
    }
    trace_border(context, map, sheet, sides, sheet->radius);
    if (!sides->any_known) { // The road may still run on from where the map was cropped.
        trace_border(context, map, sheet, sides, sheet->radius + LONGEST_RUN_ON);
    }
    uint8_t *layer = sheet->pixels + layer_start(sheet, RASTER_surface);
    if (!sides->any_known) {
        memset(layer, is_all_road(map, sheet) ? SHADE_ROAD : 0, (size_t)(size * size));
        return;
    }
    spread_keys(sides, size);
    // What spills over a row's end is overwritten by the next row, or by the next layer.
    typedef uint8_t Shades __attribute__((vector_size(KEYS_AT_ONCE), aligned(1), may_alias));
    for (int row = 0; row < size; row++) {
        for (int column = 0; column < size; column += KEYS_AT_ONCE) {
            Keys keys = *(Keys *)(sides->keys + row * stride + column);
            *(Shades *)(layer + row * size + column) =
                __builtin_convertvector(((keys & 1) - 1) & SHADE_ROAD, Shades);
        }
    }
}

// A lane that is nearer than any edge has road around it, also where its own edges are missing.
RARE void pave_beside_lane(const DriveMap *map, const Sheet *sheet, const Sides *sides,
                           const RoadPiece *piece) {
    Vec at = in_picture(sheet, piece->pose.at), facing = turned(sheet, piece->pose.facing);
    float size = (float)sheet->size;
    if (min_f(at.x, at.y) < 0 || max_f(at.x, at.y) >= size) { // The keys cannot tell.
        Level level = {piece->z, LEVEL_GAP};
        Nearest edge = nearest_segment(&map->border_tree, piece->pose.at, level, 2 * sheet->radius);
        if (edge.away < FAR && edge.left >= 0) {
            return;
        }
    }
    float half = 0.5f * piece->length * sheet->per_metre;
    float paved = PAVED_BESIDE_LANE * sheet->per_metre;
    Vec reach = {half * fabsf(facing.x) + paved, half * fabsf(facing.y) + paved};
    Span columns = pixels_between(sheet, at.x - reach.x, at.x + reach.x);
    Span rows = pixels_between(sheet, at.y - reach.y, at.y + reach.y);
    typedef int16_t Few __attribute__((vector_size(2 * BROAD_WIDTH), aligned(2), may_alias));
    FOR_EACH_STRIP (strip, columns, rows) {
        BroadVecs seen =
            broad_vecs_seen_from(broad_vecs(facing), broad_vecs_sub(strip.centres, broad_vecs(at)));
        seen.x = broad_max(broad_abs(seen.x) - half, broad(0));
        Few keys = *(const Few *)(sides->keys + strip.row * sides->stride + strip.column);
        Broad border = broad_of_ints(__builtin_convertvector(keys, BroadInt)) / KEYS_PER_PIXEL;
        BroadMask near = broad_less(broad_vecs_norm(seen), broad_min(border, broad(paved)));
        paint(strip_pixels(sheet, RASTER_surface, &strip), broad_bits(strip.wanted & near), 0xFF,
              SHADE_ROAD);
    }
}

// A ray from a pixel inside a yard crosses its sides an odd number of times.
static void draw_yard(const DriveMap *map, const Sheet *sheet, const Yard *yard) {
    const Vec *corners = &map->yard_corners[yard->first_corner];
    Vec low = {FAR, FAR}, high = {-FAR, -FAR};
    for (int i = 0; i < yard->corner_count; i++) {
        Vec at = in_picture(sheet, corners[i]);
        low = (Vec){min_f(low.x, at.x), min_f(low.y, at.y)};
        high = (Vec){max_f(high.x, at.x), max_f(high.y, at.y)};
    }
    Span columns = pixels_between(sheet, low.x, high.x),
         rows = pixels_between(sheet, low.y, high.y);
    for (int column = columns.first; column < columns.end && rows.first < rows.end;
         column += BROAD_WIDTH) {
        Strip strip = strip_at(0, column, columns.end);
        uint16_t inside[DRIVE_MAX_RASTER_SIZE]; // For each row, a bit for each pixel of the strip.
        memset(inside + rows.first, 0, (size_t)(rows.end - rows.first) * sizeof *inside);
        Vec a = in_picture(sheet, corners[yard->corner_count - 1]);
        for (int i = 0; i < yard->corner_count; i++) {
            Vec b = in_picture(sheet, corners[i]);
            Span crossed = pixels_between(sheet, min_f(a.y, b.y), max_f(a.y, b.y));
            for (int row = crossed.first; row < crossed.end; row++) {
                float x = a.x + ((float)row + 0.5f - a.y) * ((b.x - a.x) / (b.y - a.y));
                inside[row] ^= (uint16_t)broad_bits(broad_less(strip.centres.x, broad(x)));
            }
            a = b;
        }
        for (strip.row = rows.first; strip.row < rows.end; strip.row++) {
            _Static_assert((SHADE_ROAD | SHADE_YARD) == SHADE_ROAD, "a road stays one");
            paint(strip_pixels(sheet, RASTER_surface, &strip),
                  inside[strip.row] & broad_bits(strip.wanted), SHADE_YARD, SHADE_YARD);
        }
    }
}

static void draw_yards(const DriveMap *map, const Sheet *sheet) {
    for (int i = 0; i < map->header.count.yards; i++) {
        const Yard *yard = &map->yards[i];
        Vec off = sub(yard->centre, sheet->centre);
        if (dot(off, off) < square(yard->radius + sheet->radius) &&
            is_on_storey(sheet, yard->centre, yard->z)) {
            draw_yard(map, sheet, yard);
        }
    }
}

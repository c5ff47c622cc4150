// Drawing lines and boxes into the layers of one agent's picture.
//
// A place in the picture is in pixels from its top left corner, with x to the right and y down. So
// the centre of a pixel is half a unit beyond its column and its row. Ahead of the agent is up.

#define MOST_LINES 128 // So many lines are collected before they become dots,
#define MOST_DOTS 512  // and so many dots before they are drawn.
// So many entries of a list are read before any is acted on, so that no read waits for a write.
#define BATCH 8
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

// A line has a dot at its start, and one after each of its steps.
enum { LINE_X, LINE_Y, LINE_STEP_X, LINE_STEP_Y, LINE_STEPS, LINE_PEN, LINE_FIELDS };

typedef struct Sheet {
    uint8_t *pixels; // [RASTER_LAYER_COUNT, size, size]
    int size;
    float per_metre;
    Pose ego;
    Vec anchor;   // Where the agent is in the picture.
    Vec centre;   // Where the middle of the picture is on the map.
    float radius; // Metres from there to its corners.
    Storey storey;
    int line_count;
    float lines[LINE_FIELDS]
               [MOST_LINES + 2 * MAX_VECTOR_WIDTH]; // A pen has the bits of an integer.
} Sheet;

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

// A dot is an offset into `pixels` and a shade. Where lines overlap, the brightest shows.
INLINE void draw_dots(uint8_t *pixels, uint32_t *dots, uint32_t *end) {
    memset(end, 0, BATCH * sizeof *end); // A black dot changes nothing.
    for (; dots < end; dots += BATCH) {
        uint32_t batch[BATCH];
        for (int i = 0; i < BATCH; i++) {
            batch[i] = dots[i];
        }
        for (int i = 0; i < BATCH; i++) {
            uint32_t offset = batch[i] >> 8, shade = batch[i] & 0xFF, old = pixels[offset];
            pixels[offset] = (uint8_t)(old > shade ? old : shade);
        }
    }
}

// Each element of a vector walks along one of the lines that were collected.
static void draw_lines(Context *context, Sheet *sheet) {
    uint32_t dots[MOST_DOTS + 2 * MAX_VECTOR_WIDTH], *end = dots;
    const Tables *tables = context->tables;
    Broad size = broad((float)sheet->size);
    int count = sheet->line_count, stride = sheet->size;
    for (int field = 0; field < LINE_FIELDS; field++) {
        broad_store(sheet->lines[field] + count, broad(-1));
    }
    for (int first = 0; first < count; first += BROAD_WIDTH) {
        Broad line[LINE_FIELDS], taken = broad(0);
        for (int field = 0; field < LINE_FIELDS; field++) {
            line[field] = broad_load(sheet->lines[field] + first);
        }
        prefetch_some(context);
        Broad dot_count = line[LINE_STEPS] + broad(1);
        for (BroadMask going; broad_bits(going = broad_less(taken, dot_count)); taken += broad(1)) {
            Broad x = line[LINE_X] + line[LINE_STEP_X] * taken;
            Broad y = line[LINE_Y] + line[LINE_STEP_Y] * taken;
            BroadMask shown = going & broad_less(broad(0), x) & broad_less(x, size) &
                              broad_less(broad(0), y) & broad_less(y, size);
            BroadInt column = __builtin_convertvector(broad_keep(shown, x), BroadInt);
            BroadInt row = __builtin_convertvector(broad_keep(shown, y), BroadInt);
            BroadInt placed = ((row * stride + column) << 8) + (BroadInt)line[LINE_PEN];
            broad_store(end, broad_pack(tables, shown, (Broad)placed));
            end += count_bits(broad_bits(shown));
            if (end > dots + MOST_DOTS) {
                draw_dots(sheet->pixels, dots, end);
                end = dots;
            }
        }
    }
    draw_dots(sheet->pixels, dots, end);
    sheet->line_count = 0;
}

// The pen of a line: its layer and its shade, in the form of a dot.
INLINE int32_t pen_of(const Sheet *sheet, int layer, int shade) {
    return layer_start(sheet, layer) << 8 | shade;
}

// Adds those of some lines that are `wanted`. Each is one pixel wide.
INLINE void add_lines(Context *context, Sheet *sheet, BroadMask wanted, BroadVecs start,
                      BroadVecs along, BroadInt pen) {
    Broad longest = broad_max(broad_abs(along.x), broad_abs(along.y));
    Broad steps = broad_of_ints(broad_truncate(broad_min(longest, broad(LONGEST_LINE))) + 1);
    BroadVecs step = broad_vecs_scale(along, 1 / steps);
    Broad line[LINE_FIELDS] = {start.x, start.y, step.x, step.y, steps, (Broad)pen};
    const Tables *tables = context->tables;
    int count = sheet->line_count;
    for (int field = 0; field < LINE_FIELDS; field++) {
        line[field] = broad_pack(tables, wanted, line[field]);
    }
    for (int field = 0; field < LINE_FIELDS; field++) {
        broad_store(sheet->lines[field] + count, line[field]);
    }
    sheet->line_count = count + (int)count_bits(broad_bits(wanted));
    if (sheet->line_count > MOST_LINES) {
        draw_lines(context, sheet);
    }
}

// One line, between two places in the picture.
INLINE void add_line(Context *context, Sheet *sheet, Vec from, Vec to, int32_t pen) {
    add_lines(context, sheet, broad_int_less(BROAD_INDICES, broad_int(1)), broad_vecs(from),
              broad_vecs(sub(to, from)), broad_int(pen));
}

// `chosen` has a bit for each pixel from `pixels` on. Those get the bits of `shade` that are in
// `planes`. Others up to a vector's width are written back as they were.
INLINE void paint(uint8_t *pixels, unsigned chosen, uint8_t planes, uint8_t shade) {
    const uint64_t ones = 0x0101010101010101;
    for (int first = 0; first < BROAD_WIDTH; first += 8) {
        uint64_t own_bits = (chosen >> first & 0xFF) * ones & 0x8040201008040201, eight;
        uint64_t changed = ((own_bits + 0x7F * ones) >> 7 & ones) * planes;
        memcpy(&eight, pixels + first, sizeof eight);
        eight ^= (eight ^ shade * ones) & changed;
        memcpy(pixels + first, &eight, sizeof eight);
    }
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
    uint8_t *pixels = sheet->pixels + layer_start(sheet, first_layer);
    int size = sheet->size;
    FOR_EACH_STRIP (strip, columns, rows) {
        BroadVecs seen =
            broad_vecs_seen_from(broad_vecs(facing), broad_vecs_sub(strip.centres, broad_vecs(at)));
        BroadMask inside = strip.wanted & broad_less(broad_abs(seen.x), broad(half.x)) &
                           broad_less(broad_abs(seen.y), broad(half.y));
        for (int i = 0; i < layers; i++) {
            paint(pixels + (i * size + strip.row) * size + strip.column, broad_bits(inside), 0xFF,
                  shades[i]);
        }
    }
}

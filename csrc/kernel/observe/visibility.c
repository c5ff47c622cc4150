// Which objects an actor can see: those of which any part is in its field of view, and not behind
// a vehicle. It looks from its centre, and the test is exact in the plane for boxes that are apart.
//
// Each box fills an arc of bearings. The arcs are sorted by their starts, counter-clockwise from
// straight behind the viewer, and one that reaches across there is listed twice, a turn apart. Each
// is then compared with its neighbours in the list, to find how far it is covered without a gap.

// Bearings are whole numbers, with so many to a turn. One step is at most 2.4 mm at 50 m.
#define TURN_BITS 18
#define TURN (1 << TURN_BITS)
#define DEAD_AHEAD (TURN + 8) // The viewer's heading has this bearing, so that all are positive.
#define ARC_SLACK 2   // A vehicle hides this many steps more, so two that touch leave no gap.
#define INDEX_BITS 12 // A sorting key holds an arc's start, and below that so much of its index.

// An arc's chord joins the ends of the box's outline. It lies within the box, so that of two boxes
// the one with the nearer chord is in front. Each member has an entry for each arc.
typedef struct Arcs {
    float *x, *y;               // The chord starts at this point of the viewer's frame.
    float *normal_x, *normal_y; // This vector is at right angles to it, away from the viewer.
    float *from;                // This bearing includes the slack.
    float *to;                  // So does this one, which is negated for an arc that hides nothing.
} Arcs;

// The lists of one viewer, in the scratch memory.
typedef struct Sightlines {
    Arcs found;      // These and the next three are in the order of `scratch.near`.
    float *distance; // This is the square of the distance to the box's centre.
    int32_t *is_vehicle, *is_visible;
    int32_t *listed, *keys, *ranks; // An entry of `listed` is twice an index, plus 1 for a repeat.
    Arcs sorted;                    // These and the next three are in the order of the starts.
    int32_t *entry;                 // This is the entry of `listed`.
    float *reach;                   // No arc up to this one hides anything beyond this bearing.
    float *open;                    // The arc is visible if this is 0 or more.
} Sightlines;

_Static_assert(sizeof(Sightlines) / sizeof(float *) * 2 * sizeof(float) <= ARC_BYTES,
               "the scratch memory holds two entries of each list for each slot");

// Each list has room for two entries an object, and for a vector before and after those.
INLINE void *next_list(float **memory, int objects) {
    float *list = *memory + BROAD_WIDTH;
    *memory += 2 * ((size_t)objects / BROAD_WIDTH + 2) * BROAD_WIDTH;
    return list;
}

INLINE Arcs next_arcs(float **memory, int objects) {
    Arcs arcs;
    arcs.x = next_list(memory, objects);
    arcs.y = next_list(memory, objects);
    arcs.normal_x = next_list(memory, objects);
    arcs.normal_y = next_list(memory, objects);
    arcs.from = next_list(memory, objects);
    arcs.to = next_list(memory, objects);
    return arcs;
}

INLINE Sightlines lay_out_sightlines(float *memory, int objects) {
    Sightlines lines;
    lines.found = next_arcs(&memory, objects);
    lines.distance = next_list(&memory, objects);
    lines.is_vehicle = next_list(&memory, objects);
    lines.is_visible = next_list(&memory, objects);
    lines.listed = next_list(&memory, objects);
    lines.keys = next_list(&memory, objects);
    lines.ranks = next_list(&memory, objects);
    lines.sorted = next_arcs(&memory, objects);
    lines.entry = next_list(&memory, objects);
    lines.reach = next_list(&memory, objects);
    lines.open = next_list(&memory, objects);
    return lines;
}

// The steps from the heading to a point. They grow with the angle, though not evenly, and opposite
// points are half a turn apart.
INLINE BroadInt steps_to(BroadVecs point) {
    Broad ahead = point.y / (broad_abs(point.x) + broad_abs(point.y) + 1e-20f);
    Broad quarters =
        broad_select(broad_less(point.x, broad(0)), broad_flip(broad(2), point.y) - ahead, ahead);
    return __builtin_convertvector(broad_clamp(quarters, -2, 2) * (TURN / 4), BroadInt);
}

// The same direction, from -TURN / 2 up to TURN / 2.
INLINE BroadInt wrapped(BroadInt steps) {
    return (BroadInt)((BroadUnsigned)steps << (32 - TURN_BITS)) >> (32 - TURN_BITS);
}

// Fills a vector of arcs from `first` on. A box on another level gets a chord that is behind
// nothing. So does one around the viewer, whose arc is dead ahead.
INLINE void find_arcs(const Viewer *viewer, const Scratch *scratch, const Sightlines *lines,
                      int first) {
    const Arcs *arcs = &lines->found;
    SeenBoxes boxes = see_boxes(viewer, scratch->crowd.bodies, scratch->near + first);
    Outlines outlines = outlines_of(&boxes);
    BroadMask swap = broad_int_less(outlines.clockwise, broad_int(0));
    BroadVecs a = {broad_select(swap, outlines.b.x, outlines.a.x),
                   broad_select(swap, outlines.b.y, outlines.a.y)};
    BroadVecs b = {broad_select(swap, outlines.a.x, outlines.b.x),
                   broad_select(swap, outlines.a.y, outlines.b.y)};
    BroadMask is_outside = outlines.sees_end | outlines.sees_flank;
    BroadMask has_chord = is_outside & on_level(viewer, boxes.centre, boxes.z);
    BroadMask hides =
        has_chord & broad_int_less(broad_int(0), (BroadInt)broad_load(lines->is_vehicle + first));
    // Rounding may take a width a little below 0, or a little above half a turn.
    BroadInt end = steps_to(b), width = wrapped(end - steps_to(a) - TURN / 4) + TURN / 4;
    Broad to = broad_keep(is_outside, broad_of_ints(wrapped(end + ARC_SLACK))) + DEAD_AHEAD;
    Broad span = broad_keep(is_outside, broad_clamp(broad_of_ints(width), 0, TURN / 2));
    broad_store(arcs->from + first, to - span - 2 * ARC_SLACK);
    broad_store(arcs->to + first, broad_select(hides, to, -to));
    broad_store(arcs->x + first, broad_keep(has_chord, a.x));
    broad_store(arcs->y + first, broad_keep(has_chord, a.y));
    broad_store(arcs->normal_x + first, broad_keep(has_chord, b.y - a.y));
    broad_store(arcs->normal_y + first, broad_keep(has_chord, a.x - b.x));
    broad_store(lines->distance + first, broad_vecs_dot(boxes.centre, boxes.centre));
    broad_store(lines->is_visible + first, (Broad)broad_int(0));
}

// Lists each arc, and again if it starts before the sweep does. Returns the number of entries.
INLINE int list_arcs(const Tables *tables, const Sightlines *lines, int count) {
    int total = 0;
    for (int first = 0; first < count; first += BROAD_WIDTH) {
        BroadInt start = __builtin_convertvector(broad_load(lines->found.from + first), BroadInt);
        BroadInt index = BROAD_INDICES + first;
        BroadInt key = start << INDEX_BITS | (index & ((1 << INDEX_BITS) - 1));
        broad_store(lines->listed + total, (Broad)(2 * index));
        broad_store(lines->keys + total, (Broad)key);
        total += min_i(count - first, BROAD_WIDTH);
        BroadMask is_early = broad_int_less(start, broad_int(DEAD_AHEAD - TURN / 2)) &
                             broad_int_less(index, broad_int(count));
        BroadUnsigned later = (BroadUnsigned)key + (TURN << INDEX_BITS);
        broad_store(lines->listed + total, broad_pack(tables, is_early, (Broad)(2 * index + 1)));
        broad_store(lines->keys + total, broad_pack(tables, is_early, (Broad)later));
        total += (int)count_bits(broad_bits(is_early));
    }
    return total;
}

// Two keys can be equal only among thousands of objects. The earlier entry then comes first.
RARE void part_equal_keys(const int32_t *keys, int count, int32_t *ranks) {
    for (int i = 0; i < count; i++) {
        for (int k = 0; k < i; k++) {
            ranks[i] += keys[k] == keys[i];
        }
    }
}

// A vector of arcs that meet no other.
INLINE void pad_arcs(const Sightlines *lines, int first) {
    const Arcs *arcs = &lines->sorted;
    float *const lists[] = {arcs->x,        arcs->y,  arcs->normal_x,
                            arcs->normal_y, arcs->to, lines->reach};
    for (int k = 0; k < COUNT(lists); k++) {
        broad_store(lists[k] + first, broad(0));
    }
    broad_store(arcs->from + first, broad(FAR));
}

INLINE void sort_arcs(const Sightlines *lines, int total) {
    const Arcs *found = &lines->found, *sorted = &lines->sorted;
    if (!rank_keys(lines->keys, (size_t)total, lines->ranks)) {
        part_equal_keys(lines->keys, total, lines->ranks);
    }
    for (int i = 0; i < total; i++) {
        lines->entry[lines->ranks[i]] = lines->listed[i];
    }
    pad_arcs(lines, -BROAD_WIDTH);
    pad_arcs(lines, total);
    float reach = 0;
    for (int i = 0; i < total; i++) {
        int arc = lines->entry[i] >> 1;
        float turns = (const float[]){0, TURN}[lines->entry[i] & 1];
        float to = found->to[arc] + copysignf(turns, found->to[arc]);
        sorted->x[i] = found->x[arc];
        sorted->y[i] = found->y[arc];
        sorted->normal_x[i] = found->normal_x[arc];
        sorted->normal_y[i] = found->normal_y[arc];
        sorted->from[i] = found->from[arc] + turns;
        sorted->to[i] = to;
        lines->reach[i] = reach = max_f(reach, to);
    }
}

// For pairs of arcs that overlap, it is positive where the later one's chord is behind the earlier
// one's, and negative where it is in front. The ray through the later start meets both.
INLINE Broad depth_between(const Arcs *arcs, int earlier, int later) {
    BroadVecs off = broad_vecs_sub(broad_vecs_load(arcs->x + later, arcs->y + later),
                                   broad_vecs_load(arcs->x + earlier, arcs->y + earlier));
    return broad_vecs_dot(broad_vecs_load(arcs->normal_x + earlier, arcs->normal_y + earlier), off);
}

// Sets `open` for a vector of sorted arcs. The field of view reaches `edge` steps to either side.
INLINE void sweep_arcs(const Sightlines *lines, int first, float edge, bool occlusion) {
    const Arcs *arcs = &lines->sorted;
    Broad covered = broad_max(broad_load(arcs->from + first) + ARC_SLACK, broad(DEAD_AHEAD - edge));
    Broad end = broad_abs(broad_load(arcs->to + first)) - ARC_SLACK;
    Broad beyond = broad_min(end, broad(DEAD_AHEAD + edge)) + 1;
    // A vehicle that starts earlier covers the arc up to its own end.
    for (int other = first - 1; occlusion; other--) {
        Broad reach = broad_load(lines->reach + other);
        if (!broad_bits(broad_less(covered, broad_min(reach, beyond)))) {
            break;
        }
        BroadMask is_behind = broad_less(broad(0), depth_between(arcs, other, first));
        covered = broad_max(covered, broad_keep(is_behind, broad_load(arcs->to + other)));
    }
    // One that starts later does so only if it starts in what is covered by then.
    for (int other = first + 1; occlusion; other++) {
        BroadMask goes_on =
            broad_less(broad_load(arcs->from + other), covered) & broad_less(covered, beyond);
        if (!broad_bits(goes_on)) {
            break;
        }
        BroadMask is_behind = broad_less(depth_between(arcs, first, other), broad(0));
        covered = broad_max(covered, broad_keep(goes_on & is_behind, broad_load(arcs->to + other)));
    }
    broad_store(lines->open + first, beyond - 1 - covered);
}

// The left edge of the field of view, as a direction in the viewer's frame.
INLINE Vec edge_of_view(const DriveConfig *config) {
    Vecs halfway = small_turn(wide((360 - config->blind_angle) * (float)(PI / 720)));
    Vec half = {halfway.x[0], halfway.y[0]};
    return (Vec){square(half.x) - square(half.y), fabsf(2 * half.x * half.y)};
}

// Of the `count` objects in `scratch.near`, it keeps the visible whose centres are within `range`.
// Those to hide them are taken from the same list. Their squared distances go to `near_key`.
static int keep_visible(const Context *context, const World *world, int slot, int count,
                        float range) {
    const DriveConfig *config = context->config;
    const Tables *tables = context->tables;
    const Scratch *scratch = &context->scratch;
    const Actor *actor = &world->actors[slot];
    const Sightlines lines = lay_out_sightlines(scratch->arcs, count);
    int32_t *near = scratch->near;
    broad_store(near + count, (Broad)broad_int(slot));
    for (int i = 0; i < count; i++) {
        lines.is_vehicle[i] = type_of(context, world, near[i]) == DRIVE_VEHICLE;
    }
    Viewer viewer = viewer_of(actor, actor->body.z, 1);
    for (int first = 0; first < count; first += BROAD_WIDTH) {
        find_arcs(&viewer, scratch, &lines, first);
    }
    int total = list_arcs(tables, &lines, count);
    sort_arcs(&lines, total);
    int edge = config->blind_angle > 0 ? steps_to(broad_vecs(edge_of_view(config)))[0] : TURN / 2;
    for (int first = 0; first < total; first += BROAD_WIDTH) {
        sweep_arcs(&lines, first, (float)edge, config->occlusion);
    }
    for (int i = 0; i < total; i++) {
        lines.is_visible[lines.entry[i] >> 1] |= lines.open[i] >= 0;
    }

    int kept = 0;
    for (int first = 0; first < count; first += BROAD_WIDTH) {
        Broad distance = broad_load(lines.distance + first);
        BroadMask keep =
            broad_int_less(broad_int(0), (BroadInt)broad_load(lines.is_visible + first)) &
            broad_less(distance, broad(square(range))) &
            broad_int_less(BROAD_INDICES + first, broad_int(count));
        broad_store(near + kept, broad_pack(tables, keep, broad_load(near + first)));
        broad_store(scratch->near_key + kept, broad_pack(tables, keep, distance));
        kept += (int)count_bits(broad_bits(keep));
    }
    return kept;
}

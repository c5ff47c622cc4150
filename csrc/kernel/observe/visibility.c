// Which objects an actor can see: those of which any part is in its field of view, and not behind
// a vehicle. It looks from its centre, and the test is exact in the plane.
//
// Each box fills an arc of bearings. A sweep goes counter-clockwise over the vehicles' arcs, and
// notes for each object how much of its own arc is covered, without a gap, from its start on.

// Bearings are whole numbers, with so many to a turn. One step is at most 2.4 mm at 50 m.
#define TURN_BITS 18
#define TURN (1 << TURN_BITS)
#define ARC_SLACK                                                                                  \
    2.0f // A vehicle hides this many steps more, so none can see between two that touch.
#define INDEX_BITS 13 // A vehicle's sorting key holds its arc's start, and below that its index.

typedef uint32_t BroadUnsigned __attribute__((vector_size(sizeof(Broad))));

// A vector of objects. The chord from `a` to `b` lies within the box and spans the same arc, so
// that of two boxes the one with the nearer chord is in front.
typedef struct Arcs {
    BroadVecs a, b;
    BroadVecs normal; // It points away from the viewer,
    Broad depth;      // and gives this with every point of the chord.
    BroadInt start;   // It is below -TURN / 2 if the arc reaches round the viewer's back.
    Broad width;
    Broad distance; // The square of the centre's.
    BroadMask is_level, is_outside;
} Arcs;

_Static_assert(sizeof(Arcs) <= ARC_BYTES * BROAD_WIDTH, "the scratch memory holds the arcs");

// It grows with the angle, though not evenly, and opposite points are half a turn apart.
INLINE BroadInt bearing_of(BroadVecs point) {
    Broad ahead = point.y / (broad_abs(point.x) + broad_abs(point.y) + 1e-20f);
    Broad quarters =
        broad_select(broad_less(point.x, broad(0)), broad_flip(broad(2), point.y) - ahead, ahead);
    return __builtin_convertvector(broad_clamp(quarters, -2, 2) * (TURN / 4), BroadInt);
}

// The same bearing, from -TURN / 2 up to TURN / 2.
INLINE BroadInt wrapped(BroadInt bearing) {
    return (BroadInt)((BroadUnsigned)bearing << (32 - TURN_BITS)) >> (32 - TURN_BITS);
}

INLINE Broad as_floats(BroadInt numbers) {
    return __builtin_convertvector(numbers, Broad);
}

INLINE void find_arcs(const Viewer *viewer, Body *bodies, const int32_t *slots, Arcs *arcs) {
    SeenBoxes boxes = see_boxes(viewer, bodies, slots);
    Outlines outlines = outlines_of(&boxes);
    BroadMask swap = broad_int_less(outlines.clockwise, broad_int(0));
    BroadVecs a = {broad_select(swap, outlines.b.x, outlines.a.x),
                   broad_select(swap, outlines.b.y, outlines.a.y)};
    BroadVecs b = {broad_select(swap, outlines.a.x, outlines.b.x),
                   broad_select(swap, outlines.a.y, outlines.b.y)};
    // Rounding may take a width a little below 0, or a little above half a turn.
    BroadInt end = bearing_of(b), width = wrapped(end - bearing_of(a) - TURN / 4) + TURN / 4;
    arcs->a = a;
    arcs->b = b;
    arcs->normal = (BroadVecs){b.y - a.y, a.x - b.x};
    arcs->depth = broad_vecs_dot(arcs->normal, a);
    arcs->start = end - width;
    arcs->width = broad_max(as_floats(width), broad(0));
    arcs->distance = broad_vecs_dot(boxes.centre, boxes.centre);
    arcs->is_outside = outlines.sees_end | outlines.sees_flank;
    arcs->is_level = on_level(viewer, boxes.centre, boxes.z);
}

// Lists in `order` the vehicles that hide things, by the start of their arcs, and counts them.
INLINE int sort_vehicles(const Context *context, const World *world, const Arcs *arcs, int count,
                         int32_t *order) {
    const Scratch *scratch = &context->scratch;
    int32_t *keys = scratch->near_key, *ranks = scratch->near_rank;
    int found = 0;
    count = min_i(count, 1 << INDEX_BITS);
    for (int first = 0; first < count; first += BROAD_WIDTH, arcs++) {
        BroadInt key =
            (BroadInt)((BroadUnsigned)arcs->start << INDEX_BITS) | (BROAD_INDICES + first);
        unsigned hides = broad_bits(arcs->is_outside & arcs->is_level);
        for (int i = 0; i < min_i(count - first, BROAD_WIDTH); i++) {
            keys[found] = key[i];
            found +=
                hides >> i & (type_of(context, world, scratch->near[first + i]) == DRIVE_VEHICLE);
        }
    }
    rank_keys(keys, (size_t)found, ranks);
    for (int i = 0; i < found; i++) {
        order[ranks[i]] = keys[i] & ((1 << INDEX_BITS) - 1);
    }
    return found;
}

// Extends what is `covered` of each arc by another, if that starts in the part covered so far.
INLINE Broad cover(const Arcs *arcs, Broad covered, BroadMask applies, int32_t start, float width) {
    Broad from = as_floats(wrapped(start - arcs->start));
    Broad to = broad_keep(applies, from + (width + ARC_SLACK));
    return broad_select(broad_less(from - ARC_SLACK, covered), broad_max(covered, to), covered);
}

// Of two chords that do not cross, one lies wholly to one side of the other's line.
INLINE Broad cover_by_vehicle(const Arcs *all, int first, Broad covered, int vehicle) {
    const Arcs *arcs = &all[first / BROAD_WIDTH], *own = &all[(unsigned)vehicle / BROAD_WIDTH];
    unsigned i = (unsigned)vehicle % BROAD_WIDTH;
    BroadVecs a = broad_vecs((Vec){own->a.x[i], own->a.y[i]}),
              b = broad_vecs((Vec){own->b.x[i], own->b.y[i]}),
              normal = broad_vecs((Vec){own->normal.x[i], own->normal.y[i]});
    Broad nearest = broad_min(broad_vecs_dot(normal, arcs->a), broad_vecs_dot(normal, arcs->b));
    Broad furthest = broad_max(broad_vecs_dot(arcs->normal, a), broad_vecs_dot(arcs->normal, b));
    BroadMask is_behind =
        broad_less(broad(own->depth[i]), nearest) | broad_less(furthest, arcs->depth);
    BroadMask applies =
        broad_and_unequal(is_behind & arcs->is_level, BROAD_INDICES + first, broad_int(vehicle));
    return cover(arcs, covered, applies, own->start[i], own->width[i]);
}

// The left edge of the field of view, as a direction in the viewer's frame.
INLINE Vec edge_of_view(const DriveConfig *config) {
    Vecs halfway = small_turn(wide((360 - config->blind_angle) * (float)(PI / 720)));
    Vec half = {halfway.x[0], halfway.y[0]};
    return (Vec){square(half.x) - square(half.y), fabsf(2 * half.x * half.y)};
}

typedef struct Sweep {
    const Arcs *arcs;
    const int32_t *vehicles; // Indices of arcs, in the order of the sweep.
    int vehicle_count;
    int32_t edge;        // The bearing of the left edge of the field of view.
    bool has_blind_spot; // It is swept as two arcs, which meet behind the viewer.
} Sweep;

// Which of a vector of objects are visible.
INLINE BroadMask sweep_arcs(const Sweep *sweep, int first) {
    const Arcs *arcs = &sweep->arcs[first / BROAD_WIDTH];
    BroadMask all = broad_less(broad(0), broad(1));
    float blind = (float)(TURN / 2 - sweep->edge) - 2 * ARC_SLACK;
    int32_t left = sweep->edge + (int)ARC_SLACK + 1, right = -TURN / 2;
    Broad covered = broad(0);
    if (sweep->has_blind_spot) {
        covered = cover(arcs, covered, all, right, blind);
    }
    for (int round = 0; round < 2; round++) {
        for (int k = 0; k < sweep->vehicle_count; k++) {
            covered = cover_by_vehicle(sweep->arcs, first, covered, sweep->vehicles[k]);
        }
        if (sweep->has_blind_spot) {
            covered = cover(arcs, cover(arcs, covered, all, left, blind), all, right, blind);
        }
        // The sweep starts behind the viewer, so an arc that reaches round there may need another.
        if (!broad_bits(broad_int_less(arcs->start, broad_int(right)) &
                        broad_less(broad(0), covered) & broad_less(covered, arcs->width + 1.0f))) {
            break;
        }
    }
    return broad_less(broad_keep(arcs->is_outside, covered), arcs->width + 1.0f);
}

// Of the `count` objects in `scratch.near`, it keeps the visible whose centres are within `range`.
// Those to hide them are taken from the same list. Their squared distances go to `near_key`.
static int keep_visible(const Context *context, const World *world, int slot, int count,
                        float range) {
    const DriveConfig *config = context->config;
    const Scratch *scratch = &context->scratch;
    const Actor *actor = &world->actors[slot];
    Viewer viewer = viewer_of(actor, actor->body.z, 1);
    Arcs *arcs = scratch->arcs;
    int32_t *near = scratch->near;
    broad_store(near + count, (Broad)broad_int(slot));
    for (int first = 0; first < count; first += BROAD_WIDTH) {
        find_arcs(&viewer, scratch->crowd.bodies, near + first, &arcs[first / BROAD_WIDTH]);
    }
    Sweep sweep = {arcs, scratch->arc_order, .has_blind_spot = config->blind_angle > 0};
    if (config->occlusion) {
        sweep.vehicle_count = sort_vehicles(context, world, arcs, count, scratch->arc_order);
    }
    if (sweep.has_blind_spot) {
        sweep.edge = bearing_of(broad_vecs(edge_of_view(config)))[0];
    }
    int kept = 0;
    for (int first = 0; first < count; first += BROAD_WIDTH) {
        Broad distance = arcs[first / BROAD_WIDTH].distance;
        BroadMask keep = sweep_arcs(&sweep, first) & broad_less(distance, broad(square(range))) &
                         broad_int_less(BROAD_INDICES + first, broad_int(count));
        broad_store(near + kept, broad_pack(context->tables, keep, broad_load(near + first)));
        broad_store(scratch->near_key + kept, broad_pack(context->tables, keep, distance));
        kept += (int)count_bits(broad_bits(keep));
    }
    return kept;
}

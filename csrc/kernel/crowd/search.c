// Finding members of the crowd. Each search lists slots in `scratch.near`, in ascending order, and
// leaves out the one who asks.

typedef enum SearchKind {
    CENTRE_IN_CIRCLE, // also lists the bits of the squared distances, which sort as those do
    BODY_IN_CIRCLE,   // any part of it may have been there during the last step
    BODY_IN_SIGHT,    // the same, with the bits of the squared distances
    BODY_IN_HULL,
} SearchKind;

// Copies of all that the loop needs, which its stores could otherwise be taken to change.
typedef struct Search {
    SearchKind kind;
    Hull hull; // a circle has only the centre
    float radius;
    BroadInt
        own_base; // in each element, the first slot of a block that has the asker in that element
    const Tables *tables;
    const float *x, *y, *reach;
    int32_t *near, *keys;
    size_t count;
} Search;

// `base` is `first` in every element.
INLINE void search_block(Search *search, size_t first, BroadInt base) {
    Hull hull = search->hull;
    BroadVecs off = broad_vecs_sub(broad_vecs(hull.pose.at),
                                   broad_vecs_load(search->x + first, search->y + first));
    Broad away = broad_vecs_dot(off, off), range = broad(square(search->radius));
    if (search->kind == BODY_IN_HULL) {
        BroadVecs seen = broad_vecs_seen_from(broad_vecs(hull.pose.facing), off);
        away = broad_max(broad_abs(seen.x) - hull.half.x, broad_abs(seen.y) - hull.half.y);
        range = broad_load(search->reach + first);
    } else if (search->kind != CENTRE_IN_CIRCLE) {
        range = broad_load(search->reach + first) + search->radius;
        range *= range;
    }
    BroadMask found = broad_and_unequal(broad_less(away, range), base, search->own_base);
    if (search->kind == BODY_IN_HULL && !broad_bits(found)) { // as nearly always
        return;
    }
    broad_store(search->near + search->count,
                (Broad)(broad_positions(search->tables, found) + base));
    if (search->kind == CENTRE_IN_CIRCLE || search->kind == BODY_IN_SIGHT) {
        broad_store(search->keys + search->count, broad_pack(search->tables, found, away));
    }
    search->count += count_bits(broad_bits(found));
}

INLINE int search_crowd(const Context *context, int self, SearchKind kind, Hull hull,
                        float radius) {
    const Scratch *scratch = &context->scratch;
    const Crowd *crowd = &scratch->crowd;
    Search search = {kind,     hull,     radius,       self - BROAD_INDICES, context->tables,
                     crowd->x, crowd->y, crowd->reach, scratch->near,        scratch->near_key,
                     0};
    if (scratch->strips.words) {
        const Strips strips = scratch->strips;
        Square square = square_around(&strips, hull.pose.at, radius);
        for (int word = 0; word < strips.words; word += BROAD_WIDTH) {
            FOR_EACH_BIT (vector, vectors_in_square(&strips, square, word)) {
                int first = 64 * word + (int)vector * BROAD_WIDTH;
                search_block(&search, (size_t)first, broad_int(first));
            }
        }
    } else {
        BroadInt base = {0};
        for (size_t first = 0, end = (size_t)crowd->count; first < end; first += BROAD_WIDTH) {
            search_block(&search, first, base);
            base += BROAD_WIDTH;
        }
    }
    return (int)search.count;
}

INLINE int find_centres(const Context *context, int self, Vec at, float radius) {
    return search_crowd(context, self, CENTRE_IN_CIRCLE, (Hull){.pose.at = at}, radius);
}

INLINE int find_near(const Context *context, int self, Vec at, float radius) {
    return search_crowd(context, self, BODY_IN_CIRCLE, (Hull){.pose.at = at}, radius);
}

INLINE int find_in_sight(const Context *context, int self, Vec at, float radius) {
    return search_crowd(context, self, BODY_IN_SIGHT, (Hull){.pose.at = at}, radius);
}

INLINE int find_in_hull(const Context *context, int self, Hull hull) {
    hull.half = add(hull.half, (Vec){0.02f, 0.02f}); // for rounding, far from the map's centre
    return search_crowd(context, self, BODY_IN_HULL, hull, hull.half.x + hull.half.y);
}

// The bodies in a vector of slots, field by field: the four of the pose, and the four that follow.
INLINE void load_bodies(Body *bodies, const int32_t *slots, Wide pose[4], Wide rest[4]) {
    void *listed[VECTOR_WIDTH];
    for (int i = 0; i < VECTOR_WIDTH; i++) {
        listed[i] = &bodies[slots[i]];
    }
    load_fields(listed, offsetof(Body, pose), pose);
    load_fields(listed, offsetof(Body, speed), rest);
}

// Visits the slots that a search finds.
#define FOR_EACH_FOUND(slot, context, search)                                                      \
    for (int slot##_count = (search), slot##_index = 0, slot;                                      \
         slot##_index < slot##_count && (slot = (context)->scratch.near[slot##_index], 1);         \
         slot##_index++)

// The vector observation: partners and road pieces, each one record turned into the ego's frame.

// A record lies in memory as its slot does in the observation.
_Static_assert(offsetof(Body, speed) == PARTNER_speed * sizeof(float) &&
                   offsetof(Body, length) == PARTNER_length * sizeof(float) &&
                   offsetof(RoadPiece, length) == ROAD_length * sizeof(float) &&
                   offsetof(RoadPiece, is_lane) == ROAD_is_lane * sizeof(float),
               "features.h follows map.h");

#define INVERSE_SCALE(block, feature, scale, sign) 1.0f / scale,

typedef struct Frame {
    Wide origin, straight, crossed;
} Frame;

// Records start with a position and a direction and end with z.
// The factors are negated because the record is subtracted, which lets it come straight from
// memory. Directions are shrunk by a hair, so that rounding cannot take them past 1.
INLINE Frame frame_of(Pose ego, float z, Wide per_unit) {
    float c = ego.facing.x, s = ego.facing.y;
    Wide factors = per_unit * (Wide){-1, -1, -0.9999993f, -0.9999993f, -1, -1, -1, -1};
    return (Frame){{ego.at.x, ego.at.y, 0, 0, 0, 0, 0, z},
                   (Wide){c, c, c, c, 1, 1, 1, 1} * factors,
                   (Wide){s, -s, s, -s, 0, 0, 0, 0} * factors};
}

INLINE Wide in_frame(const void *record, const Frame *frame) {
    Wide moved = frame->origin - wide_load(record);
    return moved * frame->straight + wide_swap_pairs(moved) * frame->crossed;
}

// The same for as many records as a vector holds.
INLINE Broad all_in_frame(const void *const records[WIDES], const Frame *frame) {
    Broad moved = broad_repeat(frame->origin) - broad_gather(records, 0);
    return moved * broad_repeat(frame->straight) +
           broad_swap_pairs(moved) * broad_repeat(frame->crossed);
}

// Gives each a rank in `scratch.near_rank`. The nearest comes first, and ties go by id.
static Percepts rank_partners(Context *context, const World *world, int self) {
    const Scratch *scratch = &context->scratch;
    Percepts seen = sense_centres(context, world, self, SENSE_RANGE);
    prefetch_some(context);
    if (!rank_keys(scratch->near_key, (size_t)seen.count, scratch->near_rank)) {
        break_ties(scratch, seen.count);
    }
    return seen;
}

INLINE void observe_partners(Context *context, const World *world, int self, Slots out) {
    Percepts seen = rank_partners(context, world, self);
    const Body *bodies = seen.bodies;
    const int32_t *near = context->scratch.near, *ranks = context->scratch.near_rank;
    int slots = context->layout.partners.repeats, count = seen.count;
    prefetch_some(context);
    clear_slots(out, min_i(count, slots), slots);
    Frame frame =
        frame_of(bodies[self].pose, bodies[self].z, (Wide){PARTNER_FEATURES(INVERSE_SCALE)});
    for (size_t i = 0; i < (size_t)count; i++) {
        if (count <= slots || ranks[i] < slots) {
            store_slot(out, (size_t)ranks[i],
                       wide_clamp(in_frame(&bodies[near[i]], &frame), -1, 1));
        }
    }
}

INLINE void observe_roads(const Context *context, const DriveMap *map, const Actor *actor,
                          RoadChoice *choice, Slots out) {
    update_road_choice(context, map, actor->body.pose.at, choice);
    Frame frame =
        frame_of(actor->body.pose, actor_ground_z(actor), (Wide){ROAD_FEATURES(INVERSE_SCALE)});
    const char *pieces = (const char *)map->pieces;
    const uint32_t *offsets = choice->pieces;
    size_t count = (size_t)choice->count;
    // The disc keeps positions within bounds. Only heights can leave them, and only on a hill.
    bool in_bounds = fabsf(actor_ground_z(actor)) + map->highest_piece < ROAD_z_SCALE - 0.01f;
    // The first slot is written by itself if that puts the vectors on whole cache lines.
    size_t first =
        (uintptr_t)out.first / sizeof(Wide) % WIDES & (in_bounds && count && !out.float16);
    size_t quick = in_bounds ? count - (count - first) % WIDES : 0;
    if (first) {
        store_slot(out, 0, in_frame(pieces + offsets[0], &frame));
    }
#pragma GCC unroll 8
    for (size_t i = first; i < quick; i += WIDES) {
        const void *records[] = {pieces + offsets[i], pieces + offsets[i + WIDES - 1]};
        store_slots(out, i, all_in_frame(records, &frame));
    }
    Wide limit = wide(INFINITY);
    limit[ROAD_z] = 1;
    for (size_t i = quick; i < count; i++) {
        store_slot(out, i, wide_between(in_frame(pieces + offsets[i], &frame), -limit, limit));
    }
    clear_slots(out, (int)count, context->layout.roads.repeats);
}

// `out` is where the partners begin. The roads follow them.
INLINE void observe_vector(Context *context, const World *world, int slot, Slots out) {
    const Layout *layout = &context->layout;
    RoadChoice *choice = road_choice(context, world->first_row + slot);
    fetch(context, (char *)choice + context->road_choice_size,
          context->road_choice_size); // the next row's
    prefetch_some(context);
    if (layout->partners.repeats) {
        observe_partners(context, world, slot, out);
    }
    prefetch_some(context);
    if (layout->roads.repeats) {
        observe_roads(context, world->map, &world->actors[slot], choice,
                      slots_from(out, (size_t)layout->partners.repeats));
    }
    prefetch_some(context);
}

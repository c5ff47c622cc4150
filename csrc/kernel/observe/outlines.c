// Boxes as a viewer sees them, a vector of them at a time and in the viewer's frame.

typedef struct SeenBoxes {
    BroadVecs centre, facing, size;
    Broad speed, z;
} SeenBoxes;

INLINE SeenBoxes see_boxes(const Viewer *viewer, Body *bodies, const int32_t *slots) {
    void *listed[BROAD_WIDTH];
    for (size_t element = 0; element < BROAD_WIDTH; element++) {
        listed[element] = &bodies[slots[element]];
    }
    Broad pose[4], rest[4];
    broad_load_fields(listed, offsetof(Body, pose), pose);
    broad_load_fields(listed, offsetof(Body, speed), rest);
    return (SeenBoxes){
        .centre = in_view(viewer, (BroadVecs){pose[0], pose[1]}),
        .facing = broad_vecs_seen_from(viewer->facing, (BroadVecs){pose[2], pose[3]}),
        .size = {rest[1], rest[2]},
        .speed = rest[0],
        .z = rest[3],
    };
}

// A box shows the viewer one of its ends, one of its flanks, or both. From inside it shows neither.
typedef struct Outlines {
    BroadVecs along, across; // The box's axes, each turned to point away from the viewer.
    BroadVecs gap;           // Metres from the viewer to the box, along each of those axes.
    BroadMask sees_end, sees_flank;
    BroadVecs a, b;     // The corners at which the outline ends.
    BroadInt clockwise; // All ones where `b` lies clockwise of `a`.
} Outlines;

INLINE Outlines outlines_of(const SeenBoxes *boxes) {
    BroadVecs facing = boxes->facing, off = broad_vecs_seen_from(facing, boxes->centre);
    Outlines it = {
        .along = {broad_flip(facing.x, off.x), broad_flip(facing.y, off.x)},
        .across = {broad_flip(-facing.y, off.y), broad_flip(facing.x, off.y)},
        .gap = {broad_abs(off.x) - 0.5f * boxes->size.x, broad_abs(off.y) - 0.5f * boxes->size.y},
        .clockwise = ~((BroadInt)off.x ^ (BroadInt)off.y) >> 31,
    };
    it.sees_end = broad_less(broad(1e-5f), it.gap.x);
    it.sees_flank = broad_less(broad(1e-5f), it.gap.y);
    // The outline runs from the nearest corner along each side that is seen.
    BroadVecs nearest =
        broad_vecs_add(broad_vecs_scale(it.along, it.gap.x), broad_vecs_scale(it.across, it.gap.y));
    it.a = broad_vecs_add(nearest,
                          broad_vecs_scale(it.across, broad_keep(it.sees_end, boxes->size.y)));
    it.b = broad_vecs_add(nearest,
                          broad_vecs_scale(it.along, broad_keep(it.sees_flank, boxes->size.x)));
    return it;
}

// What the rays at edges and at objects have in common.
//
// It is all in the ego's frame. Each target first works out which rays it spans, and most span
// none. Along a ray d, a line's inverse distance is d . n for some n, so casting needs no division.
//
// The work on targets is cut into short passes. In one long one, the processor would wait for each
// square root and division instead of starting on the next targets.

#define SLOPE_CHANGE 0.04f
#define TARGET_BATCH 64 // targets cast at once, so that a word holds a set of them
#define WIDEST_SPAN 24  // more rays than lie in any half turn

// A span is `count` rays in a row from ray `first`, counter-clockwise. It is packed as
// count << SPAN_SHIFT | (-first mod 32), which is also an index into `ray_spans`: row `count` of
// that table is a mask with its first `count` entries set, twice in a row, so reading it from
// column -first gives the mask turned round to start at ray `first`.
#define RAY_BITS 5
#define FRACTION_BITS 23 // of a float
#define SPAN_SHIFT (RAY_BITS + 1)
_Static_assert(1 << RAY_BITS == DRIVE_RAY_COUNT, "rays are counted modulo a power of two");

typedef struct Viewer {
    Vecs at, facing, slope; // the last in its own frame
    Wide z, reach_per_rise;
} Viewer;

// Places given to on_level() are first multiplied by `share`.
INLINE Viewer viewer_of(const Actor *actor, float z, float share) {
    Pose pose = actor->body.pose;
    Vec slope = seen_from(pose.facing, actor->ground.slope);
    return (Viewer){vecs(pose.at), vecs(pose.facing), vecs(scale(slope, share)), wide(z),
                    wide(1 / (SLOPE_CHANGE * share))};
}

INLINE Vecs in_view(const Viewer *viewer, Vecs point) {
    return vecs_seen_from(viewer->facing, vecs_sub(point, viewer->at));
}

// Whether something is on the viewer's level. The slope may change on the way there.
INLINE WideInt on_level(const Viewer *viewer, Vecs seen, Wide z) {
    Wide above = z - viewer->z - vecs_dot(seen, viewer->slope);
    Wide least_distance = (wide_abs(above) - LEVEL_GAP) * viewer->reach_per_rise;
    return wide_less(least_distance * wide_abs(least_distance), vecs_dot(seen, seen));
}

// The inverse of ray_direction(): the first ray counter-clockwise of a point. Segments that share
// an end get the same answer for it, so no ray slips between them.
INLINE WideInt next_ray(Vecs seen, Wide away) {
    // With t = y / (away + x), the tangent of half the bearing, `turn` is t / (1 + 2|t|). It runs
    // from -0.5 to 0.5, and the rays are evenly spaced in it. The two tiny terms keep a point
    // straight behind from giving 0 / 0, and one nearly so from rounding up to 0.5.
    Wide y = seen.y + 1e-15f, turn = y / ((away + seen.x) + 2.000001f * wide_abs(y));
    // Floats from 1 to 2 share an exponent, so the top five bits of the fraction are the ray's
    // number. The exponent stays above them; span_between() masks it off.
    return (WideInt)(turn + 1.5f) >> (FRACTION_BITS - RAY_BITS);
}

// The rays between two ends, and none if rounding has swapped those.
INLINE WideInt span_between(WideInt a, WideInt b, WideInt clockwise) {
    WideInt swap = (a ^ b) & clockwise; // XOR with this exchanges a and b where the mask is set
    WideInt first = a ^ swap, count = ((b ^ swap) - first) & (DRIVE_RAY_COUNT - 1);
    count &= wide_int_less(count, wide_int(WIDEST_SPAN));
    return count << SPAN_SHIFT | (-first & (DRIVE_RAY_COUNT - 1));
}

INLINE WideInt has_rays(WideInt span) {
    return wide_int_less(wide_int((1 << SPAN_SHIFT) - 1), span);
}

// For each sector, the set of targets whose spans reach into it. Spans past `count` must be empty
// up to the end of their vector.
INLINE void sort_into_sectors(const uint32_t *spans, size_t count, uint64_t sets[SECTORS]) {
    for (int sector = 0; sector < SECTORS; sector++) {
        sets[sector] = 0;
    }
    for (size_t i = 0; i < count; i += VECTOR_WIDTH) {
        WideInt span = (WideInt)wide_load(spans + i);
        // A span meets a sector if the sector's last ray lies less than count + 7 past the span's
        // first. The low bits of a span are -first, so adding a ray's number gives that distance.
        WideInt reach = ((span >> SPAN_SHIFT) + (VECTOR_WIDTH - 1)) & has_rays(span);
        for (int sector = 0; sector < SECTORS; sector++) {
            WideInt to_last =
                (span + (sector * VECTOR_WIDTH + VECTOR_WIDTH - 1)) & (DRIVE_RAY_COUNT - 1);
            sets[sector] |= (uint64_t)wide_bits(wide_int_less(to_last, reach)) << i;
        }
    }
}

INLINE void clear_sectors(Wide values[SECTORS]) {
    for (int sector = 0; sector < SECTORS; sector++) {
        values[sector] = wide(0);
    }
}

INLINE Vecs sector_rays(const Tables *tables, int sector) {
    return vecs_load(tables->ray_x + sector * VECTOR_WIDTH, tables->ray_y + sector * VECTOR_WIDTH);
}

INLINE WideInt span_mask(const Tables *tables, uint32_t span, int sector) {
    return (WideInt)wide_load((const int32_t *)tables->ray_spans + sector * VECTOR_WIDTH + span);
}

// Of an inverse distance; 0 beyond the range.
INLINE Wide closeness(Wide inverse) {
    Wide scaled = wide_min(inverse, wide(FAR)) * CLOSENESS_SCALE;
    return wide_keep(wide_less(wide(1 / SENSE_RANGE), inverse), scaled / (scaled + 1.0f));
}

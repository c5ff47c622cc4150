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

#define RAY_BITS 5
#define FRACTION_BITS 23 // of a float
_Static_assert(1 << RAY_BITS == DRIVE_RAY_COUNT, "rays are counted modulo a power of two");

typedef struct Viewer {
    BroadVecs at, facing, slope; // the last in its own frame
    Broad z, reach_per_rise;
} Viewer;

// Places given to on_level() are first multiplied by `share`.
INLINE Viewer viewer_of(const Actor *actor, float z, float share) {
    Pose pose = actor->body.pose;
    Vec slope = seen_from(pose.facing, actor->ground.slope);
    return (Viewer){broad_vecs(pose.at), broad_vecs(pose.facing), broad_vecs(scale(slope, share)),
                    broad(z), broad(1 / (SLOPE_CHANGE * share))};
}

INLINE BroadVecs in_view(const Viewer *viewer, BroadVecs point) {
    return broad_vecs_seen_from(viewer->facing, broad_vecs_sub(point, viewer->at));
}

// Whether something is on the viewer's level. The slope may change on the way there.
INLINE BroadMask on_level(const Viewer *viewer, BroadVecs seen, Broad z) {
    Broad above = z - viewer->z - broad_vecs_dot(seen, viewer->slope);
    Broad least_distance = (broad_abs(above) - LEVEL_GAP) * viewer->reach_per_rise;
    return broad_less(least_distance * broad_abs(least_distance), broad_vecs_dot(seen, seen));
}

// The inverse of ray_direction(): the first ray counter-clockwise of a point. Segments that share
// an end get the same answer for it, so no ray slips between them.
INLINE BroadInt next_ray(BroadVecs seen, Broad away) {
    // With t = y / (away + x), the tangent of half the bearing, `turn` is t / (1 + 2|t|). It runs
    // from -0.5 to 0.5, and the rays are evenly spaced in it. The two tiny terms keep a point
    // straight behind from giving 0 / 0, and one nearly so from rounding up to 0.5.
    Broad y = seen.y + 1e-15f, turn = y / ((away + seen.x) + 2.000001f * broad_abs(y));
    // Floats from 1 to 2 share an exponent, so the top five bits of the fraction are the ray's
    // number. The exponent stays above them; span_between() masks it off.
    return (BroadInt)(turn + 1.5f) >> (FRACTION_BITS - RAY_BITS);
}

// A span is `count` rays in a row from ray `first`, counter-clockwise. 0 stands for none.
#ifdef DRIVE_AVX512

// Here masks are bits, so a span has a bit for each ray.
INLINE BroadInt span_of(BroadInt first, BroadInt count) {
    return (BroadInt)_mm512_rolv_epi32((__m512i)((broad_int(1) << count) - 1), (__m512i)first);
}

INLINE BroadMask has_rays(BroadInt span) {
    return _mm512_test_epi32_mask((__m512i)span, (__m512i)span);
}

INLINE BroadMask reaches_sector(BroadInt span, int sector) {
    return _mm512_test_epi32_mask((__m512i)span, _mm512_set1_epi32(sector ? ~0xFFFF : 0xFFFF));
}

INLINE BroadMask span_mask(const Tables *tables, const uint32_t *span, int sector) {
    (void)tables;
    BroadMask mask;
    memcpy(&mask, (const char *)span + (size_t)sector * sizeof mask, sizeof mask);
    return mask;
}

#else

// Here it is count << SPAN_SHIFT | (-first mod 32), which is also an index into `ray_spans`: row
// `count` of that table is a mask with its first `count` entries set, twice in a row, so reading it
// from column -first gives the mask turned round to start at ray `first`.
#define SPAN_SHIFT (RAY_BITS + 1)

INLINE BroadInt span_of(BroadInt first, BroadInt count) {
    return count << SPAN_SHIFT | (-first & (DRIVE_RAY_COUNT - 1));
}

INLINE BroadMask has_rays(BroadInt span) {
    return broad_int_less(broad_int((1 << SPAN_SHIFT) - 1), span);
}

// It does if the sector's last ray lies less than count + 7 past the span's first. The low bits of
// a span are -first, so adding a ray's number gives that distance.
INLINE BroadMask reaches_sector(BroadInt span, int sector) {
    BroadInt reach = ((span >> SPAN_SHIFT) + (BROAD_WIDTH - 1)) & has_rays(span);
    BroadInt to_last = (span + (sector * BROAD_WIDTH + BROAD_WIDTH - 1)) & (DRIVE_RAY_COUNT - 1);
    return broad_int_less(to_last, reach);
}

INLINE BroadMask span_mask(const Tables *tables, const uint32_t *span, int sector) {
    return (BroadInt)broad_load((const int32_t *)tables->ray_spans + sector * BROAD_WIDTH + *span);
}

#endif

// The rays between two ends, and none if rounding has swapped those.
INLINE BroadInt span_between(BroadInt a, BroadInt b, BroadInt clockwise) {
    BroadInt swap = (a ^ b) & clockwise; // XOR with this exchanges a and b where it is all ones
    BroadInt first = a ^ swap, count = ((b ^ swap) - first) & (DRIVE_RAY_COUNT - 1);
    BroadMask is_sound = broad_int_less(count, broad_int(WIDEST_SPAN));
    return span_of(first, (BroadInt)broad_keep(is_sound, (Broad)count));
}

// For each sector, the set of targets whose spans reach into it. Spans past `count` must be empty
// up to the end of their vector.
INLINE void sort_into_sectors(const uint32_t *spans, size_t count, uint64_t sets[SECTORS]) {
    for (int sector = 0; sector < SECTORS; sector++) {
        sets[sector] = 0;
    }
    for (size_t i = 0; i < count; i += BROAD_WIDTH) {
        BroadInt span = (BroadInt)broad_load(spans + i);
        for (int sector = 0; sector < SECTORS; sector++) {
            sets[sector] |= (uint64_t)broad_bits(reaches_sector(span, sector)) << i;
        }
    }
}

INLINE void clear_sectors(Broad values[SECTORS]) {
    for (int sector = 0; sector < SECTORS; sector++) {
        values[sector] = broad(0);
    }
}

INLINE BroadVecs sector_rays(const Tables *tables, int sector) {
    return broad_vecs_load(tables->ray_x + sector * BROAD_WIDTH,
                           tables->ray_y + sector * BROAD_WIDTH);
}

// Of an inverse distance; 0 beyond the range.
INLINE Broad closeness(Broad inverse) {
    Broad scaled = broad_min(inverse, broad(FAR)) * CLOSENESS_SCALE;
    return broad_keep(broad_less(broad(1 / SENSE_RANGE), inverse), scaled / (scaled + 1.0f));
}

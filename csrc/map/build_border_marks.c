// What a picture has to know of each piece of the border (surface.h lists the marks).
#include "builder.h"
#include "drivable.h"

#define STACKED_RANGE 5.0f // Two pieces within so many metres of each other are stacked
#define STACKED_GAP 3.0f   // if their heights differ by more metres than this.

// The metres for which a loose end stays the nearest piece of border as one goes straight on.
static int32_t run_length(Builder *b, Vec end, Vec from, float z) {
    Vec facing = unit(sub(end, from), (Vec){1, 0});
    int32_t known = 0;
    for (int32_t tried = 2; known < LONGEST_RUN_ON; tried += 1 + tried / 3) {
        float metres = (float)min_i(tried, LONGEST_RUN_ON);
        builder_spend(b, 20);
        if (nearest_segment(&b->map.edge_tree, add(end, scale(facing, metres)),
                            (Level){z, LEVEL_GAP}, 0.9f * metres)
                .away < FAR) {
            break;
        }
        known = (int32_t)metres;
    }
    return known;
}

static bool is_stacked(Builder *b, const Segment *piece) {
    Vec middle = lerp(piece->a, piece->b, 0.5f);
    float radius = distance(middle, piece->a) + STACKED_RANGE;
    bool stacked = false;
    FOR_EACH_BLOCK (block, &b->map.edge_tree, middle, radius) {
        builder_spend(b, 1);
        FOR_EACH_BIT (
            i, wide_bits(wide_less(wide(STACKED_GAP), wide_abs(wide_load(block->z) - piece->z)))) {
            // The search for their nearest points starts where the other meets this one's line.
            Vec from = block_start(block, (unsigned)i), to = block_end(block, (unsigned)i);
            Vec along = sub(piece->b, piece->a);
            float before = cross(along, sub(from, piece->a)),
                  after = cross(along, sub(to, piece->a));
            Vec at = lerp(from, to, before == after ? 0 : clamp_f(before / (before - after), 0, 1));
            Vec foot = lerp(piece->a, piece->b, nearest_share(at, piece->a, piece->b));
            stacked |=
                distance(foot, lerp(from, to, nearest_share(foot, from, to))) < STACKED_RANGE;
        }
    }
    return stacked;
}

void mark_border(Builder *b, Segment *piece, bool starts_loose, bool ends_loose) {
    piece->id = (starts_loose ? run_length(b, piece->a, piece->b, piece->z) : 0) |
                (ends_loose ? run_length(b, piece->b, piece->a, piece->z) << 8 : 0) |
                (!b->map.header.flat && is_stacked(b, piece) ? BORDER_STACKED : 0);
}

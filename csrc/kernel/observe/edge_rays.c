// The first road edge along each ray.

#define EDGE_BLOCKS 32 // at a time

typedef struct SeenEdges {
    Vecs a, b;
    Wide to_a, to_b, z;
} SeenEdges;

typedef struct EdgeRays {
    Viewer viewer;
    SeenEdges seen[EDGE_BLOCKS];
    uint32_t span[(EDGE_BLOCKS + 1) * VECTOR_WIDTH];
    float nx[EDGE_BLOCKS * VECTOR_WIDTH], ny[EDGE_BLOCKS * VECTOR_WIDTH];
    Wide inverse[SECTORS];
} EdgeRays;

INLINE void see_edges(const Viewer *viewer, const SegmentBlock *block, SeenEdges *seen) {
    Vecs a = in_view(viewer, vecs_load(block->ax, block->ay));
    Vecs b = in_view(viewer, vecs_load(block->bx, block->by));
    *seen = (SeenEdges){a, b, vecs_norm(a), vecs_norm(b), wide_load(block->z)};
}

INLINE void span_edges(EdgeRays *rays, size_t blocks) {
    for (size_t i = 0; i < blocks; i++) {
        const SeenEdges *seen = &rays->seen[i];
        Vecs a = seen->a, b = seen->b;
        WideInt from = next_ray(a, seen->to_a), to = next_ray(b, seen->to_b);
        // Not quite 1 / area, which for a segment seen end on is mostly rounding.
        Wide area = vecs_cross(a, b), per_area = area / (area * area + 1e-8f);
        WideInt level = on_level(&rays->viewer, vecs_add(a, b), seen->z);
        wide_store(rays->nx + i * VECTOR_WIDTH, (b.y - a.y) * per_area);
        wide_store(rays->ny + i * VECTOR_WIDTH, (a.x - b.x) * per_area);
        wide_store(rays->span + i * VECTOR_WIDTH,
                   (Wide)(span_between(from, to, (WideInt)area >> 31) & level));
    }
}

// Keeps only the segments that span a ray, and returns their number.
INLINE size_t drop_unseen_edges(const Tables *tables, EdgeRays *rays, size_t blocks) {
    size_t count = 0;
    for (size_t i = 0; i < blocks * VECTOR_WIDTH; i += VECTOR_WIDTH) {
        Wide span = wide_load(rays->span + i);
        unsigned wanted = wide_bits(has_rays((WideInt)span));
        WideInt elements = bit_positions(tables, wanted);
        wide_store(rays->span + count, wide_pick(span, elements));
        wide_store(rays->nx + count, wide_pick(wide_load(rays->nx + i), elements));
        wide_store(rays->ny + count, wide_pick(wide_load(rays->ny + i), elements));
        count += count_bits(wanted);
    }
    wide_store(rays->span + count, wide(0));
    return count;
}

static void cast_edges(const Tables *tables, EdgeRays *rays, size_t blocks) {
    span_edges(rays, blocks);
    size_t count = drop_unseen_edges(tables, rays, blocks);
    for (size_t first = 0; first < count; first += TARGET_BATCH) {
        const uint32_t *span = rays->span + first;
        const float *nx = rays->nx + first, *ny = rays->ny + first;
        uint64_t sets[SECTORS];
        sort_into_sectors(span, (size_t)min_i((int)(count - first), TARGET_BATCH), sets);
#pragma GCC unroll 4
        for (int sector = 0; sector < SECTORS; sector++) {
            Vecs along = sector_rays(tables, sector);
            Wide best = rays->inverse[sector];
            FOR_EACH_BIT (i, sets[sector]) {
                Wide hit = vecs_dot(along, vecs((Vec){nx[i], ny[i]}));
                best = wide_max(best, wide_keep(span_mask(tables, span[i], sector), hit));
            }
            rays->inverse[sector] = best;
        }
    }
}

INLINE void observe_edge_rays(const Tables *tables, const DriveMap *map, const Actor *actor,
                              float *out) {
    EdgeRays rays;
    Viewer viewer = rays.viewer = viewer_of(actor, actor_ground_z(actor), 0.5f);
    clear_sectors(rays.inverse);
    size_t blocks = 0;
    FOR_EACH_BLOCK (block, &map->edge_tree, actor->body.pose.at, SENSE_RANGE) {
        if (blocks == EDGE_BLOCKS) {
            cast_edges(tables, &rays, blocks);
            blocks = 0;
        }
        see_edges(&viewer, block, &rays.seen[blocks++]);
    }
    cast_edges(tables, &rays, blocks);
    for (int sector = 0; sector < SECTORS; sector++) {
        wide_store(out + sector * VECTOR_WIDTH, closeness(rays.inverse[sector]));
    }
}

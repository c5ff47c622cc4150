// The first road edge along each ray.

#define EDGE_BLOCKS 32 // at a time
#define EDGE_VECTORS (EDGE_BLOCKS / WIDES)

typedef struct SeenEdges {
    BroadVecs a, b;
    Broad to_a, to_b, z;
} SeenEdges;

typedef struct EdgeRays {
    Viewer viewer;
    const void *blocks[EDGE_BLOCKS + 1];
    SeenEdges seen[EDGE_VECTORS];
    uint32_t span[(EDGE_VECTORS + 1) * BROAD_WIDTH];
    float nx[EDGE_VECTORS * BROAD_WIDTH], ny[EDGE_VECTORS * BROAD_WIDTH];
    Broad inverse[SECTORS];
} EdgeRays;

#define EDGE_FIELD(blocks, name) broad_gather(blocks, offsetof(SegmentBlock, name))

INLINE void see_edges(EdgeRays *rays, size_t vectors) {
    const Viewer viewer = rays->viewer;
    for (size_t i = 0; i < vectors; i++) {
        const void *const *blocks = rays->blocks + i * WIDES;
        BroadVecs a = in_view(&viewer, (BroadVecs){EDGE_FIELD(blocks, ax), EDGE_FIELD(blocks, ay)});
        BroadVecs b = in_view(&viewer, (BroadVecs){EDGE_FIELD(blocks, bx), EDGE_FIELD(blocks, by)});
        rays->seen[i] =
            (SeenEdges){a, b, broad_vecs_norm(a), broad_vecs_norm(b), EDGE_FIELD(blocks, z)};
    }
}

INLINE void span_edges(EdgeRays *rays, size_t vectors) {
    for (size_t i = 0; i < vectors; i++) {
        const SeenEdges *seen = &rays->seen[i];
        BroadVecs a = seen->a, b = seen->b;
        BroadInt from = next_ray(a, seen->to_a), to = next_ray(b, seen->to_b);
        // Not quite 1 / area, which for a segment seen end on is mostly rounding.
        Broad area = broad_vecs_cross(a, b), per_area = area / (area * area + 1e-8f);
        BroadMask level = on_level(&rays->viewer, broad_vecs_add(a, b), seen->z);
        broad_store(rays->nx + i * BROAD_WIDTH, (b.y - a.y) * per_area);
        broad_store(rays->ny + i * BROAD_WIDTH, (a.x - b.x) * per_area);
        broad_store(rays->span + i * BROAD_WIDTH,
                    broad_keep(level, (Broad)span_between(from, to, (BroadInt)area >> 31)));
    }
}

// Keeps only the segments that span a ray, and returns their number.
INLINE size_t drop_unseen_edges(const Tables *tables, EdgeRays *rays, size_t vectors) {
    size_t count = 0;
    for (size_t i = 0; i < vectors * BROAD_WIDTH; i += BROAD_WIDTH) {
        Broad span = broad_load(rays->span + i);
        BroadMask wanted = has_rays((BroadInt)span);
        broad_store(rays->span + count, broad_pack(tables, wanted, span));
        broad_store(rays->nx + count, broad_pack(tables, wanted, broad_load(rays->nx + i)));
        broad_store(rays->ny + count, broad_pack(tables, wanted, broad_load(rays->ny + i)));
        count += count_bits(broad_bits(wanted));
    }
    broad_store(rays->span + count, broad(0));
    return count;
}

static void cast_edges(const Tables *tables, EdgeRays *rays, size_t blocks) {
    static const SegmentBlock no_edges; // without length, they span no ray
    rays->blocks[blocks] = &no_edges;
    size_t vectors = (blocks + WIDES - 1) / WIDES;
    see_edges(rays, vectors);
    span_edges(rays, vectors);
    size_t count = drop_unseen_edges(tables, rays, vectors);
    for (size_t first = 0; first < count; first += TARGET_BATCH) {
        const uint32_t *span = rays->span + first;
        const float *nx = rays->nx + first, *ny = rays->ny + first;
        uint64_t sets[SECTORS];
        sort_into_sectors(span, (size_t)min_i((int)(count - first), TARGET_BATCH), sets);
#pragma GCC unroll 4
        for (int sector = 0; sector < SECTORS; sector++) {
            BroadVecs along = sector_rays(tables, sector);
            Broad best = rays->inverse[sector];
            FOR_EACH_BIT (i, sets[sector]) {
                Broad hit = broad_vecs_dot(along, broad_vecs((Vec){nx[i], ny[i]}));
                best = broad_max(best, broad_keep(span_mask(tables, span + i, sector), hit));
            }
            rays->inverse[sector] = best;
        }
    }
}

INLINE void observe_edge_rays(const Tables *tables, const DriveMap *map, const Actor *actor,
                              float *out) {
    EdgeRays rays;
    rays.viewer = viewer_of(actor, actor_ground_z(actor), 0.5f);
    clear_sectors(rays.inverse);
    size_t blocks = 0;
    FOR_EACH_BLOCK (block, &map->edge_tree, actor->body.pose.at, SENSE_RANGE) {
        if (blocks == EDGE_BLOCKS) {
            cast_edges(tables, &rays, blocks);
            blocks = 0;
        }
        rays.blocks[blocks++] = block;
    }
    cast_edges(tables, &rays, blocks);
    for (int sector = 0; sector < SECTORS; sector++) {
        broad_store(out + sector * BROAD_WIDTH, closeness(rays.inverse[sector]));
    }
}

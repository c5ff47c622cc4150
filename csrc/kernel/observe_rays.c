// The ray observation: the first road edge and the first object along each ray.

#define CLOSENESS_SCALE 5.0f
#define EDGE_BATCH 256
#define SLOPE_CHANGE 0.04f

// In the map's frame.
typedef struct Rays {
    Wide x[SECTORS], y[SECTORS];
    Wide first_x[SECTORS], first_y[SECTORS]; // each sector's first ray, in every lane
} Rays;

// Segments around the ego, each running counter-clockwise from a to b. Along a ray d that passes
// between its ends, a segment's inverse distance is d . n, so casting needs no division.
typedef struct EdgeBatch {
    float ax[EDGE_BATCH], ay[EDGE_BATCH], bx[EDGE_BATCH], by[EDGE_BATCH];
    float nx[EDGE_BATCH], ny[EDGE_BATCH];
    uint8_t in_sector[SECTORS][EDGE_BATCH / LANES + 8];
} EdgeBatch;

// Whether something at (x, y), `rise` above the ego's ground, is on its level. The slope may
// change on the way there.
INLINE WideInt on_level(const Ground *ground, Wide x, Wide y, Wide rise) {
    Wide above = rise - (x * ground->slope.x + y * ground->slope.y);
    Wide excess = wide_max(wide_abs(above) - LEVEL_GAP, wide(0)) * (1 / SLOPE_CHANGE);
    return ~wide_less(x * x + y * y, excess * excess);
}

INLINE void cast_batch(EdgeBatch *batch, int size, const Rays *rays, Wide *inverse) {
    for (int sector = 0; sector < SECTORS; sector++) {
        Wide x = rays->x[sector], y = rays->y[sector], best = inverse[sector];
        end_masks(batch->in_sector[sector], size / LANES);
        FOR_EACH_SET (i, batch->in_sector[sector], size / LANES) {
            WideInt misses = wide_less(y * batch->ax[i], x * batch->ay[i]) |
                             wide_less(x * batch->by[i], y * batch->bx[i]);
            best = wide_max(best, wide_keep(~misses, x * batch->nx[i] + y * batch->ny[i]));
        }
        inverse[sector] = best;
    }
}

// Adds a block to the batch, and notes which sectors each of its segments may lie in.
INLINE void batch_block(EdgeBatch *batch, int size, const SegmentBlock *block, const Actor *actor,
                        const Rays *rays) {
    Vec ego = actor->body.pose.at;
    Wide px = wide_load(block->ax) - ego.x, py = wide_load(block->ay) - ego.y;
    Wide qx = wide_load(block->bx) - ego.x, qy = wide_load(block->by) - ego.y;
    Wide area = px * qy - py * qx;
    WideInt reversed = wide_less(area, wide(0));
    Wide ax = wide_select(reversed, qx, px), ay = wide_select(reversed, qy, py);
    Wide bx = wide_select(reversed, px, qx), by = wide_select(reversed, py, qy);
    Wide per_area = 1.0f / wide_max(wide_abs(area), wide(1e-6f));
    wide_store(batch->ax + size, ax);
    wide_store(batch->ay + size, ay);
    wide_store(batch->bx + size, bx);
    wide_store(batch->by + size, by);
    wide_store(batch->nx + size, (by - ay) * per_area);
    wide_store(batch->ny + size, (ax - bx) * per_area);

    Wide mx = (px + qx) * 0.5f, my = (py + qy) * 0.5f;
    Wide range = (wide_abs(bx - ax) + wide_abs(by - ay)) * 0.5f + SENSE_RANGE;
    WideInt wanted = wide_less(mx * mx + my * my, range * range) &
                     on_level(&actor->ground, mx, my, wide_load(block->z) - actor_ground_z(actor));
    // A segment holds a ray if it starts before it and does not end before it.
    WideInt a_before[SECTORS], b_before[SECTORS];
    for (int sector = 0; sector < SECTORS; sector++) {
        Wide x = rays->first_x[sector], y = rays->first_y[sector];
        a_before[sector] = ~wide_less(y * ax, x * ay);
        b_before[sector] = wide_less(x * by, y * bx);
    }
    for (int sector = 0; sector < SECTORS; sector++) {
        WideInt holds_first = a_before[sector] & ~b_before[sector];
        WideInt starts_inside = ~a_before[sector] & a_before[(sector + 1) % SECTORS];
        batch->in_sector[sector][size / LANES] =
            (uint8_t)wide_bits(wanted & (holds_first | starts_inside));
    }
}

static void cast_at_edges(const DriveMap *map, const Actor *actor, const Rays *rays, float *out) {

    EdgeBatch batch;
    Wide inverse[SECTORS] = {{0}};
    int size = 0;
    FOR_EACH_BLOCK (block, &map->edge_tree, actor->body.pose.at, SENSE_RANGE) {
        batch_block(&batch, size, block, actor, rays);
        size += LANES;
        if (size == EDGE_BATCH) {
            cast_batch(&batch, size, rays, inverse);
            size = 0;
        }
    }
    cast_batch(&batch, size, rays, inverse);
    for (int sector = 0; sector < SECTORS; sector++) {
        Wide scaled = wide_min(inverse[sector], wide(FAR)) * CLOSENESS_SCALE;
        WideInt in_range = wide_less(wide(1 / SENSE_RANGE), inverse[sector]);
        wide_store(out + sector * LANES, wide_keep(in_range, scaled / (scaled + 1.0f)));
    }
}

// Marks in `scratch.near`, a stretch for each sector, the objects whose bounding circle is in it.
INLINE void sort_into_sectors(Context *context, const Actor *actor, int self, const Rays *rays,
                              int stretch) {
    const Crowd crowd = context->scratch.crowd;
    uint8_t *near = context->scratch.near;
    Vec ego = actor->body.pose.at;
    FOR_EACH_NEARBY (block, context, ego, SENSE_RANGE, SECTORS * stretch) {
        int i = block * LANES;
        Wide x = wide_load(crowd.x + i) - ego.x, y = wide_load(crowd.y + i) - ego.y;
        Wide reach = wide_load(crowd.reach + i) + 0.01f, range = reach + SENSE_RANGE;
        unsigned own = (unsigned)(self - i) < LANES ? 1u << (self - i) : 0;
        unsigned wanted = ~own & wide_bits(wide_less(x * x + y * y, range * range) &
                                           on_level(&actor->ground, x, y,
                                                    wide_load(crowd.z + i) - actor->body.z));

        Wide past[SECTORS];
        for (int sector = 0; sector < SECTORS; sector++) {
            past[sector] = y * rays->first_x[sector] - x * rays->first_y[sector];
        }
        for (int sector = 0; sector < SECTORS; sector++) {
            WideInt inside =
                wide_less(-reach, past[sector]) & wide_less(past[(sector + 1) % SECTORS], reach);
            near[sector * stretch + block] = (uint8_t)(wanted & wide_bits(inside));
        }
    }
    for (int sector = 0; sector < SECTORS; sector++) {
        end_masks(near + sector * stretch, crowd.blocks);
    }
}

static void cast_at_objects(Context *context, const Actor *actor, int self, const Rays *rays,
                            float *out) {
    const Body *bodies = context->scratch.crowd.bodies;

    Vec ego = actor->body.pose.at, ego_velocity = scale(actor->body.pose.facing, actor->body.speed);
    int blocks = context->scratch.crowd.blocks, stretch = blocks + 8;
    sort_into_sectors(context, actor, self, rays, stretch);
    for (int sector = 0; sector < SECTORS; sector++) {
        Wide x = rays->x[sector], y = rays->y[sector];
        Wide nearest = wide(SENSE_RANGE), other_speed = wide(0);
        FOR_EACH_SET (slot, context->scratch.near + sector * stretch, blocks) {
            const Body *other = &bodies[slot];
            Vec facing = other->pose.facing;
            Wide dx = wide(other->pose.at.x) - ego.x, dy = wide(other->pose.at.y) - ego.y;
            Wide along = x * facing.x + y * facing.y;
            Wide per_along = 1.0f / along, per_across = 1.0f / (y * facing.x - x * facing.y);
            Wide ahead = dx * facing.x + dy * facing.y, aside = dy * facing.x - dx * facing.y;
            Wide half_length = wide(other->length) * 0.5f, half_width = wide(other->width) * 0.5f;
            Wide back = (ahead - half_length) * per_along,
                 front = (ahead + half_length) * per_along;
            Wide right = (aside - half_width) * per_across,
                 left = (aside + half_width) * per_across;
            Wide enter = wide_max(wide_max(wide_min(back, front), wide_min(right, left)), wide(0));
            Wide leave = wide_min(wide_max(back, front), wide_max(right, left));
            Wide hit = wide_select(wide_less(enter, leave), enter, wide(FAR));
            other_speed = wide_select(wide_less(hit, nearest), along * other->speed, other_speed);
            nearest = wide_min(hit, nearest);
        }
        WideInt in_range = wide_less(nearest, wide(SENSE_RANGE));
        Wide closing = (x * ego_velocity.x + y * ego_velocity.y - other_speed) * (1 / 50.0f);
        wide_store(out + sector * LANES,
                   wide_keep(in_range, CLOSENESS_SCALE / (CLOSENESS_SCALE + nearest)));
        wide_store(out + DRIVE_RAY_COUNT + sector * LANES,
                   wide_keep(in_range, wide_clamp(closing, -1, 1)));
    }
}

static void observe_rays(Context *context, const World *world, int slot, float *out) {
    const Actor *actor = &world->actors[slot];
    Vec facing = actor->body.pose.facing;
    Rays rays;
    for (int sector = 0; sector < SECTORS; sector++) {
        Wide x = wide_load(context->tables->ray_x + sector * LANES);
        Wide y = wide_load(context->tables->ray_y + sector * LANES);
        rays.x[sector] = x * facing.x - y * facing.y;
        rays.y[sector] = x * facing.y + y * facing.x;
        rays.first_x[sector] = wide(rays.x[sector][0]);
        rays.first_y[sector] = wide(rays.y[sector][0]);
    }
    cast_at_edges(world->map, actor, &rays, out);
    cast_at_objects(context, actor, slot, &rays, out + DRIVE_RAY_COUNT);
}

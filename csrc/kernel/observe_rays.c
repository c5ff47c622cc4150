// The ray observation: the first road edge and the first object along each ray.

#define SECTORS (DRIVE_RAY_COUNT / LANES) // each is a vector of rays, narrower than a half turn
#define CLOSENESS_SCALE 5.0f
#define EDGE_BATCH 256

// In the map's frame.
typedef struct Rays {
    Wide x[SECTORS], y[SECTORS];
} Rays;

// Segments around the ego, each running counter-clockwise from a to b. Along a ray d that passes
// between its ends, a segment's inverse distance is d . n, so casting needs no division.
typedef struct EdgeBatch {
    float ax[EDGE_BATCH], ay[EDGE_BATCH], bx[EDGE_BATCH], by[EDGE_BATCH];
    float nx[EDGE_BATCH], ny[EDGE_BATCH];
    int32_t in_sector[SECTORS][EDGE_BATCH + LANES];
} EdgeBatch;

// On a slope, what is far away may be higher or lower and still on the same level.
INLINE WideInt on_level(Wide rise, Wide distance_squared) {
    Wide excess = wide_max(wide_abs(rise) - LEVEL_GAP, wide(0)) * 10.0f;
    return ~wide_less(distance_squared, excess * excess);
}

INLINE void cast_batch(const EdgeBatch *batch, int *counts, const Rays *rays, Wide *inverse) {
    for (int sector = 0; sector < SECTORS; sector++) {
        Wide x = rays->x[sector], y = rays->y[sector], best = inverse[sector];
        for (int k = 0; k < counts[sector]; k++) {
            int i = batch->in_sector[sector][k];
            WideInt misses = wide_less(y * batch->ax[i], x * batch->ay[i]) |
                             wide_less(x * batch->by[i], y * batch->bx[i]);
            best = wide_max(best, wide_keep(~misses, x * batch->nx[i] + y * batch->ny[i]));
        }
        inverse[sector] = best;
        counts[sector] = 0;
    }
}

static void cast_at_edges(const Context *context, const DriveMap *map, const Actor *actor,
                          const Rays *rays, float *out) {
    const Tables *tables = context->tables;
    Vec ego = actor->body.pose.at;
    float ground = actor_ground_z(actor);
    EdgeBatch batch;
    Wide inverse[SECTORS] = {{0}};
    int counts[SECTORS] = {0}, size = 0;
    FOR_EACH_BLOCK (block, &map->edge_tree, ego, SENSE_RANGE) {
        Wide px = wide_load(block->ax) - ego.x, py = wide_load(block->ay) - ego.y;
        Wide qx = wide_load(block->bx) - ego.x, qy = wide_load(block->by) - ego.y;
        Wide area = px * qy - py * qx;
        WideInt reversed = wide_less(area, wide(0));
        Wide ax = wide_select(reversed, qx, px), ay = wide_select(reversed, qy, py);
        Wide bx = wide_select(reversed, px, qx), by = wide_select(reversed, py, qy);
        Wide per_area = 1.0f / wide_max(wide_abs(area), wide(1e-6f));
        wide_store(batch.ax + size, ax);
        wide_store(batch.ay + size, ay);
        wide_store(batch.bx + size, bx);
        wide_store(batch.by + size, by);
        wide_store(batch.nx + size, (by - ay) * per_area);
        wide_store(batch.ny + size, (ax - bx) * per_area);

        Wide mx = (px + qx) * 0.5f, my = (py + qy) * 0.5f;
        unsigned level = wide_bits(on_level(wide_load(block->z) - ground, mx * mx + my * my));
        // A bit for each segment with an end before, or an end after, each sector's first ray.
        unsigned before[SECTORS], after[SECTORS];
        for (int sector = 0; sector < SECTORS; sector++) {
            float x = rays->x[sector][0], y = rays->y[sector][0];
            unsigned a_before = wide_bits(wide_less(ay * x, ax * y));
            unsigned b_before = wide_bits(wide_less(by * x, bx * y));
            before[sector] = a_before | b_before;
            after[sector] = ~(a_before & b_before);
        }
        for (int sector = 0; sector < SECTORS; sector++) {
            unsigned inside = level & after[sector] & before[(sector + 1) % SECTORS];
            counts[sector] =
                append_lanes(tables, batch.in_sector[sector], counts[sector], inside, size);
        }
        size += LANES;
        if (size == EDGE_BATCH) {
            cast_batch(&batch, counts, rays, inverse);
            size = 0;
        }
    }
    cast_batch(&batch, counts, rays, inverse);
    for (int sector = 0; sector < SECTORS; sector++) {
        Wide scaled = wide_min(inverse[sector], wide(FAR)) * CLOSENESS_SCALE;
        WideInt in_range = wide_less(wide(1 / SENSE_RANGE), inverse[sector]);
        wide_store(out + sector * LANES, wide_keep(in_range, scaled / (scaled + 1.0f)));
    }
}

static void cast_at_objects(Context *context, int self, const Rays *rays, float *out) {
    const Body *bodies = context->scratch.crowd.bodies, *ego = &bodies[self];
    Vec ego_velocity = scale(ego->pose.facing, ego->speed);
    Wide nearest[SECTORS], closing[SECTORS];
    for (int sector = 0; sector < SECTORS; sector++) {
        nearest[sector] = wide(SENSE_RANGE);
        closing[sector] = wide(0);
    }
    int count = find_near(context, self, ego->pose.at, SENSE_RANGE, true);
    for (int i = 0; i < count; i++) {
        const Body *other = &bodies[context->scratch.near[i]];
        Vec facing = other->pose.facing, half = half_size(other);
        Vec centre = seen_from(facing, sub(other->pose.at, ego->pose.at));
        if (square(max_f(fabsf(other->z - ego->z) - LEVEL_GAP, 0) * 10) > dot(centre, centre)) {
            continue;
        }
        Vec approach = sub(ego_velocity, scale(facing, other->speed));
        for (int sector = 0; sector < SECTORS; sector++) {
            Wide x = rays->x[sector], y = rays->y[sector];
            Wide per_along = 1.0f / (x * facing.x + y * facing.y);
            Wide per_across = 1.0f / (y * facing.x - x * facing.y);
            Wide back = (centre.x - half.x) * per_along, front = (centre.x + half.x) * per_along;
            Wide right = (centre.y - half.y) * per_across, left = (centre.y + half.y) * per_across;
            Wide enter = wide_max(wide_max(wide_min(back, front), wide_min(right, left)), wide(0));
            Wide leave = wide_min(wide_max(back, front), wide_max(right, left));
            WideInt first = wide_less(enter, wide_min(leave, nearest[sector]));
            nearest[sector] = wide_select(first, enter, nearest[sector]);
            closing[sector] = wide_select(first, x * approach.x + y * approach.y, closing[sector]);
        }
    }
    for (int sector = 0; sector < SECTORS; sector++) {
        WideInt in_range = wide_less(nearest[sector], wide(SENSE_RANGE));
        wide_store(out + sector * LANES,
                   wide_keep(in_range, CLOSENESS_SCALE / (CLOSENESS_SCALE + nearest[sector])));
        wide_store(out + DRIVE_RAY_COUNT + sector * LANES,
                   wide_clamp(closing[sector] * (1 / 50.0f), -1, 1));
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
    }
    cast_at_edges(context, world->map, actor, &rays, out);
    cast_at_objects(context, slot, &rays, out + DRIVE_RAY_COUNT);
}

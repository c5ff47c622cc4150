// The first object along each ray, and how fast it approaches.

typedef struct RayTargets {
    SeenBoxes boxes;
    BroadVecs a, b; // the ends of their outlines
    BroadInt clockwise;
} RayTargets;

// A ray enters a box through the further of the two sides that face the viewer: an end and a
// flank. Where only one does, it stands for both.
typedef struct ObjectRays {
    Viewer viewer;
    RayTargets seen[TARGET_BATCH / BROAD_WIDTH];
    uint32_t span[TARGET_BATCH];
    float end_x[TARGET_BATCH], end_y[TARGET_BATCH], flank_x[TARGET_BATCH], flank_y[TARGET_BATCH];
    float vx[TARGET_BATCH], vy[TARGET_BATCH];
    Broad inverse[SECTORS], speed[SECTORS]; // of the first box, and along the ray
} ObjectRays;

INLINE void load_boxes(ObjectRays *rays, Body *bodies, const int32_t *slots, size_t count) {
    for (size_t i = 0; i < count; i += BROAD_WIDTH) {
        SeenBoxes boxes = see_boxes(&rays->viewer, bodies, slots + i);
        rays->seen[i / BROAD_WIDTH].boxes = boxes;
        broad_store(rays->vx + i, boxes.facing.x * boxes.speed);
        broad_store(rays->vy + i, boxes.facing.y * boxes.speed);
    }
}

// Returns the set of boxes that the viewer is inside of.
INLINE uint64_t outline_boxes(ObjectRays *rays, size_t count) {
    uint64_t outside = 0;
    for (size_t i = 0; i < count; i += BROAD_WIDTH) {
        RayTargets *seen = &rays->seen[i / BROAD_WIDTH];
        Outlines it = outlines_of(&seen->boxes);
        BroadMask sees_end = it.sees_end, sees_flank = it.sees_flank;
        BroadVecs end = broad_vecs_scale(it.along, 1.0f / it.gap.x),
                  flank = broad_vecs_scale(it.across, 1.0f / it.gap.y);
        seen->a = it.a;
        seen->b = it.b;
        seen->clockwise = it.clockwise;
        outside |= (uint64_t)broad_bits(sees_end | sees_flank) << i;
        broad_store(rays->end_x + i, broad_select(sees_end, end.x, flank.x));
        broad_store(rays->end_y + i, broad_select(sees_end, end.y, flank.y));
        broad_store(rays->flank_x + i, broad_select(sees_flank, flank.x, end.x));
        broad_store(rays->flank_y + i, broad_select(sees_flank, flank.y, end.y));
    }
    return ~outside;
}

// Returns the set of boxes that are on the viewer's level. `keys` are their squared distances. It
// makes those infinite that are on another level, or whose centres are beyond the range.
INLINE uint64_t span_boxes(ObjectRays *rays, size_t count, int32_t *keys) {
    uint64_t level = 0;
    for (size_t i = 0; i < count; i += BROAD_WIDTH) {
        const RayTargets *seen = &rays->seen[i / BROAD_WIDTH];
        Broad to_a = broad_vecs_norm(seen->a), to_b = broad_vecs_norm(seen->b);
        BroadInt span =
            span_between(next_ray(seen->a, to_a), next_ray(seen->b, to_b), seen->clockwise);
        broad_store(rays->span + i, (Broad)span);
        BroadMask is_level = on_level(&rays->viewer, seen->boxes.centre, seen->boxes.z);
        level |= (uint64_t)broad_bits(is_level) << i;
        Broad key = broad_select(is_level, broad_load(keys + i), broad(INFINITY));
        broad_store(keys + i, broad_select(broad_less(broad(square(SENSE_RANGE)), key),
                                           broad(INFINITY), key));
    }
    return level & first_bits((int)count);
}

INLINE BroadVecs box_velocity(const ObjectRays *rays, size_t box) {
    return broad_vecs((Vec){rays->vx[box], rays->vy[box]});
}

INLINE void cast_boxes(const Tables *tables, ObjectRays *rays, size_t count, int32_t *keys) {
    uint64_t around = outline_boxes(rays, count), level = span_boxes(rays, count, keys),
             sets[SECTORS];
    sort_into_sectors(rays->span, count, sets);
#pragma GCC unroll 4
    for (int sector = 0; sector < SECTORS; sector++) {
        BroadVecs along = sector_rays(tables, sector);
        Broad best = rays->inverse[sector], speed = rays->speed[sector];
        FOR_EACH_BIT (i, sets[sector] & level & ~around) {
            Broad hit = broad_min(
                broad_vecs_dot(along, broad_vecs((Vec){rays->end_x[i], rays->end_y[i]})),
                broad_vecs_dot(along, broad_vecs((Vec){rays->flank_x[i], rays->flank_y[i]})));
            hit = broad_keep(span_mask(tables, rays->span + i, sector), hit);
            speed = broad_select(broad_less(best, hit),
                                 broad_vecs_dot(along, box_velocity(rays, i)), speed);
            best = broad_max(best, hit);
        }
        rays->inverse[sector] = best;
        rays->speed[sector] = speed;
    }
    FOR_EACH_BIT (i, level & around) {
        for (int sector = 0; sector < SECTORS; sector++) {
            rays->inverse[sector] = broad(FAR);
            rays->speed[sector] =
                broad_vecs_dot(sector_rays(tables, sector), box_velocity(rays, i));
        }
    }
}

// `scratch.near` must fill its last vector with the actor's slot. Rays that point out of the field
// of view meet nothing.
static void observe_object_rays(const Context *context, const Actor *actor, Percepts seen,
                                float *closeness_out, float *speed_out) {
    const Tables *tables = context->tables;
    ObjectRays rays;
    rays.viewer = viewer_of(actor, actor->body.z, 1);
    clear_sectors(rays.inverse);
    clear_sectors(rays.speed);
    for (int first = 0; first < seen.count; first += TARGET_BATCH) {
        size_t size = (size_t)min_i(seen.count - first, TARGET_BATCH);
        load_boxes(&rays, seen.bodies, context->scratch.near + first, size);
        cast_boxes(tables, &rays, size, context->scratch.near_key + first);
    }
    if (context->config->blind_angle > 0) {
        Broad least_ahead = broad(edge_of_view(context->config).x - 1e-6f);
        for (int sector = 0; sector < SECTORS; sector++) {
            BroadMask is_in_view = broad_less(least_ahead, sector_rays(tables, sector).x);
            rays.inverse[sector] = broad_keep(is_in_view, rays.inverse[sector]);
        }
    }
    for (int sector = 0; sector < SECTORS; sector++) {
        Broad near_by = closeness(rays.inverse[sector]);
        Broad closing = sector_rays(tables, sector).x * actor->body.speed - rays.speed[sector];
        broad_store(closeness_out + sector * BROAD_WIDTH, near_by);
        broad_store(speed_out + sector * BROAD_WIDTH,
                    broad_keep(broad_less(broad(0), near_by),
                               broad_clamp(closing * PER_UNIT(CLOSING_RAY_closing_speed), -1, 1)));
    }
}

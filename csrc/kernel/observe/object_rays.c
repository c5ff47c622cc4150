// The first object along each ray, and how fast it approaches.

typedef struct SeenBoxes {
    BroadVecs centre, facing, size;
    BroadVecs a, b; // the ends of its outline
    BroadInt clockwise;
    Broad z;
} SeenBoxes;

// A ray enters a box through the further of the two sides that face the viewer: an end and a
// flank. Where only one does, it stands for both.
typedef struct ObjectRays {
    Viewer viewer;
    SeenBoxes seen[TARGET_BATCH / BROAD_WIDTH];
    uint32_t span[TARGET_BATCH];
    float end_x[TARGET_BATCH], end_y[TARGET_BATCH], flank_x[TARGET_BATCH], flank_y[TARGET_BATCH];
    float vx[TARGET_BATCH], vy[TARGET_BATCH];
    Broad inverse[SECTORS], speed[SECTORS]; // of the first box, and along the ray
} ObjectRays;

INLINE void see_boxes(ObjectRays *rays, Body *bodies, const int32_t *slots, size_t count) {
    for (size_t i = 0; i < count; i += BROAD_WIDTH) {
        void *listed[BROAD_WIDTH];
        for (size_t element = 0; element < BROAD_WIDTH; element++) {
            listed[element] = &bodies[slots[i + element]];
        }
        Broad pose[4], rest[4];
        broad_load_fields(listed, offsetof(Body, pose), pose);
        broad_load_fields(listed, offsetof(Body, speed), rest);
        SeenBoxes *seen = &rays->seen[i / BROAD_WIDTH];
        seen->centre = in_view(&rays->viewer, (BroadVecs){pose[0], pose[1]});
        BroadVecs facing = seen->facing =
            broad_vecs_seen_from(rays->viewer.facing, (BroadVecs){pose[2], pose[3]});
        seen->size = (BroadVecs){rest[1], rest[2]};
        seen->z = rest[3];
        broad_store(rays->vx + i, facing.x * rest[0]);
        broad_store(rays->vy + i, facing.y * rest[0]);
    }
}

// Returns the set of boxes that the viewer is inside of.
INLINE uint64_t outline_boxes(ObjectRays *rays, size_t count) {
    uint64_t outside = 0;
    for (size_t i = 0; i < count; i += BROAD_WIDTH) {
        SeenBoxes *seen = &rays->seen[i / BROAD_WIDTH];
        BroadVecs facing = seen->facing, off = broad_vecs_seen_from(facing, seen->centre);
        // The box's axes, each turned to point away from the viewer.
        BroadVecs along = {broad_flip(facing.x, off.x), broad_flip(facing.y, off.x)};
        BroadVecs across = {broad_flip(-facing.y, off.y), broad_flip(facing.x, off.y)};
        BroadVecs gap = {broad_abs(off.x) - 0.5f * seen->size.x,
                         broad_abs(off.y) - 0.5f * seen->size.y};
        BroadMask sees_end = broad_less(broad(1e-5f), gap.x),
                  sees_flank = broad_less(broad(1e-5f), gap.y);
        BroadVecs end = broad_vecs_scale(along, 1.0f / gap.x),
                  flank = broad_vecs_scale(across, 1.0f / gap.y);

        // The outline runs from the nearest corner along each side that is seen.
        BroadVecs nearest =
            broad_vecs_add(broad_vecs_scale(along, gap.x), broad_vecs_scale(across, gap.y));
        seen->a =
            broad_vecs_add(nearest, broad_vecs_scale(across, broad_keep(sees_end, seen->size.y)));
        seen->b =
            broad_vecs_add(nearest, broad_vecs_scale(along, broad_keep(sees_flank, seen->size.x)));
        seen->clockwise = ~((BroadInt)off.x ^ (BroadInt)off.y) >> 31;
        outside |= (uint64_t)broad_bits(sees_end | sees_flank) << i;
        broad_store(rays->end_x + i, broad_select(sees_end, end.x, flank.x));
        broad_store(rays->end_y + i, broad_select(sees_end, end.y, flank.y));
        broad_store(rays->flank_x + i, broad_select(sees_flank, flank.x, end.x));
        broad_store(rays->flank_y + i, broad_select(sees_flank, flank.y, end.y));
    }
    return ~outside;
}

// Returns the set of boxes that are on the viewer's level.
INLINE uint64_t span_boxes(ObjectRays *rays, size_t count) {
    uint64_t level = 0;
    for (size_t i = 0; i < count; i += BROAD_WIDTH) {
        const SeenBoxes *seen = &rays->seen[i / BROAD_WIDTH];
        Broad to_a = broad_vecs_norm(seen->a), to_b = broad_vecs_norm(seen->b);
        BroadInt span =
            span_between(next_ray(seen->a, to_a), next_ray(seen->b, to_b), seen->clockwise);
        broad_store(rays->span + i, (Broad)span);
        level |= (uint64_t)broad_bits(on_level(&rays->viewer, seen->centre, seen->z)) << i;
    }
    return level & first_bits((int)count);
}

INLINE BroadVecs box_velocity(const ObjectRays *rays, size_t box) {
    return broad_vecs((Vec){rays->vx[box], rays->vy[box]});
}

INLINE void cast_boxes(const Tables *tables, ObjectRays *rays, size_t count) {
    uint64_t around = outline_boxes(rays, count), level = span_boxes(rays, count), sets[SECTORS];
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

// `scratch.near` lists the `count` objects in range, and fills its last vector with any slot.
static void observe_object_rays(const Context *context, const Actor *actor, int count,
                                float *closeness_out, float *speed_out) {
    const Tables *tables = context->tables;
    int32_t *near = context->scratch.near;
    ObjectRays rays;
    rays.viewer = viewer_of(actor, actor->body.z, 1);
    clear_sectors(rays.inverse);
    clear_sectors(rays.speed);
    for (; count > 0; count -= TARGET_BATCH, near += TARGET_BATCH) {
        size_t size = (size_t)min_i(count, TARGET_BATCH);
        see_boxes(&rays, context->scratch.crowd.bodies, near, size);
        cast_boxes(tables, &rays, size);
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

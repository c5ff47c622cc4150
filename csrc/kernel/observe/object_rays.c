// The first object along each ray, and how fast it approaches.

typedef struct SeenBoxes {
    Vecs centre, facing, size;
    Vecs a, b; // the ends of its outline
    WideInt clockwise;
    Wide z;
} SeenBoxes;

// A ray enters a box through the further of the two sides that face the viewer: an end and a
// flank. Where only one does, it stands for both.
typedef struct ObjectRays {
    Viewer viewer;
    SeenBoxes seen[TARGET_BATCH / VECTOR_WIDTH];
    uint32_t span[TARGET_BATCH];
    float end_x[TARGET_BATCH], end_y[TARGET_BATCH], flank_x[TARGET_BATCH], flank_y[TARGET_BATCH];
    float vx[TARGET_BATCH], vy[TARGET_BATCH];
    Wide inverse[SECTORS], speed[SECTORS]; // of the first box, and along the ray
} ObjectRays;

INLINE void see_boxes(ObjectRays *rays, Body *bodies, const int32_t *slots, size_t count) {
    for (size_t i = 0; i < count; i += VECTOR_WIDTH) {
        void *listed[VECTOR_WIDTH];
        for (size_t element = 0; element < VECTOR_WIDTH; element++) {
            listed[element] = &bodies[slots[i + element]];
        }
        Wide pose[4], rest[4];
        load_fields(listed, offsetof(Body, pose), pose);
        load_fields(listed, offsetof(Body, speed), rest);
        SeenBoxes *seen = &rays->seen[i / VECTOR_WIDTH];
        seen->centre = in_view(&rays->viewer, (Vecs){pose[0], pose[1]});
        Vecs facing = seen->facing = vecs_seen_from(rays->viewer.facing, (Vecs){pose[2], pose[3]});
        seen->size = (Vecs){rest[1], rest[2]};
        seen->z = rest[3];
        wide_store(rays->vx + i, facing.x * rest[0]);
        wide_store(rays->vy + i, facing.y * rest[0]);
    }
}

// Returns the set of boxes that the viewer is inside of.
INLINE uint64_t outline_boxes(ObjectRays *rays, size_t count) {
    uint64_t outside = 0;
    for (size_t i = 0; i < count; i += VECTOR_WIDTH) {
        SeenBoxes *seen = &rays->seen[i / VECTOR_WIDTH];
        Vecs facing = seen->facing, off = vecs_seen_from(facing, seen->centre);
        // The box's axes, each turned to point away from the viewer.
        Vecs along = {wide_flip(facing.x, off.x), wide_flip(facing.y, off.x)};
        Vecs across = {wide_flip(-facing.y, off.y), wide_flip(facing.x, off.y)};
        Vecs gap = {wide_abs(off.x) - 0.5f * seen->size.x, wide_abs(off.y) - 0.5f * seen->size.y};
        WideInt sees_end = wide_less(wide(1e-5f), gap.x),
                sees_flank = wide_less(wide(1e-5f), gap.y);
        Vecs end = vecs_scale(along, 1.0f / gap.x), flank = vecs_scale(across, 1.0f / gap.y);

        // The outline runs from the nearest corner along each side that is seen.
        Vecs nearest = vecs_add(vecs_scale(along, gap.x), vecs_scale(across, gap.y));
        seen->a = vecs_add(nearest, vecs_scale(across, wide_keep(sees_end, seen->size.y)));
        seen->b = vecs_add(nearest, vecs_scale(along, wide_keep(sees_flank, seen->size.x)));
        seen->clockwise = ~((WideInt)off.x ^ (WideInt)off.y) >> 31;
        outside |= (uint64_t)wide_bits(sees_end | sees_flank) << i;
        wide_store(rays->end_x + i, wide_select(sees_end, end.x, flank.x));
        wide_store(rays->end_y + i, wide_select(sees_end, end.y, flank.y));
        wide_store(rays->flank_x + i, wide_select(sees_flank, flank.x, end.x));
        wide_store(rays->flank_y + i, wide_select(sees_flank, flank.y, end.y));
    }
    return ~outside;
}

// Returns the set of boxes that are on the viewer's level.
INLINE uint64_t span_boxes(ObjectRays *rays, size_t count) {
    uint64_t level = 0;
    for (size_t i = 0; i < count; i += VECTOR_WIDTH) {
        const SeenBoxes *seen = &rays->seen[i / VECTOR_WIDTH];
        Wide to_a = vecs_norm(seen->a), to_b = vecs_norm(seen->b);
        WideInt span =
            span_between(next_ray(seen->a, to_a), next_ray(seen->b, to_b), seen->clockwise);
        wide_store(rays->span + i, (Wide)span);
        level |= (uint64_t)wide_bits(on_level(&rays->viewer, seen->centre, seen->z)) << i;
    }
    return level & first_bits((int)count);
}

INLINE Vecs box_velocity(const ObjectRays *rays, size_t box) {
    return vecs((Vec){rays->vx[box], rays->vy[box]});
}

INLINE void cast_boxes(const Tables *tables, ObjectRays *rays, size_t count) {
    uint64_t around = outline_boxes(rays, count), level = span_boxes(rays, count), sets[SECTORS];
    sort_into_sectors(rays->span, count, sets);
#pragma GCC unroll 4
    for (int sector = 0; sector < SECTORS; sector++) {
        Vecs along = sector_rays(tables, sector);
        Wide best = rays->inverse[sector], speed = rays->speed[sector];
        FOR_EACH_BIT (i, sets[sector] & level & ~around) {
            Wide hit = wide_min(vecs_dot(along, vecs((Vec){rays->end_x[i], rays->end_y[i]})),
                                vecs_dot(along, vecs((Vec){rays->flank_x[i], rays->flank_y[i]})));
            hit = wide_keep(span_mask(tables, rays->span[i], sector), hit);
            speed =
                wide_select(wide_less(best, hit), vecs_dot(along, box_velocity(rays, i)), speed);
            best = wide_max(best, hit);
        }
        rays->inverse[sector] = best;
        rays->speed[sector] = speed;
    }
    FOR_EACH_BIT (i, level & around) {
        for (int sector = 0; sector < SECTORS; sector++) {
            rays->inverse[sector] = wide(FAR);
            rays->speed[sector] = vecs_dot(sector_rays(tables, sector), box_velocity(rays, i));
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
        Wide near_by = closeness(rays.inverse[sector]);
        Wide closing = sector_rays(tables, sector).x * actor->body.speed - rays.speed[sector];
        wide_store(closeness_out + sector * VECTOR_WIDTH, near_by);
        wide_store(speed_out + sector * VECTOR_WIDTH,
                   wide_keep(wide_less(wide(0), near_by),
                             wide_clamp(closing * PER_UNIT(CLOSING_RAY_closing_speed), -1, 1)));
    }
}

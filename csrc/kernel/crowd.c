// Log replay, and the crowd: everything present in a world now, ready to be searched.

static LogTime log_time(const Context *context, const World *world, int clock) {
    LogTime time = time_at(world, context->config->dt, clock);
    int frames = world->map->header.frames;
    bool past_end = time.frame >= frames || (time.frame == frames - 1 && time.share > 0);
    return world->spawned || past_end ? (LogTime){frames, 0} : time;
}

// Between two frames an object is there only if it is valid in both.
INLINE bool logged_body(const DriveMap *map, int object, LogTime time, Body *body) {
    const Body *before = map_record(map, object, time.frame);
    const Body *after = time.share > 0 ? map_record(map, object, time.frame + 1) : before;
    if (!before || !after) {
        return false;
    }
    *body = *before;
    if (time.share > 0) {
        float turn = angle_of(seen_from(before->pose.facing, after->pose.facing));
        body->pose.at = lerp(before->pose.at, after->pose.at, time.share);
        body->pose.facing = rotate(before->pose.facing, direction_of(turn * time.share));
        body->speed += time.share * (after->speed - before->speed);
        body->z += time.share * (after->z - before->z);
    }
    return true;
}

// Where a member of the crowd was a step ago; where it is now if it has just appeared.
INLINE Pose previous_pose(const Context *context, const World *world, int slot) {
    const Crowd *crowd = &context->scratch.crowd;
    Body before = crowd->bodies[slot];
    if (slot < world->actor_count) {
        return world->actors[slot].previous;
    }
    if (world->state.clock > 0) {
        logged_body(world->map, crowd->id[slot], crowd->before, &before);
    }
    return before.pose;
}

static float height_of(const Context *context, const World *world, int slot) {
    return slot < world->actor_count ? world->actors[slot].height
                                     : world->map->objects[context->scratch.crowd.id[slot]].height;
}

INLINE void place_actor(Context *context, const World *world, int slot) {
    Crowd *crowd = &context->scratch.crowd;
    const Actor *actor = &world->actors[slot];
    crowd->bodies[slot] = actor->body;
    crowd->x[slot] = actor_present(actor) ? actor->body.pose.at.x : ABSENT;
    crowd->y[slot] = actor->body.pose.at.y;
    crowd->z[slot] = actor->body.z;
    crowd->reach[slot] =
        norm(half_size(&actor->body)) + distance(actor->previous.at, actor->body.pose.at);
    crowd->id[slot] = actor_id(world, slot);
}

static void gather_crowd(Context *context, const World *world) {
    Crowd crowd = context->scratch.crowd;
    const DriveMap *map = world->map;
    for (int slot = 0; slot < world->actor_count; slot++) {
        place_actor(context, world, slot);
    }
    LogTime time = context->scratch.crowd.now = log_time(context, world, world->state.clock);
    context->scratch.crowd.before = log_time(context, world, max_i(world->state.clock - 1, 0));
    int count = world->actor_count, end = map->frame_starts[time.frame + 1];
    for (int i = map->frame_starts[time.frame]; i < end; i++) {
        RecordInfo info = map->record_infos[i];
        crowd.bodies[count] = map->records[i];
        crowd.x[count] = map->records[i].pose.at.x;
        crowd.y[count] = map->records[i].pose.at.y;
        crowd.z[count] = map->records[i].z;
        crowd.reach[count] = info.reach;
        crowd.id[count] = info.object;
        count += !world->simulated[info.object];
    }
    // The records hold as they are when steps are frames.
    if (context->config->dt != 0.1 && !world->spawned) {
        for (int slot = world->actor_count; slot < count; slot++) {
            Body *body = &crowd.bodies[slot];
            bool present = logged_body(map, crowd.id[slot], time, body);
            crowd.x[slot] = present ? body->pose.at.x : ABSENT;
            crowd.y[slot] = body->pose.at.y;
            crowd.z[slot] = body->z;
            crowd.reach[slot] = norm(half_size(body)) +
                                distance(previous_pose(context, world, slot).at, body->pose.at);
        }
    }
    wide_store(crowd.x + count, wide(ABSENT));
    wide_store(crowd.y + count, wide(0));
    wide_store(crowd.z + count, wide(0));
    wide_store(crowd.reach + count, wide(0));
    context->scratch.crowd.count = count;
    context->scratch.crowd.blocks = (count + LANES - 1) / LANES;
    index_crowd(&context->scratch, &map->header);
}

// Marks in `scratch.near` the slots, other than `self`, of which any part may have come within
// `radius` in the last step. Returns the number of masks to look at.
INLINE int find_near(Context *context, int self, Vec at, float radius) {
    const Crowd crowd = context->scratch.crowd;
    uint8_t *near = context->scratch.near;
    unsigned any = 0;
    float own_x = crowd.x[self];
    crowd.x[self] = ABSENT;
    FOR_EACH_NEARBY (block, context, at, radius, crowd.blocks) {
        int i = block * LANES;
        Wide dx = wide_load(crowd.x + i) - at.x, dy = wide_load(crowd.y + i) - at.y;
        Wide range = wide_load(crowd.reach + i) + radius;
        any |= near[block] = (uint8_t)wide_bits(wide_less(dx * dx + dy * dy, range * range));
    }
    crowd.x[self] = own_x;
    end_masks(near, crowd.blocks);
    return any ? crowd.blocks : 0;
}

#define FOR_EACH_NEAR(slot, context, ...)                                                          \
    int slot##_masks = find_near(context, __VA_ARGS__);                                            \
    FOR_EACH_SET (slot, (context)->scratch.near, slot##_masks)

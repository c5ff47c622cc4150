// Log replay, and the crowd: everything present in a world now, ready to be searched.

static LogTime log_time(const Context *context, const World *world, int clock) {
    LogTime time = time_at(world, context->config->dt, clock);
    int frames = world->map->header.frames;
    bool past_end = time.frame >= frames || (time.frame == frames - 1 && time.share > 0);
    return world->only_parked || past_end ? (LogTime){frames, 0} : time;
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
        // Where a log flips a heading by half a turn, the box stays as it is.
        float flip = dot(before->pose.facing, after->pose.facing) < 0 ? -1 : 1;
        float turn = angle_of(seen_from(before->pose.facing, scale(after->pose.facing, flip)));
        body->pose.at = lerp(before->pose.at, after->pose.at, time.share);
        body->pose.facing = rotate(before->pose.facing, direction_of(turn * time.share));
        body->speed += time.share * (flip * after->speed - before->speed);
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

static int type_of(const Context *context, const World *world, int slot) {
    return slot < world->actor_count ? world->actors[slot].type
                                     : world->map->objects[context->scratch.crowd.id[slot]].type;
}

// The height of the road under a member of the crowd.
INLINE float ground_of(const Context *context, const World *world, int slot) {
    return slot < world->actor_count
               ? actor_ground_z(&world->actors[slot])
               : context->scratch.crowd.bodies[slot].z - 0.5f * height_of(context, world, slot);
}

// Whether a member of the crowd is a logged object that was not there a step ago.
static bool has_just_appeared(const Context *context, const World *world, int slot) {
    const Crowd *crowd = &context->scratch.crowd;
    return slot >= world->actor_count &&
           !logged_body(world->map, crowd->id[slot], crowd->before, &(Body){0});
}

INLINE void place_actor(Context *context, const World *world, int slot) {
    Crowd *crowd = &context->scratch.crowd;
    const Actor *actor = &world->actors[slot];
    crowd->bodies[slot] = actor->body;
    crowd->x[slot] = actor_present(actor) ? actor->body.pose.at.x : ABSENT;
    crowd->y[slot] = actor->body.pose.at.y;
    crowd->reach[slot] = reach_since(actor->previous, &actor->body);
    crowd->id[slot] = actor->id;
}

// Puts the replayed objects of a frame after the actors, and returns the number of slots.
INLINE int copy_records(const Crowd *crowd, const World *world, int frame) {
    const DriveMap *map = world->map;
    const Body *restrict record = &map->records[map->frame_starts[frame]];
    const RecordInfo *restrict infos = &map->record_infos[map->frame_starts[frame]];
    const RecordInfo *end = &map->record_infos[map->frame_starts[frame + 1]];
    const uint8_t *hidden = world->hidden;
    size_t count = (size_t)world->actor_count;
    for (; infos < end; infos++, record++) {
        RecordInfo info = *infos;
        Wide body = wide_load(record);
        wide_store(&crowd->bodies[count], body);
        crowd->x[count] = body[0];
        crowd->y[count] = body[1];
        crowd->reach[count] = info.reach;
        crowd->id[count] = info.object;
        count += 1u - hidden[info.object];
    }
    return (int)count;
}

static void gather_crowd(Context *context, World *world) {
    Crowd crowd = context->scratch.crowd;
    const DriveMap *map = world->map;
    for (int slot = 0; slot < world->actor_count; slot++) {
        place_actor(context, world, slot);
    }
    for (int slot = world->rows; slot < world->actor_count && !world->spawned; slot++) {
        const Actor *car = &world->actors[slot];
        if (car->object >= 0) {
            world->hidden[car->object] = car->status != ACTOR_REPLAYED;
        }
    }
    LogTime time = context->scratch.crowd.now = log_time(context, world, world->state.clock);
    context->scratch.crowd.before = log_time(context, world, max_i(world->state.clock - 1, 0));
    int count = copy_records(&crowd, world, time.frame);
    world->next_record = map->frame_starts[min_i(time.frame + 1, map->header.frames)];
    world->record_count = map->frame_starts[time.frame + 1] - map->frame_starts[time.frame];
    // The records hold as they are when steps are frames.
    if (context->config->dt != 0.1 && !world->only_parked) {
        for (int slot = world->actor_count; slot < count; slot++) {
            Body *body = &crowd.bodies[slot];
            bool present = logged_body(map, crowd.id[slot], time, body);
            crowd.x[slot] = present ? body->pose.at.x : ABSENT;
            crowd.y[slot] = body->pose.at.y;
            crowd.reach[slot] = reach_since(previous_pose(context, world, slot), body);
        }
    }
    broad_store(crowd.x + count, broad(ABSENT));
    broad_store(crowd.y + count, broad(0));
    broad_store(crowd.reach + count, broad(0));
    context->scratch.crowd.count = count;

    index_crowd(&context->scratch, &map->header);
}

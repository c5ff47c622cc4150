// Getting round an obstacle without a lane to change to: out, past it, and back.
//
// The way may lead over the oncoming lane. Then all of it has to be clear at the start, and those
// who come later wait at its far end.

#define SURVEY_SPACING 3.5f   // Obstacles are surveyed on a path with this many metres a sample.
#define BERTH 0.55f           // A driver passes an obstacle at this many metres.
#define GENTLE_SWERVE 1.5f    // It may take this multiple of the gap to the obstacle to move out.
#define WIDEST_PASS 4.5f      // It moves out by at most this many metres.
#define WITHIN_LANE 1.0f      // A swerve of up to this many metres crosses no line.
#define NO_ROOM_BETWEEN 22.0f // Obstacles less than this many metres apart are passed as one.
#define FAR_END 0.7f          // After this share of the way back, the oncoming lane is clear.
#define FORCING_AFTER 6.0f // After this many seconds of waiting, a driver stops oncoming traffic.
#define ONCOMING_TERM 0.1f // Until then, it must give no oncoming car a larger term than this.
#define MOST_BLOCKERS 32   // It takes at most this many standing things into account.

// What stands on a path, in metres along it and to its left.
typedef struct Blockage {
    float from, to, right, left;
    bool is_obstacle;
} Blockage;

static Blockage blockage_of(const Path *path, const Body *body) {
    int nearest = 0;
    for (int i = 1; i < PATH_STEPS; i++) {
        nearest = distance(path_pose(path, i).at, body->pose.at) <
                          distance(path_pose(path, nearest).at, body->pose.at)
                      ? i
                      : nearest;
    }
    Pose pose = path_pose(path, nearest);
    Vec at = seen_from(pose.facing, sub(body->pose.at, pose.at));
    Vec half = extents(half_size(body), seen_from(pose.facing, body->pose.facing));
    at.x += (float)nearest * path->spacing;
    return (Blockage){at.x - half.x, at.x + half.x, at.y - half.y, at.y + half.y, false};
}

// The first thing that stands on the path, together with those close beyond it.
static Blockage first_blockage(Context *context, const World *world, int slot, const Path *path) {
    const Body *body = &world->actors[slot].body;
    Vec half = add(half_size(body), (Vec){0, SWERVE_MARGIN});
    float range = path->spacing * PATH_STEPS / 2;
    Blockage all[MOST_BLOCKERS];
    int count = 0;
    FOR_EACH_FOUND (near, context, find_near(context, slot, path_point(path, range), range)) {
        const Body *other = &context->scratch.crowd.bodies[near];
        if (fabsf(other->speed) > HALT_SPEED || count == MOST_BLOCKERS ||
            path_clearance(path, half, other->pose, half_size(other),
                           ground_of(context, world, near)) == FAR) {
            continue;
        }
        Blockage found = blockage_of(path, other);
        found.is_obstacle = is_obstacle(context, world, near);
        if (found.to < 0) {
            continue;
        }
        int i = count++;
        for (; i > 0 && all[i - 1].from > found.from; i--) {
            all[i] = all[i - 1];
        }
        all[i] = found;
    }
    Blockage whole = count ? all[0] : (Blockage){0};
    for (int i = 1; i < count && all[i].from < whole.to + NO_ROOM_BETWEEN; i++) {
        whole = (Blockage){whole.from, max_f(whole.to, all[i].to), min_f(whole.right, all[i].right),
                           max_f(whole.left, all[i].left), whole.is_obstacle && all[i].is_obstacle};
    }
    return whole;
}

static bool crosses_solid_line(const DriveMap *map, const Actor *actor, const Swerve *swerve) {
    for (int i = 0; i < 2 && !on_log(actor) && fabsf(swerve->to) > WITHIN_LANE; i++) {
        float s = actor->route->s + 0.5f * swerve->length + (float)i * swerve->back_at;
        const Neighbor *neighbor =
            route_beside(map, actor->route, s, swerve->to > 0 ? 1 : -1).neighbor;
        if (neighbor && neighbor->flags & BEYOND_SOLID_LINE) {
            return true;
        }
    }
    return false;
}

static bool is_anyone_in_the_way(Context *context, const World *world, int slot, const Path *path,
                                 float length) {
    const Body *body = &world->actors[slot].body;
    FOR_EACH_FOUND (
        near, context,
        find_near(context, slot, path_point(path, length / 2), length / 2 + body->length)) {
        const Body *other = &context->scratch.crowd.bodies[near];
        Vec half = add(half_size(body),
                       (Vec){0, is_obstacle(context, world, near) ? SWERVE_MARGIN : BERTH});
        float gap = path_clearance(path, half, other->pose, half_size(other),
                                   ground_of(context, world, near));
        float along =
            other->speed * dot(other->pose.facing, path_pose(path, path_index(path, gap)).facing);
        if (gap < length && dot(sub(other->pose.at, body->pose.at), body->pose.facing) > 0 &&
            (along < QUEUE_SPEED || interaction(max_f(body->speed, 0), gap, along) > SAFE_TERM)) {
            return true;
        }
    }
    // A car that has set out the other way may not be in that lane yet.
    for (int i = 0; i < context->scratch.signalling_count; i++) {
        const Actor *other = &world->actors[context->scratch.signalling[i]];
        const Driver *driver = other->driver;
        if (driver->swerve.kind == PASSING && dot(driver->far_end.facing, body->pose.facing) < 0 &&
            distance(driver->far_end.at, body->pose.at) < length + 0.5f * body->length) {
            return true;
        }
    }
    return false;
}

// The place beside the route, so far along a pass, at its full offset.
static Pose fully_out(const Path *path, const Swerve *swerve, float ahead) {
    Vec facing = path_pose(path, path_index(path, ahead)).facing;
    float drift = swerve_offset(swerve, ahead + 0.5f) - swerve_offset(swerve, ahead - 0.5f);
    facing = rotate(facing, unit((Vec){1, -drift}, (Vec){1, 0}));
    return (Pose){add(path_point(path, ahead),
                      scale(left_of(facing), swerve->to - swerve_offset(swerve, ahead))),
                  facing};
}

static Verdict try_passing_at(Context *context, World *world, int slot, Blockage blockage,
                              float offset) {
    const DriveMap *map = world->map;
    Actor *actor = &world->actors[slot];
    float speed = max_f(actor->body.speed, 0), half_length = 0.5f * actor->body.length;
    // With room to spare it swerves more gently, and its nose swings out less.
    float length =
        max_f(swerve_length(offset, speed, HURRIED_SECONDS),
              min_f(GENTLE_SWERVE * (blockage.from - half_length), 1.3f * SHORTEST_SWERVE));
    Swerve swerve = {PASSING, .to = offset, .length = length,
                     .back_at = max_f(blockage.to + half_length - 0.15f * length, length)};
    float end = swerve.back_at + length, beyond = end + 2;
    if (fabsf(offset) > WIDEST_PASS || beyond > SURVEY_SPACING * (PATH_STEPS - 1) ||
        blockage.from - half_length > max_f(length, SHORTEST_SWERVE) + 2 ||
        crosses_solid_line(map, actor, &swerve) ||
        (!on_log(actor) && to_next_zone(map, actor->route) < end - 0.3f * length)) {
        return IMPOSSIBLE;
    }
    Path path;
    sample_path(map, actor, &swerve, beyond / (PATH_STEPS - 1), &path);
    if (path.length < end || first_stop_line(context, world, actor, &path).ahead < end ||
        !is_passable(context, world, slot, &path, end)) {
        return IMPOSSIBLE;
    }
    float clear_at = swerve.back_at + FAR_END * length;
    Pose far_end = fully_out(&path, &swerve, clear_at);
    bool insists = actor->driver->blocked_for > FORCING_AFTER;
    if (is_anyone_in_the_way(context, world, slot, &path, beyond) ||
        hindrance(context, world, slot, fully_out(&path, &swerve, half_length), speed) >
            SAFE_TERM ||
        (fabsf(offset) > WITHIN_LANE &&
         hindrance(context, world, slot, (Pose){far_end.at, scale(far_end.facing, -1)}, 0) >
             (insists ? SAFE_TERM : ONCOMING_TERM))) {
        actor->driver->signal = insists ? offset : 0;
        actor->driver->far_end = insists ? far_end : (Pose){0};
        return NO_GAP_YET;
    }
    actor->driver->swerve = swerve;
    actor->driver->signal = offset;
    actor->driver->far_end = far_end;
    return STARTED;
}

// Takes the side that needs the smaller swerve, if that has room.
static Verdict try_passing(Context *context, World *world, int slot) {
    const Actor *actor = &world->actors[slot];
    Path path;
    sample_path(world->map, actor, &(Swerve){0}, SURVEY_SPACING, &path);
    Blockage blockage = first_blockage(context, world, slot, &path);
    float room = 0.5f * actor->body.width + BERTH;
    float left = blockage.left + room, right = blockage.right - room;
    bool left_first = left < WITHIN_LANE - right;
    if (!blockage.is_obstacle) {
        return NO_GAP_YET;
    }
    Verdict first = try_passing_at(context, world, slot, blockage, left_first ? left : right);
    return first != IMPOSSIBLE
               ? first
               : try_passing_at(context, world, slot, blockage, left_first ? right : left);
}

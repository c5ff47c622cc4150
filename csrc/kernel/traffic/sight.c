// What the reactive driver makes of the others around it.

#define SIDE_MARGIN 0.1f      // A driver wants this many metres between its sides and anything.
#define WALKER_BERTH 0.4f     // It gives a pedestrian this many more, as a turning car strays.
#define SEARCH_MARGIN 15.0f   // It looks this many metres around its path for crossing traffic.
#define CROSSING_SECONDS 2.5f // It expects that traffic to keep going for this many seconds.
#define PARALLEL_COS 0.95f    // What heads within 18 degrees of the path is not crossing it.
#define STARTING_SPEED 1.0f   // In a race to a crossing, a standing driver counts as this many m/s.
#define ALONGSIDE 0.5f        // A car that is at most this many metres ahead is beside the driver.
#define ONCOMING_COS (-0.7f)  // A car that heads within 45 degrees of the opposite way is oncoming.
#define FOLLOWER_RANGE 110.0f // Before a swerve, a driver looks this many metres back.
#define LEEWAY 0.8f           // An agent on its log follows this many metres closer than others,
#define LEEWAY_SECONDS 0.5f   // and this many seconds closer.

#define PULL_OUT_GAP 6.0f   // It takes a gap of this many metres to steer round a thing from rest.
#define CLOSING_UP 4.0f     // No such gap is kept behind a car that is faster than this, in m/s.
#define QUEUE_AT_LINE 20.0f // A car that stands within this many metres of a line is no obstacle.
#define STALLED 1.5f        // A car becomes one if it ignores its driver for this many seconds.

#define LETTING_IN_GAP 1.2f     // Gap left for a merging car, in metres. It refuses a smaller one.
#define LETTING_IN_BRAKING 3.5f // A driver lets a car in only if this many m/s^2 will do.
#define LONGEST_COURTESY 45.0f  // It lets nobody in once it has stood for this many seconds.
#define GENTLE_TERM 1.4f        // Letting in a moving car gives at most this term.
#define FIRM_TERM 2.2f          // A standing car, or the room to pull out, gives at most this term.

// What a driver sees along its path. Distances are in metres, and FAR where there is nothing.
typedef struct Sight {
    float term;     // The largest term that any road user gives.
    float queue;    // How far the driver gets until one of them brings it to a stop.
    float gap;      // The gap to the nearest one on the path.
    float room;     // The gap to where the nearest would stand, if they all braked now.
    float obstacle; // The gap to the nearest that will not move on, if the driver may pass it.
    float backing;  // The gap to a car that needs room to reverse.
} Sight;

#define NOTHING_IN_SIGHT ((Sight){0, FAR, FAR, FAR, FAR, FAR})

INLINE bool may_swerve(const Actor *actor) {
    return actor->route->travel == CHANGING_LANES;
}

// Whether a member of the crowd may stand for no reason that a driver can see.
static bool may_stay(const Context *context, const World *world, int slot) {
    if (slot >= world->actor_count) {
        const MapObject *object = &world->map->objects[context->scratch.crowd.id[slot]];
        return object->flags & (OBJECT_PARKED | OBJECT_SCRIPTED) || object->type == DRIVE_OTHER;
    }
    const Actor *actor = &world->actors[slot];
    return actor->role != ROLE_WALKER &&
           (!is_reactive(actor) || actor->driver->ignored_for > STALLED ||
            actor->driver->swerve.kind == AT_KERB || actor->driver->findings & AT_END);
}

INLINE bool is_obstacle(const Context *context, const World *world, int slot) {
    return fabsf(context->scratch.crowd.bodies[slot].speed) < HALT_SPEED &&
           may_stay(context, world, slot);
}

// Whether the recorded driver got by something that stands, however narrowly, or stopped short of
// it.
static bool log_clears(const DriveMap *map, const Actor *actor, const Body *other) {
    const Body *before = &actor->body;
    for (int frame = actor->driver->log_frame + 1; frame < map->header.frames; frame++) {
        const Body *logged = map_record(map, actor->object, frame);
        if (logged && boxes_meet(other->pose, half_size(other), logged->pose, half_size(logged),
                                 sub(before->pose.at, logged->pose.at), 0)) {
            return false;
        }
        before = logged ? logged : before;
    }
    return fabsf(before->speed) < QUEUE_SPEED ||
           dot(sub(other->pose.at, before->pose.at), before->pose.facing) < 0;
}

// Metres by which a gap counts as longer. People follow more closely than the model does. An agent
// has to as well, to keep up with its log, but it does not trust another policy so far.
INLINE float leeway_behind(const World *world, const Actor *actor, int leader, float leader_speed) {
    bool is_trusted = leader >= world->actor_count || is_reactive(&world->actors[leader]);
    return on_log(actor) && has_row(actor) && is_trusted
               ? LEEWAY + LEEWAY_SECONDS * max_f(leader_speed, 0)
               : 0;
}

// The term for a road user that is about to cross the path without negotiating. It is expected to
// keep going, and whoever gets to the crossing first goes first.
static float interaction_with_crossing(const Path *path, const Body *body, Vec half,
                                       const Body *other, float other_ground) {
    float run = other->speed * CROSSING_SECONDS;
    Pose middle = {add(other->pose.at, scale(other->pose.facing, 0.5f * run)), other->pose.facing};
    Vec other_half = add(half_size(other), (Vec){0.5f * fabsf(run), 0});
    float gap = path_clearance(path, half, middle, other_half, other_ground);
    if (gap == FAR || gap < braking_distance(body->speed, EMERGENCY_BRAKING)) {
        return 0;
    }
    Pose there = path_pose(path, path_index(path, gap));
    float alignment = dot(there.facing, other->pose.facing);
    float other_gap = dot(sub(there.at, other->pose.at), other->pose.facing) - 0.5f * other->length;
    if (fabsf(alignment) > PARALLEL_COS ||
        other_gap * max_f(body->speed, STARTING_SPEED) > gap * fabsf(other->speed)) {
        return 0;
    }
    return interaction(max_f(body->speed, 0), gap, max_f(other->speed * alignment, 0));
}

// The metres that a road user on the path is expected to go before it stands, or FAR.
static float free_run(const World *world, int slot, const Body *body) {
    if (slot < world->actor_count && cooperates(&world->actors[slot])) {
        const Actor *other = &world->actors[slot];
        return other->driver->way.zone_from < FAR
                   ? max_f(other->driver->way.zone_from - other->route->s, 0)
                   : FAR;
    }
    return fabsf(body->speed) < HALT_SPEED ? 0 : FAR;
}

// Where a car that signals is about to be, or would like to be.
INLINE Pose signalled_pose(const Actor *actor) {
    Vec facing = !on_log(actor) ? actor->route->facing : actor->body.pose.facing;
    return (Pose){add(actor->body.pose.at, scale(left_of(facing), actor->driver->signal)), facing};
}

// A car that is changing lanes or passing counts as being in its new place already. One that only
// signals is let in if that is easy.
static void heed_signals(const Context *context, const World *world, int slot, const Path *path,
                         Vec half, Sight *sight) {
    const Body *body = &world->actors[slot].body;
    float range = path->spacing * PATH_STEPS + SEARCH_MARGIN;
    for (int i = 0; i < context->scratch.signalling_count; i++) {
        const Actor *other = &world->actors[context->scratch.signalling[i]];
        int kind = other->driver->swerve.kind;
        bool is_oncoming = dot(other->driver->far_end.facing, body->pose.facing) < 0;
        Pose pose = is_oncoming ? other->driver->far_end : signalled_pose(other);
        Vec off = sub(pose.at, body->pose.at);
        if (dot(off, off) > square(range) || dot(off, body->pose.facing) < ALONGSIDE ||
            (!is_oncoming && other->driver->signal == 0) ||
            context->scratch.signalling[i] == slot) {
            continue;
        }
        float gap =
            path_clearance(path, half, pose, half_size(&other->body), actor_ground_z(other));
        float speed = max_f(body->speed, 0), along = is_oncoming ? 0 : max_f(other->body.speed, 0);
        float term = gap < FAR ? interaction(speed, gap, along) : 0;
        if (kind != CHANGING && kind != PASSING) {
            bool is_easy = gap > LETTING_IN_GAP +
                                     braking_distance(max_f(speed - along, 0), LETTING_IN_BRAKING);
            term = is_easy && world->actors[slot].driver->stood_for < LONGEST_COURTESY
                       ? min_f(term, along > QUEUE_SPEED ? GENTLE_TERM : FIRM_TERM)
                       : 0;
        }
        sight->term = max_f(sight->term, term);
    }
}

// A driver that can get round things stays well behind whatever may turn out to be an obstacle.
static void keep_room_to_pull_out(const Context *context, const World *world, const Actor *actor,
                                  int near, float gap, float along, Sight *sight) {
    bool is_backing = car_in(world, near) && world->actors[near].driver->findings & BACKING;
    if (along > CLOSING_UP || !(is_backing || may_stay(context, world, near))) {
        return;
    }
    float speed = max_f(actor->body.speed, 0),
          room = (PULL_OUT_GAP + actor->driver->more_room - IDM_MIN_GAP) *
                 min_f(1 - along / CLOSING_UP, 1);
    sight->term =
        max_f(sight->term, min_f(interaction(speed, gap - room, max_f(along, 0)), FIRM_TERM));
    if (is_backing) {
        sight->backing = min_f(sight->backing, gap);
    } else if (is_obstacle(context, world, near)) {
        sight->obstacle = min_f(sight->obstacle, gap);
    }
}

// Of the `count` in `scratch.near`, keeps those who may touch a hull within CROSSING_SECONDS.
static int keep_those_crossing(const Context *context, int self, int count, Hull hull) {
    int32_t *near = context->scratch.near;
    int kept = 0;
    wide_store(near + count, (Wide)wide_int(self));
    for (int first = 0; first < count; first += VECTOR_WIDTH) {
        Wide pose[4], rest[4];
        load_bodies(context->scratch.crowd.bodies, near + first, pose, rest);
        Wide run = 0.5f * CROSSING_SECONDS * rest[0];
        Vecs facing = {pose[2], pose[3]}, half = {0.5f * rest[1] + wide_abs(run), 0.5f * rest[2]};
        Vecs midway = vecs_add((Vecs){pose[0], pose[1]}, vecs_scale(facing, run));
        FOR_EACH_BIT (i, wide_bits(may_touch(hull, midway, facing, half)) &
                             first_bits(count - first)) {
            near[kept++] = near[first + (int)i];
        }
    }
    return kept;
}

// `actor` may be a copy of the one in `slot`, on another path. Its stop line is `line` metres on.
static Sight look_along(Context *context, const World *world, int slot, const Actor *actor,
                        const Path *path, float line) {
    const Body *body = &actor->body;
    Vec half = add(half_size(body), (Vec){0, SIDE_MARGIN});
    float range = path->spacing * PATH_STEPS / 2, speed = max_f(body->speed, 0);
    Vec middle = path_point(path, range);
    Hull hull = path_hull(path, add(half, (Vec){0, WALKER_BERTH}));
    Sight sight = NOTHING_IN_SIGHT;
    int around = find_near(context, slot, middle, range + half.x + SEARCH_MARGIN);
    FOR_EACH_FOUND (near, context, keep_those_crossing(context, slot, around, hull)) {
        const Body *other = &context->scratch.crowd.bodies[near];
        bool is_actor = near < world->actor_count;
        float ground = ground_of(context, world, near);
        float berth = is_actor && world->actors[near].role == ROLE_WALKER ? WALKER_BERTH : 0;
        float gap =
            path_clearance(path, add(half, (Vec){0, berth}), other->pose, half_size(other), ground);
        if (gap < FAR) {
            // Braking does not help against a car that is level or behind.
            bool is_ahead = dot(sub(other->pose.at, body->pose.at), body->pose.facing) > ALONGSIDE;
            if ((gap <= 0 && !is_ahead) ||
                (on_log(actor) && fabsf(other->speed) < HALT_SPEED &&
                 actor->driver->swerve.kind == NO_SWERVE && log_clears(world->map, actor, other))) {
                continue;
            }
            Vec facing = path_pose(path, path_index(path, gap + half.x)).facing;
            float along = other->speed * dot(facing, other->pose.facing);
            float leeway = min_f(leeway_behind(world, actor, near, along), gap);
            sight.term = max_f(sight.term, interaction(speed, gap + leeway, max_f(along, 0)));
            sight.queue = min_f(sight.queue, gap + free_run(world, near, other));
            sight.gap = min_f(sight.gap, gap);
            sight.room =
                min_f(sight.room, gap + braking_distance(max_f(along, 0), PLANNED_BRAKING));
            if (may_swerve(actor) && line > gap + QUEUE_AT_LINE &&
                (!on_log(actor) || path->length > gap + other->length)) {
                keep_room_to_pull_out(context, world, actor, near, gap, along, &sight);
            }
        } else if (fabsf(other->speed) > HALT_SPEED &&
                   !(world->spawned && is_actor && cooperates(actor) &&
                     cooperates(&world->actors[near]))) {
            // In a logged world, cars may have been in a junction before they began to negotiate.
            sight.term =
                max_f(sight.term, interaction_with_crossing(path, body, half, other, ground));
        }
    }
    heed_signals(context, world, slot, path, half, &sight);
    return sight;
}

// The largest term that the actor in `slot` would give those who come its way if it were at `pose`,
// moving at `speed`. It is FAR if that place is taken.
static float hindrance(Context *context, const World *world, int slot, Pose pose, float speed) {
    const Actor *actor = &world->actors[slot];
    Vec half = half_size(&actor->body), wary = add(half, (Vec){0.5f, 0.2f});
    float ground = actor_ground_z(actor), worst = 0;
    FOR_EACH_FOUND (near, context, find_near(context, slot, pose.at, FOLLOWER_RANGE)) {
        const Body *other = &context->scratch.crowd.bodies[near];
        const Actor *car = car_in(world, near);
        if (dot(other->pose.facing, pose.facing) < ONCOMING_COS) {
            continue;
        }
        Vec seen = seen_from(other->pose.facing, sub(pose.at, other->pose.at));
        if (fabsf(ground_of(context, world, near) - ground) < LEVEL_GAP &&
            (boxes_overlap(pose, wary, other->pose, half_size(other)) ||
             (car && other->speed > HALT_SPEED && fabsf(car->driver->signal) > ALONGSIDE &&
              car->driver->swerve.kind >= CHANGING &&
              boxes_overlap(pose, add(wary, (Vec){IDM_MIN_GAP + 0.5f * other->speed, 0}),
                            signalled_pose(car), half_size(other))))) {
            return FAR;
        }
        float other_speed = max_f(other->speed, 0), spacing = path_spacing(other_speed);
        if (seen.x < 0 || norm(seen) > spacing * PATH_STEPS + half.x ||
            fabsf(seen.y) > 6 + 0.5f * seen.x || is_obstacle(context, world, near)) {
            continue;
        }
        Path path;
        if (car && (on_log(car) ? is_reactive(car) : car->route->count)) {
            sample_path(world->map, car, &car->driver->swerve, spacing, &path);
        } else {
            straight_path(other, ground_of(context, world, near), &path);
        }
        float gap =
            path_clearance(&path, add(half_size(other), (Vec){0, SIDE_MARGIN}), pose, half, ground);
        if (gap < FAR) {
            bool is_behind = dot(other->pose.facing, pose.facing) > 0;
            float term = interaction(other_speed, gap, is_behind ? speed : 0);
            // A car that stands cannot be made to brake, and may be waiting for this very driver.
            worst = max_f(worst, other_speed < CRAWL_SPEED ? min_f(term, 1) : term);
        }
    }
    return worst;
}

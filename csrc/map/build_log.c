// The objects and their logs, frame by frame.
#include "../base/contact.h"
#include "builder.h"

#define PARKED_DRIFT 1.0f // A parked object stays within this many metres of where it starts,
#define PARKED_SPEED 0.5f // and ends its log slower than this, in m/s.

// Length, width and height in metres by type, for sources that give none.
static const float USUAL_SIZE[][3] = {
    [DRIVE_OTHER] = {1.0f, 1.0f, 1.0f},
    [DRIVE_VEHICLE] = {4.5f, 2.0f, CAR_HEIGHT},
    [DRIVE_PEDESTRIAN] = {0.8f, 0.8f, 1.7f},
    [DRIVE_CYCLIST] = {1.8f, 0.8f, 1.7f},
};

static float size_of(const DriveScene *scene, const double *sizes, int object, int axis) {
    bool known = sizes[object] > 0 && sizes[object] < FAR;
    return known ? (float)sizes[object] : USUAL_SIZE[scene->type[object]][axis];
}

static Body logged_body(const Builder *b, int object, int frame) {
    const DriveScene *scene = b->scene;
    int i = object * scene->frame_count + frame;
    Point point = recentred(b, scene->x[i], scene->y[i], scene->z[i]);
    Vec facing = direction_of(scene->heading[i]);
    Vec velocity = {(float)scene->vx[i], (float)scene->vy[i]};
    float speed = dot(velocity, facing) < 0 ? -norm(velocity) : norm(velocity);
    return (Body){{point.at, facing},
                  speed,
                  size_of(scene, scene->length, object, 0),
                  size_of(scene, scene->width, object, 1),
                  point.z};
}

static void add_record(Builder *b, int object, int frame, Body body) {
    int objects = b->scene->object_count;
    int before = frame ? b->record_at.at[(frame - 1) * objects + object] : -1;
    Pose previous = before < 0 ? body.pose : b->records.at[before].pose;
    b->record_at.at[frame * objects + object] = b->records.count;
    PUSH(b, b->records, body);
    PUSH(b, b->record_infos, (RecordInfo){reach_since(previous, &body), object});
}

// Fills in the top speed and whether the object is parked.
static void survey(Builder *b, int object) {
    MapObject *summary = &b->objects.at[object];
    const Body *first = NULL, *last = NULL;
    float drift = 0;
    for (int frame = 0; frame < b->scene->frame_count; frame++) {
        const Body *body = map_record(&b->map, object, frame);
        if (body) {
            first = first ? first : body;
            last = body;
            drift = max_f(drift, distance(first->pose.at, body->pose.at));
            summary->top_speed = max_f(summary->top_speed, fabsf(body->speed));
        }
    }
    if (last && drift < PARKED_DRIFT && fabsf(last->speed) < PARKED_SPEED) {
        summary->flags |= OBJECT_PARKED;
    }
}

// Whether no agent could follow a log cleanly: it starts in contact, or its path crosses an edge. A
// pedestrian may cross edges, and may start in contact with other pedestrians.
static bool needs_replay(Builder *b, int object) {
    const DriveMap *map = &b->map;
    float height = map->objects[object].height;
    bool on_foot = map->objects[object].type == DRIVE_PEDESTRIAN;
    const Body *before = NULL;
    for (int frame = 0; frame < map->header.frames; frame++) {
        const Body *body = map_record(map, object, frame);
        if (!body) {
            continue;
        }
        if (before && on_foot) {
            return false;
        }
        if (before) {
            Vec step = sub(body->pose.at, before->pose.at);
            Pose path = {lerp(before->pose.at, body->pose.at, 0.5f), unit(step, body->pose.facing)};
            if (box_meets_edge(&map->edge_tree, path, (Vec){0.5f * norm(step), 0}, body->z,
                               height)) {
                return true;
            }
        } else {
            if (!on_foot &&
                box_meets_edge(&map->edge_tree, body->pose, half_size(body), body->z, height)) {
                return true;
            }
            for (int i = map->frame_starts[frame]; i < map->frame_starts[frame + 1]; i++) {
                const Body *other = &map->records[i];
                const MapObject *its = &map->objects[map->record_infos[i].object];
                if (other != body && !(on_foot && its->type == DRIVE_PEDESTRIAN) &&
                    heights_meet(body->z, height, other->z, its->height) &&
                    boxes_overlap(body->pose, half_size(body), other->pose, half_size(other))) {
                    return true;
                }
            }
        }
        before = body;
    }
    return false;
}

void build_log(Builder *b) {
    const DriveScene *scene = b->scene;
    int objects = scene->object_count, frames = scene->frame_count;
    FILL_ZEROS(b, b->record_at, (frames + 1) * objects);
    memset(b->record_at.at, 0xFF, (size_t)b->record_at.count * sizeof(int32_t));
    for (int object = 0; object < objects; object++) {
        const double *given = scene->goal + 3 * (size_t)object;
        Point goal = recentred(b, given[0], given[1], given[2]);
        PUSH(b, b->objects,
             (MapObject){.goal = goal.at,
                         .goal_z = goal.z,
                         .height = size_of(scene, scene->height, object, 2),
                         .type = scene->type[object],
                         .flags = (scene->to_predict[object] ? OBJECT_TO_PREDICT : 0) |
                                  (scene->scripted[object] ? OBJECT_SCRIPTED : 0)});
    }
    for (int frame = 0; frame < frames; frame++) {
        PUSH(b, b->frame_starts, b->records.count);
        for (int object = 0; object < objects; object++) {
            if (scene->valid[object * frames + frame]) {
                add_record(b, object, frame, logged_body(b, object, frame));
            }
        }
    }
    PUSH(b, b->frame_starts, b->records.count);
    builder_publish(b);

    for (int object = 0; object < objects; object++) {
        survey(b, object);
        bool may_be_agent = scene->type[object] != DRIVE_OTHER;
        if (scene->expert ? scene->expert[object] : may_be_agent && needs_replay(b, object)) {
            b->objects.at[object].flags |= OBJECT_EXPERT;
        }
    }
}

// Counts `most_vehicles`, and adds the extra frame, which holds the parked objects.
void build_parked(Builder *b) {
    const DriveScene *scene = b->scene;
    int objects = scene->object_count, frames = scene->frame_count;
    for (int frame = 0; frame < frames; frame++) {
        int count = 0;
        for (int object = 0; object < objects; object++) {
            count += scene->valid[object * frames + frame] &&
                     scene->type[object] == DRIVE_VEHICLE &&
                     !(b->objects.at[object].flags & (OBJECT_PARKED | OBJECT_SCRIPTED));
        }
        b->map.header.most_vehicles = max_i(b->map.header.most_vehicles, count);
    }
    for (int object = 0; object < objects; object++) {
        if (b->objects.at[object].flags & OBJECT_PARKED &&
            scene->valid[(object + 1) * frames - 1]) {
            Body body = logged_body(b, object, frames - 1);
            body.speed = 0;
            add_record(b, object, frames, body);
        }
    }
    PUSH(b, b->frame_starts, b->records.count);
}

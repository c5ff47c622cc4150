// The objects and their logs, frame by frame.
#include "../base/contact.h"
#include "builder.h"

#define PARKED_DRIFT 1.0f
#define PARKED_SPEED 0.5f
#define ASTRAY 20.0f // a log that is all so far above or below its roads has another datum
#define ROADS_AROUND 15.0f

// Length, width and height by type, for sources that give none.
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

// How far a point is above the edges around it, by the nearest in height. FAR if there are none.
static float height_over_edges(const DriveMap *map, Point point) {
    float height = FAR;
    FOR_EACH_BLOCK (block, &map->edge_tree, point.at, ROADS_AROUND) {
        Wide distances = block_distances(block, point.at);
        FOR_EACH_BIT (i, wide_bits(wide_less(distances, wide(square(ROADS_AROUND))))) {
            height = fabsf(point.z - block->z[i]) < fabsf(height) ? point.z - block->z[i] : height;
        }
    }
    return height;
}

// What to take off every logged height. Some sources measure those from another zero than the
// map's, and their cars would meet no edge, lane or light.
static float datum_error(const Builder *b) {
    const DriveScene *scene = b->scene;
    float mean = 0;
    for (int object = 0, count = 0; object < scene->object_count && scene->frame_count; object++) {
        int i = object * scene->frame_count;
        if (!scene->valid[i]) {
            continue;
        }
        double underside = scene->z[i] - 0.5 * size_of(scene, scene->height, object, 2);
        float height =
            height_over_edges(&b->map, recentred(b, scene->x[i], scene->y[i], underside));
        if (height == FAR) {
            continue;
        }
        if (fabsf(height) < ASTRAY || (count && fabsf(height - mean) > 0.5f * ASTRAY)) {
            return 0;
        }
        mean += (height - mean) / (float)++count;
    }
    return mean;
}

static Body logged_body(const Builder *b, int object, int frame, float z_error) {
    const DriveScene *scene = b->scene;
    int i = object * scene->frame_count + frame;
    Point point = recentred(b, scene->x[i], scene->y[i], scene->z[i] - z_error);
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

// A log that no driver could follow cleanly: it starts in contact, or its path crosses an edge.
static bool needs_replay(Builder *b, int object) {
    const DriveMap *map = &b->map;
    float height = map->objects[object].height;
    const Body *before = NULL;
    for (int frame = 0; frame < map->header.frames; frame++) {
        const Body *body = map_record(map, object, frame);
        if (!body) {
            continue;
        }
        if (before) {
            Vec step = sub(body->pose.at, before->pose.at);
            Pose path = {lerp(before->pose.at, body->pose.at, 0.5f), unit(step, body->pose.facing)};
            if (box_meets_edge(&map->edge_tree, path, (Vec){0.5f * norm(step), 0}, body->z,
                               height)) {
                return true;
            }
        } else {
            if (box_meets_edge(&map->edge_tree, body->pose, half_size(body), body->z, height)) {
                return true;
            }
            for (int i = map->frame_starts[frame]; i < map->frame_starts[frame + 1]; i++) {
                const Body *other = &map->records[i];
                float other_height = map->objects[map->record_infos[i].object].height;
                if (other != body && heights_meet(body->z, height, other->z, other_height) &&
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
    float z_error = datum_error(b);
    FILL_ZEROS(b, b->record_at, (frames + 1) * objects);
    memset(b->record_at.at, 0xFF, (size_t)b->record_at.count * sizeof(int32_t));
    for (int object = 0; object < objects; object++) {
        const double *given = scene->goal + 3 * (size_t)object;
        Point goal = recentred(b, given[0], given[1], given[2] - z_error);
        PUSH(b, b->objects,
             (MapObject){goal.at, goal.z, size_of(scene, scene->height, object, 2), 0,
                         scene->type[object],
                         (scene->to_predict[object] ? OBJECT_TO_PREDICT : 0) |
                             (scene->scripted[object] ? OBJECT_SCRIPTED : 0)});
    }
    for (int frame = 0; frame < frames; frame++) {
        PUSH(b, b->frame_starts, b->records.count);
        for (int object = 0; object < objects; object++) {
            if (scene->valid[object * frames + frame]) {
                add_record(b, object, frame, logged_body(b, object, frame, z_error));
            }
        }
    }
    PUSH(b, b->frame_starts, b->records.count);
    builder_publish(b);

    for (int object = 0; object < objects; object++) {
        survey(b, object);
        bool on_wheels =
            scene->type[object] == DRIVE_VEHICLE || scene->type[object] == DRIVE_CYCLIST;
        if (scene->expert ? scene->expert[object] : on_wheels && needs_replay(b, object)) {
            b->objects.at[object].flags |= OBJECT_EXPERT;
        }
    }
    for (int object = 0; object < objects; object++) {
        if (b->objects.at[object].flags & OBJECT_PARKED &&
            scene->valid[(object + 1) * frames - 1]) {
            Body body = logged_body(b, object, frames - 1, z_error);
            body.speed = 0;
            add_record(b, object, frames, body);
        }
    }
    PUSH(b, b->frame_starts, b->records.count);
}

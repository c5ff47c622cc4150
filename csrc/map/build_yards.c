// Paved ground beyond the border of the drivable surface.
#include "../base/contact.h"
#include "builder.h"
#include "drivable.h"

// Lengths are in metres.
#define CAR_PARK_RANGE 25.0f // A car beyond the border is in a car park if, within this distance,
#define CAR_PARK_CARS 2      // this many others are parked beyond the border too.
#define AISLE_MARGIN 3.0f    // The ground counts as paved this far around a car that drives there.
#define AISLE_PIECE 4.0f     // Its path gets a new yard each time that it has moved this far.
#define LANES_LEAD_ON 100.0f // A cropped map's lanes are taken to go on this far,
#define BEYOND_END_SIN 0.9f  // within 64 degrees of their last direction.

// Makes a yard of the corners from `first` on.
static void add_yard(Builder *b, int first, float z) {
    Yard yard = {.z = z, .first_corner = first, .corner_count = b->yard_corners.count - first};
    const Vec *corners = b->yard_corners.at + first;
    for (int i = 0; i < yard.corner_count; i++) {
        yard.centre = lerp(yard.centre, corners[i], 1 / (float)(i + 1));
    }
    for (int i = 0; i < yard.corner_count; i++) {
        yard.radius = min_f(max_f(yard.radius, distance(yard.centre, corners[i])), FAR);
    }
    PUSH(b, b->yards, yard);
}

void build_driveways(Builder *b) {
    const DriveScene *scene = b->scene;
    for (int road = 0; road < scene->road_count; road++) {
        int first = scene->point_starts[road], count = scene->point_starts[road + 1] - first;
        if (scene->kind[road] != DRIVE_DRIVEWAY || count < 3) {
            continue;
        }
        for (int i = first; i < first + count; i++) {
            PUSH(b, b->yard_corners, recentred_at(b, scene->points, i).at);
        }
        add_yard(b, b->yard_corners.count - count, recentred_at(b, scene->points, first).z);
    }
}

// A vehicle's first logged state if that is beyond the border, or else NULL.
static const Body *start_beyond_border(const DriveMap *map, int object) {
    const MapObject *summary = &map->objects[object];
    for (int frame = 0; frame < map->header.frames && summary->type == DRIVE_VEHICLE; frame++) {
        const Body *body = map_record(map, object, frame);
        if (body) {
            float ground = body->z - 0.5f * summary->height;
            return is_beyond_border(map, body->pose.at, ground) ? body : NULL;
        }
    }
    return NULL;
}

static void pave_path(Builder *b, int object) {
    const Body *paved = NULL;
    for (int frame = 0; frame < b->map.header.frames; frame++) {
        const Body *body = map_record(&b->map, object, frame);
        if (!body || (paved && distance(paved->pose.at, body->pose.at) < AISLE_PIECE)) {
            continue;
        }
        float ground = body->z - 0.5f * b->map.objects[object].height;
        builder_spend(b, 100);
        if (!is_beyond_border(&b->map, body->pose.at, ground)) {
            return;
        }
        Vec half = add(half_size(body), (Vec){AISLE_MARGIN + AISLE_PIECE, AISLE_MARGIN});
        for (int corner = 0; corner < 4; corner++) {
            Vec at = box_corner(body->pose, half, corner);
            PUSH(b, b->yard_corners, (Vec){clamp_f(at.x, -FAR, FAR), clamp_f(at.y, -FAR, FAR)});
        }
        add_yard(b, b->yard_corners.count - 4, ground);
        paved = body;
    }
}

// Whether a vehicle starts far from every kerb, and either out where the lanes would lead if they
// went on, or on its way to the roads.
static bool starts_beyond_map(Builder *b, int object, const Body *start) {
    const DriveMap *map = &b->map;
    if (nearest_segment(&map->border_tree, start->pose.at, (Level){0, FAR}, OUT_OF_SIGHT).away <
        FAR) {
        return false;
    }
    Nearest lane = nearest_segment(&map->lane_tree, start->pose.at, (Level){0, FAR}, LANES_LEAD_ON);
    if (lane.away < FAR && fabsf(lane.left) < BEYOND_END_SIN * lane.away) {
        return true;
    }
    const Body *last = start;
    for (int frame = 0; frame < map->header.frames; frame++) {
        last = map_record(map, object, frame) ? map_record(map, object, frame) : last;
    }
    builder_spend(b, 100);
    return !is_beyond_border(map, last->pose.at, last->z - 0.5f * map->objects[object].height);
}

// Maps leave out most car parks, but logs do not. Where a car drives among parked ones beyond the
// border, the ground must be paved. So must the way of one that starts beyond a cropped map.
void build_car_parks(Builder *b) {
    int objects = b->objects.count;
    const Body **starts = builder_zeros(b, (size_t)objects, sizeof *starts);
    for (int object = 0; object < objects; object++) {
        starts[object] = start_beyond_border(&b->map, object);
    }
    for (int object = 0; object < objects; object++) {
        if (!starts[object] || b->objects.at[object].flags & (OBJECT_PARKED | OBJECT_SCRIPTED)) {
            continue;
        }
        int parked = 0;
        for (int other = 0; other < objects; other++) {
            parked += starts[other] && b->objects.at[other].flags & OBJECT_PARKED &&
                      distance(starts[other]->pose.at, starts[object]->pose.at) < CAR_PARK_RANGE;
        }
        if (parked >= CAR_PARK_CARS || starts_beyond_map(b, object, starts[object])) {
            pave_path(b, object);
        }
    }
}

// Telling the cars that wait in traffic from those that are parked. Neither moves in its log.
#include "builder.h"

// In metres.
#define ON_CENTRE 1.0f    // A waiting car is at most this far from a lane's centre line.
#define AT_THE_LINE 12.0f // The first in a queue has its centre this near to where it has to stop.
#define ACROSS_JUNCTION 60.0f // A lane's end is a stop line if any light is this near to it.
#define QUEUE_GAP 8.0f        // The others are at most this far behind the car ahead.
#define IN_LINE 1.5f          // What is ahead of a car is at most this far to its side.
#define ALIGNED_COS 0.9f // A waiting car heads within 26 degrees of its lane, and of the car ahead.

static const Body *last_record(const Builder *b, int object) {
    return b->objects.at[object].type == DRIVE_VEHICLE
               ? map_record(&b->map, object, b->map.header.frames - 1)
               : NULL;
}

// The lane segment that a vehicle stands on at the log's end, if it is marked as parked. Else NULL.
static const LanePoint *lane_under(Builder *b, int object) {
    const MapObject *summary = &b->objects.at[object];
    const Body *car = last_record(b, object);
    if (!car || (summary->flags & (OBJECT_PARKED | OBJECT_SCRIPTED)) != OBJECT_PARKED) {
        return NULL;
    }
    builder_spend(b, 100);
    const LanePoint *point =
        map_nearest_lane(&b->map, car->pose, car->z - 0.5f * summary->height, ON_CENTRE, ON_CENTRE);
    return point && dot(point->pose.facing, car->pose.facing) > ALIGNED_COS ? point : NULL;
}

static bool is_ahead_within(const Body *car, Vec at, float range) {
    Vec seen = seen_from(car->pose.facing, sub(at, car->pose.at));
    return seen.x > 0 && seen.x < range && fabsf(seen.y) < IN_LINE;
}

// Logs hold only the lights that the recording car saw, so the other lanes of a junction count too.
static bool is_first_at_a_light(Builder *b, const Body *car, const LanePoint *point) {
    float s = segment_nearest_s(point, car->pose.at);
    bool lane_ends = b->lanes.at[point->lane].length - s < AT_THE_LINE, found = false;
    builder_spend(b, b->scene->signal_count);
    for (int signal = 0; signal < b->scene->signal_count; signal++) {
        Vec line = recentred_at(b, b->scene->stop_point, signal).at;
        found |= is_ahead_within(car, line, AT_THE_LINE) ||
                 distance(line, car->pose.at) < 0.5f * car->length ||
                 (lane_ends && distance(line, car->pose.at) < ACROSS_JUNCTION);
    }
    return found;
}

static bool is_behind_traffic(Builder *b, const Body *car) {
    builder_spend(b, b->objects.count);
    for (int object = 0; object < b->objects.count; object++) {
        const Body *other = last_record(b, object);
        if (other && !(b->objects.at[object].flags & (OBJECT_PARKED | OBJECT_SCRIPTED)) &&
            dot(other->pose.facing, car->pose.facing) > ALIGNED_COS &&
            is_ahead_within(car, other->pose.at,
                            QUEUE_GAP + 0.5f * (car->length + other->length))) {
            return true;
        }
    }
    return false;
}

// Each round finds at least the next car of every queue.
void find_queues(Builder *b) {
    for (bool changed = b->map.header.frames > 1 && !b->map.header.spawn_drivers; changed;) {
        changed = false;
        for (int object = 0; object < b->objects.count; object++) {
            const LanePoint *point = lane_under(b, object);
            const Body *car = last_record(b, object);
            if (point && (is_first_at_a_light(b, car, point) || is_behind_traffic(b, car))) {
                b->objects.at[object].flags ^= OBJECT_PARKED | OBJECT_QUEUES;
                changed = true;
            }
        }
    }
}

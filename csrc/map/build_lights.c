// Mending the colours of logged lights, which a car saw from afar and not all the time.
#include "builder.h"

// Times are in frames of 0.1 s.
#define LONGEST_BLINK 40    // A gap of up to this length is too short for a green and a yellow.
#define LONGEST_LAG 35      // A logged green comes at most this long after the cars drive off.
#define PULLING_AWAY 20     // The first car crosses the line this long after the light turns green.
#define SAME_APPROACH 15.0f // Lights within this many metres can belong to one approach.
#define SHOWS_ITS_TURN 12.0f // This many metres past the line, a car's heading shows its turn.
#define TURN_SIN 0.35f       // A car that has turned 20 degrees to the right is turning right.

// A light that is out of sight for a moment between two reds was red.
static void fill_blinks(uint8_t *states, int count) {
    for (int frame = 0, last_known = -1; frame < count; frame++) {
        if (states[frame] == DRIVE_UNKNOWN) {
            continue;
        }
        if (last_known >= 0 && frame - last_known <= LONGEST_BLINK + 1 &&
            states[last_known] == DRIVE_RED && states[frame] == DRIVE_RED) {
            memset(states + last_known, DRIVE_RED, (size_t)(frame - last_known));
        }
        last_known = frame;
    }
}

static bool turns_green_at(const Builder *b, const Control *control, int frame) {
    const uint8_t *states = b->light_states.at;
    int at = control->first_state + frame;
    return !control->cyclic && frame < control->state_count && states[at] == DRIVE_GREEN &&
           states[at - 1] == DRIVE_RED;
}

// Whether a vehicle drives off over a line in this frame, other than to turn right, which many
// places allow on red.
static bool drives_off(const DriveMap *map, const Control *control, int object, int frame) {
    const Body *from = map_record(map, object, frame - 1), *to = map_record(map, object, frame);
    if (!from || !to || !crosses_line(control, from->pose.at, to->pose.at) ||
        dot(to->pose.facing, control->pose.facing) < STOP_LINE_COS ||
        fabsf(to->z - control->z) > LEVEL_GAP + 0.5f * map->objects[object].height) {
        return false;
    }
    while (++frame < map->header.frames &&
           distance(to->pose.at, control->pose.at) < SHOWS_ITS_TURN) {
        const Body *next = map_record(map, object, frame);
        to = next ? next : to;
    }
    return to->speed >= from->speed &&
           distance(to->pose.at, control->pose.at) > 0.5f * SHOWS_ITS_TURN &&
           cross(control->pose.facing, to->pose.facing) > -TURN_SIN;
}

// The first frame shortly before `green` in which a logged vehicle drives_off(), or else `green`.
static int first_departure(Builder *b, const Control *control, int green) {
    const DriveMap *map = &b->map;
    const uint8_t *states = b->light_states.at + control->first_state;
    int first = green;
    for (int frame = green - 1; frame > max_i(green - LONGEST_LAG, 0) && states[frame] == DRIVE_RED;
         frame--) {
        builder_spend(b, 1 + b->objects.count / 16);
        for (int object = 0; object < b->objects.count && frame < map->header.frames; object++) {
            const MapObject *summary = &map->objects[object];
            if (summary->type == DRIVE_VEHICLE &&
                !(summary->flags & (OBJECT_PARKED | OBJECT_SCRIPTED)) &&
                drives_off(map, control, object, frame)) {
                first = frame;
            }
        }
    }
    return first;
}

static bool go_together(const Control *a, const Control *b) {
    return distance(a->pose.at, b->pose.at) < SAME_APPROACH &&
           dot(a->pose.facing, b->pose.facing) > STOP_LINE_COS;
}

// A recording car often notices a green late, when the queue has already driven off. The green is
// then moved back, for all the lanes that get it together.
static void advance_greens(Builder *b, int green, int32_t *departures) {
    const Control *controls = b->controls.at;
    builder_spend(b, b->controls.count);
    for (int i = 0; i < b->controls.count; i++) {
        bool turns = turns_green_at(b, &controls[i], green);
        departures[i] = turns ? first_departure(b, &controls[i], green) : -1;
    }
    for (int i = 0; i < b->controls.count; i++) {
        int first = green;
        for (int k = 0; k < b->controls.count && departures[i] >= 0; k++) {
            builder_spend(b, 1);
            if (departures[k] >= 0 && go_together(&controls[i], &controls[k])) {
                first = min_i(first, departures[k]);
            }
        }
        if (first == green) {
            continue;
        }
        uint8_t *states = b->light_states.at + controls[i].first_state;
        int from = max_i(first - PULLING_AWAY, 0);
        for (int frame = green - 1; frame >= from && states[frame] == DRIVE_RED; frame--) {
            states[frame] = DRIVE_GREEN;
        }
    }
}

void mend_lights(Builder *b) {
    for (int i = 0; i < b->controls.count; i++) {
        const Control *control = &b->controls.at[i];
        if (control->state_count) {
            fill_blinks(b->light_states.at + control->first_state, control->state_count);
        }
    }
    int32_t *departures = builder_zeros(b, (size_t)b->controls.count, sizeof *departures);
    for (int frame = 1; frame < b->map.header.frames; frame++) {
        advance_greens(b, frame, departures);
    }
}

// A cycle for logged lights to go on with after their log, in which no conflicting lanes have green
// together. Lights that stand close together share one cycle, and each is green in one of its
// phases.
#include "builder.h"

// In metres.
#define SAME_JUNCTION 70.0f // Lights that are this close together share a cycle.
#define WAY_STRIDE 1.5f     // The way beyond a light is sampled at this spacing.
#define SHORTEST_WAY 25.0f  // It goes on into the next lane, if it would be shorter than this.
#define WAYS_MEET 2.2f      // Two ways conflict if they come this close.

#define WAY_POINTS 40      // A way has at most this many samples.
#define SAME_WAY_COS 0.9f  // Lights that face within 26 degrees of each other never conflict.
#define CROSSWISE_COS 0.7f // Those that are 45 to 135 degrees apart always do.
#define STRAIGHT_COS 0.8f  // A way that turns by less than 37 degrees goes straight on.
#define MOST_PHASES 31

// A logged light, and the way through the junction that it governs.
typedef struct Light {
    Control *control;
    Vec way[WAY_POINTS];
    int points;
    int rank; // Lower ranks choose first: those that are green, and then those that go straight.
    int junction; // The first light of those that share its cycle.
} Light;

static Light light_of(Builder *b, Control *control) {
    const DriveMap *map = &b->map;
    const Lane *lane = &map->lanes[control->lane];
    const LanePoint *point = &map->lane_points[lane->first_point];
    float s = 0, best = INFINITY;
    builder_spend(b, lane->point_count + WAY_POINTS);
    for (const LanePoint *last = point + lane->point_count - 1; point < last; point++) {
        float here = segment_nearest_s(point, control->pose.at);
        float away = distance(segment_pose(point, here).at, control->pose.at);
        s = away < best ? here : s;
        best = min_f(away, best);
    }
    Light light = {.control = control};
    Pose pose = control->pose;
    for (; light.points < WAY_POINTS; s += WAY_STRIDE) {
        if (s > lane->length) {
            if (!lane->exit_count || (float)light.points * WAY_STRIDE > SHORTEST_WAY) {
                break;
            }
            s -= lane->length;
            lane = &map->lanes[map->exits[lane->first_exit]];
        }
        pose = segment_pose(lane_segment(map, lane, s), s);
        light.way[light.points++] = pose.at;
    }
    bool is_green =
        map->light_states[control->first_state + control->state_count - 1] == DRIVE_GREEN;
    light.rank = 2 * !is_green + (dot(pose.facing, control->pose.facing) < STRAIGHT_COS);
    return light;
}

static bool stand_together(const Control *a, const Control *b) {
    return distance(a->pose.at, b->pose.at) < SAME_JUNCTION && fabsf(a->z - b->z) < 2 * LEVEL_GAP;
}

static bool lights_conflict(Builder *b, const Light *one, const Light *other) {
    float alignment = dot(one->control->pose.facing, other->control->pose.facing);
    if (alignment > SAME_WAY_COS || !stand_together(one->control, other->control)) {
        return false;
    }
    bool found = fabsf(alignment) < CROSSWISE_COS;
    for (int i = 0; i < one->points && !found; i++) {
        builder_spend(b, 1 + other->points / 8);
        for (int k = 0; k < other->points; k++) {
            found |= distance(one->way[i], other->way[k]) < WAYS_MEET;
        }
    }
    return found;
}

static void group_by_junction(Builder *b, Light *lights, int count) {
    for (int i = 0; i < count; i++) {
        lights[i].junction = i;
    }
    for (bool changed = true; changed;) {
        changed = false;
        for (int i = 0; i < count; i++) {
            builder_spend(b, count);
            for (int k = 0; k < count; k++) {
                if (lights[k].junction < lights[i].junction &&
                    stand_together(lights[i].control, lights[k].control)) {
                    lights[i].junction = lights[k].junction;
                    changed = true;
                }
            }
        }
    }
}

// A light takes the first phase that no conflicting one has taken.
static void choose_phase(Builder *b, const Light *lights, int count, const Light *light) {
    uint32_t taken = 0;
    builder_spend(b, count);
    for (const Light *other = lights; other < lights + count; other++) {
        if (other->control->phase_count && lights_conflict(b, light, other)) {
            taken |= 1u << other->control->phase;
        }
    }
    int phase = 0;
    while (phase < MOST_PHASES && taken >> phase & 1) {
        phase++;
    }
    light->control->phase = phase;
    light->control->phase_count = 1;
}

void build_phases(Builder *b) {
    ARRAY(Light) lights = {0};
    for (int i = 0; i < b->controls.count; i++) {
        if (b->controls.at[i].state_count && !b->controls.at[i].cyclic) {
            PUSH(b, lights, light_of(b, &b->controls.at[i]));
        }
    }
    group_by_junction(b, lights.at, lights.count);
    for (int rank = 0; rank < 4; rank++) {
        for (int i = 0; i < lights.count; i++) {
            if (lights.at[i].rank == rank) {
                choose_phase(b, lights.at, lights.count, &lights.at[i]);
            }
        }
    }
    // Every cycle has a second phase, since a log may lack the lights of the cross traffic.
    for (int i = 0; i < lights.count; i++) {
        Control *control = lights.at[i].control;
        control->phase_count = 2;
        for (int k = 0; k < lights.count; k++) {
            const Control *other = lights.at[k].control;
            if (lights.at[k].junction == lights.at[i].junction) {
                control->phase_count =
                    max_i(control->phase_count, min_i(other->phase + 1, MOST_PHASES));
                control->cycle_from = max_i(control->cycle_from, other->state_count);
            }
        }
    }
}

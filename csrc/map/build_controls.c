// Stop lines: traffic lights and stop signs, each tied to a lane.
#include "builder.h"

#define SIGNAL_RANGE 3.0f
#define SIGN_RANGE 12.0f

// Where a lane comes nearest to a point.
static Control stop_line(Builder *b, int index, Vec at) {
    const Lane *lane = &b->map.lanes[index];
    Control control = {.lane = index};
    float best = INFINITY;
    builder_spend(b, lane->point_count);
    for (int i = 0; i + 1 < lane->point_count; i++) {
        const LanePoint *point = &b->map.lane_points[lane->first_point + i];
        float s = segment_nearest_s(point, at);
        Pose pose = segment_pose(point, s);
        if (distance(pose.at, at) < best) {
            best = distance(pose.at, at);
            control.pose = pose;
            control.z = segment_z(point, s);
        }
    }
    return control;
}

static void add_signal(Builder *b, int signal) {
    const DriveScene *scene = b->scene;
    Point point = recentred_at(b, scene->stop_point, signal);
    int road = scene->signal_lane[signal];
    int lane = road < 0 ? -1 : b->lane_of_road[road];
    if (lane < 0) {
        const LanePoint *nearest =
            map_nearest_lane(&b->map, (Pose){point.at, {1, 0}}, point.z, SIGNAL_RANGE, 0);
        lane = nearest ? nearest->lane : -1;
    }
    int first = scene->state_starts[signal], count = scene->state_starts[signal + 1] - first;
    if (lane < 0 || count == 0) {
        return;
    }
    Control control = stop_line(b, lane, point.at);
    control.first_state = b->light_states.count;
    control.state_count = count;
    control.cyclic = scene->cyclic[signal];
    PUSH(b, b->controls, control);
    for (int i = 0; i < count; i++) {
        PUSH(b, b->light_states, scene->states[first + i]);
    }
}

// A sign stands to the right of the lane that it governs, near where that lane ends.
static void infer_sign(Builder *b, Point sign) {
    Control best = {.lane = -1};
    float best_cost = FAR;
    FOR_EACH_BLOCK (block, &b->map.lane_tree, sign.at, SIGN_RANGE) {
        builder_spend(b, TREE_FAN_OUT);
        for (int i = 0; i < TREE_FAN_OUT; i++) {
            const LanePoint *point = &b->map.lane_points[block->id[i]];
            const Lane *lane = &b->map.lanes[point->lane];
            float s = segment_nearest_s(point, sign.at);
            Pose pose = segment_pose(point, s);
            Vec seen = seen_from(pose.facing, sub(sign.at, pose.at));
            float cost = norm(seen) + (seen.y > 0 ? 4 : 0) + 0.3f * min_f(lane->length - s, 15);
            if (norm(seen) < SIGN_RANGE && fabsf(sign.z - point->z) < 2 * LEVEL_GAP &&
                cost < best_cost) {
                best_cost = cost;
                best = (Control){.pose = pose, .z = segment_z(point, s), .lane = point->lane};
            }
        }
    }
    if (best.lane >= 0) {
        PUSH(b, b->controls, best);
    }
}

void build_controls(Builder *b) {
    const DriveScene *scene = b->scene;
    for (int signal = 0; signal < scene->signal_count; signal++) {
        add_signal(b, signal);
    }
    for (int road = 0; road < scene->road_count; road++) {
        if (scene->kind[road] != DRIVE_STOP_SIGN ||
            scene->point_starts[road] == scene->point_starts[road + 1]) {
            continue;
        }
        Point sign = recentred_at(b, scene->points, scene->point_starts[road]);
        if (scene->infer_links[road]) {
            infer_sign(b, sign);
        }
        for (int i = scene->link_starts[road]; i < scene->link_starts[road + 1]; i++) {
            if (b->lane_of_road[scene->links[i]] >= 0) {
                PUSH(b, b->controls, stop_line(b, b->lane_of_road[scene->links[i]], sign.at));
            }
        }
    }
    Segments segments = {0};
    for (int i = 0; i < b->controls.count; i++) {
        const Control *control = &b->controls.at[i];
        Pose line = control->pose;
        PUSH(b, segments, (Segment){line.at, add(line.at, line.facing), control->z, i});
    }
    STORE_TREE(b, control, segments);
}

bool controls_valid(const DriveMap *map) {
    const MapCounts *count = &map->header.count;
    bool valid = true;
    for (int i = 0; i < count->controls; i++) {
        const Control *control = &map->controls[i];
        valid &= is_index(control->lane, count->lanes) &&
                 is_range(control->first_state, control->state_count, count->light_states);
    }
    for (int i = 0; i < count->control_blocks; i++) {
        valid &= all_within(map->control_blocks[i].id, TREE_FAN_OUT, 0, count->controls);
    }
    return valid;
}

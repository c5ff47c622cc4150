// Stop lines: traffic lights and stop signs, each tied to a lane.
#include "builder.h"

// In metres.
#define SIGNAL_RANGE 3.0f      // A light that names no lane belongs to the nearest one within this.
#define SIGN_RANGE 12.0f       // A stop sign that names no lane belongs to one within this.
#define LEAST_LINE_REACH 1.75f // A stop line reaches at least this far to either side.
#define LINE_OVERLAP 0.1f // The lines of two lanes overlap by twice this, so nobody slips between.
#define WIDEST_APPROACH 20.0f // The oncoming lane of a road is no further to the side than this.
#define NEIGHBOR_SLACK 3.0f   // Two lanes count as neighbours this far beyond their shared stretch.

#define MOST_LANES_ABREAST 6

// A stop line at the place where a lane comes nearest to a point.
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

static bool has_sign_near(Builder *b, int lane, Vec at) {
    bool found = false;
    builder_spend(b, 1 + b->controls.count / 16);
    for (const Control *other = b->controls.at; other && other < b->controls.at + b->controls.count;
         other++) {
        found |=
            !other->state_count && other->lane == lane && distance(other->pose.at, at) < SIGN_RANGE;
    }
    return found;
}

// The lane that runs the same way beside a stop line, on one side; or -1.
static int neighbor_at(const DriveMap *map, const Control *line, int side) {
    const Lane *lane = &map->lanes[line->lane];
    const LanePoint *point = &map->lane_points[lane->first_point];
    float s = 0, best = INFINITY;
    for (const LanePoint *last = point + lane->point_count - 1; point < last; point++) {
        float here = segment_nearest_s(point, line->pose.at);
        float away = distance(segment_pose(point, here).at, line->pose.at);
        s = away < best ? here : s;
        best = min_f(away, best);
    }
    FOR_EACH_OF (Neighbor, neighbor, map, lane) {
        if (neighbor->side == side && neighbor->from - NEIGHBOR_SLACK < s &&
            s < neighbor->to + NEIGHBOR_SLACK) {
            return neighbor->other;
        }
    }
    return -1;
}

// A sign that names no lane holds for every lane of its approach. An approach with a sign on both
// sides gets its lines only once.
static void add_sign_lines(Builder *b, Control first) {
    if (has_sign_near(b, first.lane, first.pose.at)) {
        return;
    }
    PUSH(b, b->controls, first);
    for (int side = -1; side <= 1; side += 2) {
        Control line = first;
        for (int i = 0, lane;
             i < MOST_LANES_ABREAST && (lane = neighbor_at(&b->map, &line, side)) >= 0; i++) {
            line = stop_line(b, lane, line.pose.at);
            if (!has_sign_near(b, lane, line.pose.at)) {
                PUSH(b, b->controls, line);
            }
        }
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
        add_sign_lines(b, best);
    }
}

// A line reaches halfway to the next lane, or else to the kerb. So the lines of an approach leave
// no gap between them, and none beside them.
static float line_reach(Builder *b, const Control *line, float side) {
    Pose ray = {line->pose.at, rotate(line->pose.facing, (Vec){0, side})};
    float kerb = first_hit(b, &b->map.edge_tree, ray, 2 * LONGEST_LINE_REACH, line->z).away;
    float lane = lane_beside(b, line->pose, side, 2 * LONGEST_LINE_REACH, line->z, false).away;
    float reach = lane < kerb ? 0.5f * lane + LINE_OVERLAP : kerb < FAR ? kerb : 0;
    return clamp_f(reach, LEAST_LINE_REACH, LONGEST_LINE_REACH);
}

// Where traffic keeps left, a right turn crosses the oncoming lanes.
static bool keeps_left(Builder *b, const Control *line) {
    return lane_beside(b, line->pose, -1, WIDEST_APPROACH, line->z, true).away <
           lane_beside(b, line->pose, 1, WIDEST_APPROACH, line->z, true).away;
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
        Control *control = &b->controls.at[i];
        control->left = line_reach(b, control, 1);
        control->right = line_reach(b, control, -1);
        control->right_on_red = control->state_count && !keeps_left(b, control);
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

// The part of a map that holds traffic lights and stop signs.
#pragma once

#include "../base/tree.h"
#include "../drive.h"

#define LONGEST_LINE_REACH 4.9f // A stop line reaches at most this many metres to either side.
#define STOP_LINE_COS 0.5f      // A line is meant for those who head within 60 degrees of its lane.

// A stop line. It belongs to a traffic light, or to a stop sign if `state_count` is 0.
typedef struct Control {
    Pose pose; // It lies on the lane's centre line, and faces along the lane.
    float z;
    float left, right; // metres that the line reaches to either side
    int32_t lane, first_state, state_count, cyclic;
    int32_t right_on_red; // A car that has halted may turn right although the light is red.
    // From the frame `cycle_from` on, a logged light follows a cycle of `phase_count` phases
    // (build_phases.c). It is green in the phase `phase`.
    int32_t cycle_from, phase, phase_count;
} Control;

// The timing of each phase of that cycle, in frames of 0.1 s.
#define PHASE_GREEN 100
#define PHASE_YELLOW 40
#define PHASE_CHANGE 50 // A change lasts this long: first the yellow, and then red for all.

// The colour of a logged light, `frames` after its cycle began. The cycle starts with a change from
// the last logged colours to phase 0. A light that flashes goes on flashing.
INLINE DriveLight light_after_log(const Control *control, DriveLight last, int64_t frames) {
    if (last == DRIVE_FLASHING_RED || last == DRIVE_FLASHING_YELLOW) {
        return last;
    }
    bool starts = frames < PHASE_CHANGE;
    if (starts && (last == DRIVE_RED || (control->phase == 0 && last != DRIVE_YELLOW))) {
        return last;
    }
    int64_t period = PHASE_CHANGE + PHASE_GREEN, within = frames % period;
    bool is_changing = within < PHASE_CHANGE;
    bool has_turn =
        starts || (frames / period - is_changing) % control->phase_count == control->phase;
    return !has_turn               ? DRIVE_RED
           : !is_changing          ? DRIVE_GREEN
           : within < PHASE_YELLOW ? DRIVE_YELLOW
                                   : DRIVE_RED;
}

// Whether a stop line reaches a place that is `aside` metres to the left of its lane's centre.
INLINE bool spans(const Control *control, float aside) {
    return aside <= control->left && aside >= -control->right;
}

// Whether a move goes over a stop line, in the direction of its lane.
INLINE bool crosses_line(const Control *control, Vec from, Vec to) {
    Vec before = seen_from(control->pose.facing, sub(from, control->pose.at));
    Vec after = seen_from(control->pose.facing, sub(to, control->pose.at));
    return before.x < 0 && after.x >= 0 &&
           spans(control, lerp(before, after, before.x / (before.x - after.x)).y);
}

#define CONTROL_ARRAYS(X)                                                                          \
    X(Control, controls, 7)                                                                        \
    X(uint8_t, light_states, 0)                                                                    \
    X(SegmentBlock, control_blocks, 40) /* 1 m along each line's lane; ids are controls */         \
    X(TreeNode, control_nodes, 32)

// The part of a map that holds traffic lights and stop signs.
#pragma once

#include "../base/tree.h"

#define STOP_LINE_HALF_WIDTH 1.75f
#define STOP_LINE_COS 0.5f

// A stop line. One without states belongs to a stop sign.
typedef struct Control {
    Pose pose;
    float z;
    int32_t lane, first_state, state_count, cyclic;
} Control;

// Whether a move goes over a stop line, from the side that it faces.
INLINE bool crosses_line(const Control *control, Vec from, Vec to) {
    Vec before = seen_from(control->pose.facing, sub(from, control->pose.at));
    Vec after = seen_from(control->pose.facing, sub(to, control->pose.at));
    return before.x < 0 && after.x >= 0 &&
           fabsf(lerp(before, after, before.x / (before.x - after.x)).y) <= STOP_LINE_HALF_WIDTH;
}

#define CONTROL_ARRAYS(X)                                                                          \
    X(Control, controls, 5)                                                                        \
    X(uint8_t, light_states, 0)                                                                    \
    X(SegmentBlock, control_blocks, 40) /* 1 m along each line's lane; ids are controls */         \
    X(TreeNode, control_nodes, 32)

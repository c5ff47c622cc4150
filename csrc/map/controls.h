// The part of a map that holds traffic lights and stop signs.
#pragma once

#include "../base/tree.h"

// A stop line. One without states belongs to a stop sign.
typedef struct Control {
    Pose pose;
    float z;
    int32_t lane, first_state, state_count, cyclic;
} Control;

#define CONTROL_ARRAYS(X)                                                                          \
    X(Control, controls, 5)                                                                        \
    X(uint8_t, light_states, 0)                                                                    \
    X(SegmentBlock, control_blocks, 40) /* 1 m along each line's lane; ids are controls */         \
    X(TreeNode, control_nodes, 32)

// The part of a map that says where cars may be.
//
// The drivable surface is given by its border: the road edges, turned so that the road lies to the
// left of each, and the pieces that close the gaps between them. An edge with road on both sides is
// there twice, once in each direction. Where a map is cropped, the border stays open.
#pragma once

#include "../base/tree.h"

// Paved ground beyond the border: a driveway, or part of a car park that the map leaves out.
typedef struct Yard {
    Vec centre;
    float radius, z; // A circle of this radius around `centre` holds all its corners.
    int32_t first_corner, corner_count;
} Yard;

// The id of a piece of border holds marks for the raster observation. Its lowest byte is how many
// metres the border runs straight on before the piece, and the next how many after it.
enum {
    LONGEST_RUN_ON = 255,
    BORDER_RUNS_BACK = 0xFF,
    BORDER_RUNS_ON = 0xFF00,
    BORDER_STACKED = 0x10000, // Another road passes over or under it.
};

INLINE float border_runs_back(int32_t id) {
    return (float)(id & BORDER_RUNS_BACK);
}

INLINE float border_runs_on(int32_t id) {
    return (float)((id & BORDER_RUNS_ON) >> 8);
}

#define SURFACE_ARRAYS(X)                                                                          \
    X(SegmentBlock, border_blocks, 40) /* ids are marks */                                         \
    X(TreeNode, border_nodes, 32)                                                                  \
    X(Yard, yards, 4)                                                                              \
    X(Vec, yard_corners, 2)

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

#define SURFACE_ARRAYS(X)                                                                          \
    X(SegmentBlock, border_blocks, 40) /* ids are not used */                                      \
    X(TreeNode, border_nodes, 32)                                                                  \
    X(Yard, yards, 4)                                                                              \
    X(Vec, yard_corners, 2)

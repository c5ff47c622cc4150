// A static bounding-box tree over line segments, eight wide at every level.
//
// It has no pointers: node i of a level bounds entries 8i to 8i + 7 of the level below, and the
// lowest nodes bound blocks of eight segments. The shape follows from the number of blocks.
#pragma once

#include "geometry.h"

#define TREE_MAX_LEVELS 8
#define TREE_MAX_BLOCKS (1 << 3 * TREE_MAX_LEVELS)

// The last block is filled up with copies of a real segment.
typedef struct SegmentBlock {
    float ax[LANES], ay[LANES], bx[LANES], by[LANES], z[LANES];
    int32_t id[LANES];
} SegmentBlock;

typedef struct TreeNode {
    float min_x[LANES], min_y[LANES], max_x[LANES], max_y[LANES];
} TreeNode;

typedef struct Tree {
    const SegmentBlock *blocks;
    const TreeNode *nodes;
    int32_t levels, node_count;
    int32_t first_node[TREE_MAX_LEVELS], children[TREE_MAX_LEVELS];
} Tree;

static inline Tree tree_over(const SegmentBlock *blocks, int block_count, const TreeNode *nodes) {
    Tree tree = {.blocks = blocks, .nodes = nodes};
    for (int below = block_count; below > 1 || (below == 1 && tree.levels == 0); tree.levels++) {
        tree.first_node[tree.levels] = tree.node_count;
        tree.children[tree.levels] = below;
        below = (below + LANES - 1) / LANES;
        tree.node_count += below;
    }
    return tree;
}

// Yields every block that may hold a segment within a circle, in a fixed order.
typedef struct TreeWalk {
    const Tree *tree;
    Vec centre;
    float radius_squared;
    int level, node;
    uint64_t pending; // children still to visit: a byte for this level, then for each above it
} TreeWalk;

INLINE void walk_enter(TreeWalk *walk, int level, int index) {
    const TreeNode *node = &walk->tree->nodes[walk->tree->first_node[level] + index];
    Wide x = wide(walk->centre.x), y = wide(walk->centre.y);
    Wide dx = wide_max(wide_load(node->min_x), wide_min(x, wide_load(node->max_x))) - x;
    Wide dy = wide_max(wide_load(node->min_y), wide_min(y, wide_load(node->max_y))) - y;
    walk->pending = walk->pending << LANES |
                    wide_bits(wide_less(dx * dx + dy * dy, wide(walk->radius_squared)));
    walk->node = index;
    walk->level = level;
}

INLINE void walk_start(TreeWalk *walk, const Tree *tree, Vec centre, float radius) {
    *walk = (TreeWalk){tree, centre, square(radius + 0.01f), 0, 0, 0};
    if (tree->levels) {
        walk_enter(walk, tree->levels - 1, 0);
    }
}

INLINE const SegmentBlock *walk_next(TreeWalk *walk) {
    while (walk->pending) {
        int bit = __builtin_ctzll(walk->pending), up = bit / LANES;
        walk->pending = (walk->pending & (walk->pending - 1)) >> (up * LANES);
        walk->node >>= 3 * up;
        walk->level += up;
        int child = walk->node * LANES + bit % LANES;
        if (child >= walk->tree->children[walk->level]) {
            continue;
        }
        if (walk->level == 0) {
            return &walk->tree->blocks[child];
        }
        walk_enter(walk, walk->level - 1, child);
    }
    return NULL;
}

#define FOR_EACH_BLOCK(block, tree, centre, radius)                                                \
    TreeWalk block##_walk;                                                                         \
    walk_start(&block##_walk, tree, centre, radius);                                               \
    for (const SegmentBlock *block; (block = walk_next(&block##_walk));)

// Squared distances from a point to the segments of a block.
INLINE Wide block_distances(const SegmentBlock *block, Vec point) {
    Wide ax = wide_load(block->ax), ay = wide_load(block->ay);
    Wide ex = wide_load(block->bx) - ax, ey = wide_load(block->by) - ay;
    Wide px = wide(point.x) - ax, py = wide(point.y) - ay;
    Wide t = wide_clamp((px * ex + py * ey) / wide_max(ex * ex + ey * ey, wide(1e-12f)), 0, 1);
    Wide dx = px - t * ex, dy = py - t * ey;
    return dx * dx + dy * dy;
}

// The same for a block of points.
INLINE Wide point_distances(const SegmentBlock *block, Vec point) {
    Wide dx = wide_load(block->ax) - point.x, dy = wide_load(block->ay) - point.y;
    return dx * dx + dy * dy;
}

INLINE Vec block_start(const SegmentBlock *block, unsigned lane) {
    return (Vec){block->ax[lane], block->ay[lane]};
}

INLINE Vec block_end(const SegmentBlock *block, unsigned lane) {
    return (Vec){block->bx[lane], block->by[lane]};
}

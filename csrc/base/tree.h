// A static bounding-box tree over line segments, eight wide at every level.
//
// It has no pointers: node i of a level bounds entries 8i to 8i + 7 of the level below, and the
// lowest nodes bound blocks of eight segments. The shape follows from the number of blocks.
#pragma once

#include "wide_geometry.h"

#define TREE_FAN_OUT 8 // children of a node, and segments of a block; maps are stored so
_Static_assert(TREE_FAN_OUT == VECTOR_WIDTH, "a node or a block is tested as one vector");

#define FEW_BLOCKS 2 // are quicker to look at than to search
#define TREE_MAX_LEVELS 8
#define TREE_MAX_BLOCKS (1 << 3 * TREE_MAX_LEVELS)

// The last block is filled up with copies of a real segment.
typedef struct SegmentBlock {
    float ax[TREE_FAN_OUT], ay[TREE_FAN_OUT], bx[TREE_FAN_OUT], by[TREE_FAN_OUT], z[TREE_FAN_OUT];
    int32_t id[TREE_FAN_OUT];
} SegmentBlock;

typedef struct TreeNode {
    float min_x[TREE_FAN_OUT], min_y[TREE_FAN_OUT], max_x[TREE_FAN_OUT], max_y[TREE_FAN_OUT];
} TreeNode;

#define FOOTPRINT_WORDS 16 // A footprint has a bit for each of a tree's first blocks.

typedef struct Tree {
    uint64_t *footprint; // Unless it is NULL, each search marks there the blocks that it finds.
    const SegmentBlock *blocks;
    const TreeNode *nodes;
    int32_t levels, node_count;
    int32_t children[TREE_MAX_LEVELS + 1], first_node[TREE_MAX_LEVELS];
} Tree;

// There are at least two levels, unless there is no block. The root is the one child above them.
static inline Tree tree_over(const SegmentBlock *blocks, int block_count, const TreeNode *nodes) {
    Tree tree = {.blocks = blocks, .nodes = nodes, .children = {block_count}};
    for (int below = block_count; below > 1 || (below == 1 && tree.levels < 2);) {
        below = (below + TREE_FAN_OUT - 1) / TREE_FAN_OUT;
        tree.first_node[tree.levels] = tree.node_count;
        tree.children[++tree.levels] = below;
        tree.node_count += below;
    }
    return tree;
}

// Finds every block that may hold a segment within a circle, in a fixed order, 64 at a time.
typedef struct TreeWalk {
    const Tree *tree;
    Vec centre;
    float radius_squared;
    int level, node;
    uint64_t pending; // children still to visit: a byte for this level, then for each above it
    const SegmentBlock *first;
    uint64_t found; // among the blocks from `first` on
} TreeWalk;

// The counts decide which children exist, so that damaged bounds cannot lead outside the arrays.
INLINE uint64_t first_bits(int count) {
    return count < 64 ? ((uint64_t)1 << count) - 1 : UINT64_MAX;
}

INLINE uint64_t children_near(const TreeWalk *walk, const TreeNode *node) {
    Vecs at = vecs(walk->centre);
    Vecs off = {wide_max(wide_min(at.x, wide_load(node->max_x)), wide_load(node->min_x)) - at.x,
                wide_max(wide_min(at.y, wide_load(node->max_y)), wide_load(node->min_y)) - at.y};
    return wide_bits(wide_less(vecs_dot(off, off), wide(walk->radius_squared)));
}

INLINE TreeWalk walk_start(const Tree *tree, Vec centre, float radius) {
    return (TreeWalk){tree, centre, square(radius + 0.01f), tree->levels, 0, 1, NULL, 0};
}

INLINE bool walk_next(TreeWalk *walk) {
    const Tree *tree = walk->tree;
    if (walk->pending && tree->children[0] <= FEW_BLOCKS) {
        walk->pending = 0;
        walk->first = tree->blocks;
        walk->found = first_bits(tree->children[0]);
        return true;
    }
    while (walk->pending) {
        unsigned bit = (unsigned)__builtin_ctzll(walk->pending), up = bit / TREE_FAN_OUT;
        walk->pending = (walk->pending & (walk->pending - 1)) >> (up * TREE_FAN_OUT);
        walk->node >>= 3 * up;
        walk->level += (int)up;
        int level = walk->level - 1, index = walk->node * TREE_FAN_OUT + (int)(bit % TREE_FAN_OUT);
        uint64_t near = children_near(walk, &tree->nodes[tree->first_node[level] + index]) &
                        first_bits(tree->children[level] - index * TREE_FAN_OUT);
        if (level > 1) {
            walk->pending = walk->pending << TREE_FAN_OUT | near;
            walk->node = index;
            walk->level = level;
            continue;
        }
        uint64_t found = 0;
        const TreeNode *lowest = &tree->nodes[index * TREE_FAN_OUT];
        FOR_EACH_BIT (i, near) {
            found |= children_near(walk, lowest + i) << i * TREE_FAN_OUT;
        }
        walk->first = &tree->blocks[index * TREE_FAN_OUT * TREE_FAN_OUT];
        walk->found = found & first_bits(tree->children[0] - index * TREE_FAN_OUT * TREE_FAN_OUT);
        if (tree->footprint && index < FOOTPRINT_WORDS) {
            tree->footprint[index] |= walk->found;
        }
        return true;
    }
    return false;
}

// Being nested loops, it cannot be left with `break`.
#define FOR_EACH_BLOCK_OF(block, start)                                                            \
    for (TreeWalk block##_walk = start; block##_walk.found || walk_next(&block##_walk);)           \
        for (const SegmentBlock *block;                                                            \
             block##_walk.found &&                                                                 \
             (block = block##_walk.first + __builtin_ctzll(block##_walk.found), 1);                \
             block##_walk.found &= block##_walk.found - 1)

#define FOR_EACH_BLOCK(block, tree, centre, radius)                                                \
    FOR_EACH_BLOCK_OF (block, walk_start(tree, centre, radius))

// Squared distances from a point to the segments of a block.
INLINE Wide block_distances(const SegmentBlock *block, Vec point) {
    Wide ax = wide_load(block->ax), ay = wide_load(block->ay);
    Wide ex = wide_load(block->bx) - ax, ey = wide_load(block->by) - ay;
    Wide px = wide(point.x) - ax, py = wide(point.y) - ay;
    Wide t = wide_clamp((px * ex + py * ey) / wide_max(ex * ex + ey * ey, wide(1e-12f)), 0, 1);
    Wide dx = px - t * ex, dy = py - t * ey;
    return dx * dx + dy * dy;
}

// The same for their starts.
INLINE Wide point_distances(const SegmentBlock *block, Vec point) {
    Wide dx = wide_load(block->ax) - point.x, dy = wide_load(block->ay) - point.y;
    return dx * dx + dy * dy;
}

// The cosine between a direction and each segment of a block.
INLINE Wide block_cosines(const SegmentBlock *block, Vec facing) {
    Vecs along = vecs_sub(vecs_load(block->bx, block->by), vecs_load(block->ax, block->ay));
    return vecs_dot(along, vecs(facing)) / wide_max(vecs_norm(along), wide(1e-6f));
}

INLINE Vec block_start(const SegmentBlock *block, unsigned element) {
    return (Vec){block->ax[element], block->ay[element]};
}

INLINE Vec block_end(const SegmentBlock *block, unsigned element) {
    return (Vec){block->bx[element], block->by[element]};
}

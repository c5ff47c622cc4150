// The blocks of a tree around something that moves, kept from one search to the next.
//
// A walk from a vicinity finds every block with a segment in its circle, in the tree's order. Which
// other blocks it finds depends on earlier searches, so those must make no difference to the
// caller.
#pragma once

#include "tree.h"

#define VICINITY_MARGIN 0.1f // In metres, for rounding.
#define TOO_SCATTERED (-1)

// It belongs to one tree. Zeros say nothing.
typedef struct Vicinity {
    Vec centre;
    float radius;    // Every block with a segment within this many metres is listed.
    int32_t first;   // The first such block, or TOO_SCATTERED if they do not fit into `blocks`.
    uint64_t blocks; // Bit i stands for block `first` + i.
} Vicinity;

RARE void survey(const Tree *tree, Vec centre, float radius, Vicinity *vicinity) {
    int first = 0;
    uint64_t blocks = 0;
    float reach = radius + VICINITY_MARGIN;
    FOR_EACH_BLOCK (block, tree, centre, reach) {
        int index = (int)(block - tree->blocks);
        first = blocks ? first : index;
        uint64_t is_near =
            wide_bits(wide_less(block_distances(block, centre), wide(square(reach)))) != 0;
        if (is_near & (index - first >= 64)) {
            *vicinity = (Vicinity){centre, radius, TOO_SCATTERED, 0};
            return;
        }
        blocks |= is_near << (index - first) % 64;
    }
    *vicinity = (Vicinity){centre, radius, first, blocks};
}

// The tree is searched again once the circle has moved by `stride` metres.
INLINE TreeWalk walk_vicinity(const Tree *tree, Vec centre, float radius, Vicinity *vicinity,
                              float stride) {
    Vec moved = sub(centre, vicinity->centre);
    float room = vicinity->radius - radius;
    if (!(dot(moved, moved) < room * fabsf(room))) {
        survey(tree, centre, radius + stride, vicinity);
    }
    TreeWalk walk = walk_start(tree, centre, radius);
    if (vicinity->first != TOO_SCATTERED) {
        unsigned word = (unsigned)vicinity->first / 64, bit = (unsigned)vicinity->first % 64;
        walk.pending = 0;
        walk.first = tree->blocks + vicinity->first;
        walk.found = vicinity->blocks;
        if (tree->footprint && word + 1 < FOOTPRINT_WORDS) {
            tree->footprint[word] |= walk.found << bit;
            tree->footprint[word + 1] |= walk.found >> 1 >> (63 - bit);
        }
    }
    return walk;
}

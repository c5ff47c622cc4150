// Sorting segments into a tree, by median splits along the longer side.
#include "../base/rng.h"
#include "builder.h"

typedef struct Entry {
    float key;
    int32_t index;
} Entry;

// A total order, so that there is one result.
INLINE bool precedes(Entry a, Entry b) {
    return (a.key < b.key) | ((a.key == b.key) & (a.index < b.index));
}

// Moves the `cut` least entries to the front, in any order.
static void split_at(Builder *b, Entry *entries, int count, int cut) {
    Rng rng = {(uint64_t)count};
    while (cut > 0 && cut < count) {
        builder_spend(b, count / 4);
        int drawn = rng_below(&rng, count); // Roads come in orders that defeat a fixed choice.
        Entry pivot = entries[drawn];
        entries[drawn] = entries[count - 1];
        int below = 0;
        for (int i = 0; i < count - 1; i++) {
            Entry entry = entries[i];
            entries[i] = entries[below];
            entries[below] = entry;
            below += precedes(entry, pivot);
        }
        entries[count - 1] = entries[below];
        entries[below] = pivot;
        if (cut <= below) {
            count = below;
        } else {
            entries += below + 1;
            count -= below + 1;
            cut -= below + 1;
        }
    }
}

static void sort_block(Entry *entries, int count) {
    for (int i = 1; i < count; i++) {
        Entry entry = entries[i];
        int place = i;
        for (; place > 0 && precedes(entry, entries[place - 1]); place--) {
            entries[place] = entries[place - 1];
        }
        entries[place] = entry;
    }
}

static void arrange(Builder *b, const Segment *segments, Entry *entries, int count) {
    if (count <= TREE_FAN_OUT) {
        sort_block(entries, count);
        return;
    }
    Vec low = {FAR, FAR}, high = {-FAR, -FAR};
    for (int i = 0; i < count; i++) {
        Vec middle = lerp(segments[entries[i].index].a, segments[entries[i].index].b, 0.5f);
        low = (Vec){min_f(low.x, middle.x), min_f(low.y, middle.y)};
        high = (Vec){max_f(high.x, middle.x), max_f(high.y, middle.y)};
    }
    bool along_x = high.x - low.x > high.y - low.y;
    for (int i = 0; i < count; i++) {
        const Segment *s = &segments[entries[i].index];
        entries[i].key = along_x ? s->a.x + s->b.x : s->a.y + s->b.y;
    }

    // The cut falls between whole subtrees, so that no node straddles it.
    int subtree = TREE_FAN_OUT;
    while (subtree * TREE_FAN_OUT < count) {
        subtree *= TREE_FAN_OUT;
    }
    int cut = (count + subtree - 1) / subtree / 2 * subtree;
    split_at(b, entries, count, cut);
    arrange(b, segments, entries, cut);
    arrange(b, segments, entries + cut, count - cut);
}

static void widen(TreeNode *node, int slot, float x, float y) {
    node->min_x[slot] = min_f(node->min_x[slot], x);
    node->min_y[slot] = min_f(node->min_y[slot], y);
    node->max_x[slot] = max_f(node->max_x[slot], x);
    node->max_y[slot] = max_f(node->max_y[slot], y);
}

BuiltTree build_tree(Builder *b, Segments segments) {
    builder_spend(b, 100 * (int64_t)segments.count);
    Entry *entries = builder_zeros(b, (size_t)segments.count, sizeof *entries);
    for (int i = 0; i < segments.count; i++) {
        entries[i].index = i;
    }
    arrange(b, segments.at, entries, segments.count);

    int block_count = (segments.count + TREE_FAN_OUT - 1) / TREE_FAN_OUT;
    SegmentBlock *blocks = builder_zeros(b, (size_t)block_count, sizeof *blocks);
    Tree tree = tree_over(blocks, block_count, NULL);
    TreeNode *nodes = builder_zeros(b, (size_t)tree.node_count, sizeof *nodes);
    tree.nodes = nodes;
    for (int i = 0; i < tree.node_count; i++) {
        for (int slot = 0; slot < TREE_FAN_OUT; slot++) {
            nodes[i].min_x[slot] = nodes[i].min_y[slot] = FAR;
            nodes[i].max_x[slot] = nodes[i].max_y[slot] = -FAR;
        }
    }
    for (int i = 0; i < block_count * TREE_FAN_OUT; i++) {
        const Segment *s = &segments.at[entries[min_i(i, segments.count - 1)].index];
        SegmentBlock *block = &blocks[i / TREE_FAN_OUT];
        int place = i % TREE_FAN_OUT;
        block->ax[place] = s->a.x;
        block->ay[place] = s->a.y;
        block->bx[place] = s->b.x;
        block->by[place] = s->b.y;
        block->z[place] = s->z;
        block->id[place] = s->id;
        for (int level = 0, child = i / TREE_FAN_OUT; level < tree.levels;
             level++, child /= TREE_FAN_OUT) {
            TreeNode *node = &nodes[tree.first_node[level] + child / TREE_FAN_OUT];
            widen(node, child % TREE_FAN_OUT, s->a.x, s->a.y);
            widen(node, child % TREE_FAN_OUT, s->b.x, s->b.y);
        }
    }
    return (BuiltTree){blocks, nodes, tree};
}

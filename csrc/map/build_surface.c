// The border of the drivable surface, from edges that may run either way and may have gaps.
#include "../base/contact.h"
#include "builder.h"
#include "drivable.h"

// Lengths are in metres.
#define LOOK_ACROSS 8.0f  // Lanes within this distance of an edge show which side the road is on.
#define JOINED 0.05f      // An edge that starts this near to the end of another continues it.
#define WIDEST_ROAD 25.0f // The two kerbs of one road are at most this far apart.
#define WIDEST_GAP 60.0f  // A wider gap between two edges stays open.
// A gap is closed only if both edges point along it, within 60 degrees. The two kerbs of a cropped
// road do not.
#define GAP_COS 0.5f
#define GAP_PIECE 2.0f      // A curved gap is closed by segments of about this length.
#define STRAIGHT 0.02f      // A gap that bulges by less than this is closed by one segment.
#define LANE_CLEARANCE 1.0f // A gap stays open if closing it would come this near to a lane.

// The segments of one edge, among those of the border.
typedef struct Chain {
    int first, last;
    bool start_joined, end_joined;
} Chain;

typedef ARRAY(Chain) Chains;

// The metres of an edge that have a lane beside them, with no other edge between. `side` is 1 for
// the left and -1 for the right.
static float length_beside_lanes(Builder *b, const Segment *edge, int count, float side) {
    float length = 0;
    for (const Segment *s = edge; s < edge + count; s++) {
        Vec across = rotate(unit(sub(s->b, s->a), (Vec){1, 0}), (Vec){0, side});
        Pose ray = {add(lerp(s->a, s->b, 0.5f), scale(across, 0.01f)), across};
        float lane = first_hit(b, &b->map.lane_tree, ray, LOOK_ACROSS, s->z).away;
        if (lane < LOOK_ACROSS &&
            lane < first_hit(b, &b->map.edge_tree, ray, LOOK_ACROSS, s->z).away) {
            length += distance(s->a, s->b);
        }
    }
    return length;
}

static void add_chain(Builder *b, Segments *border, Chains *chains, const Segment *edge, int count,
                      bool reversed) {
    PUSH(b, *chains, (Chain){.first = border->count, .last = border->count + count - 1});
    for (int i = 0; i < count; i++) {
        Segment s = edge[reversed ? count - 1 - i : i];
        PUSH(b, *border, reversed ? (Segment){s.b, s.a, s.z, s.id} : s);
    }
}

// Whether a logged object starts between this edge, on its right, and another that runs the same
// way. A map without lanes has no other sign that both its kerbs were drawn in one direction.
static bool bounds_a_start(Builder *b, const Segment *edge, int count) {
    const DriveMap *map = &b->map;
    for (int record = 0; record < map->frame_starts[1]; record++) {
        Vec at = map->records[record].pose.at;
        builder_spend(b, count);
        for (const Segment *s = edge; s < edge + count; s++) {
            float share = nearest_share(at, s->a, s->b),
                  aside = distance(at, lerp(s->a, s->b, share));
            Vec along = unit(sub(s->b, s->a), (Vec){1, 0});
            if (share <= 0 || share >= 1 || aside > WIDEST_ROAD ||
                cross(along, sub(at, s->a)) >= 0) {
                continue;
            }
            Pose back = {at, rotate(along, (Vec){0, 1})}, on = {at, rotate(along, (Vec){0, -1})};
            if (first_hit(b, &map->edge_tree, back, WIDEST_ROAD, s->z).away > aside - JOINED &&
                dot(first_hit(b, &map->edge_tree, on, WIDEST_ROAD, s->z).facing, along) > GAP_COS) {
                return true;
            }
        }
    }
    return false;
}

// The road should lie to the left of an edge. Where the lanes say otherwise, they are believed.
static void add_edge(Builder *b, Segments *border, Chains *chains, const Segment *edge, int count) {
    float length = 0;
    for (int i = 0; i < count; i++) {
        length += distance(edge[i].a, edge[i].b);
    }
    float right = length_beside_lanes(b, edge, count, -1);
    float left = right > 0 ? length_beside_lanes(b, edge, count, 1) : 0;
    bool backwards =
        b->lanes.count ? right > 4 * left && right > 0.1f * length : bounds_a_start(b, edge, count);
    if (!backwards) {
        add_chain(b, border, chains, edge, count, false);
    }
    if (backwards || right > 0.75f * length) {
        add_chain(b, border, chains, edge, count, true);
    }
}

// A curve that leaves one edge and joins the next without a kink. Where the two lie on a circle,
// so does the curve.
typedef struct Gap {
    Vec handles[4]; // The control points of a cubic Bezier curve.
    float from_z, to_z;
    int pieces; // 0 if the two edges do not face each other
} Gap;

static Gap gap_between(Segment before, Segment after) {
    float width = distance(before.b, after.a);
    Vec across = unit(sub(after.a, before.b), (Vec){1, 0});
    Vec out = unit(sub(before.b, before.a), across), in = unit(sub(after.b, after.a), across);
    if (min_f(dot(out, across), dot(in, across)) < GAP_COS ||
        fabsf(after.z - before.z) > 0.5f * LEVEL_GAP + 0.1f * width) {
        return (Gap){0};
    }
    float bulge = width * max_f(fabsf(cross(out, across)), fabsf(cross(in, across)));
    bool is_plain = bulge < STRAIGHT && fabsf(after.z - before.z) < HEIGHT_SLACK;
    return (Gap){{before.b, add(before.b, scale(out, width / (1.5f + 1.5f * dot(out, across)))),
                  sub(after.a, scale(in, width / (1.5f + 1.5f * dot(in, across)))), after.a},
                 before.z,
                 after.z,
                 is_plain ? 1 : 1 + (int)(width / GAP_PIECE)};
}

static Vec gap_point(const Gap *gap, float t) {
    const Vec *p = gap->handles;
    Vec middle = lerp(p[1], p[2], t);
    return lerp(lerp(lerp(p[0], p[1], t), middle, t), lerp(middle, lerp(p[2], p[3], t), t), t);
}

static Segment gap_piece(const Gap *gap, int index) {
    float from = (float)index / (float)gap->pieces, to = (float)(index + 1) / (float)gap->pieces;
    return (Segment){gap_point(gap, from), gap_point(gap, to),
                     gap->from_z + 0.5f * (from + to) * (gap->to_z - gap->from_z), -1};
}

// Whether a lane passes through a gap, or it leads into a driveway.
static bool is_a_mouth(Builder *b, const Gap *gap) {
    for (int i = 0; i < gap->pieces; i++) {
        Segment s = gap_piece(gap, i);
        Pose pose = {lerp(s.a, s.b, 0.5f), unit(sub(s.b, s.a), (Vec){1, 0})};
        builder_spend(b, TREE_FAN_OUT + b->yards.count);
        if (box_meets_edge(&b->map.lane_tree, pose,
                           (Vec){0.5f * distance(s.a, s.b), LANE_CLEARANCE},
                           s.z + 0.5f * CAR_HEIGHT, CAR_HEIGHT) ||
            is_in_a_yard(&b->map, add(pose.at, rotate((Vec){0, -1}, pose.facing)), s.z)) {
            return true;
        }
    }
    return false;
}

static void mark_joints(Builder *b, const Tree *starts, Segments border, Chains chains) {
    for (int index = 0; index < chains.count; index++) {
        Chain *chain = &chains.at[index];
        Vec end = border.at[chain->last].b;
        FOR_EACH_BLOCK (block, starts, end, JOINED) {
            builder_spend(b, 1);
            FOR_EACH_BIT (i,
                          wide_bits(wide_less(point_distances(block, end), wide(square(JOINED))))) {
                chain->end_joined = chains.at[block->id[i]].start_joined = true;
            }
        }
    }
}

// Joins a loose end to the nearest loose start that faces it.
static void close_gap(Builder *b, const Tree *starts, Segments *border, Chains chains, int index) {
    Segment last = border->at[chains.at[index].last];
    Chain *next = NULL;
    Gap best = {0};
    float narrowest = square(WIDEST_GAP);
    FOR_EACH_BLOCK (block, starts, last.b, WIDEST_GAP) {
        Wide widths = point_distances(block, last.b);
        builder_spend(b, 1);
        FOR_EACH_BIT (i, wide_bits(wide_less(widths, wide(narrowest)))) {
            Chain *chain = &chains.at[block->id[i]];
            Gap gap = gap_between(last, border->at[chain->first]);
            if (!chain->start_joined && gap.pieces && widths[i] < narrowest) {
                narrowest = widths[i];
                next = chain;
                best = gap;
            }
        }
    }
    if (next && !is_a_mouth(b, &best)) {
        chains.at[index].end_joined = next->start_joined = true;
        for (int i = 0; i < best.pieces; i++) {
            PUSH(b, *border, gap_piece(&best, i));
        }
    }
}

void build_border(Builder *b) {
    Segments border = {0}, starts = {0};
    Chains chains = {0};
    const Segment *edges = b->edges.at;
    for (int first = 0, end = 0; first < b->edges.count; first = end) {
        while (end < b->edges.count && edges[end].id == edges[first].id) {
            end++;
        }
        add_edge(b, &border, &chains, edges + first, end - first);
    }
    for (int i = 0; i < chains.count; i++) {
        Segment first = border.at[chains.at[i].first];
        PUSH(b, starts, (Segment){first.a, first.a, first.z, i});
    }
    Tree start_tree = build_tree(b, starts).tree;
    mark_joints(b, &start_tree, border, chains);
    for (int i = 0; i < chains.count; i++) {
        if (!chains.at[i].end_joined) {
            close_gap(b, &start_tree, &border, chains, i);
        }
    }
    for (int i = 0, index = 0; i < border.count; i++) { // The closed gaps follow the last chain.
        const Chain *chain = &chains.at[index];
        mark_border(b, &border.at[i], i == chain->first && !chain->start_joined,
                    i == chain->last && !chain->end_joined);
        index += i == chain->last && index + 1 < chains.count;
    }
    STORE_TREE(b, border, border);
}

bool surface_valid(const DriveMap *map) {
    const MapCounts *count = &map->header.count;
    bool valid = map->border_tree.node_count == count->border_nodes;
    for (int i = 0; i < count->yards; i++) {
        valid &=
            is_range(map->yards[i].first_corner, map->yards[i].corner_count, count->yard_corners);
    }
    return valid;
}

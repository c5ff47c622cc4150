// Whether a point is on the drivable surface, for the builder and for the judge.
//
// The side of the nearest piece of border decides. Past a loose end that piece runs straight on, so
// a road continues where its map is cropped.
#pragma once

#include "map.h"

// The first search radius, in metres. It triples until something is found.
#define FIRST_SEARCH 6.0f
#define STEEPEST_ROAD 0.1f // A road rises or falls by at most this many metres per metre.
#define OUT_OF_SIGHT 12.0f // An edge or lane more metres away than this says little about a point.
#define EQUALLY_NEAR 0.05f // Two segments whose distances differ by fewer metres are equally near.
// Without an edge, the road reaches this many metres from a lane's centre line.
#define PAVED_BESIDE_LANE 4.0f

// The heights that a search looks at.
typedef struct Level {
    float z, gap; // Segments more than `gap` metres above or below `z` are passed over.
} Level;

typedef struct Nearest {
    float away; // Metres to the nearest segment, or FAR if there is none.
    float left; // Metres by which the point is to the left of that segment's line.
} Nearest;

// At a corner two segments are equally near, and may disagree about the side. The one that faces
// the point more squarely is right. Of an edge with road on both sides, the left is taken.
INLINE Nearest nearest_within(const Tree *tree, Vec at, Level level, float radius) {
    Nearest nearest = {FAR, 0};
    float best = radius;
    FOR_EACH_BLOCK (block, tree, at, radius) {
        Wide distances = block_distances(block, at);
        if (!wide_bits(wide_less(distances, wide(square(best))))) {
            continue;
        }
        Vecs start = vecs_load(block->ax, block->ay);
        Vecs along = vecs_sub(vecs_load(block->bx, block->by), start);
        Wide away = wide_sqrt(distances);
        Wide left =
            vecs_cross(along, vecs_sub(vecs(at), start)) / wide_max(vecs_norm(along), wide(1e-6f));
        Wide squareness = (wide_abs(left) + 0.01f * left) / wide_max(away, wide(0.01f));
        Wide cost = away + EQUALLY_NEAR * (1.02f - squareness);
        WideInt on_level =
            wide_less(wide_abs(wide_load(block->z) - level.z), level.gap + STEEPEST_ROAD * away);
        FOR_EACH_BIT (i, wide_bits(on_level & wide_less(cost, wide(best)))) {
            nearest = cost[i] < best ? (Nearest){away[i], left[i]} : nearest;
            best = min_f(best, cost[i]);
        }
    }
    return nearest;
}

static inline Nearest nearest_segment(const Tree *tree, Vec at, Level level, float range) {
    for (float radius = FIRST_SEARCH;; radius *= 3) {
        Nearest nearest = nearest_within(tree, at, level, min_f(radius, range));
        if (nearest.away < FAR || radius >= range || !tree->levels) {
            return nearest;
        }
    }
}

// How far a point is from the edge or lane that shows it to be on a road, or FAR if it is on none.
// A lane that is nearer than any edge has road around it, also where its own edges are missing.
RARE float distance_of_proof(const DriveMap *map, Vec at, Level level) {
    Nearest edge = nearest_segment(&map->border_tree, at, level, FAR);
    if (edge.away < FAR && edge.left >= 0) {
        return edge.away;
    }
    Nearest lane = nearest_segment(&map->lane_tree, at, level, edge.away);
    return fabsf(lane.left) > PAVED_BESIDE_LANE ? FAR : lane.away;
}

// Whether a point is off the roads of its level. A ramp that climbs out of that level looks like a
// loose end, which would run on for ever. So a point that is far from the level's roads must also
// be on a road of any level.
RARE bool is_beyond_border(const DriveMap *map, Vec at, float ground) {
    Level level = {ground, LEVEL_GAP};
    float away = distance_of_proof(map, at, level);
    if (away == FAR) {
        return map->border_tree.levels || map->lane_tree.levels;
    }
    return away > OUT_OF_SIGHT &&
           nearest_segment(&map->lane_tree, at, level, PAVED_BESIDE_LANE).away == FAR &&
           distance_of_proof(map, at, (Level){ground, FAR}) == FAR;
}

INLINE bool is_near_yard(const Yard *yard, Vec at, float ground, float margin) {
    Vec off = sub(at, yard->centre);
    return dot(off, off) < square(yard->radius + margin) &&
           fabsf(yard->z - ground) < LEVEL_GAP + STEEPEST_ROAD * yard->radius;
}

// A bit for each of some points that is in a yard. They all lie within `spread` metres of `centre`.
// A ray from a point inside a polygon crosses its sides an odd number of times.
INLINE unsigned points_in_yards(const DriveMap *map, Vecs points, Vec centre, float spread,
                                float ground) {
    WideInt found = {0};
    for (int index = 0; index < map->header.count.yards; index++) {
        const Yard *yard = &map->yards[index];
        if (!is_near_yard(yard, centre, ground, spread) || !yard->corner_count) {
            continue;
        }
        const Vec *corners = &map->yard_corners[yard->first_corner];
        Vecs a = vecs_sub(vecs(corners[yard->corner_count - 1]), points);
        WideInt inside = {0};
        for (int i = 0; i < yard->corner_count; i++) {
            Vecs b = vecs_sub(vecs(corners[i]), points);
            WideInt rises = wide_less(wide(0), b.y);
            inside ^= wide_unless(wide_less(wide(0), vecs_cross(a, b)) ^ rises,
                                  wide_less(wide(0), a.y) ^ rises);
            a = b;
        }
        found |= inside;
    }
    return wide_bits(found);
}

static inline bool is_in_a_yard(const DriveMap *map, Vec at, float ground) {
    return points_in_yards(map, vecs(at), at, 0, ground);
}

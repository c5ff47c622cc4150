// Road geometry: the edges that cars and rays hit, and the coarser pieces that agents observe.
#include "builder.h"

// In metres.
#define EDGE_TOLERANCE 0.02f  // A simplified edge stays this near to the source's.
#define EDGE_MAX_LENGTH 40.0f // No segment of an edge is longer than this.
#define PIECE_TOLERANCE 0.1f  // The observed pieces stay this near to the source's roads.
#define HEIGHT_TOLERANCE 0.2f // A simplified road stays this near to the source's height.
#define MAX_RISE 0.6f // A segment that rises or falls by more than this is cut into several.
#define CHUNK 512     // So many points are simplified at a time, which bounds the cost.

typedef struct Simplifier {
    Builder *b;
    float tolerance, max_length;
    Points *out;
} Simplifier;

static void extend_to(const Simplifier *s, Point to) {
    Point from = s->out->at[s->out->count - 1];
    float length = distance(from.at, to.at);
    if (length < 0.005f) {
        return;
    }
    float cuts = max_f(length / s->max_length, min_f(fabsf(to.z - from.z) / MAX_RISE, length));
    int parts = 1 + (int)(cuts * 0.9999f);
    builder_spend(s->b, 20 * parts);
    for (int i = 1; i < parts; i++) {
        float t = (float)i / (float)parts;
        PUSH(s->b, *s->out, (Point){lerp(from.at, to.at, t), from.z + t * (to.z - from.z)});
    }
    PUSH(s->b, *s->out, to);
}

// Whether one segment can stand for the points from the first to `last`.
static bool is_straight(const Simplifier *s, const Point *points, int last) {
    Point a = points[0], b = points[last];
    builder_spend(s->b, last);
    for (int i = 1; i < last; i++) {
        float t = nearest_share(points[i].at, a.at, b.at);
        Vec off = sub(points[i].at, lerp(a.at, b.at, t));
        if (dot(off, off) > square(s->tolerance) ||
            fabsf(points[i].z - a.z - t * (b.z - a.z)) > HEIGHT_TOLERANCE) {
            return false;
        }
    }
    return true;
}

// Makes each segment as long as it can be, which gives fewer segments than Douglas-Peucker's
// halving.
static void simplify(const Simplifier *s, const Point *points, int last) {
    while (last > 0) {
        int fits = 1, fails = last + 1;
        while (fails - fits > 1) {
            int tried = min_i(2 * fits, (fits + fails) / 2);
            if (is_straight(s, points, tried)) {
                fits = tried;
            } else {
                fails = tried;
            }
        }
        extend_to(s, points[fits]);
        points += fits;
        last -= fits;
    }
}

void simplify_road(Builder *b, int road, float tolerance, float max_length, Points *out) {
    const DriveScene *scene = b->scene;
    Simplifier simplifier = {b, tolerance, max_length, out};
    int first = scene->point_starts[road], end = scene->point_starts[road + 1];
    out->count = 0;
    if (first < end) {
        PUSH(b, *out, recentred_at(b, scene->points, first));
    }
    for (; first + 1 < end; first += CHUNK) {
        Point chunk[CHUNK + 1];
        int last = min_i(CHUNK, end - 1 - first);
        for (int i = 0; i <= last; i++) {
            chunk[i] = recentred_at(b, scene->points, first + i);
        }
        simplify(&simplifier, chunk, last);
    }
}

void build_edges(Builder *b) {
    Points points = {0};
    for (int road = 0; road < b->scene->road_count; road++) {
        if (b->scene->kind[road] != DRIVE_EDGE) {
            continue;
        }
        simplify_road(b, road, EDGE_TOLERANCE, EDGE_MAX_LENGTH, &points);
        for (int i = 1; i < points.count; i++) {
            Point from = points.at[i - 1], to = points.at[i];
            PUSH(b, b->edges, (Segment){from.at, to.at, 0.5f * (from.z + to.z), road});
        }
    }
    STORE_TREE(b, edge, b->edges);
}

static int cell_of(const MapHeader *header, Vec at) {
    Vec cell = scale(sub(at, header->grid_corner), 1 / ROAD_CELL);
    return (int)cell.y * header->grid_columns + (int)cell.x;
}

void build_pieces(Builder *b) {
    Points points = {0};
    ARRAY(RoadPiece) pieces = {0};
    Vec low = {FAR, FAR}, high = {-FAR, -FAR};
    for (int road = 0; road < b->scene->road_count; road++) {
        int kind = b->scene->kind[road];
        if (!is_polyline(kind)) {
            continue;
        }
        simplify_road(b, road, PIECE_TOLERANCE, ROAD_MAX_LENGTH, &points);
        for (int i = 1; i < points.count; i++) {
            Point from = points.at[i - 1], to = points.at[i];
            Pose pose = {lerp(from.at, to.at, 0.5f), unit(sub(to.at, from.at), (Vec){1, 0})};
            PUSH(b, pieces,
                 (RoadPiece){pose, distance(from.at, to.at), kind == DRIVE_LANE, kind == DRIVE_EDGE,
                             0.5f * (from.z + to.z)});
            low = (Vec){min_f(low.x, pose.at.x), min_f(low.y, pose.at.y)};
            high = (Vec){max_f(high.x, pose.at.x), max_f(high.y, pose.at.y)};
        }
    }

    MapHeader *header = &b->map.header;
    if (pieces.count) {
        Vec last = scale(sub(high, low), 1 / ROAD_CELL);
        header->grid_corner = low;
        header->grid_columns = (int)last.x + 1;
        header->grid_rows = (int)last.y + 1;
    }
    FILL_ZEROS(b, b->cell_starts, (int64_t)header->grid_columns * header->grid_rows + 1);
    FILL_ZEROS(b, b->pieces, pieces.count);

    // A counting sort: each cell's entry holds its end, and is lowered to its start.
    int32_t *starts = b->cell_starts.at;
    for (int i = 0; i < pieces.count; i++) {
        starts[cell_of(header, pieces.at[i].pose.at)]++;
    }
    for (int i = 1; i < b->cell_starts.count; i++) {
        starts[i] += starts[i - 1];
    }
    for (int i = pieces.count - 1; i >= 0; i--) {
        b->pieces.at[--starts[cell_of(header, pieces.at[i].pose.at)]] = pieces.at[i];
    }
}

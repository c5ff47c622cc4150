// Building a map: the stages in order, and the memory that they use.
#include "builder.h"

#define MAX_MEMORY ((size_t)1 << 30)

// A unit of work takes about 10 ns, and each metre of lane earns WORK_PER_METRE units. A large city
// stays within that. A tangle of overlapping lanes does not, and is refused once it has overspent
// by MAX_DEBT. No map may take more than MAX_WORK in all.
#define WORK_PER_METRE 2000
#define MAX_DEBT 400000000
#define MAX_WORK INT64_C(4000000000)

typedef struct Allocation {
    struct Allocation *next;
    max_align_t data[];
} Allocation;

static _Noreturn void fail(Builder *b, DriveStatus status) {
    b->status = status;
    longjmp(b->failed, 1);
}

void *builder_zeros(Builder *b, size_t count, size_t size) {
    if (count > (MAX_MEMORY - b->allocated) / size) {
        fail(b, DRIVE_MAP_TOO_LARGE);
    }
    Allocation *allocation = calloc(1, sizeof(Allocation) + count * size);
    if (!allocation) {
        fail(b, DRIVE_NO_MEMORY);
    }
    b->allocated += count * size;
    allocation->next = b->allocations;
    b->allocations = allocation;
    return allocation->data;
}

void *builder_grow(Builder *b, void *entries, int count, int *capacity, size_t size) {
    void *larger = builder_zeros(b, 2 * (size_t)count + 64, size);
    *capacity = 2 * count + 64;
    return count ? memcpy(larger, entries, (size_t)count * size) : larger;
}

void builder_spend(Builder *b, int64_t work) {
    b->work += work;
    b->debt += work;
    if (b->debt > MAX_DEBT || b->work > MAX_WORK) {
        fail(b, DRIVE_MAP_TOO_LARGE);
    }
}

void builder_earn(Builder *b, const Lane *lane) {
    int64_t earned = (int64_t)(WORK_PER_METRE * lane->length);
    b->debt = b->debt > earned ? b->debt - earned : 0;
}

void builder_publish(Builder *b) {
#define X(type, name, floats)                                                                      \
    b->map.name = b->name.at;                                                                      \
    b->map.header.count.name = b->name.count;
    MAP_ARRAYS(X)
#undef X
    map_link_trees(&b->map);
}

typedef struct Bounds {
    double low[3], high[3];
    bool any;
} Bounds;

static void include(Bounds *bounds, const double *point) {
    for (int axis = 0; axis < 3; axis++) {
        if (!bounds->any || point[axis] < bounds->low[axis]) {
            bounds->low[axis] = point[axis];
        }
        if (!bounds->any || point[axis] > bounds->high[axis]) {
            bounds->high[axis] = point[axis];
        }
    }
    bounds->any = true;
}

// Floats are only precise near zero. The roads set the centre, or else the valid positions.
// Snapshots hold positions relative to it, so this rule must stay as it is.
static void choose_origin(Builder *b) {
    const DriveScene *scene = b->scene;
    Bounds bounds = {0};
    for (int road = 0; road < scene->road_count; road++) {
        for (int i = scene->point_starts[road]; i < scene->point_starts[road + 1]; i++) {
            if (is_polyline(scene->kind[road])) {
                include(&bounds, scene->points + 3 * (size_t)i);
            }
        }
    }
    b->map.header.flat = bounds.high[2] - bounds.low[2] < 1e-3;
    if (!bounds.any) {
        for (int i = 0; i < scene->object_count * scene->frame_count; i++) {
            if (scene->valid[i]) {
                include(&bounds, (double[]){scene->x[i], scene->y[i], scene->z[i]});
            }
        }
    }
    for (int axis = 0; axis < 3; axis++) {
        b->map.header.origin[axis] = 0.5 * (bounds.low[axis] + bounds.high[axis]);
    }
}

static void serialise(Builder *b, void **out, size_t *size) {
    *size = map_align(sizeof(MapHeader));
#define X(type, name, floats) *size += map_align((size_t)b->name.count * sizeof(type));
    MAP_ARRAYS(X)
#undef X
    unsigned char *bytes = *out = calloc(1, *size);
    if (!bytes) {
        fail(b, DRIVE_NO_MEMORY);
    }
    memcpy(bytes, &b->map.header, sizeof(MapHeader));
    bytes += map_align(sizeof(MapHeader));
#define X(type, name, floats)                                                                      \
    if (b->name.count) {                                                                           \
        memcpy(bytes, b->name.at, (size_t)b->name.count * sizeof(type));                           \
        bytes += map_align((size_t)b->name.count * sizeof(type));                                  \
    }
    MAP_ARRAYS(X)
#undef X
}

static void run_stages(Builder *b, void **bytes, size_t *size) {
    static void (*const stages[])(Builder *) = {
        choose_origin,
        build_edges,
        build_pieces,
        build_log,
        build_lanes,
        find_queues,
        build_parked,
        measure_lanes,
        close_blocked_lanes,
        build_squeezes,
        build_conflicts,
        build_neighbors,
        close_impassable_lanes,
        build_reach,
        build_controls,
        mend_lights,
        build_phases,
        build_driveways,
        build_border,
        build_car_parks,
        build_walkways,
        build_visits,
    };
    if (setjmp(b->failed)) {
        return;
    }
    for (size_t i = 0; i < sizeof stages / sizeof *stages; i++) {
        stages[i](b);
        builder_publish(b);
    }
    serialise(b, bytes, size);
}

DriveStatus drive_map_build(const DriveScene *scene, void **bytes, size_t *size) {
    Builder b = {.scene = scene};
    b.map.header = (MapHeader){.magic = MAP_MAGIC,
                               .version = DRIVE_MAP_VERSION,
                               .frames = scene->frame_count,
                               .ego = scene->ego,
                               .spawn_drivers = scene->spawn_drivers};
    run_stages(&b, bytes, size);
    while (b.allocations) {
        Allocation *next = b.allocations->next;
        free(b.allocations);
        b.allocations = next;
    }
    return b.status;
}

// Opening a map. Whatever the bytes, a map that passes is safe to step: every index is in range
// and every float is finite and bounded.
#include <stdlib.h>

#include "checks.h"

#define MAX_COUNT (1 << 25) // Every array is shorter, so that byte offsets of records fit an int.

// Without early exits, these loops vectorise: a pack's maps are opened while training runs.
static bool floats_bounded(const void *entries, int count, size_t stride, size_t floats) {
    const int32_t limit = 0x49742400; // the bits of FAR
    const unsigned char *bytes = entries;
    size_t total = (size_t)count;
    if (floats * sizeof(float) == stride) {
        floats *= total;
        total = 1;
    }
    int beyond = 0;
    for (size_t i = 0; i < total && floats; i++) {
        for (size_t k = 0; k < floats; k++) {
            int32_t bits;
            memcpy(&bits, bytes + i * stride + k * sizeof bits, sizeof bits);
            beyond |= (bits & INT32_MAX) > limit;
        }
    }
    return !beyond;
}

static bool log_valid(const DriveMap *map) {
    const MapCounts *count = &map->header.count;
    int frames = map->header.frames;
    if (!is_index(frames, MAX_COUNT) || count->objects > MAP_MAX_OBJECTS ||
        !is_index(map->header.most_vehicles, count->objects + 1) ||
        !(map->header.ego == -1 || is_index(map->header.ego, count->objects)) ||
        count->frame_starts != frames + 2 || count->record_infos != count->records ||
        count->record_at != (int64_t)(frames + 1) * count->objects ||
        !runs_up_to(map->frame_starts, count->frame_starts, count->records) ||
        !all_within(map->record_at, count->record_at, -1, count->records)) {
        return false;
    }
    bool valid = true;
    for (int frame = 0; frame <= frames; frame++) {
        valid &= map->frame_starts[frame + 1] - map->frame_starts[frame] <= count->objects;
    }
    for (int i = 0; i < count->objects; i++) {
        valid &= is_index(map->objects[i].type, DRIVE_CYCLIST + 1);
    }
    for (int i = 0; i < count->records; i++) {
        valid &= is_index(map->record_infos[i].object, count->objects);
        valid &= is_unit(map->records[i].pose.facing);
    }
    return valid;
}

static bool grid_valid(DriveMap *map) {
    const MapHeader *header = &map->header;
    Wide largest = wide(0);
    for (int i = 0; i < header->count.pieces; i++) {
        largest = wide_max(largest, wide_abs(wide_load(&map->pieces[i])));
    }
    map->highest_piece = largest[7];
    return is_index(header->grid_columns, MAX_COUNT) && is_index(header->grid_rows, MAX_COUNT) &&
           !header->grid_columns == !header->grid_rows &&
           floats_bounded(&header->grid_corner, 1, sizeof(Vec), 2) &&
           header->count.cell_starts == (int64_t)header->grid_columns * header->grid_rows + 1 &&
           runs_up_to(map->cell_starts, header->count.cell_starts, header->count.pieces);
}

static bool find_arrays(DriveMap *map, const unsigned char *bytes, size_t size) {
    const MapCounts *count = &map->header.count;
    size_t offset = map_align(sizeof(MapHeader));
#define X(type, name, floats)                                                                      \
    if (!is_index(count->name, MAX_COUNT) || offset > size ||                                      \
        (size_t)count->name > (size - offset) / sizeof(type)) {                                    \
        return false;                                                                              \
    }                                                                                              \
    map->name = (const type *)(const void *)(bytes + offset);                                      \
    if (!floats_bounded(map->name, count->name, sizeof(type), floats)) {                           \
        return false;                                                                              \
    }                                                                                              \
    offset = map_align(offset + (size_t)count->name * sizeof(type));
    MAP_ARRAYS(X)
#undef X
    if (max_i(max_i(count->edge_blocks, count->lane_blocks),
              max_i(count->control_blocks, count->border_blocks)) > TREE_MAX_BLOCKS) {
        return false;
    }
    map_link_trees(map);
    return offset == size && map->edge_tree.node_count == count->edge_nodes &&
           map->lane_tree.node_count == count->lane_nodes &&
           map->control_tree.node_count == count->control_nodes;
}

DriveStatus drive_map_open(const void *bytes, size_t size, DriveMap **out) {
    DriveMap map;
    if (size < sizeof map.header || (uintptr_t)bytes % 8) {
        return DRIVE_MAP_DAMAGED;
    }
    memcpy(&map.header, bytes, sizeof map.header);
    if (map.header.magic != MAP_MAGIC) {
        return DRIVE_MAP_DAMAGED;
    }
    if (map.header.version != DRIVE_MAP_VERSION) {
        return DRIVE_MAP_OTHER_VERSION;
    }
    const double *origin = map.header.origin;
    if (!isfinite(origin[0] + origin[1] + origin[2]) || !find_arrays(&map, bytes, size) ||
        !log_valid(&map) || !grid_valid(&map) || !lanes_valid(&map) || !controls_valid(&map) ||
        !surface_valid(&map) || !visits_valid(&map)) {
        return DRIVE_MAP_DAMAGED;
    }
    *out = malloc(sizeof map);
    if (!*out) {
        return DRIVE_NO_MEMORY;
    }
    **out = map;
    return DRIVE_OK;
}

void drive_map_close(DriveMap *map) {
    free(map);
}

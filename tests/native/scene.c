// Building a map from the arrays that scenes.py dumps, each after its size in bytes.
#include "driver.h"

typedef struct Reader {
    Bytes rest;
    void *arrays[48];
    int count;
} Reader;

// Each array has an allocation of its own, so that a sanitizer sees an overrun.
static void *next(Reader *reader) {
    int64_t size;
    REQUIRE(reader->rest.size >= sizeof size && reader->count < COUNT(reader->arrays));
    memcpy(&size, reader->rest.data, sizeof size);
    REQUIRE((size_t)size <= reader->rest.size - sizeof size);
    void *array = size ? memcpy(malloc((size_t)size), reader->rest.data + sizeof size, size) : NULL;
    reader->rest.data += sizeof size + (size_t)size;
    reader->rest.size -= sizeof size + (size_t)size;
    return reader->arrays[reader->count++] = array;
}

Bytes build_dumped_scene(Bytes dump) {
    Reader reader = {.rest = dump};
    const int32_t *head = next(&reader);
    DriveScene scene = {.object_count = head[0],
                        .frame_count = head[1],
                        .road_count = head[2],
                        .signal_count = head[3],
                        .ego = head[4],
                        .spawn_drivers = head[5]};
    const double **floats[] = {&scene.x,          &scene.y,          &scene.z,
                               &scene.heading,    &scene.vx,         &scene.vy,
                               &scene.length,     &scene.width,      &scene.height,
                               &scene.goal,       &scene.points,     &scene.speed_limit,
                               &scene.stop_point, &scene.lane_width, &scene.neighbor_span};
    const int32_t **ints[] = {&scene.point_starts, &scene.link_starts,  &scene.links,
                              &scene.signal_lane,  &scene.state_starts, &scene.neighbor_starts,
                              &scene.neighbor_lane};
    const uint8_t **bytes[] = {&scene.valid,
                               &scene.type,
                               &scene.to_predict,
                               &scene.expert,
                               &scene.kind,
                               &scene.bike_lane,
                               &scene.infer_links,
                               &scene.cyclic,
                               &scene.states,
                               &scene.scripted,
                               &scene.yields,
                               &scene.infer_neighbors,
                               &scene.neighbor_is_left,
                               &scene.neighbor_may_cross};
    for (int i = 0; i < COUNT(floats); i++) {
        *floats[i] = next(&reader);
    }
    for (int i = 0; i < COUNT(ints); i++) {
        *ints[i] = next(&reader);
    }
    for (int i = 0; i < COUNT(bytes); i++) {
        *bytes[i] = next(&reader);
    }
    void *map;
    size_t size;
    REQUIRE(!reader.rest.size && !drive_map_build(&scene, &map, &size));
    while (reader.count) {
        free(reader.arrays[--reader.count]);
    }
    return (Bytes){map, size};
}

// What a map shows to the caller.
#include "map.h"

void drive_map_origin(const DriveMap *map, double origin[3]) {
    memcpy(origin, map->header.origin, sizeof map->header.origin);
}

int drive_map_log_frames(const void *bytes, size_t size) {
    MapHeader header = {0};
    size_t needed = offsetof(MapHeader, count);
    memcpy(&header, bytes, size < needed ? 0 : needed);
    return header.magic == MAP_MAGIC && header.frames >= 0 ? log_frames(&header) : -1;
}

int drive_map_lane_count(const DriveMap *map) {
    return map->header.count.lanes;
}

DriveLane drive_map_lane(const DriveMap *map, int index) {
    const Lane *lane = &map->lanes[index];
    return (DriveLane){
        .point_count = lane->point_count,
        .exit_count = lane->exit_count,
        .exits = map->exits + lane->first_exit,
        .length = lane->length,
        .speed_limit = lane->speed_limit,
        .usable = {map_access(map, KEEPING_LANE)[index].reach > 0,
                   map_access(map, CHANGING_LANES)[index].reach > 0},
        .neighbor_count = lane->neighbor_count,
    };
}

DriveNeighbor drive_map_neighbor(const DriveMap *map, int lane, int index) {
    const Neighbor *neighbor = &map->neighbors[map->lanes[lane].first_neighbor + index];
    return (DriveNeighbor){neighbor->other, neighbor->side > 0, neighbor->from, neighbor->to};
}

void drive_map_lane_points(const DriveMap *map, int index, double (*points)[3]) {
    const Lane *lane = &map->lanes[index];
    const double *origin = map->header.origin;
    for (int i = 0; i < lane->point_count; i++) {
        const LanePoint *point = &map->lane_points[lane->first_point + i];
        points[i][0] = origin[0] + point->pose.at.x;
        points[i][1] = origin[1] + point->pose.at.y;
        points[i][2] = origin[2] + point->z;
    }
}

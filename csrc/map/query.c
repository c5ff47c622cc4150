// What a map shows to the caller.
#include "map.h"

void drive_map_origin(const DriveMap *map, double origin[3]) {
    memcpy(origin, map->header.origin, sizeof map->header.origin);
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
        .usable = lane->reach > 0,
    };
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

// The area rule: whether any part of a box is off the drivable surface.
//
// A box that touches the border is. Any other lies wholly on one side of it, so its centre decides,
// unless that is beyond the border but in a yard. Then its corners do.

#define SURFACE_STRIDE 4.0f // metres between look-ups

RARE void look_up_side(const DriveMap *map, Pose pose, Vec half, float ground, Conduct *conduct) {
    conduct->side_known_for = SURFACE_STRIDE;
    conduct->off_surface = is_beyond_border(map, pose.at, ground);
    bool by_a_yard = false;
    for (int i = 0; i < map->header.count.yards && conduct->off_surface; i++) {
        by_a_yard |= is_near_yard(&map->yards[i], pose.at, ground, SURFACE_STRIDE);
    }
    if (!by_a_yard) {
        return;
    }
    conduct->side_known_for = 0;
    conduct->off_surface = !is_in_a_yard(map, pose.at, ground);
    for (int corner = 0; corner < 4 && !conduct->off_surface; corner++) {
        Vec at = box_corner(pose, half, corner);
        conduct->off_surface = !is_in_a_yard(map, at, ground) && is_beyond_border(map, at, ground);
    }
}

// A box changes sides only by touching the border, except where that is open. So the side is
// remembered, and looked up again after a touch or a stride.
INLINE bool leaves_surface(const DriveMap *map, const Motion *motion, Hull hull, float z,
                           float height, Conduct *conduct) {
    if (motion_meets_edge(&map->border_tree, motion, hull, z, height)) {
        conduct->side_known_for = 0;
        return true;
    }
    conduct->side_known_for -= distance(motion->from.at, motion->to.at);
    if (conduct->side_known_for <= 0) {
        look_up_side(map, motion->to, motion->half, z - 0.5f * height, conduct);
    }
    return conduct->off_surface;
}

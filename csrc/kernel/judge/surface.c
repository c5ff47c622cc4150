// The area rule: whether any part of a box is off the drivable surface.
//
// A box that touches the border is off the surface. Any other lies wholly on one side of the
// border, so its centre decides. If the centre is beyond the border but in a yard, the corners do.

#define SURFACE_STRIDE 4.0f // A box's side is looked up again after this many metres.

RARE Side look_up_side(const DriveMap *map, Vec at, float ground) {
    if (!is_beyond_border(map, at, ground)) {
        return WITHIN_BORDER;
    }
    bool by_a_yard = false;
    for (int i = 0; i < map->header.count.yards; i++) {
        by_a_yard |= is_near_yard(&map->yards[i], at, ground, SURFACE_STRIDE);
    }
    return by_a_yard ? BY_A_YARD : BEYOND_BORDER;
}

RARE bool leaves_yards(const DriveMap *map, Pose pose, Vec half, float ground) {
    // The first four points are the corners, and the others the centre.
    Vecs own = {half.x * (Wide){1, -1, -1, 1}, half.y * (Wide){1, 1, -1, -1}};
    Vecs points = vecs_add(vecs(pose.at), vecs_rotate(own, vecs(pose.facing)));
    unsigned outside = ~points_in_yards(map, points, pose.at, norm(half), ground);
    bool leaves = outside >> 4 & 1;
    for (int i = 0; i < 4 && !leaves; i++) {
        leaves = outside >> i & 1 && is_beyond_border(map, (Vec){points.x[i], points.y[i]}, ground);
    }
    return leaves;
}

// A box changes sides only by touching the border, except where that is open. So the side is
// remembered, and looked up again after a touch or a stride.
INLINE bool leaves_surface(const DriveMap *map, const Motion *motion, bool touches, float ground,
                           Conduct *conduct) {
    if (touches) {
        conduct->side_known_for = 0;
        return true;
    }
    conduct->side_known_for -= distance(motion->from.at, motion->to.at);
    if (conduct->side_known_for <= 0) {
        conduct->side = look_up_side(map, motion->to.at, ground);
        conduct->side_known_for = SURFACE_STRIDE;
    }
    return conduct->side == BY_A_YARD ? leaves_yards(map, motion->to, motion->half, ground)
                                      : conduct->side == BEYOND_BORDER;
}

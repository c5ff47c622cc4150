// The room between a car's flanks and the border of the drivable surface, in metres.

#define WIDEST_ROOM 1.5f // More room than this is not told apart.

// The room on either side. While a search is on, its elements are the negated least so far.
typedef struct Flanks {
    Wide left, right;
} Flanks;

#define NO_KERBS ((Flanks){wide(-FAR), wide(-FAR)})

// Lets the parts of a block's segments that are abreast of a box narrow its flanks.
INLINE void narrow_flanks(Flanks *flanks, const SegmentBlock *block, WideInt on_level, Pose pose,
                          Vec half) {
    Vecs facing = vecs(pose.facing), start = vecs_load(block->ax, block->ay);
    Vecs from = vecs_seen_from(facing, vecs_sub(start, vecs(pose.at)));
    Vecs along = vecs_seen_from(facing, vecs_sub(vecs_load(block->bx, block->by), start));
    Wide inverse =
        1.0f / wide_select(wide_less(wide_abs(along.x), wide(1e-5f)), wide(1e-5f), along.x);
    Wide middle = -from.x * inverse, spread = half.x * wide_abs(inverse);
    Wide first = wide_max(middle - spread, wide(0)), last = wide_min(middle + spread, wide(1));
    Wide a = from.y + along.y * first, b = from.y + along.y * last;
    WideInt abreast = on_level & wide_less(first, last), is_left = wide_less(wide(0), a + b);
    flanks->left =
        wide_max(flanks->left, wide_select(abreast & is_left, half.y - wide_min(a, b), wide(-FAR)));
    flanks->right = wide_max(flanks->right, wide_select(wide_unless(is_left, abreast),
                                                        half.y + wide_max(a, b), wide(-FAR)));
}

INLINE float room_of(Wide flank) {
    return min_f(-wide_largest(flank), WIDEST_ROOM);
}

// The room on the narrower side of an actor, up to `most`.
static float room_beside(const DriveMap *map, const Actor *actor, float most) {
    Pose pose = actor->body.pose;
    Vec half = half_size(&actor->body);
    Flanks flanks = NO_KERBS;
    FOR_EACH_BLOCK (block, &map->border_tree, pose.at, norm(add(half, (Vec){0, most}))) {
        narrow_flanks(&flanks, block, block_on_level(block, actor_ground_z(actor)), pose, half);
    }
    return min_f(room_of(wide_max(flanks.left, flanks.right)), most);
}

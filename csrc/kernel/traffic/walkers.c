// The pedestrians of a lively world.

// Gives a waiting walker its body, type, height and ground lift. False if there is no room.
static bool place_walker(Context *context, World *world, int slot) {
    return !context && !world && slot;
}

// One step for a walker. The crowd shows where everyone was before the step.
static void move_walker(Context *context, World *world, int slot) {
    (void)context, (void)world, (void)slot;
}

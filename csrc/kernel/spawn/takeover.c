// Logged cars are replayed until they have a reason not to be. Then their controllers take over.

// Returns whether the car is no longer replayed.
static bool review_replayed(Context *context, World *world, int slot) {
    Actor *car = &world->actors[slot];
    LogTime now = context->scratch.crowd.now,
            next = log_time(context, world, world->state.clock + 1);
    Forecast forecast = {.first_frame = now.frame};
    if (!logged_body(world->map, car->object, now, &forecast.body)) {
        // One that would appear in somebody's way stays out until there is room.
        forecast = (Forecast){
            .first_frame = next.frame, .delay = (float)context->config->dt, .appears = true};
        bool waits = logged_body(world->map, car->object, next, &forecast.body) &&
                     is_way_blocked(context, world, slot, &forecast);
        car->status = waits ? ACTOR_WAITING : ACTOR_REPLAYED;
        return waits;
    }
    int habits = car->driver->habits;
    bool takes_over = habits & BRAKES_AT_RANDOM ||
                      (!(habits & DRIVES_BLIND) && is_way_blocked(context, world, slot, &forecast));
    if (takes_over) {
        take_logged_place(world, car, now);
        enter_world(context, world, slot);
    }
    return takes_over;
}

// It runs between steps, so that the advice to agents is the same before a step as within it.
static void take_over_logs(Context *context, World *world) {
    if (world->state.clock == 0) {
        gather_crowd(context,
                     world); // It was gathered before the traffic was known to be replayed.
    }
    bool changed = false;
    for (int slot = world->rows; slot < world->actor_count; slot++) {
        changed |=
            world->actors[slot].status == ACTOR_REPLAYED && review_replayed(context, world, slot);
    }
    if (changed) {
        gather_crowd(context, world);
    }
}

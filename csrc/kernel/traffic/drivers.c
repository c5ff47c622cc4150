// The built-in drivers for rows. They act through the same actions as any policy.

static void act_as_expert(Context *context, World *world) {
    for (int slot = 0; slot < world->rows; slot++) {
        const Actor *actor = &world->actors[slot];
        if (is_selected(context, world, slot) && actor->object >= 0) {
            write_action(context, actor, world->first_row + slot,
                         follow_log(context, world, actor));
        }
    }
}

static void act_as_idm(Context *context, World *world) {
    bool tracked = uses_lanes(context, world);
    for (int slot = 0; slot < world->rows; slot++) {
        Actor *actor = &world->actors[slot];
        if (actor->status != ACTOR_DRIVING || actor->way.decided_at == world->state.clock) {
            continue;
        }
        for (int pass = 0; pass < 2 && actor->log_frame >= 0; pass++) {
            Leg leg = advance_on_log(world->map, actor, 0);
            Vec off = sub(actor->body.pose.at, leg_spot(&leg, actor->log_s).pose.at);
            advance_on_log(world->map, actor, max_f(dot(off, leg_direction(&leg)), 0));
        }
        if (actor->log_frame < 0 && !tracked) {
            track_route(world->map, actor, true, LANE_RANGE);
        }
    }
    decide_all(context, world, 0, world->rows);
    for (int slot = 0; slot < world->rows; slot++) {
        const Actor *actor = &world->actors[slot];
        if (is_selected(context, world, slot)) {
            write_action(context, actor, world->first_row + slot, context->scratch.commands[slot]);
        }
    }
}

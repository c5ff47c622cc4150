// Which episodes go into the reported statistics, and when.
//
// A world starts again as soon as its agents are done. If every run counted, easy scenes would
// count more often than hard ones, and their successes would arrive first. So time is cut into
// rounds that are as long as the longest episode, in whole steps. Each round counts one run of the
// world: the first that starts after the round before it began. That run is over by the round's
// end, and is reported then. No outcome has any bearing on what is counted or on when it arrives.
//
// Under `incident_retries`, every other round counts no run, and so leaves time for the retries.
// They are cut short at its end, or worlds with incidents would count less often than others.

static int64_t ticks_until_resample(const Context *context, const World *world) {
    int64_t frequency = context->config->resample_frequency;
    int64_t due = (world->group + 1) * frequency / context->config->resample_groups;
    return !frequency            ? INT64_MAX
           : due > context->tick ? due - context->tick
                                 : due + frequency - context->tick;
}

// Decides which round, if any, counts the run that starts now.
static void enter_round(const Context *context, World *world) {
    Rounds *rounds = &world->state.rounds;
    int round = rounds->clock == 0 ? 1 : 2;
    int repeat = context->config->action_repeat;
    int64_t round_ticks = (context->config->longest_episode + repeat - 1) / repeat * repeat;
    int64_t until_last_step = round * round_ticks - rounds->clock - repeat;
    bool counts = rounds->taken < round && until_last_step < ticks_until_resample(context, world);
    rounds->scored_for = counts ? round : 0;
    rounds->taken = max_i(rounds->taken, round + (counts && world->earlier));
}

// Whether this step ends a round, and the next one has not been given its run.
INLINE bool is_counted_run_due(const DriveConfig *config, const World *world) {
    const Rounds *rounds = &world->state.rounds;
    return rounds->clock + config->action_repeat >= config->longest_episode && rounds->taken < 2;
}

static void count_episode(World *world, const float stats[DRIVE_STAT_COUNT]) {
    Rounds *rounds = &world->state.rounds;
    for (int stat = 0; stat < DRIVE_STAT_COUNT && rounds->scored_for; stat++) {
        rounds->sums[rounds->scored_for - 1][stat] += stats[stat];
    }
}

// Comes after the step's episodes have ended, and before a new run starts.
INLINE void advance_round(const DriveConfig *config, World *world) {
    Rounds *rounds = &world->state.rounds;
    rounds->clock += config->action_repeat;
    bool ends = rounds->clock >= config->longest_episode;
    world->reports = ends || (config->report_interval &&
                              rounds->clock % config->report_interval < config->action_repeat);
    for (int stat = 0; stat < DRIVE_STAT_COUNT && world->reports; stat++) {
        world->report[stat] = rounds->sums[0][stat];
        rounds->sums[0][stat] = ends ? rounds->sums[1][stat] : 0;
        rounds->sums[1][stat] = ends ? 0 : rounds->sums[1][stat];
    }
    if (ends) {
        rounds->clock = 0;
        rounds->taken = max_i(rounds->taken - 1, 0);
        rounds->scored_for = max_i(rounds->scored_for - 1, 0);
    }
}

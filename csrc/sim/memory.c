// Every allocation of a simulation. Steps make none.
#define _DEFAULT_SOURCE
#include <stdlib.h>
#include <sys/mman.h>

#include "sim.h"

#define HUGE_PAGE (2u << 20)
#define MAPS_IN_CACHE 16 // What a step reads of so many maps fits a core's own cache.

static const DriveOpponent REACTIVE_DRIVER = {.share = 1};

Row *new_rows(const DriveConfig *config) {
    size_t size = kept_rows(config) * sizeof(Row);
    void *rows;
    if (posix_memalign(&rows, size < HUGE_PAGE ? _Alignof(Row) : HUGE_PAGE, size)) {
        return NULL;
    }
#ifdef MADV_HUGEPAGE
    // A step reads a little of each row, which would cost a look-up of a page for nearly each.
    madvise(rows, size / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
#endif
    return memset(rows, 0, size);
}

DriveStatus drive_sim_create(const DriveConfig *config, const DriveBuffers *buffers, DriveSimd simd,
                             DriveSim **out) {
    DriveSim *sim = calloc(1, sizeof *sim);
    if (!sim) {
        return DRIVE_NO_MEMORY;
    }
    size_t rows = (size_t)config->num_agents;
    sim->config = *config;
    sim->retired_group = -1;
    Layout layout = layout_of(&sim->config);
    size_t choice_size = road_choice_size(&layout);
    sim->kernel = kernel_for(simd);
    sim->capacity.unrounded = config->float16 ? (int32_t)layout.size : 0;
    sim->capacity.raster_keys = raster_key_count(layout.raster.size);
    Fetching fetching = best_fetching();
    fetching.once &= !layout.raster.size; // A picture's bytes are drawn over many times.
    sim->shared = (Context){
        .config = &sim->config,
        .tables = constant_tables(),
        .buffers = *buffers,
        .layout = layout,
        .float16 = config->float16,
        .row_bytes = row_bytes(&layout, config->float16),
        .road_choice_size = choice_size,
        .road_choices = calloc(rows, choice_size),
        .rows = new_rows(config),
        .trips = config->task == DRIVE_ROUTE_TASK ? calloc(kept_rows(config), sizeof(Trip)) : NULL,
        .lane_notes = calloc(rows, sizeof(LaneNote)),
        .has_final = calloc(rows, 1),
        .fetching = fetching,
        .pool = {&REACTIVE_DRIVER, 1},
    };
    sim_note_parameters(sim);
    sim->groups = calloc((size_t)config->resample_groups, sizeof(Group));
    sim->staged = calloc((size_t)config->resample_groups, sizeof(Group));
    if (!sim->shared.road_choices || !sim->shared.rows || !sim->shared.lane_notes ||
        !sim->shared.has_final || (config->task == DRIVE_ROUTE_TASK && !sim->shared.trips) ||
        !sim->groups || !sim->staged) {
        drive_sim_destroy(sim);
        return DRIVE_NO_MEMORY;
    }
    *out = sim;
    return DRIVE_OK;
}

void drive_sim_destroy(DriveSim *sim) {
    if (!sim) {
        return;
    }
    threads_destroy(sim->threads);
    for (int group = 0; group < sim->config.resample_groups && sim->groups && sim->staged;
         group++) {
        free(sim->groups[group].worlds);
        free(sim->staged[group].worlds);
    }
    free(sim->retired.worlds);
    free(sim->groups);
    free(sim->staged);
    free(sim->scratch);
    free(sim->shared.road_choices);
    free(sim->shared.rows);
    free(sim->shared.trips);
    free(sim->shared.lane_notes);
    free(sim->shared.has_final);
    free(sim);
}

static size_t lay_out(Scratch *scratch, unsigned char *block, Capacity capacity) {
    size_t used = 0, slots = (size_t)capacity.slots + 2 * MAX_VECTOR_WIDTH,
           actors = (size_t)capacity.actors;
    scratch->crowd.bodies = carve(block, &used, slots, sizeof(Body));
    scratch->crowd.x = carve(block, &used, slots, sizeof(float));
    scratch->crowd.y = carve(block, &used, slots, sizeof(float));
    scratch->crowd.reach = carve(block, &used, slots, sizeof(float));
    scratch->crowd.id = carve(block, &used, slots, sizeof(int32_t));

    scratch->spans = carve(block, &used, MOST_SPANS, sizeof(void *));
    scratch->near_rank = carve(block, &used, slots, sizeof(int32_t));
    scratch->near = carve(block, &used, slots, sizeof(int32_t));
    scratch->near_key = carve(block, &used, slots, sizeof(int32_t));
    scratch->arcs = carve(block, &used, slots, ARC_BYTES);
    scratch->perceived = carve(block, &used, slots, sizeof(Body));
    scratch->strips.sets =
        carve(block, &used, 4 * STRIPS * (size_t)strip_words((int)slots), sizeof(uint64_t));
    scratch->moving = carve(block, &used, actors + VECTOR_WIDTH, sizeof(int32_t));
    scratch->action_x = carve(block, &used, actors + VECTOR_WIDTH, sizeof(float));
    scratch->action_y = carve(block, &used, actors + VECTOR_WIDTH, sizeof(float));
    scratch->advice = carve(block, &used, actors, sizeof(Vec));
    scratch->is_checked = carve(block, &used, actors, sizeof(bool));
    scratch->earlier_accelerations = carve(block, &used, actors, sizeof(Vec));
    scratch->endings = carve(block, &used, actors + 1, sizeof(Ending));
    scratch->saved = carve(block, &used, actors, sizeof(Car));
    scratch->commands = carve(block, &used, actors, sizeof(Vec));
    scratch->signalling = carve(block, &used, actors, sizeof(int32_t));
    scratch->unrounded = carve(block, &used, (size_t)capacity.unrounded, sizeof(float));
    scratch->raster_keys = carve(block, &used, (size_t)capacity.raster_keys, sizeof(int16_t));
    scratch->first_claim = carve(block, &used, (size_t)capacity.lanes, sizeof(int32_t));
    scratch->claims = carve(block, &used, actors * CLAIMS_PER_ACTOR, sizeof(Claim));
    size_t widest = (size_t)capacity.widest_layer;
    scratch->policy.observation = carve(block, &used, widest, sizeof(float));
    scratch->policy.values = carve(block, &used, widest, sizeof(float));
    scratch->policy.inputs = carve(block, &used, widest, sizeof(float));
    scratch->policy.input_rows = carve(block, &used, widest, sizeof(int32_t));
    scratch->policy.road_choice = carve(block, &used, (size_t)capacity.road_choice, 1);
    return used;
}

Context sim_context(const DriveSim *sim, int thread) {
    Context context = sim->shared;
    context.next_rows = context.rows;
    if (sim->scratch) {
        lay_out(&context.scratch, sim->scratch + (size_t)thread * sim->scratch_size, sim->capacity);
    }
    return context;
}

bool sim_reserve_scratch(DriveSim *sim, Capacity needed) {
    if (sim->scratch && !memcmp(&needed, &sim->capacity, sizeof needed)) {
        return true;
    }
    size_t size = lay_out(&(Scratch){0}, NULL, needed);
    unsigned char *scratch = aligned_alloc(MAP_ALIGNMENT, size * (size_t)sim->config.num_threads);
    if (!scratch) {
        return false;
    }
    free(sim->scratch);
    sim->scratch = scratch;
    sim->scratch_size = size;
    sim->capacity = needed;
    return true;
}

// Whether the maps of all groups would push each other out of the cache, going by those of one.
static bool outgrow_cache(const DriveSim *sim, const DrivePlan *plans, int count) {
    const DriveMap *seen[MAPS_IN_CACHE + 1];
    int distinct = 0;
    for (int i = 0; i < count && distinct <= MAPS_IN_CACHE; i++) {
        int place = 0;
        for (seen[distinct] = plans[i].map; seen[place] != plans[i].map; place++) {
        }
        distinct += place == distinct;
    }
    return distinct * sim->config.resample_groups > MAPS_IN_CACHE;
}

static void track_map(World *world, TrackedMap *tracked) {
    tracked->map = *world->map;
    for (int i = 0; i < TRACKED_TREES; i++) {
        tracked_tree(tracked, i)->footprint = tracked->footprints[i];
    }
    world->map = &tracked->map;
    world->tracked = tracked;
}

DriveStatus drive_sim_stage(DriveSim *sim, int group, const DrivePlan *plans, int count) {
    if (group < 0 || group >= sim->config.resample_groups) {
        return DRIVE_BAD_PLAN;
    }
    int first_row = group_first_row(sim, group), room = group_first_row(sim, group + 1) - first_row;
    Capacity needed = sim->capacity;
    size_t actors = 0, objects = 0;
    for (int i = 0; i < count; i++) {
        World world = {0};
        if (!populate_world(&sim->config, &plans[i], &world) || (room -= world.rows) < 0) {
            return DRIVE_BAD_PLAN;
        }
        const MapCounts *counts = &world.map->header.count;
        needed.slots = max_i(needed.slots, world.actor_count + counts->objects);
        needed.actors = max_i(needed.actors, world.actor_count);
        needed.lanes = max_i(needed.lanes, counts->lanes);
        actors += (size_t)world.actor_count;
        objects += (size_t)counts->objects;
    }
    size_t frames = frame_count(&sim->config);
    size_t tracked_at = map_align(frames * (size_t)count * sizeof(World));
    size_t head =
        tracked_at + (outgrow_cache(sim, plans, count) ? (size_t)count * sizeof(TrackedMap) : 0);
    size_t size = head + (frames + 1) * actors * sizeof(Actor) +
                  map_align(frames * actors * sizeof(Mind) + objects + 1);
    World *worlds = aligned_alloc(MAP_ALIGNMENT, size);
    if (!worlds || !sim_reserve_scratch(sim, needed)) {
        free(worlds);
        return DRIVE_NO_MEMORY;
    }
    memset(worlds, 0, size);
    Actor *next_actor = (void *)((char *)worlds + head);
    // The actors of the present frames come first, then those of the final and of any earlier ones.
    Mind *next_mind = (void *)(next_actor + (frames + 1) * actors);
    uint8_t *next_flag = (uint8_t *)(next_mind + frames * actors);
    int used_rows = 0;
    for (int i = 0; i < count; i++) {
        worlds[i] = (World){.actors = next_actor,
                            .final.actors = next_actor + actors,
                            .minds = next_mind,
                            .hidden = next_flag,
                            .first_row = first_row + used_rows,
                            .group = group,
                            .rows_marked = true};
        populate_world(&sim->config, &plans[i], &worlds[i]);
        if (head > tracked_at) {
            track_map(&worlds[i], (TrackedMap *)(void *)((char *)worlds + tracked_at) + i);
        }
        if (frames > 1) {
            World *earlier = &worlds[count + i];
            *earlier = worlds[i];
            earlier->actors = next_actor + 2 * actors;
            earlier->minds = next_mind + actors;
            worlds[i].earlier = earlier;
        }
        next_actor += worlds[i].actor_count;
        next_mind += worlds[i].actor_count;
        next_flag += plans[i].map->header.count.objects;
        used_rows += worlds[i].rows;
    }
    free(sim->staged[group].worlds);
    sim->staged[group] = (Group){worlds, count, used_rows};
    return DRIVE_OK;
}

void sim_switch(DriveSim *sim, int group) {
    free(sim->retired.worlds);
    sim->retired = sim->groups[group];
    sim->spare_rows_marked = true;
    sim->retired_group = -1;
    sim->groups[group] = sim->staged[group];
    sim->staged[group] = (Group){0};
    for (int row = group_first_row(sim, group); row < group_first_row(sim, group + 1); row++) {
        road_choice(&sim->shared, row)->count = -1;
        sim->shared.lane_notes[row] = (LaneNote){0};
    }
    int index = 0;
    FOR_EACH_WORLD (world, sim, sim->groups) {
        world->index = index++;
    }
}

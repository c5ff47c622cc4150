// A simulation: its groups of worlds, and the memory and threads that step them.
#pragma once

#include "../kernel/kernel.h"
#include "threads.h"

// The worlds that share a fixed range of rows, and resample together.
typedef struct Group {
    World *worlds; // one allocation, which also holds their actors
    int32_t world_count, used_rows;
} Group;

// What the largest world so far needs of a thread's scratch memory.
typedef struct Capacity {
    int32_t slots, actors, lanes;
    int32_t unrounded; // floats of an observation, under float16
    int32_t raster_keys;
    int32_t widest_layer, road_choice; // of the pool's networks, in floats and in bytes
} Capacity;

struct DriveSim {
    DriveConfig config;
    const Kernel *kernel;
    Context shared; // what every thread's context starts from
    Group *groups, *staged;
    Group retired;     // The worlds that were replaced last, which hold their final frames.
    int retired_group; // The group that they were of, if the last step replaced them. Otherwise -1.
    bool spare_rows_marked; // Rows that no world fills may hold what an earlier world left.
    Threads *threads;
    Capacity capacity;
    unsigned char *scratch; // [threads, scratch_size]
    size_t scratch_size;
};

static inline int group_first_row(const DriveSim *sim, int group) {
    return (int)((int64_t)group * sim->config.num_agents / sim->config.resample_groups);
}

const Kernel *kernel_for(DriveSimd simd);
Fetching best_fetching(void); // see prefetch.c

const Tables *constant_tables(void);

// It points into `config`.
Layout layout_of(const DriveConfig *config);

static inline size_t road_choice_size(const Layout *layout) {
    size_t listed = layout->roads.repeats ? (size_t)layout->roads.repeats + 2 * VECTOR_WIDTH : 0;
    return sizeof(RoadChoice) + listed * sizeof(int32_t);
}

// Hands out the next array of a block. Without a block it only counts.
static inline void *carve(unsigned char *block, size_t *used, size_t count, size_t size) {
    void *array = block ? block + *used : NULL;
    *used += map_align(count * size);
    return array;
}

static inline size_t row_bytes(const Layout *layout, bool float16) {
    return raster_bytes(layout->raster) +
           layout->size * (float16 ? sizeof(Float16) : sizeof(float));
}

// Zeroed, or NULL without memory.
Row *new_rows(const DriveConfig *config);

// Lets each thread's scratch memory hold so much. False if there is no memory for that.
bool sim_reserve_scratch(DriveSim *sim, Capacity needed);

// Checks a pool, and reserves the scratch memory that its networks need.
DriveStatus sim_make_room_for_pool(DriveSim *sim, DrivePool pool);

// Whether a pool has the opponent of every car in a world.
bool pool_fits(DrivePool pool, const World *world);

Context sim_context(const DriveSim *sim, int thread);

// Brings the shared context up to date with the config's parameters.
void sim_note_parameters(DriveSim *sim);

// Runs a task on every world of the groups from `first` up to `end`, on all threads.
void sim_run(DriveSim *sim, WorldTask *task, int first, int end);

// Runs a task on every world, in the caller's thread and under a context of its own.
void sim_run_here(const DriveSim *sim, Context *context, WorldTask *task);

// Starts the threads if they are not running, so that sim_run cannot fail.
DriveStatus sim_ready(DriveSim *sim);

// The parts of a step: the row of the first action that is out of range, or -1, and what comes
// before the worlds step.
int first_bad_action(const DriveConfig *config, DriveActions actions);
void sim_begin_step(DriveSim *sim, DriveActions actions, int64_t tick, int resampled);

// Lets a group's staged worlds take over.
void sim_switch(DriveSim *sim, int group);

// Zeroes everything that a step writes.
void sim_clear_buffers(DriveSim *sim);

#define FOR_EACH_WORLD(name, sim, groups)                                                          \
    for (const Group *name##_group = (groups);                                                     \
         name##_group < (groups) + (sim)->config.resample_groups; name##_group++)                  \
        for (World *name = name##_group->worlds;                                                   \
             name && name < name##_group->worlds + name##_group->world_count; name++)

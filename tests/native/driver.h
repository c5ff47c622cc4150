// A program that uses the core without Python, for other compilers, processors and sanitizers.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/simd.h"
#include "drive.h"

#define VARIANTS 14
#define FIRST_LEARNED_VARIANT 8 // from here on, MLPs drive some of the traffic
#define FIRST_ROUTE_VARIANT 10  // from here on, agents follow routes
#define FIRST_RASTER_VARIANT 12 // from here on, they see pictures, and the first has goals again
#define MAX_ROWS 96
#define GROUPS 2
#define MAX_MAPS 8

#define REQUIRE(condition)                                                                         \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition), exit(1)))

typedef struct Bytes {
    unsigned char *data;
    size_t size;
} Bytes;

typedef struct Maps {
    int count;
    Bytes bytes[MAX_MAPS];
    DriveMap *open[MAX_MAPS];
} Maps;

// What Python would hold around a simulation.
typedef struct Run {
    DriveConfig config;
    DriveBuffers buffers;
    DriveSim *sim;
    DriveNetwork *networks[2];
    DriveOpponent opponents[3];
    DrivePool pool;
    const Maps *maps;
    DrivePlan plans[GROUPS][MAX_ROWS];
    int plan_counts[GROUPS];
    int64_t tick;
    uint64_t random, digest;
    double totals[DRIVE_STAT_COUNT];
} Run;

static inline uint64_t mix(uint64_t value) {
    value = (value ^ value >> 32) * 0x9E3779B97F4A7C15u;
    return value ^ value >> 29;
}

static inline int below(uint64_t *random, size_t bound) {
    return (int)(mix(mix(*random += 0x9E3779B97F4A7C15u)) % bound);
}

typedef struct Variant {
    DriveConfig config;
    bool learned; // Its pool of opponents has networks.
} Variant;

// Between them, the variants have every feature on.
Variant make_variant(int number, int rows, int threads);

// False if the maps have no drivers. The run has to be ended either way.
bool run_start(Run *run, Variant variant, const Maps *maps, DriveSimd simd, uint64_t seed);
void run_step(Run *run);
void run_stage(Run *run, int group);
void run_hash(Run *run, const void *data, size_t size);
void run_end(Run *run);

// A saved state is every column, one after the other.
Bytes run_save(const Run *run);
DriveStatus run_load(Run *run, Bytes state);

Bytes build_dumped_scene(Bytes dump);
void fuzz(const Maps *maps, int first_case, int cases);

// The code that steps one world. It is written once, in the files that stages.h lists, and
// compiled for each instruction set.
#pragma once

#include "../sim/world.h"

#define SENSE_RANGE 50.0f
#define SECTORS (DRIVE_RAY_COUNT / LANES) // each is a vector of rays, narrower than a half turn
#define EGO_SIZE 16
#define LANE_BLOCK_SIZE 10
#define CLAIMS_PER_ACTOR 96

// The widest disc of grid cells around an agent's, as a squared radius in cells. It holds every
// road piece that comes within SENSE_RANGE of any point of that cell.
#define MAX_DISC 230
#define DISC_RADIUS 15

// Constants that take a loop to work out.
typedef struct Tables {
    int32_t set_lanes[256][LANES]; // the positions of a mask's set bits
    uint8_t lane_count[256];
    int8_t half_width[MAX_DISC + 1][2 * DISC_RADIUS + 2]; // of a disc's rows; -1 beyond them
    // Many sizes give the same disc: the least of them, and the least that gives a larger one.
    uint8_t same_size[MAX_DISC + 1], next_size[MAX_DISC + 1];
    float ray_x[DRIVE_RAY_COUNT], ray_y[DRIVE_RAY_COUNT];
} Tables;

// Everything present in the world being stepped: its actors, slot for slot, then replayed objects.
// An empty slot has x = ABSENT, which no search finds, as do those that fill the last vector.
#define ABSENT INFINITY
typedef struct Crowd {
    int count, blocks; // slots, and vectors of slots
    float *x, *y, *z, *reach;
    int32_t *id;
    Body *bodies;
    LogTime now, before; // where the log is, and was a step ago
} Crowd;

#define STRIPS 64

// The index of a large crowd; broad_phase.c explains it.
typedef struct Strips {
    uint64_t *sets; // [2 axes, 2 ends, STRIPS, words]
    int words;      // 0 while the crowd is small
    float corner[2], per_metre;
} Strips;

typedef enum ClaimKind {
    CLAIM_BODY,     // the actor is here
    CLAIM_HOLD,     // it has been granted this
    CLAIM_PRIORITY, // it is coming round a roundabout
    CLAIM_WAIT,     // only other claims keep it from going here
    CLAIM_EXIT,     // it is first in its queue, and needs room here
} ClaimKind;

// What an actor has to do with a stretch of a lane.
typedef struct Claim {
    float from, to;
    int32_t actor, kind, next;
} Claim;

// One thread's working memory. Nothing in it outlasts the work on one world.
typedef struct Scratch {
    Crowd crowd;
    Strips strips;
    int32_t *nearby; // [blocks]
    uint8_t *near;   // [SECTORS, blocks + 8], a bit for each slot that the last search found
    int32_t *near_slot, *near_key, *near_rank; // [slots]
    Vec *commands;                             // [actors], acceleration and slip
    int32_t *first_claim;                      // [lanes]
    Claim *claims;                             // [actors * CLAIMS_PER_ACTOR]
    int claim_count;
} Scratch;

// The road pieces that a row saw last. They stay the same until it enters another cell.
typedef struct RoadChoice {
    int32_t disc;               // where the next search starts
    int32_t column, row, count; // `count` is -1 before the first choice
    uint32_t pieces[];          // [max_roads + 2 * LANES], as offsets in bytes
} RoadChoice;

typedef struct Context {
    const DriveConfig *config;
    const Tables *tables;
    DriveBuffers buffers;
    DriveActions actions;
    size_t observation_size, road_choice_size;
    unsigned char *road_choices; // [rows]
    float *episodes;             // [rows, DRIVE_STAT_COUNT], each row's last ended one
    uint8_t *has_final;          // [rows], whether the final observation needs clearing
    float weights[DRIVE_TERM_COUNT];
    bool conditioned; // some parameter varies
    int64_t tick;
    int resampled;               // the group that this step replaces, or -1
    const char *cold, *cold_end; // the observations that warm_up() has yet to fetch
    Scratch scratch;
} Context;

typedef void WorldTask(Context *context, World *world);

typedef struct Kernel {
    const char *name;
    WorldTask *start, *step, *observe, *act_as_expert, *act_as_idm;
    int (*describe)(Context *context, World *world, DriveObjectState *objects);
} Kernel;

extern const Kernel drive_baseline_kernel;
#ifdef __x86_64__
extern const Kernel drive_avx2_kernel;
#endif

INLINE RoadChoice *road_choice(const Context *context, int row) {
    return (RoadChoice *)(void *)(context->road_choices + (size_t)row * context->road_choice_size);
}

INLINE float parameter(const Context *context, const Actor *actor, DriveParameter which) {
    const DriveParameterRule *rule = &context->config->parameters[which];
    return rule->varies ? actor->drawn[which] : rule->value;
}

// The code that steps one world. It is written once, in the files that stages.h lists, and
// compiled for each instruction set.
#pragma once

#include <float.h>

#include "../base/float16.h"
#include "learned/policy.h"
#include "motion/actions.h"
#include "observe/features.h"

#define CACHE_LINE 64
#define SENSE_RANGE 50.0f
#define SECTORS (DRIVE_RAY_COUNT / BROAD_WIDTH) // each is a vector of rays
#define CLAIMS_PER_ACTOR 96
#define MOST_SPANS 1024
#define ARC_BYTES 168 // of scratch memory for each object whose visibility is tested

// The widest disc of grid cells around an agent's, as a squared radius in cells. It holds every
// road piece that comes within SENSE_RANGE of any point of that cell.
#define MAX_DISC 230
#define DISC_RADIUS 15
#define DISC_CELLS 725

// A cell near an agent's, counted from DISC_RADIUS cells to the left of that and below it.
typedef struct Cell {
    uint8_t column, row;
    uint8_t low_row, high_row; // of the cells up to this one
    uint8_t disc;              // its squared distance, and so the disc of all the nearer cells
} Cell;

// The cells whose squared distance from an agent's is below some number.
typedef struct Disc {
    uint16_t cells;
    uint8_t first_row, half_width[2 * DISC_RADIUS + 1];
} Disc;

// Constants that take a loop to work out.
typedef struct Tables {
    int32_t bit_positions[256][VECTOR_WIDTH]; // the positions of a mask's set bits

    Cell cells[DISC_CELLS]; // nearest first
    Disc discs[MAX_DISC + 1];
    float ray_x[DRIVE_RAY_COUNT], ray_y[DRIVE_RAY_COUNT];
    // Masks of so many rays in a row, twice round, so that one may be read from any start.
    int32_t ray_spans[DRIVE_RAY_COUNT][2 * DRIVE_RAY_COUNT];
} Tables;

// Everything present in the world being stepped: its actors, slot for slot, then replayed objects.
// An empty slot has x = ABSENT, which no search finds, as do those that fill the last vector.
#define ABSENT INFINITY
typedef struct Crowd {
    int count;
    float *x, *y, *reach;
    int32_t *id;
    Body *bodies;
    LogTime now, before; // where the log is, and was a step ago
} Crowd;

#define STRIPS 64
#define WORDS_AT_ONCE 4 // of a set of slots, which fill a Wide

// The index of a large crowd; broad_phase.c explains it.
typedef struct Strips {
    uint64_t *sets; // [2 axes, 2 ends, STRIPS, words]
    int words;      // 0 while the crowd is small
    Vec corner;
    float per_metre;
} Strips;

INLINE int strip_words(int slots) {
    return (slots + 64 * WORDS_AT_ONCE - 1) / (64 * WORDS_AT_ONCE) * WORDS_AT_ONCE;
}

typedef enum ClaimKind {
    CLAIM_BODY,     // the actor is here
    CLAIM_HOLD,     // it has been granted this
    CLAIM_PRIORITY, // it is coming round a roundabout
    CLAIM_COMING,   // it is on its way, as a minor road has to know
    CLAIM_WAIT,     // only other claims keep it from going here
    CLAIM_EXIT,     // it is first in its queue, and needs room here
} ClaimKind;

// What an actor has to do with a stretch of a lane.
typedef struct Claim {
    float from, to;
    int32_t actor, kind, next;
} Claim;

// An agent whose episode ends in this step, and what becomes of it.
typedef struct Ending {
    int32_t slot, status;
    bool is_cut; // The map has run out of lanes, so the episode is truncated.
} Ending;

// What began in this tick for the agent that is being judged.
typedef struct Findings {
    int count;
    uint8_t kinds[MOST_EVENTS], at_fault[MOST_EVENTS];
} Findings;

// One thread's working memory. Nothing in it outlasts the work on one world.
typedef struct Scratch {
    Crowd crowd;
    Strips strips;
    int32_t *near, *near_key, *near_rank; // [slots], what the last search found
    float *arcs;                          // [slots, ARC_BYTES], see visibility.c
    Body *perceived;                      // [slots], the crowd with the errors of one observer
    int32_t *moving;                      // [actors], the slots of those that a stage moves
    float *action_x, *action_y;           // for each of those
    Vec *commands;    // [actors], what each has decided, in the terms of its controller
    Vec *advice;      // [actors], the action that the reactive driver would take in each row
    bool *is_checked; // [actors], whether the step compares its action with that advice
    Vec *earlier_accelerations; // [actors], along and across, before the step
    Ending *endings;            // [actors]
    Car *saved;                 // [actors], memories as they were before a trial
    int32_t *first_claim;       // [lanes]
    Claim *claims;              // [actors * CLAIMS_PER_ACTOR]
    int32_t *signalling;        // [actors], the slots of those who ask for room beside them
    float *unrounded;           // [layout.size], an observation on its way to float16
    int16_t *raster_keys;       // [raster_key_count()]
    const void **spans;         // [MOST_SPANS] of the next world's memory, which are to be fetched
    int claim_count, signalling_count;
    Findings findings;
    bool claims_closed; // Decisions are only being tried, so they claim nothing.
    PolicyScratch policy;
} Scratch;

// The road pieces that a row saw last. They stay the same until it enters another cell.
typedef struct RoadChoice {
    int32_t last_cell;          // that gave a piece, and where the next search starts
    int32_t column, row, count; // `count` is -1 before the first choice
    uint32_t pieces[];          // [max_roads + 2 * VECTOR_WIDTH], as offsets in bytes
} RoadChoice;

// What the last search for a row's lane found; nearest_lane.c explains it. Zeros say nothing.
typedef struct LaneNote {
    const LanePoint *point; // on that lane, or NULL for none
    int32_t lane;
    Pose pose;
    float z;           // where the row was
    float own, others; // how far from there that lane is, and how far the others are at least
} LaneNote;

// How this processor is best asked for memory ahead of its use; see prefetch.c.
typedef struct Fetching {
    bool once;  // say that a line is used only once
    int bursts; // of observations at a time
} Fetching;

// How far the observations have been fetched, in bytes from their start, and `scratch.spans`.
typedef struct Unfetched {
    int next_span, spans;
    size_t next;
    size_t end;   // for now, which moves on with the writing
    size_t limit; // while this world is stepped
} Unfetched;

typedef struct Context {
    const DriveConfig *config;
    const Tables *tables;
    DriveBuffers buffers;
    DriveActions actions;
    Layout layout;
    bool float16;     // the type of the buffers' observations
    size_t row_bytes; // of those
    size_t road_choice_size;
    unsigned char *road_choices; // [rows]
    Row *rows;
    Trip *trips;                  // [rows] under the route task, and otherwise NULL
    const DriveTrajectory *plans; // [rows] that a task is about
    double *points;               // where a task writes each row's points
    LaneNote *lane_notes;         // [rows]
    const uint8_t *selected;      // [rows] that a task is about, or NULL for all
    void *const *agent_columns;
    uint8_t *has_final; // [rows], whether the final observation needs clearing
    float weights[DRIVE_TERM_COUNT];
    bool conditioned;    // Some parameter varies.
    bool pays_for_lanes; // Some term of the reward depends on the agents' lanes.
    int64_t tick;
    int resampled; // the group that this step replaces, or -1
    Fetching fetching;
    const World *next;    // that this thread will step, or NULL
    const Row *next_rows; // of that world's simulation
    Unfetched unfetched;
    DrivePool pool;
    Scratch scratch; // comes last, so that the rest can be copied without it
} Context;

typedef void WorldTask(Context *context, World *world);

typedef struct Kernel {
    const char *name;
    WorldTask *start, *step, *resume, *take_up_changes, *observe_selected, *list_agents;
    WorldTask *list_routes, *list_planner_poses, *track_plans;
    WorldTask *advise[3]; // by DriveAdvisor
    void (*change_state)(Context *context, World *world, const DriveStateChange *change);
    bool (*give_pose)(Context *context, World *world, int slot, bool only_check);
    int (*list_objects)(Context *context, World *world, DriveObjectState *objects);
    int (*list_sightings)(Context *context, World *world, float range, DriveSighting *sightings);
    void (*act_by_network)(const Tables *tables, const DriveNetwork *policy,
                           const PolicyScratch *memory, DriveActions actions, int row);
} Kernel;

extern const Kernel drive_baseline_kernel;
#ifdef __x86_64__
extern const Kernel drive_avx2_kernel, drive_avx512_kernel;
#endif

// Rays are evenly spaced in u = 2t / (1 + 2|t|), from -1 to 1, where t is the tangent of half the
// angle. That puts most of them ahead, and makes it cheap to find the ray next to a point.
INLINE Vec ray_direction(int ray) {
    int u = ray + 1 - DRIVE_RAY_COUNT / 2;
    Vec half = {(float)(DRIVE_RAY_COUNT - 2 * max_i(u, -u)), (float)u};
    Vec whole = rotate(half, half);
    return (Vec){whole.x / dot(half, half), whole.y / dot(half, half)};
}

// Moves the elements that a mask selects to the front. The others are of no use.
INLINE Broad broad_pack(const Tables *tables, BroadMask mask, Broad v) {
#ifdef DRIVE_AVX512
    (void)tables;
    return _mm512_mask_compress_ps(v, mask, v);
#else
    return wide_pick(v, (WideInt)wide_load(tables->bit_positions[wide_bits(mask)]));
#endif
}

// The same for the elements' own indices.
INLINE BroadInt broad_positions(const Tables *tables, BroadMask mask) {
#ifdef DRIVE_AVX512
    return (BroadInt)broad_pack(tables, mask, (Broad)BROAD_INDICES);
#else
    return (WideInt)wide_load(tables->bit_positions[wide_bits(mask)]);
#endif
}

INLINE size_t observation_bytes(const Context *context) {
    return context->row_bytes;
}

// A row of the observations, or of the final ones.
INLINE void *observation_of(const Context *context, void *buffer, size_t row) {
    return (char *)buffer + row * observation_bytes(context);
}

INLINE RoadChoice *road_choice(const Context *context, int row) {
    return (RoadChoice *)(void *)(context->road_choices + (size_t)row * context->road_choice_size);
}

// Whether an agent is driving, in one of the rows that a task is about.
INLINE bool is_asked_about(const Context *context, const Actor *agent) {
    return agent->status == ACTOR_DRIVING && (!context->selected || context->selected[agent->row]);
}

// Only for an agent.
INLINE Episode *episode_of(const Context *context, const Actor *agent) {
    return &context->rows[agent->row].episode;
}

// Parameters vary only among agents.
INLINE float parameter(const Context *context, const Actor *actor, DriveParameter which) {
    const DriveParameterRule *rule = &context->config->parameters[which];
    return rule->varies ? episode_of(context, actor)->drawn[which] : rule->value;
}

// For an agent, or for a car of the traffic under its policy's config.
INLINE DriveActionKind action_kind(const Context *context, const Actor *actor) {
    const DriveConfig *config = context->config;
    return context->actions.kinds
               ? context->actions.kinds[actor->row]
               : (DriveActionKind){(uint8_t)config->dynamics_model, config->continuous};
}

// Whether an observation shows the way ahead.
INLINE bool observes_way(const DriveConfig *config) {
    return config->observe_lanes || config->observe_route || config->observation == DRIVE_RASTER;
}

INLINE bool is_paid(const DriveConfig *config, DriveParameter term) {
    return config->parameters[term].varies || config->parameters[term].value != 0;
}

// Visits the actors that are driving under a controller. Agents come before `world->rows`.
#define FOR_EACH_DRIVING(slot, world, first, end, by)                                              \
    for (int slot = (first); slot < (end); slot++)                                                 \
        if ((world)->actors[slot].status == ACTOR_DRIVING &&                                       \
            (world)->actors[slot].controller == (by))

#define FOR_EACH_TRAFFIC(slot, world, by)                                                          \
    FOR_EACH_DRIVING (slot, world, (world)->rows, (world)->actor_count, by)

// Writes a row's entry in each column.
INLINE void store_agent(void *const *columns, int row, const DriveAgentState *agent) {
#define X(type, name) ((type *)*columns++)[row] = agent->name;
    DRIVE_AGENT_FIELDS(X)
#undef X
}

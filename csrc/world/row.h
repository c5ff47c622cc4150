// What is kept for each of the caller's rows: the episode in progress, the events of the last step,
// and the last episode that ended. A row outlives the worlds that fill it.
#pragma once

#include "route.h"

#define MOST_CONTACTS 16 // An agent that touches more objects at once is judged on the first 16.
#define MOST_EVENTS 32   // Snapshots hold lists of this length, so it leaves room for new kinds.
#define RIDE_SAMPLES 64
_Static_assert(MOST_EVENTS >= MOST_CONTACTS + DRIVE_EVENT_KIND_COUNT, "a tick's events fit");

// A double that is aligned to only 4 bytes, so that it leaves no padding before it.
typedef double LooseDouble __attribute__((aligned(4)));

// The objects that an agent touched in the last step.
typedef struct Contacts {
    int32_t count;
    int32_t harmless; // Bit i is set if touching `ids[i]` is no collision.
    int32_t ids[MOST_CONTACTS];
} Contacts;

// An agent that has stood, and has not moved on since.
typedef struct Halt {
    int32_t steps;      // Steps for which it has stood, or 0 if there is no such halt.
    int32_t idle_steps; // Those of them in which it had no reason to stand.
    int32_t has_reason; // It stands now, and had a reason to when the judge last looked.
    Vec at;             // Where the halt began.
} Halt;

// The latest samples of an agent's motion, at 10 Hz, which comfort.c has yet to judge.
typedef struct Ride {
    float speeds[RIDE_SAMPLES], headings[RIDE_SAMPLES];
    int32_t count;
    int32_t continues;     // Earlier samples have been judged and dropped.
    int32_t uncomfortable; // A limit has been broken, so no more samples are taken.
    float heading; // The agent's present heading in radians, unwrapped and from an arbitrary zero.
} Ride;

// An agent's episode in progress. The members that every step uses lie together in memory, from
// `ride.count` to `contacts.count`.
typedef struct Episode {
    Ride ride;
    float stats[DRIVE_STAT_COUNT]; // The sums so far, less what `earlier_stats` holds.
    int32_t logged_steps;          // Steps at which the agent's log was valid.
    Halt halt;
    Contacts contacts;
    float drawn[DRIVE_PARAMETER_COUNT]; // The values drawn for the parameters that vary.
    Pose given_pose; // Under BY_POSES, the next step puts the agent here, at `given_speed`.
    float given_speed;
    Route guide;                                 // see shown_route()
    LooseDouble earlier_stats[DRIVE_STAT_COUNT]; // see count_step()
} Episode;

// What the judge saw begin in the last step. Places are in the source's frame. There is room for
// all that one tick can bring. Beyond that, a step of many ticks keeps its first events.
typedef struct Events {
    int32_t count;
    int32_t world, scene, id; // The agent's world, scene and id during the step.
    int32_t kinds[MOST_EVENTS], others[MOST_EVENTS], at_fault[MOST_EVENTS];
    LooseDouble places[MOST_EVENTS][2];
} Events;

typedef struct Row {
    _Alignas(64) Episode episode;
    bool just_ended; // An episode ended in the last step.
    Events events;
    float stats[DRIVE_STAT_COUNT]; // The statistics of the last episode that ended.
    DriveAgentState last;          // The agent's state at the end of that episode.
} Row;

// Forgets what the last step left.
static inline void unmark_row(Row *row) {
    row->events.count = 0;
    row->just_ended = false;
}

// Their lines in the table of fields.c, which adds those of the statistics and the parameters.
// clang-format off
#define EPISODE_FIELDS(X) \
    X("logged_steps",       INT32,   episode.logged_steps,       0, MOST_STEPS, 0) \
    X("halt.steps",         INT32,   episode.halt.steps,         0, MOST_STEPS, 0) \
    X("halt.idle_steps",    INT32,   episode.halt.idle_steps,    0, MOST_STEPS, 0) \
    X("halt.has_reason",    INT32,   episode.halt.has_reason,    FLAG, 0) \
    X("halt.at",            FLOAT32, episode.halt.at,            WITHIN(1e12), 0) \
    X("contacts.count",     INT32,   episode.contacts.count,     0, MOST_CONTACTS, 0) \
    X("contacts.harmless",  INT32,   episode.contacts.harmless,  0, (1 << MOST_CONTACTS) - 1, 0) \
    X("contacts.ids",       INT32,   episode.contacts.ids,       0, INT32_MAX, 0) \
    X("ride.count",         INT32,   episode.ride.count,         0, RIDE_SAMPLES - 1, 0) \
    X("ride.continues",     INT32,   episode.ride.continues,     FLAG, 0) \
    X("ride.uncomfortable", INT32,   episode.ride.uncomfortable, FLAG, 0) \
    X("ride.heading",       FLOAT32, episode.ride.heading,       WITHIN(1e12), 0) \
    X("ride.speeds",        FLOAT32, episode.ride.speeds,        WITHIN(1e12), 0) \
    X("ride.headings",      FLOAT32, episode.ride.headings,      WITHIN(1e12), 0) \
    X("given_pose",         FLOAT32, episode.given_pose,         WITHIN(FAR), 0) \
    X("given_speed",        FLOAT32, episode.given_speed,        WITHIN(2000), 0) \
    ROUTE_FIELDS(X, "guide", episode.guide)

#define EVENTS_FIELDS(X) \
    X("events.count",    INT32,   events.count,    0, MOST_EVENTS, 0) \
    X("events.world",    INT32,   events.world,    ANY, 0) \
    X("events.scene",    INT32,   events.scene,    ANY, 0) \
    X("events.id",       INT32,   events.id,       ANY, 0) \
    X("events.kinds",    INT32,   events.kinds,    0, DRIVE_EVENT_KIND_COUNT - 1, 0) \
    X("events.others",   INT32,   events.others,   ANY, 0) \
    X("events.at_fault", INT32,   events.at_fault, FLAG, 0) \
    X("events.places",   FLOAT64, events.places,   ANY, 0)
// clang-format on

// The one table of state fields. Saving, loading and checking a snapshot all follow from it.
//
// A new line needs no migration: snapshots without that column get its default. A name that was
// released must keep its meaning.
#include <float.h>

#include "world.h"

#define WITHIN(bound) -(bound), (bound)
#define FLAG 0, 1
#define ANY -DBL_MAX, DBL_MAX
#define MOST_STEPS 1e9

// clang-format off

// Each list has lines X(name, type, member, lowest value, highest value, default). The member's
// size gives the count of values. The lists of the other records stand beside their structs.
#define CAR_FIELDS(X) ROUTE_FIELDS(X, "route", route) DRIVER_FIELDS(X) LEARNER_FIELDS(X)

#define WORLD_FIELDS(X) \
    X("rng",          UINT64, state.rng,          ANY, 0) \
    X("noise",        UINT64, state.noise,        ANY, 0) \
    X("start_frame",  INT32,  state.start_frame,  0, MOST_STEPS, 0) \
    X("clock",        INT32,  state.clock,        0, MOST_STEPS, 0) \
    X("light_offset", INT32,  state.light_offset, 0, INT32_MAX, 0) \
    X("round.clock",      INT32, state.rounds.clock,      0, MOST_STEPS, 0) \
    X("round.taken",      INT32, state.rounds.taken,      0, 3, 1) \
    X("round.scored_for", INT32, state.rounds.scored_for, 0, 2, 1) \
    X("retries.incident_at", INT32, state.retries.incident_at, 0, MOST_STEPS, 0) \
    X("retries.left",        INT32, state.retries.left,        0, MOST_STEPS, 0)

#define SIZE_OF(Record, member) sizeof(((Record *)0)->member)
#define FIELD(name, table, Record, type, member, ...) \
    {name, table, type, offsetof(Record, member), SIZE_OF(Record, member), __VA_ARGS__},
#define ACTOR(name, type, ...) FIELD("actor." name, DRIVE_ACTORS, Actor, DRIVE_##type, __VA_ARGS__)
#define CAR(name, type, ...) FIELD("car." name, DRIVE_CARS, Car, DRIVE_##type, __VA_ARGS__)
#define WALKER(name, type, ...) FIELD("walker." name, DRIVE_WALKERS, Walker, DRIVE_##type, __VA_ARGS__)
#define WORLD(name, type, ...) FIELD("world." name, DRIVE_WORLDS, World, DRIVE_##type, __VA_ARGS__)
#define ROW(name, type, ...) FIELD("row." name, DRIVE_ROWS, Row, DRIVE_##type, __VA_ARGS__)
#define TRIP(name, type, ...) FIELD("trip." name, DRIVE_TRIPS, Trip, DRIVE_##type, __VA_ARGS__)
#define EPISODE(name, ...) ROW("episode." name, __VA_ARGS__)

// Each statistic and each parameter has columns of its own, so that their lists can grow.
#define STAT_COLUMNS(name, index) \
    EPISODE("stats." name, FLOAT32, episode.stats[index], WITHIN(1e30), 0) \
    EPISODE("earlier_stats." name, FLOAT64, episode.earlier_stats[index], WITHIN(1e30), 0) \
    WORLD("pending." name, FLOAT64, state.rounds.sums[0][index], WITHIN(1e100), 0) \
    WORLD("upcoming." name, FLOAT64, state.rounds.sums[1][index], WITHIN(1e100), 0) \
    ROW("stats." name, FLOAT32, stats[index], WITHIN(FLT_MAX), 0)
#define STAT(constant, name) STAT_COLUMNS(#name, DRIVE_STAT_##constant)
#define TERM(constant, name) \
    STAT_COLUMNS("return_" #name, DRIVE_STAT_RETURN_##constant) \
    EPISODE("drawn.reward_" #name, FLOAT32, episode.drawn[DRIVE_TERM_##constant], WITHIN(FAR), 0)
#define LIMIT(constant, name) \
    EPISODE("drawn." #name, FLOAT32, episode.drawn[DRIVE_##constant], WITHIN(FAR), 0)

#define TYPE_OF(type) \
    _Generic((type)0, bool: DRIVE_BOOL, int32_t: DRIVE_INT32, float: DRIVE_FLOAT32, double: DRIVE_FLOAT64)
#define LAST(type, name) FIELD("row.last." #name, DRIVE_ROWS, Row, TYPE_OF(type), last.name, ANY, 0)

// The actors come first, as their roles say which of them are cars and which are walkers.
static const DriveField STATE_FIELDS[] = {
    ACTOR_FIELDS(ACTOR)
    CAR_FIELDS(CAR)
    WALKER_FIELDS(WALKER)
    WORLD_FIELDS(WORLD)
    EPISODE_FIELDS(EPISODE)
    EVENTS_FIELDS(ROW)
    TRIP_FIELDS(TRIP)
    DRIVE_STATS(STAT, TERM)
    DRIVE_VEHICLE_LIMITS(LIMIT)
    ROW("just_ended", BOOL, just_ended, FLAG, 0)
    DRIVE_AGENT_FIELDS(LAST)
};

#define ACTOR_BYTES(name, type, member, ...) + SIZE_OF(Actor, member)
_Static_assert(ACTOR_FIELDS(ACTOR_BYTES) == offsetof(Actor, row),
               "every stored member of Actor needs a line in ACTOR_FIELDS");
#define CAR_BYTES(name, type, member, ...) + SIZE_OF(Car, member)
_Static_assert(sizeof(SegmentGuesses) CAR_FIELDS(CAR_BYTES) == sizeof(Car),
               "every member of Route, Driver and Learner needs a line in its list");
#define WALKER_BYTES(name, type, member, ...) + SIZE_OF(Walker, member)
_Static_assert(WALKER_FIELDS(WALKER_BYTES) == sizeof(Walker),
               "every member of Walker needs a line in WALKER_FIELDS");
#define WORLD_BYTES(name, type, member, ...) + SIZE_OF(World, member)
_Static_assert(SIZE_OF(Rounds, sums) WORLD_FIELDS(WORLD_BYTES) == sizeof(WorldState),
               "every member of WorldState needs a line in WORLD_FIELDS");
#define TRIP_BYTES(name, type, member, ...) + SIZE_OF(Trip, member)
_Static_assert(TRIP_FIELDS(TRIP_BYTES) == sizeof(Trip),
               "every member of Itinerary and Marks needs a line in TRIP_FIELDS");
#define ROW_BYTES(name, type, member, ...) + SIZE_OF(Row, member)
_Static_assert(SIZE_OF(Episode, stats) + SIZE_OF(Episode, earlier_stats) + SIZE_OF(Episode, drawn)
                   + sizeof(SegmentGuesses) EPISODE_FIELDS(ROW_BYTES) == sizeof(Episode),
               "every member of Episode needs a line in EPISODE_FIELDS");
_Static_assert(EVENTS_FIELDS(ROW_BYTES) == sizeof(Events),
               "every member of Events needs a line in EVENTS_FIELDS");

#define EVENT(type, name) FIELD(#name, DRIVE_EVENTS, DriveEvent, TYPE_OF(type), name, ANY, 0)
#define OBJECT(type, name) FIELD(#name, DRIVE_OBJECTS, DriveObjectState, TYPE_OF(type), name, ANY, 0)
#define CONTROL(type, name) FIELD(#name, DRIVE_CONTROLS, DriveControlState, TYPE_OF(type), name, ANY, 0)
#define AGENT(type, name) FIELD(#name, DRIVE_AGENTS, DriveAgentState, TYPE_OF(type), name, ANY, 0)

static const DriveField QUERY_FIELDS[] = {
    DRIVE_OBJECT_FIELDS(OBJECT)
    DRIVE_CONTROL_FIELDS(CONTROL)
    DRIVE_AGENT_FIELDS(AGENT)
    DRIVE_EVENT_FIELDS(EVENT)
};

// clang-format on

DriveFields drive_state_fields(void) {
    return (DriveFields){STATE_FIELDS, COUNT(STATE_FIELDS)};
}

DriveFields drive_query_fields(void) {
    return (DriveFields){QUERY_FIELDS, COUNT(QUERY_FIELDS)};
}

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

// X(name, type, member, lowest and highest value, default). The member's size gives the count.
#define ACTOR_FIELDS(X) \
    X("status",               INT32,   status,               ACTOR_GONE, ACTOR_STOPPED, ACTOR_WAITING) \
    X("object",               INT32,   object,               -1, MAP_MAX_OBJECTS, -1) \
    X("type",                 INT32,   type,                 DRIVE_OTHER, DRIVE_CYCLIST, DRIVE_VEHICLE) \
    X("pose",                 FLOAT32, body.pose,            WITHIN(FAR), 0) \
    X("previous_pose",        FLOAT32, previous,             WITHIN(1e12), 0) \
    X("z",                    FLOAT32, body.z,               WITHIN(1e12), 0) \
    X("speed",                FLOAT32, body.speed,           WITHIN(2000), 0) \
    X("length",               FLOAT32, body.length,          WITHIN(2000), 0) \
    X("width",                FLOAT32, body.width,           WITHIN(2000), 0) \
    X("height",               FLOAT32, height,               WITHIN(1e12), 0) \
    X("acceleration",         FLOAT32, acceleration,         WITHIN(1e12), 0) \
    X("lateral_acceleration", FLOAT32, lateral_acceleration, WITHIN(1e12), 0) \
    X("slip",                 FLOAT32, slip,                 WITHIN(1e12), 0) \
    X("since_halt",           FLOAT32, since_halt,           WITHIN(1e12), 0) \
    X("goal",                 FLOAT32, goal,                 WITHIN(1e12), 0) \
    X("goal_z",               FLOAT32, goal_z,               WITHIN(1e12), 0) \
    X("goal_distance",        FLOAT32, goal_distance,        WITHIN(1e12), 0) \
    X("collided",             INT32,   collided,             FLAG, 0) \
    X("offroad",              INT32,   offroad,              FLAG, 0) \
    X("violations",           INT32,   violations,           0, RAN_RED_LIGHT | RAN_STOP_SIGN, 0) \
    X("steps",                INT32,   steps,                0, MOST_STEPS, 0) \
    X("logged_steps",         INT32,   logged_steps,         0, MOST_STEPS, 0) \
    X("log_frame",            INT32,   log_frame,            -1, INT32_MAX, -1) \
    X("log_s",                FLOAT32, log_s,                WITHIN(1e12), 0) \
    X("role",                 INT32,   role,                 ROLE_CAR, ROLE_PARKED_CAR, ROLE_CAR) \
    X("pace",                 FLOAT32, pace,                 WITHIN(1e12), 1) \
    X("ground.at",            FLOAT32, ground.at,            WITHIN(1e12), 0) \
    X("ground.slope",         FLOAT32, ground.slope,         WITHIN(1e12), 0) \
    X("ground.z",             FLOAT32, ground.z,             WITHIN(1e12), 0) \
    X("ground.lift",          FLOAT32, ground.lift,          WITHIN(1e12), 0) \
    X("ground.point",         INT32,   ground_point,         -1, INT32_MAX, -1) \
    X("route.rng",            UINT64,  route.rng,            ANY, 0) \
    X("route.s",              FLOAT32, route.s,              WITHIN(1e12), 0) \
    X("route.offset",         FLOAT32, route.offset,         WITHIN(1e12), 0) \
    X("route.facing",         FLOAT32, route.facing,         WITHIN(1e12), 0) \
    X("route.length",         FLOAT32, route.length,         WITHIN(1e12), 0) \
    X("route.goal_s",         FLOAT32, route.goal_s,         WITHIN(1e12), 0) \
    X("route.change_from",    FLOAT32, route.change_from,    WITHIN(1e12), 0) \
    X("route.change_by",      FLOAT32, route.change_by,      WITHIN(1e12), 0) \
    X("route.change_side",    INT32,   route.change_side,    -1, 1, 0) \
    X("route.travel",         INT32,   route.travel,         0, TRAVEL_COUNT - 1, KEEPING_LANE) \
    X("route.goal_known",     INT32,   route.goal_known,     FLAG, 0) \
    X("route.count",          INT32,   route.count,          0, ROUTE_CAPACITY, 0) \
    X("route.lanes",          INT32,   route.lanes,          0, INT32_MAX, 0) \
    X("way.granted",          FLOAT32, way.granted,          WITHIN(1e12), 0) \
    X("way.zone_from",        FLOAT32, way.zone_from,        WITHIN(1e12), FAR) \
    X("way.zone_to",          FLOAT32, way.zone_to,          WITHIN(1e12), 0) \
    X("way.arrived_at",       INT32,   way.arrived_at,       -1, MOST_STEPS, -1) \
    X("way.decided_at",       INT32,   way.decided_at,       -1, MOST_STEPS, -1) \
    X("way.ready",            INT32,   way.ready,            FLAG, 0) \
    X("way.overdue",          INT32,   way.overdue,          FLAG, 0) \
    X("way.held_at_line",     INT32,   way.held_at_line,     FLAG, 0) \
    X("way.yields",           INT32,   way.yields,           FLAG, 0) \
    DRIVER_FIELDS(X) \
    CONDUCT_FIELDS(X) \
    WALKER_FIELDS(X)

#define WORLD_FIELDS(X) \
    X("rng",          UINT64, state.rng,          ANY, 0) \
    X("start_frame",  INT32,  state.start_frame,  0, MOST_STEPS, 0) \
    X("clock",        INT32,  state.clock,        0, MOST_STEPS, 0) \
    X("light_offset", INT32,  state.light_offset, 0, INT32_MAX, 0) \
    X("round.clock",      INT32, state.rounds.clock,      0, MOST_STEPS, 0) \
    X("round.taken",      INT32, state.rounds.taken,      0, 2, 1) \
    X("round.scored_for", INT32, state.rounds.scored_for, 0, 2, 1)

#define SIZE_OF(Record, member) sizeof(((Record *)0)->member)
#define FIELD(name, table, Record, type, member, ...) \
    {name, table, type, offsetof(Record, member), SIZE_OF(Record, member), __VA_ARGS__},
#define ACTOR(name, type, ...) FIELD("actor." name, DRIVE_ACTORS, Actor, DRIVE_##type, __VA_ARGS__)
#define WORLD(name, type, ...) FIELD("world." name, DRIVE_WORLDS, World, DRIVE_##type, __VA_ARGS__)
#define ROW(name, ...) FIELD("row." name, DRIVE_ROWS, Row, __VA_ARGS__)

// Each statistic and each parameter has columns of its own, so that their lists can grow.
#define STAT_COLUMNS(name, index) \
    ACTOR("stats." name, FLOAT32, stats[index], WITHIN(1e30), 0) \
    ACTOR("earlier_stats." name, FLOAT64, earlier_stats[index], WITHIN(1e30), 0) \
    WORLD("pending." name, FLOAT64, state.rounds.sums[0][index], WITHIN(1e100), 0) \
    WORLD("upcoming." name, FLOAT64, state.rounds.sums[1][index], WITHIN(1e100), 0) \
    ROW("stats." name, DRIVE_FLOAT32, stats[index], WITHIN(FLT_MAX), 0)
#define STAT(constant, name) STAT_COLUMNS(#name, DRIVE_STAT_##constant)
#define TERM(constant, name) \
    STAT_COLUMNS("return_" #name, DRIVE_STAT_RETURN_##constant) \
    ACTOR("drawn.reward_" #name, FLOAT32, drawn[DRIVE_TERM_##constant], WITHIN(FAR), 0)
#define LIMIT(constant, name) ACTOR("drawn." #name, FLOAT32, drawn[DRIVE_##constant], WITHIN(FAR), 0)

#define TYPE_OF(type) \
    _Generic((type)0, bool: DRIVE_BOOL, int32_t: DRIVE_INT32, float: DRIVE_FLOAT32, double: DRIVE_FLOAT64)
#define LAST(type, name) ROW("last." #name, TYPE_OF(type), last.name, ANY, 0)

static const DriveField STATE_FIELDS[] = {
    ACTOR_FIELDS(ACTOR)
    WORLD_FIELDS(WORLD)
    DRIVE_STATS(STAT, TERM)
    DRIVE_VEHICLE_LIMITS(LIMIT)
    ROW("just_ended", DRIVE_BOOL, just_ended, FLAG, 0)
    DRIVE_AGENT_FIELDS(LAST)
};

#define ACTOR_BYTES(name, type, member, ...) + SIZE_OF(Actor, member)
_Static_assert(SIZE_OF(Actor, stats) + SIZE_OF(Actor, earlier_stats) + SIZE_OF(Actor, drawn)
                   + SIZE_OF(Actor, guesses)                   ACTOR_FIELDS(ACTOR_BYTES) == offsetof(Actor, end),
               "every member of Actor needs a line in ACTOR_FIELDS");
#define WORLD_BYTES(name, type, member, ...) + SIZE_OF(World, member)
_Static_assert(SIZE_OF(Rounds, sums) WORLD_FIELDS(WORLD_BYTES) == sizeof(WorldState),
               "every member of WorldState needs a line in WORLD_FIELDS");

#define OBJECT(type, name) FIELD(#name, DRIVE_OBJECTS, DriveObjectState, TYPE_OF(type), name, ANY, 0)
#define CONTROL(type, name) FIELD(#name, DRIVE_CONTROLS, DriveControlState, TYPE_OF(type), name, ANY, 0)
#define AGENT(type, name) FIELD(#name, DRIVE_AGENTS, DriveAgentState, TYPE_OF(type), name, ANY, 0)

static const DriveField QUERY_FIELDS[] = {
    DRIVE_OBJECT_FIELDS(OBJECT)
    DRIVE_CONTROL_FIELDS(CONTROL)
    DRIVE_AGENT_FIELDS(AGENT)
};

// clang-format on

DriveFields drive_state_fields(void) {
    return (DriveFields){STATE_FIELDS, COUNT(STATE_FIELDS)};
}

DriveFields drive_query_fields(void) {
    return (DriveFields){QUERY_FIELDS, COUNT(QUERY_FIELDS)};
}

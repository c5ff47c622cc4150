// An actor: anything that is simulated. An agent is an actor that has a row of the caller's.
//
// The actor itself holds its body and what the judge saw of it. What its controller remembers lies
// apart, in a Mind. What is kept of an agent's episode lies in its Row.
#pragma once

#include "../base/vicinity.h"
#include "conduct.h"
#include "driver.h"
#include "learner.h"
#include "route.h"
#include "walker.h"

// Who decides what an actor does. Snapshots hold these numbers.
typedef enum Controller {
    BY_ACTIONS = 0, // The caller's actions.
    BY_ADVICE = 1,  // The caller's actions, which are those of the reactive driver (advice.c).
    BY_DRIVER = 2,  // The reactive driver.
    BY_NETWORK = 3, // A trained policy of the pool of opponents.
    BY_WALKER = 4,  // The pedestrians' rules.
    BY_POSES = 5,   // A pose that the caller has given for the next step.
    CONTROLLER_COUNT,
} Controller;

// Snapshots hold these numbers.
typedef enum ActorStatus {
    ACTOR_GONE = 0,    // It has left, until the world starts again.
    ACTOR_WAITING = 1, // It appears as soon as there is room.
    ACTOR_DRIVING = 2,
    ACTOR_STOPPED = 3, // It stays where it is, as an obstacle.
    // It is replayed from its log, until its controller takes over (takeover.c).
    ACTOR_REPLAYED = 4,
} ActorStatus;

// What a spawned actor is, each time that it appears. Those of any role but ROLE_CAR are the
// "locals" of a lively world. Snapshots hold these numbers.
typedef enum Role {
    ROLE_CAR = 0,
    ROLE_WALKER = 1,
    ROLE_CYCLIST = 2,
    ROLE_LONG_VEHICLE = 3,
    ROLE_PARKED_CAR = 4, // It starts at the kerb, and pulls out.
} Role;

// The bits of `Actor.violations`.
enum { RAN_RED_LIGHT = 1, RAN_STOP_SIGN = 2 };

// The plane that an actor drives on, as found near `at`.
typedef struct Ground {
    Vec at, slope;
    float z, lift; // The plane's height at `at`, and that of the box's centre above it, in metres.
} Ground;

// The memory of everyone but a walker.
typedef struct Car {
    Route route;
    Driver driver;
    Learner learner;
} Car;

typedef union Mind {
    Car car;
    Walker walker;
} Mind;

typedef struct Actor {
    _Alignas(64) Body body;
    Pose previous;                            // Where it was a step ago.
    float acceleration, lateral_acceleration; // In m/s^2.
    float slip;       // The sine of the angle between its heading and its direction of travel.
    float since_halt; // Metres driven since it last stood.
    float height;
    Vec goal;
    float goal_z, goal_distance;
    Ground ground;
    int32_t ground_point; // The lane point whose segment gave `ground`, or -1.

    int32_t status;                        // ActorStatus
    int32_t controller;                    // Controller
    int32_t role;                          // Role
    int32_t type;                          // DriveObjectType
    int32_t object;                        // Its object in the map, or -1 if it was spawned.
    int32_t steps;                         // Steps since it appeared.
    int32_t collided, offroad, violations; // What the judge saw in the last step.
    Conduct conduct;

    // The rest follows from the members above and from the actor's slot, so snapshots leave it out.
    int32_t row;    // Its row in the caller's arrays, or -1 if it is no agent.
    int32_t id;     // The id by which the caller knows it.
    Route *route;   // NULL for a walker
    Driver *driver; // NULL for a walker
    Mind *mind;

    // These only save time, so snapshots leave them out too.
    Vicinity kerbs; // The border, or the edges under the edge rule.
    Vicinity near_lines, lines_in_sight;
} Actor;

// Its lines in the table of fields.c.
// clang-format off
#define ACTOR_FIELDS(X) \
    X("status",               INT32,   status,               ACTOR_GONE, ACTOR_REPLAYED, ACTOR_WAITING) \
    X("controller",           INT32,   controller,           0, CONTROLLER_COUNT - 1, BY_ACTIONS) \
    X("role",                 INT32,   role,                 ROLE_CAR, ROLE_PARKED_CAR, ROLE_CAR) \
    X("type",                 INT32,   type,                 DRIVE_OTHER, DRIVE_CYCLIST, DRIVE_VEHICLE) \
    X("object",               INT32,   object,               -1, MAP_MAX_OBJECTS, -1) \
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
    X("ground.at",            FLOAT32, ground.at,            WITHIN(1e12), 0) \
    X("ground.slope",         FLOAT32, ground.slope,         WITHIN(1e12), 0) \
    X("ground.z",             FLOAT32, ground.z,             WITHIN(1e12), 0) \
    X("ground.lift",          FLOAT32, ground.lift,          WITHIN(1e12), 0) \
    X("ground.point",         INT32,   ground_point,         -1, INT32_MAX, -1) \
    X("steps",                INT32,   steps,                0, MOST_STEPS, 0) \
    X("collided",             INT32,   collided,             FLAG, 0) \
    X("offroad",              INT32,   offroad,              FLAG, 0) \
    X("violations",           INT32,   violations,           0, RAN_RED_LIGHT | RAN_STOP_SIGN, 0) \
    CONDUCT_FIELDS(X)
// clang-format on

INLINE bool actor_present(const Actor *actor) {
    return (actor->status == ACTOR_DRIVING) | (actor->status == ACTOR_STOPPED);
}

INLINE bool has_row(const Actor *actor) {
    return actor->row >= 0;
}

// Whether the reactive driver's decisions are carried out, by the actor itself or by its row.
INLINE bool is_reactive(const Actor *actor) {
    return actor->status == ACTOR_DRIVING &&
           (actor->controller == BY_DRIVER || actor->controller == BY_ADVICE);
}

// The controller that a car of the traffic drew when it started (draw_controller in pool.c).
INLINE Controller own_controller(const Actor *car) {
    return car->mind->car.learner.opponent ? BY_NETWORK : BY_DRIVER;
}

// Whether it is a car of the traffic that has a log.
INLINE bool is_logged_traffic(const Actor *actor) {
    return !has_row(actor) && actor->object >= 0;
}

// Whether a car's reactive driver follows its logged path. A walker must not be asked.
INLINE bool on_log(const Actor *actor) {
    return actor->driver->course == ALONG_LOG;
}

INLINE float actor_ground_z(const Actor *actor) {
    return actor->body.z - actor->ground.lift;
}

// A copy of a car on which a plan can be tried out. Use it through its address, as it points into
// itself.
typedef struct Trial {
    Actor actor;
    Mind mind;
} Trial;

INLINE Actor *start_trial(Trial *trial, const Actor *car) {
    trial->actor = *car;
    trial->mind.car = car->mind->car;
    trial->actor.mind = &trial->mind;
    trial->actor.route = &trial->mind.car.route;
    trial->actor.driver = &trial->mind.car.driver;
    return &trial->actor;
}

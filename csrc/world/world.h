// A world: the little that changes on top of a map.
//
// Only actors have state. Replayed objects follow from the map and the clock, and are looked up.
// Snapshots store Actor, WorldState and Row by name: a new member needs a line in fields.c.
#pragma once

#include "../base/rng.h"
#include "../map/map.h"
#include "conduct.h"
#include "driver.h"
#include "walker.h"

#define ROUTE_CAPACITY 64

// The plane that an actor drives on, as found near `at`.
typedef struct Ground {
    Vec at, slope;
    float z, lift; // `lift` is the height of the box's centre above it
} Ground;

// The lanes ahead of an actor. Distances count along them, from the start of the first.
typedef struct Route {
    Rng rng;      // picks the turns beyond the goal
    float s;      // the actor's place
    float offset; // to the left of the centre line
    Vec facing;   // of the lane there
    float length, goal_s;
    float change_from, change_by; // where the way on needs a lane change
    int32_t change_side;          // 1 for the left, -1 for the right, 0 if it needs none
    int32_t travel;               // Travel
    int32_t goal_known;           // `goal_s` holds
    int32_t count;                // 0 when off every lane
    int32_t lanes[ROUTE_CAPACITY];
} Route;

// The lane points that began the segments at three places on an actor's route, when last looked up.
// They only save time: any numbers give the same results, so snapshots leave them out.
typedef struct SegmentGuesses {
    int32_t here, near_waypoint, far_waypoint;
} SegmentGuesses;

// Where an actor stands in the negotiation of right_of_way.c. Distances count as on its route.
typedef struct RightOfWay {
    float granted;            // it may drive this far
    float zone_from, zone_to; // the stretch that it is waiting for; from FAR if none
    int32_t arrived_at;       // world clock from which its turn at a zone counts, or -1
    int32_t decided_at;       // world clock when the reactive driver last drove it, or -1
    int32_t ready;            // nothing but right of way keeps it waiting
    int32_t overdue;          // a roundabout has to let it in
    int32_t held_at_line;     // `granted` ends inside a zone: at a stop line, or behind a queue
    int32_t yields;           // the stretch that it is waiting for is on a minor road
} RightOfWay;

// For an actor that starts on a new route.
INLINE void way_forget(RightOfWay *way) {
    way->granted = 0;
    way->zone_from = FAR;
    way->arrived_at = -1;
    way->held_at_line = false;
}

// For a route that has lost its first `length` metres.
INLINE void way_shift(RightOfWay *way, float length) {
    way->granted = max_f(way->granted - length, -1);
    way->zone_from -= way->zone_from < FAR ? length : 0;
    way->zone_to -= length;
}

enum { RAN_RED_LIGHT = 1, RAN_STOP_SIGN = 2 };

// Snapshots hold these numbers.
typedef enum ActorStatus {
    ACTOR_GONE = 0,
    ACTOR_WAITING = 1,
    ACTOR_DRIVING = 2,
    ACTOR_STOPPED = 3,
} ActorStatus;

// What a spawned actor comes back as, each time that it does. Snapshots hold these numbers.
typedef enum Role {
    ROLE_CAR = 0,
    ROLE_WALKER = 1,
    ROLE_CYCLIST = 2,
    ROLE_LONG_VEHICLE = 3,
    ROLE_PARKED_CAR = 4, // that pulls out
} Role;

typedef double LooseDouble __attribute__((aligned(4))); // leaves no padding before it

// Something simulated: a row of the caller's, or a car of the reactive traffic. What every step
// needs comes before `drawn`, in as few cache lines as it can.
typedef struct Actor {
    _Alignas(64) Body body;
    Pose previous;
    float acceleration, lateral_acceleration;
    float slip;       // the sine of the angle between heading and travel
    float since_halt; // metres
    float height;
    Vec goal;
    float goal_z, goal_distance;
    Ground ground;
    float stats[DRIVE_STAT_COUNT]; // of the episode so far, less what `earlier_stats` holds

    int32_t status;
    int32_t object; // its track, or -1 if it was spawned
    int32_t type;
    int32_t collided, offroad, violations; // during the last step
    int32_t steps;                         // of this episode
    int32_t logged_steps;                  // those of them at which its log was valid
    int32_t log_frame;    // where it is on its logged path, or -1 if it follows lanes
    int32_t ground_point; // starts the lane segment that gave its ground, or -1
    Conduct conduct;

    float drawn[DRIVE_PARAMETER_COUNT];
    float log_s; // metres past `log_frame`
    float pace;  // the share of the speed limit that the reactive driver aims for
    int32_t role;
    SegmentGuesses guesses;
    Walker walker;
    Driver driver;
    RightOfWay way;
    Route route;
    LooseDouble earlier_stats[DRIVE_STAT_COUNT]; // see count_step()
    char end[0];                                 // marks where the padding begins
} Actor;

// What a row keeps of its last ended episode, also after its world is gone.
typedef struct Row {
    float stats[DRIVE_STAT_COUNT];
    bool just_ended; // in the last step
    DriveAgentState last;
} Row;

// The statistics that a world has not yet reported. kernel/rounds.c explains the rounds.
typedef struct Rounds {
    int32_t clock;      // steps since this round began
    int32_t taken;      // how many rounds, from this one on, have been given their run
    int32_t scored_for; // 1 if the run in progress counts for this round, 2 for the next, else 0
    LooseDouble sums[2][DRIVE_STAT_COUNT]; // over the ended episodes of this round and the next
} Rounds;

typedef struct WorldState {
    Rng rng;
    int32_t start_frame;  // of the log
    int32_t clock;        // steps since the run started
    int32_t light_offset; // frames that cyclic lights are ahead
    Rounds rounds;
} WorldState;

typedef struct World {
    const DriveMap *map;
    Actor *actors;   // the rows, then the traffic
    uint8_t *hidden; // [objects], whether its log is left out, as where an actor stands in
    int32_t rows, actor_count, first_row;
    int32_t group, index; // the second among the worlds of all groups
    int32_t scene;        // as its plan has it
    int32_t time_limit;   // steps after which a run is cut
    bool spawned;         // drivers are placed on lanes; of the log, the parked and scripted remain
    bool only_parked;     // nothing of the log moves here
    bool learned_traffic; // a trained policy drives the cars that have no row
    bool reports;         // the last step filled `report`
    bool rows_ended;      // one of its rows may be marked `just_ended`
    int32_t next_record, record_count; // a guess at the next frame, only to fetch it early
    WorldState state;
    double report[DRIVE_STAT_COUNT];
} World;

// Who takes part in a world that is drawn with some seed.
typedef struct Population {
    bool spawned;
    int32_t start_frame, drivers;
    Rng rng;
} Population;

INLINE Travel travel_of_cars(const DriveConfig *config) {
    return config->lane_changes ? CHANGING_LANES : KEEPING_LANE;
}

Population population_for(const DriveConfig *config, const DriveMap *map, uint64_t seed,
                          bool whole);

// Gives a world its actors, or with NULL `actors` only counts them. False if the plan is wrong.
bool populate_world(const DriveConfig *config, const DrivePlan *plan, World *world);

// After its actors were loaded, hides the logs that are not to be played. False if the actors
// cannot be those of this world, or if its clocks disagree.
bool adopt_actors(const DriveConfig *config, World *world);

INLINE bool actor_present(const Actor *actor) {
    return (actor->status == ACTOR_DRIVING) | (actor->status == ACTOR_STOPPED);
}

// Cyclists and the locals of a lively world keep the reactive driver.
INLINE bool is_learned(const World *world, const Actor *actor) {
    return world->learned_traffic && actor >= world->actors + world->rows &&
           actor->role == ROLE_CAR && actor->type == DRIVE_VEHICLE;
}

INLINE int actor_id(const World *world, int index) {
    int object = world->actors[index].object;
    return object >= 0 ? object : world->map->header.count.objects + index;
}

INLINE float actor_ground_z(const Actor *actor) {
    return actor->body.z - actor->ground.lift;
}

// A time in the log: `share` of the way from `frame` to the next.
typedef struct LogTime {
    int32_t frame;
    float share;
} LogTime;

INLINE LogTime time_at(const World *world, double dt, int clock) {
    double frames = world->state.start_frame + clock * (dt * 10);
    if (frames > 2e9) {
        frames = 2e9;
    }
    int32_t frame = (int32_t)(frames + 1e-6); // rounding must not cost a frame
    return (LogTime){frame, frames - frame < 1e-6 ? 0 : (float)(frames - frame)};
}

INLINE DriveLight light_at(const World *world, double dt, const Control *control, int clock) {
    int64_t frame = time_at(world, dt, clock).frame;
    if (control->cyclic && control->state_count) {
        frame = (frame + world->state.light_offset) % control->state_count;
    }
    if (frame >= control->state_count) {
        return DRIVE_UNKNOWN;
    }
    return (DriveLight)(world->map->light_states[control->first_state + frame] & 3);
}

INLINE DriveLight control_light(const World *world, double dt, const Control *control) {
    return light_at(world, dt, control, world->state.clock);
}

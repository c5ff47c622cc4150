// A world: the little that changes on top of a map.
//
// Only actors have state. Replayed objects follow from the map and the clock, and are looked up.
// Snapshots store the state by name: a new member needs a line in the table of fields.c.
#pragma once

#include "actor.h"
#include "itinerary.h"
#include "row.h"

// The statistics that a world has not yet reported. kernel/episode/rounds.c explains the rounds.
typedef struct Rounds {
    int32_t clock;      // ticks since this round began
    int32_t taken;      // how many rounds, from this one on, have been given their run
    int32_t scored_for; // 1 if the run in progress counts for this round, 2 for the next, else 0
    LooseDouble sums[2][DRIVE_STAT_COUNT]; // over the ended episodes of this round and the next
} Rounds;

// The incident that a world goes back to. kernel/episode/retries.c explains it.
typedef struct Retries {
    int32_t incident_at; // The clock at the incident, or 0 if there is none.
    int32_t left;
} Retries;

typedef struct WorldState {
    Rng rng;
    Rng noise;            // It seeds the errors of perception in this run, and is never drawn from.
    int32_t start_frame;  // The frame of the log at which a run starts.
    int32_t clock;        // Ticks since the run started.
    int32_t light_offset; // Cyclic lights are this many frames ahead of the clock.
    Rounds rounds;
    Retries retries;
} WorldState;

// A world's own handle on its map, whose trees note what the world has read. See prefetch.c.
#define TRACKED_TREES 3
typedef struct TrackedMap {
    _Alignas(64) DriveMap map;
    uint64_t footprints[TRACKED_TREES][FOOTPRINT_WORDS];
} TrackedMap;

INLINE Tree *tracked_tree(TrackedMap *tracked, int index) {
    DriveMap *map = &tracked->map;
    return index == 0 ? &map->border_tree : index == 1 ? &map->lane_tree : &map->edge_tree;
}

typedef struct World {
    const DriveMap *map;
    TrackedMap *tracked; // It holds `map` where the maps in use outgrow the cache, or is NULL.
    Actor *actors;       // the agents, then the traffic
    uint8_t *hidden;     // [objects], whether its log is left out, as where an actor stands in
    int32_t rows, actor_count, first_row;
    int32_t group;        // The worlds of one group resample together.
    int32_t index;        // Its place among the worlds of all groups.
    int32_t scene;        // The caller's number for its map (`DrivePlan.scene`).
    int32_t time_limit;   // A run is cut after this many ticks.
    bool spawned;         // Agents are placed on lanes. Of the log, the parked and scripted remain.
    bool outlasts_log;    // Its logged traffic is reactive, and a run is longer than the log.
    bool lights_go_on;    // Logged lights cycle after their log.
    bool only_parked;     // Nothing of the log moves here.
    bool reports;         // The last step filled `report`.
    bool rows_marked;     // One of its rows may hold events, or be marked `just_ended`.
    bool has_final;       // The last step filled `final`.
    bool was_changed;     // The call of drive_sim_set_state that is in progress has changed a row.
    int32_t driven_ticks; // The ticks that its agents drove in the last step.
    int32_t next_record, record_count; // The next frame's likely records, used only to prefetch.
    Mind *minds;                       // [actor_count]
    struct World *earlier; // The world a few seconds ago under `incident_retries`, or else NULL.
    WorldState state;
    double report[DRIVE_STAT_COUNT];

    // The last frame, kept when an agent leaves it or the world starts again.
    struct {
        Actor *actors; // [actor_count]
        int32_t clock, light_offset;
        Rng noise;
    } final;
} World;

// Visits a world, and then its earlier frame if it keeps one.
#define FOR_EACH_COPY(name, world) for (World *name = (world); name; name = name->earlier)

INLINE size_t frame_count(const DriveConfig *config) {
    return config->incident_retries ? 2 : 1;
}

// The rows and trips of the earlier frames follow those of the worlds themselves.
INLINE size_t kept_rows(const DriveConfig *config) {
    return frame_count(config) * (size_t)config->num_agents;
}

// Who takes part in a world that is drawn with some seed.
typedef struct Population {
    bool spawned;
    int32_t start_frame, agents;
    Rng rng;
} Population;

INLINE Travel travel_of_cars(const DriveConfig *config) {
    return config->lane_changes ? CHANGING_LANES : KEEPING_LANE;
}

Population population_for(const DriveConfig *config, const DriveMap *map, uint64_t seed,
                          bool whole);

// Gives a world its actors, or with NULL `actors` only counts them. False if the plan is wrong.
bool populate_world(const DriveConfig *config, const DrivePlan *plan, World *world);

// Fills in what follows from each actor's slot and role.
void link_actors(World *world);

// After its actors were loaded, hides the logs that are not to be played. False if the actors
// cannot be those of this world, or if its clocks disagree.
bool adopt_actors(const DriveConfig *config, World *world);

// The world as the judge saw it at the end of the last step.
static inline World final_frame(const World *world) {
    World frame = *world;
    if (world->has_final) {
        frame.actors = world->final.actors;
        frame.state.clock = world->final.clock;
        frame.state.light_offset = world->final.light_offset;
        frame.state.noise = world->final.noise;
    }
    return frame;
}

// The member of the crowd in `slot`, if it is an actor and no walker. Otherwise NULL.
INLINE const Actor *car_in(const World *world, int slot) {
    return slot < world->actor_count && world->actors[slot].route ? &world->actors[slot] : NULL;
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

INLINE DriveLight logged_light(const DriveMap *map, const Control *control, int64_t frame) {
    uint8_t state = map->light_states[control->first_state + frame];
    return state <= DRIVE_FLASHING_YELLOW ? (DriveLight)state : DRIVE_UNKNOWN;
}

INLINE DriveLight light_at(const World *world, double dt, const Control *control, int clock) {
    int64_t frame = time_at(world, dt, clock).frame;
    if (control->cyclic && control->state_count) {
        frame = (frame + world->state.light_offset) % control->state_count;
    }
    if (frame >= control->state_count) {
        if (!world->lights_go_on || !control->state_count || control->phase_count < 1 ||
            frame < control->cycle_from) {
            return DRIVE_UNKNOWN;
        }
        DriveLight last = logged_light(world->map, control, control->state_count - 1);
        return light_after_log(control, last, frame - control->cycle_from);
    }
    return logged_light(world->map, control, frame);
}

INLINE DriveLight control_light(const World *world, double dt, const Control *control) {
    return light_at(world, dt, control, world->state.clock);
}

INLINE bool acts_as_stop_sign(const World *world, double dt, const Control *control) {
    return !control->state_count || control_light(world, dt, control) == DRIVE_FLASHING_RED;
}

INLINE bool lets_pass(DriveLight light) {
    return light == DRIVE_GREEN || light == DRIVE_FLASHING_YELLOW;
}

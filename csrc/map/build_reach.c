// How far a car can get from each lane, and so where it is spawned and which turns it takes.
#include "builder.h"

// In metres.
#define MIN_SPAWN_REACH 25.0f     // A car is spawned only on a lane with this much reach.
#define LONG_VEHICLE_REACH 150.0f // With less reach, a long vehicle would come and go within sight.
// An exit with this much reach is worth taking, unless another leads to a loop.
#define LONG_EXIT 80.0f
#define LEAST_GAIN 1.0f // A lane's reach is raised only by more than this, so that the search ends.
#define WORTH_A_CHANGE 40.0f        // A neighbour is a WAY_OUT if it leads this much further,
#define SHORTEST_WAY_OUT 8.0f       // and runs beside the lane for this long.
#define AS_GOOD_AS_ENDLESS 20000.0f // A longer reach counts as ENDLESS.

static float best_exit_reach(const DriveMap *map, const Access *access, const Lane *lane) {
    float best = 0;
    for (int k = 0; k < lane->exit_count; k++) {
        best = max_f(best, access[map->exits[lane->first_exit + k]].reach);
    }
    return best;
}

static float with_lead(float lead, float reach) {
    return reach == ENDLESS ? ENDLESS : min_f(lead + reach, ENDLESS / 2);
}

// Every open lane starts as ENDLESS, and gets its real reach once all its exits have theirs. The
// lanes that stay ENDLESS lead into loops.
static void measure_reach(Builder *b, Access *access) {
    for (bool changed = true; changed;) {
        changed = false;
        builder_spend(b, b->lanes.count + b->exits.count);
        for (int i = b->lanes.count - 1; i >= 0; i--) {
            const Lane *lane = &b->lanes.at[i];
            float beyond = best_exit_reach(&b->map, access, lane);
            if (access[i].reach == ENDLESS && beyond < ENDLESS) {
                access[i].reach = with_lead(lane->length, beyond);
                changed = true;
            }
        }
    }
}

// Adds what lane changes gain. Round a loop that needs them, the reach grows until it is endless.
static void add_reach_of_neighbors(Builder *b, Access *access) {
    float longest = 0; // No way without a loop is longer than all lanes together.
    for (int i = 0; i < b->lanes.count; i++) {
        longest += b->lanes.at[i].length;
    }
    for (bool changed = true; changed;) {
        changed = false;
        builder_spend(b, b->lanes.count + b->exits.count + b->neighbors.count);
        for (int i = b->lanes.count - 1; i >= 0; i--) {
            const Lane *lane = &b->lanes.at[i];
            float own = with_lead(lane->length, best_exit_reach(&b->map, access, lane)), best = own;
            for (int k = 0; k < lane->neighbor_count; k++) {
                Neighbor *beside = &b->neighbors.at[lane->first_neighbor + k];
                float there = access[beside->other].reach;
                float reach = with_lead(beside->to - beside->other_to, there);
                beside->flags &= ~WAY_OUT;
                if (beside->flags & MAY_CHANGE && beside->to - beside->from >= SHORTEST_WAY_OUT &&
                    there > 0 && reach > own + WORTH_A_CHANGE) {
                    beside->flags |= WAY_OUT;
                    best = max_f(best, reach);
                }
            }
            if (access[i].reach > 0 && best > access[i].reach + LEAST_GAIN) {
                access[i].reach = best > min_f(longest, AS_GOOD_AS_ENDLESS) ? ENDLESS : best;
                changed = true;
            }
        }
    }
}

// The length of the lanes on which a car can stay for good: those on loops and between them.
static float circuit_length(Builder *b, const Access *access) {
    bool *is_feeder = builder_zeros(b, (size_t)b->lanes.count, sizeof *is_feeder);
    for (;;) {
        builder_spend(b, b->lanes.count + b->exits.count);
        float length = 0;
        bool changed = false;
        for (int i = 0; i < b->lanes.count; i++) {
            if (access[i].reach < ENDLESS || is_feeder[i]) {
                continue;
            }
            bool is_fed = false;
            for (int k = 0; k < b->drafts[i].entry_count; k++) {
                int entry = b->drafts[i].entries[k];
                is_fed |= access[entry].reach == ENDLESS && !is_feeder[entry];
            }
            changed |= is_feeder[i] = !is_fed;
            length += b->lanes.at[i].length;
        }
        if (!changed) {
            return length;
        }
    }
}

// In a closed town, cars keep out of the few dead ends. Elsewhere they have to take the roads
// that leave the map, or everyone who comes would stay on its one small loop.
static void choose_exits_and_spawns(Builder *b, Access *access, float least_reach) {
    float usable = 0, endless = 0, sum = 0;
    for (int i = 0; i < b->lanes.count; i++) {
        usable += access[i].reach >= least_reach ? b->lanes.at[i].length : 0;
        endless += access[i].reach == ENDLESS ? b->lanes.at[i].length : 0;
    }
    float to_spawn = endless > 0.5f * usable ? ENDLESS : least_reach;
    float beside_a_loop = circuit_length(b, access) > 0.5f * usable ? ENDLESS : least_reach;
    for (int i = 0; i < b->lanes.count; i++) {
        float best = best_exit_reach(&b->map, access, &b->lanes.at[i]);
        access[i].least_exit_reach = best == ENDLESS ? beside_a_loop : min_f(best, LONG_EXIT);
        sum += access[i].reach >= to_spawn ? b->lanes.at[i].length : 0;
        access[i].spawn_end = min_f(sum, FAR);
    }
}

void build_reach(Builder *b) {
    FILL_ZEROS(b, b->accesses, TRAVEL_COUNT * b->lanes.count);
    for (int travel = 0; travel < TRAVEL_COUNT; travel++) {
        Access *access = b->accesses.at + travel * b->lanes.count;
        for (int i = 0; i < b->lanes.count; i++) {
            access[i].reach = b->drafts[i].open[travel] ? ENDLESS : 0;
        }
        measure_reach(b, access);
        if (travel == CHANGING_LANES) {
            add_reach_of_neighbors(b, access);
        }
        choose_exits_and_spawns(b, access,
                                travel == LONG_VEHICLE ? LONG_VEHICLE_REACH : MIN_SPAWN_REACH);
    }
}

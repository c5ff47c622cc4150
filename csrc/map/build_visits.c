// Matching each logged vehicle's path to the lanes, for the route task.
//
// The path is sampled by distance, so that its timing has no say. Each sample may be on any lane
// that runs its way nearby, or on none. The Viterbi algorithm then finds the sequence that best
// balances nearness against jumps between lanes that are not linked.
#include "builder.h"

// In metres.
#define SAMPLE_SPACING 2.0f
#define MATCH_RANGE 5.0f  // A sample may be on a lane that is this near.
#define LONGEST_LINK 8.0f // Two samples on linked lanes are at most this far apart along them.
// A shorter way into the last lane does not show which fork was taken.
#define LEAST_LAST_VISIT 5.0f
#define LANE_CHANGE_LEAD 10.0f // A lane change begins this far before the vehicle crosses the line.
#define JOINED 1.0f // A vehicle that comes from beside the lanes has joined one this near.

// Costs are in square metres, as a sample's distance from its lane is.
#define CROSSWISE_COST 8.0f // A lane at right angles to the vehicle would cost this much.
#define NO_LANE_COST 12.0f  // Each sample on no lane costs this much.
// This is the cost of a move to an unlinked lane, or off or onto the lanes.
#define JUMP_COST 14.0f

#define MATCH_COS 0.5f      // A lane runs a vehicle's way if it is within 60 degrees of it.
#define MOST_OPTIONS 10     // A sample keeps at most this many options.
#define MOST_SKIPPED 3      // At most this many whole lanes lie between two samples.
#define LONGEST_APPROACH 20 // A route begins at most this many samples before its first lane.

// One way to explain a sample.
typedef struct Option {
    int lane;      // -1 for none
    float s, away; // Metres along that lane, and metres from it.
    float cost;    // The cost of the best sequence that ends with this option.
    int previous;  // That sequence's option at the sample before.
} Option;

typedef struct Sample {
    Pose pose;
    float ground;
    int frame, count, chosen;
    Option options[MOST_OPTIONS];
} Sample;

typedef ARRAY(Sample) Samples;

// Only forward motion counts, so neither reversing nor the jitter of a standing car adds samples.
static void sample_log(Builder *b, int object, Samples *samples) {
    const DriveMap *map = &b->map;
    samples->count = 0;
    for (int frame = 0; frame < map->header.frames; frame++) {
        const Body *body = map_record(map, object, frame);
        if (!body) {
            continue;
        }
        Sample next = {body->pose, body->z - 0.5f * map->objects[object].height, frame, 0, 0,
                       {{0}}};
        if (!samples->count) {
            PUSH(b, *samples, next);
        }
        for (;;) {
            Vec last = samples->at[samples->count - 1].pose.at, way = sub(body->pose.at, last);
            if (norm(way) < SAMPLE_SPACING || dot(way, body->pose.facing) <= 0) {
                break;
            }
            builder_spend(b, 100);
            next.pose.at = add(last, scale(way, SAMPLE_SPACING / norm(way)));
            PUSH(b, *samples, next);
        }
    }
}

// Keeps the best place on each lane, and the best lanes if there are too many.
static void offer(Sample *sample, Option option) {
    int slot = sample->count, worst = 1;
    for (int i = 1; i < sample->count; i++) {
        slot = sample->options[i].lane == option.lane ? i : slot;
        worst = sample->options[i].cost > sample->options[worst].cost ? i : worst;
    }
    slot = slot < MOST_OPTIONS ? slot : worst;
    if (slot == sample->count || option.cost < sample->options[slot].cost) {
        sample->options[slot] = option;
        sample->count = max_i(sample->count, slot + 1);
    }
}

static void find_options(Builder *b, Sample *sample) {
    const DriveMap *map = &b->map;
    Vec at = sample->pose.at;
    sample->options[0] = (Option){.lane = -1, .away = FAR, .cost = NO_LANE_COST};
    sample->count = 1;
    FOR_EACH_BLOCK (block, &map->lane_tree, at, MATCH_RANGE) {
        Wide distances = block_distances(block, at);
        builder_spend(b, 1);
        FOR_EACH_BIT (i, wide_bits(wide_less(distances, wide(square(MATCH_RANGE))) &
                                   block_on_level(block, sample->ground))) {
            const LanePoint *point = &map->lane_points[block->id[i]];
            float alignment = dot(point->pose.facing, sample->pose.facing);
            if (alignment > MATCH_COS) {
                offer(sample,
                      (Option){point->lane, segment_nearest_s(point, at), sqrtf(distances[i]),
                               distances[i] + CROSSWISE_COST * (1 - alignment), 0});
            }
        }
    }
}

// The lanes that lie between two linked ones.
typedef struct Link {
    int count, lanes[MOST_SKIPPED];
} Link;

// Whether lane `to` begins within `room` metres of the end of lane `from`.
static bool find_link(Builder *b, int from, int to, float room, Link *link) {
    const Lane *lane = &b->map.lanes[from];
    const int32_t *exits = b->map.exits + lane->first_exit;
    builder_spend(b, 1 + lane->exit_count);
    for (int i = 0; i < lane->exit_count && room >= 0; i++) {
        if (exits[i] == to) {
            return true;
        }
    }
    for (int i = 0; i < lane->exit_count && room >= 0 && link->count < MOST_SKIPPED; i++) {
        link->lanes[link->count++] = exits[i];
        if (find_link(b, exits[i], to, room - b->map.lanes[exits[i]].length, link)) {
            return true;
        }
        link->count--;
    }
    return false;
}

static bool stays_on_lane(const Option *from, const Option *to) {
    return from->lane == to->lane && fabsf(to->s - from->s) < LONGEST_LINK;
}

static bool follows_link(Builder *b, const Option *from, const Option *to, Link *link) {
    *link = (Link){0};
    return from->lane >= 0 && to->lane >= 0 &&
           find_link(b, from->lane, to->lane,
                     LONGEST_LINK - to->s - (b->map.lanes[from->lane].length - from->s), link);
}

static void choose_options(Builder *b, Samples samples) {
    for (int k = 0; k < samples.count; k++) {
        Sample *sample = &samples.at[k];
        find_options(b, sample);
        for (Option *to = sample->options; k && to < sample->options + sample->count; to++) {
            float best = INFINITY;
            for (int i = 0; i < sample[-1].count; i++) {
                const Option *from = &sample[-1].options[i];
                bool is_free = from->cost < best &&
                               (stays_on_lane(from, to) || follows_link(b, from, to, &(Link){0}));
                float cost = from->cost + (is_free ? 0 : JUMP_COST);
                to->previous = cost < best ? i : to->previous;
                best = min_f(best, cost);
            }
            to->cost += best;
        }
    }
    Sample *last = &samples.at[samples.count - 1];
    for (int i = 0; i < last->count; i++) {
        last->chosen = last->options[i].cost < last->options[last->chosen].cost ? i : last->chosen;
    }
    for (Sample *sample = last; sample > samples.at; sample--) {
        sample[-1].chosen = sample->options[sample->chosen].previous;
    }
}

static Option *choice_at(Samples samples, int index) {
    return &samples.at[index].options[samples.at[index].chosen];
}

// A vehicle that comes from beside the lanes keeps to its own path until it has really joined one.
static void join_late(Samples samples) {
    for (int k = 1, delay = 0; k + 1 < samples.count; k++) {
        const Option *option = choice_at(samples, k);
        bool is_early = option->lane >= 0 && choice_at(samples, k - 1)->lane < 0 &&
                        option->away > JOINED && choice_at(samples, k + 1)->lane >= 0 &&
                        choice_at(samples, k + 1)->away < option->away && delay < 6;
        samples.at[k].chosen = is_early ? 0 : samples.at[k].chosen;
        delay = is_early ? delay + 1 : 0;
    }
}

// Adds the way from the sample before `index` to that one. Returns whether it followed a link.
static bool add_step(Builder *b, Samples samples, int index) {
    const Option *from = choice_at(samples, index - 1), *to = choice_at(samples, index);
    Visit *last = b->visits.count ? &b->visits.at[b->visits.count - 1] : NULL;
    Link link;
    if (from->lane < 0 || to->lane < 0) {
        PUSH(b, b->visits,
             (Visit){0, 0, samples.at[index - 1].pose.at, samples.at[index].pose.at, -1});
        if (to->lane >= 0) {
            PUSH(b, b->visits, (Visit){.from = to->s, .to = to->s, .lane = to->lane});
        }
        return false;
    }
    if (stays_on_lane(from, to)) {
        last->to = max_f(last->to, to->s);
        return false;
    }
    if (follows_link(b, from, to, &link)) {
        last->to = b->map.lanes[from->lane].length;
        for (int i = 0; i < link.count; i++) {
            PUSH(b, b->visits,
                 (Visit){.to = b->map.lanes[link.lanes[i]].length, .lane = link.lanes[i]});
        }
        PUSH(b, b->visits, (Visit){.to = to->s, .lane = to->lane});
        return true;
    }
    float lead = clamp_f(min_f(last->to - last->from, to->s - SAMPLE_SPACING), 0, LANE_CHANGE_LEAD);
    last->to -= lead;
    PUSH(b, b->visits,
         (Visit){.from = max_f(to->s - SAMPLE_SPACING - lead, 0), .to = to->s, .lane = to->lane});
    return false;
}

// Where the log leaves the lanes for good, the route stays on them. On a map without lanes, the
// logged path is all there is.
static void add_visits(Builder *b, MapObject *object, Samples samples) {
    int first = 0, last = samples.count - 1;
    while (b->lanes.count && last >= 0 && choice_at(samples, last)->lane < 0) {
        last--;
    }
    while (b->lanes.count && first < last && choice_at(samples, first)->lane < 0) {
        first++;
    }
    first = max_i(first - LONGEST_APPROACH, 0);
    if (last < 0) {
        return;
    }
    const Option *start = choice_at(samples, first);
    Pose pose = samples.at[first].pose;
    object->first_visit = b->visits.count;
    if (start->lane >= 0 || first == last) {
        PUSH(b, b->visits,
             (Visit){start->s, start->s, pose.at, add(pose.at, pose.facing), start->lane});
    }
    int before_link = -1; // The number of visits before the last lane, if a link led to that.
    for (int k = first + 1; k <= last; k++) {
        int count = b->visits.count;
        bool linked = add_step(b, samples, k);
        before_link = linked ? count : count == b->visits.count ? before_link : -1;
    }
    if (before_link >= 0 && b->visits.at[b->visits.count - 1].to < LEAST_LAST_VISIT) {
        b->visits.count--;
    }
    object->visit_count = b->visits.count - object->first_visit;
    object->first_routed = samples.at[first].frame;
    object->last_routed = last + 1 < samples.count ? samples.at[last].frame : b->map.header.frames;
}

void build_visits(Builder *b) {
    Samples samples = {0};
    for (int index = 0; index < b->objects.count; index++) {
        MapObject *object = &b->objects.at[index];
        if ((object->type != DRIVE_VEHICLE && object->type != DRIVE_CYCLIST) ||
            object->flags & OBJECT_SCRIPTED) {
            continue;
        }
        sample_log(b, index, &samples);
        bool goes_nowhere = samples.count == 1 && distance(samples.at[0].pose.at, object->goal) < 1;
        if (samples.count && !goes_nowhere) {
            choose_options(b, samples);
            join_late(samples);
            add_visits(b, object, samples);
        }
    }
}

bool visits_valid(const DriveMap *map) {
    const MapCounts *count = &map->header.count;
    bool valid = true;
    for (int i = 0; i < count->objects; i++) {
        valid &= is_range(map->objects[i].first_visit, map->objects[i].visit_count, count->visits);
    }
    for (int i = 0; i < count->visits; i++) {
        valid &= map->visits[i].lane == -1 || is_index(map->visits[i].lane, count->lanes);
    }
    return valid;
}

// Who takes part in a world: which objects get rows, and which become reactive traffic.
#include <stdio.h>

#include "world.h"

#define MIN_GOAL_DISTANCE 2.0f
#define LANE_PER_AGENT 20.0f // At most one agent is spawned for this many metres of lane.
#define NARROW_LANE 2.5      // metres
#define CARS_PER_LOCAL 24

// How many of the tests for a row an object passes.
typedef enum Eligibility {
    NOT_ASKED_FOR = 0,
    NOT_VALID = 1,
    AT_GOAL = 2,
    IS_EXPERT = 3,
    HAS_NO_ROUTE = 4,
    CONTROLLED = 5,
} Eligibility;

static Eligibility eligibility_of(const DriveConfig *config, const DriveMap *map, int index,
                                  int frame) {
    const MapObject *object = &map->objects[index];
    bool asked_for[] = {
        [DRIVE_CONTROL_VEHICLES] = object->type == DRIVE_VEHICLE,
        [DRIVE_CONTROL_AGENTS] = object->type != DRIVE_OTHER,
        [DRIVE_CONTROL_EGO] = index == map->header.ego,
        [DRIVE_CONTROL_TO_PREDICT] = object->flags & OBJECT_TO_PREDICT,
    };
    if (!asked_for[config->control_mode] || object->flags & OBJECT_SCRIPTED) {
        return NOT_ASKED_FOR;
    }
    const Body *start = frame < map->header.frames ? map_record(map, index, frame) : NULL;
    if (!start) {
        return NOT_VALID;
    }
    if (distance(start->pose.at, object->goal) < MIN_GOAL_DISTANCE) {
        return AT_GOAL;
    }
    bool named = config->control_mode == DRIVE_CONTROL_EGO ||
                 config->control_mode == DRIVE_CONTROL_TO_PREDICT;
    if (object->flags & OBJECT_EXPERT && !named) {
        return IS_EXPERT;
    }
    bool is_routed =
        object->visit_count && frame >= object->first_routed && frame <= object->last_routed;
    bool can_be_routed =
        is_routed || (object->type != DRIVE_PEDESTRIAN && !is_logged_after(map, index, frame));
    return config->task == DRIVE_ROUTE_TASK && !can_be_routed ? HAS_NO_ROUTE : CONTROLLED;
}

// Under the route task, a second of a log has passed when an episode starts.
static int usual_start(const DriveConfig *config, int log_frames) {
    bool has_history = config->task == DRIVE_ROUTE_TASK && log_frames > HISTORY_FRAMES + 1;
    return max_i(config->init_steps, has_history ? HISTORY_FRAMES : 0);
}

// An agent that was given only a pose has no history, and could not start later.
static int first_frame(const DriveConfig *config, const DriveMap *map) {
    int frame = usual_start(config, log_frames(&map->header));
    for (int i = 0; i < map->header.count.objects && frame != config->init_steps; i++) {
        if (eligibility_of(config, map, i, config->init_steps) == CONTROLLED &&
            !is_logged_after(map, i, config->init_steps)) {
            return config->init_steps;
        }
    }
    return frame;
}

static int logged_agents(const DriveConfig *config, const DriveMap *map, int frame) {
    int count = 0;
    for (int i = 0; i < map->header.count.objects; i++) {
        count += eligibility_of(config, map, i, frame) == CONTROLLED;
    }
    return count;
}

static int spawn_capacity(const DriveConfig *config, const DriveMap *map) {
    float length = map_spawn_length(map, travel_of_cars(config));
    if (length <= 0 || config->control_mode == DRIVE_CONTROL_TO_PREDICT) {
        return 0;
    }
    return max_i((int)(length / LANE_PER_AGENT), 1);
}

Population population_for(const DriveConfig *config, const DriveMap *map, uint64_t seed,
                          bool whole) {
    Population population = {.start_frame = first_frame(config, map), .rng = {seed}};
    bool wants_spawn = rng_between(&population.rng, 0, 1) < config->random_spawn;
    int later = rng_below(&population.rng, config->random_init_steps + 1);
    int spread = config->max_agents_per_world - config->min_agents_per_world;
    int fewer = rng_below(&population.rng, spread + 1);

    int capacity = spawn_capacity(config, map);
    int logged = map->header.spawn_drivers ? 0 : logged_agents(config, map, population.start_frame);
    population.spawned = capacity && (map->header.spawn_drivers || wants_spawn ||
                                      (!logged && config->random_spawn > 0));
    if (population.spawned) {
        int wanted = config->max_agents_per_world - (whole ? 0 : fewer);
        population.agents = config->control_mode == DRIVE_CONTROL_EGO ? 1 : min_i(wanted, capacity);
        return population;
    }
    int logged_later =
        logged && later ? logged_agents(config, map, population.start_frame + later) : 0;
    population.start_frame += logged_later ? later : 0;
    population.agents = logged_later ? logged_later : logged;
    return population;
}

int drive_count_drivers(const DriveConfig *config, const DriveMap *map, uint64_t seed, bool whole) {
    return population_for(config, map, seed, whole).agents;
}

static int time_limit(const DriveConfig *config, int log_frames, int start_frame) {
    if (config->episode_length) {
        return config->episode_length;
    }
    bool has_log = log_frames > config->init_steps + 1;
    start_frame = max_i(start_frame, usual_start(config, log_frames));
    int frames = has_log ? max_i(log_frames - start_frame, 1) : FRAMES_WITHOUT_LOG;
    double steps = frames * 0.1 / config->dt + 1 - 1e-6; // A part of a step counts as a whole one.
    return steps < 1e9 ? (int)steps : 1000000000;
}

int drive_episode_length(const DriveConfig *config, int log_frames) {
    return time_limit(config, log_frames, config->init_steps);
}

int drive_start_frame(const DriveConfig *config, const DriveMap *map, uint64_t seed) {
    return population_for(config, map, seed, false).start_frame;
}

// The mean over the length of all lanes, or 0 without any.
static double mean_lane_width(const DriveMap *map) {
    double area = 0, length = 0;
    for (const Lane *lane = map->lanes; lane < map->lanes + map->header.count.lanes; lane++) {
        area += (double)lane->width * lane->length;
        length += lane->length;
    }
    return length > 0 ? area / length : 0;
}

const char *drive_why_no_drivers(const DriveConfig *config, const DriveMap *map,
                                 char text[DRIVE_REASON_SIZE]) {
    static const char *const none_asked_for[] = {
        [DRIVE_CONTROL_VEHICLES] = "it has no vehicles",
        [DRIVE_CONTROL_AGENTS] = "it has no vehicles, cyclists or pedestrians",
        [DRIVE_CONTROL_EGO] = "it names no ego car",
        [DRIVE_CONTROL_TO_PREDICT] = "it names no tracks to predict",
    };
    if (map->header.spawn_drivers && config->control_mode != DRIVE_CONTROL_TO_PREDICT) {
        double width = mean_lane_width(map);
        if (!(width > 0 && width < NARROW_LANE)) {
            return "it has no logged traffic, and no clear lane of 25 m to spawn drivers on";
        }
        snprintf(text, DRIVE_REASON_SIZE,
                 "it has no logged traffic, and its lanes are too narrow to spawn drivers on: "
                 "they are %.3g m wide, which leaves a car no room beside the kerb",
                 width);
        return text;
    }
    Eligibility best = NOT_ASKED_FOR;
    bool scripted = false;
    int frame = first_frame(config, map);
    for (int i = 0; i < map->header.count.objects && !map->header.spawn_drivers; i++) {
        scripted |= map->objects[i].flags & OBJECT_SCRIPTED;
        Eligibility eligibility = eligibility_of(config, map, i, frame);
        best = eligibility > best ? eligibility : best;
    }
    if (best == NOT_ASKED_FOR && scripted) {
        return "objects from Tracks.from_paths are never driven: add a driver with from_poses";
    }
    if (best == HAS_NO_ROUTE) {
        return "no route: the log starts too far from the lanes, or has left them";
    }
    if (config->control_mode == DRIVE_CONTROL_EGO && best != NOT_ASKED_FOR) {
        return best == NOT_VALID ? "the ego car is not valid at frame init_steps"
                                 : "the ego car starts within 2 m of its goal";
    }
    return best == NOT_ASKED_FOR ? none_asked_for[config->control_mode]
           : best == NOT_VALID   ? "no candidate is valid at frame init_steps"
           : best == AT_GOAL     ? "every candidate starts within 2 m of its goal"
                                 : "every candidate with a distant goal is marked as expert";
}

int drive_find_vanishing(const DriveConfig *config, const DriveMap *map) {
    for (int i = 0; i < map->header.count.objects && !map->header.spawn_drivers; i++) {
        const MapObject *object = &map->objects[i];
        const Body *start = map_record(map, i, 0);
        if (start && object->type != DRIVE_OTHER && !map_record(map, i, 1) &&
            !is_logged_after(map, i, 0) &&
            (map->header.frames == 1 ||
             distance(start->pose.at, object->goal) >= MIN_GOAL_DISTANCE) &&
            eligibility_of(config, map, i, 0) != CONTROLLED) {
            return i;
        }
    }
    return -1;
}

static void add_actor(World *world, int *next, int object, Role role) {
    if (world->actors) {
        world->actors[*next].object = object;
        world->actors[*next].role = role;
    }
    ++*next;
}

static void hide_logs(World *world) {
    const DriveMap *map = world->map;
    bool any_scripted = false;
    for (int i = 0; i < map->header.count.objects && world->spawned; i++) {
        bool scripted = map->objects[i].flags & OBJECT_SCRIPTED;
        bool stays_parked = map_record(map, i, map->header.frames);
        world->hidden[i] = !scripted && !stays_parked;
        any_scripted |= scripted;
    }
    for (int slot = 0; slot < world->actor_count && !world->spawned; slot++) {
        if (world->actors[slot].object >= 0) {
            world->hidden[world->actors[slot].object] = true;
        }
    }
    world->only_parked = world->spawned && !any_scripted;
}

// Those who live in a lively world, whatever its traffic: a few of each kind that has lanes to use.
static void add_locals(const DriveConfig *config, World *world, int *count) {
    const DriveMap *map = world->map;
    int cars = *count, room = (spawn_capacity(config, map) - cars) / 3;
    int few = min_i(1 + cars / CARS_PER_LOCAL, room);
    const int counts[] = {
        [ROLE_WALKER] = walker_count(map, cars),
        [ROLE_CYCLIST] = map_spawn_length(map, CYCLING) > 0 ? few : 0,
        [ROLE_LONG_VEHICLE] = map_spawn_length(map, LONG_VEHICLE) > 0 ? few : 0,
        [ROLE_PARKED_CAR] = few,
    };
    for (int role = 0; role < COUNT(counts); role++) {
        for (int i = 0; i < counts[role]; i++) {
            add_actor(world, count, -1, (Role)role);
        }
    }
}

static int add_spawned_actors(const DriveConfig *config, World *world) {
    int room = spawn_capacity(config, world->map) - world->rows;
    int traffic = config->reactive_traffic ? min_i(config->traffic_per_world, room) : 0, count = 0;
    while (count < world->rows + traffic) {
        add_actor(world, &count, -1, ROLE_CAR);
    }
    if (config->lively) {
        add_locals(config, world, &count);
    }
    return count;
}

// Rows go in file order, but where they run short, one is kept for the ego car.
// Files that do not name it put it last.
static int add_logged_actors(const DriveConfig *config, World *world) {
    const DriveMap *map = world->map;
    int row = 0, next_traffic = world->rows, frame = world->state.start_frame;
    int ego = map->header.ego >= 0 ? map->header.ego : map->header.count.objects - 1;
    bool ego_to_come = eligibility_of(config, map, ego, frame) == CONTROLLED;
    for (int i = 0; i < map->header.count.objects; i++) {
        const MapObject *object = &map->objects[i];
        bool on_wheels = object->type == DRIVE_VEHICLE || object->type == DRIVE_CYCLIST;
        ego_to_come &= i != ego;
        if (row + ego_to_come < world->rows &&
            eligibility_of(config, map, i, frame) == CONTROLLED) {
            add_actor(world, &row, i, ROLE_CAR);
        } else if (config->reactive_traffic && on_wheels && map->header.frames > 1 &&
                   !(object->flags & (OBJECT_PARKED | OBJECT_SCRIPTED))) {
            add_actor(world, &next_traffic, i, ROLE_CAR);
        }
    }
    bool has_newcomers = world->outlasts_log && map->header.count.entries;
    for (int i = 0; has_newcomers && i < map->header.most_vehicles; i++) {
        add_actor(world, &next_traffic, -1, ROLE_CAR);
    }
    return next_traffic;
}

// Sets how long a run lasts, and what goes on after the log.
static void plan_run(const DriveConfig *config, World *world) {
    const MapHeader *header = &world->map->header;
    world->time_limit = time_limit(config, log_frames(header), world->state.start_frame);
    world->lights_go_on = config->reactive_traffic;
    world->outlasts_log = config->reactive_traffic && !world->spawned && header->frames > 1 &&
                          time_at(world, config->dt, world->time_limit - 1).frame >= header->frames;
}

bool populate_world(const DriveConfig *config, const DrivePlan *plan, World *world) {
    const DriveMap *map = plan->map;
    Population population = population_for(config, map, plan->seed, plan->whole);
    if (plan->rows < 1 || plan->rows > (plan->actors ? plan->actors : population.agents)) {
        return false;
    }
    world->map = map;
    world->rows = plan->rows;
    world->spawned = population.spawned;
    world->state.start_frame = population.start_frame;
    world->state.rng = population.rng;
    plan_run(config, world);
    world->scene = plan->scene;
    if (plan->actors) {
        world->actor_count = plan->actors;
        return true;
    }
    world->actor_count = (world->spawned ? add_spawned_actors : add_logged_actors)(config, world);
    if (world->actors) {
        link_actors(world);
        hide_logs(world);
    }
    return true;
}

void link_actors(World *world) {
    for (int slot = 0; slot < world->actor_count; slot++) {
        Actor *actor = &world->actors[slot];
        bool walks = actor->role == ROLE_WALKER;
        actor->row = slot < world->rows ? world->first_row + slot : -1;
        actor->id = actor->object >= 0 ? actor->object : world->map->header.count.objects + slot;
        actor->mind = &world->minds[slot];
        actor->route = walks ? NULL : &actor->mind->car.route;
        actor->driver = walks ? NULL : &actor->mind->car.driver;
    }
}

static bool controller_fits(const Actor *actor) {
    if (has_row(actor)) {
        return actor->role == ROLE_CAR &&
               (actor->controller == BY_ACTIONS || actor->controller == BY_ADVICE ||
                actor->controller == BY_POSES);
    }
    if (actor->role == ROLE_WALKER) {
        return actor->controller == BY_WALKER;
    }
    return actor->controller == BY_DRIVER ||
           (actor->controller == BY_NETWORK && own_controller(actor) == BY_NETWORK);
}

static bool mind_fits(const World *world, const Actor *actor) {
    if (actor->role == ROLE_WALKER) {
        return walker_fits(world->map, &actor->mind->walker);
    }
    return !(on_log(actor) && actor->object < 0) &&
           actor->driver->log_frame <= world->map->header.frames &&
           actor->driver->way.arrived_at <= world->state.clock;
}

static bool actor_fits(const World *world, const Actor *actor) {
    bool may_lack_log = world->spawned || !has_row(actor);
    return (actor->object < 0 ? may_lack_log : !world->spawned) &&
           actor->object < world->map->header.count.objects && actor->steps <= world->state.clock &&
           (actor->role == ROLE_CAR || world->spawned) &&
           (actor->status != ACTOR_REPLAYED || is_logged_traffic(actor)) &&
           controller_fits(actor) && mind_fits(world, actor);
}

bool adopt_actors(const DriveConfig *config, World *world) {
    const MapCounts *count = &world->map->header.count;
    world->spawned = world->actors[0].object < 0;
    plan_run(config, world);
    if (world->state.clock >= world->time_limit || (world->spawned && !count->lanes)) {
        return false;
    }
    for (int slot = 0; slot < world->actor_count; slot++) {
        if (!actor_fits(world, &world->actors[slot])) {
            return false;
        }
    }
    hide_logs(world);
    return true;
}

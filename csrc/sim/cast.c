// Who takes part in a world: which objects get rows, and which become reactive traffic.
#include "world.h"

#define MIN_GOAL_DISTANCE 2.0f
#define LANE_PER_DRIVER 20.0f

// How far an object gets through the tests for a row.
typedef enum Verdict { NOT_ASKED_FOR, NOT_VALID, AT_GOAL, IS_EXPERT, CONTROLLED } Verdict;

static Verdict judge(const DriveConfig *config, const DriveMap *map, int index, int frame) {
    const MapObject *object = &map->objects[index];
    bool asked_for[] = {
        [DRIVE_CONTROL_VEHICLES] = object->type == DRIVE_VEHICLE,
        [DRIVE_CONTROL_AGENTS] = object->type != DRIVE_OTHER,
        [DRIVE_CONTROL_EGO] = index == map->header.ego,
        [DRIVE_CONTROL_TO_PREDICT] = object->flags & OBJECT_TO_PREDICT,
    };
    if (!asked_for[config->control_mode]) {
        return NOT_ASKED_FOR;
    }
    const Body *start = frame < map->header.frames ? map_record(map, index, frame) : NULL;
    if (!start) {
        return NOT_VALID;
    }
    if (distance(start->pose.at, object->goal) < MIN_GOAL_DISTANCE) {
        return AT_GOAL;
    }
    bool named = config->control_mode >= DRIVE_CONTROL_EGO;
    return object->flags & OBJECT_EXPERT && !named ? IS_EXPERT : CONTROLLED;
}

static int logged_drivers(const DriveConfig *config, const DriveMap *map, int frame) {
    int count = 0;
    for (int i = 0; i < map->header.count.objects; i++) {
        count += judge(config, map, i, frame) == CONTROLLED;
    }
    return count;
}

static int spawn_capacity(const DriveConfig *config, const DriveMap *map) {
    float length = map_spawn_length(map);
    if (length <= 0 || config->control_mode == DRIVE_CONTROL_TO_PREDICT) {
        return 0;
    }
    return max_i((int)(length / LANE_PER_DRIVER), 1);
}

Cast cast_for(const DriveConfig *config, const DriveMap *map, uint64_t seed, bool whole) {
    Cast cast = {.start_frame = config->init_steps, .rng = {seed}};
    bool wants_spawn = rng_between(&cast.rng, 0, 1) < config->random_spawn;
    int later = rng_below(&cast.rng, config->random_init_steps + 1);
    int spread = config->max_agents_per_world - config->min_agents_per_world;
    int fewer = rng_below(&cast.rng, spread + 1);

    int capacity = spawn_capacity(config, map);
    int logged = map->header.spawn_drivers ? 0 : logged_drivers(config, map, cast.start_frame);
    cast.spawned = capacity && (map->header.spawn_drivers || wants_spawn ||
                                (!logged && config->random_spawn > 0));
    if (cast.spawned) {
        int wanted = config->max_agents_per_world - (whole ? 0 : fewer);
        cast.drivers = config->control_mode == DRIVE_CONTROL_EGO ? 1 : min_i(wanted, capacity);
        return cast;
    }
    int logged_later = logged && later ? logged_drivers(config, map, cast.start_frame + later) : 0;
    cast.start_frame += logged_later ? later : 0;
    cast.drivers = logged_later ? logged_later : logged;
    return cast;
}

int drive_count_drivers(const DriveConfig *config, const DriveMap *map, uint64_t seed, bool whole) {
    return cast_for(config, map, seed, whole).drivers;
}

const char *drive_why_no_drivers(const DriveConfig *config, const DriveMap *map) {
    static const char *const none_asked_for[] = {
        [DRIVE_CONTROL_VEHICLES] = "it has no vehicles",
        [DRIVE_CONTROL_AGENTS] = "it has no vehicles, cyclists or pedestrians",
        [DRIVE_CONTROL_EGO] = "it names no ego car",
        [DRIVE_CONTROL_TO_PREDICT] = "it names no tracks to predict",
    };
    if (map->header.spawn_drivers && config->control_mode != DRIVE_CONTROL_TO_PREDICT) {
        return "it has no logged traffic, and no clear lane of 25 m to spawn drivers on";
    }
    Verdict best = NOT_ASKED_FOR;
    for (int i = 0; i < map->header.count.objects && !map->header.spawn_drivers; i++) {
        Verdict verdict = judge(config, map, i, config->init_steps);
        best = verdict > best ? verdict : best;
    }
    return best == NOT_ASKED_FOR ? none_asked_for[config->control_mode]
           : best == NOT_VALID   ? "no candidate is valid at frame init_steps"
           : best == AT_GOAL     ? "every candidate starts within 2 m of its goal"
                                 : "every candidate with a distant goal is marked as expert";
}

static void add_actor(World *world, int *next, int object) {
    if (world->actors) {
        world->actors[*next].object = object;
        if (object >= 0) {
            world->simulated[object] = true;
        }
    }
    ++*next;
}

bool cast_world(const DriveConfig *config, const DrivePlan *plan, World *world) {
    const DriveMap *map = plan->map;
    Cast cast = cast_for(config, map, plan->seed, plan->whole);
    if (plan->rows < 1 || plan->rows > cast.drivers) {
        return false;
    }
    world->map = map;
    world->rows = plan->rows;
    world->spawned = cast.spawned;
    world->start_frame = cast.start_frame;
    world->state.rng = cast.rng;

    int row = 0, next_traffic = plan->rows;
    if (cast.spawned) {
        int room = spawn_capacity(config, map) - plan->rows;
        int traffic = config->idm ? min_i(config->traffic_per_world, room) : 0;
        while (row < plan->rows + traffic) {
            add_actor(world, &row, -1);
        }
        world->actor_count = row;
        return true;
    }
    // Rows go in file order, but where they run short, one is kept for the ego car.
    // Files that do not name it put it last.
    int ego = map->header.ego >= 0 ? map->header.ego : map->header.count.objects - 1;
    bool ego_to_come = judge(config, map, ego, cast.start_frame) == CONTROLLED;
    for (int i = 0; i < map->header.count.objects; i++) {
        const MapObject *object = &map->objects[i];
        bool on_wheels = object->type == DRIVE_VEHICLE || object->type == DRIVE_CYCLIST;
        ego_to_come &= i != ego;
        if (row + ego_to_come < plan->rows &&
            judge(config, map, i, cast.start_frame) == CONTROLLED) {
            add_actor(world, &row, i);
        } else if (config->idm && on_wheels && map->header.frames > 1 &&
                   !(object->flags & OBJECT_PARKED)) {
            add_actor(world, &next_traffic, i);
        }
    }
    world->actor_count = next_traffic;
    return true;
}

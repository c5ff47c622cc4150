// What the core says of itself: its statuses, figures, observations and actions.
#include "sim.h"

const char *drive_status_text(DriveStatus status) {
    static const char *const texts[] = {
        [DRIVE_OK] = "no error",
        [DRIVE_NO_MEMORY] = "out of memory",
        [DRIVE_NO_THREADS] = "the system refused to start num_threads threads",
        [DRIVE_MAP_TOO_LARGE] = ("the roads are too long or too tangled to index: crop the map, or "
                                 "take out lanes that lie on top of each other"),
        [DRIVE_MAP_OTHER_VERSION] = "the map has a layout version that this release cannot read",
        [DRIVE_MAP_DAMAGED] = "the map is damaged",
        [DRIVE_BAD_PLAN] = "the worlds do not fit their scenes or their rows",
        [DRIVE_BAD_ACTION] = "an action is out of range",
        [DRIVE_BAD_STATE] = "the stored state does not fit its worlds",
        [DRIVE_NOT_DRIVING] = "the row is masked, so it has no agent to change",
        [DRIVE_OFF_THE_MAP] = "the place is over 100 km from the map",
        [DRIVE_BAD_POLICY] = "the policy does not fit its settings or the simulation",
        [DRIVE_TOO_FAST] = "the plan would move the car at over 150 m/s",
        [DRIVE_NO_GOALS] = "the route task has no goal to set",
    };
    return texts[status];
}

#define NAME(constant, name) #name,
#define WEIGHT_NAME(constant, name) "reward_" #name,
#define RETURN_NAME(constant, name) "return_" #name,

const char *drive_term_name(int term) {
    static const char *const names[] = {DRIVE_TERMS(NAME)};
    return names[term];
}

const char *drive_parameter_name(int parameter) {
    static const char *const names[] = {DRIVE_TERMS(WEIGHT_NAME) DRIVE_VEHICLE_LIMITS(NAME)};
    return names[parameter];
}

const char *drive_stat_name(int stat) {
    static const char *const names[] = {DRIVE_STATS(NAME, RETURN_NAME)};
    return names[stat];
}

int drive_stat_count(const DriveConfig *config) {
    return config->task == DRIVE_ROUTE_TASK ? DRIVE_STAT_COUNT : DRIVE_STAT_DRIVING_SCORE;
}

const char *drive_event_name(int kind) {
    static const char *const names[] = {DRIVE_EVENT_KINDS(NAME)};
    return names[kind];
}

static BlockPlace place_block(Layout *layout, int repeats, int features) {
    BlockPlace place = {(int32_t)layout->size, repeats};
    layout->size += (size_t)(repeats * features);
    return place;
}

Layout layout_of(const DriveConfig *config) {
    Layout layout = {.ranges = config->parameters, .senses = (DriveSenses)config->observation};
#define X(block, name, kind, repeats) layout.name = place_block(&layout, repeats, block##_SIZE);
    OBSERVATION_BLOCKS(X)
#undef X
    if (config->observation == DRIVE_RASTER) {
        layout.raster =
            (RasterShape){config->raster_size, config->raster_span, config->raster_ahead};
    }
    int varying = 0;
    for (int i = 0; i < DRIVE_PARAMETER_COUNT; i++) {
        varying += config->parameters[i].varies;
    }
    layout.conditioning = place_block(&layout, varying, 1);
    return layout;
}

int drive_observation_size(const DriveConfig *config) {
    Layout layout = layout_of(config);
    return (int)(layout.raster.size ? row_bytes(&layout, false) : layout.size);
}

#define PLUS_SIZE(block, name, kind, repeats) +block##_SIZE
_Static_assert(RASTER_LAYER_COUNT + DRIVE_PARAMETER_COUNT OBSERVATION_BLOCKS(PLUS_SIZE) <=
                   DRIVE_MAX_FEATURES,
               "the list of features has to hold them all");

int drive_observation_features(const DriveConfig *config,
                               DriveFeature features[DRIVE_MAX_FEATURES]) {
    int count = 0;
#define LAYER(layer, sign)                                                                         \
    features[count++] = (DriveFeature){"picture", #layer, config->raster_size, false, 1, sign};
    if (config->observation == DRIVE_RASTER) {
        RASTER_LAYERS(LAYER)
    }
#define FEATURE(block, feature, scale, sign)                                                       \
    features[count++] = (DriveFeature){block_name, #feature, slots, by_ray, scale, sign};
#define X(block, name, kind, repeats)                                                              \
    if ((repeats) > 0) {                                                                           \
        const char *block_name = #name;                                                            \
        int slots = kind == PLAIN_BLOCK ? 0 : (repeats);                                           \
        bool by_ray = kind == RAY_BLOCK;                                                           \
        block##_FEATURES(FEATURE)                                                                  \
    }
    OBSERVATION_BLOCKS(X)
#undef X
    for (int i = 0; i < DRIVE_PARAMETER_COUNT; i++) {
        if (config->parameters[i].varies) {
            features[count++] =
                (DriveFeature){"conditioning", drive_parameter_name(i), 0, false, 1, +1};
        }
    }
    return count;
}

// Rays are 4 degrees apart ahead, and 15 to 18 behind the sides. Ray 15 points ahead, and the last
// one back.
float drive_ray_angle(int ray) {
    return angle_of(ray_direction(ray));
}

int drive_mirrored_ray(int ray) {
    return (2 * DRIVE_RAY_COUNT - 2 - ray) % DRIVE_RAY_COUNT;
}

const DriveActionAxis *drive_action_axes(const DriveConfig *config) {
    return action_axes(config);
}

// Damaged maps and saved states: each is either refused, or safe to step.
#define _POSIX_C_SOURCE 200809L
#include <math.h>
#include <unistd.h>

#include "driver.h"
#include "map/map.h"

#define WATCHDOG_SECONDS 60
#define ROWS 24
#define STEPS 12

static uint32_t hostile_word(uint64_t *random, uint32_t word, uint32_t neighbour) {
    static const int32_t ints[] = {0, 1, 2, -1, -2, 63, 64, 65, 4096, INT32_MAX, INT32_MIN};
    static const float floats[] = {-0.0f,  1e-40f, 1e-20f, 1e-3f, 1,     100,      1999, 2.4e5f,
                                   4.9e5f, 1e6f,   1e11f,  1e29f, 3e38f, INFINITY, NAN};
    float value = floats[below(random, COUNT(floats))];
    switch (below(random, 8)) {
    case 0:
        return (uint32_t)ints[below(random, COUNT(ints))];
    case 1:
        return word + (uint32_t)(below(random, 7) - 3);
    case 2:
        return word ^ 1u << below(random, 32);
    case 3:
        return neighbour;
    case 4:
        return (uint32_t)below(random, 40);
    default:
        memcpy(&word, &value, sizeof word);
        return word ^ (uint32_t)below(random, 2) << 31;
    }
}

// One word among many seldom matters, so the same field is often damaged in a run of entries.
static void damage(uint64_t *random, unsigned char *bytes, size_t entries, size_t entry_size) {
    size_t words = entries * entry_size / 4, stride = (entry_size + 3) / 4;
    if (!words) {
        return;
    }
    size_t at = (size_t)below(random, words), other = (size_t)below(random, words);
    size_t repeats = (size_t)1 << below(random, 14);
    at = repeats > entries ? at % stride : at;
    uint64_t choice = *random;
    for (; repeats-- && at < words; at += stride) {
        uint32_t word, neighbour;
        memcpy(&word, bytes + 4 * at, 4);
        memcpy(&neighbour, bytes + 4 * other, 4);
        *random = choice;
        word = hostile_word(random, word, neighbour);
        memcpy(bytes + 4 * at, &word, 4);
    }
}

// Cut short now and then. The copy is exact in size, so that a sanitizer sees an overrun.
static Bytes copy(uint64_t *random, Bytes bytes) {
    size_t size = below(random, 40) ? bytes.size : 1 + (size_t)below(random, bytes.size);
    return (Bytes){memcpy(malloc(size), bytes.data, size), size};
}

// Every array is as likely to be hit as any other, however small it is.
static void damage_map(uint64_t *random, Bytes bytes, const DriveMap *map) {
    struct {
        const void *start;
        size_t entries, entry_size;
    } arrays[] = {
#define X(type, name, floats) {map->name, (size_t)map->header.count.name, sizeof(type)},
        MAP_ARRAYS(X)
#undef X
    };
    int which = below(random, COUNT(arrays) + 2);
    if (which >= COUNT(arrays)) {
        damage(random, bytes.data, 1, sizeof(MapHeader));
        return;
    }
    const unsigned char *first = (const unsigned char *)map->objects - map_align(sizeof(MapHeader));
    size_t offset = (size_t)((const unsigned char *)arrays[which].start - first);
    damage(random, bytes.data + offset, arrays[which].entries, arrays[which].entry_size);
}

// Likewise every column, except that most of those are figures, which are hit less often.
static void damage_state(uint64_t *random, Bytes state, const Run *run) {
    DriveFields fields = drive_state_fields();
    int which = below(random, (size_t)below(random, (size_t)fields.count) + 1);
    for (int i = 0; i < which; i++) {
        state.data += drive_sim_column_size(run->sim, &fields.at[i]);
    }
    const DriveField *field = &fields.at[which];
    damage(random, state.data, drive_sim_column_size(run->sim, field) / field->size, field->size);
}

// What only a caller's request reaches: the rows' state, a jump, and another policy's observation.
static void look_and_change(Run *run, uint64_t *random) {
    double values[sizeof(DriveAgentState)][ROWS]; // more columns than fields, of the widest type
    void *columns[COUNT(values)];
    for (int i = 0; i < COUNT(values); i++) {
        columns[i] = values[i];
    }
    drive_sim_agents(run->sim, columns);
    double goal_y = run->config.task == DRIVE_ROUTE_TASK ? NAN : -40;
    DriveStateChange change = {below(random, ROWS), below(random, 300), NAN, 1, 20, NAN, goal_y};
    drive_sim_set_state(run->sim, &change, 1, &(size_t){0});
    DriveConfig other = make_variant(below(random, VARIANTS), ROWS, 1).config;
    float *observations = malloc(ROWS * (size_t)drive_observation_size(&other) * sizeof(float));
    REQUIRE(!drive_sim_observe(run->sim, &other, NULL, observations));
    free(observations);
}

static void step(Run *run, int steps) {
    while (steps--) {
        run_step(run);
        if (steps == STEPS / 2) {
            look_and_change(run, &run->random);
        }
    }
}

static Variant any_variant(uint64_t *random) {
    Variant variant = make_variant(below(random, VARIANTS), ROWS, 1);
    if (!below(random, 4)) {
        variant.config.task = DRIVE_ROUTE_TASK;
        variant.config.goal_behavior = DRIVE_REMOVE;
    }
    if (below(random, 2)) {
        variant.config.episode_length = STEPS - 2;
    }
    return variant;
}

static bool fuzz_map(const Maps *maps, uint64_t random) {
    int which = below(&random, (size_t)maps->count);
    Maps damaged = {.count = 1, .bytes = {copy(&random, maps->bytes[which])}};
    Bytes bytes = damaged.bytes[0];
    for (int i = below(&random, 3); i >= 0 && bytes.size == maps->bytes[which].size; i--) {
        damage_map(&random, bytes, maps->open[which]);
    }
    bool accepted = !drive_map_open(bytes.data, bytes.size, &damaged.open[0]);
    if (accepted) {
        Run run;
        Variant variant = any_variant(&random);
        DriveSimd simd = (DriveSimd)below(&random, 3);
        if (run_start(&run, variant, &damaged, simd, random)) {
            step(&run, STEPS);
        }
        run_end(&run);
        drive_map_close(damaged.open[0]);
    }
    free(bytes.data);
    return accepted;
}

static bool fuzz_state(const Maps *maps, uint64_t random) {
    Run run;
    Variant variant = any_variant(&random);
    DriveSimd simd = (DriveSimd)below(&random, 3);
    REQUIRE(run_start(&run, variant, maps, simd, random));
    step(&run, below(&random, 6));
    Bytes sound = run_save(&run), state = copy(&random, sound);
    for (int i = below(&random, 3); i >= 0 && state.size == sound.size; i--) {
        damage_state(&random, state, &run);
    }
    bool accepted = !run_load(&run, state);
    if (!accepted) {
        Bytes after = run_save(&run);
        REQUIRE(after.size == sound.size && !memcmp(after.data, sound.data, sound.size));
        free(after.data);
    }
    step(&run, accepted ? STEPS : 1);
    run_end(&run);
    free(sound.data);
    free(state.data);
    return accepted;
}

void fuzz(const Maps *maps, int first_case, int cases) {
    int accepted[2] = {0};
    for (int number = first_case; number < first_case + cases; number++) {
        printf("case %d\n", number);
        fflush(stdout);
        alarm(WATCHDOG_SECONDS);
        accepted[number % 2] += (number % 2 ? fuzz_state : fuzz_map)(maps, mix((uint64_t)number));
    }
    printf("accepted %d maps and %d states\n", accepted[0], accepted[1]);
}

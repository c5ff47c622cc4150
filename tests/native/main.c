//   driver build SCENE                         writes the scene's map
//   driver digest STEPS THREADS auto|avx2|baseline MAP...
//                                              prints the digest of a long run, and its totals
//   driver fuzz FIRST_CASE CASES MAP...
#include <inttypes.h>

#include "driver.h"

static Bytes read_file(const char *path) {
    FILE *file = fopen(path, "rb");
    REQUIRE(file && !fseek(file, 0, SEEK_END));
    size_t size = (size_t)ftell(file);
    Bytes bytes = {malloc(size), size};
    rewind(file);
    REQUIRE(fread(bytes.data, 1, size, file) == size && !fclose(file));
    return bytes;
}

static void change_settings(Run *run) {
    run->config.goal_radius = 4;
    for (int i = 0; i < DRIVE_PARAMETER_COUNT; i += 2) {
        run->config.parameters[i].value *= 1.25f;
        run->config.parameters[i].fixed = run->config.parameters[i].varies;
    }
    drive_sim_configure(run->sim, &run->config);
}

static void print_digest(const Maps *maps, int steps, int threads, DriveSimd simd) {
    uint64_t digest = 0;
    double totals[DRIVE_STAT_COUNT] = {0};
    const char *instruction_set = NULL;
    for (int variant = 0; variant < VARIANTS; variant++) {
        Run run;
        REQUIRE(run_start(&run, make_variant(variant, MAX_ROWS, threads), maps, simd, digest));
        for (int step = 1; step <= steps; step++) {
            run_step(&run);
            if (step == steps / 2) {
                change_settings(&run);
            }
            if (step % 47 == 0) {
                Bytes state = run_save(&run);
                run_hash(&run, state.data, state.size);
                REQUIRE(!run_load(&run, state));
                free(state.data);
            }
        }
        for (int stat = 0; stat < DRIVE_STAT_COUNT; stat++) {
            totals[stat] += run.totals[stat];
        }
        digest = mix(digest + run.digest);
        instruction_set = drive_sim_instruction_set(run.sim);
        run_end(&run);
    }
    printf("digest %016" PRIx64 "\nsimd %s\n", digest, instruction_set);
    for (int stat = 0; stat < DRIVE_STAT_COUNT; stat++) {
        printf("%s %g\n", drive_stat_name(stat), totals[stat]);
    }
}

int main(int count, char **words) {
    if (count == 3 && !strcmp(words[1], "build")) {
        Bytes dump = read_file(words[2]), map = build_dumped_scene(dump);
        REQUIRE(fwrite(map.data, 1, map.size, stdout) == map.size);
        free(dump.data);
        free(map.data);
        return 0;
    }
    int first_map = count > 1 && !strcmp(words[1], "fuzz") ? 4 : 5;
    REQUIRE(count > first_map && count - first_map <= MAX_MAPS);
    Maps maps = {.count = count - first_map};
    for (int i = 0; i < maps.count; i++) {
        maps.bytes[i] = read_file(words[first_map + i]);
        REQUIRE(!drive_map_open(maps.bytes[i].data, maps.bytes[i].size, &maps.open[i]));
    }
    if (!strcmp(words[1], "fuzz")) {
        fuzz(&maps, atoi(words[2]), atoi(words[3]));
    } else {
        REQUIRE(!strcmp(words[1], "digest"));
        DriveSimd simd = !strcmp(words[4], "baseline") ? DRIVE_SIMD_BASELINE
                         : !strcmp(words[4], "avx2")   ? DRIVE_SIMD_AVX2
                                                       : DRIVE_SIMD_AUTO;
        print_digest(&maps, atoi(words[2]), atoi(words[3]), simd);
    }
    for (int i = 0; i < maps.count; i++) {
        drive_map_close(maps.open[i]);
        free(maps.bytes[i].data);
    }
    return 0;
}

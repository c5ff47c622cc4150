// What this processor can run, and what suits it.
#include "sim.h"

#ifdef __x86_64__
#include <cpuid.h>
#include <pthread.h>

static bool has_f16c;

// Clang before 19 has no name for F16C in its own test.
static void ask_for_f16c(void) {
    unsigned a, b, features = 0, d;
    __get_cpuid(1, &a, &b, &features, &d);
    has_f16c = features & bit_F16C;
}

static bool has_avx2(void) {
    static pthread_once_t asked = PTHREAD_ONCE_INIT; // In a virtual machine, asking takes 50 us.
    pthread_once(&asked, ask_for_f16c);
    return has_f16c && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
           __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("popcnt");
}

static bool has_avx512(void) {
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
}

const Kernel *kernel_for(DriveSimd simd) {
    if (simd == DRIVE_SIMD_BASELINE || !has_avx2()) {
        return &drive_baseline_kernel;
    }
    return simd == DRIVE_SIMD_AUTO && has_avx512() ? &drive_avx512_kernel : &drive_avx2_kernel;
}

// AVX-512 tells Zen 4 and later from AMD's earlier processors. They can wait for more lines at
// once.
Fetching best_fetching(void) {
    bool amd = __builtin_cpu_is("amd");
    return (Fetching){.once = amd && !has_avx512(), .bursts = amd && has_avx512() ? 2 : 1};
}

#else

const Kernel *kernel_for(DriveSimd simd) {
    (void)simd;
    return &drive_baseline_kernel;
}

Fetching best_fetching(void) {
    return (Fetching){.once = false, .bursts = 1};
}

#endif

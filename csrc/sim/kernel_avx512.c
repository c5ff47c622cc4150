// The kernel for x86 processors with AVX-512, chosen at run time. Such a processor can fuse a
// multiplication with an addition, so only -ffp-contract=off keeps the results the same.
#include <math.h>
#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>

#ifdef __clang__
#pragma clang attribute push(                                                                      \
    __attribute__((target("avx512f,avx512vl,avx512dq,avx512bw,f16c,bmi,bmi2,popcnt"))),            \
    apply_to = function)
#else
#pragma GCC target(                                                                                \
    "avx512f,avx512vl,avx512dq,avx512bw,f16c,bmi,bmi2,popcnt,prefer-vector-width=256")
#endif

#define DRIVE_AVX2
#define DRIVE_AVX512
#define KERNEL drive_avx512_kernel
#define KERNEL_NAME "avx512"
#include "../kernel/stages.h"

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif

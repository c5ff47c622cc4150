// The kernel for x86 processors with AVX2, chosen at run time. FMA stays off: it rounds otherwise.
#include <math.h>
#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,f16c,bmi,bmi2,popcnt"))),                 \
                             apply_to = function)
#else
#pragma GCC target("avx2,f16c,bmi,bmi2,popcnt")
#endif

#define DRIVE_AVX2
#define KERNEL drive_avx2_kernel
#define KERNEL_NAME "avx2"
#include "../kernel/stages.h"

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif

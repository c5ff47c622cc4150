// The kernel for AVX-512 on a processor that has only AVX2. Each instruction that it asks for is
// spelled out here, element by element, and the compiler splits the other 16-wide operations.
#include <immintrin.h>
#include <math.h>
#include <stdint.h>

typedef int32_t Ints __attribute__((vector_size(64)));
typedef uint32_t Words __attribute__((vector_size(64)));
typedef uint16_t Shorts __attribute__((vector_size(32)));

// A vector of 16, and a mask of 16, from an expression in the element `e`.
#define EACH(Type, element)                                                                        \
    Type result;                                                                                   \
    for (int e = 0; e < 16; e++) {                                                                 \
        result[e] = element;                                                                       \
    }
#define BITS(condition)                                                                            \
    __mmask16 result = 0;                                                                          \
    for (int e = 0; e < 16; e++) {                                                                 \
        result |= (condition) << e;                                                                \
    }
#define FLOATS(name, parameters, element)                                                          \
    static __m512 name parameters {                                                                \
        EACH(__m512, element) return result;                                                       \
    }
#define INTS(name, parameters, element)                                                            \
    static __m512i name parameters {                                                               \
        EACH(Ints, element) return (__m512i)result;                                                \
    }
#define MASK(name, parameters, condition)                                                          \
    static __mmask16 name parameters {                                                             \
        BITS(condition) return result;                                                             \
    }

FLOATS(set1_ps, (float v), v)
FLOATS(min_ps, (__m512 a, __m512 b), a[e] < b[e] ? a[e] : b[e])
FLOATS(max_ps, (__m512 a, __m512 b), a[e] > b[e] ? a[e] : b[e])
FLOATS(sqrt_ps, (__m512 v), sqrtf(v[e]))
FLOATS(maskz_mov_ps, (__mmask16 k, __m512 v), k >> e & 1 ? v[e] : 0)
FLOATS(mask_blend_ps, (__mmask16 k, __m512 a, __m512 b), k >> e & 1 ? b[e] : a[e])
FLOATS(permute_ps, (__m512 v, int order), v[e / 4 * 4 + (order >> e % 4 * 2 & 3)])
FLOATS(castps256_ps512, (__m256 v), e < 8 ? v[e] : NAN)
FLOATS(insertf32x8, (__m512 v, __m256 half, int which), e / 8 == which ? half[e % 8] : v[e])
INTS(set1_epi32, (int v), v)
INTS(mask_sub_epi32, (__m512i rest, __mmask16 k, __m512i a, __m512i b),
     k >> e & 1 ? ((Ints)a)[e] - ((Ints)b)[e] : ((Ints)rest)[e])
INTS(rolv_epi32, (__m512i v, __m512i by),
     ((Words)v)[e] << (((Words)by)[e] & 31) | ((Words)v)[e] >> (-((Words)by)[e] & 31))
MASK(cmp_ps_mask, (__m512 a, __m512 b, int test), test == _CMP_LT_OS && a[e] < b[e])
MASK(cmplt_epi32_mask, (__m512i a, __m512i b), ((Ints)a)[e] < ((Ints)b)[e])
MASK(mask_cmpneq_epi32_mask, (__mmask16 k, __m512i a, __m512i b),
     k >> e & 1 && ((Ints)a)[e] != ((Ints)b)[e])
MASK(test_epi32_mask, (__m512i a, __m512i b), (((Ints)a)[e] & ((Ints)b)[e]) != 0)
MASK(test_epi16_mask, (__m256i a, __m256i b), (((Shorts)a)[e] & ((Shorts)b)[e]) != 0)

static __m512 mask_compress_ps(__m512 rest, __mmask16 k, __m512 v) {
    for (int e = 0, count = 0; e < 16; e++) {
        if (k >> e & 1) {
            rest[count++] = v[e];
        }
    }
    return rest;
}

static __m256i maskz_cvtps_ph(__mmask16 k, __m512 v) {
    EACH(Shorts, k >> e & 1 ? _cvtss_sh(v[e], _MM_FROUND_TO_NEAREST_INT) : 0)
    return (__m256i)result;
}

#define _mm512_set1_ps set1_ps
#define _mm512_min_ps min_ps
#define _mm512_max_ps max_ps
#define _mm512_sqrt_ps sqrt_ps
#define _mm512_maskz_mov_ps maskz_mov_ps
#define _mm512_mask_blend_ps mask_blend_ps
#define _mm512_permute_ps permute_ps
#define _mm512_castps256_ps512 castps256_ps512
#define _mm512_insertf32x8 insertf32x8
#define _mm512_set1_epi32 set1_epi32
#define _mm512_mask_sub_epi32 mask_sub_epi32
#define _mm512_rolv_epi32 rolv_epi32
#define _mm512_cmp_ps_mask cmp_ps_mask
#define _mm512_cmplt_epi32_mask cmplt_epi32_mask
#define _mm512_mask_cmpneq_epi32_mask mask_cmpneq_epi32_mask
#define _mm512_test_epi32_mask test_epi32_mask
#define _mm512_mask_compress_ps mask_compress_ps
#define _mm512_maskz_cvtps_ph(k, v, rounding) maskz_cvtps_ph(k, v)
#define _mm256_test_epi16_mask test_epi16_mask

#define DRIVE_AVX2
#define DRIVE_AVX512
#define KERNEL drive_avx512_kernel
#define KERNEL_NAME "emulated"
#include "kernel/stages.h"

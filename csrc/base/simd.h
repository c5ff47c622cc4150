// Eight floats at a time. Arithmetic uses the compilers' vector extensions; the few operations
// that those lower badly are spelled out for AVX2 and, in halves, for everything else.
// Every element gets the same bits on every target: nothing here sums or approximates.
#pragma once

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__SSE2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define VECTOR_WIDTH 8      // the elements of a Wide
#define MAX_VECTOR_WIDTH 16 // of a Broad in any kernel, which is what lists leave room for
#define COUNT(array) (int)(sizeof(array) / sizeof *(array))
#ifndef INLINE // Builds that only check results leave inlining to the compiler, which is quicker.
#define INLINE static inline __attribute__((always_inline))
#endif
// For what is seldom needed. Inlined, it would take the registers of the loop around it.
#define RARE static __attribute__((noinline, unused))

typedef float Wide __attribute__((vector_size(32)));
typedef int32_t WideInt __attribute__((vector_size(32))); // as a mask: all bits set, or none

#ifndef DRIVE_AVX2
typedef float Half __attribute__((vector_size(16)));
typedef int32_t HalfInt __attribute__((vector_size(16)));
typedef union Halves {
    Wide whole;
    Half part[2];
} Halves;
#endif

// Without AVX, GCC spreads a float over eight through memory, which stalls. It does so as well for
// a float that meets a Wide in an expression, so inner loops call this.
INLINE Wide wide(float v) {
#ifdef DRIVE_AVX2
    return (Wide){v, v, v, v, v, v, v, v};
#else
    Half half = {v, v, v, v};
    return (Halves){.part = {half, half}}.whole;
#endif
}

INLINE WideInt wide_int(int32_t v) {
    return (WideInt){v, v, v, v, v, v, v, v};
}

typedef float LooseWide __attribute__((vector_size(32), aligned(4), may_alias));

INLINE Wide wide_load(const void *from) {
    return *(const LooseWide *)from;
}

INLINE void wide_store(void *to, Wide v) {
    *(LooseWide *)to = v;
}

INLINE Wide wide_abs(Wide v) {
    return (Wide)((WideInt)v & wide_int(INT32_MAX));
}

INLINE Wide wide_keep(WideInt mask, Wide v) {
    return (Wide)(mask & (WideInt)v);
}

#define WIDE_INDICES ((WideInt){0, 1, 2, 3, 4, 5, 6, 7})

#ifdef DRIVE_AVX2

INLINE WideInt wide_less(Wide a, Wide b) {
    return a < b;
}

INLINE WideInt wide_int_less(WideInt a, WideInt b) {
    return a < b;
}

INLINE WideInt wide_int_equal(WideInt a, WideInt b) {
    return a == b;
}

INLINE WideInt wide_unless(WideInt barred, WideInt mask) {
    return (WideInt)_mm256_andnot_ps((Wide)barred, (Wide)mask);
}

INLINE Wide wide_min(Wide a, Wide b) {
    return _mm256_min_ps(a, b);
}

INLINE Wide wide_max(Wide a, Wide b) {
    return _mm256_max_ps(a, b);
}

INLINE Wide wide_select(WideInt mask, Wide yes, Wide no) {
    return _mm256_blendv_ps(no, yes, (Wide)mask);
}

INLINE unsigned wide_bits(WideInt mask) {
    return (unsigned)_mm256_movemask_ps((Wide)mask);
}

INLINE Wide wide_swap_pairs(Wide v) {
    return _mm256_permute_ps(v, 0xB1);
}

INLINE Wide wide_pick(Wide v, WideInt elements) {
    return _mm256_permutevar8x32_ps(v, (__m256i)elements);
}

INLINE Wide wide_sqrt(Wide v) {
    return _mm256_sqrt_ps(v);
}

INLINE unsigned count_bits(unsigned bits) {
    return (unsigned)__builtin_popcount(bits);
}

// Transposes the 4 x 4 matrices in the low and in the high halves.
INLINE void transpose_halves(Wide v[4]) {
    Wide low_01 = _mm256_shuffle_ps(v[0], v[1], 0x44),
         high_01 = _mm256_shuffle_ps(v[0], v[1], 0xEE);
    Wide low_23 = _mm256_shuffle_ps(v[2], v[3], 0x44),
         high_23 = _mm256_shuffle_ps(v[2], v[3], 0xEE);
    v[0] = _mm256_shuffle_ps(low_01, low_23, 0x88);
    v[1] = _mm256_shuffle_ps(low_01, low_23, 0xDD);
    v[2] = _mm256_shuffle_ps(high_01, high_23, 0x88);
    v[3] = _mm256_shuffle_ps(high_01, high_23, 0xDD);
}

INLINE Wide load_halves(const void *low, const void *high) {
    return _mm256_insertf128_ps(_mm256_castps128_ps256(_mm_loadu_ps(low)), _mm_loadu_ps(high), 1);
}

INLINE void store_halves(void *low, void *high, Wide v) {
    _mm_storeu_ps(low, _mm256_castps256_ps128(v));
    _mm_storeu_ps(high, _mm256_extractf128_ps(v, 1));
}

#else

#define BY_HALVES(operation, a, b)                                                                 \
    ((Halves){.part = {operation((Halves){a}.part[0], (Halves){b}.part[0]),                        \
                       operation((Halves){a}.part[1], (Halves){b}.part[1])}}                       \
         .whole)

INLINE Half half_less(Half a, Half b) {
    return (Half)(a < b);
}

INLINE Half half_int_less(Half a, Half b) {
    return (Half)((HalfInt)a < (HalfInt)b);
}

INLINE Half half_int_equal(Half a, Half b) {
    return (Half)((HalfInt)a == (HalfInt)b);
}

// Both give `b` for equal or unordered values, as x86 does and Arm's own instructions do not.
INLINE Half half_min(Half a, Half b) {
#ifdef __SSE2__
    return _mm_min_ps(a, b);
#else
    return (Half)(((a < b) & (HalfInt)a) | (~(a < b) & (HalfInt)b));
#endif
}

INLINE Half half_max(Half a, Half b) {
#ifdef __SSE2__
    return _mm_max_ps(a, b);
#else
    return (Half)(((a > b) & (HalfInt)a) | (~(a > b) & (HalfInt)b));
#endif
}

INLINE unsigned half_bits(Half mask) {
#if defined(__SSE2__)
    return (unsigned)_mm_movemask_ps(mask);
#elif defined(__aarch64__)
    return (unsigned)vaddvq_s32((int32x4_t)((HalfInt)mask & (HalfInt){1, 2, 4, 8}));
#else
    HalfInt bits = (HalfInt)mask & (HalfInt){1, 2, 4, 8};
    return (unsigned)(bits[0] | bits[1] | bits[2] | bits[3]);
#endif
}

INLINE Half half_swap_pairs(Half v, Half unused) {
    (void)unused;
    return (Half){v[1], v[0], v[3], v[2]};
}

INLINE WideInt wide_less(Wide a, Wide b) {
    return (WideInt)BY_HALVES(half_less, a, b);
}

INLINE WideInt wide_int_less(WideInt a, WideInt b) {
    return (WideInt)BY_HALVES(half_int_less, (Wide)a, (Wide)b);
}

INLINE WideInt wide_int_equal(WideInt a, WideInt b) {
    return (WideInt)BY_HALVES(half_int_equal, (Wide)a, (Wide)b);
}

INLINE WideInt wide_unless(WideInt barred, WideInt mask) {
    return ~barred & mask;
}

INLINE Wide wide_min(Wide a, Wide b) {
    return BY_HALVES(half_min, a, b);
}

INLINE Wide wide_max(Wide a, Wide b) {
    return BY_HALVES(half_max, a, b);
}

INLINE Wide wide_select(WideInt mask, Wide yes, Wide no) {
    return (Wide)((mask & (WideInt)yes) | (~mask & (WideInt)no));
}

INLINE unsigned wide_bits(WideInt mask) {
    Halves halves = {(Wide)mask};
    return half_bits(halves.part[0]) | half_bits(halves.part[1]) << 4;
}

INLINE Wide wide_swap_pairs(Wide v) {
    return BY_HALVES(half_swap_pairs, v, v);
}

INLINE Wide wide_pick(Wide v, WideInt elements) {
    return (Wide){v[elements[0]], v[elements[1]], v[elements[2]], v[elements[3]],
                  v[elements[4]], v[elements[5]], v[elements[6]], v[elements[7]]};
}

INLINE Half half_sqrt(Half v, Half unused) {
    (void)unused;
#if defined(__SSE2__)
    return _mm_sqrt_ps(v);
#else
    return (Half){sqrtf(v[0]), sqrtf(v[1]), sqrtf(v[2]), sqrtf(v[3])};
#endif
}

INLINE Wide wide_sqrt(Wide v) {
    return BY_HALVES(half_sqrt, v, v);
}

INLINE unsigned count_bits(unsigned bits) {
    const uint64_t by_nibble = 0x4332322132212110;
    return (unsigned)((by_nibble >> 4 * (bits & 15) & 15) + (by_nibble >> 4 * (bits >> 4) & 15));
}

INLINE Half half_lows(Half a, Half b) {
    return (Half){a[0], b[0], a[1], b[1]};
}

INLINE Half half_highs(Half a, Half b) {
    return (Half){a[2], b[2], a[3], b[3]};
}

INLINE void transpose_halves(Wide v[4]) {
    Wide low_02 = BY_HALVES(half_lows, v[0], v[2]), high_02 = BY_HALVES(half_highs, v[0], v[2]);
    Wide low_13 = BY_HALVES(half_lows, v[1], v[3]), high_13 = BY_HALVES(half_highs, v[1], v[3]);
    v[0] = BY_HALVES(half_lows, low_02, low_13);
    v[1] = BY_HALVES(half_highs, low_02, low_13);
    v[2] = BY_HALVES(half_lows, high_02, high_13);
    v[3] = BY_HALVES(half_highs, high_02, high_13);
}

INLINE Wide load_halves(const void *low, const void *high) {
    Halves halves;
    memcpy(&halves.part[0], low, sizeof(Half));
    memcpy(&halves.part[1], high, sizeof(Half));
    return halves.whole;
}

INLINE void store_halves(void *low, void *high, Wide v) {
    Halves halves = {v};
    memcpy(low, &halves.part[0], sizeof(Half));
    memcpy(high, &halves.part[1], sizeof(Half));
}

#endif

INLINE Wide wide_between(Wide v, Wide low, Wide high) {
    return wide_min(wide_max(v, low), high);
}

INLINE Wide wide_clamp(Wide v, float low, float high) {
    return wide_between(v, wide(low), wide(high));
}

INLINE float wide_largest(Wide v) {
    v = wide_max(v, (Wide){v[4], v[5], v[6], v[7], v[0], v[1], v[2], v[3]});
    v = wide_max(v, (Wide){v[2], v[3], v[0], v[1], v[6], v[7], v[4], v[5]});
    return wide_max(v, wide_swap_pairs(v))[0];
}

// Four floats that lie `offset` bytes into each of eight records, as a vector for each float.
INLINE void load_fields(void *const records[VECTOR_WIDTH], size_t offset, Wide fields[4]) {
    for (int i = 0; i < 4; i++) {
        fields[i] = load_halves((char *)records[i] + offset, (char *)records[i + 4] + offset);
    }
    transpose_halves(fields);
}

INLINE void store_fields(void *const records[VECTOR_WIDTH], size_t offset, const Wide fields[4]) {
    Wide rows[4] = {fields[0], fields[1], fields[2], fields[3]};
    transpose_halves(rows);
    for (int i = 0; i < 4; i++) {
        store_halves((char *)records[i] + offset, (char *)records[i + 4] + offset, rows[i]);
    }
}

// Visits the set bits of a mask of up to 64, lowest first.
#define FOR_EACH_BIT(bit, mask)                                                                    \
    for (uint64_t bit##_rest = (mask), bit;                                                        \
         bit##_rest && (bit = (unsigned)__builtin_ctzll(bit##_rest), 1);                           \
         bit##_rest &= bit##_rest - 1)

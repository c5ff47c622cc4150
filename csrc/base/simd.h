// Eight floats at a time. Arithmetic uses the compilers' vector extensions; the few operations
// that those lower badly are spelled out for AVX2 and, in halves, for everything else.
// Every lane gets the same bits on every target: nothing here sums or approximates.
#pragma once

#include <stdint.h>
#include <string.h>

#if defined(__SSE2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define LANES 8
#define INLINE static inline __attribute__((always_inline))

typedef float Wide __attribute__((vector_size(32)));
typedef int32_t WideInt __attribute__((vector_size(32))); // as a mask: all bits set, or none

INLINE Wide wide(float v) {
    return (Wide){v, v, v, v, v, v, v, v};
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

#ifdef DRIVE_AVX2

INLINE WideInt wide_less(Wide a, Wide b) {
    return a < b;
}

INLINE WideInt wide_int_less(WideInt a, WideInt b) {
    return a < b;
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

INLINE Wide wide_pick(Wide v, WideInt lanes) {
    return _mm256_permutevar8x32_ps(v, (__m256i)lanes);
}

#else

typedef float Half __attribute__((vector_size(16)));
typedef int32_t HalfInt __attribute__((vector_size(16)));
typedef union Halves {
    Wide whole;
    Half part[2];
} Halves;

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

INLINE Wide wide_pick(Wide v, WideInt lanes) {
    return (Wide){v[lanes[0]], v[lanes[1]], v[lanes[2]], v[lanes[3]],
                  v[lanes[4]], v[lanes[5]], v[lanes[6]], v[lanes[7]]};
}

#endif

INLINE Wide wide_clamp(Wide v, float low, float high) {
    return wide_min(wide_max(v, wide(low)), wide(high));
}

// Visits the set bits of a lane mask, lowest first.
#define FOR_EACH_LANE(lane, mask)                                                                  \
    for (unsigned lane##_bits = (mask), lane;                                                      \
         lane##_bits && (lane = (unsigned)__builtin_ctz(lane##_bits), 1);                          \
         lane##_bits &= lane##_bits - 1)

// Visits the set bits of `count` lane masks, stored a byte each and followed by 7 zero bytes.
#define FOR_EACH_SET(index, masks, count)                                                          \
    for (int index##_at = 0, index; index##_at < (count); index##_at += 8)                         \
        for (uint64_t index##_bits = load_masks((masks) + index##_at);                             \
             index##_bits && (index = index##_at * LANES + __builtin_ctzll(index##_bits), 1);      \
             index##_bits &= index##_bits - 1)

INLINE uint64_t load_masks(const uint8_t *masks) {
    uint64_t bits;
    memcpy(&bits, masks, sizeof bits);
    return bits;
}

INLINE void end_masks(uint8_t *masks, int count) {
    memset(masks + count, 0, 8);
}

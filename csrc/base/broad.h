// As many floats at a time as a register holds: sixteen with AVX-512, and otherwise a Wide.
//
// Maps are laid out for a Wide, so a Broad is made of WIDES of those. A mask is what a comparison
// gives: `&` and `|` combine masks, and only the functions here apply them.
#pragma once

#include "wide_geometry.h"

#ifdef DRIVE_AVX512

#define BROAD_WIDTH 16
typedef float Broad __attribute__((vector_size(64)));
typedef int32_t BroadInt __attribute__((vector_size(64)));
typedef __mmask16 BroadMask;

#define BROAD_INDICES ((BroadInt){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15})

INLINE Broad broad(float v) {
    return _mm512_set1_ps(v);
}

INLINE BroadInt broad_int(int32_t v) {
    return (BroadInt)_mm512_set1_epi32(v);
}

INLINE Broad broad_of(const Wide parts[2]) {
    return _mm512_insertf32x8(_mm512_castps256_ps512(parts[0]), parts[1], 1);
}

INLINE BroadMask broad_less(Broad a, Broad b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_LT_OS);
}

INLINE BroadMask broad_int_less(BroadInt a, BroadInt b) {
    return _mm512_cmplt_epi32_mask((__m512i)a, (__m512i)b);
}

// Those of a mask in which `a` and `b` differ.
INLINE BroadMask broad_and_unequal(BroadMask mask, BroadInt a, BroadInt b) {
    return _mm512_mask_cmpneq_epi32_mask(mask, (__m512i)a, (__m512i)b);
}

INLINE unsigned broad_bits(BroadMask mask) {
    return mask;
}

INLINE Broad broad_keep(BroadMask mask, Broad v) {
    return _mm512_maskz_mov_ps(mask, v);
}

INLINE Broad broad_select(BroadMask mask, Broad yes, Broad no) {
    return _mm512_mask_blend_ps(mask, no, yes);
}

// Adds 1 where the mask is set.
INLINE BroadInt broad_count(BroadInt counts, BroadMask mask) {
    return (BroadInt)_mm512_mask_sub_epi32((__m512i)counts, mask, (__m512i)counts,
                                           _mm512_set1_epi32(-1));
}

INLINE Broad broad_min(Broad a, Broad b) {
    return _mm512_min_ps(a, b);
}

INLINE Broad broad_max(Broad a, Broad b) {
    return _mm512_max_ps(a, b);
}

INLINE Broad broad_sqrt(Broad v) {
    return _mm512_sqrt_ps(v);
}

INLINE Broad broad_swap_pairs(Broad v) {
    return _mm512_permute_ps(v, 0xB1);
}

#else

#define BROAD_WIDTH VECTOR_WIDTH
typedef Wide Broad;
typedef WideInt BroadInt;
typedef WideInt BroadMask;

#define BROAD_INDICES WIDE_INDICES
#define broad wide
#define broad_int wide_int
#define broad_less wide_less
#define broad_int_less wide_int_less
#define broad_bits wide_bits
#define broad_keep wide_keep
#define broad_select wide_select
#define broad_min wide_min
#define broad_max wide_max
#define broad_sqrt wide_sqrt
#define broad_swap_pairs wide_swap_pairs

INLINE Broad broad_of(const Wide parts[1]) {
    return parts[0];
}

INLINE BroadMask broad_and_unequal(BroadMask mask, BroadInt a, BroadInt b) {
    return wide_unless(wide_int_equal(a, b), mask);
}

INLINE BroadInt broad_count(BroadInt counts, BroadMask mask) {
    return counts - mask;
}

#endif

#define WIDES (BROAD_WIDTH / VECTOR_WIDTH)

typedef uint32_t BroadUnsigned __attribute__((vector_size(sizeof(Broad))));
typedef float LooseBroad __attribute__((vector_size(sizeof(Broad)), aligned(4), may_alias));

INLINE Broad broad_load(const void *from) {
    return *(const LooseBroad *)from;
}

INLINE void broad_store(void *to, Broad v) {
    *(LooseBroad *)to = v;
}

// The Wide that lies `offset` bytes into each of some records.
INLINE Broad broad_gather(const void *const records[WIDES], size_t offset) {
    Wide parts[WIDES];
    for (int part = 0; part < WIDES; part++) {
        parts[part] = wide_load((const char *)records[part] + offset);
    }
    return broad_of(parts);
}

INLINE Broad broad_repeat(Wide v) {
    Wide parts[] = {v, v};
    return broad_of(parts);
}

INLINE Broad broad_of_ints(BroadInt v) {
    return __builtin_convertvector(v, Broad);
}

INLINE Broad broad_abs(Broad v) {
    return (Broad)((BroadInt)v & broad_int(INT32_MAX));
}

// Negates `v` where `sign` is negative.
INLINE Broad broad_flip(Broad v, Broad sign) {
    return (Broad)((BroadInt)v ^ ((BroadInt)sign & broad_int(INT32_MIN)));
}

INLINE Broad broad_clamp(Broad v, float low, float high) {
    return broad_min(broad_max(v, broad(low)), broad(high));
}

// As load_fields(), for a record in each element.
INLINE void broad_load_fields(void *const records[BROAD_WIDTH], size_t offset, Broad fields[4]) {
    Wide loaded[WIDES][4];
    for (int part = 0; part < WIDES; part++) {
        load_fields(records + part * VECTOR_WIDTH, offset, loaded[part]);
    }
    for (int field = 0; field < 4; field++) {
        Wide parts[] = {loaded[0][field], loaded[WIDES - 1][field]};
        fields[field] = broad_of(parts);
    }
}

DEFINE_VECS(BroadVecs, broad_vecs, Broad, broad)

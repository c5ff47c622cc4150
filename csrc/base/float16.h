// Rounding floats to IEEE 754's 16-bit ones: to the nearest, and from halfway to the even one.
#pragma once

#include "broad.h"

typedef uint16_t Float16;
typedef Float16 WideFloat16 __attribute__((vector_size(VECTOR_WIDTH * sizeof(Float16))));

INLINE WideFloat16 wide_to_float16(Wide v) {
#ifdef DRIVE_AVX2
    return (WideFloat16)_mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT);
#else
    const int dropped = 23 - 10, bias = 127 - 15;     // bits of the fractions, and of the exponents
    Wide size = wide_min(wide_abs(v), wide(0x1p16f)); // which rounds to infinity
    // Adding just under half of the last place, and the rest if that place is odd, rounds to even.
    WideInt bits = (WideInt)size, odd = bits >> dropped & 1;
    WideInt normal = (bits - (bias << 23) + ((1 << (dropped - 1)) - 1) + odd) >> dropped;
    // Small ones are multiples of 2^-24, as floats just above 0.5 are. So the addition rounds.
    WideInt small = (WideInt)(size + 0.5f) - (WideInt)wide(0.5f);
    bits = (WideInt)wide_select(wide_less(size, wide(0x1p-14f)), (Wide)small, (Wide)normal);
    return __builtin_convertvector(bits | ((WideInt)v >> 16 & 0x8000), WideFloat16);
#endif
}

INLINE void wide_store_float16(Float16 *to, Wide v) {
    WideFloat16 rounded = wide_to_float16(v);
    memcpy(to, &rounded, sizeof rounded);
}

INLINE void broad_store_float16(Float16 *to, Broad v) {
#ifdef DRIVE_AVX512
    __m256i rounded = _mm512_maskz_cvtps_ph(0xFFFF, v, _MM_FROUND_TO_NEAREST_INT);
    memcpy(to, &rounded, sizeof rounded);
#else
    wide_store_float16(to, v);
#endif
}

// Rounds the entries from `first` up to `end`. Its last vector ends there, and so may begin before
// `first`: `end` is at least BROAD_WIDTH.
INLINE void round_to_float16(Float16 *to, const float *from, size_t first, size_t end) {
    size_t last = end - BROAD_WIDTH;
    for (size_t i = first; i < last; i += BROAD_WIDTH) {
        broad_store_float16(to + i, broad_load(from + i));
    }
    broad_store_float16(to + last, broad_load(from + last));
}

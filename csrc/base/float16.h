// Rounding floats to IEEE 754's 16-bit ones: to the nearest, and from halfway to the even one.
#pragma once

#include "broad.h"

typedef uint16_t Float16;
typedef Float16 BroadFloat16 __attribute__((vector_size(BROAD_WIDTH * sizeof(Float16))));

INLINE BroadFloat16 broad_to_float16(Broad v) {
#if defined(DRIVE_AVX512)
    return (BroadFloat16)_mm512_maskz_cvtps_ph(0xFFFF, v, _MM_FROUND_TO_NEAREST_INT);
#elif defined(DRIVE_AVX2)
    return (BroadFloat16)_mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT);
#else
    const int dropped = 23 - 10, bias = 127 - 15;     // bits of the fractions, and of the exponents
    Wide size = wide_min(wide_abs(v), wide(0x1p16f)); // which rounds to infinity
    // Adding just under half of the last place, and the rest if that place is odd, rounds to even.
    WideInt bits = (WideInt)size, odd = bits >> dropped & 1;
    WideInt normal = (bits - (bias << 23) + ((1 << (dropped - 1)) - 1) + odd) >> dropped;
    // Small ones are multiples of 2^-24, as floats just above 0.5 are. So the addition rounds.
    WideInt small = (WideInt)(size + 0.5f) - (WideInt)wide(0.5f);
    bits = (WideInt)wide_select(wide_less(size, wide(0x1p-14f)), (Wide)small, (Wide)normal);
    return __builtin_convertvector(bits | ((WideInt)v >> 16 & 0x8000), BroadFloat16);
#endif
}

// `count` is at least BROAD_WIDTH, since the last vector overlaps the one before it.
INLINE void store_float16(Float16 *to, const float *from, size_t count) {
    size_t last = count - BROAD_WIDTH;
#pragma GCC unroll 4
    for (size_t i = 0; i < last; i += BROAD_WIDTH) {
        BroadFloat16 rounded = broad_to_float16(broad_load(from + i));
        memcpy(to + i, &rounded, sizeof rounded);
    }
    BroadFloat16 rounded = broad_to_float16(broad_load(from + last));
    memcpy(to + last, &rounded, sizeof rounded);
}

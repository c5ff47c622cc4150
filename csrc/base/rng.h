// SplitMix64: one word of state, so that every world and route can own a generator.
#pragma once

#include <stdint.h>

typedef struct Rng {
    uint64_t state;
} __attribute__((packed, aligned(4))) Rng; // so that it leaves no padding among stored fields

static inline uint64_t rng_next(Rng *rng) {
    uint64_t z = rng->state += 0x9E3779B97F4A7C15u;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9u;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBu;
    return z ^ (z >> 31);
}

static inline int rng_below(Rng *rng, int bound) {
    return (int)((rng_next(rng) >> 32) * (uint64_t)bound >> 32);
}

static inline float rng_between(Rng *rng, float low, float high) {
    return low + (high - low) * ((float)(rng_next(rng) >> 40) * 0x1p-24f);
}

// A trained policy that drives rows or traffic, laid out for the kernel. Threads share it.
#pragma once

#include "../observe/features.h"

// A layer's outputs are padded with zeros to a multiple of this.
#define LAYER_STRIDE 32

typedef struct Layer {
    int32_t inputs, outputs;
    const float *weights; // [inputs, outputs]
    const float *biases;  // [outputs]
} Layer;

struct DriveNetwork {
    DriveConfig config; // what it observes and how it acts; no parameter varies
    DriveParameterRule ranges[DRIVE_PARAMETER_COUNT]; // of its conditioning block
    Layout layout;
    // Feature i of a mirrored world is feature `sources[i]` times `signs[i]`. NULL for no mirror.
    int32_t *sources;
    float *signs;
    int32_t widest; // of the observation and the layers
    int32_t layer_count;
    Layer layers[];
};

// One thread's working memory, which is large enough for every network of the pool.
typedef struct PolicyScratch {
    float *observation, *values, *inputs; // [widest]
    int32_t *input_rows;                  // [widest]
    unsigned char *road_choice;
} PolicyScratch;

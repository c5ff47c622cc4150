// Laying out the weights of a trained policy for the kernel, and asking it for actions.
#include <stdlib.h>

#include "sim.h"

static int padded(int outputs) {
    return (outputs + LAYER_STRIDE - 1) / LAYER_STRIDE * LAYER_STRIDE;
}

static void fill_mirror(const DriveConfig *config, int32_t *sources, float *signs) {
    DriveFeature features[DRIVE_MAX_FEATURES];
    int count = drive_observation_features(config, features), start = 0;
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && !strcmp(features[end].block, features[first].block)) {
            end++;
        }
        int size = end - first, slots = max_i(features[first].slots, 1);
        for (int i = 0; i < slots * size; i++) {
            int slot = features[first].by_ray ? drive_mirrored_ray(i / size) : i / size;
            sources[start + i] = start + slot * size + i % size;
            signs[start + i] = (float)features[first + i % size].mirror_sign;
        }
        start += slots * size;
    }
}

static void adopt_settings(DriveNetwork *policy, const DriveConfig *given) {
    policy->config = *given;
    policy->layout = layout_of(given);
    policy->layout.ranges = memcpy(policy->ranges, given->parameters, sizeof policy->ranges);
    for (int i = 0; i < DRIVE_PARAMETER_COUNT; i++) {
        policy->config.parameters[i].varies = false;
    }
}

// Fills a zeroed block and returns its size. Without a block it only counts.
static size_t lay_out_policy(const DrivePolicy *given, unsigned char *block) {
    size_t used = 0, inputs = (size_t)drive_observation_size(given->config);
    DriveNetwork *policy =
        carve(block, &used, 1, sizeof *policy + (size_t)given->layer_count * sizeof(Layer));
    int32_t *sources = carve(block, &used, inputs, sizeof *sources);
    float *signs = carve(block, &used, inputs, sizeof *signs);
    if (policy) {
        policy->layer_count = given->layer_count;
        policy->widest = (int32_t)inputs;
    }
    if (policy && given->mirror) {
        fill_mirror(given->config, policy->sources = sources, policy->signs = signs);
    }
    for (int index = 0; index < given->layer_count; index++) {
        const DriveLayer *layer = &given->layers[index];
        size_t outputs = (size_t)layer->outputs, stride = (size_t)padded(layer->outputs);
        float *weights = carve(block, &used, inputs * stride, sizeof(float));
        float *biases = carve(block, &used, stride, sizeof(float));
        if (policy) {
            for (size_t i = 0; i < inputs; i++) {
                memcpy(weights + i * stride, layer->weights + i * outputs, outputs * sizeof(float));
            }
            memcpy(biases, layer->biases, outputs * sizeof(float));
            policy->layers[index] = (Layer){(int32_t)inputs, (int32_t)stride, weights, biases};
            policy->widest = max_i(policy->widest, (int)stride);
        }
        inputs = outputs;
    }
    return used;
}

static bool layers_fit(const DrivePolicy *policy) {
    const DriveActionAxis *axes = action_axes(policy->config);
    int size = drive_observation_size(policy->config);
    for (int index = 0; index < policy->layer_count; index++) {
        if (policy->layers[index].inputs != size || policy->layers[index].outputs < 1) {
            return false;
        }
        size = policy->layers[index].outputs;
    }
    int needed = policy->config->continuous ? 2 : axes[0].level_count + axes[1].level_count;
    return policy->config->observation != DRIVE_RASTER && policy->layer_count > 0 && size >= needed;
}

DriveStatus drive_network_create(const DrivePolicy *given, DriveNetwork **network) {
    if (!layers_fit(given)) {
        return DRIVE_BAD_POLICY;
    }
    size_t size = lay_out_policy(given, NULL);
    void *block = aligned_alloc(MAP_ALIGNMENT, size);
    if (!block) {
        return DRIVE_NO_MEMORY;
    }
    lay_out_policy(given, memset(block, 0, size));
    adopt_settings(block, given->config);
    *network = block;
    return DRIVE_OK;
}

void drive_network_destroy(DriveNetwork *network) {
    free(network);
}

DriveStatus drive_network_act(const DriveNetwork *network, DriveSimd simd, int rows,
                              const float *observations, const uint8_t *selected,
                              DriveActions actions) {
    size_t part = map_align((size_t)network->widest * sizeof(float)), size = network->layout.size;
    void *block = aligned_alloc(MAP_ALIGNMENT, 4 * part);
    if (!block) {
        return DRIVE_NO_MEMORY;
    }
    size_t used = 0;
    PolicyScratch memory = {0};
    memory.observation = carve(block, &used, 1, part);
    memory.values = carve(block, &used, 1, part);
    memory.inputs = carve(block, &used, 1, part);
    memory.input_rows = carve(block, &used, 1, part);
    const Kernel *kernel = kernel_for(simd);
    const Tables *tables = constant_tables();
    for (int row = 0; row < rows; row++) {
        if (!selected || selected[row]) {
            memcpy(memory.observation, observations + (size_t)row * size, size * sizeof(float));
            kernel->act_by_network(tables, network, &memory, actions, row);
        }
    }
    free(block);
    return DRIVE_OK;
}

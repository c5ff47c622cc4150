// From an observation to an action, by a trained MLP.
//
// Each output adds up its products in the order of the inputs, in an element of its own. So the
// width of the vectors changes no bit.

#define MOST_LEVELS 16
_Static_assert(COUNT(THROTTLES) <= MOST_LEVELS && COUNT(STEERINGS) <= MOST_LEVELS &&
                   COUNT(JERKS) <= MOST_LEVELS && COUNT(LATERAL_JERKS) <= MOST_LEVELS,
               "the chances of an axis have to fit");
_Static_assert(LAYER_STRIDE % BROAD_WIDTH == 0, "a layer is made of whole vectors");

// Most units of a hidden layer are off, and their weights need not even be fetched.
INLINE int list_inputs(const Tables *tables, const PolicyScratch *memory, int size, bool rectify) {
    const float *values = memory->values;
    float *inputs = memory->inputs;
    int32_t *rows = memory->input_rows;
    int count = 0, i = 0;
    for (; i + BROAD_WIDTH <= size; i += BROAD_WIDTH) {
        Broad some = broad_load(values + i);
        BroadMask on = broad_less(broad(0), rectify ? some : broad_abs(some));
        broad_store(inputs + count, broad_pack(tables, on, some));
        broad_store(rows + count, (Broad)(broad_positions(tables, on) + i));
        count += (int)count_bits(broad_bits(on));
    }
    for (; i < size; i++) {
        float value = values[i];
        inputs[count] = value;
        rows[count] = i;
        count += (rectify ? value : fabsf(value)) > 0;
    }
    return count;
}

// So many outputs from `first` on. Their sums stay in registers.
INLINE void sum_outputs(const Layer *layer, const PolicyScratch *memory, int inputs, int first,
                        int outputs) {
    Broad sums[2 * LAYER_STRIDE / BROAD_WIDTH];
    int vectors = outputs / BROAD_WIDTH;
    for (int v = 0; v < vectors; v++) {
        sums[v] = broad_load(layer->biases + first + v * BROAD_WIDTH);
    }
    for (int i = 0; i < inputs; i++) {
        const float *weights =
            layer->weights + (size_t)memory->input_rows[i] * (size_t)layer->outputs + first;
        for (int v = 0; v < vectors; v++) {
            sums[v] += memory->inputs[i] * broad_load(weights + v * BROAD_WIDTH);
        }
    }
    for (int v = 0; v < vectors; v++) {
        broad_store(memory->values + first + v * BROAD_WIDTH, sums[v]);
    }
}

// Turns `memory->values` from an observation into the outputs of the head.
static void run_network(const Tables *tables, const DriveNetwork *policy,
                        const PolicyScratch *memory) {
    for (int index = 0; index < policy->layer_count; index++) {
        const Layer *layer = &policy->layers[index];
        int inputs = index ? list_inputs(tables, memory, layer->inputs, true)
                           : list_inputs(tables, memory, layer->inputs, false);
        int first = 0;
        for (; first + 2 * LAYER_STRIDE <= layer->outputs; first += 2 * LAYER_STRIDE) {
            sum_outputs(layer, memory, inputs, first, 2 * LAYER_STRIDE);
        }
        if (first < layer->outputs) {
            sum_outputs(layer, memory, inputs, first, LAYER_STRIDE);
        }
    }
}

// e^x for x <= 0, to five digits. The platform's own would differ between machines.
INLINE float exp_of_negative(float x) {
    x = (x > -20 ? x : -20) / 32;
    float power =
        1 + x * (1 + x * (1.0f / 2 +
                          x * (1.0f / 6 + x * (1.0f / 24 + x * (1.0f / 120 + x * (1.0f / 720))))));
    return square(square(square(square(square(power)))));
}

// Adds the softmax of `logits` to `chances`, from the other end if `reversed`.
static void add_chances(const float *logits, int count, bool reversed, float *chances) {
    float weights[MOST_LEVELS], highest = logits[0], total = 0;
    for (int i = 1; i < count; i++) {
        highest = logits[i] > highest ? logits[i] : highest;
    }
    for (int i = 0; i < count; i++) {
        weights[i] = exp_of_negative(logits[i] - highest);
        total += weights[i];
    }
    for (int i = 0; i < count; i++) {
        chances[reversed ? count - 1 - i : i] += weights[i] / total;
    }
}

static float median_level(const DriveActionAxis *axis, const float *chances, float total) {
    int level = 0;
    for (float sum = chances[0]; sum < total / 2 && level + 1 < axis->level_count;) {
        sum += chances[++level];
    }
    return axis->levels[level];
}

// Finite weights may still overflow.
INLINE float within_range(float action) {
    return isnan(action) ? 0 : clamp_f(action, -1, 1);
}

// For `memory->observation`: the middle of the distribution, pooled with that of the mirror image.
static Vec best_action(const Tables *tables, const DriveNetwork *policy,
                       const PolicyScratch *memory) {
    const DriveActionAxis *axes = action_axes(&policy->config);
    float chances[2][MOST_LEVELS] = {{0}}, means[2] = {0};
    int passes = policy->sources ? 2 : 1;
    for (int mirrored = 0; mirrored < passes; mirrored++) {
        if (mirrored) {
            for (size_t i = 0; i < policy->layout.size; i++) {
                memory->values[i] = memory->observation[policy->sources[i]] * policy->signs[i];
            }
        } else {
            memcpy(memory->values, memory->observation, policy->layout.size * sizeof(float));
        }
        run_network(tables, policy, memory);
        for (int axis = 0; axis < 2; axis++) {
            bool flips = mirrored && axes[axis].mirror_sign < 0;
            if (policy->config.continuous) {
                means[axis] += flips ? -memory->values[axis] : memory->values[axis];
            } else {
                add_chances(memory->values + axis * axes[0].level_count, axes[axis].level_count,
                            flips, chances[axis]);
            }
        }
    }
    float total = (float)passes;
    if (policy->config.continuous) {
        return (Vec){within_range(means[0] / total), within_range(means[1] / total)};
    }
    return (Vec){median_level(&axes[0], chances[0], total),
                 median_level(&axes[1], chances[1], total)};
}

static void act_by_network(const Tables *tables, const DriveNetwork *policy,
                           const PolicyScratch *memory, DriveActions actions, int row) {
    store_action(&policy->config, actions, row, best_action(tables, policy, memory));
}

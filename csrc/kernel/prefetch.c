// Fetching the observations ahead of their use, since they outgrow the cache.

#define CACHE_LINE 64
#define WARM_LIMIT (512 << 10) // more would be gone again before it is used
#define WARM_LINES 16          // more at once would stall the processor

// The stages before observing leave the memory bus idle, so each fetches a few lines of the
// observations that are about to be written.
INLINE void warm_up(Context *context) {
    const char *cold = context->cold;
    if (context->cold_end - cold >= WARM_LINES * CACHE_LINE) {
        for (int line = 0; line < WARM_LINES; line++) {
            __builtin_prefetch(cold + line * CACHE_LINE, 1, 2);
        }
        context->cold = cold + WARM_LINES * CACHE_LINE;
    }
}

static void plan_warm_up(Context *context, const World *world) {
    const float *observations =
        context->buffers.observations + (size_t)world->first_row * context->observation_size;
    context->cold = (const char *)observations;
    size_t size = (size_t)world->rows * context->observation_size * sizeof(float);
    context->cold_end = context->cold + (size <= WARM_LIMIT ? size : 0);
}

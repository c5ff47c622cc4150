// The kernel for every processor: SSE2, NEON, or whatever the compiler makes of vectors.
#define KERNEL drive_baseline_kernel
#define KERNEL_NAME "baseline"
#include "../kernel/stages.h"

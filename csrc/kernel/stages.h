// The kernel as one translation unit, so that its stages inline into each other.
// Each stage uses only those above it. The includer names the result by defining KERNEL.
#include "../base/contact.h"
#include "kernel.h"

#include "broad_phase.c"
#include "crowd.c"
#include "prefetch.c"
#include "search.c"
#include "dynamics.c"
#include "ground.c"
#include "route.c"
#include "controls.c"
#include "incidents.c"
#include "spawn.c"
#include "path.c"
#include "right_of_way.c"
#include "idm.c"
#include "traffic.c"
#include "drivers.c"
#include "reward.c"
#include "road_choice.c"
#include "observe_vector.c"
#include "rays.c"
#include "edge_rays.c"
#include "object_rays.c"
#include "observe.c"
#include "episode.c"
#include "describe.c"

const Kernel KERNEL = {
    .name = KERNEL_NAME,
    .start = start_world,
    .step = step_world,
    .observe = refresh_world,
    .act_as_expert = act_as_expert,
    .act_as_idm = act_as_idm,
    .describe = describe_world,
};

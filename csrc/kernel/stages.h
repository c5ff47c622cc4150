// The kernel as one translation unit, so that its stages inline into each other.
// Each stage uses only those above it. The includer names the result by defining KERNEL.
#include "../base/contact.h"
#include "../map/steering.h"
#include "../map/drivable.h"
#include "kernel.h"

#include "crowd/broad_phase.c"
#include "crowd/crowd.c"
#include "prefetch.c"
#include "crowd/search.c"
#include "crowd/room.c"

#include "motion/dynamics.c"
#include "motion/ground.c"
#include "motion/route.c"
#include "motion/planning.c"
#include "motion/tracking.c"
#include "motion/nearest_lane.c"

#include "judge/stages.h"

#include "traffic/path.c"
#include "traffic/right_of_way.c"
#include "traffic/following.c"
#include "traffic/lights.c"
#include "traffic/sight.c"
#include "traffic/steering.c"
#include "traffic/lane_changes.c"
#include "traffic/passing.c"
#include "traffic/manoeuvres.c"
#include "traffic/expert.c"
#include "traffic/idm.c"
#include "traffic/walkers.c"
#include "traffic/traffic.c"
#include "traffic/drivers.c"

#include "spawn/goals.c"
#include "spawn/places.c"
#include "spawn/spawn.c"

#include "observe/stages.h"

#include "learned/network.c"
#include "learned/cars.c"

#include "query.c"
#include "edit.c"
#include "rounds.c"
#include "step.c"

const Kernel KERNEL = {
    .name = KERNEL_NAME,
    .start = start_world,
    .step = step_world,
    .resume = resume_world,
    .observe = refresh_world,
    .observe_selected = observe_selected,
    .change_state = change_state,
    .list_agents = list_agents,
    .act_as_expert = act_as_expert,
    .act_as_idm = act_as_idm,
    .list_objects = list_objects,
};

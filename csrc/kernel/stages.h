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
#include "motion/models.c"
#include "motion/ground.c"
#include "motion/kerbs.c"
#include "motion/route.c"
#include "motion/planning.c"
#include "motion/tracking.c"
#include "motion/nearest_lane.c"

#include "judge/stages.h"

#include "traffic/path.c"
#include "traffic/zones.c"
#include "traffic/lights.c"
#include "traffic/claims.c"
#include "traffic/exit_room.c"
#include "traffic/giving_way.c"
#include "traffic/roundabouts.c"
#include "traffic/right_of_way.c"
#include "traffic/following.c"
#include "traffic/sight.c"
#include "traffic/steering.c"
#include "traffic/lane_changes.c"
#include "traffic/passing.c"
#include "traffic/manoeuvres.c"
#include "traffic/expert.c"
#include "traffic/timing.c"
#include "traffic/backing.c"
#include "traffic/smoothing.c"
#include "traffic/idm.c"
#include "traffic/walkers.c"
#include "traffic/traffic.c"
#include "traffic/advice.c"
#include "traffic/disturbance.c"

#include "route/itinerary.c"
#include "route/trip.c"
#include "route/lines.c"
#include "route/marks.c"

#include "learned/pool.c"
#include "spawn/goals.c"
#include "spawn/places.c"
#include "spawn/newcomers.c"
#include "spawn/spawn.c"
#include "spawn/takeover.c"

#include "observe/stages.h"

#include "planner/tracker.c"
#include "planner/given_poses.c"
#include "planner/ways.c"
#include "planner/prediction.c"
#include "planner/proposals.c"

#include "learned/network.c"
#include "learned/cars.c"

#include "query.c"

#include "episode/style.c"
#include "episode/account.c"
#include "episode/rounds.c"
#include "episode/retries.c"
#include "episode/episodes.c"
#include "edit.c"
#include "controllers.c"
#include "step.c"

const Kernel KERNEL = {
    .name = KERNEL_NAME,
    .start = start_world,
    .step = step_world,
    .resume = resume_world,
    .take_up_changes = take_up_changes,
    .observe_selected = observe_selected,
    .change_state = change_state,
    .list_agents = list_agents,
    .advise = {[DRIVE_EXPERT] = advise_as_expert,
               [DRIVE_REACTIVE] = advise_as_driver,
               [DRIVE_PLANNER] = advise_as_planner},
    .list_routes = list_routes,
    .list_planner_poses = list_planner_poses,
    .track_plans = track_plans,
    .give_pose = give_pose,
    .list_objects = list_objects,
    .list_sightings = list_sightings,
    .act_by_network = act_by_network,
};

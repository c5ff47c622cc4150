// The observations, in the order of use.
#include "road_choice.c"
#include "vector.c"
#include "rays.c"
#include "edge_rays.c"
#include "object_rays.c"
#include "controls.c"
#include "lane.c"
#include "observe.c"

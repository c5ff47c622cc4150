// The judge, in the order of use.
#include "stop_lines.c"
#include "wrong_way.c"
#include "surface.c"
#include "incidents.c"
#include "reward.c"

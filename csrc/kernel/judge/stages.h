// The judge, in the order of use.
#include "stop_lines.c"
#include "incidents.c"
#include "reward.c"

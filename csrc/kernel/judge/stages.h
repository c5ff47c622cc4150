// The judge, in the order of use.
#include "stop_lines.c"
#include "wrong_way.c"
#include "surface.c"
#include "blame.c"
#include "contacts.c"
#include "stalling.c"
#include "comfort.c"
#include "judge.c"

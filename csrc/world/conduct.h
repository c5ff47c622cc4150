// What the judge remembers of an actor from step to step. It starts as zeros.
#pragma once

#include "../map/map.h"

typedef struct Conduct {
    int32_t wrong_way; // during the last step
} Conduct;

// Its lines in the table of fields.c.
#define CONDUCT_FIELDS(X) X("conduct.wrong_way", INT32, conduct.wrong_way, FLAG, 0)

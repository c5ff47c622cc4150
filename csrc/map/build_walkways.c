#include "builder.h"

void build_walkways(Builder *b) {
    (void)b;
}

bool walkways_valid(const DriveMap *map) {
    return map;
}

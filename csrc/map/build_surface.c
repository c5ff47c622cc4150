#include "builder.h"

void build_surface(Builder *b) {
    (void)b;
}

bool surface_valid(const DriveMap *map) {
    return map;
}

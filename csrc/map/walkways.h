// The part of a map that says where pedestrians walk.
#pragma once

#include "../base/tree.h"

#define WALKWAY_ARRAYS(X)

// The part of a map that says where cars may be.
#pragma once

#include "../base/tree.h"

#define SURFACE_ARRAYS(X)

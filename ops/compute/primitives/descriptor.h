/* What every descriptor is written with. Descriptors compile as C and as CUDA. */
#pragma once

#include "tsvm.h"
#include "vm/base/limits.h"
#include "vm/base/portable.h"

/* What a user is told of the operators that tsvm leaves out. */
#pragma once

#include "loader/frontend/name.h"
#include "vm/base/status.h"

/* Why there is no operator of this name, starting with the name. */
tsvm_status *tsvm_missing_operator(tsvm_name name);

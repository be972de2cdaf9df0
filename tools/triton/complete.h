/* Completing a configuration from what an archive knows of its inputs. */
#pragma once

#include "tools/triton/model.h"

/* Gives the server the inputs and outputs, where the configuration lists none. */
tsvm_status *complete_config(TRITONBACKEND_Model *handle, served_model *model);

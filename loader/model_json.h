/* First-generation archives, from PyTorch 1.0 to 1.2. Their model.json describes the tensors and
 * the tree of modules, and each module has a record of bare methods. */
#pragma once

#include "loader/script/script.h"

/* Gives the script's program its globals and its root, as the pickles of a later archive do. */
tsvm_status *tsvm_read_model_json(tsvm_script *script);

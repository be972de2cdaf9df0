/* What torch.jit.trace noted of its example inputs. */
#pragma once

#include "serialize/zip.h"
#include "vm/ir/program.h"

/* Describes the parameters of the program's methods, where the archive has examples that fit them.
 * No call needs these, so a record that can't be read is passed over. */
tsvm_status *tsvm_read_traced_inputs(const tsvm_zip *zip, tsvm_program *program);

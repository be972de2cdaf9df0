/* Runs one operator of a module that uses a GPU. */
#pragma once

#include "vm/operator/operator.h"

/* The back end's `run`. */
tsvm_status *tsvm_cuda_run(tsvm_op_call *call);
/* Runs the operator on copies in host memory, and moves what it wrote or made to call->device. */
tsvm_status *tsvm_cuda_run_on_host(tsvm_op_call *call);

/* Translates elementwise jobs for the kernel that takes four elements at a time. */
#pragma once

#include "ops/compute/cuda/kernels/quads.h"

/* Both give false where that kernel can't do the job. */
bool tsvm_quads_of_chain(const tsvm_chain_program *program, const tsvm_loop *loop,
                         tsvm_quad_chain *out);
bool tsvm_quads_of_formula(tsvm_formula formula, const tsvm_loop *loop, tsvm_quad_chain *out);

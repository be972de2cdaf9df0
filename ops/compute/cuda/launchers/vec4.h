/* Translates elementwise jobs for the kernel that takes four elements at a time. */
#pragma once

#include "ops/compute/cuda/kernels/vec4.h"

/* Both give false where that kernel can't do the job. */
bool tsvm_vec4s_of_chain(const tsvm_chain_program *program, const tsvm_loop *loop,
                         tsvm_vec4_chain *out);
bool tsvm_vec4s_of_formula(tsvm_formula formula, const tsvm_loop *loop, tsvm_vec4_chain *out);

/* The kernel for float32 convolutions whose groups fit in a vector: depthwise ones, and others with
 * as many channels going out of a group as in.
 *
 * Each lane reads its own input channel. A group of G channels takes G passes over the taps, and
 * between passes the accumulators move one lane down, round the group. So in pass j, lane i of a
 * group works for its channel (i + j + 1) % G. The weights lie by vector of channels, pass, tap and
 * lane.
 */
#pragma once

#include "ops/compute/cpu/isa.h"
#include "ops/compute/primitives/dense.h"

/* Output pixels at a time: with their operands, they fill 16 registers. */
enum { TSVM_DEPTHWISE_PIXELS = 7 };
/* Wider kernels have no register to spare for moving lanes, and take only groups of one. */
enum { TSVM_WIDEST_GROUPED = 3 };

/* A run of output pixels, in each of `rows` rows. `sources` points to input pixels, or to zeros, in
 * `lines` lines that lie `line_stride` apart. Output pixel p takes a kernel's width of them, from p
 * times its stride on. There are enough of them for whole blocks of pixels. Each row adds
 * `source_step` to them all. */
typedef struct {
    const float *const *sources;
    int64_t lines, line_stride, source_step;
    int64_t empty_before, empty_after; /* lines among those that are all padding, if it is known */
    int64_t rows, pixels, channels, group_size;
    const float *weights, *bias, *residual;
    float *out;
    int64_t out_stride, out_step; /* between pixels, and rows */
    float low, high;
} tsvm_depthwise_run;

typedef struct {
    int64_t width, stride;
    void (*run)(const tsvm_depthwise_run *run);
} tsvm_depthwise_kernel;

/* The last has width 1 and stride 1, and so serves any shape, with a line for each tap. */
typedef struct {
    tsvm_depthwise_kernel kernels[6];
} tsvm_depthwise_kernels;
TSVM_SIMD_DECLARE(tsvm_depthwise_kernels, tsvm_depthwise);

/* Both take a descriptor in normal form. */
const tsvm_depthwise_kernel *tsvm_depthwise_kernel_for(tsvm_isa isa, const tsvm_conv *conv);
/* One row over all channels, with no sources, pixels or output yet. */
tsvm_depthwise_run tsvm_depthwise_run_of(const tsvm_conv *conv);

/* The kernels of ops/compute/cpu/product/windows.h. */
#include "ops/compute/cpu/product/winograd.h"
#include "ops/compute/cpu/simd/vector.h"

enum { OUTPUTS = TSVM_TILE_OUTPUTS, TERMS = 16 /* between two looks at the sum */ };

/* The input pixel under one tap of an output's window. */
VEC_INLINE const float *pixel_at(const tsvm_windows_of_tile *windows, int row, int column,
                                 const int64_t tap[3]) {
    const tsvm_conv *conv = windows->conv;
    int64_t along[3] = {0, windows->upright ? column : row, windows->upright ? row : column};
    int64_t offset = 0;
    VEC_FOR (int d = 0; d < 3; d++) {
        int64_t at = windows->origin[d] + along[d] * conv->geometry.stride[d] + tap[d];
        if ((uint64_t)at >= (uint64_t)conv->input.size[2 + d])
            return windows->zeros;
        offset += at * conv->input.stride[2 + d];
    }
    return windows->image + offset;
}

/* In the order of a panel's rows. Gives false after the last. */
VEC_INLINE bool next_tap(const tsvm_conv *conv, int64_t tap[3]) {
    VEC_FOR (int d = 2; d >= 0; d--) {
        if (++tap[d] < conv->weight.size[2 + d])
            return true;
        tap[d] = 0;
    }
    return false;
}

static bool reach(const tsvm_windows_of_tile *windows, int64_t channel, int row, int column,
                  const float *least) {
    int64_t tap[3] = {0}, channels = windows->conv->weight.size[1], width = windows->panel_width;
    const float *weights = windows->panel + channel;
    vec even = vec_zero(), odd = vec_zero(), wanted = vec_load(least);
    do {
        const float *x = pixel_at(windows, row, column, tap);
        for (int64_t c = 0; c < channels && x != windows->zeros;) {
            if (c + TERMS <= channels) {
                VEC_FOR (int i = 0; i < TERMS; i += 2, c += 2) {
                    even += vec_abs(vec_load(weights + c * width) * x[c]);
                    odd += vec_abs(vec_load(weights + (c + 1) * width) * x[c + 1]);
                }
            } else {
                for (; c < channels; c++)
                    even += vec_abs(vec_load(weights + c * width) * x[c]);
            }
            if (!vec_any(even + odd < wanted))
                return true;
        }
        weights += channels * width;
    } while (next_tap(windows->conv, tap));
    return false;
}

VEC_INLINE void convolve_rows(const tsvm_windows_of_tile *windows, int64_t channel, int first,
                              int rows, float *out) {
    int64_t tap[3] = {0}, channels = windows->conv->weight.size[1], width = windows->panel_width;
    const float *weights = windows->panel + channel, *x[2 * OUTPUTS];
    vec sums[2 * OUTPUTS] = {0};
    do {
        VEC_FOR (int i = 0; i < rows * OUTPUTS; i++)
            x[i] = pixel_at(windows, first + i / OUTPUTS, i % OUTPUTS, tap);
        for (int64_t c = 0; c < channels; c++, weights += width)
            VEC_FOR (int i = 0; i < rows * OUTPUTS; i++)
                sums[i] += vec_load(weights) * x[i][c];
    } while (next_tap(windows->conv, tap));
    VEC_FOR (int i = 0; i < rows * OUTPUTS; i++)
        vec_store(out + (first * OUTPUTS + i) * VEC_LANES, sums[i]);
}

static void convolve(const tsvm_windows_of_tile *windows, int64_t channel, int rows, float *sums) {
    int row = 0;
    for (; row + 2 <= rows; row += 2)
        convolve_rows(windows, channel, row, 2, sums);
    if (row < rows)
        convolve_rows(windows, channel, row, 1, sums);
}

const tsvm_window_kernels TSVM_SIMD(tsvm_window) = {reach, convolve};

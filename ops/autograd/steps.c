/* Recurrent cells and grid sampling, in steps. */
#include "ops/autograd/steps.h"

#include "ops/autograd/nodes.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/reduce.h"

/* ---- Recurrent cells ----------------------------------------------------------------------- */

enum { HIDDEN, CELL };

static tsvm_status *split_gates(tsvm_op_call *call, const tsvm_tensor *x, int count,
                                tsvm_tensor **gates) {
    int64_t width = x->size[1] / count;
    for (int i = 0; i < count; i++)
        TSVM_TRY(tsvm_narrow(call, x, 1, i * width, width, &gates[i]));
    return NULL;
}

static tsvm_status *gru_step(tsvm_op_call *call, const tsvm_tensor *from_input,
                             const tsvm_tensor *from_hidden, tsvm_tensor **hidden) {
    enum { RESET, KEEP, FRESH };
    tsvm_tensor *x[3], *h[3], *fresh, *change;
    TSVM_TRY(split_gates(call, from_input, 3, x));
    TSVM_TRY(split_gates(call, from_hidden, 3, h));
    for (int gate = RESET; gate <= KEEP; gate++)
        TSVM_TRY(tsvm_binary(call, TSVM_MAP_ADD, x[gate], h[gate], &x[gate]));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_GLU, h[FRESH], x[RESET], &fresh));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_ADD, fresh, x[FRESH], &fresh));
    TSVM_TRY(tsvm_unary(call, TSVM_MAP_TANH, fresh, &fresh));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_SUB, *hidden, fresh, &change));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_GLU, change, x[KEEP], &change));
    return tsvm_binary(call, TSVM_MAP_ADD, fresh, change, hidden);
}

tsvm_status *tsvm_cell_in_steps(tsvm_op_call *call, tsvm_cell_kind kind,
                                const tsvm_tensor *from_input, const tsvm_tensor *from_hidden,
                                tsvm_tensor **states) {
    enum { ADMIT, KEEP, FRESH, EMIT };
    tsvm_tensor *sum, *gates[4], *fresh;
    if (kind == TSVM_CELL_GRU)
        return gru_step(call, from_input, from_hidden, &states[HIDDEN]);
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_ADD, from_input, from_hidden, &sum));
    if (kind != TSVM_CELL_LSTM)
        return tsvm_unary(call, kind == TSVM_CELL_TANH ? TSVM_MAP_TANH : TSVM_MAP_RELU, sum,
                          &states[HIDDEN]);
    TSVM_TRY(split_gates(call, sum, 4, gates));
    TSVM_TRY(tsvm_unary(call, TSVM_MAP_TANH, gates[FRESH], &fresh));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_GLU, fresh, gates[ADMIT], &fresh));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_GLU, states[CELL], gates[KEEP], &states[CELL]));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_ADD, states[CELL], fresh, &states[CELL]));
    TSVM_TRY(tsvm_unary(call, TSVM_MAP_TANH, states[CELL], &fresh));
    return tsvm_binary(call, TSVM_MAP_GLU, fresh, gates[EMIT], &states[HIDDEN]);
}

/* ---- Grid sampling ------------------------------------------------------------------------- */

/* x = x * scale + shift */
static tsvm_status *stretch(tsvm_op_call *call, double scale, double shift, tsvm_tensor **x) {
    TSVM_TRY(tsvm_with_number(call, TSVM_MAP_MUL, *x, scale, x));
    return tsvm_with_number(call, TSVM_MAP_ADD, *x, shift, x);
}

/* At either edge and beyond it, the gradient is 0. */
static tsvm_status *clip(tsvm_op_call *call, int64_t size, tsvm_tensor **at) {
    tsvm_value operands[] = {tsvm_of_tensor(*at), tsvm_of_int(0), tsvm_of_int(size - 1)};
    return tsvm_elementwise(call, TSVM_MAP_HARDTANH, operands, 3, at);
}

static tsvm_status *bring_inside(tsvm_op_call *call, const tsvm_grid_sample *job, int64_t size,
                                 tsvm_tensor **at) {
    double low = job->align_corners ? 0 : -0.5, span = (double)size - job->align_corners;
    if (job->padding == TSVM_GRID_REFLECTION && span > 0) {
        TSVM_TRY(stretch(call, 1, -low, at));
        TSVM_TRY(tsvm_with_number(call, TSVM_MAP_REMAINDER, *at, 2 * span, at));
        TSVM_TRY(stretch(call, 1, -span, at));
        TSVM_TRY(tsvm_unary(call, TSVM_MAP_ABS, *at, at));
        TSVM_TRY(stretch(call, -1, span + low, at));
    }
    return job->padding == TSVM_GRID_ZEROS ? NULL : clip(call, size, at);
}

/* The weight of each tap, as a polynomial in the distance from the pixel before the point. */
static tsvm_status *weigh_taps(tsvm_op_call *call, tsvm_grid_filter filter, int64_t count,
                               const tsvm_tensor *part, tsvm_tensor **out) {
    static const double coefficients[][4][4] = {
        [TSVM_GRID_LINEAR] = {[2] = {-1, 1}, {1, 0}},
        [TSVM_GRID_NEAREST] = {[3] = {1}},
        [TSVM_GRID_CUBIC] = {{-0.75, 1.25, -1.25, 0.75},
                             {1.5, -2.25, 1.5, -0.75},
                             {-0.75, 0, 0.75, 0},
                             {0, 1, 0, 0}},
    };
    for (int power = 0; power < 4; power++) {
        tsvm_tensor *row;
        TSVM_TRY(tsvm_empty_on_host(call, TSVM_FLOAT64, 1, &count, &row));
        memcpy(tsvm_data(row), coefficients[filter][power], count * sizeof(double));
        TSVM_TRY(tsvm_to_device(call, row, call->device, &row));
        TSVM_TRY(tsvm_cast(call, row, part->dtype, &row));
        if (power > 0) {
            TSVM_TRY(tsvm_times(call, *out, part, out));
            TSVM_TRY(tsvm_binary(call, TSVM_MAP_ADD, *out, row, &row));
        }
        *out = row;
    }
    return NULL;
}

/* From coordinates [batch, points, 1] along one axis, pixels and weights [batch, points, taps]. */
static tsvm_status *find_taps(tsvm_op_call *call, const tsvm_grid_sample *job, int64_t size,
                              tsvm_tensor *at, tsvm_tensor **pixels, tsvm_tensor **weights) {
    bool cubic = job->filter == TSVM_GRID_CUBIC, nearest = job->filter == TSVM_GRID_NEAREST;
    int64_t count = cubic ? 4 : nearest ? 1 : 2;
    tsvm_tensor *base, *taps, *outside;
    TSVM_TRY(stretch(call, (double)(size - job->align_corners) / 2, (double)(size - 1) / 2, &at));
    TSVM_TRY(cubic ? NULL : bring_inside(call, job, size, &at));
    TSVM_TRY(tsvm_detached(call, at, &base));
    TSVM_TRY(tsvm_unary(call, nearest ? TSVM_MAP_ROUND : TSVM_MAP_FLOOR, base, &base));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_SUB, at, base, &at));
    TSVM_TRY(weigh_taps(call, job->filter, count, at, weights));
    TSVM_TRY(tsvm_arange(call, -cubic, 1, count, &taps));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_ADD, base, taps, &taps));
    TSVM_TRY(cubic ? bring_inside(call, job, size, &taps) : NULL);
    *pixels = taps;
    TSVM_TRY(clip(call, size, pixels));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_NE, taps, *pixels, &outside));
    TSVM_TRY(tsvm_replace_where(call, outside, 0, *weights, weights));
    TSVM_TRY(tsvm_replace_where(call, outside, 0, *pixels, pixels));
    return tsvm_cast(call, *pixels, TSVM_INT64, pixels);
}

/* Replaces `*all` by a formula of each of its taps with each of `more`. */
static tsvm_status *combine_taps(tsvm_op_call *call, tsvm_formula formula, tsvm_tensor *more,
                                 tsvm_tensor **all) {
    TSVM_TRY(tsvm_unsqueeze(call, *all, -1, all));
    TSVM_TRY(tsvm_unsqueeze(call, more, -2, &more));
    TSVM_TRY(tsvm_binary(call, formula, *all, more, all));
    return tsvm_flatten(call, *all, -2, -1, all);
}

tsvm_status *tsvm_grid_sample_in_steps(tsvm_op_call *call, const tsvm_grid_sample *job,
                                       tsvm_tensor *input, tsvm_tensor *grid, tsvm_tensor **out) {
    int rank = input->rank - 2;
    int64_t size[] = {input->size[0], input->size[1], grid->size[1], grid->size[2], grid->size[3]};
    tsvm_tensor *pixels = NULL, *weights = NULL, *at, *along, *shares;
    TSVM_TRY(tsvm_flatten(call, grid, 1, -2, &grid));
    for (int axis = 0; axis < rank; axis++) {
        int64_t extent = input->size[2 + axis];
        TSVM_TRY(tsvm_narrow(call, grid, 2, rank - 1 - axis, 1, &at));
        TSVM_TRY(
            find_taps(call, job, extent, at, axis ? &along : &pixels, axis ? &shares : &weights));
        if (axis == 0)
            continue;
        TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_MUL, pixels, tsvm_of_int(extent), &pixels));
        TSVM_TRY(combine_taps(call, TSVM_MAP_ADD, along, &pixels));
        TSVM_TRY(combine_taps(call, TSVM_MAP_MUL, shares, &weights));
    }
    TSVM_TRY(tsvm_flatten(call, input, 2, -1, &input));
    TSVM_TRY(tsvm_flatten(call, pixels, 1, 2, &pixels));
    TSVM_TRY(tsvm_unsqueeze(call, pixels, 1, &pixels));
    TSVM_TRY(tsvm_expand(call, pixels, 3, (int64_t[]){size[0], size[1], -1}, &pixels));
    TSVM_TRY(tsvm_gather_along(call, input, 2, pixels, out));
    TSVM_TRY(tsvm_unflatten(call, *out, 2, 2, weights->size + 1, out));
    TSVM_TRY(tsvm_unsqueeze(call, weights, 1, &weights));
    TSVM_TRY(tsvm_times(call, *out, weights, out));
    TSVM_TRY(tsvm_sum(call, *out, 1U << 3, false, out));
    TSVM_TRY(tsvm_contiguous(call, *out, out));
    return tsvm_reshape(call, *out, rank + 2, size, out);
}

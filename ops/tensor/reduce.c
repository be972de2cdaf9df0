/* Reductions, for handlers and composites. */
#include "ops/tensor/reduce.h"

#include "ops/compute/primitives/iterator.h"
#include "ops/compute/primitives/primitives.h"
#include "ops/tensor/map.h"
#include "ops/tensor/record.h"
#include "ops/tensor/views.h"

int64_t tsvm_reduced_count(const tsvm_tensor *x, uint32_t dims) {
    int64_t count = 1;
    for (int d = 0; d < x->rank; d++)
        count *= dims >> d & 1 ? x->size[d] : 1;
    return count;
}

tsvm_status *tsvm_arg_dims(const tsvm_op_call *call, int at, const tsvm_tensor *x, uint32_t *dims) {
    tsvm_ints listed;
    TSVM_TRY(tsvm_arg_ints(call, at, &listed));
    *dims = TSVM_ALL_DIMS;
    return listed.count == 0 ? NULL : tsvm_dim_mask(&listed, x->rank, dims);
}

typedef struct {
    tsvm_reduction kind;
    const tsvm_tensor *x;
    uint32_t dims;
    bool keep;
    tsvm_dtype dtype; /* of the result */
    double divisor;
    bool root;
    const tsvm_tensor *centre; /* float64; may be NULL */
    tsvm_tensor **indices;     /* may be NULL */
} request;

static void add_dim(tsvm_loop *loop, int64_t size, int64_t input_stride, int64_t out_stride) {
    loop->size[loop->rank] = size;
    loop->operand[0].stride[loop->rank] = input_stride;
    loop->operand[1].stride[loop->rank++] = out_stride;
}

static void split_dims(const request *asked, const tsvm_tensor *out, tsvm_reduce *job) {
    const tsvm_tensor *x = asked->x;
    tsvm_loop_start(&job->kept, 0, NULL);
    tsvm_loop_start(&job->reduced, 0, NULL);
    tsvm_loop_set(&job->kept, 0, x);
    tsvm_loop_set(&job->kept, 1, out);
    tsvm_loop_set(&job->reduced, 0, x);
    int64_t out_stride = 1;
    for (int d = x->rank - 1; d >= 0; d--) {
        bool reduced = asked->dims >> d & 1;
        add_dim(reduced ? &job->reduced : &job->kept, x->size[d], x->stride[d], out_stride);
        out_stride *= reduced ? 1 : x->size[d];
    }
    tsvm_loop_finish(&job->kept);
    tsvm_loop_finish(&job->reduced);
}

static tsvm_status *reduce_nothing(tsvm_op_call *call, const request *asked, tsvm_tensor *out) {
    if (asked->kind == TSVM_REDUCE_MAX || asked->kind == TSVM_REDUCE_MIN)
        return tsvm_error(TSVM_ERR_SHAPE,
                          "expected the reduced dimensions to hold elements, but the sizes are %s",
                          tsvm_show_sizes(asked->x).text);
    double result = (asked->kind == TSVM_REDUCE_PRODUCT) / asked->divisor;
    return tsvm_fill_with(call, out, tsvm_of_float(result));
}

static tsvm_status *reduce(tsvm_op_call *call, const request *asked, tsvm_tensor **out) {
    const tsvm_tensor *x = asked->x;
    if (tsvm_dtype_is_complex(x->dtype))
        return tsvm_error(TSVM_ERR_TYPE, "expected a real tensor, but got %s",
                          tsvm_dtype_name(x->dtype));
    int64_t size[TSVM_MAX_RANK];
    int rank = 0;
    for (int d = 0; d < x->rank; d++)
        if (asked->keep || !(asked->dims >> d & 1))
            size[rank++] = asked->dims >> d & 1 ? 1 : x->size[d];
    TSVM_TRY(tsvm_empty(call, asked->dtype, rank, size, out));
    if (asked->indices)
        TSVM_TRY(tsvm_empty(call, TSVM_INT64, rank, size, asked->indices));
    if (tsvm_reduced_count(x, asked->dims) == 0)
        return reduce_nothing(call, asked, *out);
    if (tsvm_numel(*out) == 0)
        return NULL;

    tsvm_reduce job;
    job.kind = asked->kind;
    job.centre = asked->centre ? tsvm_data(asked->centre) : NULL;
    job.indices = asked->indices ? tsvm_data(*asked->indices) : NULL;
    job.divisor = asked->divisor;
    job.root = asked->root;
    split_dims(asked, *out, &job);
    return tsvm_run_reduce(call, &job);
}

tsvm_status *tsvm_accumulate(tsvm_op_call *call, tsvm_reduction kind, const tsvm_tensor *x,
                             uint32_t dims, bool keep, tsvm_dtype dtype, double divisor,
                             tsvm_tensor **out) {
    if (tsvm_is_recording(call))
        return tsvm_record_accumulate(call, kind, x, dims, keep, dtype, divisor, out);
    tsvm_tensor *input = (tsvm_tensor *)x;
    if (dtype != tsvm_sum_dtype(x->dtype))
        TSVM_TRY(tsvm_cast(call, x, dtype, &input));
    if (tsvm_dtype_is_complex(dtype) && kind == TSVM_REDUCE_PRODUCT)
        return tsvm_product_in_pairs(call, input, dims, keep, out);
    if (!tsvm_dtype_is_complex(dtype) || kind != TSVM_REDUCE_SUM)
        return reduce(call, &(request){kind, input, dims, keep, dtype, divisor}, out);
    dims &= (1U << input->rank) - 1;
    TSVM_TRY(tsvm_view_as_real(call, input, &input));
    TSVM_TRY(reduce(call, &(request){kind, input, dims, keep, input->dtype, divisor}, out));
    return tsvm_view_as_complex(call, *out, out);
}

tsvm_status *tsvm_sum(tsvm_op_call *call, const tsvm_tensor *x, uint32_t dims, bool keep,
                      tsvm_tensor **out) {
    return tsvm_accumulate(call, TSVM_REDUCE_SUM, x, dims, keep, tsvm_sum_dtype(x->dtype), 1, out);
}

static tsvm_status *expect_inexact(const tsvm_tensor *x) {
    return tsvm_dtype_is_complex(x->dtype) ? NULL : tsvm_expect_floating(x, "the input");
}

tsvm_status *tsvm_mean(tsvm_op_call *call, const tsvm_tensor *x, uint32_t dims, bool keep,
                       tsvm_tensor **out) {
    TSVM_TRY(expect_inexact(x));
    return tsvm_accumulate(call, TSVM_REDUCE_SUM, x, dims, keep, x->dtype,
                           (double)tsvm_reduced_count(x, dims), out);
}

tsvm_status *tsvm_amax(tsvm_op_call *call, const tsvm_tensor *x, uint32_t dims, bool keep,
                       tsvm_tensor **out) {
    if (tsvm_is_recording(call))
        return tsvm_record_extreme(call, TSVM_REDUCE_MAX, x, dims, keep, out);
    return reduce(call, &(request){TSVM_REDUCE_MAX, x, dims, keep, x->dtype, 1}, out);
}

tsvm_status *tsvm_amin(tsvm_op_call *call, const tsvm_tensor *x, uint32_t dims, bool keep,
                       tsvm_tensor **out) {
    if (tsvm_is_recording(call))
        return tsvm_record_extreme(call, TSVM_REDUCE_MIN, x, dims, keep, out);
    return reduce(call, &(request){TSVM_REDUCE_MIN, x, dims, keep, x->dtype, 1}, out);
}

tsvm_status *tsvm_extremes(tsvm_op_call *call, tsvm_reduction kind, const tsvm_tensor *x, int dim,
                           bool keep, tsvm_tensor **values, tsvm_tensor **indices) {
    if (tsvm_is_recording(call))
        return tsvm_record_extremes(call, kind, x, dim, keep, values, indices);
    return reduce(call, &(request){kind, x, 1U << dim, keep, x->dtype, 1, .indices = indices},
                  values);
}

/* A sum of truths is true if any is, and a product if all are. */
static tsvm_status *reduce_truths(tsvm_op_call *call, tsvm_reduction kind, const tsvm_tensor *x,
                                  uint32_t dims, bool keep, tsvm_tensor **out) {
    tsvm_dtype dtype = x->dtype == TSVM_UINT8 ? TSVM_UINT8 : TSVM_BOOL8;
    TSVM_TRY(tsvm_accumulate(call, kind, x, dims, keep, TSVM_BOOL8, 1, out));
    return tsvm_cast(call, *out, dtype, out);
}

tsvm_status *tsvm_any(tsvm_op_call *call, const tsvm_tensor *x, uint32_t dims, bool keep,
                      tsvm_tensor **out) {
    return reduce_truths(call, TSVM_REDUCE_SUM, x, dims, keep, out);
}

tsvm_status *tsvm_all(tsvm_op_call *call, const tsvm_tensor *x, uint32_t dims, bool keep,
                      tsvm_tensor **out) {
    return reduce_truths(call, TSVM_REDUCE_PRODUCT, x, dims, keep, out);
}

/* The sum of magnitudes to a power, and then its root. */
static tsvm_status *power_norm(tsvm_op_call *call, tsvm_tensor *sizes, double order, uint32_t dims,
                               bool keep, tsvm_tensor **out) {
    tsvm_dtype dtype = sizes->dtype;
    TSVM_TRY(tsvm_cast(call, sizes, tsvm_compute_dtype(dtype), &sizes));
    TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_POW, sizes, tsvm_of_float(order), &sizes));
    TSVM_TRY(tsvm_sum(call, sizes, dims, keep, out));
    TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_POW, *out, tsvm_of_float(1 / order), out));
    return tsvm_cast(call, *out, dtype, out);
}

tsvm_status *tsvm_vector_norm(tsvm_op_call *call, const tsvm_tensor *x, double order, uint32_t dims,
                              bool keep, tsvm_tensor **out) {
    if (tsvm_is_recording(call) && !isinf(order))
        return tsvm_record_vector_norm(call, x, order, dims, keep, out);
    TSVM_TRY(expect_inexact(x));
    tsvm_dtype dtype = tsvm_dtype_to_real(x->dtype);
    tsvm_tensor *sizes = (tsvm_tensor *)x;
    if (order != 2 || dtype != x->dtype)
        TSVM_TRY(tsvm_unary(call, TSVM_MAP_ABS, x, &sizes));
    if (order == 2)
        return reduce(call, &(request){TSVM_REDUCE_SQUARES, sizes, dims, keep, dtype, 1, true},
                      out);
    if (isinf(order))
        return (order > 0 ? tsvm_amax : tsvm_amin)(call, sizes, dims, keep, out);
    if (order == 0)
        TSVM_TRY(tsvm_cast(call, sizes, TSVM_BOOL8, &sizes));
    if (order == 0 || order == 1)
        return reduce(call, &(request){TSVM_REDUCE_SUM, sizes, dims, keep, dtype, 1}, out);
    return power_norm(call, sizes, order, dims, keep, out);
}

/* Two passes, so that nothing cancels. */
tsvm_status *tsvm_spread(tsvm_op_call *call, const tsvm_tensor *x, uint32_t dims, double correction,
                         bool keep, bool root, tsvm_tensor **spread, tsvm_tensor **mean) {
    if (tsvm_is_recording(call))
        return tsvm_record_spread(call, x, dims, correction, keep, root, spread, mean);
    TSVM_TRY(expect_inexact(x));
    double count = (double)tsvm_reduced_count(x, dims);
    request asked = {TSVM_REDUCE_SQUARES,
                     x,
                     dims,
                     keep,
                     tsvm_dtype_to_real(x->dtype),
                     count == 0 ? 0 : fmax(0, count - correction),
                     root};
    tsvm_tensor *centre, *distances;
    if (tsvm_dtype_is_complex(x->dtype)) {
        TSVM_TRY(tsvm_mean(call, x, dims, true, &centre));
        TSVM_TRY(tsvm_binary(call, TSVM_MAP_SUB, x, centre, &distances));
        TSVM_TRY(tsvm_unary(call, TSVM_MAP_ABS, distances, &distances));
        asked.x = distances;
        if (mean)
            TSVM_TRY(tsvm_mean(call, x, dims, keep, mean));
        return reduce(call, &asked, spread);
    }
    TSVM_TRY(
        reduce(call, &(request){TSVM_REDUCE_SUM, x, dims, keep, TSVM_FLOAT64, count}, &centre));
    asked.centre = centre;
    TSVM_TRY(reduce(call, &asked, spread));
    return mean ? tsvm_cast(call, centre, asked.dtype, mean) : NULL;
}

tsvm_status *tsvm_var_mean(tsvm_op_call *call, const tsvm_tensor *x, uint32_t dims,
                           double correction, bool keep, tsvm_tensor **variance,
                           tsvm_tensor **mean) {
    return tsvm_spread(call, x, dims, correction, keep, false, variance, mean);
}

tsvm_status *tsvm_logsumexp(tsvm_op_call *call, const tsvm_tensor *x, uint32_t dims, bool keep,
                            tsvm_tensor **out) {
    tsvm_tensor *terms, *peak, *sum;
    tsvm_value zero = tsvm_of_int(0);
    TSVM_TRY(tsvm_cast(
        call, x, tsvm_dtype_category(x->dtype) >= TSVM_FLOATING_DTYPE ? x->dtype : TSVM_FLOAT32,
        &terms));
    if (tsvm_numel(x) == 0) {
        TSVM_TRY(tsvm_sum(call, terms, dims, keep, &sum));
        return tsvm_unary(call, TSVM_MAP_LOG, sum, out);
    }
    TSVM_TRY(tsvm_detached(call, terms, &peak));
    TSVM_TRY(tsvm_complex_part(call, peak, false, &peak));
    TSVM_TRY(tsvm_amax(call, peak, dims, true, &peak));
    TSVM_TRY(tsvm_elementwise(call, TSVM_MAP_NAN_TO_NUM,
                              (tsvm_value[]){tsvm_of_tensor(peak), zero, zero, zero}, 4, &peak));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_SUB, terms, peak, &terms));
    TSVM_TRY(tsvm_unary(call, TSVM_MAP_EXP, terms, &terms));
    TSVM_TRY(tsvm_sum(call, terms, dims, keep, &sum));
    TSVM_TRY(tsvm_unary(call, TSVM_MAP_LOG, sum, &sum));
    TSVM_TRY(tsvm_reshape(call, peak, sum->rank, sum->size, &peak));
    return tsvm_binary(call, TSVM_MAP_ADD, sum, peak, out);
}

static tsvm_status *scan_reals(tsvm_op_call *call, tsvm_reduction kind, const tsvm_tensor *x,
                               int dim, const tsvm_tensor *out, const tsvm_tensor *indices) {
    tsvm_scan job = {kind,         x->dtype,       out->dtype,
                     tsvm_data(x), tsvm_data(out), indices ? tsvm_data(indices) : NULL,
                     .outer = 1,   .length = 1,    .inner = 1};
    for (int d = 0; d < x->rank; d++)
        *(d < dim ? &job.outer : d == dim ? &job.length : &job.inner) *= x->size[d];
    return tsvm_numel(x) == 0 ? NULL : tsvm_run_scan(call, &job);
}

tsvm_status *tsvm_running(tsvm_op_call *call, tsvm_reduction kind, const tsvm_tensor *x, int dim,
                          tsvm_dtype dtype, tsvm_tensor **out, tsvm_tensor **indices) {
    if (tsvm_is_recording(call))
        return tsvm_record_running(call, kind, x, dim, dtype, out, indices);
    tsvm_tensor *input, *parts;
    TSVM_TRY(
        tsvm_contiguous_as(call, x, dtype == tsvm_sum_dtype(x->dtype) ? x->dtype : dtype, &input));
    TSVM_TRY(tsvm_empty(call, dtype, input->rank, input->size, out));
    if (indices)
        TSVM_TRY(tsvm_empty(call, TSVM_INT64, input->rank, input->size, indices));
    if (!tsvm_dtype_is_complex(dtype))
        return scan_reals(call, kind, input, dim, *out, indices ? *indices : NULL);
    if (indices)
        return tsvm_error(TSVM_ERR_TYPE, "expected a real tensor, but got %s",
                          tsvm_dtype_name(dtype));
    if (kind != TSVM_REDUCE_SUM) {
        TSVM_TRY(tsvm_copy_into(call, *out, input));
        return tsvm_scan_in_pairs(
            call, kind == TSVM_REDUCE_PRODUCT ? TSVM_MAP_MUL : TSVM_MAP_LOGADDEXP, *out, dim);
    }
    dim = input->rank == 0 ? -1 : dim;
    TSVM_TRY(tsvm_view_as_real(call, input, &input));
    TSVM_TRY(tsvm_view_as_real(call, *out, &parts));
    return scan_reals(call, kind, input, dim, parts, NULL);
}

tsvm_status *tsvm_cumsum(tsvm_op_call *call, const tsvm_tensor *x, int dim, tsvm_tensor **out) {
    TSVM_TRY(tsvm_wrap_dim(dim, x->rank, &dim));
    return tsvm_running(call, TSVM_REDUCE_SUM, x, dim, tsvm_sum_dtype(x->dtype), out, NULL);
}

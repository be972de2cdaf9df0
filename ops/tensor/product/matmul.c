/* Broadcasting matrix products, as calls of the gemm primitive. */
#include "ops/tensor/product/matmul.h"

#include "ops/compute/primitives/primitives.h"
#include "ops/tensor/map.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/record.h"
#include "vm/value/eviction.h"

/* Below this many rows in each matrix of a batch, one tall product repays a copy of the input. */
enum { ROWS_WORTH_FOLDING = 64 };

static const tsvm_fusion no_fusion;

typedef struct {
    const tsvm_tensor *a, *b;
    bool b_transposed;
    const tsvm_tensor *bias; /* NULL, or one for each column */
    const tsvm_fusion *fusion;
    const tsvm_packed *packed;
    tsvm_product_dtypes dtypes;
} product;

/* The dimensions that a product batch_dims over, innermost first. The first is the rows of `a`. */
typedef struct {
    int count;
    struct {
        int64_t size, a_stride, b_stride;
    } at[TSVM_MAX_RANK + 2];
} batch_dims;

static int inner_dim_of_b(const product *p) {
    return p->b->rank == 1 ? 0 : p->b->rank - (p->b_transposed ? 1 : 2);
}

static int column_dim_of_b(const product *p) {
    return p->b->rank - (p->b_transposed ? 2 : 1);
}

/* `back` counts from the last batch dimension, which is 0. */
static int64_t batch_size(const tsvm_tensor *x, int back) {
    return back < x->rank - 2 ? x->size[x->rank - 3 - back] : 1;
}

static int64_t batch_stride(const tsvm_tensor *x, int back) {
    return batch_size(x, back) == 1 ? 0 : x->stride[x->rank - 3 - back];
}

static int batch_rank(const product *p) {
    return (int)tsvm_max(tsvm_max(p->a->rank, p->b->rank), 2) - 2;
}

static tsvm_status *product_shape(const product *p, tsvm_ints *shape) {
    const tsvm_tensor *a = p->a, *b = p->b;
    const char *how = p->b_transposed ? "the transpose of " : "";
    if (a->rank == 0 || b->rank == 0 || a->size[a->rank - 1] != b->size[inner_dim_of_b(p)])
        return tsvm_error(TSVM_ERR_SHAPE, "expected equal inner sizes, but got %s times %s%s",
                          tsvm_show_sizes(a).text, how, tsvm_show_sizes(b).text);
    if (a->dtype != (p->fusion->has_wide_input ? tsvm_compute_dtype(b->dtype) : b->dtype) ||
        a->dtype == TSVM_BOOL8)
        return tsvm_error(TSVM_ERR_TYPE, "expected factors of one numeric dtype, but got %s and %s",
                          tsvm_show_tensor(a).text, tsvm_show_tensor(b).text);
    shape->count = 0;
    for (int back = batch_rank(p) - 1; back >= 0; back--) {
        int64_t of_a = batch_size(a, back), of_b = batch_size(b, back);
        if (of_a != of_b && of_a != 1 && of_b != 1)
            return tsvm_error(TSVM_ERR_SHAPE, "expected batches that broadcast, but got %s and %s",
                              tsvm_show_sizes(a).text, tsvm_show_sizes(b).text);
        shape->at[shape->count++] = of_a == 1 ? of_b : of_a;
    }
    if (a->rank > 1)
        shape->at[shape->count++] = a->size[a->rank - 2];
    if (b->rank > 1)
        shape->at[shape->count++] = b->size[column_dim_of_b(p)];
    return NULL;
}

/* Merges what it can, so that a batch over one right-hand matrix becomes more rows. */
static void find_batch_dims(const product *p, batch_dims *out) {
    const tsvm_tensor *a = p->a;
    out->count = 1;
    out->at[0].size = a->rank > 1 ? a->size[a->rank - 2] : 1;
    out->at[0].a_stride = a->rank > 1 ? a->stride[a->rank - 2] : 0;
    out->at[0].b_stride = 0;
    for (int back = 0; back < batch_rank(p); back++) {
        int64_t size = tsvm_max(batch_size(a, back), batch_size(p->b, back));
        int64_t a_stride = batch_stride(a, back), b_stride = batch_stride(p->b, back);
        __auto_type last = &out->at[out->count - 1];
        if (size == 1)
            continue;
        if (a_stride == last->size * last->a_stride && b_stride == last->size * last->b_stride) {
            last->size *= size;
            continue;
        }
        if (last->size > 1 || b_stride != 0)
            last = &out->at[out->count++];
        last->size = size;
        last->a_stride = a_stride;
        last->b_stride = b_stride;
    }
    for (; out->count < 3; out->count++) {
        out->at[out->count].size = 1;
        out->at[out->count].a_stride = out->at[out->count].b_stride = 0;
    }
}

/* The primitive has two batch dimensions; any others are looped over here. */
static tsvm_status *run_batches(tsvm_op_call *call, const batch_dims *over, int level,
                                tsvm_gemm *job) {
    int64_t bytes = (int64_t)tsvm_element_size(job->dtypes.out);
    if (level == 2) {
        int64_t made = job->batch[0] * job->out.batch_stride[0];
        call->exec->flops += 2 * made * job->k;
        TSVM_TRY(tsvm_run_gemm(call, job));
        job->out.data = (char *)job->out.data + made * bytes;
        if (job->epilogue.residual)
            job->epilogue.residual = (const char *)job->epilogue.residual + made * bytes;
        if (job->gate)
            job->gate += made;
        return NULL;
    }
    char *a = job->a.data, *b = job->b.data;
    for (int64_t i = 0; i < over->at[level].size; i++) {
        TSVM_TRY(tsvm_exec_poll(call->exec));
        job->a.data = a + i * over->at[level].a_stride * tsvm_element_size(job->dtypes.input);
        job->b.data = b + i * over->at[level].b_stride * tsvm_element_size(job->dtypes.weight);
        TSVM_TRY(run_batches(call, over, level - 1, job));
    }
    return NULL;
}

/* The operands have their dtypes by now. `out` is contiguous and not empty. */
static tsvm_status *run_product(tsvm_op_call *call, product *p, const tsvm_tensor *out) {
    batch_dims over;
    find_batch_dims(p, &over);
    if (p->b->rank <= 2 && over.at[1].size > 1 && over.at[0].size < ROWS_WORTH_FOLDING) {
        tsvm_tensor *folded;
        TSVM_TRY(tsvm_contiguous(call, p->a, &folded));
        p->a = folded;
        find_batch_dims(p, &over);
    }
    const tsvm_tensor *a = p->a, *b = p->b;
    int64_t m = over.at[0].size, n = b->rank > 1 ? b->size[column_dim_of_b(p)] : 1;
    tsvm_gemm job = {
        .dtypes = p->dtypes,
        .batch = {over.at[2].size, over.at[1].size},
        .m = m,
        .n = n,
        .k = a->size[a->rank - 1],
        .a = {tsvm_data(a),
              over.at[0].a_stride,
              a->stride[a->rank - 1],
              {over.at[2].a_stride, over.at[1].a_stride}},
        .b = {tsvm_data(b),
              b->stride[inner_dim_of_b(p)],
              b->rank > 1 ? b->stride[column_dim_of_b(p)] : 1,
              {over.at[2].b_stride, over.at[1].b_stride}},
        .out = {tsvm_data(out), n, 1, {over.at[1].size * m * n, m * n}},
        .packed_b = p->packed,
        .epilogue = {p->packed && p->packed->has_scale ? p->packed->scale : p->fusion->scale,
                     p->bias ? tsvm_data(p->bias) : NULL, NULL, p->fusion->activation},
    };
    TSVM_TRY(tsvm_fusion_residual(call, p->fusion, out, &job.epilogue.residual));
    tsvm_tensor *gate;
    TSVM_TRY(tsvm_contiguous_as(call, p->fusion->gate, TSVM_FLOAT32, &gate));
    job.gate = gate ? tsvm_data(gate) : NULL;
    return run_batches(call, &over, over.count - 1, &job);
}

static tsvm_status *multiply(tsvm_op_call *call, product *p, tsvm_tensor **out);

static tsvm_status *multiply_parts(tsvm_op_call *call, const void *whole, const tsvm_tensor *a,
                                   const tsvm_tensor *b, tsvm_tensor **out) {
    bool b_transposed = ((const product *)whole)->b_transposed;
    return multiply(call, &(product){a, b, b_transposed, NULL, &no_fusion}, out);
}

static tsvm_status *multiply(tsvm_op_call *call, product *p, tsvm_tensor **out) {
    tsvm_ints shape;
    TSVM_TRY(product_shape(p, &shape));
    tsvm_dtype dtype = p->a->dtype;
    if (tsvm_dtype_is_complex(dtype)) {
        TSVM_TRY(tsvm_complex_product(call, multiply_parts, p, p->a, p->b, out));
        return p->bias ? tsvm_binary(call, TSVM_MAP_ADD, *out, p->bias, out) : NULL;
    }
    tsvm_tensor *a, *b, *bias, *result;
    p->packed = p->b_transposed ? tsvm_find_packed(p->b, call->device, NULL) : NULL;
    p->dtypes =
        p->packed ? p->packed->dtypes : tsvm_uniform_dtypes(tsvm_primitive_dtype(call, dtype));
    /* The CPU widens a matrix as it reads it. A batch of them is rarely larger than the input. */
    if (!p->packed && call->device.kind == TSVM_CPU && p->b->rank == 2 &&
        tsvm_dtype_is_half(p->b->dtype))
        p->dtypes.weight = p->b->dtype;
    if (!p->packed) {
        tsvm_storage_restore(p->b->storage);
        TSVM_TRY(tsvm_cast(call, p->b, p->dtypes.weight, &b));
        p->b = b;
    }
    TSVM_TRY(tsvm_cast(call, p->a, p->dtypes.input, &a));
    p->a = a;
    TSVM_TRY(tsvm_contiguous_as(call, p->bias, p->dtypes.out, &bias));
    p->bias = bias;
    if (p->fusion->out)
        TSVM_TRY(tsvm_fusion_result(call, p->fusion, p->dtypes.out, &result));
    else
        TSVM_TRY(tsvm_empty(call, p->dtypes.out, shape.count, shape.at, &result));
    if (tsvm_numel(result) > 0)
        TSVM_TRY(run_product(call, p, result));
    return tsvm_fusion_finish(call, p->fusion, result, dtype, out);
}

tsvm_status *tsvm_matmul(tsvm_op_call *call, const tsvm_tensor *a, const tsvm_tensor *b,
                         tsvm_tensor **out) {
    if (tsvm_is_recording(call))
        return tsvm_record_matmul(call, a, b, out);
    return multiply(call, &(product){a, b, false, NULL, &no_fusion}, out);
}

tsvm_status *tsvm_linear_shape(const tsvm_tensor *input, const tsvm_tensor *weight,
                               tsvm_ints *shape) {
    return product_shape(&(product){input, weight, true, NULL, &no_fusion}, shape);
}

tsvm_status *tsvm_linear_fused(tsvm_op_call *call, const tsvm_tensor *input,
                               const tsvm_tensor *weight, const tsvm_tensor *bias,
                               const tsvm_fusion *fusion, tsvm_tensor **out) {
    TSVM_TRY(tsvm_expect_rank(weight, "weight", 2, 2));
    if (bias) {
        TSVM_TRY(tsvm_expect_sizes(bias, "bias", 1, weight->size));
        if (!fusion->has_wide_bias || bias->dtype != tsvm_compute_dtype(weight->dtype))
            TSVM_TRY(tsvm_expect_dtype(bias, "bias", weight->dtype));
    }
    return multiply(call, &(product){input, weight, true, bias, fusion}, out);
}

tsvm_status *tsvm_linear(tsvm_op_call *call, const tsvm_tensor *input, const tsvm_tensor *weight,
                         const tsvm_tensor *bias, tsvm_tensor **out) {
    if (tsvm_is_recording(call))
        return tsvm_record_linear(call, input, weight, bias, NULL, out);
    TSVM_TRY(tsvm_expect_rank(weight, "weight", 1, 2));
    if (!bias || (weight->rank == 2 && bias->rank == 1 && bias->size[0] == weight->size[0] &&
                  bias->dtype == weight->dtype))
        return multiply(call, &(product){input, weight, true, bias, &no_fusion}, out);
    tsvm_tensor *result, *spread;
    TSVM_TRY(tsvm_expect_dtype(bias, "bias", weight->dtype));
    TSVM_TRY(multiply(call, &(product){input, weight, true, NULL, &no_fusion}, &result));
    TSVM_TRY(tsvm_expand(call, bias, result->rank, result->size, &spread));
    return tsvm_binary(call, TSVM_MAP_ADD, result, spread, out);
}

tsvm_status *tsvm_fusion_result(tsvm_op_call *call, const tsvm_fusion *fusion, tsvm_dtype dtype,
                                tsvm_tensor **out) {
    *out = (tsvm_tensor *)fusion->out;
    return fusion->out->dtype == dtype ? NULL : tsvm_empty_like(call, fusion->out, dtype, out);
}

tsvm_status *tsvm_fusion_finish(tsvm_op_call *call, const tsvm_fusion *fusion,
                                const tsvm_tensor *result, tsvm_dtype dtype, tsvm_tensor **out) {
    if (!fusion->out)
        return tsvm_cast(call, result, dtype, out);
    *out = (tsvm_tensor *)fusion->out;
    return result == fusion->out ? NULL : tsvm_copy_into(call, fusion->out, result);
}

tsvm_status *tsvm_fusion_residual(tsvm_op_call *call, const tsvm_fusion *fusion,
                                  const tsvm_tensor *result, const void **out) {
    const tsvm_tensor *residual = fusion->residual;
    *out = NULL;
    if (!residual)
        return NULL;
    bool is_alike = residual->dtype == result->dtype;
    for (int d = 0; d < result->rank; d++)
        is_alike &= result->size[d] == 1 || residual->stride[d] == result->stride[d];
    *out = tsvm_data(is_alike ? residual : result);
    return is_alike ? NULL : tsvm_copy_into(call, result, residual);
}

static tsvm_status *split_parts(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **parts) {
    tsvm_tensor *pairs;
    TSVM_TRY(tsvm_view_as_real(call, x, &pairs));
    /* Each part is read twice, and products read dense operands much faster. */
    for (int part = 0; part < 2; part++) {
        TSVM_TRY(tsvm_select(call, pairs, -1, part, &parts[part]));
        if (tsvm_is_dense(x))
            TSVM_TRY(tsvm_clone(call, parts[part], &parts[part]));
    }
    return NULL;
}

tsvm_status *tsvm_complex_product(tsvm_op_call *call, tsvm_bilinear_fn *function,
                                  const void *context, const tsvm_tensor *a, const tsvm_tensor *b,
                                  tsvm_tensor **out) {
    tsvm_tensor *of_a[2], *of_b[2], *first, *second, *part, *pairs;
    tsvm_value parts[2];
    TSVM_TRY(split_parts(call, a, of_a));
    TSVM_TRY(split_parts(call, b, of_b));
    for (int imaginary = 0; imaginary < 2; imaginary++) {
        TSVM_TRY(function(call, context, of_a[0], of_b[imaginary], &first));
        TSVM_TRY(function(call, context, of_a[1], of_b[!imaginary], &second));
        TSVM_TRY(tsvm_binary(call, imaginary ? TSVM_MAP_ADD : TSVM_MAP_SUB, first, second, &part));
        parts[imaginary] = tsvm_of_tensor(part);
    }
    TSVM_TRY(tsvm_stack(call, parts, 2, -1, &pairs));
    TSVM_TRY(tsvm_contiguous(call, pairs, &pairs));
    return tsvm_view_as_complex(call, pairs, out);
}

/* Operators that write by index along one dimension. */
#include "ops/tensor/gather.h"
#include "ops/tensor/map.h"
#include "ops/tensor/record.h"
#include "ops/tensor/views.h"

/* For the arguments (self, dim, index, source, ...). */
typedef struct {
    tsvm_tensor *source, *target;
    tsvm_pairs selection;
    bool keeps_strides; /* in a new result, which is otherwise contiguous */
} writing;

static tsvm_status *begin_elements(tsvm_op_call *call, tsvm_combine combine, writing *w) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *index = tsvm_arg_tensor(call, 2);
    int dim;
    TSVM_TRY(tsvm_wrap_dim(tsvm_arg_int(call, 1), x->rank, &dim));
    if (call->args[3].kind == TSVM_TENSOR) {
        w->source = tsvm_arg_tensor(call, 3);
        TSVM_TRY(tsvm_expect_source_covers(w->source, index));
    } else {
        TSVM_TRY(tsvm_one_number(call, x->dtype, call->args[3], &w->source));
    }
    TSVM_TRY(tsvm_begin_writing(call, combine, &w->source, &w->target));
    return tsvm_select_elements(call, w->target, dim, index, TSVM_FROM_START, &w->selection);
}

static tsvm_status *begin_slices(tsvm_op_call *call, tsvm_combine combine, tsvm_index_rule rule,
                                 writing *w) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *index;
    int dim;
    TSVM_TRY(tsvm_wrap_dim(tsvm_arg_int(call, 1), x->rank, &dim));
    TSVM_TRY(tsvm_index_as_vector(call, x, tsvm_arg_tensor(call, 2), &index));
    if (tsvm_has_empty_slices(x, dim))
        TSVM_TRY(tsvm_zeros(call, index->dtype, index->rank, index->size, &index));
    TSVM_TRY(tsvm_begin_writing(call, combine, &w->source, &w->target));
    return tsvm_select_slices(call, w->target, dim, index, rule, &w->selection);
}

/* The source has one slice for each index. */
static tsvm_status *begin_whole_slices(tsvm_op_call *call, tsvm_combine combine, writing *w) {
    w->source = tsvm_arg_tensor(call, 3);
    TSVM_TRY(begin_slices(call, combine, TSVM_FROM_START, w));
    int64_t size[TSVM_MAX_RANK] = {1};
    tsvm_selection_sizes(&w->selection, size);
    bool is_one = w->selection.rank <= 1 && size[0] == 1;
    if (is_one && w->source->rank <= 1 && tsvm_numel(w->source) == 1)
        return NULL;
    return tsvm_expect_sizes(w->source, "source", w->selection.rank, size);
}

static tsvm_status *return_target(tsvm_op_call *call, const writing *w) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *result = w->target;
    if (!call->destination)
        TSVM_TRY(w->keeps_strides ? tsvm_laid_out_like(call, result, x, &result)
                                  : tsvm_contiguous(call, result, &result));
    return tsvm_return_written(call, result);
}

static tsvm_status *finish(tsvm_op_call *call, tsvm_combine combine, const writing *w) {
    TSVM_TRY(tsvm_scatter_from(call, &w->selection, w->source, combine));
    return return_target(call, w);
}

/* For the arguments that follow: (reduce, include_self). */
static tsvm_status *finish_merging(tsvm_op_call *call, writing *w) {
    static const char *const names[] = {"sum", "prod", "mean", "amax", "amin", "max", "min", NULL};
    int merge;
    TSVM_TRY(tsvm_arg_choice(call, 4, names, &merge));
    if (merge > TSVM_MERGE_AMIN)
        merge -= 2;
    TSVM_TRY(
        tsvm_merge_into(call, &w->selection, w->source, merge, tsvm_arg_bool(call, 5), &w->target));
    return return_target(call, w);
}

static tsvm_status *op_scatter(tsvm_op_call *call) {
    tsvm_combine combine = call->op->variant;
    if (call->arg_count > 4) {
        int multiplies;
        TSVM_TRY(
            tsvm_arg_choice(call, 4, (const char *const[]){"add", "multiply", NULL}, &multiplies));
        combine = multiplies ? TSVM_COMBINE_MULTIPLY : TSVM_COMBINE_ADD;
    }
    writing w = {0};
    TSVM_TRY(begin_elements(call, combine, &w));
    return finish(call, combine, &w);
}

static tsvm_status *op_scatter_reduce(tsvm_op_call *call) {
    writing w = {0};
    TSVM_TRY(begin_elements(call, TSVM_COMBINE_ADD, &w));
    return finish_merging(call, &w);
}

static tsvm_status *op_index_add(tsvm_op_call *call) {
    writing w = {0};
    TSVM_TRY(begin_whole_slices(call, TSVM_COMBINE_ADD, &w));
    if (call->args[4].kind == TSVM_COMPLEX || tsvm_arg_float(call, 4) != 1) {
        tsvm_tensor *alpha;
        TSVM_TRY(tsvm_one_number(call, w.source->dtype, call->args[4], &alpha));
        TSVM_TRY(tsvm_binary(call, TSVM_MAP_MUL, w.source, alpha, &w.source));
    }
    return finish(call, TSVM_COMBINE_ADD, &w);
}

static tsvm_status *op_index_copy(tsvm_op_call *call) {
    writing w = {0};
    TSVM_TRY(tsvm_expect_dtype(tsvm_arg_tensor(call, 2), "index", TSVM_INT64));
    TSVM_TRY(begin_whole_slices(call, TSVM_COMBINE_ASSIGN, &w));
    return finish(call, TSVM_COMBINE_ASSIGN, &w);
}

static tsvm_status *op_index_reduce(tsvm_op_call *call) {
    writing w = {0};
    TSVM_TRY(begin_whole_slices(call, TSVM_COMBINE_ADD, &w));
    return finish_merging(call, &w);
}

/* A slice that is named twice must count once in the gradient of the value. */
static tsvm_status *fill_by_mask(tsvm_op_call *call, int dim, const tsvm_tensor *value) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *mask, *index, *truth;
    tsvm_pairs selection;
    TSVM_TRY(tsvm_zeros(call, TSVM_BOOL8, x->rank, x->size, &mask));
    TSVM_TRY(tsvm_one_number(call, TSVM_BOOL8, tsvm_of_bool(true), &truth));
    TSVM_TRY(tsvm_index_as_vector(call, x, tsvm_arg_tensor(call, 2), &index));
    TSVM_TRY(tsvm_select_slices(call, mask, dim, index, TSVM_FROM_EITHER_END, &selection));
    TSVM_TRY(tsvm_scatter_from(call, &selection, truth, TSVM_COMBINE_ASSIGN));
    TSVM_TRY(tsvm_where(call, mask, tsvm_of_tensor(value), tsvm_of_tensor(x), &mask));
    TSVM_TRY(tsvm_laid_out_like(call, mask, x, &mask));
    return tsvm_return_tensor(call, mask);
}

static tsvm_status *op_index_fill(tsvm_op_call *call) {
    tsvm_dtype dtype = tsvm_arg_tensor(call, 0)->dtype;
    tsvm_value value = call->args[3];
    writing w = {.keeps_strides = true};
    TSVM_TRY(tsvm_expect_dtype(tsvm_arg_tensor(call, 2), "index", TSVM_INT64));
    if (value.kind == TSVM_TENSOR) {
        TSVM_TRY(tsvm_expect_rank(value.tensor, "value", 0, 0));
        TSVM_TRY(tsvm_to_device(call, value.tensor, call->device, &w.source));
        TSVM_TRY(tsvm_cast(call, w.source, dtype, &w.source));
        int dim;
        TSVM_TRY(tsvm_wrap_dim(tsvm_arg_int(call, 1), tsvm_arg_tensor(call, 0)->rank, &dim));
        if (tsvm_is_recording(call))
            return fill_by_mask(call, dim, w.source);
    } else {
        TSVM_TRY(tsvm_one_number(call, dtype, value, &w.source));
    }
    TSVM_TRY(begin_slices(call, TSVM_COMBINE_ASSIGN, TSVM_FROM_EITHER_END, &w));
    return finish(call, TSVM_COMBINE_ASSIGN, &w);
}

static tsvm_status *op_put(tsvm_op_call *call) {
    tsvm_tensor *index = tsvm_arg_tensor(call, 1);
    tsvm_combine combine = tsvm_arg_bool(call, 3) ? TSVM_COMBINE_ADD : TSVM_COMBINE_ASSIGN;
    writing w = {.keeps_strides = true};
    TSVM_TRY(tsvm_expect_dtype(index, "index", TSVM_INT64));
    TSVM_TRY(tsvm_reshape(call, tsvm_arg_tensor(call, 2), index->rank, index->size, &w.source));
    TSVM_TRY(tsvm_begin_writing(call, combine, &w.source, &w.target));
    TSVM_TRY(tsvm_contiguous(call, w.target, &w.target));
    TSVM_TRY(tsvm_select_slices(call, w.target, -1, index, TSVM_FROM_EITHER_END, &w.selection));
    return finish(call, combine, &w);
}

static const char *refuses_complex_product(const tsvm_value *args, bool is_complex) {
    return is_complex && args[4].kind == TSVM_STRING && tsvm_string_is(args[4].string, "multiply")
               ? "products of complex numbers"
               : NULL;
}

const tsvm_op_def tsvm_scatter_ops[] = {
    {"aten::scatter.value(Tensor self, int dim, Tensor index, Scalar value) -> Tensor", op_scatter,
     0, TSVM_COMBINE_ASSIGN, .role = TSVM_IS_INDEXED_UPDATE},
    {"aten::scatter.src(Tensor self, int dim, Tensor index, Tensor src) -> Tensor", op_scatter, 0,
     TSVM_COMBINE_ASSIGN, .role = TSVM_IS_INDEXED_UPDATE},
    {"aten::scatter.reduce(Tensor self, int dim, Tensor index, Tensor src, *, str reduce) -> Tensor",
     op_scatter, 0, TSVM_COMBINE_ASSIGN, .refusal = refuses_complex_product},
    {"aten::scatter.value_reduce(Tensor self, int dim, Tensor index, Scalar value, *, str reduce) -> Tensor",
     op_scatter, 0, TSVM_COMBINE_ASSIGN, .refusal = refuses_complex_product},
    {"aten::scatter_add(Tensor self, int dim, Tensor index, Tensor src) -> Tensor", op_scatter, 0,
     TSVM_COMBINE_ADD},
    {"aten::scatter_reduce.two(Tensor self, int dim, Tensor index, Tensor src, str reduce, *, bool include_self=True) -> Tensor",
     op_scatter_reduce},
    {"aten::index_add(Tensor self, int dim, Tensor index, Tensor source, *, Scalar alpha=1) -> Tensor",
     op_index_add, .role = TSVM_IS_INDEXED_UPDATE},
    {"aten::index_copy(Tensor self, int dim, Tensor index, Tensor source) -> Tensor", op_index_copy,
     .role = TSVM_IS_INDEXED_UPDATE},
    {"aten::index_reduce(Tensor self, int dim, Tensor index, Tensor source, str reduce, *, bool include_self=True) -> Tensor",
     op_index_reduce},
    {"aten::index_fill.int_Tensor(Tensor self, int dim, Tensor index, Tensor value) -> Tensor",
     op_index_fill},
    {"aten::index_fill.int_Scalar(Tensor self, int dim, Tensor index, Scalar value) -> Tensor",
     op_index_fill},
    {"aten::put(Tensor self, Tensor index, Tensor source, bool accumulate=False) -> Tensor",
     op_put},
    {0},
};

/* Matrix products with a sparse factor. */
#include "ops/library/sparse/entries.h"
#include "ops/tensor/gather.h"
#include "ops/tensor/map.h"
#include "ops/tensor/product/matmul.h"

static tsvm_status *mismatch(const tsvm_tensor *a, const tsvm_tensor *b) {
    return tsvm_error(TSVM_ERR_SHAPE, "%s can't be multiplied by %s where a factor is sparse",
                      tsvm_show_sizes(a).text, tsvm_show_sizes(b).text);
}

/* The rows of `dense` that the entries from `first` name, each times its entry. */
static tsvm_status *weigh_rows(tsvm_op_call *call, const tsvm_tensor *values,
                               const tsvm_tensor *columns, const tsvm_tensor *dense, int64_t first,
                               int64_t count, tsvm_tensor **out) {
    tsvm_tensor *weights, *picked;
    TSVM_TRY(tsvm_narrow(call, values, 0, first, count, &weights));
    TSVM_TRY(tsvm_unsqueeze(call, weights, 1, &weights));
    TSVM_TRY(tsvm_narrow(call, columns, 0, first, count, &picked));
    TSVM_TRY(tsvm_pick_slices(call, dense, picked, &picked));
    return tsvm_binary(call, TSVM_MAP_MUL, picked, weights, out);
}

/* Sums go a piece at a time, so that their terms stay in the cache. */
static tsvm_status *merge_rows(tsvm_op_call *call, const tsvm_tensor *values, tsvm_tensor *rows,
                               const tsvm_tensor *columns, const tsvm_tensor *dense,
                               tsvm_merge merge, tsvm_tensor **out) {
    int64_t count = values->size[0], most_terms = call->device.kind == TSVM_CPU ? 1 << 16 : 1 << 24;
    int64_t piece = tsvm_max(most_terms / tsvm_max(dense->size[1], 1), 1);
    tsvm_tensor *terms, *places;
    if (merge != TSVM_MERGE_SUM) {
        tsvm_pairs selection;
        TSVM_TRY(weigh_rows(call, values, columns, dense, 0, count, &terms));
        TSVM_TRY(tsvm_to_device(call, rows, call->device, &rows));
        TSVM_TRY(tsvm_select_slices(call, *out, 0, rows, TSVM_FROM_START, &selection));
        return tsvm_merge_into(call, &selection, terms, merge, false, out);
    }
    size_t mark = tsvm_exec_mark(call->exec);
    /* With no entries there is still one piece, by which the result depends on the factors. */
    for (int64_t first = 0; first < tsvm_max(count, 1); first += piece) {
        TSVM_TRY(weigh_rows(call, values, columns, dense, first, tsvm_min(piece, count - first),
                            &terms));
        TSVM_TRY(tsvm_narrow(call, rows, 0, first, terms->size[0], &places));
        TSVM_TRY(tsvm_add_to_slices(call, *out, places, terms));
        tsvm_exec_release_to(call->exec, mark);
    }
    return NULL;
}

/* A batch of matrices is one matrix with those on its diagonal. */
static tsvm_status *sparse_by_dense(tsvm_op_call *call, const tsvm_tensor *a, const tsvm_tensor *b,
                                    tsvm_merge merge, tsvm_tensor **out) {
    bool is_vector = b->rank == 1 && a->rank == 2;
    int last = a->rank - 1;
    if (a->rank < 2 || tsvm_sparse_rank(a) != a->rank || (!is_vector && b->rank != a->rank) ||
        b->size[last - 1] != a->size[last] ||
        memcmp(a->size, b->size, (size_t)(last - 1) * sizeof *a->size) != 0)
        return mismatch(a, b);
    int64_t size[TSVM_MAX_RANK];
    memcpy(size, a->size, sizeof size);
    size[last] = is_vector ? 1 : b->size[last];
    tsvm_entries entries;
    tsvm_tensor *rows, *columns, *dense;
    tsvm_dtype dtype = tsvm_compute_dtype(a->dtype);
    TSVM_TRY(tsvm_entries_of(call, a, &entries));
    TSVM_TRY(tsvm_places_of(call, &entries, ~(1U << last), &rows));
    TSVM_TRY(tsvm_places_of(call, &entries, ~(1U << (last - 1)), &columns));
    TSVM_TRY(tsvm_cast(call, entries.values, dtype, &entries.values));
    TSVM_TRY(tsvm_contiguous_as(call, b, dtype, &dense));
    TSVM_TRY(is_vector ? tsvm_unsqueeze(call, dense, 1, &dense)
                       : tsvm_flatten(call, dense, 0, -2, &dense));
    TSVM_TRY(tsvm_zeros(call, dtype, a->rank, size, out));
    TSVM_TRY(tsvm_flatten(call, *out, 0, -2, out));
    TSVM_TRY(merge_rows(call, entries.values, rows, columns, dense, merge, out));
    TSVM_TRY(tsvm_reshape(call, *out, a->rank - is_vector, size, out));
    return tsvm_cast(call, *out, a->dtype, out);
}

static tsvm_status *transposed(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out) {
    tsvm_entries entries;
    if (!tsvm_is_sparse(x) || x->rank < 2)
        return tsvm_transpose(call, x, x->rank < 2 ? -1 : -2, -1, out);
    TSVM_TRY(tsvm_entries_of(call, x, &entries));
    TSVM_TRY(tsvm_transpose_entries(call, &entries, x->rank - 2, x->rank - 1));
    return tsvm_join_entries(call, &entries, out);
}

static tsvm_status *dense_by_sparse(tsvm_op_call *call, const tsvm_tensor *a, const tsvm_tensor *b,
                                    tsvm_tensor **out) {
    if (a->rank < 1 || b->rank != 2 || a->size[a->rank - 1] != b->size[0])
        return mismatch(a, b);
    int64_t size[TSVM_MAX_RANK];
    tsvm_tensor *rows, *turned;
    memcpy(size, a->size, sizeof size);
    size[a->rank - 1] = b->size[1];
    TSVM_TRY(a->rank == 1 ? tsvm_unsqueeze(call, a, 0, &rows)
                          : tsvm_flatten(call, a, 0, -2, &rows));
    TSVM_TRY(transposed(call, rows, &rows));
    TSVM_TRY(transposed(call, b, &turned));
    TSVM_TRY(sparse_by_dense(call, turned, rows, TSVM_MERGE_SUM, out));
    TSVM_TRY(transposed(call, *out, out));
    TSVM_TRY(tsvm_contiguous(call, *out, out));
    return tsvm_reshape(call, *out, a->rank, size, out);
}

/* Each entry of `a` meets the entries in one row of `b`. Gives the two that make each term. */
static tsvm_status *pair_entries(tsvm_op_call *call, const tsvm_tensor *a, const tsvm_entries *b,
                                 tsvm_tensor **pairs) {
    const int64_t *inner = tsvm_coordinate(a, 1), *rows = tsvm_coordinate(b->coordinates, 0);
    int64_t *starts, count = 0;
    TSVM_TRY(tsvm_scratch(call->exec, (size_t)b->size[0] + 1, sizeof *starts, &starts));
    for (int64_t row = 0, j = 0; row <= b->size[0]; starts[row++] = j)
        while (j < b->coordinates->size[1] && rows[j] < row)
            j++;
    for (int64_t i = 0; i < a->size[1]; i++)
        count += starts[inner[i] + 1] - starts[inner[i]];
    TSVM_TRY(tsvm_new_coordinates(call, 2, count, pairs));
    int64_t *left = tsvm_coordinate(*pairs, 0), *right = tsvm_coordinate(*pairs, 1);
    for (int64_t i = 0; i < a->size[1]; i++) {
        for (int64_t j = starts[inner[i]]; j < starts[inner[i] + 1]; j++) {
            *left++ = i;
            *right++ = j;
        }
    }
    return NULL;
}

static tsvm_status *sparse_by_sparse(tsvm_op_call *call, const tsvm_tensor *a, const tsvm_tensor *b,
                                     tsvm_tensor **out) {
    if (a->rank != 2 || b->rank != 2 || a->size[1] != b->size[0] || tsvm_sparse_rank(a) != 2 ||
        tsvm_sparse_rank(b) != 2)
        return mismatch(a, b);
    tsvm_entries factors[2],
        product = {.rank = 2, .size = {a->size[0], b->size[1]}, .format = {TSVM_COO}};
    tsvm_tensor *pairs, *terms[2];
    TSVM_TRY(tsvm_check_sizes(2, product.size, &(int64_t){0}));
    TSVM_TRY(tsvm_entries_of(call, a, &factors[0]));
    TSVM_TRY(tsvm_entries_of(call, b, &factors[1]));
    TSVM_TRY(tsvm_coalesce(call, &factors[1], TSVM_CSR));
    TSVM_TRY(pair_entries(call, factors[0].coordinates, &factors[1], &pairs));
    TSVM_TRY(tsvm_new_coordinates(call, 2, pairs->size[1], &product.coordinates));
    for (int side = 0; side < 2; side++) {
        const int64_t *own = tsvm_coordinate(factors[side].coordinates, side);
        for (int64_t i = 0; i < pairs->size[1]; i++)
            tsvm_coordinate(product.coordinates, side)[i] = own[tsvm_coordinate(pairs, side)[i]];
        TSVM_TRY(tsvm_select(call, pairs, 0, side, &terms[side]));
        TSVM_TRY(tsvm_pick_slices(call, factors[side].values, terms[side], &terms[side]));
    }
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_MUL, terms[0], terms[1], &product.values));
    TSVM_TRY(tsvm_coalesce(call, &product, a->sparse.layout));
    return tsvm_join_entries(call, &product, out);
}

static tsvm_status *multiply(tsvm_op_call *call, const tsvm_tensor *a, const tsvm_tensor *b,
                             tsvm_tensor **out) {
    TSVM_TRY(tsvm_expect_dtype(b, "the second factor", a->dtype));
    if (tsvm_is_sparse(b))
        return (tsvm_is_sparse(a) ? sparse_by_sparse : dense_by_sparse)(call, a, b, out);
    return tsvm_is_sparse(a) ? sparse_by_dense(call, a, b, TSVM_MERGE_SUM, out)
                             : tsvm_matmul(call, a, b, out);
}

/* For the arguments (a, b), (self, a, b, beta, alpha), and those of linear. */
tsvm_status *tsvm_op_sparse_product(tsvm_op_call *call) {
    bool adds = call->arg_count == 5, is_linear = call->op->row->role == TSVM_IS_LINEAR;
    tsvm_tensor *b = tsvm_arg_tensor(call, adds + 1), *product;
    tsvm_tensor *addend = adds        ? tsvm_arg_tensor(call, 0)
                          : is_linear ? tsvm_arg_optional_tensor(call, 2)
                                      : NULL;
    TSVM_TRY(is_linear ? transposed(call, b, &b) : NULL);
    TSVM_TRY(multiply(call, tsvm_arg_tensor(call, adds), b, &product));
    if (addend && (tsvm_is_sparse(addend) || tsvm_is_sparse(product)))
        return tsvm_error(TSVM_ERR_UNSUPPORTED,
                          "%s is not supported where its result would be sparse",
                          call->op->schema.name);
    if (adds)
        TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_MUL, product, call->args[4], &product));
    if (addend && !(adds && tsvm_arg_float(call, 3) == 0)) {
        tsvm_value operands[] = {tsvm_of_tensor(product), tsvm_of_tensor(addend),
                                 adds ? call->args[3] : tsvm_of_int(1)};
        TSVM_TRY(tsvm_elementwise(call, TSVM_MAP_ADD_SCALED, operands, 3, &product));
    }
    return call->op->written ? tsvm_return_in_self(call, product)
                             : tsvm_return_tensor(call, product);
}

/* A row with no entries gives zeros. */
static tsvm_status *op_reducing_product(tsvm_op_call *call) {
    static const char *const names[] = {"sum", "prod", "mean", "amax", "amin", "max", "min", NULL};
    tsvm_tensor *a = tsvm_arg_tensor(call, 0), *b = tsvm_arg_tensor(call, 1), *out;
    int merge;
    TSVM_TRY(tsvm_arg_choice(call, 2, names, &merge));
    TSVM_TRY(tsvm_expect_dtype(b, "the second factor", a->dtype));
    if (!tsvm_is_sparse(a) || tsvm_is_sparse(b))
        return tsvm_error(TSVM_ERR_TYPE, "expected a sparse matrix and a dense one");
    TSVM_TRY(sparse_by_dense(call, a, b, merge > TSVM_MERGE_AMIN ? merge - 2 : merge, &out));
    return tsvm_return_tensor(call, out);
}

const tsvm_op_def tsvm_sparse_product_ops[] = {
    {"aten::_sparse_mm(Tensor sparse, Tensor dense) -> Tensor", tsvm_op_sparse_product,
     TSVM_OP_TAKES_SPARSE},
    {"aten::_sparse_mm.reduce(Tensor sparse, Tensor dense, str reduce) -> Tensor",
     op_reducing_product, TSVM_OP_TAKES_SPARSE},
    {"aten::_sparse_sparse_matmul(Tensor self, Tensor other) -> Tensor", tsvm_op_sparse_product,
     TSVM_OP_TAKES_SPARSE},
    {"aten::_sparse_addmm(Tensor self, Tensor mat1, Tensor mat2, *, Scalar beta=1, Scalar alpha=1) -> Tensor",
     tsvm_op_sparse_product, TSVM_OP_TAKES_SPARSE},
    {0},
};

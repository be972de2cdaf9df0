/* Making sparse tensors, converting them, and reading their parts. */
#include "ops/autograd/nodes.h"
#include "ops/library/sparse/entries.h"
#include "ops/tensor/options.h"
#include "ops/tensor/record.h"

static int find_argument(const tsvm_op_call *call, tsvm_type_kind kind, uint32_t mark) {
    for (uint32_t at = 0; at < call->arg_count; at++) {
        const tsvm_argument *formal = &call->op->schema.arguments[at];
        if (mark ? formal->marks & mark : formal->type->kind == kind)
            return (int)at;
    }
    return -1;
}

/* Just large enough for every entry. */
static tsvm_status *infer_sizes(tsvm_entries *entries) {
    int64_t dims = entries->coordinates->size[0], dense_dims = entries->values->rank - 1;
    if (dense_dims < 0 || dims + dense_dims > TSVM_MAX_RANK)
        return tsvm_error(TSVM_ERR_SHAPE, "values of %s don't suit %" PRId64 " sparse dimensions",
                          tsvm_show_sizes(entries->values).text, dims);
    entries->rank = (int)(dims + dense_dims);
    memcpy(entries->size + dims, entries->values->size + 1, (size_t)dense_dims * sizeof(int64_t));
    for (int d = 0; d < dims; d++)
        for (int64_t i = 0; i < entries->coordinates->size[1]; i++)
            entries->size[d] =
                tsvm_max(entries->size[d], tsvm_coordinate(entries->coordinates, d)[i] + 1);
    return NULL;
}

/* The tensors are the offsets of a compressed layout, the indices and the values. The variant is
 * the layout, or 0 where the argument gives it. */
static tsvm_status *op_construct(tsvm_op_call *call) {
    int first = find_argument(call, TSVM_TYPE_TENSOR, 0),
        sizes_at = find_argument(call, TSVM_TYPE_LIST, 0),
        layout_at = find_argument(call, 0, TSVM_ARG_LAYOUT);
    int64_t layout = call->op->variant ? call->op->variant : tsvm_arg_int_or(call, layout_at, 0);
    if (layout != TSVM_CSR && layout != TSVM_CSC && call->op->variant != TSVM_COO)
        return tsvm_error(TSVM_ERR_UNSUPPORTED,
                          "the compressed layouts are CSR and CSC, and not layout %" PRId64,
                          layout);
    bool is_coo = layout == TSVM_COO;
    tsvm_tensor *offsets = NULL, *indices, *values = tsvm_arg_tensor(call, first + 2 - is_coo);
    tsvm_entries entries = {.format = {(uint8_t)layout}};
    tsvm_dtype dtype = values->dtype;
    TSVM_TRY(tsvm_read_on_host(call, tsvm_arg_tensor(call, first + !is_coo), &indices));
    TSVM_TRY(is_coo ? NULL : tsvm_read_on_host(call, tsvm_arg_tensor(call, first), &offsets));
    TSVM_TRY(tsvm_arg_options(call, values, &dtype));
    TSVM_TRY(tsvm_to_device(call, values, call->device, &values));
    TSVM_TRY(tsvm_cast(call, values, dtype, &entries.values));
    tsvm_ints size = {2};
    size.at[tsvm_compressed_dim(layout)] = offsets ? tsvm_numel(offsets) - 1 : 0;
    TSVM_TRY(sizes_at < 0 ? NULL : tsvm_arg_ints(call, sizes_at, &size));
    entries.rank = size.count;
    memcpy(entries.size, size.at, (size_t)size.count * sizeof *size.at);
    TSVM_TRY(
        tsvm_read_coordinates(layout, offsets, indices, size.count, size.at, &entries.coordinates));
    TSVM_TRY(tsvm_exec_hold(call->exec, &entries.coordinates->ref));
    TSVM_TRY(sizes_at < 0 ? infer_sizes(&entries) : NULL);
    entries.format.has_int32_indices = offsets && indices->dtype == TSVM_INT32;
    entries.format.is_coalesced =
        is_coo && (indices->size[1] < 2 || tsvm_arg_int_or(call, call->arg_count - 1, false));
    return tsvm_return_entries(call, &entries);
}

static tsvm_status *op_to_dense(tsvm_op_call *call) {
    tsvm_tensor *dense = tsvm_arg_tensor(call, 0);
    tsvm_dtype dtype;
    TSVM_TRY(tsvm_arg_dtype(call, 1, dense->dtype, &dtype));
    TSVM_TRY(tsvm_to_dense(call, dense, &dense));
    TSVM_TRY(tsvm_cast(call, dense, dtype, &dense));
    return tsvm_return_tensor(call, dense);
}

/* The variant is the layout, or 0 where the argument gives it. The last argument counts the dense
 * dimensions, or for TSVM_COO the sparse ones. */
static tsvm_status *op_to_sparse(tsvm_op_call *call) {
    const tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    int64_t layout = call->op->variant ? call->op->variant : tsvm_arg_int_or(call, 1, TSVM_COO);
    int64_t dims = tsvm_arg_int_or(call, (int)call->arg_count - 1, 0);
    tsvm_entries entries;
    if (layout != TSVM_COO && layout != TSVM_CSR && layout != TSVM_CSC)
        return tsvm_error(TSVM_ERR_UNSUPPORTED,
                          "the sparse layouts are COO, CSR and CSC, and not layout %" PRId64,
                          layout);
    if (tsvm_is_sparse(x) && x->sparse.layout == layout)
        return tsvm_return_tensor(call, x);
    /* PyTorch gives the zeros that are left out a gradient too, after some operators. */
    if (!tsvm_is_sparse(x) && tsvm_is_recording(call))
        TSVM_TRY(tsvm_give_up(call));
    TSVM_TRY(tsvm_find_entries(call, x, call->op->variant == TSVM_COO ? dims : x->rank - dims,
                               &entries));
    TSVM_TRY(tsvm_coalesce(call, &entries, layout));
    return tsvm_return_entries(call, &entries);
}

static tsvm_status *arg_entries(tsvm_op_call *call, tsvm_layout layout, tsvm_entries *out) {
    TSVM_TRY(tsvm_entries_of(call, tsvm_arg_tensor(call, 0), out));
    if (out->format.layout == layout || layout == TSVM_STRIDED)
        return NULL;
    return tsvm_error(TSVM_ERR_TYPE, "expected the layout %s, but got %s",
                      tsvm_layout_names[layout], tsvm_layout_names[out->format.layout]);
}

static tsvm_status *op_coalesce(tsvm_op_call *call) {
    tsvm_entries entries;
    TSVM_TRY(arg_entries(call, TSVM_COO, &entries));
    if (entries.format.is_coalesced)
        return tsvm_return(call, call->args[0]);
    TSVM_TRY(tsvm_coalesce(call, &entries, TSVM_COO));
    return tsvm_return_entries(call, &entries);
}

static tsvm_status *op_mark_coalesced(tsvm_op_call *call) {
    tsvm_entries entries;
    TSVM_TRY(arg_entries(call, TSVM_COO, &entries));
    tsvm_arg_tensor(call, 0)->sparse.is_coalesced = tsvm_arg_bool(call, 1);
    return tsvm_return(call, call->args[0]);
}

static tsvm_status *op_is_coalesced(tsvm_op_call *call) {
    tsvm_entries entries;
    TSVM_TRY(arg_entries(call, TSVM_COO, &entries));
    return tsvm_return_bool(call, entries.format.is_coalesced);
}

static tsvm_status *op_count(tsvm_op_call *call) {
    tsvm_entries entries;
    TSVM_TRY(arg_entries(call, TSVM_STRIDED, &entries));
    return tsvm_return_int(call, entries.values->size[0]);
}

/* The variant says whether to count the dense dimensions. */
static tsvm_status *op_dims(tsvm_op_call *call) {
    const tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    int sparse_rank = tsvm_is_sparse(x) ? tsvm_sparse_rank(x) : 0;
    return tsvm_return_int(call, call->op->variant ? x->rank - sparse_rank : sparse_rank);
}

/* Bits of a variant, beside the layout that is expected, or 0 for any. */
enum { VALUES = 8, OFFSETS = 16, ONCE_COALESCED = 32, DETACHED = 64 };

/* Indices are a copy, since the coordinates were checked. */
static tsvm_status *op_part(tsvm_op_call *call) {
    int asked = call->op->variant;
    tsvm_entries entries;
    tsvm_tensor *offsets, *indices;
    TSVM_TRY(arg_entries(call, asked % VALUES, &entries));
    if (asked & ONCE_COALESCED && entries.format.layout == TSVM_COO && !entries.format.is_coalesced)
        return tsvm_error(TSVM_ERR_VALUE, "the tensor is not coalesced; call coalesce() first");
    if (asked & DETACHED)
        TSVM_TRY(tsvm_detached(call, entries.values, &entries.values));
    if (asked & VALUES)
        return tsvm_return_tensor(call, entries.values);
    TSVM_TRY(tsvm_write_indices(tsvm_arg_tensor(call, 0), &offsets, &indices));
    tsvm_release(tsvm_of_tensor(asked & OFFSETS ? indices : offsets));
    tsvm_tensor *wanted = asked & OFFSETS ? offsets : indices;
    TSVM_TRY(tsvm_exec_hold(call->exec, &wanted->ref));
    TSVM_TRY(tsvm_to_device(call, wanted, call->device, &wanted));
    return tsvm_return_tensor(call, wanted);
}

enum {
    TAKES = TSVM_OP_TAKES_SPARSE,
    MAKES = TAKES | TSVM_OP_MAY_ALIAS_ANY | TSVM_OP_SYNCHRONISES | TSVM_OP_ANY_DEVICE,
    CONVERTS = TAKES | TSVM_OP_MAY_ALIAS_SELF | TSVM_OP_SYNCHRONISES,
};

const tsvm_op_def tsvm_sparse_ops[] = {
    {"aten::sparse_coo_tensor.indices(Tensor indices, Tensor values, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, bool? is_coalesced=None) -> Tensor",
     op_construct, MAKES, TSVM_COO},
    {"aten::sparse_coo_tensor.indices_size(Tensor indices, Tensor values, int[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, bool? is_coalesced=None) -> Tensor",
     op_construct, MAKES, TSVM_COO},
    {"aten::_sparse_coo_tensor_unsafe(Tensor indices, Tensor values, SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, bool? is_coalesced=None) -> Tensor",
     op_construct, MAKES, TSVM_COO},
    {"aten::_sparse_coo_tensor_with_dims_and_tensors(int sparse_dim, int dense_dim, SymInt[] size, Tensor indices, Tensor values, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=False, bool? is_coalesced=None) -> Tensor",
     op_construct, MAKES, TSVM_COO},
    {"aten::sparse_csr_tensor.crow_col_value_size(Tensor crow_indices, Tensor col_indices, Tensor values, int[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=False) -> Tensor",
     op_construct, MAKES, TSVM_CSR},
    {"aten::sparse_csr_tensor.crow_col_value(Tensor crow_indices, Tensor col_indices, Tensor values, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=False) -> Tensor",
     op_construct, MAKES, TSVM_CSR},
    {"aten::_sparse_csr_tensor_unsafe(Tensor crow_indices, Tensor col_indices, Tensor values, int[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_construct, MAKES, TSVM_CSR},
    {"aten::sparse_csc_tensor.ccol_row_value_size(Tensor ccol_indices, Tensor row_indices, Tensor values, int[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=False) -> Tensor",
     op_construct, MAKES, TSVM_CSC},
    {"aten::sparse_csc_tensor.ccol_row_value(Tensor ccol_indices, Tensor row_indices, Tensor values, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=False) -> Tensor",
     op_construct, MAKES, TSVM_CSC},
    {"aten::_sparse_csc_tensor_unsafe(Tensor ccol_indices, Tensor row_indices, Tensor values, int[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_construct, MAKES, TSVM_CSC},
    {"aten::sparse_compressed_tensor.comp_plain_value_size(Tensor compressed_indices, Tensor plain_indices, Tensor values, SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=False) -> Tensor",
     op_construct, MAKES},
    {"aten::sparse_compressed_tensor.comp_plain_value(Tensor compressed_indices, Tensor plain_indices, Tensor values, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=False) -> Tensor",
     op_construct, MAKES},
    {"aten::_sparse_compressed_tensor_unsafe(Tensor compressed_indices, Tensor plain_indices, Tensor values, SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_construct, MAKES},
    {"aten::to_dense(Tensor self, ScalarType? dtype=None, *, bool? masked_grad=None) -> Tensor",
     op_to_dense, TAKES | TSVM_OP_MAY_ALIAS_SELF},
    {"aten::_to_dense(Tensor self, ScalarType? dtype=None, bool? masked_grad=None) -> Tensor",
     op_to_dense, TAKES | TSVM_OP_MAY_ALIAS_SELF},
    {"aten::to_sparse.sparse_dim(Tensor self, int sparse_dim) -> Tensor", op_to_sparse, CONVERTS,
     TSVM_COO},
    {"aten::_to_sparse.sparse_dim(Tensor self, int sparse_dim) -> Tensor", op_to_sparse, CONVERTS,
     TSVM_COO},
    {"aten::to_sparse(Tensor self, *, Layout? layout=None, int[2]? blocksize=None, int? dense_dim=None) -> Tensor",
     op_to_sparse, CONVERTS},
    {"aten::_to_sparse(Tensor self, *, Layout? layout=None, int[2]? blocksize=None, int? dense_dim=None) -> Tensor",
     op_to_sparse, CONVERTS},
    {"aten::to_sparse_csr(Tensor self, int? dense_dim=None) -> Tensor", op_to_sparse, CONVERTS,
     TSVM_CSR},
    {"aten::_to_sparse_csr(Tensor self, int? dense_dim=None) -> Tensor", op_to_sparse, CONVERTS,
     TSVM_CSR},
    {"aten::to_sparse_csc(Tensor self, int? dense_dim=None) -> Tensor", op_to_sparse, CONVERTS,
     TSVM_CSC},
    {"aten::_to_sparse_csc(Tensor self, int? dense_dim=None) -> Tensor", op_to_sparse, CONVERTS,
     TSVM_CSC},
    {"aten::coalesce(Tensor(a) self) -> Tensor(a)", op_coalesce, TAKES | TSVM_OP_MAY_ALIAS_SELF},
    {"aten::_coalesce(Tensor self) -> Tensor", op_coalesce, TAKES | TSVM_OP_MAY_ALIAS_SELF},
    {"aten::_coalesced_(Tensor(a!) self, bool coalesced) -> Tensor(a!)", op_mark_coalesced,
     TAKES | TSVM_OP_RESHAPES},
    {"aten::is_coalesced(Tensor self) -> bool", op_is_coalesced, TAKES},
    {"aten::_nnz(Tensor self) -> int", op_count, TAKES},
    {"aten::sparse_dim(Tensor self) -> int", op_dims, TAKES, false},
    {"aten::_dimI(Tensor self) -> int", op_dims, TAKES, false},
    {"aten::dense_dim(Tensor self) -> int", op_dims, TAKES, true},
    {"aten::_dimV(Tensor self) -> int", op_dims, TAKES, true},
    {"aten::values(Tensor(a) self) -> Tensor(a)", op_part, TAKES, VALUES | ONCE_COALESCED},
    {"aten::_values(Tensor(a) self) -> Tensor(a)", op_part, TAKES, VALUES | DETACHED | TSVM_COO},
    {"aten::indices(Tensor(a) self) -> Tensor(a)", op_part, TAKES, TSVM_COO | ONCE_COALESCED},
    {"aten::_indices(Tensor(a) self) -> Tensor(a)", op_part, TAKES, TSVM_COO},
    {"aten::crow_indices(Tensor(a) self) -> Tensor(a)", op_part, TAKES, TSVM_CSR | OFFSETS},
    {"aten::col_indices(Tensor(a) self) -> Tensor(a)", op_part, TAKES, TSVM_CSR},
    {"aten::ccol_indices(Tensor(a) self) -> Tensor(a)", op_part, TAKES, TSVM_CSC | OFFSETS},
    {"aten::row_indices(Tensor(a) self) -> Tensor(a)", op_part, TAKES, TSVM_CSC},
    {0},
};

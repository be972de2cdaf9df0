/* Infers sizes from the constants and the lists of sizes in the code, far enough to tell which
 * views change nothing. No input's sizes are assumed. */
#include "loader/passes/canonical/canonical.h"

static const tsvm_known_size unknown = {.number = -1};

static bool is_known(tsvm_known_size size) {
    return size.symbol || size.number >= 0;
}

static bool is_one(tsvm_known_size size) {
    return !size.symbol && size.number == 1;
}

bool tsvm_sizes_agree(const tsvm_known_size *a, const tsvm_known_size *b, int count) {
    for (int d = 0; d < count; d++)
        if (!is_known(a[d]) || a[d].symbol != b[d].symbol || a[d].number != b[d].number)
            return false;
    return true;
}

static const tsvm_node *unedited_list(const tsvm_canonicaliser *c, const tsvm_ssa *list) {
    const tsvm_node *node = list->node;
    bool is_built = node && node->kind == TSVM_NODE_LIST;
    return is_built && !(tsvm_effects_on(c->opt, list) & TSVM_EDITED) ? node : NULL;
}

bool tsvm_read_int_list(const tsvm_canonicaliser *c, const tsvm_ssa *list, tsvm_known_sizes *out) {
    const tsvm_value *constant = tsvm_constant_of(list);
    const tsvm_node *built = unedited_list(c, list);
    if (!built && !(constant && constant->kind == TSVM_LIST))
        return false;
    size_t count = built ? built->input_count : constant->list->count;
    if (count > TSVM_MAX_RANK)
        return false;
    out->rank = (int)count;
    for (size_t i = 0; i < count; i++) {
        const tsvm_value *item =
            built ? tsvm_constant_of(tsvm_input(built, i)) : &constant->list->items[i];
        out->at[i] = item ? (tsvm_known_size){.number = item->i}
                          : (tsvm_known_size){.symbol = tsvm_input(built, i)};
    }
    return true;
}

bool tsvm_known_sizes_of(const tsvm_canonicaliser *c, const tsvm_ssa *value,
                         tsvm_known_sizes *out) {
    const tsvm_value *constant = tsvm_constant_of(value);
    if (!tsvm_is_tensor(value) || (constant && constant->kind != TSVM_TENSOR) ||
        (tsvm_effects_on(c->opt, value) & TSVM_RESHAPED))
        return false;
    if (!constant && value->id < c->value_count && c->sizes[value->id]) {
        *out = *c->sizes[value->id];
        return true;
    }
    out->rank = constant ? constant->tensor->rank : value->rank_plus_one - 1;
    for (int d = 0; d < out->rank; d++)
        out->at[d] = constant ? (tsvm_known_size){.number = constant->tensor->size[d]} : unknown;
    return out->rank >= 0;
}

bool tsvm_have_same_sizes(const tsvm_canonicaliser *c, const tsvm_ssa *a, const tsvm_ssa *b) {
    tsvm_known_sizes of_a, of_b;
    return tsvm_known_sizes_of(c, a, &of_a) && tsvm_known_sizes_of(c, b, &of_b) &&
           of_a.rank == of_b.rank && tsvm_sizes_agree(of_a.at, of_b.at, of_a.rank);
}

/* A computed int may be the -1 that stands for another size, except in an exported graph. Only
 * there do values come with their ranks. */
static bool infer_listed(const tsvm_canonicaliser *c, const tsvm_node *node,
                         tsvm_known_sizes *out) {
    if (!tsvm_read_int_list(c, tsvm_input(node, 1), out))
        return false;
    for (int d = 0; d < out->rank && !node->outputs->rank_plus_one; d++)
        if (out->at[d].symbol && !tsvm_producer(out->at[d].symbol, TSVM_IS_SIZE))
            out->at[d] = unknown;
    return true;
}

static bool infer_expanded(const tsvm_canonicaliser *c, const tsvm_node *node,
                           tsvm_known_sizes *out) {
    tsvm_known_sizes listed, input;
    if (!tsvm_read_int_list(c, tsvm_input(node, 1), &listed) || !infer_listed(c, node, out))
        return false;
    int shared = tsvm_known_sizes_of(c, tsvm_input(node, 0), &input) ? input.rank : 0;
    for (int back = 1; back <= shared && back <= out->rank; back++)
        if (listed.at[out->rank - back].number == -1)
            out->at[out->rank - back] = input.at[input.rank - back];
    return true;
}

/* -1 where it is no constant, or no dimension of that rank. */
static int wrap_dim(tsvm_known_size dim, int rank) {
    if (dim.symbol || dim.number < -rank || dim.number >= rank)
        return -1;
    return (int)(dim.number < 0 ? dim.number + rank : dim.number);
}

static int read_dim(const tsvm_ssa *value, int rank) {
    const tsvm_value *constant = tsvm_constant_of(value);
    return constant ? wrap_dim((tsvm_known_size){.number = constant->i}, rank) : -1;
}

static bool infer_permuted(const tsvm_canonicaliser *c, const tsvm_node *node,
                           tsvm_known_sizes *out) {
    tsvm_known_sizes input;
    if (!tsvm_known_sizes_of(c, tsvm_input(node, 0), &input) ||
        !tsvm_read_int_list(c, tsvm_input(node, 1), out))
        return false;
    for (int d = 0; d < out->rank; d++) {
        int from = wrap_dim(out->at[d], input.rank);
        out->at[d] = from < 0 ? unknown : input.at[from];
    }
    return true;
}

static bool infer_transposed(const tsvm_canonicaliser *c, const tsvm_node *node,
                             tsvm_known_sizes *out) {
    if (!tsvm_known_sizes_of(c, tsvm_input(node, 0), out))
        return false;
    int a = read_dim(tsvm_input(node, 1), out->rank), b = read_dim(tsvm_input(node, 2), out->rank);
    if (a < 0 || b < 0)
        return false;
    tsvm_known_size first = out->at[a];
    out->at[a] = out->at[b];
    out->at[b] = first;
    return true;
}

/* A size that is computed may be 1, so only a number above 1 decides by itself. */
static tsvm_known_size broadcast(tsvm_known_size a, tsvm_known_size b) {
    if (is_one(a) || b.number > 1)
        return b;
    return is_one(b) || a.number > 1 || tsvm_sizes_agree(&a, &b, 1) ? a : unknown;
}

static bool infer_broadcast(const tsvm_canonicaliser *c, const tsvm_node *node,
                            tsvm_known_sizes *out) {
    out->rank = 0;
    for (uint32_t i = 0; i < node->input_count; i++) {
        tsvm_known_sizes shorter;
        if (!tsvm_type_is_mutable(tsvm_input(node, i)->type))
            continue;
        if (!tsvm_known_sizes_of(c, tsvm_input(node, i), &shorter))
            return false;
        if (shorter.rank > out->rank) {
            tsvm_known_sizes longer = shorter;
            shorter = *out;
            *out = longer;
        }
        tsvm_known_size *last = out->at + out->rank - shorter.rank;
        for (int d = 0; d < shorter.rank; d++)
            last[d] = broadcast(last[d], shorter.at[d]);
    }
    return true;
}

static bool infer_joined(const tsvm_canonicaliser *c, const tsvm_node *node,
                         tsvm_known_sizes *out) {
    const tsvm_node *list = unedited_list(c, tsvm_input(node, 0));
    /* An item of rank 1 may be empty, and is then skipped whatever the others' rank. */
    if (!list || list->input_count == 0 || !tsvm_known_sizes_of(c, tsvm_input(list, 0), out) ||
        out->rank < 2)
        return false;
    int dim = read_dim(tsvm_input(node, 1), out->rank);
    if (dim >= 0)
        out->at[dim] = unknown;
    return dim >= 0;
}

/* Where the right factor is a matrix, or both have one batch. A linear layer's is transposed. */
static bool infer_product(const tsvm_canonicaliser *c, const tsvm_node *node, bool is_transposed,
                          tsvm_known_sizes *out) {
    tsvm_known_sizes right;
    if (!tsvm_known_sizes_of(c, tsvm_input(node, 0), out) || out->rank < 1 ||
        !tsvm_known_sizes_of(c, tsvm_input(node, 1), &right) || right.rank < 2)
        return false;
    out->at[out->rank - 1] = right.at[right.rank - 1 - is_transposed];
    return right.rank == 2 ||
           (right.rank == out->rank && tsvm_sizes_agree(out->at, right.at, right.rank - 2));
}

static bool infer(const tsvm_canonicaliser *c, const tsvm_node *node, tsvm_known_sizes *out) {
    const tsvm_op_def *row = tsvm_row_of(node);
    switch (row->role) {
    case TSVM_IS_VIEW:
    case TSVM_IS_RESHAPE:
        return infer_listed(c, node, out);
    case TSVM_IS_EXPAND:
        return infer_expanded(c, node, out);
    case TSVM_IS_PERMUTE:
        return infer_permuted(c, node, out);
    case TSVM_IS_TRANSPOSE:
        return infer_transposed(c, node, out);
    case TSVM_IS_CAT:
        return infer_joined(c, node, out);
    case TSVM_IS_LINEAR:
    case TSVM_IS_MATMUL:
    case TSVM_IS_MM:
    case TSVM_IS_BMM:
        return infer_product(c, node, row->role == TSVM_IS_LINEAR, out);
    case TSVM_IS_QUANTISE:
    case TSVM_IS_DEQUANTISE:
    case TSVM_IS_DEQUANTISE_CHANNELS:
    case TSVM_IS_CLONE:
    case TSVM_IS_CONTIGUOUS:
    case TSVM_IS_TO_DTYPE:
    case TSVM_IS_LAYER_NORM:
    case TSVM_IS_SOFTMAX:
    case TSVM_IS_SAFE_SOFTMAX:
        return tsvm_known_sizes_of(c, tsvm_input(node, 0), out);
    default:
        return row->gives == TSVM_GIVES_BROADCAST && infer_broadcast(c, node, out);
    }
}

tsvm_status *tsvm_note_sizes(tsvm_canonicaliser *c, const tsvm_node *node) {
    uint32_t id = node->outputs->id;
    tsvm_known_sizes sizes;
    if (id >= c->value_count || c->sizes[id] || !infer(c, node, &sizes))
        return NULL;
    TSVM_TRY(tsvm_arena_alloc(&c->arena, 1, sizeof sizes, &c->sizes[id]));
    *c->sizes[id] = sizes;
    return NULL;
}

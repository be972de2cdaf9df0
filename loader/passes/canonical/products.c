/* Restores `linear` and `matmul`, which a decomposition folds into products of ranks 2 and 3:
 *
 *     linear  reshape(addmm(bias, reshape(x, [M, K]), weight.t()), [..., N])
 *     matmul  reshape(bmm(reshape(expand(a), [B, M, K]), reshape(expand(b), [B, K, N])), [..., M,
 * N]) */
#include "loader/passes/canonical/canonical.h"

/* Elementwise operators are followed this far. */
enum { LONGEST_CHAIN = 8 };

static const tsvm_tensor *constant_tensor(const tsvm_ssa *value) {
    const tsvm_value *constant = tsvm_constant_of(value);
    return constant && constant->kind == TSVM_TENSOR ? constant->tensor : NULL;
}

/* A tensor with the layout of a weight that is constant, or dequantised from a constant. */
static const tsvm_tensor *weight_tensor(const tsvm_ssa *value) {
    return tsvm_constant_of(value) ? constant_tensor(value) : tsvm_levels_of_weight(value);
}

/* The only user of a product, if it is a reshape. */
static tsvm_node *reshape_after(const tsvm_node *product) {
    const tsvm_node *user = tsvm_only_user(product->outputs);
    bool is_operator = user && user->kind == TSVM_NODE_OPERATOR && user->output_count == 1;
    return is_operator && user->block == product->block ? tsvm_reshape_producer(user->outputs)
                                                        : NULL;
}

/* ---- linear -------------------------------------------------------------------------------- */

typedef struct {
    tsvm_ssa *input, *weight, *bias;
    int64_t depth, width; /* the weight's sizes */
} layer;

static bool read_layer(const tsvm_canonicaliser *c, const tsvm_node *node, layer *out) {
    tsvm_op_role role = tsvm_role_of(node);
    bool has_bias = role == TSVM_IS_ADDMM;
    *out = (layer){tsvm_input(node, has_bias), tsvm_input(node, has_bias + 1),
                   has_bias ? tsvm_input(node, 0) : NULL};
    const tsvm_tensor *weight = weight_tensor(out->weight);
    tsvm_known_sizes input;
    if (!weight || weight->rank != 2 || tsvm_numel(weight) == 0 ||
        !tsvm_known_sizes_of(c, out->input, &input) || (role != TSVM_IS_MATMUL && input.rank != 2))
        return false;
    out->depth = weight->size[0];
    out->width = weight->size[1];
    const tsvm_tensor *bias = has_bias ? constant_tensor(out->bias) : NULL;
    return !has_bias || (bias && bias->rank == 1 && bias->size[0] == out->width &&
                         tsvm_is_constant_int(tsvm_input(node, 3), 1) &&
                         tsvm_is_constant_int(tsvm_input(node, 4), 1));
}

static bool ends_with(const tsvm_known_sizes *sizes, int64_t last) {
    return sizes->rank > 0 && sizes->at[sizes->rank - 1].number == last;
}

/* Whether the reshapes before and after the layer keep its rows whole. */
static bool only_regroups_rows(const tsvm_canonicaliser *c, const layer *l,
                               const tsvm_node *after) {
    const tsvm_node *before = tsvm_reshape_producer(l->input);
    tsvm_known_sizes sizes;
    return before && after && tsvm_can_delay(before, after) &&
           tsvm_known_sizes_of(c, l->input, &sizes) && ends_with(&sizes, l->depth) &&
           tsvm_read_int_list(c, tsvm_input(after, 1), &sizes) && ends_with(&sizes, l->width);
}

/* Groups the input's rows as `after` groups the result's. They mostly were so at first. */
static tsvm_status *regroup_input(tsvm_canonicaliser *c, layer *l, tsvm_node *after) {
    tsvm_ssa *original = tsvm_input(l->input->node, 0), *items[TSVM_MAX_RANK];
    tsvm_known_sizes had, wanted;
    if (tsvm_known_sizes_of(c, original, &had) && tsvm_known_sizes_of(c, after->outputs, &wanted) &&
        had.rank == wanted.rank && ends_with(&had, l->depth) &&
        tsvm_sizes_agree(had.at, wanted.at, had.rank - 1)) {
        l->input = original;
        return NULL;
    }
    tsvm_read_int_list(c, tsvm_input(after, 1), &wanted);
    wanted.at[wanted.rank - 1].number = l->depth;
    for (int d = 0; d < wanted.rank; d++) {
        items[d] = (tsvm_ssa *)wanted.at[d].symbol;
        if (!items[d])
            TSVM_TRY(
                tsvm_emit_constant(c->opt, after, tsvm_of_int(wanted.at[d].number), &items[d]));
    }
    tsvm_node *list;
    tsvm_cursor at = tsvm_before(c->opt, after);
    TSVM_TRY(tsvm_node_add(&at, TSVM_NODE_LIST, items, wanted.rank, 1, &list));
    list->outputs->type = tsvm_input(after, 1)->type;
    tsvm_ssa *inputs[] = {l->input, list->outputs};
    TSVM_TRY(tsvm_emit(c->opt, after, "aten::reshape", inputs, 2, &l->input));
    l->input->rank_plus_one = after->outputs->rank_plus_one;
    return NULL;
}

tsvm_status *tsvm_recompose_linear(tsvm_canonicaliser *c, tsvm_node *node) {
    layer l;
    if (!read_layer(c, node, &l))
        return NULL;
    tsvm_node *last = reshape_after(node);
    if (only_regroups_rows(c, &l, last)) {
        TSVM_TRY(tsvm_note_sizes(c, last));
        TSVM_TRY(regroup_input(c, &l, last));
    } else if (tsvm_role_of(node) == TSVM_IS_MATMUL) {
        return NULL;
    } else {
        last = node;
    }
    tsvm_ssa *inputs[3] = {l.input, NULL, l.bias}, *result;
    TSVM_TRY(tsvm_emit(c->opt, last, "aten::t", &l.weight, 1, &inputs[1]));
    TSVM_TRY(tsvm_emit_call(c->opt, last, "aten::linear", inputs, l.bias ? 3 : 2, &result));
    TSVM_TRY(tsvm_rename_node(c->opt, result->node, "", node->op->schema.name));
    result->node->site = node->site;
    return tsvm_supersede(c, last, result);
}

/* ---- matmul -------------------------------------------------------------------------------- */

/* The factor before its batch was flattened, with its sizes; NULL unless it has `batch`'s. */
static tsvm_ssa *unflattened(const tsvm_canonicaliser *c, const tsvm_node *bmm, int side,
                             const tsvm_known_sizes *batch, tsvm_known_sizes *sizes) {
    const tsvm_node *reshape = tsvm_reshape_producer(tsvm_input(bmm, side));
    tsvm_known_sizes flat;
    int rank = batch->rank;
    bool fits = reshape && tsvm_known_sizes_of(c, reshape->outputs, &flat) && flat.rank == 3 &&
                tsvm_known_sizes_of(c, tsvm_input(reshape, 0), sizes) && sizes->rank == rank &&
                tsvm_sizes_agree(sizes->at, batch->at, rank - 2) &&
                tsvm_sizes_agree(sizes->at + rank - 2, flat.at + 1, 2) &&
                tsvm_can_delay(reshape, bmm);
    return fits ? tsvm_input(reshape, 0) : NULL;
}

/* Leaves *node as it is, or the matmul that took its place. */
static tsvm_status *unflatten_batch(tsvm_canonicaliser *c, tsvm_node **node) {
    tsvm_node *after = reshape_after(*node);
    tsvm_known_sizes result, sizes;
    tsvm_ssa *factors[2], *product;
    if (!after)
        return NULL;
    TSVM_TRY(tsvm_note_sizes(c, after));
    if (!tsvm_known_sizes_of(c, after->outputs, &result) || result.rank < 3)
        return NULL;
    for (int side = 0; side < 2; side++) {
        int kept =
            result.rank - 2 + side; /* the rows of the left factor, the columns of the right */
        factors[side] = unflattened(c, *node, side, &result, &sizes);
        if (!factors[side] || !tsvm_sizes_agree(&sizes.at[kept], &result.at[kept], 1))
            return NULL;
    }
    TSVM_TRY(tsvm_emit(c->opt, *node, "aten::matmul", factors, 2, &product));
    TSVM_TRY(tsvm_rename_node(c->opt, product->node, "", (*node)->op->schema.name));
    *node = product->node;
    return tsvm_supersede(c, after, product);
}

/* Whether it is a constant that repeats one matrix, or expands one to a batch. */
static bool repeats_a_weight(const tsvm_ssa *factor, const tsvm_known_sizes *sizes) {
    const tsvm_node *expand = tsvm_producer(factor, TSVM_IS_EXPAND);
    const tsvm_tensor *weight = weight_tensor(expand ? tsvm_input(expand, 0) : factor);
    if (!weight || weight->rank < 2 || tsvm_numel(weight) == 0)
        return false;
    for (int d = 0; d < weight->rank - 2; d++)
        if (weight->size[d] > 1 && weight->stride[d] != 0)
            return false;
    return weight->size[weight->rank - 2] == sizes->at[sizes->rank - 2].number &&
           weight->size[weight->rank - 1] == sizes->at[sizes->rank - 1].number;
}

/* A linear layer whose input could not be viewed as a matrix multiplies each of a batch. */
static tsvm_status *share_weight(tsvm_canonicaliser *c, tsvm_node *node) {
    tsvm_ssa *factors[] = {tsvm_input(node, 0), tsvm_input(node, 1)}, *product;
    tsvm_known_sizes left, right;
    if (!tsvm_known_sizes_of(c, factors[0], &left) || !tsvm_known_sizes_of(c, factors[1], &right) ||
        left.rank < 3 || left.rank != right.rank ||
        (left.rank > 3 && tsvm_role_of(node) == TSVM_IS_BMM) ||
        !tsvm_sizes_agree(left.at, right.at, left.rank - 2) ||
        !repeats_a_weight(factors[1], &right))
        return NULL;
    if (!weight_tensor(factors[1]))
        factors[1] = tsvm_input(factors[1]->node, 0);
    for (int rank = weight_tensor(factors[1])->rank; rank > 2; rank--)
        TSVM_TRY(
            tsvm_emit_with_ints(c->opt, node, "aten::select.int", factors[1], 0, 0, &factors[1]));
    TSVM_TRY(tsvm_emit(c->opt, node, "aten::matmul", factors, 2, &product));
    TSVM_TRY(tsvm_rename_node(c->opt, product->node, "", node->op->schema.name));
    return tsvm_supersede(c, node, product);
}

/* Attention expands its weights to the sizes that its scores had before a mask was applied. A mask
 * can only have grown them, so that expansion does nothing or fails. */
static bool expands_to_earlier_sizes(const tsvm_canonicaliser *c, const tsvm_node *expand) {
    const tsvm_ssa *value = tsvm_input(expand, 0);
    for (int step = 0; step < LONGEST_CHAIN; step++) {
        const tsvm_op_def *row = tsvm_row_of(value->node);
        if (row->role == TSVM_IS_MATMUL || row->role == TSVM_IS_BMM)
            return tsvm_have_same_sizes(c, value, expand->outputs);
        if (row->role != TSVM_IS_SOFTMAX && row->role != TSVM_IS_MASKED_FILL &&
            row->role != TSVM_IS_TO_DTYPE && row->gives != TSVM_GIVES_BROADCAST)
            return false;
        value = tsvm_input(value->node, 0);
    }
    return false;
}

tsvm_status *tsvm_recompose_matmul(tsvm_canonicaliser *c, tsvm_node *node) {
    if (tsvm_role_of(node) == TSVM_IS_BMM)
        TSVM_TRY(unflatten_batch(c, &node));
    TSVM_TRY(tsvm_recompose_attention(c, node));
    if (!node->block)
        return NULL;
    tsvm_node *expand = tsvm_producer(tsvm_input(node, 0), TSVM_IS_EXPAND);
    if (expand && tsvm_only_user(expand->outputs) && expands_to_earlier_sizes(c, expand))
        TSVM_TRY(tsvm_replace_node(c->opt, expand, tsvm_input(expand, 0)));
    return share_weight(c, node);
}

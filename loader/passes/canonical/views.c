/* Removes the views and the copies that change nothing. A decomposition has a clone for each
 * dropout, and more to imitate the strides of the kernel that it replaces. */
#include "loader/passes/canonical/canonical.h"
#include "ops/tensor/copy.h"

/* Views of views are followed this far. */
enum { DEEPEST_VIEW = 8 };

static tsvm_status *bypass(tsvm_optimiser *opt, tsvm_node *node) {
    return tsvm_replace_node(opt, node, tsvm_input(node, 0));
}

/* The view is a second tensor, which only `is` or a reshape in place could tell. */
tsvm_status *tsvm_drop_idle_view(tsvm_canonicaliser *c, tsvm_node *node) {
    bool is_idle = (tsvm_role_of(node) == TSVM_IS_ALIAS ||
                    tsvm_have_same_sizes(c, tsvm_input(node, 0), node->outputs)) &&
                   !(tsvm_effects_on(c->opt, node->outputs) & (TSVM_RESHAPED | TSVM_OBSERVED));
    return is_idle ? bypass(c->opt, node) : NULL;
}

tsvm_status *tsvm_permute_to_transpose(tsvm_canonicaliser *c, tsvm_node *node) {
    tsvm_known_sizes input, order;
    int moved[TSVM_MAX_RANK], count = 0;
    if (!tsvm_known_sizes_of(c, tsvm_input(node, 0), &input) ||
        !tsvm_read_int_list(c, tsvm_input(node, 1), &order) || order.rank != input.rank)
        return NULL;
    for (int d = 0; d < order.rank; d++) {
        if (order.at[d].symbol)
            return NULL;
        if (order.at[d].number != d)
            moved[count++] = d;
    }
    if (count != 2 || order.at[moved[0]].number != moved[1] ||
        order.at[moved[1]].number != moved[0])
        return NULL;
    tsvm_ssa *transposed;
    TSVM_TRY(tsvm_emit_with_ints(c->opt, node, "aten::transpose.int", tsvm_input(node, 0), moved[0],
                                 moved[1], &transposed));
    TSVM_TRY(tsvm_rename_node(c->opt, transposed->node, "", node->op->schema.name));
    return tsvm_supersede(c, node, transposed);
}

static bool makes_contiguous(const tsvm_node *node) {
    tsvm_op_role role = tsvm_role_of(node);
    return (role == TSVM_IS_CLONE || role == TSVM_IS_CONTIGUOUS) &&
           tsvm_is_constant_int(tsvm_input(node, 1), TSVM_FORMAT_CONTIGUOUS);
}

static bool is_product(tsvm_op_role role) {
    return role == TSVM_IS_LINEAR || role == TSVM_IS_ADDMM || role == TSVM_IS_MM ||
           role == TSVM_IS_BMM;
}

/* How a tensor is known to fill its storage. */
typedef enum { PARTLY, DENSELY, CONTIGUOUSLY } filling;

static filling filling_of(const tsvm_ssa *value, int depth) {
    const tsvm_node *node = value->node;
    const tsvm_op_def *row = tsvm_row_of(node);
    if (!node || node->kind != TSVM_NODE_OPERATOR || depth == DEEPEST_VIEW)
        return PARTLY;
    if (tsvm_gives_fresh_results(node)) {
        if (is_product(row->role) || makes_contiguous(node))
            return CONTIGUOUSLY;
        return row->gives == TSVM_GIVES_UNKNOWN ? PARTLY : DENSELY;
    }
    if (tsvm_reshape_producer(value) ||
        (row->role == TSVM_IS_TO_DTYPE && tsvm_lacks_input(node, 4)))
        return filling_of(tsvm_input(node, 0), depth + 1);
    bool reorders = row->role == TSVM_IS_PERMUTE || row->role == TSVM_IS_TRANSPOSE;
    if (!(reorders || makes_contiguous(node)) || !filling_of(tsvm_input(node, 0), depth + 1))
        return PARTLY;
    return reorders ? DENSELY : CONTIGUOUSLY;
}

/* Whether it reaches, through views alone, one operator whose result shows nothing of its strides.
 * That operator makes at most one copy for itself. */
static bool strides_are_ignored(const tsvm_ssa *value) {
    for (int depth = 0; depth < DEEPEST_VIEW; depth++) {
        const tsvm_node *user = tsvm_only_user(value);
        tsvm_op_role role = tsvm_role_of(user);
        if (role == TSVM_IS_OTHER || user->op->written || user->block != tsvm_block_of(value))
            return false;
        if (is_product(role) || role == TSVM_IS_MATMUL || makes_contiguous(user))
            return true;
        if (role != TSVM_IS_RESHAPE && role != TSVM_IS_PERMUTE && role != TSVM_IS_TRANSPOSE)
            return false;
        value = user->outputs;
    }
    return false;
}

/* The memory format of a node that copies and converts nothing; else NULL. */
static const tsvm_ssa *format_of_copy(const tsvm_node *node) {
    if (tsvm_role_of(node) != TSVM_IS_TO_DTYPE)
        return tsvm_input(node, 1);
    tsvm_dtype dtype = tsvm_known_dtype(tsvm_input(node, 0));
    bool keeps_dtype = dtype != TSVM_NO_DTYPE && tsvm_is_constant_int(tsvm_input(node, 1), dtype);
    return keeps_dtype ? tsvm_input(node, 4) : NULL;
}

tsvm_status *tsvm_drop_idle_copy(tsvm_canonicaliser *c, tsvm_node *node) {
    tsvm_ssa *input = tsvm_input(node, 0);
    const tsvm_ssa *format = format_of_copy(node);
    if (!format || !tsvm_constant_of(format) || tsvm_effects_on(c->opt, node->outputs) ||
        (tsvm_effects_on(c->opt, input) & TSVM_CHANGED))
        return NULL;
    bool preserves = tsvm_constant_of(format)->kind == TSVM_NONE ||
                     (tsvm_is_constant_int(format, TSVM_FORMAT_PRESERVE) &&
                      tsvm_role_of(node) != TSVM_IS_CONTIGUOUS);
    if (!preserves && !tsvm_is_constant_int(format, TSVM_FORMAT_CONTIGUOUS))
        return NULL;
    filling fills = filling_of(input, 0);
    if (fills >= (preserves ? DENSELY : CONTIGUOUSLY) || strides_are_ignored(node->outputs))
        return bypass(c->opt, node);
    if (fills == PARTLY || tsvm_role_of(node) == TSVM_IS_CONTIGUOUS)
        return NULL;
    /* Nothing can tell a copy from its input here, so one is needed only for other strides. */
    tsvm_ssa *contiguous;
    TSVM_TRY(tsvm_emit_call(c->opt, node, "aten::contiguous", &input, 1, &contiguous));
    TSVM_TRY(tsvm_rename_node(c->opt, contiguous->node, "", node->op->schema.name));
    return tsvm_supersede(c, node, contiguous);
}

/* x[:] += y is functionalised as slice_scatter(x, x + y). The sum has the strides of a dense x. */
tsvm_status *tsvm_drop_idle_scatter(tsvm_canonicaliser *c, tsvm_node *node) {
    tsvm_ssa *base = tsvm_input(node, 0), *update = tsvm_input(node, 1);
    const tsvm_value *dim = tsvm_constant_of(tsvm_input(node, 2));
    tsvm_known_sizes sizes;
    bool covers_all =
        dim && tsvm_known_sizes_of(c, base, &sizes) && dim->i >= -sizes.rank &&
        dim->i < sizes.rank &&
        (tsvm_lacks_input(node, 3) || tsvm_is_constant_int(tsvm_input(node, 3), 0)) &&
        (tsvm_lacks_input(node, 4) || tsvm_is_constant_int(tsvm_input(node, 4), INT64_MAX)) &&
        tsvm_is_constant_int(tsvm_input(node, 5), 1);
    if (!covers_all || !tsvm_only_user(update) ||
        !(tsvm_row_of(update->node)->flags & TSVM_OP_FORMULA) ||
        !tsvm_gives_fresh_results(update->node) || tsvm_input(update->node, 0) != base ||
        filling_of(base, 0) == PARTLY || tsvm_known_dtype(base) == TSVM_NO_DTYPE ||
        tsvm_known_dtype(base) != tsvm_known_dtype(update) ||
        tsvm_effects_on(c->opt, node->outputs))
        return NULL;
    return tsvm_replace_node(c->opt, node, update);
}

/* An average of pixels commutes with a 1x1 convolution. Taking it first leaves the convolution a
 * fraction of the pixels, as in DenseNet's transitions. */
#include "loader/passes/fuse/fusion.h"

enum { POOL_KERNEL = 1, POOL_STRIDE, POOL_PADDING, POOL_DIVISOR = 6 };

static bool all_lie_within(const tsvm_ssa *list, int64_t least, int64_t most) {
    const tsvm_list *numbers = tsvm_constant_of(list)->list;
    for (size_t i = 0; i < numbers->count; i++)
        if (numbers->items[i].i < least || numbers->items[i].i > most)
            return false;
    return true;
}

/* Padding or a divisor would scale the convolution's bias. An empty stride means the kernel's. */
static bool is_shrinking_mean(const tsvm_node *pool) {
    return pool && tsvm_role_of(pool) == TSVM_IS_AVG_POOL2D && tsvm_has_constants_from(pool, 1) &&
           all_lie_within(tsvm_input(pool, POOL_KERNEL), 2, INT64_MAX) &&
           all_lie_within(tsvm_input(pool, POOL_STRIDE), 2, INT64_MAX) &&
           all_lie_within(tsvm_input(pool, POOL_PADDING), 0, 0) &&
           tsvm_lacks_input(pool, POOL_DIVISOR);
}

/* With one channel on either side, the order would show in the result's strides. */
static bool maps_each_pixel(const tsvm_convolution *conv) {
    const tsvm_tensor *weight = conv->weight;
    const int64_t *stride = conv->geometry.stride;
    return weight && weight->rank == 4 && weight->size[0] > 1 && weight->size[1] > 1 &&
           weight->size[2] == 1 && weight->size[3] == 1 && stride[1] == 1 && stride[2] == 1 &&
           !tsvm_pads_input(conv);
}

static tsvm_status *visit_convolution(tsvm_optimiser *opt, tsvm_node *node, void *context) {
    (void)context;
    if (tsvm_role_of(node) != TSVM_IS_CONVOLUTION)
        return NULL;
    tsvm_node *pool = tsvm_next_in_run(&(tsvm_fusion_group){{node}, 1});
    if (!is_shrinking_mean(pool))
        return NULL;
    tsvm_convolution conv;
    TSVM_TRY(tsvm_read_convolution(node, &conv));
    if (!maps_each_pixel(&conv) || tsvm_may_sum_exactly(&conv))
        return NULL;
    tsvm_replace_uses(pool->outputs, node->outputs);
    tsvm_use_set(&pool->inputs[0], tsvm_input(node, 0));
    tsvm_use_set(&node->inputs[0], pool->outputs);
    /* The pool moves up with its constants, so that the walk misses no node in between. */
    for (uint32_t i = 1; i < pool->input_count; i++) {
        tsvm_ssa *constant;
        tsvm_cursor at = tsvm_before(opt, node);
        const tsvm_ssa *old = tsvm_input(pool, i);
        TSVM_TRY(tsvm_add_constant(&at, tsvm_retain(*tsvm_constant_of(old)), old->type, &constant));
        tsvm_use_set(&pool->inputs[i], constant);
    }
    tsvm_node_move_before(pool, node);
    return NULL;
}

tsvm_status *tsvm_pool_first(tsvm_optimiser *opt) {
    return tsvm_visit_nodes(opt, opt->unit->graph->body, visit_convolution, NULL);
}

/* Where all that a cat joins, but perhaps the first, comes straight from convolutions, each writes
 * its channels beside those before it, and the cat goes. */
#include "loader/passes/fuse/fusion.h"

static bool can_write_beside(const tsvm_ssa *item, const tsvm_node *cat) {
    return tsvm_channels_of_conv(item) > 0 && tsvm_only_user(item) &&
           tsvm_lacks_input(item->node, TSVM_PRODUCT_RESIDUAL) &&
           tsvm_input(item->node, TSVM_PRODUCT_CHANNELS_LAST) ==
               tsvm_input(cat, TSVM_CAT_CHANNELS_LAST) &&
           tsvm_can_delay(item->node, cat);
}

/* The channels after the first item's, or 0 where the items don't allow it. */
static int64_t count_added(const tsvm_node *list, const tsvm_node *cat) {
    int64_t added = 0;
    for (uint32_t i = 1; i < list->input_count; i++) {
        const tsvm_ssa *before = tsvm_input(list, i - 1), *item = tsvm_input(list, i);
        if (!can_write_beside(item, cat) || !before->node ||
            !tsvm_can_delay(before->node, item->node))
            return 0;
        added += tsvm_channels_of_conv(item);
    }
    return added;
}

static tsvm_status *visit_cat(tsvm_optimiser *opt, tsvm_node *cat, void *context) {
    (void)context;
    const tsvm_node *list = tsvm_list_of_cat(cat);
    int64_t spare = list ? count_added(list, cat) : 0;
    if (spare == 0)
        return NULL;
    spare += tsvm_constant_of(tsvm_input(cat, TSVM_CAT_SPARE))->i;
    tsvm_ssa *joined = tsvm_input(list, 0);
    bool extends = tsvm_constant_of(tsvm_input(cat, TSVM_CAT_EXTENDS))->i;
    if (!extends && can_write_beside(joined, cat)) {
        tsvm_plan_of_conv(joined->node)->capacity.spare = spare;
        extends = true;
    }
    for (uint32_t i = 1; i < list->input_count; i++, extends = true) {
        tsvm_ssa *item = tsvm_input(list, i);
        spare -= tsvm_channels_of_conv(item);
        tsvm_plan_of_conv(item->node)->capacity = (tsvm_spare_channels){spare, extends};
        tsvm_use_set(&item->node->inputs[TSVM_PRODUCT_BESIDE], joined);
        joined = item;
    }
    TSVM_TRY(tsvm_replace_node(opt, cat, joined));
    tsvm_remove(opt, (tsvm_node *)list);
    return NULL;
}

tsvm_status *tsvm_convolve_into_cats(tsvm_optimiser *opt) {
    return tsvm_visit_nodes(opt, opt->unit->graph->body, visit_cat, NULL);
}

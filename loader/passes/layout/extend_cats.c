/* Concatenation in place. In DenseNet each cat repeats the one before it and adds a tensor. The
 * first of such a series has spare channels for all, and the others copy only what is new. */
#include "loader/passes/fuse/fusion.h"

typedef struct {
    tsvm_node *first, *latest;
    tsvm_ssa **items; /* all that the latest one holds */
    uint32_t count;
    int64_t spare;
} series;

/* The channels that `cat` adds to the series, or 0 where it does not continue it. A wrong count
 * only costs a copy. */
static int64_t channels_added(tsvm_optimiser *opt, const series *s, const tsvm_node *cat) {
    const tsvm_node *list = tsvm_input(cat, TSVM_CAT_TENSORS)->node;
    if (!s->latest || s->latest->block != cat->block || list->input_count <= s->count ||
        tsvm_input(s->latest, TSVM_CAT_CHANNELS_LAST) != tsvm_input(cat, TSVM_CAT_CHANNELS_LAST) ||
        (tsvm_effects_on(opt, s->latest->outputs) & TSVM_CHANGED) ||
        (tsvm_effects_on(opt, cat->outputs) & TSVM_CHANGED) ||
        (tsvm_effects_on(opt, list->outputs) & TSVM_CHANGED))
        return 0;
    int64_t added = 0;
    for (uint32_t i = 0; i < list->input_count; i++) {
        const tsvm_ssa *item = tsvm_input(list, i);
        if (i < s->count ? item != s->items[i] : tsvm_channels_of_conv(item) == 0)
            return 0;
        added += i < s->count ? 0 : tsvm_channels_of_conv(item);
    }
    return added;
}

static tsvm_status *set_argument(tsvm_optimiser *opt, tsvm_node *cat, int at, tsvm_value value) {
    tsvm_ssa *constant;
    TSVM_TRY(tsvm_emit_constant(opt, cat, value, &constant));
    tsvm_use_set(&cat->inputs[at], constant);
    return NULL;
}

static tsvm_status *extend(tsvm_optimiser *opt, series *s, tsvm_node *cat, int64_t added) {
    tsvm_node *list = tsvm_input(cat, TSVM_CAT_TENSORS)->node;
    tsvm_ssa **items;
    TSVM_TRY(tsvm_copy_inputs(opt, list, 0, &items));
    items[s->count - 1] = s->latest->outputs;
    tsvm_node_move_before(list, cat);
    TSVM_TRY(tsvm_node_set_inputs(opt->unit->graph, list, items + s->count - 1,
                                  list->input_count - s->count + 1));
    s->spare += added;
    TSVM_TRY(set_argument(opt, s->first, TSVM_CAT_SPARE, tsvm_of_int(s->spare)));
    return set_argument(opt, cat, TSVM_CAT_EXTENDS, tsvm_of_bool(true));
}

static tsvm_status *visit_cat(tsvm_optimiser *opt, tsvm_node *cat, void *context) {
    series *s = context;
    const tsvm_node *list = tsvm_list_of_cat(cat);
    if (!list)
        return NULL;
    tsvm_ssa **items;
    uint32_t count = list->input_count;
    TSVM_TRY(tsvm_copy_inputs(opt, list, 0, &items));
    int64_t added = channels_added(opt, s, cat);
    if (added > 0)
        TSVM_TRY(extend(opt, s, cat, added));
    else
        *s = (series){.first = cat};
    *s = (series){s->first, cat, items, count, s->spare};
    return NULL;
}

tsvm_status *tsvm_extend_cats(tsvm_optimiser *opt) {
    series s = {0};
    return tsvm_visit_nodes(opt, opt->unit->graph->body, visit_cat, &s);
}

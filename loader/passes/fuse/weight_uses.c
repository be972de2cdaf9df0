/* Uses are counted by range of memory, since weights may be views of one storage. */
#include "loader/passes/fuse/weight_uses.h"

#include <stdlib.h>

typedef struct {
    uintptr_t begin, end;
} memory_range;

typedef struct {
    memory_range range;
    size_t uses;
    bool overlaps;      /* another range that has uses */
    tsvm_tensor *table; /* that `table_uses` of the uses look rows up in */
    size_t table_uses;
} counted_range;

typedef struct {
    TSVM_ARRAY(counted_range *) ranges;
    tsvm_map without_tensors; /* containers, so that a long list of numbers is walked once */
    bool *is_read;            /* for each of the state's cells that is the root of its set */
    bool exposes_objects;     /* to a custom operator, which may read any of their attributes */
} census;

/* A narrow weight's is that of its levels. */
static memory_range range_of(const tsvm_tensor *tensor) {
    const tsvm_narrow_source *source = tsvm_narrow_source_of(tensor->storage);
    if (source && (source->nibbles.block_rows || source->dtype != tensor->dtype))
        return range_of(source->levels);
    int64_t extent = tsvm_numel(tensor) > 0;
    for (int d = 0; d < tensor->rank && extent > 0; d++)
        extent += (tensor->size[d] - 1) * tensor->stride[d];
    size_t size = tsvm_element_size(source ? source->levels->dtype : tensor->dtype);
    uintptr_t begin = source ? (uintptr_t)tsvm_data(source->levels) + tensor->offset * size
                             : (uintptr_t)tsvm_data(tensor);
    return (memory_range){begin, begin + extent * size};
}

static tsvm_status *count_tensor(tsvm_optimiser *opt, census *c, const tsvm_tensor *tensor,
                                 size_t uses);

static tsvm_status *count_narrow(tsvm_optimiser *opt, census *c, const tsvm_storage *storage,
                                 size_t uses) {
    size_t *readers = tsvm_map_get(&opt->narrow_readers, storage, TSVM_BY_ADDRESS);
    if (!readers) {
        const tsvm_narrow_source *source = tsvm_narrow_source_of(storage);
        const tsvm_by_run *all[] = {&source->zero_points, &source->scales, &source->offsets};
        for (size_t i = 0; i < TSVM_COUNT_OF(all); i++)
            TSVM_TRY(all[i]->numbers ? count_tensor(opt, c, all[i]->numbers, 1) : NULL);
        TSVM_TRY(tsvm_arena_alloc(&opt->arena, 1, sizeof *readers, &readers));
        TSVM_TRY(tsvm_map_put(&opt->narrow_readers, storage, TSVM_BY_ADDRESS, readers));
    }
    *readers += uses;
    return NULL;
}

static tsvm_status *count_tensor(tsvm_optimiser *opt, census *c, const tsvm_tensor *tensor,
                                 size_t uses) {
    if (tsvm_is_narrow(tensor))
        TSVM_TRY(count_narrow(opt, c, tensor->storage, uses));
    memory_range range = range_of(tensor);
    counted_range *counted = tsvm_map_get(&opt->weight_uses, &range, sizeof range);
    if (!counted) {
        TSVM_TRY(tsvm_arena_alloc(&opt->arena, 1, sizeof *counted, &counted));
        counted->range = range;
        TSVM_TRY(tsvm_map_put(&opt->weight_uses, &counted->range, sizeof range, counted));
        TSVM_TRY(TSVM_PUSH(&c->ranges, counted));
    }
    counted->uses += uses;
    return NULL;
}

static tsvm_status *count_constant(tsvm_optimiser *opt, census *c, tsvm_value value, size_t uses,
                                   bool *has_tensors) {
    if (value.kind == TSVM_TENSOR) {
        *has_tensors = true;
        return count_tensor(opt, c, value.tensor, uses);
    }
    size_t count;
    const tsvm_value *children = tsvm_children(value, &count);
    if (count == 0 || tsvm_map_get(&c->without_tensors, value.ref, TSVM_BY_ADDRESS))
        return NULL;
    bool found = false;
    for (size_t i = 0; i < count; i++)
        TSVM_TRY(count_constant(opt, c, children[i], uses, &found));
    *has_tensors |= found;
    return found ? NULL : tsvm_map_put(&c->without_tensors, value.ref, TSVM_BY_ADDRESS, c);
}

static counted_range *find_range(const tsvm_optimiser *opt, const tsvm_tensor *tensor) {
    memory_range range = range_of(tensor);
    return tsvm_map_get(&opt->weight_uses, &range, sizeof range);
}

static void note_table(tsvm_optimiser *opt, const tsvm_value *table) {
    counted_range *counted =
        table && table->kind == TSVM_TENSOR ? find_range(opt, table->tensor) : NULL;
    if (counted && (!counted->table || counted->table == table->tensor)) {
        counted->table = table->tensor;
        counted->table_uses++;
    }
}

static uint32_t root_of(const tsvm_optimiser *opt, uint32_t cell) {
    while (opt->state_cells.items[cell].parent != cell)
        cell = opt->state_cells.items[cell].parent;
    return cell;
}

static tsvm_status *visit_node(tsvm_optimiser *opt, tsvm_node *node, void *context) {
    census *c = context;
    if (node->kind == TSVM_NODE_CONSTANT) {
        size_t uses = 0;
        for (const tsvm_use *use = node->outputs->uses; use; use = use->next)
            uses++;
        return uses > 0 ? count_constant(opt, c, node->constant, uses, &(bool){false}) : NULL;
    }
    if (tsvm_role_of(node) == TSVM_IS_EMBEDDING) {
        note_table(opt, tsvm_constant_of(tsvm_input(node, 0)));
    } else if (node->kind == TSVM_NODE_GLOBAL) {
        c->is_read[root_of(opt, node->index)] = true;
    } else if (node->kind == TSVM_NODE_GET_ATTR) {
        const tsvm_class_facts *facts =
            tsvm_facts_of_class(opt, tsvm_input(node, 0)->type->class_of);
        if (facts)
            c->is_read[root_of(opt, facts->first_cell + node->index)] = true;
    } else if (node->kind == TSVM_NODE_OPERATOR && node->op->custom) {
        for (uint32_t i = 0; i < node->input_count; i++)
            c->exposes_objects |= !tsvm_type_is_data(tsvm_input(node, i)->type);
    }
    return NULL;
}

static int by_beginning(const void *a, const void *b) {
    uintptr_t first = (*(counted_range *const *)a)->range.begin;
    uintptr_t second = (*(counted_range *const *)b)->range.begin;
    return (first > second) - (first < second);
}

static void mark_overlaps(counted_range **ranges, size_t count) {
    if (count == 0)
        return;
    qsort(ranges, count, sizeof *ranges, by_beginning);
    counted_range *furthest = ranges[0];
    for (size_t i = 1; i < count; i++) {
        if (ranges[i]->range.begin < furthest->range.end)
            ranges[i]->overlaps = furthest->overlaps = true;
        if (ranges[i]->range.end > furthest->range.end)
            furthest = ranges[i];
    }
}

static tsvm_status *take_census(tsvm_optimiser *opt, census *c) {
    TSVM_TRY(tsvm_arena_alloc(&opt->arena, opt->state_cells.count, sizeof(bool), &c->is_read));
    for (size_t i = 0; i < opt->units.count; i++) {
        const tsvm_function *function = opt->units.items[i]->function;
        TSVM_TRY(tsvm_visit_nodes(opt, opt->units.items[i]->graph->body, visit_node, c));
        for (size_t p = 0; p < function->parameter_count; p++)
            if (function->parameters[p].has_default)
                TSVM_TRY(count_constant(opt, c, function->parameters[p].default_value, 1,
                                        &(bool){false}));
    }
    /* Nothing retires the use of a tensor that the code finds in the state. */
    for (size_t i = 0; i < opt->state_tensors.count; i++) {
        tsvm_state_tensor state = opt->state_tensors.items[i];
        if (c->exposes_objects || c->is_read[root_of(opt, state.cell)])
            TSVM_TRY(count_tensor(opt, c, state.tensor, 1));
    }
    mark_overlaps(c->ranges.items, c->ranges.count);
    return NULL;
}

tsvm_status *tsvm_count_weight_uses(tsvm_optimiser *opt) {
    census c = {0};
    tsvm_status *status = take_census(opt, &c);
    tsvm_free(c.ranges.items);
    tsvm_map_free(&c.without_tensors);
    return status;
}

tsvm_status *tsvm_count_new_weight(tsvm_optimiser *opt, const tsvm_ssa *constant) {
    census c = {0};
    tsvm_status *status = visit_node(opt, constant->node, &c);
    tsvm_free(c.ranges.items);
    return status;
}

void tsvm_add_weight_use(tsvm_optimiser *opt, const tsvm_tensor *weight) {
    size_t *readers = tsvm_map_get(&opt->narrow_readers, weight->storage, TSVM_BY_ADDRESS);
    counted_range *counted = find_range(opt, weight);
    if (readers)
        ++*readers;
    if (counted)
        counted->uses++;
}

static bool retire(tsvm_optimiser *opt, const tsvm_tensor *weight, size_t uses) {
    size_t *readers = tsvm_map_get(&opt->narrow_readers, weight->storage, TSVM_BY_ADDRESS);
    if (readers)
        *readers -= uses;
    counted_range *counted = find_range(opt, weight);
    return counted && (counted->uses -= uses) == 0 && !counted->overlaps;
}

bool tsvm_retire_weight_use(tsvm_optimiser *opt, const tsvm_tensor *weight) {
    return retire(opt, weight, 1);
}

tsvm_tensor *tsvm_retire_table(tsvm_optimiser *opt, const tsvm_tensor *weight) {
    counted_range *counted = find_range(opt, weight);
    tsvm_tensor *table = counted ? counted->table : NULL;
    if (!table || table->packed || table->storage != weight->storage ||
        table->offset != weight->offset || table->dtype != weight->dtype ||
        !tsvm_same_sizes(table, weight) || table->stride[0] != weight->stride[0] ||
        table->stride[1] != weight->stride[1])
        return NULL;
    retire(opt, table, counted->table_uses);
    return table;
}

void tsvm_keep_weights_narrow(tsvm_optimiser *opt) {
    __auto_type storages = &opt->program->narrow_storages;
    for (size_t i = storages->count; i > 0; i--) {
        tsvm_storage *storage = storages->items[i - 1];
        const size_t *readers = tsvm_map_get(&opt->narrow_readers, storage, TSVM_BY_ADDRESS);
        if (readers && *readers > 0)
            continue;
        storages->items[i - 1] = storages->items[--storages->count];
        tsvm_ref_release(&storage->ref);
    }
}

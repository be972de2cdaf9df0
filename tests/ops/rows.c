/* Every recorded call does what its operator's row says, since the optimiser trusts the row. This
 * watches the handlers themselves, and shares no code with the passes. */
#include <stdio.h>

#include "ops/compute/primitives/formulas.h"
#include "ops/in_place.h"
#include "ops/registry.h"
#include "ops/tensor/copy.h"
#include "tests/support/check.h"
#include "tests/support/recorded.h"
#include "tests/support/script.h"
#include "vm/runtime/module.h"

/* ---- What a call was given ------------------------------------------------------------------ */

typedef struct {
    uint32_t argument;
    tsvm_tensor *tensor, header;
    void *bytes;
    size_t byte_count;
} seen_tensor;

typedef struct {
    const tsvm_op_call *call;
    TSVM_ARRAY(seen_tensor) tensors;
    size_t lengths[64];
    uint64_t random_position;
} snapshot;

static tsvm_text faults;
static tsvm_map rows_checked; /* from each row to itself */

static void fault(const snapshot *before, const char *what) {
    char line[200];
    snprintf(line, sizeof line, "%s %s\n", before->call->op->schema.full_name, what);
    if (!strstr(tsvm_text_string(&faults), line))
        tsvm_text_printf(&faults, "%s", line);
}

/* A tensor itself, or the items of a list. */
static const tsvm_value *items_of(const tsvm_value *value, size_t *count) {
    *count = 1;
    return value->kind == TSVM_LIST ? tsvm_children(*value, count) : value;
}

static bool is_tensor(tsvm_value value) {
    return value.kind == TSVM_TENSOR && !value.tensor->undefined;
}

/* The references that it takes keep a handler from reusing the memory of a dying argument. */
static snapshot take_snapshot(const tsvm_op_call *call) {
    snapshot before = {call, .random_position = call->exec->random_position};
    for (uint32_t at = 0; at < call->arg_count; at++) {
        const tsvm_value *items = items_of(&call->args[at], &before.lengths[at]);
        for (size_t i = 0; i < before.lengths[at]; i++) {
            if (!is_tensor(items[i]))
                continue;
            tsvm_tensor *tensor = tsvm_retain(items[i]).tensor;
            size_t count = tensor->storage->bytes;
            seen_tensor seen = {at, tensor, *tensor, calloc(count + 1, 1), count};
            if (count > 0)
                memcpy(seen.bytes, tensor->storage->data, count);
            tsvm_ref_retain(&tensor->storage->ref);
            OK(TSVM_PUSH(&before.tensors, seen));
        }
    }
    return before;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `seen` is the name of a variable. */
#define FOR_TENSORS(seen, before)                                                                  \
    for (const seen_tensor *seen = (before)->tensors.items;                                        \
         seen && seen < (before)->tensors.items + (before)->tensors.count; seen++)
/* NOLINTEND(bugprone-macro-parentheses) */

static void free_snapshot(snapshot *before) {
    FOR_TENSORS (seen, before) {
        free(seen->bytes);
        tsvm_ref_release(&seen->header.storage->ref);
        tsvm_ref_release(&seen->tensor->ref);
    }
    tsvm_free(before->tensors.items);
}

/* ---- Effects -------------------------------------------------------------------------------- */

static bool same_header(const tsvm_tensor *a, const tsvm_tensor *b) {
    return a->storage == b->storage && a->offset == b->offset && a->dtype == b->dtype &&
           tsvm_same_sizes(a, b) && memcmp(a->stride, b->stride, a->rank * sizeof *a->stride) == 0;
}

static void check_writes(const snapshot *before) {
    const tsvm_op_call *call = before->call;
    uint64_t written = tsvm_written_arguments(call);
    FOR_TENSORS (seen, before) {
        bool may_change = false;
        FOR_TENSORS (other, before) {
            may_change |=
                written >> other->argument & 1 && other->header.storage == seen->header.storage;
        }
        if (!may_change && seen->byte_count > 0 &&
            memcmp(seen->bytes, seen->header.storage->data, seen->byte_count) != 0)
            fault(before, "changes the elements of an argument");
        if (!(may_change && call->op->flags & TSVM_OP_RESHAPES) &&
            !same_header(seen->tensor, &seen->header))
            fault(before, "reshapes an argument");
    }
    for (uint32_t at = 0; at < call->arg_count; at++) {
        size_t length;
        items_of(&call->args[at], &length);
        if (!(written >> at & 1) && length != before->lengths[at])
            fault(before, "changes the length of a list");
    }
    bool trains = !call->op->training || call->args[__builtin_ctzll(call->op->training)].i;
    if (call->exec->random_position != before->random_position &&
        !(call->op->flags & TSVM_OP_RANDOM && trains))
        fault(before, "draws random numbers");
}

static bool may_share(const tsvm_argument *formal) {
    return formal->alias || formal->type->has_variables || formal->type->kind == TSVM_TYPE_ANY;
}

static void check_aliases(const snapshot *before, uint32_t result) {
    const tsvm_op_call *call = before->call;
    const tsvm_schema *schema = &call->op->schema;
    if (call->op->flags & TSVM_OP_MAY_ALIAS_ANY)
        return;
    size_t count;
    const tsvm_value *items = items_of(&call->results[result], &count);
    for (size_t i = 0; i < count; i++) {
        if (!is_tensor(items[i]))
            continue;
        bool allowed = may_share(&schema->results[result]), shares = false, excused = false;
        FOR_TENSORS (seen, before) {
            if (seen->header.storage != items[i].tensor->storage)
                continue;
            shares = true;
            excused |= seen->argument >= schema->argument_count ||
                       (allowed && may_share(&schema->arguments[seen->argument])) ||
                       (seen->argument == 0 && call->op->flags & TSVM_OP_MAY_ALIAS_SELF);
        }
        if (shares && !excused)
            fault(before, "gives a result that shares memory with an argument");
    }
}

/* ---- The rules for rank and dtype ----------------------------------------------------------- */

enum { ANY = -1 };

typedef struct {
    int64_t rank, dtype;
} promise;

static promise promise_of_broadcast(const snapshot *before) {
    promise said = {0, before->tensors.count ? before->tensors.items[0].header.dtype : ANY};
    FOR_TENSORS (seen, before) {
        said.rank = seen->header.rank > said.rank ? seen->header.rank : said.rank;
        if (seen->header.dtype != said.dtype || !tsvm_dtype_is_floating(seen->header.dtype))
            said.dtype = ANY;
    }
    for (uint32_t at = 0; at < before->call->arg_count; at++)
        said.dtype = before->call->args[at].kind == TSVM_COMPLEX ? ANY : said.dtype;
    return said;
}

static promise promise_of_join(const snapshot *before) {
    promise said = {ANY, before->tensors.items[0].header.dtype};
    FOR_TENSORS (seen, before) {
        said.rank = seen->header.rank > said.rank ? seen->header.rank : said.rank;
        said.dtype = seen->header.dtype == said.dtype ? said.dtype : ANY;
    }
    return said;
}

static promise promise_of_rule(const snapshot *before) {
    const tsvm_op_call *call = before->call;
    const tsvm_op_def *row = call->op->row;
    const tsvm_tensor *first = before->tensors.count ? &before->tensors.items[0].header : NULL;
    switch (row->gives) {
    case TSVM_GIVES_SAME:
        return (promise){first->rank, first->dtype};
    case TSVM_GIVES_SAME_RANK:
        return (promise){first->rank, ANY};
    case TSVM_GIVES_SAME_DTYPE:
        return (promise){ANY, first->dtype};
    case TSVM_GIVES_ONE_MORE:
        return (promise){first->rank + 1, first->dtype};
    case TSVM_GIVES_ONE_FEWER:
        return (promise){first->rank - 1, first->dtype};
    case TSVM_GIVES_LISTED_SIZES:
        return (promise){(int64_t)call->args[1].list->count, first->dtype};
    case TSVM_GIVES_BROADCAST:
        return promise_of_broadcast(before);
    case TSVM_GIVES_PREDICATE:
        return (promise){promise_of_broadcast(before).rank, TSVM_BOOL8};
    case TSVM_GIVES_WEIGHTED: {
        const tsvm_tensor *weight = call->args[1].tensor;
        return (promise){weight->rank == 1 ? ANY : first->rank, weight->dtype};
    }
    case TSVM_GIVES_JOINED:
        return promise_of_join(before);
    default:
        return (promise){ANY, ANY};
    }
}

static bool promises_complex(const snapshot *before) {
    const tsvm_op_def *row = before->call->op->row;
    bool reads_complex = false;
    FOR_TENSORS (seen, before)
        reads_complex |= tsvm_dtype_is_complex(seen->header.dtype);
    if (row->flags & TSVM_OP_FORMULA && tsvm_formulas[row->variant].rules & TSVM_RULE_GIVES_REAL)
        return false;
    for (uint32_t at = 0; at < before->call->arg_count; at++)
        reads_complex |= before->call->args[at].kind == TSVM_COMPLEX;
    bool promotes = row->gives == TSVM_GIVES_BROADCAST || row->gives == TSVM_GIVES_JOINED ||
                    row->gives == TSVM_GIVES_PROMOTED || row->gives == TSVM_GIVES_WEIGHTED;
    return row->gives == TSVM_GIVES_COMPLEX || (reads_complex && promotes);
}

static void check_rank_and_dtype(const snapshot *before, const tsvm_tensor *result) {
    const tsvm_op_call *call = before->call;
    promise said = promise_of_rule(before);
    bool is_complex = promises_complex(before);
    for (uint32_t at = 0; at < call->op->schema.argument_count; at++) {
        unsigned marks = call->op->schema.arguments[at].marks;
        if (marks & TSVM_ARG_COMPLEX)
            is_complex = call->args[at].kind == TSVM_BOOL && call->args[at].i;
        if (marks & TSVM_ARG_DTYPE && call->args[at].kind == TSVM_INT) {
            said.dtype = marks & TSVM_ARG_OPERAND ? ANY : call->args[at].i;
            is_complex = false;
        }
    }
    if (said.rank != ANY && said.rank != result->rank)
        fault(before, "breaks its rule for rank");
    if ((said.dtype != ANY && said.dtype != result->dtype) ||
        (is_complex && !tsvm_dtype_is_complex(result->dtype)))
        fault(before, "breaks its rule for dtype");
}

/* ---- The rules for layout ------------------------------------------------------------------- */

static void check_narrows(const snapshot *before) {
    const tsvm_tensor *whole = &before->tensors.items[0].header;
    size_t count;
    const tsvm_value *parts = items_of(before->call->results, &count);
    for (size_t i = 0; i < count; i++) {
        const tsvm_tensor *part = parts[i].tensor;
        bool narrows = part->storage == whole->storage && part->rank == whole->rank;
        for (int d = 0; narrows && d < part->rank; d++)
            narrows = part->size[d] <= whole->size[d] &&
                      (part->size[d] < 2 || part->stride[d] >= whole->stride[d]);
        if (!narrows)
            fault(before, "does more than narrow its argument");
    }
}

static bool is_row_major(const tsvm_tensor *tensor) {
    int64_t stride[TSVM_MAX_RANK];
    tsvm_contiguous_strides(tensor->rank, tensor->size, stride);
    return memcmp(stride, tensor->stride, tensor->rank * sizeof *stride) == 0;
}

/* Makes the call again with its first argument channels-last. */
static void check_ignores_strides(const snapshot *before) {
    tsvm_op_call again = *before->call;
    const tsvm_tensor *first = again.args[0].tensor;
    tsvm_value args[64];
    memcpy(args, again.args, again.arg_count * sizeof *args);
    again.args = args;
    again.result_count = 0;
    OK(tsvm_empty_in_format(&again, first->dtype, first->rank, first->size, true, &args[0].tensor));
    OK(tsvm_copy_into(&again, args[0].tensor, first));
    OK(again.op->row->handler(&again));
    if (value_difference(again.results, before->call->results, true))
        fault(before, "gives other elements for other strides");
    while (again.result_count > 0)
        tsvm_release(again.results[--again.result_count]);
}

static void check_follows(const snapshot *before, const tsvm_tensor *result) {
    const tsvm_op_call *call = before->call;
    bool row_major = true;
    FOR_TENSORS (seen, before) {
        row_major &= is_row_major(&seen->header);
    }
    if (row_major && !tsvm_is_contiguous(result))
        fault(before, "gives a result that is not contiguous");
    if (is_tensor(call->args[0]) && call->args[0].tensor->rank >= 3 &&
        !tsvm_written_arguments(call))
        check_ignores_strides(before);
}

/* ---- Watching ------------------------------------------------------------------------------- */

static void check_call(const snapshot *before) {
    const tsvm_op_call *call = before->call;
    check_writes(before);
    for (uint32_t i = 0; i < call->result_count; i++)
        check_aliases(before, i);
    if (call->op->row->layout == TSVM_LAYOUT_NARROWS)
        check_narrows(before);
    /* What is written in place keeps its header, as check_writes has seen. */
    if (call->result_count == 0 || !is_tensor(call->results[0]) ||
        call->op->schema.results[0].written)
        return;
    check_rank_and_dtype(before, call->results[0].tensor);
    if (call->op->row->layout == TSVM_LAYOUT_FOLLOWS)
        check_follows(before, call->results[0].tensor);
    if (call->op->row->layout == TSVM_LAYOUT_PASSES_ON && is_tensor(call->args[0]) &&
        call->args[0].tensor->rank >= 3)
        check_ignores_strides(before);
}

static tsvm_status *watch(tsvm_op_call *call) {
    tsvm_handler *handler = call->op->functional ? tsvm_op_in_place : call->op->row->handler;
    if (call->destination || call->arg_count > 64)
        return handler(call);
    snapshot before = take_snapshot(call);
    tsvm_status *status = handler(call);
    if (!status) {
        check_call(&before);
        OK(tsvm_map_put(&rows_checked, call->op->row, TSVM_BY_ADDRESS, (void *)call->op->row));
    }
    free_snapshot(&before);
    return status;
}

static void watch_operators(tsvm_module *module) {
    for (size_t i = 0; i < module->program.operators.count; i++)
        module->program.operators.items[i]->handler = watch;
}

static const char *const unoptimised[] = {"optimise=false", NULL};

static void watch_fixture(const char *name, const char *const *options) {
    tsvm_module *module = recorded_open(name, options);
    watch_operators(module);
    recorded_replay_on(module, name);
    tsvm_module_free(module);
}

/* Rows that differ only in their schemas do the same, and TorchScript can't name them all. */
static bool was_checked(const tsvm_op_def *row) {
    for (size_t i = 0; tsvm_op_table(i); i++)
        for (const tsvm_op_def *twin = tsvm_op_table(i); twin->schema; twin++)
            if (twin->handler == row->handler && twin->variant == row->variant &&
                twin->gives == row->gives && twin->layout == row->layout &&
                tsvm_map_get(&rows_checked, twin, TSVM_BY_ADDRESS))
                return true;
    return false;
}

static void finish(void) {
    tsvm_map_free(&rows_checked);
    tsvm_text_free(&faults);
}

TestSuite(rows, .fini = finish);

Test(rows, hold_for_every_recorded_call) {
    recorded_for_each(watch_fixture, unoptimised);
    cr_expect_eq(faults.length, 0, "these break their rows:\n%s", tsvm_text_string(&faults));
    for (size_t i = 0; tsvm_op_table(i); i++)
        for (const tsvm_op_def *row = tsvm_op_table(i); row->schema; row++)
            if ((row->gives || row->layout) && !(row->flags & TSVM_OP_INTERNAL))
                cr_expect(was_checked(row), "no recorded call tests the rules of %s", row->schema);
}

Test(rows, that_are_false_are_found_out) {
    static const struct {
        const char *call, *full_name, *fault;
        tsvm_op_def row; /* replaces the row's flags and rules, and its marks go */
    } lies[] = {
        {"torch.dropout(x, 0.5, False)", "aten::dropout", "shares memory"},
        {"torch.dropout(x, 0.5, True)", "aten::dropout", "draws random numbers"},
        {"torch.t_(torch.ones([2, 3]))", "aten::t_", "reshapes an argument"},
        {"torch.batch_norm(x, None, None, torch.zeros([3]), torch.ones([3]), True, 0.5, 0.1, False)",
         "aten::batch_norm", "changes the elements"},
        {"torch.unsqueeze(x, 0)", "aten::unsqueeze", "rule for rank", {.gives = TSVM_GIVES_SAME}},
        {"torch.eq(x, x)", "aten::eq.Tensor", "rule for dtype", {TSVM_ELEMENTWISE}},
        {"torch.transpose(x, 0, 2)",
         "aten::transpose.int",
         "more than narrow",
         {.layout = TSVM_LAYOUT_NARROWS}},
        {"torch.transpose(x, 0, 2)",
         "aten::transpose.int",
         "not contiguous",
         {.layout = TSVM_LAYOUT_FOLLOWS}},
        {"torch.as_strided(x, [4], [1])",
         "aten::as_strided",
         "other strides",
         {.layout = TSVM_LAYOUT_FOLLOWS}},
    };
    for (size_t i = 0; i < TSVM_COUNT_OF(lies); i++) {
        char body[300];
        snprintf(body, sizeof body, "x = torch.view(torch.arange(24.), [2, 3, 4])\nreturn %s",
                 lies[i].call);
        tsvm_module *module = script_open((script_model){.forward = body, .options = unoptimised});
        tsvm_op_def row = lies[i].row;
        for (size_t k = 0; k < module->program.operators.count; k++) {
            tsvm_operator *op = module->program.operators.items[k];
            if (strcmp(op->schema.full_name, lies[i].full_name) != 0)
                continue;
            row.handler = op->row->handler;
            op->row = &row;
            op->flags = op->updated = 0;
        }
        watch_operators(module);
        tsvm_context *context;
        OK(tsvm_context_new(module, NULL, &context));
        script_call(module, context, NULL, NULL, 0);
        cr_expect(strstr(tsvm_text_string(&faults), lies[i].fault),
                  "%s was not found to be false: %s", lies[i].full_name, lies[i].fault);
        tsvm_text_free(&faults);
        tsvm_context_free(context);
        tsvm_module_free(module);
    }
}

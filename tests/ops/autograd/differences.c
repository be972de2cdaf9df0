/* Repeats the recorded calls of every operator in float64, and holds the first and second
 * derivatives for each argument against finite differences. */
#include <math.h>
#include <stdio.h>

#include "tests/support/check.h"
#include "tests/support/recorded.h"
#include "tests/support/script.h"
#include "vm/device/tape.h"
#include "vm/operator/call.h"
#include "vm/runtime/machine.h"
#include "vm/runtime/module.h"

enum { CALLS_PER_OPERATOR = 12, MOST_ELEMENTS = 3000, MOST_TENSORS = 64, SEED = 1 };
static const double STEP = 1e-6;

typedef struct {
    char name[120];
    bool is_flagged;
    int calls, agreed, refused;
} tally;

static tsvm_map tallies; /* by full name */
static TSVM_ARRAY(tally *) all_tallies;
static tsvm_text faults;
static tsvm_module *tools; /* has the operators that differentiating needs */
static const tsvm_operator *clone_op;

/* ---- Tensors -------------------------------------------------------------------------------- */

static bool is_real(tsvm_value value) {
    return value.kind == TSVM_TENSOR && !value.tensor->undefined &&
           (value.tensor->dtype == TSVM_FLOAT32 || value.tensor->dtype == TSVM_FLOAT64);
}

static const tsvm_value *items_of(const tsvm_value *value, size_t *count) {
    *count = 1;
    return value->kind == TSVM_LIST ? tsvm_children(*value, count) : value;
}

static tsvm_value element_at(const tsvm_tensor *x, int64_t index) {
    int64_t offset = 0;
    tsvm_value element;
    for (int d = x->rank; d-- > 0; index /= x->size[d])
        offset += index % x->size[d] * x->stride[d];
    OK(tsvm_element_load(x->dtype, (char *)tsvm_address(x) + offset * tsvm_element_size(x->dtype),
                         &element));
    return element;
}

/* It depends on the value alone, so that ties stay tied and symmetric matrices symmetric. */
static double direction_at(double value) {
    return sin(1234.5 * value + SEED);
}

/* A contiguous copy, in float64 if it is real, that has been moved `step` along the direction. */
static tsvm_value moved_copy(tsvm_value value, double step) {
    const tsvm_tensor *x = value.tensor;
    tsvm_tensor *copy;
    OK(tsvm_tensor_new(is_real(value) ? TSVM_FLOAT64 : x->dtype, x->rank, x->size, NULL, &copy));
    for (int64_t i = 0; i < tsvm_numel(x); i++) {
        tsvm_value element = element_at(x, i);
        if (step != 0)
            element.f += step * direction_at(element.f);
        tsvm_element_store(
            copy->dtype, (char *)tsvm_address(copy) + i * tsvm_element_size(copy->dtype), element);
    }
    return tsvm_of_tensor(copy);
}

/* ---- A weighted sum of the results ---------------------------------------------------------- */

typedef struct {
    const tsvm_op_call *call;
    size_t varied; /* counts the real tensors among the arguments */
    const tsvm_tensor *original;
} trial;

typedef struct {
    tsvm_value tensors[MOST_TENSORS];
    size_t count;
} results;

static double weight_at(size_t result, int64_t index) {
    return cos(SEED + 0.7 * (double)result + 2.3 * (double)index);
}

static double weighted_sum(const results *of) {
    double sum = 0;
    for (size_t r = 0; r < of->count; r++)
        for (int64_t i = 0; i < tsvm_numel(of->tensors[r].tensor); i++)
            sum += weight_at(r, i) * element_at(of->tensors[r].tensor, i).f;
    return sum;
}

static void free_results(results *these) {
    while (these->count > 0)
        tsvm_release(these->tensors[--these->count]);
}

/* Replaces the results by the gradient of their weighted sum, or by nothing where that is zero. */
static tsvm_status *differentiate(tsvm_exec *exec, results *these, tsvm_value leaf) {
    tsvm_value args[6] = {[4] = tsvm_of_bool(true), tsvm_of_bool(true)}, gradients;
    size_t count = 0;
    for (size_t r = 0; r < these->count; r++)
        count += tsvm_history_of(exec->tape, these->tensors[r].tensor) != NULL;
    for (int at = 0; at < 3; at++)
        OK(tsvm_list_new(at == 1 ? 1 : count, &args[at]));
    args[1].list->items[0] = tsvm_retain(leaf);
    for (size_t r = 0, at = 0; r < these->count; r++) {
        if (!tsvm_history_of(exec->tape, these->tensors[r].tensor))
            continue;
        tsvm_value weights = moved_copy(these->tensors[r], 0);
        for (int64_t i = 0; i < tsvm_numel(weights.tensor); i++)
            ((double *)tsvm_address(weights.tensor))[i] = weight_at(r, i);
        args[0].list->items[at] = tsvm_retain(these->tensors[r]);
        args[2].list->items[at++] = weights;
    }
    free_results(these);
    tsvm_status *status = tsvm_op_run(exec, tools->program.host_grad, args, 6, &gradients);
    if (!status && gradients.list->items[0].kind == TSVM_TENSOR)
        these->tensors[these->count++] = tsvm_retain(gradients.list->items[0]);
    if (!status)
        tsvm_release(gradients);
    for (int at = 0; at < 3; at++)
        tsvm_release(args[at]);
    return status;
}

/* PyTorch lets no gradient through the results after these. */
static uint32_t differentiable_results(const tsvm_operator *op) {
    static const struct {
        const char *name;
        uint32_t count;
    } limits[] = {
        {"aten::detach", 0},      {"aten::detach_", 0},          {"aten::detach_copy", 0},
        {"prim::data", 0},        {"aten::histogram", 0},        {"aten::native_layer_norm", 1},
        {"aten::_linalg_det", 1}, {"aten::_linalg_solve_ex", 1}, {"aten::_linalg_slogdet", 2}};
    for (size_t i = 0; i < TSVM_COUNT_OF(limits); i++)
        if (strcmp(op->schema.name, limits[i].name) == 0)
            return limits[i].count;
    return TSVM_MAX_RESULTS;
}

/* Calls the operator on copies of its arguments, with `leaf` for the varied one. */
static tsvm_status *run_on_copies(const trial *t, tsvm_value leaf, results *out) {
    const tsvm_op_call *call = t->call;
    tsvm_value args[TSVM_MAX_ARGUMENTS], given[TSVM_MAX_RESULTS];
    size_t reals = 0, count;
    for (uint32_t at = 0; at < call->arg_count; at++) {
        const tsvm_value *items = items_of(&call->args[at], &count);
        tsvm_value *copies = &args[at];
        if (call->args[at].kind == TSVM_LIST) {
            OK(tsvm_list_new(count, &args[at]));
            copies = args[at].list->items;
        }
        for (size_t i = 0; i < count; i++) {
            if (is_real(items[i]) && reals++ == t->varied)
                OK(tsvm_op_run(call->exec, clone_op, (tsvm_value[]){leaf, tsvm_none()}, 2,
                               &copies[i]));
            else if (items[i].kind == TSVM_TENSOR && !items[i].tensor->undefined)
                copies[i] = moved_copy(items[i], 0);
            else
                copies[i] = tsvm_retain(items[i]);
        }
    }
    tsvm_status *status = tsvm_op_run(call->exec, call->op, args, call->arg_count, given);
    for (uint32_t r = 0; !status && r < call->op->schema.result_count; r++) {
        const tsvm_value *items = items_of(&given[r], &count);
        for (size_t i = 0; r < differentiable_results(call->op) && i < count; i++)
            if (is_real(items[i]) && items[i].tensor->dtype == TSVM_FLOAT64 &&
                items[i].tensor->kind == TSVM_PLAIN && out->count < MOST_TENSORS)
                out->tensors[out->count++] = tsvm_retain(items[i]);
        tsvm_release(given[r]);
    }
    for (uint32_t at = 0; at < call->arg_count; at++)
        tsvm_release(args[at]);
    return status;
}

/* The weighted sum after `order` differentiations. With `along`, the last is along the direction.
 */
static tsvm_status *evaluate(const trial *t, double step, int order, bool along, double *out) {
    tsvm_exec *exec = t->call->exec;
    tsvm_value leaf = moved_copy(tsvm_of_tensor(t->original), step);
    results these = {0};
    bool was_enabled = exec->grad_enabled;
    if (order > 0)
        OK(tsvm_tape_new(&exec->recording, &exec->tape));
    leaf.tensor->requires_grad = exec->grad_enabled = order > 0;
    tsvm_status *status = run_on_copies(t, leaf, &these);
    for (int i = 0; i < order && !status; i++)
        status = differentiate(exec, &these, leaf);
    *out = along ? 0 : weighted_sum(&these);
    for (int64_t i = 0; along && these.count && !status && i < tsvm_numel(t->original); i++)
        *out +=
            element_at(these.tensors[0].tensor, i).f * direction_at(element_at(t->original, i).f);
    free_results(&these);
    tsvm_release(leaf);
    tsvm_tape_free(exec->tape);
    exec->tape = NULL;
    exec->grad_enabled = was_enabled;
    return status;
}

/* ---- Comparing ------------------------------------------------------------------------------ */

static bool is_close(double a, double b, double tolerance, double size) {
    return fabs(a - b) <= tolerance * (fabs(a) + fabs(b)) + 1e-7 * (1 + size);
}

/* NaN where the function is not smooth, or not defined. */
static double finite_difference(const trial *t, int order, double *size) {
    double at[3];
    for (int i = 0; i < 3; i++) {
        tsvm_status *status = evaluate(t, (i - 1) * STEP, order - 1, false, &at[i]);
        at[i] = status ? NAN : at[i];
        tsvm_status_free(status);
    }
    double left = (at[1] - at[0]) / STEP, right = (at[2] - at[1]) / STEP;
    *size = fabs(at[1]);
    return *size < 1e6 && is_close(left, right, 1e-4, *size) ? (left + right) / 2 : NAN;
}

static void compare(const trial *t, tally *score) {
    for (int order = 1; order <= 2; order++) {
        double size, found, expected = finite_difference(t, order, &size);
        if (!isfinite(expected))
            return;
        tsvm_status *status = evaluate(t, 0, order, true, &found);
        const char *message = tsvm_status_message(status);
        if (tsvm_status_code(status) == TSVM_ERR_UNSUPPORTED && strstr(message, "derivative of"))
            score->refused += order == 1;
        else if (!status && is_close(found, expected, 1e-5, size))
            score->agreed += order == 1 && found != 0;
        /* At the edge of a domain, PyTorch's formulas give NaN too. */
        else if (status || !isnan(found))
            tsvm_text_printf(&faults, "%s, order %d, tensor %zu %s: %.9g for %.9g %s\n",
                             score->name, order, t->varied, tsvm_show_tensor(t->original).text,
                             found, expected, message);
        tsvm_status_free(status);
    }
}

static bool is_symmetric(const tsvm_tensor *x) {
    if (tsvm_dtype_is_complex(x->dtype))
        return false;
    int64_t side = x->rank >= 2 ? x->size[x->rank - 1] : 0;
    bool same = side > 0 && side == x->size[x->rank - 2];
    for (int64_t i = 0; same && i < tsvm_numel(x); i++) {
        int64_t row = i / side % side, column = i % side;
        same = element_at(x, i).f == element_at(x, i + (column - row) * (side - 1)).f;
    }
    return same;
}

static bool is_suitable(const tsvm_op_call *call) {
    const tsvm_operator *op = call->op;
    bool draws = op->flags & TSVM_OP_RANDOM &&
                 (!op->training || call->args[__builtin_ctzll(op->training)].i);
    if (draws || op->flags & (TSVM_OP_EFFECT | TSVM_OP_SEES_HISTORY | TSVM_OP_INTERNAL) ||
        strstr(op->schema.name, "::resize") || call->destination ||
        call->arg_count != op->schema.argument_count)
        return false;
    /* These read one triangle, but their gradients are for a symmetric matrix. */
    if ((strstr(op->schema.name, "eigh") || strstr(op->schema.name, "eigvalsh")) &&
        !is_symmetric(call->args[0].tensor))
        return false;
    for (uint32_t at = 0; at < call->arg_count; at++) {
        size_t count;
        const tsvm_value *items = items_of(&call->args[at], &count);
        if (op->schema.arguments[at].type->has_variables)
            return false;
        for (size_t i = 0; i < count; i++) {
            const tsvm_tensor *x = items[i].tensor;
            if (items[i].kind == TSVM_TENSOR &&
                (x->kind != TSVM_PLAIN || tsvm_numel(x) > MOST_ELEMENTS ||
                 (!is_real(items[i]) && tsvm_dtype_category(x->dtype) >= TSVM_FLOATING_DTYPE)))
                return false;
        }
    }
    return true;
}

static tally *tally_of(const tsvm_operator *op) {
    const char *name = op->schema.full_name;
    tally *score = tsvm_map_get(&tallies, name, strlen(name));
    if (score)
        return score;
    score = calloc(1, sizeof *score);
    snprintf(score->name, sizeof score->name, "%s", name);
    score->is_flagged = op->flags & TSVM_OP_NO_DERIVATIVE;
    OK(tsvm_map_put(&tallies, score->name, strlen(score->name), score));
    OK(TSVM_PUSH(&all_tallies, score));
    return score;
}

static void try_each_argument(const tsvm_op_call *call) {
    tally *score = tally_of(call->op);
    size_t reals = 0, count;
    if (score->calls >= CALLS_PER_OPERATOR)
        return;
    for (uint32_t at = 0; at < call->arg_count; at++) {
        const tsvm_value *items = items_of(&call->args[at], &count);
        for (size_t i = 0; i < count; i++)
            if (is_real(items[i]))
                compare(&(trial){call, reals++, items[i].tensor}, score);
    }
    score->calls += reals > 0 && (score->agreed || score->refused);
}

static tsvm_map handlers; /* from each watched operator to the handler that it had */

static tsvm_status *watch(tsvm_op_call *call) {
    static bool is_trying;
    if (!is_trying && !call->exec->tape && is_suitable(call)) {
        const tsvm_program *program = call->exec->machine->program;
        is_trying = true;
        call->exec->machine->program = &tools->program;
        try_each_argument(call);
        call->exec->machine->program = program;
        is_trying = false;
    }
    tsvm_handler **handler = tsvm_map_get(&handlers, call->op, TSVM_BY_ADDRESS);
    return (*handler)(call);
}

static void watch_fixture(const char *name, const char *const *options) {
    tsvm_module *module = recorded_open(name, options);
    size_t count = module->program.operators.count;
    tsvm_handler **saved = calloc(count + 1, sizeof *saved);
    for (size_t i = 0; i < count; i++) {
        tsvm_operator *op = module->program.operators.items[i];
        saved[i] = op->handler;
        op->handler = watch;
        OK(tsvm_map_put(&handlers, op, TSVM_BY_ADDRESS, &saved[i]));
    }
    recorded_replay_on(module, name);
    tsvm_module_free(module);
    tsvm_map_free(&handlers);
    handlers = (tsvm_map){0};
    free(saved);
}

Test(differences, agree_with_every_derivative) {
    tools = script_open(
        (script_model){.forward = "return torch.clone(torch.ones([1]))",
                       .options = (const char *[]){"gradients=true", "optimise=false", NULL}});
    for (size_t i = 0; i < tools->program.operators.count; i++)
        if (strcmp(tools->program.operators.items[i]->schema.full_name, "aten::clone") == 0)
            clone_op = tools->program.operators.items[i];
    recorded_for_each(watch_fixture, (const char *[]){"optimise=false", NULL});
    size_t with_derivatives = 0;
    for (size_t i = 0; i < all_tallies.count; i++) {
        tally *score = all_tallies.items[i];
        with_derivatives += score->agreed > 0;
        if (score->is_flagged ? score->agreed && !score->refused : score->refused && !score->agreed)
            tsvm_text_printf(&faults, "%s %s TSVM_OP_NO_DERIVATIVE\n", score->name,
                             score->is_flagged ? "must not have" : "needs");
        free(score);
    }
    fputs(tsvm_text_string(&faults), stderr);
    cr_expect_eq(faults.length, 0);
    cr_expect_gt(with_derivatives, 390, "only %zu operators were tested", with_derivatives);
    tsvm_text_free(&faults);
    tsvm_map_free(&tallies);
    tsvm_free(all_tallies.items);
    tsvm_module_free(tools);
}

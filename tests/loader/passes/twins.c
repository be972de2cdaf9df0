/* Comparing a model with its optimised twin. */
#include "tests/loader/passes/twins.h"

#include <stdio.h>
#include <stdlib.h>

#include "tests/support/elements.h"
#include "vm/api/context.h"
#include "vm/base/portable.h"
#include "vm/value/containers.h"

static const char noise[] =
    "def noise(sizes: List[int], seed: int) -> Tensor:\n"
    "  steps = torch.arange(torch.numel(torch.empty(sizes)), dtype=7)\n"
    "  wave = torch.sin(torch.add(torch.mul(torch.mul(steps, steps), 0.37), seed))\n"
    "  return torch.view(torch.to(wave, 6), sizes)\n";

static void require(tsvm_status *status) {
    cr_assert_null(status, "%s", tsvm_status_message(status));
}

static void note_operator(void *user, const char *name, const char *file, int64_t line,
                          int64_t start_ns, int64_t duration_ns, int64_t flops) {
    (void)file, (void)line, (void)start_ns, (void)duration_ns, (void)flops;
    twins *both = user;
    tsvm_text_printf(&both->shown, " %s ", name);
    name = tsvm_exec_backtrace(&both->context[1]->machine.exec).op->schema.full_name;
    tsvm_text_printf(&both->ran, " %.*s ", (int)strcspn(name, "."), name);
}

twins *twins_open(twin_source source) {
    twins *both = calloc(1, sizeof *both);
    tsvm_text definitions = {0};
    tsvm_text_printf(&definitions, "%s%s", noise, source.definitions ? source.definitions : "");
    tsvm_text_printf(&both->source, "def forward(self, x: Tensor) -> Any:\n");
    for (const char *line = source.body; *line;) {
        size_t length = strcspn(line, "\n");
        tsvm_text_add(&both->source, "  ", 2);
        tsvm_text_add(&both->source, line, length);
        tsvm_text_add(&both->source, "\n", 1);
        line += length + (line[length] != '\0');
    }
    tsvm_text_printf(&both->source, "%s", source.methods ? source.methods : "");
    for (int i = 0; i < 2; i++) {
        const char *options[] = {i ? "optimise=true" : "optimise=false", source.option, NULL};
        both->module[i] = script_open(
            (script_model){source.attributes, source.setup, tsvm_text_string(&both->source),
                           .definitions = tsvm_text_string(&definitions), .options = options});
        require(tsvm_context_new(both->module[i], NULL, &both->context[i]));
    }
    require(tsvm_context_set_trace(both->context[1], note_operator, both));
    tsvm_text_free(&definitions);
    return both;
}

void twins_close(twins *both) {
    for (int i = 0; i < 2; i++) {
        tsvm_context_free(both->context[i]);
        tsvm_module_free(both->module[i]);
    }
    tsvm_text_free(&both->ran);
    tsvm_text_free(&both->shown);
    tsvm_text_free(&both->source);
    free(both);
}

tsvm_value *twins_make_input(twin_input input) {
    tsvm_value *value;
    require(tsvm_value_new_tensor(input.dtype ? input.dtype : TSVM_FLOAT32, input.size, input.rank,
                                  NULL, &value));
    tsvm_tensor *tensor = value->tensor;
    for (int64_t i = 0; i < tsvm_numel(tensor); i++)
        tsvm_element_store(tensor->dtype,
                           (char *)tsvm_data(tensor) + i * tsvm_element_size(tensor->dtype),
                           tsvm_of_float(2 * sin(0.61 * (double)(i * i) + 1)));
    if (input.channels_last)
        tsvm_channels_last_strides(tensor->rank, tensor->size, tensor->stride);
    return value;
}

static double element_at(const tsvm_tensor *tensor, int64_t position) {
    tsvm_value element;
    require(tsvm_element_load(tensor->dtype, element_address(tensor, position), &element));
    return tsvm_number_to_float(element);
}

/* NULL, or what differs. */
static const char *compare_tensors(const tsvm_tensor *want, const tsvm_tensor *got) {
    if (want->dtype != got->dtype || !tsvm_same_sizes(want, got))
        return "dtypes or sizes";
    for (int d = 0; d < want->rank; d++)
        if (want->size[d] > 1 && want->stride[d] != got->stride[d] && tsvm_numel(want) > 0)
            return "strides";
    /* Unfused steps in a half type each round. */
    double tolerance = want->dtype == TSVM_BFLOAT16  ? 2e-2
                       : want->dtype == TSVM_FLOAT16 ? 3e-3
                                                     : 2e-4;
    double largest = 1;
    for (int64_t i = 0; i < tsvm_numel(want); i++)
        if (isfinite(element_at(want, i)))
            largest = fmax(largest, fabs(element_at(want, i)));
    for (int64_t i = 0; i < tsvm_numel(want); i++) {
        double a = element_at(want, i), b = element_at(got, i);
        if (!(a == b || fabs(a - b) <= tolerance * largest || (isnan(a) && isnan(b)))) {
            cr_log_error("element %" PRId64 " is %g, and not %g", i, b, a);
            return "elements";
        }
    }
    return NULL;
}

static const char *compare(tsvm_value want, tsvm_value got) {
    if (want.kind != got.kind)
        return "kinds";
    if (want.kind == TSVM_TENSOR)
        return compare_tensors(want.tensor, got.tensor);
    size_t count, got_count;
    const tsvm_value *wanted = tsvm_children(want, &count),
                     *gotten = tsvm_children(got, &got_count);
    if (count != got_count)
        return "lengths";
    for (size_t i = 0; i < count; i++) {
        const char *difference = compare(wanted[i], gotten[i]);
        if (difference)
            return difference;
    }
    bool is_plain = want.kind != TSVM_NONE && want.kind <= TSVM_STRING;
    return is_plain && !tsvm_key_equal(want, got) ? "values" : NULL;
}

bool twins_call(twins *both, twin_input input) {
    tsvm_value *x[2], *result[2] = {0};
    tsvm_status *status[2];
    tsvm_text_free(&both->ran);
    tsvm_text_free(&both->shown);
    for (int i = 0; i < 2; i++) {
        const tsvm_method *forward;
        x[i] = twins_make_input(input);
        require(tsvm_module_method(both->module[i], "forward", &forward));
        status[i] = tsvm_call(both->context[i], NULL, forward, &x[i], 1, &result[i]);
    }
    const char *source = tsvm_text_string(&both->source);
    cr_assert_eq(tsvm_status_code(status[0]), tsvm_status_code(status[1]),
                 "plain: %s\noptimised: %s\n%s", tsvm_status_message(status[0]),
                 tsvm_status_message(status[1]), source);
    const char *message = tsvm_status_message(status[1]);
    cr_assert(!strstr(message, "tsvm::") && !strstr(message, "<plan>"), "%s", message);
    if (both->compares_errors)
        cr_assert_str_eq(message, tsvm_status_message(status[0]));
    const char *difference = status[0] ? NULL : compare(*result[0], *result[1]);
    cr_assert_null(difference, "the results' %s differ, for input %s%s:\n%s", difference,
                   tsvm_show_tensor(x[0]->tensor).text, input.channels_last ? " channels-last" : "",
                   source);
    cr_assert_null(compare(*x[0], *x[1]), "the inputs end up different:\n%s", source);
    bool succeeded = !status[0];
    for (int i = 0; i < 2; i++) {
        tsvm_value_free(x[i]);
        tsvm_value_free(result[i]);
        tsvm_status_free(status[i]);
    }
    return succeeded;
}

int twins_count(const twins *both, const char *name) {
    char word[80];
    int count = 0;
    snprintf(word, sizeof word, " %s ", name);
    for (const char *at = tsvm_text_string(&both->ran); (at = strstr(at, word)); at++)
        count++;
    return count;
}

void twins_expect(twin_source source, twin_input input, const char *counts, const char *file,
                  int line) {
    twins *both = twins_open(source);
    for (int call = 0; call < 2; call++)
        cr_assert(twins_call(both, input), "%s:%d: the call fails", file, line);
    while (*counts) {
        char name[64], *end;
        size_t length = strcspn(counts, "=");
        snprintf(name, sizeof name, "%.*s", (int)length, counts);
        long wanted = strtol(counts + length + 1, &end, 10);
        cr_expect_eq(twins_count(both, name), wanted, "%s:%d: expected %s %ld times in%s", file,
                     line, name, wanted, tsvm_text_string(&both->ran));
        counts = end + strspn(end, " ");
    }
    twins_close(both);
}

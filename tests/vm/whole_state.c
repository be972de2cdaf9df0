/* Which attributes are state, and moving it whole from one instance to another. */
#include <stdio.h>

#include "tests/support/check.h"
#include "tests/support/scratch.h"
#include "tests/support/script.h"

static const char *state_of(const char *forward, const char *option) {
    static char listed[100];
    tsvm_module *module = script_open(
        (script_model){"w : Tensor\nn : int\nseen : List[int]",
                       "self.w = torch.ones([2])\nself.n = 0\nself.seen = [1]", .forward = forward,
                       .options = (const char *const[]){option, NULL}});
    tsvm_value *rows;
    OK(tsvm_module_inspect(module, "state", &rows));
    listed[0] = '\0';
    for (size_t i = 0; i < tsvm_value_count(rows); i++) {
        const char *path;
        OK(tsvm_value_get_string(tsvm_value_find(tsvm_value_item(rows, i), "path"), &path, NULL));
        snprintf(listed + strlen(listed), sizeof listed - strlen(listed), "%s;", path);
    }
    tsvm_value_free(rows);
    tsvm_module_free(module);
    return listed;
}

Test(whole_state, is_what_a_call_or_the_host_can_change) {
    const char *reads = "return torch.add(self.w, torch.len(self.seen))";
    cr_expect_str_eq(state_of(reads, NULL), "");
    cr_expect_str_eq(state_of(reads, "settable=n"), "n;");
    cr_expect_not_null(strstr(state_of(reads, "optimise=false"), "w;n;seen;"));
    cr_expect_str_eq(state_of("return torch.add_(torch.select(self.w, 0, 1), 1)", NULL), "w;");
    cr_expect_str_eq(state_of("self.n = 1\nreturn torch.append(self.seen, 2)", NULL), "n;seen;");
}

static double count_on(tsvm_module *module, tsvm_instance *instance) {
    const tsvm_method *count;
    tsvm_context *context;
    tsvm_value *one, *result;
    double sum_of_tail;
    OK(tsvm_module_method(module, "count", &count));
    OK(tsvm_context_new(module, NULL, &context));
    OK(tsvm_value_new_int(1, &one));
    OK(tsvm_call(context, instance, count, &one, 1, &result));
    OK(tsvm_value_get_float(tsvm_value_item(result, 0), &sum_of_tail));
    tsvm_value_free(one);
    tsvm_value_free(result);
    tsvm_context_free(context);
    return sum_of_tail;
}

/* `tail` views `total`, to which `count` adds. */
Test(whole_state, keeps_what_its_attributes_share) {
    const char *const options[] = {"settable=total", "settable=tail", "settable=seen",
                                   "settable=maybe", NULL};
    tsvm_module *module, *fixed;
    tsvm_instance *from, *to, *unsettable;
    tsvm_value *state;
    OK(tsvm_module_open(FILE_FIXTURE("features.pt"), options, &module));
    OK(tsvm_module_open(FILE_FIXTURE("features.pt"), NULL, &fixed));
    OK(tsvm_instance_new(module, &to));
    OK(tsvm_instance_new(fixed, &from));
    OK(tsvm_instance_new(fixed, &unsettable));
    cr_expect_eq(count_on(fixed, from), 2);
    OK(tsvm_instance_get(from, NULL, &state));
    OK(tsvm_instance_set(to, NULL, state));
    cr_expect_eq(count_on(module, to), 4);
    FAILS(tsvm_instance_set(unsettable, NULL, state), TSVM_ERR_ARGUMENT, "settable=");
    FAILS(tsvm_instance_set(to, NULL, tsvm_value_item(state, 0)), TSVM_ERR_ARGUMENT, "a dict");
    tsvm_value_free(state);
    tsvm_instance_free(from);
    tsvm_instance_free(to);
    tsvm_instance_free(unsettable);
    tsvm_module_free(module);
    tsvm_module_free(fixed);
}

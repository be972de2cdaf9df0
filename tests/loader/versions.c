/* Files in each version of the .tsvm format open whole, for ever. */
#include <glob.h>
#include <stdio.h>

#include "serialize/archive/archive.h"
#include "tests/support/check.h"
#include "tests/support/recorded.h"
#include "vm/value/containers.h"

#define FOLDERS TSVM_SOURCE_DIR "/tests/fixtures/version"

static void replay_call(tsvm_module *module, tsvm_context *context, const tsvm_value *call) {
    const char *name = tsvm_value_find(call, "method")->string->bytes;
    const tsvm_value *expected = tsvm_value_find(call, "expected");
    const tsvm_method *method;
    tsvm_value *given, *args[32], *result;
    OK(tsvm_module_method(module, name, &method));
    OK(tsvm_value_clone(tsvm_value_find(call, "args"), &given));
    for (size_t i = 0; i < given->list->count; i++)
        args[i] = &given->list->items[i];
    tsvm_status *status = tsvm_call(context, NULL, method, args, given->list->count, &result);
    if (expected) {
        OK(status);
        const char *difference = value_difference(result, expected, true);
        cr_expect_null(difference, "%s: %s", name, difference);
    } else {
        cr_expect(status && tsvm_status_code(status) != TSVM_ERR_UNSUPPORTED, "%s: %s", name,
                  tsvm_status_message(status));
        tsvm_status_free(status);
    }
    tsvm_value_free(result);
    tsvm_value_free(given);
}

Test(format_versions, files_give_their_recorded_answers) {
    glob_t found;
    cr_assert_eq(glob(FOLDERS "*/*.tsvm", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *model = found.gl_pathv[i];
        char path[4096];
        snprintf(path, sizeof path, "%.*s.calls.pt", (int)(strlen(model) - strlen(".tsvm")), model);
        tsvm_module *module;
        tsvm_context *context;
        tsvm_value *calls;
        OK(tsvm_module_open(model, NULL, &module));
        OK(tsvm_context_new(module, NULL, &context));
        OK(tsvm_value_load(path, &calls));
        for (size_t at = 0; at < tsvm_value_count(calls); at++)
            replay_call(module, context, tsvm_value_item(calls, at));
        tsvm_value_free(calls);
        tsvm_context_free(context);
        tsvm_module_free(module);
    }
    globfree(&found);
}

static bool takes(const tsvm_schema *schema, unsigned arguments, unsigned results) {
    bool fits = schema->argument_count >= arguments && schema->result_count == results;
    for (size_t i = arguments; i < schema->argument_count; i++)
        fits &= schema->arguments[i].has_default;
    return fits;
}

Test(format_versions, every_operator_that_version_1_may_name_is_found) {
    tsvm_program program = {0};
    tsvm_registry *registry;
    OK(tsvm_registry_new(&program, NULL, 0, &registry));
    FILE *list = fopen(FOLDERS "1/operators.txt", "r");
    cr_assert(list);
    char name[200];
    unsigned arguments, results, count = 0;
    /* NOLINTNEXTLINE(cert-err34-c) */
    for (; fscanf(list, "%199s %u %u", name, &arguments, &results) == 3; count++) {
        const tsvm_operator *op;
        tsvm_status *status =
            tsvm_registry_find(registry, tsvm_archive_operator_name(1, name), &op);
        cr_expect(!status && takes(&op->schema, arguments, results), "%s", name);
        tsvm_status_free(status);
    }
    cr_assert_gt(count, 1300);
    fclose(list);
    tsvm_registry_free(registry);
    tsvm_program_finish(&program);
}

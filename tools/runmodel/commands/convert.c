/* runmodel convert: writes a model in tsvm's own format, and reports how far its answers moved. */
#include "tools/runmodel/commands/commands.h"
#include "tools/runmodel/commands/compare.h"
#include "tools/runmodel/commands/overwrite.h"
#include "tools/runmodel/inputs/call.h"
#include "tools/runmodel/text.h"

static tsvm_status *answer(const session *opened, tsvm_context *context, const tsvm_value *record,
                           values *answers) {
    call prepared = {0};
    tsvm_value *result = NULL;
    tsvm_status *status = call_from_record(opened, record, &prepared);
    if (!status)
        status = call_and_copy(context, &prepared, &result);
    call_free(&prepared);
    TRY(status);
    TRY(values_add(answers, result));
    return check_interrupt();
}

static tsvm_status *open_result(session *opened) {
    const char **options;
    TRY(request_options(opened->asked, TO_LOAD, NULL, &options));
    tsvm_module_free(opened->module);
    opened->module = NULL;
    tsvm_status *status =
        tsvm_loader_open(opened->loader, opened->asked->operands[1], options, &opened->module);
    free(options);
    return status;
}

/* The calls are read afresh, as a model may write to their arguments. */
static tsvm_status *answer_calls(session *opened, const char *path, values *answers) {
    tsvm_status *status = NULL;
    tsvm_context *context;
    tsvm_value *records;
    TRY(session_new_context(opened, &context));
    TRY(load_recorded_calls(opened->asked->flags[FLAG_CALLS], &records));
    for (size_t i = 0; i < tsvm_value_count(records) && !status; i++)
        status = about(path, answer(opened, context, tsvm_value_item(records, i), answers));
    tsvm_value_free(records);
    return status;
}

static tsvm_status *report_drift(const values *before, const values *after) {
    drift moved = {0};
    for (size_t i = 0; i < before->count; i++)
        TRY(measure_drift(after->items[i], before->items[i], &moved));
    printf(
        "In %zu call%s, the answers moved by at most %.3g%% of their L2 norm; the largest difference was %.3g.\n",
        before->count, plural(before->count), 100 * moved.relative, moved.largest);
    if (moved.exact > 0)
        printf("Of %zu other value%s, such as whole numbers, %zu changed.\n", moved.exact,
               plural(moved.exact), moved.changed);
    if (moved.reshaped > 0)
        printf("%zu part%s of the answers changed in size or kind.\n", moved.reshaped,
               plural(moved.reshaped));
    return NULL;
}

static tsvm_status *save(const session *opened) {
    const char **options;
    TRY(request_options(opened->asked, TO_SAVE, NULL, &options));
    tsvm_status *status = tsvm_module_save(opened->module, opened->asked->operands[1], options);
    free(options);
    return blame_flags(status);
}

/* The calls come first, so that nothing is written if they are wrong. */
static tsvm_status *save_and_compare(session *opened, values *before, values *after) {
    TRY(answer_calls(opened, opened->asked->operands[0], before));
    TRY(save(opened));
    TRY(open_result(opened));
    TRY(answer_calls(opened, opened->asked->operands[1], after));
    return report_drift(before, after);
}

static tsvm_status *convert(session *opened) {
    if (!opened->asked->flags[FLAG_CALLS])
        return save(opened);
    values before = {0}, after = {0};
    tsvm_status *status = save_and_compare(opened, &before, &after);
    values_free(&before);
    values_free(&after);
    return status;
}

tsvm_status *command_convert(const request *asked) {
    TRY(check_outputs(asked, 1, &asked->operands[1], 1));
    /* A model that will run is worth optimising. */
    request running = *asked;
    running.load_option = NULL;
    return with_session(asked->flags[FLAG_CALLS] ? &running : asked, convert);
}

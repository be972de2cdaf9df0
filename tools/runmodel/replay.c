/* runmodel replay: makes recorded calls in order on one instance, and saves what each gave. */
#include "tools/runmodel/call.h"
#include "tools/runmodel/commands.h"

/* The result is a copy, since a later call may write to what this one returned. */
static tsvm_status *result_of(const session *opened, tsvm_context *context,
                              const tsvm_value *record, tsvm_value **out) {
    call prepared = {0};
    tsvm_value *result = NULL;
    tsvm_status *status = call_from_record(opened, record, &prepared);
    if (!status)
        status = call_make(context, &prepared, &result);
    if (!status)
        status = tsvm_value_clone(result, out);
    tsvm_value_free(result);
    values_free(&prepared.args);
    return status;
}

static tsvm_status *describe_error(const tsvm_status *error, values *keys, values *items) {
    TRY(values_add_text(keys, "error"));
    TRY(values_add_text(items, tsvm_status_message(error)));
    TRY(values_add_text(keys, "kind"));
    return values_add_text(items, code_name(tsvm_status_code(error)));
}

static tsvm_status *describe_result(tsvm_value *result, values *keys, values *items) {
    TRY(values_add(items, result));
    return values_add_text(keys, "result");
}

static tsvm_status *add_answer(const session *opened, tsvm_context *context,
                               const tsvm_value *record, values *answers) {
    values keys = {0}, items = {0};
    tsvm_value *result = NULL, *answer = NULL;
    tsvm_status *error = result_of(opened, context, record, &result);
    tsvm_status *status =
        error ? describe_error(error, &keys, &items) : describe_result(result, &keys, &items);
    if (!status)
        status = tsvm_value_new_dict(keys.items, items.items, keys.count, &answer);
    tsvm_status_free(error);
    values_free(&keys);
    values_free(&items);
    return status ? status : values_add(answers, answer);
}

static tsvm_status *replay_all(session *opened, const tsvm_value *records, values *answers) {
    tsvm_context *context;
    TRY(session_new_context(opened, &context));
    for (size_t i = 0; i < tsvm_value_count(records); i++) {
        TRY(add_answer(opened, context, tsvm_value_item(records, i), answers));
        TRY(check_interrupt());
    }
    /* A model that ran out of memory must leave enough to write that down. */
    TRY(tsvm_context_trim(context));
    tsvm_value *list;
    TRY(tsvm_value_new_list(answers->items, answers->count, &list));
    tsvm_status *status = tsvm_value_save(list, opened->asked->flags[FLAG_OUTPUT]);
    tsvm_value_free(list);
    return status;
}

static tsvm_status *replay(session *opened) {
    tsvm_value *records;
    TRY(load_recorded_calls(opened->asked->operands[1], &records));
    values answers = {0};
    tsvm_status *status = replay_all(opened, records, &answers);
    values_free(&answers);
    tsvm_value_free(records);
    return status;
}

tsvm_status *command_replay(const request *asked) {
    if (!asked->flags[FLAG_OUTPUT])
        return failure(ERR_USAGE, "`replay` needs -o RESULTS.pt");
    return with_session(asked, replay);
}

/* runmodel replay: makes recorded calls in order on one instance, and saves what each gave or
 * compares it with what was expected. */
#include <math.h>

#include "tools/runmodel/commands/commands.h"
#include "tools/runmodel/commands/compare.h"
#include "tools/runmodel/commands/overwrite.h"
#include "tools/runmodel/inputs/call.h"
#include "tools/runmodel/text.h"

typedef struct {
    const session *opened;
    tsvm_context *context;
    values answers;
    tolerance allowed;
    size_t expected, mismatched;
} replayer;

static tsvm_status *result_of(const replayer *r, const tsvm_value *record, tsvm_value **out) {
    call prepared = {0};
    tsvm_status *status = call_from_record(r->opened, record, &prepared);
    if (!status)
        status = call_and_copy(r->context, &prepared, out);
    call_free(&prepared);
    return status;
}

static tsvm_status *describe(const tsvm_status *error, const tsvm_value *result, values *keys,
                             values *items) {
    TRY(values_add_text(keys, error ? "error" : "result"));
    if (!error)
        return values_add_shared(items, result);
    TRY(values_add_text(items, tsvm_status_message(error)));
    TRY(values_add_text(keys, "kind"));
    return values_add_text(items, code_name(tsvm_status_code(error)));
}

static tsvm_status *keep_answer(replayer *r, const tsvm_status *error, const tsvm_value *result) {
    values keys = {0}, items = {0};
    tsvm_value *answer;
    TRY(values_to_dict(describe(error, result, &keys, &items), &keys, &items, &answer));
    return values_add(&r->answers, answer);
}

static tsvm_status *replay_one(replayer *r, const tsvm_value *record, size_t index) {
    const tsvm_value *expected = tsvm_value_find(record, "expected");
    tsvm_value *result = NULL;
    tsvm_status *error = result_of(r, record, &result);
    tsvm_status *status =
        r->opened->asked->flags[FLAG_OUTPUT] ? keep_answer(r, error, result) : NULL;
    if (expected && !error)
        error = compare(result, expected, &r->allowed);
    if (expected && error) {
        r->mismatched++;
        printf("call %zu, ", index);
        print_name(stdout, text_at(record, "method"), 0);
        printf(": %s\n", tsvm_status_message(error));
    }
    tsvm_status_free(error);
    tsvm_value_free(result);
    return status ? status : check_interrupt();
}

static tsvm_status *save_answers(replayer *r, const char *path) {
    /* A model that ran out of memory must leave enough to write that down. */
    tsvm_value *list;
    TRY(values_to_list(tsvm_context_trim(r->context), &r->answers, &list));
    tsvm_status *status = make_folders_for(path);
    if (!status)
        status = tsvm_value_save(list, path);
    tsvm_value_free(list);
    return status;
}

static tsvm_status *replay_all(replayer *r, const tsvm_value *records) {
    const char *path = r->opened->asked->flags[FLAG_OUTPUT];
    for (size_t i = 0; i < tsvm_value_count(records); i++)
        r->expected += tsvm_value_find(tsvm_value_item(records, i), "expected") != NULL;
    if (!path && r->expected == 0)
        return failure(ERR_USAGE, "`replay` needs -o RESULTS.pt, or calls that have \"expected\"");
    for (size_t i = 0; i < tsvm_value_count(records); i++)
        TRY(replay_one(r, tsvm_value_item(records, i), i));
    TRY(path ? save_answers(r, path) : NULL);
    if (r->mismatched > 0)
        return failure(TSVM_ERR_VALUE, "%zu of %zu call%s did not give what was expected",
                       r->mismatched, r->expected, plural(r->expected));
    if (r->expected > 0)
        printf("%zu call%s gave what was expected; the largest difference was %.3g.\n", r->expected,
               plural(r->expected), r->allowed.largest);
    return NULL;
}

static tsvm_status *replay(session *opened) {
    replayer r = {opened, .allowed = {NAN, NAN}};
    tsvm_value *records;
    TRY(request_number(opened->asked, FLAG_RTOL, &r.allowed.relative));
    TRY(request_number(opened->asked, FLAG_ATOL, &r.allowed.absolute));
    TRY(session_new_context(opened, &r.context));
    TRY(load_recorded_calls(opened->asked->operands[1], &records));
    tsvm_status *status = replay_all(&r, records);
    values_free(&r.answers);
    tsvm_value_free(records);
    return status;
}

tsvm_status *command_replay(const request *asked) {
    TRY(check_outputs(asked, asked->operand_count, &asked->flags[FLAG_OUTPUT], 1));
    return with_session(asked, replay);
}

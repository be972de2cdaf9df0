/* One input's way through `run`. */
#include "tools/runmodel/commands/answer.h"

#include "tools/runmodel/commands/chunks.h"
#include "tools/runmodel/formats/formats.h"
#include "tools/runmodel/inputs/arguments.h"
#include "tools/runmodel/inputs/gradients.h"
#include "tools/runmodel/outputs/json_output.h"
#include "tools/runmodel/outputs/summary.h"
#include "tools/runmodel/text.h"

static tsvm_status *print_as_json(FILE *stream, const question *q, const tsvm_value *result) {
    document d = document_new();
    if (q->input)
        add_text(&d, d.root, "input", q->input);
    if (q->ranked->top)
        add_ranking(&d, q->ranked, result);
    else
        add_value(&d, d.root, "result", result);
    return document_print(&d, stream);
}

static tsvm_status *present(FILE *stream, const question *q, const tsvm_value *result) {
    if (q->output)
        TRY(writer_for(q->output)(result, q->output));
    if (q->opened->asked->flags[FLAG_JSON])
        return print_as_json(stream, q, result);
    if (q->input) {
        print_name(stream, q->input, 0);
        fputs(q->ranked->top ? ":\n" : ": ", stream);
    }
    return q->ranked->top ? print_ranking(stream, q->ranked, result)
                          : print_summary(stream, result);
}

static tsvm_status *compute(const question *q, call *prepared, tsvm_value **out) {
    size_t chunk = 0;
    TRY(request_count(q->opened->asked, FLAG_CHUNK, INT32_MAX, &chunk));
    TRY(call_from_operands(q->opened, q->input, prepared));
    TRY(ask_for_gradients(q->opened->asked, prepared));
    TRY(tsvm_instance_new(q->opened->module, &prepared->instance));
    return chunk ? call_in_chunks(q->context, prepared, chunk, out)
                 : call_make(q->context, prepared, out);
}

tsvm_status *answer(FILE *stream, const question *q) {
    call prepared = {0};
    tsvm_value *result = NULL, *mask = NULL;
    tsvm_status *status = compute(q, &prepared, &result);
    if (!status && q->opened->asked->flags[FLAG_ARGMAX])
        status = best_classes(result, &mask);
    if (!status)
        status = present(stream, q, mask ? mask : result);
    tsvm_value_free(mask);
    tsvm_value_free(result);
    tsvm_instance_free(prepared.instance);
    call_free(&prepared);
    return status;
}

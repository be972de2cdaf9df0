/* One input's way through `run`. */
#include "tools/runmodel/commands/answer.h"

#include "tools/runmodel/commands/chunks.h"
#include "tools/runmodel/inputs/gradients.h"
#include "tools/runmodel/outputs/json_output.h"
#include "tools/runmodel/outputs/summary.h"
#include "tools/runmodel/text.h"

#define WHOLE SIZE_MAX /* in place of a chunk's index */

static tsvm_status *print_as_json(FILE *stream, const question *q, size_t chunk,
                                  const tsvm_value *result) {
    document d = document_new();
    if (q->input && q->input->line)
        add_int(&d, d.root, "line", (int64_t)q->input->line);
    else if (q->input)
        add_text(&d, d.root, "input", q->input->text);
    if (chunk != WHOLE)
        add_int(&d, d.root, "chunk", (int64_t)chunk);
    if (q->ranked->top)
        add_ranking(&d, q->ranked, result);
    else
        add_value(&d, d.root, "result", result);
    return document_print(&d, stream);
}

static tsvm_status *print_as_text(FILE *stream, const question *q, size_t chunk,
                                  const tsvm_value *result) {
    if (q->input)
        print_input_name(stream, q->input);
    if (chunk != WHOLE)
        fprintf(stream, "%schunk %zu", q->input ? ", " : "", chunk);
    if (q->input || chunk != WHOLE)
        fputs(q->ranked->top ? ":\n" : ": ", stream);
    return q->ranked->top ? print_ranking(stream, q->ranked, result)
                          : print_summary(stream, result);
}

static tsvm_status *show(FILE *stream, const question *q, size_t chunk, const tsvm_value *result) {
    return (q->opened->asked->flags[FLAG_JSON] ? print_as_json : print_as_text)(stream, q, chunk,
                                                                                result);
}

static tsvm_status *save_audio(const question *q, const call *made, const values *pieces,
                               size_t surplus) {
    size_t rate = made->audio.rate;
    TRY(request_count(q->opened->asked, FLAG_OUTPUT_RATE, INT32_MAX, &rate));
    if (!rate)
        return failure(ERR_USAGE, "no input is audio, so %s needs --output-rate", q->output);
    TRY(make_folders_for(q->output));
    return audio_save(pieces, surplus, rate, q->output);
}

static tsvm_status *save(const question *q, const call *made, tsvm_value *result) {
    if (names_audio(q->output))
        return save_audio(q, made, &(values){&result, 1}, 0);
    TRY(make_folders_for(q->output));
    return writer_for(q->output)(result, q->output);
}

/* What is shown and saved of a result. */
static tsvm_status *reduce(const question *q, const tsvm_value *result, tsvm_value **out) {
    *out = NULL;
    return q->opened->asked->flags[FLAG_ARGMAX] ? best_classes(result, out)
                                                : tsvm_value_share(result, out);
}

tsvm_status *present(FILE *stream, const question *q, const call *made, const tsvm_value *result) {
    tsvm_value *reduced;
    TRY(reduce(q, result, &reduced));
    tsvm_status *status = q->output ? save(q, made, reduced) : NULL;
    if (!status && stream)
        status = show(stream, q, WHOLE, reduced);
    tsvm_value_free(reduced);
    return status;
}

typedef struct {
    const question *q;
    FILE *live; /* where each chunk is answered at once, or NULL */
    size_t length, count, surplus;
    values results; /* only if they are to be saved, or shown together */
} chunking;

static tsvm_status *take_chunk(void *user, const tsvm_value *result, size_t padding) {
    chunking *c = user;
    /* A result that is as long as its chunk ends in as much padding. */
    const tsvm_value *tensor = find_tensor(result);
    size_t rank = tensor ? tsvm_value_rank(tensor) : 0;
    c->surplus = rank > 0 && tsvm_value_sizes(tensor)[rank - 1] == (int64_t)c->length ? padding : 0;
    if (!c->live || c->q->output)
        TRY(values_add_shared(&c->results, result));
    if (!c->live)
        return NULL;
    tsvm_value *reduced;
    TRY(reduce(c->q, result, &reduced));
    tsvm_status *status = show(c->live, c->q, c->count++, reduced);
    tsvm_value_free(reduced);
    return status || fflush(c->live) == 0 ? status
                                          : failure(TSVM_ERR_IO, "cannot write to standard output");
}

static tsvm_status *answer_in_chunks(FILE *stream, question q, call *prepared, size_t length) {
    chunking c = {&q, prepared->audio.from_pipe ? stream : NULL, length};
    tsvm_value *all = NULL;
    tsvm_status *status = call_in_chunks(q.context, prepared, length, take_chunk, &c);
    if (!status && q.output && names_audio(q.output)) {
        status = save_audio(&q, prepared, &c.results, c.surplus);
        q.output = NULL;
    }
    if (!status && c.results.count > 0)
        status = gather_chunks(&c.results, &all);
    if (!status && all)
        status = present(c.live ? NULL : stream, &q, prepared, all);
    tsvm_value_free(all);
    values_free(&c.results);
    return status;
}

static tsvm_status *answer_with(FILE *stream, const question *q, call *prepared) {
    size_t chunk = 0;
    TRY(request_count(q->opened->asked, FLAG_CHUNK, INT32_MAX, &chunk));
    TRY(call_from_operands(q->opened, q->input, prepared));
    TRY(ask_for_gradients(q->opened->asked, prepared));
    TRY(tsvm_instance_new(q->opened->module, &prepared->instance));
    if (chunk)
        return answer_in_chunks(stream, *q, prepared, chunk);
    tsvm_value *result;
    TRY(call_make(q->context, prepared, &result));
    tsvm_status *status = present(stream, q, prepared, result);
    tsvm_value_free(result);
    return status;
}

tsvm_status *answer(FILE *stream, const question *q) {
    call prepared = {0};
    tsvm_status *status = answer_with(stream, q, &prepared);
    tsvm_instance_free(prepared.instance);
    call_free(&prepared);
    return status;
}

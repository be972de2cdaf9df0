/* runmodel MODEL INPUT...: calls the model, shows its result, and may save it. */
#include "tools/runmodel/commands/answer.h"
#include "tools/runmodel/commands/commands.h"
#include "tools/runmodel/commands/overwrite.h"
#include "tools/runmodel/formats/formats.h"

static tsvm_status *answer_once(session *opened, const ranking *ranked) {
    question q = {opened, ranked, .output = opened->asked->flags[FLAG_OUTPUT]};
    TRY(session_new_context(opened, &q.context));
    return answer(stdout, &q);
}

static tsvm_status *run(session *opened) {
    ranking ranked;
    tsvm_status *status = ranking_from_flags(opened, &ranked);
    if (!status)
        status = opened->asked->flags[FLAG_EACH] ? answer_each(opened, &ranked)
                                                 : answer_once(opened, &ranked);
    tsvm_value_free(ranked.labels);
    return status;
}

tsvm_status *command_run(const request *asked) {
    const char *path = asked->flags[FLAG_OUTPUT];
    if (path && !writer_for(path) && !names_audio(path))
        return failure(ERR_USAGE,
                       "-o takes a name that ends in .npy, .npz, .pt, .png or .wav, not \"%s\"",
                       path);
    if (asked->flags[FLAG_WORKERS] && !asked->flags[FLAG_EACH])
        return failure(ERR_USAGE,
                       "--workers spreads the inputs of --each; --threads splits one call");
    if (asked->flags[FLAG_BATCH] && !asked->flags[FLAG_EACH])
        return failure(ERR_USAGE, "--batch stacks the inputs of --each");
    if (asked->flags[FLAG_BATCH] &&
        (asked->flags[FLAG_CHUNK] || asked->flags[FLAG_GRAD] || asked->flags[FLAG_GRAD_OF]))
        return failure(ERR_USAGE, "--batch goes with neither --chunk nor --grad");
    if (asked->flags[FLAG_OUTPUT_RATE] && !(path && names_audio(path)))
        return failure(ERR_USAGE, "--output-rate needs -o FILE.wav");
    if (!asked->flags[FLAG_EACH])
        TRY(check_outputs(asked, asked->operand_count, &path, 1));
    return with_session(asked, run);
}

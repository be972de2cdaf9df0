/* runmodel MODEL INPUT...: makes one call, prints a summary of its result, and may save it. */
#include <string.h>

#include "tools/runmodel/call.h"
#include "tools/runmodel/commands.h"
#include "tools/runmodel/npy.h"
#include "tools/runmodel/summary.h"

typedef tsvm_status *writer(const tsvm_value *value, const char *path);

static writer *writer_for(const char *path) {
    static const struct {
        const char *extension;
        writer *write;
    } formats[] = {{".pt", tsvm_value_save}, {".pth", tsvm_value_save}, {".npy", npy_save}};
    const char *extension = strrchr(path, '.');
    for (size_t i = 0; extension && i < COUNT_OF(formats); i++)
        if (strcasecmp(extension, formats[i].extension) == 0)
            return formats[i].write;
    return NULL;
}

static tsvm_status *run(session *opened) {
    const char *path = opened->asked->flags[FLAG_OUTPUT];
    tsvm_context *context;
    TRY(session_new_context(opened, &context));
    call prepared = {0};
    tsvm_value *result = NULL;
    tsvm_status *status = call_from_operands(opened, &prepared);
    if (!status)
        status = call_make(context, &prepared, &result);
    if (!status)
        status = print_summary(stdout, result);
    if (!status && path)
        status = writer_for(path)(result, path);
    tsvm_value_free(result);
    values_free(&prepared.args);
    return status;
}

tsvm_status *command_run(const request *asked) {
    const char *path = asked->flags[FLAG_OUTPUT];
    if (path && !writer_for(path))
        return failure(ERR_USAGE, "-o takes a name that ends in .pt or .npy, not \"%s\"", path);
    return with_session(asked, run);
}

/* runmodel convert: writes a model in tsvm's own format. */
#include "tools/runmodel/commands/commands.h"
#include "tools/runmodel/commands/overwrite.h"
#include "tools/runmodel/session.h"

static tsvm_status *convert(session *opened) {
    const request *asked = opened->asked;
    const char **options;
    TRY(request_options(asked, TO_SAVE, NULL, &options));
    tsvm_status *status = tsvm_module_save(opened->module, asked->operands[1], options);
    free(options);
    return status;
}

tsvm_status *command_convert(const request *asked) {
    TRY(check_outputs(asked, 1, &asked->operands[1], 1));
    return with_session(asked, convert);
}

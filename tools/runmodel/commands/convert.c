/* runmodel convert: writes a model in tsvm's own format. */
#include "tools/runmodel/commands/commands.h"
#include "tools/runmodel/overwrite.h"
#include "tools/runmodel/session.h"

static tsvm_status *convert(session *opened) {
    const request *asked = opened->asked;
    return tsvm_module_save(opened->module, asked->operands[1], asked->save_options);
}

tsvm_status *command_convert(const request *asked) {
    TRY(check_outputs(asked, 1, &asked->operands[1], 1));
    return with_session(asked, convert);
}

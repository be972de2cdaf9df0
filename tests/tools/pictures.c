/* The library of picture operators. */
#include "tests/support/recorded.h"
#include "tests/tools/runmodel.h"
#include "tsvm_image.h"

TestSuite(pictures, .init = scratch_enter, .fini = scratch_leave);

static tsvm_module *open_codecs(void) {
    tsvm_loader *loader;
    tsvm_module *module;
    OK(tsvm_loader_new(&loader));
    OK(tsvm_image_add_operators(loader));
    OK(tsvm_loader_open(loader, FILE_FIXTURE("pictures.pt"), NULL, &module));
    tsvm_loader_free(loader);
    return module;
}

Test(pictures, are_coded_as_torchvision_codes_them) {
    tsvm_module *module = open_codecs();
    recorded_replay_on(module, "../files/pictures");
    tsvm_module_free(module);
}

Test(pictures, a_file_that_is_cut_short_is_an_error) {
    tsvm_module *module = open_codecs();
    const tsvm_method *decode;
    tsvm_context *context;
    tsvm_value *calls, *args[2], *result;
    OK(tsvm_module_method(module, "forward", &decode));
    OK(tsvm_context_new(module, NULL, &context));
    OK(tsvm_value_load(FILE_FIXTURE("pictures.calls.pt"), &calls));
    OK(tsvm_value_new_int(0, &args[1]));
    for (size_t i = 0; i < tsvm_value_count(calls); i++) {
        const tsvm_value *file =
            tsvm_value_item(tsvm_value_find(tsvm_value_item(calls, i), "args"), 0);
        int64_t half = (int64_t)tsvm_value_count(file) / 2;
        OK(tsvm_value_new_tensor(TSVM_UINT8, &half, 1, tsvm_value_data(file), &args[0]));
        FAILS(tsvm_call(context, NULL, decode, args, 2, &result), TSVM_ERR_FORMAT, " file");
        tsvm_value_free(args[0]);
    }
    tsvm_value_free(args[1]);
    tsvm_value_free(calls);
    tsvm_context_free(context);
    tsvm_module_free(module);
}

Test(pictures, runmodel_has_the_operators) {
    expect_run("check" QUOTED("pictures.pt"), 0, "");
    expect_run(QUOTED("pictures.pt") "--method there_and_back ones:3x2x5:uint8", 0,
               "uint8[3, 2, 5]");
}

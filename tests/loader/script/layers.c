/* An error names the path of the submodule that it arose in. */
#include "tests/support/scratch.h"
#include "tests/support/script.h"

/* Each of the model's two layers takes one argument, and fails unless its size is 2. */
static void expect_layer(const char *path, const char *method, int64_t first, int64_t second,
                         const char *note) {
    tsvm_value *args[2];
    OK(tsvm_value_new_tensor(TSVM_FLOAT32, &first, 1, (float[3]){0}, &args[0]));
    OK(tsvm_value_new_tensor(TSVM_FLOAT32, &second, 1, (float[3]){0}, &args[1]));
    for (int optimise = 0; optimise < 2; optimise++) {
        tsvm_module *module;
        tsvm_context *context;
        OK(tsvm_module_open(path, (const char *[]){optimise ? NULL : "optimise=false", NULL},
                            &module));
        OK(tsvm_context_new(module, NULL, &context));
        const char *shown = script_call(module, context, method, args, 2);
        const char *found = strstr(shown, note);
        cr_expect(found && strchr("\n", found[strlen(note)]), "%s: %s", path, shown);
        tsvm_context_free(context);
        tsvm_module_free(module);
    }
    tsvm_value_free(args[0]);
    tsvm_value_free(args[1]);
}

static void expect_both_layers(const char *path, const char *method) {
    expect_layer(path, method, 3, 2, "in the layer encoder.layers.0.linear");
    expect_layer(path, method, 2, 3, "in the layer encoder.layers.1.linear");
}

Test(layer_paths, scripted_and_traced) {
    expect_both_layers(FILE_FIXTURE("layers_scripted.pt"), "forward");
    expect_both_layers(FILE_FIXTURE("layers_traced.pt"), "forward");
}

Test(layer_paths, through_forks_and_interfaces) {
    expect_both_layers(FILE_FIXTURE("layers_scripted.pt"), "forked");
    expect_layer(FILE_FIXTURE("layers_scripted.pt"), "indexed", 2, 3,
                 "in the layer encoder.layers.*.linear");
}

Test(layer_paths, survive_conversion, .init = scratch_enter, .fini = scratch_leave) {
    tsvm_module *module;
    OK(tsvm_module_open(FILE_FIXTURE("layers_scripted.pt"), NULL, &module));
    OK(tsvm_module_save(module, "a.tsvm", NULL));
    tsvm_module_free(module);
    expect_both_layers("a.tsvm", "forward");
}

/* Archives that can't be run say what they are, and what to do. */
#include "tests/loader/export/rig.h"

TestSuite(exported_refusals, .init = scratch_enter, .fini = scratch_leave);

#define STATE EXPORTED("state.pt2")
#define PROGRAM "models/model.json"
#define CONFIG "data/weights/model_weights_config.json"

static tsvm_status *open_edited(void) {
    tsvm_module *module;
    TSVM_TRY(tsvm_module_open("edited.pt2", NULL, &module));
    tsvm_module_free(module);
    return NULL;
}

static tsvm_status *open_with(const char *record, const char *old, const char *replacement) {
    exported_edit(STATE, record, old, replacement);
    return open_edited();
}

Test(exported_refusals, a_later_major_version_is_refused_and_a_minor_one_is_not) {
    FAILS(open_with(PROGRAM, "\"major\": 8", "\"major\": 9"), TSVM_ERR_UNSUPPORTED,
          "schema version 9");
    FAILS(open_with("archive_version", "0", "1"), TSVM_ERR_UNSUPPORTED, "use a later tsvm");
    OK(open_with(PROGRAM, "\"minor\": ", "\"new\": [{}], \"minor\": 9"));
}

Test(exported_refusals, a_compiled_package_has_no_graph) {
    rezip(STATE, "edited.pt2", "data/aotinductor/model/a.so", "ELF", 3);
    OK(open_edited());
    rezip("edited.pt2", "edited.pt2", PROGRAM, NULL, 0);
    FAILS(open_edited(), TSVM_ERR_UNSUPPORTED, "AOTInductor package");
}

Test(exported_refusals, weights_must_be_plain_and_present) {
    FAILS(open_with(CONFIG, "\"use_pickle\": false", "\"use_pickle\": true"), TSVM_ERR_UNSUPPORTED,
          "pickled tensor subclass");
    FAILS(open_with(CONFIG, "\"dtype\": 7", "\"dtype\": 9"), TSVM_ERR_UNSUPPORTED, "complex32");
    FAILS(open_with(CONFIG, "\"dtype\": 7", "\"dtype\": 4"), TSVM_ERR_FORMAT, "takes float32");
    FAILS(open_with(CONFIG, "{\"as_int\": 0}", "{\"as_int\": 99}"), TSVM_ERR_FORMAT, "damaged");
    FAILS(open_with(CONFIG, "first.bias", "other"), TSVM_ERR_FORMAT,
          "lacks the tensor 'first.bias'");
    rezip(STATE, "edited.pt2", "data/weights/weight_0", "", 0);
    FAILS(open_edited(), TSVM_ERR_UNSUPPORTED, "meta device");
}

Test(exported_refusals, a_damaged_graph_is_named_as_such) {
    FAILS(open_with(PROGRAM, "\"nodes\": [", "\"nodes\": [,"), TSVM_ERR_FORMAT, "export it again");
    FAILS(open_with(PROGRAM, "\"nodes\": [", "\"nodes\": [7, "), TSVM_ERR_FORMAT, "'target'");
    FAILS(open_with(PROGRAM, "\"arg\": {\"as_tensor\": {\"name\": \"x\"",
                    "\"arg\": {\"as_tensor\": {\"name\": \"y\""),
          TSVM_ERR_FORMAT, "'y' is used before it is defined");
}

Test(exported_refusals, a_missing_operator_fails_only_the_call) {
    static const char *const targets[][2] = {
        {"torch.ops.acme.warp.default", "acme::warp"},
        {"torch.ops.aten.sin.default", "aten::sin is not supported with the arguments (input: "},
        {"torch.ops.higher_order.flex_attention", "flex_attention"},
    };
    for (size_t i = 0; i < TSVM_COUNT_OF(targets); i++) {
        exported_edit(STATE, PROGRAM, "torch.ops.aten.linear.default", targets[i][0]);
        exported_rig rig = exported_open("edited.pt2", "state", NULL);
        FAILS(exported_call(&rig, 0), TSVM_ERR_UNSUPPORTED, targets[i][1]);
        exported_close(&rig);
    }
}

static tsvm_status *flatten(void *user, tsvm_custom_call *call, const tsvm_value *const *args,
                            size_t count, tsvm_value **out) {
    (void)call, (void)count;
    ++*(int *)user;
    float elements[6];
    OK(tsvm_value_read(args[0], TSVM_FLOAT32, elements, 6));
    return tsvm_value_new_tensor(TSVM_FLOAT32, (int64_t[]){6}, 1, elements, out);
}

Test(exported_refusals, a_host_may_supply_the_operator_under_its_own_argument_names) {
    exported_edit(EXPORTED("flatten.pt2"), PROGRAM, "aten.view.default", "acme.warp.default");
    tsvm_loader *loader;
    int calls = 0;
    exported_rig rig = exported_open("edited.pt2", "flatten", NULL);
    tsvm_context_free(rig.context);
    tsvm_module_free(rig.module);
    OK(tsvm_loader_new(&loader));
    OK(tsvm_loader_add_operator(loader, "acme::warp(Tensor a, int[] b) -> Tensor", flatten,
                                &calls));
    OK(tsvm_loader_open(loader, "edited.pt2", NULL, &rig.module));
    OK(tsvm_context_new(rig.module, NULL, &rig.context));
    OK(exported_call(&rig, 0));
    cr_assert_eq(calls, 1);
    exported_close(&rig);
    tsvm_loader_free(loader);
}

/* What an exported method says of its inputs, and of those that it refuses. */
#include <stdio.h>

#include "tests/loader/export/rig.h"
#include "vm/runtime/module.h"

TestSuite(exported_inputs, .init = scratch_enter, .fini = scratch_leave);

#define SIGNATURE EXPORTED("signature.pt2")

Test(exported_inputs, a_refusal_names_the_argument_the_dimension_and_what_was_allowed) {
    exported_rig rig = exported_open(SIGNATURE, "signature", NULL);
    FAILS(exported_call(&rig, 3), TSVM_ERR_SHAPE,
          "argument 'x': expected dimension 0 to be at least 3, but it is 2 in float32[2, 2]");
    FAILS(exported_call(&rig, 4), TSVM_ERR_SHAPE, "expected dimension 0 to be at most 9");
    FAILS(exported_call(&rig, 5), TSVM_ERR_SHAPE,
          "expected dimension 0 of 'batch[\"image\"]' to be 2*s");
    FAILS(exported_call(&rig, 5), TSVM_ERR_SHAPE, " + 1 = 9, since dimension 0 of 'x' is s");
    FAILS(
        exported_call(&rig, 6), TSVM_ERR_SHAPE,
        "where (batch[\"extra\"][0].size(0) % 3) != 0, but dimension 0 of 'batch[\"extra\"][0]' is 9");
    FAILS(exported_call(&rig, 8), TSVM_ERR_VALUE, "argument 'times': expected 2");
    tsvm_status *status = exported_call(&rig, 3);
    cr_assert_null(strstr(tsvm_status_message(status), "tsvm::"));
    tsvm_status_free(status);
    exported_close(&rig);
}

Test(exported_inputs, a_size_may_have_to_be_solved_for) {
    exported_rig rig = exported_open(EXPORTED("release_2_4.pt2"), "release_2_4", NULL);
    exported_argument(&rig, 1, 1)->tensor->size[0] = 6;
    FAILS(exported_call(&rig, 1), TSVM_ERR_SHAPE, "dimension 0 of 'rows' to be of the form 2*s");
    exported_close(&rig);
}

Test(exported_inputs, dtypes_ranks_and_containers_are_checked) {
    exported_rig rig = exported_open(SIGNATURE, "signature", NULL);
    tsvm_tensor *x = exported_argument(&rig, 0, 0)->tensor;
    x->dtype = TSVM_INT32;
    FAILS(exported_call(&rig, 0), TSVM_ERR_TYPE, "'x': expected the dtype float32, but got int32");
    x->dtype = TSVM_FLOAT32, x->rank = 1;
    FAILS(exported_call(&rig, 0), TSVM_ERR_SHAPE, "'x': expected 2 dimensions, but got float32[4]");
    x->rank = 2, x->size[1] = 1;
    FAILS(exported_call(&rig, 0), TSVM_ERR_SHAPE, "expected dimension 1 to be 2, but it is 1");
    x->size[1] = 2;
    OK(exported_call(&rig, 0));

    tsvm_dict *batch = exported_argument(&rig, 0, 1)->dict;
    tsvm_value image = tsvm_retain(batch->entries[0].item), extra = batch->entries[1].item;
    /* Keys go by name, in any order. */
    tsvm_dict_remove(batch, &batch->entries[0]);
    OK(tsvm_dict_set_named(batch, "image", image));
    OK(exported_call(&rig, 0));
    OK(tsvm_list_append(extra.list, tsvm_retain(image)));
    FAILS(exported_call(&rig, 0), TSVM_ERR_VALUE, "'batch[\"extra\"]': expected a list of 2");
    OK(tsvm_dict_set_named(batch, "extra", tsvm_retain(image)));
    FAILS(exported_call(&rig, 0), TSVM_ERR_TYPE, "'batch[\"extra\"]': expected List[Tensor]");
    OK(tsvm_dict_set_named(batch, "more", tsvm_retain(image)));
    FAILS(exported_call(&rig, 0), TSVM_ERR_VALUE, "is none that the model was exported with");
    tsvm_value key;
    OK(tsvm_string_new("image", strlen("image"), &key));
    tsvm_dict_remove(batch, tsvm_dict_find(batch, key));
    tsvm_release(key);
    FAILS(exported_call(&rig, 0), TSVM_ERR_VALUE, "image\" is missing");
    exported_close(&rig);
}

Test(exported_inputs, descriptions_survive_conversion) {
    tsvm_module *module;
    OK(tsvm_module_open(SIGNATURE, NULL, &module));
    OK(tsvm_module_save(module, "a.tsvm", NULL));
    tsvm_module_free(module);
    OK(tsvm_module_open("a.tsvm", NULL, &module));
    const tsvm_parameter *parameters = module->methods[0].function->parameters;
    const tsvm_input_spec *x = parameters[1].spec, *image = &parameters[2].spec->items[0];
    cr_assert(x->kind == TSVM_TENSOR && x->dtype == TSVM_FLOAT32 && x->count == 2);
    cr_assert(x->sizes[0].example == 4 && x->sizes[0].least == 3 && x->sizes[0].most == 9);
    cr_assert(x->sizes[0].symbol && !x->sizes[1].symbol && x->sizes[1].least == 2);
    cr_assert(tsvm_string_is(image->key.string, "image") && image->sizes[0].most == 19);
    cr_assert(strstr(image->sizes[0].symbol, x->sizes[0].symbol));
    cr_assert(parameters[3].spec->is_fixed && parameters[3].spec->value.i == 2);
    cr_assert(!parameters[3].keyword_only && parameters[4].keyword_only);
    tsvm_module_free(module);
}

/* With one more guard, on a call whose x is [4, 2] and whose `times` is 2. */
static tsvm_status *call_under(const char *guard) {
    tsvm_text guards = {0};
    tsvm_text_printf(&guards, "\"guards_code\": [\"%s\", ", guard);
    exported_edit(SIGNATURE, "models/model.json", "\"guards_code\": [", guards.bytes);
    tsvm_text_free(&guards);
    tsvm_module *module;
    TSVM_TRY(tsvm_module_open("edited.pt2", NULL, &module));
    tsvm_module_free(module);
    exported_rig rig = exported_open("edited.pt2", "signature", NULL);
    tsvm_status *status = exported_call(&rig, 0);
    exported_close(&rig);
    return status;
}

#define N "L['x'].size()[0]"

Test(exported_inputs, guards_follow_pythons_arithmetic) {
    static const char *const truths[] = {
        "1 + " N "*3 - 2 - 1 == 10",
        "(-7) // " N " == -2 and (-7) % " N " == 1",
        "-" N " ** 2 == -16 and 2 ** 3 ** L['times'] == 512",
        N " / 8 == 0.5 and " N " ** -1 == 2.5e-1",
        "(" N " << 2 | 1) & 9 == 1 and " N " >> 1 ^ 3 == 1",
        "min(" N ", 9, 3) == 3 and max(1, " N ") == 4 and abs(1 - " N ") == 3",
        "round(10 / " N ") == 2 and math.trunc(-10 / " N ") == -2",
        "math.floor(-10 / " N ") == -3 and math.ceil(10 / " N ") == 3",
        "torch._sym_sqrt(torch.sym_float(" N ")) == 2.0 and " N " < math.inf",
        "not " N " == 5 and (" N " == 4 or 1 // (" N " - 4) == 1)",
        "(1 // (" N " - 4) if " N " > 4 else 7) == 7",
        "L['flat_args'][1].size()[0] == 9 and L['batch']['extra'][1].shape[0] == 2",
        "L['x'].stride()[0] == 2 and L['x'].storage_offset() == 0 and True and 'a' != 'b'",
    };
    for (size_t i = 0; i < TSVM_COUNT_OF(truths); i++) {
        char opposite[300];
        snprintf(opposite, sizeof opposite, "not (%s)", truths[i]);
        OK(call_under(truths[i]));
        FAILS(call_under(opposite), TSVM_ERR_SHAPE, "exported for inputs where not (");
    }
}

Test(exported_inputs, a_guard_of_another_form_refuses_every_call) {
    static const char *const guards[] = {"__import__('os').getpid() > 0", "L['y'].size()[0] == 1",
                                         "1 < " N " < 9", N " in [4]", "(" N " == 4"};
    for (size_t i = 0; i < TSVM_COUNT_OF(guards); i++)
        FAILS(call_under(guards[i]), TSVM_ERR_UNSUPPORTED, "the guard");
    char deep[5000] = {0};
    memset(deep, '(', sizeof deep - 1);
    FAILS(call_under(deep), TSVM_ERR_LIMIT, "nested");
}

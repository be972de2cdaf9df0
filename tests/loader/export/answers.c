/* Exported programs give PyTorch's answers, and keep their state. */
#include <glob.h>
#include <stdio.h>

#include "tests/loader/export/rig.h"
#include "vm/runtime/module.h"

TestSuite(exported, .init = scratch_enter, .fini = scratch_leave);

static void replay(const char *path, const char *name, const char *const *options) {
    exported_rig rig = exported_open(path, name, options);
    for (size_t at = 0; at < tsvm_value_count(rig.calls); at++) {
        tsvm_status *status = exported_call(&rig, at);
        bool fails = tsvm_value_find(tsvm_value_item(rig.calls, at), "error") != NULL;
        cr_expect(fails ? status && tsvm_status_code(status) != TSVM_ERR_UNSUPPORTED : !status,
                  "%s, call %zu: %s", name, at, tsvm_status_message(status));
        tsvm_status_free(status);
    }
    exported_close(&rig);
}

static void convert(const char *path, const char *const *options) {
    tsvm_module *module;
    OK(tsvm_module_open(path, NULL, &module));
    OK(tsvm_module_save(module, "converted.tsvm", options));
    tsvm_module_free(module);
}

Test(exported, answers_are_pytorchs_with_and_without_the_passes_and_converted) {
    glob_t found;
    cr_assert_eq(glob(EXPORTED("*.pt2"), 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i], *file = strrchr(path, '/') + 1;
        char name[100];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(file, "."), file);
        replay(path, name, NULL);
        replay(path, name, OPTIONS("optimise=false"));
        convert(path, NULL);
        replay("converted.tsvm", name, NULL);
    }
    globfree(&found);
}

static tsvm_value *attribute(const tsvm_module *module, const char *path) {
    tsvm_value *slot;
    const tsvm_type *type;
    OK(tsvm_find_attribute(module->program.root, path, &slot, &type));
    return slot;
}

Test(exported, tensors_keep_their_names_and_their_aliasing) {
    const char *paths[] = {EXPORTED("state.pt2"), EXPORTED("release_2_4.pt2")};
    for (size_t i = 0; i < TSVM_COUNT_OF(paths); i++) {
        tsvm_module *module;
        OK(tsvm_module_open(paths[i], NULL, &module));
        cr_assert_eq(attribute(module, "first.weight")->tensor->storage,
                     attribute(module, "tied.weight")->tensor->storage);
        cr_assert_eq(attribute(module, "table")->tensor->storage,
                     attribute(module, "corner")->tensor->storage);
        const char *labels;
        size_t size;
        OK(tsvm_module_extra_file(module, "labels.txt", &labels, &size));
        cr_assert_str_eq(labels, "cat\ndog\n");
        tsvm_module_free(module);
    }
}

static tsvm_value *call_on(const exported_rig *rig, tsvm_instance *instance, tsvm_value *x) {
    const tsvm_method *method;
    tsvm_value *result;
    OK(tsvm_module_method(rig->module, NULL, &method));
    OK(tsvm_call(rig->context, instance, method, &x, 1, &result));
    return result;
}

Test(exported, a_write_reaches_the_instance_and_the_callers_tensor) {
    const char *paths[] = {EXPORTED("state.pt2"), EXPORTED("state_decomposed.pt2")};
    for (size_t i = 0; i < TSVM_COUNT_OF(paths); i++) {
        exported_rig rig = exported_open(paths[i], "state", NULL);
        tsvm_instance *used, *idle;
        tsvm_value *x, *total;
        float elements[3];
        OK(tsvm_instance_new(rig.module, &used));
        OK(tsvm_instance_new(rig.module, &idle));
        OK(tsvm_value_new_tensor(TSVM_FLOAT32, (int64_t[]){3}, 1, (float[]){1, 2, 3}, &x));
        tsvm_value_free(call_on(&rig, used, x));
        tsvm_value_free(call_on(&rig, used, x));
        OK(tsvm_value_read(x, TSVM_FLOAT32, elements, 3));
        cr_assert_eq(elements[2], 12);
        for (int n = 0; n < 2; n++) {
            OK(tsvm_instance_get(n ? idle : used, "total", &total));
            OK(tsvm_value_read(total, TSVM_FLOAT32, elements, 3));
            cr_assert_eq(elements[2], n ? 0 : 9);
            tsvm_value_free(total);
            tsvm_instance_free(n ? idle : used);
        }
        tsvm_value_free(x);
        exported_close(&rig);
    }
}

/* The graph has a view, an as_strided and a write through one, all made for rows that lie whole. */
Test(exported, other_strides_than_the_examples_give_the_same_answer) {
    exported_rig rig = exported_open(EXPORTED("strides.pt2"), "strides", NULL);
    tsvm_value *x;
    float flat[6], raw[2], after[6];
    OK(tsvm_value_new_tensor(TSVM_FLOAT32, (int64_t[]){2, 3}, 2, (float[]){1, 4, 2, 5, 3, 6}, &x));
    x->tensor->stride[0] = 1, x->tensor->stride[1] = 2;
    tsvm_value *result = call_on(&rig, NULL, x);
    OK(tsvm_value_read(tsvm_value_item(result, 0), TSVM_FLOAT32, flat, 6));
    OK(tsvm_value_read(tsvm_value_item(result, 1), TSVM_FLOAT32, raw, 2));
    OK(tsvm_value_read(x, TSVM_FLOAT32, after, 6));
    cr_assert_arr_eq(flat, ((float[]){2, 4, 6, 8, 10, 12}), sizeof flat);
    cr_assert_arr_eq(raw, ((float[]){3, 4}), sizeof raw);
    cr_assert_arr_eq(after, ((float[]){1, 0, 3, 4, 5, 6}), sizeof after);
    tsvm_value_free(result);
    tsvm_value_free(x);
    exported_close(&rig);

    rig = exported_open(EXPORTED("flatten.pt2"), "flatten", NULL);
    OK(tsvm_value_new_tensor(TSVM_FLOAT32, (int64_t[]){2, 3}, 2, (float[]){1, 4, 2, 5, 3, 6}, &x));
    x->tensor->stride[0] = 1, x->tensor->stride[1] = 2;
    result = call_on(&rig, NULL, x);
    OK(tsvm_value_read(result, TSVM_FLOAT32, flat, 6));
    cr_assert_arr_eq(flat, ((float[]){2, 4, 6, 8, 10, 12}), sizeof flat);
    tsvm_value_free(result);
    tsvm_value_free(x);
    exported_close(&rig);
}

/* As PyTorch 2.6 did, this calls the linear layer's result float32. */
Test(exported, autocast_holds_where_the_recorded_dtypes_ignore_it) {
    exported_edit(EXPORTED("mixed.pt2"), "models/model.json", "\"linear\": {\"dtype\": 13",
                  "\"linear\": {\"dtype\": 7");
    replay("edited.pt2", "mixed", NULL);
}

Test(exported, an_error_names_the_lines_and_the_layer) {
    const char *paths[] = {EXPORTED("several.pt2"), "converted.tsvm"};
    convert(paths[0], NULL);
    for (size_t i = 0; i < TSVM_COUNT_OF(paths); i++) {
        exported_rig rig = exported_open(paths[i], "several", NULL);
        FAILS(exported_call(&rig, 1), TSVM_ERR_INDEX, "at /src/torch/nn/modules/sparse.py:");
        FAILS(exported_call(&rig, 1), TSVM_ERR_INDEX, ": return self.words(ids)");
        FAILS(exported_call(&rig, 1), TSVM_ERR_INDEX, "in the layer model.words.0");
        exported_close(&rig);
    }
}

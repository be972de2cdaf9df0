/* The operators of the passes trust their arguments, so no file may call one. */
#include "ops/registry.h"
#include "tests/support/check.h"
#include "tests/support/script.h"

/* Both front ends and the reader of .tsvm files ask in these two ways. */
Test(internal_operators, are_found_only_for_the_passes) {
    tsvm_program program = {0};
    tsvm_registry *registry;
    size_t count = 0;
    OK(tsvm_registry_new(&program, NULL, 0, &registry));
    for (size_t i = 0; tsvm_op_table(i); i++) {
        for (const tsvm_op_def *row = tsvm_op_table(i); row->schema; row++) {
            bool is_internal = row->flags & TSVM_OP_INTERNAL;
            cr_expect(is_internal || !strstr(row->schema, "Opaque"), "%s", row->schema);
            if (!is_internal)
                continue;
            char *name = strndup(row->schema, strcspn(row->schema, "("));
            const tsvm_operator *op;
            OK(tsvm_registry_find_for_pass(registry, name, &op));
            FAILS(tsvm_registry_find(registry, name, &op), TSVM_ERR_UNSUPPORTED, name);
            OK(tsvm_registry_overloads(registry, name, strcspn(name, "."), &op));
            cr_expect_null(op, "%s", name);
            free(name);
            count++;
        }
    }
    cr_assert_gt(count, 0);
    tsvm_registry_free(registry);
    tsvm_program_finish(&program);
}

Test(internal_operators, are_unsupported_in_source) {
    expect_error("return ops.tsvm.restore(torch.ones([2]), True, False)",
                 "tsvm::restore is not supported");
    script_model at_load = {.attributes = "w : Tensor",
                            .setup =
                                "self.w = ops.tsvm.move(torch.ones([2]), torch.device(\"cpu\"))",
                            .forward = "return self.w"};
    expect_model_error(at_load, "tsvm::move is not supported");
}

/* The operator tables as a whole. */
#include "ops/registry.h"

#include "tests/support/check.h"

static tsvm_program program;
static tsvm_registry *registry;
static TSVM_ARRAY(const tsvm_operator *) firsts; /* the first overload of each name */

static void parse_every_row(void) {
    tsvm_map seen = {0};
    OK(tsvm_registry_new(&program, NULL, 0, &registry));
    for (size_t i = 0; tsvm_op_table(i); i++) {
        for (const tsvm_op_def *def = tsvm_op_table(i); def->schema; def++) {
            const tsvm_operator *first;
            if (def->flags & TSVM_OP_INTERNAL)
                continue;
            OK(tsvm_registry_overloads(registry, def->schema, strcspn(def->schema, ".("), &first));
            if (!tsvm_map_get(&seen, first, TSVM_BY_ADDRESS))
                OK(TSVM_PUSH(&firsts, first));
            OK(tsvm_map_put(&seen, first, TSVM_BY_ADDRESS, &seen));
        }
    }
    tsvm_map_free(&seen);
}

static void finish(void) {
    tsvm_free(firsts.items);
    tsvm_registry_free(registry);
    tsvm_program_finish(&program);
}

TestSuite(registry, .init = parse_every_row, .fini = finish);

/* Archives name operators so. */
Test(registry, each_full_name_finds_its_own_row) {
    for (size_t i = 0; i < firsts.count; i++) {
        for (const tsvm_operator *op = firsts.items[i], *found; op; op = op->next_overload) {
            OK(tsvm_registry_find(registry, op->schema.full_name, &found));
            cr_expect_eq(found, op, "two rows are named %s", op->schema.full_name);
        }
    }
}

Test(registry, in_place_forms_derive_from_functional_rows) {
    const tsvm_operator *in_place, *functional;
    OK(tsvm_registry_find(registry, "aten::add_.Tensor", &in_place));
    OK(tsvm_registry_find(registry, "aten::add.Tensor", &functional));
    cr_assert(in_place->functional == functional && in_place->written == 1 && !functional->written);
    OK(tsvm_registry_find(registry, "aten::add_.t", &in_place));
    FAILS(tsvm_registry_find(registry, "aten::view_", &in_place), TSVM_ERR_UNSUPPORTED, "view_");
}

/* Finds operators by name while a model loads. Rows are parsed only when they are asked for. */
#pragma once

#include "vm/ir/program.h"

typedef struct {
    const char *schema;
    tsvm_operator_fn *function;
    void *user;
} tsvm_custom_def;

typedef struct tsvm_registry tsvm_registry;

/* Operators that it finds are added to `program`, and outlive it. `customs` is borrowed. */
tsvm_status *tsvm_registry_new(tsvm_program *program, const tsvm_custom_def *customs,
                               size_t custom_count, tsvm_registry **out);
void tsvm_registry_free(tsvm_registry *registry);

/* The first overload of a name such as "aten::add_", with the rest behind it in the order to try
 * them; NULL where there is none. An operator is the same pointer each time it is found.
 *
 * There are no rows for `out=` forms. Such a call is the functional form, and then for each result
 * tsvm::assign_out(Tensor(a!) out, Tensor result) -> Tensor(a!). */
tsvm_status *tsvm_registry_overloads(tsvm_registry *registry, const char *name, size_t length,
                                     const tsvm_operator **out);
/* One overload by its full name, such as "aten::add.Tensor"; "unsupported" where there is none. */
tsvm_status *tsvm_registry_find(tsvm_registry *registry, const char *full_name,
                                const tsvm_operator **out);
/* The same, and it alone finds the rows that are marked TSVM_OP_INTERNAL. */
tsvm_status *tsvm_registry_find_for_pass(tsvm_registry *registry, const char *full_name,
                                         const tsvm_operator **out);

/* Every table, in order; NULL past the end. */
const tsvm_op_def *tsvm_op_table(size_t index);

/* Binds the operands of a call to the arguments of a schema: by position, by name and by default.
 * Which values pass for which types is each front end's own matter. */
#pragma once

#include "loader/frontend/name.h"
#include "vm/ir/ir.h"

typedef struct {
    tsvm_name keyword;
    const tsvm_type *type;
    tsvm_ssa *value;
    /* The front end's own form of an operand that gets no value until its use is known. */
    const void *literal;
} tsvm_call_operand;

/* The positional ones come first. */
typedef struct {
    tsvm_call_operand *items;
    size_t count, positional;
} tsvm_operands;

typedef struct tsvm_binder tsvm_binder;
struct tsvm_binder {
    /* Whether the operand passes for `type`. `bindings` is NULL for an item of a spelt-out list. */
    bool (*fits)(const tsvm_binder *binder, const tsvm_call_operand *operand, const tsvm_type *type,
                 tsvm_bindings *bindings);
    /* The input for an operand that fits. `type` may have variables, which `bindings` fills in.
     * `formal` is NULL for an item of a list, and for a variadic operand. */
    tsvm_status *(*convert)(const tsvm_binder *binder, const tsvm_call_operand *operand,
                            const tsvm_argument *formal, const tsvm_type *type,
                            tsvm_bindings *bindings, tsvm_ssa **out);
    /* Whether a last list may be spelt out, as in x.view(2, 3). */
    bool gathers;
    /* Where defaults and lists are added, and an arena for scratch. Only binding needs them. */
    const tsvm_cursor *at;
    tsvm_arena *scratch;
};

bool tsvm_operands_fit(const tsvm_binder *binder, const tsvm_schema *schema,
                       const tsvm_operands *operands);
/* The inputs, in scratch, for a schema that the operands fit. */
tsvm_status *tsvm_bind_operands(const tsvm_binder *binder, const tsvm_schema *schema,
                                const tsvm_operands *operands, tsvm_ssa ***inputs, size_t *count);

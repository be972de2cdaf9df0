/* Turns the body of one function into a graph.
 *
 * A call that tsvm can't make leaves a gap: an UNSUPPORTED node, whose result has the type Never.
 * Lowering goes on after it, so that every missing operator can be listed, and whatever is computed
 * from a Never is a Never too. */
#pragma once

#include "loader/frontend/binding.h"
#include "loader/script/script.h"

/* What a name stands for: a value, a function with the values it captured, or nothing yet. */
typedef struct {
    tsvm_ssa *value;
    tsvm_function *function;
    tsvm_ssa **captured; /* one for each parameter; NULL unless the function is a closure */
} tsvm_meaning;

typedef struct {
    tsvm_name name;
    tsvm_meaning meaning;
    /* Lets a walk over many variables see each of them once, and keep a value with it. */
    size_t stamp;
    tsvm_ssa *noted;
} tsvm_variable;

typedef struct {
    tsvm_variable *variable;
    tsvm_meaning meaning;
} tsvm_change;

typedef struct {
    tsvm_change *items;
    size_t count;
} tsvm_changes;

/* What `with torch.autocast` has set: see autocast.c. All NULL outside any such region. */
enum { TSVM_AUTOCAST_PARTS = 4 };
typedef struct {
    tsvm_ssa *parts[TSVM_AUTOCAST_PARTS];
} tsvm_autocast;

typedef struct {
    tsvm_script *script;
    tsvm_function *function;
    tsvm_cursor at;
    uint32_t site_offset; /* the location that at.site stands for */
    const char *gap;      /* the message of the first */
    tsvm_arena scratch;
    tsvm_autocast autocast;

    tsvm_map variables;
    TSVM_ARRAY(tsvm_change) history; /* what each assignment replaced */
    size_t stamp;
} tsvm_lowering;

static inline bool tsvm_is_never(const tsvm_ssa *value) {
    return value->type->kind == TSVM_TYPE_NEVER;
}

/* ---- nodes.c ------------------------------------------------------------------------------- */

/* Gives a function, whose signature is complete, an empty graph. End it, even after a failure. */
tsvm_status *tsvm_lowering_begin(tsvm_lowering *l, tsvm_script *script, tsvm_function *function);
tsvm_status *tsvm_lowering_return(tsvm_lowering *l, tsvm_ssa *result);
void tsvm_lowering_end(tsvm_lowering *l);

/* Scratch memory for `count` values, until the lowering ends. */
tsvm_status *tsvm_lower_scratch(tsvm_lowering *l, size_t count, tsvm_ssa ***out);
/* The caller types the outputs. */
tsvm_status *tsvm_lower_node(tsvm_lowering *l, tsvm_node_kind kind, tsvm_ssa *const *inputs,
                             size_t input_count, size_t output_count, tsvm_node **out);
/* A node with one output. */
tsvm_status *tsvm_lower_value(tsvm_lowering *l, tsvm_node_kind kind, tsvm_ssa *const *inputs,
                              size_t count, const tsvm_type *type, tsvm_ssa **out);
/* Takes `value`. */
tsvm_status *tsvm_lower_constant(tsvm_lowering *l, tsvm_value value, const tsvm_type *type,
                                 tsvm_ssa **out);
/* Takes a value that is not a container. */
tsvm_status *tsvm_lower_plain(tsvm_lowering *l, tsvm_value value, tsvm_ssa **out);
/* No results give None, and several a tuple. */
tsvm_status *tsvm_lower_operator_node(tsvm_lowering *l, const tsvm_operator *op,
                                      tsvm_ssa *const *inputs, size_t count, tsvm_ssa **out);
tsvm_status *tsvm_lower_tuple(tsvm_lowering *l, tsvm_ssa *const *items, size_t count,
                              tsvm_ssa **out);
/* The items of a tuple or a list, in scratch. */
tsvm_status *tsvm_lower_unpack(tsvm_lowering *l, tsvm_ssa *value, size_t count, tsvm_ssa ***out);
tsvm_status *tsvm_lower_cast(tsvm_lowering *l, tsvm_ssa *value, const tsvm_type *type,
                             tsvm_ssa **out);
tsvm_status *tsvm_lower_join(tsvm_lowering *l, const tsvm_type *a, const tsvm_type *b,
                             const tsvm_type **out);
/* An attribute of an object, or an item of a named tuple. */
tsvm_status *tsvm_lower_get(tsvm_lowering *l, tsvm_ssa *object, size_t slot, tsvm_ssa **out);

/* Each consumes `reason`. A mismatch of types is an error in the source, unless a gap has hidden
 * the true type of some value: then it is one more gap. */
tsvm_status *tsvm_lower_gap(tsvm_lowering *l, tsvm_status *reason, tsvm_ssa **out);
tsvm_status *tsvm_lower_mismatch(tsvm_lowering *l, tsvm_status *reason, tsvm_ssa **out);

/* ---- scope.c ------------------------------------------------------------------------------- */

/* NULL for a name that has never been assigned. */
tsvm_variable *tsvm_scope_find(const tsvm_lowering *l, tsvm_name name);
tsvm_status *tsvm_scope_bind(tsvm_lowering *l, tsvm_name name, tsvm_meaning meaning);
/* Undoes the assignments since the history had `mark` items, and lists each variable's last. */
tsvm_status *tsvm_scope_undo(tsvm_lowering *l, size_t mark, tsvm_changes *out);
/* The variables that have a meaning now and that `block` assigns, or mentions at all. */
tsvm_status *tsvm_scope_assigned(tsvm_lowering *l, const tsvm_syntax *block, tsvm_changes *out);
tsvm_status *tsvm_scope_mentioned(tsvm_lowering *l, const tsvm_syntax *block, tsvm_changes *out);

/* ---- conversions.c ------------------------------------------------------------------------- */

/* Whether a value can be passed as `formal`. A tuple may always become a list; `lenient` allows the
 * conversions of PyTorch's second pass too. `bindings` is NULL unless `formal` is a schema's. */
bool tsvm_type_fits(const tsvm_type *formal, const tsvm_type *actual, bool lenient,
                    tsvm_bindings *bindings);
/* Converts a value to a subtype of `type`, if it fits leniently. */
tsvm_status *tsvm_lower_coerce(tsvm_lowering *l, tsvm_ssa *value, const tsvm_type *type,
                               tsvm_ssa **out);

/* ---- overloads.c --------------------------------------------------------------------------- */

/* An operand's `literal` is the syntax of a list of ints. Most such lists can be one constant. */
bool tsvm_schema_accepts(const tsvm_schema *schema, const tsvm_operands *operands, bool lenient);
/* The inputs for a schema that accepts the operands, in scratch. `reads_only` promises that the
 * callee neither writes to nor keeps a list that its schema does not mark. */
tsvm_status *tsvm_lower_arguments(tsvm_lowering *l, const tsvm_schema *schema,
                                  const tsvm_operands *operands, bool lenient, bool reads_only,
                                  tsvm_ssa ***inputs, size_t *count);

/* ---- operators.c --------------------------------------------------------------------------- */

/* Calls an operator such as "aten::add", choosing the overload as PyTorch would. */
tsvm_status *tsvm_lower_operator(tsvm_lowering *l, tsvm_name name, tsvm_operands *operands,
                                 tsvm_ssa **out);
/* The same with positional values. */
tsvm_status *tsvm_lower_apply(tsvm_lowering *l, const char *name, tsvm_ssa *const *values,
                              size_t count, tsvm_ssa **out);

/* ---- expressions.c, calls.c, builtins.c ---------------------------------------------------- */

/* `hint` is the type that the context wants, which types empty containers. It may be NULL. */
tsvm_status *tsvm_lower_expression(tsvm_lowering *l, const tsvm_syntax *syntax,
                                   const tsvm_type *hint, tsvm_ssa **out);
/* The same, and then coerced to `type`. */
tsvm_status *tsvm_lower_as(tsvm_lowering *l, const tsvm_syntax *syntax, const tsvm_type *type,
                           tsvm_ssa **out);
tsvm_status *tsvm_lower_attribute(tsvm_lowering *l, tsvm_ssa *object, tsvm_name name,
                                  tsvm_ssa **out);

tsvm_status *tsvm_lower_call(tsvm_lowering *l, const tsvm_syntax *call, const tsvm_type *hint,
                             tsvm_ssa **out);
/* Coerces the arguments and fills in defaults. A method of an interface is called by name. */
tsvm_status *tsvm_lower_invoke(tsvm_lowering *l, tsvm_function *callee, tsvm_ssa *const *arguments,
                               size_t count, tsvm_ssa **out);
/* A FORK or an AWAITABLE, with exact arguments. */
tsvm_status *tsvm_lower_deferred(tsvm_lowering *l, tsvm_node_kind kind, tsvm_function *callee,
                                 tsvm_ssa *const *arguments, tsvm_ssa **out);
/* A call of a bare name, such as annotate or int. */
tsvm_status *tsvm_lower_builtin(tsvm_lowering *l, const tsvm_syntax *call, tsvm_ssa **out);

/* ---- autocast.c, layers.c ------------------------------------------------------------------ */

bool tsvm_is_autocast_class(const tsvm_class *class_of);
/* Changes l->autocast as an object of that class says. The caller restores it. */
tsvm_status *tsvm_autocast_enter(tsvm_lowering *l, tsvm_ssa *object);
/* Takes l->autocast from the last parameters of a function that `autocasts`. */
void tsvm_autocast_inherit(tsvm_lowering *l);
static inline bool tsvm_is_autocasting(const tsvm_lowering *l) {
    return l->autocast.parts[0] != NULL;
}
/* In a region, this stands for tsvm_lower_operator_node. */
tsvm_status *tsvm_autocast_operator(tsvm_lowering *l, const tsvm_operator *op, tsvm_ssa **inputs,
                                    size_t count, tsvm_ssa **out);
/* In a region, this may replace `callee` by one that takes the state too, and add that to `inputs`.
 */
tsvm_status *tsvm_autocast_call(tsvm_lowering *l, tsvm_function **callee, tsvm_ssa **inputs);

/* Gives a node that calls `callee` a site that names the submodule which it runs, if it runs one.
 */
tsvm_status *tsvm_lower_layer(tsvm_lowering *l, tsvm_node *call, const tsvm_function *callee);

/* ---- statements.c, hooks.c ----------------------------------------------------------------- */

tsvm_status *tsvm_lower_function(tsvm_script *script, tsvm_pending_body pending);
/* Makes __call__, which runs a module's hooks around its forward; NULL where it has none. */
tsvm_status *tsvm_lower_hooks(tsvm_script *script, const tsvm_declared_class *module,
                              tsvm_function **out);

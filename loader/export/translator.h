/* Turns the JSON of exported programs into functions.
 *
 * Nothing in the JSON is trusted: each step checks what it needs in order to build, and leaves the
 * rest to the IR's verifier. A node that tsvm can't run becomes an UNSUPPORTED one, so that it is
 * an error only where it is reached, and `runmodel check` can list them all. */
#pragma once

#include "loader/export/export.h"
#include "loader/frontend/binding.h"
#include "serialize/json.h"
#include "vm/base/portable.h"

/* An attribute of a module, kept until every class is complete. */
typedef struct {
    const tsvm_class *holder;
    size_t slot;
    tsvm_value tensor; /* None for a submodule */
} tsvm_state_entry;

/* What the programs of one archive share. */
typedef struct {
    const tsvm_zip *zip;
    tsvm_exec *exec;
    tsvm_registry *registry;
    tsvm_prelude *prelude;
    tsvm_program *program;
    tsvm_class *root;
    bool has_several; /* programs, so that each keeps its state in a submodule of its name */
    TSVM_ARRAY(tsvm_state_entry) state;
    tsvm_map class_names;
    const tsvm_type *list_types[TSVM_TYPE_OPTIONAL]; /* by the kind of their items */
} tsvm_package;

/* One graph or subgraph. It sees no names but its own. */
typedef struct {
    const json_object *graph;
    tsvm_map names;
} tsvm_graph_scope;

typedef struct {
    tsvm_ssa **items; /* in scratch */
    size_t count;
} tsvm_ssa_list;

/* By the kind of device that the model was exported on. */
typedef struct {
    bool is_on[TSVM_CUDA + 1];
    tsvm_dtype dtype[TSVM_CUDA + 1];
} tsvm_autocast_state;

/* One program. The maps borrow their keys from its JSON. */
typedef struct {
    tsvm_package *package;
    tsvm_program *program;
    const char *name;
    const json_object *json, *module; /* all of it, and its graph_module */
    tsvm_arena scratch;
    tsvm_cursor at;
    tsvm_graph_scope *scope;
    tsvm_autocast_state autocast;
    bool ignores_dtypes;    /* those in tensor_values, which have proved wrong */
    tsvm_map recorded;      /* a tensor's SSA value to its item of tensor_values */
    tsvm_map frames;        /* a stack trace, or the start of one, to its site */
    tsvm_map layer_classes; /* a layer's path to the name of its Python class */
    /* The name of a tensor subclass in the graph, to the path of its attributes. The tensors among
     * those are in the scope's `names`, by their paths. */
    tsvm_map subclasses;
} tsvm_translator;

#define TSVM_VALUES(...)                                                                           \
    ((tsvm_ssa_list){(tsvm_ssa *[]){__VA_ARGS__},                                                  \
                     sizeof((tsvm_ssa *[]){__VA_ARGS__}) / sizeof(tsvm_ssa *)})

/* ---- build.c: nodes at the cursor ---------------------------------------------------------- */

tsvm_status *tsvm_new_ssa_list(tsvm_translator *t, size_t count, tsvm_ssa_list *out);
TSVM_PRINTF(3)
tsvm_status *tsvm_scratch_text(tsvm_translator *t, const char **out, const char *format, ...);
/* A new class, whose name is mangled as TorchScript's are if the program has one of that name. */
tsvm_status *tsvm_build_class(tsvm_package *package, tsvm_name name, tsvm_class_kind kind,
                              tsvm_class **out);
tsvm_status *tsvm_list_type(tsvm_translator *t, const tsvm_type *item, const tsvm_type **out);

tsvm_status *tsvm_build_int(tsvm_translator *t, int64_t number, tsvm_ssa **out);
tsvm_status *tsvm_build_ints(tsvm_translator *t, const int64_t *numbers, size_t count,
                             tsvm_ssa **out);
tsvm_status *tsvm_build_string(tsvm_translator *t, const char *text, tsvm_ssa **out);
/* A node with one output. */
tsvm_status *tsvm_build_value(tsvm_translator *t, tsvm_node_kind kind, tsvm_ssa_list inputs,
                              const tsvm_type *type, tsvm_ssa **out);
/* The items of a tuple, or of a list that must have `count` of them when it runs. */
tsvm_status *tsvm_build_unpack(tsvm_translator *t, tsvm_ssa *sequence, size_t count,
                               tsvm_ssa_list *out);
/* The items of a list that was written out. */
tsvm_status *tsvm_build_items(tsvm_translator *t, tsvm_ssa *list, tsvm_ssa_list *out);
tsvm_status *tsvm_outputs_of(tsvm_translator *t, tsvm_node *node, tsvm_ssa_list *out);
/* Removes what was added behind `last`, which may be NULL, and puts the cursor back before `end`.
 */
void tsvm_undo_since(tsvm_translator *t, const tsvm_node *last, tsvm_node *end);
/* An UNSUPPORTED node in place of `reason`, if that is its code; any other status is returned. */
tsvm_status *tsvm_build_gap(tsvm_translator *t, tsvm_status *reason);

/* An IF: begin it, build the first branch, end that, build the second, and end that too. The cursor
 * moves into each branch, and then behind the node, which by then has its outputs. */
tsvm_status *tsvm_begin_branches(tsvm_translator *t, tsvm_ssa *condition, tsvm_node **out);
tsvm_status *tsvm_end_branch(tsvm_translator *t, tsvm_node *choice, tsvm_ssa_list results);

/* ---- arguments.c: the JSON's values -------------------------------------------------------- */

/* The only key of a union, and its value. */
tsvm_status *tsvm_read_union(const json_object *json, const char **key, json_object **value);
/* The archive's numbers for dtypes are not PyTorch's own. */
tsvm_status *tsvm_read_dtype(const json_object *json, tsvm_dtype *out);
/* The name that an argument stands for, or NULL for a literal or a list. */
const char *tsvm_argument_name(const json_object *argument);
/* The value of a literal that is no list. */
tsvm_status *tsvm_read_literal(const json_object *argument, tsvm_value *out);
/* The item of tensor_values for an argument that names a tensor; else NULL. */
const json_object *tsvm_recorded_tensor(const tsvm_translator *t, const json_object *argument);

tsvm_status *tsvm_translate_argument(tsvm_translator *t, const json_object *argument,
                                     tsvm_ssa **out);
/* Gives the names in an output or a graph's input their value. With NULL, they get placeholders. */
tsvm_status *tsvm_bind_names(tsvm_translator *t, const json_object *argument, tsvm_ssa *value);

/* ---- calls.c, scalars.c: operators --------------------------------------------------------- */

/* Calls an operator of the registry or the prelude, such as "aten::add.Tensor". Another overload
 * stands in where it alone takes the operands as they are. */
tsvm_status *tsvm_build_call(tsvm_translator *t, const char *full_name,
                             const tsvm_operands *operands, tsvm_ssa_list *results);
/* The same with positional values. `out` gets the first result, and may be NULL. */
tsvm_status *tsvm_build_apply(tsvm_translator *t, const char *full_name, tsvm_ssa_list values,
                              tsvm_ssa **out);
/* Converts as Python's bool(), int() or float() does. */
tsvm_status *tsvm_build_number(tsvm_translator *t, tsvm_ssa *value, tsvm_type_kind kind,
                               tsvm_ssa **out);
/* Applies a function of Python or SymPy to numbers, as in "_operator.add" or "FloorDiv". */
tsvm_status *tsvm_build_scalar(tsvm_translator *t, tsvm_name name, tsvm_ssa_list values,
                               tsvm_ssa **out);

/* ---- nodes.c, higher_order.c: graphs ------------------------------------------------------- */

/* Translates the nodes of the scope's graph, whose inputs are bound, and gives its outputs. */
tsvm_status *tsvm_translate_graph(tsvm_translator *t, tsvm_ssa_list *outputs);
/* Calls a target such as "torch.ops.aten.add.Tensor" on a node's inputs from `first` on. */
tsvm_status *tsvm_translate_operator(tsvm_translator *t, const char *target,
                                     const json_object *node, size_t first, tsvm_ssa_list *results);
tsvm_status *tsvm_translate_higher_order(tsvm_translator *t, const char *name,
                                         const json_object *node, tsvm_ssa_list *results);

/* ---- The rest ------------------------------------------------------------------------------ */

/* autocast.c. The first takes the arguments of wrap_with_autocast; the caller restores the state.
 */
tsvm_status *tsvm_enter_autocast(tsvm_translator *t, const json_object *device,
                                 const json_object *dtype, const json_object *enabled);
tsvm_status *tsvm_autocast_operands(tsvm_translator *t, const json_object *node,
                                    const tsvm_operator *op, tsvm_operands *operands);

/* stack_traces.c. The site of a node, with its callers and its layer. */
tsvm_status *tsvm_translate_site(tsvm_translator *t, const json_object *node, tsvm_site *out);
tsvm_status *tsvm_find_layer_classes(tsvm_translator *t, const json_object *graph);

/* state.c. Takes `tensor`, makes it the attribute at a dotted path, and reads it from `self`. */
tsvm_status *tsvm_add_state(tsvm_translator *t, const char *path, tsvm_attribute_role role,
                            tsvm_value tensor, tsvm_ssa *self, tsvm_ssa **out);
tsvm_status *tsvm_make_root_class(tsvm_translator *t);
/* Once every program is translated. */
tsvm_status *tsvm_make_modules(tsvm_package *package);

/* strides.c. Makes the function as it stands, with its results yielded, hold for any strides. */
tsvm_status *tsvm_allow_any_strides(tsvm_translator *t);

/* method.c. Adds the program to the root's methods. */
tsvm_status *tsvm_translate_method(tsvm_translator *t);

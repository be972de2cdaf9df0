/* A method's parameters, and the checks that a call passes before anything runs. Sizes are built
 * into a graph, so given another it would often run and answer wrongly. */
#pragma once

#include "loader/export/expression.h"
#include "loader/export/tree.h"

/* factor * symbol + addend; with no symbol the factor is 0. */
typedef struct {
    tsvm_name symbol;
    int64_t factor, addend;
} tsvm_linear_size;

/* A dimension of an input, or an int input, that is an expression of symbols. */
typedef struct {
    const tsvm_tree *input;
    int dimension; /* -1 for an int */
    tsvm_python_expression *expression;
    const char *shown;
    tsvm_linear_size linear; /* with no symbol where the expression is not of this form */
    tsvm_ssa *value;
} tsvm_symbolic_size;

typedef struct {
    tsvm_tree tree; /* a pair: the positional arguments, and the keywords */
    size_t leaf_count;
    const json_object **arguments; /* the graph's input for each leaf */
    tsvm_tree **leaves;
    tsvm_map parameters; /* by name */
    TSVM_ARRAY(tsvm_symbolic_size) symbolic;
} tsvm_method_inputs;

/* inputs.c. For inputs that have their tree and their arguments: makes the function, with a graph
 * that takes its parameters apart, checks them and binds their names. Sets the cursor. */
tsvm_status *tsvm_start_method(tsvm_translator *t, tsvm_method_inputs *inputs,
                               const json_object *names, tsvm_function **out);

/* sizes.c. Reads the recorded size of an input's dimension, and notes it if it is symbolic. */
tsvm_status *tsvm_read_size(tsvm_translator *t, tsvm_method_inputs *inputs, const tsvm_tree *input,
                            int dimension, const json_object *recorded, tsvm_size_spec *out);
/* Checks that all the uses of each symbol agree. */
tsvm_status *tsvm_check_symbols(tsvm_translator *t, const tsvm_method_inputs *inputs);
/* Builds a check that fails with `format`, in which each `{}` is the next of `values`. Texts from
 * the file go in as values. */
tsvm_status *tsvm_build_check(tsvm_translator *t, tsvm_ssa *holds, tsvm_code code,
                              const char *format, tsvm_ssa_list values);

/* guards.c. Checks the conditions that the exporter met in the model's code. */
tsvm_status *tsvm_check_guards(tsvm_translator *t, const tsvm_method_inputs *inputs);

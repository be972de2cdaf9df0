/* Operators that are written in TorchScript, in prelude.def: compositions of other operators, and
 * the meanings that operators had in old archives. Any front end finds them by name, and calls them
 * as functions; loader/script/ gives those their graphs. */
#pragma once

#include "loader/frontend/name.h"
#include "ops/library/quantised/quantised.h"
#include "vm/ir/program.h"

/* The packed layers of optimize_for_mobile: weight, bias, geometry and bounds, as PyTorch saves
 * them. */
#define TSVM_LINEAR_CONTEXT "(Tensor, Tensor?, Scalar?, Scalar?)"
#define TSVM_CONV_CONTEXT "(Tensor, Tensor?, int[], int[], int[], int, Scalar?, Scalar?)"
#define TSVM_TRANSPOSED_CONV_CONTEXT                                                               \
    "(Tensor, Tensor?, int[], int[], int[], int[], int, Scalar?, Scalar?)"

/* One overload. It has one result, which is a tuple where PyTorch's has several. */
typedef struct tsvm_helper tsvm_helper;
struct tsvm_helper {
    tsvm_schema schema;
    const char *body;
    /* 0 for an overload that is tried after the registry's. Otherwise it is tried before them, and
     * only in TorchScript archives up to this version. */
    int last_version;
    tsvm_function *function; /* made when it is first called */
    tsvm_helper *next;
};

/* Those that one load has asked for. All zeros is none. */
typedef struct {
    tsvm_map by_name;
    TSVM_ARRAY(tsvm_helper *) parsed;
    TSVM_ARRAY(tsvm_helper *) pending; /* whose functions have no graph yet */
} tsvm_prelude;

/* The overloads of a name such as "aten::div", or NULL. They lie in the program's arena. */
tsvm_status *tsvm_prelude_helpers(tsvm_prelude *prelude, tsvm_program *program, tsvm_name name,
                                  tsvm_helper **out);
tsvm_status *tsvm_prelude_function(tsvm_prelude *prelude, tsvm_program *program,
                                   tsvm_helper *helper, tsvm_function **out);
void tsvm_prelude_finish(tsvm_prelude *prelude);

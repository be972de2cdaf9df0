/* Operators: a schema, and one handler that serves every device. */
#pragma once

#include "vm/device/exec.h"
#include "vm/operator/schema.h"

typedef tsvm_status *tsvm_handler(tsvm_op_call *call);

/* What a schema leaves unsaid. The optimiser trusts these: with no flag and no annotation, an
 * operator is a pure function whose results are fresh and share no memory with anything. */
enum {
    /* A result may be the first argument, or a view of it. */
    TSVM_OP_MAY_ALIAS_SELF = 1 << 0,
    /* A result may be, view or contain any argument; a written argument may come to, as well. */
    TSVM_OP_MAY_ALIAS_ANY = 1 << 1,
    /* Writes arguments that are not marked, as batch_norm does in training. It writes only where a
     * bool argument named training, train or use_input_stats is true, if it has one. */
    TSVM_OP_HIDDEN_WRITES = 1 << 2,
    /* Draws random numbers, under the same condition. */
    TSVM_OP_RANDOM = 1 << 3,
    /* Logs, raises, calls the host or depends on the context: never folded, moved or dropped. */
    TSVM_OP_EFFECT = 1 << 4,
    /* Always fails, so what follows it is never reached. */
    TSVM_OP_NO_RETURN = 1 << 5,
    /* Changes the sizes, strides or storage of a written tensor, and not its elements. */
    TSVM_OP_RESHAPES = 1 << 6,
    /* Its results depend on an argument's strides or identity, and not just its elements. Views
     * need no flag, since their schemas say so. */
    TSVM_OP_SEES_LAYOUT = 1 << 7,
    /* Reads elements on the host, so that a device must first finish its queue. */
    TSVM_OP_SYNCHRONISES = 1 << 8,
    /* Works on host pointers with no primitive. A device runs it on copies. */
    TSVM_OP_HOST_ONLY = 1 << 9,
    /* Takes tensors on different devices, as copy_ and to do, or never looks at their elements. */
    TSVM_OP_ANY_DEVICE = 1 << 10,
    /* Reads a CPU tensor of rank 0 as a number, so a device need not upload it. */
    TSVM_OP_HOST_NUMBERS = 1 << 11,
};

/* A row of an operator table; a table ends with {0}. Overloads are tried in the table's order.
 *
 * A row whose first argument and only result are fresh tensors also serves as its in-place form,
 * name_, unless that has rows for tensors. `out=` forms need no row either. */
typedef struct {
    const char *schema;
    tsvm_handler *handler;
    uint32_t flags;
    /* Lets rows share a handler: an enum's value, or a position in the family's own table. */
    int32_t variant;
} tsvm_op_def;

/* A row with its schema parsed. A program owns it. */
typedef struct tsvm_operator tsvm_operator;
struct tsvm_operator {
    tsvm_schema schema;
    tsvm_handler *handler;
    uint32_t flags;
    int32_t variant;
    uint64_t written; /* a bit for each argument that is marked with '!' */
    /* For a derived in-place form, the operator that it derives from; else NULL. */
    const tsvm_operator *functional;
    /* For a custom operator, the host's function. */
    tsvm_operator_fn *custom;
    void *custom_user;
    const tsvm_operator *next_overload;
};

enum { TSVM_MAX_RESULTS = 8 };

struct tsvm_op_call {
    tsvm_exec *exec;
    const tsvm_operator *op;
    /* Borrowed, complete with defaults, and of the schema's types. Written arguments are ready to
     * be written. */
    const tsvm_value *args;
    uint32_t arg_count;
    /* Where the handler's new tensors go, and whose primitives it calls: the device of the tensor
     * arguments, or the module's where there are none. */
    tsvm_device device;
    /* In an in-place form, the tensor that will receive the result. A handler that can safely write
     * its final result there may do so and return it, which saves a copy. Else NULL. */
    tsvm_tensor *destination;
    tsvm_value results[TSVM_MAX_RESULTS];
    uint32_t result_count;
};

/* Runs an operator on borrowed arguments, and gives new references to its schema's results. On
 * failure there are none. Handlers may use it too. */
tsvm_status *tsvm_op_run(tsvm_exec *exec, const tsvm_operator *op, const tsvm_value *args,
                         uint32_t arg_count, tsvm_value *results);
/* The same for arguments that the caller will release unread, so that the operator may reuse the
 * memory of any that nothing else refers to. */
tsvm_status *tsvm_op_run_last(tsvm_exec *exec, const tsvm_operator *op, const tsvm_value *args,
                              uint32_t arg_count, tsvm_value *results);
/* For a back end: readies the written arguments, and runs the handler on call->device. */
tsvm_status *tsvm_op_run_here(tsvm_op_call *call);

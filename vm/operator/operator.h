/* Operators: a schema, and one handler that serves every device. */
#pragma once

#include "vm/device/exec.h"
#include "vm/operator/schema.h"
#include "vm/operator/traits.h"

typedef tsvm_status *tsvm_handler(tsvm_op_call *call);

/* What a schema leaves unsaid. The optimiser trusts these: with no flag and no annotation, an
 * operator is a pure function whose results are fresh and share no memory with anything. */
enum {
    /* A result may be the first argument, or a view of it. */
    TSVM_OP_MAY_ALIAS_SELF = 1 << 0,
    /* A result may be, view or contain any argument; a written argument may come to, as well. */
    TSVM_OP_MAY_ALIAS_ANY = 1 << 1,
    /* Writes its @updated arguments, where its @training argument is true or it has none. The
     * registry sets this flag from the schema. */
    TSVM_OP_HIDDEN_WRITES = 1 << 2,
    /* Draws random numbers, under the same condition. */
    TSVM_OP_RANDOM = 1 << 3,
    /* Logs, raises, calls the host or depends on the context: never folded, moved or dropped. */
    TSVM_OP_EFFECT = 1 << 4,
    /* Always fails, so what follows it is never reached. */
    TSVM_OP_NO_RETURN = 1 << 5,
    /* Changes the sizes, strides or storage of a written tensor, and not its elements. */
    TSVM_OP_RESHAPES = 1 << 6,
    /* Its results depend on which device a tensor is on, so it waits until weights are placed. */
    TSVM_OP_SEES_DEVICE = 1 << 7,
    /* Reads elements on the host, so that a device must first finish its queue. */
    TSVM_OP_SYNCHRONISES = 1 << 8,
    /* Works on host pointers with no primitive. A device runs it on copies. */
    TSVM_OP_HOST_ONLY = 1 << 9,
    /* Takes tensors on different devices, as copy_ and to do, or never looks at their elements. */
    TSVM_OP_ANY_DEVICE = 1 << 10,
    /* Reads a CPU tensor of rank 0 as a number, so a device need not upload it. */
    TSVM_OP_HOST_NUMBERS = 1 << 11,
    /* Makes its tensor on the CPU, whatever the module's device. */
    TSVM_OP_GIVES_HOST_TENSOR = 1 << 12,
    /* Its variant is a tsvm_formula, whose operands are its first arguments. */
    TSVM_OP_FORMULA = 1 << 13,
    /* Only the passes may emit it. It trusts its arguments, so no file can name it. */
    TSVM_OP_INTERNAL = 1 << 14,
    /* Never chosen among overloads by the types of a call's arguments. */
    TSVM_OP_BY_FULL_NAME = 1 << 15,
    /* Its handler takes nested tensors, quantised ones or sparse ones, as they are. */
    TSVM_OP_TAKES_NESTED = 1 << 16,
    TSVM_OP_TAKES_QUANTISED = 1 << 24,
    TSVM_OP_TAKES_SPARSE = 1 << 23,
    TSVM_OP_TAKES_ANY_KIND = TSVM_OP_TAKES_NESTED | TSVM_OP_TAKES_QUANTISED | TSVM_OP_TAKES_SPARSE,
    /* Can tell where a tensor lies in its storage, or reach the memory around its elements. */
    TSVM_OP_SEES_STORAGE = 1 << 17,
    /* Checks what the caller passed. Its errors say so in full, and don't name it. */
    TSVM_OP_CHECKS_INPUT = 1 << 18,
    /* Takes gradients, so that a method which can reach it records. */
    TSVM_OP_DIFFERENTIATES = 1 << 28,
    /* Reads or changes the history of its tensors, and is not itself recorded. */
    TSVM_OP_SEES_HISTORY = 1 << 29,
    /* Has no derivative, as inspection says beforehand. The registry sets it for a formula without
     * one, and under TSVM_OP_HOST_ONLY where the row has no `backward`. */
    TSVM_OP_NO_DERIVATIVE = 1 << 30,
};

/* Sets of dtypes, with a bit for each. */
typedef uint64_t tsvm_dtype_set;
#define TSVM_ONLY(dtype) ((tsvm_dtype_set)1 << (dtype))
#define TSVM_COMPLEX_DTYPES (TSVM_ONLY(TSVM_COMPLEX64) | TSVM_ONLY(TSVM_COMPLEX128))
#define TSVM_HALF_DTYPES (TSVM_ONLY(TSVM_FLOAT16) | TSVM_ONLY(TSVM_BFLOAT16))
/* These are held, moved and cast, and nothing computes in them. */
#define TSVM_STORAGE_DTYPES                                                                        \
    (TSVM_ONLY(TSVM_UINT64) | TSVM_ONLY(TSVM_FLOAT8_E5M2) | TSVM_ONLY(TSVM_FLOAT8_E4M3FN) |        \
     TSVM_ONLY(TSVM_FLOAT8_E5M2FNUZ) | TSVM_ONLY(TSVM_FLOAT8_E4M3FNUZ) |                           \
     TSVM_ONLY(TSVM_FLOAT8_E8M0FNU))
#define TSVM_ALL_DTYPES (TSVM_ONLY(TSVM_DTYPE_LIMIT) - 1)
#define TSVM_COMPUTED_DTYPES (TSVM_ALL_DTYPES & ~TSVM_STORAGE_DTYPES)
#define TSVM_REAL_DTYPES (TSVM_COMPUTED_DTYPES & ~TSVM_COMPLEX_DTYPES)

/* Foresees, at load, what a handler refuses only in some combinations: gives words such as "complex
 * ends", or NULL. An argument that is not a constant is TSVM_UNSET. */
typedef const char *tsvm_refusal_fn(const tsvm_value *args, bool first_is_complex);

struct tsvm_tape_node;

/* All that tsvm knows of an operator. A table of rows ends with {0}. Overloads are tried in the
 * table's order.
 *
 * A row whose first argument and only result are fresh tensors also serves as its in-place form,
 * name_, unless that has rows for tensors. `out=` forms need no row either. */
typedef struct {
    const char *schema;
    tsvm_handler *handler;
    uint32_t flags;
    /* Lets rows share a handler: an enum's value, or a position in the family's own table. */
    int32_t variant;
    tsvm_op_role role : 8;
    tsvm_result_rule gives : 8;
    tsvm_layout_rule layout : 8;
    tsvm_quantised_rule quantised : 8;
    tsvm_sparse_rule sparse : 8;
    tsvm_autocast_policy autocast : 8;
    /* The dtypes that reach the handler, with any other refused as unsupported. 0 means
     * TSVM_COMPUTED_DTYPES, or all of them for a view and under TSVM_OP_ANY_DEVICE. */
    tsvm_dtype_set dtypes;
    tsvm_refusal_fn *refusal; /* NULL where `dtypes` and the schema say it all */
    /* The overload of its in-place form, such as ".Scalar", where that differs from its own. */
    const char *in_place_overload;
    /* For a second spelling, the call that gives its first result, such as
     * "aten::softmax.int($0, $1)". The optimiser makes that call instead where no other result is
     * used, the arguments left out are None, False or 0, and none marked as in `$1!` is None. */
    const char *canonical;
    /* What errors call it, where it stands for something else that the model's author wrote. */
    const char *shown_name;
    /* Its derivative, where the handler's own steps don't give one: see ops/autograd/rules.h. */
    tsvm_status *(*backward)(tsvm_op_call *call, struct tsvm_tape_node *node,
                             tsvm_tensor *gradient);
} tsvm_op_def;

/* A row with its schema parsed. A program owns it. */
typedef struct tsvm_operator tsvm_operator;
struct tsvm_operator {
    tsvm_schema schema;
    /* An in-place form has the row of its functional form. */
    const tsvm_op_def *row;
    tsvm_handler *handler;
    uint32_t flags;
    int32_t variant;
    uint32_t kinds; /* a bit for each tsvm_tensor_kind that it takes */
    /* These run instead of `handler` where an argument is of that kind, unless they are NULL. */
    tsvm_handler *on_quantised, *on_sparse;
    tsvm_dtype_set dtypes;
    /* A bit for each argument that is marked with '!', with @updated and with @training, and for
     * each that must pass tsvm_op_check_argument before the handler runs. */
    uint64_t written, updated, training, checked;
    /* For a derived in-place form, the operator that it derives from; else NULL. */
    const tsvm_operator *functional;
    /* For a custom operator, the host's function. */
    tsvm_operator_fn *custom;
    void *custom_user;
    const tsvm_operator *next_overload;
};

static inline const char *tsvm_op_shown_name(const tsvm_operator *op) {
    return op->row && op->row->shown_name ? op->row->shown_name : op->schema.name;
}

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
/* For a back end: checks the arguments against the row, readies the written ones, and runs
 * the handler on call->device. */
tsvm_status *tsvm_op_run_here(tsvm_op_call *call);

/* A bit for each argument that this call may write. */
static inline uint64_t tsvm_written_arguments(const tsvm_op_call *call) {
    const tsvm_operator *op = call->op;
    bool trains = !op->training || call->args[__builtin_ctzll(op->training)].i;
    return op->written | (trains ? op->updated : 0);
}

/* "Unsupported" where the row rules out a value as argument `at`, or every one of a set of dtypes.
 * These judge each call, and also what is known of a call at load. */
tsvm_status *tsvm_op_check_argument(const tsvm_operator *op, uint32_t at, tsvm_value value);
tsvm_status *tsvm_op_check_dtypes(const tsvm_operator *op, uint32_t at, tsvm_dtype_set dtypes);

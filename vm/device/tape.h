/* The tape: what a call that differentiates knows of how its tensors were made. This file has only
 * its shape and its life. ops/autograd writes it and reads it. */
#pragma once

#include "vm/base/map.h"
#include "vm/base/memory.h"
#include "vm/value/tensor.h"

typedef struct tsvm_tape tsvm_tape;
typedef struct tsvm_tape_node tsvm_tape_node;
struct tsvm_op_call;

/* Passes `gradient`, which has the node's sizes and dtype, on to the inputs that want it. */
typedef tsvm_status *tsvm_backward_fn(struct tsvm_op_call *call, tsvm_tape_node *node,
                                      tsvm_tensor *gradient);

/* A number or a tensor that a derivative needs. The tensor is an alias with no variable, since a
 * node that saved its own result would otherwise keep itself alive. */
typedef struct {
    tsvm_value value;
    tsvm_tape_node *node, *view; /* those of its variable */
    bool is_result;              /* `node` is then the one that saved it, and is not counted */
    bool is_never_copied;        /* a write to it is an error, even by the operator that saved it */
    uint64_t time;
} tsvm_saved;

/* A node's part in one backward pass. All zeros between passes. */
typedef struct {
    tsvm_tensor *gradient;
    struct tsvm_expression *pending; /* stands for `gradient` until that is worked out */
    uint32_t readers;                /* nodes that have yet to pass a gradient to it */
    bool is_reached, is_needed, is_wanted;
} tsvm_flow;

/* One step of the computation, and the value that it gave. Only the call's thread touches it. */
struct tsvm_tape_node {
    uint32_t count, input_count, saved_count;
    bool is_leaf, retains_grad;
    bool is_elementwise; /* its rule takes the gradient from `flow`, worked out or not */
    bool is_spent;       /* a backward pass has freed what it saved */
    uint64_t time;       /* later than that of each input */
    tsvm_backward_fn *backward;
    const struct tsvm_operator *op; /* that the model called */
    tsvm_tape_node **inputs;        /* NULL for one that needs no gradient */
    tsvm_saved *saved;
    void *details; /* the rule's own */
    /* Where its first input is read through a view that the model made, the name of that view. A
     * name is a node with no value, whose own `view` is the name that it was made from. */
    tsvm_tape_node *view;
    tsvm_tensor *grad; /* what `.grad` gives */
    tsvm_flow flow;
    tsvm_tape_node *next_freed;
    tsvm_device device;
    tsvm_tensor layout; /* only its dtype, sizes, strides and offset */
};

/* PyTorch lets neither a view of these kinds nor its base be written while the view is in use. */
typedef enum {
    TSVM_VIEW_WRITABLE,
    TSVM_VIEW_OF_SEVERAL, /* from unbind, split or chunk */
    TSVM_VIEW_WITHOUT_GRAD,
    TSVM_VIEW_CUT_OFF, /* the same, of a tensor that had a history */
} tsvm_view_kind;

/* The history that a tensor shares with its views. Each view is a region of the node's layout, so a
 * write through one gives them all a new node. It hangs on a tensor, and passes to the views made
 * from that; or on a storage, for all tensors over it that have none of their own. */
struct tsvm_tape_variable {
    atomic_uint count;
    tsvm_tape *tape;      /* NULL once its call has ended, after which it means nothing */
    tsvm_tape_node *node; /* NULL where no gradient flows */
    /* For a view that the model made: the variable that has the node, and the view's name. */
    tsvm_tape_variable *base;
    tsvm_tape_node *view;
    tsvm_storage *storage; /* that it hangs on, or NULL; not counted */
    uint64_t exposed_at;   /* the start of the latest operator that exposed it */
    tsvm_view_kind view_kind;
    uint64_t viewed_at;     /* when a view that is not writable was made */
    bool defers_to_storage; /* it is only there for those two */
    tsvm_tape_variable *next, **link;
};

struct tsvm_tape {
    const bool *recording; /* the exec's */
    uint64_t time;
    tsvm_tape_variable *variables;
    /* When the running operator began, or 0, and how many variables it has exposed. */
    uint64_t operator_start;
    size_t exposures;
    TSVM_ARRAY(tsvm_tape_node *) fresh; /* that operator's nodes, which it holds like temporaries */
    tsvm_map last_writes;               /* from a storage to a time */
    tsvm_tape_node *freed;
    bool is_freeing;
};

tsvm_status *tsvm_tape_new(const bool *recording, tsvm_tape **out);
/* Frees every node. Variables may live on in tensors, on any thread. */
void tsvm_tape_free(tsvm_tape *tape);

/* A zeroed node that `fresh` holds. */
tsvm_status *tsvm_tape_add(tsvm_tape *tape, size_t input_count, size_t saved_count,
                           size_t detail_bytes, tsvm_tape_node **out);
void tsvm_tape_release_fresh(tsvm_tape *tape, size_t kept);

/* Both take NULL. */
static inline tsvm_tape_node *tsvm_tape_retain(tsvm_tape_node *node) {
    if (node)
        node->count++;
    return node;
}
void tsvm_tape_release(tsvm_tape *tape, tsvm_tape_node *node);
void tsvm_tape_clear_saved(tsvm_tape *tape, tsvm_saved *saved);

/* Gives a tensor, or a storage, a new variable. It retains `node` and `view`, which may be NULL. */
tsvm_status *tsvm_give_variable(tsvm_tape *tape, tsvm_tensor *tensor, tsvm_tape_node *node,
                                tsvm_tape_node *view);
tsvm_status *tsvm_give_storage_variable(tsvm_tape *tape, tsvm_storage *storage);

/* The time of the latest write to a tensor's storage, or 0. */
static inline uint64_t tsvm_last_write(const tsvm_tape *tape, const tsvm_tensor *tensor) {
    const tsvm_map *writes = &tape->last_writes;
    return writes->count ? (uintptr_t)tsvm_map_get(writes, tensor->storage, TSVM_BY_ADDRESS) : 0;
}
static inline tsvm_status *tsvm_note_write(tsvm_tape *tape, const tsvm_tensor *tensor) {
    return tsvm_map_put(&tape->last_writes, tensor->storage, TSVM_BY_ADDRESS,
                        (void *)(uintptr_t)++tape->time);
}

/* NULL where it has none on this tape. */
static inline tsvm_tape_variable *tsvm_variable_of(const tsvm_tape *tape,
                                                   const tsvm_tensor *tensor) {
    tsvm_tape_variable *own = tensor->variable, *shared = tensor->storage->variable;
    if (own && own->tape == tape && !own->defers_to_storage)
        return own;
    return shared && shared->tape == tape ? shared : NULL;
}

static inline tsvm_tape_variable *tsvm_base_of(const tsvm_tape *tape, const tsvm_tensor *tensor) {
    tsvm_tape_variable *variable = tsvm_variable_of(tape, tensor);
    return variable && variable->base ? variable->base : variable;
}

/* The node that a tensor is a region of, or NULL where no gradient flows through it. */
static inline tsvm_tape_node *tsvm_history_of(const tsvm_tape *tape, const tsvm_tensor *tensor) {
    const tsvm_tape_variable *base = tsvm_base_of(tape, tensor);
    return base && tsvm_dtype_category(tensor->dtype) >= TSVM_FLOATING_DTYPE ? base->node : NULL;
}

/* The IR: typed SSA with nested blocks. A value is visible in the rest of its block, and in the
 * blocks nested there. Everything lives in its graph's arena. */
#pragma once

#include "vm/operator/operator.h"

typedef struct tsvm_node tsvm_node;
typedef struct tsvm_block tsvm_block;
typedef struct tsvm_use tsvm_use;

/* A position in the source: see vm/ir/program.h. 0 is none. */
typedef uint32_t tsvm_site;

typedef struct {
    const tsvm_type *type;
    tsvm_node *node;   /* NULL for a parameter */
    tsvm_block *block; /* a parameter's block; else NULL */
    tsvm_use *uses;    /* in no order */
    uint32_t id;       /* below its graph's value_count, so that passes can keep arrays of facts */
    /* What the archive says of a tensor, or the dtype that was inferred; 0 is nothing. Inference
     * starts from these, but no handler may rely on them, since nothing checks them. */
    int8_t rank_plus_one, dtype_plus_one;
} tsvm_ssa;

/* Gives a value the type of another, and what is known of it. */
static inline void tsvm_ssa_copy_type(tsvm_ssa *to, const tsvm_ssa *from) {
    to->type = from->type;
    to->rank_plus_one = from->rank_plus_one;
    to->dtype_plus_one = from->dtype_plus_one;
}

struct tsvm_use {
    tsvm_ssa *value;
    tsvm_node *user;
    tsvm_use *next, **link;
    bool last; /* nothing reads the value afterwards; set only by tsvm_find_liveness */
};

typedef enum {
    /* kind                   inputs -> outputs; the field that it uses */
    TSVM_NODE_CONSTANT, /* -> value; `constant`. Immutable: a list that may be written is built */
    TSVM_NODE_GLOBAL,   /* -> value; `index` into the instance's globals, which is CONSTANTS.cN */
    TSVM_NODE_PLACEHOLDER, /* -> a value that is passed around but never used */
    TSVM_NODE_OPERATOR,    /* every argument -> each of the schema's results; `op` */
    TSVM_NODE_UNSUPPORTED, /* -> any number of Never; `name` is the message to fail with */
    TSVM_NODE_CALL,        /* every argument -> result; `callee` */
    TSVM_NODE_CALL_METHOD, /* object, arguments -> result; `name`, among its dynamic methods */
    TSVM_NODE_FORK,        /* as CALL, but gives a Future that keeps the result or the error */
    TSVM_NODE_AWAITABLE,   /* as CALL, but gives an Await that makes the call when waited for */
    TSVM_NODE_WAIT,        /* Future or Await -> result */
    TSVM_NODE_GUARD,       /* as CALL, with no output: the call is made only if an error unwinds */
    TSVM_NODE_UNGUARD,     /* cancels the latest GUARD of its block; `with` then calls __exit__ */
    TSVM_NODE_NEW_OBJECT,  /* -> object of its type's class, with no attribute set */
    TSVM_NODE_GET_ATTR,    /* object -> value; `index` */
    TSVM_NODE_SET_ATTR,    /* object, value ->; `index` */
    TSVM_NODE_TUPLE,       /* items -> tuple */
    TSVM_NODE_LIST,        /* items -> list */
    TSVM_NODE_DICT,        /* key, item, key, item... -> dict */
    TSVM_NODE_UNPACK,      /* tuple or list -> items; a list's length is checked */
    TSVM_NODE_TUPLE_ITEM,  /* tuple -> item; `index` */
    TSVM_NODE_CAST,        /* value -> the same value as its output's type, checked when it runs */
    TSVM_NODE_IS_INSTANCE, /* value -> bool; `tested`, a union where there are several types */
    TSVM_NODE_IF,          /* bool -> what the chosen block yields; blocks: then, else */
    /* most rounds, bool, carried... -> carried...; its block takes (round, carried...) and yields
     * (whether to go on, carried...) */
    TSVM_NODE_LOOP,
    TSVM_NODE_YIELD, /* a block's results ->; the last node of every block, and only there */
} tsvm_node_kind;

/* By kind. Listings show these, and .tsvm files hold them, so none may change. */
extern const char *const tsvm_node_kind_names[TSVM_NODE_YIELD + 1];

struct tsvm_node {
    tsvm_node_kind kind;
    tsvm_site site;
    uint32_t input_count, output_count;
    tsvm_use *inputs;
    tsvm_ssa *outputs;
    tsvm_block *block; /* the one it stands in; NULL once it is removed */
    tsvm_node *previous, *next;
    union {
        tsvm_value constant; /* a reference of its own */
        const tsvm_operator *op;
        tsvm_function *callee;
        const char *name; /* lasts as long as the program */
        uint32_t index;
        const tsvm_type *tested;
        tsvm_block *blocks[2];
    };
};

struct tsvm_block {
    tsvm_node *owner; /* NULL for a graph's body */
    tsvm_ssa *parameters;
    uint32_t parameter_count;
    tsvm_node *first, *yield;
};

/* The body's parameters are the function's, and it yields one result. */
typedef struct {
    tsvm_arena arena;
    tsvm_block *body;
    uint32_t value_count;
} tsvm_graph;

static inline tsvm_ssa *tsvm_input(const tsvm_node *node, size_t at) {
    return node->inputs[at].value;
}
static inline int tsvm_block_count(const tsvm_node *node) {
    return node->kind == TSVM_NODE_IF ? 2 : node->kind == TSVM_NODE_LOOP;
}
/* The constant that defines `value`, or NULL. */
static inline const tsvm_value *tsvm_constant_of(const tsvm_ssa *value) {
    return value->node && value->node->kind == TSVM_NODE_CONSTANT ? &value->node->constant : NULL;
}

/* The passes read the elements of a constant, so none is sparse. */
static inline bool tsvm_may_be_constant(tsvm_value value) {
    return value.kind != TSVM_TENSOR || value.tensor->kind != TSVM_SPARSE;
}

/* Whether an input is of type Never, so that something before the node always fails. A yield, and
 * a loop's carried values, don't count: their other types must still fit. */
static inline bool tsvm_node_is_unreachable(const tsvm_node *node) {
    if (node->kind == TSVM_NODE_YIELD || tsvm_block_count(node) > 0)
        return false;
    for (size_t i = 0; i < node->input_count; i++)
        if (tsvm_input(node, i)->type->kind == TSVM_TYPE_NEVER)
            return true;
    return false;
}

/* The caller gives each parameter and each output its type. */
tsvm_status *tsvm_graph_new(size_t parameter_count, tsvm_graph **out);
void tsvm_graph_free(tsvm_graph *graph);

/* Where new nodes go: in front of `before`, so a block's yield appends to the block. */
typedef struct {
    tsvm_graph *graph;
    tsvm_node *before;
    tsvm_site site;
} tsvm_cursor;

/* An IF or a LOOP comes with empty blocks, and a LOOP's has 1 + `output_count` parameters. */
tsvm_status *tsvm_node_add(const tsvm_cursor *at, tsvm_node_kind kind, tsvm_ssa *const *inputs,
                           size_t input_count, size_t output_count, tsvm_node **out);
/* Takes `constant`. */
tsvm_status *tsvm_add_constant(const tsvm_cursor *at, tsvm_value constant, const tsvm_type *type,
                               tsvm_ssa **out);
/* The same for a constant that is no container or object, and so has a type of its own. */
tsvm_status *tsvm_add_plain_constant(const tsvm_cursor *at, tsvm_value constant, tsvm_ssa **out);
/* Types the outputs from the schema, with new types in `types`. Wrong inputs are an error. */
tsvm_status *tsvm_add_operator(const tsvm_cursor *at, tsvm_arena *types, const tsvm_operator *op,
                               tsvm_ssa *const *inputs, size_t count, tsvm_node **out);

/* The input for an argument that a call leaves out; an error where it has no default. */
tsvm_status *tsvm_add_default(const tsvm_cursor *at, const tsvm_argument *argument, tsvm_ssa **out);

/* Checks an OPERATOR's inputs against its schema, and binds the variables there. */
tsvm_status *tsvm_node_bind(const tsvm_node *node, tsvm_bindings *bindings);

/* Replaces all of a node's inputs; this is how a block gets its results. */
tsvm_status *tsvm_node_set_inputs(tsvm_graph *graph, tsvm_node *node, tsvm_ssa *const *inputs,
                                  size_t count);
/* Gives a node that has none its outputs, for an IF whose branches had to be built first. */
tsvm_status *tsvm_node_set_outputs(tsvm_graph *graph, tsvm_node *node, size_t count);
void tsvm_use_set(tsvm_use *use, tsvm_ssa *value);
void tsvm_replace_uses(tsvm_ssa *old, tsvm_ssa *replacement);
void tsvm_node_move_before(tsvm_node *node, tsvm_node *before);
/* With its blocks. Its `next` and `previous` stay readable. */
void tsvm_node_remove(tsvm_node *node);

/* How the tensors that a configuration names meet a method's parameters and results. The rules are
 * those of Triton's libtorch back end. */
#pragma once

#include "tools/triton/config.h"

/* Where an input's elements come from. All but the first two are kinds of `batch_input`. */
typedef enum {
    JOINED_ROWS,
    JOINED_RAGGED,
    ELEMENT_COUNT,
    ACCUMULATED_ELEMENT_COUNT,
    ACCUMULATED_ELEMENT_COUNT_WITH_ZERO,
    MAX_ELEMENT_COUNT_AS_SHAPE,
    ITEM_SHAPE,
    ITEM_SHAPE_FLATTEN,
} input_origin;

typedef struct {
    const char *name;
    const data_type *type;
    input_origin origin;
    const char *source; /* the input of the requests that it is made from */
    bool is_optional;
    bool has_rank_0; /* though it comes as [1], since Triton has no such tensors */
    size_t parameter;
    tsvm_kind kind; /* what the parameter takes: a tensor, a list of strings, or one value */
} bound_input;

typedef struct {
    const char *name;
    const data_type *type;
    size_t index;           /* in a tuple or a list; a dict is searched by name */
    size_t rank;            /* as configured, without the batch */
    const char *shape_like; /* for a `batch_output`, the input whose shape each response takes */
    bool is_state;
} bound_output;

/* The texts are borrowed from the configuration. */
typedef struct {
    const tsvm_method *method;
    bool is_batched; /* the first dimension of each tensor is the batch */
    bool takes_dict;
    bound_input *inputs;
    bound_output *outputs;
    size_t input_count, output_count;
} binding;

/* `out` starts as zeros, and must be freed even after a failure. */
tsvm_status *binding_init(json_object *config, const tsvm_method *method, binding *out);
void binding_free(binding *bound);
/* Passes one element with rank 0 where the archive says that its parameter has that. */
tsvm_status *binding_restore_rank_0(binding *bound);

/* Whether the method's sole parameter is a dict, which then gets every input by name. */
bool takes_one_dict(const tsvm_method *method);

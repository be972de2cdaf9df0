/* Attention, for composites and fused operators. Results are fresh temporaries. */
#pragma once

#include "vm/operator/tensors.h"

/* scaled_dot_product_attention's arguments. Any strides will do, so heads need no copy. */
typedef struct tsvm_attention_inputs {
    const tsvm_tensor *query, *key, *value;
    const tsvm_tensor *mask; /* NULL; bool, true where a key is seen; or added to the scores */
    /* A hidden key's score is replaced, as masked_fill does, so a NaN in the key has no effect. */
    bool mask_fills;
    bool causal, grouped_heads;
    double scale;
    /* A row that sees no key gives NaN, as softmax does; otherwise zeros. */
    bool empty_rows_are_nan;
} tsvm_attention_inputs;

/* Checks them too. At rank 4 with values as wide as the keys, the result is dense in the order of
 * the query's strides, so that heads which were split by a view can be merged by one. */
tsvm_status *tsvm_attend(tsvm_op_call *call, const tsvm_attention_inputs *inputs,
                         tsvm_tensor **out);

tsvm_status *tsvm_check_attention(const tsvm_attention_inputs *inputs);

/* How many heads of the query share each of `x`, and `x` with each head that many times. */
int64_t tsvm_heads_sharing(bool grouped_heads, const tsvm_tensor *query, const tsvm_tensor *x);
tsvm_status *tsvm_repeat_heads(tsvm_op_call *call, int64_t times, tsvm_tensor **x);
/* The softmax of the scores, for inputs that have been checked and whose heads are not shared. */
tsvm_status *tsvm_attention_weights(tsvm_op_call *call, const tsvm_attention_inputs *inputs,
                                    tsvm_tensor **out);

/* `back` is 1 for the last dimension. One that the tensor lacks has size 1. */
int64_t tsvm_size_from_end(const tsvm_tensor *x, int back);

/* The columns of an operator's row that the loader reads. Zero is always safe. */
#pragma once

#include <stdbool.h>

/* The operators that some rule looks for. */
typedef enum {
    TSVM_IS_OTHER,
    /* Questions about a tensor that read neither its elements nor its strides. */
    TSVM_IS_DIM,
    TSVM_IS_DTYPE,
    TSVM_IS_SIZES,
    TSVM_IS_SIZE,
    TSVM_IS_DEVICE,
    TSVM_IS_QUANTISED,
    TSVM_IS_SAME_FOR_ALL, /* every tensor gets one answer */
    TSVM_IS_QUESTION,     /* any other */

    TSVM_IS_LENGTH,
    TSVM_IS_GET_ITEM,
    TSVM_IS_APPEND,
    TSVM_IS_SAME,
    TSVM_IS_NOT_SAME,
    TSVM_IS_EQUAL,
    TSVM_IS_UNEQUAL,
    TSVM_IS_NOT,
    TSVM_IS_NUMBER_TO_TENSOR,
    TSVM_IS_TENSOR_TO_NUMBER,
    TSVM_IS_DROPOUT,
    TSVM_IS_TO_DTYPE,
    TSVM_IS_TYPE_AS,
    TSVM_IS_AUTOCAST,
    TSVM_IS_CUDA_AUTOCAST_ON,
    TSVM_IS_CPU_AUTOCAST_ON,
    TSVM_IS_SLICE,
    TSVM_IS_SLICE_SCATTER,
    TSVM_IS_SELECT,
    TSVM_IS_SELECT_SCATTER,
    TSVM_IS_INDEXED_UPDATE, /* gives its first argument with some elements changed */
    TSVM_IS_COPY,           /* of the second argument into the first, or into a tensor like it */
    TSVM_IS_TRANSFER,       /* to a device that the operator or its arguments name */
    TSVM_IS_ENTER_DEVICE,   /* sets where new tensors go */

    TSVM_IS_CONVOLUTION,
    TSVM_IS_LINEAR,
    TSVM_IS_MATMUL,
    TSVM_IS_MM,
    TSVM_IS_BMM,
    TSVM_IS_ADDMM,
    TSVM_IS_BATCH_NORM,
    TSVM_IS_LAYER_NORM,
    TSVM_IS_INSTANCE_NORM,
    TSVM_IS_ADD,
    TSVM_IS_SUB,
    TSVM_IS_REVERSED_SUB,
    TSVM_IS_MUL,
    TSVM_IS_DIV,
    TSVM_IS_FLOOR_DIV,
    TSVM_IS_POW,
    TSVM_IS_MASKED_FILL,
    TSVM_IS_WHERE,
    TSVM_IS_ANY, /* along one dimension */
    TSVM_IS_FULL_LIKE,
    TSVM_IS_CAT,
    TSVM_IS_VIEW,
    TSVM_IS_RESHAPE,
    TSVM_IS_EXPAND,
    TSVM_IS_PERMUTE,
    TSVM_IS_TRANSPOSE,
    TSVM_IS_CONTIGUOUS,
    TSVM_IS_CLONE,
    TSVM_IS_SOFTMAX,
    TSVM_IS_SAFE_SOFTMAX,
    TSVM_IS_AVG_POOL2D,
    TSVM_IS_MEAN, /* along listed dimensions */
    TSVM_IS_T,
    TSVM_IS_ALIAS,
    TSVM_IS_REPEAT_INTERLEAVE, /* with one count for all */
    TSVM_IS_ATTENTION,
    TSVM_IS_EMBEDDING,
    TSVM_IS_DEQUANTISE_BLOCKS,
    TSVM_IS_INT8_PRODUCT,
    TSVM_IS_INT4_PRODUCT,

    /* On plain tensors of levels, with the arguments of quantized_decomposed's operators. */
    TSVM_IS_QUANTISE,
    TSVM_IS_DEQUANTISE,
    TSVM_IS_DEQUANTISE_CHANNELS,
    TSVM_IS_DYNAMIC_LINEAR,
    TSVM_IS_STATIC_PRODUCT,
    /* Between quantised tensors and plain ones. */
    TSVM_IS_TO_QUANTISED,
    TSVM_IS_FROM_QUANTISED,
    TSVM_IS_WITH_QPARAMS,
    TSVM_IS_LOWERED,
    TSVM_IS_PART_OF_QUANTISED,

    TSVM_IS_FUSED_CONV,
    TSVM_IS_FUSED_LINEAR,
    TSVM_IS_FUSED_CAT,
    TSVM_IS_FUSED_ATTENTION,
    TSVM_TAKES_LAYOUT_FLAG, /* any other whose last argument is `channels_last` */
} tsvm_op_role;

/* How the rank and dtype of the first result follow from the arguments. A ScalarType argument that
 * is given decides the dtype instead. */
typedef enum {
    TSVM_GIVES_UNKNOWN,
    TSVM_GIVES_SAME,         /* the rank and dtype of the first argument */
    TSVM_GIVES_SAME_RANK,    /* its rank alone */
    TSVM_GIVES_SAME_DTYPE,   /* its dtype alone */
    TSVM_GIVES_ONE_MORE,     /* its dtype, and one more dimension */
    TSVM_GIVES_ONE_FEWER,    /* its dtype, and one fewer */
    TSVM_GIVES_LISTED_SIZES, /* its dtype, and a dimension for each item of the second argument */
    TSVM_GIVES_BROADCAST,    /* the greatest rank, and a floating dtype that all tensors share */
    TSVM_GIVES_PREDICATE,    /* the greatest rank, and bool */
    TSVM_GIVES_COMPLEX,      /* some complex dtype */
    TSVM_GIVES_PROMOTED,     /* a complex dtype where any tensor argument has one */
    TSVM_GIVES_WEIGHTED,     /* the rank of the first argument, and the dtype of the second */
    TSVM_GIVES_JOINED,       /* what the items of the first argument share */
} tsvm_result_rule;

/* What an operator makes of its tensors' strides. */
typedef enum {
    TSVM_LAYOUT_MATTERS,
    /* Its elements depend on no stride, and row-major arguments give a contiguous result. */
    TSVM_LAYOUT_FOLLOWS,
    /* A view that keeps its argument's dimensions in their order. */
    TSVM_LAYOUT_NARROWS,
    /* It only moves elements, and strides change nothing but its result's own. */
    TSVM_LAYOUT_PASSES_ON,
} tsvm_layout_rule;

/* What an operator whose handler takes only plain tensors does with quantised ones. Its first
 * result has the scale and the zero point of the first of them, unless the rule says otherwise. */
typedef enum {
    TSVM_QUANTISED_REFUSED,
    /* The handler gets the levels. */
    TSVM_COPIES_LEVELS,         /* each to the same index */
    TSVM_MOVES_LEVELS,          /* it views, picks or rearranges them */
    TSVM_MOVES_UNSIGNED_LEVELS, /* the same for quint8; other dtypes count as averaged */
    /* The handler gets them as floats, so that ties are exact. */
    TSVM_AVERAGES_LEVELS,
    TSVM_AVERAGES_STEPS, /* less the zero point, as it may pad with zeros */
    /* The handler gets the real values. */
    TSVM_MAPS_VALUES,
    TSVM_MAPS_TO_UNIT,        /* the result's levels span 0 to 1 */
    TSVM_MAPS_TO_SIGNED_UNIT, /* -1 to 1 */
    TSVM_ASSIGNS_VALUES,      /* the result has the parameters of the last quantised argument */
    TSVM_READS_VALUES,        /* the result is not quantised */
} tsvm_quantised_rule;

/* What such an operator does with sparse tensors. */
typedef enum {
    TSVM_SPARSE_REFUSED,
    /* The handler gets the values of the first argument, and must make 0 of 0. Unless it is linear,
     * entries that share a place are added up first. */
    TSVM_SPARSE_LINEAR,
    TSVM_SPARSE_KEEPS_ZERO,
    TSVM_SPARSE_ADDS,
    TSVM_SPARSE_MULTIPLIES,
    TSVM_SPARSE_PRODUCT,
    TSVM_SPARSE_TRANSPOSES,
    TSVM_SPARSE_SUMS,
    TSVM_SPARSE_REPLAYS, /* a fused operator runs the steps of its plan */
} tsvm_sparse_rule;

/* What `with torch.autocast` casts the tensor arguments to. TorchScript has one list for every
 * device. It takes promotion to mean float32, as it can't know the dtypes when it compiles. */
typedef enum {
    TSVM_AUTOCAST_NONE,
    TSVM_AUTOCAST_LOWER,          /* float32 becomes the region's dtype */
    TSVM_AUTOCAST_LOWER_IN_EAGER, /* the same in an exported program, and none in TorchScript */
    TSVM_AUTOCAST_FLOAT32,        /* the half types become float32 */
    TSVM_AUTOCAST_FLOAT32_ON_CUDA,
} tsvm_autocast_policy;

/* The usual pairs of rules. */
#define TSVM_ELEMENTWISE .gives = TSVM_GIVES_BROADCAST, .layout = TSVM_LAYOUT_FOLLOWS
#define TSVM_BY_CHANNEL .gives = TSVM_GIVES_SAME, .layout = TSVM_LAYOUT_FOLLOWS

static inline bool tsvm_role_is_question(tsvm_op_role role) {
    return role >= TSVM_IS_DIM && role <= TSVM_IS_QUESTION;
}
static inline bool tsvm_role_is_reshape(tsvm_op_role role) {
    return role == TSVM_IS_VIEW || role == TSVM_IS_RESHAPE;
}

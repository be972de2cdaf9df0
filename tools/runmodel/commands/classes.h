/* Reads a result's first tensor as the scores of classes. */
#pragma once

#include "tools/runmodel/outputs/json_output.h"
#include "tools/runmodel/session.h"

/* What --top, --labels and --softmax ask for. */
typedef struct {
    size_t top;         /* 0 where none of them was given */
    tsvm_value *labels; /* a list of strings, or NULL */
    bool softmax;
} ranking;

/* Free the labels whether this succeeds or not. */
tsvm_status *ranking_from_flags(const session *opened, ranking *out);
/* The best classes along the last dimension, for each row. */
tsvm_status *print_ranking(FILE *stream, const ranking *how, const tsvm_value *result);
/* The same as the document's "top". */
void add_ranking(document *d, const ranking *how, const tsvm_value *result);

/* The best class of each pixel: [..., classes, height, width] gives int64 [..., 1, height, width].
 */
tsvm_status *best_classes(const tsvm_value *result, tsvm_value **out);

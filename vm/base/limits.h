/* Fixed limits, set above what real models need. docs/limits.md states them for users. */
#pragma once

enum {
    TSVM_MAX_RANK = 16,
    TSVM_MAX_NESTING = 200,       /* of expressions, blocks, types and containers */
    TSVM_MAX_TYPE_WEIGHT = 65536, /* the parts of one type, written out in full */
    TSVM_MAX_CALL_DEPTH = 1000,
    TSVM_MAX_THREADS = 256,
    TSVM_MAX_DEVICES = 16,
};

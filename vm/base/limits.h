/* Fixed limits, set above what real models need. docs/limits.md states them for users. */
#pragma once

enum {
    TSVM_MAX_RANK = 16,
    TSVM_MAX_NESTING = 200, /* of expressions, loops, types and containers */
    /* Of `if` blocks. PyTorch saves each `elif` and each early return as one more level. */
    TSVM_MAX_BRANCH_NESTING = 4096,
    /* Of all blocks in the IR. Inlining and lowering add a few levels to the source's. */
    TSVM_MAX_BLOCK_NESTING = TSVM_MAX_BRANCH_NESTING + 2 * TSVM_MAX_NESTING,
    TSVM_MAX_TYPE_WEIGHT = 65536, /* the parts of one type, written out in full */
    TSVM_MAX_CALL_DEPTH = 1000,
    TSVM_MAX_THREADS = 256,
    TSVM_MAX_DEVICES = 16,
};

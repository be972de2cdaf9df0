/* Stack for work that recurses as deep as a file or a value nests. It stays on the caller's stack
 * where that has room, so that debuggers and garbage collectors see an ordinary call. Otherwise it
 * moves to a spare stack, on the same thread. */
#pragma once

#include "vm/base/status.h"

/* AddressSanitizer pads every frame. */
#if defined(__SANITIZE_ADDRESS__)
#define TSVM_FRAME_SCALE 8
#elif defined(__has_feature)
#define TSVM_FRAME_SCALE (__has_feature(address_sanitizer) ? 8 : 1)
#else
#define TSVM_FRAME_SCALE 1
#endif

/* Bytes for the deepest work that the fixed limits allow, with a margin. */
typedef enum {
    TSVM_STACK_FOR_VALUES = TSVM_FRAME_SCALE * (256 << 10), /* a call, or a walk over values */
    TSVM_STACK_FOR_CODE =
        TSVM_FRAME_SCALE * (4 << 20), /* reading, compiling or writing a program */
} tsvm_stack_need;

/* All zeros is one that has not been needed yet. It serves one need, and one thread at a time. */
typedef struct {
    char *low, *high;
} tsvm_spare_stack;

void tsvm_spare_stack_free(tsvm_spare_stack *spare);

typedef tsvm_status *tsvm_stack_fn(void *argument);

/* Runs `work` with that much stack. `spare` keeps a stack for the next time, and may be NULL. */
tsvm_status *tsvm_with_stack(tsvm_stack_need need, tsvm_spare_stack *spare, tsvm_stack_fn *work,
                             void *argument);
/* Runs a callback on the stack that the host called from. Managed runtimes accept no other. */
tsvm_status *tsvm_with_host_stack(tsvm_stack_fn *work, void *argument);

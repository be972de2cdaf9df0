/* What tests can ask of the simulated CUDA driver, beside the calls of cuda.h.
 *
 * A hazard is anything that a real driver would refuse, or that would work on a GPU only by luck.
 * Each is printed on standard error, and appended to the file that CUDASIM_LOG names.
 * CUDASIM_DEVICES sets the number of devices, which is 2 by default. */
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int64_t calls, hazards;
    int64_t launches, allocations, frees;
    int64_t uploads, downloads, device_copies, peer_copies;
    int64_t uploaded_bytes, peer_bytes;
    int64_t stream_synchronisations, device_synchronisations, event_waits;
    int64_t streams_launched_on;
    /* Memory, streams, events, modules and retained contexts that have not been given back. */
    int64_t live_objects;
    int64_t live_bytes;
} cudasim_counters;

cudasim_counters cudasim_count(void);
/* The text of the first hazard, or "". */
const char *cudasim_first_hazard(void);
/* Stops the printing, for a test that plants a fault. */
void cudasim_expect_hazards(void);

/* Makes the `nth` call from now fail, counting from 1; 0 cancels. A call that binds, waits or gives
 * something back still has its effect, since on a real driver only a dead context fails it. */
void cudasim_fail_call(int64_t nth);
/* Whether that call has yet to come. */
bool cudasim_failure_pending(void);
/* The bytes of each device. */
void cudasim_set_capacity(size_t bytes);

/* Decodes each kernel of a module, and not only those that have been asked for. */
CUresult cudasim_decode_all(CUmodule module);

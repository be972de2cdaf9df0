/* See teams.h. */
#include "ops/compute/cuda/launchers/teams.h"

tsvm_status *tsvm_find_tickets(tsvm_queue *queue, uint32_t **out) {
    const size_t bytes = TSVM_TICKETS * sizeof **out;
    if (!queue->tickets) {
        CUdeviceptr tickets;
        TSVM_TRY(tsvm_gpu_bind(queue->gpu));
        TSVM_TRY(TSVM_CU(queue->driver, cuMemAlloc, &tickets, bytes));
        tsvm_status *status = tsvm_queue_preset(queue, tickets, 0, bytes);
        if (status) {
            queue->driver->cuMemFree(tickets);
            return status;
        }
        queue->tickets = tickets;
    }
    *out = (uint32_t *)queue->tickets;
    return NULL;
}

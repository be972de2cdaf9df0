/* Streams and events. Work runs as late as is legal, and carries a vector clock, so that a missing
 * event is found even where the order happened to be right. */
#include "tests/cudasim/driver/driver.h"
#include "tests/cudasim/library.h"

struct CUstream_st {
    CUcontext context; /* NULL while the slot is free */
    sim_clock clock;
    sim_work *first, *last;
    bool launched_on, is_blocking;
};

struct CUevent_st {
    CUcontext context;
    sim_clock clock; /* all zeros until it is recorded, which is to be complete */
};

static struct CUstream_st streams[SIM_MAX_STREAMS];
/* What any thread has waited for. The simulator can't see how threads order themselves. */
static sim_clock host_clock;

static void merge(sim_clock *clock, const sim_clock *other) {
    for (int i = 0; i < SIM_MAX_STREAMS; i++)
        if (clock->ticks[i] < other->ticks[i])
            clock->ticks[i] = other->ticks[i];
}

void sim_free_work(sim_work *work) {
    if (work->holds)
        --*work->holds;
    free(work);
}

/* Runs the work that `clock` covers, each piece after those that it waits for. */
static void run_until(const sim_clock *clock, int except) {
    for (int slot = 0; slot < SIM_MAX_STREAMS; slot++) {
        CUstream stream = &streams[slot];
        while (slot != except && stream->first &&
               stream->first->clock.ticks[slot] <= clock->ticks[slot]) {
            sim_work *work = stream->first;
            run_until(&work->clock, slot);
            stream->first = work->next;
            if (!sim.sticky_error)
                work->run(work);
            sim_free_work(work);
        }
    }
}

static CUresult wait_on_host(const sim_clock *clock) {
    run_until(clock, -1);
    merge(&host_clock, clock);
    return sim.sticky_error;
}

void sim_finish(CUstream stream) {
    wait_on_host(&stream->clock);
}

CUstream sim_blocking_stream_in_capture(void) {
    for (CUstream stream = streams; stream < streams + SIM_MAX_STREAMS; stream++)
        if (stream->context == sim_current_context() && stream->is_blocking &&
            sim_is_capturing(stream))
            return stream;
    return NULL;
}

/* Comes before anything is put on a stream. The default stream waits for every blocking stream of
 * its context, and they for it. */
static CUresult order_implicitly(CUstream stream) {
    CUstream legacy = stream->context->default_stream;
    if (stream->is_blocking && legacy)
        merge(&stream->clock, &legacy->clock);
    if (stream != legacy)
        return CUDA_SUCCESS;
    CUstream captured = sim_blocking_stream_in_capture();
    if (captured && sim_check_not_captured(captured, "waited for by the default stream"))
        return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    for (CUstream other = streams; other < streams + SIM_MAX_STREAMS; other++)
        if (other->context == stream->context && other->is_blocking)
            merge(&stream->clock, &other->clock);
    return CUDA_SUCCESS;
}

CUresult sim_enqueue(CUstream stream, sim_work *work) {
    if (sim_is_capturing(stream))
        return sim_capture(stream, work);
    CUresult refusal = order_implicitly(stream);
    if (refusal) {
        sim_free_work(work);
        return refusal;
    }
    merge(&stream->clock, &host_clock);
    work->stream = (int)(stream - streams);
    stream->clock.ticks[work->stream]++;
    work->clock = stream->clock;
    work->context = stream->context;
    work->next = NULL;
    *(stream->first ? &stream->last->next : &stream->first) = work;
    stream->last = work;
    if (sim_is_kernel_work(work)) {
        sim.counters.streams_launched_on += !stream->launched_on;
        stream->launched_on = true;
    }
    return CUDA_SUCCESS;
}

CUresult sim_enqueue_launch(CUstream stream, sim_work *work) {
    sim.counters.launches += !sim_is_capturing(stream);
    return sim_enqueue(stream, work);
}

static CUresult claim_slot(CUstream *out) {
    for (CUstream stream = streams; stream < streams + SIM_MAX_STREAMS; stream++) {
        if (!stream->context && !stream->first) {
            stream->context = sim_current_context();
            stream->launched_on = stream->is_blocking = false;
            *out = stream;
            return CUDA_SUCCESS;
        }
    }
    return sim_refuse(CUDA_ERROR_NOT_SUPPORTED, "only %d streams are simulated", SIM_MAX_STREAMS);
}

static CUresult check_live(CUstream *stream) {
    if (!*stream || *stream == CU_STREAM_LEGACY) {
        CUcontext context = sim_current_context();
        if (!context->default_stream)
            SIM_TRY(claim_slot(&context->default_stream));
        *stream = context->default_stream;
    }
    if (*stream < streams || *stream >= streams + SIM_MAX_STREAMS || !(*stream)->context)
        return sim_refuse(CUDA_ERROR_INVALID_HANDLE, "not a live stream");
    return CUDA_SUCCESS;
}

CUresult sim_check_stream(CUstream *stream) {
    SIM_TRY(check_live(stream));
    if ((*stream)->context != sim_current_context())
        return sim_refuse(CUDA_ERROR_INVALID_HANDLE,
                          "the stream is of device %d, but device %d is current",
                          (*stream)->context->ordinal, sim_current_context()->ordinal);
    return CUDA_SUCCESS;
}

static CUresult create_stream(CUstream *out, unsigned flags) {
    SIM_TRY(claim_slot(out));
    (*out)->is_blocking = !(flags & CU_STREAM_NON_BLOCKING);
    sim.counters.live_objects++;
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *out, unsigned flags) {
    SIM_CALL(SIM_NEEDS_CONTEXT | SIM_ALLOCATES, create_stream(out, flags));
}

/* What is queued still runs, but the host has not waited for it. */
static CUresult destroy_stream(CUstream stream) {
    SIM_TRY(sim_check_not_captured(stream, "destroyed"));
    run_until(&stream->clock, -1);
    stream->context = NULL;
    sim.counters.live_objects--;
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) {
    SIM_CALL(SIM_NEEDS_CONTEXT | SIM_ALWAYS_ACTS,
             sim_check_stream(&stream) ?: destroy_stream(stream));
}

static CUresult get_context(CUstream stream, CUcontext *out) {
    *out = stream->context;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *out) {
    SIM_CALL(SIM_NEEDS_CONTEXT, check_live(&stream) ?: get_context(stream, out));
}

static CUresult synchronise_stream(CUstream stream) {
    SIM_TRY(sim_check_not_captured(stream, "waited for"));
    sim.counters.stream_synchronisations++;
    return wait_on_host(&stream->clock);
}

CUresult cuStreamSynchronize(CUstream stream) {
    SIM_CALL(SIM_NEEDS_CONTEXT | SIM_ALWAYS_ACTS | SIM_UNSAFE_IN_CAPTURE,
             sim_check_stream(&stream) ?: synchronise_stream(stream));
}

static CUresult check_no_capture_on_device(void) {
    for (CUstream stream = streams; stream < streams + SIM_MAX_STREAMS; stream++)
        if (stream->context == sim_current_context())
            SIM_TRY(sim_check_not_captured(stream, "waited for with its device"));
    return CUDA_SUCCESS;
}

CUresult cudasim_library_may_wait_for_device(void) {
    SIM_CALL(SIM_NEEDS_CONTEXT | SIM_ALWAYS_ACTS, check_no_capture_on_device());
}

static CUresult synchronise_device(void) {
    SIM_TRY(check_no_capture_on_device());
    sim.counters.device_synchronisations++;
    for (CUstream stream = streams; stream < streams + SIM_MAX_STREAMS; stream++)
        if (stream->context == sim_current_context())
            sim_finish(stream);
    return sim.sticky_error;
}

CUresult cuCtxSynchronize(void) {
    SIM_CALL(SIM_NEEDS_CONTEXT | SIM_ALWAYS_ACTS, synchronise_device());
}

static CUresult create_event(CUevent *out) {
    *out = zeroed(sizeof **out);
    (*out)->context = sim_current_context();
    sim.counters.live_objects++;
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *out, unsigned flags) {
    (void)flags;
    SIM_CALL(SIM_NEEDS_CONTEXT | SIM_ALLOCATES, create_event(out));
}

static CUresult destroy_event(CUevent event) {
    free(event);
    sim.counters.live_objects--;
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
    SIM_CALL(SIM_NEEDS_CONTEXT | SIM_ALWAYS_ACTS, destroy_event(event));
}

static CUresult record(CUevent event, CUstream stream) {
    if (event->context != stream->context)
        return sim_refuse(CUDA_ERROR_INVALID_HANDLE, "the event is of another context");
    SIM_TRY(sim_check_not_captured(stream, "given an event in the simulator"));
    SIM_TRY(order_implicitly(stream));
    event->clock = stream->clock;
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    SIM_CALL(SIM_NEEDS_CONTEXT, sim_check_stream(&stream) ?: record(event, stream));
}

static CUresult wait_on_stream(CUstream stream, CUevent event) {
    SIM_TRY(sim_check_not_captured(stream, "given an event in the simulator"));
    SIM_TRY(order_implicitly(stream));
    sim.counters.event_waits++;
    merge(&stream->clock, &event->clock);
    return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
    (void)flags;
    SIM_CALL(SIM_NEEDS_CONTEXT, sim_check_stream(&stream) ?: wait_on_stream(stream, event));
}

/* Asking makes nothing run. */
static CUresult query(CUevent event) {
    for (int slot = 0; slot < SIM_MAX_STREAMS; slot++)
        if (streams[slot].first &&
            streams[slot].first->clock.ticks[slot] <= event->clock.ticks[slot])
            return CUDA_ERROR_NOT_READY;
    return wait_on_host(&event->clock);
}

CUresult cuEventQuery(CUevent event) {
    SIM_CALL(SIM_NEEDS_CONTEXT | SIM_UNSAFE_IN_CAPTURE, query(event));
}

static CUresult synchronise_event(CUevent event) {
    sim.counters.event_synchronisations++;
    return wait_on_host(&event->clock);
}

CUresult cuEventSynchronize(CUevent event) {
    SIM_CALL(SIM_NEEDS_CONTEXT | SIM_ALWAYS_ACTS, synchronise_event(event));
}

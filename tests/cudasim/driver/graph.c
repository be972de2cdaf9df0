/* Capture and graphs. A graph is a line of works, as the capture of one stream makes it. */
#include <pthread.h>

#include "tests/cudasim/driver/driver.h"

struct CUgraphNode_st {
    CUgraph graph;
    size_t position;
    sim_work *work;
};

struct CUgraph_st {
    CUcontext context;
    uint64_t serial;
    ARRAY(CUgraphNode) nodes;
};

struct CUgraphExec_st {
    CUcontext context;
    uint64_t graph_serial;
    ARRAY(sim_work *) works;
};

typedef struct {
    CUstream stream; /* NULL while the slot is free */
    CUgraph graph;
    CUstreamCaptureMode mode;
    pthread_t thread;
    bool spoiled;
} capture;

static capture captures[SIM_MAX_STREAMS];
static _Thread_local CUstreamCaptureMode threads_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

static capture *capture_of(CUstream stream) {
    for (capture *each = captures; each < captures + SIM_MAX_STREAMS; each++)
        if (each->stream == stream)
            return each;
    return NULL;
}

bool sim_is_capturing(CUstream stream) {
    return capture_of(stream) != NULL;
}

CUresult sim_check_not_captured(CUstream stream, const char *what) {
    capture *running = capture_of(stream);
    if (!running)
        return CUDA_SUCCESS;
    running->spoiled = true;
    return sim_refuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "a stream in capture can't be %s",
                      what);
}

CUresult sim_check_unsafe_call(void) {
    for (capture *each = captures; each < captures + SIM_MAX_STREAMS; each++) {
        bool is_own = pthread_equal(each->thread, pthread_self());
        /* The modes go from the strictest to the most relaxed. */
        CUstreamCaptureMode mode = each->mode > threads_mode ? each->mode : threads_mode;
        if (!each->stream || mode == CU_STREAM_CAPTURE_MODE_RELAXED ||
            (!is_own && mode == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL))
            continue;
        each->spoiled = true;
        return sim_refuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "%s",
                          is_own ? "this thread is capturing"
                                 : "another thread is capturing in the global mode");
    }
    return CUDA_SUCCESS;
}

static CUresult exchange_mode(CUstreamCaptureMode *mode) {
    CUstreamCaptureMode previous = threads_mode;
    threads_mode = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    SIM_CALL(SIM_ALWAYS_ACTS, exchange_mode(mode));
}

static CUresult create_graph(CUgraph *out) {
    static uint64_t graphs_made;
    *out = zeroed(sizeof **out);
    **out = (struct CUgraph_st){sim_current_context(), ++graphs_made};
    sim.counters.live_objects++;
    return CUDA_SUCCESS;
}

CUresult cuGraphCreate(CUgraph *out, unsigned flags) {
    SIM_CALL(SIM_NEEDS_CONTEXT | SIM_ALLOCATES,
             flags ? sim_refuse(CUDA_ERROR_INVALID_VALUE, "the flags must be 0")
                   : create_graph(out));
}

static CUgraphNode append_node(CUgraph graph, sim_work *work) {
    CUgraphNode node = zeroed(sizeof *node);
    *node = (struct CUgraphNode_st){graph, graph->nodes.count, work};
    APPEND(graph->nodes, node);
    return node;
}

static CUresult add_kernel(CUgraphNode *out, CUgraph graph, const CUgraphNode *after, size_t count,
                           const CUDA_KERNEL_NODE_PARAMS *kernel) {
    size_t nodes = graph->nodes.count;
    if (count != (nodes > 0) || (count && *after != graph->nodes.items[nodes - 1]))
        return sim_refuse(CUDA_ERROR_NOT_SUPPORTED, "only a line of nodes is simulated");
    sim_work *work = NULL;
    SIM_TRY(sim_kernel_work(kernel, &work));
    *out = append_node(graph, work);
    return CUDA_SUCCESS;
}

CUresult cuGraphAddKernelNode(CUgraphNode *out, CUgraph graph, const CUgraphNode *after,
                              size_t count, const CUDA_KERNEL_NODE_PARAMS *kernel) {
    SIM_CALL(SIM_NEEDS_CONTEXT | SIM_ALLOCATES, add_kernel(out, graph, after, count, kernel));
}

CUresult sim_capture(CUstream stream, sim_work *work) {
    capture *running = capture_of(stream);
    if (running->spoiled) {
        sim_free_work(work);
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    }
    append_node(running->graph, work);
    return CUDA_SUCCESS;
}

static CUresult begin_capture(CUstream stream, CUstreamCaptureMode mode) {
    if (stream == sim_current_context()->default_stream)
        return sim_refuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                          "the default stream can't be captured");
    if (sim_is_capturing(stream))
        return sim_refuse(CUDA_ERROR_ILLEGAL_STATE, "the stream is in capture already");
    CUgraph graph;
    SIM_TRY(create_graph(&graph));
    *capture_of(NULL) = (capture){stream, graph, mode, pthread_self()};
    sim.counters.captures++;
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
    SIM_CALL(SIM_NEEDS_CONTEXT, sim_check_stream(&stream) ?: begin_capture(stream, mode));
}

static CUresult destroy_graph(CUgraph graph) {
    for (size_t i = 0; i < graph->nodes.count; i++) {
        sim_free_work(graph->nodes.items[i]->work);
        free(graph->nodes.items[i]);
    }
    free(graph->nodes.items);
    free(graph);
    sim.counters.live_objects--;
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
    SIM_CALL(SIM_NEEDS_CONTEXT | SIM_ALWAYS_ACTS, destroy_graph(graph));
}

static CUresult end_capture(CUstream stream, CUgraph *out) {
    capture *running = capture_of(stream);
    *out = NULL;
    if (!running)
        return sim_refuse(CUDA_ERROR_ILLEGAL_STATE, "the stream is not in capture");
    if (running->mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
        !pthread_equal(running->thread, pthread_self()))
        return sim_refuse(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD,
                          "another thread began the capture");
    running->stream = NULL;
    if (running->spoiled || sim_call_will_fail())
        return destroy_graph(running->graph) ?: CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    *out = running->graph;
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *out) {
    SIM_CALL(SIM_NEEDS_CONTEXT | SIM_ALWAYS_ACTS,
             sim_check_stream(&stream) ?: end_capture(stream, out));
}

static CUresult describe_capture(CUstream stream, CUstreamCaptureStatus *status,
                                 const CUgraphNode **last, size_t *count) {
    const capture *running = capture_of(stream);
    *status = !running           ? CU_STREAM_CAPTURE_STATUS_NONE
              : running->spoiled ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                 : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    if (*status == CU_STREAM_CAPTURE_STATUS_ACTIVE && last && count) {
        *count = running->graph->nodes.count > 0;
        *last = *count ? &running->graph->nodes.items[running->graph->nodes.count - 1] : NULL;
    }
    return CUDA_SUCCESS;
}

static CUresult is_capturing(CUstream stream, CUstreamCaptureStatus *status) {
    if (stream == sim_current_context()->default_stream && sim_blocking_stream_in_capture())
        return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    return describe_capture(stream, status, NULL, NULL);
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
    SIM_CALL(SIM_NEEDS_CONTEXT, sim_check_stream(&stream) ?: is_capturing(stream, status));
}

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                CUgraph *graph, const CUgraphNode **last,
#if CUDA_VERSION >= 13000
                                __attribute__((unused)) const CUgraphEdgeData **edges,
#endif
                                size_t *count) {
    SIM_CALL(SIM_NEEDS_CONTEXT,
             id || graph ? sim_refuse(CUDA_ERROR_NOT_SUPPORTED, "only the last node is simulated")
                         : sim_check_stream(&stream)
                               ?: describe_capture(stream, status, last, count));
}

static sim_work *copy_of(const sim_work *work) {
    if (work->holds)
        ++*work->holds;
    return memcpy(zeroed(work->bytes), work, work->bytes);
}

static CUresult check_context(CUcontext context) {
    if (context != sim_current_context())
        return sim_refuse(CUDA_ERROR_INVALID_VALUE,
                          "the graph is of device %d, but device %d is current", context->ordinal,
                          sim_current_context()->ordinal);
    return CUDA_SUCCESS;
}

static CUresult instantiate(CUgraphExec *out, CUgraph graph, unsigned long long flags) {
    SIM_TRY(check_context(graph->context));
    if (flags)
        return sim_refuse(CUDA_ERROR_NOT_SUPPORTED, "flags are not simulated");
    *out = zeroed(sizeof **out);
    **out = (struct CUgraphExec_st){graph->context, graph->serial};
    for (size_t i = 0; i < graph->nodes.count; i++)
        APPEND((*out)->works, copy_of(graph->nodes.items[i]->work));
    sim.counters.graph_instantiations++;
    sim.counters.live_objects++;
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *out, CUgraph graph, unsigned long long flags) {
    SIM_CALL(SIM_NEEDS_CONTEXT | SIM_ALLOCATES, instantiate(out, graph, flags));
}

static CUresult destroy_executable(CUgraphExec executable) {
    for (size_t i = 0; i < executable->works.count; i++)
        sim_free_work(executable->works.items[i]);
    free(executable->works.items);
    free(executable);
    sim.counters.live_objects--;
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
    SIM_CALL(SIM_NEEDS_CONTEXT | SIM_ALWAYS_ACTS, destroy_executable(executable));
}

/* Launches that are already queued keep the old parameters. */
static CUresult update(CUgraphExec executable, CUgraphNode node,
                       const CUDA_KERNEL_NODE_PARAMS *kernel) {
    SIM_TRY(check_context(executable->context));
    if (node->graph->serial != executable->graph_serial)
        return sim_refuse(CUDA_ERROR_INVALID_VALUE, "the node is of another graph");
    if (!sim_is_kernel_work(node->work))
        return sim_refuse(CUDA_ERROR_INVALID_VALUE, "the node is not a launch of a kernel");
    sim_work *work = NULL;
    SIM_TRY(sim_kernel_work(kernel, &work));
    sim_free_work(executable->works.items[node->position]);
    executable->works.items[node->position] = work;
    sim.counters.graph_updates++;
    return CUDA_SUCCESS;
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS *kernel) {
    SIM_CALL(SIM_NEEDS_CONTEXT, update(executable, node, kernel));
}

static CUresult launch_graph(CUgraphExec executable, CUstream stream) {
    SIM_TRY(check_context(executable->context));
    SIM_TRY(sim_check_not_captured(stream, "given a graph"));
    for (size_t i = 0; i < executable->works.count; i++)
        SIM_TRY(sim_enqueue(stream, copy_of(executable->works.items[i])));
    sim.counters.graph_launches++;
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
    SIM_CALL(SIM_NEEDS_CONTEXT, sim_check_stream(&stream) ?: launch_graph(executable, stream));
}

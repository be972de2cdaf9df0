/* A queue's cache of graphs: matching, building, update and eviction. */
#include "ops/compute/cuda/runtime/graphs.h"

#include "ops/compute/cuda/runtime/queue.h"

enum {
    /* A graph's launch costs the host about as much as two of a kernel. */
    LEAST_COMMANDS = 3,
    /* An update costs about a launch, so a launch list that needs more gets a graph of its own. */
    FEW_UPDATES = 2,
    COMMANDS_PER_UPDATE = 4,
    /* The host can spoil a capture by waiting for the whole device, so a failure may not last. */
    ATTEMPTS = 3,
};

/* Of two commands with the same kernel or function. */
static bool differs(const tsvm_launch_list *a, const tsvm_launch_list *b, size_t at) {
    const tsvm_command *command = &a->commands.items[at];
    return memcmp(&command->grid, &b->commands.items[at].grid, sizeof command->grid) != 0 ||
           memcmp(tsvm_launch_list_job(a, at), tsvm_launch_list_job(b, at), command->bytes) != 0;
}

/* How many updates would turn the queue's list into `known`, or `limit` where that many would not.
 * A vendor's call costs none between graphs, and can't be updated within one. */
static size_t count_updates(const tsvm_queue *queue, const tsvm_launch_list *known, size_t limit) {
    const tsvm_launch_list *launches = &queue->launches;
    size_t count = launches->commands.count == known->commands.count ? 0 : limit;
    for (size_t at = 0; at < launches->commands.count && count < limit; at++) {
        const tsvm_command *now = &launches->commands.items[at], *then = &known->commands.items[at];
        if (now->kernel != then->kernel || now->issue != then->issue)
            return limit;
        if ((now->kernel || queue->options.capture) && differs(launches, known, at))
            count = now->kernel ? count + 1 : limit;
    }
    return count;
}

static tsvm_graph_entry *find_nearest(tsvm_queue *queue) {
    size_t fewest = 1 + FEW_UPDATES + queue->launches.commands.count / COMMANDS_PER_UPDATE;
    tsvm_graph_entry *nearest = NULL;
    for (int i = 0; i < TSVM_MOST_GRAPHS && fewest > 0; i++) {
        size_t updates = count_updates(queue, &queue->graphs.entries[i].launches, fewest);
        if (updates < fewest) {
            fewest = updates;
            nearest = &queue->graphs.entries[i];
        }
    }
    return nearest;
}

/* A launch of one that is queued still runs. */
static void drop_graphs(const tsvm_driver *driver, tsvm_graph_entry *entry) {
    for (size_t i = 0; i < entry->segments.count; i++) {
        const tsvm_graph_segment *segment = &entry->segments.items[i];
        if (segment->executable)
            driver->cuGraphExecDestroy(segment->executable);
        if (segment->graph)
            driver->cuGraphDestroy(segment->graph);
    }
    tsvm_free(entry->segments.items);
    tsvm_free(entry->nodes);
    *entry = (tsvm_graph_entry){entry->launches, entry->last_used, entry->failures};
}

static tsvm_graph_entry *evict_oldest(tsvm_queue *queue) {
    tsvm_graph_entry *oldest = queue->graphs.entries;
    for (int i = 1; i < TSVM_MOST_GRAPHS; i++)
        if (queue->graphs.entries[i].last_used < oldest->last_used)
            oldest = &queue->graphs.entries[i];
    drop_graphs(queue->driver, oldest);
    oldest->failures = 0;
    return oldest;
}

/* `job` points to the address of the command's job. */
static CUDA_KERNEL_NODE_PARAMS describe_node(const tsvm_command *command, void **job) {
    return (CUDA_KERNEL_NODE_PARAMS){.func = command->kernel,
                                     .gridDimX = command->grid.blocks[0],
                                     .gridDimY = command->grid.blocks[1],
                                     .gridDimZ = command->grid.blocks[2],
                                     .blockDimX = command->grid.threads,
                                     .blockDimY = 1,
                                     .blockDimZ = 1,
                                     .kernelParams = job};
}

static tsvm_status *add_nodes(const tsvm_queue *queue, tsvm_graph_segment *segment,
                              CUgraphNode *nodes) {
    CUgraph graph;
    TSVM_TRY(TSVM_CU(queue->driver, cuGraphCreate, &graph, 0));
    segment->graph = graph;
    for (size_t at = segment->first; at < segment->end; at++) {
        void *job = tsvm_launch_list_job(&queue->launches, at);
        CUDA_KERNEL_NODE_PARAMS node = describe_node(&queue->launches.commands.items[at], &job);
        const CUgraphNode *previous = at > segment->first ? &nodes[at - 1] : NULL;
        TSVM_TRY(TSVM_CU(queue->driver, cuGraphAddKernelNode, &nodes[at], graph, previous,
                         previous != NULL, &node));
    }
    return NULL;
}

static tsvm_status *find_last_node(const tsvm_queue *queue, CUgraphNode *out) {
    CUstreamCaptureStatus state;
    const CUgraphNode *last;
    size_t count;
#if CUDA_VERSION >= 13000
    TSVM_TRY(TSVM_CU(queue->driver, cuStreamGetCaptureInfo, queue->own_stream, &state, NULL, NULL,
                     &last, NULL, &count));
#else
    TSVM_TRY(TSVM_CU(queue->driver, cuStreamGetCaptureInfo, queue->own_stream, &state, NULL, NULL,
                     &last, &count));
#endif
    if (state != CU_STREAM_CAPTURE_STATUS_ACTIVE || count != 1)
        return tsvm_error(TSVM_ERR_DEVICE, "the capture was spoiled");
    *out = *last;
    return NULL;
}

static tsvm_status *issue_into_capture(tsvm_queue *queue, CUgraphNode *nodes) {
    const tsvm_launch_list *launches = &queue->launches;
    for (size_t at = 0; at < launches->commands.count; at++) {
        const tsvm_command *command = &launches->commands.items[at];
        TSVM_TRY(tsvm_command_issue(queue, command, tsvm_launch_list_job(launches, at),
                                    queue->own_stream));
        if (command->kernel)
            TSVM_TRY(find_last_node(queue, &nodes[at]));
    }
    return NULL;
}

/* The whole list, on the queue's own stream, since other threads may be using the host's. In this
 * mode they are free to allocate and to wait for their streams. */
static tsvm_status *capture_nodes(tsvm_queue *queue, tsvm_graph_segment *segment,
                                  CUgraphNode *nodes) {
    TSVM_TRY(TSVM_CU(queue->driver, cuStreamBeginCapture, queue->own_stream,
                     CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    tsvm_status *status = issue_into_capture(queue, nodes);
    CUgraph graph;
    CUresult result = queue->driver->cuStreamEndCapture(queue->own_stream, &graph);
    segment->graph = result == CUDA_SUCCESS ? graph : NULL;
    return status ? status : tsvm_driver_check(queue->driver, "cuStreamEndCapture", result);
}

static tsvm_status *add_segment(tsvm_queue *queue, tsvm_graph_entry *entry, size_t first,
                                size_t end, bool captures) {
    TSVM_TRY(TSVM_PUSH(&entry->segments, (tsvm_graph_segment){first, end}));
    tsvm_graph_segment *segment = &entry->segments.items[entry->segments.count - 1];
    TSVM_TRY(captures ? capture_nodes(queue, segment, entry->nodes)
                      : add_nodes(queue, segment, entry->nodes));
    CUgraphExec executable;
    TSVM_TRY(TSVM_CU(queue->driver, cuGraphInstantiateWithFlags, &executable, segment->graph, 0));
    segment->executable = executable;
    return NULL;
}

static tsvm_status *build(tsvm_queue *queue, tsvm_graph_entry *entry) {
    const size_t count = queue->launches.commands.count;
    TSVM_TRY(tsvm_alloc_zeroed(count, sizeof(CUgraphNode), &entry->nodes));
    for (size_t first = 0, end = 0; first < count; first = ++end) {
        while (end < count && queue->launches.commands.items[end].kernel)
            end++;
        if (end < count && queue->options.capture)
            return add_segment(queue, entry, 0, count, true);
        if (end - first >= LEAST_COMMANDS)
            TSVM_TRY(add_segment(queue, entry, first, end, false));
    }
    return NULL;
}

static tsvm_status *update(const tsvm_queue *queue, const tsvm_graph_entry *entry) {
    const tsvm_launch_list *launches = &queue->launches;
    for (size_t i = 0; i < entry->segments.count; i++) {
        const tsvm_graph_segment *segment = &entry->segments.items[i];
        for (size_t at = segment->first; at < segment->end; at++) {
            if (!differs(launches, &entry->launches, at))
                continue;
            void *job = tsvm_launch_list_job(launches, at);
            CUDA_KERNEL_NODE_PARAMS node = describe_node(&launches->commands.items[at], &job);
            TSVM_TRY(TSVM_CU(queue->driver, cuGraphExecKernelNodeSetParams, segment->executable,
                             entry->nodes[at], &node));
        }
    }
    return NULL;
}

/* Leaves the entry with graphs of the queue's list, or with none. Nothing has run either way, so a
 * failure costs only speed. */
static void prepare_graphs(tsvm_queue *queue, tsvm_graph_entry *entry) {
    if (entry->failures == ATTEMPTS)
        return;
    tsvm_status *status = entry->nodes ? update(queue, entry) : build(queue, entry);
    if (!status)
        return;
    tsvm_status_free(status);
    entry->failures++;
    drop_graphs(queue->driver, entry);
}

static tsvm_status *issue_each(tsvm_queue *queue, const tsvm_launch_list *launches, size_t first,
                               size_t end) {
    for (size_t at = first; at < end; at++) {
        tsvm_exec_tally(queue->exec, TSVM_GPU_LAUNCHES);
        TSVM_TRY(tsvm_command_issue(queue, &launches->commands.items[at],
                                    tsvm_launch_list_job(launches, at), queue->stream));
    }
    return NULL;
}

tsvm_status *tsvm_graphs_play(tsvm_queue *queue) {
    tsvm_launch_list launches = queue->launches;
    if (launches.commands.count < LEAST_COMMANDS)
        return issue_each(queue, &launches, 0, launches.commands.count);
    tsvm_graph_entry *entry = find_nearest(queue);
    if (entry)
        prepare_graphs(queue, entry);
    else
        entry = evict_oldest(queue);
    entry->last_used = ++queue->graphs.uses;
    queue->launches = entry->launches;
    entry->launches = launches;
    size_t issued = 0;
    for (size_t i = 0; i < entry->segments.count; i++) {
        const tsvm_graph_segment *segment = &entry->segments.items[i];
        TSVM_TRY(issue_each(queue, &launches, issued, segment->first));
        tsvm_exec_tally(queue->exec, TSVM_GPU_GRAPH_LAUNCHES);
        TSVM_TRY(TSVM_CU(queue->driver, cuGraphLaunch, segment->executable, queue->stream));
        issued = segment->end;
    }
    return issue_each(queue, &launches, issued, launches.commands.count);
}

void tsvm_graphs_clear(tsvm_queue *queue) {
    for (int i = 0; i < TSVM_MOST_GRAPHS; i++) {
        drop_graphs(queue->driver, &queue->graphs.entries[i]);
        tsvm_launch_list_free(&queue->graphs.entries[i].launches);
    }
    queue->graphs = (tsvm_graphs){0};
}

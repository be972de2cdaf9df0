/* A queue's cache of graphs: matching, capture, update and eviction. */
#include "ops/compute/cuda/runtime/graphs.h"

#include "ops/compute/cuda/runtime/queue.h"

enum {
    /* A graph's launch costs the host about as much as two of a kernel. */
    LEAST_COMMANDS = 3,
    /* An update costs about a launch, so a tape that needs more gets a graph of its own. */
    FEW_UPDATES = 2,
    COMMANDS_PER_UPDATE = 4,
    /* The host can spoil a capture by waiting for the whole device, so a failure may not last. */
    CAPTURE_ATTEMPTS = 3,
};

/* Of two commands with the same kernel or function. */
static bool differs(const tsvm_tape *a, const tsvm_tape *b, size_t at) {
    const tsvm_command *command = &a->commands.items[at];
    return memcmp(&command->grid, &b->commands.items[at].grid, sizeof command->grid) != 0 ||
           memcmp(tsvm_tape_job(a, at), tsvm_tape_job(b, at), command->bytes) != 0;
}

/* How many updates would turn one tape into the other, or `limit` where that many would not. What a
 * vendor's library has put in a graph can't be updated. */
static size_t count_updates(const tsvm_tape *a, const tsvm_tape *b, size_t limit) {
    size_t count = a->commands.count == b->commands.count ? 0 : limit;
    for (size_t at = 0; at < a->commands.count && count < limit; at++) {
        const tsvm_command *of_a = &a->commands.items[at], *of_b = &b->commands.items[at];
        if (of_a->kernel != of_b->kernel || of_a->issue != of_b->issue)
            return limit;
        if (differs(a, b, at))
            count = of_a->kernel ? count + 1 : limit;
    }
    return count;
}

static tsvm_graph_entry *find_nearest(tsvm_graphs *graphs, const tsvm_tape *tape) {
    size_t fewest = 1 + FEW_UPDATES + tape->commands.count / COMMANDS_PER_UPDATE;
    tsvm_graph_entry *nearest = NULL;
    for (int i = 0; i < TSVM_MOST_GRAPHS && fewest > 0; i++) {
        size_t updates = count_updates(tape, &graphs->entries[i].tape, fewest);
        if (updates < fewest) {
            fewest = updates;
            nearest = &graphs->entries[i];
        }
    }
    return nearest;
}

/* A launch of it that is queued still runs. */
static void drop_graph(const tsvm_driver *driver, tsvm_graph_entry *entry) {
    if (entry->executable)
        driver->cuGraphExecDestroy(entry->executable);
    if (entry->graph)
        driver->cuGraphDestroy(entry->graph);
    tsvm_free(entry->nodes);
    *entry = (tsvm_graph_entry){entry->tape, entry->last_used, entry->failed_captures};
}

static tsvm_graph_entry *evict_oldest(tsvm_queue *queue) {
    tsvm_graph_entry *oldest = queue->graphs.entries;
    for (int i = 1; i < TSVM_MOST_GRAPHS; i++)
        if (queue->graphs.entries[i].last_used < oldest->last_used)
            oldest = &queue->graphs.entries[i];
    drop_graph(queue->driver, oldest);
    oldest->failed_captures = 0;
    return oldest;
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
    const tsvm_tape *tape = &queue->tape;
    for (size_t at = 0; at < tape->commands.count; at++) {
        const tsvm_command *command = &tape->commands.items[at];
        TSVM_TRY(tsvm_command_issue(queue, command, tsvm_tape_job(tape, at), queue->own_stream));
        if (command->kernel)
            TSVM_TRY(find_last_node(queue, &nodes[at]));
    }
    return NULL;
}

/* On the queue's own stream, since other threads may be using the host's. In this mode they are
 * free to allocate and to wait. */
static tsvm_status *record_graph(tsvm_queue *queue, tsvm_graph_entry *entry) {
    TSVM_TRY(TSVM_CU(queue->driver, cuStreamBeginCapture, queue->own_stream,
                     CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    tsvm_status *status = issue_into_capture(queue, entry->nodes);
    CUgraph graph;
    CUresult result = queue->driver->cuStreamEndCapture(queue->own_stream, &graph);
    entry->graph = result == CUDA_SUCCESS ? graph : NULL;
    return status ? status : tsvm_driver_check(queue->driver, "cuStreamEndCapture", result);
}

static tsvm_status *capture(tsvm_queue *queue, tsvm_graph_entry *entry) {
    TSVM_TRY(tsvm_alloc_zeroed(queue->tape.commands.count, sizeof(CUgraphNode), &entry->nodes));
    pthread_rwlock_rdlock(&queue->gpu->capturing);
    tsvm_status *status = record_graph(queue, entry);
    pthread_rwlock_unlock(&queue->gpu->capturing);
    TSVM_TRY(status);
    CUgraphExec executable;
    TSVM_TRY(TSVM_CU(queue->driver, cuGraphInstantiateWithFlags, &executable, entry->graph, 0));
    entry->executable = executable;
    return NULL;
}

static tsvm_status *update(const tsvm_queue *queue, const tsvm_graph_entry *entry) {
    const tsvm_tape *tape = &queue->tape;
    for (size_t at = 0; at < tape->commands.count; at++) {
        if (!differs(tape, &entry->tape, at))
            continue;
        const tsvm_command *command = &tape->commands.items[at];
        const uint32_t *blocks = command->grid.blocks;
        CUDA_KERNEL_NODE_PARAMS launch = {command->kernel,
                                          blocks[0],
                                          blocks[1],
                                          blocks[2],
                                          command->grid.threads,
                                          1,
                                          1,
                                          .kernelParams = (void *[]){tsvm_tape_job(tape, at)}};
        TSVM_TRY(TSVM_CU(queue->driver, cuGraphExecKernelNodeSetParams, entry->executable,
                         entry->nodes[at], &launch));
    }
    return NULL;
}

/* Leaves the entry with a graph of the queue's tape, or with none. Nothing has run either way, so a
 * failure costs only speed. */
static void prepare_graph(tsvm_queue *queue, tsvm_graph_entry *entry) {
    if (entry->failed_captures == CAPTURE_ATTEMPTS)
        return;
    tsvm_status *status = entry->executable ? update(queue, entry) : capture(queue, entry);
    if (!status)
        return;
    tsvm_status_free(status);
    entry->failed_captures++;
    drop_graph(queue->driver, entry);
}

static tsvm_status *issue_each(tsvm_queue *queue, const tsvm_tape *tape) {
    for (size_t at = 0; at < tape->commands.count; at++) {
        tsvm_exec_tally(queue->exec, TSVM_GPU_LAUNCHES);
        TSVM_TRY(tsvm_command_issue(queue, &tape->commands.items[at], tsvm_tape_job(tape, at),
                                    queue->stream));
    }
    return NULL;
}

tsvm_status *tsvm_graphs_play(tsvm_queue *queue) {
    tsvm_tape tape = queue->tape;
    if (tape.commands.count < LEAST_COMMANDS)
        return issue_each(queue, &tape);
    tsvm_graph_entry *entry = find_nearest(&queue->graphs, &tape);
    if (entry)
        prepare_graph(queue, entry);
    else
        entry = evict_oldest(queue);
    entry->last_used = ++queue->graphs.uses;
    queue->tape = entry->tape;
    entry->tape = tape;
    if (!entry->executable)
        return issue_each(queue, &tape);
    tsvm_exec_tally(queue->exec, TSVM_GPU_GRAPH_LAUNCHES);
    return TSVM_CU(queue->driver, cuGraphLaunch, entry->executable, queue->stream);
}

void tsvm_graphs_clear(tsvm_queue *queue) {
    for (int i = 0; i < TSVM_MOST_GRAPHS; i++) {
        drop_graph(queue->driver, &queue->graphs.entries[i]);
        tsvm_tape_free(&queue->graphs.entries[i].tape);
    }
    queue->graphs = (tsvm_graphs){0};
}

/* Chooses the device of an operator from its arguments, and refuses a mixture. */
#include "ops/dispatch/dispatch.h"

#include <stdio.h>

#include "ops/dispatch/session.h"
#include "vm/operator/tensors.h"

/* Steps through the tensors among a call's arguments. It starts as {call}. */
typedef struct {
    const tsvm_op_call *call;
    uint32_t argument;
    size_t next_item;
    const tsvm_tensor *tensor;
} tensor_walk;

/* Operators on lists in general don't look into them, and must not cost their length. */
static bool is_list_of_tensors(const tsvm_op_call *call, uint32_t at) {
    if (call->args[at].kind != TSVM_LIST || at >= call->op->schema.argument_count)
        return false;
    const tsvm_type *type = call->op->schema.arguments[at].type;
    while (type->count == 1)
        type = type->items[0];
    return type->kind == TSVM_TYPE_TENSOR;
}

static bool next_tensor(tensor_walk *walk) {
    for (; walk->argument < walk->call->arg_count; walk->argument++, walk->next_item = 0) {
        const tsvm_value *items = &walk->call->args[walk->argument];
        size_t count = 1;
        if (is_list_of_tensors(walk->call, walk->argument))
            items = tsvm_children(*items, &count);
        while (walk->next_item < count) {
            tsvm_value item = items[walk->next_item++];
            if (item.kind == TSVM_TENSOR && !item.tensor->undefined) {
                walk->tensor = item.tensor;
                return true;
            }
        }
    }
    return false;
}

static const char *name_of(const tensor_walk *walk) {
    const tsvm_schema *schema = &walk->call->op->schema;
    return walk->argument < schema->argument_count ? schema->arguments[walk->argument].name : "...";
}

static bool is_written(const tensor_walk *walk) {
    return walk->argument < 64 && tsvm_written_arguments(walk->call) >> walk->argument & 1;
}

/* As in PyTorch, it goes with tensors on any device. */
static bool is_host_number(const tsvm_tensor *tensor) {
    return tensor->rank == 0 && !tensor->storage->backend;
}

/* Counts that PyTorch wants on the host, wherever the data is. */
static bool is_host_count(const tensor_walk *walk) {
    const tsvm_schema *schema = &walk->call->op->schema;
    return !walk->tensor->storage->backend && walk->argument < schema->argument_count &&
           schema->arguments[walk->argument].marks & TSVM_ARG_HOST;
}

/* How strongly a tensor draws the work to its device. Only a module with placements mixes devices,
 * and there it is the activations that move. */
static int pull_of(const tensor_walk *walk) {
    if (is_host_number(walk->tensor) || is_host_count(walk))
        return 1;
    if (is_written(walk))
        return 5;
    if (walk->tensor->storage->ref.sealed)
        return 4;
    return tsvm_same_device(tsvm_device_of(walk->tensor), walk->call->exec->device) ? 3 : 2;
}

/* The tensor whose device the operator runs on; its `tensor` is NULL where there is none. */
static tensor_walk find_leader(const tsvm_op_call *call) {
    tensor_walk walk = {call}, leader = {call};
    for (int strongest = 0; next_tensor(&walk);) {
        if (call->op->flags & TSVM_OP_ANY_DEVICE)
            return walk;
        int pull = pull_of(&walk);
        if (pull > strongest) {
            strongest = pull;
            leader = walk;
        }
    }
    return leader;
}

static tsvm_shown show_argument(const tensor_walk *walk) {
    tsvm_shown shown;
    if (walk->call->args[walk->argument].kind == TSVM_LIST)
        snprintf(shown.text, sizeof shown.text, "%s[%zu]", name_of(walk), walk->next_item - 1);
    else
        snprintf(shown.text, sizeof shown.text, "%s", name_of(walk));
    return shown;
}

static tsvm_status *mixed_devices(const tensor_walk *a, const tensor_walk *b) {
    if (b->argument < a->argument || (b->argument == a->argument && b->next_item < a->next_item))
        return mixed_devices(b, a);
    return tsvm_error(TSVM_ERR_DEVICE,
                      "expected all tensors on one device, but '%s' is on %s and '%s' is on %s",
                      show_argument(a).text, tsvm_device_name(tsvm_device_of(a->tensor)),
                      show_argument(b).text, tsvm_device_name(tsvm_device_of(b->tensor)));
}

typedef enum { READY, AFTER_GATHERING, ON_HOST } readiness;

static tsvm_status *check_devices(const tensor_walk *leader, readiness *out) {
    const tsvm_op_call *call = leader->call;
    const tsvm_session *session = call->exec->backend_state;
    for (tensor_walk walk = {call}; next_tensor(&walk);) {
        if (tsvm_same_device(tsvm_device_of(walk.tensor), call->device) || is_host_count(&walk))
            continue;
        bool is_number = is_host_number(walk.tensor);
        if (!is_number && (is_written(&walk) || !session->settings->placements.count))
            return mixed_devices(leader, &walk);
        if (is_written(&walk))
            *out = ON_HOST;
        else if (*out == READY && !(is_number && call->op->flags & TSVM_OP_HOST_NUMBERS))
            *out = AFTER_GATHERING;
    }
    return NULL;
}

static tsvm_status *run_here(tsvm_op_call *call) {
    tsvm_session *session = call->exec->backend_state;
    for (tensor_walk walk = {call}; next_tensor(&walk);)
        TSVM_TRY(tsvm_session_admit(session, walk.tensor->storage));
    if (call->op->custom && call->device.kind != TSVM_CPU) {
        tsvm_queue *queue;
        TSVM_TRY(tsvm_session_queue(session, call->device, &queue));
        TSVM_TRY(tsvm_queue_begin(queue));
    }
    tsvm_status *status = tsvm_op_run_here(call);
    for (tensor_walk walk = {call}; next_tensor(&walk);) {
        tsvm_status *failure = tsvm_session_keep(session, walk.tensor->storage, is_written(&walk));
        if (status)
            tsvm_status_free(failure);
        else
            status = failure;
    }
    return status;
}

/* Runs on copies of the arguments that are not on call->device. */
static tsvm_status *gather_and_run(tsvm_op_call *call, tsvm_replicator *replicator) {
    tsvm_value *gathered;
    TSVM_TRY(tsvm_scratch(call->exec, call->arg_count, sizeof *gathered, &gathered));
    memset(gathered, 0, call->arg_count * sizeof *gathered);
    for (tensor_walk walk = {call}; next_tensor(&walk);)
        if (!is_host_count(&walk))
            gathered[walk.argument] = call->args[walk.argument];
    TSVM_TRY(tsvm_replicate(replicator, gathered, call->arg_count, gathered));
    for (uint32_t i = 0; i < call->arg_count; i++)
        if (gathered[i].kind == TSVM_NONE)
            gathered[i] = call->args[i];
    const tsvm_value *args = call->args;
    call->args = gathered;
    tsvm_status *status = run_here(call);
    call->args = args;
    return status;
}

static tsvm_status *run_on_device(tsvm_op_call *call, readiness state) {
    if (state == READY)
        return run_here(call);
    tsvm_replicator replicator = {call->exec, call->device, TSVM_FOR_MODEL};
    tsvm_status *status = gather_and_run(call, &replicator);
    tsvm_replicator_clear(&replicator);
    return status;
}

/* Whether state or the host may refer to it. Nothing can have been stored anywhere since the
 * generation began. */
static bool may_outlast_call(const tsvm_session *session, const tsvm_storage *storage) {
    const tsvm_gpu_block *block = tsvm_cuda_block_of(storage);
    const tsvm_queue *queue = session->queues[storage->device.index];
    return !queue || block->pool != queue->pool || block->generation != session->exec->generation;
}

/* The CPU stops at a bad index, and a GPU finds it late. So whatever would outlast the failure
 * waits until the indices so far are known to be good. */
static tsvm_status *prepare_effects(tsvm_session *session, const tsvm_op_call *call) {
    const tsvm_operator *op = call->op;
    bool acts_on_host = op->flags & TSVM_OP_EFFECT && !(op->flags & TSVM_OP_INTERNAL);
    for (uint64_t written = tsvm_written_arguments(call); written; written &= written - 1) {
        tsvm_value value = call->args[__builtin_ctzll(written)];
        tsvm_replicator_note_write(&session->imports, value);
        if (value.kind != TSVM_TENSOR)
            acts_on_host |= tsvm_is_counted(value);
        else if (!value.tensor->storage->backend)
            acts_on_host = true;
        else if (may_outlast_call(session, value.tensor->storage))
            *(op->flags & TSVM_OP_RESHAPES ? &acts_on_host : &session->writes_state) = true;
    }
    return acts_on_host ? tsvm_exec_prepare_edit(call->exec) : NULL;
}

/* The passes fold on the host, so what depends on a device must be left for the call. */
static bool depends_on_device(const tsvm_op_call *call) {
    if (call->op->flags & TSVM_OP_SEES_DEVICE)
        return true;
    for (uint32_t i = 0; call->exec->settings->keep_device_literals && i < call->arg_count; i++)
        if (call->args[i].kind == TSVM_DEVICE)
            return true;
    return false;
}

static tsvm_status *dispatch(tsvm_session *session, tsvm_op_call *call) {
    if (session->settings->phase == TSVM_CUDA_FOLDING && depends_on_device(call))
        return tsvm_error(TSVM_ERR_UNSUPPORTED, "the weights are not on their devices yet");

    tensor_walk leader = find_leader(call);
    readiness state = READY;
    if (leader.tensor)
        call->device = tsvm_device_of(leader.tensor);
    else if (call->op->flags & TSVM_OP_GIVES_HOST_TENSOR)
        call->device = (tsvm_device){TSVM_CPU};
    if (leader.tensor && !(call->op->flags & TSVM_OP_ANY_DEVICE))
        TSVM_TRY(check_devices(&leader, &state));
    TSVM_TRY(prepare_effects(session, call));
    if (state == ON_HOST || call->op->flags & TSVM_OP_HOST_ONLY)
        return tsvm_cuda_run_on_host(call);

    return run_on_device(call, state);
}

tsvm_status *tsvm_cuda_run(tsvm_op_call *call) {
    tsvm_session *session = call->exec->backend_state;
    const tsvm_op_call *outer = call->exec->running;
    bool outer_writes_state = session->writes_state;
    call->exec->running = outer ? outer : call;
    tsvm_status *status = dispatch(session, call);
    call->exec->running = outer;
    session->writes_state = outer_writes_state;
    return status;
}

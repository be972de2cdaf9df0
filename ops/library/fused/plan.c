/* Making plans, and running the operators that they stand for. */
#include "ops/library/fused/plan.h"

#include "ops/compute/cpu/product/packing.h"
#include "vm/value/eviction.h"

static void finish_plan(void *payload) {
    tsvm_plan *plan = payload;
    for (size_t i = 0; i < plan->steps.count; i++)
        for (uint32_t a = 0; a < plan->steps.items[i].count; a++)
            tsvm_release(plan->steps.items[i].constants[a]);
    for (size_t i = 0; i < plan->weights.count; i++)
        tsvm_release(plan->weights.items[i]);
    tsvm_free(plan->steps.items);
    tsvm_free(plan->weights.items);
    tsvm_free(plan->packed.items);
}

static const tsvm_opaque_class plan_class = {"plan", finish_plan};

tsvm_plan *tsvm_plan_of(tsvm_value value) {
    return tsvm_opaque_payload(value, &plan_class);
}

tsvm_status *tsvm_plan_new(tsvm_value *out, tsvm_plan **plan) {
    TSVM_TRY(tsvm_opaque_new(&plan_class, sizeof **plan, out));
    *plan = tsvm_plan_of(*out);
    return NULL;
}

tsvm_status *tsvm_plan_add_weights(tsvm_plan *plan, tsvm_value packed) {
    TSVM_TRY(TSVM_PUSH(&plan->weights, tsvm_retain(packed)));
    return TSVM_PUSH(&plan->packed, tsvm_packed_of(packed));
}

tsvm_status *tsvm_arg_plan(const tsvm_op_call *call, int at, const tsvm_plan **out) {
    *out = tsvm_plan_of(call->args[at]);
    return *out ? NULL : tsvm_error(TSVM_ERR_TYPE, "expected a plan that the optimiser made");
}

/* A plan's tensors stay on the host when the module's other weights move to a device. */
static tsvm_status *fetch_constant(tsvm_op_call *call, tsvm_value constant, tsvm_value *out) {
    *out = constant;
    if (constant.kind != TSVM_TENSOR || constant.tensor->rank == 0)
        return NULL;
    return tsvm_to_device(call, constant.tensor, call->device, &out->tensor);
}

static tsvm_status *run_step(tsvm_op_call *call, const tsvm_step *step, const tsvm_tensor *input,
                             const tsvm_value *results, tsvm_value *out) {
    tsvm_value args[TSVM_MAX_STEP_ARGUMENTS];
    for (uint32_t a = 0; a < step->count; a++) {
        int position = step->from[a].position;
        if (step->from[a].origin == TSVM_PLAN_CONSTANT)
            TSVM_TRY(fetch_constant(call, step->constants[a], &args[a]));
        else if (step->from[a].origin == TSVM_PLAN_STEP)
            args[a] = results[position];
        else
            args[a] = position == 0 && input ? tsvm_of_tensor(input) : call->args[position];
        if (args[a].kind == TSVM_TENSOR)
            tsvm_storage_restore(args[a].tensor->storage);
    }
    TSVM_TRY(tsvm_blame_step(call->exec, step->op, args, step->count, step->site,
                             tsvm_op_run(call->exec, step->op, args, step->count, out)));
    return tsvm_is_counted(*out) ? tsvm_exec_hold(call->exec, out->ref) : NULL;
}

tsvm_status *tsvm_replay(tsvm_op_call *call, const tsvm_plan *plan, size_t first,
                         const tsvm_tensor *previous, tsvm_tensor **out) {
    tsvm_value results[TSVM_MAX_STEPS];
    if (first > 0)
        results[first - 1] = tsvm_of_tensor(previous);
    for (size_t i = first; i < plan->steps.count; i++)
        TSVM_TRY(run_step(call, &plan->steps.items[i], first == 0 ? previous : NULL, results,
                          &results[i]));
    *out = results[plan->steps.count - 1].tensor;
    return NULL;
}

tsvm_status *tsvm_return_replay(tsvm_op_call *call, const tsvm_plan *plan) {
    tsvm_tensor *out;
    TSVM_TRY(tsvm_replay(call, plan, 0, NULL, &out));
    return tsvm_return_tensor(call, out);
}

/* Making plans, and running the operators that they stand for. */
#include "ops/library/fused/plan.h"

#include "ops/tensor/map.h"
#include "ops/tensor/views.h"

static void finish_plan(void *payload) {
    tsvm_plan *plan = payload;
    for (size_t i = 0; i < plan->steps.count; i++)
        for (uint32_t a = 0; a < plan->steps.items[i].count; a++)
            tsvm_release(plan->steps.items[i].constants[a]);
    tsvm_free(plan->steps.items);
}

tsvm_status *tsvm_plan_new(tsvm_value *out, tsvm_plan **plan) {
    static const tsvm_opaque_class plan_class = {"plan", finish_plan};
    TSVM_TRY(tsvm_opaque_new(&plan_class, sizeof **plan, out));
    *plan = tsvm_plan_of(*out);
    return NULL;
}

static tsvm_status *unscale(tsvm_op_call *call, const tsvm_conv_geometry *geometry,
                            tsvm_tensor *scale, tsvm_tensor **weight) {
    const tsvm_tensor *scaled = *weight;
    int64_t groups = geometry->transposed ? geometry->groups : 1;
    int64_t size[] = {groups, geometry->transposed ? scaled->size[0] / groups : 1,
                      scaled->size[geometry->transposed], -1};
    TSVM_TRY(tsvm_reshape(call, scaled, 4, size, weight));
    TSVM_TRY(tsvm_reshape(call, scale, 4, (int64_t[]){groups, 1, size[2], 1}, &scale));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_DIV, *weight, scale, weight));
    TSVM_TRY(tsvm_cast(call, *weight, scaled->dtype, weight));
    return tsvm_reshape(call, *weight, scaled->rank, scaled->size, weight);
}

/* `weight` starts as the host's. Another device has only the prepared one, so it works back. */
static tsvm_status *find_weight(tsvm_op_call *call, const tsvm_plan *plan, tsvm_tensor **weight) {
    if (call->device.kind == TSVM_CPU)
        return NULL;
    *weight = tsvm_arg_tensor(call, TSVM_PRODUCT_WEIGHT);
    if (plan->weight_is_scaled)
        TSVM_TRY(unscale(call, &plan->convolution.geometry,
                         tsvm_arg_list(call, TSVM_PRODUCT_ORIGINALS)->items[0].tensor, weight));
    return plan->weight_is_transposed ? tsvm_transpose(call, *weight, 0, 1, weight) : NULL;
}

static tsvm_status *run_step(tsvm_op_call *call, const tsvm_plan *plan, const tsvm_step *step,
                             const tsvm_tensor *input, const tsvm_value *results, tsvm_value *out) {
    tsvm_value args[TSVM_MAX_STEP_ARGUMENTS];
    for (uint32_t a = 0; a < step->count; a++) {
        int source = step->from[a].source, position = step->from[a].position;
        args[a] = step->constants[a];
        if (source == TSVM_PLAN_STEP)
            args[a] = results[position];
        else if (source == TSVM_PLAN_ARGUMENT)
            args[a] = position == 0 && input ? tsvm_of_tensor(input) : call->args[position];
        else if (source == TSVM_PLAN_ORIGINAL)
            args[a] = tsvm_arg_list(call, TSVM_PRODUCT_ORIGINALS)->items[position];
        else if (source == TSVM_PLAN_WEIGHT)
            TSVM_TRY(find_weight(call, plan, &args[a].tensor));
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
        TSVM_TRY(run_step(call, plan, &plan->steps.items[i], first == 0 ? previous : NULL, results,
                          &results[i]));
    *out = results[plan->steps.count - 1].tensor;
    return NULL;
}

tsvm_status *tsvm_return_replay(tsvm_op_call *call, const tsvm_plan *plan) {
    tsvm_tensor *out;
    TSVM_TRY(tsvm_replay(call, plan, 0, NULL, &out));
    return tsvm_return_tensor(call, out);
}

tsvm_status *tsvm_op_replay(tsvm_op_call *call) {
    const tsvm_value *plan = call->args;
    while (plan->kind != TSVM_OPAQUE)
        plan++;
    return tsvm_return_replay(call, tsvm_plan_of(*plan));
}

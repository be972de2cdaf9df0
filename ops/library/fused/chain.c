/* Several elementwise operators in one pass over memory. */
#include "ops/library/fused/layout.h"
#include "ops/library/fused/plan.h"
#include "ops/tensor/map.h"

/* A step that reads only broadcast inputs would be worked out again for each repeat. */
static bool repeats_no_work(const tsvm_chain_program *program, unsigned whole_inputs) {
    for (int i = 0; i < program->step_count; i++) {
        bool reads_whole = false;
        for (int a = 0; a < tsvm_formulas[program->step[i].formula].inputs; a++) {
            int source = program->step[i].source[a];
            reads_whole |=
                source >= TSVM_FROM_STEP ||
                (source < TSVM_FROM_CONSTANT && whole_inputs >> (source - TSVM_FROM_INPUT) & 1);
        }
        if (!reads_whole)
            return false;
    }
    return true;
}

static bool broadcasts_to(const tsvm_tensor *part, const tsvm_tensor *whole) {
    for (int back = 1; back <= part->rank; back++) {
        int64_t size = part->size[part->rank - back];
        if (back > whole->rank || (size != 1 && size != whole->size[whole->rank - back]))
            return false;
    }
    return true;
}

/* Whether one pass gives the dtype and the strides that the steps would, and is faster. */
static bool suits_chain(const tsvm_op_call *call, const tsvm_plan *plan, int count) {
    const tsvm_tensor *largest = tsvm_arg_tensor(call, 0);
    for (int i = 1; i < count; i++)
        if (!broadcasts_to(tsvm_arg_tensor(call, i), largest))
            largest = tsvm_arg_tensor(call, i);
    if (largest->dtype == TSVM_FLOAT64 ? call->device.kind != TSVM_CPU
                                       : tsvm_compute_dtype(largest->dtype) != TSVM_FLOAT32)
        return false;
    unsigned whole_inputs = 0;
    bool are_alike = true, are_row_major = true;
    for (int i = 0; i < count; i++) {
        const tsvm_tensor *input = tsvm_arg_tensor(call, i);
        if (input->dtype != largest->dtype || input->undefined || !broadcasts_to(input, largest) ||
            !tsvm_same_device(tsvm_device_of(input), call->device))
            return false;
        bool is_whole = tsvm_numel(input) == tsvm_numel(largest);
        whole_inputs |= (unsigned)is_whole << i;
        are_alike &= is_whole && input->rank == largest->rank &&
                     memcmp(input->stride, largest->stride, input->rank * sizeof(int64_t)) == 0;
        are_row_major &= tsvm_is_row_major(input);
    }
    return (are_alike || are_row_major || tsvm_arg_bool(call, TSVM_CHAIN_INPUTS + 1)) &&
           repeats_no_work(&plan->chain, whole_inputs);
}

static tsvm_status *op_chain(tsvm_op_call *call) {
    const tsvm_plan *plan = tsvm_plan_of(call->args[TSVM_CHAIN_INPUTS]);
    tsvm_tensor *out;
    int count = 1;
    while (count < TSVM_CHAIN_INPUTS && !tsvm_arg_is_none(call, count))
        count++;
    if (!suits_chain(call, plan, count))
        return tsvm_return_replay(call, plan);
    tsvm_dtype dtype = tsvm_arg_tensor(call, 0)->dtype;
    tsvm_chain_program program = plan->chain;
    program.in_float64 = dtype == TSVM_FLOAT64;
    TSVM_TRY(tsvm_apply_chain(call, &program, call->args, count, dtype, true, &out));
    return tsvm_return_tensor(call, out);
}

// clang-format off
const tsvm_op_def tsvm_fused_chain_ops[] = {
    {"tsvm::chain(Tensor a, Tensor? b, Tensor? c, Tensor? d, Tensor? e, Opaque plan, bool channels_last) -> Tensor", op_chain, TSVM_OP_HOST_NUMBERS | TSVM_OP_INTERNAL | TSVM_OP_TAKES_QUANTISED, .role = TSVM_TAKES_LAYOUT_FLAG, .layout = TSVM_LAYOUT_FOLLOWS, .sparse = TSVM_SPARSE_REPLAYS},
    {0},
};
// clang-format on

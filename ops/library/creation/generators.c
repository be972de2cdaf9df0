/* Seeds, and torch.Generator. */
#include "ops/compute/portable/generate.h"
#include "ops/tensor/twister.h"

static tsvm_status *op_manual_seed(tsvm_op_call *call) {
    call->exec->random_seed = (uint64_t)tsvm_arg_int(call, 0);
    call->exec->is_seeded = true;
    tsvm_assign(&call->exec->generator, tsvm_none());
    return NULL;
}

/* Whatever device it names, it draws the CPU's sequence. */
static tsvm_status *op_generator(tsvm_op_call *call) {
    const int64_t pytorchs_default = 67280421310721;
    return tsvm_generator_new((uint64_t)tsvm_arg_int_or(call, 1, pytorchs_default),
                              tsvm_next_result(call));
}

static tsvm_status *op_seed_generator(tsvm_op_call *call) {
    tsvm_twister *twister;
    TSVM_TRY(tsvm_seeded_twister(call, &twister));
    tsvm_twister_seed(twister, (uint64_t)tsvm_arg_int(call, 1));
    return tsvm_return(call, call->args[0]);
}

static tsvm_status *op_initial_seed(tsvm_op_call *call) {
    tsvm_twister *twister;
    TSVM_TRY(tsvm_seeded_twister(call, &twister));
    return tsvm_return_int(call, (int64_t)twister->seed);
}

static tsvm_status *op_choose_seed(tsvm_op_call *call) {
    tsvm_twister *twister;
    TSVM_TRY(tsvm_seeded_twister(call, &twister));
    tsvm_twister_seed(twister, tsvm_random_bits(call->exec->random_seed, (uint64_t)tsvm_now_ns()));
    return op_initial_seed(call);
}

enum { IN_ORDER = TSVM_OP_RANDOM | TSVM_OP_EFFECT };

const tsvm_op_def tsvm_generator_ops[] = {
    {"aten::manual_seed(int seed) -> ()", op_manual_seed, IN_ORDER},
    {"aten::manual_seed.generator(Generator(a!) self, int seed) -> Generator(a!)",
     op_seed_generator, IN_ORDER},
    {"aten::Generator(*, Device? device=None, int? seed=None) -> Generator", op_generator,
     IN_ORDER},
    {"aten::initial_seed(Generator self) -> int", op_initial_seed, IN_ORDER},
    {"aten::seed(Generator(a!) self) -> int", op_choose_seed, IN_ORDER},
    {0},
};

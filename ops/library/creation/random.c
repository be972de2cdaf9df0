/* Tensors of independent random numbers. */
#include "ops/tensor/random.h"
#include "ops/compute/primitives/primitives.h"
#include "ops/tensor/map.h"
#include "ops/tensor/options.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/views.h"

static tsvm_status *return_drawn(tsvm_op_call *call, const tsvm_tensor *out, double a, double b) {
    TSVM_TRY(tsvm_draw(call, out, call->op->variant, a, b));
    return tsvm_return_tensor(call, out);
}

static tsvm_status *op_sized(tsvm_op_call *call) {
    tsvm_tensor *out;
    TSVM_TRY(tsvm_create_sized(call, 0, NULL, TSVM_FLOAT32, &out));
    return return_drawn(call, out, 0, 1);
}

static tsvm_status *op_like(tsvm_op_call *call) {
    tsvm_tensor *out;
    TSVM_TRY(tsvm_create_like(call, &out));
    return return_drawn(call, out, 0, 1);
}

/* The first argument where the schema writes it, and else a new tensor like it. */
static tsvm_status *self_or_new(tsvm_op_call *call, tsvm_memory_format format, tsvm_tensor **out) {
    *out = tsvm_arg_tensor(call, 0);
    return call->op->written ? NULL : tsvm_empty_like_in(call, *out, (*out)->dtype, format, out);
}

/* A tensor, one or two parameters, and a generator. */
static tsvm_status *op_over_self(tsvm_op_call *call) {
    tsvm_tensor *out;
    TSVM_TRY(self_or_new(call,
                         call->op->variant == TSVM_RANDOM_BERNOULLI ? TSVM_FORMAT_CONTIGUOUS
                                                                    : TSVM_FORMAT_PRESERVE,
                         &out));
    return return_drawn(call, out, tsvm_arg_float(call, 1), tsvm_arg_float_or(call, 2, 1));
}

static tsvm_status *op_normal_sized(tsvm_op_call *call) {
    tsvm_tensor *out;
    TSVM_TRY(tsvm_create_sized(call, 2, NULL, TSVM_FLOAT32, &out));
    return return_drawn(call, out, tsvm_arg_float(call, 0), tsvm_arg_float(call, 1));
}

/* Waits for the device. */
static tsvm_status *expect_within(tsvm_op_call *call, const tsvm_tensor *x, const char *what,
                                  double low, double high) {
    tsvm_value least, most;
    tsvm_tensor *bound;
    TSVM_TRY(tsvm_expect_floating(x, what));
    if (tsvm_numel(x) == 0)
        return NULL;
    TSVM_TRY(tsvm_amin(call, x, TSVM_ALL_DIMS, false, &bound));
    TSVM_TRY(tsvm_item(call, bound, &least));
    TSVM_TRY(tsvm_amax(call, x, TSVM_ALL_DIMS, false, &bound));
    TSVM_TRY(tsvm_item(call, bound, &most));
    if (least.f >= low && most.f <= high)
        return NULL;
    return tsvm_error(TSVM_ERR_VALUE, "expected %s from %g to %g, but they are from %g to %g", what,
                      low, high, least.f, most.f);
}

static tsvm_status *op_normal(tsvm_op_call *call) {
    const tsvm_tensor *mean = tsvm_arg_optional_tensor(call, 0),
                      *std = tsvm_arg_optional_tensor(call, 1);
    tsvm_ints shape = {0};
    if (mean)
        TSVM_TRY(tsvm_broadcast_with(&shape, mean));
    if (std) {
        TSVM_TRY(tsvm_broadcast_with(&shape, std));
        TSVM_TRY(expect_within(call, std, "standard deviations", 0, INFINITY));
    }
    tsvm_tensor *noise;
    TSVM_TRY(tsvm_empty(call, tsvm_result_dtype(call->args, 2), shape.count, shape.at, &noise));
    TSVM_TRY(tsvm_draw(call, noise, TSVM_RANDOM_NORMAL, 0, std ? 1 : tsvm_arg_float(call, 1)));
    tsvm_value operands[] = {call->args[0], tsvm_of_tensor(noise), call->args[1]};
    return tsvm_return_formula(call, std ? TSVM_MAP_ADD_SCALED : TSVM_MAP_ADD, operands);
}

/* The variant is the position of the probabilities. */
static tsvm_status *op_bernoulli(tsvm_op_call *call) {
    tsvm_tensor *chances = tsvm_arg_tensor(call, call->op->variant), *out, *drawn;
    TSVM_TRY(expect_within(call, chances, "probabilities", 0, 1));
    TSVM_TRY(
        self_or_new(call, call->op->variant ? TSVM_FORMAT_PRESERVE : TSVM_FORMAT_CONTIGUOUS, &out));
    TSVM_TRY(tsvm_expect_no_self_overlap(out));
    TSVM_TRY(tsvm_empty_like(call, out, tsvm_compute_dtype(chances->dtype), &drawn));
    TSVM_TRY(tsvm_draw(call, drawn, TSVM_RANDOM_UNIFORM, 0, 1));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_LT, drawn, chances, &drawn));
    TSVM_TRY(tsvm_copy_into(call, out, drawn));
    return tsvm_return_tensor(call, out);
}

/* The largest whole number up to which the dtype holds them all. */
static int64_t largest_whole(tsvm_dtype dtype) {
    return (INT64_MAX >> (63 - tsvm_dtype_digits(dtype))) + tsvm_dtype_is_floating(dtype);
}

static tsvm_status *return_integers(tsvm_op_call *call, const tsvm_tensor *out, int64_t low,
                                    tsvm_value end) {
    int64_t last = end.kind == TSVM_NONE ? largest_whole(out->dtype) : end.i - 1;
    if (end.kind == TSVM_NONE ? low > last : low >= end.i)
        return tsvm_error(TSVM_ERR_VALUE, "there are no numbers from %" PRId64 " to %" PRId64, low,
                          last);
    TSVM_TRY(tsvm_expect_number_fits(tsvm_of_int(low), out->dtype));
    TSVM_TRY(tsvm_expect_number_fits(tsvm_of_int(last), out->dtype));
    TSVM_TRY(tsvm_draw_integers(call, out, low, (uint64_t)last - (uint64_t)low + 1,
                                call->op->variant == 0));
    return tsvm_return_tensor(call, out);
}

/* In these three the variant is the number of bounds: none, the upper, or both. */
static tsvm_status *return_between(tsvm_op_call *call, const tsvm_tensor *out, int at) {
    int bounds = call->op->variant;
    return return_integers(call, out, bounds == 2 ? tsvm_arg_int(call, at) : 0,
                           bounds > 0 ? call->args[at + bounds - 1] : tsvm_none());
}

static tsvm_status *op_randint(tsvm_op_call *call) {
    tsvm_tensor *out;
    TSVM_TRY(tsvm_create_sized(call, call->op->variant, NULL, TSVM_INT64, &out));
    return return_between(call, out, 0);
}

static tsvm_status *op_randint_like(tsvm_op_call *call) {
    tsvm_tensor *out;
    TSVM_TRY(tsvm_create_like(call, &out));
    return return_between(call, out, 1);
}

static tsvm_status *op_random(tsvm_op_call *call) {
    tsvm_tensor *out;
    TSVM_TRY(self_or_new(call, TSVM_FORMAT_PRESERVE, &out));
    return return_between(call, out, 1);
}

const tsvm_op_def tsvm_random_ops[] = {
    {"aten::rand(SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_sized, TSVM_OP_RANDOM, TSVM_RANDOM_UNIFORM},
    {"aten::rand.generator(SymInt[] size, *, Generator? generator, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_sized, TSVM_OP_RANDOM, TSVM_RANDOM_UNIFORM},
    {"aten::randn(SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_sized, TSVM_OP_RANDOM, TSVM_RANDOM_NORMAL},
    {"aten::randn.generator(SymInt[] size, *, Generator? generator, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_sized, TSVM_OP_RANDOM, TSVM_RANDOM_NORMAL},
    {"aten::rand_like(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor",
     op_like, TSVM_OP_RANDOM | TSVM_OP_ANY_DEVICE, TSVM_RANDOM_UNIFORM},
    {"aten::rand_like.generator(Tensor self, *, Generator? generator, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor",
     op_like, TSVM_OP_RANDOM | TSVM_OP_ANY_DEVICE, TSVM_RANDOM_UNIFORM},
    {"aten::randn_like(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor",
     op_like, TSVM_OP_RANDOM | TSVM_OP_ANY_DEVICE, TSVM_RANDOM_NORMAL},
    {"aten::randn_like.generator(Tensor self, *, Generator? generator, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor",
     op_like, TSVM_OP_RANDOM | TSVM_OP_ANY_DEVICE, TSVM_RANDOM_NORMAL},
    {"aten::uniform(Tensor self, float from=0., float to=1., *, Generator? generator=None) -> Tensor",
     op_over_self, TSVM_OP_RANDOM, TSVM_RANDOM_UNIFORM},
    {"aten::uniform_(Tensor(a!) self, float from=0., float to=1., *, Generator? generator=None) -> Tensor(a!)",
     op_over_self, TSVM_OP_RANDOM, TSVM_RANDOM_UNIFORM},
    {"aten::normal_functional(Tensor self, float mean=0., float std=1., *, Generator? generator=None) -> Tensor",
     op_over_self, TSVM_OP_RANDOM, TSVM_RANDOM_NORMAL},
    {"aten::normal_(Tensor(a!) self, float mean=0., float std=1., *, Generator? generator=None) -> Tensor(a!)",
     op_over_self, TSVM_OP_RANDOM, TSVM_RANDOM_NORMAL},
    {"aten::log_normal(Tensor self, float mean=1., float std=2., *, Generator? generator=None) -> Tensor",
     op_over_self, TSVM_OP_RANDOM, TSVM_RANDOM_LOG_NORMAL},
    {"aten::log_normal_(Tensor(a!) self, float mean=1., float std=2., *, Generator? generator=None) -> Tensor(a!)",
     op_over_self, TSVM_OP_RANDOM, TSVM_RANDOM_LOG_NORMAL},
    {"aten::exponential(Tensor self, float lambd=1., *, Generator? generator=None) -> Tensor",
     op_over_self, TSVM_OP_RANDOM, TSVM_RANDOM_EXPONENTIAL},
    {"aten::exponential_(Tensor(a!) self, float lambd=1., *, Generator? generator=None) -> Tensor(a!)",
     op_over_self, TSVM_OP_RANDOM, TSVM_RANDOM_EXPONENTIAL},
    {"aten::cauchy(Tensor self, float median=0., float sigma=1., *, Generator? generator=None) -> Tensor",
     op_over_self, TSVM_OP_RANDOM, TSVM_RANDOM_CAUCHY},
    {"aten::cauchy_(Tensor(a!) self, float median=0., float sigma=1., *, Generator? generator=None) -> Tensor(a!)",
     op_over_self, TSVM_OP_RANDOM, TSVM_RANDOM_CAUCHY},
    {"aten::geometric(Tensor self, float p, *, Generator? generator=None) -> Tensor", op_over_self,
     TSVM_OP_RANDOM, TSVM_RANDOM_GEOMETRIC},
    {"aten::geometric_(Tensor(a!) self, float p, *, Generator? generator=None) -> Tensor(a!)",
     op_over_self, TSVM_OP_RANDOM, TSVM_RANDOM_GEOMETRIC},
    {"aten::normal.Tensor_float(Tensor mean, float std=1., *, Generator? generator=None) -> Tensor",
     op_normal, TSVM_OP_RANDOM},
    {"aten::normal.float_Tensor(float mean, Tensor std, *, Generator? generator=None) -> Tensor",
     op_normal, TSVM_OP_RANDOM | TSVM_OP_SYNCHRONISES},
    {"aten::normal.Tensor_Tensor(Tensor mean, Tensor std, *, Generator? generator=None) -> Tensor",
     op_normal, TSVM_OP_RANDOM | TSVM_OP_SYNCHRONISES},
    {"aten::normal.float_float(float mean, float std, SymInt[] size, *, Generator? generator=None, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_normal_sized, TSVM_OP_RANDOM, TSVM_RANDOM_NORMAL},
    {"aten::bernoulli(Tensor self, *, Generator? generator=None) -> Tensor", op_bernoulli,
     TSVM_OP_RANDOM | TSVM_OP_SYNCHRONISES},
    {"aten::bernoulli.p(Tensor self, float p, *, Generator? generator=None) -> Tensor",
     op_over_self, TSVM_OP_RANDOM, TSVM_RANDOM_BERNOULLI},
    {"aten::bernoulli.Tensor(Tensor self, Tensor p, *, Generator? generator=None) -> Tensor",
     op_bernoulli, TSVM_OP_RANDOM | TSVM_OP_SYNCHRONISES, 1},
    {"aten::bernoulli_.Tensor(Tensor(a!) self, Tensor p, *, Generator? generator=None) -> Tensor(a!)",
     op_bernoulli, TSVM_OP_RANDOM | TSVM_OP_SYNCHRONISES, 1},
    {"aten::bernoulli_.float(Tensor(a!) self, float p=0.5, *, Generator? generator=None) -> Tensor(a!)",
     op_over_self, TSVM_OP_RANDOM, TSVM_RANDOM_BERNOULLI},
    {"aten::randint(SymInt high, SymInt[] size, *, ScalarType? dtype=4, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_randint, TSVM_OP_RANDOM, 1},
    {"aten::randint.generator(SymInt high, SymInt[] size, *, Generator? generator, ScalarType? dtype=4, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_randint, TSVM_OP_RANDOM, 1},
    {"aten::randint.low(SymInt low, SymInt high, SymInt[] size, *, ScalarType? dtype=4, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_randint, TSVM_OP_RANDOM, 2},
    {"aten::randint.low_generator(SymInt low, SymInt high, SymInt[] size, *, Generator? generator, ScalarType? dtype=4, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_randint, TSVM_OP_RANDOM, 2},
    {"aten::randint_like(Tensor self, SymInt high, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor",
     op_randint_like, TSVM_OP_RANDOM | TSVM_OP_ANY_DEVICE, 1},
    {"aten::randint_like.low_dtype(Tensor self, SymInt low, SymInt high, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor",
     op_randint_like, TSVM_OP_RANDOM | TSVM_OP_ANY_DEVICE, 2},
    {"aten::randint_like.generator(Tensor self, SymInt high, *, Generator? generator, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor",
     op_randint_like, TSVM_OP_RANDOM | TSVM_OP_ANY_DEVICE, 1},
    {"aten::randint_like.low_generator_dtype(Tensor self, SymInt low, SymInt high, *, Generator? generator, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor",
     op_randint_like, TSVM_OP_RANDOM | TSVM_OP_ANY_DEVICE, 2},
    {"aten::random.from(Tensor self, int from, int? to, *, Generator? generator=None) -> Tensor",
     op_random, TSVM_OP_RANDOM, 2},
    {"aten::random.to(Tensor self, int to, *, Generator? generator=None) -> Tensor", op_random,
     TSVM_OP_RANDOM, 1},
    {"aten::random(Tensor self, *, Generator? generator=None) -> Tensor", op_random,
     TSVM_OP_RANDOM},
    {"aten::random_.from(Tensor(a!) self, int from, int? to, *, Generator? generator=None) -> Tensor(a!)",
     op_random, TSVM_OP_RANDOM, 2},
    {"aten::random_.to(Tensor(a!) self, int to, *, Generator? generator=None) -> Tensor(a!)",
     op_random, TSVM_OP_RANDOM, 1},
    {"aten::random_(Tensor(a!) self, *, Generator? generator=None) -> Tensor(a!)", op_random,
     TSVM_OP_RANDOM},
    {0},
};

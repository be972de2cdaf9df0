/* Packing and padding batches of sequences. Lengths and batch sizes live on the host. */
#include "ops/library/nn/sequences.h"

#include "ops/tensor/copy.h"
#include "ops/tensor/views.h"
#include "vm/value/containers.h"

/* Gives the numbers on the host, and their sum. */
static tsvm_status *read_descending(tsvm_op_call *call, const tsvm_tensor *vector, const char *what,
                                    int64_t most, const int64_t **out, int64_t *sum) {
    tsvm_tensor *on_host;
    int64_t *numbers;
    TSVM_TRY(tsvm_expect_rank(vector, what, 1, 1));
    TSVM_TRY(tsvm_expect_dtype(vector, what, TSVM_INT64));
    if (vector->size[0] == 0)
        return tsvm_error(TSVM_ERR_SHAPE, "expected %s not to be empty", what);
    TSVM_TRY(tsvm_to_device(call, vector, (tsvm_device){0}, &on_host));
    TSVM_TRY(tsvm_scratch(call->exec, vector->size[0], sizeof *numbers, &numbers));
    *sum = 0;
    for (int64_t i = 0; i < vector->size[0]; i++) {
        numbers[i] = ((const int64_t *)tsvm_data(on_host))[i * on_host->stride[0]];
        if (numbers[i] < 1 || numbers[i] > most || __builtin_add_overflow(*sum, numbers[i], sum))
            return tsvm_error(TSVM_ERR_VALUE,
                              "expected %s in decreasing order, with item %" PRId64
                              " from 1 to %" PRId64 ", but got %" PRId64,
                              what, i, most, numbers[i]);
        most = numbers[i];
    }
    *out = numbers;
    return NULL;
}

tsvm_status *tsvm_read_batch_sizes(tsvm_op_call *call, const tsvm_tensor *sizes,
                                   const tsvm_tensor *data, const int64_t **out) {
    int64_t sum;
    TSVM_TRY(tsvm_expect_rank(data, "data", 1, TSVM_MAX_RANK - 1));
    TSVM_TRY(read_descending(call, sizes, "batch_sizes", data->size[0], out, &sum));
    if (sum != data->size[0])
        return tsvm_error(TSVM_ERR_SHAPE,
                          "expected batch_sizes that add up to %" PRId64 ", but got %" PRId64,
                          data->size[0], sum);
    return NULL;
}

/* How many of the numbers exceed 0, 1, 2 and so on, which turns lengths into batch sizes and back.
 * The result is on the host. */
static tsvm_status *conjugate(tsvm_op_call *call, const int64_t *numbers, int64_t count,
                              tsvm_tensor **out) {
    TSVM_TRY(tsvm_empty_on_host(call, TSVM_INT64, 1, numbers, out));
    int64_t *exceeding = tsvm_data(*out);
    for (int64_t level = 0; level < numbers[0]; level++) {
        while (numbers[count - 1] <= level)
            count--;
        exceeding[level] = count;
    }
    return NULL;
}

/* Copies between [step, sequence, ...] and packed rows, a run of equal batch sizes at a time. */
static tsvm_status *copy_steps(tsvm_op_call *call, const tsvm_tensor *padded,
                               const tsvm_tensor *packed, const int64_t *batch_sizes, int64_t steps,
                               bool packing) {
    for (int64_t step = 0, row = 0, run; step < steps; step += run) {
        int64_t batch = batch_sizes[step];
        for (run = 1; step + run < steps && batch_sizes[step + run] == batch;)
            run++;
        size_t mark = tsvm_exec_mark(call->exec);
        tsvm_tensor *block, *rows;
        TSVM_TRY(tsvm_narrow(call, padded, 0, step, run, &block));
        TSVM_TRY(tsvm_narrow(call, block, 1, 0, batch, &block));
        TSVM_TRY(tsvm_narrow(call, packed, 0, row, run * batch, &rows));
        TSVM_TRY(tsvm_reshape(call, rows, block->rank, block->size, &rows));
        TSVM_TRY(packing ? tsvm_copy_into(call, rows, block) : tsvm_copy_into(call, block, rows));
        tsvm_exec_release_to(call->exec, mark);
        row += run * batch;
    }
    return NULL;
}

static tsvm_status *op_pack_padded_sequence(tsvm_op_call *call) {
    tsvm_tensor *padded = tsvm_arg_tensor(call, 0), *packed, *batch_sizes;
    const int64_t *lengths;
    int64_t size[TSVM_MAX_RANK];
    call->device = tsvm_device_of(padded);
    TSVM_TRY(tsvm_expect_rank(padded, "input", 2, TSVM_MAX_RANK));
    if (tsvm_arg_bool(call, 2))
        TSVM_TRY(tsvm_transpose(call, padded, 0, 1, &padded));
    TSVM_TRY(tsvm_expect_sizes(tsvm_arg_tensor(call, 1), "lengths", 1, padded->size + 1));
    memcpy(size, padded->size + 1, (padded->rank - 1) * sizeof *size);
    TSVM_TRY(read_descending(call, tsvm_arg_tensor(call, 1), "lengths", padded->size[0], &lengths,
                             size));
    TSVM_TRY(conjugate(call, lengths, padded->size[1], &batch_sizes));
    TSVM_TRY(tsvm_empty(call, padded->dtype, padded->rank - 1, size, &packed));
    TSVM_TRY(copy_steps(call, padded, packed, tsvm_data(batch_sizes), lengths[0], true));
    TSVM_TRY(tsvm_return_tensor(call, packed));
    return tsvm_return_tensor(call, batch_sizes);
}

static tsvm_status *op_pad_packed_sequence(tsvm_op_call *call) {
    tsvm_tensor *packed = tsvm_arg_tensor(call, 0), *padded, *lengths;
    const int64_t *batch_sizes;
    call->device = tsvm_device_of(packed);
    TSVM_TRY(tsvm_read_batch_sizes(call, tsvm_arg_tensor(call, 1), packed, &batch_sizes));
    int64_t steps = tsvm_arg_tensor(call, 1)->size[0], total = tsvm_arg_int(call, 4);
    if (total > 0 && total < steps)
        return tsvm_error(TSVM_ERR_VALUE,
                          "expected a total_length of at least %" PRId64 ", but got %" PRId64,
                          steps, total);
    int64_t size[TSVM_MAX_RANK] = {tsvm_max(total, steps), batch_sizes[0]};
    memcpy(size + 2, packed->size + 1, (packed->rank - 1) * sizeof *size);
    TSVM_TRY(tsvm_full(call, packed->dtype, packed->rank + 1, size, call->args[3], &padded));
    TSVM_TRY(copy_steps(call, padded, packed, batch_sizes, steps, false));
    TSVM_TRY(conjugate(call, batch_sizes, steps, &lengths));
    if (tsvm_arg_bool(call, 2))
        TSVM_TRY(tsvm_transpose(call, padded, 0, 1, &padded));
    TSVM_TRY(tsvm_return_tensor(call, padded));
    return tsvm_return_tensor(call, lengths);
}

static tsvm_status *op_pad_sequence(tsvm_op_call *call) {
    const tsvm_list *sequences = tsvm_arg_list(call, 0);
    int on_left, batch_dim = tsvm_arg_bool(call, 1) ? 0 : 1;
    TSVM_TRY(tsvm_arg_choice(call, 3, (const char *const[]){"right", "left", NULL}, &on_left));
    if (sequences->count == 0)
        return tsvm_error(TSVM_ERR_VALUE, "expected at least one sequence");
    int64_t longest = 0, size[TSVM_MAX_RANK];
    for (size_t i = 0; i < sequences->count; i++) {
        TSVM_TRY(
            tsvm_expect_rank(sequences->items[i].tensor, "each sequence", 1, TSVM_MAX_RANK - 1));
        longest = tsvm_max(longest, sequences->items[i].tensor->size[0]);
    }
    const tsvm_tensor *first = sequences->items[0].tensor;
    memcpy(size + 1, first->size, first->rank * sizeof *size);
    size[batch_dim] = (int64_t)sequences->count;
    size[!batch_dim] = longest;
    tsvm_tensor *padded, *place;
    TSVM_TRY(tsvm_full(call, first->dtype, first->rank + 1, size, call->args[2], &padded));
    for (size_t i = 0; i < sequences->count; i++) {
        const tsvm_tensor *sequence = sequences->items[i].tensor;
        int64_t length = sequence->size[0];
        TSVM_TRY(tsvm_select(call, padded, batch_dim, (int64_t)i, &place));
        TSVM_TRY(tsvm_narrow(call, place, 0, on_left ? longest - length : 0, length, &place));
        TSVM_TRY(tsvm_copy_into(call, place, sequence));
    }
    return tsvm_return_tensor(call, padded);
}

const tsvm_op_def tsvm_sequence_ops[] = {
    {"aten::_pack_padded_sequence(Tensor input, Tensor lengths @host, bool batch_first) -> (Tensor, Tensor)",
     op_pack_padded_sequence, TSVM_OP_ANY_DEVICE},
    {"aten::_pad_packed_sequence(Tensor data, Tensor batch_sizes @host, bool batch_first, Scalar padding_value, int total_length) -> (Tensor, Tensor)",
     op_pad_packed_sequence, TSVM_OP_ANY_DEVICE},
    {"aten::pad_sequence(Tensor[] sequences, bool batch_first=False, float padding_value=0., str padding_side=\"right\") -> Tensor",
     op_pad_sequence},
    {0},
};

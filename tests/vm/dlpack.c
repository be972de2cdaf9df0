/* DLPack, in and out. */
#include "vm/api/dlpack.h"

#include "tests/support/check.h"

typedef struct DLManagedTensorVersioned managed;

static void count_deletion(managed *self) {
    ++*(int *)((tsvm_dl_tensor *)self)->owner;
}

/* Reads the 2 by 2 numbers that start at the second, column by column. */
static tsvm_dl_tensor foreign(float *numbers, int *deletions) {
    static int64_t sizes[] = {2, 2}, strides[] = {1, 2};
    return (tsvm_dl_tensor){
        1, 0,     deletions, count_deletion, 0, numbers, TSVM_DL_CPU, 0, 2, TSVM_DL_FLOAT, 32,
        1, sizes, strides,   sizeof(float)};
}

Test(dlpack, memory_lasts_until_the_last_borrower_lets_go) {
    float numbers[] = {0, 1, 2, 3, 4}, read[4];
    int deletions = 0;
    tsvm_dl_tensor given = foreign(numbers, &deletions);
    tsvm_value *value;
    managed *lent;
    OK(tsvm_value_from_dlpack(NULL, (managed *)&given, &value));
    OK(tsvm_value_read(value, TSVM_FLOAT32, read, 4));
    cr_assert_arr_eq(read, ((float[]){1, 3, 2, 4}), sizeof read);
    OK(tsvm_value_to_dlpack(value, &lent));
    tsvm_value_free(value);
    tsvm_dl_tensor *again = (tsvm_dl_tensor *)lent;
    cr_assert(deletions == 0 && again->data == numbers + 1 && again->strides[1] == 2);
    again->deleter(lent);
    cr_assert_eq(deletions, 1);
}

Test(dlpack, every_dtype_comes_back) {
    for (tsvm_dtype dtype = 0; dtype <= TSVM_BFLOAT16; dtype++) {
        if (!tsvm_dtype_name(dtype))
            continue;
        tsvm_value *value, *again;
        managed *lent;
        OK(tsvm_value_new_tensor(dtype, NULL, 0, NULL, &value));
        OK(tsvm_value_to_dlpack(value, &lent));
        OK(tsvm_value_from_dlpack(NULL, lent, &again));
        cr_assert(tsvm_value_dtype(again) == dtype &&
                  tsvm_value_data(again) == tsvm_value_data(value));
        tsvm_value_free(value);
        tsvm_value_free(again);
    }
}

Test(dlpack, what_is_read_only_is_copied) {
    float numbers[] = {0, 1, 2, 3, 4};
    int deletions = 0;
    tsvm_dl_tensor given = foreign(numbers, &deletions);
    given.flags = TSVM_DL_READ_ONLY;
    tsvm_value *value;
    OK(tsvm_value_from_dlpack(NULL, (managed *)&given, &value));
    numbers[1] = 9;
    cr_assert(deletions == 1 && *(float *)tsvm_value_data(value) == 1);
    tsvm_value_free(value);
}

Test(dlpack, a_refused_tensor_stays_the_callers) {
    float numbers[5];
    int deletions = 0;
    tsvm_dl_tensor given = foreign(numbers, &deletions);
    tsvm_value *value;
    given.device_kind = TSVM_DL_CUDA;
    FAILS(tsvm_value_from_dlpack(NULL, (managed *)&given, &value), TSVM_ERR_ARGUMENT, "context");
    given.device_kind = 7;
    FAILS(tsvm_value_from_dlpack(NULL, (managed *)&given, &value), TSVM_ERR_DEVICE, "type 7");
    given.type_code = TSVM_DL_UINT;
    FAILS(tsvm_value_from_dlpack(NULL, (managed *)&given, &value), TSVM_ERR_UNSUPPORTED, "32 bits");
    given.major_version = 2;
    FAILS(tsvm_value_from_dlpack(NULL, (managed *)&given, &value), TSVM_ERR_UNSUPPORTED, "got 2");
    cr_assert(deletions == 0 && !value);
}

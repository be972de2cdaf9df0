/* DLPack, in and out. */
#include "vm/api/dlpack.h"

#include "tests/vm/model.h"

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
        if (!tsvm_dtype_name(dtype) || (dtype >= TSVM_QINT8 && dtype <= TSVM_QINT32))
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
    given.type_code = TSVM_DL_BFLOAT;
    FAILS(tsvm_value_from_dlpack(NULL, (managed *)&given, &value), TSVM_ERR_UNSUPPORTED, "32 bits");
    given.major_version = 2;
    FAILS(tsvm_value_from_dlpack(NULL, (managed *)&given, &value), TSVM_ERR_UNSUPPORTED, "got 2");
    cr_assert(deletions == 0 && !value);
}

static tsvm_status *borrow_argument(void *loan, tsvm_custom_call *call,
                                    const tsvm_value *const *args, size_t count, tsvm_value **out) {
    (void)call, (void)count;
    tsvm_status *failure = tsvm_value_to_dlpack(args[0], loan);
    if (failure)
        return failure;
    *(float *)(*(tsvm_dl_tensor **)loan)->data += 1;
    return tsvm_value_clone(args[0], out);
}

Test(dlpack, a_weight_is_lent_as_a_copy_that_outlives_its_module) {
    script_model lender = {
        .attributes = "w : Tensor",
        .setup = "self.w = torch.ones([1])",
        .forward = "return ops.my.borrow(self.w)",
    };
    managed *lent;
    tsvm_loader *loader;
    OK(tsvm_loader_new(&loader));
    OK(tsvm_loader_add_operator(loader, "my::borrow(Tensor x) -> Tensor", borrow_argument, &lent));
    open_the_model(loader, lender, NULL);
    tsvm_loader_free(loader);
    cr_assert_str_eq(shown_result("forward", NULL, NULL), "float32[1]{1.}");
    close_the_model();
    tsvm_dl_tensor *tensor = (tsvm_dl_tensor *)lent;
    cr_assert_eq(*(float *)tensor->data, 2);
    tensor->deleter(lent);
}

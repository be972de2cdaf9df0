/* Every recorded fixture gives PyTorch's answers, however it is compiled. */
#include "tests/support/recorded.h"

#include <criterion/criterion.h>

#include "tests/support/check.h"
#include "vm/value/tensor.h"

Test(recorded, optimised) {
    cr_assert_gt(recorded_for_each(recorded_replay, NULL), 0);
}

Test(recorded, unoptimised_on_portable_kernels) {
    const char *const options[] = {"optimise=false", "isa=portable", NULL};
    cr_assert_gt(recorded_for_each(recorded_replay, options), 0);
}

static bool passes(tsvm_dtype dtype, double got, double want) {
    tsvm_value values[2];
    for (int i = 0; i < 2; i++) {
        tsvm_tensor *tensor;
        OK(tsvm_tensor_new(dtype, 0, NULL, NULL, &tensor));
        tsvm_element_store(dtype, tsvm_data(tensor), tsvm_of_float(i ? want : got));
        values[i] = tsvm_of_tensor(tensor);
    }
    bool same = !value_difference(&values[0], &values[1], false);
    tsvm_release(values[0]);
    tsvm_release(values[1]);
    return same;
}

Test(recorded, tolerances_suit_their_dtypes) {
    cr_expect(passes(TSVM_FLOAT64, 0.1 + 0.2, 0.3));
    cr_expect(!passes(TSVM_FLOAT64, (float)0.3, 0.3));
    const tsvm_dtype narrow[] = {TSVM_FLOAT16, TSVM_BFLOAT16};
    for (size_t i = 0; i < TSVM_COUNT_OF(narrow); i++) {
        cr_expect(!passes(narrow[i], 0, 1e-6));
        cr_expect(!passes(narrow[i], 1.05, 1));
    }
}

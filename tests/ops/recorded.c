/* Every recorded fixture gives PyTorch's answers, however it is compiled. */
#include "tests/support/recorded.h"

#include <criterion/criterion.h>

Test(recorded, optimised) {
    cr_assert_gt(recorded_for_each(recorded_replay, NULL), 0);
}

Test(recorded, unoptimised_on_portable_kernels) {
    const char *const options[] = {"optimise=false", "isa=portable", NULL};
    cr_assert_gt(recorded_for_each(recorded_replay, options), 0);
}

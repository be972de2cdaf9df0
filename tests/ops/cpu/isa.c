/* Choosing an instruction set by name. */
#include "ops/compute/cpu/isa.h"

#include <criterion/criterion.h>

Test(isa, each_usable_set_is_found_by_its_name) {
    for (int i = 0; i < TSVM_ISA_COUNT; i++) {
        tsvm_isa isa = tsvm_isas[i].features, chosen = ~isa;
        tsvm_status *status = tsvm_isa_choose(tsvm_isa_name(isa), &chosen);
        if (tsvm_isa_is_usable(isa))
            cr_expect(!status && chosen == isa);
        else
            cr_expect_eq(tsvm_status_code(status), TSVM_ERR_UNSUPPORTED);
        tsvm_status_free(status);
    }
}

Test(isa, the_automatic_choice_is_never_the_one_for_tests) {
    tsvm_isa chosen;
    cr_assert(!tsvm_isa_choose("auto", &chosen));
    cr_expect(tsvm_isa_is_usable(chosen) && !(chosen & TSVM_ISA_WIDE));
}

Test(isa, an_unknown_name_is_refused) {
    tsvm_isa chosen;
    tsvm_status *status = tsvm_isa_choose("mmx", &chosen);
    cr_expect_eq(tsvm_status_code(status), TSVM_ERR_ARGUMENT);
    tsvm_status_free(status);
}

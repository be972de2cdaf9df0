/* Tensors in the texts that leave a model by other ways than its result. */
#include "tests/support/script.h"

Test(tensor_text, an_exception_holds_every_element) {
    expect_error("ops.prim.RaiseException(str(torch.arange(600)), \"builtins.ValueError\")",
                 " 598\n 599\n[ CPULongType{600} ]");
}

Test(tensor_text, names_the_cpu) {
    expect_result("return str(torch.full([1], 0.5))", " 0.5000\n[ CPUFloatType{1} ]");
}

/* Which of our codes goes with each of PyTorch's errors, nearly all of which are RuntimeErrors. */
#include <regex.h>

#include "tests/support/check.h"
#include "tests/support/recorded.h"
#include "vm/base/memory.h"

/* The first pattern that matches the message counts. */
static const struct {
    tsvm_code code;
    const char *pattern;
} meanings[] = {
    {TSVM_ERR_RAISED, "AssertionError: |^builtins\\.|^__torch__\\.[A-Za-z0-9_.]*: "},

    {TSVM_ERR_VALUE, "ZeroDivisionError|division by|ValueError: |invalid literal|sto(d|ll)$"},
    {TSVM_ERR_VALUE, "Too few arguments for format|not defined for negative|is an empty sequence"},
    {TSVM_ERR_VALUE,
     "above upper bound|must not be zero|inconsistent with step sign|without overflow"},
    {TSVM_ERR_VALUE, "could not be completed|single memory location|duplicate dims"},
    {TSVM_ERR_VALUE, "input matrix is singular|Duplicate dim|invalid Poisson rate|Pivots given to"},
    {TSVM_ERR_VALUE, "Expected out tensor to have dtype|Expected total_length|must be sorted"},
    {TSVM_ERR_VALUE, "Invalid number of data points|should be between|non-positive values"},
    {TSVM_ERR_VALUE, "bicubic interpolation only|maximum size for tensor at|stft\\(torch"},

    {TSVM_ERR_INDEX, "out of (range|bounds|DATA)|KeyError|pop from empty|invalid max index"},
    {TSVM_ERR_INDEX, "but tensor has no dimensions|does not have a field|basic_string::at"},
    {TSVM_ERR_INDEX, "exceeds dimension size"},

    {TSVM_ERR_TYPE, "not implemented for '|bool tensor is not supported|must match for tolist"},
    {TSVM_ERR_TYPE, "can't be cast to|used as indices must be|qscheme\\(\\) == "},

    {TSVM_ERR_SHAPE, "[Ss]izes? (of tensor|should be|is too small|can't be|is not compatible)"},
    {TSVM_ERR_SHAPE, "expanded size|non-zero size|equal size|size must be non-negative"},
    {TSVM_ERR_SHAPE, "more than one value is ambiguous|elements cannot be converted to Scalar"},
    {TSVM_ERR_SHAPE,
     "umber of dimensions|sequence of length|smaller than kernel size|square matrices"},
    {TSVM_ERR_SHAPE,
     "length must be non-negative|numel: integer|can be inferred|invalid for input of size"},
    {TSVM_ERR_SHAPE,
     "to sum exactly|dimensions must match|could not construct a memory descriptor"},
};

tsvm_code code_of_pytorch_error(const char *message) {
    for (size_t i = 0; i < TSVM_COUNT_OF(meanings); i++) {
        regex_t pattern;
        cr_assert_eq(regcomp(&pattern, meanings[i].pattern, REG_EXTENDED | REG_NOSUB), 0);
        bool matches = regexec(&pattern, message, 0, NULL, 0) == 0;
        regfree(&pattern);
        if (matches)
            return meanings[i].code;
    }
    return TSVM_OK;
}

/* The reasons for which whole groups of operators are left out. */
#include "loader/frontend/missing.h"

tsvm_status *tsvm_missing_operator(tsvm_name name) {
    static const char files[] = "tsvm never lets a model touch files";
    static const char network[] = "tsvm never lets a model reach other processes";
    static const char python[] = "it calls Python code that the file does not hold";
    /* A pattern that ends in '*' is a prefix. */
    static const struct {
        const char *pattern, *reason;
    } reasons[] = {
        {"aten::save", files},
        {"aten::from_file", files},
        {"debugprims::load_tensor", files},
        {"prim::rpc_*", network},
        {"c10d*", network},
        {"_c10d_functional*", network},
        {"_dtensor::*", network},
        {"symm_mem::*", network},
        {"prim::PythonOp", python},
        {"prim::IgnoredPythonOp", python},
    };
    for (size_t at = 0; at < TSVM_COUNT_OF(reasons); at++) {
        const char *pattern = reasons[at].pattern;
        size_t length = strcspn(pattern, "*");
        if ((pattern[length] ? name.length >= length : name.length == length) &&
            memcmp(name.bytes, pattern, length) == 0)
            return tsvm_error(TSVM_ERR_UNSUPPORTED, "%.*s is not supported: %s",
                              TSVM_SHOW_NAME(name), reasons[at].reason);
    }
    return tsvm_error(TSVM_ERR_UNSUPPORTED, "%.*s is not supported", TSVM_SHOW_NAME(name));
}

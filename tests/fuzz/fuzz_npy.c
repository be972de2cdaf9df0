/* The input is a .npy file. What it gives must survive being written and read again. */
#include <stdlib.h>
#include <string.h>

#include "tests/fuzz/harness.h"
#include "tools/runmodel/formats/npy.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tsvm_value *tensor, *again;
    if (!accepted(npy_decode(data, size, &tensor)))
        return 0;
    buffer written;
    must(npy_encode(tensor, &written));
    must(npy_decode(written.bytes, written.size, &again));
    size_t bytes = tsvm_value_count(tensor) * tsvm_dtype_size(tsvm_value_dtype(tensor));
    if (bytes > 0 && memcmp(tsvm_value_data(tensor), tsvm_value_data(again), bytes) != 0)
        abort();
    free(written.bytes);
    tsvm_value_free(again);
    tsvm_value_free(tensor);
    return 0;
}

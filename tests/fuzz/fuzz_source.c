/* The input is a TorchScript archive laid out so that mutations reach its source and its state: see
 * exercise_records. */
#include "tests/fuzz/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    exercise_records(data, size);
    return 0;
}

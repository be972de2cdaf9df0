/* Stands in for libFuzzer in an ordinary build. It runs a fuzzer on each file that is named, and on
 * copies of it that are cut short or have one byte changed. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "serialize/file.h"
#include "tests/fuzz/harness.h"
#include "vm/base/map.h"

enum { VARIANTS = 48 };

/* The copy is of the exact size, so that AddressSanitizer sees a read past its end. */
static void run_variant(const tsvm_file *file, uint64_t variant) {
    uint64_t random = tsvm_hash_word(variant * 1000003 + file->size);
    size_t at = random % file->size, size = variant % 8 == 1 ? at + 1 : file->size;
    uint8_t *copy = malloc(size);
    if (!copy)
        abort();
    memcpy(copy, file->bytes, size);
    if (variant > 0)
        copy[at] ^= 1 << (random >> 61);
    LLVMFuzzerTestOneInput(copy, size);
    free(copy);
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        tsvm_file *file;
        fprintf(stderr, "%s\n", argv[i]);
        must(tsvm_file_open(argv[i], &file));
        for (uint64_t variant = 0; variant < VARIANTS && file->size > 0; variant++)
            run_variant(file, variant);
        tsvm_ref_release(file->ref);
    }
    return argc > 1 ? EXIT_SUCCESS : EXIT_FAILURE;
}

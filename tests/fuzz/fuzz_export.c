/* The input is a torch.export archive laid out so that mutations reach its JSON: see
 * exercise_records. */
#include <stdlib.h>
#include <string.h>

#include "tests/fuzz/harness.h"

__attribute__((weak)) size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    exercise_records(data, size);
    return 0;
}

typedef struct {
    size_t start, length;
} span;

/* About the first JSON value that follows a colon, from a random place on. */
static span find_value(const uint8_t *data, size_t size, unsigned *seed) {
    size_t start = (size_t)rand_r(seed) % size;
    while (start < size && data[start++] != ':') {
    }
    size_t end = start;
    bool quoted = false;
    for (int depth = 0; end < size; end++) {
        uint8_t byte = data[end];
        if (byte == '\\' && end + 1 < size)
            end++;
        quoted ^= byte == '"';
        depth += quoted ? 0 : (byte == '{' || byte == '[') - (byte == '}' || byte == ']');
        if (depth < 0 || (depth == 0 && !quoted && byte == ','))
            break;
    }
    return (span){start, end - start};
}

static bool has_same_key(const uint8_t *data, span a, span b) {
    enum { COMPARED = 6 };
    return a.start >= COMPARED && b.start >= COMPARED &&
           memcmp(data + a.start - COMPARED, data + b.start - COMPARED, COMPARED) == 0;
}

/* Most changes to bytes only break the syntax. So mostly one value replaces another, and mostly one
 * of the same key. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
    if (size == 0 || seed % 4 == 0)
        return LLVMFuzzerMutate(data, size, most);
    int tries = seed % 4 == 1 ? 0 : 200;
    span old = find_value(data, size, &seed), new = find_value(data, size, &seed);
    while (tries-- > 0 && !has_same_key(data, old, new))
        new = find_value(data, size, &seed);
    uint8_t copy[4096];
    if (new.length > sizeof copy || size - old.length + new.length > most)
        return LLVMFuzzerMutate(data, size, most);
    memcpy(copy, data + new.start, new.length);
    memmove(data + old.start + new.length, data + old.start + old.length,
            size - old.start - old.length);
    memcpy(data + old.start, copy, new.length);
    return size - old.length + new.length;
}

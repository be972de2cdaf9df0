/* The fast checksum against zlib's. */
#include "serialize/crc32.h"

#include <zlib.h>

#include "tests/support/check.h"
#include "vm/base/map.h"

Test(crc32, equals_zlib_at_every_length_alignment_and_start) {
    uint8_t bytes[700];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)tsvm_hash_word(i);
    for (size_t size = 0; size + 16 <= sizeof bytes; size++) {
        uint32_t start = size % 3 ? (uint32_t)tsvm_hash_word(size) : 0;
        const uint8_t *at = bytes + size % 13;
        cr_assert_eq(tsvm_crc32(start, at, size), crc32(start, at, (uInt)size), "%zu bytes", size);
    }
}

/* Raw deflate streams, through zlib with tsvm's allocator. */
#include "serialize/deflate.h"

#define ZLIB_CONST
#include <zlib.h>

#include "serialize/limits.h"

enum { RAW_STREAM = -MAX_WBITS, MEMORY_LEVEL = 8, LARGEST_STEP = 1 << 30 };

/* zlib sees only that memory is lacking, so the reason is kept in `failure`. */
static voidpf allocate(voidpf failure, uInt count, uInt size) {
    void *block = NULL;
    tsvm_status *status = tsvm_alloc((size_t)count * size, &block), **kept = failure;
    if (!status)
        return block;
    tsvm_status_free(*kept);
    *kept = status;
    return NULL;
}

static void release(voidpf failure, voidpf block) {
    (void)failure;
    tsvm_free(block);
}

/* zlib counts in 32 bits, so a large buffer is handed over in steps. */
static void refill(uInt *available, size_t *left) {
    if (*available == 0) {
        *available = *left < LARGEST_STEP ? (uInt)*left : LARGEST_STEP;
        *left -= *available;
    }
}

tsvm_status *tsvm_check_inflated_size(uint64_t inflated, size_t file_size) {
    uint64_t most = TSVM_MAX_INFLATED + (uint64_t)file_size * TSVM_MAX_INFLATION;
    if (inflated <= most)
        return NULL;
    return tsvm_error(TSVM_ERR_LIMIT,
                      "a file of %zu bytes may inflate to %" PRIu64 " at most, but this one "
                      "claims %" PRIu64 " or more; store it without compression",
                      file_size, most, inflated);
}

tsvm_status *tsvm_inflate(const void *source, size_t source_size, void *target,
                          size_t target_size) {
    tsvm_status *failure = NULL;
    z_stream stream = {.next_in = source,
                       .next_out = target,
                       .zalloc = allocate,
                       .zfree = release,
                       .opaque = &failure};
    size_t capacity = target_size;
    int result = inflateInit2(&stream, RAW_STREAM);
    while (result == Z_OK) {
        refill(&stream.avail_in, &source_size);
        refill(&stream.avail_out, &capacity);
        result = inflate(&stream, source_size == 0 && capacity == 0 ? Z_FINISH : Z_NO_FLUSH);
    }
    inflateEnd(&stream);
    if (failure || (result == Z_STREAM_END && stream.total_out == target_size))
        return failure;
    return tsvm_error(TSVM_ERR_FORMAT, "damaged: expected a deflate stream of %zu bytes",
                      target_size);
}

tsvm_status *tsvm_deflate(const void *source, size_t size, tsvm_text *out) {
    tsvm_status *failure = NULL;
    z_stream stream = {.next_in = source, .zalloc = allocate, .zfree = release, .opaque = &failure};
    int result = deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, RAW_STREAM, MEMORY_LEVEL,
                              Z_DEFAULT_STRATEGY);
    while (result == Z_OK && !out->failure) {
        Bytef piece[16384];
        refill(&stream.avail_in, &size);
        stream.next_out = piece;
        stream.avail_out = sizeof piece;
        result = deflate(&stream, size == 0 ? Z_FINISH : Z_NO_FLUSH);
        tsvm_text_add(out, piece, sizeof piece - stream.avail_out);
    }
    deflateEnd(&stream);
    TSVM_TRY(failure);
    TSVM_TRY(tsvm_text_check(out));
    return result == Z_STREAM_END ? NULL : tsvm_error(TSVM_ERR_INTERNAL, "zlib gave %d", result);
}

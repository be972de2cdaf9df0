/* BMP files, through stb_image, of which only that decoder is compiled in. */
#include <string.h>

#include "tools/image/picture.h"

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_ONLY_BMP
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_FAILURE_USERMSG
#ifdef __clang_analyzer__
#undef STB_IMAGE_IMPLEMENTATION
#undef STB_IMAGE_STATIC
#endif
#pragma GCC diagnostic ignored "-Wunused-function"
#include <stb/stb_image.h>

/* stb_image reads zeros past the end, and says nothing of it. */
typedef struct {
    buffer rest;
    bool overrun;
} source;

static size_t advance(source *file, int wanted) {
    size_t size = (size_t)wanted < file->rest.size ? (size_t)wanted : file->rest.size;
    file->rest = (buffer){(char *)file->rest.bytes + size, file->rest.size - size};
    return size;
}

static int read_bytes(void *user, char *target, int wanted) {
    source *file = user;
    const void *bytes = file->rest.bytes;
    size_t size = advance(file, wanted);
    memcpy(target, bytes, size);
    file->overrun |= size == 0;
    return (int)size;
}

static void skip_bytes(void *user, int count) {
    advance(user, count);
}

static int is_at_end(void *user) {
    return ((source *)user)->rest.size == 0;
}

/* Text may start with BM too, but has no zeros where the header's size stands. */
bool is_bmp(buffer content) {
    return starts_with(content, "BM") && content.size >= 18 &&
           memcmp((char *)content.bytes + 15, "\0\0\0", 3) == 0;
}

tsvm_status *bmp_decode(buffer content, colours wanted, picture *out) {
    (void)wanted;
    static const stbi_io_callbacks io = {read_bytes, skip_bytes, is_at_end};
    int width, height, channels;
    source file = {content};
    /* A header that promises more pixels than the file has bits is refused before any work. */
    file.overrun = stbi_info_from_callbacks(&io, &(source){content}, &width, &height, &channels) &&
                   (uint64_t)llabs((int64_t)width * height) / 8 > content.size;
    void *samples =
        file.overrun ? NULL : stbi_load_from_callbacks(&io, &file, &width, &height, &channels, 4);
    *out = (picture){.channels = 4, .samples = samples};
    if (file.overrun)
        return failure(TSVM_ERR_FORMAT, "the BMP file is truncated");
    if (!samples || width < 1 || height < 1)
        return failure(TSVM_ERR_FORMAT, "cannot read the BMP file: %s",
                       samples ? "it has no pixels" : stbi_failure_reason());
    out->width = width;
    out->height = height;
    return NULL;
}

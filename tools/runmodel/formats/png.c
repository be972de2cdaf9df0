/* PNG files, through libpng. */
#include <png.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include "tools/runmodel/formats/formats.h"
#include "tools/runmodel/formats/library.h"

#define FUNCTIONS(X)                                                                               \
    X(png_create_read_struct)                                                                      \
    X(png_create_info_struct)                                                                      \
    X(png_destroy_read_struct)                                                                     \
    X(png_set_read_fn)                                                                             \
    X(png_read_info)                                                                               \
    X(png_get_image_width)                                                                         \
    X(png_get_image_height)                                                                        \
    X(png_get_bit_depth)                                                                           \
    X(png_set_expand)                                                                              \
    X(png_set_gray_to_rgb)                                                                         \
    X(png_set_add_alpha)                                                                           \
    X(png_set_swap)                                                                                \
    X(png_set_interlace_handling)                                                                  \
    X(png_read_update_info)                                                                        \
    X(png_read_row)                                                                                \
    X(png_read_end)                                                                                \
    X(png_get_eXIf_1)                                                                              \
    X(png_image_write_to_memory)
DEFINE_LIBRARY(FUNCTIONS)

typedef struct {
    library lib;
    png_structp png;
    png_infop info;
    buffer rest;
    tsvm_status *status;
    jmp_buf escape;
} decoder;

/* libpng's callbacks would need its functions to find their own state. */
static _Thread_local decoder *current;

static void fail(png_structp png, const char *message) {
    (void)png;
    current->status = failure(TSVM_ERR_FORMAT, "the PNG file is damaged: %s", message);
    longjmp(current->escape, 1);
}

static void ignore_warning(png_structp png, const char *message) {
    (void)png, (void)message;
}

static void read_bytes(png_structp png, png_bytep target, size_t size) {
    buffer *rest = &current->rest;
    if (size > rest->size)
        fail(png, "it is truncated");
    memcpy(target, rest->bytes, size);
    *rest = (buffer){(char *)rest->bytes + size, rest->size - size};
}

static tsvm_status *read_picture(decoder *d, picture *out) {
    const library *lib = &d->lib;
    d->png = lib->png_create_read_struct(PNG_LIBPNG_VER_STRING, NULL, fail, ignore_warning);
    if (!d->png || !(d->info = lib->png_create_info_struct(d->png)))
        return out_of_memory();
    lib->png_set_read_fn(d->png, NULL, read_bytes);
    lib->png_read_info(d->png, d->info);
    *out = (picture){lib->png_get_image_width(d->png, d->info),
                     lib->png_get_image_height(d->png, d->info), .channels = 4,
                     .deep = lib->png_get_bit_depth(d->png, d->info) == 16};
    TRY(picture_allocate(out));
    lib->png_set_expand(d->png);
    lib->png_set_gray_to_rgb(d->png);
    lib->png_set_add_alpha(d->png, 0xFFFF, PNG_FILLER_AFTER);
    lib->png_set_swap(d->png);
    int passes = lib->png_set_interlace_handling(d->png);
    lib->png_read_update_info(d->png, d->info);
    int64_t row_bytes = out->width * out->channels * (out->deep ? 2 : 1);
    for (int64_t y = 0; y < passes * out->height; y++)
        lib->png_read_row(d->png, (png_bytep)out->samples + y % out->height * row_bytes, NULL);
    lib->png_read_end(d->png, d->info);
    png_uint_32 size;
    png_bytep exif;
    if (lib->png_get_eXIf_1(d->png, d->info, &size, &exif))
        out->orientation = exif_orientation(exif, size);
    return NULL;
}

static void read_or_escape(decoder *d, picture *out) {
    if (setjmp(d->escape) == 0)
        d->status = read_picture(d, out);
}

tsvm_status *png_decode(buffer content, picture *out) {
    decoder d = {.rest = content};
    TRY(load_library(&d.lib));
    current = &d;
    read_or_escape(&d, out);
    d.lib.png_destroy_read_struct(&d.png, &d.info, NULL);
    current = NULL;
    return d.status;
}

tsvm_status *png_encode(const picture *image, buffer *out) {
    library lib;
    TRY(load_library(&lib));
    png_image header = {.version = PNG_IMAGE_VERSION,
                        .width = (png_uint_32)image->width,
                        .height = (png_uint_32)image->height,
                        .format = image->channels == 1   ? PNG_FORMAT_GRAY
                                  : image->channels == 3 ? PNG_FORMAT_RGB
                                                         : PNG_FORMAT_RGBA};
    out->size = PNG_IMAGE_PNG_SIZE_MAX(header);
    out->bytes = malloc(out->size);
    if (!out->bytes)
        return out_of_memory();
    return lib.png_image_write_to_memory(&header, out->bytes, &out->size, 0, image->samples, 0,
                                         NULL)
               ? NULL
               : failure(TSVM_ERR_VALUE, "cannot encode the picture: %s", header.message);
}

/* PNG files, through libpng. */
#include <png.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include "tools/runmodel/formats/formats.h"

typedef struct {
    png_structp png;
    png_infop info;
    buffer rest;
    tsvm_status *status;
    jmp_buf escape;
} decoder;

static void fail(png_structp png, const char *message) {
    decoder *d = png_get_error_ptr(png);
    d->status = failure(TSVM_ERR_FORMAT, "the PNG file is damaged: %s", message);
    longjmp(d->escape, 1);
}

static void ignore_warning(png_structp png, const char *message) {
    (void)png, (void)message;
}

static void read_bytes(png_structp png, png_bytep target, size_t size) {
    buffer *rest = png_get_io_ptr(png);
    if (size > rest->size)
        fail(png, "it is truncated");
    memcpy(target, rest->bytes, size);
    *rest = (buffer){(char *)rest->bytes + size, rest->size - size};
}

static tsvm_status *read_picture(decoder *d, picture *out) {
    d->png = png_create_read_struct(PNG_LIBPNG_VER_STRING, d, fail, ignore_warning);
    if (!d->png || !(d->info = png_create_info_struct(d->png)))
        return out_of_memory();
    png_set_read_fn(d->png, &d->rest, read_bytes);
    png_read_info(d->png, d->info);
    *out = (picture){png_get_image_width(d->png, d->info), png_get_image_height(d->png, d->info),
                     .channels = 4, .deep = png_get_bit_depth(d->png, d->info) == 16};
    TRY(picture_allocate(out));
    png_set_expand(d->png);
    png_set_gray_to_rgb(d->png);
    png_set_add_alpha(d->png, 0xFFFF, PNG_FILLER_AFTER);
    png_set_swap(d->png);
    int passes = png_set_interlace_handling(d->png);
    png_read_update_info(d->png, d->info);
    int64_t row_bytes = out->width * out->channels * (out->deep ? 2 : 1);
    for (int64_t y = 0; y < passes * out->height; y++)
        png_read_row(d->png, (png_bytep)out->samples + y % out->height * row_bytes, NULL);
    png_read_end(d->png, d->info);
    png_uint_32 size;
    png_bytep exif;
    if (png_get_eXIf_1(d->png, d->info, &size, &exif))
        out->orientation = exif_orientation(exif, size);
    return NULL;
}

static void read_or_escape(decoder *d, picture *out) {
    if (setjmp(d->escape) == 0)
        d->status = read_picture(d, out);
}

tsvm_status *png_decode(buffer content, picture *out) {
    decoder d = {.rest = content};
    read_or_escape(&d, out);
    png_destroy_read_struct(&d.png, &d.info, NULL);
    return d.status;
}

tsvm_status *png_encode(const picture *image, buffer *out) {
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
    return png_image_write_to_memory(&header, out->bytes, &out->size, 0, image->samples, 0, NULL)
               ? NULL
               : failure(TSVM_ERR_VALUE, "cannot encode the picture: %s", header.message);
}

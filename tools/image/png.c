/* PNG files, through libpng. */
#include <png.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include "tools/image/picture.h"

typedef struct {
    png_structp png;
    png_infop info;
    buffer rest;
    colours wanted;
    tsvm_status *status;
    jmp_buf escape;
} codec;

static void fail(png_structp png, const char *message) {
    codec *d = png_get_error_ptr(png);
    d->status =
        failure(TSVM_ERR_FORMAT, "%s: %s",
                d->rest.bytes ? "the PNG file is damaged" : "cannot write the PNG file", message);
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

/* A palette's indices are what is stored. Only a palette's transparency counts, unless the picture
 * is wanted as it is shown. */
static void choose_colours(const codec *d) {
    int stored = png_get_color_type(d->png, d->info);
    /* torchvision does not widen this with samples of under 8 bits. */
    png_uint_32 opaque = (1U << png_get_bit_depth(d->png, d->info)) - 1;
    png_set_packing(d->png);
    png_set_swap(d->png);
    if (stored == PNG_COLOR_TYPE_GRAY)
        png_set_expand_gray_1_2_4_to_8(d->png);
    if (d->wanted == AS_STORED)
        return;
    if (stored == PNG_COLOR_TYPE_PALETTE || d->wanted == AS_SHOWN)
        png_set_expand(d->png);
    if (d->wanted >= AS_RGB)
        png_set_gray_to_rgb(d->png);
    else if (stored & PNG_COLOR_MASK_COLOR)
        png_set_rgb_to_gray(d->png, PNG_ERROR_ACTION_NONE, 0.2989, 0.587);
    if (d->wanted == AS_GREY || d->wanted == AS_RGB)
        png_set_strip_alpha(d->png);
    else
        png_set_add_alpha(d->png, d->wanted == AS_SHOWN ? 0xFFFF : opaque, PNG_FILLER_AFTER);
}

static tsvm_status *read_picture(codec *d, picture *out) {
    d->png = png_create_read_struct(PNG_LIBPNG_VER_STRING, d, fail, ignore_warning);
    if (!d->png || !(d->info = png_create_info_struct(d->png)))
        return out_of_memory();
    png_set_read_fn(d->png, &d->rest, read_bytes);
    png_read_info(d->png, d->info);
    choose_colours(d);
    int passes = png_set_interlace_handling(d->png);
    png_read_update_info(d->png, d->info);
    *out = (picture){png_get_image_width(d->png, d->info), png_get_image_height(d->png, d->info),
                     png_get_channels(d->png, d->info), png_get_bit_depth(d->png, d->info) == 16};
    TRY(picture_allocate(out));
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

static void read_or_escape(codec *d, picture *out) {
    if (setjmp(d->escape) == 0)
        d->status = read_picture(d, out);
}

tsvm_status *png_decode(buffer content, colours wanted, picture *out) {
    codec d = {.rest = content, .wanted = wanted};
    read_or_escape(&d, out);
    png_destroy_read_struct(&d.png, &d.info, NULL);
    return d.status;
}

static tsvm_status *write_picture(codec *d, const picture *image, int level, FILE *stream) {
    static const int types[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GA, PNG_COLOR_TYPE_RGB,
                                PNG_COLOR_TYPE_RGBA};
    d->png = png_create_write_struct(PNG_LIBPNG_VER_STRING, d, fail, ignore_warning);
    if (!stream || !d->png || !(d->info = png_create_info_struct(d->png)))
        return out_of_memory();
    png_init_io(d->png, stream);
    png_set_IHDR(d->png, d->info, (png_uint_32)image->width, (png_uint_32)image->height, 8,
                 types[image->channels - 1], PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
                 PNG_FILTER_TYPE_DEFAULT);
    png_set_compression_level(d->png, level);
    png_write_info(d->png, d->info);
    for (int64_t y = 0; y < image->height; y++)
        png_write_row(d->png, (png_bytep)image->samples + y * image->width * image->channels);
    png_write_end(d->png, d->info);
    return fflush(stream) == 0 ? NULL : out_of_memory();
}

static void write_or_escape(codec *d, const picture *image, int level, FILE *stream) {
    if (setjmp(d->escape) == 0)
        d->status = write_picture(d, image, level, stream);
}

tsvm_status *png_encode(const picture *image, int64_t setting, buffer *out) {
    if (setting < 0 || setting > 9)
        return failure(TSVM_ERR_VALUE, "expected a compression level from 0 to 9");
    codec d = {0};
    FILE *stream = open_memstream((char **)&out->bytes, &out->size);
    write_or_escape(&d, image, (int)setting, stream);
    png_destroy_write_struct(&d.png, &d.info);
    if (stream)
        (void)fclose(stream);
    return d.status;
}

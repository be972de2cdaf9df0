/* JPEG files, through libjpeg. */
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>

#include "tools/image/picture.h"

typedef struct {
    struct jpeg_error_mgr errors; /* first, so that the callbacks find the rest */
    struct jpeg_decompress_struct reader;
    struct jpeg_compress_struct writer;
    tsvm_status *status;
    jmp_buf escape;
} codec;

static void fail(j_common_ptr jpeg) {
    codec *c = (codec *)jpeg->err;
    char message[JMSG_LENGTH_MAX];
    c->errors.format_message(jpeg, message);
    c->status = failure(TSVM_ERR_FORMAT, "cannot %s the JPEG file: %s",
                        jpeg->is_decompressor ? "read" : "write", message);
    longjmp(c->escape, 1);
}

/* libjpeg would fill what is missing with grey. */
static void refuse_truncation(j_common_ptr jpeg, int level) {
    if (level < 0 &&
        (jpeg->err->msg_code == JWRN_JPEG_EOF || jpeg->err->msg_code == JWRN_HIT_MARKER))
        fail(jpeg);
}

static void start(codec *c) {
    c->reader.err = c->writer.err = jpeg_std_error(&c->errors);
    c->errors.error_exit = fail;
    c->errors.emit_message = refuse_truncation;
}

/* In place. The inks are stored inverted, as Adobe's programs write them. */
static void convert_inks(picture *image, bool to_grey) {
    const uint8_t *inks = image->samples;
    uint8_t *next = image->samples;
    for (int64_t left = image->width * image->height; left > 0; left--, inks += 4) {
        uint8_t rgb[3];
        for (int i = 0; i < 3; i++)
            rgb[i] = (uint8_t)((inks[i] * inks[3] + 127) / 255);
        if (to_grey)
            rgb[0] = (uint8_t)luma(rgb[0], rgb[1], rgb[2]);
        next = mempcpy(next, rgb, to_grey ? 1 : 3);
    }
    image->channels = to_grey ? 1 : 3;
}

static tsvm_status *read_picture(j_decompress_ptr jpeg, buffer content, colours wanted,
                                 picture *out) {
    static const char exif[] = "Exif\0";
    jpeg_create_decompress(jpeg);
    jpeg_mem_src(jpeg, content.bytes, content.size);
    jpeg_save_markers(jpeg, JPEG_APP0 + 1, 0xFFFF);
    jpeg_read_header(jpeg, TRUE);
    bool cmyk = jpeg->num_components == 4;
    int channels = cmyk || wanted == AS_STORED ? jpeg->num_components : wanted == AS_GREY ? 1 : 3;
    if (!cmyk && wanted != AS_STORED)
        jpeg->out_color_space = wanted == AS_GREY ? JCS_GRAYSCALE : JCS_RGB;
    *out = (picture){jpeg->image_width, jpeg->image_height, channels};
    TRY(picture_allocate(out));
    for (jpeg_saved_marker_ptr at = jpeg->marker_list; at && !out->orientation; at = at->next)
        if (at->data_length >= sizeof exif && memcmp(at->data, exif, sizeof exif) == 0)
            out->orientation =
                exif_orientation(at->data + sizeof exif, at->data_length - sizeof exif);
    jpeg_start_decompress(jpeg);
    for (int64_t y = 0; y < out->height; y++) {
        JSAMPROW row = (JSAMPROW)out->samples + y * out->width * out->channels;
        jpeg_read_scanlines(jpeg, &row, 1);
    }
    if (cmyk && wanted != AS_STORED)
        convert_inks(out, wanted == AS_GREY);
    return NULL;
}

static void read_or_escape(codec *c, buffer content, colours wanted, picture *out) {
    if (setjmp(c->escape) == 0)
        c->status = read_picture(&c->reader, content, wanted, out);
}

tsvm_status *jpeg_decode(buffer content, colours wanted, picture *out) {
    if (wanted == AS_GREY_ALPHA || wanted == AS_RGB_ALPHA)
        return failure(TSVM_ERR_VALUE, "a JPEG file can't be read with an alpha channel");
    codec c = {0};
    start(&c);
    read_or_escape(&c, content, wanted, out);
    jpeg_destroy_decompress(&c.reader);
    return c.status;
}

static void write_picture(j_compress_ptr jpeg, const picture *image, int quality, FILE *stream) {
    jpeg_create_compress(jpeg);
    jpeg_stdio_dest(jpeg, stream);
    jpeg->image_width = (JDIMENSION)image->width;
    jpeg->image_height = (JDIMENSION)image->height;
    jpeg->input_components = image->channels;
    jpeg->in_color_space = image->channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(jpeg);
    jpeg_set_quality(jpeg, quality, TRUE);
    jpeg_start_compress(jpeg, TRUE);
    for (int64_t y = 0; y < image->height; y++) {
        JSAMPROW row = (JSAMPROW)image->samples + y * image->width * image->channels;
        jpeg_write_scanlines(jpeg, &row, 1);
    }
    jpeg_finish_compress(jpeg);
}

static void write_or_escape(codec *c, const picture *image, int quality, FILE *stream) {
    if (setjmp(c->escape) == 0)
        write_picture(&c->writer, image, quality, stream);
}

tsvm_status *jpeg_encode(const picture *image, int64_t setting, buffer *out) {
    FILE *stream = open_memstream((char **)&out->bytes, &out->size);
    if (!stream)
        return out_of_memory();
    codec c = {0};
    start(&c);
    write_or_escape(&c, image, (int)setting, stream);
    jpeg_destroy_compress(&c.writer);
    (void)fclose(stream);
    return c.status;
}

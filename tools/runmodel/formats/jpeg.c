/* JPEG files, through libjpeg. */
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>

#include "tools/runmodel/formats/formats.h"

typedef struct {
    struct jpeg_decompress_struct jpeg; /* first, so that the callbacks find the rest */
    struct jpeg_error_mgr errors;
    tsvm_status *status;
    jmp_buf escape;
} decoder;

static void fail(j_common_ptr jpeg) {
    decoder *d = (decoder *)jpeg;
    char message[JMSG_LENGTH_MAX];
    d->errors.format_message(jpeg, message);
    d->status = failure(TSVM_ERR_FORMAT, "cannot read the JPEG file: %s", message);
    longjmp(d->escape, 1);
}

/* libjpeg would fill what is missing with grey. */
static void refuse_truncation(j_common_ptr jpeg, int level) {
    if (level < 0 &&
        (jpeg->err->msg_code == JWRN_JPEG_EOF || jpeg->err->msg_code == JWRN_HIT_MARKER))
        fail(jpeg);
}

/* The inks are stored inverted, as Adobe's programs write them. */
static void cmyk_to_rgba(uint8_t *pixel, int64_t count) {
    for (; count > 0; count--, pixel += 4) {
        for (int i = 0; i < 3; i++)
            pixel[i] = (uint8_t)((pixel[i] * pixel[3] + 127) / 255);
        pixel[3] = 255;
    }
}

static tsvm_status *read_picture(decoder *d, buffer content, picture *out) {
    static const char exif[] = "Exif\0";
    j_decompress_ptr jpeg = &d->jpeg;
    jpeg_create_decompress(jpeg);
    jpeg_mem_src(jpeg, content.bytes, content.size);
    jpeg_save_markers(jpeg, JPEG_APP0 + 1, 0xFFFF);
    jpeg_read_header(jpeg, TRUE);
    bool cmyk = jpeg->num_components == 4;
    jpeg->out_color_space = cmyk ? JCS_CMYK : JCS_RGB;
    *out = (picture){jpeg->image_width, jpeg->image_height, cmyk ? 4 : 3};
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
    if (cmyk)
        cmyk_to_rgba(out->samples, out->width * out->height);
    return NULL;
}

static void read_or_escape(decoder *d, buffer content, picture *out) {
    if (setjmp(d->escape) == 0)
        d->status = read_picture(d, content, out);
}

tsvm_status *jpeg_decode(buffer content, picture *out) {
    decoder d = {0};
    d.jpeg.err = jpeg_std_error(&d.errors);
    d.errors.error_exit = fail;
    d.errors.emit_message = refuse_truncation;
    read_or_escape(&d, content, out);
    jpeg_destroy_decompress(&d.jpeg);
    return d.status;
}

/* torchvision's operators for pictures, through the public interface for custom operators. */
#include <stdlib.h>

#include "tools/image/picture.h"
#include "tsvm_image.h"

static tsvm_status *copy_bytes(const tsvm_value *tensor, size_t rank, const char *what,
                               buffer *out) {
    *out = (buffer){NULL, tsvm_value_count(tensor)};
    if (tsvm_value_dtype(tensor) != TSVM_UINT8 || tsvm_value_rank(tensor) != rank || out->size == 0)
        return failure(TSVM_ERR_TYPE, "expected %s of uint8 that is not empty", what);
    out->bytes = malloc(out->size);
    return out->bytes ? tsvm_value_read(tensor, TSVM_UINT8, out->bytes, out->size)
                      : out_of_memory();
}

/* Takes over the memory, and leaves NULL in its place. */
static tsvm_status *give(tsvm_custom_call *call, tsvm_dtype dtype, const int64_t *sizes,
                         const int64_t *strides, size_t rank, void **memory, tsvm_value **out) {
    tsvm_value *on_host;
    TRY(tsvm_value_wrap_tensor(dtype, sizes, strides, rank, *memory, free, *memory, &on_host));
    *memory = NULL;
    tsvm_status *status = tsvm_custom_call_move(call, on_host, out);
    tsvm_value_free(on_host);
    return status;
}

/* Channels come first, and lie last in memory. */
static tsvm_status *give_picture(tsvm_custom_call *call, picture *image, tsvm_value **out) {
    int64_t row = image->width * image->channels, skipped = image->frames <= 1;
    int64_t sizes[] = {image->frames, image->channels, image->height, image->width};
    int64_t strides[] = {image->height * row, 1, row, image->channels};
    return give(call, image->deep ? TSVM_UINT16 : TSVM_UINT8, sizes + skipped, strides + skipped,
                4 - skipped, &image->samples, out);
}

typedef struct {
    const char *schema;
    picture_decoder *decode; /* with neither, the file's first bytes choose a decoder */
    picture_encoder *encode;
} operator_row;

static tsvm_status *read_picture(const operator_row *row, buffer content,
                                 const tsvm_value *const *args, size_t count, picture *out) {
    int64_t mode = AS_STORED;
    bool turns = false;
    TRY(count > 1 ? tsvm_value_get_int(args[1], &mode) : NULL);
    TRY(count > 2 ? tsvm_value_get_bool(args[2], &turns) : NULL);
    if (mode < AS_STORED || mode > AS_RGB_ALPHA)
        return failure(TSVM_ERR_VALUE, "expected an ImageReadMode from 0 to 4, but got %lld",
                       (long long)mode);
    picture_decoder *decoder = row->decode ? row->decode : decoder_for(content);
    if (!decoder)
        return failure(TSVM_ERR_FORMAT, "expected the bytes of a PNG, JPEG, GIF or WebP file");
    TRY(decoder(content, (colours)mode, out));
    return turns ? picture_turn_upright(out) : NULL;
}

static tsvm_status *decode(void *row, tsvm_custom_call *call, const tsvm_value *const *args,
                           size_t count, tsvm_value **out) {
    buffer content;
    picture image = {0};
    tsvm_status *status = copy_bytes(args[0], 1, "a vector", &content);
    if (!status)
        status = read_picture(row, content, args, count, &image);
    if (!status)
        status = give_picture(call, &image, out);
    free(image.samples);
    free(content.bytes);
    return status;
}

static tsvm_status *interleave(buffer planes, const int64_t *sizes, picture *out) {
    if (sizes[0] != 1 && sizes[0] != 3)
        return failure(TSVM_ERR_SHAPE, "expected 1 or 3 channels, but got %lld",
                       (long long)sizes[0]);
    *out = (picture){sizes[2], sizes[1], (int)sizes[0]};
    TRY(picture_allocate(out));
    const uint8_t *next = planes.bytes;
    for (int channel = 0; channel < out->channels; channel++)
        for (size_t at = (size_t)channel; at < planes.size; at += (size_t)out->channels)
            ((uint8_t *)out->samples)[at] = *next++;
    return NULL;
}

static tsvm_status *encode(void *row, tsvm_custom_call *call, const tsvm_value *const *args,
                           size_t count, tsvm_value **out) {
    buffer planes, content = {0};
    picture image = {0};
    int64_t setting;
    TRY(tsvm_value_get_int(args[count - 1], &setting));
    tsvm_status *status = copy_bytes(args[0], 3, "a [channels, height, width] tensor", &planes);
    if (!status)
        status = interleave(planes, tsvm_value_sizes(args[0]), &image);
    if (!status)
        status = ((const operator_row *)row)->encode(&image, setting, &content);
    if (!status)
        status = give(call, TSVM_UINT8, (int64_t[]){(int64_t)content.size}, NULL, 1, &content.bytes,
                      out);
    free(content.bytes);
    free(image.samples);
    free(planes.bytes);
    return status;
}

static const operator_row rows[] = {
    {"image::decode_image(Tensor data, int mode, bool apply_exif_orientation=False) -> Tensor"},
    {"image::decode_png(Tensor data, int mode, bool apply_exif_orientation=False) -> Tensor",
     png_decode},
    {"image::decode_jpeg(Tensor data, int mode, bool apply_exif_orientation=False) -> Tensor",
     jpeg_decode},
    {"image::decode_webp(Tensor encoded_data, int mode) -> Tensor", webp_decode},
    {"image::decode_gif(Tensor _0) -> Tensor", gif_decode},
    {"image::encode_png(Tensor _0, int _1) -> Tensor", NULL, png_encode},
    {"image::encode_jpeg(Tensor _0, int _1) -> Tensor", NULL, jpeg_encode},
};

tsvm_status *tsvm_image_add_operators(tsvm_loader *loader) {
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        TRY(tsvm_loader_add_operator(loader, rows[i].schema, rows[i].encode ? encode : decode,
                                     (void *)&rows[i]));
    return NULL;
}

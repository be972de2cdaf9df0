/* Pictures in memory, and the formats that hold them, each in a source file of its name. */
#pragma once

#include "tools/support/status.h"

/* Row by row, and frame by frame. A pixel is grey, or red, green and blue, and then perhaps alpha.
 */
typedef struct {
    int64_t width, height;
    int channels;
    bool deep;       /* samples are uint16_t, and not uint8_t */
    int orientation; /* as in EXIF, from 1 to 8; 0 is upright too */
    int64_t frames;  /* 0 is one */
    void *samples;   /* from malloc */
} picture;

/* The channels to decode to. The first five are torchvision's ImageReadMode. */
typedef enum {
    AS_STORED,
    AS_GREY,
    AS_GREY_ALPHA,
    AS_RGB,
    AS_RGB_ALPHA,
    AS_SHOWN, /* RGB, with alpha wherever the file has any kind of transparency */
} colours;

/* Free the samples whether it succeeds or not. */
typedef tsvm_status *picture_decoder(buffer content, colours wanted, picture *out);
picture_decoder png_decode, jpeg_decode, gif_decode, webp_decode;
/* By the first bytes; NULL where they are no picture's. */
picture_decoder *decoder_for(buffer content);

/* torchvision's operators lack these two formats, so they give only AS_SHOWN. */
picture_decoder tiff_decode, bmp_decode;
bool is_tiff(buffer content);
bool is_bmp(buffer content);

/* `image` is not deep. Free the bytes whether it succeeds or not. */
typedef tsvm_status *picture_encoder(const picture *image, int64_t setting, buffer *out);
picture_encoder png_encode;  /* the setting is zlib's level */
picture_encoder jpeg_encode; /* the quality */

/* Once the rest of the picture is set. */
tsvm_status *picture_allocate(picture *image);
/* `exif` starts at the TIFF header. 0 where it has no orientation. */
int exif_orientation(const uint8_t *exif, size_t size);
tsvm_status *picture_turn_upright(picture *image);

/* The grey of a colour, by ITU-R BT.601. */
static inline uint32_t luma(uint32_t red, uint32_t green, uint32_t blue) {
    return (19595 * red + 38470 * green + 7471 * blue + 0x8000) >> 16;
}

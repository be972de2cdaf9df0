/* WebP files, through libwebp. */
#include <webp/decode.h>

#include "tools/image/picture.h"

static tsvm_status *damaged(void) {
    return failure(TSVM_ERR_FORMAT, "the WebP file is damaged");
}

/* As in torchvision, asking for grey has no effect. */
tsvm_status *webp_decode(buffer content, colours wanted, picture *out) {
    WebPBitstreamFeatures features;
    if (WebPGetFeatures(content.bytes, content.size, &features) != VP8_STATUS_OK)
        return damaged();
    if (features.has_animation)
        return failure(TSVM_ERR_UNSUPPORTED, "an animated WebP file is not supported");
    bool has_alpha = wanted == AS_RGB_ALPHA || (wanted != AS_RGB && features.has_alpha);
    *out = (picture){features.width, features.height, has_alpha ? 4 : 3};
    TRY(picture_allocate(out));
    int row_bytes = features.width * out->channels;
    return (has_alpha ? WebPDecodeRGBAInto
                      : WebPDecodeRGBInto)(content.bytes, content.size, out->samples,
                                           (size_t)row_bytes * features.height, row_bytes)
               ? NULL
               : damaged();
}

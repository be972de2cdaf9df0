/* torchvision's operators for PNG, JPEG, GIF and WebP files, in a library of their own so that
 * libtsvm needs no codec. Link it with -ltsvm_image. */
#ifndef TSVM_IMAGE_H
#define TSVM_IMAGE_H

#include "tsvm.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Lets the models that `loader` opens call image::decode_* and image::encode_*. */
TSVM_API tsvm_status *tsvm_image_add_operators(tsvm_loader *loader);

#ifdef __cplusplus
}
#endif

#endif

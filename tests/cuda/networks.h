/* Whole networks at their real shapes, in a dry run on a simulated H100.
 *
 * The names are resnet50, efficientnet_b0, bert, unet and decoder, in float32, float16 and
 * bfloat16, and the eleven classifiers in the first two. tests/fixtures/make_networks.py makes
 * them. */
#pragma once

#include "tests/cuda/rig.h"

/* Each list ends with NULL. */
extern const char *const eleven_classifiers[], *const five_networks[];

typedef struct {
    rig open;
    const char *name;
    tsvm_dtype dtype;
} network;

typedef struct {
    const cudasim_launch *items;
    size_t count;
} launches;

/* It must come before the test's first use of the driver. `options` are added to the usual ones,
 * and may be NULL. rig_close(&model.open) closes it. */
network network_open(const char *name, tsvm_dtype dtype, const char *const *options);
/* The launches of one warm call, libraries' calls included. They last until the next. BERT has 128
 * tokens, the U-Net 256 by 256 pixels, and the decoder's cache 1,024 positions. */
launches network_launches(const network *model, int64_t batch);
/* How many have a name that starts so. */
int64_t count_launches(launches all, const char *name);

/* Tensors as pictures. */
#include <math.h>
#include <stdlib.h>

#include "tools/runmodel/formats/formats.h"
#include "tools/runmodel/values.h"

static tsvm_status *measure(const tsvm_value *tensor, picture *out) {
    const int64_t *sizes = tsvm_value_sizes(tensor);
    size_t rank = tsvm_value_rank(tensor);
    int64_t channels = rank > 2 ? sizes[rank - 3] : 1;
    if (rank < 2 || rank > 4 || (rank == 4 && sizes[0] != 1) ||
        (channels != 1 && channels != 3 && channels != 4))
        return failure(
            TSVM_ERR_SHAPE,
            "a picture is [1, channels, height, width] with 1, 3 or 4 channels, but got %s; "
            "--argmax makes a mask of class scores",
            show_sizes(tensor).text);
    if (widened(tsvm_value_dtype(tensor)) == TSVM_COMPLEX128)
        return failure(TSVM_ERR_TYPE, "a picture can't hold complex numbers");
    *out = (picture){sizes[rank - 1], sizes[rank - 2], (int)channels};
    return picture_allocate(out);
}

/* Floats and bools run from 0 to 1 and are clamped. An integer may be a class, and must fit. */
static tsvm_status *fill(const elements *all, picture *image) {
    bool whole = widened(all->dtype) == TSVM_INT64 && all->dtype != TSVM_BOOL8;
    size_t pixels = (size_t)(image->width * image->height);
    for (size_t i = 0; i < all->count; i++) {
        double level = real_element(all, i) * (whole ? 1 : 255);
        if (whole && (level < 0 || level > 255))
            return failure(TSVM_ERR_VALUE, "expected integers from 0 to 255, but got %.0f", level);
        ((uint8_t *)image->samples)[i % pixels * (size_t)image->channels + i / pixels] =
            (uint8_t)(fmin(fmax(level, 0), 255) + 0.5);
    }
    return NULL;
}

tsvm_status *picture_save(const tsvm_value *value, const char *path) {
    enum { USUAL_COMPRESSION = 6 };
    const tsvm_value *tensor;
    picture image = {0};
    elements all = {0};
    buffer content = {0};
    tsvm_status *status = first_tensor(value, &tensor);
    if (!status)
        status = measure(tensor, &image);
    if (!status)
        status = read_elements(tensor, &all);
    if (!status)
        status = fill(&all, &image);
    if (!status)
        status = png_encode(&image, USUAL_COMPRESSION, &content);
    free(all.data);
    free(image.samples);
    return write_and_free(status, path, content);
}

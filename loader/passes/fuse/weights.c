/* Scales and packs constant weights. A weight that several nodes use alike is packed once. */
#include "loader/passes/fuse/fusion.h"
#include "loader/passes/fuse/weight_uses.h"
#include "ops/compute/cpu/product/unpacking.h"
#include "serialize/file.h"

static tsvm_status *new_floats(tsvm_optimiser *opt, int rank, const int64_t *size,
                               const int64_t *stride, tsvm_tensor **out) {
    TSVM_TRY(tsvm_tensor_new(TSVM_FLOAT32, rank, size, stride, out));
    return tsvm_hold(opt, tsvm_of_tensor(*out));
}

tsvm_status *tsvm_floats_from(tsvm_optimiser *opt, const double *const *rows, int row_count,
                              int64_t length, tsvm_tensor **out) {
    const int64_t size[] = {row_count, length};
    TSVM_TRY(new_floats(opt, 1 + (row_count > 1), size + (row_count == 1), NULL, out));
    float *target = tsvm_data(*out);
    for (int row = 0; row < row_count; row++)
        for (int64_t i = 0; i < length; i++)
            *target++ = (float)rows[row][i];
    return NULL;
}

static void scale_taps(const tsvm_ncdhw *from, const tsvm_ncdhw *to, int64_t first, int64_t second,
                       float scale) {
    const float *source = (float *)from->data + first * from->stride[0] + second * from->stride[1];
    float *target = (float *)to->data + first * to->stride[0] + second * to->stride[1];
    for (int64_t z = 0; z < from->size[2]; z++)
        for (int64_t y = 0; y < from->size[3]; y++)
            for (int64_t x = 0; x < from->size[4]; x++)
                target[z * to->stride[2] + y * to->stride[3] + x * to->stride[4]] =
                    scale * source[z * from->stride[2] + y * from->stride[3] + x * from->stride[4]];
}

tsvm_status *tsvm_scale_weight(tsvm_optimiser *opt, const tsvm_tensor *weight,
                               const tsvm_conv_geometry *geometry, const float *scale,
                               bool to_channels_last, const tsvm_tensor **out) {
    tsvm_tensor *scaled;
    /* Otherwise the strides stay, since they choose the format of a convolution's result. */
    const int64_t *stride = tsvm_is_dense(weight) ? weight->stride : NULL;
    int64_t channels_last[TSVM_MAX_RANK];
    if (to_channels_last)
        tsvm_channels_last_strides(weight->rank, weight->size, channels_last);
    TSVM_TRY(new_floats(opt, weight->rank, weight->size, to_channels_last ? channels_last : stride,
                        &scaled));
    tsvm_ncdhw from = tsvm_ncdhw_of(weight, weight->rank - 2);
    tsvm_ncdhw to = tsvm_ncdhw_of(scaled, weight->rank - 2);
    bool is_transposed = geometry && geometry->transposed;
    int64_t group_size = is_transposed ? from.size[0] / geometry->groups : 1;
    for (int64_t i = 0; i < from.size[0]; i++)
        for (int64_t j = 0; j < from.size[1]; j++)
            scale_taps(&from, &to, i, j,
                       !scale ? 1 : scale[is_transposed ? i / group_size * from.size[1] + j : i]);
    *out = scaled;
    return NULL;
}

/* All that a packed weight depends on. It is compared as bytes, so it is made zeroed. */
typedef struct {
    tsvm_value packed; /* not a part of the key */
    tsvm_ncdhw weight;
    int64_t stride[3], dilation[3], padding[3], groups, transposed, dtype;
    float scale[];
} packing;

static tsvm_status *describe_packing(tsvm_optimiser *opt, const tsvm_tensor *weight,
                                     const tsvm_conv_geometry *geometry, const float *scale,
                                     packing **out, size_t *key_bytes) {
    size_t scale_bytes = scale ? tsvm_output_channels(weight, geometry) * sizeof *scale : 0;
    TSVM_TRY(tsvm_arena_alloc(&opt->arena, 1, sizeof **out + scale_bytes, out));
    packing *key = *out;
    key->weight = tsvm_ncdhw_of(weight, weight->rank - 2);
    key->dtype = weight->dtype;
    if (geometry) {
        memcpy(key->stride, geometry->stride, sizeof key->stride);
        memcpy(key->dilation, geometry->dilation, sizeof key->dilation);
        memcpy(key->padding, geometry->padding, sizeof key->padding);
        key->groups = geometry->groups;
        key->transposed = geometry->transposed;
    }
    if (scale)
        memcpy(key->scale, scale, scale_bytes);
    *key_bytes = sizeof *key - offsetof(packing, weight) + scale_bytes;
    return NULL;
}

static tsvm_status *pack(tsvm_optimiser *opt, const tsvm_tensor *weight,
                         const tsvm_conv_geometry *geometry, const float *scale, tsvm_value *out) {
    if (geometry) {
        tsvm_ncdhw volume = tsvm_ncdhw_of(weight, weight->rank - 2);
        return tsvm_cpu_pack_conv(opt->exec, weight->dtype, &volume, geometry, scale, out);
    }
    if (scale)
        TSVM_TRY(tsvm_scale_weight(opt, weight, NULL, scale, false, &weight));
    tsvm_matrix transpose = {tsvm_data(weight), weight->stride[1], weight->stride[0]};
    TSVM_TRY(tsvm_cpu_pack_gemm(opt->exec, weight->dtype, &transpose, weight->size[1],
                                weight->size[0], out));
    if (scale)
        tsvm_release(opt->held.items[--opt->held.count]);
    return NULL;
}

/* Frees the weight's own memory, so that a module takes little more than one copy of its weights. A
 * device's weights are uploaded from that memory later on. */
static tsvm_status *release_source(tsvm_optimiser *opt, const tsvm_tensor *weight,
                                   const tsvm_conv_geometry *geometry, const float *scale,
                                   tsvm_value packed) {
    if (tsvm_is_mapped(weight->storage)) {
        size_t bytes;
        TSVM_TRY(
            tsvm_layout_bytes(weight->dtype, weight->rank, weight->size, weight->stride, &bytes));
        tsvm_drop_pages(weight->storage, weight->offset * tsvm_element_size(weight->dtype), bytes);
        return NULL;
    }
    if (!tsvm_retire_weight_use(opt, weight) || weight->storage->seen_by_host ||
        opt->exec->settings->backend)
        return NULL;
    /* This seals it, whatever later passes do with the node. */
    TSVM_TRY(TSVM_PUSH(&opt->program->shared, tsvm_retain(tsvm_of_tensor(weight))));
    tsvm_ncdhw layout = tsvm_ncdhw_of(weight, weight->rank - 2);
    return tsvm_cpu_evict_weight(opt->exec, weight, &layout, geometry, scale, packed);
}

tsvm_status *tsvm_pack_weight(tsvm_optimiser *opt, const tsvm_tensor *weight,
                              const tsvm_conv_geometry *geometry, const float *scale,
                              tsvm_plan *plan) {
    packing *wanted;
    size_t key_bytes;
    TSVM_TRY(describe_packing(opt, weight, geometry, scale, &wanted, &key_bytes));
    const packing *found = tsvm_map_get(&opt->packed_weights, &wanted->weight, key_bytes);
    if (!found) {
        TSVM_TRY(tsvm_exec_poll(opt->exec));
        /* While the weight lives, no other can come to lie at the address in the key. */
        TSVM_TRY(tsvm_hold(opt, tsvm_retain(tsvm_of_tensor(weight))));
        TSVM_TRY(pack(opt, weight, geometry, scale, &wanted->packed));
        TSVM_TRY(tsvm_hold(opt, wanted->packed));
        TSVM_TRY(tsvm_map_put(&opt->packed_weights, &wanted->weight, key_bytes, wanted));
        found = wanted;
    }
    TSVM_TRY(release_source(opt, weight, geometry, scale, found->packed));
    return tsvm_plan_add_weights(plan, found->packed);
}

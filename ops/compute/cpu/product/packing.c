/* Lays weights out as the kernels read them, either for good or for one call. */
#include "ops/compute/cpu/product/conv.h"
#include "ops/compute/cpu/product/fast_product.h"
#include "ops/compute/cpu/product/services.h"
#include "ops/compute/portable/element.h"

typedef struct {
    tsvm_exec *exec;
    bool lasting; /* else the memory is scratch */
    tsvm_packed *packed;
    const tsvm_weight_request *request; /* may be NULL */
} packer;

static tsvm_status *allocate_bytes(const packer *p, size_t bytes, void *out) {
    return p->lasting ? tsvm_alloc(bytes, out) : tsvm_scratch(p->exec, bytes, 1, out);
}

static tsvm_status *allocate(const packer *p, int64_t count, int64_t each) {
    int64_t size = (int64_t)tsvm_element_size(p->packed->dtypes.weight);
    size_t bytes;
    if (__builtin_mul_overflow(count, each, &bytes) || __builtin_mul_overflow(bytes, size, &bytes))
        return tsvm_out_of_memory();
    p->packed->bytes = bytes;
    return allocate_bytes(p, bytes, &p->packed->data);
}

/* A matrix for each group. */
typedef struct {
    tsvm_panel_fill whole; /* as if the first group were one panel */
    int64_t groups, group_stride;
    bool suits_winograd, wants_balance, leaves_scale;
    /* Filled in by pack_matrices. */
    tsvm_dtype dtype;
    const tsvm_layout_kernels *kernels;
    int64_t element_size, panels;
    const tsvm_fast_kernels *fast_kernels;
    tsvm_column_sums sums;
} matrices;

/* The magnitudes of a half type are in the order of their bits. Levels mostly fill their range. */
static void find_largest_narrow(tsvm_dtype dtype, const tsvm_panel_fill *fill) {
    enum { RUN = 4 }; /* divides every width */
    for (int64_t first = 0; first < fill->width; first += RUN) {
        int16_t most[RUN] = {0};
        const int16_t *row = (const int16_t *)fill->panel + first;
        for (int64_t k = 0; k < fill->depth && dtype != TSVM_INT8; k++, row += fill->width)
            for (int j = 0; j < RUN; j++) {
                int16_t magnitude = (int16_t)(row[j] & INT16_MAX);
                most[j] = (int16_t)(magnitude > most[j] ? magnitude : most[j]);
            }
        for (int j = 0; j < RUN; j++) {
            bool is_scaled = fill->scale && first + j < fill->columns;
            fill->largest[first + j] = (dtype == TSVM_INT8 ? 128 : tsvm_load_f32(dtype, most, j)) *
                                       (is_scaled ? fabsf(fill->scale[first + j]) : 1);
        }
    }
}

static void fill_panels(const void *job, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const matrices *m = job;
    for (int64_t item = begin; item < end; item++) {
        tsvm_panel_fill fill = m->whole;
        int64_t group = item / m->panels, column = item % m->panels * fill.width;
        fill.panel = (char *)fill.panel + item * fill.depth * fill.width * m->element_size;
        fill.source = (const char *)fill.source +
                      (group * m->group_stride + column * fill.column_stride) * m->element_size;
        if (fill.scale)
            fill.scale += group * fill.columns + column;
        if (fill.largest)
            fill.largest += item * fill.width;
        fill.columns = tsvm_min(fill.width, fill.columns - column);
        m->kernels->fill_panel(&fill);
        if (fill.largest && m->dtype != TSVM_FLOAT32)
            find_largest_narrow(m->dtype, &fill);
        if (m->wants_balance)
            m->fast_kernels->sum_columns(fill.panel, fill.depth, fill.columns,
                                         (tsvm_column_sums){m->sums.square_length + column,
                                                            m->sums.square_shortfall + column,
                                                            m->sums.excess + column});
    }
}

typedef struct {
    tsvm_task_fn *fill;
    const void *job;
    int64_t first;
} slab;

static void fill_slab(const void *job, int64_t begin, int64_t end, int worker) {
    const slab *s = job;
    s->fill(s->job, s->first + begin, s->first + end, worker);
}

void tsvm_fill_in_slabs(tsvm_exec *exec, const tsvm_slab_source *source, int64_t panels,
                        tsvm_task_fn *fill, const void *job) {
    enum { UNIT = 8 }; /* of panels, so that no block of nibbles is cut in two */
    bool gives_back = source->give_back && source->end - source->start >= TSVM_SLAB_BYTES;
    int64_t each = gives_back
                       ? tsvm_round_up(TSVM_SLAB_BYTES / 2 / (int64_t)source->panel_bytes + 1, UNIT)
                       : panels;
    for (slab s = {fill, job}; s.first < panels; s.first += each) {
        tsvm_parallel_for(exec, tsvm_min(each, panels - s.first),
                          tsvm_dense_grain(4.0 * (double)source->panel_bytes), fill_slab, &s);
        size_t at = source->start + (size_t)s.first * source->panel_bytes;
        if (gives_back)
            source->give_back(
                source->storage, at,
                (size_t)tsvm_min(each * (int64_t)source->panel_bytes, (int64_t)(source->end - at)));
    }
}

bool tsvm_packs_in_slabs(const tsvm_weight_request *request) {
    const tsvm_tensor *weight = request->weight;
    bool folds_scale = request->scale && tsvm_element_size(weight->dtype) >= sizeof(float);
    return request->give_back && !request->geometry && !folds_scale && tsvm_is_contiguous(weight) &&
           (size_t)tsvm_numel(weight) * tsvm_element_size(weight->dtype) >= TSVM_SLAB_BYTES;
}

static tsvm_slab_source source_of(const packer *p, int64_t element_size) {
    tsvm_slab_source source = {.panel_bytes = (size_t)(p->packed->panel_stride * element_size)};
    if (!p->request || !tsvm_packs_in_slabs(p->request))
        return source;
    const tsvm_tensor *weight = p->request->weight;
    source.give_back = p->request->give_back;
    source.storage = weight->storage;
    source.start = (size_t)(weight->offset * element_size);
    source.end = source.start + (size_t)(tsvm_numel(weight) * element_size);
    return source;
}

static tsvm_status *pack_matrices(const packer *p, matrices *m) {
    tsvm_packed *packed = p->packed;
    const tsvm_product_kernels *products = packed->kernels;
    packed->width = tsvm_min(tsvm_round_up(tsvm_max(m->whole.columns, 1), products->lanes),
                             products->panel_width);
    m->dtype = packed->dtypes.weight;
    m->kernels = products->weight_layout;
    m->element_size = (int64_t)tsvm_element_size(packed->dtypes.weight);
    m->panels = tsvm_ceil_div(m->whole.columns, packed->width);
    TSVM_TRY(allocate(p, m->groups * m->panels * packed->width, m->whole.depth));
    packed->panel_stride = m->whole.depth * packed->width;
    packed->group_stride = m->groups > 1 ? m->panels * packed->panel_stride : 0;
    if (m->suits_winograd)
        TSVM_TRY(allocate_bytes(p, m->groups * m->panels * packed->width * sizeof(float),
                                &packed->largest));
    if (m->wants_balance) {
        int64_t count = m->panels * packed->width;
        float *sums;
        TSVM_TRY(tsvm_scratch(p->exec, (size_t)count, 3 * sizeof *sums, &sums));
        m->sums = (tsvm_column_sums){sums, sums + count, sums + 2 * count};
        m->fast_kernels = TSVM_SIMD_PICK(p->exec, tsvm_fast_products);
    }
    m->whole.largest = packed->largest;
    m->whole.panel = packed->data;
    m->whole.width = packed->width;
    tsvm_slab_source source = source_of(p, m->element_size);
    if (m->whole.depth > 0)
        tsvm_fill_in_slabs(p->exec, &source, m->groups * m->panels, fill_panels, m);
    return m->wants_balance ? tsvm_find_balance(packed, m->whole.columns, m->sums, m->leaves_scale)
                            : NULL;
}

/* A balance takes a pass over the weights, so it is only for those that last. */
static bool wants_balance(const packer *p, int64_t depth, int64_t columns) {
    return p->lasting && tsvm_same_dtypes(p->packed->dtypes, TSVM_ALL_FLOAT32) &&
           p->packed->groups == 1 && tsvm_wants_balance(p->exec, depth, columns);
}

/* Gives the weight's elements in row-major order, in scratch memory unless they lie so. */
static tsvm_status *row_major(const packer *p, const tsvm_ncdhw *weight, const void **out) {
    tsvm_ncdhw copy = *weight;
    int64_t count = 1;
    bool lies_so = true;
    for (int d = 4; d >= 0; count *= weight->size[d--]) {
        copy.stride[d] = count;
        lies_so &= weight->size[d] == 1 || weight->stride[d] == count;
    }
    if (!lies_so) {
        size_t size = tsvm_element_size(p->packed->dtypes.weight);
        TSVM_TRY(tsvm_scratch(p->exec, (size_t)count, size, &copy.data));
        tsvm_ncdhw_copy(p->exec, p->packed->dtypes.weight, &copy, weight);
    }
    *out = copy.data;
    return NULL;
}

static tsvm_status *pack_dense(const packer *p, const tsvm_ncdhw *weight,
                               const tsvm_conv_geometry *geometry, const float *scale) {
    int64_t groups = geometry->groups;
    int64_t taps = tsvm_ncdhw_area(weight), depth = weight->size[1] * taps;
    int64_t columns = weight->size[0] / groups;
    tsvm_dtype dtype = p->packed->dtypes.weight;
    matrices m = {.whole = {.row_stride = 1,
                            .column_stride = depth,
                            .depth = depth,
                            .taps = taps,
                            .columns = columns,
                            .scale = scale},
                  .groups = groups,
                  .group_stride = columns * depth,
                  .suits_winograd =
                      (p->packed->dtypes.input == TSVM_FLOAT32 && (dtype != TSVM_INT8 || scale)) &&
                      taps >= 3 && depth > 0 && (scale || !tsvm_has_whole_filter(dtype, weight))};
    bool goes_by_tiles = m.suits_winograd && geometry->stride[2] == 1 && geometry->dilation[2] == 1;
    m.wants_balance =
        !goes_by_tiles && wants_balance(p, depth, columns) && !tsvm_has_whole_filter(dtype, weight);
    /* Norms and layer scales make columns very unlike, so they wait for the epilogue. */
    m.leaves_scale = scale && m.wants_balance && !m.suits_winograd;
    if (m.leaves_scale) {
        m.whole.scale = NULL;
        p->packed->has_scale = false;
    }
    if (taps == 1) {
        m.whole.source = weight->data;
        m.whole.row_stride = weight->stride[1];
        m.whole.column_stride = weight->stride[0];
        m.group_stride = columns * weight->stride[0];
    } else {
        TSVM_TRY(row_major(p, weight, &m.whole.source));
    }
    return pack_matrices(p, &m);
}

tsvm_status *tsvm_scales_by_tap(tsvm_exec *exec, const tsvm_ncdhw *weight, int64_t groups,
                                const float **scale) {
    if (!*scale)
        return NULL;
    int64_t channels = weight->size[1], columns = channels * tsvm_ncdhw_area(weight);
    float *scales;
    TSVM_TRY(tsvm_scratch(exec, (size_t)(groups * columns), sizeof *scales, &scales));
    for (int64_t i = 0; i < groups * columns; i++)
        scales[i] = (*scale)[i / columns * channels + i % channels];
    *scale = scales;
    return NULL;
}

static tsvm_status *pack_transposed(const packer *p, const tsvm_ncdhw *weight, int64_t groups,
                                    const float *scale) {
    int64_t columns = weight->size[1] * tsvm_ncdhw_area(weight);
    int64_t depth = weight->size[0] / groups;
    tsvm_ncdhw by_tap = *weight;
    TSVM_TRY(tsvm_ncdhw_scratch(p->exec, p->packed->dtypes.weight, &by_tap));
    tsvm_ncdhw_copy(p->exec, p->packed->dtypes.weight, &by_tap, weight);
    TSVM_TRY(tsvm_scales_by_tap(p->exec, weight, groups, &scale));
    tsvm_ncdhw filters = {by_tap.data, {columns, depth, 1, 1, 1}, {1, columns}};
    bool balances =
        wants_balance(p, depth, columns) && !tsvm_has_whole_filter(TSVM_FLOAT32, &filters);
    return pack_matrices(p, &(matrices){.whole = {.source = by_tap.data,
                                                  .row_stride = columns,
                                                  .column_stride = 1,
                                                  .depth = depth,
                                                  .taps = 1,
                                                  .columns = columns,
                                                  .scale = scale},
                                        .groups = groups,
                                        .group_stride = depth * columns,
                                        .wants_balance = balances});
}

/* These few weights are read for every pixel, so narrow ones are widened once, here. */
static tsvm_status *pack_depthwise(const packer *p, const tsvm_ncdhw *weight, const float *scale) {
    int64_t lanes = p->packed->kernels->lanes;
    int64_t channels = weight->size[0], passes = weight->size[1], taps = tsvm_ncdhw_area(weight);
    int64_t padded = tsvm_round_up(channels, lanes), within = passes - 1;
    const void *source;
    TSVM_TRY(row_major(p, weight, &source));
    tsvm_dtype dtype = p->packed->dtypes.weight;
    p->packed->dtypes = TSVM_ALL_FLOAT32;
    p->packed->kernels = tsvm_float32_products(p->exec->settings->isa);
    p->packed->has_scale = scale != NULL;
    TSVM_TRY(allocate(p, padded, passes * taps));
    for (int64_t c = 0; c < padded; c++) {
        int64_t lane = c & (lanes - 1);
        float *to = (float *)p->packed->data + (c - lane) * passes * taps + lane;
        for (int64_t pass = 0; pass < passes; pass++) {
            int64_t out = c < channels ? (c & ~within) | ((c + pass + 1) & within) : 0;
            int64_t from = (out * passes + (c & within)) * taps;
            for (int64_t tap = 0; tap < taps; tap++, to += lanes)
                *to = tsvm_load_f32(dtype, source, from + tap) * (scale ? scale[out] : 1);
        }
    }
    return NULL;
}

tsvm_conv_form tsvm_conv_form_of(tsvm_isa isa, tsvm_product_dtypes dtypes, const tsvm_ncdhw *weight,
                                 const tsvm_conv_geometry *geometry) {
    if (geometry->transposed)
        return TSVM_CONV_TRANSPOSED;
    int64_t group_size = weight->size[1];
    bool depthwise = geometry->groups > 1 && dtypes.input == TSVM_FLOAT32 && group_size > 0 &&
                     weight->size[0] == group_size * geometry->groups &&
                     tsvm_float32_products(isa)->lanes % group_size == 0;
    return depthwise ? TSVM_CONV_DEPTHWISE : TSVM_CONV_DENSE;
}

static tsvm_status *pack_conv(const packer *p, const tsvm_conv *conv) {
    const tsvm_ncdhw *weight = &conv->weight;
    const tsvm_conv_geometry *geometry = &conv->geometry;
    const float *scale = conv->epilogue.scale;
    *p->packed = (tsvm_packed){TSVM_CPU, conv->dtypes, geometry->groups, geometry->transposed};
    TSVM_TRY(tsvm_find_product_kernels(p->exec, conv->dtypes, &p->packed->kernels));
    p->packed->has_scale = scale && !p->packed->kernels->widen;
    tsvm_conv_form form = tsvm_conv_form_of(p->exec->settings->isa, conv->dtypes, weight, geometry);
    if (form == TSVM_CONV_DEPTHWISE)
        return pack_depthwise(p, weight, scale);
    if (form == TSVM_CONV_TRANSPOSED)
        return pack_transposed(p, weight, geometry->groups, scale);
    return pack_dense(p, weight, geometry, scale);
}

tsvm_status *tsvm_pack_conv_briefly(tsvm_exec *exec, const tsvm_conv *conv, tsvm_packed *out) {
    return pack_conv(&(packer){exec, false, out}, conv);
}

static tsvm_status *pack_for_good(tsvm_exec *exec, const tsvm_conv *conv,
                                  const tsvm_weight_request *request, tsvm_value *out) {
    tsvm_packed *packed;
    TSVM_TRY(tsvm_packed_new(out, &packed));
    size_t mark = tsvm_exec_mark(exec);
    tsvm_status *status = pack_conv(&(packer){exec, true, packed, request}, conv);
    tsvm_exec_release_to(exec, mark);
    if (status) {
        tsvm_release(*out);
        *out = tsvm_none();
    }
    return status;
}

tsvm_status *tsvm_cpu_pack(tsvm_exec *exec, const tsvm_conv *conv, tsvm_value *out) {
    return pack_for_good(exec, conv, NULL, out);
}

tsvm_status *tsvm_cpu_pack_weight(tsvm_exec *exec, const tsvm_weight_request *request,
                                  tsvm_value *out) {
    const tsvm_tensor *weight = request->weight;
    /* A narrow weight stays narrow, and the tiles widen it as they read. */
    tsvm_dtype wide = weight->dtype == TSVM_FLOAT64 ? TSVM_FLOAT64 : TSVM_FLOAT32;
    tsvm_conv conv = {
        .dtypes = {wide, weight->dtype, wide, wide},
        .geometry = request->geometry ? *request->geometry : (tsvm_conv_geometry){.groups = 1},
        .weight = tsvm_ncdhw_of(weight, weight->rank - 2),
        .epilogue.scale = request->scale,
    };
    return tsvm_product_kernels_for(exec->settings->isa, conv.dtypes)
               ? pack_for_good(exec, &conv, request, out)
               : NULL;
}

/* Packs a weight from its narrow source (vm/value/narrow.h), with no wide copy in between. With one
 * scale for each output channel it becomes ordinary narrow panels, and otherwise those of groups.h.
 */
#include "vm/value/narrow.h"
#include "ops/compute/cpu/product/conv.h"
#include "ops/compute/cpu/product/groups.h"
#include "ops/compute/cpu/product/services.h"
#include "ops/compute/portable/element.h"

/* The levels of a weight's own elements. It is not counted. */
static tsvm_tensor levels_of(const tsvm_tensor *weight, const tsvm_narrow_source *source) {
    tsvm_tensor levels = *weight;
    levels.storage = source->levels->storage;
    levels.dtype = source->levels->dtype;
    levels.offset = source->levels->offset + weight->offset;
    return levels;
}

/* ---- A scale for each channel -------------------------------------------------------------- */

static int channel_dim_of(const tsvm_weight_request *request) {
    return request->geometry && request->geometry->transposed;
}

static bool is_by_channel(const tsvm_weight_request *request, const tsvm_narrow_source *source) {
    const tsvm_tensor *weight = request->weight, *scales = source->scales.numbers;
    if (source->nibbles.block_rows || source->zero_points.numbers || source->offsets.numbers)
        return false;
    if (!scales || tsvm_numel(scales) == 1)
        return true;
    int64_t run = source->scales.run, reach = weight->offset % run;
    for (int d = 0; d < weight->rank; d++) {
        int64_t period = d == channel_dim_of(request) ? run : run * tsvm_numel(scales);
        if (weight->stride[d] % period != 0)
            reach += (weight->size[d] - 1) * weight->stride[d];
    }
    return reach < run;
}

static tsvm_status *pack_by_channel(tsvm_exec *exec, const tsvm_weight_request *request,
                                    const tsvm_narrow_source *source, tsvm_value *out) {
    const tsvm_tensor *weight = request->weight;
    tsvm_tensor levels = levels_of(weight, source);
    tsvm_weight_request narrow = *request;
    narrow.weight = &levels;
    if (!source->scales.numbers)
        return tsvm_cpu_pack_weight(exec, &narrow, out);
    int dim = channel_dim_of(request);
    int64_t channels = tsvm_output_channels(weight, request->geometry);
    float *scale;
    TSVM_TRY(tsvm_alloc((size_t)channels * sizeof *scale, &scale));
    for (int64_t c = 0; c < channels; c++)
        scale[c] = (request->scale ? request->scale[c] : 1) *
                   tsvm_number_for(&source->scales,
                                   weight->offset + c % weight->size[dim] * weight->stride[dim], 1);
    narrow.scale = scale;
    tsvm_status *status = tsvm_cpu_pack_weight(exec, &narrow, out);
    tsvm_packed *packed = status ? NULL : (tsvm_packed *)tsvm_packed_of(*out);
    if (!packed || packed->has_scale) {
        tsvm_free(scale);
        return status;
    }
    packed->scale = scale;
    packed->has_scale = true;
    return NULL;
}

/* ---- A scale for each group ---------------------------------------------------------------- */

/* 0 unless the weight is whole rows of whole-number levels, with groups that the kernels take. */
static int64_t find_group_depth(const tsvm_weight_request *request,
                                const tsvm_narrow_source *source) {
    const tsvm_tensor *weight = request->weight;
    if (request->geometry || tsvm_dtype_is_half(source->levels->dtype) ||
        !tsvm_is_contiguous(weight))
        return 0;
    int64_t columns = weight->size[1], depth = columns;
    const tsvm_by_run *all[] = {&source->zero_points, &source->scales, &source->offsets};
    for (size_t i = 0; i < TSVM_COUNT_OF(all); i++)
        if (all[i]->numbers)
            depth = tsvm_min(depth, all[i]->run);
    for (size_t i = 0; i < TSVM_COUNT_OF(all); i++)
        if (all[i]->numbers && all[i]->run % depth != 0)
            return 0;
    bool fits = depth % TSVM_GROUP_UNIT == 0 && columns % depth == 0 &&
                weight->offset % columns == 0 &&
                (!source->nibbles.block_rows || source->nibbles.columns == columns);
    return fits ? depth : 0;
}

static bool fits_four_bits(const tsvm_tensor *weight, const tsvm_narrow_source *source) {
    enum { PIECE = 1024 };
    const uint8_t *levels = (const uint8_t *)tsvm_data(source->levels) + weight->offset;
    uint8_t high_bits = 0;
    for (int64_t first = 0, count = tsvm_numel(weight);
         first < count && high_bits < 16 && !source->nibbles.block_rows; first += PIECE)
        for (int64_t i = first, end = tsvm_min(first + PIECE, count); i < end; i++)
            high_bits |= (uint8_t)(levels[i] + 8);
    return high_bits < 16;
}

/* A matrix of levels, and its packed form. */
typedef struct {
    tsvm_narrow_source source; /* as a recipe, it holds none of the tensors */
    int64_t offset, rows, columns;
    tsvm_value packed;
    const float *scale;
} grouped;

/* The scale of element `column` of the weight's `row`, which is a column of a panel. */
static uint32_t *group_of(const tsvm_packed *packed, int64_t row, int64_t column) {
    return (uint32_t *)packed->data + row / packed->width * packed->panel_stride +
           row % packed->width + column / packed->group_depth * tsvm_group_stride(packed);
}

static int8_t level_in(const tsvm_packed *packed, const uint32_t *group, int64_t k) {
    int64_t bit = k * packed->bits;
    uint32_t word = group[packed->width * (1 + packed->has_offsets + bit / 32)];
    return (int8_t)((int32_t)(word << (32 - packed->bits - bit % 32)) >> (32 - packed->bits));
}

/* The low halves of eight bytes. */
static uint32_t squeeze_nibbles(uint64_t bytes) {
    bytes &= 0x0F0F0F0F0F0F0F0FU;
    bytes = (bytes | bytes >> 4) & 0x00FF00FF00FF00FFU;
    bytes = (bytes | bytes >> 8) & 0x0000FFFF0000FFFFU;
    return (uint32_t)(bytes | bytes >> 16);
}

static void pack_group(const grouped *g, int64_t row, int64_t column) {
    enum { PIECE = 32 * TSVM_GROUP_UNIT };
    const tsvm_packed *packed = tsvm_packed_of(g->packed);
    int64_t at = g->offset + row * g->columns + column;
    uint32_t *word = group_of(packed, row, column);
    float factor = g->scale ? g->scale[row] : 1, scale = tsvm_number_for(&g->source.scales, at, 1);
    *word = tsvm_float_bits(factor * scale);
    if (packed->has_offsets)
        *(word += packed->width) =
            tsvm_float_bits(factor * (tsvm_number_for(&g->source.offsets, at, 0) -
                                      tsvm_number_for(&g->source.zero_points, at, 0) * scale));
    for (int64_t first = 0; first < packed->group_depth; first += PIECE) {
        uint64_t units[PIECE / TSVM_GROUP_UNIT];
        int64_t count = tsvm_min(PIECE, packed->group_depth - first);
        tsvm_read_narrow(&g->source, at + first, count, (int8_t *)units);
        for (int64_t i = 0; i < count / TSVM_GROUP_UNIT; i++) {
            *(word += packed->width) =
                packed->bits == 4 ? squeeze_nibbles(units[i]) : (uint32_t)units[i];
            if (packed->bits == 8)
                *(word += packed->width) = (uint32_t)(units[i] >> 32);
        }
    }
}

static void pack_panels(const void *job, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const grouped *g = job;
    const tsvm_packed *packed = tsvm_packed_of(g->packed);
    if (end * packed->width > g->rows)
        memset(group_of(packed, (end - 1) * packed->width, 0), 0,
               (size_t)packed->panel_stride * sizeof(uint32_t));
    for (int64_t row = begin * packed->width; row < tsvm_min(end * packed->width, g->rows); row++)
        for (int64_t column = 0; column < g->columns; column += packed->group_depth)
            pack_group(g, row, column);
}

/* Where the levels of some whole rows lie in their storage, in bytes. */
static size_t byte_of_row(const grouped *g, int64_t row) {
    int64_t level = g->offset + row * g->columns;
    return (size_t)(g->source.levels->offset + (g->source.nibbles.block_rows ? level / 2 : level));
}

/* Nibbles of several rows share their bytes. */
static bool owns_its_bytes(const grouped *g) {
    return !g->source.nibbles.block_rows || g->rows * g->columns == tsvm_count_levels(&g->source);
}

static grouped grouped_of(const tsvm_weight_request *request, tsvm_value packed) {
    const tsvm_tensor *weight = request->weight;
    return (grouped){*tsvm_narrow_source_of(weight->storage),
                     weight->offset,
                     weight->size[0],
                     weight->size[1],
                     packed,
                     request->scale};
}

static tsvm_status *pack_groups(tsvm_exec *exec, const tsvm_weight_request *request, int64_t depth,
                                int bits, tsvm_value *out) {
    tsvm_packed *packed;
    TSVM_TRY(tsvm_packed_new(out, &packed));
    grouped g = grouped_of(request, *out);
    *packed =
        (tsvm_packed){TSVM_CPU,
                      TSVM_ALL_FLOAT32,
                      .groups = 1,
                      .has_scale = true,
                      .kernels = tsvm_float32_products(exec->settings->isa),
                      .group_depth = depth,
                      .bits = bits,
                      .has_offsets = g.source.zero_points.numbers || g.source.offsets.numbers};
    packed->width = packed->kernels->panel_width;
    packed->panel_stride = g.columns / depth * tsvm_group_stride(packed);
    int64_t panels = tsvm_ceil_div(g.rows, packed->width);
    packed->bytes = (size_t)(panels * packed->panel_stride) * sizeof(uint32_t);
    tsvm_status *status = tsvm_alloc(packed->bytes, &packed->data);
    if (status) {
        tsvm_assign(out, tsvm_none());
        return status;
    }
    bool gives_back = request->give_back && owns_its_bytes(&g);
    tsvm_fill_in_slabs(exec,
                       &(tsvm_slab_source){gives_back ? request->give_back : NULL,
                                           g.source.levels->storage, byte_of_row(&g, 0),
                                           byte_of_row(&g, packed->width) - byte_of_row(&g, 0),
                                           byte_of_row(&g, g.rows)},
                       panels, pack_panels, &g);
    return NULL;
}

static void rebuild_levels(const void *payload) {
    const grouped *g = payload;
    const tsvm_packed *packed = tsvm_packed_of(g->packed);
    for (int64_t at = 0; at < g->rows * g->columns; at += TSVM_GROUP_UNIT) {
        int8_t levels[TSVM_GROUP_UNIT];
        const uint32_t *group = group_of(packed, at / g->columns, at % g->columns);
        for (int64_t i = 0, k = at % packed->group_depth; i < TSVM_GROUP_UNIT; i++)
            levels[i] = level_in(packed, group, k + i);
        tsvm_write_narrow(&g->source, g->offset + at, TSVM_GROUP_UNIT, levels);
    }
}

/* The levels' storage holds the recipe, so that has a tensor that is not counted. */
typedef struct {
    grouped matrix;
    tsvm_tensor levels;
} recipe;

static void finish_recipe(void *payload) {
    tsvm_release(((recipe *)payload)->matrix.packed);
}

static tsvm_status *evict_groups(const tsvm_weight_request *request, tsvm_value packed) {
    static const tsvm_opaque_class recipe_class = {"recipe for levels", finish_recipe};
    grouped g = grouped_of(request, packed);
    if (!owns_its_bytes(&g))
        return NULL;
    tsvm_value holder;
    TSVM_TRY(tsvm_opaque_new(&recipe_class, sizeof(recipe), &holder));
    recipe *r = tsvm_opaque_payload(holder, &recipe_class);
    *r = (recipe){g, *g.source.levels};
    r->matrix.source.levels = &r->levels;
    tsvm_retain(packed);
    tsvm_storage *storage = r->levels.storage;
    tsvm_status *status =
        tsvm_storage_evict(storage, (char *)storage->data + byte_of_row(&g, 0),
                           byte_of_row(&g, g.rows) - byte_of_row(&g, 0), rebuild_levels, holder);
    tsvm_release(holder);
    return status;
}

/* ---- The services -------------------------------------------------------------------------- */

tsvm_status *tsvm_cpu_pack_narrow(tsvm_exec *exec, const tsvm_weight_request *request,
                                  tsvm_value *out) {
    const tsvm_narrow_source *source = tsvm_narrow_source_of(request->weight->storage);
    int64_t depth = find_group_depth(request, source);
    int bits = depth > 0 && fits_four_bits(request->weight, source) ? 4 : 8;
    if (bits == 8 && is_by_channel(request, source))
        return pack_by_channel(exec, request, source, out);
    if (depth > 0)
        return pack_groups(exec, request, depth, bits, out);
    tsvm_weight_request wide = *request;
    wide.give_back = NULL;
    tsvm_storage_pin(wide.weight->storage);
    tsvm_status *status = tsvm_cpu_pack_weight(exec, &wide, out);
    tsvm_storage_unpin(wide.weight->storage);
    return status;
}

tsvm_status *tsvm_cpu_evict_narrow(tsvm_exec *exec, const tsvm_weight_request *request,
                                   tsvm_value packed, tsvm_vacate_fn *vacate) {
    if (tsvm_packed_of(packed)->group_depth > 0)
        return evict_groups(request, packed);
    tsvm_tensor levels =
        levels_of(request->weight, tsvm_narrow_source_of(request->weight->storage));
    tsvm_weight_request narrow = *request;
    narrow.weight = &levels;
    narrow.scale = NULL;
    return tsvm_packed_of(packed)->dtypes.weight == levels.dtype
               ? tsvm_cpu_evict_weight(exec, &narrow, packed, vacate)
               : NULL;
}

static void read_grouped_row(const tsvm_packed *packed, int64_t row, int64_t columns, float *out) {
    for (int64_t column = 0; column < columns; column += packed->group_depth) {
        const uint32_t *group = group_of(packed, row, column);
        float scale = tsvm_bits_float(*group);
        float offset = packed->has_offsets ? tsvm_bits_float(group[packed->width]) : 0;
        for (int64_t k = 0; k < packed->group_depth; k++)
            *out++ = (float)level_in(packed, group, k) * scale + offset;
    }
}

void tsvm_cpu_read_row(const tsvm_packed *packed, int64_t row, int64_t columns, float *out) {
    if (packed->group_depth > 0) {
        read_grouped_row(packed, row, columns, out);
        return;
    }
    int64_t first = row / packed->width * packed->panel_stride + row % packed->width;
    for (int64_t k = 0; k < columns; k++)
        out[k] = tsvm_load_f32(packed->dtypes.weight, packed->data, first + k * packed->width);
    for (int64_t k = 0; packed->scale && k < columns; k++)
        out[k] *= packed->scale[row];
}

/* Lays int8 weights out in panels, for good or for one call, and rebuilds them from those. */
#include "ops/compute/cpu/integer/conv.h"
#include "ops/compute/cpu/product/services.h"

enum { SMALLEST_EVICTED = 16 << 10 };

/* The weight's dimensions that one index of a matrix stands for, outermost first. */
typedef struct {
    int64_t size[4], stride[4];
} axes;

typedef struct {
    tsvm_integer_panels panels;
    int8_t *weight;
    int64_t group_stride;
    axes columns, depth;
    const tsvm_level_kernels *kernels;
} packing;

static packing describe(tsvm_isa isa, const tsvm_ncdhw *weight, int64_t groups, bool transposed) {
    const int64_t *size = weight->size, *stride = weight->stride;
    axes filters = {{1, 1, 1, size[0] / groups}, {0, 0, 0, stride[0]}};
    axes taps = {{size[2], size[3], size[4], size[1]},
                 {stride[2], stride[3], stride[4], stride[1]}};
    int64_t filter_count = size[0] / groups, length = size[1] * tsvm_ncdhw_area(weight);
    tsvm_integer_panels panels = {groups, transposed ? length : filter_count,
                                  transposed ? filter_count : length};
    panels.padded_depth = tsvm_round_up(panels.depth, TSVM_DEPTH_UNIT);
    panels.width = tsvm_integer_kernels_for(isa)->panel_width;
    panels.panels = tsvm_ceil_div(panels.columns, panels.width);
    return (packing){panels,
                     weight->data,
                     filter_count * stride[0],
                     transposed ? taps : filters,
                     transposed ? filters : taps,
                     TSVM_SIMD_FOR(isa, tsvm_level_rows)};
}

static tsvm_status *count_bytes(const tsvm_integer_panels *p, size_t *out) {
    size_t each = p->width * (p->padded_depth + sizeof(int32_t)) + sizeof *p->limits;
    bool overflows = __builtin_mul_overflow(p->groups * p->panels, each, out) ||
                     __builtin_add_overflow(*out, sizeof *p->strictest, out);
    return overflows ? tsvm_out_of_memory() : NULL;
}

static void place(tsvm_integer_panels *p, void *memory) {
    int64_t columns = p->groups * p->panels * p->width;
    p->data = memory;
    p->column_sums = (int32_t *)(p->data + columns * p->padded_depth);
    p->strictest = (tsvm_panel_limits *)(p->column_sums + columns);
    p->limits = p->strictest + 1;
}

static int64_t offset_along(const axes *along, int64_t index) {
    int64_t offset = 0;
    for (int d = 3; index > 0; index /= along->size[d--])
        offset += index % along->size[d] * along->stride[d];
    return offset;
}

static bool is_one_run(const axes *along) {
    int64_t reach = 1;
    for (int d = 3; d >= 0; reach *= along->size[d--])
        if (along->size[d] > 1 && along->stride[d] != reach)
            return false;
    return true;
}

static inline void move_bytes(bool packs, int8_t *packed, int8_t *plain, size_t count) {
    memcpy(packs ? packed : plain, packs ? plain : packed, count);
}

/* Between a column of the weight and its place in a panel, in either direction. */
static inline void move_column(const packing *p, bool packs, int8_t *packed, int8_t *plain) {
    int64_t depth = p->panels.depth, width = p->panels.width, run = p->depth.size[3], k = 0;
    if (is_one_run(&p->depth)) {
        for (; k + TSVM_QUAD <= depth; k += TSVM_QUAD)
            move_bytes(packs, packed + k * width, plain + k, TSVM_QUAD);
        move_bytes(packs, packed + k * width, plain + k, depth - k);
        return;
    }
    while (k < depth) {
        int8_t *element = plain + offset_along(&p->depth, k);
        for (int64_t end = k + run; k < end; k++, element += p->depth.stride[3])
            move_bytes(packs, packed + (k & -TSVM_QUAD) * width + (k & (TSVM_QUAD - 1)), element,
                       1);
    }
}

static inline void move_panel(const packing *p, bool packs, int64_t index) {
    const tsvm_integer_panels *panels = &p->panels;
    int8_t *panel = panels->data + index * panels->width * panels->padded_depth;
    int8_t *group = p->weight + index / panels->panels * p->group_stride;
    int64_t first = index % panels->panels * panels->width;
    for (int64_t i = 0; i < tsvm_min(panels->width, panels->columns - first); i++)
        move_column(p, packs, panel + i * TSVM_QUAD, group + offset_along(&p->columns, first + i));
}

static void fill_panels(const void *job, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const packing *p = job;
    int64_t width = p->panels.width, depth = p->panels.padded_depth;
    for (int64_t i = begin; i < end; i++) {
        int8_t *panel = p->panels.data + i * width * depth;
        memset(panel, 0, width * depth);
        if (depth > 0)
            move_panel(p, true, i);
        p->kernels->survey_panel(panel, depth, width, p->panels.column_sums + i * width,
                                 p->panels.limits + i);
    }
}

static tsvm_status *pack(tsvm_exec *exec, packing *p, void *memory) {
    place(&p->panels, memory);
    int64_t count = p->panels.groups * p->panels.panels;
    TSVM_TRY(tsvm_dense_for(exec, count, 16.0 * (double)(p->panels.width * p->panels.depth), 1,
                            fill_panels, p));
    TSVM_TRY(tsvm_exec_poll(exec));
    tsvm_panel_limits *all = p->panels.strictest;
    *all = p->panels.limits[0];
    for (const tsvm_panel_limits *own = p->panels.limits; own < p->panels.limits + count; own++) {
        for (int i = 0; i < TSVM_LONGEST_CHAIN; i++)
            all->level[i] = (uint8_t)tsvm_min(all->level[i], own->level[i]);
        all->has_short_sums &= own->has_short_sums;
    }
    return NULL;
}

tsvm_status *tsvm_find_integer_panels(tsvm_exec *exec, const tsvm_conv *conv,
                                      tsvm_integer_panels *out) {
    packing p = describe(exec->settings->isa, &conv->weight, conv->geometry.groups,
                         conv->geometry.transposed);
    if (conv->packed) {
        place(&p.panels, conv->packed->data);
    } else {
        size_t bytes;
        void *memory;
        TSVM_TRY(count_bytes(&p.panels, &bytes));
        TSVM_TRY(tsvm_scratch(exec, bytes, 1, &memory));
        TSVM_TRY(pack(exec, &p, memory));
    }
    *out = p.panels;
    return NULL;
}

static tsvm_status *pack_for_good(tsvm_exec *exec, packing *p, tsvm_packed *packed) {
    TSVM_TRY(count_bytes(&p->panels, &packed->bytes));
    TSVM_TRY(tsvm_alloc(packed->bytes, &packed->data));
    return pack(exec, p, packed->data);
}

tsvm_status *tsvm_cpu_pack_levels(tsvm_exec *exec, const tsvm_weight_request *request,
                                  tsvm_prepared_weight *out) {
    static const tsvm_conv_geometry of_matrix = {.groups = 1};
    const tsvm_conv_geometry *geometry = request->geometry ? request->geometry : &of_matrix;
    tsvm_ncdhw weight = tsvm_ncdhw_of(request->weight, request->weight->rank - 2);
    if (tsvm_is_integer_depthwise(&weight, geometry))
        return NULL;
    tsvm_packed *packed;
    TSVM_TRY(tsvm_packed_new(&out->packed, &packed));
    *packed = (tsvm_packed){TSVM_CPU,
                            {TSVM_UINT8, TSVM_INT8, TSVM_INT32, TSVM_UINT8},
                            geometry->groups,
                            geometry->transposed};
    packing p = describe(exec->settings->isa, &weight, geometry->groups, geometry->transposed);
    tsvm_status *status = pack_for_good(exec, &p, packed);
    if (status)
        tsvm_assign(&out->packed, tsvm_none());
    return status;
}

typedef struct {
    packing packing;
    tsvm_value packed;
} recipe;

static void finish_recipe(void *payload) {
    tsvm_release(((recipe *)payload)->packed);
}

static void rebuild(const void *payload) {
    const packing *p = &((const recipe *)payload)->packing;
    for (int64_t i = 0; i < p->panels.groups * p->panels.panels; i++)
        move_panel(p, false, i);
}

tsvm_status *tsvm_cpu_evict_levels(const tsvm_exec *exec, const tsvm_weight_request *request,
                                   tsvm_value packed) {
    static const tsvm_opaque_class recipe_class = {"recipe for an int8 weight", finish_recipe};
    const tsvm_tensor *weight = request->weight;
    const tsvm_packed *form = tsvm_packed_of(packed);
    /* Another device may yet upload its weights from the same storage. */
    if (exec->settings->backend || tsvm_numel(weight) < SMALLEST_EVICTED || !tsvm_is_dense(weight))
        return NULL;
    tsvm_value holder;
    TSVM_TRY(tsvm_opaque_new(&recipe_class, sizeof(recipe), &holder));
    recipe *r = tsvm_opaque_payload(holder, &recipe_class);
    tsvm_ncdhw layout = tsvm_ncdhw_of(weight, weight->rank - 2);
    *r = (recipe){describe(exec->settings->isa, &layout, form->groups, form->transposed),
                  tsvm_retain(packed)};
    place(&r->packing.panels, form->data);
    tsvm_status *status =
        tsvm_storage_evict(weight->storage, layout.data, tsvm_numel(weight), rebuild, holder);
    tsvm_release(holder);
    return status;
}

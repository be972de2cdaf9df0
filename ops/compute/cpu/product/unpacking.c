/* Rebuilds a weight from its packed form.
 *
 * Packing only moves elements, unless it folds a scale in. The rounded product over the scale lies
 * less than one unit in the last place from the weight, so the weight's lowest bit tells which of
 * the quotient's two neighbours it was. That bit is kept. Where a product may have underflowed or
 * overflowed, its run of the weight is kept whole. A load always rounds to nearest. */
#include <float.h>

#include "ops/compute/cpu/product/conv.h"
#include "ops/compute/cpu/product/services.h"
#include "vm/value/containers.h"
#include "vm/value/eviction.h"

enum { SMALLEST_EVICTED = 16 << 10, LANES = 4, BLOCK = 32 * LANES };
typedef uint32_t words __attribute__((vector_size(LANES * sizeof(uint32_t))));

typedef struct {
    tsvm_ncdhw weight; /* dense */
    int64_t count, element_size, groups;
    bool transposed;
    tsvm_value packed;

    /* With a scale: the weight's memory is runs of one output channel each, in turn. */
    int64_t run_length, channels;
    float *scale;          /* for each channel */
    uint32_t *lowest_bits; /* of element i: word i / BLOCK * LANES + i % LANES */
    TSVM_ARRAY(int64_t) kept_runs;
    float *kept;
} recipe;

static void finish_recipe(void *payload) {
    recipe *r = payload;
    tsvm_release(r->packed);
    tsvm_free(r->scale);
    tsvm_free(r->lowest_bits);
    tsvm_free(r->kept_runs.items);
    tsvm_free(r->kept);
}

/* Where weight[first, second, tap] lies among the panels. */
static int64_t packed_index(const recipe *r, const tsvm_packed *packed, int64_t first,
                            int64_t second, int64_t tap) {
    int64_t group_size = r->weight.size[0] / r->groups;
    int64_t row = first % group_size, column = tap * r->weight.size[1] + second;
    if (!r->transposed)
        row = column, column = first % group_size;
    return first / group_size * packed->group_stride +
           column / packed->width * packed->panel_stride + row * packed->width +
           column % packed->width;
}

static void unpack_row(const recipe *r, int64_t first, int64_t tap) {
    const tsvm_packed *packed = tsvm_packed_of(r->packed);
    const int64_t *size = r->weight.size, *stride = r->weight.stride;
    int64_t to = first * stride[0] + tap / (size[3] * size[4]) * stride[2] +
                 tap / size[4] % size[3] * stride[3] + tap % size[4] * stride[4];
    int64_t start = packed_index(r, packed, first, 0, tap);
    for (int64_t second = 0; second < size[1]; second++, to += stride[1]) {
        int64_t from = r->transposed ? packed_index(r, packed, first, second, tap)
                                     : start + second * packed->width;
        if (r->element_size == sizeof(uint8_t))
            ((uint8_t *)r->weight.data)[to] = ((const uint8_t *)packed->data)[from];
        else if (r->element_size == sizeof(uint16_t))
            ((uint16_t *)r->weight.data)[to] = ((const uint16_t *)packed->data)[from];
        else if (r->element_size == sizeof(uint32_t))
            ((uint32_t *)r->weight.data)[to] = ((const uint32_t *)packed->data)[from];
        else
            ((uint64_t *)r->weight.data)[to] = ((const uint64_t *)packed->data)[from];
    }
}

static int32_t bits_of(float number) {
    int32_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

static void unscale_run(const recipe *r, int64_t run) {
    double scale = r->scale[run % r->channels];
    for (int64_t i = run * r->run_length; i < (run + 1) * r->run_length; i++) {
        char *element = (char *)r->weight.data + i * sizeof(float);
        float product;
        memcpy(&product, element, sizeof product);
        double quotient = product / scale;
        int32_t bits = bits_of((float)quotient);
        uint32_t lowest = r->lowest_bits[i / BLOCK * LANES + i % LANES] >> i % BLOCK / LANES;
        if ((bits ^ lowest) & 1)
            bits += fabs(quotient) > fabsf((float)quotient) ? 1 : -1;
        memcpy(element, &bits, sizeof bits);
    }
}

static void rebuild(const void *payload) {
    const recipe *r = payload;
    for (int64_t first = 0; first < r->weight.size[0]; first++)
        for (int64_t tap = 0; tap < tsvm_ncdhw_area(&r->weight); tap++)
            unpack_row(r, first, tap);
    size_t kept = 0;
    for (int64_t run = 0; r->scale && run < r->count / r->run_length; run++) {
        if (kept < r->kept_runs.count && r->kept_runs.items[kept] == run)
            memcpy((float *)r->weight.data + run * r->run_length, r->kept + kept++ * r->run_length,
                   r->run_length * sizeof(float));
        else
            unscale_run(r, run);
    }
}

/* Also says whether all the elements have magnitudes from 2^-63 to below 2^65, as is usual. The two
 * highest bits of their exponents then differ. */
static bool note_lowest_bits(const recipe *r) {
    words moderate = ~(words){0}, block[BLOCK / LANES];
    for (int64_t start = 0; start < r->count; start += BLOCK) {
        const float *elements = (const float *)r->weight.data + start;
        for (int64_t i = 0; start + BLOCK > r->count && i < BLOCK; i++)
            block[i / LANES][i % LANES] = bits_of(start + i < r->count ? elements[i] : 1);
        const char *from = start + BLOCK > r->count ? (const char *)block : (const char *)elements;
        words bits = {0}, next;
#pragma GCC unroll 32
        for (size_t at = 0; at < sizeof block; at += sizeof next) {
            memcpy(&next, from + at, sizeof next);
            bits = bits >> 1 | next << 31;
            moderate &= next ^ next << 1;
        }
        memcpy(r->lowest_bits + start / BLOCK * LANES, &bits, sizeof bits);
    }
    return (moderate[0] & moderate[1] & moderate[2] & moderate[3]) >> 30 & 1;
}

/* Whether each element is 0, or is a normal number whose product with the scale is one too. */
static bool can_unscale(const float *run, int64_t length, float scale, bool is_moderate) {
    double size = fabsf(scale);
    if (is_moderate && size > 0x1p-60 && size < 0x1p60)
        return true;
    if (!isnormal(scale))
        return false;
    int32_t least = bits_of((float)(4.0 * FLT_MIN / (size < 1 ? size : 1)));
    int32_t most = bits_of((float)(FLT_MAX / 4.0 / (size > 1 ? size : 1)));
    bool outside = false;
    for (int64_t i = 0; i < length; i++) {
        int32_t magnitude = bits_of(run[i]) & INT32_MAX;
        outside |= magnitude > most || (magnitude < least && magnitude > 0);
    }
    return !outside;
}

static tsvm_status *note_scale(recipe *r, const float *scale) {
    const float *elements = r->weight.data;
    r->channels = r->weight.size[r->transposed];
    r->run_length = r->channels > 1 ? r->weight.stride[r->transposed] : r->count;
    TSVM_TRY(tsvm_alloc(r->channels * sizeof *scale, &r->scale));
    memcpy(r->scale, scale, r->channels * sizeof *scale);
    TSVM_TRY(tsvm_alloc(tsvm_ceil_div(r->count, BLOCK) * sizeof(words), &r->lowest_bits));
    bool is_moderate = note_lowest_bits(r);
    for (int64_t run = 0; run < r->count / r->run_length; run++)
        if (!can_unscale(elements + run * r->run_length, r->run_length, scale[run % r->channels],
                         is_moderate))
            TSVM_TRY(TSVM_PUSH(&r->kept_runs, run));
    return NULL;
}

typedef struct {
    char *to;
    const char *from;
} byte_copy;

static void copy_bytes(const void *job, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const byte_copy *copy = job;
    memcpy(copy->to + begin, copy->from + begin, (size_t)(end - begin));
}

/* Fresh pages are much of the cost of a load. So the panels move into the weight's own pages where
 * they fit, and the next weight is packed in the memory that they leave. */
static tsvm_status *take_over_memory(tsvm_exec *exec, tsvm_storage *storage, recipe *r,
                                     tsvm_vacate_fn *vacate) {
    enum { CACHE_LINE = 64, GRAIN = 128 << 10 };
    tsvm_packed *packed = (tsvm_packed *)tsvm_packed_of(r->packed);
    tsvm_storage *former = NULL;
    if ((size_t)(r->count * r->element_size) == storage->bytes && packed->bytes <= storage->bytes &&
        (uintptr_t)storage->data % CACHE_LINE == 0)
        TSVM_TRY(vacate(storage, &former));
    if (!former)
        return NULL;
    tsvm_parallel_for(exec, (int64_t)packed->bytes, GRAIN, copy_bytes,
                      &(byte_copy){former->data, packed->data});
    tsvm_free(packed->data);
    packed->data = former->data;
    packed->holder = &former->ref;
    r->weight.data = storage->data;
    return NULL;
}

static tsvm_status *evict(tsvm_exec *exec, tsvm_storage *storage, tsvm_value holder, recipe *r,
                          const float *scale, tsvm_vacate_fn *vacate) {
    if (scale)
        TSVM_TRY(note_scale(r, scale));
    size_t bytes = r->count * r->element_size, run_bytes = r->run_length * sizeof(float);
    if (r->kept_runs.count * (run_bytes + sizeof(int64_t)) > bytes / 2)
        return NULL;
    TSVM_TRY(tsvm_alloc(r->kept_runs.count * run_bytes, &r->kept));
    for (size_t i = 0; i < r->kept_runs.count; i++)
        memcpy(r->kept + i * r->run_length,
               (const float *)r->weight.data + r->kept_runs.items[i] * r->run_length, run_bytes);
    if (vacate)
        TSVM_TRY(take_over_memory(exec, storage, r, vacate));
    return tsvm_storage_evict(storage, r->weight.data, bytes, rebuild, holder);
}

tsvm_status *tsvm_cpu_evict_weight(tsvm_exec *exec, const tsvm_weight_request *request,
                                   tsvm_value packed, tsvm_vacate_fn *vacate) {
    static const tsvm_opaque_class recipe_class = {"recipe for a weight", finish_recipe};
    static const tsvm_conv_geometry of_matrix = {.groups = 1};
    const tsvm_tensor *weight = request->weight;
    const tsvm_conv_geometry *geometry = request->geometry ? request->geometry : &of_matrix;
    const float *scale = tsvm_packed_of(packed)->has_scale ? request->scale : NULL;
    tsvm_ncdhw layout = tsvm_ncdhw_of(weight, weight->rank - 2);
    /* Another device may yet upload its weights from the same storage. */
    if (exec->settings->backend)
        return NULL;
    int64_t count = tsvm_numel(weight), element_size = (int64_t)tsvm_element_size(weight->dtype);
    /* Depthwise weights are small. A grouped transposed weight's channels don't come in turn. */
    if (count * element_size < SMALLEST_EVICTED || !tsvm_is_dense(weight) ||
        tsvm_conv_form_of(exec->settings->isa, tsvm_packed_of(packed)->dtypes, &layout, geometry) ==
            TSVM_CONV_DEPTHWISE ||
        (scale && geometry->transposed && geometry->groups > 1))
        return NULL;
    /* The allocator does not always reuse what a move frees. Narrow weights are chosen to save
     * memory, so they take no such chance. */
    bool moves_in = element_size >= (int64_t)sizeof(float) && !tsvm_packs_in_slabs(request);
    tsvm_value holder;
    TSVM_TRY(tsvm_opaque_new(&recipe_class, sizeof(recipe), &holder));
    recipe *r = tsvm_opaque_payload(holder, &recipe_class);
    *r = (recipe){
        layout, count, element_size, geometry->groups, geometry->transposed, tsvm_retain(packed)};
    tsvm_status *status = evict(exec, weight->storage, holder, r, scale, moves_in ? vacate : NULL);
    tsvm_release(holder);
    return status;
}

/* Vector loops for indexing. */
#include "ops/compute/cpu/gather.h"

#include "ops/compute/cpu/simd/vector_bytes.h"
#include "ops/compute/cpu/simd/vector_math_f64.h"

enum { ROWS_AHEAD = 12, LINE_BYTES = 64 }; /* for prefetching rows of a large table */

static int64_t locate(const tsvm_locate *given) {
    const tsvm_locate job = *given;
    int64_t i = 0, size = job.range.size, from_end = job.range.from_end ? size : 0;
    for (; !VEC_IS_FALLBACK && i + DVEC_LANES <= job.count; i += DVEC_LANES) {
        lvec index = (lvec) * (const vec_anywhere *)(job.index + i);
        index += (index < 0) & from_end;
        if (dvec_any((index < 0) | (index > size - 1)))
            break;
        *(vec_anywhere *)(job.offsets + i) = (vec)(job.stride == 1 ? index : index * job.stride);
    }
    return i;
}

VEC_INLINE void move_slices(tsvm_pair_block b, int64_t size, int64_t chunk, bool to_table) {
    for (int64_t row = 0; row < b.rows; row++) {
        char *there =
            b.table + (row * b.row_step.table + b.offsets[row * b.row_step.offsets]) * size;
        char *here = b.plain + row * b.row_step.plain * size;
        if (chunk == 0)
            memcpy(to_table ? there : here, to_table ? here : there, b.columns * size);
        else
            vec_move_bytes(to_table ? there : here, to_table ? here : there, b.columns * size,
                           chunk);
    }
}

VEC_INLINE void move_any_slices(const tsvm_pair_block *b, bool to_table) {
    int64_t size = (int64_t)tsvm_element_size(b->dtype);
    if (b->columns * size > VEC_LONGEST_MOVE)
        move_slices(*b, size, 0, to_table);
    else
        VEC_WITH_CHUNK(b->columns * size, move_slices(*b, size, chunk, to_table));
}
static void read_slices(const tsvm_pair_block *b) {
    move_any_slices(b, false);
}
static void write_slices(const tsvm_pair_block *b) {
    move_any_slices(b, true);
}

/* What is left of a row goes one element at a time: the next row is often the same one, and a load
 * waits long for several smaller stores. */
#define DEFINE_COMBINE(name, type, how, of_vectors)                                                \
    static void name(const tsvm_pair_block *given) {                                               \
        typedef VEC_OF(type) numbers;                                                              \
        const tsvm_pair_block b = *given;                                                          \
        const int64_t lanes = sizeof(vec) / sizeof(type), left = b.columns % lanes;                \
        for (int64_t row = 0; row < b.rows; row++) {                                               \
            __auto_type there =                                                                    \
                (type *)b.table + (row * b.row_step.table + b.offsets[row * b.row_step.offsets]);  \
            const type *here = (const type *)b.plain + row * b.row_step.plain;                     \
            for (int64_t i = lanes; i <= b.columns; i += lanes) {                                  \
                numbers old = (numbers) * (vec_anywhere *)there;                                   \
                numbers next = (numbers)vec_splat_element(here, sizeof(type));                     \
                if (b.step.plain)                                                                  \
                    next = (numbers) * (const vec_anywhere *)here;                                 \
                *(vec_anywhere *)there = (vec)(of_vectors);                                        \
                there += lanes;                                                                    \
                here += lanes * b.step.plain;                                                      \
            }                                                                                      \
            VEC_ROLLED_FOR (int64_t i = 0; i < left; i++)                                          \
                there[i] = how(there[i], here[i * b.step.plain]);                                  \
        }                                                                                          \
    }
#define ADDED(old, next) ((old) + (next))
#define LARGER(old, next) TSVM_COMBINED(TSVM_COMBINE_MAX, old, next)
#define SMALLER(old, next) TSVM_COMBINED(TSVM_COMBINE_MIN, old, next)
#define REPLACED(old, next) (next)
DEFINE_COMBINE(fill_float32, float, REPLACED, ((void)old, next))
DEFINE_COMBINE(fill_float64, double, REPLACED, ((void)old, next))
DEFINE_COMBINE(add_float32, float, ADDED, old + next)
DEFINE_COMBINE(max_float32, float, LARGER, vec_maximum(next, old))
DEFINE_COMBINE(min_float32, float, SMALLER, vec_minimum(next, old))
DEFINE_COMBINE(add_float64, double, ADDED, old + next)
DEFINE_COMBINE(max_float64, double, LARGER, dvec_maximum(next, old))
DEFINE_COMBINE(add_int64, int64_t, ADDED, old + next)

static tsvm_pair_fn *slice_writer(tsvm_dtype dtype, tsvm_combine combine, bool repeats) {
    if (combine == TSVM_COMBINE_ASSIGN && !repeats)
        return write_slices;
    if (combine == TSVM_COMBINE_ASSIGN)
        return VEC_IS_FALLBACK         ? NULL
               : dtype == TSVM_FLOAT32 ? fill_float32
               : dtype == TSVM_FLOAT64 ? fill_float64
                                       : NULL;
    if (combine == TSVM_COMBINE_ADD)
        return dtype == TSVM_FLOAT32   ? add_float32
               : dtype == TSVM_FLOAT64 ? add_float64
                                       : add_int64;
    if (VEC_IS_FALLBACK || combine == TSVM_COMBINE_MULTIPLY)
        return NULL;
    if (dtype == TSVM_FLOAT32)
        return combine == TSVM_COMBINE_MAX ? max_float32 : min_float32;
    return dtype == TSVM_FLOAT64 && combine == TSVM_COMBINE_MAX ? max_float64 : NULL;
}

/* `vectors` of a bag's columns from `first` on, summed in registers. One alone may be partial. */
VEC_INLINE void fill_band(const tsvm_bags *job, int64_t bag, int64_t first, int vectors) {
    enum { MOST_VECTORS = 8 };
    const float *table = job->table + first;
    int64_t left = vectors == 1 ? job->columns - first : VEC_LANES, counted = 0;
    int64_t end = bag + 1 < job->bags ? job->starts[bag + 1] : job->indices;
    vec sums[MOST_VECTORS] = {0};
    for (int64_t i = job->starts[bag]; i < end; i++) {
        const float *ahead = table + job->offsets[tsvm_min(i + ROWS_AHEAD, job->indices - 1)];
        VEC_FOR (size_t byte = 0; byte < vectors * sizeof(vec); byte += LINE_BYTES)
            __builtin_prefetch((const char *)ahead + byte);
        if (job->offsets[i] == job->padding)
            continue;
        float weight = job->weights ? job->weights[i] : 1;
        VEC_FOR (int v = 0; v < vectors; v++)
            sums[v] += weight * vec_load_up_to(table + job->offsets[i] + v * VEC_LANES, left);
        counted++;
    }
    VEC_FOR (int v = 0; v < vectors; v++)
        vec_store_up_to(job->out + bag * job->columns + first + v * VEC_LANES,
                        job->averages && counted > 0 ? sums[v] / (float)counted : sums[v], left);
}

static void fill_bags(const void *given, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const tsvm_bags job = *(const tsvm_bags *)given;
    for (int64_t bag = begin; bag < end; bag++) {
        int64_t first = 0;
        for (; first + 8 * VEC_LANES <= job.columns; first += 8 * VEC_LANES)
            fill_band(&job, bag, first, 8);
        for (; first + 2 * VEC_LANES <= job.columns; first += 2 * VEC_LANES)
            fill_band(&job, bag, first, 2);
        for (; first < job.columns; first += VEC_LANES)
            fill_band(&job, bag, first, 1);
    }
}

const tsvm_gather_kernels TSVM_SIMD(tsvm_gather_kernels_for) = {locate, read_slices, slice_writer,
                                                                fill_bags};

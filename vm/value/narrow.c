/* Storages whose elements are made from a narrow source whenever they are pinned. */
#include "vm/value/narrow.h"

#include <sys/mman.h>

#include "vm/value/containers.h"
#include "vm/value/eviction.h"
#include "vm/value/half.h"

typedef struct {
    tsvm_narrow_source source;
    void *data;
} recipe;

float tsvm_number_for(const tsvm_by_run *by_run, int64_t at, float otherwise) {
    const tsvm_tensor *numbers = by_run->numbers;
    if (!numbers)
        return otherwise;
    int64_t offset = 0, rest = at / by_run->run;
    for (int d = numbers->rank - 1; d >= 0; rest /= numbers->size[d--])
        offset += rest % numbers->size[d] * numbers->stride[d];
    double number;
    tsvm_element_convert(TSVM_FLOAT64, &number, numbers->dtype,
                         (char *)tsvm_data(numbers) + offset * tsvm_element_size(numbers->dtype));
    return (float)number;
}

/* Where a row's levels lie among the nibbles. */
typedef struct {
    uint8_t *byte;
    int64_t step;
    int shift;
} nibble_row;

static nibble_row find_nibbles(const tsvm_narrow_source *source, int64_t first) {
    const tsvm_nibbles *layout = &source->nibbles;
    int64_t row = first / layout->columns, within = row % layout->block_rows, top = row - within;
    int64_t rows = tsvm_min(layout->block_rows, tsvm_count_levels(source) / layout->columns - top);
    int64_t half = rows / 2;
    bool split = layout->split && rows == layout->block_rows;
    int64_t at = top * layout->columns / 2 + first % layout->columns * half +
                 (split ? within % half : within / 2);
    return (nibble_row){(uint8_t *)tsvm_data(source->levels) + at, half,
                        4 * (int)(split ? within / half : within % 2)};
}

void tsvm_read_narrow(const tsvm_narrow_source *source, int64_t first, int64_t count, int8_t *to) {
    if (!source->nibbles.block_rows) {
        memcpy(to, (const int8_t *)tsvm_data(source->levels) + first, (size_t)count);
        return;
    }
    nibble_row row = find_nibbles(source, first);
    for (int64_t i = 0; i < count; i++)
        to[i] = (int8_t)((row.byte[i * row.step] >> row.shift & 15) - 8);
}

void tsvm_write_narrow(const tsvm_narrow_source *source, int64_t first, int64_t count,
                       const int8_t *from) {
    if (!source->nibbles.block_rows) {
        memcpy((int8_t *)tsvm_data(source->levels) + first, from, (size_t)count);
        return;
    }
    nibble_row row = find_nibbles(source, first);
    for (int64_t i = 0; i < count; i++, row.byte += row.step)
        *row.byte = (uint8_t)((*row.byte & 0xF0 >> row.shift) | (from[i] + 8) << row.shift);
}

enum { PIECE = 256 };

/* How many elements from `first` on, up to `most`, share a run. */
static int64_t rest_of_run(int64_t run, int64_t first, int64_t most) {
    return run > 0 ? tsvm_min(run - first % run, most) : most;
}

static void read_piece(const tsvm_narrow_source *source, int64_t first, int64_t count, float *to) {
    tsvm_dtype dtype = source->levels->dtype;
    if (tsvm_dtype_is_half(dtype)) {
        const uint16_t *from = (const uint16_t *)tsvm_data(source->levels) + first;
        for (int64_t i = 0; i < count; i++)
            to[i] = dtype == TSVM_FLOAT16 ? tsvm_float16_to_float(from[i])
                                          : tsvm_bfloat16_to_float(from[i]);
        return;
    }
    int8_t levels[PIECE];
    tsvm_read_narrow(source, first, count, levels);
    for (int64_t i = 0; i < count; i++)
        to[i] = levels[i];
}

static void widen(const void *payload) {
    const recipe *r = payload;
    const tsvm_narrow_source *source = &r->source;
    const int64_t runs[] = {source->zero_points.run, source->scales.run, source->offsets.run,
                            source->nibbles.columns};
    tsvm_storage_pin(source->levels->storage);
    for (int64_t first = 0, count, end = tsvm_count_levels(source); first < end; first += count) {
        count = tsvm_min(PIECE, end - first);
        for (size_t i = 0; i < TSVM_COUNT_OF(runs); i++)
            count = rest_of_run(runs[i], first, count);
        float piece[PIECE], zero_point = tsvm_number_for(&source->zero_points, first, 0);
        float scale = tsvm_number_for(&source->scales, first, 1);
        float offset = tsvm_number_for(&source->offsets, first, -0.0F);
        read_piece(source, first, count, piece);
        for (int64_t i = 0; i < count; i++) {
            float element = (piece[i] - zero_point) * scale + offset;
            if (source->dtype == TSVM_FLOAT32)
                ((float *)r->data)[first + i] = element;
            else
                ((uint16_t *)r->data)[first + i] = source->dtype == TSVM_FLOAT16
                                                       ? tsvm_float_to_float16(element)
                                                       : tsvm_float_to_bfloat16(element);
        }
    }
    tsvm_storage_unpin(source->levels->storage);
}

static size_t wide_bytes(const tsvm_narrow_source *source) {
    return (size_t)tsvm_count_levels(source) * tsvm_element_size(source->dtype);
}

static void for_each_tensor(const tsvm_narrow_source *source, bool retains) {
    const tsvm_tensor *tensors[] = {source->levels, source->zero_points.numbers,
                                    source->scales.numbers, source->offsets.numbers};
    for (size_t i = 0; i < TSVM_COUNT_OF(tensors); i++)
        if (retains)
            tsvm_retain(tsvm_of_tensor(tensors[i]));
        else
            tsvm_release(tsvm_of_tensor(tensors[i]));
}

static void finish_recipe(void *payload) {
    const recipe *r = payload;
    if (r->data)
        munmap(r->data, wide_bytes(&r->source));
    for_each_tensor(&r->source, false);
}

static const tsvm_opaque_class recipe_class = {"narrow weight", finish_recipe};

/* The addresses belong to no heap, since as a rule they never get pages. */
static tsvm_status *make_storage(tsvm_value holder, recipe *r, tsvm_storage **out) {
    size_t bytes = wide_bytes(&r->source);
    void *data = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (data == MAP_FAILED)
        return tsvm_out_of_memory();
    r->data = data;
    TSVM_TRY(tsvm_storage_borrow(data, bytes, NULL, out));
    tsvm_status *status = tsvm_storage_evict(*out, data, bytes, widen, holder);
    if (status)
        tsvm_ref_release(&(*out)->ref);
    return status;
}

tsvm_status *tsvm_narrow_storage_new(const tsvm_narrow_source *source, tsvm_storage **out) {
    tsvm_value holder;
    TSVM_TRY(tsvm_opaque_new(&recipe_class, sizeof(recipe), &holder));
    recipe *r = tsvm_opaque_payload(holder, &recipe_class);
    r->source = *source;
    for_each_tensor(source, true);
    tsvm_status *status = make_storage(holder, r, out);
    tsvm_release(holder);
    return status;
}

const tsvm_narrow_source *tsvm_narrow_source_of(const tsvm_storage *storage) {
    const recipe *r = tsvm_first_recipe(storage, &recipe_class);
    return r ? &r->source : NULL;
}

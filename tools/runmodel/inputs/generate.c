/* Inputs that come from no file. */
#include "tools/runmodel/inputs/generate.h"

#include "tools/runmodel/conform.h"
#include "tools/runmodel/values.h"

/* SplitMix64. */
static uint64_t next_random(uint64_t *state) {
    uint64_t z = *state += 0x9E3779B97F4A7C15;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
    z = (z ^ z >> 27) * 0x94D049BB133111EB;
    return z ^ z >> 31;
}

tsvm_status *generate_tensor(const request *asked, filling fill, tsvm_dtype dtype,
                             const int64_t *sizes, size_t rank, tsvm_value **out) {
    tsvm_value *floats;
    TRY(tsvm_value_new_tensor(TSVM_FLOAT32, sizes, rank, NULL, &floats));
    float *data = tsvm_value_data(floats);
    uint64_t state = asked->flags[FLAG_SEED] ? strtoull(asked->flags[FLAG_SEED], NULL, 10) : 0;
    bool whole = widened(dtype) == TSVM_INT64;
    for (size_t i = 0, count = tsvm_value_count(floats); fill != ZEROS && i < count; i++)
        data[i] = fill == ONES ? 1
                  : whole      ? (float)(next_random(&state) >> 63)
                               : (float)(next_random(&state) >> 40) * 0x1p-24f;
    tsvm_status *status = conform_tensor(floats, dtype, out);
    tsvm_value_free(floats);
    return status;
}

static tsvm_status *add_items(const request *asked, const tsvm_value *specs, values *keys,
                              values *items) {
    for (size_t i = 0; i < tsvm_value_count(specs); i++) {
        tsvm_value *item;
        TRY(is_sequence(specs) ? NULL : values_add_shared(keys, tsvm_value_key(specs, i)));
        TRY(generate_argument(asked, tsvm_value_item(specs, i), &item));
        TRY(values_add(items, item));
    }
    return NULL;
}

tsvm_status *generate_argument(const request *asked, const tsvm_value *spec, tsvm_value **out) {
    const tsvm_value *specs = tsvm_value_find(spec, "items"),
                     *list = tsvm_value_find(spec, "sizes");
    if (list) {
        int64_t sizes[MOST_RANK];
        size_t rank = 0;
        for (; rank < tsvm_value_count(list) && rank < MOST_RANK; rank++)
            sizes[rank] = as_int(tsvm_value_item(list, rank));
        return generate_tensor(asked, RANDOM, (tsvm_dtype)int_at(spec, "dtype_code"), sizes, rank,
                               out);
    }
    if (!specs)
        return tsvm_value_share(tsvm_value_find(spec, "value"), out);
    values keys = {0}, items = {0};
    tsvm_status *status = add_items(asked, specs, &keys, &items);
    return tsvm_value_kind(specs) == TSVM_DICT   ? values_to_dict(status, &keys, &items, out)
           : tsvm_value_kind(specs) == TSVM_LIST ? values_to_list(status, &items, out)
                                                 : values_to_tuple(status, &items, out);
}

/* Pads a tensor with a constant, or with its own elements. */
#include "ops/tensor/movement.h"

typedef struct {
    int64_t before[TSVM_MAX_RANK], after[TSVM_MAX_RANK];
    int64_t size[TSVM_MAX_RANK]; /* of the result */
} margins;

static tsvm_status *read_margins(const tsvm_tensor *x, const tsvm_ints *pad, margins *m) {
    bool fits = pad->count % 2 == 0 && pad->count / 2 <= x->rank;
    for (int d = 0; fits && d < x->rank; d++) {
        int at = 2 * (x->rank - 1 - d);
        m->before[d] = at < pad->count ? pad->at[at] : 0;
        m->after[d] = at < pad->count ? pad->at[at + 1] : 0;
        fits = !__builtin_add_overflow(x->size[d], m->before[d], &m->size[d]) &&
               !__builtin_add_overflow(m->size[d], m->after[d], &m->size[d]) && m->size[d] >= 0 &&
               m->before[d] > INT64_MIN;
    }
    if (!fits)
        return tsvm_error(TSVM_ERR_SHAPE, "padding %s does not suit sizes %s",
                          tsvm_show_ints(pad->at, pad->count).text, tsvm_show_sizes(x).text);
    return NULL;
}

static tsvm_status *crop(tsvm_op_call *call, const margins *m, tsvm_tensor **x) {
    for (int d = 0; d < (*x)->rank; d++) {
        if (m->before[d] < 0)
            TSVM_TRY(tsvm_narrow(call, *x, d, -m->before[d], (*x)->size[d] + m->before[d], x));
        if (m->after[d] < 0)
            TSVM_TRY(tsvm_narrow(call, *x, d, 0, (*x)->size[d] + m->after[d], x));
    }
    return NULL;
}

static tsvm_status *fill_margin(tsvm_op_call *call, const tsvm_tensor *region, int dim,
                                int64_t start, int64_t length, tsvm_value fill) {
    if (length <= 0)
        return NULL;
    tsvm_tensor *margin;
    TSVM_TRY(tsvm_narrow(call, region, dim, start, length, &margin));
    return tsvm_fill_with(call, margin, fill);
}

/* Peels the margins off the result one dimension at a time, so each element is written once. */
static tsvm_status *pad_constant(tsvm_op_call *call, tsvm_tensor *x, const margins *m,
                                 tsvm_value fill, tsvm_tensor **out) {
    bool channels_last = tsvm_suggests_channels_last(x), grows = false;
    TSVM_TRY(crop(call, m, &x));
    for (int d = 0; d < x->rank; d++)
        grows |= m->size[d] > x->size[d];
    if (!grows)
        return tsvm_clone(call, x, out);
    TSVM_TRY(tsvm_empty_in_format(call, x->dtype, x->rank, m->size, channels_last, out));
    tsvm_tensor *inside = *out;
    for (int d = 0; d < x->rank; d++) {
        if (m->size[d] == x->size[d])
            continue;
        TSVM_TRY(fill_margin(call, inside, d, 0, m->before[d], fill));
        TSVM_TRY(fill_margin(call, inside, d, -m->after[d], m->after[d], fill));
        TSVM_TRY(tsvm_narrow(call, inside, d, tsvm_max(m->before[d], 0), x->size[d], &inside));
    }
    return tsvm_copy_into(call, inside, x);
}

/* The result covers positions [first, past) of a dimension that holds [0, size). */
static tsvm_runs padded_runs(tsvm_pad_mode mode, int64_t size, int64_t first, int64_t past) {
    int64_t start = tsvm_max(first, 0), beyond = tsvm_max(first, size);
    tsvm_run left = {.length = tsvm_max(tsvm_min(past, 0) - first, 0)};
    tsvm_run middle = {start, 1, tsvm_max(tsvm_min(past, size) - start, 0)};
    tsvm_run right = {.start = size - 1, .length = tsvm_max(past - beyond, 0)};
    if (mode == TSVM_PAD_REFLECT) {
        left = (tsvm_run){-first, -1, left.length};
        right = (tsvm_run){2 * (size - 1) - beyond, -1, right.length};
    } else if (mode == TSVM_PAD_CIRCULAR) {
        left = (tsvm_run){size + first, 1, left.length};
        right = (tsvm_run){beyond - size, 1, right.length};
    }
    return (tsvm_runs){{left, middle, right}};
}

/* For the modes that repeat the input. They take a batch and channels, or channels alone. */
static tsvm_status *pad_from_input(tsvm_op_call *call, tsvm_tensor *x, margins *m, int padded_dims,
                                   tsvm_pad_mode mode, tsvm_tensor **out) {
    bool circular = mode == TSVM_PAD_CIRCULAR;
    if (!circular && (padded_dims < 1 || padded_dims > 3))
        return tsvm_error(TSVM_ERR_VALUE, "expected padding for 1 to 3 dimensions, but got %d",
                          padded_dims);
    TSVM_TRY(tsvm_expect_rank(x, "input", padded_dims + 1, padded_dims + 2));
    bool batched = x->rank == padded_dims + 2;
    bool channels_last = !circular && batched && tsvm_suggests_channels_last(x);
    if (circular)
        TSVM_TRY(crop(call, m, &x));
    tsvm_runs runs[TSVM_MAX_RANK];
    for (int d = 0; d < x->rank; d++) {
        int64_t size = x->size[d], before = m->before[d], most = tsvm_max(before, m->after[d]);
        if (!circular && d >= batched && (size == 0 || m->size[d] == 0))
            return tsvm_error(TSVM_ERR_SHAPE,
                              "expected dimension %d not to be empty, but %s is padded to %s", d,
                              tsvm_show_sizes(x).text, tsvm_show_ints(m->size, x->rank).text);
        if (mode != TSVM_PAD_REPLICATE && most > 0 && most > size - !circular)
            return tsvm_error(TSVM_ERR_SHAPE,
                              "expected padding of at most %" PRId64
                              " in dimension %d, but got %" PRId64,
                              size - !circular, d, most);
        int64_t first = circular && before < 0 ? 0 : -before;
        runs[d] = padded_runs(mode, size, first, first + m->size[d]);
    }
    TSVM_TRY(tsvm_empty_in_format(call, x->dtype, x->rank, m->size, channels_last, out));
    return tsvm_copy_runs(call, *out, x, runs);
}

tsvm_status *tsvm_pad(tsvm_op_call *call, const tsvm_tensor *x, const tsvm_ints *pad,
                      tsvm_pad_mode mode, tsvm_value fill, tsvm_tensor **out) {
    margins m;
    TSVM_TRY(read_margins(x, pad, &m));
    if (mode == TSVM_PAD_CONSTANT)
        return pad_constant(call, (tsvm_tensor *)x, &m, fill, out);
    return pad_from_input(call, (tsvm_tensor *)x, &m, pad->count / 2, mode, out);
}

tsvm_status *tsvm_arg_pad_mode(const tsvm_op_call *call, int at, tsvm_pad_mode *out) {
    static const char *const names[] = {"constant", "reflect", "replicate", "circular", NULL};
    int choice;
    TSVM_TRY(tsvm_arg_choice(call, at, names, &choice));
    *out = choice;
    return NULL;
}

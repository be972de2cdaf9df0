/* Sums of products over labelled dimensions, as batched matrix products. */
#include "ops/library/dense/contraction.h"

#include "ops/library/dense/contraction_path.h"
#include "ops/tensor/map.h"
#include "ops/tensor/product/matmul.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/views.h"

typedef struct {
    int64_t size[TSVM_LABEL_LIMIT];
    /* How many of the remaining terms, and the result, have each label. */
    size_t uses[TSVM_LABEL_LIMIT];
    /* The result's labels in order, and then the rest. It decides the strides, as in PyTorch. */
    uint8_t order[TSVM_LABEL_LIMIT];
} label_table;

/* -1 where it is missing. */
static int position_of(const tsvm_labels *labels, uint8_t label) {
    for (int d = 0; d < labels->count; d++)
        if (labels->at[d] == label)
            return d;
    return -1;
}

static void count_uses(label_table *table, const tsvm_labels *labels, int change) {
    for (int d = 0; d < labels->count; d++)
        table->uses[labels->at[d]] += change;
}

/* Takes the diagonals, and drops the dimensions of size 1, after which nothing broadcasts. */
static tsvm_status *simplify(tsvm_op_call *call, label_table *table, tsvm_term *term) {
    const tsvm_term old = *term;
    TSVM_TRY(tsvm_alias(call, old.tensor, &term->tensor));
    term->labels.count = 0;
    for (int d = 0; d < old.labels.count; d++) {
        uint8_t label = old.labels.at[d];
        int64_t size = old.tensor->size[d],
                first = old.tensor->size[position_of(&old.labels, label)];
        int64_t known = first != size || table->size[label] == 1 ? first : table->size[label];
        if (size != first || (size != 1 && size != known))
            return tsvm_error(TSVM_ERR_SHAPE,
                              "expected dimension %d of %s to match a size of %" PRId64, d,
                              tsvm_show_sizes(old.tensor).text, known);
        if (size == 1)
            continue;
        table->size[label] = size;
        int at = position_of(&term->labels, label);
        if (at < 0) {
            at = term->labels.count++;
            term->labels.at[at] = label;
            term->tensor->size[at] = size;
            term->tensor->stride[at] = 0;
        }
        term->tensor->stride[at] += old.tensor->stride[d];
    }
    term->tensor->rank = (int16_t)term->labels.count;
    count_uses(table, &term->labels, 1);
    return NULL;
}

/* A view with the dimensions of `order`, which has all of the term's; the others have size 1. */
static tsvm_status *arrange(tsvm_op_call *call, const tsvm_term *term, const tsvm_labels *order,
                            tsvm_tensor **out) {
    const tsvm_tensor *x = term->tensor;
    int64_t size[TSVM_MAX_RANK], stride[TSVM_MAX_RANK];
    for (int d = order->count - 1; d >= 0; d--) {
        int from = position_of(&term->labels, order->at[d]);
        size[d] = from < 0 ? 1 : x->size[from];
        stride[d] = from >= 0              ? x->stride[from]
                    : d + 1 < order->count ? size[d + 1] * stride[d + 1]
                                           : 1;
    }
    return tsvm_as_strided(call, x, order->count, size, stride, x->offset, out);
}

static void sort_labels(const label_table *table, tsvm_labels *labels) {
    const tsvm_labels unsorted = *labels;
    for (int i = 0, placed = 0; placed < unsorted.count; i++)
        if (position_of(&unsorted, table->order[i]) >= 0)
            labels->at[placed++] = table->order[i];
}

/* Sums over the labels that nothing else has. */
static tsvm_status *sum_lone_labels(tsvm_op_call *call, label_table *table, tsvm_term *term) {
    const tsvm_term unsorted = *term;
    uint32_t dims = 0;
    int kept = 0;
    sort_labels(table, &term->labels);
    TSVM_TRY(arrange(call, &unsorted, &term->labels, &term->tensor));
    for (int d = 0; d < term->labels.count; d++) {
        if (table->uses[term->labels.at[d]] == 1)
            dims |= 1U << d;
        else
            term->labels.at[kept++] = term->labels.at[d];
    }
    term->labels.count = kept;
    return dims ? tsvm_sum(call, term->tensor, dims, false, &term->tensor) : NULL;
}

typedef enum { BATCH, ROWS, COLUMNS, INNER, ROLE_COUNT } role;

/* Appends labels, and gives the product of their sizes. There must be room. */
static int64_t append(const label_table *table, const tsvm_labels *more, tsvm_labels *to) {
    int64_t product = 1;
    for (int d = 0; d < more->count; d++) {
        to->at[to->count++] = more->at[d];
        product *= table->size[more->at[d]];
    }
    return product;
}

/* As [batch..., first, second], where each of the last two merges the labels of a role. */
static tsvm_status *as_matrices(tsvm_op_call *call, const label_table *table, const tsvm_term *term,
                                const tsvm_labels *roles, role first, role second,
                                tsvm_tensor **out) {
    tsvm_labels order = roles[BATCH];
    int64_t size[TSVM_MAX_RANK + 2];
    int rank = order.count;
    for (int d = 0; d < rank; d++)
        size[d] = table->size[order.at[d]];
    size[rank++] = append(table, &roles[first], &order);
    size[rank++] = append(table, &roles[second], &order);
    TSVM_TRY(arrange(call, term, &order, out));
    return tsvm_reshape(call, *out, rank, size, out);
}

/* Returns whether all the columns come before all the rows. */
static bool assign_roles(const label_table *table, const tsvm_term *a, const tsvm_term *b,
                         tsvm_labels *roles) {
    bool columns_first = true;
    for (int i = 0; i < TSVM_LABEL_LIMIT; i++) {
        uint8_t label = table->order[i];
        if (table->uses[label] == 0)
            continue;
        bool in_a = position_of(&a->labels, label) >= 0, in_b = position_of(&b->labels, label) >= 0;
        role part = !in_b ? ROWS : !in_a ? COLUMNS : table->uses[label] > 2 ? BATCH : INNER;
        if (in_a || in_b)
            roles[part].at[roles[part].count++] = label;
        columns_first &= part != COLUMNS || roles[ROWS].count == 0;
    }
    return columns_first && roles[ROWS].count > 0 && roles[COLUMNS].count > 0;
}

static tsvm_status *multiply_pair(tsvm_op_call *call, label_table *table, tsvm_term a, tsvm_term b,
                                  tsvm_term *out) {
    TSVM_TRY(tsvm_exec_poll(call->exec));
    tsvm_labels roles[ROLE_COUNT] = {0};
    TSVM_TRY(sum_lone_labels(call, table, &a));
    TSVM_TRY(sum_lone_labels(call, table, &b));
    if (assign_roles(table, &a, &b, roles) && roles[INNER].count > 0)
        return multiply_pair(call, table, b, a, out);
    if (roles[BATCH].count + tsvm_max(roles[ROWS].count + roles[COLUMNS].count, 2) > TSVM_MAX_RANK)
        return tsvm_error(TSVM_ERR_LIMIT, "a partial product has more than %d dimensions",
                          TSVM_MAX_RANK);
    out->labels.count = 0;
    for (role part = BATCH; part <= COLUMNS; part++)
        append(table, &roles[part], &out->labels);
    count_uses(table, &a.labels, -1);
    count_uses(table, &b.labels, -1);
    count_uses(table, &out->labels, 1);
    tsvm_tensor *left, *right;
    if (roles[INNER].count == 0) {
        sort_labels(table, &out->labels);
        TSVM_TRY(arrange(call, &a, &out->labels, &left));
        TSVM_TRY(arrange(call, &b, &out->labels, &right));
        return tsvm_binary(call, TSVM_MAP_MUL, left, right, &out->tensor);
    }
    TSVM_TRY(as_matrices(call, table, &a, roles, ROWS, INNER, &left));
    TSVM_TRY(as_matrices(call, table, &b, roles, INNER, COLUMNS, &right));
    TSVM_TRY(tsvm_matmul(call, left, right, &out->tensor));
    int64_t size[TSVM_MAX_RANK];
    for (int d = 0; d < out->labels.count; d++)
        size[d] = table->size[out->labels.at[d]];
    return tsvm_reshape(call, out->tensor, out->labels.count, size, &out->tensor);
}

static tsvm_term take_term(tsvm_term *terms, size_t *count, size_t at) {
    tsvm_term taken = terms[at];
    memmove(terms + at, terms + at + 1, (--*count - at) * sizeof *terms);
    return taken;
}

static tsvm_status *follow_path(tsvm_op_call *call, label_table *table, tsvm_term *terms,
                                size_t count, const tsvm_value *path) {
    for (; count > 1; path += 2, count++) {
        int64_t low = tsvm_min(path[0].i, path[1].i), high = tsvm_max(path[0].i, path[1].i);
        if (low < 0 || low == high || high >= (int64_t)count)
            return tsvm_error(TSVM_ERR_INDEX,
                              "expected a path through two of %zu operands, but got %" PRId64
                              " and %" PRId64,
                              count, low, high);
        tsvm_term b = take_term(terms, &count, high), a = take_term(terms, &count, low);
        TSVM_TRY(multiply_pair(call, table, a, b, &terms[count]));
    }
    return NULL;
}

/* Where the last step from the left is a matrix product, the order of its result's labels. */
static bool order_from_the_left(const label_table *table, const tsvm_term *terms, size_t count,
                                const tsvm_labels *result, tsvm_labels *out) {
    tsvm_term sides[2] = {0};
    bool has_sum = false;
    for (int label = 0; label < TSVM_LABEL_LIMIT; label++) {
        bool is_in[2] = {false};
        for (size_t i = 0; i < count && table->uses[label] > 0; i++)
            is_in[i == count - 1] |= position_of(&terms[i].labels, (uint8_t)label) >= 0;
        bool is_kept = position_of(result, (uint8_t)label) >= 0;
        has_sum |= is_in[0] && is_in[1] && !is_kept;
        for (int side = 0; side < 2; side++)
            if (is_in[side] && is_kept)
                sides[side].labels.at[sides[side].labels.count++] = (uint8_t)label;
    }
    tsvm_labels roles[ROLE_COUNT] = {0};
    bool swaps = assign_roles(table, &sides[0], &sides[1], roles);
    *out = roles[BATCH];
    append(table, &roles[swaps ? COLUMNS : ROWS], out);
    append(table, &roles[swaps ? ROWS : COLUMNS], out);
    return has_sum;
}

/* The result has the strides that going from left to right gives, as in PyTorch. Where that order
 * makes needlessly large partial products it takes another, unless rounding or promotion would
 * tell.
 */
static tsvm_status *multiply_all(tsvm_op_call *call, label_table *table, tsvm_term *terms,
                                 size_t count, const tsvm_labels *result) {
    tsvm_dtype dtype = terms[0].tensor->dtype;
    bool may_reorder =
        tsvm_dtype_to_real(dtype) == TSVM_FLOAT32 || tsvm_dtype_to_real(dtype) == TSVM_FLOAT64;
    for (size_t i = 1; i < count; i++)
        may_reorder &= terms[i].tensor->dtype == dtype;
    tsvm_value path[2 * TSVM_MOST_ORDERED_TERMS];
    tsvm_labels order;
    if (may_reorder && tsvm_find_cheaper_path(terms, count, result, table->size, path) &&
        order_from_the_left(table, terms, count, result, &order)) {
        TSVM_TRY(follow_path(call, table, terms, count, path));
        TSVM_TRY(arrange(call, &terms[0], &order, &terms[0].tensor));
        terms[0].labels = order;
        return tsvm_contiguous(call, terms[0].tensor, &terms[0].tensor);
    }
    for (size_t i = 1; i < count; i++)
        TSVM_TRY(multiply_pair(call, table, terms[0], terms[i], &terms[0]));
    return NULL;
}

static bool drops_a_label(const tsvm_labels *from, const tsvm_labels *to) {
    for (int d = 0; d < from->count; d++)
        if (position_of(to, from->at[d]) < 0)
            return true;
    return false;
}

tsvm_status *tsvm_contract(tsvm_op_call *call, tsvm_term *terms, size_t count,
                           const tsvm_labels *result, const tsvm_value *path, tsvm_tensor **out) {
    const tsvm_tensor *first = terms[0].tensor;
    label_table table = {0};
    memcpy(table.order, result->at, result->count);
    for (int label = 0, placed = result->count; label < TSVM_LABEL_LIMIT; label++) {
        table.size[label] = 1;
        if (position_of(result, label) < 0)
            table.order[placed++] = (uint8_t)label;
    }
    count_uses(&table, result, 1);
    bool only_sums = count == 1 && drops_a_label(&terms[0].labels, result);
    for (size_t i = 0; i < count; i++)
        TSVM_TRY(simplify(call, &table, &terms[i]));
    TSVM_TRY(path ? follow_path(call, &table, terms, count, path)
                  : multiply_all(call, &table, terms, count, result));
    TSVM_TRY(sum_lone_labels(call, &table, &terms[0]));
    TSVM_TRY(arrange(call, &terms[0], result, out));
    /* A sum over a size of 1 was skipped, but must not give a view. */
    return only_sums && (*out)->storage == first->storage ? tsvm_contiguous_copy(call, *out, out)
                                                          : NULL;
}

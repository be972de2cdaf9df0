/* einsum, and the operators that are one contraction. */
#include "ops/library/dense/contraction.h"
#include "ops/tensor/map.h"
#include "ops/tensor/product/matmul.h"
#include "ops/tensor/views.h"
#include "vm/value/containers.h"

/* Labels run A to Z, a to z, and then over an ellipsis, whose last dimension is the last label. */
enum { LETTERS = 52 };

typedef struct {
    const char *at, *end;
    size_t seen[LETTERS];
    int widest_ellipsis;
} equation;

static void skip_spaces(equation *text) {
    while (text->at < text->end && *text->at == ' ')
        text->at++;
}

static bool accept(equation *text, const char *token) {
    size_t length = strlen(token);
    skip_spaces(text);
    if ((size_t)(text->end - text->at) < length || memcmp(text->at, token, length) != 0)
        return false;
    text->at += length;
    return true;
}

static tsvm_status *append_label(tsvm_labels *labels, int label) {
    if (labels->count == TSVM_MAX_RANK)
        return tsvm_error(TSVM_ERR_LIMIT, "expected at most %d dimensions", TSVM_MAX_RANK);
    labels->at[labels->count++] = (uint8_t)label;
    return NULL;
}

/* Reads letters, and at most one ellipsis, whose place it gives, or -1. */
static tsvm_status *read_subscripts(equation *text, tsvm_labels *labels, int *ellipsis) {
    labels->count = 0;
    for (*ellipsis = -1;; text->at++) {
        if (*ellipsis < 0 && accept(text, "..."))
            *ellipsis = labels->count;
        skip_spaces(text);
        char c = text->at < text->end ? *text->at : '\0';
        if ((c < 'A' || c > 'Z') && (c < 'a' || c > 'z'))
            return NULL;
        TSVM_TRY(append_label(labels, c >= 'a' ? c - 'a' + LETTERS / 2 : c - 'A'));
    }
}

static tsvm_status *insert_ellipsis(tsvm_labels *labels, int at, int width) {
    int after = labels->count - at;
    for (int d = 0; d < width; d++)
        TSVM_TRY(append_label(labels, 0));
    memmove(labels->at + at + width, labels->at + at, after);
    for (int d = 0; d < width; d++)
        labels->at[at + d] = (uint8_t)(TSVM_LABEL_LIMIT - width + d);

    return NULL;
}

static tsvm_status *read_operand(equation *text, tsvm_term *term) {
    int ellipsis;
    TSVM_TRY(read_subscripts(text, &term->labels, &ellipsis));
    int width = term->tensor->rank - term->labels.count;
    if (width < 0 || (width > 0 && ellipsis < 0))
        return tsvm_error(TSVM_ERR_SHAPE,
                          "expected a subscript for each dimension of %s, but got %d",
                          tsvm_show_sizes(term->tensor).text, term->labels.count);
    for (int d = 0; d < term->labels.count; d++)
        text->seen[term->labels.at[d]]++;
    text->widest_ellipsis = (int)tsvm_max(text->widest_ellipsis, width);
    return width > 0 ? insert_ellipsis(&term->labels, ellipsis, width) : NULL;
}

/* With no arrow, the result is the ellipsis and then the letters that came once. */
static tsvm_status *read_result(equation *text, tsvm_labels *result) {
    int ellipsis = 0;
    result->count = 0;
    if (accept(text, "->")) {
        TSVM_TRY(read_subscripts(text, result, &ellipsis));
        for (int d = 0; d < result->count; d++) {
            if (text->seen[result->at[d]] == 0)
                return tsvm_error(TSVM_ERR_VALUE,
                                  "output subscript %d is repeated, or is in no operand", d);
            text->seen[result->at[d]] = 0;
        }
    } else {
        for (int letter = 0; letter < LETTERS; letter++) {
            if (text->seen[letter] != 1)
                continue;
            TSVM_TRY(append_label(result, letter));
        }
    }
    if (text->at != text->end)
        return tsvm_error(TSVM_ERR_VALUE, "expected the equation to end, but got '%s'", text->at);
    return ellipsis < 0 ? NULL : insert_ellipsis(result, ellipsis, text->widest_ellipsis);
}

static tsvm_status *einsum(tsvm_op_call *call, equation text, const tsvm_value *operands,
                           size_t count, size_t step, const tsvm_list *path) {
    if (count == 0 || (path && path->count != (count == 1 ? 1 : 2 * (count - 1))))
        return tsvm_error(TSVM_ERR_VALUE,
                          "expected operands, and in any path a pair for each product");
    tsvm_term *terms;
    TSVM_TRY(tsvm_scratch(call->exec, count, sizeof *terms, &terms));
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && !accept(&text, ","))
            return tsvm_error(TSVM_ERR_VALUE, "expected subscripts for %zu operands, but got %zu",
                              count, i);
        terms[i].tensor = operands[i * step].tensor;
        TSVM_TRY(read_operand(&text, &terms[i]));
    }
    tsvm_labels result;
    tsvm_tensor *out;
    TSVM_TRY(read_result(&text, &result));
    TSVM_TRY(tsvm_contract(call, terms, count, &result, path ? path->items : NULL, &out));
    return tsvm_return_tensor(call, out);
}

static tsvm_status *op_einsum(tsvm_op_call *call) {
    const tsvm_string *text = tsvm_arg_string(call, 0);
    const tsvm_list *operands = tsvm_arg_list(call, 1);
    return einsum(call, (equation){text->bytes, text->bytes + text->length}, operands->items,
                  operands->count, 1, tsvm_arg_list(call, 2));
}

static tsvm_status *spell(tsvm_value subscripts, tsvm_text *text) {
    for (size_t i = 0; subscripts.kind == TSVM_LIST && i < subscripts.list->count; i++) {
        tsvm_value label = subscripts.list->items[i];
        if (label.kind != TSVM_INT || label.i < 0 || label.i >= LETTERS)
            return tsvm_error(TSVM_ERR_VALUE, "expected subscripts from 0 to %d", LETTERS - 1);
        tsvm_text_printf(text, "%c",
                         (int)label.i + (label.i < LETTERS / 2 ? 'A' : 'a' - LETTERS / 2));
    }
    if (subscripts.kind != TSVM_LIST)
        return tsvm_error(TSVM_ERR_TYPE, "expected a list of subscripts, but got %s",
                          tsvm_kind_name(subscripts.kind));
    return tsvm_text_check(text);
}

static tsvm_status *einsum_by_numbers(tsvm_op_call *call, tsvm_text *text) {
    for (uint32_t at = 0; at < call->arg_count; at += 2) {
        bool is_result = at + 1 == call->arg_count;
        if (!is_result && call->args[at].kind != TSVM_TENSOR)
            return tsvm_error(TSVM_ERR_TYPE, "expected a Tensor as argument %u, but got %s", at,
                              tsvm_kind_name(call->args[at].kind));
        tsvm_text_printf(text, "%s", is_result ? "->" : at > 0 ? "," : "");
        TSVM_TRY(spell(call->args[at + !is_result], text));
    }
    const char *start = tsvm_text_string(text);
    return einsum(call, (equation){start, start + text->length}, call->args, call->arg_count / 2, 2,
                  NULL);
}

/* Each operand is followed by a list of numbers, and the result's list may come last. */
static tsvm_status *op_einsum_sublist(tsvm_op_call *call) {
    tsvm_text text = {0};
    tsvm_status *status = einsum_by_numbers(call, &text);
    tsvm_text_free(&text);
    return status;
}

static tsvm_status *tensordot(tsvm_op_call *call, const tsvm_ints *dims) {
    tsvm_term terms[2] = {{tsvm_arg_tensor(call, 0)}, {tsvm_arg_tensor(call, 1)}};
    tsvm_labels result = {0};
    TSVM_TRY(tsvm_expect_dtype(terms[1].tensor, "other", terms[0].tensor->dtype));
    if (dims[0].count != dims[1].count)
        return tsvm_error(TSVM_ERR_VALUE, "expected as many dimensions of each, but got %d and %d",
                          dims[0].count, dims[1].count);
    for (int side = 0; side < 2; side++) {
        tsvm_labels *labels = &terms[side].labels;
        uint32_t summed;
        labels->count = terms[side].tensor->rank;
        if (dims[side].count > 0)
            TSVM_TRY(tsvm_expect_rank(terms[side].tensor, "each factor", 1, TSVM_MAX_RANK));
        TSVM_TRY(tsvm_dim_mask(&dims[side], labels->count, &summed));
        for (int i = 0; i < dims[side].count; i++)
            labels->at[(dims[side].at[i] + labels->count) % labels->count] = TSVM_MAX_RANK + i;
        for (int d = 0; d < labels->count; d++) {
            if (summed >> d & 1)
                continue;
            labels->at[d] = (uint8_t)result.count;
            TSVM_TRY(append_label(&result, result.count));
        }
    }
    tsvm_tensor *out;
    TSVM_TRY(tsvm_contract(call, terms, 2, &result, NULL, &out));
    TSVM_TRY(tsvm_cast(call, out, tsvm_arg_tensor(call, 0)->dtype, &out));
    TSVM_TRY(tsvm_contiguous(call, out, &out));
    return tsvm_return_tensor(call, out);
}

static tsvm_status *op_tensordot(tsvm_op_call *call) {
    tsvm_ints dims[2];
    TSVM_TRY(tsvm_arg_ints(call, 2, &dims[0]));
    TSVM_TRY(tsvm_arg_ints(call, 3, &dims[1]));
    return tensordot(call, dims);
}

static tsvm_status *op_inner(tsvm_op_call *call) {
    tsvm_tensor *a = tsvm_arg_tensor(call, 0), *b = tsvm_arg_tensor(call, 1), *out;
    if (a->rank == 0 || b->rank == 0) {
        TSVM_TRY(tsvm_binary(call, TSVM_MAP_MUL, a, b, &out));
        return tsvm_return_tensor(call, out);
    }
    if (a->size[a->rank - 1] != b->size[b->rank - 1])
        return tsvm_error(TSVM_ERR_SHAPE, "expected equal last sizes, but got %s and %s",
                          tsvm_show_sizes(a).text, tsvm_show_sizes(b).text);
    return tensordot(call, (tsvm_ints[]){{1, {-1}}, {1, {-1}}});
}

static tsvm_status *op_bilinear(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *y = tsvm_arg_tensor(call, 1), *out;
    tsvm_tensor *weight = tsvm_arg_tensor(call, 2), *bias = tsvm_arg_optional_tensor(call, 3);
    TSVM_TRY(tsvm_expect_rank(x, "input1", 1, TSVM_MAX_RANK));
    TSVM_TRY(tsvm_expect_rank(weight, "weight", 3, 3));
    int64_t size[TSVM_MAX_RANK], *last = size + x->rank - 1;
    memcpy(size, x->size, sizeof size);
    *last = weight->size[1];
    TSVM_TRY(tsvm_expect_sizes(x, "input1", x->rank, size));
    *last = weight->size[2];
    TSVM_TRY(tsvm_expect_sizes(y, "input2", x->rank, size));
    enum { ROW, OUTPUT, FIRST, SECOND };
    tsvm_term terms[] = {
        {x, {2, {ROW, FIRST}}}, {weight, {3, {OUTPUT, FIRST, SECOND}}}, {y, {2, {ROW, SECOND}}}};
    for (int i = 0; i < 3; i += 2) {
        TSVM_TRY(tsvm_expect_dtype(terms[i].tensor, "each input", weight->dtype));
        TSVM_TRY(tsvm_unsqueeze(call, terms[i].tensor, 0, &terms[i].tensor));
        TSVM_TRY(tsvm_flatten(call, terms[i].tensor, 0, -2, &terms[i].tensor));
    }
    TSVM_TRY(tsvm_contract(call, terms, 3, &(tsvm_labels){2, {ROW, OUTPUT}}, NULL, &out));
    TSVM_TRY(tsvm_contiguous_as(call, out, weight->dtype, &out));
    *last = weight->size[0];
    TSVM_TRY(tsvm_reshape(call, out, x->rank, size, &out));
    if (bias) {
        TSVM_TRY(tsvm_expect_sizes(bias, "bias", 1, weight->size));
        TSVM_TRY(tsvm_binary(call, TSVM_MAP_ADD, out, bias, &out));
    }
    return tsvm_return_tensor(call, out);
}

/* Each factor lacks the dimensions of its list. Their product is summed over those of the last. */
static tsvm_status *op_trilinear(tsvm_op_call *call) {
    enum { FACTORS = 3 };
    tsvm_term terms[FACTORS + 1] = {0}; /* the last has the result's labels */
    tsvm_dtype dtype = tsvm_arg_tensor(call, 0)->dtype;
    int rank = tsvm_arg_tensor(call, 0)->rank +
               (int)tsvm_min((int64_t)call->args[FACTORS].list->count, TSVM_MAX_RANK + 1);
    uint32_t all_lack = ~0U;
    if (rank > TSVM_MAX_RANK)
        return tsvm_error(TSVM_ERR_SHAPE, "expected at most %d dimensions", TSVM_MAX_RANK);
    for (int i = 0; i <= FACTORS; i++) {
        tsvm_ints dims;
        uint32_t listed = 0;
        TSVM_TRY(tsvm_arg_ints(call, FACTORS + i, &dims));
        if (dims.count > 0)
            TSVM_TRY(tsvm_dim_mask(&dims, rank, &listed));
        for (int d = 0; d < rank; d++)
            if (!(listed >> d & 1))
                terms[i].labels.at[terms[i].labels.count++] = (uint8_t)d;
        if (i == FACTORS)
            break;
        all_lack &= listed;
        terms[i].tensor = tsvm_arg_tensor(call, i);
        TSVM_TRY(tsvm_expect_rank(terms[i].tensor, "each factor", terms[i].labels.count,
                                  terms[i].labels.count));
        TSVM_TRY(tsvm_expect_dtype(terms[i].tensor, "each factor", dtype));
    }
    if (all_lack)
        return tsvm_error(TSVM_ERR_SHAPE, "no factor has dimension %d", __builtin_ctz(all_lack));
    tsvm_tensor *out;
    TSVM_TRY(tsvm_contract(call, terms, FACTORS, &terms[FACTORS].labels, NULL, &out));
    TSVM_TRY(tsvm_contiguous_as(call, out, dtype, &out));
    return tsvm_return_tensor(call, out);
}

const tsvm_op_def tsvm_einsum_ops[] = {
    /* With one operand and no sum, the result is a view. */
    {"aten::einsum(str equation, Tensor[] tensors, *, int[]? path=None) -> Tensor", op_einsum,
     TSVM_OP_MAY_ALIAS_ANY, .autocast = TSVM_AUTOCAST_LOWER_IN_EAGER, .gives = TSVM_GIVES_PROMOTED},
    {"aten::einsum.sublist(Tensor a, ...) -> Tensor", op_einsum_sublist, TSVM_OP_MAY_ALIAS_SELF,
     .autocast = TSVM_AUTOCAST_LOWER_IN_EAGER},
    {"aten::tensordot(Tensor self, Tensor other, int[] dims_self, int[] dims_other) -> Tensor",
     op_tensordot, .autocast = TSVM_AUTOCAST_FLOAT32, .gives = TSVM_GIVES_PROMOTED},
    {"aten::inner(Tensor self, Tensor other) -> Tensor", op_inner},
    {"aten::_trilinear(Tensor i1, Tensor i2, Tensor i3, int[] expand1, int[] expand2, int[] expand3, int[] sumdim, int unroll_dim=1) -> Tensor",
     op_trilinear},
    {"aten::bilinear(Tensor input1, Tensor input2, Tensor weight, Tensor? bias=None) -> Tensor",
     op_bilinear, .autocast = TSVM_AUTOCAST_FLOAT32},
    {0},
};

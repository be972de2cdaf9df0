/* Lowers quantised tensors to plain levels, with dequantise and quantise spelled as in PT2E graphs.
 *
 * A quantised tensor that nothing changes, and whose dtype, scale and zero point are known, becomes
 * tsvm::lowered(levels, scale, zero point). Each user that has a rule then reads the levels, and
 * gives such a tensor in turn, so tsvm::lowered stays only where one reaches the host or the state.
 * What is not lowered runs on quantised tensors, with the same results. */
#include "ops/library/quantised/quantised.h"
#include "loader/passes/simplify/simplify.h"
#include "ops/tensor/copy.h"
#include "vm/value/quantised.h"

enum { LONGEST_CHAIN_OF_VIEWS = 8, FARTHEST_READER = 64 };

/* A quantised tensor, or a list of them, taken apart. */
typedef struct {
    tsvm_ssa *levels;
    const tsvm_tensor *constant; /* instead, until its levels are needed */
    tsvm_dtype dtype;            /* of the levels */
    double scale;
    int64_t zero_point;
} operand;

/* ---- Reading ------------------------------------------------------------------------------- */

/* Also for the levels that this walk has made, which the last analysis knows nothing of. */
static tsvm_dtype dtype_of(const tsvm_simplifier *s, const tsvm_ssa *value) {
    bool is_new = value->id >= s->opt->unit->cell_count && value->dtype_plus_one;
    return is_new ? value->dtype_plus_one - 1 : tsvm_dtype_of(s, value);
}

static bool stays_unchanged(const tsvm_simplifier *s, const tsvm_ssa *value) {
    return !(tsvm_effects_on(s->opt, value) & TSVM_CHANGED);
}

/* From inputs `at` and the next. False unless they are constants that suit the dtype. */
static bool read_qparams(const tsvm_node *node, uint32_t at, tsvm_dtype dtype, operand *out) {
    const tsvm_value *zero = tsvm_constant_of(tsvm_input(node, at + 1));
    int64_t low, high;
    if (!zero || tsvm_quantised_dtype(dtype) == TSVM_NO_DTYPE ||
        !tsvm_constant_real(tsvm_input(node, at), &out->scale))
        return false;
    tsvm_level_range(dtype, &low, &high);
    out->dtype = dtype;
    out->zero_point = zero->i;
    return zero->i >= low && zero->i <= high;
}

/* Plain levels at input 0, with their scale and zero point behind them. */
static bool read_parts(const tsvm_simplifier *s, const tsvm_node *node, operand *out) {
    *out = (operand){tsvm_input(node, 0)};
    return read_qparams(node, 1, dtype_of(s, out->levels), out);
}

static bool read_operand(const tsvm_simplifier *s, const tsvm_ssa *value, operand *out) {
    if (tsvm_role_of(value->node) == TSVM_IS_LOWERED)
        return read_parts(s, value->node, out);
    const tsvm_value *constant = tsvm_constant_of(value);
    if (!constant || constant->kind != TSVM_TENSOR || !tsvm_is_quantised(constant->tensor) ||
        constant->tensor->qscheme != TSVM_PER_TENSOR)
        return false;
    tsvm_qparams params = tsvm_qparams_of(constant->tensor);
    *out = (operand){NULL, constant->tensor, tsvm_level_dtype(constant->tensor->dtype),
                     *params.scales, (int64_t)*params.zero_points};
    return true;
}

/* The first item of a list that is built of such tensors, all of one dtype. */
static bool read_joined(const tsvm_simplifier *s, const tsvm_node *list, operand *out) {
    operand item;
    if (list->input_count == 0 || !read_operand(s, tsvm_input(list, 0), out))
        return false;
    for (uint32_t i = 1; i < list->input_count; i++)
        if (!read_operand(s, tsvm_input(list, i), &item) || item.dtype != out->dtype)
            return false;
    return true;
}

/* ---- Emitting ------------------------------------------------------------------------------ */

static tsvm_status *emit_levels(tsvm_optimiser *opt, tsvm_node *before, const operand *x,
                                tsvm_ssa **out) {
    *out = x->levels;
    if (x->levels)
        return NULL;
    tsvm_tensor *levels;
    tsvm_cursor at = tsvm_before(opt, before);
    TSVM_TRY(tsvm_tensor_alias(x->constant, &levels));
    tsvm_drop_qparams(levels);
    return tsvm_add_plain_constant(&at, tsvm_of_tensor(levels), out);
}

/* Calls an operator on `input` and then on constants. */
static tsvm_status *emit_on(tsvm_optimiser *opt, tsvm_node *before, const char *full_name,
                            tsvm_ssa *input, const tsvm_value *constants, size_t count,
                            tsvm_ssa **out) {
    tsvm_ssa *inputs[8] = {input};
    for (size_t i = 0; i < count; i++)
        TSVM_TRY(tsvm_emit_constant(opt, before, constants[i], &inputs[1 + i]));
    return tsvm_emit(opt, before, full_name, inputs, 1 + count, out);
}

/* The arguments that follow the input of quantize_per_tensor, and of dequantize_per_tensor. */
enum { QUANTISE_COUNT = 5, DEQUANTISE_COUNT };

static void describe(const operand *x, tsvm_value out[DEQUANTISE_COUNT]) {
    int64_t low, high;
    tsvm_level_range(x->dtype, &low, &high);
    tsvm_value all[DEQUANTISE_COUNT] = {tsvm_of_float(x->scale), tsvm_of_int(x->zero_point),
                                        tsvm_of_int(low), tsvm_of_int(high), tsvm_of_int(x->dtype)};
    memcpy(out, all, sizeof all);
}

static tsvm_status *emit_dequantise(tsvm_optimiser *opt, tsvm_node *before, const operand *x,
                                    tsvm_ssa **out) {
    tsvm_value constants[DEQUANTISE_COUNT];
    describe(x, constants);
    TSVM_TRY(emit_levels(opt, before, x, out));
    return emit_on(opt, before, "quantized_decomposed::dequantize_per_tensor", *out, constants,
                   DEQUANTISE_COUNT, out);
}

/* Whether the dimensions of some levels are known to lie in the order of a memory format. */
static bool is_in_format(const tsvm_ssa *levels) {
    for (int views = 0; levels->node && views < LONGEST_CHAIN_OF_VIEWS; views++) {
        const tsvm_node *maker = levels->node;
        tsvm_op_role role = tsvm_role_of(maker);
        if (role == TSVM_IS_CONTIGUOUS || role == TSVM_IS_QUANTISE ||
            (maker->kind == TSVM_NODE_OPERATOR && tsvm_gives_fresh_results(maker)))
            return true;
        if (maker->kind != TSVM_NODE_UNPACK && role != TSVM_IS_GET_ITEM &&
            tsvm_row_of(maker)->layout != TSVM_LAYOUT_NARROWS)
            return false;
        levels = tsvm_input(maker, 0);
    }
    return false;
}

/* PyTorch's quantised operators give no other layouts, whatever views came before. */
static tsvm_status *put_in_format(tsvm_optimiser *opt, tsvm_node *before, operand *x) {
    TSVM_TRY(emit_levels(opt, before, x, &x->levels));
    if (is_in_format(x->levels))
        return NULL;
    return tsvm_emit(opt, before, "tsvm::in_suggested_format", &x->levels, 1, &x->levels);
}

/* Sets the levels of `result`. */
static tsvm_status *emit_quantise(tsvm_optimiser *opt, tsvm_node *before, tsvm_ssa *values,
                                  bool is_fused, operand *result) {
    tsvm_value constants[DEQUANTISE_COUNT];
    describe(result, constants);
    return emit_on(opt, before,
                   is_fused ? "tsvm::quantise_per_tensor"
                            : "quantized_decomposed::quantize_per_tensor",
                   values, constants, QUANTISE_COUNT, &result->levels);
}

/* Makes the users of one of the node's outputs read `x`. */
static tsvm_status *supersede(tsvm_optimiser *opt, tsvm_node *node, tsvm_ssa *output,
                              const operand *x) {
    tsvm_value constants[] = {tsvm_of_float(x->scale), tsvm_of_int(x->zero_point)};
    tsvm_ssa *lowered;
    x->levels->dtype_plus_one = (int8_t)(x->dtype + 1);
    TSVM_TRY(emit_on(opt, node, tsvm_is_tensor(output) ? "tsvm::lowered" : "tsvm::lowered.list",
                     x->levels, constants, TSVM_COUNT_OF(constants), &lowered));
    lowered->dtype_plus_one = (int8_t)(tsvm_quantised_dtype(x->dtype) + 1);
    return tsvm_substitute(opt, node, output, lowered);
}

static tsvm_status *replace(tsvm_optimiser *opt, tsvm_node *node, const operand *x) {
    TSVM_TRY(supersede(opt, node, node->outputs, x));
    tsvm_remove(opt, node);
    return NULL;
}

/* A node like `node` in front of it, but with another first input. */
static tsvm_status *emit_twin(tsvm_optimiser *opt, tsvm_node *node, tsvm_ssa *first,
                              tsvm_node **out) {
    tsvm_ssa **inputs;
    tsvm_cursor at = tsvm_before(opt, node);
    TSVM_TRY(tsvm_copy_inputs(opt, node, 0, &inputs));
    inputs[0] = first;
    TSVM_TRY(tsvm_node_add(&at, node->kind, inputs, node->input_count, node->output_count, out));
    (*out)->op = node->op;
    for (uint32_t i = 0; i < node->output_count; i++)
        (*out)->outputs[i].type = node->outputs[i].type;
    return NULL;
}

/* The levels that stand for an item's values under the scale and the zero point of `like`. */
static tsvm_status *emit_levels_like(tsvm_optimiser *opt, tsvm_node *before, const operand *item,
                                     operand like, tsvm_ssa **out) {
    if (item->scale == like.scale && item->zero_point == like.zero_point)
        return emit_levels(opt, before, item, out);
    TSVM_TRY(emit_dequantise(opt, before, item, out));
    TSVM_TRY(emit_quantise(opt, before, *out, false, &like));
    *out = like.levels;
    return NULL;
}

/* A list with such levels for each item of `list`, or without `like` with its real values. */
static tsvm_status *emit_items(const tsvm_simplifier *s, tsvm_node *before, const tsvm_node *list,
                               const operand *like, tsvm_ssa **out) {
    tsvm_ssa **items;
    tsvm_node *made;
    tsvm_cursor at = tsvm_before(s->opt, before);
    TSVM_TRY(tsvm_copy_inputs(s->opt, list, 0, &items));
    for (uint32_t i = 0; i < list->input_count; i++) {
        operand item;
        if (like && read_operand(s, items[i], &item))
            TSVM_TRY(emit_levels_like(s->opt, before, &item, *like, &items[i]));
        else
            TSVM_TRY(tsvm_emit(s->opt, before, "aten::dequantize.self", &items[i], 1, &items[i]));
    }
    TSVM_TRY(tsvm_node_add(&at, TSVM_NODE_LIST, items, list->input_count, 1, &made));
    made->outputs->type = list->outputs->type;
    *out = made->outputs;
    return NULL;
}

/* ---- Into and out of quantised tensors ----------------------------------------------------- */

static tsvm_status *lower_quantise(tsvm_simplifier *s, tsvm_node *node) {
    const tsvm_value *dtype = tsvm_constant_of(tsvm_input(node, 3));
    operand result = {0};
    if (!dtype || tsvm_level_dtype(dtype->i) == dtype->i || !stays_unchanged(s, node->outputs) ||
        !read_qparams(node, 1, tsvm_level_dtype(dtype->i), &result))
        return NULL;
    TSVM_TRY(emit_quantise(s->opt, node, tsvm_input(node, 0), node->op->variant != 0, &result));
    return replace(s->opt, node, &result);
}

/* `parts` are the levels, the scales and the zero points. */
static tsvm_status *emit_channels(tsvm_optimiser *opt, tsvm_node *before, tsvm_ssa *const parts[3],
                                  int64_t axis, tsvm_dtype dtype, tsvm_ssa **out) {
    tsvm_value constants[DEQUANTISE_COUNT];
    tsvm_ssa *inputs[2 + DEQUANTISE_COUNT] = {parts[0], parts[1], parts[2]};
    describe(&(operand){.dtype = dtype, .zero_point = axis}, constants);
    for (size_t i = 1; i < DEQUANTISE_COUNT; i++)
        TSVM_TRY(tsvm_emit_constant(opt, before, constants[i], &inputs[2 + i]));
    return tsvm_emit(opt, before, "quantized_decomposed::dequantize_per_channel", inputs,
                     TSVM_COUNT_OF(inputs), out);
}

static tsvm_status *lower_dequantise(tsvm_simplifier *s, tsvm_node *node) {
    static const char *const getters[] = {"tsvm::levels", "aten::q_per_channel_scales",
                                          "aten::q_per_channel_zero_points"};
    tsvm_ssa *input = tsvm_input(node, 0), *values, *parts[3];
    const tsvm_value *constant = tsvm_constant_of(input);
    operand x;
    if (tsvm_unedited_list(s, input)) {
        TSVM_TRY(emit_items(s, node, input->node, NULL, &values));
    } else if (tsvm_is_tensor(input) && read_operand(s, input, &x)) {
        TSVM_TRY(put_in_format(s->opt, node, &x));
        TSVM_TRY(emit_dequantise(s->opt, node, &x, &values));
    } else if (constant && constant->kind == TSVM_TENSOR && tsvm_is_quantised(constant->tensor)) {
        for (size_t i = 0; i < TSVM_COUNT_OF(parts); i++)
            TSVM_TRY(tsvm_emit(s->opt, node, getters[i], &input, 1, &parts[i]));
        TSVM_TRY(emit_channels(s->opt, node, parts, constant->tensor->channel_axis,
                               tsvm_level_dtype(constant->tensor->dtype), &values));
    } else {
        return NULL;
    }
    return tsvm_replace_node(s->opt, node, values);
}

static tsvm_status *lower_part(tsvm_optimiser *opt, tsvm_node *node, operand *x) {
    tsvm_ssa *levels = x->levels;
    switch ((tsvm_quantised_part)node->op->variant) {
    case TSVM_PART_SCALE:
        return tsvm_replace_with_constant(opt, node, tsvm_of_float(x->scale));
    case TSVM_PART_ZERO_POINT:
        return tsvm_replace_with_constant(opt, node, tsvm_of_int(x->zero_point));
    case TSVM_PART_SCHEME:
        return tsvm_replace_with_constant(opt, node, tsvm_of_int(TSVM_PER_TENSOR));
    case TSVM_PART_COPY_OF_LEVELS:
        TSVM_TRY(put_in_format(opt, node, x));
        TSVM_TRY(emit_on(opt, node, "aten::clone", x->levels, &(tsvm_value){0}, 1, &levels));
        levels->dtype_plus_one = (int8_t)(x->dtype + 1);
        break;
    case TSVM_PART_LEVELS:
        break;
    }
    return tsvm_replace_node(opt, node, levels);
}

/* ---- Products ------------------------------------------------------------------------------ */

static tsvm_status *emit_weight(tsvm_optimiser *opt, tsvm_node *node, bool transposed,
                                tsvm_ssa **out) {
    tsvm_ssa *parts[3];
    for (size_t i = 0; i < TSVM_COUNT_OF(parts); i++)
        parts[i] = tsvm_input(node, TSVM_STATIC_WEIGHT + i);
    const tsvm_tensor *scales = tsvm_constant_of(parts[1])->tensor;
    const tsvm_value *zeros = tsvm_constant_of(parts[2]);
    bool has_zeros = zeros->kind == TSVM_TENSOR;
    if (tsvm_numel(scales) != 1 || (has_zeros && tsvm_numel(zeros->tensor) != 1))
        return emit_channels(opt, node, parts, transposed, TSVM_INT8, out);
    operand weight = {parts[0], .dtype = TSVM_INT8};
    tsvm_element_convert(TSVM_FLOAT64, &weight.scale, scales->dtype, tsvm_data(scales));
    if (has_zeros)
        tsvm_element_convert(TSVM_INT64, &weight.zero_point, zeros->tensor->dtype,
                             tsvm_data(zeros->tensor));
    return emit_dequantise(opt, node, &weight, out);
}

static tsvm_status *lower_product(tsvm_simplifier *s, tsvm_node *node) {
    tsvm_optimiser *opt = s->opt;
    operand x, result = {0};
    if (!tsvm_has_constants_from(node, 1) || !read_parts(s, node, &x) || x.dtype == TSVM_INT32 ||
        !read_qparams(node, TSVM_STATIC_OUTPUT_SCALE, x.dtype, &result))
        return NULL;
    size_t geometry = node->input_count - TSVM_STATIC_STRIDE;
    int rank = tsvm_rank_of(s, tsvm_input(node, TSVM_STATIC_WEIGHT));
    if (geometry ? rank != 4 && rank != 5 : rank != 2)
        return NULL;
    bool transposed = geometry && tsvm_is_constant_int(tsvm_input(node, TSVM_STATIC_TRANSPOSED), 1);
    tsvm_ssa *inputs[3 + TSVM_STATIC_GROUPS + 1 - TSVM_STATIC_STRIDE], *y;
    TSVM_TRY(emit_dequantise(opt, node, &x, &inputs[0]));
    TSVM_TRY(emit_weight(opt, node, transposed, &inputs[1]));
    inputs[2] = tsvm_input(node, TSVM_STATIC_BIAS);
    for (size_t i = 0; i < geometry; i++)
        inputs[3 + i] = tsvm_input(node, TSVM_STATIC_STRIDE + i);
    TSVM_TRY(tsvm_emit(opt, node, geometry ? "aten::convolution" : "aten::linear", inputs,
                       3 + geometry, &y));
    if (tsvm_is_constant_int(tsvm_input(node, TSVM_STATIC_RELU), true))
        TSVM_TRY(tsvm_emit(opt, node, "aten::relu", &y, 1, &y));
    TSVM_TRY(emit_quantise(opt, node, y, false, &result));
    y = result.levels;
    if (geometry) {
        tsvm_value format =
            tsvm_of_int(rank == 4 ? TSVM_FORMAT_CHANNELS_LAST : TSVM_FORMAT_CHANNELS_LAST_3D);
        TSVM_TRY(emit_on(opt, node, "aten::contiguous", y, &format, 1, &y));
    }
    y->dtype_plus_one = (int8_t)(x.dtype + 1);
    return tsvm_replace_node(opt, node, y);
}

/* ---- Ordinary operators, by the rules in their rows ---------------------------------------- */

/* Whether the first input is the only one that is, or may be, quantised or a dtype. */
static bool has_one_operand(const tsvm_simplifier *s, const tsvm_node *node) {
    for (uint32_t i = 1; i < node->input_count; i++) {
        const tsvm_argument *formal = &node->op->schema.arguments[i];
        tsvm_dtype dtype = dtype_of(s, tsvm_input(node, i));
        if (formal->marks & TSVM_ARG_DTYPE && !tsvm_lacks_input(node, i))
            return false;
        if (tsvm_is_tensor(tsvm_input(node, i)) && (dtype < 0 || tsvm_dtype_is_quantised(dtype)))
            return false;
    }
    return true;
}

/* Puts `twin` in the place of `node`. Its first `count` outputs are levels like those of `x`. */
static tsvm_status *replace_with_twin(tsvm_optimiser *opt, tsvm_node *node, tsvm_node *twin,
                                      uint32_t count, operand x) {
    for (uint32_t i = 0; i < node->output_count; i++) {
        x.levels = &twin->outputs[i];
        TSVM_TRY(i < count ? supersede(opt, node, &node->outputs[i], &x)
                           : tsvm_substitute(opt, node, &node->outputs[i], x.levels));
    }
    tsvm_remove(opt, node);
    return NULL;
}

static tsvm_status *lower_on_values(tsvm_optimiser *opt, tsvm_node *node, operand x) {
    tsvm_quantised_rule rule = tsvm_rule_for(node->op->row, tsvm_quantised_dtype(x.dtype));
    TSVM_TRY(put_in_format(opt, node, &x));
    operand steps = x;
    tsvm_ssa *values;
    tsvm_node *twin;
    if (tsvm_rule_averages(rule))
        steps.scale = 1;
    if (rule == TSVM_AVERAGES_LEVELS)
        steps.zero_point = 0;
    TSVM_TRY(emit_dequantise(opt, node, &steps, &values));
    TSVM_TRY(emit_twin(opt, node, values, &twin));
    if (rule == TSVM_READS_VALUES)
        return replace_with_twin(opt, node, twin, 0, x);
    if (tsvm_fixed_qparams(rule, tsvm_quantised_dtype(x.dtype), &x.scale, &x.zero_point))
        steps = x;
    TSVM_TRY(emit_quantise(opt, node, twin->outputs, false, &steps));
    x.levels = steps.levels;
    return replace(opt, node, &x);
}

static tsvm_status *lower_by_rule(tsvm_simplifier *s, tsvm_node *node) {
    tsvm_ssa *first = tsvm_input(node, 0);
    const tsvm_node *list = tsvm_unedited_list(s, first);
    operand x;
    if (tsvm_constant_of(first) || !(list ? read_joined(s, list, &x) : read_operand(s, first, &x)))
        return NULL;
    bool keeps_levels =
        tsvm_rule_keeps_levels(tsvm_rule_for(node->op->row, tsvm_quantised_dtype(x.dtype)));
    if (node->op->written || !has_one_operand(s, node) || !stays_unchanged(s, node->outputs) ||
        (!keeps_levels && (list || node->output_count != 1)))
        return NULL;
    if (!keeps_levels)
        return lower_on_values(s->opt, node, x);
    tsvm_node *twin;
    TSVM_TRY(list ? emit_items(s, node, list, &x, &x.levels) : NULL);
    TSVM_TRY(emit_twin(s->opt, node, x.levels, &twin));
    return replace_with_twin(s->opt, node, twin, 1, x);
}

/* Unlike a plain tensor's, a quantised tensor's clone is contiguous by default. */
static tsvm_status *spell_out_format(tsvm_simplifier *s, tsvm_node *clone) {
    tsvm_ssa *format;
    if (!tsvm_dtype_is_quantised(dtype_of(s, tsvm_input(clone, 0))) || !tsvm_lacks_input(clone, 1))
        return NULL;
    TSVM_TRY(tsvm_emit_constant(s->opt, clone, tsvm_of_int(TSVM_FORMAT_CONTIGUOUS), &format));
    tsvm_use_set(&clone->inputs[1], format);
    return NULL;
}

/* An item of a lowered list. */
static tsvm_status *lower_items(tsvm_simplifier *s, tsvm_node *node) {
    operand x;
    tsvm_node *twin;
    if (tsvm_role_of(tsvm_input(node, 0)->node) != TSVM_IS_LOWERED ||
        !read_operand(s, tsvm_input(node, 0), &x))
        return NULL;
    TSVM_TRY(emit_twin(s->opt, node, x.levels, &twin));
    return replace_with_twin(s->opt, node, twin, node->output_count, x);
}

/* ---- In-place operators -------------------------------------------------------------------- */

/* Whether every other user of `value` comes shortly before `user`, and keeps nothing of it. */
static bool is_last_to_use(const tsvm_node *user, const tsvm_ssa *value) {
    size_t others = 0;
    for (const tsvm_use *use = value->uses; use; use = use->next)
        others += use->user != user;
    const tsvm_node *node = user->previous;
    for (int seen = 0; node && others > 0 && seen < FARTHEST_READER; seen++, node = node->previous)
        for (uint32_t i = 0; node->kind == TSVM_NODE_OPERATOR && i < node->input_count; i++)
            others -= tsvm_input(node, i) == value && tsvm_gives_fresh_results(node);
    return others == 0;
}

/* Whether a write to `value` could be seen only through the result of `user`. */
static bool is_private_to(const tsvm_ssa *value, const tsvm_node *user) {
    for (int views = 0; views < LONGEST_CHAIN_OF_VIEWS; views++) {
        const tsvm_node *maker = value->node;
        if (!maker || maker->kind != TSVM_NODE_OPERATOR || maker->block != user->block ||
            !is_last_to_use(user, value))
            return false;
        if (tsvm_gives_fresh_results(maker))
            return true;
        if (tsvm_role_of(maker) != TSVM_IS_WITH_QPARAMS && !maker->op->row->quantised)
            return false;
        user = maker;
        value = tsvm_input(maker, 0);
    }
    return false;
}

/* Then the next analysis finds that nothing changes the tensor. */
static tsvm_status *make_functional(tsvm_simplifier *s, tsvm_node *node) {
    tsvm_ssa *self = tsvm_input(node, 0);
    tsvm_node *twin;
    if (!tsvm_dtype_is_quantised(dtype_of(s, self)) || !is_private_to(self, node) ||
        tsvm_rule_keeps_levels(node->op->row->quantised))
        return NULL;
    TSVM_TRY(emit_twin(s->opt, node, self, &twin));
    twin->op = node->op->functional;
    twin->outputs->dtype_plus_one = (int8_t)(dtype_of(s, self) + 1);
    return tsvm_replace_node(s->opt, node, twin->outputs);
}

tsvm_status *tsvm_lower_quantised(tsvm_simplifier *s, tsvm_node *node) {
    operand x;
    if (node->kind == TSVM_NODE_UNPACK)
        return lower_items(s, node);
    switch (tsvm_role_of(node)) {
    case TSVM_IS_TO_QUANTISED:
        return lower_quantise(s, node);
    case TSVM_IS_FROM_QUANTISED:
        return lower_dequantise(s, node);
    case TSVM_IS_WITH_QPARAMS:
        return read_parts(s, node, &x) && stays_unchanged(s, node->outputs)
                   ? replace(s->opt, node, &x)
                   : NULL;
    case TSVM_IS_PART_OF_QUANTISED:
        return read_operand(s, tsvm_input(node, 0), &x) && x.levels ? lower_part(s->opt, node, &x)
                                                                    : NULL;
    case TSVM_IS_STATIC_PRODUCT:
        return lower_product(s, node);
    case TSVM_IS_GET_ITEM:
        return lower_items(s, node);
    case TSVM_IS_DIM:
    case TSVM_IS_SIZES:
    case TSVM_IS_SIZE:
    case TSVM_IS_DEVICE:
    case TSVM_IS_QUESTION:
        if (tsvm_role_of(tsvm_input(node, 0)->node) == TSVM_IS_LOWERED)
            tsvm_use_set(&node->inputs[0], tsvm_input(tsvm_input(node, 0)->node, 0));
        return NULL;
    case TSVM_IS_CLONE:
        TSVM_TRY(spell_out_format(s, node));
        return lower_by_rule(s, node);
    default:
        if (!tsvm_row_of(node)->quantised)
            return NULL;
        return node->op->functional ? make_functional(s, node) : lower_by_rule(s, node);
    }
}

tsvm_dtype tsvm_infer_quantised(const tsvm_simplifier *s, const tsvm_node *node) {
    tsvm_dtype first = dtype_of(s, tsvm_input(node, 0));
    bool is_quantised = tsvm_dtype_is_quantised(first);
    switch (tsvm_role_of(node)) {
    case TSVM_IS_DEQUANTISE:
    case TSVM_IS_DEQUANTISE_CHANNELS:
        return tsvm_lacks_input(node, node->input_count - 1) ? TSVM_FLOAT32 : TSVM_NO_DTYPE;
    case TSVM_IS_FROM_QUANTISED:
    case TSVM_IS_DYNAMIC_LINEAR:
        return TSVM_FLOAT32;
    case TSVM_IS_WITH_QPARAMS:
    case TSVM_IS_LOWERED:
        return tsvm_quantised_dtype(first);
    case TSVM_IS_PART_OF_QUANTISED:
        return is_quantised ? tsvm_level_dtype(first) : TSVM_NO_DTYPE;
    default:
        is_quantised &= node->op->row->quantised && node->op->row->quantised != TSVM_READS_VALUES;
        return is_quantised ? first : TSVM_NO_DTYPE;
    }
}

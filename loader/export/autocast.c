/* The casts of `with torch.autocast` are not in a graph, but the dtype of each result is, and they
 * follow from that. PyTorch 2.6 recorded the dtypes as if there were no autocast: from the first
 * node that shows this, each operator's own policy decides, and recorded dtypes are ignored. */
#include "loader/export/translator.h"

static bool is_cast(tsvm_dtype dtype) {
    return dtype == TSVM_FLOAT32 || tsvm_dtype_is_half(dtype);
}

static tsvm_status *cast_operand(tsvm_translator *t, tsvm_dtype wanted, tsvm_ssa **value) {
    tsvm_node *node = (*value)->node;
    for (size_t at = 0; node && node->kind == TSVM_NODE_LIST && at < node->input_count; at++) {
        tsvm_ssa *item = tsvm_input(node, at);
        TSVM_TRY(cast_operand(t, wanted, &item));
        tsvm_use_set(&node->inputs[at], item);
        tsvm_node_move_before(node, t->at.before);
    }
    tsvm_dtype given = (*value)->dtype_plus_one - 1;
    if ((*value)->type->kind != TSVM_TYPE_TENSOR || given == wanted ||
        (given != TSVM_NO_DTYPE && !is_cast(given)))
        return NULL;
    tsvm_ssa *dtype, *on;
    TSVM_TRY(tsvm_build_int(t, wanted, &dtype));
    if (given != TSVM_NO_DTYPE)
        return tsvm_build_apply(t, "aten::to.dtype", TSVM_VALUES(*value, dtype), value);
    TSVM_TRY(tsvm_add_plain_constant(&t->at, tsvm_of_bool(true), &on));
    if (wanted == TSVM_FLOAT32)
        return tsvm_build_apply(t, "aten::_autocast_to_full_precision", TSVM_VALUES(*value, on, on),
                                value);
    return tsvm_build_apply(t, "aten::_autocast_to_reduced_precision",
                            TSVM_VALUES(*value, on, on, dtype, dtype), value);
}

static bool lowers(const tsvm_operator *op) {
    return op->row->autocast == TSVM_AUTOCAST_LOWER ||
           op->row->autocast == TSVM_AUTOCAST_LOWER_IN_EAGER;
}

static tsvm_dtype dtype_by_policy(const tsvm_operator *op, tsvm_device_kind device,
                                  tsvm_dtype lower) {
    if (lowers(op))
        return lower;
    bool widens = op->row->autocast == TSVM_AUTOCAST_FLOAT32 ||
                  (op->row->autocast == TSVM_AUTOCAST_FLOAT32_ON_CUDA && device == TSVM_CUDA);
    return widens ? TSVM_FLOAT32 : TSVM_NO_DTYPE;
}

static tsvm_status *read_device_kind(const json_object *name, tsvm_device_kind *out) {
    const char *text;
    TSVM_TRY(tsvm_json_text(name, "a device's type", &text));
    *out = strcmp(text, "cpu") == 0 ? TSVM_CPU : TSVM_CUDA;
    return NULL;
}

tsvm_status *tsvm_enter_autocast(tsvm_translator *t, const json_object *device,
                                 const json_object *dtype, const json_object *enabled) {
    tsvm_device_kind kind;
    bool is_on;
    TSVM_TRY(read_device_kind(tsvm_json_find(device, "as_string"), &kind));
    TSVM_TRY(tsvm_json_bool(tsvm_json_find(enabled, "as_bool"), "enabled", &is_on));
    t->autocast.is_on[kind] = is_on;
    t->autocast.dtype[kind] = kind == TSVM_CPU ? TSVM_BFLOAT16 : TSVM_FLOAT16;
    dtype = tsvm_json_find(dtype, "as_scalar_type");
    return dtype && is_on ? tsvm_read_dtype(dtype, &t->autocast.dtype[kind]) : NULL;
}

tsvm_status *tsvm_autocast_operands(tsvm_translator *t, const json_object *node,
                                    const tsvm_operator *op, tsvm_operands *operands) {
    if (!(t->autocast.is_on[TSVM_CPU] || t->autocast.is_on[TSVM_CUDA]) || op->custom ||
        op->written || !op->schema.result_count || op->schema.results[0].alias || !operands->count)
        return NULL;
    const json_object *result =
        tsvm_recorded_tensor(t, tsvm_json_item(tsvm_json_find(node, "outputs"), 0));
    if (!result)
        return NULL;
    tsvm_device_kind device;
    tsvm_dtype wanted;
    TSVM_TRY(read_device_kind(tsvm_json_find(tsvm_json_find(result, "device"), "type"), &device));
    TSVM_TRY(tsvm_read_dtype(tsvm_json_find(result, "dtype"), &wanted));
    if (!t->autocast.is_on[device])
        return NULL;
    tsvm_dtype lower = t->autocast.dtype[device];
    t->ignores_dtypes |= lowers(op) && wanted == TSVM_FLOAT32 && lower != TSVM_FLOAT32;
    if (t->ignores_dtypes)
        wanted = dtype_by_policy(op, device, lower);
    /* An operator that merely follows a half input, as a norm does, keeps its float32 weights. */
    else if (!lowers(op) && wanted != TSVM_FLOAT32 &&
             operands->items[0].value->dtype_plus_one - 1 == wanted)
        return NULL;
    for (size_t at = 0; at < operands->count && is_cast(wanted); at++)
        TSVM_TRY(cast_operand(t, wanted, &operands->items[at].value));
    return NULL;
}

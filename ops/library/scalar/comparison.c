/* ==, <, `is` and hash, on everything but tensors. */
#include "ops/library/scalar/comparison.h"

#include "ops/library/scalar/numbers.h"
#include "ops/tensor/map.h"
#include "vm/device/pace.h"

static tsvm_status *compare_tensors(tsvm_op_call *call, tsvm_formula formula, tsvm_value a,
                                    tsvm_value b, bool *out) {
    size_t mark = tsvm_exec_mark(call->exec);
    tsvm_tensor *answers;
    tsvm_value answer;
    TSVM_TRY(tsvm_binary(call, formula, a.tensor, b.tensor, &answers));
    TSVM_TRY(tsvm_item(call, answers, &answer));
    tsvm_exec_release_to(call->exec, mark);
    *out = answer.i;
    return NULL;
}

static bool both_whole(tsvm_value a, tsvm_value b) {
    return a.kind <= TSVM_INT && b.kind <= TSVM_INT;
}

static double imaginary_part(tsvm_value number) {
    return number.kind == TSVM_COMPLEX ? number.z->imaginary : 0;
}

static bool is_sequence(tsvm_value value) {
    return value.kind == TSVM_LIST || value.kind == TSVM_TUPLE;
}

static bool is_enum(tsvm_value value) {
    return value.kind == TSVM_OBJECT && value.object->class_of->kind == TSVM_CLASS_ENUM;
}

static tsvm_status *too_deep(void) {
    return tsvm_error(TSVM_ERR_LIMIT, "values nested more than %d deep can't be compared",
                      TSVM_MAX_NESTING);
}

/* Many items may be one long string or list, so a comparison can take far longer than making it. */
static tsvm_status *pace(tsvm_op_call *call, tsvm_value compared) {
    return tsvm_exec_pace(
        call->exec, 8 + (compared.kind == TSVM_STRING ? (int64_t)compared.string->length / 16 : 0));
}

static tsvm_status *equal(tsvm_op_call *call, tsvm_value a, tsvm_value b, int depth, bool *out) {
    TSVM_TRY(pace(call, a));
    if (tsvm_is_number(a) && tsvm_is_number(b)) {
        *out = both_whole(a, b) ? a.i == b.i
                                : tsvm_number_to_float(a) == tsvm_number_to_float(b) &&
                                      imaginary_part(a) == imaginary_part(b);
        return NULL;
    }
    if (a.kind == TSVM_TENSOR && b.kind == TSVM_TENSOR)
        return compare_tensors(call, TSVM_MAP_EQ, a, b, out);
    if (a.kind != b.kind || !(is_sequence(a) || (is_enum(a) && is_enum(b)))) {
        *out = tsvm_key_equal(a, b);
        return NULL;
    }
    if (depth > TSVM_MAX_NESTING)
        return too_deep();
    size_t count, other_count;
    const tsvm_value *left = tsvm_children(a, &count), *right = tsvm_children(b, &other_count);
    *out = count == other_count && (!is_enum(a) || a.object->class_of == b.object->class_of);
    for (size_t i = 0; *out && i < count; i++)
        TSVM_TRY(equal(call, left[i], right[i], depth + 1, out));
    return NULL;
}

tsvm_status *tsvm_values_equal(tsvm_op_call *call, tsvm_value a, tsvm_value b, bool *out) {
    return equal(call, a, b, 0, out);
}

static tsvm_status *object_less(tsvm_op_call *call, tsvm_value a, tsvm_value b, bool *out) {
    tsvm_value answer;
    TSVM_TRY(tsvm_call_dynamic_method(call, "__lt__", (tsvm_value[]){a, b}, 2, &answer));
    *out = answer.kind == TSVM_BOOL && answer.i;
    tsvm_release(answer);
    return NULL;
}

static tsvm_status *less(tsvm_op_call *call, tsvm_value a, tsvm_value b, int depth, bool *out) {
    TSVM_TRY(pace(call, a));
    if (tsvm_is_number(a) && tsvm_is_number(b) && a.kind != TSVM_COMPLEX &&
        b.kind != TSVM_COMPLEX) {
        *out = both_whole(a, b) ? a.i < b.i : tsvm_number_to_float(a) < tsvm_number_to_float(b);
        return NULL;
    }
    if (a.kind == TSVM_STRING && b.kind == TSVM_STRING) {
        size_t length = a.string->length, other_length = b.string->length;
        int order = memcmp(a.string->bytes, b.string->bytes, tsvm_min(length, other_length));
        *out = order ? order < 0 : length < other_length;
        return NULL;
    }
    if (a.kind == TSVM_TENSOR && b.kind == TSVM_TENSOR)
        return compare_tensors(call, TSVM_MAP_LT, a, b, out);
    if (a.kind == TSVM_OBJECT)
        return object_less(call, a, b, out);
    if (a.kind != b.kind || !is_sequence(a))
        return tsvm_error(TSVM_ERR_TYPE, "%s and %s have no order", tsvm_kind_name(a.kind),
                          tsvm_kind_name(b.kind));
    if (depth > TSVM_MAX_NESTING)
        return too_deep();
    for (size_t i = 0; i < a.list->count && i < b.list->count; i++) {
        bool greater;
        TSVM_TRY(less(call, a.list->items[i], b.list->items[i], depth + 1, out));
        if (*out || i >= a.list->count || i >= b.list->count)
            return NULL;
        TSVM_TRY(less(call, b.list->items[i], a.list->items[i], depth + 1, &greater));
        if (greater)
            return NULL;
    }
    *out = a.list->count < b.list->count;
    return NULL;
}

tsvm_status *tsvm_value_less(tsvm_op_call *call, tsvm_value a, tsvm_value b, bool *out) {
    return less(call, a, b, 0, out);
}

/* A comparison is the outcomes that it accepts. */
enum { LESS = 1, EQUAL = 2, GREATER = 4, UNEQUAL = 8 };

static tsvm_status *op_compare(tsvm_op_call *call) {
    tsvm_value a = call->args[0], b = call->args[1];
    int accepted = call->op->variant;
    bool holds = false;
    if (accepted & (EQUAL | UNEQUAL))
        TSVM_TRY(tsvm_values_equal(call, a, b, &holds));
    if (!holds && accepted & (LESS | GREATER))
        TSVM_TRY(tsvm_value_less(call, accepted & LESS ? a : b, accepted & LESS ? b : a, &holds));
    return tsvm_return_bool(call, holds != (accepted == UNEQUAL));
}

static bool is_none(tsvm_value value) {
    return value.kind == TSVM_NONE || (value.kind == TSVM_TENSOR && value.tensor->undefined);
}

/* As in PyTorch, ints and floats have no identity. */
static tsvm_status *op_is(tsvm_op_call *call) {
    tsvm_value a = call->args[0], b = call->args[1];
    bool same = a.kind == b.kind && (a.kind == TSVM_BOOL || tsvm_is_counted(a)) && a.i == b.i;
    return tsvm_return_bool(call, (same || (is_none(a) && is_none(b))) == call->op->variant);
}

static tsvm_status *op_hash(tsvm_op_call *call) {
    tsvm_value value = call->args[0];
    if (value.kind == TSVM_BOOL || value.kind == TSVM_INT)
        return tsvm_return_int(call, value.i);
    if (value.kind >= TSVM_LIST)
        return tsvm_error(TSVM_ERR_TYPE, "unhashable type: '%s'", tsvm_kind_name(value.kind));
    return tsvm_return_int(call, (int64_t)tsvm_key_hash(value));
}

/* clang-format off */
#define ORDER_ROWS(name, ...)                                                                      \
    REAL_PAIR_ROWS(name, "bool", "bool", op_compare, __VA_ARGS__),                                 \
    ANY_PAIR_ROW(name, "bool", op_compare, __VA_ARGS__),                                           \
    {name ".str(str a, str b) -> bool", op_compare, 0, __VA_ARGS__}
#define EQUALITY_ROWS(name, ...)                                                                   \
    {name ".list(t[] a, t[] b) -> bool", op_compare, 0, __VA_ARGS__},                              \
    {name ".device(Device a, Device b) -> bool", op_compare, 0, __VA_ARGS__},                      \
    {name ".bool(bool a, bool b) -> bool", op_compare, 0, __VA_ARGS__},                            \
    {name ".enum(AnyEnumType a, AnyEnumType b) -> bool", op_compare, 0, __VA_ARGS__},              \
    ORDER_ROWS(name, __VA_ARGS__)
/* clang-format on */

const tsvm_op_def tsvm_comparison_ops[] = {
    {"aten::eq.int_list(int[] a, int[] b) -> bool", op_compare, 0, EQUAL},
    {"aten::ne.int_list(int[] a, int[] b) -> bool", op_compare, 0, UNEQUAL},
    EQUALITY_ROWS("aten::eq", EQUAL, .role = TSVM_IS_EQUAL),
    EQUALITY_ROWS("aten::ne", UNEQUAL, .role = TSVM_IS_UNEQUAL),
    ORDER_ROWS("aten::lt", LESS),
    ORDER_ROWS("aten::le", LESS | EQUAL),
    ORDER_ROWS("aten::gt", GREATER),
    ORDER_ROWS("aten::ge", GREATER | EQUAL),
    {"aten::__is__(t1 self, t2 obj) -> bool", op_is, TSVM_OP_ANY_DEVICE, true,
     .role = TSVM_IS_SAME},
    {"aten::__isnot__(t1 self, t2 obj) -> bool", op_is, TSVM_OP_ANY_DEVICE, false,
     .role = TSVM_IS_NOT_SAME},
    {"aten::hash.generic(t value) -> int", op_hash, TSVM_OP_ANY_DEVICE},
    {0},
};

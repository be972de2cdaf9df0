/* Lists. A row with a type variable stands for PyTorch's rows for each type of item. */
#include "ops/library/scalar/comparison.h"
#include "ops/library/scalar/numbers.h"
#include "ops/library/scalar/slice.h"
#include "vm/operator/tensors.h"

static tsvm_status *op_len(tsvm_op_call *call) {
    return tsvm_return_int(call, (int64_t)tsvm_arg_list(call, 0)->count);
}

static tsvm_status *op_get(tsvm_op_call *call) {
    const tsvm_list *list = tsvm_arg_list(call, 0);
    size_t at;
    TSVM_TRY(tsvm_wrap_index(tsvm_arg_int(call, 1), list->count, "list", &at));
    return tsvm_return(call, list->items[at]);
}

static tsvm_status *op_set(tsvm_op_call *call) {
    tsvm_list *list = tsvm_arg_list(call, 0);
    size_t at;
    TSVM_TRY(tsvm_wrap_index(tsvm_arg_int(call, 1), list->count, "list", &at));
    tsvm_assign(&list->items[at], tsvm_retain(call->args[2]));
    return tsvm_return(call, call->args[0]);
}

/* For the operators that some schemas have return their list, and some not. */
static tsvm_status *return_self_if_wanted(tsvm_op_call *call) {
    return call->op->schema.result_count ? tsvm_return(call, call->args[0]) : NULL;
}

static tsvm_status *op_append(tsvm_op_call *call) {
    TSVM_TRY(tsvm_list_append(tsvm_arg_list(call, 0), tsvm_retain(call->args[1])));
    return tsvm_return(call, call->args[0]);
}

static tsvm_status *op_insert(tsvm_op_call *call) {
    tsvm_list *list = tsvm_arg_list(call, 0);
    int64_t count = (int64_t)list->count, at = tsvm_arg_int(call, 1);
    at = at < 0 ? tsvm_max(at + count, 0) : tsvm_min(at, count);
    TSVM_TRY(tsvm_list_append(list, tsvm_none()));
    memmove(&list->items[at + 1], &list->items[at], (size_t)(count - at) * sizeof(tsvm_value));
    list->items[at] = tsvm_retain(call->args[2]);
    return NULL;
}

static tsvm_value take_out(tsvm_list *list, size_t at) {
    tsvm_value item = list->items[at];
    memmove(&list->items[at], &list->items[at + 1], (--list->count - at) * sizeof item);
    return item;
}

static tsvm_status *op_pop(tsvm_op_call *call) {
    tsvm_list *list = tsvm_arg_list(call, 0);
    size_t at;
    TSVM_TRY(tsvm_wrap_index(tsvm_arg_int(call, 1), list->count, "pop", &at));
    if (call->op->schema.result_count)
        return tsvm_return_owned(call, take_out(list, at));
    tsvm_release(take_out(list, at));
    return NULL;
}

static void clear(tsvm_list *list) {
    while (list->count > 0)
        tsvm_release(list->items[--list->count]);
}

static tsvm_status *op_clear(tsvm_op_call *call) {
    clear(tsvm_arg_list(call, 0));
    return NULL;
}

/* `source` may be `list` itself. */
static tsvm_status *extend(tsvm_list *list, const tsvm_list *source, int64_t times) {
    size_t count = source->count, total;
    if (count == 0 || times <= 0)
        return NULL;
    if (__builtin_mul_overflow(count, times, &total) || total > SIZE_MAX / 2)
        return tsvm_out_of_memory();
    TSVM_TRY(tsvm_list_reserve(list, list->count + total));
    tsvm_value *end = list->items + list->count;
    tsvm_value only = source->items[0];
    if (count == 1 && !tsvm_is_counted(only)) /* as in [0] * n */
        for (; times > 0; times--, end++)
            end->kind = only.kind, end->i = only.i;
    for (; times > 0; times--)
        for (size_t i = 0; i < count; i++)
            *end++ = tsvm_retain(source->items[i]);
    list->count += total;
    return NULL;
}

static tsvm_status *op_extend(tsvm_op_call *call) {
    TSVM_TRY(extend(tsvm_arg_list(call, 0), tsvm_arg_list(call, 1), 1));
    return return_self_if_wanted(call);
}

static tsvm_status *return_repeated(tsvm_op_call *call, const tsvm_list *source, int64_t times,
                                    tsvm_list **out) {
    TSVM_TRY(tsvm_return_new_list(call, 0, out));
    (*out)->type = source->type;
    return extend(*out, source, times);
}

/* Copies one list, or joins two. */
static tsvm_status *op_concatenate(tsvm_op_call *call) {
    tsvm_list *result;
    TSVM_TRY(return_repeated(call, tsvm_arg_list(call, 0), 1, &result));
    return call->arg_count > 1 ? extend(result, tsvm_arg_list(call, 1), 1) : NULL;
}

/* The variant is the list's position. */
static tsvm_status *op_repeat(tsvm_op_call *call) {
    int at = call->op->variant;
    tsvm_list *result;
    return return_repeated(call, tsvm_arg_list(call, at), tsvm_arg_int(call, 1 - at), &result);
}

static tsvm_status *op_repeat_in_place(tsvm_op_call *call) {
    tsvm_list *list = tsvm_arg_list(call, 0);
    if (tsvm_arg_int(call, 1) <= 0)
        clear(list);
    TSVM_TRY(extend(list, list, tsvm_arg_int(call, 1) - 1));
    return tsvm_return(call, call->args[0]);
}

static int64_t clamp_bound(int64_t bound, int64_t length, bool backwards) {
    return bound < 0 ? tsvm_max(bound + length, -backwards) : tsvm_min(bound, length - backwards);
}

tsvm_status *tsvm_arg_slice(const tsvm_op_call *call, size_t length, tsvm_slice_range *out) {
    int64_t step = tsvm_max(tsvm_arg_int(call, 3), -INT64_MAX);
    if (step == 0)
        return tsvm_error(TSVM_ERR_VALUE, "slice step cannot be zero");
    bool backwards = step < 0;
    /* Older files spell a missing bound as the greatest int, whatever the direction. */
    int64_t start = tsvm_arg_int_or(call, 1, INT64_MAX), end = tsvm_arg_int_or(call, 2, INT64_MAX);
    if (start == INT64_MAX && !backwards)
        start = 0;
    if (end == INT64_MAX && backwards)
        end = INT64_MIN;
    start = clamp_bound(start, (int64_t)length, backwards);
    end = clamp_bound(end, (int64_t)length, backwards);
    int64_t span = tsvm_max(backwards ? start - end : end - start, 0);
    *out = (tsvm_slice_range){start, step, (size_t)tsvm_ceil_div(span, backwards ? -step : step)};
    return NULL;
}

static tsvm_status *op_slice(tsvm_op_call *call) {
    const tsvm_list *list = tsvm_arg_list(call, 0);
    tsvm_slice_range range;
    tsvm_list *result;
    TSVM_TRY(tsvm_arg_slice(call, list->count, &range));
    TSVM_TRY(tsvm_return_new_list(call, range.count, &result));
    result->type = list->type;
    for (size_t i = 0; i < range.count; i++)
        result->items[i] = tsvm_retain(list->items[range.start + (int64_t)i * range.step]);
    return NULL;
}

static tsvm_status *op_reverse(tsvm_op_call *call) {
    tsvm_list_reverse(tsvm_arg_list(call, 0));
    return NULL;
}

enum { CONTAINS, INDEX, REMOVE, COUNT };

static tsvm_status *op_search(tsvm_op_call *call) {
    tsvm_list *list = tsvm_arg_list(call, 0);
    int action = call->op->variant;
    size_t at = 0;
    int64_t matches = 0;
    for (; at < list->count; at++) {
        bool equal;
        TSVM_TRY(tsvm_values_equal(call, list->items[at], call->args[1], &equal));
        matches += equal;
        if (equal && action != COUNT)
            break;
    }
    if (action == CONTAINS)
        return tsvm_return_bool(call, matches > 0);
    if (action == COUNT)
        return tsvm_return_int(call, matches);
    if (matches == 0)
        return tsvm_error(TSVM_ERR_VALUE, "the item is not in the list");
    if (action == INDEX)
        return tsvm_return_int(call, (int64_t)at);
    tsvm_release(take_out(list, at));
    return NULL;
}

/* A stable merge sort. `items` holds the same values even after a failure. */
static tsvm_status *sort(tsvm_op_call *call, tsvm_value *items, size_t count, bool descending,
                         tsvm_value *spare) {
    size_t half = count / 2, left = 0, right = half;
    if (count < 2)
        return NULL;
    TSVM_TRY(sort(call, items, half, descending, spare));
    TSVM_TRY(sort(call, items + half, count - half, descending, spare));
    for (size_t i = 0; i < count; i++) {
        bool right_first = left == half;
        if (left < half && right < count)
            TSVM_TRY(tsvm_value_less(call, items[descending ? left : right],
                                     items[descending ? right : left], &right_first));
        spare[i] = items[right_first ? right++ : left++];
    }
    memcpy(items, spare, count * sizeof *items);
    return NULL;
}

/* Sorts a copy, which no __lt__ can reach. */
static tsvm_status *op_sorted(tsvm_op_call *call) {
    tsvm_list *copy;
    tsvm_value *spare;
    TSVM_TRY(return_repeated(call, tsvm_arg_list(call, 0), 1, &copy));
    TSVM_TRY(tsvm_scratch(call->exec, copy->count, sizeof *spare, &spare));
    return sort(call, copy->items, copy->count, call->arg_count > 1 && tsvm_arg_bool(call, 1),
                spare);
}

static tsvm_status *op_sort(tsvm_op_call *call) {
    tsvm_list *list = tsvm_arg_list(call, 0);
    TSVM_TRY(op_sorted(call));
    tsvm_list *sorted = call->results[--call->result_count].list;
    TSVM_TRY(tsvm_exec_hold(call->exec, &sorted->ref));
    clear(list);
    return extend(list, sorted, 1);
}

/* Of one list's items, or of two lists. The variant is whether to find the greatest. */
static tsvm_status *op_extreme(tsvm_op_call *call) {
    const tsvm_value *items = call->arg_count == 1 ? tsvm_arg_list(call, 0)->items : call->args;
    size_t count = call->arg_count == 1 ? tsvm_arg_list(call, 0)->count : 2, best = 0;
    if (count == 0)
        return tsvm_error(TSVM_ERR_VALUE, "an empty list has no least or greatest item");
    for (size_t i = 1; i < count; i++) {
        bool better, greatest = call->op->variant;
        TSVM_TRY(
            tsvm_value_less(call, items[greatest ? best : i], items[greatest ? i : best], &better));
        best = better ? i : best;
    }
    return tsvm_return(call, items[best]);
}

/* The variant is the truth that ends the search: true for any, false for all. */
static tsvm_status *op_any_or_all(tsvm_op_call *call) {
    const tsvm_list *list = tsvm_arg_list(call, 0);
    bool decisive = call->op->variant;
    for (size_t i = 0; i < list->count; i++) {
        tsvm_value item = list->items[i];
        if ((item.kind == TSVM_STRING ? item.string->length > 0
                                      : tsvm_number_to_float(item) != 0) == decisive)
            return tsvm_return_bool(call, decisive);
    }
    return tsvm_return_bool(call, !decisive);
}

static tsvm_status *op_sum(tsvm_op_call *call) {
    const tsvm_list *list = tsvm_arg_list(call, 0);
    tsvm_kind kind = call->op->variant;
    int64_t whole = 0;
    double real = 0, imaginary = 0;
    for (size_t i = 0; i < list->count; i++) {
        whole += kind == TSVM_INT ? list->items[i].i : 0;
        real += tsvm_number_to_float(list->items[i]);
        imaginary += kind == TSVM_COMPLEX ? list->items[i].z->imaginary : 0;
    }
    if (kind == TSVM_COMPLEX)
        return tsvm_complex_new(real, imaginary, tsvm_next_result(call));
    return kind == TSVM_INT ? tsvm_return_int(call, whole) : tsvm_return_float(call, real);
}

static tsvm_status *op_range(tsvm_op_call *call) {
    tsvm_list *list;
    TSVM_TRY(tsvm_return_new_list(call, (size_t)tsvm_max(tsvm_arg_int(call, 0), 0), &list));
    for (size_t i = 0; i < list->count; i++)
        list->items[i] = tsvm_of_int((int64_t)i);
    return NULL;
}

enum {
    LOOKS = TSVM_OP_ANY_DEVICE,
    MOVES = TSVM_OP_ANY_DEVICE | TSVM_OP_MAY_ALIAS_ANY,
    /* A class's __lt__ may do anything. */
    SORTS = TSVM_OP_MAY_ALIAS_ANY | TSVM_OP_EFFECT,
};

const tsvm_op_def tsvm_list_ops[] = {
    {"aten::len.t(t[] a) -> int", op_len, LOOKS, .role = TSVM_IS_LENGTH},
    {"aten::__getitem__.t(t[](a) list, int idx) -> t(*)", op_get, MOVES, .role = TSVM_IS_GET_ITEM},
    {"aten::select.t(t[](a) list, int idx) -> t(*)", op_get, MOVES},
    {"aten::_set_item.t(t[](a!) l, int idx, t(b -> *) el) -> t[](a!)", op_set, MOVES},
    {"aten::append.t(t[](a!) self, t(c -> *) el) -> t[](a!)", op_append, MOVES,
     .role = TSVM_IS_APPEND},
    {"aten::insert.t(t[](a!) self, int idx, t(b -> *) el) -> ()", op_insert, MOVES},
    {"aten::pop.t(t[](a!) self, int idx=-1) -> t(*)", op_pop, MOVES},
    {"aten::Delete.t(t[](a!) self, int idx) -> ()", op_pop, LOOKS},
    {"aten::clear.t(t[](a!) self) -> ()", op_clear, LOOKS},
    {"aten::extend.t(t[](a!) self, t[] other) -> ()", op_extend, MOVES},
    {"aten::add_.t(t[](a!) self, t[] b) -> t[]", op_extend, MOVES},
    {"aten::add.t(t[] a, t[] b) -> t[]", op_concatenate, MOVES},
    {"aten::copy.t(t[](a) self) -> t[]", op_concatenate, MOVES},
    {"aten::list.t(t[] l) -> t[]", op_concatenate, MOVES},
    {"aten::Size(int[] sizes) -> int[]", op_concatenate},
    {"aten::mul.left_t(t[] l, int n) -> t[]", op_repeat, MOVES, 0},
    {"aten::mul.right_(int n, t[] l) -> t[]", op_repeat, MOVES, 1},
    {"aten::mul_.t(t[](a!) l, int n) -> t[](a!)", op_repeat_in_place, MOVES},
    {"aten::slice.t(t[] l, int? start=None, int? end=None, int step=1) -> t[]", op_slice, MOVES},
    {"aten::reverse.t(t[](a!) self) -> ()", op_reverse, LOOKS},
    {"aten::__contains__.int_list(int[] l, int item) -> bool", op_search, 0, CONTAINS},
    {"aten::__contains__.list(t[] l, t item) -> bool", op_search, 0, CONTAINS},
    {"aten::index.list(t[] self, t el) -> int", op_search, 0, INDEX},
    {"aten::remove.t(t[](a!) self, t el) -> ()", op_search, 0, REMOVE},
    {"aten::count.t(t[] self, t el) -> int", op_search, 0, COUNT},
    {"aten::sort.any(t[](a!) self, bool reverse=False) -> ()", op_sort, SORTS},
    {"aten::sorted.int(int[](a) input) -> int[]", op_sorted},
    {"aten::sorted.any(t[](a) self) -> t[]", op_sorted, SORTS},
    {"prim::min.self_int(int[] self) -> int", op_extreme, 0, false},
    {"prim::min.self_float(float[] self) -> float", op_extreme, 0, false},
    {"prim::min.self_bool(bool[] self) -> bool", op_extreme, 0, false},
    {"prim::min.list(t[] l, t[] r) -> t[]", op_extreme, MOVES, false},
    {"prim::max.self_int(int[] self) -> int", op_extreme, 0, true},
    {"prim::max.self_float(float[] self) -> float", op_extreme, 0, true},
    {"prim::max.self_bool(bool[] self) -> bool", op_extreme, 0, true},
    {"prim::max.list(t[] l, t[] r) -> t[]", op_extreme, MOVES, true},
    {"aten::any.str(str[] self) -> bool", op_any_or_all, 0, true},
    {"aten::any.int(int[] self) -> bool", op_any_or_all, 0, true},
    {"aten::any.float(float[] self) -> bool", op_any_or_all, 0, true},
    {"aten::any.bool(bool[] self) -> bool", op_any_or_all, 0, true},
    {"aten::all.int(int[] self) -> bool", op_any_or_all, 0, false},
    {"aten::all.float(float[] self) -> bool", op_any_or_all, 0, false},
    {"aten::all.bool(bool[] self) -> bool", op_any_or_all, 0, false},
    {"aten::sum.int(int[] self) -> int", op_sum, 0, TSVM_INT},
    {"aten::sum.float(float[] self) -> float", op_sum, 0, TSVM_FLOAT},
    {"aten::sum.complex(complex[] self) -> complex", op_sum, 0, TSVM_COMPLEX},
    {"aten::sum.bool(bool[] self) -> int", op_sum, 0, TSVM_INT},
    {"prim::rangelist(int n) -> int[]", op_range},
    {0},
};

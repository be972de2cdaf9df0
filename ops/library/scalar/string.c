/* Strings: indexing, case, padding and formatting. They are bytes, and only ASCII has a case. */
#include "ops/library/scalar/slice.h"
#include "ops/library/scalar/str.h"
#include "vm/device/pace.h"

static bool is_lower(char c) {
    return c >= 'a' && c <= 'z';
}

static bool is_upper(char c) {
    return c >= 'A' && c <= 'Z';
}

static bool is_letter(char c) {
    return is_lower(c) || is_upper(c);
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

/* A result of `length` bytes for the handler to fill in. */
static tsvm_status *return_blank(tsvm_op_call *call, size_t length, char **out) {
    TSVM_TRY(tsvm_return_string(call, NULL, length));
    *out = call->results[0].string->bytes;
    return NULL;
}

static tsvm_status *op_len(tsvm_op_call *call) {
    return tsvm_return_int(call, (int64_t)tsvm_arg_string(call, 0)->length);
}

static tsvm_status *op_get(tsvm_op_call *call) {
    const tsvm_string *self = tsvm_arg_string(call, 0);
    size_t at;
    TSVM_TRY(tsvm_wrap_index(tsvm_arg_int(call, 1), self->length, "string", &at));
    return tsvm_return_string(call, &self->bytes[at], 1);
}

static tsvm_status *op_slice(tsvm_op_call *call) {
    const tsvm_string *self = tsvm_arg_string(call, 0);
    tsvm_slice_range range;
    char *result;
    TSVM_TRY(tsvm_arg_slice(call, self->length, &range));
    TSVM_TRY(return_blank(call, range.count, &result));
    for (size_t i = 0; i < range.count; i++)
        result[i] = self->bytes[range.start + (int64_t)i * range.step];
    return NULL;
}

static tsvm_status *op_list(tsvm_op_call *call) {
    const tsvm_string *self = tsvm_arg_string(call, 0);
    tsvm_list *list;
    TSVM_TRY(tsvm_return_new_list(call, self->length, &list));
    for (size_t i = 0; i < self->length; i++) {
        TSVM_TRY(tsvm_exec_pace(call->exec, 64));
        TSVM_TRY(tsvm_string_new(&self->bytes[i], 1, &list->items[i]));
    }
    return NULL;
}

static tsvm_status *op_ord(tsvm_op_call *call) {
    const tsvm_string *self = tsvm_arg_string(call, 0);
    if (self->length != 1)
        return tsvm_error(TSVM_ERR_VALUE, "ord() takes one byte, got %zu", self->length);
    return tsvm_return_int(call, (uint8_t)self->bytes[0]);
}

static tsvm_status *op_chr(tsvm_op_call *call) {
    int64_t code = tsvm_arg_int(call, 0);
    if (code < 0 || code >= 0x10FFFF)
        return tsvm_error(TSVM_ERR_VALUE, "chr() arg not in range(0x110000), found %" PRId64, code);
    return tsvm_return_string(call, &(char){(char)code}, 1);
}

/* str(x), and a + b. */
static tsvm_status *op_show(tsvm_op_call *call) {
    tsvm_text text = {0};
    for (size_t i = 0; i < call->arg_count; i++)
        tsvm_text_add_str(call, &text, call->args[i]);
    return tsvm_string_from_text(&text, tsvm_next_result(call));
}

static tsvm_status *op_join(tsvm_op_call *call) {
    const tsvm_list *parts = tsvm_arg_list(call, 1);
    tsvm_text text = {0};
    for (size_t i = 0; i < parts->count && !text.failure; i++) {
        size_t length = tsvm_arg_string(call, 0)->length + parts->items[i].string->length;
        text.failure = tsvm_exec_pace(call->exec, 16 + (int64_t)length);
        if (i > 0)
            tsvm_text_add_value(&text, call->args[0]);
        tsvm_text_add_value(&text, parts->items[i]);
    }
    return tsvm_string_from_text(&text, tsvm_next_result(call));
}

typedef enum { LOWER, UPPER, SWAPCASE, CAPITALIZE, TITLE } casing;

static char recase(const tsvm_string *self, size_t at, casing wanted) {
    char c = self->bytes[at];
    bool upper = wanted == UPPER || (wanted == SWAPCASE && is_lower(c)) ||
                 (wanted >= CAPITALIZE && at == 0) ||
                 (wanted == TITLE && !is_letter(self->bytes[at - 1]));
    if (!is_letter(c))
        return c;
    return (char)(upper ? c & ~32 : c | 32);
}

static tsvm_status *op_recase(tsvm_op_call *call) {
    const tsvm_string *self = tsvm_arg_string(call, 0);
    char *result;
    TSVM_TRY(return_blank(call, self->length, &result));
    for (size_t i = 0; i < self->length; i++)
        result[i] = recase(self, i, (casing)call->op->variant);
    return NULL;
}

static tsvm_status *op_has_case(tsvm_op_call *call) {
    const tsvm_string *self = tsvm_arg_string(call, 0);
    bool any_letter = false, unchanged = true;
    for (size_t i = 0; i < self->length; i++) {
        any_letter |= is_letter(self->bytes[i]);
        unchanged &= recase(self, i, (casing)call->op->variant) == self->bytes[i];
    }
    return tsvm_return_bool(call, any_letter && unchanged);
}

enum { LETTERS = 1, DIGITS = 2, SPACES = 4, PRINTABLE = 8, IDENTIFIER = 16 };

static tsvm_status *op_consists_of(tsvm_op_call *call) {
    const tsvm_string *self = tsvm_arg_string(call, 0);
    int allowed = call->op->variant;
    bool holds = self->length > 0 || allowed == PRINTABLE;
    for (size_t i = 0; holds && i < self->length; i++) {
        char c = self->bytes[i];
        int kinds = (is_letter(c) ? LETTERS : 0) | (is_digit(c) ? DIGITS : 0) |
                    (c == ' ' || (c >= '\t' && c <= '\r') ? SPACES : 0) |
                    (c >= ' ' && c <= '~' ? PRINTABLE : 0) |
                    (is_letter(c) || (is_digit(c) && i > 0) ? IDENTIFIER : 0);
        holds = kinds & allowed;
    }
    return tsvm_return_bool(call, holds);
}

enum { PAD_BEHIND, PAD_IN_FRONT, PAD_AROUND };

static tsvm_status *op_pad(tsvm_op_call *call) {
    const tsvm_string *self = tsvm_arg_string(call, 0);
    const tsvm_string *fill = call->arg_count > 2 ? tsvm_arg_string(call, 2) : NULL;
    if (fill && fill->length != 1)
        return tsvm_error(TSVM_ERR_VALUE, "the fill character must be exactly one character long");
    size_t width = (size_t)tsvm_max(tsvm_arg_int(call, 1), (int64_t)self->length);
    size_t padding = width - self->length;
    const size_t fronts[] = {
        [PAD_IN_FRONT] = padding, [PAD_AROUND] = padding / 2 + (padding & width & 1)};
    char *result;
    TSVM_TRY(return_blank(call, width, &result));
    memset(result, fill ? fill->bytes[0] : '0', width);
    memcpy(result + fronts[call->op->variant], self->bytes, self->length);
    return NULL;
}

static tsvm_status *op_expandtabs(tsvm_op_call *call) {
    const tsvm_string *self = tsvm_arg_string(call, 0);
    int64_t tab = tsvm_min(tsvm_arg_int(call, 1), INT16_MAX), column = 0;
    tsvm_text text = {0};
    for (size_t i = 0; i < self->length; i++) {
        char c = self->bytes[i];
        if (c != '\t')
            tsvm_text_add(&text, &c, 1);
        else if (tab > 0)
            tsvm_text_printf(&text, "%*s", (int)(tab - column % tab), "");
        column = c == '\n' || c == '\r' || c == '\t' ? 0 : column + 1;
    }
    return tsvm_string_from_text(&text, tsvm_next_result(call));
}

/* Ends a formatting operator. */
static tsvm_status *return_text(tsvm_op_call *call, tsvm_text *text, const char *complaint) {
    if (!complaint)
        return tsvm_string_from_text(text, tsvm_next_result(call));
    tsvm_text_free(text);
    return tsvm_error(TSVM_ERR_VALUE, "%s: '%s'", complaint, tsvm_arg_string(call, 0)->bytes);
}

static tsvm_status *op_format(tsvm_op_call *call) {
    const tsvm_string *format = tsvm_arg_string(call, 0);
    tsvm_text text = {0};
    for (size_t at = 0, used = 1; at < format->length; at++) {
        if (format->bytes[at] != '{' || format->bytes[at + 1] != '}') {
            tsvm_text_add(&text, &format->bytes[at], 1);
            continue;
        }
        if (used == call->arg_count)
            return return_text(call, &text, "too few arguments for the format string");
        tsvm_text_add_str(call, &text, call->args[used++]);
        at++;
    }
    return return_text(call, &text, NULL);
}

/* False where the value does not suit the conversion. */
static bool add_converted(tsvm_op_call *call, tsvm_text *text, char conversion, tsvm_value value) {
    bool real = value.kind >= TSVM_BOOL && value.kind <= TSVM_FLOAT;
    if (conversion == 's' ||
        (conversion == 'c' && value.kind == TSVM_STRING && value.string->length == 1))
        tsvm_text_add_str(call, text, value);
    else if (conversion == 'c' && value.kind == TSVM_INT)
        tsvm_text_add(text, &(char){(char)value.i}, 1);
    else if (real && (conversion == 'd' || conversion == 'i'))
        tsvm_text_printf(text, "%" PRId64,
                         value.kind == TSVM_FLOAT ? tsvm_float_to_int(value.f) : value.i);
    else if (real && (conversion == 'e' || conversion == 'E'))
        tsvm_text_printf(text, conversion == 'e' ? "%e" : "%E", tsvm_number_to_float(value));
    else if (real && (conversion == 'f' || conversion == 'F'))
        tsvm_text_printf(text, "%f", tsvm_number_to_float(value));
    else
        return false;
    return true;
}

static tsvm_status *op_percent_format(tsvm_op_call *call) {
    const tsvm_string *format = tsvm_arg_string(call, 0);
    const tsvm_value *values = call->args + 1;
    size_t count = call->arg_count - 1, used = 0;
    if (count == 1 && values->kind == TSVM_TUPLE)
        values = tsvm_children(*values, &count);
    tsvm_text text = {0};
    for (size_t at = 0; at < format->length; at++) {
        if (format->bytes[at] != '%' || format->bytes[++at] == '%')
            tsvm_text_add(&text, &format->bytes[at], 1);
        else if (used == count)
            return return_text(call, &text, "too few arguments for the format string");
        else if (!add_converted(call, &text, format->bytes[at], values[used++]))
            return return_text(call, &text, "an argument does not suit the format string");
    }
    return return_text(call, &text,
                       used < count ? "too many arguments for the format string" : NULL);
}

const tsvm_op_def tsvm_string_ops[] = {
    {"aten::len.str(str s) -> int", op_len},
    {"aten::__getitem__.str(str s, int index) -> str", op_get},
    {"prim::StringIndex(str string, int index) -> str", op_get},
    {"aten::slice.str(str string, int? start=None, int? end=None, int step=1) -> str", op_slice},
    {"aten::list(str t) -> str[]", op_list},
    {"aten::ord(str string) -> int", op_ord},
    {"aten::chr(int i) -> str", op_chr},
    {"aten::str(t elem) -> str", op_show, TSVM_OP_ANY_DEVICE | TSVM_OP_SEES_DEVICE},
    {"aten::add.str(str a, str b) -> str", op_show},
    {"aten::join(str self, str[] values) -> str", op_join},
    {"aten::lower(str self) -> str", op_recase, 0, LOWER},
    {"aten::upper(str self) -> str", op_recase, 0, UPPER},
    {"aten::swapcase(str self) -> str", op_recase, 0, SWAPCASE},
    {"aten::capitalize(str self) -> str", op_recase, 0, CAPITALIZE},
    {"aten::title(str self) -> str", op_recase, 0, TITLE},
    {"aten::islower(str self) -> bool", op_has_case, 0, LOWER},
    {"aten::isupper(str self) -> bool", op_has_case, 0, UPPER},
    {"aten::istitle(str self) -> bool", op_has_case, 0, TITLE},
    {"aten::isalpha(str self) -> bool", op_consists_of, 0, LETTERS},
    {"aten::isalnum(str self) -> bool", op_consists_of, 0, LETTERS | DIGITS},
    {"aten::isdigit(str self) -> bool", op_consists_of, 0, DIGITS},
    {"aten::isdecimal(str self) -> bool", op_consists_of, 0, DIGITS},
    {"aten::isnumeric(str self) -> bool", op_consists_of, 0, DIGITS},
    {"aten::isspace(str self) -> bool", op_consists_of, 0, SPACES},
    {"aten::isprintable(str self) -> bool", op_consists_of, 0, PRINTABLE},
    {"aten::isidentifier(str self) -> bool", op_consists_of, 0, IDENTIFIER},
    {"aten::ljust(str self, int width, str fillchar=\" \") -> str", op_pad, 0, PAD_BEHIND},
    {"aten::rjust(str self, int width, str fillchar=\" \") -> str", op_pad, 0, PAD_IN_FRONT},
    {"aten::center(str self, int width, str fillchar=\" \") -> str", op_pad, 0, PAD_AROUND},
    {"aten::zfill(str self, int width) -> str", op_pad, 0, PAD_IN_FRONT},
    {"aten::expandtabs(str self, int tabsize=8) -> str", op_expandtabs},
    {"aten::format(str self, ...) -> str", op_format, TSVM_OP_ANY_DEVICE | TSVM_OP_SEES_DEVICE},
    {"aten::percentFormat(str self, ...) -> str", op_percent_format,
     TSVM_OP_ANY_DEVICE | TSVM_OP_SEES_DEVICE},
    {0},
};

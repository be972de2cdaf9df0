/* Strings: finding, splitting, stripping and replacing. */
#include "vm/device/pace.h"
#include "vm/operator/call.h"

typedef struct {
    const char *begin, *end;
} span;

static span span_of(const tsvm_op_call *call, int at) {
    const tsvm_string *string = tsvm_arg_string(call, at);
    return (span){string->bytes, string->bytes + string->length};
}

static size_t length_of(span text) {
    return (size_t)(text.end - text.begin);
}

static tsvm_status *return_span(tsvm_op_call *call, span text) {
    return tsvm_return_string(call, text.begin, length_of(text));
}

static tsvm_status *append_span(tsvm_op_call *call, tsvm_list *list, span text) {
    tsvm_value item;
    TSVM_TRY(tsvm_exec_pace(call->exec, 64));
    TSVM_TRY(tsvm_string_new(text.begin, length_of(text), &item));
    return tsvm_list_append(list, item);
}

static const char *find_first(span text, span wanted) {
    return memmem(text.begin, length_of(text), wanted.begin, length_of(wanted));
}

/* The C library only searches forwards. So this finds a tail that holds a match, by doubling, and
 * then halves the range in which the last match starts. */
static const char *find_last(span text, span wanted) {
    size_t length = length_of(wanted), reach = length;
    if (length == 0)
        return text.end;
    const char *found;
    do {
        reach = (size_t)tsvm_min((int64_t)(2 * reach), (int64_t)length_of(text));
        found = find_first((span){text.end - reach, text.end}, wanted);
    } while (!found && reach < length_of(text));
    if (!found)
        return NULL;
    for (const char *latest = text.end - length; found < latest;) {
        const char *middle = found + (latest - found + 1) / 2;
        const char *later = find_first((span){middle, latest + length}, wanted);
        if (later)
            found = later;
        else
            latest = middle - 1;
    }
    return found;
}

/* NULL where there is no match. */
static const char *find(span text, span wanted, bool last) {
    return last ? find_last(text, wanted) : find_first(text, wanted);
}

/* The part between the arguments `start` and `end`. In TorchScript an end of -1 is the very end. */
static span window(const tsvm_op_call *call) {
    span whole = span_of(call, 0);
    int64_t length = (int64_t)length_of(whole);
    int64_t start = tsvm_arg_int(call, 2), end = tsvm_arg_int(call, 3);
    start = start < 0 ? tsvm_max(start + length, 0) : tsvm_min(start, length);
    end = end < 0 ? end + length + 1 : tsvm_min(end, length);
    return (span){whole.begin + start, whole.begin + tsvm_max(start, end)};
}

enum { FROM_FRONT = 1, FROM_BACK = 2, MUST_EXIST = 4 };

static tsvm_status *op_find(tsvm_op_call *call) {
    const char *found = find(window(call), span_of(call, 1), call->op->variant & FROM_BACK);
    if (!found && call->op->variant & MUST_EXIST)
        return tsvm_error(TSVM_ERR_VALUE, "ValueError: substring not found");
    return tsvm_return_int(call, found ? found - span_of(call, 0).begin : -1);
}

static tsvm_status *op_count(tsvm_op_call *call) {
    span rest = window(call), wanted = span_of(call, 1);
    if (length_of(wanted) == 0)
        return tsvm_return_int(call, (int64_t)length_of(rest) + 1);
    int64_t count = 0;
    for (const char *found; (found = find(rest, wanted, false)); count++)
        rest.begin = found + length_of(wanted);
    return tsvm_return_int(call, count);
}

static tsvm_status *op_has_affix(tsvm_op_call *call) {
    span text = window(call), affix = span_of(call, 1);
    size_t length = length_of(affix);
    return tsvm_return_bool(
        call, length <= length_of(text) &&
                  memcmp(call->op->variant == FROM_BACK ? text.end - length : text.begin,
                         affix.begin, length) == 0);
}

static bool is_among(char c, span set) {
    return memchr(set.begin, c, length_of(set)) != NULL;
}

static tsvm_status *op_strip(tsvm_op_call *call) {
    span text = span_of(call, 0), set = span_of(call, 1);
    bool strips[UINT8_MAX + 1] = {0};
    for (const char *at = set.begin; at < set.end; at++)
        strips[(uint8_t)*at] = true;
    while (call->op->variant & FROM_FRONT && text.begin < text.end && strips[(uint8_t)*text.begin])
        text.begin++;
    while (call->op->variant & FROM_BACK && text.begin < text.end && strips[(uint8_t)text.end[-1]])
        text.end--;
    return return_span(call, text);
}

static tsvm_status *op_partition(tsvm_op_call *call) {
    span text = span_of(call, 0), separator = span_of(call, 1);
    bool last = call->op->variant == FROM_BACK;
    const char *found = find(text, separator, last), *otherwise = last ? text.begin : text.end;
    span middle =
        found ? (span){found, found + length_of(separator)} : (span){otherwise, otherwise};
    TSVM_TRY(return_span(call, (span){text.begin, middle.begin}));
    TSVM_TRY(return_span(call, middle));
    return return_span(call, (span){middle.end, text.end});
}

/* TorchScript takes no notice of `max` here. */
static tsvm_status *split_words(tsvm_op_call *call, span rest, tsvm_list *parts) {
    static const char spaces[] = " \t\n\v\f\r";
    const span set = {spaces, spaces + sizeof spaces - 1};
    for (const char *at = rest.begin; at <= rest.end; at++) {
        if (at < rest.end && !is_among(*at, set))
            continue;
        if (at > rest.begin)
            TSVM_TRY(append_span(call, parts, (span){rest.begin, at}));
        rest.begin = at + 1;
    }
    return NULL;
}

static tsvm_status *op_split(tsvm_op_call *call) {
    tsvm_list *parts;
    TSVM_TRY(tsvm_return_new_list(call, 0, &parts));
    span rest = span_of(call, 0);
    if (tsvm_arg_is_none(call, 1))
        return split_words(call, rest, parts);
    span separator = span_of(call, 1);
    if (length_of(separator) == 0)
        return tsvm_error(TSVM_ERR_VALUE, "ValueError: empty separator");
    bool last = call->op->variant == FROM_BACK;
    const char *found;
    for (int64_t left = tsvm_arg_int(call, 2); left && (found = find(rest, separator, last));
         left--) {
        span before = {rest.begin, found}, after = {found + length_of(separator), rest.end};
        TSVM_TRY(append_span(call, parts, last ? after : before));
        rest = last ? before : after;
    }
    TSVM_TRY(append_span(call, parts, rest));
    if (last)
        tsvm_list_reverse(parts);
    return NULL;
}

/* Unlike Python's, it takes "\r\n" for two breaks, and keeps each as an item of its own. */
static tsvm_status *op_splitlines(tsvm_op_call *call) {
    static const char breaks[] = "\n\r\v\f\x1c\x1d\x1e";
    const span set = {breaks, breaks + sizeof breaks - 1};
    tsvm_list *lines;
    TSVM_TRY(tsvm_return_new_list(call, 0, &lines));
    for (span rest = span_of(call, 0); rest.begin < rest.end;) {
        const char *end = rest.begin;
        while (end < rest.end && !is_among(*end, set))
            end++;
        TSVM_TRY(append_span(call, lines, (span){rest.begin, end}));
        if (end < rest.end && tsvm_arg_bool(call, 1))
            TSVM_TRY(append_span(call, lines, (span){end, end + 1}));
        rest.begin = end + 1;
    }
    return NULL;
}

static tsvm_status *op_replace(tsvm_op_call *call) {
    span rest = span_of(call, 0), old = span_of(call, 1);
    tsvm_text text = {0};
    const char *found;
    for (int64_t left = tsvm_arg_int(call, 3);
         left && !text.failure && (found = find(rest, old, false)); left--) {
        text.failure = tsvm_exec_pace(call->exec, 16 + (int64_t)length_of(span_of(call, 2)));
        tsvm_text_add(&text, rest.begin, (size_t)(found - rest.begin));
        tsvm_text_add_value(&text, call->args[2]);
        rest.begin = found + length_of(old);
        /* An empty string matches before each byte, and once at the end. */
        if (length_of(old) == 0 && rest.begin == rest.end)
            break;
        if (length_of(old) == 0)
            tsvm_text_add(&text, rest.begin++, 1);
    }
    tsvm_text_add(&text, rest.begin, length_of(rest));
    return tsvm_string_from_text(&text, tsvm_next_result(call));
}

#define WINDOWED "(str self, str substr, int start=0, int end=-1) -> "
#define STRIPPED "(str self, str chars=\" \\n\\t\\f\\v\") -> str"

const tsvm_op_def tsvm_string_search_ops[] = {
    {"aten::find" WINDOWED "int", op_find, 0, FROM_FRONT},
    {"aten::rfind" WINDOWED "int", op_find, 0, FROM_BACK},
    {"aten::index.str" WINDOWED "int", op_find, 0, FROM_FRONT | MUST_EXIST},
    {"aten::rindex" WINDOWED "int", op_find, 0, FROM_BACK | MUST_EXIST},
    {"aten::count" WINDOWED "int", op_count},
    {"aten::startswith" WINDOWED "bool", op_has_affix, 0, FROM_FRONT},
    {"aten::endswith" WINDOWED "bool", op_has_affix, 0, FROM_BACK},
    {"aten::strip" STRIPPED, op_strip, 0, FROM_FRONT | FROM_BACK},
    {"aten::lstrip" STRIPPED, op_strip, 0, FROM_FRONT},
    {"aten::rstrip" STRIPPED, op_strip, 0, FROM_BACK},
    {"aten::partition(str self, str separator) -> (str, str, str)", op_partition, 0, FROM_FRONT},
    {"aten::rpartition(str self, str separator) -> (str, str, str)", op_partition, 0, FROM_BACK},
    {"aten::split.str(str self, str? separator=None, int max=-1) -> str[]", op_split, 0,
     FROM_FRONT},
    {"aten::rsplit(str self, str separator=\" \", int max=-1) -> str[]", op_split, 0, FROM_BACK},
    {"aten::splitlines(str self, bool keepends=False) -> str[]", op_splitlines},
    {"aten::replace(str self, str old, str new, int max=-1) -> str", op_replace},
    {0},
};

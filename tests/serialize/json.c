/* The bounds and the types of JSON. */
#include "serialize/json.h"

#include <locale.h>
#include <math.h>

#include "tests/support/check.h"
#include "vm/base/text.h"

static tsvm_json parse(const char *text) {
    tsvm_json json;
    OK(tsvm_json_parse(text, strlen(text), &json));
    return json;
}

static tsvm_status *try_bytes(const char *bytes, size_t size) {
    tsvm_json json;
    tsvm_status *status = tsvm_json_parse(bytes, size, &json);
    tsvm_json_free(&json);
    return status;
}

Test(json, integers_keep_64_bits) {
    tsvm_json json = parse("[9223372036854775807, -9223372036854775808, 9223372036854775808, 1.0]");
    int64_t number;
    OK(tsvm_json_int(tsvm_json_item(json.root, 0), "a", &number));
    cr_assert_eq(number, INT64_MAX);
    OK(tsvm_json_int(tsvm_json_item(json.root, 1), "a", &number));
    cr_assert_eq(number, INT64_MIN);
    FAILS(tsvm_json_int(tsvm_json_item(json.root, 2), "a", &number), TSVM_ERR_FORMAT, "not fit");
    FAILS(tsvm_json_int(tsvm_json_item(json.root, 3), "a", &number), TSVM_ERR_FORMAT, "double");
    FAILS(tsvm_json_int(tsvm_json_item(json.root, 4), "a", &number), TSVM_ERR_FORMAT, "none");
    tsvm_json_free(&json);
}

Test(json, floats_may_be_bare_words_in_any_locale) {
    setlocale(LC_ALL, "de_DE.UTF-8");
    tsvm_json json = parse("[NaN, Infinity, -Infinity, 0.25, 3]\n");
    double x[5];
    for (size_t i = 0; i < TSVM_COUNT_OF(x); i++)
        OK(tsvm_json_float(tsvm_json_item(json.root, i), "x", &x[i]));
    cr_assert(isnan(x[0]) && x[1] == INFINITY && x[2] == -INFINITY && x[3] == 0.25 && x[4] == 3);
    tsvm_json_free(&json);
}

Test(json, a_text_is_one_whole_value) {
    OK(try_bytes("12", 2));
    OK(try_bytes("null", 4));
    const char *wrong[] = {"", "[1, 2", "{\"a\": 1} x", "[1,]", "[1] [2]"};
    for (size_t i = 0; i < TSVM_COUNT_OF(wrong); i++)
        FAILS(try_bytes(wrong[i], strlen(wrong[i])), TSVM_ERR_FORMAT, "not valid at byte");
    FAILS(try_bytes("[1]\0[2]", 7), TSVM_ERR_FORMAT, "not valid at byte");
    tsvm_json json = parse("{\"name\": \"a\\u0000b\"}");
    const char *text;
    FAILS(tsvm_json_get_text(json.root, "name", &text), TSVM_ERR_FORMAT, "zero byte");
    tsvm_json_free(&json);
}

Test(json, nesting_and_memory_are_bounded) {
    tsvm_text text = {0};
    while (text.length < 10000)
        tsvm_text_add(&text, "[", 1);
    FAILS(try_bytes(text.bytes, text.length), TSVM_ERR_LIMIT, "nested");
    for (text.length = 1; text.length < 100000;)
        tsvm_text_add(&text, "{},", 3);
    text.bytes[text.length - 1] = ']';
    OK(try_bytes(text.bytes, text.length));
    tsvm_heap *heap;
    OK(tsvm_heap_new(false, 1 << 20, &heap));
    tsvm_heap_enter(heap);
    FAILS(try_bytes(text.bytes, text.length), TSVM_ERR_MEMORY, "");
    tsvm_heap_enter(NULL);
    tsvm_heap_close(heap);
    tsvm_text_free(&text);
}

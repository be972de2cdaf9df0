/* Options: each kind's spelling, and the messages for wrong ones. */
#include "vm/base/options.h"

#include <math.h>
#include <string.h>

#include "vm/base/text.h"

const char *tsvm_option_value(const char *option, const char *key) {
    size_t length = strlen(key);
    return strncmp(option, key, length) == 0 && option[length] == '=' ? option + length + 1 : NULL;
}

static bool parse_bool(const char *text, bool *out) {
    static const char *const spellings[] = {"false", "true", "off", "on", "0", "1"};
    for (size_t i = 0; i < TSVM_COUNT_OF(spellings); i++) {
        if (strcmp(text, spellings[i]) == 0) {
            *out = i % 2;
            return true;
        }
    }
    return false;
}

static bool parse_count(const char *text, int64_t *out) {
    int64_t count = 0;
    for (const char *at = text; *at; at++)
        if (*at < '0' || *at > '9' || __builtin_mul_overflow(count, 10, &count) ||
            __builtin_add_overflow(count, *at - '0', &count))
            return false;
    *out = count;
    return *text != '\0';
}

static bool parse_bytes(const char *text, size_t *out) {
    static const char units[] = "KMGTkmgt";
    char *end;
    double bytes = tsvm_parse_float(text, &end);
    if (end == text)
        return false;
    const char *unit = *end ? strchr(units, *end) : NULL;
    if (unit) {
        bytes = ldexp(bytes, 10 * (1 + (int)(unit - units) % 4));
        end++;
    }
    if ((*end && strcmp(end, "B") != 0 && strcmp(end, "iB") != 0) ||
        !(bytes >= 0 && bytes < 0x1p62))
        return false;
    *out = (size_t)ceil(bytes);
    return true;
}

static bool parse_seconds(const char *text, double *out) {
    char *end;
    *out = tsvm_parse_float(text, &end);
    return end != text && !*end && *out >= 0 && *out < 1e9;
}

/* NULL on success, and else what was expected. */
static const char *store(const tsvm_option *option, const char *text) {
    switch (option->kind) {
    case TSVM_OPTION_BOOL:
        return parse_bool(text, option->target) ? NULL : "true or false";
    case TSVM_OPTION_COUNT:
        return parse_count(text, option->target) ? NULL : "a whole number";
    case TSVM_OPTION_BYTES:
        return parse_bytes(text, option->target) ? NULL : "a size such as 200M";
    case TSVM_OPTION_SECONDS:
        return parse_seconds(text, option->target) ? NULL : "a number of seconds";
    case TSVM_OPTION_TEXT:
        *(const char **)option->target = text;
        return NULL;
    default:
        return NULL;
    }
}

static bool is_prefix(const tsvm_option *option) {
    return option->key[strlen(option->key) - 1] == '.';
}

static tsvm_status *parse_one(const char *option, const tsvm_option *known, size_t count) {
    const char *equals = strchr(option, '=');
    if (!equals)
        return tsvm_error(TSVM_ERR_ARGUMENT, "expected an option as key=value, got '%s'", option);
    for (size_t i = 0; i < count; i++) {
        if (is_prefix(&known[i]) && strncmp(option, known[i].key, strlen(known[i].key)) == 0)
            return NULL;
        if (!tsvm_option_value(option, known[i].key))
            continue;
        const char *expected = store(&known[i], equals + 1);
        return expected ? tsvm_error(TSVM_ERR_ARGUMENT, "the option %s takes %s, got '%s'",
                                     known[i].key, expected, equals + 1)
                        : NULL;
    }
    tsvm_text keys = {0};
    for (size_t i = 0; i < count; i++)
        tsvm_text_printf(&keys, "%s%s%s", i ? ", " : "", known[i].key,
                         is_prefix(&known[i]) ? "NAME" : "");
    tsvm_status *status =
        tsvm_error(TSVM_ERR_ARGUMENT, "unknown option '%.*s'; the options are: %s",
                   (int)(equals - option), option, tsvm_text_string(&keys));
    tsvm_text_free(&keys);
    return status;
}

tsvm_status *tsvm_options_parse(const char *const *options, const tsvm_option *known,
                                size_t count) {
    for (; options && *options; options++)
        TSVM_TRY(parse_one(*options, known, count));
    return NULL;
}

/* Parses the command line by the table in flags.def. */
#include "tools/runmodel/request.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const flag_row flag_table[] = {
#define FLAG(id, ...) {__VA_ARGS__},
#include "tools/runmodel/flags.def"
#undef FLAG
};

static tsvm_status *set_flag(request *out, flag_id flag, const char *operand) {
    out->flags[flag] = operand;
    if (!flag_table[flag].goes_to)
        return NULL;
    char *text;
    if (asprintf(&text, "%s%s", flag_table[flag].option, operand) < 0)
        return out_of_memory();
    tsvm_status *status = APPEND(&out->settings, (setting){flag_table[flag].goes_to, text});
    if (status)
        free(text);
    return status;
}

/* A lone dash and a negative number are operands. */
static bool is_flag(const char *word) {
    return word[0] == '-' && word[1] && !isdigit((unsigned char)word[1]) && word[1] != '.' &&
           strcmp(word, "-inf") != 0;
}

static tsvm_status *find_flag(const char *word, size_t length, flag_id *out) {
    if (strcmp(word, "-h") == 0)
        return find_flag("--help", strlen("--help"), out);
    for (*out = 0; *out < FLAG_COUNT; ++*out)
        if (strlen(flag_table[*out].name) == length &&
            memcmp(flag_table[*out].name, word, length) == 0)
            return NULL;
    return failure(ERR_USAGE, "there is no flag %.*s", (int)length, word);
}

tsvm_status *request_parse(char *const *words, size_t count, request *out) {
    *out = (request){.operands = calloc(count + 1, sizeof *out->operands)};
    if (!out->operands)
        return out_of_memory();
    bool only_operands = false;
    for (size_t i = 0; i < count; i++) {
        const char *word = words[i];
        if (only_operands || !is_flag(word)) {
            out->operands[out->operand_count++] = word;
            continue;
        }
        if (strcmp(word, "--") == 0) {
            only_operands = true;
            continue;
        }
        size_t length = strcspn(word, "=");
        flag_id flag;
        TRY(find_flag(word, length, &flag));
        if (!flag_table[flag].operand && word[length])
            return failure(ERR_USAGE, "%s takes no value", flag_table[flag].name);
        if (flag_table[flag].operand && !word[length] && i + 1 == count)
            return failure(ERR_USAGE, "%s must be followed by %s", word, flag_table[flag].operand);
        const char *operand = !flag_table[flag].operand ? ""
                              : word[length]            ? word + length + 1
                                                        : words[++i];
        TRY(set_flag(out, flag, operand));
    }
    return NULL;
}

void request_free(request *asked) {
    for (size_t i = 0; i < asked->settings.count; i++)
        free(asked->settings.items[i].text);
    free(asked->settings.items);
    free(asked->operands);
}

tsvm_status *request_options(const request *asked, unsigned purpose, const char *first,
                             const char ***out) {
    const char **next = *out = calloc(asked->settings.count + 3, sizeof **out);
    if (!next)
        return out_of_memory();
    if (first)
        *next++ = first;
    if (purpose == TO_LOAD && asked->flags[FLAG_GRAD])
        *next++ = "gradients=true";
    for (size_t i = 0; i < asked->settings.count; i++)
        if (asked->settings.items[i].goes_to & purpose)
            *next++ = asked->settings.items[i].text;
    return NULL;
}

tsvm_status *request_check_flags(const request *asked, unsigned command, const char *name) {
    for (size_t i = 0; i < FLAG_COUNT; i++)
        if (asked->flags[i] && !(flag_table[i].commands & command))
            return failure(ERR_USAGE, "%s does not apply to `%s`", flag_table[i].name, name);
    return NULL;
}

tsvm_status *request_count(const request *asked, flag_id flag, size_t most, size_t *out) {
    const char *text = asked->flags[flag];
    if (!text)
        return NULL;
    char *end;
    *out = strtoul(text, &end, 10);
    if (*end || *out < 1 || *out > most)
        return failure(ERR_USAGE, "%s takes a number from 1 to %zu, not \"%s\"",
                       flag_table[flag].name, most, text);
    return NULL;
}

tsvm_status *request_number(const request *asked, flag_id flag, double *out) {
    const char *text = asked->flags[flag];
    if (!text)
        return NULL;
    char *end;
    *out = strtod(text, &end);
    if (end == text || *end || !isfinite(*out) || *out < 0)
        return failure(ERR_USAGE, "%s takes a number that is not negative, not \"%s\"",
                       flag_table[flag].name, text);
    return NULL;
}

tsvm_status *bad_flag(flag_id flag, const char *operand) {
    return failure(ERR_USAGE, "%s takes %s, not \"%s\"", flag_table[flag].name,
                   flag_table[flag].operand, operand);
}
